"""Reading the file, and widening its values, inside compiled code and so without the GIL."""

import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from fastsim.kernels.exact import Integers
from fastsim.kernels.jit import bare_kernel, inlined
from fastsim.kernels.llvm import (
    F32,
    I8,
    I16,
    I32,
    I64,
    Emitter,
    Value,
    emitted,
    fetch_add,
    larger,
    smaller,
)
from fastsim.kernels.planes import Planes

CAN_READ = hasattr(os, "pread") or sys.platform == "win32"
ENDED_EARLY = -2
_LEAST_CLAIM = 1152
_IO_PENDING = 997
_GAP_WORTH_READING = 8192  # bytes that cost less to copy than another system call

FLOAT32, FLOAT16, BFLOAT16, INT8, UINT8 = range(5)
_LANES = 16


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
            if not span <= place <= smaller(span + _GAP_WORTH_READING, len(scratch) - size):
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


class FusedRead(NamedTuple):
    descriptor: int
    # For each array: where it starts in the file, the bytes of a row, and its buffer's address.
    # First comes each level of the high plane, with its scales if there are several levels, and
    # then the two arrays that a coarse pass does without.
    arrays: Integers
    planes: Planes
    # The next row to claim, and the row to stop at; the first and the stop of the whole scan; and
    # how many threads share these.
    span: Integers
    claimed: Integers  # this thread's next row, and the row to stop at
    members: NDArray[np.uint8]  # a bit for each row that is a candidate; empty if all are
    excluded: Integers  # ascending
    all_score: bool  # whether every row is known to have a score, so that no norms are read


@inlined
def has_claim(read: FusedRead, most: int) -> bool:
    """Whether this thread has rows left to screen, once it has tried to claim up to `most` more.

    Threads that read side by side contend for the system's record of each large page. So claims are
    long, and shrink only for the threads to finish together.
    """
    span = read.span
    claimed = read.claimed
    if claimed[0] >= claimed[1]:
        share = span[1] - span[0] if span[4] == 1 else (span[1] - span[0]) // (2 * span[4])
        wanted = larger(_LEAST_CLAIM, smaller(most, share))
        claimed[0] = fetch_add(span, wanted)
        claimed[1] = smaller(claimed[0] + wanted, span[1])
    return bool(claimed[0] < claimed[1])


@inlined
def load_arrays(descriptor: int, arrays: Integers, start: int, count: int) -> bool:
    """Read `count` rows of each array into its buffer. False if the file ends early."""
    whole = True
    for array in arrays:
        whole &= read_into(descriptor, array[2], count * array[1], array[0] + start * array[1])
    return whole


@inlined
def is_offered(members: NDArray[np.uint8], excluded: Integers, row: int) -> bool:
    if len(members) and not members[row >> 3] >> (row & 7) & 1:
        return False
    low = 0
    high = len(excluded)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if excluded[middle] < row else (low, middle)
    return bool(low == len(excluded) or excluded[low] != row)


def _is(emit: Emitter, kind: Value, wanted: int) -> Value:
    return emit.ir.icmp_signed("==", kind, I64(wanted))


def _from_bytes(emit: Emitter, bits: Value, kind: Value) -> Value:
    build = emit.ir
    sign = build.select(_is(emit, kind, INT8), bits.type(128), bits.type(0))
    return build.sitofp(build.sub(build.xor(bits, sign), sign), ir.VectorType(F32, bits.type.count))


def _from_halves(emit: Emitter, bits: Value, kind: Value) -> Value:
    """Widen finite 16-bit floats. No step needs a particular processor, or meets a subnormal."""
    build = emit.ir
    each = bits.type
    floats = ir.VectorType(F32, each.count)
    top = build.shl(bits, each(16))
    size = build.and_(bits, each(0x7FFF))
    normal = build.add(build.shl(size, each(13)), each((127 - 15) << 23))
    tiny = build.bitcast(build.fmul(build.sitofp(size, floats), floats(2.0**-24)), each)
    unsigned = build.select(build.icmp_signed("<", size, each(0x400)), tiny, normal)
    half = build.or_(unsigned, build.and_(top, each(-(2**31))))
    return build.bitcast(build.select(_is(emit, kind, BFLOAT16), top, half), floats)


@emitted(types.void)
def widen_into(emit: Emitter, narrow: Value, kind: Value, out: Value, count: Value) -> None:
    """Turn narrow values into float32, from the front. They may lie at the back of `out`."""
    build = emit.ir
    whole = build.and_(count, I64(-_LANES))

    def widen(item: Any, convert: Callable[..., Value]) -> None:
        items = build.bitcast(narrow, item.as_pointer())
        for start, stop, lanes in ((I64(0), whole, _LANES), (whole, count, 1)):
            with cgutils.for_range_slice(build, start, stop, I64(lanes)) as (place, _):
                bits = emit.load(emit.at(items, place), ir.VectorType(item, lanes))
                bits = build.zext(bits, ir.VectorType(I32, lanes))
                emit.store(convert(emit, bits, kind), emit.at(out, place))

    with build.if_else(build.icmp_signed(">=", kind, I64(INT8))) as (of_bytes, of_halves):
        with of_bytes:
            widen(I8, _from_bytes)
        with of_halves:
            widen(I16, _from_halves)


@bare_kernel
def widen_rows(narrow: NDArray[np.uint8], kind: int, out: NDArray[np.float32]) -> None:
    widen_into(narrow, kind, out, out.shape[0] * out.shape[1])
