"""What a scan keeps: the best k, a count of the better, or everything in a radius."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsim.engine.analogy_batch import AnalogyBatch
from fastsim.engine.metrics import screen_keys, turned
from fastsim.engine.rowset import RowSet, distinct
from fastsim.engine.scan import QueryBatch, Scan
from fastsim.engine.vector_batch import VectorBatch
from fastsim.kernels.exact import DOT, Doubles, Integers
from fastsim.kernels.thresholds import (
    NO_ROW,
    SLOT_BITS,
    SLOT_MASK,
    Heaps,
    Thresholds,
    empty_heaps,
    keep_best,
    line_length,
    sort_best,
)
from fastsim_store.format.reader import StoreFile

Found = tuple[Integers, Doubles]  # rows and scores, a line per query

_SAMPLE_STEP = 32


def nothing_found(queries: int, k: int) -> Found:
    return np.full((queries, k), -1, np.int64), np.full((queries, k), np.nan)


def top_k_bytes(k: int) -> int:
    """The bytes that a query takes: heaps of sort keys, rows and estimates, and thresholds."""
    return 16 * line_length(k) + 10 * k + 56


def caution_for(raw: StoreFile, queries: int) -> float:
    """The share of its error bound to take off an estimate.

    Rounding errors that point every way add up to about 1 / sqrt(2 * dim) of the bound. With levels
    they lie mostly in the leading ones. One estimate that is too high costs a whole batch a pass.
    """
    dim = raw.dim
    if raw.screen and raw.screen.scales:
        dim = min(dim, 300 if queries < 100 else 150)
    return min(1.0, 3.5 / math.sqrt(dim))


def new_thresholds(
    proven: Doubles,
    leave_out: Integers,
    k: int = 0,
    caution: float = 1.0,
    ceilings: Doubles | None = None,
) -> Thresholds:
    count = len(proven)
    locks = np.zeros(len(proven), np.int32)
    estimated = np.full(count, -np.inf)
    estimates = np.full((count, k), -np.inf)
    ceilings = np.empty(0) if ceilings is None else ceilings
    return Thresholds(proven, estimated, estimates, locks, leave_out, caution, ceilings)


class TopK:
    """The k best rows of each query, with ties to the lower row.

    The screen's estimates are nearly always far closer than their bound, so the thresholds rise
    on them. `finish` checks each against the exact k-th sort key, and searches again, on proven
    thresholds alone, for any query whose estimated one rose too far.

    Without the `raw` store, only proven thresholds are used. Given the lines of a result as `out`,
    it keeps its heaps there.
    """

    def __init__(
        self,
        k: int,
        metric: int,
        leave_out: Integers,
        raw: StoreFile | None,
        out: Found | None = None,
    ) -> None:
        count = len(leave_out)
        self._metric = metric
        if out is None:
            self._heaps = empty_heaps(count, k)
        else:
            out[0].fill(NO_ROW)
            out[1].fill(-np.inf)
            self._heaps = Heaps(out[1], out[0], np.zeros(count, np.int64), k)
        caution = caution_for(raw, count) if raw else 1.0
        self.thresholds = new_thresholds(np.full(count, -np.inf), leave_out, k, caution)

    def close(self, slots: Integers) -> None:
        """Want nothing for these queries."""
        self.thresholds.proven[slots] = np.inf

    def close_tied(self, scan: Scan, slots: Integers) -> None:
        """Give the lowest rows to queries whose score is 0 with every row, with no scan."""
        if len(slots):
            rows = scan.first_offered(self._heaps.k + self.thresholds.leave_out.shape[1])
            for slot in slots:
                some = rows[~np.isin(rows, self.thresholds.leave_out[slot])]
                self.accept(some << SLOT_BITS | slot, np.zeros(len(some)))
            self.close(slots)

    def seed(self, scan: Scan, batch: QueryBatch) -> None:
        """Start the thresholds from samples of the rows, where that spares enough hits."""
        k = self._heaps.k
        rows = scan.candidates.rows
        step = _SAMPLE_STEP if k >= _SAMPLE_STEP else 4 * _SAMPLE_STEP
        if (k + 4) * len(batch.slots) < 4096 or len(rows) < (2 * k + 32) * step:
            return
        # The answers to a set of analogies are mostly its other questions' words.
        if isinstance(batch, AnalogyBatch):
            words = distinct(self.thresholds.leave_out)
            self._seed_from(scan, batch, RowSet.of(words[rows.contains(words)]), 1, k)
        # About one query in a thousand has more of its best k in the sample than this.
        depth = min(k, math.ceil(k / step + 3 * math.sqrt(k / step) + 2))
        self._seed_from(scan, batch, rows, step, depth)
        if isinstance(batch, VectorBatch):
            batch.sort_lanes(self.thresholds)

    def _seed_from(self, scan: Scan, batch: QueryBatch, rows: RowSet, step: int, k: int) -> None:
        ours = self.thresholds
        pilot = TopK(k, self._metric, ours.leave_out, scan.raw)
        pilot.thresholds.proven[:] = np.maximum(ours.proven, ours.estimated)
        scan.sample(batch, pilot, rows, step)
        np.maximum(ours.estimated, pilot.thresholds.estimated, out=ours.estimated)
        ours.estimates[:] = ours.estimated[:, None]

    def accept(self, pairs: Integers, keys: Doubles) -> None:
        keep_best(self._heaps, self.thresholds, self._metric, pairs, keys)

    def finish(
        self, scan: Scan, slots: range, batch_for: Callable[[Integers], QueryBatch]
    ) -> Found:
        """The rows and scores of rescored slots, best first; short lists end in -1 and NaN.

        `batch_for` gives a batch of some of these queries, counted from the first.
        """
        heaps = self._heaps
        thresholds = self.thresholds
        part = slice(slots.start, slots.stop)
        scan.share_out(lambda some: sort_best(heaps, some.start, some.stop), slots)
        keys = heaps.keys[part, : heaps.k]
        rows = heaps.rows[part, : heaps.k]
        proven = np.maximum(thresholds.proven[part], screen_keys(keys[:, -1], self._metric))
        missing = rows == NO_ROW
        rows[missing] = -1
        keys[missing] = np.nan
        keys = turned(keys, self._metric)
        if len(too_high := np.flatnonzero(thresholds.estimated[part] > proven)):
            again = TopK(heaps.k, self._metric, thresholds.leave_out[part][too_high], None)
            again.thresholds.proven[:] = proven[too_high]
            scan.run(batch_for(too_high), again, counted=False)
            again.thresholds.estimated[:] = -np.inf  # these were proven
            rows[too_high], keys[too_high] = again.finish(scan, range(len(too_high)), batch_for)
        return rows, keys


def top_k_of_batch(
    scan: Scan,
    batch_for: Callable[[Any], QueryBatch],
    leave_out: Integers,
    k: int,
    out: Found | None = None,
) -> Found:
    """Find each query's best `k` rows in one scan. `batch_for` is given an index into the batch."""
    batch = batch_for(slice(None))
    best = TopK(k, batch.metric, leave_out, scan.raw, out)
    best.close(np.flatnonzero(~batch.answerable))
    if isinstance(batch, VectorBatch) and batch.metric == DOT:
        best.close_tied(scan, batch.zeros())
    best.seed(scan, batch)
    scan.run(batch, best)
    slots = batch.slots
    del batch  # a second search would make another
    return best.finish(scan, slots, batch_for)


