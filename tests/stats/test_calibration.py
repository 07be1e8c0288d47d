"""A short run of the simulation in benchmarks/calibration.py. The margins are 3 standard errors."""

import pytest

from benchmarks import calibration

TESTS = {"Williams", "Steiger", "McNemar", "paired t", "sign", "permutation", "bootstrap"}
# These assume Pearson's r; docs/statistics.md has their rates on ranks.
OFF = {"Williams": 7.0, "Steiger": 7.0, "Zou": 93.3}


@pytest.fixture(autouse=True)
def small_population(monkeypatch):
    monkeypatch.setattr(calibration, "POPULATION", 100_000)


@pytest.mark.parametrize(
    ("table", "setting"),
    [("correlations", "353 pairs"), ("accuracies", "2,000 questions"), ("means", "300 cues")],
)
def test_tests_reject_a_twentieth_and_intervals_cover_the_rest(table, setting):
    for method, rate in calibration.rates(table, setting, trials=300, draws=79).items():
        expected = OFF.get(method, 5 if method in TESTS else 95)
        assert rate == pytest.approx(expected, abs=3.8), method


def test_methods_for_medians_err_on_the_safe_side():
    for method, rate in calibration.rates("medians", "301 cues", trials=100, draws=79).items():
        assert rate < 10 if method in TESTS else rate > 90, method


def test_the_error_of_a_whole_report_is_held():
    uncorrected, corrected, firm = calibration.rates("tables", "15 tests, 353 pairs", trials=50)
    assert uncorrected > 35 and firm <= corrected < 22 and firm < 15
