"""Tests and intervals that hold their level on ranks, and on items that share words.

A score varies between samples as the mean of its items' influences does. `Clusters` gives the
variance of such a mean by the dyadic cluster-robust estimator (Aronow, Samii & Assenova, 2015):
each item joins two units, and any two items with a unit in common may be correlated.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtr, ndtr, stdtr, stdtrit

from fastsim.stats.base import (
    Interval,
    Values,
    enough,
    finite,
    normal_quantile,
    paired,
    probability,
    two_sided,
)
from fastsim.stats.correlations import FEWEST_ITEMS, spearman_interval
from fastsim.stats.means import median_interval, wilson
from fastsim.stats.resampling import rank_influence
from fastsim_store.errors import InputError
from fastsim_store.support.arguments import checked

Codes = NDArray[np.int64]

_MOST_OVERLAP = 0.75
_UNSEEN_ERRORS = 16  # tuned, so that intervals hold an accuracy of 0.97

_PERFECT = 1 - 1e-12
_ROUNDING = 1e-24  # of a variance, beside the squared difference
_CIRCLE = np.linspace(0, 2 * np.pi, 720, endpoint=False)


class Clusters:
    """Which items share units. `units` has a row of two codes for each item."""

    def __init__(self, units: Codes, weights: Values | None = None) -> None:
        self.n = n = len(units)
        self.weights = np.full(n, 1 / n) if weights is None else weights / weights.sum()
        low = units.min(axis=1)
        high = units.max(axis=1)
        # An item that has one unit gets a second that no other item has.
        high = np.where(low == high, high.max() + 1 + np.arange(n), high)
        self._units = np.concatenate([low, high])
        self._dyads = np.unique(low * (high.max() + 1) + high, return_inverse=True)[1]
        # The chance that two items share a unit. Centring takes this share of the variance away.
        self.overlap = self._linked(self.weights)
        sizes = self.totals(self.weights)  # they sum to 2
        self.concentration = float(sizes @ sizes)
        self.freedom = max(2.0, min(n - 1, 4 / self.concentration - 1))
        if apart := self._separate_clusters():
            self.freedom = max(_least_freedom(apart, self.overlap), 1 / self.overlap - 1)
            if apart < n:  # a cluster stands for both units of its items
                self.concentration = 4 * self.overlap

    @classmethod
    def labelled(cls, n: int, units: ArrayLike | None, weights: ArrayLike | None) -> Self:
        """Make clusters from a user's labels and weights, after checking them."""
        labels = np.asarray(np.arange(n) if units is None else units, object)
        if labels.shape not in [(n,), (n, 1), (n, 2)]:
            raise InputError(f"units needs one or two labels for each of the {n} items")
        codes: dict[object, int] = {}
        try:
            coded = np.array([codes.setdefault(label, len(codes)) for label in labels.ravel()])
        except TypeError:
            raise InputError("units needs labels such as words or numbers") from None
        shares = None if weights is None else finite(weights, "weights")
        if shares is not None and (len(shares) != n or (shares <= 0).any()):
            raise InputError(f"weights needs a positive number for each of the {n} items")
        return cls(coded.reshape(n, -1)[:, [0, -1]], shares)

    def mean(self, values: Values) -> float:
        return float(self.weights @ values)

    def totals(self, values: Values) -> Values:
        """Sum the values of each unit's items."""
        return np.asarray(np.bincount(self._units, np.concatenate([values, values])), np.float64)

    def variance(self, values: Values) -> float:
        """Estimate the weighted mean's variance, never as less than that of independent items."""
        if self.overlap > _MOST_OVERLAP:
            raise InputError(
                "nearly every two items share a word, so they say nothing about other words"
                if self.n > 1
                else "one item has no variance"
            )
        terms = self.weights * (values - self.mean(values))
        return max(self._linked(terms), float(terms @ terms)) / (1 - self.overlap)

    def quantile(self, confidence: float) -> float:
        return float(stdtrit(self.freedom, (1 + probability(confidence, "confidence")) / 2))

    def _separate_clusters(self) -> int:
        """Count the clusters if one unit of each item makes all its links. Otherwise give 0."""
        counts = np.bincount(self._units)[self._units].reshape(2, -1)
        if (counts.min(axis=0) > np.bincount(self._dyads)[self._dyads]).any():
            return 0
        return round(float((1 / counts.max(axis=0)).sum()))

    def _linked(self, terms: Values) -> float:
        """The sum of the products of every two terms whose items share a unit."""
        of_units = self.totals(terms)
        of_dyads = np.bincount(self._dyads, terms)
        return float(of_units @ of_units - of_dyads @ of_dyads)