class RankCount:
    """How many rows come before each query's target: by a higher key, or a tie and a lower row.

    The scan itself counts the rows that are surely higher.
    """

    def __init__(self, keys: Doubles, rows: Integers, metric: int) -> None:
        self._keys = keys
        self._rows = rows
        self.counts = np.zeros(len(keys), np.int64)
        threshold = screen_keys(keys, metric)
        self.thresholds = new_thresholds(
            threshold, np.empty((len(keys), 0), np.int64), ceilings=threshold
        )

    def precede(self, slots: Integers, rows: Integers, keys: Doubles) -> NDArray[np.bool_]:
        targets = self._keys[slots]
        return np.asarray((keys > targets) | ((keys == targets) & (rows < self._rows[slots])))

    def accept(self, pairs: Integers, keys: Doubles) -> None:
        slots = pairs & SLOT_MASK
        before = slots[self.precede(slots, pairs >> SLOT_BITS, keys)]
        self.counts += np.bincount(before, minlength=len(self.counts))


class Radius:
    """Every row whose key is in [low, high]."""

    def __init__(self, low: float, high: float, metric: int, leave_out: Integers) -> None:
        self._low = low
        self._high = high
        self._pairs = [np.empty(0, np.int64)]
        self._keys = [np.empty(0)]
        proven, ceilings = (
            screen_keys(np.full(len(leave_out), end), metric) for end in (low, high)
        )
        self.thresholds = new_thresholds(
            proven, leave_out, ceilings=ceilings if high < np.inf else None
        )

    def accept(self, pairs: Integers, keys: Doubles) -> None:
        inside = (self._low <= keys) & (keys <= self._high)
        self._pairs.append(pairs[inside])
        self._keys.append(keys[inside])

    def finish(self) -> tuple[Integers, Integers, Doubles]:
        """Give the slots, rows and keys that were found: by slot, and then best first."""
        pairs = np.concatenate(self._pairs)
        keys = np.concatenate(self._keys)
        self._pairs = []
        self._keys = []
        order = np.lexsort((pairs, -keys, pairs & SLOT_MASK))
        pairs = pairs[order]
        keys = keys[order]
        return pairs & SLOT_MASK, pairs >> SLOT_BITS, keys


class AllScores:
    """One query's score with each of the first `size` rows."""

    def __init__(self, size: int) -> None:
        self.scores = np.full(size, np.nan, np.float32)
        self.thresholds = new_thresholds(np.full(1, -np.inf), np.empty((1, 0), np.int64))

    def accept(self, pairs: Integers, keys: Doubles) -> None:
        self.scores[pairs >> SLOT_BITS] = keys
