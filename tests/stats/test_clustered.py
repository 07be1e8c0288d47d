"""The clustered test, against its definition written out pair by pair."""

import numpy as np
import pytest
import scipy.stats
from pytest import approx

import fastsim
from fastsim import stats
from fastsim.stats.resampling import rank_influence


def naive_variance(values, units, weights):
    linked = np.array([[bool({*x} & {*y}) for x in units] for y in units])
    weights = weights / weights.sum()
    terms = weights * (values - weights @ values)
    return max(terms @ linked @ terms, terms @ terms) / (1 - weights @ linked @ weights)


@pytest.mark.parametrize("seed", range(5))
def test_a_weighted_mean_equals_the_definition(seed):
    random = np.random.default_rng(seed)
    units, weights = random.integers(0, 15, (80, 2)), random.random(80) + 0.5
    a, b = random.normal(size=(2, 80)) + random.normal(size=(2, 15))[:, units].sum(axis=2)
    found = stats.clustered_test(a, b, units=units.astype(str), weights=weights)
    assert found.difference == approx(np.average(a - b, weights=weights))
    assert (found.difference / found.statistic) ** 2 == approx(
        naive_variance(a - b, units, weights)
    )


def test_independent_items_give_students_test():
    a, b = np.random.default_rng(0).normal(size=(2, 25))
    expected, found = scipy.stats.ttest_rel(a, b), stats.clustered_test(a, b)
    assert found[1:] == approx((*expected.confidence_interval(), *expected))
    assert stats.clustered_interval(a) == approx(stats.mean_interval(a))


def test_influence_is_what_an_item_does_to_rho():
    random = np.random.default_rng(0)
    x = random.normal(size=40).round(0)
    y = (x + random.normal(size=40)).round(1)
    rho, influence = rank_influence(x, y)
    many = np.tile([x, y], 100)
    moved = [scipy.stats.spearmanr(*np.c_[many, item])[0] - rho for item in zip(x, y, strict=True)]
    assert rho == approx(scipy.stats.spearmanr(x, y)[0])
    assert np.multiply(moved, 4001) == approx(influence - influence.mean(), abs=5e-3)


def test_repeating_every_item_proves_nothing_more():
    gold, a, b = np.random.default_rng(0).normal(size=(3, 200)).cumsum(axis=0)
    once = stats.clustered_test(a, b, gold=gold)
    pairs = np.tile(np.arange(400).reshape(-1, 2), (10, 1))
    often = stats.clustered_test(
        np.tile(a, 10), np.tile(b, 10), gold=np.tile(gold, 10), units=pairs
    )
    assert often[:4] == approx(once[:4], rel=0.01)


def test_a_correlations_interval_holds_zero_exactly_when_the_test_does_not_reject():
    random = np.random.default_rng(0)
    for _ in range(100):
        gold = random.normal(size=30)
        a, b = gold + random.normal(size=(2, 30)) * [[0.5], [0.9]]
        found = stats.clustered_test(a, b, gold=gold, units=random.integers(0, 40, (30, 2)))
        assert (found.low <= 0 <= found.high) == (found.p >= 0.05)
        assert found.low < found.difference < found.high


def test_a_handful_of_disagreements_is_not_enough():
    assert stats.clustered_test([1] * 4, [0] * 4, statistic="accuracy").p == approx(1 / 16)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"units": [("cat", n) for n in range(6)]}, "nearly every two items share a word"),
        ({"units": [1, 2]}, "one or two labels for each of the 6"),
        ({"units": [{}] * 6}, "labels such as words"),
        ({"weights": [0] * 6}, "positive number"),
        ({"weights": [1] * 6, "gold": range(6)}, "mean or an accuracy only"),
        ({"statistic": "accuracy"}, "between 0 and 1"),
        ({"statistic": "mode"}, "mean or accuracy or median"),
        ({"gold": [1] * 6}, "all equal"),
        ({"confidence": 95}, "confidence"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(fastsim.FastsimError, match=message):
        stats.clustered_test(range(6), [1, 0, 3, 2, 5, 5], **options)
