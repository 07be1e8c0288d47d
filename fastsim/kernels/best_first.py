"""The compiled steps of a small search: starting it, rescoring its hits, and listing the best.

The four-bit bound leaves many hits. Rescoring the most promising first proves a threshold that
spares most of the others a read.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim.kernels.bounds import Singles, VectorStats
from fastsim.kernels.exact import EUCLIDEAN, Doubles, Floats, Integers, moments, sort_key
from fastsim.kernels.few_queries import FewQueries, encode_few
from fastsim.kernels.jit import bare_kernel, inlined
from fastsim.kernels.llvm import larger, smaller, try_lock, unlock
from fastsim.kernels.reads import FLOAT32, read_into, widen_into
from fastsim.kernels.thresholds import (
    NO_ROW,
    SLOT_BITS,
    SLOT_MASK,
    Heaps,
    Hits,
    Thresholds,
    keep_if_better,
    screen_key,
    sift_hits,
    sort_best,
)

_RESCORED = -1  # in place of a hit's pair


class Vectors(NamedTuple):
    """Where /vectors lies, and the rows that one thread has read of it, for Python to check."""

    descriptor: int
    run_offsets: Integers
    run_rows: int
    kind: int
    rows: Integers
    as_read: NDArray[np.uint8]  # the same memory as `values`, unless the kind is narrow
    values: Singles


class Best(NamedTuple):
    """A small search's queries and their best rows so far, shared by all threads."""

    metric: int
    few: FewQueries
    thresholds: Thresholds
    heaps: Heaps


@bare_kernel
def start_best(queries: Floats, leave_out: Integers, rows: VectorStats, best: Best) -> None:
    """Code the queries, and forget the last search. `rows` is as for `encode_few`.

    A scan has emptied the processor's caches, after which each call of NumPy's would show.
    """
    (_, few, thresholds, heaps) = best
    encode_few(queries, rows, few)
    for slot in range(len(queries)):
        thresholds.proven[slot] = -np.inf if few.moments[slot, 1] > 0 else np.inf
        thresholds.estimated[slot] = -np.inf
        for place in range(leave_out.shape[1]):
            thresholds.leave_out[slot, place] = leave_out[slot, place]
        for place in range(heaps.k):
            thresholds.estimates[slot, place] = heaps.keys[slot, place] = -np.inf
            heaps.rows[slot, place] = NO_ROW


@bare_kernel
def finish_best(best: Best, rows: Integers, scores: Doubles) -> bool:
    """Fill in the lists, padded with -1 and NaN. False if an estimated threshold rose too far."""
    (metric, _, thresholds, heaps) = best
    sort_best(heaps, 0, len(rows))
    sound = True
    for slot in range(len(rows)):
        sound &= thresholds.estimated[slot] <= thresholds.proven[slot]
        for place in range(heaps.k):
            row = heaps.rows[slot, place]
            key = heaps.keys[slot, place]
            rows[slot, place] = -1 if row == NO_ROW else row
            score = 0.0 - key if metric == EUCLIDEAN else key
            scores[slot, place] = np.nan if row == NO_ROW else score
    return sound


@inlined
def _keep(best: Best, slot: int, row: int, key: float) -> None:
    thresholds = best.thresholds
    while not try_lock(thresholds.locks, slot):
        pass
    worst = keep_if_better(best.heaps, slot, key, row)
    thresholds.proven[slot] = screen_key(worst, best.metric)
    unlock(thresholds.locks, slot)


@inlined
def _drop_rescored(hits: Hits) -> None:
    kept = 0
    for place in range(hits.filled[0]):
        hits.pairs[kept] = hits.pairs[place]
        hits.highs[kept] = hits.highs[place]
        kept += hits.pairs[place] != _RESCORED
    hits.filled[0] = kept


@bare_kernel
def rescore_best_first(
    queries: Floats, best: Best, hits: Hits, stored: Vectors, rounds: int
) -> int:
    """Rescore hits, the most promising first, until none is left or `stored` is full.

    More `rounds` order them more finely. Returns the rows read, or -1 if the file ended early.
    """
    count = 0
    sift_hits(best.thresholds, hits, 0, 0)
    metric = best.metric
    for slot in range(len(queries)):
        top = -np.inf
        bottom = np.inf
        for place in range(hits.filled[0]):
            if hits.pairs[place] & SLOT_MASK == slot:
                top = larger(top, hits.highs[place])
                bottom = smaller(bottom, hits.highs[place])
        done = np.inf
        for left in range(rounds - 1, -1, -1):
            # Hits crowd towards the bottom, so the rounds narrow there.
            cut = smaller(done, bottom + (top - bottom) * (left / rounds) * (left / rounds))
            for place in range(hits.filled[0]):
                high = hits.highs[place]
                pair = hits.pairs[place]
                if not cut <= high < done or pair & SLOT_MASK != slot:
                    continue
                if high < best.thresholds.proven[slot]:
                    continue
                if count == len(stored.rows):
                    _drop_rescored(hits)
                    return count
                hits.pairs[place] = _RESCORED
                stored.rows[count] = pair >> SLOT_BITS
                vector = stored.values[count]
                run, row = divmod(pair >> SLOT_BITS, stored.run_rows)
                as_read = stored.as_read[count]
                offset = stored.run_offsets[run] + row * len(as_read)
                if not read_into(stored.descriptor, as_read, len(as_read), offset):
                    return -1
                if stored.kind != FLOAT32:
                    widen_into(as_read, stored.kind, vector, len(vector))
                of_row = moments(vector, metric)
                of_query = best.few.moments[slot]
                key = sort_key(vector, of_row, queries[slot], of_query, metric)
                count += 1
                if key >= best.heaps.keys[slot, 0]:
                    _keep(best, slot, pair >> SLOT_BITS, key)
            done = cut
    hits.filled[0] = 0
    return count
