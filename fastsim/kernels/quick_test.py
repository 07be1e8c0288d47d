"""The screen's quick test in float32, which is rounded towards passing.

Divided by both gains, `estimate + error >= threshold` reads `product + reach * reach >= need`. Each
side has three factors, and need = added + added + scaled * inverse + inverse * scaled. For a plain
cosine the last two terms are zero, and the test is made while a tile is still in its registers.

A test is given `factors`: the rows' reaches and the lanes', and then the rows' lines of three
factors for each test, and the lanes'.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from fastsim.kernels.bounds import Singles, lowered
from fastsim.kernels.exact import Doubles
from fastsim.kernels.instructions import CHOSEN
from fastsim.kernels.jit import bare_kernel
from fastsim.kernels.llvm import F32, I32, I64, Emitter, Value, emitted, never_inlined
from fastsim.kernels.tiles import FLOATS, LANES, Keeps, Segment, emit_tiles

STRIP = 192  # rows that meet every group while they are in cache
# The tests: may reach the query's threshold; and one other. That is whether the pair may reach the
# row's own threshold, or that of the query's twin, or may lie under the query's ceiling.
REACHES, OTHER = range(2)
ADDED, SCALED, INVERSE = range(3)

_TOO_LARGE = 1e18
_LEAST_GAIN = 2.0**-24
_GROUP = ir.VectorType(F32, LANES)


class Tests(NamedTuple):
    """What kind of screen it is."""

    length_error: float
    margin: float
    plain: bool
    symmetric: bool
    twins: bool
    capped: bool
    number: int


@bare_kernel
def fill_factors(
    terms: Doubles,
    first: int,
    limits: Doubles,
    own: bool,
    test: int,
    tests: Tests,
    out: Singles,
) -> None:
    """Work out one side's factors for a test.

    If the thresholds are this side's `own`, they are its `limits`. The other side's are zero. No
    pair passes whose limit is infinite on either side.
    """
    length_error, margin, plain, _, _, capped, _ = tests
    way = -1.0 if (test == OTHER) & capped else 1.0  # over or under
    halves = terms[2, first:]
    gains = terms[3, first:]
    shifts = terms[4, first:]
    added = out[ADDED]
    of_half = way - 2 * length_error
    lift = way + margin if own else 0.0
    if plain:
        for i in range(len(limits)):
            added[i] = lowered(of_half * halves[i] - lift + way * limits[i])
        for factor in range(SCALED, INVERSE + 1):
            unused = out[factor]
            for i in range(len(limits)):
                unused[i] = 0
        return
    for i in range(len(limits)):
        closed = way * limits[i] == np.inf
        # A zero vector is coded as if its cosines were 1/2 or more. A small gain in place of none
        # therefore only raises its upper bounds.
        inverse = 1 / (_LEAST_GAIN if gains[i] == 0 and way > 0 else gains[i])
        scaled = lowered((way * limits[i] - (way - margin) * shifts[i]) * inverse)
        # Where float32 could overflow, NaN lets every pair pass.
        small = (abs(scaled) < _TOO_LARGE) & (inverse < _TOO_LARGE)
        added[i] = np.inf if closed else lowered(of_half * halves[i] - lift) if small else np.nan
        out[SCALED, i] = scaled if small else 0.0
        out[INVERSE, i] = inverse if small else 0.0


def _bits(emit: Emitter, flags: Value) -> Value:
    return emit.ir.bitcast(flags, ir.IntType(flags.type.count))


def _any(emit: Emitter, flags: Value) -> Value:
    bits = _bits(emit, flags)
    return emit.ir.icmp_unsigned("!=", bits, bits.type(0))


def _passes(emit: Emitter, products: Value, factors: list[Value], row: Value, test: int) -> Value:
    """Test one row against every lane. NaN passes."""
    (reaches, lane_reaches, of_rows, of_lanes) = factors

    def of_row(line: Value, place: int = 0) -> Value:
        return emit.splat(emit.ir.load(emit.at(line, row, place * STRIP)), LANES)

    def of_group(factor: int) -> Value:
        return emit.load(emit.at(of_lanes, (3 * test + factor) * LANES), _GROUP)

    most = emit.fused(of_row(reaches), emit.load(lane_reaches, _GROUP), products)
    need = emit.ir.fadd(of_row(of_rows, 3 * test + ADDED), of_group(ADDED))
    need = emit.fused(of_row(of_rows, 3 * test + SCALED), of_group(INVERSE), need)
    need = emit.fused(of_row(of_rows, 3 * test + INVERSE), of_group(SCALED), need)
    return emit.ir.fcmp_unordered(">=", most, need)


def _plain_keeper(
    emit: Emitter, factors: list[Value], live: Value, tests: Value, registers: int
) -> Keeps:
    """Fetch what the plain tests need for one tile, and make the function that applies them."""
    build = emit.ir
    (reaches, lane_reaches, of_rows, of_lanes) = factors

    def registers_at(line: Value) -> list[Value]:
        return [emit.load(emit.at(line, i * CHOSEN.lanes), FLOATS) for i in range(registers)]

    def of_row(line: Value) -> Value:
        return emit.splat(build.load(line), CHOSEN.lanes)

    reaches, of_rows, live, tests = map(emit.opaque, (reaches, of_rows, live, tests))
    none, one = (build.icmp_signed("==", tests, I64(number)) for number in range(2))
    lane_reach = registers_at(lane_reaches)
    added = registers_at(of_lanes)

    def meets(most: list[Value], added: list[Value], need: Value) -> Value:
        # The best of a row's registers stands for all, which spares comparisons.
        best, *rest = map(build.fsub, most, added)
        for other in rest:
            best = build.select(build.fcmp_ordered(">", best, other), best, other)
        return build.fcmp_unordered(">=", best, of_row(need))

    def passes(row: Value, products: list[Value]) -> Value:
        reach = of_row(emit.at(reaches, row))
        most = [emit.fused(reach, *pair) for pair in zip(lane_reach, products, strict=True)]
        first = meets(most, added, emit.at(of_rows, row))

        def or_other() -> Value:
            other = registers_at(emit.at(of_lanes, 3 * OTHER * LANES))
            second = meets(most, other, emit.at(of_rows, row, 3 * OTHER * STRIP))
            return _bits(emit, build.or_(first, second))

        alone = _bits(emit, first)
        bits = emit.either(one, lambda so: alone if so else or_other(), likely=True)
        return build.zext(build.icmp_unsigned("!=", bits, bits.type(0)), I64)

    def keeps(row: Value, products: list[Value], kept: Value) -> Value:
        build.store(build.trunc(row, I32), emit.at(live, kept))
        return emit.either(none, lambda so: I64(1) if so else passes(row, products), likely=False)

    return keeps


@emitted(types.int64)
def _multiply_and_sift(
    emit: Emitter,
    segment: list[Value],
    products: Value,
    factors: list[Value],
    live: Value,
    tests: Value,
) -> Value:
    keeper = functools.partial(_plain_keeper, emit, factors, live, tests)
    return emit_tiles(emit, Segment(*segment), products, I64(LANES), keeper)


@bare_kernel
def multiply_and_sift(
    segment: tuple[Any, ...],
    products: Singles,
    factors: tuple[Singles, ...],
    live: NDArray[np.int32],
    tests: int,
) -> int:
    """Add to the listed rows' products, and then do as `sift` does, by 0, 1 or 2 plain tests."""
    never_inlined()
    kept: int = _multiply_and_sift(segment, products, factors, live, tests)
    return kept


