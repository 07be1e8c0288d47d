"""The neighbours of a store's own rows, a window of queries at a time.

When the queries are the candidates, the scan is symmetric: one product serves both of its rows.
That needs both rows' lists in memory, so a window holds as many as the budget can keep waiting.
"""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from fastsim.engine.blocks import excluded_rows
from fastsim.engine.gather import gather
from fastsim.engine.reductions import Found, TopK
from fastsim.engine.rowset import RowSet
from fastsim.engine.scan import Scan, Scorer
from fastsim.engine.vector_batch import OwnRows, VectorBatch, VectorScorer
from fastsim.kernels.exact import DOT
from fastsim.kernels.tiles import ROW_MULTIPLE
from fastsim_store.support.threads import slices

_RESCORED_AT_ONCE = 256
_MOST_MEETING = 1024


class Window:
    """The queries at some positions. A query's slot is its place in the window."""

    def __init__(self, scan: Scan, queries: RowSet, positions: range, k: int, metric: int) -> None:
        self._scan = scan
        self._positions = positions
        self._metric = metric
        self._symmetric = queries is scan.candidates.rows
        self.rows = queries.read(positions.start, positions.stop)
        self._best = TopK(k, metric, self.rows[:, None].copy(), scan.raw)
        if metric == DOT and scan.raw.report.zero_vectors:
            norms = gather(scan.raw.norms, self.rows)[:, 0]
            self._best.close_tied(scan, np.flatnonzero(norms == 0))
        # Levels need good thresholds on both sides of a product, and a row's nearest often lie
        # close to it in the table. So every batch meets itself before any meets another.
        self._met = self._symmetric and bool(scan.raw.screen and scan.raw.screen.scales)
        if self._met:
            size = max(1, min(_MOST_MEETING, scan.plan.batch // scan.plan.threads))
            parts = [
                (batch[: part.start], batch[part])
                for batch in self.batches()
                for part in slices(len(batch), size)
            ]
            scan.in_turn(self._meet, parts)

    def batches(self) -> Iterator[range]:
        # Waiting queries have no thresholds until they have met a batch, so the first are small.
        start = 0
        most = self._scan.plan.batch
        growing = self._symmetric and not self._met
        while start < len(self.rows):
            size = min(most, max(ROW_MULTIPLE, 2 * start)) if growing else most
            yield range(start, min(start + size, len(self.rows)))
            start += size

    def search(self, slots: range) -> Found:
        scan = self._scan
        best = self._best
        metric = self._metric
        batch = self._batch(slots)
        vectors = batch.vectors
        waiting = functools.partial(self._scorers, range(slots.stop, len(self.rows)))
        total = len(scan.candidates.rows)
        first = self._positions.start
        end = self._positions.stop
        if self._symmetric:
            later = range(first + slots.stop, end)
            if not self._met:
                scan.screen(batch, best, self._own(slots), waiting=waiting)
            scan.screen(batch, best, later, row_slot=slots.stop, waiting=waiting)
        for others in [range(first), range(end, total)] if self._symmetric else [range(total)]:
            scan.screen(batch, best, others, waiting=waiting)
        scan.rescore(batch, best)
        del batch
        return best.finish(scan, slots, lambda some: VectorBatch(scan.raw, vectors[some], metric))

    def _meet(self, part: tuple[range, range], screen: Callable[..., None]) -> None:
        """Have a part of a batch meet itself, and then the earlier parts.

        Thresholds rise many times at first, so threads that shared them would hinder each other.
        """
        (earlier, slots) = part
        batch = self._batch(slots)
        others = range(slots.start), range(slots.stop, len(self.rows))
        waiting = functools.partial(self._scorers, *others)
        screen(batch, self._best, self._own(slots), waiting=waiting)
        screen(batch, self._best, self._own(earlier), row_slot=earlier.start, waiting=waiting)

    def _own(self, slots: range) -> range:
        """The positions of these slots among the candidates, in a symmetric scan."""
        return self._positions[slots.start : slots.stop]

    def _batch(self, slots: range) -> VectorBatch:
        raw = self._scan.raw
        rows = self.rows[slots.start : slots.stop]
        own = OwnRows(rows, excluded_rows(raw, self._scan.candidates, rows))
        batch = VectorBatch(raw, gather(raw.vectors, rows), self._metric, slots.start, own)
        self._best.close(slots.start + np.flatnonzero(~batch.answerable))
        return batch

    def _scorers(self, *waiting: range) -> Iterator[Scorer]:
        for slots in waiting:
            for start in slots[::_RESCORED_AT_ONCE]:
                rows = self.rows[start : min(start + _RESCORED_AT_ONCE, slots.stop)]
                yield VectorScorer(gather(self._scan.raw.vectors, rows), self._metric, start)
