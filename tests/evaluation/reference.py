"""Checks of a real table against reference figures, for the tests and the benchmarks."""

import pytest

import fastsim

METRICS = ["cosine", "correlation", "euclidean"]


def check_pairs(store, expected):
    report = fastsim.evaluate(store, list(expected), metric=METRICS)
    for task, (used, total, *scores) in expected.items():
        rows = report.scores[report.scores["task"] == task]
        assert list(rows["metric"]) == METRICS
        assert list(rows["score"]) == pytest.approx(scores, abs=1e-5), task
        assert set(zip(rows["used"], rows["total"], strict=True)) == {(used, total)}
    return report


def check_analogies(store, expected, used):
    scores = fastsim.evaluate(store, "google-analogy", rule=list(expected)).scores
    tasks = ["google-analogy", "google-analogy/semantic", "google-analogy/syntactic"]
    for rule, right in expected.items():
        rows = scores[scores["rule"] == rule].set_index("task")
        assert len(rows) == 3 + 14
        rows = rows.loc[tasks]
        assert list(rows["used"]) == used
        assert list(rows["total"]) == [19544, 8869, 10675]
        assert list(rows["score"] * rows["used"]) == pytest.approx(right, abs=1e-6)


def check_association(store, expected, used):
    report = fastsim.evaluate(store, "usf", metric=list(expected))
    scores, items = report.scores.set_index(["metric", "task"]), report.items("usf/first-associate")
    for metric, (overlap, median, first, mean) in expected.items():
        assert scores.loc[(metric, "usf"), "score"] == pytest.approx(overlap, abs=1e-3)
        assert scores.loc[(metric, "usf/first-associate"), "score"] == median
        ranks = items.loc[items["used"] & (items["metric"] == metric), "value"]
        assert [(ranks == 1).mean(), ranks.mean()] == pytest.approx([first, mean], abs=1e-5)
    assert list(scores["used"]) == used * 2 and set(scores["total"]) == {5018}
    return report
