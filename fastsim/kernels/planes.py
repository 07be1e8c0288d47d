"""Codes in a buffer, as two planes. In each level, byte j holds dimensions j and j + half.

Whole registers are read and written, up to OVERREAD bytes past the end of a buffer.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from fastsim.kernels.bounds import Singles
from fastsim.kernels.exact import Integers
from fastsim.kernels.instructions import CHOSEN
from fastsim.kernels.jit import bare_kernel, inlined
from fastsim.kernels.llvm import I8, I64, Emitter, Value, emitted

# code = HIGH_STEP * high + low, and the high plane alone takes `low` to be MIDDLE_LOW.
HIGH_STEP = 8
MIDDLE_LOW = 3.5
REGISTER = ir.VectorType(I8, 4 * CHOSEN.lanes)
LEVEL = ir.VectorType(I8, 32)  # a row of a level of 64 dimensions, in one plane


class Planes(NamedTuple):
    """The buffers of both planes. All are empty for codes of version 1."""

    spans: Integers  # of the levels
    high: NDArray[np.uint8]  # one level of all the rows, and then the next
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
    count: Value,
    out: Value,
    pitch: Value,
) -> None:
    build = emit.ir

    def join_rows(kind: Any) -> None:
        size = I64(kind.count)
        # The last register overlaps the one before it. A lone one spills, into the row's padding
        # or into the next row, which is written later.
        last = build.select(build.icmp_signed(">", half, size), build.sub(half, size), I64(0))

        def join_row(row: Value, nothing: list[Value]) -> list[Value]:
            lines = emit.at(high, build.mul(row, half)), emit.at(low, build.mul(row, low_pitch))
            joined = emit.at(out, build.mul(row, pitch))

            def join(number: Value, nothing: list[Value]) -> list[Value]:
                place = build.mul(number, size)
                place = build.select(build.icmp_signed("<", place, last), place, last)
                both = [emit.load(emit.opaque(emit.at(line, place)), kind) for line in lines]
                for upper, target in (False, joined), (True, emit.at(joined, half)):
                    top, rest = (nibbles(emit, values, upper) for values in both)
                    top = build.mul(top, kind([HIGH_STEP] * kind.count))
                    emit.store(build.or_(top, rest), emit.at(target, place))
                return []

            return emit.loop(registers_for(emit, half, kind), [], join)

        emit.loop(count, [], join_row)

    if REGISTER.count <= LEVEL.count:
        return join_rows(REGISTER)
    with build.if_else(build.icmp_signed("<", half, I64(REGISTER.count))) as branches:
        for branch, kind in zip(branches, (LEVEL, REGISTER), strict=True):
            with branch:
                join_rows(kind)


@inlined
def level_of(planes: Planes, level: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8], int]:
    """Where a level starts in the high plane and in the low, and its bytes in a row of either."""
    start = planes.spans[level, 0] // 2
    half = planes.spans[level, 1] // 2 - start
    return planes.high[start * len(planes.low) :], planes.low[0, start:], half


@inlined
def use_fine_residuals(planes: Planes, count: int, quantisation: Singles) -> None:
    for row in range(count):
        quantisation[row, 1] = planes.residuals[row, 0]


@bare_kernel
def join_planes(
    planes: Planes, count: int, codes: NDArray[np.uint8], quantisation: Singles
) -> None:
    """Make the first `count` rows a byte a dimension. With levels, each is padded to 64 bytes."""
    for level in range(len(planes.spans)):
        high, low, half = level_of(planes, level)
        out = codes[0, planes.spans[level, 0] :]
        _join_level(high, half, low, planes.low.shape[1], count, out, codes.shape[1])
    use_fine_residuals(planes, count, quantisation)
