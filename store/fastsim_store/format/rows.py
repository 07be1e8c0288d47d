"""Arrays read straight from a file, and checked as they are read.

h5py would let only one thread read at a time. Every check is of the bytes as they are stored,
whatever their type, and narrow values are widened after it.
"""

import functools
import itertools
import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from xxhash import xxh3_64, xxh3_64_intdigest

from fastsim_store.errors import StoreError
from fastsim_store.format.layout import BFLOAT16, FLOAT32, chunk_rows
from fastsim_store.support.positional import BINARY, bytes_at, open_to_read, read_at, write_at
from fastsim_store.support.threads import slices, spans

Rows = NDArray[np.int64]

_WINDOW_BYTES = 2**18
_GAP_WORTH_READING = 2**14  # bytes that cost less to copy than another turn of a Python loop
_FEW = 16
_BATCH = 2**15
_HASHED_BYTES = 2**17  # read and hashed at a time, so that they stay in the processor's cache
_ROW_CHECK_COST = 2**10  # bytes of a chunk that take as long as a turn of the loop over rows
_CHECKED_AT_ONCE = 2**10
_LOW_HALF = 2**32 - 1


def row_checks_of(values: NDArray[Any]) -> NDArray[np.uint32]:
    """Hash each row of a contiguous matrix. The lowest bit is set, so that no check is zero."""
    rows = values.view(f"V{values.shape[1] * values.itemsize}")[:, 0]
    hashes = np.empty(len(rows), np.uint64)
    for part in slices(len(rows), 1 + _HASHED_BYTES // (rows.itemsize + 64)):
        hashes[part] = np.fromiter(map(xxh3_64_intdigest, rows[part].tolist()), np.uint64)
    return np.asarray(hashes | np.uint64(1), "<u4")


def widened(values: NDArray[Any]) -> NDArray[np.float32]:
    """Give values of any real type as float32, without a copy if they are that already."""
    if values.dtype == BFLOAT16:  # the top half of a float32
        values = np.left_shift(values["bfloat16"], 16, dtype=np.uint32).view(np.float32)
    return np.asarray(values, np.float32)


def narrowed(values: NDArray[np.float32], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Undo `widened`, for values that came from this type."""
    if dtype == BFLOAT16:
        return (values.view(np.uint32) >> 16).astype("<u2").view(BFLOAT16)
    return values.astype(dtype, copy=False)


class OpenFile:
    """A descriptor that is closed with its last user, and that is never used after closing."""

    def __init__(self, path: Path, flags: int = os.O_RDONLY) -> None:
        self.path = path
        self.descriptor = (
            open_to_read(path) if flags == os.O_RDONLY else os.open(path, flags | BINARY, 0o666)
        )
        self.on_damage: Callable[[], None] | None = None
        self._close = weakref.finalize(self, os.close, self.descriptor)

    def fileno(self) -> int:
        if self.descriptor < 0:
            raise StoreError(f"{self.path} has been closed")
        return self.descriptor

    @property
    def closed(self) -> bool:
        return self.descriptor < 0

    def close(self) -> None:
        self.descriptor = -1
        self._close()

    def damaged(self, fault: str) -> StoreError:
        if self.on_damage:
            self.on_damage()
        return StoreError(f"{self.path} is damaged: {fault}. Make it again from its source")


class RowArray:
    """A two-dimensional array kept in runs of `run_rows` rows, which start at `run_offsets`."""

    def __init__(
        self,
        file: OpenFile,
        shape: tuple[int, int],
        dtype: DTypeLike,
        run_offsets: Sequence[int],
        run_rows: int,
    ) -> None:
        self.file = file
        self.shape = shape
        self.dtype = np.dtype(dtype)
        self.row_bytes = shape[1] * self.dtype.itemsize
        self.run_offsets = np.array(run_offsets, np.int64)
        self.run_rows = max(run_rows, 1)
        self._first_offset = self.run_offsets.item(0)
        # Where the array begins, if it lies in one stretch.
        self.start: int | None = self._first_offset if shape[0] <= self.run_rows else None
        self.chunk_rows = chunk_rows(self.row_bytes)  # how many share a checksum
        self.checked_rows = shape[0]  # the leading rows that need no check: here, all

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def fileno(self) -> int:
        return self.file.fileno()

    def row(self, row: int) -> NDArray[Any]:
        """Read one row, more quickly than `read` does. The result may be read-only."""
        descriptor = self.file.descriptor  # a call of `fileno` would show in a loop over words
        if 0 <= row < self.shape[0] and descriptor >= 0:
            size = self.row_bytes
            run_rows = self.run_rows
            offset = self.run_offsets.item(row // run_rows) + row % run_rows * size
            if len(data := bytes_at(descriptor, size, offset)) == size:
                if row >= self.checked_rows:
                    self._check_row(row, data)
                return np.frombuffer(data, self.dtype)
        return self.read(row, row + 1).reshape(-1)

    def read(self, start: int, stop: int, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Rows `start` to `stop`, in the front of `out`."""
        out = self._read(start, stop, out)
        if stop > self.checked_rows:
            self._check_span(start, stop, out)
        return out

    def _read(self, start: int, stop: int, out: NDArray[Any] | None = None) -> NDArray[Any]:
        self._require_span(start, stop)
        out = self._room(stop - start, out)
        row = start
        while row < stop:
            run, place = divmod(row, self.run_rows)
            end = min(stop, row - place + self.run_rows)
            offset = self.run_offsets.item(run) + place * self.row_bytes
            if not read_at(self.file.fileno(), out[row - start : end - start], offset):
                raise self.file.damaged("it ends early")
            row = end
        return out

    def read_bytes(self, start: int, stop: int) -> bytes:
        """Read rows as bytes, which is several times quicker than `read` for a few."""
        descriptor = self.file.descriptor
        if 0 <= start <= stop <= self.shape[0] <= self.run_rows and descriptor >= 0:
            size = (stop - start) * self.row_bytes
            data = bytes_at(descriptor, size, self._first_offset + start * self.row_bytes)
            if len(data) == size:
                if stop > self.checked_rows:
                    self._check_span(start, stop)
                return data
        return self.read(start, stop).tobytes()

    def take(self, rows: ArrayLike, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """The rows, in any order and with any repeats, in the front of `out`."""
        rows = np.asarray(rows, np.int64)
        out = self._room(len(rows), out)
        if len(rows) <= _FEW:
            for place, row in enumerate(rows.tolist()):
                self._read(row, row + 1, out[place:])
        else:
            for part in slices(len(rows), _BATCH):
                self._take_batch(rows[part], out[part])
        self.check_rows(rows, out)
        return out

    def check_rows(self, rows: Rows, values: NDArray[Any]) -> None:
        """Refuse these rows if they are damaged. Whoever reads the file by itself must call it."""

    def checksum(self, chunk: int) -> int:
        """Work out a chunk's checksum from the file."""
        first = chunk * self.chunk_rows
        count = min(self.chunk_rows, len(self) - first)
        room = self._room(min(count, 1 + _HASHED_BYTES // self.row_bytes), None)
        digest = xxh3_64()
        for start, stop in spans(count, len(room)):
            digest.update(self._read(first + start, first + stop, room).data)
        return digest.intdigest()

    def pairs(self, rows: Rows) -> tuple[NDArray[Any], NDArray[Any]]:
        """The values of one column at ascending rows, and at the row after each."""
        firsts, seconds = np.empty((2, len(rows)), self.dtype)
        for first, last, low, high in self.windows(rows, rows + 2):
            window = np.frombuffer(self.read_bytes(low, high), self.dtype)
            places = rows[first:last] - low
            firsts[first:last] = window[places]
            seconds[first:last] = window[1:][places]
        return firsts, seconds

    def offsets(self, rows: ArrayLike) -> Rows:
        """Where each row starts in the file."""
        rows = np.asarray(rows, np.int64)
        if len(rows):
            self._require_span(int(rows.min()), int(rows.max()) + 1)
        runs = rows // self.run_rows
        places: Rows = (rows - runs * self.run_rows) * self.row_bytes
        places += self.run_offsets[runs]
        return places

    def windows(self, starts: Rows, stops: Rows) -> Iterator[tuple[int, int, int, int]]:
        """Group ascending spans of rows into small stretches that are worth one read each.

        Yields which spans (from, to) lie in each stretch, and its rows (from, to).
        """
        if not len(starts):
            return
        apart = (starts[1:] - stops[:-1]) * self.row_bytes > _GAP_WORTH_READING
        apart |= np.diff(starts * self.row_bytes // _WINDOW_BYTES) != 0
        edges = np.concatenate([[0], np.flatnonzero(apart) + 1, [len(starts)]])
        lows = starts[edges[:-1]].tolist()
        highs = stops[edges[1:] - 1].tolist()
        for pair, low, high in zip(itertools.pairwise(edges.tolist()), lows, highs, strict=True):
            yield *pair, low, high

    def write(self, start: int, values: NDArray[Any]) -> None:
        """Fill in part of an array that lies in one run, while its file is being made."""
        values = np.ascontiguousarray(values, self.dtype)
        self._require_span(start, start + values.size // self.shape[1])
        write_at(self.file.fileno(), values.data, self._first_offset + start * self.row_bytes)

    def _take_batch(self, rows: Rows, out: NDArray[Any]) -> None:
        order = np.argsort(rows)
        rows = rows[order]
        self._require_span(int(rows[0]), int(rows[-1]) + 1)
        step = max(1, _WINDOW_BYTES // self.row_bytes)
        for first, last, low, high in self.windows(rows, rows + 1):
            if last - first == 1:
                self._read(low, high, out[order[first] :])
                continue
            window = self._read(low, high)
            for start in range(first, last, step):  # repeats can outnumber the window's rows
                part = slice(start, min(start + step, last))
                out[order[part]] = window.take(rows[part] - low, axis=0)

    def _check_row(self, row: int, data: bytes) -> None:
        """Refuse one row if it is damaged."""

    def _check_span(self, start: int, stop: int, values: NDArray[Any] | None = None) -> None:
        """Refuse a span of rows if it is damaged. `values` spare reading it again."""

    def _require_span(self, start: int, stop: int) -> None:
        if not 0 <= start <= stop <= self.shape[0]:
            raise IndexError(f"rows {start} to {stop} are not within 0 to {self.shape[0]}")

    def _room(self, count: int, out: NDArray[Any] | None) -> NDArray[Any]:
        if out is None:
            return np.empty((count, self.shape[1]), self.dtype)
        out = out[:count]
        if out.nbytes != count * self.row_bytes or not out.flags.c_contiguous:
            raise ValueError(f"out must be contiguous, with room for {count} rows")
        return out


class CheckedArray(RowArray):
    """An array that gives no row until that row, or its whole chunk, has passed a check.

    A chunk is checked once. Scattered rows are checked singly, where there are `row_checks`.
    It takes no lock: a race costs at most a repeated check.
    """

    def __init__(
        self, plain: RowArray, name: str, sums: RowArray, row_checks: RowArray | None = None
    ) -> None:
        offsets = plain.run_offsets.tolist()
        super().__init__(plain.file, plain.shape, plain.dtype, offsets, plain.run_rows)
        self.name = name
        self.sums = sums
        self._row_checks = row_checks
        self._chunk_bytes = min(len(self), self.chunk_rows) * self.row_bytes
        self.forget_checks()

    def forget_checks(self) -> None:
        """Check every row again when it is next read."""
        self.checked_rows = 0
        self._passed = bytearray(len(self.sums))
        # The row checks, if they are held in memory, with zero for each row that has passed.
        self._pending: NDArray[np.uint32] | None = None

    @property
    def held_bytes(self) -> int:
        return 0 if self._pending is None else self._pending.nbytes

    def hold_row_checks(self, most_bytes: int) -> None:
        """Keep the row checks in memory if they fit, which spares a read for each row."""
        if self._row_checks is None or 4 * len(self) > most_bytes:
            self._pending = None
        elif self._pending is None and self.checked_rows < len(self):
            pending = self._row_checks.read(0, len(self))[:, 0]
            for chunk in itertools.compress(itertools.count(), self._passed):
                pending[chunk * self.chunk_rows :][: self.chunk_rows] = 0
            self._pending = pending

    def unchecked_chunks(self, start: int, stop: int) -> list[int]:
        """The chunks that hold some of these rows, and have not passed yet."""
        chunks = range(start // self.chunk_rows, -(-stop // self.chunk_rows))
        return [chunk for chunk in chunks if not self._passed[chunk]]

    def check_chunk(self, chunk: int, values: NDArray[Any] | None = None) -> None:
        """Refuse a chunk if it is damaged. `values` spare reading it."""
        if not self._passed[chunk] and not self.passes(chunk, values):
            raise self._failure()

    def passes(self, chunk: int, values: NDArray[Any] | None = None) -> bool:
        """Compare a chunk with its checksum, even if it has passed before."""
        found = self.checksum(chunk) if values is None else xxh3_64_intdigest(values.data)
        if found != int.from_bytes(self.sums.read_bytes(chunk, chunk + 1), "little"):
            self.forget_checks()
            return False
        self._passed[chunk] = 1
        first = self._passed.find(0)
        self.checked_rows = len(self) if first < 0 else first * self.chunk_rows
        if (pending := self._pending) is not None:
            pending[chunk * self.chunk_rows :][: self.chunk_rows] = 0
        return True

    def check_rows(self, rows: Rows, values: NDArray[Any]) -> None:
        if self.checked_rows == self.shape[0] or not len(rows):
            return
        if (pending := self._pending) is not None and not self._worth_chunks(len(rows), 1):
            # A search for one query comes this way, where each call of NumPy's counts.
            if any(expected := pending[rows].tolist()):
                self._compare(values, expected)
                pending[rows] = 0
            return
        if pending is None:
            waiting = np.frombuffer(self._passed, np.uint8)[rows // self.chunk_rows] == 0
        else:
            waiting = pending[rows] != 0
        places = waiting.nonzero()[0]
        rows = rows[places]
        chunks = np.bincount(rows // self.chunk_rows).nonzero()[0].tolist()
        if self._row_checks is None or self._worth_chunks(len(rows), len(chunks)):
            for chunk in chunks:
                self.check_chunk(chunk)
            return
        checks = self._row_checks.take(rows)[:, 0] if pending is None else pending[rows]
        for part in slices(len(rows), _CHECKED_AT_ONCE):
            self._compare(map(values.__getitem__, places[part].tolist()), checks[part].tolist())
        if pending is not None:
            pending[rows] = 0

    def _compare(self, values: Iterable[Any], checks: list[int]) -> None:
        """Refuse the rows unless each has its check. Zero stands for one that has passed."""
        for row, check in zip(values, checks, strict=True):
            if check and check != xxh3_64_intdigest(row) & _LOW_HALF | 1:
                raise self._failure()

    def _check_row(self, row: int, data: bytes) -> None:
        if (pending := self._pending) is not None:
            expected = pending.item(row)
        elif self._passed[row // self.chunk_rows]:
            return
        elif self._row_checks is not None:
            expected = int.from_bytes(self._row_checks.read_bytes(row, row + 1), "little")
        else:
            return self.check_chunk(row // self.chunk_rows)
        if expected and expected != xxh3_64_intdigest(data) & _LOW_HALF | 1:
            raise self._failure()

    def _check_span(self, start: int, stop: int, values: NDArray[Any] | None = None) -> None:
        size = self.chunk_rows
        if self._passed.find(0, start // size, (stop - 1) // size + 1) < 0:
            return
        chunks = self.unchecked_chunks(start, stop)
        singly = self._row_checks is not None and not self._worth_chunks(stop - start, 1)
        if singly and values is not None:
            return self.check_rows(np.arange(start, stop), values)
        for chunk in chunks:
            low = chunk * size - start
            high = min((chunk + 1) * size, len(self)) - start
            in_hand = values is not None and low >= 0 and high <= len(values)
            self.check_chunk(chunk, values[low:high] if values is not None and in_hand else None)

    def _worth_chunks(self, rows: int, chunks: int) -> bool:
        return rows * (self.row_bytes + _ROW_CHECK_COST) >= chunks * self._chunk_bytes

    def _failure(self) -> StoreError:
        return self.file.damaged(f"checksums fail for /{self.name}")


class WidenedArray(RowArray):
    """An array of narrow values, read as float32.

    Its sizes and chunks are those of a float32 array, so work on it is divided in the same way, and
    gives the same bits. Only `stored` says where a row lies in the file.
    """

    def __init__(self, stored: RowArray) -> None:
        super().__init__(stored.file, stored.shape, FLOAT32, [0], 1)
        self.stored = stored

    def row(self, row: int) -> NDArray[Any]:
        return widened(self.stored.row(row))

    def take(self, rows: ArrayLike, out: NDArray[Any] | None = None) -> NDArray[Any]:
        rows = np.asarray(rows, np.int64)
        out = self._room(len(rows), out)
        return self._widen(self.stored.take(rows, self.back_of(out)), out)

    def offsets(self, rows: ArrayLike) -> Rows:
        return self.stored.offsets(rows)

    def back_of(self, out: NDArray[Any]) -> NDArray[Any]:
        """Room for the narrow rows within `out` itself.

        Widening from the front overwrites none of them before it has been read.
        """
        room = out.reshape(-1).view(self.stored.dtype)
        return room[len(room) - out.size :].reshape(out.shape)

    def _read(self, start: int, stop: int, out: NDArray[Any] | None = None) -> NDArray[Any]:
        self._require_span(start, stop)
        out = self._room(stop - start, out)
        return self._widen(self.stored.read(start, stop, self.back_of(out)), out)

    def _widen(self, narrow: NDArray[Any], out: NDArray[Any]) -> NDArray[Any]:
        for part in slices(len(out), 1 + _HASHED_BYTES // self.row_bytes):
            if narrow.dtype == np.float16:  # a table takes a third of the time of NumPy's cast
                out[part] = _every_float16().take(narrow[part].view(np.uint16), mode="wrap")
            else:
                out[part] = widened(narrow[part])
        return out


@functools.cache
def _every_float16() -> NDArray[np.float32]:
    with np.errstate(invalid="ignore"):
        return widened(np.arange(2**16, dtype=np.uint16).view(np.float16))


def as_float32(stored: RowArray) -> RowArray:
    return stored if stored.dtype == FLOAT32 else WidenedArray(stored)
