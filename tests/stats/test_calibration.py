"""A short run of the simulation in benchmarks/calibration.py. The margins are 3 standard errors."""

import pytest

from benchmarks import calibration

TESTS = {"Williams", "Steiger", "McNemar", "paired t", "sign", "permutation", "bootstrap"}


@pytest.fixture(autouse=True)
def small_population(monkeypatch):
    monkeypatch.setattr(calibration, "POPULATION", 100_000)


@pytest.mark.parametrize(
    ("table", "setting"),
    [("correlations", "353 pairs"), ("accuracies", "2,000 questions"), ("means", "300 cues")],
)
def test_tests_reject_a_twentieth_and_intervals_cover_the_rest(table, setting):
    for method, rate in calibration.rates(table, setting, trials=400, draws=119).items():
        assert rate == pytest.approx(5 if method in TESTS else 95, abs=3.3), method


def test_methods_for_medians_err_on_the_safe_side():
    for method, rate in calibration.rates("medians", "301 cues", trials=150, draws=79).items():
        assert rate < 10 if method in TESTS else rate > 90, method


def test_holm_holds_the_error_of_a_whole_table():
    uncorrected, corrected = calibration.rates("tables", "15 tests, 353 pairs", trials=150)
    assert uncorrected > 30 and corrected < 10
