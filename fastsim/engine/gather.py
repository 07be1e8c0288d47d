"""Reading scattered rows of a store without the GIL."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsim.engine.rowset import Rows
from fastsim.kernels.reads import (
    BFLOAT16,
    CAN_READ,
    FLOAT16,
    FLOAT32,
    INT8,
    UINT8,
    handle_of,
    read_rows,
    widen_rows,
)
from fastsim_store.format.layout import NARROW
from fastsim_store.format.rows import RowArray, WidenedArray

SCRATCH_BYTES = 2**17
_PROBES = 2
_CLOSE_BYTES = 8192  # from one row to the next, on average
_FEW = 64  # rows that Python reads faster than a kernel loads
_KINDS = {"float16": FLOAT16, "bfloat16": BFLOAT16, "int8": INT8, "uint8": UINT8}


def kind_of(stored: RowArray) -> int:
    """Give the number by which kernels know the type of a store's vectors."""
    return _KINDS[NARROW[stored.dtype]] if stored.dtype in NARROW else FLOAT32


def is_cached(array: RowArray, rows: Iterable[int]) -> bool:
    """False if the system says that one of these rows is not in its cache. Only Linux does."""
    if sys.platform == "linux" and hasattr(os, "RWF_NOWAIT"):
        try:
            for row in rows:
                run, place = divmod(row, array.run_rows)
                offset = array.run_offsets.item(run) + place * array.row_bytes
                os.preadv(array.fileno, [bytearray(1)], offset, os.RWF_NOWAIT)
        except OSError as error:  # any other is of a file system that cannot say
            return not isinstance(error, BlockingIOError)
    return True


def request_if_uncached(array: RowArray, rows: Rows) -> None:
    """Ask the system to fetch these rows ahead, if they are not in its cache.

    A disk serves many requests at once far quicker than one after another.
    """
    if sys.platform != "linux" or len(rows) <= _FEW:
        return
    if not is_cached(array, rows[:: len(rows) // _PROBES + 1].tolist()):
        with contextlib.suppress(OSError):
            for offset in array.offsets(rows).tolist():
                os.posix_fadvise(array.fileno, offset, array.row_bytes, os.POSIX_FADV_WILLNEED)


def gather(
    array: RowArray, rows: Rows, out: NDArray[Any] | None = None, gaps: bool = True
) -> NDArray[Any]:
    """The rows of `array`, in the front of `out`.

    Ascending rows are read fastest, and with the short `gaps` between them, which spares calls.
    """
    out = np.empty((len(rows), array.shape[1]), array.dtype) if out is None else out[: len(rows)]
    if isinstance(array, WidenedArray) and len(rows) > 1:
        return _widened(functools.partial(gather, gaps=gaps), array, rows, out)
    if (len(rows) > _FEW or not gaps) and CAN_READ:
        scratch = np.empty(SCRATCH_BYTES if gaps else 0, np.uint8)
        offsets = array.offsets(rows)
        request_if_uncached(array, rows)
        if read_rows(handle_of(array.fileno), offsets, out.view(np.uint8), scratch):
            array.check_rows(rows, out)
            return out
    array.take(rows, out)  # also says what is wrong with a file that ended early
    return out


def gather_ascending(
    array: RowArray, rows: Rows, out: NDArray[Any], gaps: bool = True
) -> NDArray[Any]:
    first = int(rows[0])
    last = int(rows[-1])
    if last - first + 1 != len(rows):
        if gaps and (last - first) * array.row_bytes < _CLOSE_BYTES * len(rows) and array.start:
            return _pick(array, rows, out[: len(rows)])
        return gather(array, rows, out, gaps)
    if isinstance(array, WidenedArray):
        return _widened(gather_ascending, array, rows, out[: len(rows)])
    array.read(first, last + 1, out[: len(rows)])
    return out[: len(rows)]


def _pick(array: RowArray, rows: Rows, out: NDArray[Any]) -> NDArray[Any]:
    """Read whole stretches, and pick ascending rows from them. Short rows are quicker so."""
    size = max(1, 2 * SCRATCH_BYTES // array.row_bytes)
    room = np.empty((size, array.shape[1]), array.dtype)
    done = 0
    while done < len(rows):
        first = int(rows[done])
        stop = int(rows.searchsorted(first + size))
        stretch = array.read(first, int(rows[stop - 1]) + 1, room)
        stretch.take(rows[done:stop] - first, axis=0, out=out[done:stop], mode="clip")
        done = stop
    return out


def _widened(
    read: Callable[..., NDArray[Any]], array: WidenedArray, rows: Rows, out: NDArray[Any]
) -> NDArray[Any]:
    """Widen rows by a kernel, as NumPy takes longer over float16 than reading it does."""
    if out.shape != (len(rows), array.shape[1]) or not out.flags.c_contiguous:
        raise ValueError(f"out must be contiguous, with room for {len(rows)} rows")
    narrow = read(array.stored, rows, array.back_of(out))
    widen_rows(narrow.view(np.uint8), kind_of(array.stored), out)
    return out
