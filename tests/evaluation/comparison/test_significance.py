import dataclasses

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from pytest import approx

import fastsim
from fastsim import stats
from fastsim.datasets import Task
from fastsim.evaluation.comparison import significance
from fastsim.evaluation.comparison.scores import interval
from fastsim.evaluation.report.verdicts import verdicts
from fastsim.evaluation.tasks.outcome import ACCURACY, MEDIAN_RANK, OVERLAP, SPEARMAN, Outcome


def outcomes(statistic, a, b, ratings=None, sections=None):
    items = pd.DataFrame({"rating": range(len(a)) if ratings is None else ratings})
    task = Task("t", "pairs", "mixed", items.assign(section=sections))
    task = dataclasses.replace(task, averages_sections=sections is not None)
    return [
        Outcome(name, task, "cosine", "", statistic, np.array(values, float), 0)
        for name, values in (("a", a), ("b", b))
    ]


def compared(*arguments, **options):
    return significance.comparisons(outcomes(*arguments, **options), draws=200).iloc[0]


def test_stores_are_compared_on_the_items_that_both_know(copies, rated, make_store, truth):
    stores, task = copies | {"part": make_store(truth[:150] + 0.5)}, rated()
    report = fastsim.evaluate(stores, task, draws=200)
    table = report.comparisons.set_index(["a", "b"])
    assert len(table) == 6
    assert table["p_adjusted"].tolist() == approx(stats.holm(table["p"]), rel=1e-9, abs=0)

    items = task.items[task.items[["word1", "word2"]].map(stores["part"].__contains__).all(axis=1)]
    cosines = [fastsim.similarity(stores[s], items[["word1", "word2"]]) for s in ("fair", "part")]
    rho = scipy.stats.spearmanr([items["rating"], *cosines], axis=1).statistic
    row, figures = table.loc["fair", "part"], (rho[0, 1], rho[0, 2], rho[1, 2], len(items))
    assert row["used"] == len(items) < len(task.items)
    assert row["difference"] == approx(rho[0, 1] - rho[0, 2])
    assert row["p_williams"] == approx(stats.williams(*figures).p, rel=1e-6, abs=0)
    expected = stats.clustered_test(*cosines, gold=items["rating"], units=items[["word1", "word2"]])
    assert row[["low", "high", "p"]].tolist() == approx(
        [*expected[1:3], expected.p], abs=0, rel=1e-6
    )
    assert "good is better than poor on rated." in report.text()
    assert "MRDS" in report.text(details=True)


def test_minilms_side_of_the_reference_comparison_with_glove(minilm, data_dir):
    # GloVe's side of this comparison needs its table, and is checked in the benchmarks.
    assert stats.williams(0.789791, 0.800552, 0.831982, 2679) == approx((-1.713, 0.0868), abs=1e-4)
    t, p = stats.williams(0.495088, 0.410438, 0.779983, 963)
    assert (t, np.log10(p)) == approx((4.546896, -5.211856), abs=1e-4)
    report = fastsim.evaluate({"a": minilm, "b": minilm}, ["men", "simlex999"], draws=20)
    rows = report.comparisons.set_index("task").loc[["men", "simlex999"]]
    assert rows["used"].tolist() == [2679, 963]
    assert rows["score_a"].tolist() == approx([0.789791, 0.495088], abs=1e-6)
    assert (rows[["p", "p_steiger", "p_permutation", "p_bootstrap"]] == 1).all(axis=None)
    assert "a and b give identical results on simlex999 and men." in report.text()


def test_the_guide_never_overrules_the_test():
    random = np.random.default_rng(0)
    gold, noise, more = random.normal(size=(3, 353))
    row = compared(SPEARMAN, gold + 0.2 * noise, gold + 0.3 * more, gold)
    assert row["difference"] < row["mrds"]
    assert row["verdict"] == "a is better"


def test_a_difference_can_be_lost_to_the_correction():
    one = outcomes(ACCURACY, [1] * 5 + [0] * 10, [0] * 15)
    other = [dataclasses.replace(outcome, rule="3cosmul") for outcome in one]
    assert significance.comparisons(one)["better"].tolist() == ["a"]
    assert set(significance.comparisons(one + other)["verdict"]) == {"unclear after correction"}


def test_mcnemars_test_stands_beside_that_of_accuracies():
    row = compared(ACCURACY, [1] * 59 + [0] * 121 + [1, np.nan], [0] * 59 + [1] * 121 + [1, 1])
    assert (row["used"], row["better"]) == (181, "b")
    assert row["p_mcnemar"] == approx(4.434449e-6)


def test_a_mean_of_sections_is_tested_as_it_is_scored():
    # b gets more items right, but a is far ahead in the small section.
    a, b = [1] * 40 + [0] * 400, [0] * 40 + [1] * 60 + [0] * 340
    row = compared(ACCURACY, a, b, sections=["small"] * 40 + ["large"] * 400)
    assert row["difference"] == approx(0.5 - 0.075)
    assert row["better"] == "a" and 0 < row["low"] < row["difference"] < row["high"]


