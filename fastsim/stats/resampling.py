"""The paired bootstrap and the paired permutation test of a difference between two models.

A resample is a row of counts: how often each item was drawn. An item's average rank in it follows
from the running total of the counts in sorted order, so one sort serves every draw's Spearman.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastsim.stats.base import Significance, Values, count, enough, paired, probability
from fastsim_store.errors import InputError
from fastsim_store.support.arguments import checked

Counts = NDArray[np.int64]

_EXACT_ITEMS = 2_000_000  # sums reach n³, and 64-bit integers hold them up to here

_BATCH_VALUES = 2**14  # a batch's arrays stay in the processor's cache
_TOLERANCE = 1e-12  # differences that are equal but for rounding count as equal

# From a batch of draws, one in each row, to the difference in each.
_Difference = Callable[[NDArray[Any]], Values]


class Ranking:
    """One variable's order and ties."""

    def __init__(self, values: Values) -> None:
        self._order = np.argsort(values, kind="stable")
        _, self._groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
        self._ends = sizes.cumsum() - 1

    def ranks(self, counts: Counts) -> tuple[Counts, Values]:
        """Each item's rank in each resample, centred and doubled, and their sums of squares."""
        reached = counts.take(self._order, axis=1).cumsum(axis=1)
        if len(self._ends) < len(self._order):
            reached = reached.take(self._ends, axis=1)
        below = np.empty_like(reached)
        below[:, 0] = 0
        below[:, 1:] = reached[:, :-1]
        total = reached[0, -1]
        sizes = reached - below
        ranks = np.add(reached, below, out=reached)
        ranks -= total
        sizes *= ranks
        return ranks.take(self._groups, axis=1), _row_products(sizes, ranks, total)


def _resampled_spearman(counts: Counts, gold: Ranking, *models: Ranking) -> list[Values]:
    """Each model's rho in each resample, or NaN where either side is constant."""
    weighted, gold_squares = gold.ranks(counts)
    weighted *= counts
    correlations = []
    for model in models:
        ranks, squares = model.ranks(counts)
        products = _row_products(weighted, ranks, counts.shape[1])
        with np.errstate(invalid="ignore"):
            correlations.append(products / np.sqrt(gold_squares * squares))
    return correlations


def _swapped_spearman(counts: Counts, gold: tuple[Counts, Values], pool: Ranking) -> Values:
    """Find rho in draws that each pick one of every item's two values in `pool`. `gold` stays."""
    ranks, squares = pool.ranks(counts)
    products = _row_products(np.tile(gold[0], 2) * counts, ranks, counts.shape[1])
    with np.errstate(invalid="ignore"):
        return np.asarray(products / np.sqrt(gold[1] * squares))


def average_ranks(values: Values) -> Values:
    """Rank values from 1, with ties sharing their mean."""
    _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((sizes.cumsum() - (sizes - 1) / 2)[groups])


def rank_correlation(x: Values, y: Values) -> float:
    """Spearman's rho, or NaN if either side is constant or empty."""
    if len(x) < 2:
        return np.nan
    once = np.ones((1, len(x)), np.int64)
    return float(np.clip(_resampled_spearman(once, Ranking(x), Ranking(y))[0][0], -1, 1))


def _row_products(x: Counts, y: Counts, items: int) -> Values:
    kind: Any = np.int64 if items <= _EXACT_ITEMS else np.float64
    return np.asarray(np.einsum("ij,ij->i", x, y, dtype=kind), np.float64)


def rank_influence(x: Values, y: Values) -> tuple[float, Values]:
    """Spearman's rho, and values whose mean varies between samples as rho does, ties included."""
    n = len(x)
    sides = []
    for values in (x, y):
        _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
        sides.append((groups, (sizes.cumsum() - sizes / 2)[groups] / n - 0.5))
    (of_x, u), (of_y, v) = sides

    def above(groups: NDArray[Any], terms: Values) -> Any:
        # An item also counts through the ranks that it gives to the items above it.
        sums = np.bincount(groups, terms)
        return (sums.sum() - sums.cumsum() + sums / 2)[groups] / n

    a = u @ u / n
    b = v @ v / n
    rho = float(np.clip(u @ v / n / np.sqrt(a * b), -1, 1))
    joint = (u * v + above(of_x, v) + above(of_y, u)) / np.sqrt(a * b)
    spreads = (u * u + 2 * above(of_x, u)) / a + (v * v + 2 * above(of_y, v)) / b
    return rho, joint - rho / 2 * spreads


