"""Reads and writes at an offset, which threads and forked children can share a descriptor for."""

import io
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

if sys.platform == "win32":
    from fastsim_store.support.windows import open_to_read as open_to_read
    from fastsim_store.support.windows import read_some as _read_some
    from fastsim_store.support.windows import write_some as _write_some

    def bytes_at(descriptor: int, size: int, offset: int) -> bytes:
        out = bytearray(size)
        return bytes(out[: _read_some(descriptor, memoryview(out), offset)])

else:
    bytes_at = os.pread  # which may give fewer bytes than asked

    def _write_some(descriptor: int, data: memoryview, offset: int) -> int:
        return os.pwrite(descriptor, data, offset)

    def open_to_read(path: Path) -> int:
        return os.open(path, os.O_RDONLY)

    def _read_some(descriptor: int, out: memoryview, offset: int) -> int:
        return os.preadv(descriptor, [out], offset)


# Windows translates line ends without it.
BINARY: int = getattr(os, "O_BINARY", 0)


def read_at(descriptor: int, out: NDArray[Any], offset: int) -> bool:
    """Fill the contiguous array `out` from the file. False if the file ends first."""
    count = _read_some(descriptor, out.data, offset)
    while count < out.nbytes:
        more = _read_some(descriptor, out.reshape(-1).view(np.uint8).data[count:], offset + count)
        if not more:
            return False
        count += more
    return True


def write_at(descriptor: int, data: memoryview, offset: int) -> None:
    rest = data.cast("B") if data.nbytes else None
    while rest:
        count = _write_some(descriptor, rest, offset)
        rest = rest[count:]
        offset = offset + count


class Cursor(io.RawIOBase):
    """A file object for h5py with a position of its own. Past the end it reads zeros."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._place = 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._place = offset + (os.fstat(self._descriptor).st_size if whence == os.SEEK_END else 0)
        return self._place

    def tell(self) -> int:
        return self._place

    def readinto(self, buffer: Any) -> int:
        out = np.frombuffer(buffer, np.uint8)
        out[:] = 0
        read_at(self._descriptor, out, self._place)
        self._place += len(out)
        return len(out)
