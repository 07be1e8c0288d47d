"""Reads at an offset, which threads and forked children can share a descriptor for."""

import os
import threading

import numpy as np
from numpy.typing import NDArray

_seek_lock = threading.Lock()


def read_at(descriptor: int, out: NDArray[np.generic], offset: int) -> bool:
    """Fill the contiguous array `out` from the file. False if the file ends first."""
    rest = out.reshape(-1).view(np.uint8).data
    while rest:
        count = _read_some(descriptor, rest, offset)
        if not count:
            return False
        rest, offset = rest[count:], offset + count
    return True


def _read_some(descriptor: int, out: memoryview, offset: int) -> int:
    if hasattr(os, "preadv"):
        return os.preadv(descriptor, [out], offset)
    with _seek_lock, open(descriptor, "rb", buffering=0, closefd=False) as file:
        file.seek(offset)
        return file.readinto(out) or 0
