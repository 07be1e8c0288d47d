"""The permutation tests behind `mantel`: their statistics, and the orders of the words."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array
from scipy.stats import rankdata

from fastsim.engine.rowset import Rows
from fastsim.kernels.exact import Doubles
from fastsim_store.errors import InputError
from fastsim_store.support.resources import Resources
from fastsim_store.support.threads import spans

_PAIRS_AT_ONCE = 2**15  # which stay in cache
_TIE = 1e-10  # a permutation that gives the same pairs sums them in another order
_DEGREE = 5  # of the curve along which ranks may follow a control


class PermutationResult(NamedTuple):
    statistic: float
    p: float
    permutations: int
    exact: bool


class Pairs(NamedTuple):
    """Pairs of `size` words. An order moves a word only among the words of its `pool`."""

    size: int
    first: Rows
    second: Rows
    pool: Rows

    def closed(self) -> bool:
        """Tell whether every order turns the pairs into the same pairs."""
        sizes = np.bincount(self.pool)
        one = self.pool[self.first]
        two = self.pool[self.second]
        blocks = np.unique(np.minimum(one, two) * len(sizes) + np.maximum(one, two))
        low, high = np.divmod(blocks, len(sizes))
        within = sizes[low] * (sizes[low] - 1) // 2
        return bool(np.where(low == high, within, sizes[low] * sizes[high]).sum() == len(one))

    def matrix(self, values: Doubles) -> Doubles:
        matrix = np.zeros((self.size, self.size))
        matrix[self.first, self.second] = matrix[self.second, self.first] = values
        return matrix

    def permuted(self, matrix: Doubles, orders: Rows) -> Doubles:
        """The matrix's values for the pairs, under each line of `orders`."""
        places = (orders * self.size).take(self.first, axis=1)
        places += orders.take(self.second, axis=1)
        return matrix.reshape(-1).take(places)


class RankCorrelation:
    """Spearman's rho of a model's symmetric matrix with values that are given for some pairs."""

    def __init__(self, model: Doubles, pairs: Pairs, values: Doubles) -> None:
        self.pairs = pairs
        self._against = _ranks(values)
        ranks = _ranks(model[pairs.first, pairs.second])
        self.rho = float(np.clip(ranks @ self._against, -1, 1))
        # Where an order only moves the ranks, they are found once.
        self._ranked = pairs.closed()
        self._model = pairs.matrix(ranks) if self._ranked else model

    def __call__(self, orders: Rows) -> Doubles:
        """Rho for each line of `orders`, a permutation of the model's words."""
        values = self.pairs.permuted(self._model, orders)
        return (values if self._ranked else _ranks(values)) @ self._against


class PartialCorrelation:
    """The correlation of what a control leaves of two sets of ranks, and its t for shared words.

    The words of the judgements' residuals are permuted, after Freedman and Lane. If that would
    move a residual to a pair with no judgement, the model's words are permuted instead.
    """

    def __init__(
        self, model: Doubles, pairs: Pairs, values: Doubles, control: Doubles | None
    ) -> None:
        self.pairs = pairs
        self._ranked = pairs.closed()
        self._curves = curves = control_curves(control, len(values))
        judged = residual_ranks(values, curves)
        if not judged.any():
            raise InputError("control orders the pairs as the judgements do: nothing is left")
        modelled = residual_ranks(model[pairs.first, pairs.second], curves)
        self.rho = float(np.clip(judged @ modelled, -1, 1))
        self._moved = pairs.matrix(judged) if self._ranked else model
        self._fixed = modelled if self._ranked else judged
        words = np.column_stack([pairs.first, pairs.second]).reshape(-1)
        starts = np.arange(0, len(words) + 1, 2)
        self._of_words = csc_array((np.ones(len(words)), words, starts), (pairs.size, len(values)))

    def __call__(self, orders: Rows) -> Doubles:
        """The t for each line of `orders`."""
        terms = self.pairs.permuted(self._moved, orders)
        terms = terms if self._ranked else _ranks(terms)
        terms -= terms @ self._curves.T @ self._curves
        terms *= self._fixed
        totals = terms.sum(axis=1)
        terms -= totals[:, None] / terms.shape[1]
        squares = np.einsum("ij,ij->i", terms, terms)
        linked = np.square(self._of_words @ terms.T).sum(axis=0) - squares
        variances = np.maximum(np.maximum(squares, linked), _TIE / terms.shape[1])
        return np.asarray(totals / np.sqrt(variances))


