import math

import numpy as np
import pytest
import scipy.integrate
import scipy.optimize
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import fastsim
from fastsim import stats
from fastsim.stats.weighting import WeightedCosine


@given(st.integers(0, 999), st.integers(5, 60))
def test_swapping_the_models_mirrors_each_result(seed, n):
    r = np.corrcoef(np.random.default_rng(seed).normal(size=(3, n)).cumsum(axis=0))
    a, b, between = r[0, 1], r[0, 2], r[1, 2]
    for test in (stats.williams, stats.steiger):
        statistic, p = test(a, b, between, n)
        assert test(b, a, between, n) == approx((-statistic, p))
    low, high = stats.zou_interval(a, b, between, n)
    assert low < a - b < high
    assert stats.zou_interval(b, a, between, n) == approx((-high, -low))


@pytest.mark.parametrize(("right", "n"), [(0, 7), (3, 10), (61, 80), (13, 13)])
def test_proportions_equal_scipys(right, n):
    expected = scipy.stats.binomtest(right, n)
    assert stats.mcnemar(right, n - right).p == approx(expected.pvalue)
    wilson = expected.proportion_ci(0.9, "wilson")
    assert stats.accuracy_interval(right / n, n, 0.9) == approx(tuple(wilson))


def test_agresti_and_mins_interval_is_walds_on_the_padded_table():
    gain, loss = 12.5 / 102, 5.5 / 102
    margin = 1.959964 * math.sqrt((gain + loss - (gain - loss) ** 2) / 102)
    assert stats.mcnemar_interval(12, 5, 100) == approx((7 / 102 - margin, 7 / 102 + margin))


@pytest.mark.parametrize("n", [6, 7, 50, 101])
def test_means_and_medians_equal_scipys(n):
    a, b = np.random.default_rng(n).normal(size=(2, n))
    expected = scipy.stats.ttest_rel(a, b)
    assert stats.paired_t(a, b) == approx((expected.statistic, expected.pvalue))
    assert stats.mean_interval(a - b) == approx(tuple(expected.confidence_interval()))
    assert stats.median_interval(a) == tuple(scipy.stats.quantile_test(a).confidence_interval())


def test_the_accuracy_guide_is_the_first_gain_that_the_integral_allows():
    def no_better(a, b):
        first, second = scipy.stats.beta(1 + a, 41 - a), scipy.stats.beta(1 + b, 41 - b)
        return scipy.integrate.fixed_quad(lambda x: first.pdf(x) * second.cdf(x), 0, 1, n=50)[0]

    needed = 12 + round(40 * stats.mrds_accuracy(40, baseline=0.3))
    assert no_better(12, needed) < 0.05 <= no_better(12, needed - 1)
    assert stats.mrds_accuracy(40, baseline=1) == math.inf


def test_identical_models_do_not_differ():
    for rho in (0.6, 1):
        assert stats.williams(rho, rho, 1, 50) == stats.steiger(rho, rho, 1, 50) == (0, 1)
        assert stats.zou_interval(rho, rho, 1, 50) == (0, 0)
    assert stats.mcnemar(0, 0) == stats.paired_t([1, 2], [1, 2]) == (0, 1)


def test_p_is_never_zero():
    far_apart = 0.9, 0.1, 0.1, 10**6
    for result in (stats.williams(*far_apart), stats.steiger(*far_apart), stats.mcnemar(9000, 0)):
        assert 0 < result.p < 1e-300


def test_qvec_is_signed_and_only_cca_survives_a_rotation():
    random = np.random.default_rng(0)
    features = random.random((60, 1))
    assert stats.qvec(np.hstack([-features, np.full((60, 1), 0.1)]), features) == approx(-1)
    vectors, features = random.normal(size=(60, 5)), random.random((60, 4))
    turned = vectors @ scipy.stats.ortho_group.rvs(5, random_state=0)
    assert stats.qvec(turned, features) != approx(stats.qvec(vectors, features), abs=1e-3)
    assert stats.qvec_cca(turned, features) == approx(stats.qvec_cca(vectors, features))
    padded = np.hstack([vectors, vectors])
    assert stats.qvec_cca(padded, features) == approx(stats.qvec_cca(vectors, features))


def test_sense_measures():
    found = stats.sense_similarity([[1, 0], [0, 1]], [[3, 4], [-1, 0]], [0.8, 0.2], [0.75, 0.25])
    assert found == approx((0.1, 0.8, 0.28, 0.6))
    assert stats.sense_probabilities([[1, 0], [0, 2]], [4, 3]) == approx([2 / 3, 1 / 3])
    assert stats.sense_probabilities([[1, 0], [0, 2]], [0, 0]) == approx([0.5, 0.5])
    assert stats.sense_probabilities([[1, 0], [0, 2]], [5, 0]) == approx([1, 0], abs=1e-8)


def test_luces_rule():
    assert stats.luce_choice([0.6, 0.3, -0.1], bias=[1, 2, 1]) == approx([0.5, 0.5, 0])
    found = stats.luce_choice([[-np.inf, 0.1 * math.log(3), 0], [900, 900, 0]], temperature=0.1)
    assert found == approx(np.array([[0, 0.75, 0.25], [0.5, 0.5, 0]]))


def test_the_gradient_of_the_weighted_cosines_loss():
    random = np.random.default_rng(0)
    pairs, target = WeightedCosine.between(*random.normal(size=(2, 30, 6))), np.arange(30) - 14.5
    arguments, logs = (target / np.linalg.norm(target), 0.3), random.normal(size=6)
    slopes = scipy.optimize.approx_fprime(logs, lambda x: pairs.loss(x, *arguments)[0])
    assert pairs.loss(logs, *arguments)[1] == approx(slopes, abs=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stats.williams(0.3, 0.4, 0.5, 3), "at least 4 items"),
        (lambda: stats.williams(0.9, -0.9, 0.9, 50), "no data has the correlations"),
        (lambda: stats.williams(math.nan, 0.4, 0.5, 50), "between -1 and 1, not nan"),
        (lambda: stats.williams(0.5, -0.5, 0.5, 50), "fix the gold scores exactly"),
        (lambda: stats.steiger(1, 0.5, 0.5, 50), "perfect correlation"),
        (lambda: stats.zou_interval(0.3, 0.4, 0.5, 50, 95), "confidence must be between"),
        (lambda: stats.spearman_interval(1, 50), "perfect correlation"),
        (lambda: stats.mcnemar(1.5, 2), "whole number"),
        (lambda: stats.mcnemar_interval(6, 6, 10), "12 of 10"),
        (lambda: stats.median_interval(range(5)), "at least 6 items"),
        (lambda: stats.paired_t([2, 3], [1, 2]), "one amount"),
        (lambda: stats.holm([0.1, 5]), "between 0 and 1"),
        (lambda: stats.mrds(353, p=0), "above 0"),
        (lambda: stats.luce_choice([[1, 0], [-1, 0]]), "row 1"),
        (lambda: stats.sense_similarity([[0, 0]], [[1, 0]]), "zero vector"),
        (lambda: stats.sense_similarity([[1, 0]], [[1, 0]], [0.5]), "sum to 1"),
        (lambda: stats.qvec_cca(np.ones((5, 2)), np.eye(5)), "all point one way"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(fastsim.FastsimError, match=message):
        call()