def _least_freedom(clusters: int, overlap: float) -> float:
    """A floor under the degrees of freedom of separate clusters, found by simulation."""
    if clusters < 3:
        return 1.0
    # Where one or two clusters hold most of the weight, a floor of 2 rejects up to 16%.
    return 4 / 3 if overlap > (0.4 if clusters < 5 else 0.6) else 2.0


class Difference(NamedTuple):
    """The result of `clustered_test`.

    Attributes
    ----------
    difference : float
        The first model's score less the second's.
    low, high : float
        Its interval.
    statistic : float
        Student's t, positive where the first model's values are ahead.
    p : float
        Two-sided.

    Examples
    --------
    >>> fastsim.stats.clustered_test([3, 4, 6, 5], [1, 3, 3, 4]).difference
    1.75
    """

    difference: float
    low: float
    high: float
    statistic: float
    p: float


def limits(
    statistic: str, values: Values, gold: Values, clusters: Clusters, confidence: float = 0.95
) -> Interval:
    """Find a score's interval, never narrower than the classical one for independent items."""
    quantile = clusters.quantile(confidence)
    n = clusters.n
    if statistic == "spearman":
        rho, influence = _spearman(values, gold)
        low, high = spearman_interval(rho, n, confidence)
        margin = quantile * math.sqrt(clusters.variance(influence)) / (1 - rho**2)
        lower, upper = np.tanh(math.atanh(rho) + np.array([-margin, margin])).tolist()
        return Interval(min(low, lower), max(high, upper))
    if statistic == "median":
        # Woodruff's way: the share of items below the median is a mean.
        sides = np.sign(values - np.median(values))
        effect = clusters.variance(sides) * n / sides.var(ddof=1) if np.ptp(sides) else 1
        widened = 2 * ndtr(normal_quantile(confidence) * math.sqrt(max(1, effect))) - 1
        return median_interval(values, min(float(widened), _PERFECT))
    mean = clusters.mean(values)
    variance = clusters.variance(values)
    if statistic == "accuracy":
        # Near 0 or 1, the rare outcomes gather in a few units, which a sample often lacks.
        variance += (clusters.concentration / _UNSEEN_ERRORS) ** 2
        # Korn and Graubard's way: as many independent items as would vary this much.
        mean = float(values[0]) if not np.ptp(values) else min(1.0, mean)
        effective = mean * (1 - mean) / variance if np.ptp(values) else clusters.freedom + 1
        return wilson(
            mean, min(effective, 1 / float(clusters.weights @ clusters.weights)), quantile
        )
    return Interval(mean - quantile * math.sqrt(variance), mean + quantile * math.sqrt(variance))


def difference(
    statistic: str, a: Values, b: Values, gold: Values, clusters: Clusters, confidence: float = 0.95
) -> Difference:
    enough(clusters.n, FEWEST_ITEMS, "a test")
    if statistic == "spearman":
        return _of_correlations(_spearman(a, gold), _spearman(b, gold), clusters, confidence)
    if statistic == "median":
        return _of_medians(a, b, clusters, confidence)
    gaps = a - b
    accuracy = statistic == "accuracy"
    # After Agresti and Min, one more item's worth: models that agreed so far still may not.
    variance = clusters.variance(gaps) + accuracy * float(clusters.weights.max()) ** 2
    found = _student(clusters.mean(gaps), variance, clusters, confidence)
    counted = accuracy and not np.ptp(clusters.weights) and np.isin(gaps, (-1, 0, 1)).all()
    if counted or math.isinf(found.statistic):
        # On a handful of disagreements, t would be bolder than the exact test's mid-p.
        found = found._replace(p=max(found.p, _mid_p(int((a > b).sum()), int((a < b).sum()))))
    return (
        found._replace(low=max(-1.0, found.low), high=min(1.0, found.high)) if accuracy else found
    )


