"""The exact score of every pair from two sets of vectors, a tile of pairs in registers at a time.

Each sum has the terms and the order of `exact`, and so its bits. Vectors are widened to float64,
centred if the metric asks, and padded with zeros, which change no sum.
"""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from fastsim.kernels.exact import DOT, EUCLIDEAN, Doubles, Floats, cosine, moments
from fastsim.kernels.instructions import CHOSEN
from fastsim.kernels.jit import bare_kernel, inlined
from fastsim.kernels.llvm import F64, I32, I64, Emitter, Value, emitted

PARTIAL_SUMS = 16
_LANES = CHOSEN.lanes // 2
# AVX2 has 16 registers, and the others 32.
HEIGHT = 3 if _LANES == 4 else 4
WIDTH = 4
STAGED = 64  # columns of sums that become scores together

_REGISTER = ir.VectorType(F64, _LANES)


def _totals(emit: Emitter, sums: list[Value]) -> list[Value]:
    """Fold each register's lanes in halves. Two are folded by one addition, so none is idle."""
    lanes = range(2 * _LANES)
    width = _LANES
    while width := width // 2:
        masks = [[lane for lane in lanes if lane // width % 2 == half] for half in (0, 1)]
        sums = [
            emit.ir.fadd(
                *(emit.ir.shuffle_vector(a, b, ir.VectorType(I32, _LANES)(mask)) for mask in masks)
            )
            for a, b in zip(sums[::2], sums[1::2], strict=True)
        ]
    return sums


def _tile(add_term: Callable[[Emitter, Value, Value, Value], Value]) -> Callable[..., Any]:
    def tile(emit: Emitter, a: Value, b: Value, length: Value, out: Value) -> None:
        build = emit.ir
        downs, acrosses = (
            [emit.at(side, build.mul(length, I64(row))) for row in range(count)]
            for side, count in ((a, HEIGHT), (b, WIDTH))
        )

        def partial_sums(first: int, step: int) -> list[Value]:
            """Fold every `step`th of the 16 from `first`; a register holds consecutive ones."""
            if step < PARTIAL_SUMS:
                halves = partial_sums(first, 2 * step), partial_sums(first + step, 2 * step)
                return list(map(build.fadd, *halves))

            def add_terms(number: Value, sums: list[Value]) -> list[Value]:
                place = build.add(build.mul(number, I64(PARTIAL_SUMS)), I64(first))
                xs, ys = (
                    [emit.load(emit.at(row, place), _REGISTER) for row in side]
                    for side in (downs, acrosses)
                )
                return [
                    add_term(emit, s, xs[i // WIDTH], ys[i % WIDTH]) for i, s in enumerate(sums)
                ]

            zeros = [_REGISTER(None)] * (HEIGHT * WIDTH)
            return emit.loop(build.udiv(length, I64(PARTIAL_SUMS)), zeros, add_terms)

        part = min(_LANES, WIDTH)
        for number, totals in enumerate(_totals(emit, partial_sums(0, _LANES))):
            for lane in range(0, _LANES, part):
                row, column = divmod(number * _LANES + lane, WIDTH)
                some = emit.pick(totals, list(range(lane, lane + part)))
                emit.store(some, emit.at(out, row * STAGED + column))

    tile.__name__ = add_term.__name__
    return emitted(types.void)(tile)


@_tile
def _products(emit: Emitter, total: Value, x: Value, y: Value) -> Value:
    return emit.ir.fadd(total, emit.ir.fmul(x, y))


@_tile
def _exact_products(emit: Emitter, total: Value, x: Value, y: Value) -> Value:
    """Add products in one fused step.

    The product of two float32 values needs no rounding, so fusing it changes no bit.
    """
    return emit.call(f"llvm.fmuladd.v{_LANES}f64", _REGISTER, x, y, total)


@_tile
def _squared_gaps(emit: Emitter, total: Value, x: Value, y: Value) -> Value:
    gap = emit.ir.fsub(x, y)
    return emit.ir.fadd(total, emit.ir.fmul(gap, gap))


@inlined
def _widen(vectors: Floats, metric: int, wide: Doubles, squares: Doubles) -> None:
    for row in range(len(vectors)):
        vector = vectors[row]
        target = wide[row]
        mean, squares[row] = moments(vector, metric)
        for place in range(len(vector)):
            target[place] = vector[place] - mean


@inlined
def _finish(sums: Doubles, square: float, squares: Doubles, metric: int, out: Doubles) -> None:
    if metric == EUCLIDEAN:
        for place in range(len(out)):
            out[place] = math.sqrt(sums[place])
    elif metric == DOT:
        for place in range(len(out)):
            out[place] = sums[place]
    else:
        for place in range(len(out)):
            out[place] = cosine(sums[place], square, squares[place])


@bare_kernel
def fill_scores(
    a: Floats,
    b: Floats,
    metric: int,
    single: bool,
    wide: Doubles,
    squares: Doubles,
    sums: Doubles,
    out: Doubles,
    left: int,
) -> None:
    """Set `out[i, left + j]` to the score of `a[i]` with `b[j]`.

    `single` says that float32 values are multiplied as they are. `sums` is STAGED wide, with room
    for `a` in whole tiles. `wide` starts as zeros, with WIDTH more rows; `squares` has STAGED more.
    """
    height = len(sums)
    length = wide.shape[1]
    across = wide[height:]
    across_squares = squares[height:]
    _widen(a, metric, wide, squares)
    for start in range(0, len(b), STAGED):
        some = b[start : start + STAGED]
        for column in range(0, len(some), WIDTH):
            _widen(some[column : column + WIDTH], metric, across, across_squares[column:])
            for row in range(0, len(a), HEIGHT):
                if metric == EUCLIDEAN:
                    _squared_gaps(wide[row], across, length, sums[row, column:])
                elif single:
                    _exact_products(wide[row], across, length, sums[row, column:])
                else:
                    _products(wide[row], across, length, sums[row, column:])
        for row in range(len(a)):
            scores = out[row, left + start : left + start + len(some)]
            _finish(sums[row], squares[row], across_squares, metric, scores)
