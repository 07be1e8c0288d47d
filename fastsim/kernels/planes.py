"""Codes of version 2 in a buffer: two planes, whose byte j holds dimensions j and j + half.

Whole registers are read and written, up to OVERREAD bytes past the end of a buffer.
"""

from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from fastsim.kernels.bounds import Singles
from fastsim.kernels.instructions import CHOSEN
from fastsim.kernels.jit import bare_kernel, inlined
from fastsim.kernels.llvm import I8, I64, Emitter, Value, emitted

# code = HIGH_STEP * high + low, and the high plane alone takes `low` to be MIDDLE_LOW.
HIGH_STEP = 8
MIDDLE_LOW = 3.5
REGISTER = ir.VectorType(I8, 4 * CHOSEN.lanes)


class Planes(NamedTuple):
    """The buffers of both planes. All are empty for codes of version 1."""

    high: NDArray[np.uint8]
    low: NDArray[np.uint8]
    residuals: Singles  # of both planes together; the quantisation comes with the high plane's


def nibbles(emit: Emitter, values: Value, upper: bool) -> Value:
    if upper:
        return emit.ir.lshr(values, REGISTER([4] * REGISTER.count))
    return emit.ir.and_(values, REGISTER([15] * REGISTER.count))


def registers_for(emit: Emitter, size: Value) -> Value:
    return emit.ir.udiv(emit.ir.add(size, I64(REGISTER.count - 1)), I64(REGISTER.count))


@emitted(types.void)
def _join_row(emit: Emitter, high: Value, low: Value, half: Value, out: Value) -> None:
    build = emit.ir
    size = I64(REGISTER.count)
    # The last register overlaps the one before it. A lone one spills, and is then overwritten.
    last = build.select(build.icmp_signed(">", half, size), build.sub(half, size), I64(0))

    def join(number: Value, nothing: list[Value]) -> list[Value]:
        place = build.mul(number, size)
        place = build.select(build.icmp_signed("<", place, last), place, last)
        both = [emit.load(emit.opaque(emit.at(plane, place)), REGISTER) for plane in (high, low)]
        for upper, target in (False, out), (True, emit.at(out, half)):
            top, rest = (nibbles(emit, values, upper) for values in both)
            top = build.mul(top, REGISTER([HIGH_STEP] * REGISTER.count))
            emit.store(build.or_(top, rest), emit.at(target, place))
        return []

    emit.loop(registers_for(emit, half), [], join)


@inlined
def use_fine_residuals(planes: Planes, count: int, quantisation: Singles) -> None:
    for row in range(count):
        quantisation[row, 1] = planes.residuals[row, 0]


@bare_kernel
def join_planes(
    planes: Planes, count: int, codes: NDArray[np.uint8], quantisation: Singles
) -> None:
    """Make the first `count` rows what version 1 would have read."""
    for row in range(count):
        _join_row(planes.high[row], planes.low[row], planes.high.shape[1], codes[row])
    use_fine_residuals(planes, count, quantisation)