def helpfulness(statistic: str, a: Values, b: Values, gold: Values, clusters: Clusters) -> Values:
    """Measure how much each unit's items add to the test's a − b."""
    if statistic == "spearman":
        first, second = _on_one_scale(_spearman(a, gold), _spearman(b, gold))[1]
        gaps = first - second
    else:
        gaps = np.sign(a - b) if statistic == "median" else a - b
    return clusters.totals(clusters.weights * (gaps - clusters.mean(gaps)))


def _student(gap: float, variance: float, clusters: Clusters, confidence: float) -> Difference:
    margin = clusters.quantile(confidence) * math.sqrt(variance)
    if variance > _ROUNDING * gap**2:
        t = gap / math.sqrt(variance)
    else:
        t = math.copysign(math.inf, gap) if gap else 0.0
    return Difference(
        gap, gap - margin, gap + margin, *two_sided(t, stdtr(clusters.freedom, -abs(t)))
    )


def _mid_p(wins: int, losses: int) -> float:
    fewer = min(wins, losses)
    n = wins + losses
    return min(1.0, float(bdtr(fewer, n, 0.5) + (bdtr(fewer - 1, n, 0.5) if fewer else 0)))


def _spearman(values: Values, gold: Values) -> tuple[float, Values]:
    if not (np.ptp(values) and np.ptp(gold)):
        raise InputError("values that are all equal have no correlation")
    return rank_influence(values, gold)


def _on_one_scale(*models: tuple[float, Values]) -> tuple[Values, Values, bool]:
    """The correlations and their influences, as Fisher's z unless one is perfect and has none."""
    rhos = np.array([rho for rho, _ in models])
    influences = np.array([f for _, f in models])
    if np.abs(rhos).max() > _PERFECT:
        return rhos, influences, False
    return np.arctanh(rhos), influences / (1 - rhos[:, None] ** 2), True


def _of_correlations(
    a: tuple[float, Values], b: tuple[float, Values], clusters: Clusters, confidence: float
) -> Difference:
    z, (first, second), as_z = _on_one_scale(a, b)
    if min(abs(a[0]), abs(b[0])) > _PERFECT and a[0] * b[0] < 0:
        raise InputError("two perfect correlations have no variance")
    of_gap = clusters.variance(first - second)
    found = _student(float(z[0] - z[1]), of_gap, clusters, confidence)
    if not as_z or not of_gap:
        return found._replace(difference=a[0] - b[0])
    # The extremes of rho_a − rho_b over the ellipse of likely (gap, sum) of the two z. They hold 0
    # exactly when the test does not reject.
    of_sum = clusters.variance(first + second)
    covariance = clusters.variance(first) - clusters.variance(second)
    tilt = math.acos(np.clip(covariance / math.sqrt(of_gap * of_sum), -1, 1)) if of_sum else 0
    radius = clusters.quantile(confidence)
    gaps = z[0] - z[1] + radius * math.sqrt(of_gap) * np.cos(_CIRCLE)
    sums = z[0] + z[1] + radius * math.sqrt(of_sum) * np.cos(_CIRCLE + tilt)
    likely = np.tanh((sums + gaps) / 2) - np.tanh((sums - gaps) / 2)
    return Difference(a[0] - b[0], float(likely.min()), float(likely.max()), *found[3:])


def _of_medians(a: Values, b: Values, clusters: Clusters, confidence: float) -> Difference:
    # Medians of whole ranks move in steps, so the test counts who is higher on each item.
    test = difference(
        "accuracy", (a > b).astype(float), (a < b).astype(float), a, clusters, confidence
    )
    x = float(np.median(a))
    y = float(np.median(b))
    try:
        of_a, of_b = (limits("median", values, values, clusters, confidence) for values in (a, b))
    except InputError:
        return Difference(x - y, math.nan, math.nan, *test[3:])
    # Zou's way of joining two intervals. The medians correlate as the items' sides of them do.
    u = np.sign(a - x)
    v = np.sign(b - y)
    spreads = clusters.variance(u), clusters.variance(v)
    alike = (
        (sum(spreads) - clusters.variance(u - v)) / 2 / math.sqrt(math.prod(spreads) or math.inf)
    )

    def joined(p: float, q: float) -> float:
        return math.sqrt(max(0, p * p + q * q - 2 * max(-1, alike) * p * q))

    low = -joined(x - of_a.low, of_b.high - y)
    high = joined(of_a.high - x, y - of_b.low)
    return Difference(x - y, x - y + low, x - y + high, *test[3:])