@emitted(types.int64)
def sift(
    emit: Emitter,
    given: list[Value],
    products: Value,
    factors: list[Value],
    live: Value,
    twice: Value,
) -> Value:
    """Copy to `live` the listed rows that pass for any lane, and count them.

    `given` has the list, its length, the products and their pitch. They lie by row or, if that is
    0, by place in the list. Those of the rows that pass go to the front of `products`.
    """
    build = emit.ir
    (listed, count, lines, pitch) = given
    by_place = build.icmp_signed("==", pitch, I64(0))

    def sift_all(both: bool) -> Value:
        def sift_row(place: Value, kept: list[Value]) -> list[Value]:
            entry = build.load(emit.at(listed, place))
            row = build.zext(entry, I64)
            line = build.select(by_place, build.mul(place, I64(LANES)), build.mul(row, pitch))
            found = emit.load(emit.at(lines, line), _GROUP)
            passed = [_passes(emit, found, factors, row, test) for test in range(1 + both)]
            build.store(entry, emit.at(live, kept[0]))
            emit.store(found, emit.at(products, build.mul(kept[0], I64(LANES))))
            keeps = _any(emit, build.or_(passed[0], passed[-1]))
            return [build.add(kept[0], build.zext(keeps, I64))]

        return emit.loop(count, [I64(0)], sift_row)[0]

    return emit.either(twice, sift_all)


def _marker(test: int, way: int) -> Callable[..., int]:
    """Make a test of one row, which gives a bit for each lane that passes."""

    def mark(emit: Emitter, products: Value, factors: list[Value], row: Value) -> Value:
        found = emit.load(products, _GROUP)
        passed = _passes(emit, found if way > 0 else emit.ir.fneg(found), factors, row, test)
        return emit.ir.zext(_bits(emit, passed), I64)

    return emitted(types.int64)(mark)


may_reach = _marker(REACHES, 1)
may_reach_other = _marker(OTHER, 1)
may_lie_under = _marker(OTHER, -1)
