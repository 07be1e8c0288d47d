"""The screen: which rows of a block may reach which queries' bars.

`estimate + error >= bar`, divided by both steps and gains, reads `product + sum of terms >= 0`,
where each term is a row's factor times a query's. That form is tested 64 pairs at a time in
float32, rounded towards passing. The few pairs that pass are judged again in float64.
"""

from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from fastsim.kernels.bars import Bars, Hits, bar_of, offer
from fastsim.kernels.bounds import Extent, Side, Singles, estimate, extent, is_candidate
from fastsim.kernels.exact import COSINE, EUCLIDEAN, Integers
from fastsim.kernels.jit import bare_kernel, inlined
from fastsim.kernels.llvm import F32, I64, Emitter, Value, count_bits, emitted, lowest_bit
from fastsim.kernels.tiles import PANEL, multiply_one, multiply_panel

STRIP = 192  # rows that meet every panel while they are in cache
ROOM_NEEDED = 2 * STRIP * PANEL  # the hits that one strip and panel can add
TERMS = 6
# The tests: may reach the query's bar; may reach the row's own; may lie under the query's ceiling.
REACHES, MIRRORED, UNDER = range(3)

_BAR, _SAG, _RESIDUAL, _REACH, _LIFT, _SHIFT = range(TERMS)
_ROUNDING = 2.0**-20  # of a float32 sum of seven terms, twice over
_TOO_LARGE = 1e18
_QUAD = 4
_ONE_PER_ROW = 0x0001_0001_0001_0001


class Factors(NamedTuple):
    """One thread's working space."""

    rows: Singles  # 2 x STRIP x TERMS: for REACHES and UNDER, then for MIRRORED
    wanted: Integers  # per four rows: 16 bits for each that is a candidate
    products: Singles  # STRIP x PANEL


@emitted(types.int64)
def _passing(
    emit: Emitter, products: Value, pitch: Value, rows: Value, lanes: Value, terms: Value, up: Value
) -> Value:
    """Bit 16 * row + lane is set unless product + terms is below zero (above, if not `up`)."""
    build, floats = emit.ir, ir.VectorType(F32, PANEL)

    def add_term(term: Value, sums: list[Value]) -> list[Value]:
        of_queries = emit.load(emit.at(lanes, build.mul(term, I64(PANEL))), floats)
        of_rows = [emit.load(emit.at(rows, term, row * TERMS), F32) for row in range(_QUAD)]
        return [
            emit.call("llvm.fmuladd.v16f32", floats, emit.splat(factor, PANEL), of_queries, total)
            for factor, total in zip(of_rows, sums, strict=True)
        ]

    sums = [emit.load(emit.at(products, build.mul(pitch, I64(r))), floats) for r in range(_QUAD)]
    for term in range(_LIFT - 1):
        sums = add_term(I64(term), sums)
    rest = build.sub(terms, I64(_LIFT - 1))
    sums = emit.loop(rest, sums, lambda n, sums: add_term(build.add(n, I64(_LIFT - 1)), sums))
    total = emit.join(emit.join(*sums[:2]), emit.join(*sums[2:]))
    tests = [build.fcmp_unordered(test, total, total.type(None)) for test in (">=", "<=")]
    return build.bitcast(build.select(up, *tests), I64)


@inlined
def _factor(value: float, lean: float) -> float:
    """Lean past float32's rounding. Where it could overflow, NaN lets every pair pass."""
    return value + lean * abs(value) if abs(value) < _TOO_LARGE else np.nan


@inlined
def _is_plain(rows: Side) -> bool:
    """Whether every gain is 1 and every shift 0, so that four terms do the work of six."""
    return rows.metric == COSINE and len(rows.penalties) == 0


@inlined
def _bar_factor(query: Extent, bar: float, way: float, side: Side, plain: bool) -> float:
    lift = _lift(query, way, side) if plain else 0.0
    shift = query.shift * (1 - way * side.margin)
    return _factor((lift + shift - bar) / (query.gain * query.step), way * _ROUNDING)


