"""Correlations with one gold standard: intervals, tests, and the least difference that counts.

The last is Rastogi, Van Durme & Arora's (2015) minimum required difference for significance
(MRDS). It is a guide to the size of a data set. Smaller differences can be significant.
"""

import bisect
import math

import numpy as np
from scipy.special import gammaln, ndtr, softmax, stdtr, stdtrit

from fastsim.stats.base import (
    Interval,
    Significance,
    count,
    enough,
    normal_quantile,
    number,
    probability,
    two_sided,
)
from fastsim_store.errors import InputError
from fastsim_store.support.arguments import checked

FEWEST_ITEMS = 4
_ROUNDING = 1e-12

_MRDS_STEPS = 10_000  # the published search moves by a hundredth of a point
_PUBLISHED_BASELINES = range(7500, 9001, 100)


def williams(a: float, b: float, between: float, n: int) -> Significance:
    """Williams' (1959) t for a − b, with n − 3 degrees of freedom. Identical models give p = 1.

    Parameters
    ----------
    a, b : float
        The two models' correlations with the gold standard.
    between : float
        Their correlation with each other.
    n : int
        The number of items, the same for all three.

    Returns
    -------
    Significance
        t and its two-sided p.

    Examples
    --------
    >>> round(fastsim.stats.williams(0.3, 0.4, 0.5, 100).p, 4)
    0.2843
    """
    if _identical(a, b, between, n, "Williams' test") or a == b:
        return Significance(0.0, 1.0)
    spread = 2 * max(0, _determinant(a, b, between)) * (n - 1) / (n - 3)
    spread += ((a + b) / 2) ** 2 * (1 - between) ** 3
    if spread == 0:
        raise InputError("Williams' test is undefined where two models fix the gold scores exactly")
    t = (a - b) * math.sqrt((n - 1) * (1 + between) / spread)
    return two_sided(t, stdtr(n - 3, -abs(t)))


def steiger(a: float, b: float, between: float, n: int) -> Significance:
    """Steiger's (1980) z for a − b. Identical models give p = 1.

    Parameters
    ----------
    a, b : float
        The two models' correlations with the gold standard.
    between : float
        Their correlation with each other.
    n : int
        The number of items, the same for all three.

    Returns
    -------
    Significance
        z and its two-sided p.

    Examples
    --------
    >>> round(fastsim.stats.steiger(0.3, 0.4, 0.5, 100).p, 4)
    0.2838
    """
    if _identical(a, b, between, n, "Steiger's test"):
        return Significance(0.0, 1.0)
    mean = (a + b) / 2
    dependence = _dependence(mean, mean, between)
    z = (math.atanh(a) - math.atanh(b)) * math.sqrt((n - 3) / (2 - 2 * dependence))
    return two_sided(z, ndtr(-abs(z)))


def zou_interval(a: float, b: float, between: float, n: int, confidence: float = 0.95) -> Interval:
    """Zou's (2007) interval for a − b. Identical models give (0, 0).

    Parameters
    ----------
    a, b : float
        The two models' correlations with the gold standard.
    between : float
        Their correlation with each other.
    n : int
        The number of items, the same for all three.
    confidence : float, default 0.95
        The share of such intervals that hold the true value.

    Returns
    -------
    Interval
        The limits `low` and `high`.

    Examples
    --------
    >>> [round(limit, 3) for limit in fastsim.stats.zou_interval(0.396, 0.179, 0.088, 66)]
    [-0.093, 0.517]
    """
    quantile = normal_quantile(confidence)
    if _identical(a, b, between, n, "Zou's interval"):
        return Interval(0.0, 0.0)
    of_a, of_b = (_fisher(r, quantile / math.sqrt(n - 3)) for r in (a, b))
    dependence = _dependence(a, b, between)

    def combined(x: float, y: float) -> float:
        return math.sqrt(max(0, x * x + y * y - 2 * dependence * x * y))

    return Interval(
        a - b - combined(a - of_a.low, of_b.high - b), a - b + combined(of_a.high - a, b - of_b.low)
    )


@checked
def spearman_interval(
    rho: float, n: int, confidence: float = 0.95, *, method: str = "bonett-wright"
) -> Interval:
    """An interval for Spearman's rho, by Bonett & Wright (2000) or with `method="fieller"`.

    Parameters
    ----------
    rho : float
        The correlation.
    n : int
        The number of independent items.
    confidence : float, default 0.95
        The share of such intervals that hold the true value.
    method : {"bonett-wright", "fieller"}
        Which variance of atanh(rho) to use.

    Returns
    -------
    Interval
        The limits `low` and `high`.

    Examples
    --------
    >>> [round(limit, 3) for limit in fastsim.stats.spearman_interval(0.87, 15)]
    [0.584, 0.964]
    """
    rho = number(rho, "rho", -1, 1)
    variances = {"bonett-wright": 1 + rho * rho / 2, "fieller": 1.06}
    if method not in list(variances):
        raise InputError(f"method must be one of {', '.join(variances)}, not {method!r}")
    enough(n, FEWEST_ITEMS, "an interval for a correlation")
    if abs(rho) > 1 - _ROUNDING:
        raise InputError("a perfect correlation (rho) has no interval")
    return _fisher(rho, normal_quantile(confidence) * math.sqrt(variances[method] / (n - 3)))