class Bootstrap(NamedTuple):
    """The result of `paired_bootstrap`.

    Parameters
    ----------
    difference : float
        The first model's score less the second's.
    low, high : float
        Its percentile interval.
    p : float
        Two-sided.
    discarded : int
        The draws in which a correlation was undefined.

    Examples
    --------
    >>> fastsim.stats.paired_bootstrap([1, 1, 1], [0, 0, 0], draws=99)
    Bootstrap(difference=1.0, low=1.0, high=1.0, p=0.02, discarded=0)
    """

    difference: float
    low: float
    high: float
    p: float
    discarded: int


@checked
def paired_bootstrap(
    a: ArrayLike,
    b: ArrayLike,
    *,
    gold: ArrayLike | None = None,
    statistic: str | None = None,
    draws: int = 10_000,
    seed: int = 0,
    confidence: float = 0.95,
) -> Bootstrap:
    """Resample the items, the same for both models, and compare their scores in each draw.

    Each draw is ranked afresh. Those in which a correlation is undefined are discarded.

    Parameters
    ----------
    a, b : array_like
        Each model's value for every item.
    gold : array_like, optional
        The items' ratings. With them the score is Spearman's rho.
    statistic : {"mean", "median"}, optional
        The score without `gold`; by default the mean.
    draws : int, default 10000
        How often to resample.
    seed : int, default 0
        The same seed gives the same result.
    confidence : float, default 0.95
        The share of such intervals that hold the true value.

    Returns
    -------
    Bootstrap
        The `difference` a − b, its limits `low` and `high`, `p`, and the draws `discarded`.

    Examples
    --------
    >>> a, b = [1, 2, 4, 3, 5, 6, 8, 7], [3, 1, 2, 7, 4, 8, 5, 6]
    >>> round(fastsim.stats.paired_bootstrap(a, b, gold=range(8), draws=200).difference, 3)
    0.286
    """
    first, second, truth, statistic = _checked_arguments(a, b, gold, statistic, "the bootstrap")
    tail = (1 - probability(confidence, "confidence")) / 2
    n = len(first)
    random = np.random.default_rng(count(seed, "seed"))
    draws = count(draws, "draws", 1)
    if statistic == "mean":
        # Accuracies differ in three ways only, so it is enough to draw how often each way occurs.
        ways, sizes = np.unique(first - second, return_counts=True)
        observed = float(sizes @ ways / n)
        batches = [
            random.multinomial(n, sizes / n, k) @ ways / n for k in _batches(draws, len(ways))
        ]
    else:
        difference = _of_picks(first, second, truth)
        observed = float(difference(np.arange(n)[None])[0])
        batches = [difference(random.integers(0, n, (k, n))) for k in _batches(draws, n)]
    kept = np.concatenate(batches)
    kept = kept[~np.isnan(kept)]
    if not len(kept):
        raise InputError(f"all {draws} bootstrap draws had constant scores: ask for more draws")
    # Order statistics at (draws + 1) × the level: the default would be too narrow with few draws.
    low, high = np.quantile(kept, [tail, 1 - tail], method="weibull").tolist()
    beyond = int(min((kept <= _TOLERANCE).sum(), (kept >= -_TOLERANCE).sum()))
    p = min(1.0, 2 * (1 + beyond) / (1 + len(kept)))
    return Bootstrap(observed, low, high, p, draws - len(kept))


