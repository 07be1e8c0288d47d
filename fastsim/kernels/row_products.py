"""Products of one query with one plane of the codes, for a bunch of rows at a time.

A bunch is as many adjacent rows as a register has lanes.
"""

import functools

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from fastsim.kernels.bounds import STEP_UNIT, Singles
from fastsim.kernels.exact import Doubles
from fastsim.kernels.few_queries import STEP, TOTAL
from fastsim.kernels.instructions import CHOSEN
from fastsim.kernels.jit import bare_kernel
from fastsim.kernels.llvm import F32, I16, I32, I64, Emitter, Value, emitted
from fastsim.kernels.planes import (
    HIGH_STEP,
    LEVEL,
    MIDDLE_LOW,
    REGISTER,
    Planes,
    level_of,
    nibbles,
    registers_for,
)
from fastsim.kernels.tiles import FLOATS, OFFSET

BUNCH = CHOSEN.lanes

_LANES = ir.VectorType(I32, BUNCH)
# Two rows share a wide register, which leaves half as many lanes to total.
_PART = min(LEVEL, REGISTER, key=lambda kind: kind.count)
_SHARING = REGISTER.count // _PART.count
# Sums are doubled, so that the middle of the low bits is a whole number.
_HIGH_SHIFT = HIGH_STEP.bit_length()
_HIGH_OFFSET = round(2 * (MIDDLE_LOW - OFFSET))
_LOW_OFFSET = round(-2 * MIDDLE_LOW)


def scales_at(emit: Emitter, scales: Value, row: Value) -> Value:
    """Load a bunch's scales, widened to a lane each."""
    return emit.ir.zext(emit.load(emit.at(scales, row), ir.VectorType(I16, BUNCH)), _LANES)


def _lane_totals(emit: Emitter, sums: list[Value]) -> Value:
    """Total each of the sums into a lane of its own. Together they take three steps a row."""
    picks = [_LANES(list(range(first, 2 * _LANES.count, 2))) for first in (0, 1)]
    while len(sums) > 1:
        sums = [
            emit.ir.add(*(emit.ir.shuffle_vector(a, b, pick) for pick in picks))
            for a, b in zip(sums[::2], sums[1::2], strict=True)
        ]
    return sums[0]


@emitted(types.void)
def _add_products(
    emit: Emitter,
    rows: list[Value],
    bunches: Value,
    count: Value,
    halves: list[Value],
    scales: Value,
    weights: list[Value],
    out: Value,
) -> None:
    build = emit.ir
    (plane, pitch, half) = rows
    shift, term = (emit.splat(build.trunc(weight, I32), BUNCH) for weight in weights[:2])
    step = emit.splat(build.fptrunc(weights[2], F32), BUNCH)

    def add(total: Value, codes: Value, query: list[Value]) -> Value:
        sums = _LANES(None) if CHOSEN.narrow else total
        for upper, part in enumerate(query):
            values = build.bitcast(nibbles(emit, codes, upper > 0), _LANES)
            sums = CHOSEN.multiply_add(emit, sums, values, build.bitcast(part, _LANES))
        return build.add(total, CHOSEN.widen(emit, sums)) if CHOSEN.narrow else sums

    def totals_from(start: Value, short: bool) -> Value:
        def add_part(number: Value, sums: list[Value]) -> list[Value]:
            place = build.mul(number, I64(_PART.count))
            query = [[emit.load(emit.at(line, place), _PART)] * _SHARING for line in halves]
            registers = [functools.reduce(emit.join, parts) for parts in query]
            source = emit.at(start, place)
            results: list[Value] = []
            for total in sums:
                if short:
                    codes = emit.load(emit.at(source, len(results) * REGISTER.count), REGISTER)
                else:
                    parts = []
                    for _ in range(_SHARING):
                        parts.append(emit.load(source, _PART))
                        source = emit.opaque(emit.at(source, pitch))
                    codes = functools.reduce(emit.join, parts)
                results.append(add(total, codes, registers))
            return results

        zeros = [_LANES(None)] * (BUNCH // _SHARING)
        if short:
            return _lane_totals(emit, add_part(I64(0), zeros))
        return _lane_totals(emit, emit.loop(registers_for(emit, half, _PART), zeros, add_part))

    def add_all(short: bool) -> None:
        def add_bunch(number: Value, nothing: list[Value]) -> list[Value]:
            row = build.zext(build.load(emit.at(bunches, number)), I64)
            totals = totals_from(emit.at(plane, build.mul(row, pitch)), short)
            doubled = build.sitofp(build.add(build.shl(totals, shift), term), FLOATS)
            shares = build.add(build.and_(scales_at(emit, scales, row), _LANES(255)), _LANES(1))
            steps = build.fmul(build.sitofp(shares, FLOATS), step)
            before = build.select(weights[3], emit.load(emit.at(out, row), FLOATS), FLOATS(None))
            emit.store(emit.fused(doubled, steps, before), emit.at(out, row))
            return []

        emit.loop(count, [], add_bunch)

    if _SHARING == 1:
        return add_all(False)
    emit.either(build.icmp_signed("==", pitch, I64(_PART.count)), add_all)


@bare_kernel
def multiply_rows(
    planes: Planes,
    level: int,
    low: bool,
    bunches: NDArray[np.int32],
    signed: NDArray[np.int8],
    levels: Doubles,
    scales: NDArray[np.uint16],
    products: Singles,
) -> None:
    """Add one level of one plane to a query's products, in units of each row's largest step.

    `bunches` has the first row of each, and is not empty. The high plane's first level starts the
    products afresh. `signed` and `levels` are the query's part of FewQueries.
    """
    high_rows, low_rows, half = level_of(planes, level)
    rows = (low_rows, planes.low.shape[1], half) if low else (high_rows, half, half)
    shift, offset = (1, _LOW_OFFSET) if low else (_HIGH_SHIFT, _HIGH_OFFSET)
    term = offset * np.int64(levels[level, TOTAL])
    weights = shift, term, levels[level, STEP] * (STEP_UNIT / 2), low | (level > 0)
    halves = signed[level, 0], signed[level, 1]
    _add_products(rows, bunches, len(bunches), halves, scales[level], weights, products)
