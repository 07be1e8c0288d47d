"""Reading the file from inside compiled code, and so without the GIL."""

import os
import sys
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from fastsim.kernels.exact import Integers
from fastsim.kernels.jit import bare_kernel, inlined
from fastsim.kernels.llvm import I8, I32, I64, Emitter, Value, emitted

CAN_READ = hasattr(os, "pread") or sys.platform == "win32"
_IO_PENDING = 997
_GAP_WORTH_READING = 8192  # bytes that cost less to copy than another system call


def handle_of(descriptor: int) -> int:
    """What the system knows a file by, which is what kernels take for its descriptor."""
    if sys.platform == "win32":
        import msvcrt

        return msvcrt.get_osfhandle(descriptor)
    return descriptor


def _read_file(emit: Emitter, handle: Value, target: Value, size: Value, offset: Value) -> Value:
    """Read on Windows as support/windows.py does: overlapped, waiting on an event of its own."""
    build = emit.ir
    words = ir.ArrayType(I64, 4)
    request, count = (cgutils.alloca_once(build, kind) for kind in (words, I32))
    event = emit.call("CreateEventW", I64, I64(0), I32(1), I32(0), I64(0))
    build.store(build.insert_value(build.insert_value(words(None), offset, 2), event, 3), request)
    build.store(I32(0), count)
    done = emit.call("ReadFile", I32, handle, target, build.trunc(size, I32), I64(0), request)
    pending = build.icmp_signed("==", emit.call("GetLastError", I32), I32(_IO_PENDING))
    with build.if_then(build.or_(build.icmp_signed("!=", done, I32(0)), pending)):
        emit.call("GetOverlappedResult", I32, handle, request, count, I32(1))
    emit.call("CloseHandle", I32, event)
    return build.zext(build.load(count), I64)


@emitted(types.int64)
def _pread(emit: Emitter, descriptor: Value, out: Value, size: Value, offset: Value) -> Value:
    """Read from an offset into `out`, which is an array or an address."""
    target = (emit.ir.inttoptr if out.type == I64 else emit.ir.bitcast)(out, I8.as_pointer())
    if sys.platform == "win32":
        return _read_file(emit, descriptor, target, size, offset)
    return emit.call("pread", I64, emit.ir.trunc(descriptor, I32), target, size, offset)


@emitted(types.void)
def _copy(emit: Emitter, target: Value, source: Value, size: Value) -> None:
    cgutils.raw_memcpy(emit.ir, target, source, size, 1)


@inlined
def read_into(descriptor: int, out: NDArray[Any] | int, size: int, offset: int) -> bool:
    whole: bool = _pread(descriptor, out, size, offset) == size
    return whole


@bare_kernel
def read_rows(
    descriptor: int, offsets: Integers, out: NDArray[np.uint8], scratch: NDArray[np.uint8]
) -> bool:
    size = out.shape[1]
    start = 0
    while start < len(offsets):
        stop = start + 1
        span = size
        while stop < len(offsets):
            place = offsets[stop] - offsets[start]
            if not span <= place <= min(span + _GAP_WORTH_READING, len(scratch) - size):
                break
            stop = stop + 1
            span = place + size
        direct = span == (stop - start) * size
        if not read_into(descriptor, out[start] if direct else scratch, span, offsets[start]):
            return False
        if not direct:
            for row in range(start, stop):
                _copy(out[row], scratch[offsets[row] - offsets[start] :], size)
        start = stop
    return True
