"""Codes in a buffer, as two planes. In each level, byte j holds dimensions j and j + half.

Whole registers are read and written, up to OVERREAD bytes past the end of a buffer.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from fastsim.kernels.bounds import Singles
from fastsim.kernels.exact import Integers
from fastsim.kernels.instructions import CHOSEN
from fastsim.kernels.jit import bare_kernel, inlined
from fastsim.kernels.llvm import I8, I16, I64, Emitter, Value, emitted
from fastsim.kernels.tiles import OVERREAD, PANEL

# code = HIGH_STEP * high + low, and the high plane alone takes `low` to be MIDDLE_LOW.
HIGH_STEP = 8
MIDDLE_LOW = 3.5
REGISTER = ir.VectorType(I8, 4 * CHOSEN.lanes)
LEVEL = ir.VectorType(I8, 32)  # a row of a level of 64 dimensions, in one plane

_PAIRS = ir.VectorType(I16, LEVEL.count // 2)  # the same, as processors can shift it
_HIGH_BITS = 0x7878


class Planes(NamedTuple):
    """The buffers of both planes. All are empty for codes of version 1."""

    spans: Integers  # of the levels
    high: NDArray[np.uint8]  # one level of all the rows, and then the next
    spacing: int  # those rows' number; or 0, if each level takes the place of the last
    low: NDArray[np.uint8]  # one row of all the levels, and then the next
    residuals: Singles  # of both planes together; the quantisation comes with the high plane's


def nibbles(emit: Emitter, values: Value, upper: bool) -> Value:
    if upper:
        return emit.ir.lshr(values, values.type([4] * values.type.count))
    return emit.ir.and_(values, values.type([15] * values.type.count))


def registers_for(emit: Emitter, size: Value, kind: Any = REGISTER) -> Value:
    return emit.ir.udiv(emit.ir.add(size, I64(kind.count - 1)), I64(kind.count))


@emitted(types.void)
def _join_level(
    emit: Emitter,
    high: Value,
    half: Value,
    low: Value,
    low_pitch: Value,
    first: Value,
    listed: Value,
    count: Value,
    out: Value,
    pitch: Value,
) -> None:
    build = emit.ir

    def join_short(high: Value, low: Value, joined: Value) -> None:
        # It may spill, into the row's padding or into the next row, which is written later.
        # The low plane has no fourth bits, so a shift brings no stray one from the next byte.
        top, rest = (emit.load(plane, _PAIRS) for plane in (high, low))
        first_half = build.shl(top, _PAIRS(3)), rest, joined
        second_half = build.lshr(top, _PAIRS(1)), build.lshr(rest, _PAIRS(4)), emit.at(joined, half)
        for top, rest, target in first_half, second_half:
            changed = build.and_(build.xor(top, rest), _PAIRS(_HIGH_BITS))
            emit.store(build.xor(rest, changed), target)

    def join_long(high: Value, low: Value, joined: Value) -> None:
        size = I64(LEVEL.count)
        last = build.sub(half, size)  # it overlaps the one before it

        def join_part(number: Value, nothing: list[Value]) -> list[Value]:
            place = build.mul(number, size)
            place = build.select(build.icmp_signed("<", place, last), place, last)
            join_short(*(emit.opaque(emit.at(line, place)) for line in (high, low, joined)))
            return []

        emit.loop(registers_for(emit, half, LEVEL), [], join_part)

    planes = (high, half), (low, low_pitch)
    lines = [
        *((emit.at(line, build.mul(first, step)), step) for line, step in planes),
        (out, pitch),
    ]

    def join_rows(join_one: Callable[..., None]) -> None:
        def join_row(number: Value, nothing: list[Value]) -> list[Value]:
            row = build.zext(build.load(emit.at(listed, number)), I64)
            join_one(*(emit.at(line, build.mul(row, step)) for line, step in lines))
            return []

        emit.loop(count, [], join_row)

    fits = build.icmp_signed("<=", half, I64(LEVEL.count))
    emit.either(fits, lambda short: join_rows(join_short if short else join_long))


@inlined
def level_of(planes: Planes, level: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8], int]:
    """Where a level starts in the high plane and in the low, and its bytes in a row of either."""
    start = planes.spans[level, 0] // 2
    half = planes.spans[level, 1] // 2 - start
    return planes.high[start * planes.spacing :], planes.low[0, start:], half


@inlined
def use_fine_residuals(planes: Planes, count: int, quantisation: Singles) -> None:
    for row in range(count):
        quantisation[row, 1] = planes.residuals[row, 0]


@bare_kernel
def join_level(
    planes: Planes, level: int, first: int, listed: NDArray[np.int32], codes: NDArray[np.uint8]
) -> None:
    """Give a level of some ascending rows, counted from `first`, a byte a dimension in `codes`.

    If there are several levels, its rows must be padded to 64 bytes.
    """
    high, low, half = level_of(planes, level)
    out = codes[0, planes.spans[level, 0] :]
    _join_level(
        high, half, low, planes.low.shape[1], first, listed, len(listed), out, codes.shape[1]
    )


def joined(planes: Planes, count: int, pitch: int) -> NDArray[np.uint8]:
    """Give all levels of the first `count` rows, `pitch` bytes apart, and fill a last panel."""
    codes = np.empty((count + PANEL + OVERREAD // pitch, pitch), np.uint8)
    for level in range(len(planes.spans)):
        join_level(planes, level, 0, np.arange(count, dtype=np.int32), codes)
    return codes
