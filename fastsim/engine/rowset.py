"""Sets of rows, and scattered access to a value for each. Neither need fit in memory."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastsim_store.support.scratch import ScratchArray
from fastsim_store.support.threads import spans

Rows = NDArray[np.int64]

_MASK_BYTES = 512
_LEAST_DENSITY = 32
_NO_BITS = np.empty(0, np.uint8)
_NO_ROWS = np.empty(0, np.int64)

Places = NDArray[np.int64]
RowValues = ScratchArray | NDArray[Any]

_WINDOW_BITS = 15


def distinct(rows: Rows) -> Rows:
    """Sort rows and drop repeats. np.unique hashes first, and is several times slower."""
    ordered = np.sort(rows, axis=None)
    firsts = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=firsts[1:])
    return ordered[firsts]


def mark_rows(bits: NDArray[np.uint8], rows: Rows) -> None:
    """Set the bits of some rows, in a mask that has one for each row."""
    np.bitwise_or.at(bits, rows >> 3, (1 << (rows & 7)).astype(np.uint8))


@dataclass(frozen=True, eq=False)
class RowSet:
    """Distinct rows, ascending."""

    size: int
    read: Callable[[int, int], Rows]  # the rows at positions [start, stop)
    # If set, it is all the rows in this range or, if there are `members`, those whose bit is set.
    extent: range | None = None
    members: NDArray[np.uint8] = field(default_factory=lambda: _NO_BITS)

    @classmethod
    def first(cls, count: int) -> "RowSet":
        return cls.span(0, count)

    @classmethod
    def span(cls, start: int, stop: int) -> "RowSet":
        rows = range(start, stop)
        return cls(
            len(rows), lambda a, b: np.arange(start + a, min(start + b, stop)), rows, _NO_BITS
        )

    @classmethod
    def masked(cls, bits: NDArray[np.uint8], size: int) -> "RowSet":
        """Those of the first `size` rows whose bit is set, in little-endian order."""
        parts = spans(len(bits), _MASK_BYTES)
        before = np.cumsum([0, *(np.bitwise_count(bits[a:b]).sum(dtype=int) for a, b in parts)])

        def read(start: int, stop: int) -> Rows:
            first = before.searchsorted(start, "right") - 1
            last = before.searchsorted(stop)
            some = np.unpackbits(bits[first * _MASK_BYTES : last * _MASK_BYTES], bitorder="little")
            rows = np.flatnonzero(some.view(bool))[start - before[first] : stop - before[first]]
            return np.asarray(rows + 8 * _MASK_BYTES * first, np.int64)

        # Reading every row's codes is quicker than picking some, unless those are few.
        dense = before[-1] * _LEAST_DENSITY >= size
        return cls(
            int(before[-1]),
            read,
            range(size) if dense else None,
            np.require(bits, None, ["C", "W"]),
        )

    @classmethod
    def of(cls, rows: ArrayLike) -> "RowSet":
        ordered = distinct(np.asarray(rows, np.int64))
        return cls(len(ordered), lambda start, stop: ordered[start:stop])

    @classmethod
    def on_disk(cls, rows: ScratchArray) -> "RowSet":
        return cls(len(rows), lambda start, stop: rows.read(start, min(stop, len(rows))))

    def __len__(self) -> int:
        return self.size

    def extent_of(self, positions: range) -> range:
        """The rows from the first of these positions to the last."""
        if self.extent is not None and not len(self.members):
            return self.extent[positions[0] : positions[-1] + 1]
        first, last = (int(self.read(at, at + 1)[0]) for at in (positions[0], positions[-1]))
        return range(first, last + 1)

    def at(self, positions: range) -> Rows:
        if positions.step == 1:
            return self.read(positions.start, positions.stop)
        parts = (positions[start : start + 1024] for start in range(0, len(positions), 1024))
        return np.concatenate([self.read(p.start, p.stop)[:: p.step].copy() for p in parts])

    def contains(self, rows: Rows) -> NDArray[np.bool_]:
        if self.extent is not None and not len(self.members):
            return np.asarray((self.extent.start <= rows) & (rows < self.extent.stop))
        found = np.zeros(len(rows), bool)
        for span in spans(self.size, 2**16):
            part = self.read(*span)
            found |= part[np.minimum(np.searchsorted(part, rows), len(part) - 1)] == rows
        return found


@dataclass(frozen=True)
class Candidates:
    """The rows that a scan offers its queries. Repeats of a word are not, unless asked for."""

    rows: RowSet
    excluded: Rows = field(default_factory=lambda: _NO_ROWS)
    # By row number: amounts, not negative, that are taken off the rows' sort keys.
    penalties: ScratchArray | None = None
    repeats: bool = False
    surplus: NDArray[np.uint8] | None = None  # a bit for each row that would lose every tie

    def without(self, rows: Rows) -> "Candidates":
        return replace(self, excluded=distinct(rows[rows >= 0]))

    def penalties_of(self, rows: Rows) -> NDArray[np.float64]:
        """Read these rows' penalties. The result is empty if there are none."""
        return np.empty(0) if self.penalties is None else take_at(self.penalties, rows)


def read_span(table: RowValues, start: int, stop: int) -> NDArray[Any]:
    return table[start:stop] if isinstance(table, np.ndarray) else table.read(start, stop)


def take_at(table: RowValues, places: Places) -> NDArray[Any]:
    """`table[places]`, in the shape of `places`."""
    if isinstance(table, np.ndarray):
        return table.take(places)
    found = np.empty(places.size, table.dtype)
    for chosen, start, offsets in _windows(places):
        found[chosen] = table.read(start, start + int(offsets[-1]) + 1)[offsets]
    return found.reshape(places.shape)


def add_at(table: RowValues, places: Places, amounts: NDArray[Any] | int) -> None:
    """Add to `table[places]`, once for each time that a place is named."""
    if isinstance(table, np.ndarray):
        return np.add.at(table, places, np.asarray(amounts, table.dtype))
    each = np.broadcast_to(amounts, places.size)
    for chosen, start, offsets in _windows(places):
        window = table.read(start, start + int(offsets[-1]) + 1)
        np.add.at(window, offsets, each[chosen].astype(table.dtype))
        table.write(start, window)


def _windows(places: Places) -> Iterator[tuple[Places, int, Places]]:
    """Which of the places lie in each window, where it starts, and their offsets in it."""
    order = np.argsort(places, axis=None)
    ordered = places.reshape(-1)[order]
    firsts = np.flatnonzero(np.diff(ordered >> _WINDOW_BITS, prepend=-1)).tolist()
    for first, end in itertools.pairwise([*firsts, len(order)]):
        yield order[first:end], int(ordered[first]), ordered[first:end] - ordered[first]
