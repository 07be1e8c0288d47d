"""The screen: which rows of a block may reach which queries' thresholds.

A quick test judges 16 pairs at a time, in float32, rounded towards passing. Divided by both steps
and gains, `estimate + error >= threshold` reads `product + terms >= 0`, where each term is a row's
factor times a query's. The few pairs that pass are judged again in float64.

With few queries a block is screened in less time than two threads take to pass the GIL. So the
fused loops read a stretch of the store a piece at a time, into buffers that stay in the processor's
cache, and never return to Python on the way. Mapping the file is up to twice as slow as copying.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from fastsim.kernels.bounds import Singles, Terms, VectorStats, estimate, fill_terms, terms_at
from fastsim.kernels.exact import COSINE, Doubles, Integers
from fastsim.kernels.jit import bare_kernel, inlined
from fastsim.kernels.llvm import F32, I16, I64, Emitter, Value, count_bits, emitted, lowest_bit
from fastsim.kernels.planes import Planes, join_planes
from fastsim.kernels.reads import read_into
from fastsim.kernels.thresholds import Hits, Thresholds, counted_above, offer, threshold_of
from fastsim.kernels.tiles import PANEL, PANELS_AT_ONCE, aligned, multiply_panels

STRIP = 192  # rows that meet every panel while they are in cache
FACTORS = 6
# The tests: may reach the query's threshold; may reach a second, which is the row's own or that of
# the query's twin; may lie under the query's ceiling.
REACHES, SECOND, UNDER = range(3)

THRESHOLD, _HALF_SQUARE, _RESIDUAL, _LENGTH, _LIFT, _SHIFT = range(FACTORS)
_ROUNDING = 2.0**-20  # of a float32 sum of seven terms, twice over
_TOO_LARGE = 1e18
_LEAST_GAIN = 2.0**-24

NOT_SYMMETRIC = -1
ROOM_NEEDED = 2 * STRIP * PANEL  # the hits that one strip and panel can add
_ONE_PER_ROW = 0x0001_0001_0001_0001

ENDED_EARLY = -2


class Lanes(NamedTuple):
    """One thread's view of the queries."""

    terms: Doubles  # the fields of Terms x queries
    wanted: NDArray[np.uint16]  # whether each is a candidate, in a symmetric scan
    factors: Singles  # tests x panels x FACTORS x PANEL
    thresholds: Doubles  # for each slot, the one that its factors were last made for