@checked
def paired_permutation(
    a: ArrayLike,
    b: ArrayLike,
    *,
    gold: ArrayLike | None = None,
    statistic: str | None = None,
    draws: int = 10_000,
    seed: int = 0,
) -> Significance:
    """Swap the models' values item by item, and see how often the difference is as large.

    For Spearman's rho it is ranks that are swapped. If there are no more possible swaps than
    `draws`, all are tried and p is exact.

    Parameters
    ----------
    a, b : array_like
        Each model's value for every item.
    gold : array_like, optional
        The items' ratings. With them the score is Spearman's rho.
    statistic : {"mean", "median"}, optional
        The score without `gold`; by default the mean.
    draws : int, default 10000
        How often to resample.
    seed : int, default 0
        The same seed gives the same result.

    Returns
    -------
    Significance
        The difference a − b and its two-sided p.

    Examples
    --------
    >>> a, b = [1, 2, 4, 3, 5, 6, 8, 7], [3, 1, 2, 7, 4, 8, 5, 6]
    >>> fastsim.stats.paired_permutation(a, b, gold=range(8)).p
    0.03125
    """
    first, second, truth, statistic = _checked_arguments(
        a, b, gold, statistic, "the permutation test"
    )
    n = len(first)
    random = np.random.default_rng(count(seed, "seed"))
    exact = n < count(draws, "draws", 1).bit_length()
    difference = _of_swaps(first, second, truth, statistic)
    observed = float(difference(np.zeros((1, n), bool))[0])
    if exact:
        ends = np.cumsum([0, *_batches(2**n, n)])
        numbers = map(np.arange, ends, ends[1:])
        batches = [difference((some[:, None] >> np.arange(n)) % 2 == 1) for some in numbers]
    elif statistic == "mean":
        gaps, sizes = np.unique(np.abs(first - second), return_counts=True)
        kept = (random.binomial(sizes, 0.5, (k, len(gaps))) for k in _batches(draws, len(gaps)))
        batches = [(2 * some - sizes) @ gaps / n for some in kept]
    else:
        batches = [difference(random.integers(0, 2, (k, n), bool)) for k in _batches(draws, 2 * n)]
    found = np.abs(np.concatenate(batches))
    found = found[~np.isnan(found)]
    as_large = int((found >= abs(observed) * (1 - _TOLERANCE) - _TOLERANCE).sum())
    itself = 0 if exact else 1
    return Significance(observed, (as_large + itself) / (len(found) + itself))


def _of_picks(a: Values, b: Values, gold: Values | None) -> _Difference:
    if gold is None:
        return lambda picks: np.asarray(np.median(a[picks], 1) - np.median(b[picks], 1))
    rankings = Ranking(gold), Ranking(a), Ranking(b)

    def difference(picks: NDArray[np.int64]) -> Values:
        picks += np.arange(0, picks.size, len(a))[:, None]
        counts = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape)
        of_a, of_b = _resampled_spearman(counts, *rankings)
        return of_a - of_b

    return difference


def _of_swaps(a: Values, b: Values, gold: Values | None, statistic: str) -> _Difference:
    if gold is None:
        score: Any = np.mean if statistic == "mean" else np.median
        return lambda swaps: score(np.where(swaps, b, a), 1) - score(np.where(swaps, a, b), 1)
    # Both models' ranks form one pool, from which a swap picks one of each item's two.
    pool = Ranking(np.concatenate([average_ranks(a), average_ranks(b)]))
    gold_ranks = Ranking(gold).ranks(np.ones((1, len(gold)), np.int64))

    def difference(swaps: NDArray[np.bool_]) -> Values:
        counts = np.hstack([~swaps, swaps]).astype(np.int64)
        of_a, of_b = (_swapped_spearman(c, gold_ranks, pool) for c in (counts, 1 - counts))
        return of_a - of_b

    return difference


def _batches(draws: int, width: int) -> Iterator[int]:
    size = max(1, _BATCH_VALUES // width)
    return (min(size, draws - done) for done in range(0, draws, size))


def _checked_arguments(
    a: ArrayLike, b: ArrayLike, gold: ArrayLike | None, statistic: str | None, method: str
) -> tuple[Values, Values, Values | None, str]:
    allowed = ["mean", "median"] if gold is None else ["spearman"]
    if statistic not in [None, *allowed]:
        given = "without" if gold is None else "with"
        raise InputError(f"{given} gold, statistic is {' or '.join(allowed)}, not {statistic!r}")
    arrays = paired(a=a, b=b) if gold is None else paired(a=a, b=b, gold=gold)
    enough(len(arrays[0]), 2, method)
    if gold is None:
        return arrays[0], arrays[1], None, statistic or "mean"
    for name, values in zip(("a", "b", "gold"), arrays, strict=True):
        if np.ptp(values) == 0:
            raise InputError(f"the values of {name} are all equal, so it has no correlation")
    return arrays[0], arrays[1], arrays[2], "spearman"
