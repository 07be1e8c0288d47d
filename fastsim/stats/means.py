"""Intervals and tests for scores that are a mean, a median or an accuracy over items."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, betainc, stdtr, stdtrit

from fastsim.stats.base import (
    Interval,
    Significance,
    Values,
    count,
    enough,
    finite,
    normal_quantile,
    number,
    paired,
    probability,
    two_sided,
)
from fastsim_store.errors import InputError


def accuracy_interval(accuracy: float, n: float, confidence: float = 0.95) -> Interval:
    """Wilson's interval for an accuracy.

    Parameters
    ----------
    accuracy : float
        The share that is right.
    n : float
        The number of independent items, which may be an effective, fractional count.
    confidence : float, default 0.95
        The share of such intervals that hold the true value.

    Returns
    -------
    Interval
        The limits `low` and `high`.

    Examples
    --------
    >>> [round(limit, 3) for limit in fastsim.stats.accuracy_interval(0.75, 80)]
    [0.645, 0.832]
    """
    accuracy = number(accuracy, "accuracy", 0, 1)
    n = number(n, "n", 1, 2**63)
    return wilson(accuracy, n, normal_quantile(confidence))


def wilson(accuracy: float, n: float, quantile: float) -> Interval:
    pull = quantile**2 / n
    centre = (accuracy + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * (accuracy * (1 - accuracy) + pull / 4)) / (1 + pull)
    # Rounding must not put a score of 0 or 1 outside its own interval.
    return Interval(
        max(0.0, min(centre - margin, accuracy)), min(1.0, max(centre + margin, accuracy))
    )


def mcnemar(only_a: int, only_b: int) -> Significance:
    """McNemar's exact test of two accuracies on the same items.

    Parameters
    ----------
    only_a, only_b : int
        How many items only the first model got right, and only the second.

    Returns
    -------
    Significance
        `only_a - only_b` and its two-sided p, which is 1 if the models never differ.

    Examples
    --------
    >>> fastsim.stats.mcnemar(5, 0).p
    0.0625
    """
    only_a = count(only_a, "only_a")
    only_b = count(only_b, "only_b")
    if only_a == only_b:
        return Significance(0.0, 1.0)
    fewer, more = sorted((only_a, only_b))
    return two_sided(only_a - only_b, betainc(more, fewer + 1, 0.5))


def mcnemar_interval(only_a: int, only_b: int, n: int, confidence: float = 0.95) -> Interval:
    """Agresti & Min's interval for the difference of two accuracies on the same `n` items.

    Parameters
    ----------
    only_a, only_b : int
        How many items only the first model got right, and only the second.
    n : int
        The number of items.
    confidence : float, default 0.95
        The share of such intervals that hold the true value.

    Returns
    -------
    Interval
        The limits `low` and `high`.

    Examples
    --------
    >>> [round(limit, 3) for limit in fastsim.stats.mcnemar_interval(12, 4, 80)]
    [0.001, 0.194]
    """
    only_a = count(only_a, "only_a")
    only_b = count(only_b, "only_b")
    if only_a + only_b > count(n, "n", 1):
        raise InputError(
            f"the models cannot differ on {only_a + only_b} of {n} items (only_a + only_b)"
        )
    # Half an item is added to each cell of the 2 × 2 table.
    lead = only_a - only_b
    total = n + 2
    margin = normal_quantile(confidence) * math.sqrt(only_a + only_b + 1 - lead**2 / total)
    return Interval(
        max(-1.0, min((lead - margin) / total, lead / n)),
        min(1.0, max((lead + margin) / total, lead / n)),
    )


def mean_interval(values: ArrayLike, confidence: float = 0.95) -> Interval:
    """Student's interval for a mean. Equal values give an interval of no width.

    Parameters
    ----------
    values : array_like
        A number for each independent item.
    confidence : float, default 0.95
        The share of such intervals that hold the true value.

    Returns
    -------
    Interval
        The limits `low` and `high`.

    Examples
    --------
    >>> [round(limit, 3) for limit in fastsim.stats.mean_interval([1, 2, 3, 4])]
    [0.446, 4.554]
    """
    items = finite(values, "values")
    enough(len(items), 2, "an interval for the values' mean")
    quantile = stdtrit(len(items) - 1, (1 + probability(confidence, "confidence")) / 2)
    mean = float(items.mean())
    margin = float(quantile * _standard_error(items))
    return Interval(mean - margin, mean + margin)


def median_interval(values: ArrayLike, confidence: float = 0.95) -> Interval:
    """The two order statistics that hold the median with at least this confidence.

    Parameters
    ----------
    values : array_like
        A number for each independent item.
    confidence : float, default 0.95
        The share of such intervals that hold the true value.

    Returns
    -------
    Interval
        The limits `low` and `high`.

    Examples
    --------
    >>> fastsim.stats.median_interval(range(20))
    Interval(low=5.0, high=14.0)
    """
    items = np.sort(finite(values, "values"))
    tail = (1 - probability(confidence, "confidence")) / 2
    enough(len(items), math.ceil(-math.log2(tail)), "an interval for the values' median")
    outside = int((bdtr(np.arange(len(items) // 2), len(items), 0.5) <= tail).sum()) - 1
    return Interval(float(items[outside]), float(items[-1 - outside]))


def paired_t(a: ArrayLike, b: ArrayLike) -> Significance:
    """Student's paired test of two models' values on the same items. Equal values give p = 1.

    Parameters
    ----------
    a, b : array_like
        Each model's value for every item.

    Returns
    -------
    Significance
        t and its two-sided p.

    Examples
    --------
    >>> round(fastsim.stats.paired_t([3, 4, 6, 5], [1, 3, 3, 4]).p, 3)
    0.035
    """
    first, second = paired(a=a, b=b)
    enough(len(first), 2, "the paired t test")
    differences = first - second
    if not differences.any():
        return Significance(0.0, 1.0)
    if np.ptp(differences) <= 1e-12 * np.abs(differences).max():
        raise InputError("the paired t test is undefined where every item differs by one amount")
    t = differences.mean() / _standard_error(differences)
    return two_sided(t, stdtr(len(first) - 1, -abs(t)))


def sign_test(a: Values, b: Values) -> Significance:
    return mcnemar(int((a > b).sum()), int((a < b).sum()))


def _standard_error(values: Values) -> float:
    return float(values.std(ddof=1)) / math.sqrt(len(values))
