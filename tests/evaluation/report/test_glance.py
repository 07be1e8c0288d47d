"""A report opens with its answer, and every axis of its figures has a label."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import fastsim
from fastsim.datasets import Task
from fastsim.evaluation.report.answer import answer
from fastsim.evaluation.report.contents import plots
from fastsim.evaluation.report.plots import FIGURES
from fastsim.figures import drawn


def test_the_answer_opens_every_format(copies, rated, tmp_path):
    unrelated = np.random.default_rng(5).normal(size=(200, 12))
    tasks = [rated("easy"), rated("noise", n=40, vectors=unrelated), rated("tiny", n=3)]
    report = fastsim.evaluate(copies, tasks, draws=0)
    said = (
        "good is clearly the best on easy. On noise, no store is clearly the best. "
        "The stores could not be compared on tiny."
    )
    table = answer(report).tables[""].set_index("task")
    best = report.scores.sort_values("score").groupby("task").last()
    for task in ("easy", "noise"):
        assert table.at[task, "top store"] == best.at[task, "store"]
        assert table.at[task, "score"] == f"{best.at[task, 'score']:.3f}"
    assert list(table["clearly beats"]) == ["fair, poor", "none", "none"]
    texts = [report.save(tmp_path / f"r.{end}").read_text("utf-8") for end in ("html", "md", "tex")]
    for text in [*texts, str(report), report._repr_html_()]:
        text = " ".join(text.split())
        assert 0 <= text.find(said) < text.find("Scores by cosine")
    assert json.loads(report.save(tmp_path / "r.json").read_bytes())["answer"]["text"] == said


def test_stores_that_tie_share_the_top(copies, rated):
    stores = {"a": copies["good"], "b": copies["good"], "c": copies["poor"]}
    found = answer(fastsim.evaluate(stores, rated(), draws=0))
    assert found.text == "On rated, no store is clearly the best."
    assert found.tables[""].loc[0, ["top store", "clearly beats"]].tolist() == ["a = b", "c"]


def test_one_store_is_set_against_chance(make_store, truth, rated):
    tasks = [rated("easy"), rated("reversed")]
    tasks[1].items["rating"] *= -1
    assert answer(fastsim.evaluate({"half": make_store(truth[:100])}, tasks, draws=0)).text == (
        "half is clearly better than chance on easy. half is not clearly better than chance on "
        "reversed. Under half of the items count on easy and reversed."
    )


def test_no_sentence_lists_numbers(make_store, truth, rated):
    stores = {f"s{rows}": make_store(truth[:rows] + rows / 9000) for rows in (100, 110, 120)}
    report = fastsim.evaluate(stores, [rated(name, seed=len(name)) for name in ("a", "bb")])
    prose = [line for line in report.text().split("\n\n") if "  " not in line]
    for sentence in re.split(r"\.\s", " ".join(prose)):
        assert len(re.findall(r"\b\d[\d.,]*", sentence)) <= 2, sentence


@pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")
def test_every_axis_of_every_figure_is_labelled(copies, rated, tmp_path, monkeypatch):
    monkeypatch.setenv("FASTSIM_CACHE", str(tmp_path))
    words = [f"w{row}" for row in range(200)]
    links = [
        (cue, words[(row + step) % 60]) for row, cue in enumerate(words[:60]) for step in (1, 2)
    ]
    norms = pd.DataFrame(links, columns=["cue", "response"]).assign(strength=[0.6, 0.3] * 60)
    counts = dict(zip(words, range(200, 0, -1), strict=True))
    report = fastsim.evaluate(
        copies,
        [rated(), Task("norms", "association", "association", norms)],
        metric=["cosine", "euclidean"],
        ridge=words,
        diagnostics=fastsim.Diagnostics(["hubs", "metric"], frequencies=counts),
        draws=0,
    )
    figures = {plot.name: drawn(plot) for plot in plots(report)}
    assert set(figures) == set(FIGURES)
    figures["mantel"] = fastsim.mantel(copies["good"], rated(n=20), permutations=9).plot()
    for name, figure in figures.items():
        for axes in figure.axes:
            labels = axes.get_xlabel(), axes.get_ylabel()
            assert any(labels) if axes.get_label() == "<colorbar>" else all(labels), name


def test_a_verdict_on_few_of_the_items_says_so(copies, make_store, truth, rated):
    stores = {"half": make_store(truth[:100]), "poor": copies["poor"]}
    assert answer(fastsim.evaluate(stores, rated(), draws=0)).text == (
        "half is clearly better on rated. Under half of the items count on rated."
    )
