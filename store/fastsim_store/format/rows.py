"""Arrays read straight from a file, since h5py would let only one thread read at a time."""

import itertools
import os
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fastsim_store.errors import StoreError
from fastsim_store.support.positional import BINARY, bytes_at, open_to_read, read_at, write_at

Rows = NDArray[np.int64]

_WINDOW_BYTES = 2**18
_GAP_WORTH_READING = 2**14  # bytes that cost less to copy than another turn of a Python loop
_FEW = 16
_BATCH = 2**15


class OpenFile:
    """A descriptor that is closed with its last user, and that is never used after closing."""

    def __init__(self, path: Path, flags: int = os.O_RDONLY) -> None:
        self.path = path
        self._descriptor = (
            open_to_read(path) if flags == os.O_RDONLY else os.open(path, flags | BINARY, 0o666)
        )
        self._close = weakref.finalize(self, os.close, self._descriptor)

    def fileno(self) -> int:
        if self._descriptor < 0:
            raise StoreError(f"{self.path} has been closed")
        return self._descriptor

    @property
    def closed(self) -> bool:
        return self._descriptor < 0

    def close(self) -> None:
        self._descriptor = -1
        self._close()

    def damaged(self, fault: str) -> StoreError:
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

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def fileno(self) -> int:
        return self.file.fileno()

    def row(self, row: int) -> NDArray[Any]:
        """Read one row, more quickly than `read` does. The result may be read-only."""
        if 0 <= row < self.shape[0]:
            size = self.row_bytes
            run_rows = self.run_rows
            offset = self.run_offsets.item(row // run_rows) + row % run_rows * size
            if len(data := bytes_at(self.file.fileno(), size, offset)) == size:
                return np.frombuffer(data, self.dtype)
        return self.read(row, row + 1).reshape(-1)

    def read(self, start: int, stop: int, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Rows `start` to `stop`, in the front of `out`."""
        self._check_span(start, stop)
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
        if 0 <= start <= stop <= self.shape[0] <= self.run_rows:
            size = (stop - start) * self.row_bytes
            data = bytes_at(self.file.fileno(), size, self._first_offset + start * self.row_bytes)
            if len(data) == size:
                return data
        return self.read(start, stop).tobytes()

    def take(self, rows: ArrayLike, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """The rows, in any order and with any repeats, in the front of `out`."""
        rows = np.asarray(rows, np.int64)
        out = self._room(len(rows), out)
        if len(rows) <= _FEW:
            for place, row in enumerate(rows.tolist()):
                self.read(row, row + 1, out[place:])
            return out
        for start in range(0, len(rows), _BATCH):
            self._take_batch(rows[start : start + _BATCH], out[start : start + _BATCH])
        return out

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
            self._check_span(int(rows.min()), int(rows.max()) + 1)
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
        self._check_span(start, start + values.size // self.shape[1])
        write_at(self.file.fileno(), values.data, self._first_offset + start * self.row_bytes)

    def _take_batch(self, rows: Rows, out: NDArray[Any]) -> None:
        order = np.argsort(rows)
        rows = rows[order]
        self._check_span(int(rows[0]), int(rows[-1]) + 1)
        step = max(1, _WINDOW_BYTES // self.row_bytes)
        for first, last, low, high in self.windows(rows, rows + 1):
            if last - first == 1:
                self.read(low, high, out[order[first] :])
                continue
            window = self.read(low, high)
            for start in range(first, last, step):  # repeats can outnumber the window's rows
                part = slice(start, min(start + step, last))
                out[order[part]] = window.take(rows[part] - low, axis=0)

    def _check_span(self, start: int, stop: int) -> None:
        if not 0 <= start <= stop <= self.shape[0]:
            raise IndexError(f"rows {start} to {stop} are not within 0 to {self.shape[0]}")

    def _room(self, count: int, out: NDArray[Any] | None) -> NDArray[Any]:
        if out is None:
            return np.empty((count, self.shape[1]), self.dtype)
        out = out[:count]
        if out.nbytes != count * self.row_bytes or not out.flags.c_contiguous:
            raise ValueError(f"out must be contiguous, with room for {count} rows")
        return out
