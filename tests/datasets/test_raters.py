"""Ratings by participant, in each shape that people keep them."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import spearmanr

import fastsim
from fastsim.datasets import load, read_task

PAIRS = [(f"w{n}", f"w{n + 12}") for n in range(12)]
GIVEN = np.random.default_rng(0).integers(0, 3, (12, 4)) + np.arange(12.0)[:, None] // 3
GIVEN[0, 1] = GIVEN[5, 3] = np.nan
WORDS = pd.DataFrame(PAIRS, columns=["word1", "word2"])
WIDE = WORDS.join(pd.DataFrame(GIVEN, columns=["P01", "P02", "P03", "P04"]))
LONG = WIDE.melt(["word1", "word2"], var_name="Participant ID", value_name="rating").dropna()
SWAPPED = LONG.copy()
SWAPPED.iloc[-11:, :2] = SWAPPED.iloc[-11:, [1, 0]].to_numpy()
SHAPES = {
    "long": LONG,
    "long, numbered, with more": LONG.assign(
        **{"Participant ID": LONG.index // 12}, rt=LONG.index * 7
    ),
    "long, unnamed words": LONG.set_axis(["x", "y", "subject", "rating"], axis=1),
    "long, counterbalanced": SWAPPED,
    "wide": WIDE,
    "wide, with its mean": WIDE.assign(mean=np.nanmean(GIVEN, axis=1)),
    "a row for each participant": pd.DataFrame(GIVEN.T, columns=map("-".join, PAIRS)).assign(
        subject=range(4)
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_means_and_raters(shape, tmp_path):
    SHAPES[shape].to_csv(tmp_path / "study.csv", sep=";", decimal=",", index=False)
    for source in (SHAPES[shape], tmp_path / "study.csv"):
        task = read_task(source)
        assert list(zip(task.items["word1"], task.items["word2"], strict=True)) == PAIRS
        assert task.items["rating"].tolist() == approx(np.nanmean(GIVEN, axis=1))
        matrix = task.by_rater.pivot(index="item", columns="rater", values="rating")
        assert np.array_equal(matrix, GIVEN, equal_nan=True)


def test_raters_with_any_names_can_be_listed():
    table = WIDE.set_axis(["word1", "word2", "north", "east", "south", "west"], axis=1)
    with pytest.raises(fastsim.FastsimError, match="or every rater's"):
        read_task(table)
    task = read_task(table, columns=list(table)[:4])
    assert task.items["rating"].tolist() == approx(np.nanmean(GIVEN[:, :2], axis=1))


def test_rows_without_a_rater_are_averaged_only_if_repeats_are_the_rule():
    nameless = LONG.drop(columns="Participant ID")
    assert read_task(nameless).items["rating"].tolist() == approx(np.nanmean(GIVEN, axis=1))
    assert "46 rows that name no rater" in read_task(nameless).note
    assert len(read_task(nameless[:15]).items) == 15


def test_both_orders_stay_apart_if_a_rater_gave_both():
    both = pd.concat([LONG, LONG.rename(columns={"word1": "word2", "word2": "word1"})])
    assert len(read_task(both).items) == 24


def test_a_closing_total_is_no_rater():
    table = SHAPES["a row for each participant"]
    table = pd.concat([table, table.sum().to_frame().T.assign(subject="Total")], ignore_index=True)
    with pytest.warns(fastsim.FastsimWarning, match="summary of the raters"):
        assert read_task(table).items["rating"].tolist() == approx(np.nanmean(GIVEN, axis=1))


def test_a_subject_can_be_a_word():
    table = WORDS.set_axis(["subject", "object"], axis=1).assign(rating=GIVEN[:, 0])
    assert read_task(table).by_rater is None


def test_the_report_gives_the_raters_and_their_ceiling(make_store):
    store = make_store(np.random.default_rng(0).normal(size=(22, 3)))  # it lacks the last two pairs
    for split in ("all", "dev"):
        report = fastsim.evaluate(store, LONG, split=split)
        given = pd.DataFrame(GIVEN[:10][read_task(LONG).dev[:10] | (split == "all")])
        rhos = [
            spearmanr(given[r], given.drop(columns=r).mean(axis=1), nan_policy="omit")[0]
            for r in given
        ]
        assert report.scores[["raters", "one_rater"]].iloc[0].tolist() == approx([4, np.mean(rhos)])
    text = " ".join(str(report).split())
    assert f"{report.scores['ceiling'][0]:.3f} (4 raters)" in text
    name = report.scores["store"][0]
    beside = f"{report.scores['score_as_rater'][0]:.3f} {np.mean(rhos):.3f}"
    assert f"store's score one rater's score pairs {name} {len(given)} {beside}" in text
    assert "of 4 raters were averaged" in text


def test_wordsim_keeps_its_repeated_pair_and_has_its_raters(data_dir):
    task = load("ws353")
    assert len(task.items) == 353 and task.by_rater["rater"].nunique() == 13 + 16
    means = task.by_rater.groupby("item")["rating"].mean()
    assert means.tolist() == approx(task.items["rating"].tolist(), abs=0.01)
