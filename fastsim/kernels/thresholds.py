"""Each query's best k rows so far, the threshold that they set, and the hits that may reach it.

A line of `keys` and `rows` is a heap of k whose root is the worst kept, and then any queue. Ties go
to the lower row. Pairs arrive by row, not by query, so a large heap would leave the cache between
one and the next; the queue lets it take many at a time.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim.kernels.exact import EUCLIDEAN, Doubles, Integers
from fastsim.kernels.jit import bare_kernel, inlined
from fastsim.kernels.llvm import larger, prefetch, smaller, try_lock, unlock

SLOT_BITS = 32
SLOT_MASK = 2**SLOT_BITS - 1

NO_ROW = 2**62  # loses every tie
_PREFETCHED = 128


class Thresholds(NamedTuple):
    """What a row must reach to be wanted.

    One slot per query, shared by all threads. Both thresholds only ever rise.
    """

    proven: Doubles  # a row below it is not wanted
    estimated: Doubles  # the lowest of the slot's estimates; the caller checks it after the scan
    estimates: Doubles  # slots x k: a heap of the best sort keys that the screen has estimated
    locks: NDArray[np.int32]
    leave_out: Integers  # slots x any: rows, padded with -1
    caution: float  # the share of its error bound taken off an estimate; 1 makes it a lower bound
    ceilings: Doubles  # rows surely above it are counted instead of kept; empty if there are none


class Hits(NamedTuple):
    """One thread's rows that are waiting for an exact score."""

    pairs: Integers  # row << SLOT_BITS | slot
    highs: Doubles  # the most that each sort key can be
    filled: Integers  # how many there are; and the codes that groups of queries have multiplied
    above: Integers  # per query of the batch: the rows counted above its ceiling


def no_hits(room: int, queries: int) -> Hits:
    count = np.zeros(2, np.int64)
    above = np.zeros(queries, np.int64)
    return Hits(np.empty(room, np.int64), np.empty(room), count, above)


@inlined
def screen_key(key: float, metric: int) -> float:
    """An exact sort key as a screen bounds it."""
    return key * abs(key) if metric == EUCLIDEAN else key


@inlined
def counted_above(thresholds: Thresholds, hits: Hits, slot: int, query: int, low: float) -> bool:
    above: bool = len(thresholds.ceilings) > 0 and low > thresholds.ceilings[slot]
    if above:
        hits.above[query] += 1
    return above


@inlined
def threshold_of(thresholds: Thresholds, slot: int) -> float:
    return larger(thresholds.proven[slot], thresholds.estimated[slot])  # type: ignore[no-any-return]


@inlined
def offer(
    thresholds: Thresholds, hits: Hits, slot: int, row: int, high: float, likely: float
) -> None:
    """Keep a row that may reach its threshold, and raise that if the row looks good enough."""
    for place in range(thresholds.leave_out.shape[1]):
        if thresholds.leave_out[slot, place] == row:
            return
    place = hits.filled[0]
    hits.pairs[place] = row << SLOT_BITS | slot
    hits.highs[place] = high
    hits.filled[0] = place + 1
    # Nobody waits for the lock: a lost estimate only leaves the threshold a little lower.
    if (
        thresholds.estimates.shape[1]
        and likely > thresholds.estimated[slot]
        and try_lock(thresholds.locks, slot)
    ):
        thresholds.estimated[slot] = _replace_lowest(thresholds.estimates[slot], likely)
        unlock(thresholds.locks, slot)


