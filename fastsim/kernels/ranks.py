"""Average ranks of float64 scores, from one sort of 64-bit entries.

An entry holds the leading bits of a score above the score's place, so a plain sort, which is
several times quicker than an argsort, orders nearly all. Scores that share their leading bits are
then ordered by the rest.
"""

import numpy as np
from numba import types
from numpy.typing import NDArray

from fastsim.kernels.exact import Doubles, Integers
from fastsim.kernels.jit import bare_kernel, inlined
from fastsim.kernels.llvm import I64, Emitter, Value, emitted

Int32s = NDArray[np.int32]


@emitted(types.int64)
def _in_order(emit: Emitter, score: Value) -> Value:
    """A whole number that compares as the score does. Both zeros give the same."""
    build = emit.ir
    bits = build.bitcast(score, I64)
    size = build.and_(bits, I64(2**63 - 1))
    return build.select(build.icmp_signed("<", bits, I64(0)), build.neg(size), size)


@inlined
def _sift(heap: Integers, parent: int, size: int) -> None:
    entry = heap[parent]
    while 2 * parent + 1 < size:
        child = 2 * parent + 1
        if child + 1 < size and heap[child + 1] > heap[child]:
            child += 1
        if heap[child] <= entry:
            break
        heap[parent] = heap[child]
        parent = child
    heap[parent] = entry


@inlined
def _heapsort(entries: Integers) -> None:
    for parent in range(len(entries) // 2 - 1, -1, -1):
        _sift(entries, parent, len(entries))
    for size in range(len(entries) - 1, 0, -1):
        entries[0], entries[size] = entries[size], entries[0]
        _sift(entries, 0, size)


@inlined
def _rank_run(run: Integers, scores: Doubles, bits: int, lowest: int, ranks: Int32s) -> None:
    """Rank a run of entries that share their leading bits.

    `lowest` is the rank of the first, if untied.
    """
    mask = (1 << bits) - 1
    ordered = True
    for at in range(len(run)):
        place = run[at] & mask
        run[at] = (_in_order(scores[place]) & mask) << bits | place
        ordered &= at == 0 or run[at - 1] < run[at]
    if not ordered:
        _heapsort(run)
    start = 0
    for stop in range(1, len(run) + 1):
        if stop == len(run) or (run[stop] ^ run[start]) > mask:
            for at in range(start, stop):
                ranks[run[at] & mask] = lowest + start + stop - 1
            start = stop


@bare_kernel
def fill_entries(scores: Doubles, bits: int, entries: Integers) -> None:
    """Pack each score's leading bits above its place, which takes `bits` bits: 31 at most."""
    for place in range(len(scores)):
        entries[place] = _in_order(scores[place]) >> bits << bits | place


@bare_kernel
def fill_ranks(entries: Integers, scores: Doubles, bits: int, ranks: Int32s) -> None:
    """Give sorted entries their ranks: twice the distance of each average from the middle rank."""
    mask = (1 << bits) - 1
    start = 0
    size = len(entries)
    while start < size:
        stop = start + 1
        while stop < size and entries[stop] >> bits == entries[start] >> bits:
            stop += 1
        if stop == start + 1:
            ranks[entries[start] & mask] = 2 * start + 1 - size
        else:
            _rank_run(entries[start:stop], scores, bits, 2 * start + 1 - size, ranks)
        start = stop


@bare_kernel
def rank_sums(x: Int32s, y: Int32s) -> tuple[int, int, int]:
    """x·x, y·y and x·y, which the caller keeps within 64 bits."""
    xx = yy = xy = 0
    for place in range(len(x)):
        xx += x[place] * x[place]
        yy += y[place] * y[place]
        xy += x[place] * y[place]
    return xx, yy, xy
