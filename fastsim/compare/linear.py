"""The linear measures between two spaces: CKA, Procrustes distance and predictability."""

import heapq
import itertools
import math
import numbers
from collections.abc import Iterator

import numpy as np

from fastsim.compare.moments import Moments, Side, plan, stream_moments
from fastsim.compare.pair import Pair
from fastsim.compare.vocabulary import ROWS_AT_ONCE, Selection, counts_rows, row_blocks
from fastsim.engine.rowset import Rows, RowSet
from fastsim.engine.threads import serial_blas
from fastsim.kernels.exact import Doubles
from fastsim.words.lookup import LookupLike
from fastsim_store.errors import InputError
from fastsim_store.format.layout import MAX_WORD_BYTES
from fastsim_store.store import Store, StoreLike
from fastsim_store.support.arguments import checked
from fastsim_store.support.resources import Memory, Resources
from fastsim_store.support.scratch import ScratchArray, TempDir
from fastsim_store.support.threads import spans

_SORT_ENTRY_BYTES = 150  # a row and its place as Python numbers, in lists
_SINGULAR_VALUE_MATRICES = 3  # the product, a temporary, and LAPACK's copy
_LEAST_FAN_IN = 4
_MOST_FAN_IN = 32


def _chosen_sides(pair: Pair, words: Selection) -> tuple[list[Side], int]:
    """Each store's vectors for the same words, and their number."""
    if counts_rows(words):
        shared = pair.shared(words)
        return pair.sides(shared), len(shared)
    asked = pair.ask(words, some_needed=True)
    return asked.sides(), len(asked)


def _shared_moments(pair: Pair, words: Selection, spread: bool, solver_matrices: int) -> Moments:
    """Sum the shared words' moments. With `spread`, refuse a store whose vectors are all alike."""
    plan([pair.a.dim, pair.b.dim], pair.resources, solver_matrices=solver_matrices)
    sides, count = _chosen_sides(pair, words)
    (sums,) = stream_moments(
        sides, count, pair.resources, held=pair.held, solver_matrices=solver_matrices
    )
    for store, products in (pair.a, sums.xx), (pair.b, sums.yy):
        if spread and not products.any():
            raise constant(store, sums.count)
    return sums


def constant(store: Store, count: int) -> InputError:
    return InputError(f"{store.path} is constant over the {count:,} shared words: none differs")