def _fisher(r: float, margin: float) -> Interval:
    return Interval(math.tanh(math.atanh(r) - margin), math.tanh(math.atanh(r) + margin))


def _determinant(a: float, b: float, between: float) -> float:
    return (1 - a * a) * (1 - b * b) - (between - a * b) ** 2


def _dependence(a: float, b: float, between: float) -> float:
    """The correlation of the two estimates."""
    covariance = (between - a * b / 2) * (1 - a * a - b * b - between**2) + between**3
    return min(covariance / ((1 - a * a) * (1 - b * b)), 1 - 2**-53)


def _identical(a: float, b: float, between: float, n: int, method: str) -> bool:
    """Check the arguments, and say whether the two models are one."""
    for name, value in (("a", a), ("b", b), ("between", between)):
        number(value, f"the correlation {name}", -1, 1)
    enough(n, FEWEST_ITEMS, method)
    if _determinant(a, b, between) < -_ROUNDING:
        raise InputError(
            f"no data has the correlations a={a:g}, b={b:g} and between={between:g}: "
            "compute all three on the same items"
        )
    if between > 1 - 1e-15 and abs(a - b) < _ROUNDING:
        return True
    if max(abs(a), abs(b), abs(between)) > 1 - 1e-15:
        raise InputError(f"{method} is undefined for a perfect correlation")
    return False


def mrds(n: int, between: float = 0.7, p: float = 0.05) -> float:
    """The gap between two correlations that is significant at any baseline from 0 up.

    As in Rastogi et al.'s table, the test is Williams', one-sided, with n − 2 degrees of freedom.

    Parameters
    ----------
    n : int
        The number of items.
    between : float, default 0.7
        The models' correlation with each other.
    p : float, default 0.05
        The test's level.

    Returns
    -------
    float
        The gap.

    Examples
    --------
    >>> round(fastsim.stats.mrds(353), 3)
    0.068
    """
    enough(n, FEWEST_ITEMS, "the minimum required difference")
    if (r := number(between, "between", -1, 1)) == -1:
        return 0.0
    # The baseline 0 needs the widest gap, and there Williams' t can be solved for it.
    q = abs(float(stdtrit(n - 2, probability(p, "p"))))
    k = 2 * (n - 1) / (n - 3)
    return q * math.sqrt(k * (1 - r * r) / ((n - 1) * (1 + r) + q * q * (k - (1 - r) ** 3 / 4)))


def mrds_accuracy(n: int, p: float = 0.05, *, baseline: float | None = None) -> float:
    """The gain in accuracy on `n` items after which the chance of being no better is below `p`.

    Each model has its own Beta posterior. Without a `baseline` this is the published figure: the
    least over baselines of 75%, 76%, ..., 90%, where half an item rounds up. With one, it is a
    whole number of items. It is infinite if a perfect score would not do.

    Parameters
    ----------
    n : int
        The number of items.
    p : float, default 0.05
        The chance of being no better that is tolerated.
    baseline : float, optional
        The weaker model's accuracy.

    Returns
    -------
    float
        The gain, as a share of the items.

    Examples
    --------
    >>> fastsim.stats.mrds_accuracy(80)
    0.0663
    """
    n = count(n, "n", 1)
    p = probability(p, "p")
    number(n, "n", 1, 10**9)
    if baseline is None:
        return min(_least_gain(n, p, start) for start in _PUBLISHED_BASELINES)
    correct = round(number(baseline, "baseline", 0, 1) * n)
    return (_least_correct(correct, n, p) - correct) / n


def _least_gain(n: int, p: float, start: int) -> float:
    needed = _least_correct((start * n + _MRDS_STEPS // 2) // _MRDS_STEPS, n, p)
    return (
        (math.ceil((needed - 0.5) * _MRDS_STEPS / n) - start) / _MRDS_STEPS
        if needed <= n
        else math.inf
    )


def _least_correct(baseline: int, n: int, p: float) -> float:
    least = bisect.bisect_left(
        range(n + 1), True, baseline, key=lambda b: _chance_no_better(baseline, b, n) < p
    )
    return least if least <= n else math.inf


def _chance_no_better(a: int, b: int, n: int) -> float:
    # Each posterior is an order statistic of n + 1 uniform draws. So B's is the lower when more
    # than b of the lowest a + b + 1 draws are B's, which is a hypergeometric tail.
    of_b = np.arange(max(0, a + b - n), min(n + 1, a + b + 1) + 1)
    of_a = a + b + 1 - of_b
    weights = softmax(-sum(gammaln(k + 1) + gammaln(n + 2 - k) for k in (of_a, of_b)))
    return float(weights[of_b > b].sum())
