import numpy as np
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import fastsim
from fastsim import stats
from fastsim.stats.resampling import rank_correlation


def rho(x, y):
    if np.ptp(x) == 0 or np.ptp(y) == 0:
        return np.nan
    return np.corrcoef(scipy.stats.rankdata([x, y], axis=1))[0, 1]


def sample(seed, n, levels):
    """Three columns with ties, none of them constant."""
    columns = np.random.default_rng(seed).integers(0, levels, (3, n)).astype(float)
    columns[:, :2] = 0, 1
    return columns


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(4, 40), st.sampled_from([2, 5, 10**6]))
def test_the_bootstrap_equals_ranking_each_draw_afresh(seed, n, levels):
    gold, a, b = sample(seed, n, levels)
    picks = np.random.default_rng(seed).integers(0, n, (40, n))
    gaps = np.array([rho(gold[some], a[some]) - rho(gold[some], b[some]) for some in picks])
    found = stats.paired_bootstrap(a, b, gold=gold, draws=40, seed=seed, confidence=0.8)
    assert found.difference == approx(rho(gold, a) - rho(gold, b))
    limits = np.nanquantile(gaps, [0.1, 0.9], method="weibull")
    assert (found.low, found.high) == approx(limits, abs=1e-12)
    assert found.discarded == np.isnan(gaps).sum()


def test_an_exact_permutation_test():
    a, b = [1, 2, 4, 3, 5, 6, 8, 7], [3, 1, 2, 7, 4, 8, 5, 6]
    found = stats.paired_permutation(a, b, gold=range(1, 9))
    assert found.statistic == approx(0.285714, abs=1e-6)
    assert found.p == 8 / 256


@pytest.mark.parametrize("statistic", ["spearman", "mean", "median"])
def test_permutations_equal_scipys_and_draws_come_near(statistic):
    gold, a, b = sample(3, 9, 6)
    options = {"gold": gold} if statistic == "spearman" else {"statistic": statistic}
    score = {"spearman": lambda x: rho(gold, x), "mean": np.mean, "median": np.median}[statistic]
    swapped = scipy.stats.rankdata([a, b], axis=1) if "gold" in options else (a, b)
    expected = scipy.stats.permutation_test(
        tuple(swapped), lambda x, y: score(x) - score(y), permutation_type="samples"
    )
    assert stats.paired_permutation(a, b, **options) == approx(
        (expected.statistic, expected.pvalue)
    )
    drawn = [stats.paired_permutation(a, b, **options, draws=500, seed=s).p for s in range(20)]
    assert np.mean(drawn) == approx(expected.pvalue, abs=0.02)


@pytest.mark.parametrize("statistic", ["mean", "median"])
def test_means_and_medians_agree_with_scipys_bootstrap(statistic):
    _, a, b = sample(0, 200, 100)
    score = getattr(np, statistic)
    expected = scipy.stats.bootstrap(
        (a, b),
        lambda x, y, axis: score(x, axis) - score(y, axis),
        paired=True,
        method="percentile",
        random_state=1,
    )
    found = stats.paired_bootstrap(a, b, statistic=statistic)
    assert (found.low, found.high) == approx(tuple(expected.confidence_interval), abs=0.6)


@pytest.mark.parametrize("method", [stats.paired_bootstrap, stats.paired_permutation])
def test_seeds_extremes_and_identical_models(method):
    gold, a, b = sample(1, 200, 50)
    assert method(a, b, gold=gold, draws=300) == method(a, b, gold=gold, draws=300)
    assert method(a, b, gold=gold, draws=300) != method(a, b, gold=gold, draws=300, seed=1)
    assert method(a, a, gold=gold, draws=99).p == method(a, a, draws=99).p == 1
    assert 0.01 <= method(gold, -gold, gold=gold, draws=99).p <= 0.02


@pytest.mark.parametrize("method", [stats.paired_bootstrap, stats.paired_permutation])
@pytest.mark.parametrize(
    ("a", "options", "message"),
    [
        ([1, 1, 1], {"gold": [1, 2, 3]}, "values of a are all equal"),
        ([1, 2], {}, "a has 2, b has 3"),
        ([1, np.nan, 2], {}, "a holds nan at index 1"),
        (["x", "y", "z"], {}, "array of numbers"),
        ([1, 2, 3], {"draws": 0}, "draws must be at least 1"),
        ([1, 2, 3], {"seed": -1}, "seed must be at least 0"),
        ([1, 2, 3], {"statistic": "spearman"}, "without gold"),
    ],
)
def test_bad_input(method, a, options, message):
    with pytest.raises(fastsim.FastsimError, match=message):
        method(a, [3, 1, 2], **options)


def test_sums_beyond_64_bit_integers():
    values = np.arange(3_100_000.0)
    assert rank_correlation(values, values) == approx(1)
