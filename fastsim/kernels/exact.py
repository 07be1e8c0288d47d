"""Exact scores: float64, in one fixed order of operations on every processor.

A sort key is a score turned so that higher is better: the Euclidean one is minus the distance.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from fastsim.kernels.jit import bare_kernel, inlined
from fastsim.kernels.llvm import F32, F64, I32, I64, Emitter, Value, emitted

COSINE, CORRELATION, DOT, EUCLIDEAN = range(4)

Floats = NDArray[np.floating[Any]]
Doubles = NDArray[np.float64]
Integers = NDArray[np.int64]

_PARTIAL_SUMS = 16
_WIDE = ir.VectorType(F64, _PARTIAL_SUMS)


def _sum_terms(
    emit: Emitter, arrays: list[Value], count: Value, term: Callable[..., Value]
) -> Value:
    """Add up terms in a fixed order.

    Term i goes to partial sum i mod 16; the sums are then folded in halves.
    """
    build = emit.ir

    def widened(values: Value) -> Value:
        return build.fpext(values, _WIDE) if values.type.element == F32 else values

    def kind(array: Value) -> Any:
        return ir.VectorType(array.type.pointee, _PARTIAL_SUMS)

    def add_terms(number: Value, sums: list[Value]) -> list[Value]:
        place = build.mul(number, I64(_PARTIAL_SUMS))
        values = [widened(emit.load(emit.at(array, place), kind(array))) for array in arrays]
        return [build.fadd(sums[0], term(*values))]

    whole = build.udiv(count, I64(_PARTIAL_SUMS))
    before = build.block
    with build.if_then(build.icmp_signed(">", whole, I64(0))):
        (looped,) = emit.loop(whole, [_WIDE(None)], add_terms)
        inside = build.block
    sums = build.phi(_WIDE)
    sums.add_incoming(_WIDE(None), before)
    sums.add_incoming(looped, inside)

    done = build.mul(whole, I64(_PARTIAL_SUMS))
    left = emit.splat(build.trunc(build.sub(count, done), I32), _PARTIAL_SUMS)
    present = build.icmp_signed("<", left.type(list(range(_PARTIAL_SUMS))), left)
    tails = []
    for array in arrays:
        name = f"llvm.masked.load.v16{array.type.pointee.intrinsic_name}.p0"
        tail = build.bitcast(emit.at(array, done), kind(array).as_pointer())
        tails.append(
            widened(emit.call(name, kind(array), tail, I32(1), present, kind(array)(None)))
        )
    last = build.select(present, term(*tails), _WIDE(None))
    return emit.total(build.fadd(sums, last), build.fadd)


@emitted(types.float64)
def sum_values(emit: Emitter, a: Value, count: Value) -> Value:
    return _sum_terms(emit, [a], count, lambda x: x)


@emitted(types.float64)
def sum_products(emit: Emitter, a: Value, b: Value, count: Value) -> Value:
    return _sum_terms(emit, [a, b], count, emit.ir.fmul)


@emitted(types.float64)
def _sum_centred_products(
    emit: Emitter, a: Value, a_mean: Value, b: Value, b_mean: Value, count: Value
) -> Value:
    means = [emit.splat(mean, _PARTIAL_SUMS) for mean in (a_mean, b_mean)]
    return _sum_terms(emit, [a, b], count, lambda *xy: emit.ir.fmul(*map(emit.ir.fsub, xy, means)))


@emitted(types.float64)
def sum_squared_gaps(emit: Emitter, a: Value, b: Value, count: Value) -> Value:
    def term(x: Value, y: Value) -> Value:
        gap = emit.ir.fsub(x, y)
        return emit.ir.fmul(gap, gap)

    return _sum_terms(emit, [a, b], count, term)


@inlined
def cosine(product: float, square: float, other_square: float) -> float:
    """The cosine from a product and two squared lengths, or NaN if either vector is zero."""
    value = product / math.sqrt(square * other_square)
    return 1.0 if value > 1 else -1.0 if value < -1 else value


@inlined
def moments(vector: Floats, metric: int) -> tuple[float, float]:
    """The mean that the metric takes off, and the sum of squares that it divides by."""
    if metric == COSINE:
        return 0.0, sum_products(vector, vector, len(vector))
    if metric == CORRELATION:
        mean = sum_values(vector, len(vector)) / len(vector)
        return mean, _sum_centred_products(vector, mean, vector, mean, len(vector))
    return 0.0, 1.0


@inlined
def sort_key(a: Floats, of_a: tuple[float, float], b: Floats, of_b: Doubles, metric: int) -> float:
    if metric == EUCLIDEAN:
        return -math.sqrt(sum_squared_gaps(a, b, len(a)))
    if metric == CORRELATION:
        return cosine(_sum_centred_products(a, of_a[0], b, of_b[0], len(a)), of_a[1], of_b[1])
    product: float = sum_products(a, b, len(a))
    return product if metric == DOT else cosine(product, of_a[1], of_b[1])


@bare_kernel
def fill_moments(vectors: Floats, metric: int, out: Doubles) -> None:
    for row in range(len(vectors)):
        out[row, 0], out[row, 1] = moments(vectors[row], metric)


@bare_kernel
def fill_sort_keys(
    rows: Floats,
    row_places: Integers,
    queries: Floats,
    query_moments: Doubles,
    query_places: Integers,
    metric: int,
    out: Doubles,
) -> None:
    """The sort key of each pair of places. Pairs that share a row should be adjacent."""
    measured = -1
    of_row = (0.0, 0.0)
    for pair in range(len(out)):
        row = row_places[pair]
        query = query_places[pair]
        if row != measured:
            measured = row
            of_row = moments(rows[row], metric)
        out[pair] = sort_key(rows[row], of_row, queries[query], query_moments[query], metric)