def empty_lanes(count: int, slots: int) -> Lanes:
    """Make room for `count` queries.

    There are twice as many slots as queries if each has a twin.
    """
    factors = np.zeros((3, -(-count // PANEL), FACTORS, PANEL), np.float32)
    terms = np.empty((len(Terms._fields), count))
    return Lanes(terms, np.empty(count, np.uint16), factors, np.zeros(slots))


class Work(NamedTuple):
    """One thread's working space, for a strip of rows."""

    terms: Doubles  # the fields of Terms x STRIP
    factors: Singles  # (FACTORS + 1) x STRIP; the last line stands in for another under SECOND
    wanted: NDArray[np.uint16]  # all ones for a candidate
    marks: NDArray[np.uint16]  # tests x STRIP: a bit for each lane that passes
    products: Singles  # STRIP x the lanes of the widest tile


def working_space() -> Work:
    return Work(
        aligned((len(Terms._fields), STRIP), np.float64),
        np.zeros((FACTORS + 1, STRIP), np.float32),
        np.zeros(STRIP, np.uint16),
        np.zeros((3, STRIP), np.uint16),
        aligned((STRIP, PANEL * PANELS_AT_ONCE), np.float32),
    )


def _marker(used: int, passes: str) -> Callable[..., None]:
    """Make a test that sets a row's bits where `product + terms` stands so to zero, or is NaN."""

    def mark(
        emit: Emitter,
        products: Value,
        pitch: Value,
        count: Value,
        factors: Value,
        swapped: Value,
        lanes: Value,
        out: Value,
    ) -> None:
        build = emit.ir
        floats = ir.VectorType(F32, PANEL)
        of_lanes = [emit.load(emit.at(lanes, term * PANEL), floats) for term in range(used)]
        lines = [emit.at(factors, term * STRIP) for term in range(used)]
        lines[_HALF_SQUARE if used == _LIFT else _SHIFT] = swapped

        def mark_row(row: Value, nothing: list[Value]) -> list[Value]:
            total = emit.load(emit.at(products, build.mul(pitch, row)), floats)
            for line, of_lane in zip(lines, of_lanes, strict=True):
                of_row = emit.splat(build.load(emit.at(line, row)), PANEL)
                total = emit.call("llvm.fmuladd.v16f32", floats, of_row, of_lane, total)
            passed = build.fcmp_unordered(passes, total, floats(None))
            build.store(build.bitcast(passed, I16), emit.at(out, row))
            return []

        emit.loop(count, [], mark_row)

    return emitted(types.void)(mark)


_plain_over = _marker(_LIFT, ">=")
_plain_under = _marker(_LIFT, "<=")
_over = _marker(FACTORS, ">=")
_under = _marker(FACTORS, "<=")


@emitted(types.int64)
def four_marks(emit: Emitter, marks: Value, row: Value) -> Value:
    """The marks of four rows: bit 16 * row + lane."""
    return emit.load(emit.at(marks, row), I64)


@bare_kernel
def mark_rows(
    products: Singles,
    pitch: int,
    count: int,
    factors: Singles,
    lanes: Singles,
    plain: bool,
    test: int,
    out: NDArray[np.uint16],
) -> None:
    swapped = factors[FACTORS if test == SECOND else _HALF_SQUARE if plain else _SHIFT]
    if plain and test == UNDER:
        _plain_under(products, pitch, count, factors, swapped, lanes, out)
    elif plain:
        _plain_over(products, pitch, count, factors, swapped, lanes, out)
    elif test == UNDER:
        _under(products, pitch, count, factors, swapped, lanes, out)
    else:
        _over(products, pitch, count, factors, swapped, lanes, out)


@inlined
def _factor(value: float, lean: float) -> float:
    """Lean past float32's rounding. Where it could overflow, NaN lets every pair pass."""
    return value + lean * abs(value) if abs(value) < _TOO_LARGE else np.nan


@inlined
def divisible(terms: Terms, under: bool) -> Terms:
    """Give a vector's terms a gain that can be divided by.

    A zero vector has no gain to divide by, and so would let every pair pass. It is coded as if its
    cosines were 1/2 or more. A small gain therefore only raises its upper bounds, which is safe in
    every test but UNDER.
    """
    gain = _LEAST_GAIN if terms.gain == 0 and not under else terms.gain
    return Terms(terms.step, terms.residual, terms.length, terms.half_square, gain, terms.shift)


@inlined
def is_plain(rows: VectorStats) -> bool:
    """Whether every gain is 1 and every shift 0, so that four terms do the work of six."""
    return rows.metric == COSINE and len(rows.penalties) == 0


@inlined
def threshold_factor(
    query: Terms, threshold: float, way: float, stats: VectorStats, plain: bool
) -> float:
    lift = _lift(query, way, stats) if plain else 0.0
    shift = query.shift * (1 - way * stats.margin)
    return _factor((lift + shift - threshold) / (query.gain * query.step), way * _ROUNDING)


@inlined
def _lift(query: Terms, way: float, stats: VectorStats) -> float:
    return 1 - query.half_square + way * (2 * stats.length_error * query.half_square + stats.margin)


@bare_kernel
def fill_lanes(queries: VectorStats, plain: bool, ceilings: Doubles, lanes: Lanes) -> None:
    fill_terms(queries, 0, len(queries.quantisation), lanes.terms, lanes.wanted)
    for place in range(len(queries.quantisation)):
        for test in range(3):
            query = divisible(terms_at(lanes.terms, place), test == UNDER)
            size = query.length + query.residual
            way = -1.0 if test == UNDER else 1.0
            threshold = ceilings[place] if test == UNDER and len(ceilings) else 0.0
            lean = way * _ROUNDING
            factors = lanes.factors[test, place // PANEL, :, place % PANEL]
            factors[THRESHOLD] = threshold_factor(query, threshold, way, queries, plain)
            factors[_HALF_SQUARE] = _factor((way * 2 * queries.length_error - 1) / query.step, lean)
            factors[_RESIDUAL] = _factor(way * size * (1 + _ROUNDING) / query.step, lean)
            factors[_LENGTH] = _factor(way * (query.residual + _ROUNDING * size) / query.step, lean)
            factors[_LIFT] = _factor(_lift(query, way, queries) / query.step, lean)
            factors[_SHIFT] = _factor(-1 / (query.gain * query.step), lean)


@bare_kernel
def fill_row_factors(terms: Doubles, count: int, capped: bool, out: Singles) -> None:
    """Work out the rows' factors for the quick test.

    None is negative, so the queries' factors can do the leaning.
    """
    for place in range(count):
        row = divisible(terms_at(terms, place), capped)
        gained = 1 / (row.step * row.gain)
        scale = gained * row.gain if row.gain > 0 else np.nan
        out[THRESHOLD, place] = _factor(gained, 0.0)
        out[_HALF_SQUARE, place] = _factor(row.half_square * scale, 0.0)
        out[_RESIDUAL, place] = _factor(row.residual * scale, 0.0)
        out[_LENGTH, place] = _factor(row.length * scale, 0.0)
        out[_LIFT, place] = _factor(scale, 0.0)
        out[_SHIFT, place] = _factor(-row.shift * gained, 0.0)


@inlined
def symmetric_factor(row: Terms, threshold: float, stats: VectorStats, plain: bool) -> float:
    """Work out the factor that holds a row's own threshold.

    The row's threshold joins a term whose other factor is negative; this one may be too.
    """
    rest = row.half_square if plain else -row.shift
    slack = (4 * _ROUNDING + 2 * stats.length_error) * (abs(threshold) + rest)
    return _factor((threshold + rest - 2 * slack) / (row.step * row.gain), 0.0)


class Block(NamedTuple):
    """Rows as a screen meets them."""

    stats: VectorStats
    codes: NDArray[np.uint8]  # padded to whole tiles; empty on the float path
    products: Singles  # with the queries, from BLAS; empty on the integer path
    row_slot: int  # if the rows are queries too, the slot of the first; else NOT_SYMMETRIC


class Queries(NamedTuple):
    """A batch as one thread's screen meets it."""

    stats: VectorStats
    first_slot: int
    lanes: Lanes
    segment: int
    panels: NDArray[np.int16]  # their codes, packed
    work: Work


@inlined
def _prepare_strip(block: Block, first: int, count: int, limits: Thresholds, work: Work) -> None:
    rows = block.stats
    fill_terms(rows, first, count, work.terms, work.wanted)
    fill_row_factors(work.terms, count, len(limits.ceilings) > 0, work.factors)
    for place in range(count if block.row_slot >= 0 else 0):
        own = threshold_of(limits, block.row_slot + first + place)
        row = divisible(terms_at(work.terms, place), False)
        work.factors[FACTORS, place] = symmetric_factor(row, own, rows, is_plain(rows))
    work.marks[SECOND, count:] = 0


@inlined
def _follow_thresholds(batch: Queries, panel: int, thresholds: Thresholds, plain: bool) -> None:
    lanes = batch.lanes
    leader = panel * PANEL
    width = len(batch.lanes.wanted)
    for first in range(0, len(lanes.thresholds), width):
        for place in range(leader, min(leader + PANEL, width)):
            now = threshold_of(thresholds, batch.first_slot + first + place)
            if now != lanes.thresholds[first + place]:
                query = divisible(terms_at(lanes.terms, place), False)
                factor = threshold_factor(query, now, 1.0, batch.stats, plain)
                test = SECOND if first else REACHES
                lanes.factors[test, panel, THRESHOLD, place - leader] = factor
                lanes.thresholds[first + place] = now


@bare_kernel
def screen_panels(
    block: Block, batch: Queries, thresholds: Thresholds, hits: Hits, position: int
) -> int:
    """Add a block's hits. Returns the position to go on from once they have room, or -1."""
    rows, codes, given, row_slot = block
    queries, first_slot, lanes, segment, panels, work = batch
    panel_count = lanes.factors.shape[1]
    plain = is_plain(rows)
    capped = len(thresholds.ceilings) > 0
    symmetric = row_slot >= 0
    width = len(lanes.wanted)
    twins = len(lanes.thresholds) > len(lanes.wanted)
    for first in range(position // panel_count * STRIP, len(rows.rows), STRIP):
        count = min(STRIP, len(rows.rows) - first)
        multiplied = -PANELS_AT_ONCE
        _prepare_strip(block, first, count, thresholds, work)
        for panel in range(position % panel_count, panel_count):
            if hits.filled[0] + ROOM_NEEDED > len(hits.pairs):
                return position
            position = position + 1
            leader = panel * PANEL
            used = min(PANEL, width - leader)
            _follow_thresholds(batch, panel, thresholds, plain)
            products = given
            top = first
            left = leader
            if len(codes):
                if panel >= multiplied + PANELS_AT_ONCE:
                    multiplied = panel
                    some = panels[panel : panel + PANELS_AT_ONCE]
                    multiply_panels(codes[first : first + count], segment, some, work.products)
                products = work.products
                top = 0
                left = (panel - multiplied) * PANEL
            corner = products[top, left:]
            pitch = products.shape[1]
            for test in range(3):
                if test == REACHES or (symmetric or twins if test == SECOND else capped):
                    factors = lanes.factors[test, panel]
                    marks = work.marks[test]
                    mark_rows(corner, pitch, count, work.factors, factors, plain, test, marks)

            in_use = ((1 << used) - 1) * _ONE_PER_ROW
            offered = in_use if twins else 0
            for lane in range(used if symmetric else 0):
                offered |= (_ONE_PER_ROW if lanes.wanted[leader + lane] else 0) << lane
            for start in range(0, count, 4):
                bits = four_marks(work.marks, start) & four_marks(work.wanted, start)
                bits = bits & in_use | four_marks(work.marks, SECOND * STRIP + start) & offered
                if not bits:
                    continue
                if capped:
                    over = bits & ~four_marks(work.marks, UNDER * STRIP + start)
                    for lane in range(used if over else 0):
                        hits.above[leader + lane] += count_bits(over & _ONE_PER_ROW << lane)
                    bits ^= over
                while bits:
                    bit = lowest_bit(bits)
                    bits &= bits - 1
                    place = start + (bit >> 4)
                    query = leader + (bit & 15)
                    product = products[top + place, left + (bit & 15)]
                    slot = first_slot + query
                    row = terms_at(work.terms, place)
                    key, error = estimate(product, row, terms_at(lanes.terms, query), rows)
                    high = key + error
                    likely = key - thresholds.caution * error
                    if counted_above(thresholds, hits, slot, query, key - error):
                        continue
                    found = rows.rows[first + place]
                    wanted = work.wanted[place]
                    if high >= threshold_of(thresholds, slot) and wanted:
                        offer(thresholds, hits, slot, found, high, likely)
                    if symmetric:
                        found = queries.rows[query]
                        wanted = lanes.wanted[query]
                        slot = row_slot + first + place
                    elif twins:  # the row's shift is its penalty, which a twin does not take
                        slot = slot + width
                        high = high - row.shift
                        likely = likely - row.shift
                    else:
                        continue
                    if high >= threshold_of(thresholds, slot) and wanted:
                        offer(thresholds, hits, slot, found, high, likely)
    return -1


class FusedRead(NamedTuple):
    descriptor: int
    # For each array: where it starts in the file, the bytes of a row, and its buffer's address.
    arrays: Integers
    refining: int  # how many of the first of them a coarse pass does without
    planes: Planes
    # The next row to screen, and the row to stop at; then the same for the whole scan.
    span: Integers
    members: NDArray[np.uint8]  # a bit for each row that is a candidate; empty if all are
    excluded: Integers  # ascending


@inlined
def load_arrays(read: FusedRead, arrays: Integers, start: int, count: int) -> bool:
    """Read `count` rows of each array into its buffer. False if the file ends early."""
    whole = True
    for array in arrays:
        whole &= read_into(read.descriptor, array[2], count * array[1], array[0] + start * array[1])
    return whole


@inlined
def is_offered(read: FusedRead, row: int) -> bool:
    if len(read.members) and not read.members[row >> 3] >> (row & 7) & 1:
        return False
    low = 0
    high = len(read.excluded)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if read.excluded[middle] < row else (low, middle)
    return bool(low == len(read.excluded) or read.excluded[low] != row)


@bare_kernel
def read_and_screen_panels(
    read: FusedRead, buffers: Block, batch: Queries, thresholds: Thresholds, hits: Hits, at: int
) -> int:
    """Read and screen a span, a piece at a time. Returns as `screen_panels`, or ENDED_EARLY."""
    stats = buffers.stats
    sifts = len(read.members) or len(read.excluded)
    while read.span[0] < read.span[1]:
        start = read.span[0]
        count = min(len(stats.rows), read.span[1] - start)
        for place in range(count):
            stats.rows[place] = start + place
            stats.excluded[place] = 0
        if not load_arrays(read, read.arrays, start, count):
            return ENDED_EARLY
        if read.refining:
            join_planes(read.planes, count, buffers.codes, stats.quantisation)
        for place in range(count if sifts else 0):
            stats.excluded[place] |= not is_offered(read, start + place)
        arrays = stats.quantisation, stats.norms, stats.penalties, stats.excluded
        rest = stats.rows[:count], stats.metric, stats.length_error, stats.margin
        some = VectorStats(*(arrays + rest))
        block = Block(some, buffers.codes, buffers.products, buffers.row_slot)
        at = screen_panels(block, batch, thresholds, hits, at)
        if at >= 0:
            return at
        read.span[0] = start + count
        at = 0
    return -1