@checked
def clustered_test(
    a: ArrayLike,
    b: ArrayLike,
    *,
    gold: ArrayLike | None = None,
    statistic: str | None = None,
    units: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    confidence: float = 0.95,
) -> Difference:
    """Test whether two models score differently, allowing for ranks and for shared words.

    Parameters
    ----------
    a, b : array_like
        Each model's value for every item.
    gold : array_like, optional
        The items' ratings. With them the score is Spearman's rho.
    statistic : {"mean", "accuracy", "median"}, optional
        The score without `gold`; by default the mean. For the median, p is that of which model
        has the higher value on more items.
    units : array_like, optional
        One label or two for each item, such as a pair's words. Items with a label in common may
        be dependent. By default all are independent.
    weights : array_like, optional
        Each item's weight in a mean or an accuracy.
    confidence : float, default 0.95
        Of the interval.

    Returns
    -------
    Difference
        The `difference` a − b from `low` to `high`, its t `statistic`, and `p`.

    Examples
    --------
    Two models that differ only on the pairs of one word do not clearly differ:

    >>> pairs = [(x, y) for x in range(20) for y in range(x)]
    >>> a, b = [1] * len(pairs), [0 not in pair for pair in pairs]
    >>> fastsim.stats.clustered_test(a, b).p < 0.001
    True
    >>> round(fastsim.stats.clustered_test(a, b, units=pairs).p, 4)
    0.3299
    """
    arrays = paired(a=a, b=b) if gold is None else paired(a=a, b=b, gold=gold)
    statistic, clusters = _checked_arguments(arrays[:2], gold, statistic, units, weights)
    return difference(statistic, arrays[0], arrays[1], arrays[-1], clusters, confidence)


@checked
def clustered_interval(
    values: ArrayLike,
    *,
    gold: ArrayLike | None = None,
    statistic: str | None = None,
    units: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    confidence: float = 0.95,
) -> Interval:
    """An interval for one model's score, allowing for ranks and for shared words.

    Parameters
    ----------
    values : array_like
        The model's value for every item.
    gold, statistic, units, weights, confidence
        As for `clustered_test`.

    Returns
    -------
    Interval
        The limits `low` and `high`.

    Examples
    --------
    >>> right, word = [1] * 30 + [0] * 10, [n // 5 for n in range(40)]
    >>> limits = fastsim.stats.clustered_interval(right, statistic="accuracy", units=word)
    >>> [round(limit, 2) for limit in limits]
    [0.32, 0.95]
    """
    arrays = paired(values=values) if gold is None else paired(values=values, gold=gold)
    statistic, clusters = _checked_arguments(arrays[:1], gold, statistic, units, weights)
    return limits(statistic, arrays[0], arrays[-1], clusters, confidence)


def _checked_arguments(
    models: list[Values],
    gold: ArrayLike | None,
    statistic: str | None,
    units: ArrayLike | None,
    weights: ArrayLike | None,
) -> tuple[str, Clusters]:
    allowed = ["mean", "accuracy", "median"] if gold is None else ["spearman"]
    if statistic not in [None, *allowed]:
        given = "without" if gold is None else "with"
        raise InputError(f"{given} gold, statistic is {' or '.join(allowed)}, not {statistic!r}")
    if weights is not None and (gold is not None or statistic == "median"):
        raise InputError("weights apply to a mean or an accuracy only")
    if statistic == "accuracy" and not all(((x >= 0) & (x <= 1)).all() for x in models):
        raise InputError("the values of an accuracy lie between 0 and 1")
    enough(len(models[0]), 1, "a score of these values")
    return statistic or allowed[0], Clusters.labelled(len(models[0]), units, weights)
