"""The bar that a row must be able to reach, the hits that might, and the best of those."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim.kernels.exact import Doubles, Integers
from fastsim.kernels.jit import bare_kernel, inlined
from fastsim.kernels.llvm import try_lock, unlock

SLOT_BITS = 32
SLOT_MASK = 2**SLOT_BITS - 1
NO_ROW = 2**62  # loses every tie


class Bars(NamedTuple):
    """One slot per query, shared by all threads. Both kinds of bar only ever rise."""

    floors: Doubles  # proven: a row below it is not wanted
    hopes: Doubles  # the lowest of the slot's guesses; the caller checks it after the scan
    guesses: Doubles  # slots x k: a heap of the best keys that the screen has estimated
    locks: NDArray[np.int32]
    leave_out: Integers  # slots x any: rows, padded with -1
    caution: float  # the share of its error bound taken off a guess; 1 makes it a lower bound
    ceilings: Doubles  # rows surely above it are counted instead of kept; empty if there are none


class Hits(NamedTuple):
    """One thread's rows that are waiting for an exact score."""

    pairs: Integers  # row << SLOT_BITS | slot
    highs: Doubles  # the most that each key can be
    count: Integers  # one number
    above: Integers  # per query of the batch: the rows counted above its ceiling


@inlined
def bar_of(bars: Bars, slot: int) -> float:
    return max(bars.floors[slot], bars.hopes[slot])  # type: ignore[no-any-return]


@bare_kernel
def offer(bars: Bars, hits: Hits, slot: int, row: int, high: float, guess: float) -> None:
    """Keep a row that may reach its bar, and raise the bar if the row looks good enough."""
    for unwanted in bars.leave_out[slot]:
        if unwanted == row:
            return
    place = hits.count[0]
    hits.pairs[place], hits.highs[place] = row << SLOT_BITS | slot, high
    hits.count[0] = place + 1
    heap = bars.guesses[slot]
    # Nobody waits for the lock: a lost guess only leaves the bar a little lower.
    if len(heap) and guess > bars.hopes[slot] and try_lock(bars.locks, slot):
        if guess > heap[0]:
            place, child = 0, 1
            while child < len(heap):
                child += heap[min(child + 1, len(heap) - 1)] < heap[child]
                if guess <= heap[child]:
                    break
                heap[place], place, child = heap[child], child, 2 * child + 1
            heap[place] = guess
            bars.hopes[slot] = heap[0]
        unlock(bars.locks, slot)


@bare_kernel
def sift_hits(bars: Bars, hits: Hits, first: int, stop: int) -> int:
    """Drop the hits that their bars have passed, and move those of slots [first, stop) to the end.

    Returns where these begin.
    """
    others = kept = 0
    for place in range(hits.count[0]):
        pair, high = hits.pairs[place], hits.highs[place]
        slot = pair & SLOT_MASK
        if high < bar_of(bars, slot):
            continue
        target = kept
        if not first <= slot < stop:
            hits.pairs[kept], hits.highs[kept] = hits.pairs[others], hits.highs[others]
            target = others
            others += 1
        hits.pairs[target], hits.highs[target] = pair, high
        kept += 1
    hits.count[0] = kept
    return others


@bare_kernel
def split_pairs(pairs: Integers, rows: Integers, places: Integers) -> tuple[int, int]:
    """Fill `rows` with the distinct rows of sorted pairs, and `places` with each pair's among them.

    Stops when either is full, and returns how many pairs and rows that took.
    """
    distinct = 0
    for pair in range(min(len(pairs), len(places))):
        row = pairs[pair] >> SLOT_BITS
        if distinct == 0 or row != rows[distinct - 1]:
            if distinct == len(rows):
                return pair, distinct
            rows[distinct] = row
            distinct += 1
        places[pair] = distinct - 1
    return min(len(pairs), len(places)), distinct


@inlined
def _worse(key: float, row: int, other_key: float, other_row: int) -> bool:
    return (key < other_key) | ((key == other_key) & (row > other_row))


@bare_kernel
def _replace_worst(keys: Doubles, rows: Integers, size: int, key: float, row: int) -> None:
    place, child = 0, 1
    while child < size:
        right = min(child + 1, size - 1)
        child += _worse(keys[right], rows[right], keys[child], rows[child])
        if not _worse(keys[child], rows[child], key, row):
            break
        keys[place], rows[place], place, child = keys[child], rows[child], child, 2 * child + 1
    keys[place], rows[place] = key, row


@bare_kernel
def keep_best(best_keys: Doubles, best_rows: Integers, pairs: Integers, keys: Doubles) -> None:
    """Put scored pairs into their slots' heaps, whose roots are the worst kept. NaN never enters."""
    for pair in range(len(pairs)):
        slot, row = pairs[pair] & SLOT_MASK, pairs[pair] >> SLOT_BITS
        if _worse(best_keys[slot, 0], best_rows[slot, 0], keys[pair], row):
            _replace_worst(best_keys[slot], best_rows[slot], best_keys.shape[1], keys[pair], row)


@bare_kernel
def sort_best(best_keys: Doubles, best_rows: Integers) -> None:
    """Turn each heap into a list, best first."""
    for slot in range(len(best_keys)):
        keys, rows = best_keys[slot], best_rows[slot]
        for last in range(len(keys) - 1, 0, -1):
            key, row = keys[last], rows[last]
            keys[last], rows[last] = keys[0], rows[0]
            _replace_worst(keys, rows, last, key, row)