@inlined
def _lift(query: Extent, way: float, side: Side) -> float:
    return 1 - query.sag + way * (2 * side.fuzz * query.sag + side.margin)


@bare_kernel
def fill_query_factors(queries: Side, plain: bool, out: Singles) -> None:
    """out: tests x panels x TERMS x PANEL. The screen keeps REACHES and UNDER up with the bars."""
    for place in range(len(queries.facts)):
        query = extent(queries, place)
        size = query.reach + query.residual
        for test in range(len(out)):
            way = -1.0 if test == UNDER else 1.0
            lean, factors = way * _ROUNDING, out[test, place // PANEL, :, place % PANEL]
            factors[_BAR] = _bar_factor(query, 0.0, way, queries, plain)
            factors[_SAG] = _factor((way * 2 * queries.fuzz - 1) / query.step, lean)
            factors[_RESIDUAL] = _factor(way * size * (1 + _ROUNDING) / query.step, lean)
            factors[_REACH] = _factor(way * (query.residual + _ROUNDING * size) / query.step, lean)
            factors[_LIFT] = _factor(_lift(query, way, queries) / query.step, lean)
            factors[_SHIFT] = _factor(-1 / (query.gain * query.step), lean)


@bare_kernel
def _fill_row_factors(
    rows: Side, first: int, count: int, bars: Bars, mirror: int, out: Factors
) -> None:
    """None is negative, so the queries' factors can do the leaning."""
    for quad in range(STRIP // _QUAD):
        out.wanted[quad] = 0
    for place in range(count):
        row, factors = extent(rows, first + place), out.rows[0, place]
        scale = 1 / row.step
        gained = scale / row.gain
        factors[_BAR] = _factor(gained, 0.0)
        factors[_SAG] = _factor(row.sag * scale, 0.0)
        factors[_RESIDUAL] = _factor(row.residual * scale, 0.0)
        factors[_REACH] = _factor(row.reach * scale, 0.0)
        factors[_LIFT] = _factor(scale, 0.0)
        factors[_SHIFT] = _factor(-row.shift * gained, 0.0)
        if is_candidate(rows, first + place):
            out.wanted[place // _QUAD] |= 0xFFFF << place % _QUAD * PANEL
        if mirror >= 0:
            for term in range(TERMS):
                out.rows[1, place, term] = factors[term]
            # The row's bar joins a term whose other factor is negative; this one may be too.
            bar = bar_of(bars, mirror + first + place)
            term, rest = (_SAG, row.sag) if _is_plain(rows) else (_SHIFT, -row.shift)
            slack = (4 * _ROUNDING + 2 * rows.fuzz) * (abs(bar) + rest)
            out.rows[1, place, term] = _factor((bar + rest - 2 * slack) * gained, 0.0)


@bare_kernel
def _judge(
    product: float,
    rows: Side,
    row: int,
    queries: Side,
    query: int,
    slot: int,
    mirror: int,
    bars: Bars,
    hits: Hits,
) -> None:
    key, error = estimate(product, extent(rows, row), extent(queries, query), rows)
    high, guess = key + error, key - bars.caution * error
    if len(bars.ceilings) and key - error > bars.ceilings[slot]:
        hits.above[query] += 1
    elif high >= bar_of(bars, slot) and is_candidate(rows, row):
        offer(bars, hits, slot, rows.rows[row], high, guess)
    if mirror >= 0 and high >= bar_of(bars, mirror + row) and is_candidate(queries, query):
        offer(bars, hits, mirror + row, queries.rows[query], high, guess)


@bare_kernel
def screen_panels(
    codes: NDArray[np.uint8],
    segment: int,
    panels: NDArray[np.int16],
    given: Singles,
    rows: Side,
    queries: Side,
    lanes: Singles,
    first_slot: int,
    mirror: int,
    bars: Bars,
    hits: Hits,
    work: Factors,
    position: int,
) -> int:
    """Screen a block against a batch, by its codes or, if there are none, by `given` products.

    If `mirror` is not negative, the rows are queries too, in the slots from there on.
    Returns the position to go on from once the hits have room, or -1 at the end.
    """
    panel_count, plain = lanes.shape[1], _is_plain(rows)
    terms = _LIFT if plain else TERMS
    if not plain and rows.metric != EUCLIDEAN and mirror < 0 and len(rows.penalties) == 0:
        terms = _SHIFT
    for first in range(position // panel_count * STRIP, len(rows.rows), STRIP):
        count = min(STRIP, len(rows.rows) - first)
        _fill_row_factors(rows, first, count, bars, mirror, work)
        for panel in range(position % panel_count, panel_count):
            if hits.count[0] + ROOM_NEEDED > len(hits.pairs):
                return position
            position += 1
            leader = panel * PANEL
            used = min(PANEL, len(queries.facts) - leader)
            in_use = ((1 << used) - 1) * _ONE_PER_ROW
            for lane in range(used):
                query, slot = extent(queries, leader + lane), first_slot + leader + lane
                bar = _bar_factor(query, bar_of(bars, slot), 1.0, queries, plain)
                lanes[REACHES, panel, _BAR, lane] = bar
                if len(bars.ceilings):
                    bar = _bar_factor(query, bars.ceilings[slot], -1.0, queries, plain)
                    lanes[UNDER, panel, _BAR, lane] = bar
            products, top, left = given, first, leader
            if len(codes):
                products, top, left = work.products, 0, 0
                multiply_panel(codes[first : first + count], segment, panels[panel], products, 0)
            pitch = products.shape[1]
            for start in range(0, count, _QUAD):
                quad, factors = products[top + start, left:], work.rows[0, start]
                bits = _passing(quad, pitch, factors, lanes[REACHES, panel], terms, True)
                bits &= work.wanted[start // _QUAD] & in_use
                if len(bars.ceilings) and bits:
                    under = _passing(quad, pitch, factors, lanes[UNDER, panel], terms, False)
                    for lane in range(PANEL):
                        hits.above[leader + lane] += count_bits(
                            bits & ~under & _ONE_PER_ROW << lane
                        )
                    bits &= under
                if mirror >= 0:
                    factors = work.rows[1, start]
                    back = _passing(quad, pitch, factors, lanes[MIRRORED, panel], terms, True)
                    if count - start < _QUAD:
                        back &= (1 << (count - start) * PANEL) - 1
                    bits |= back & in_use
                while bits:
                    bit = lowest_bit(bits)
                    bits &= bits - 1
                    place, lane = start + (bit >> 4), bit & 15
                    product, slot = products[top + place, left + lane], first_slot + leader + lane
                    row = first + place
                    _judge(product, rows, row, queries, leader + lane, slot, mirror, bars, hits)
    return -1


@bare_kernel
def screen_few(
    codes: NDArray[np.uint8],
    signed: NDArray[np.int8],
    rows: Side,
    queries: Side,
    first_slot: int,
    bars: Bars,
    hits: Hits,
    work: Factors,
    position: int,
) -> int:
    """As `screen_panels`, for so few queries that reading the codes is all the work."""
    for first in range(position, len(rows.rows), STRIP):
        if hits.count[0] + ROOM_NEEDED > len(hits.pairs):
            return first
        count = min(STRIP, len(rows.rows) - first)
        for place in range(len(queries.facts)):
            multiply_one(codes[first : first + count], signed[place], work.products, 0)
            query, slot = extent(queries, place), first_slot + place
            bar = bar_of(bars, slot)
            for row in range(first, first + count):
                product = work.products[row - first, 0]
                key, error = estimate(product, extent(rows, row), query, rows)
                if key + error >= bar and is_candidate(rows, row):
                    _judge(product, rows, row, queries, place, slot, -1, bars, hits)
                    bar = bar_of(bars, slot)
    return -1
