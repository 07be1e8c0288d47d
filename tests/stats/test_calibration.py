"""A short run of the simulation in benchmarks/calibration.py. The margins are 3 standard errors."""

import pytest

from benchmarks import calibration


@pytest.fixture(autouse=True)
def small_population(monkeypatch):
    monkeypatch.setattr(calibration, "POPULATION", 50_000)


@pytest.mark.parametrize(
    ("table", "setting", "bold"),
    [
        ("correlations", "353 pairs of 88 words", None),
        ("items", "Accuracy, 2,000 from 100 word pairs", "Classical"),
        ("items", "Mean of 8 relations of 6 to 20 word pairs", "Classical"),
        ("items", "Median rank, 301 cues with 60 responses", None),
    ],
)
def test_the_defaults_hold_their_level_where_items_share_words(table, setting, bold):
    found = calibration.rates(table, setting, trials=150)
    assert not calibration.misses(found, margin=3) and found["Test"] > 0
    assert bold is None or found[bold] > 30


def test_the_error_of_a_whole_report_is_held():
    found = calibration.rates("reports", "15 tests on 353 pairs", trials=20)
    assert found["Uncorrected"] > 20 >= found["After Holm"]


@pytest.mark.parametrize(
    ("table", "setting", "trials"),
    [
        ("clusters", "3 clusters of 20", 300),
        ("clusters", "3 of 5 to 100", 500),
        ("accuracies", "0.97, on 40 word pairs", 200),
    ],
)
def test_few_clusters_and_high_accuracies_hold_their_level(table, setting, trials):
    assert not calibration.misses(calibration.rates(table, setting, trials))
