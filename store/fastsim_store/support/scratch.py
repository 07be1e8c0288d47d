"""Arrays on temporary disk, for state that would otherwise grow with the rows."""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastsim_store.errors import FileError

TempDir = str | os.PathLike[str] | None


class ScratchArray:
    """A one-dimensional array in a nameless file, which even a killed process leaves no trace of.

    Items that were never written read as zero. Threads may share it.
    """

    def __init__(self, dtype: DTypeLike, temp_dir: TempDir = None) -> None:
        self.dtype = np.dtype(dtype)
        self._folder = os.fspath(temp_dir or tempfile.gettempdir())
        self._length = 0
        self._lock = threading.RLock()
        with self._disk():
            self._file = tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115

    def __len__(self) -> int:
        return self._length

    def write(self, start: int, values: NDArray[Any]) -> None:
        values = np.ascontiguousarray(values, self.dtype).reshape(-1)
        rest = values.view(np.uint8).data
        with self._disk():
            self._file.seek(start * self.dtype.itemsize)
            while rest:
                rest = rest[self._file.write(rest) :]
            self._length = max(self._length, start + len(values))

    def append(self, values: NDArray[Any]) -> int:
        """Add to the end, and return where the values start."""
        with self._lock:
            start = self._length
            self.write(start, values)
        return start

    def read(self, start: int, stop: int, out: NDArray[Any] | None = None) -> NDArray[Any]:
        values = np.empty(stop - start, self.dtype) if out is None else out[: stop - start]
        rest = values.view(np.uint8)
        with self._disk():
            self._file.seek(start * self.dtype.itemsize)
            while len(rest) and (count := self._file.readinto(rest.data)):
                rest = rest[count:]
        rest[:] = 0
        return values

    def mapped(self) -> NDArray[Any]:
        """Give all the items as a read-only array, which stays valid after `close`."""
        with self._disk():
            return np.asarray(np.memmap(self._file, self.dtype, "r", 0, self._length))

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def _disk(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except OSError as error:
            raise FileError(
                f"cannot keep temporary data in {self._folder}: {error.strerror}. "
                "Name another folder with temp_dir (--temp-dir)"
            ) from error