def test_lower_ranks_are_better():
    row = compared(MEDIAN_RANK, np.arange(30) + 1, np.arange(30) + 5)
    assert (row["difference"], row["verdict"]) == (-4, "a is more often better")


@pytest.mark.parametrize(
    ("a", "b", "ratings", "note"),
    [
        ([1, 2, 3], [3, 1, 2], None, "a test needs 4 shared items, and there are 3"),
        ([1, 2, np.nan], [np.nan, np.nan, 1], None, "the stores share no items"),
        ([1, 2, 4, 3], [5, 5, 5, 5], None, "b: the store's similarities are all equal"),
        ([1, 2, 4, 3], [2, 1, 3, 4], [1, 1, 1, 1], "the ratings are all equal"),
    ],
)
def test_what_cannot_be_tested_says_why(a, b, ratings, note):
    table = significance.comparisons(outcomes(SPEARMAN, a, b, ratings))
    assert table["verdict"].tolist() == ["not tested"]
    assert note in table["note"][0] and note in verdicts(table).text


@pytest.mark.parametrize("draws", [0, 200])
@pytest.mark.parametrize("statistic", [SPEARMAN, ACCURACY, OVERLAP, MEDIAN_RANK])
def test_no_small_case_gives_p_zero_or_an_unexplained_gap(statistic, draws):
    random = np.random.default_rng(0)
    cases = [
        random.integers(0, 2 + n % 3 * (statistic not in (ACCURACY, OVERLAP)), (2, n))
        for n in range(1, 13)
    ]
    cases += [([1] * 8, [0] * 8), ([0] * 8, [0] * 8)]
    cases += [(range(8), range(8, 0, -1))] if statistic == SPEARMAN else []
    for case in cases:
        pair = outcomes(statistic, *case)
        row = significance.comparisons(pair, draws=draws).iloc[0]
        assert not row["p"] <= 0
        assert row["note"] or row[["difference", "low", "high", "p"]].notna().all()
        low, high, note = interval(pair[0], pair[0].known)
        assert note if np.isnan(low) else low <= high


def test_a_perfect_store_can_be_tested():
    row = compared(SPEARMAN, range(30), np.random.default_rng(0).random(30))
    assert row["better"] == "a" and row["low"] > 0
    assert np.isnan(row["p_williams"]) and "perfect correlation" in row["note"]


def with_words(pairs, *arguments):
    found = outcomes(*arguments)
    items = found[0].task.items.join(pd.DataFrame(pairs, columns=["word1", "word2"]))
    task = dataclasses.replace(found[0].task, items=items)
    return significance.comparisons([dataclasses.replace(o, task=task) for o in found], draws=0)


def test_a_verdict_that_hinges_on_one_word_is_borderline():
    pairs = [("cat", "x"), ("y", "Cat")] + [(f"a{n}", f"b{n}") for n in range(98)]
    table = with_words(pairs, ACCURACY, [1] * 6 + [0] * 94, [0] * 100)
    assert table[["verdict", "hinges_on"]].iloc[0].tolist() == ["a is better (borderline)", "cat"]
    assert "not stand without the items of “cat”" in verdicts(table).text
    assert not with_words(pairs, ACCURACY, [1] * 20 + [0] * 80, [0] * 100)["borderline"].item()


def test_pairs_that_all_hold_one_word_are_not_tested():
    table = with_words(
        [("cat", f"w{n}") for n in range(30)], SPEARMAN, *np.random.default_rng(0).random((2, 30))
    )
    assert table["verdict"].item() == "not tested" and "share a word" in table["note"].item()
    assert table["p_williams"].item() > 0


def test_no_clear_difference_says_how_large_one_could_be():
    table = significance.comparisons(outcomes(SPEARMAN, *np.random.default_rng(0).random((2, 50))))
    room = f"{max(-table['low'].item(), table['high'].item()):.3f}"
    assert table["verdict"].item() == f"no clear difference (up to {room})"
    assert f"could still be as large as {room}." in verdicts(table).text


def test_metrics_are_tested_in_a_table_of_their_own(copies, rated):
    task, metrics = rated(), ["cosine", "correlation", "euclidean"]
    report = fastsim.evaluate(copies, task, metric=metrics, draws=0)
    table = report.metric_comparisons.set_index(["store", "a", "b"])
    assert (len(table), len(report.comparisons)) == (9, 9)
    assert table["p_adjusted"].tolist() == approx(stats.holm(table["p"]))
    pairs = task.items[["word1", "word2"]]
    near, far = (fastsim.similarity(copies["good"], pairs, metric=name) for name in metrics[::2])
    expected = stats.clustered_test(near, -far, gold=task.items["rating"], units=pairs)
    row = table.loc["good", "cosine", "euclidean"]
    assert (row["difference"], row["p"]) == approx((expected.difference, expected.p))
    assert row["verdict"] == "cosine is better" and "cosine > " in report.text()
    assert fastsim.evaluate(copies, task, draws=0).metric_comparisons.empty
