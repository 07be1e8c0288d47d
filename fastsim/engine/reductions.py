"""What a scan keeps: the best k, a count of the better, or everything in a band."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fastsim.engine.metrics import screen_keys
from fastsim.engine.scan import Probe, Scan
from fastsim.kernels.bars import NO_ROW, SLOT_BITS, SLOT_MASK, Bars, keep_best, sort_best
from fastsim.kernels.exact import Doubles, Integers


def best_bytes(k: int) -> int:
    """Per query: the heaps of keys, rows and guesses, and the bars."""
    return 24 * k + 48


def _bars(
    floors: Doubles,
    leave_out: Integers,
    k: int = 0,
    caution: float = 1.0,
    ceilings: Doubles | None = None,
) -> Bars:
    count = len(floors)
    hopes, guesses = np.full(count, -np.inf), np.full((count, k), -np.inf)
    ceilings = np.empty(0) if ceilings is None else ceilings
    return Bars(floors, hopes, guesses, np.zeros(count, np.int32), leave_out, caution, ceilings)


class Best:
    """The k best rows of each query, with ties to the lower row.

    The screen's estimates are nearly always far closer than their proven bound, so the bars rise
    on that hope. `finish` checks each against the exact k-th key, and searches again, on the
    proven bound alone, for any query whose bar rose too far.
    """

    def __init__(self, k: int, metric: int, leave_out: Integers, dim: int | None) -> None:
        count, self._metric = len(leave_out), metric
        self.keys, self.rows = np.full((count, k), -np.inf), np.full((count, k), NO_ROW, np.int64)
        # Rounding errors that point every way add up to about 1 / sqrt(2 * dim) of the bound.
        caution = min(1.0, 3.5 / math.sqrt(dim)) if dim else 1.0
        self.bars = _bars(np.full(count, -np.inf), leave_out, k, caution)

    def close(self, slots: Integers) -> None:
        """Want nothing for these queries."""
        self.bars.floors[slots] = np.inf

    def accept(self, pairs: Integers, keys: Doubles) -> None:
        keep_best(self.keys, self.rows, pairs, keys)
        slots = pairs & SLOT_MASK
        floors = self.bars.floors
        floors[slots] = np.maximum(floors[slots], screen_keys(self.keys[slots, 0], self._metric))

    def finish(
        self, scan: Scan, slots: range, probe_for: Callable[[Integers], Probe]
    ) -> tuple[Integers, Doubles]:
        """The rows and keys of settled slots, best first; short lists end in -1 and NaN.

        `probe_for` gives a probe of some of these queries, counted from the first.
        """
        part = slice(slots.start, slots.stop)
        keys, rows, bars = self.keys[part], self.rows[part], self.bars
        too_high = np.flatnonzero(bars.hopes[part] > bars.floors[part])
        if len(too_high):
            again = Best(keys.shape[1], self._metric, bars.leave_out[part][too_high], None)
            again.bars.floors[:] = bars.floors[part][too_high]
            scan.run(probe_for(too_high), again, counted=False)
            keys[too_high], rows[too_high] = again.keys, again.rows
        scan.share_out(lambda some: sort_best(keys[some], rows[some]), len(keys))
        missing = rows == NO_ROW
        rows[missing], keys[missing] = -1, np.nan
        return rows, keys


class Better:
    """How many rows come before each query's target: by a higher key, or a tie and a lower row.

    The scan itself counts the rows that are surely higher.
    """

    def __init__(self, keys: Doubles, rows: Integers, metric: int) -> None:
        self._keys, self._rows = keys, rows
        self.counts = np.zeros(len(keys), np.int64)
        bar = screen_keys(keys, metric)
        self.bars = _bars(bar, np.empty((len(keys), 0), np.int64), ceilings=bar)

    def precede(self, slots: Integers, rows: Integers, keys: Doubles) -> NDArray[np.bool_]:
        targets = self._keys[slots]
        return np.asarray((keys > targets) | ((keys == targets) & (rows < self._rows[slots])))

    def accept(self, pairs: Integers, keys: Doubles) -> None:
        slots = pairs & SLOT_MASK
        before = slots[self.precede(slots, pairs >> SLOT_BITS, keys)]
        self.counts += np.bincount(before, minlength=len(self.counts))


class Band:
    """Every row whose key is in [low, high]."""

    def __init__(self, low: float, high: float, metric: int, leave_out: Integers) -> None:
        self._low, self._high = low, high
        self._pairs, self._keys = [np.empty(0, np.int64)], [np.empty(0)]
        floors, ceilings = (
            screen_keys(np.full(len(leave_out), end), metric) for end in (low, high)
        )
        self.bars = _bars(floors, leave_out, ceilings=ceilings if high < np.inf else None)

    def accept(self, pairs: Integers, keys: Doubles) -> None:
        inside = (self._low <= keys) & (keys <= self._high)
        self._pairs.append(pairs[inside])
        self._keys.append(keys[inside])

    def finish(self) -> tuple[Integers, Integers, Doubles]:
        """Slots, rows and keys: by slot, and then best first."""
        pairs, keys = np.concatenate(self._pairs), np.concatenate(self._keys)
        self._pairs, self._keys = [], []
        order = np.lexsort((pairs, -keys, pairs & SLOT_MASK))
        pairs, keys = pairs[order], keys[order]
        return pairs & SLOT_MASK, pairs >> SLOT_BITS, keys
