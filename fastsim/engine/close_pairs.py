"""Pairs of rows that reach a threshold, in order and in fixed room; and the rows that they repeat.

Nobody knows beforehand how many pairs a batch has. One that outgrows its room is given up, and
tried again smaller, so neither the budget nor the threads can change the result or its order.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fastsim.engine.metrics import screen_keys, turned
from fastsim.engine.queries import QuerySource
from fastsim.engine.reductions import new_thresholds
from fastsim.engine.rowset import Rows, mark_rows
from fastsim.engine.scan import Scan
from fastsim.engine.vector_batch import OwnRows, VectorBatch
from fastsim.kernels.exact import Doubles, Integers
from fastsim.kernels.thresholds import SLOT_BITS, SLOT_MASK, Thresholds
from fastsim_store.support.threads import spans

Pairs = tuple[Rows, Rows, Doubles]  # each one's two rows, and its score

PAIR_BYTES = 64  # while it is held, sorted and handed on
_SHRINKING = 8


def _thresholds(batch: VectorBatch, low: float) -> Thresholds:
    proven = screen_keys(np.where(batch.answerable, low, np.inf), batch.metric)
    return new_thresholds(proven, np.empty((len(proven), 0), np.int64))


class _Reaching:
    """The pairs whose sort key is `low` or more, unless they are more than `room`.

    With `own`, the queries are the rows from that one on, and only the rows on one `side` of each
    are wanted: 1 for later, and -1 for earlier.
    """

    def __init__(self, batch: VectorBatch, low: float, room: int, own: int | None, side: int):
        self.thresholds = _thresholds(batch, low)
        self.count = 0
        self._low = low
        self._room = room
        self._own = own
        self._side = side
        self._pairs = [np.empty(0, np.int64)]
        self._keys = [np.empty(0)]
        if own is not None:
            itself = np.arange(own, own + batch.width)[:, None]
            self.thresholds = self.thresholds._replace(leave_out=itself)

    def accept(self, pairs: Integers, keys: Doubles) -> None:
        wanted = keys >= self._low
        if self._own is not None:
            wanted &= np.sign((pairs >> SLOT_BITS) - (pairs & SLOT_MASK) - self._own) == self._side
        self.count += int(np.count_nonzero(wanted))
        if self.count > self._room:
            self.thresholds.proven[:] = np.inf
        elif wanted.any():
            self._pairs.append(pairs[wanted])
            self._keys.append(keys[wanted])

    def search(self, scan: Scan, batch: VectorBatch, rows: range) -> Pairs | None:
        """Give slots, rows and sort keys, by the queries if later rows are wanted, else by row."""
        scan.screen(batch, self, rows, counted=self._side > 0)
        scan.rescore(batch, self)
        if self.count > self._room:
            return None
        pairs = np.concatenate(self._pairs)
        keys = np.concatenate(self._keys)
        del self._pairs, self._keys
        by_row = self._side < 0
        order = np.argsort(pairs if by_row else (pairs & SLOT_MASK) << 31 | pairs >> SLOT_BITS)
        pairs = pairs[order]
        return pairs & SLOT_MASK, pairs >> SLOT_BITS, keys[order]


def close_pairs(
    scan: Scan, queries: QuerySource, own: bool, low: float, metric: int, room: int
) -> Iterator[Pairs]:
    """Yield the pairs of a query and a row, by query and then by row, `room` at most at a time.

    If the queries are the store's `own` rows, each meets only the later ones: half the work.
    """
    total = len(scan.candidates.rows)
    size = scan.plan.batch
    start = 0
    while start < len(queries):
        part = slice(start, min(start + size, len(queries)))
        stored = OwnRows.span(part.start, part.stop) if own else None
        batch = VectorBatch(scan.raw, queries.vectors(part), metric, own=stored)
        rows = range(start + 1 if own else 0, total)
        count = 0
        # One query cannot be cut any smaller, so its rows are.
        for first, stop in spans(len(rows), room if batch.width == 1 else total):
            reaching = _Reaching(batch, low, room, start if own else None, 1)
            if (found := reaching.search(scan, batch, rows[first:stop])) is None:
                size = max(1, batch.width // _SHRINKING)
                break
            count += reaching.count
            yield found[0] + start, found[1], turned(found[2], metric)
            del found
        else:
            start = part.stop
            likely_to_fit = batch.width * room * 3 // 4 // max(1, count)
            size = max(1, min(scan.plan.batch, 2 * size, likely_to_fit))
        scan.reached(start)
        del batch


class _Nearest:
    """Each query's best row, if that reaches `low`, with ties to the lower row."""

    def __init__(self, batch: VectorBatch, low: float) -> None:
        self.thresholds = _thresholds(batch, low)
        self.rows = np.full(batch.width, -1)
        self.keys = np.full(batch.width, low)
        self._metric = batch.metric

    def accept(self, pairs: Integers, keys: Doubles) -> None:
        self.take(pairs & SLOT_MASK, pairs >> SLOT_BITS, keys)

    def take(self, slots: Integers, rows: Rows, keys: Doubles) -> None:
        held = self.rows[slots]
        wins_a_tie = (keys == self.keys[slots]) & ((held < 0) | (rows < held))
        better = np.flatnonzero((keys > self.keys[slots]) | wins_a_tie)
        better = better[np.lexsort((rows[better], -keys[better], slots[better]))]
        best = better[np.diff(slots[better], prepend=-1) != 0]
        self.rows[slots[best]] = rows[best]
        self.keys[slots[best]] = keys[best]
        self.thresholds.proven[slots[best]] = screen_keys(keys[best], self._metric)


def duplicate_rows(scan: Scan, low: float, metric: int, room: int) -> Iterator[Pairs]:
    """Yield, in order, each row that reaches `low` with an earlier one that was not yielded itself.

    With it come the nearest such row and its score. The candidates must have `surplus` bits, in
    which the dropped rows are marked, so that no later row meets them.
    """
    dropped = scan.candidates.surplus
    assert dropped is not None and room >= scan.plan.batch
    for start, stop in spans(scan.raw.rows, scan.plan.batch):
        vectors = scan.raw.vectors.read(start, stop)
        batch = VectorBatch(scan.raw, vectors, metric, own=OwnRows.span(start, stop))
        del vectors
        nearest = _Nearest(batch, low)
        scan.screen(batch, nearest, range(start))
        scan.rescore(batch, nearest)
        rows = range(start, stop)
        step = len(rows)
        while rows:
            mark_rows(dropped, start + np.flatnonzero(nearest.rows >= 0))
            found = _Reaching(batch, low, room, start, -1).search(scan, batch, rows[:step])
            if found is None:
                step = max(1, step // _SHRINKING)
                continue
            slots, earlier, keys = found
            kept = _of_kept_rows(slots, earlier - start, nearest.rows >= 0)
            nearest.take(slots[kept], earlier[kept], keys[kept])
            rows = rows[step:]
            step *= 2
        slots = np.flatnonzero(nearest.rows >= 0)
        mark_rows(dropped, start + slots)
        scan.reached(stop)
        del batch, found
        yield start + slots, nearest.rows[slots], turned(nearest.keys[slots], metric)


def _of_kept_rows(later: Integers, earlier: Integers, dropped: NDArray[np.bool_]) -> Integers:
    """Find the pairs whose earlier slot is kept. They come in the order of those slots."""
    edges = np.flatnonzero(np.diff(earlier, prepend=-1, append=-1)).tolist()
    for first, stop in zip(edges, edges[1:], strict=False):
        if not dropped[earlier[first]]:
            dropped[later[first:stop]] = True
    return np.flatnonzero(~dropped[earlier])
