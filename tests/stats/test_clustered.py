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


@pytest.mark.parametrize("k", [2, 3, 5, 10])
def test_equal_clusters_give_students_test_of_their_means(k):
    random, labels = np.random.default_rng(k), np.arange(k).repeat(12)
    a = 5 * random.normal(size=k)[labels] + random.normal(size=12 * k)
    expected = scipy.stats.ttest_1samp(a.reshape(k, -1).mean(axis=1), 0)
    own, halves = 100 + np.arange(12 * k), 100 + np.arange(12 * k) // 6
    for units in (labels, np.c_[labels, labels], np.c_[own, labels], np.c_[labels, halves]):
        found = stats.clustered_test(a, 0 * a, units=units)
        assert found[1:] == approx((*expected.confidence_interval(), *expected))


@pytest.mark.parametrize(
    ("sizes", "least"),
    [([5, 10, 20, 40, 100, 60], 2), ([10, 20, 30], 2), ([5] * 9 + [100], 2), ([50, 10, 10], 4 / 3)],
)
def test_unequal_clusters_have_fewer_degrees_of_freedom(sizes, least):
    labels = np.arange(len(sizes)).repeat(sizes)
    a = np.random.default_rng(0).normal(size=len(labels)) + labels
    freedom = max(least, 1 / sum((size / sum(sizes)) ** 2 for size in sizes) - 1)
    found = stats.clustered_test(a, 0 * a, units=labels)
    assert found.p == approx(2 * scipy.stats.t.sf(abs(found.statistic), freedom))


@pytest.mark.parametrize("labels", [1, 2])
def test_a_high_accuracy_allows_for_errors_that_the_sample_lacks(labels):
    units = np.array([(x, y) for x in range(20) for y in range(20) if x != y])[:, :labels]
    right = 1.0 * ((units[:, 0] > 0) | (np.arange(380) % 3 > 0))
    variance = naive_variance(right, units, np.ones(380)) + (20 * (2 / 20) ** 2 / 16) ** 2
    mean, t = right.mean(), scipy.stats.t.ppf(0.975, 19)
    share = t**2 * variance / (mean * (1 - mean))
    wilson = sorted(np.roots([1 + share, -2 * mean - share, mean**2]))
    assert stats.clustered_interval(right, statistic="accuracy", units=units) == approx(wilson)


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
