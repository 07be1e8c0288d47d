"""Values printed in papers, or in the manuals and tests of other libraries."""

import itertools
import math

import numpy as np
import pytest
from pytest import approx

from fastsim import stats
from fastsim.stats.alignment import canonical_correlations

# Rastogi, Van Durme & Arora (2015), in points: p = .01 then .05, each at r = .5, .7 and .9.
RASTOGI = {
    3000: (4.2, 3.2, 1.8, 3.0, 2.3, 1.3),
    2034: (5.1, 3.9, 2.3, 3.6, 2.8, 1.6),
    2003: (5.1, 4.0, 2.3, 3.6, 2.8, 1.6),
    999: (7.3, 5.7, 3.2, 5.2, 4.0, 2.3),
    353: (12.3, 9.5, 5.5, 8.7, 6.7, 3.9),
    287: (13.7, 10.6, 6.1, 9.7, 7.5, 4.3),
    252: (14.6, 11.3, 6.5, 10.3, 8.0, 4.6),
    203: (16.2, 12.6, 7.3, 11.5, 8.9, 5.1),
    65: (28.6, 22.3, 12.9, 20.6, 16.0, 9.2),
    30: (41.7, 32.7, 19.0, 30.6, 23.9, 13.8),
}
SETTINGS = list(itertools.product((0.01, 0.05), (0.5, 0.7, 0.9)))
CELLS = [(n, *s, cell) for n, row in RASTOGI.items() for s, cell in zip(SETTINGS, row, strict=True)]


@pytest.mark.parametrize(("n", "p", "between", "published"), CELLS)
def test_rastogis_table(n, p, between, published):
    assert math.floor(1000 * stats.mrds(n, between, p)) / 10 == published


@pytest.mark.parametrize(
    ("n", "published"), [(10675, (0.95, 0.68)), (8869, (1.03, 0.74)), (80, (8.13, 6.63))]
)
def test_rastogis_accuracy_tasks(n, published):
    assert [100 * stats.mrds_accuracy(n, p) for p in (0.01, 0.05)] == approx(published, abs=0.011)


def test_toefl_needs_eleven_more_items_from_half():
    assert stats.mrds_accuracy(80, baseline=0.5) == 11 / 80


def test_a_gap_below_the_mrds_can_be_significant():
    assert stats.mrds(353, 0.9) > 0.73 - 0.70
    assert stats.williams(0.73, 0.70, 0.89, 353).p / 2 == approx(0.0387, abs=5e-5)


def test_cocor():
    assert stats.williams(0.3, 0.4, 0.5, 100) == approx((-1.0767, 0.2843), abs=5e-5)
    assert stats.steiger(0.3, 0.4, 0.5, 100) == approx((-1.0718, 0.2838), abs=5e-5)
    assert stats.steiger(0.4, 0.5, 0.1, 103).statistic == approx(-0.8887185, abs=5e-8)


def test_zous_example():
    assert stats.zou_interval(0.396, 0.179, 0.088, 66) == approx((-0.093, 0.517), abs=5e-4)


def test_psych():
    result = stats.williams(0.693458895410494, 0.695966022434845, 0.988475791500198, 5105)
    assert result.p == approx(0.1000759, abs=5e-8)


def test_statpsych():
    assert stats.spearman_interval(0.8699639, 15) == approx((0.5840951, 0.9638297), abs=2e-7)
    fieller = stats.spearman_interval(0.8699639, 15, method="fieller")
    assert fieller == approx((0.635395, 0.957541), abs=1e-6)


def test_mlxtend():
    assert stats.mcnemar(121, 59).p == approx(4.434449e-6, rel=2e-7)


def test_pingouin():
    assert stats.holm([0.5, 0.003, 0.32, 0.054, 0.0003]) == approx(
        [0.64, 0.012, 0.64, 0.162, 0.0015]
    )


def test_kornbliths_arrays():
    random = np.random.RandomState(1337)
    x = random.randn(100, 10)
    y = random.randn(100, 10) + x
    assert (canonical_correlations(x, y) ** 2).mean() == approx(0.54312, abs=5e-6)
    # These were computed apart from fastsim, and are not published.
    assert stats.qvec(x, y) == approx(7.208951, abs=5e-7)
    assert stats.qvec_cca(x, y) == approx((0.718702, 0.889553), abs=5e-7)
