"""The neighbours of a store's own rows, a window of queries at a time.

When the queries are the candidates, the scan is symmetric: one product serves both of its rows.
That needs both rows' lists in memory, so a window holds as many as the budget can keep waiting.
"""

from collections.abc import Iterator

import numpy as np

from fastsim.engine.blocks import excluded_rows
from fastsim.engine.gather import gather
from fastsim.engine.reductions import Found, TopK
from fastsim.engine.rowset import RowSet
from fastsim.engine.scan import Scan, Scorer
from fastsim.engine.vector_batch import OwnRows, VectorBatch, VectorScorer
from fastsim.kernels.exact import DOT
from fastsim.kernels.tiles import ROW_MULTIPLE

_RESCORED_AT_ONCE = 256


class Window:
    """The queries at some positions. A query's slot is its place in the window."""

    def __init__(self, scan: Scan, queries: RowSet, positions: range, k: int, metric: int) -> None:
        self._scan = scan
        self._positions = positions
        self._metric = metric
        self._symmetric = queries is scan.candidates.rows
        self.rows = queries.read(positions.start, positions.stop)
        self._best = TopK(k, metric, self.rows[:, None].copy(), scan.raw.dim)
        if metric == DOT and scan.raw.report.zero_vectors:
            norms = gather(scan.raw.norms, self.rows)[:, 0]
            self._best.close_tied(scan, np.flatnonzero(norms == 0))

    def batches(self) -> Iterator[range]:
        # Waiting queries have no thresholds until they have met a batch, so the first are small.
        start = 0
        most = self._scan.plan.batch
        while start < len(self.rows):
            size = min(most, max(ROW_MULTIPLE, 2 * start)) if self._symmetric else most
            yield range(start, min(start + size, len(self.rows)))
            start += size

    def search(self, slots: range) -> Found:
        scan = self._scan
        best = self._best
        rows = self.rows[slots.start : slots.stop]
        vectors = gather(scan.raw.vectors, rows)
        metric = self._metric
        own = OwnRows(rows, excluded_rows(scan.raw, scan.candidates, rows))
        batch = VectorBatch(scan.raw, vectors, metric, slots.start, own)
        best.close(slots.start + np.flatnonzero(~batch.answerable))

        def waiting() -> Iterator[Scorer]:
            for start in range(slots.stop, len(self.rows), _RESCORED_AT_ONCE):
                theirs = gather(scan.raw.vectors, self.rows[start : start + _RESCORED_AT_ONCE])
                yield VectorScorer(theirs, metric, start)

        total = len(scan.candidates.rows)
        first = self._positions.start
        end = self._positions.stop
        if self._symmetric:
            same = range(first, end)[slots.start : slots.stop]
            later = range(first + slots.stop, end)
            scan.screen(batch, best, same, waiting=waiting)
            scan.screen(batch, best, later, row_slot=slots.stop, waiting=waiting)
        for others in [range(first), range(end, total)] if self._symmetric else [range(total)]:
            scan.screen(batch, best, others, waiting=waiting)
        scan.rescore(batch, best)
        del batch
        return best.finish(scan, slots, lambda some: VectorBatch(scan.raw, vectors[some], metric))