@bare_kernel
def _replace_lowest(heap: Doubles, likely: float) -> float:
    """Put `likely` in place of a heap's lowest value if it is higher, and return the new lowest.

    Unsigned places spare Numba's handling of negative ones.
    """
    one = np.uint64(1)
    last = np.uint64(len(heap) - 1)
    place = np.uint64(0)
    child = one
    # A batch's heaps are out of cache, and each step down would wait for its own line.
    for line in range((smaller(len(heap), _PREFETCHED) + 7) // 8):
        prefetch(heap, 8 * line)
    if likely > heap[place]:
        while child <= last:
            child += np.uint64(heap[smaller(child + one, last)] < heap[child])
            if likely <= heap[child]:
                break
            heap[place] = heap[child]
            place = child
            child = child + child + one
        heap[place] = likely
    return heap[0]  # type: ignore[no-any-return]


@bare_kernel
def sift_hits(thresholds: Thresholds, hits: Hits, first: int, stop: int) -> int:
    """Drop the hits under their thresholds, and move those of slots [first, stop) to the end.

    Returns where these begin.
    """
    others = kept = 0
    for place in range(hits.filled[0]):
        pair = hits.pairs[place]
        high = hits.highs[place]
        slot = pair & SLOT_MASK
        if high < threshold_of(thresholds, slot):
            continue
        target = kept
        if not first <= slot < stop:
            hits.pairs[kept] = hits.pairs[others]
            hits.highs[kept] = hits.highs[others]
            target = others
            others += 1
        hits.pairs[target] = pair
        hits.highs[target] = high
        kept += 1
    hits.filled[0] = kept
    return others


@bare_kernel
def split_pairs(pairs: Integers, rows: Integers, places: Integers) -> tuple[int, int]:
    """Fill `rows` with the distinct rows of sorted pairs, and `places` with each pair's among them.

    Stops when either is full, and returns how many pairs and rows that took.
    """
    distinct = 0
    for pair in range(smaller(len(pairs), len(places))):
        row = pairs[pair] >> SLOT_BITS
        if distinct == 0 or row != rows[distinct - 1]:
            if distinct == len(rows):
                return pair, distinct
            rows[distinct] = row
            distinct += 1
        places[pair] = distinct - 1
    return smaller(len(pairs), len(places)), distinct


class Heaps(NamedTuple):
    keys: Doubles
    rows: Integers
    queued: Integers
    k: int


def line_length(k: int) -> int:
    return k + k // 4


def empty_heaps(count: int, k: int) -> Heaps:
    shape = count, line_length(k)
    keys = np.full(shape, -np.inf)
    rows = np.full(shape, NO_ROW, np.int64)
    return Heaps(keys, rows, np.zeros(count, np.int64), k)


@inlined
def _worse(key: float, row: int, other_key: float, other_row: int) -> bool:
    return (key < other_key) | ((key == other_key) & (row > other_row))


@bare_kernel
def _replace_worst(keys: Doubles, rows: Integers, size: int, key: float, row: int) -> None:
    one = np.uint64(1)
    last = np.uint64(size - 1)  # unsigned, to spare Numba's handling of negative places
    place = np.uint64(0)
    child = one
    while child <= last:
        right = smaller(child + one, last)
        child += np.uint64(_worse(keys[right], rows[right], keys[child], rows[child]))
        if not _worse(keys[child], rows[child], key, row):
            break
        keys[place] = keys[child]
        rows[place] = rows[child]
        place = child
        child = child + child + one
    keys[place] = key
    rows[place] = row


@inlined
def keep_if_better(heaps: Heaps, slot: int, key: float, row: int) -> float:
    """Put a row among a slot's best if it belongs there, and return the worst key kept."""
    keys = heaps.keys[slot]
    rows = heaps.rows[slot]
    if _worse(keys[0], rows[0], key, row):
        _replace_worst(keys, rows, heaps.k, key, row)
    return keys[0]  # type: ignore[no-any-return]


@inlined
def _take_queue(heaps: Heaps, slot: int) -> None:
    for place in range(heaps.k, heaps.k + heaps.queued[slot]):
        keep_if_better(heaps, slot, heaps.keys[slot, place], heaps.rows[slot, place])
    heaps.queued[slot] = 0


@bare_kernel
def keep_best(
    heaps: Heaps, thresholds: Thresholds, metric: int, pairs: Integers, keys: Doubles
) -> None:
    """Add scored pairs to their queries' heaps, and raise the proven thresholds to match.

    Neither NaN enters, nor what is under its threshold.
    """
    for pair in range(len(pairs)):
        slot = pairs[pair] & SLOT_MASK
        if not screen_key(keys[pair], metric) >= threshold_of(thresholds, slot):
            continue
        place = heaps.k + heaps.queued[slot]
        row = pairs[pair] >> SLOT_BITS
        if place < heaps.keys.shape[1]:
            heaps.keys[slot, place] = keys[pair]
            heaps.rows[slot, place] = row
            heaps.queued[slot] += 1
        else:
            _take_queue(heaps, slot)
            worst = screen_key(keep_if_better(heaps, slot, keys[pair], row), metric)
            thresholds.proven[slot] = larger(thresholds.proven[slot], worst)


@bare_kernel
def sort_best(heaps: Heaps, start: int, stop: int) -> None:
    """Turn these slots' heaps into lists, best first."""
    for slot in range(start, stop):
        _take_queue(heaps, slot)
        keys = heaps.keys[slot]
        rows = heaps.rows[slot]
        for last in range(heaps.k - 1, 0, -1):
            key = keys[last]
            row = rows[last]
            keys[last] = keys[0]
            rows[last] = rows[0]
            _replace_worst(keys, rows, last, key, row)
