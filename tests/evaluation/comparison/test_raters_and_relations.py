"""The ceiling, one rater, the test over relations, and the figure, each beside its definition."""

import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pytest import approx
from scipy import stats

import fastsim
from fastsim.datasets import read_task
from fastsim.evaluation.comparison import raters
from fastsim.evaluation.report.plots import first_associate_plot, score_plot
from fastsim.evaluation.tasks.outcome import MEDIAN_RANK, Outcome


def rho(x, y):
    return stats.spearmanr(x, y, nan_policy="omit").statistic


@pytest.mark.parametrize("blank", [0, 0.2])
def test_the_ceiling_and_one_rater(copies, rated, blank):
    random, items = np.random.default_rng(0), rated(n=40).items
    given = items["rating"].to_numpy()[:, None] + random.normal(0, 0.3, (len(items), 4)).round(1)
    given[:, 2:][random.random((len(items), 2)) < blank] = np.nan
    given = pd.DataFrame(given.round(2), columns=["P1", "P2", "P3", "P4"])
    report = fastsim.evaluate(copies["good"], items[["word1", "word2"]].join(given))
    cosines = fastsim.similarity(copies["good"], items[["word1", "word2"]])
    others = {p: given.drop(columns=p).mean(axis=1).round(9).where(given[p].notna()) for p in given}
    r = np.mean([rho(given[p], given[q]) for p, q in itertools.combinations(given, 2)])
    k = stats.hmean(given.count(axis=1))
    row = report.scores.iloc[0]
    assert row["ceiling"] == approx(np.sqrt(k * r / (1 + (k - 1) * r)))
    assert row["one_rater"] == approx(np.mean([rho(given[p], others[p]) for p in given]))
    assert row["score_as_rater"] == approx(np.mean([rho(cosines, others[p]) for p in given]))
    figures = f"{row['used']} {row['score_as_rater']:.3f} {row['one_rater']:.3f}"
    said = f"store's score one rater's score {row['task']} {row['store']} {figures}"
    assert said in " ".join(str(report).split())


@pytest.mark.parametrize("count", [3, 9])
def test_a_perfect_model_reaches_the_ceiling(count, monkeypatch):
    monkeypatch.setattr(raters, "_RATERS_AT_ONCE", 4)
    random = np.random.default_rng(0)
    truth = random.normal(size=2000)
    given = truth[:, None] + random.normal(size=(2000, count))
    table = pd.DataFrame(given).stack().rename_axis(["item", "rater"]).reset_index(name="rating")
    found = raters.Raters(table).beside(truth)
    assert found["ceiling"] == approx(rho(truth, given.mean(axis=1)), abs=0.015)
    assert found["one_rater"] < found["score_as_rater"] < found["ceiling"]


def test_relations_are_tested_by_their_differences_in_accuracy(make_store):
    random, sizes = np.random.default_rng(0), [4, 5, 6, 7]
    truth = random.normal(size=(2 * sum(sizes), 8))
    truth[1::2] = truth[::2] + random.normal(size=(4, 8)).repeat(sizes, axis=0)
    stores = [make_store(truth + noise * random.normal(size=truth.shape)) for noise in (0.3, 0.6)]
    starts = 2 * np.cumsum([0, *sizes])
    questions = [
        (f"r{start}", f"w{a}", f"w{a + 1}", f"w{b}", f"w{b + 1}")
        for start, stop in itertools.pairwise(starts)
        for a, b in itertools.permutations(range(start, stop, 2), 2)
    ]
    task = read_task(pd.DataFrame(questions, columns=["section", "a", "a*", "b", "b*"]))
    report = fastsim.evaluate(stores, task, draws=0)
    accuracies = report.items().pivot_table("value", "store", "section").to_numpy()
    p = stats.ttest_rel(*accuracies).pvalue
    assert report.comparisons["p_relations"].tolist() == approx([p])
    assert f"{p:.4f}" in str(report) and "over the relations" in report.methods()
    one = fastsim.evaluate(stores, task.part(f"r{starts[-2]}"), draws=0)
    assert one.comparisons["p_relations"].isna().all() and "relations" not in str(one)


def test_the_figure_draws_what_the_table_shows(copies, rated, make_store, truth):
    report = fastsim.evaluate([copies["poor"], make_store(truth[:90])], rated(), draws=0)
    plot, figure = score_plot(report.scores), Figure()
    plot.draw(figure)
    marks = [line.get_xdata()[0] for line in figure.axes[0].lines[:2]]
    bars = [bar.get_segments()[0][:, 0] for bar in figure.axes[0].collections]
    drawn = [f"{x:.3f} [{low:.3f}, {high:.3f}]" for x, (low, high) in zip(marks, bars, strict=True)]
    assert drawn == [cell.partition(" >")[0] for cell in report.table()["rated"][:2]]
    assert marks[0] != approx(report.scores["score"][0]) and "shared" in plot.caption


def test_the_figure_of_ranks_draws_the_shared_cues(rated):
    ranks = [np.array([1.0, 2, 9]), np.array([1, 3, np.nan])]
    task, figure = rated(n=3), Figure()
    outcomes = [Outcome("s", task, "cosine", "", MEDIAN_RANK, each, 5) for each in ranks]
    first_associate_plot(outcomes).draw(figure)
    assert figure.axes[0].lines[0].get_xydata().tolist() == [[1, 0.5], [2, 1]]
