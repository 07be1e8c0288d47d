"""Spearman's correlation at any size. Ranks and their sums are whole numbers, and exact."""

import math
from typing import Any

import numpy as np

from fastsim.compare.columns import Array, Column, open_column
from fastsim.engine.pipeline import map_in_order, spans
from fastsim.engine.sorting import Ranks, SpillingSort, centred_ranks
from fastsim_store.errors import InputError
from fastsim_store.progress import Advance, progress_bar
from fastsim_store.resources import Memory, memory_bytes, require_memory, thread_count
from fastsim_store.scratch import TempDir

STEPS_PER_VALUE = 5  # of progress: copying, then sorting and ranking by each side
LEAST_MEMORY = 10**6

_BYTES_PER_VALUE = 80  # a key and a value twice over, their order, and the making of ranks
_BYTES_PER_THREAD = 2**19
_LARGEST_PIECE = 2**21  # larger ones sort no faster, and would keep Ctrl-C waiting
_LIMB_BITS, _DOT_STEP = 23, 2**13  # so that no sum overflows, for ranks up to 2**47


def spearman(
    x: Any,
    y: Any,
    *,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> float:
    """Spearman's rank correlation of two equally long series, with average ranks for ties.

    Each may be a sequence, an array, a memory map or an h5py dataset. What does not fit in
    `memory` is sorted in `temp_dir`. NaN and constant input are errors.
    """
    budget, count = memory_bytes(memory), thread_count(threads)
    with open_column(x, "x") as first, open_column(y, "y") as second:
        if first.size != second.size:
            raise InputError(f"x has {first.size:,} values but y has {second.size:,}")
        with progress_bar(progress, "spearman", STEPS_PER_VALUE * first.size, "steps") as advance:
            return correlate(first, second, budget, count, temp_dir, advance)


def fits_in_memory(size: int, budget: int) -> bool:
    return size <= min(2 * _LARGEST_PIECE, (budget - _BYTES_PER_THREAD) // _BYTES_PER_VALUE)


def correlate(
    x: Column, y: Column, budget: int, threads: int, temp_dir: TempDir, advance: Advance
) -> float:
    """`spearman` of two columns of one size."""
    require_memory(budget, LEAST_MEMORY, "a rank correlation")
    if x.size < 2:
        raise InputError(f"a rank correlation needs at least 2 pairs of values, not {x.size}")
    if fits_in_memory(x.size, budget):
        xx, yy, xy = _sums_in_memory(x, y)
        advance(STEPS_PER_VALUE * x.size)
    else:
        threads = max(1, min(threads, budget // (8 * LEAST_MEMORY)))
        capacity = min(_LARGEST_PIECE, (budget // threads - _BYTES_PER_THREAD) // _BYTES_PER_VALUE)
        xx, yy, xy = _sums_on_disk(x, y, capacity, threads, temp_dir, advance)
    for column, spread in (x, xx), (y, yy):
        if not spread:
            raise InputError(f"{column.name} is constant, so it has no rank correlation")
    return math.copysign(math.sqrt(xy * xy / (xx * yy)), xy)


def _sums_in_memory(x: Column, y: Column) -> tuple[int, int, int]:
    def by_key(keys: Array, values: Array) -> tuple[Ranks, Array]:
        order = np.argsort(keys)
        return centred_ranks(keys.take(order), 0, len(keys)), values.take(order)

    x_ranks, y_values = by_key(x.read(0, x.size), y.read(0, y.size))
    y_ranks, x_ranks = by_key(y_values, x_ranks)
    return _dot(x_ranks, x_ranks), _dot(y_ranks, y_ranks), _dot(x_ranks, y_ranks)


def _sums_on_disk(
    x: Column, y: Column, capacity: int, threads: int, temp_dir: TempDir, advance: Advance
) -> tuple[int, int, int]:
    """Sort by x carrying y, then by y carrying the ranks of x."""
    rank_type = np.int32 if x.size < 2**31 else np.int64
    xx: list[int] = [0]
    yy_xy = [0, 0]

    def copy(span: tuple[int, int]) -> int:
        by_x.write(span[0], x.read(*span), y.read(*span))
        return span[1] - span[0]

    def pass_on(position: int, x_ranks: Ranks, y_values: Array) -> list[int]:
        by_y.write(position, y_values, x_ranks)
        return [_dot(x_ranks, x_ranks)]

    def multiply(position: int, y_ranks: Ranks, x_ranks: Array) -> list[int]:
        return [_dot(y_ranks, y_ranks), _dot(x_ranks, y_ranks)]

    def add(totals: list[int], sums: list[int]) -> None:
        totals[:] = map(sum, zip(totals, sums, strict=True))

    with SpillingSort(y.dtype, rank_type, capacity, threads, temp_dir) as by_y:
        with SpillingSort(x.dtype, y.dtype, capacity, threads, temp_dir) as by_x:
            map_in_order(copy, spans(x.size, capacity), threads, advance)
            by_x.rank(pass_on, lambda sums: add(xx, sums), advance)
        by_y.rank(multiply, lambda sums: add(yy_xy, sums), advance)
    return xx[0], yy_xy[0], yy_xy[1]


def _dot(a: Array, b: Array) -> int:
    """Exact, though the sum may need more than 64 bits."""

    def limbs(part: Array) -> tuple[Ranks, Ranks]:
        part = part.astype(np.int64, copy=False)
        return part >> _LIMB_BITS, part & (2**_LIMB_BITS - 1)

    total = 0
    for start, stop in spans(len(a), _DOT_STEP):
        (a_high, a_low), (b_high, b_low) = limbs(a[start:stop]), limbs(b[start:stop])
        total += int(a_high @ b_high) << 2 * _LIMB_BITS
        total += (int(a_high @ b_low) + int(a_low @ b_high)) << _LIMB_BITS
        total += int(a_low @ b_low)
    return total