@checked
def cka(
    a: StoreLike,
    b: StoreLike,
    words: Selection = None,
    *,
    lookup: LookupLike = "exact",
    unknown: str = "skip",
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> float:
    """Linear centred kernel alignment over the shared words, from 0 to 1.

    It is 1 for spaces that differ only by a rotation, a shift and one scale.

    Parameters
    ----------
    a, b : Store or path
        They may differ in words, order and dimensions.
    words : list of str or int, optional
        Use only these of the shared words, or those in the first N rows of both stores.
    lookup : {"exact", "flexible"} or Lookup
        Take each text as a key, or also respell it and compose phrases, as `match` shows.
    unknown : {"error", "skip"}
        "skip" leaves out those of `words` that a store lacks, and warns once.
    memory, threads, progress, temp_dir : optional
        The memory budget (such as "64MB"), the threads, whether to show a progress bar, and the
        folder for temporary data.

    Returns
    -------
    float

    Examples
    --------
    >>> full = fastsim.open("minilm.h5")
    >>> words = full.words[2000:2500]
    >>> half = fastsim.convert(full[words][:, :192], "half.h5", words=words)
    >>> round(fastsim.cka(full, half), 2)
    0.84
    """
    resources = Resources.of(memory, threads, progress, temp_dir)
    with Pair(a, b, resources, "dot", lookup, unknown) as pair:
        sums = _shared_moments(pair, words, spread=True, solver_matrices=0)
    xx, xy, yy = (float(np.linalg.norm(matrix)) for matrix in (sums.xx, sums.xy, sums.yy))
    return min(1.0, xy / xx * (xy / yy))


@checked
def procrustes(
    a: StoreLike,
    b: StoreLike,
    words: Selection = None,
    *,
    standardise: bool = False,
    lookup: LookupLike = "exact",
    unknown: str = "skip",
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> float:
    """The Frobenius distance left between the shared words' vectors after the best orthogonal map.

    The narrower store is padded with zeros.

    Parameters
    ----------
    a, b : Store or path
        They may differ in words, order and dimensions.
    words : list of str or int, optional
        Use only these of the shared words, or those in the first N rows of both stores.
    standardise : bool
        First centre each table and scale it to a norm of 1, so that the result lies between
        0 and √2 whatever the words and scales.
    lookup : {"exact", "flexible"} or Lookup
        Take each text as a key, or also respell it and compose phrases, as `match` shows.
    unknown : {"error", "skip"}
        "skip" leaves out those of `words` that a store lacks, and warns once.
    memory, threads, progress, temp_dir : optional
        The memory budget (such as "64MB"), the threads, whether to show a progress bar, and the
        folder for temporary data.

    Returns
    -------
    float

    Examples
    --------
    >>> full = fastsim.open("minilm.h5")
    >>> words = full.words[2000:2500]
    >>> half = fastsim.convert(full[words][:, :192], "half.h5", words=words)
    >>> round(fastsim.procrustes(full, half, standardise=True), 2)
    0.51
    """
    resources = Resources.of(memory, threads, progress, temp_dir)
    with Pair(a, b, resources, "dot", lookup, unknown) as pair:
        sums = _shared_moments(
            pair, words, spread=standardise, solver_matrices=_SINGULAR_VALUE_MATRICES
        )
    x_square = np.trace(sums.xx)
    y_square = np.trace(sums.yy)
    if standardise:
        product = sums.xy / math.sqrt(x_square * y_square)
        squares = 2.0
    else:
        product = sums.raw_xy()
        of_means = sums.x_mean @ sums.x_mean + sums.y_mean @ sums.y_mean
        squares = x_square + y_square + sums.count * of_means
    with serial_blas():
        return math.sqrt(max(0.0, squares - 2 * np.linalg.svd(product, compute_uv=False).sum()))


def sorted_by_word(pair: Pair, rows: RowSet, memory: int) -> ScratchArray:
    """Merge-sort rows of the first store by their words' code points."""
    runs = pair.file(np.int64)
    merged = pair.file(np.int64)
    ends = pair.file(np.int64)
    for block in row_blocks(rows, 1 + memory // (2 * _SORT_ENTRY_BYTES)):
        for words in pair.word_batches(block, memory, _SORT_ENTRY_BYTES):
            runs.append(block[sorted(range(len(words)), key=words.__getitem__)])
            ends.append(np.array(len(runs)))
            block = block[len(words) :]
            del words
    # Each run in a merge holds at least one word, which may be as long as any can be.
    fan_in = min(_MOST_FAN_IN, max(_LEAST_FAN_IN, memory // (4 * MAX_WORD_BYTES)))
    share = memory // (2 * fan_in)

    def entries(start: int, stop: int) -> Iterator[tuple[str, int]]:
        for first, end in spans(stop - start, 1 + share // (2 * _SORT_ENTRY_BYTES)):
            part = runs.read(start + first, start + end)
            words = itertools.chain.from_iterable(pair.word_batches(part, share, _SORT_ENTRY_BYTES))
            yield from zip(words, part.tolist(), strict=True)

    count = len(ends)
    while count > 1:
        done = 0
        for number, group in enumerate(spans(count, fan_in)):
            edges = [done, *ends.read(*group).tolist()]
            each = itertools.starmap(entries, itertools.pairwise(edges))
            ordered = (row for _, row in heapq.merge(*each))
            while len(taken := np.fromiter(itertools.islice(ordered, ROWS_AT_ONCE), np.int64)):
                merged.write(done, taken)
                done += len(taken)
            ends.write(number, np.array(done))
        runs, merged = merged, runs
        count = -(-count // fan_in)
    return runs


@checked
def predictability(
    source: StoreLike,
    target: StoreLike,
    words: Selection = None,
    *,
    ridge: float = 1.0,
    lookup: LookupLike = "exact",
    unknown: str = "skip",
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> float:
    """How well a linear map of `source` predicts `target`: the median R² of its dimensions.

    The shared words are sorted and dealt into two halves. A ridge
    regression with penalty `ridge` is fitted on each half and tested on the other.

    Parameters
    ----------
    source, target : Store or path
        They may differ in words, order and dimensions.
    words : list of str or int, optional
        Use only these of the shared words, or those in the first N rows of both stores.
    ridge : float
        The penalty, at least 0.
    lookup : {"exact", "flexible"} or Lookup
        Take each text as a key, or also respell it and compose phrases, as `match` shows.
    unknown : {"error", "skip"}
        "skip" leaves out those of `words` that a store lacks, and warns once.
    memory, threads, progress, temp_dir : optional
        The memory budget (such as "64MB"), the threads, whether to show a progress bar, and the
        folder for temporary data.

    Returns
    -------
    float
        At most 1, and below 0 where the map does worse than the mean.

    Examples
    --------
    >>> full = fastsim.open("minilm.h5")
    >>> words = full.words[2000:2500]
    >>> half = fastsim.convert(full[words][:, :192], "half.h5", words=words)
    >>> round(fastsim.predictability(full, half), 2)
    0.56
    """
    if not (isinstance(ridge, numbers.Real) and 0 <= ridge < math.inf):
        raise InputError(f"ridge must be a number of at least 0, not {ridge!r}")
    resources = Resources.of(memory, threads, progress, temp_dir)
    with Pair(source, target, resources, "dot", lookup, unknown) as pair:
        plan([pair.a.dim, pair.b.dim], resources, 2)
        if not counts_rows(words):
            asked = pair.ask(words, some_needed=True)
            order = np.array(sorted(range(len(asked)), key=asked.texts.__getitem__))
            return _split_half_r2(pair, asked.sides(order), len(asked), ridge)
        shared = pair.shared(words)
        rows = sorted_by_word(pair, shared.in_a, min(2**26, resources.memory // 8))
        partners = Side.of(pair.b, lambda start, stop: shared.partners_of(rows.read(start, stop)))
        return _split_half_r2(pair, [Side.of(pair.a, rows.read), partners], len(shared), ridge)


def ridge_r2(source: Store, target: Store, rows: tuple[Rows, Rows], resources: Resources) -> float:
    """Compute `predictability` for rows that the caller has paired and ordered."""
    x = Side.of(source, lambda start, stop: rows[0][start:stop])
    y = Side.of(target, lambda start, stop: rows[1][start:stop])
    with Pair(source, target, resources) as pair:
        return _split_half_r2(pair, [x, y], len(rows[0]), 1.0)


def _split_half_r2(pair: Pair, sides: list[Side], count: int, ridge: float) -> float:
    if count < 4:
        raise InputError(f"predictability needs at least 4 words that {pair} hold, not {count}")
    even, odd = stream_moments(sides, count, pair.resources, parts=2, held=pair.held)
    with serial_blas():
        errors = _squared_errors(even, odd, ridge) + _squared_errors(odd, even, ridge)
    even.absorb(odd)
    spreads = np.diag(even.yy)
    if not (varying := spreads > 0).any():
        raise constant(pair.b, count)
    return float(np.median(1 - errors[varying] / spreads[varying]))


def _squared_errors(train: Moments, test: Moments, ridge: float) -> Doubles:
    """Fit a ridge map to `train`, and sum its squared errors on `test` by target dimension.

    The intercept is not penalised.
    """
    values, axes = np.linalg.eigh(train.xx)
    # Directions in which the words vary by rounding alone get no weight, even with no penalty.
    real = values > values[-1] * len(values) * np.finfo(float).eps
    axes = axes[:, real]
    weights = axes @ (axes.T @ train.xy / (values[real, None] + ridge))
    bias = test.y_mean - train.y_mean - (test.x_mean - train.x_mean) @ weights
    explained = np.einsum("ij,ij->j", weights, 2 * test.xy - test.xx @ weights)
    return np.asarray(np.maximum(0, np.diag(test.yy) - explained) + test.count * bias**2)