def control_curves(control: Doubles | None, pairs: int) -> Doubles:
    """Orthonormal polynomials in the control's ranks, one a line. With none, only the constant."""
    if control is None:
        return np.full((1, pairs), pairs**-0.5)
    ranks = _ranks(control)
    degree = max(0, min(_DEGREE, len(np.unique(control)) - 1, pairs - 3))
    curves = np.full((degree + 1, pairs), pairs**-0.5)
    for power in range(1, degree + 1):
        curve = curves[power - 1] * ranks
        for _ in range(2):  # the second takes off what rounding left
            curve -= curves[:power] @ curve @ curves[:power]
        curves[power] = curve / np.linalg.norm(curve)
    return curves


def residual_ranks(values: Doubles, curves: Doubles) -> Doubles:
    """What the curves leave of the values' ranks, at unit length, or zeros if nothing."""
    rest = _ranks(values)
    rest -= curves @ rest @ curves
    return np.asarray(rest / math.sqrt(left) if (left := rest @ rest) > _TIE else 0 * rest)


def permutation_test(
    statistic: RankCorrelation | PartialCorrelation,
    permutations: int,
    alternative: str,
    seed: int,
    resources: Resources,
) -> PermutationResult:
    """Test by permuting words. If there are no more orders than `permutations`, try all."""
    turn = {"greater": np.positive, "less": np.negative, "two-sided": np.abs}[alternative]
    pairs = statistic.pairs
    observed = turn(statistic(np.arange(pairs.size)[None])[0])
    observed -= _TIE * max(1, abs(observed))
    possible = math.prod(math.factorial(min(size, 20)) for size in np.bincount(pairs.pool).tolist())
    exact = possible <= permutations + 1
    count = possible if exact else permutations
    step = max(1, _PAIRS_AT_ONCE // max(len(pairs.first), pairs.size))
    batches = _every(pairs.pool, count, step) if exact else _drawn(pairs.pool, count, step, seed)
    extreme = 0
    with resources.progress_bar("Permuting", count, "permutations") as advance:
        for orders in batches:
            extreme += int((turn(statistic(orders)) >= observed).sum())
            advance(len(orders))
    # The observed order is one of those possible, so p is never 0.
    p = extreme / count if exact else (extreme + 1) / (count + 1)
    return PermutationResult(statistic.rho, p, count, exact)


def _every(pool: Rows, count: int, step: int) -> Iterator[Rows]:
    """Yield every order. The digits of its number are the choices of Fisher and Yates' shuffle."""
    for start, stop in spans(count, step):
        numbers = np.arange(start, stop)
        lines = np.arange(len(numbers))
        orders = np.tile(np.arange(len(pool)), (len(lines), 1))
        for code in np.unique(pool):
            words = np.flatnonzero(pool == code)
            for choices, word in enumerate(words, 1):
                numbers, digits = np.divmod(numbers, choices)
                orders[:, word] = orders[lines, words[digits]]
                orders[lines, words[digits]] = word
        yield orders


def _drawn(pool: Rows, count: int, step: int, seed: int) -> Iterator[Rows]:
    random = np.random.default_rng(seed)
    size = len(pool)
    places = pool.argsort(kind="stable").argsort()  # of each word, with the pools in turn
    for start, stop in spans(count, step):
        orders = random.permuted(np.broadcast_to(np.arange(size), (stop - start, size)), axis=1)
        yield (pool * size + orders).argsort(axis=1)[:, places] if pool.any() else orders


def _ranks(values: Doubles) -> Doubles:
    """Ranks along the last axis, centred and of unit length. A constant gives zeros."""
    ranks = rankdata(values, axis=-1) - (values.shape[-1] + 1) / 2
    lengths = np.linalg.norm(ranks, axis=-1, keepdims=True)
    return np.asarray(ranks / np.where(lengths > 0, lengths, 1))
