"""The screen: which rows of a block may reach which queries' thresholds.

A strip of rows meets a group of LANES queries one level at a time. After a level, a quick test in
float32, rounded towards passing, strikes off the rows that can reach none of the group's
thresholds. The few pairs that pass after the last level are judged again in float64.

Divided by both gains, `estimate + error >= threshold` reads `product + reach * reach >= need`. Each
side has three factors, and need = added + added + scaled * inverse + inverse * scaled.

With few queries a block is screened in less time than two threads take to pass the GIL. So the
fused loops read a stretch of the store a piece at a time, into buffers that stay in the processor's
cache, and never return to Python on the way. Mapping the file is up to twice as slow as copying.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from fastsim.kernels.bounds import (
    ROUNDING,
    Singles,
    Terms,
    VectorStats,
    estimate,
    fill_levels,
    fill_terms,
    terms_at,
)
from fastsim.kernels.exact import COSINE, Doubles, Integers
from fastsim.kernels.jit import bare_kernel, inlined
from fastsim.kernels.llvm import F32, I32, I64, Emitter, Value, emitted, lowest_bit, smaller
from fastsim.kernels.planes import Planes, join_level, use_fine_residuals
from fastsim.kernels.reads import read_into
from fastsim.kernels.thresholds import Hits, Thresholds, counted_above, offer, threshold_of
from fastsim.kernels.tiles import (
    LANES,
    PANEL,
    Packed,
    aligned,
    fill_up,
    multiply_level,
)

STRIP = 192  # rows that meet every group while they are in cache
# The tests: may reach the query's threshold; and one other. That is whether the pair may reach the
# row's own threshold, or that of the query's twin, or may lie under the query's ceiling.
_REACHES, _OTHER, _SPARE = range(3)
_ADDED, _SCALED, _INVERSE = range(3)

_TOO_LARGE = 1e18
_LEAST_GAIN = 2.0**-24
# A test that leaves more than this share of the rows is left out for some strips.
_WORTH_TESTING = 0.8
_STRIPS_UNTESTED = 9

NOT_SYMMETRIC = -1
ROOM_NEEDED = 2 * STRIP * LANES  # the hits that one strip and group can add

ENDED_EARLY = -2

_FLOATS = ir.VectorType(F32, LANES)
_BITS = ir.IntType(LANES)


class Lines(NamedTuple):
    """What a screen needs to know of some vectors, with a column for each."""

    terms: Doubles  # a line for each field of Terms
    wanted: NDArray[np.uint16]  # all ones for a candidate
    steps: Singles  # a line for each level
    reaches: Singles


@bare_kernel
def _fill_lines(
    stats: VectorStats, first: int, count: int, balance: float, lines: Lines, spare: Singles
) -> None:
    terms, wanted, steps, reaches = lines
    fill_terms(stats, first, count, terms, wanted)
    fill_levels(stats, first, count, terms, balance, steps, reaches, spare)


def lines_of(stats: VectorStats, columns: int, balance: float = 1.0) -> Lines:
    """Work out the lines of all these vectors, and fill them up to `columns` with zeros."""
    count = len(stats.quantisation)
    terms = np.zeros((len(Terms._fields), columns))
    of_levels = np.zeros((2, len(stats.scales), columns), np.float32)
    lines = Lines(terms, np.empty(columns, np.uint16), *of_levels)
    _fill_lines(stats, 0, count, balance, lines, np.empty((3, count), np.float32))
    return lines


class Block(NamedTuple):
    """Rows as a screen meets them."""

    stats: VectorStats
    planes: Planes
    codes: NDArray[np.uint8]  # room to join a strip's planes, if there are any; empty for BLAS
    products: Singles  # with the queries, from BLAS, and LANES spare; empty on the integer path
    row_slot: int  # if the rows are queries too, the slot of the first; else NOT_SYMMETRIC


class Queries(NamedTuple):
    """A batch as the screen meets it, a query in each lane."""

    first_slot: int
    twins: bool  # whether each has a second slot, a batch's width after its own
    places: NDArray[np.int32]  # each lane's query
    rows: Integers  # each query's own, in a symmetric scan
    lines: Lines  # filled up to whole groups
    balance: float  # of the reaches
    packed: Packed


class Work(NamedTuple):
    """One thread's working space for a batch."""

    lines: Lines  # of a strip
    limits: Doubles
    of_rows: Singles  # the tests and a spare x 3 factors x STRIP
    of_lanes: Singles  # tests x 3 factors x LANES
    offered: NDArray[np.int32]  # the strip's rows that are multiplied at all
    live: NDArray[np.int32]  # those that have passed so far
    products: Singles  # STRIP x LANES
    above: NDArray[np.int32]  # for each lane, the rows that are surely over its ceiling
    untested: NDArray[np.uint8]  # groups x levels: strips until the next test


def working_space(batch: Queries) -> Work:
    (levels, lanes) = batch.lines.reaches.shape
    terms = aligned((len(Terms._fields), STRIP), np.float64)
    products = aligned((STRIP, LANES), np.float32)
    products[:] = 0
    of_levels = (aligned((levels, STRIP), np.float32) for _ in range(2))
    return Work(
        Lines(terms, np.zeros(STRIP, np.uint16), *of_levels),
        np.zeros(STRIP),
        np.zeros((3, 3, STRIP), np.float32),
        np.zeros((2, 3, LANES), np.float32),
        np.zeros(STRIP + PANEL, np.int32),
        np.zeros(STRIP + PANEL, np.int32),
        products,
        np.zeros(LANES, np.int32),
        np.zeros((lanes // LANES, levels), np.uint8),
    )


def _lane_factors(emit: Emitter, of_lanes: Value, test: int) -> list[Value]:
    return [emit.load(emit.at(of_lanes, (3 * test + i) * LANES), _FLOATS) for i in range(3)]


def _meets_need(
    emit: Emitter, most: Value, of_row: Value, of_lanes: list[Value], plain: bool
) -> Value:
    """Test one row against every lane. NaN passes."""

    def factor(which: int) -> Value:
        return emit.splat(emit.ir.load(emit.at(of_row, which * STRIP)), LANES)

    need = emit.ir.fadd(factor(_ADDED), of_lanes[_ADDED])
    if not plain:
        need = emit.fused(factor(_SCALED), of_lanes[_INVERSE], need)
        need = emit.fused(factor(_INVERSE), of_lanes[_SCALED], need)
    return emit.ir.fcmp_unordered(">=", most, need)


@emitted(types.int64)
def _sift(
    emit: Emitter,
    products: Value,
    pitch: Value,
    reaches: Value,
    lane_reaches: Value,
    of_rows: Value,
    of_lanes: Value,
    listed: Value,
    count: Value,
    live: Value,
    plain: Value,
    twice: Value,
) -> Value:
    """Copy to `live` the listed rows that pass for any lane, and count them."""
    build = emit.ir

    def sift_all(plain: bool, tests: int) -> Value:
        lanes = [_lane_factors(emit, of_lanes, test) for test in range(tests)]
        lane_reach = emit.load(lane_reaches, _FLOATS)

        def sift_row(number: Value, kept: list[Value]) -> list[Value]:
            entry = build.load(emit.at(listed, number))
            row = build.zext(entry, I64)
            reach = emit.splat(build.load(emit.at(reaches, row)), LANES)
            product = emit.load(emit.at(products, build.mul(pitch, row)), _FLOATS)
            most = emit.fused(reach, lane_reach, product)
            passed = [
                _meets_need(emit, most, emit.at(of_rows, row, 3 * test * STRIP), lanes[test], plain)
                for test in range(tests)
            ]
            bits = build.bitcast(build.or_(passed[0], passed[-1]), _BITS)
            build.store(entry, emit.at(live, kept[0]))
            return [build.add(kept[0], build.zext(build.icmp_unsigned("!=", bits, _BITS(0)), I64))]

        return emit.loop(count, [I64(0)], sift_row)[0]

    def by_tests(plain: bool) -> Value:
        return emit.either(twice, lambda both: sift_all(plain, 1 + both))

    return emit.either(plain, by_tests)


def _marker(test: int, way: int) -> Callable[..., int]:
    """Make a test of one row, which gives a bit for each lane that passes."""

    def mark(
        emit: Emitter,
        products: Value,
        reach: Value,
        lane_reaches: Value,
        of_rows: Value,
        of_lanes: Value,
        row: Value,
    ) -> Value:
        build = emit.ir
        product = emit.load(products, _FLOATS)
        product = product if way > 0 else build.fneg(product)
        most = emit.fused(emit.splat(reach, LANES), emit.load(lane_reaches, _FLOATS), product)
        of_row = emit.at(of_rows, row, 3 * test * STRIP)
        passed = _meets_need(emit, most, of_row, _lane_factors(emit, of_lanes, test), False)
        return build.zext(build.bitcast(passed, _BITS), I64)

    return emitted(types.int64)(mark)


_may_reach = _marker(_REACHES, 1)
_may_reach_other = _marker(_OTHER, 1)
_may_lie_under = _marker(_OTHER, -1)


@emitted(types.void)
def _count_lanes(emit: Emitter, bits: Value, counts: Value) -> None:
    build = emit.ir
    whole = ir.VectorType(I32, LANES)
    flags = build.bitcast(build.trunc(bits, _BITS), ir.VectorType(ir.IntType(1), LANES))
    emit.store(build.add(emit.load(counts, whole), build.zext(flags, whole)), counts)


@inlined
def is_plain(rows: VectorStats) -> bool:
    """Whether every gain is 1 and every shift 0, so that a need is one addition."""
    return rows.metric == COSINE and len(rows.penalties) == 0


class _Tests(NamedTuple):
    """What kind of screen it is."""

    length_error: float
    margin: float
    plain: bool
    symmetric: bool
    twins: bool
    capped: bool
    number: int


@inlined
def _lowered(value: float) -> float:
    """Lean past float32's rounding."""
    return value * (1 - ROUNDING if value > 0 else 1 + ROUNDING)


@bare_kernel
def _fill_factors(
    terms: Doubles,
    first: int,
    limits: Doubles,
    own: bool,
    test: int,
    tests: _Tests,
    out: Singles,
) -> None:
    """Work out one side's factors for a test.

    If the thresholds are this side's `own`, they are its `limits`. The other side's are zero. No
    pair passes whose limit is infinite on either side.
    """
    length_error, margin, plain, _, _, capped, _ = tests
    way = -1.0 if (test == _OTHER) & capped else 1.0  # over or under
    halves = terms[2, first:]
    gains = terms[3, first:]
    shifts = terms[4, first:]
    added = out[_ADDED]
    of_half = way - 2 * length_error
    lift = way + margin if own else 0.0
    if plain:
        for i in range(len(limits)):
            added[i] = _lowered(of_half * halves[i] - lift + way * limits[i])
        return
    for i in range(len(limits)):
        closed = way * limits[i] == np.inf
        # A zero vector is coded as if its cosines were 1/2 or more. A small gain in place of none
        # therefore only raises its upper bounds.
        inverse = 1 / (_LEAST_GAIN if gains[i] == 0 and way > 0 else gains[i])
        scaled = _lowered((way * limits[i] - (way - margin) * shifts[i]) * inverse)
        # Where float32 could overflow, NaN lets every pair pass.
        small = (abs(scaled) < _TOO_LARGE) & (inverse < _TOO_LARGE)
        added[i] = np.inf if closed else _lowered(of_half * halves[i] - lift) if small else np.nan
        out[_SCALED, i] = scaled if small else 0.0
        out[_INVERSE, i] = inverse if small else 0.0


@inlined
def _prepare_strip(
    rows: VectorStats,
    first: int,
    row_slot: int,
    balance: float,
    tests: _Tests,
    thresholds: Thresholds,
    work: Work,
) -> int:
    """Work out the rows' lines and factors. Returns how many are offered."""
    terms, wanted, _, _ = work.lines
    factors = work.of_rows
    listed = work.offered
    count = smaller(STRIP, len(rows.rows) - first)
    limits = work.limits[:count]
    _fill_lines(rows, first, count, balance, work.lines, factors[_SPARE])
    offered = 0
    for place in range(count):
        limits[place] = 0.0 if wanted[place] else np.inf
        listed[offered] = place
        offered += tests.symmetric | (wanted[place] != 0)
    for test in range(tests.number):
        own = (test == _OTHER) & tests.symmetric
        for place in range(count * own):
            limits[place] = threshold_of(thresholds, row_slot + first + place)
        _fill_factors(terms, 0, limits, own, test, tests, factors[test])
    for place in range(count * tests.twins):  # a twin does not take the row's penalty
        factors[_OTHER, _SCALED, place] = 0
    if offered:
        fill_up(listed, offered)
    return offered


@inlined
def _prepare_lanes(
    batch: Queries,
    leader: int,
    tests: _Tests,
    thresholds: Thresholds,
    limits: Doubles,
    out: Singles,
) -> None:
    """Work out a group's factors, from its thresholds as they now stand."""
    first_slot, _, places, _, (terms, wanted, _, _), _, _ = batch
    for test in range(tests.number):
        other = test == _OTHER
        first = first_slot + other * tests.twins * len(places)
        for lane in range(LANES):
            at: Any = np.uint64(leader + lane)
            if leader + lane >= len(places):
                limits[lane] = np.inf
            elif other & tests.symmetric:
                limits[lane] = 0.0 if wanted[at] else np.inf
            elif other & tests.capped:
                limits[lane] = thresholds.ceilings[first + places[at]]
            else:
                limits[lane] = threshold_of(thresholds, first + places[at])
        own = not other & tests.symmetric
        _fill_factors(terms, leader, limits[:LANES], own, test, tests, out[test])


@inlined
def _judge(
    rows: VectorStats,
    first: int,
    row_slot: int,
    products: Singles,
    place: int,
    bits: int,
    leader: int,
    batch: Queries,
    lines: Lines,
    thresholds: Thresholds,
    hits: Hits,
) -> None:
    """Judge in float64 one row's pairs that have passed the quick test, and keep the hits."""
    first_slot, twins, places, own_rows, (terms, lanes_wanted, _, _), _, _ = batch
    symmetric = row_slot >= 0
    row = terms_at(lines.terms, place)
    while bits:
        lane = lowest_bit(bits)
        bits &= bits - 1
        query = places[leader + lane]
        slot = first_slot + query
        key, error = estimate(products[lane], row, terms_at(terms, leader + lane), rows)
        if counted_above(thresholds, hits, slot, query, key - error):
            continue
        high = key + error
        likely = key - thresholds.caution * error
        found = rows.rows[first + place]
        wanted = lines.wanted[place]
        for _ in range(1 + (symmetric | twins)):
            if high >= threshold_of(thresholds, slot) and wanted:
                offer(thresholds, hits, slot, found, high, likely)
            if symmetric:
                found = own_rows[query]
                wanted = lanes_wanted[leader + lane]
                slot = row_slot + first + place
            else:  # the row's shift is its penalty, which a twin does not take
                slot = slot + len(places)
                high = high - row.shift
                likely = likely - row.shift


@bare_kernel
def screen_panels(
    block: Block, batch: Queries, work: Work, thresholds: Thresholds, hits: Hits, position: int
) -> int:
    """Add a block's hits. Returns the position to go on from once they have room, or -1."""
    rows, planes, codes, given, row_slot = block
    _, twins, places, _, (_, _, _, lane_reaches), balance, packed = batch
    lines, limits, of_rows, of_lanes, offered, live, products, above, untested = work
    groups = len(untested)
    levels = len(lane_reaches)
    symmetric = row_slot >= 0
    capped = (len(thresholds.ceilings) > 0) & (not symmetric)
    twice = symmetric | twins
    kinds = is_plain(rows), symmetric, twins, capped, 1 + (twice | capped)
    tests = _Tests(*((rows.length_error, rows.margin) + kinds))
    coded = len(codes) > 0
    pitch = LANES if coded else given.shape[1]
    filled = hits.filled
    (strip, resumed) = divmod(position, groups)
    for first in range(strip * STRIP, len(rows.rows), STRIP):
        count = _prepare_strip(rows, first, row_slot, balance, tests, thresholds, work)
        of_strip = codes[0 if len(planes.spans) else first :]
        joined = 0
        for group in range(resumed, groups if count else 0):
            if filled[0] + ROOM_NEEDED > len(hits.pairs):
                return first // STRIP * groups + group
            leader = group * LANES
            corner = products[0, 0:] if coded else given[first, leader:]
            _prepare_lanes(batch, leader, tests, thresholds, limits, of_lanes)

            listed = offered[:count]
            for level in range(levels):
                if joined <= level < len(planes.spans):
                    join_level(
                        planes, level, first, offered[:count] if groups > 1 else listed, codes
                    )
                    joined += 1
                if coded:
                    steps = lines.steps[level]
                    panel = leader // PANEL
                    multiply_level(of_strip, steps, listed, packed, level, panel, corner, pitch)
                    filled[1] += len(listed) * (packed.levels[level, 1] - packed.levels[level, 0])
                if untested[group, level]:
                    untested[group, level] -= 1
                    continue
                factors = lines.reaches[level], lane_reaches[level, leader:], of_rows, of_lanes
                kept = _sift(
                    *((corner, pitch) + factors + (listed, len(listed), live, tests.plain, twice))
                )
                if kept > _WORTH_TESTING * len(listed) and level + 1 < levels:
                    untested[group, level] = _STRIPS_UNTESTED
                listed = live[:kept]
                if not kept:
                    break
                fill_up(live, kept)

            used = smaller(LANES, len(places) - leader)
            for place in listed:
                of_row = products[place, 0:] if coded else given[first + place, leader:]
                reaches = lines.reaches[levels - 1, place], lane_reaches[levels - 1, leader:]
                pair = (of_row,) + reaches + (of_rows, of_lanes, place)
                bits = _may_reach(*pair) | (_may_reach_other(*pair) if twice else 0)
                bits &= (1 << used) - 1
                if capped:
                    over = bits & ~_may_lie_under(*pair)
                    _count_lanes(over, above)
                    bits ^= over
                _judge(
                    rows,
                    first,
                    row_slot,
                    of_row,
                    place,
                    bits,
                    leader,
                    batch,
                    lines,
                    thresholds,
                    hits,
                )
            for lane in range(used * capped):
                hits.above[places[leader + lane]] += above[lane]
                above[lane] = 0
        resumed = 0
    return -1


class FusedRead(NamedTuple):
    descriptor: int
    # For each array: where it starts in the file, the bytes of a row, and its buffer's address.
    # First comes each level of the high plane, with its scales if there are several levels, and
    # then the two arrays that a coarse pass does without.
    arrays: Integers
    planes: Planes
    # The next row to screen, and the row to stop at; then the same for the whole scan.
    span: Integers
    members: NDArray[np.uint8]  # a bit for each row that is a candidate; empty if all are
    excluded: Integers  # ascending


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


@bare_kernel
def read_and_screen_panels(
    read: FusedRead,
    buffers: Block,
    batch: Queries,
    work: Work,
    thresholds: Thresholds,
    hits: Hits,
    at: int,
) -> int:
    """Read and screen a span, a piece at a time. Returns as `screen_panels`, or ENDED_EARLY.

    With no arrays to read, the buffers are the block. So one compiled screen serves both cases.
    """
    if not len(read.arrays):
        return screen_panels(buffers, batch, work, thresholds, hits, at)
    stats = buffers.stats
    sifts = len(read.members) or len(read.excluded)
    while read.span[0] < read.span[1]:
        start = read.span[0]
        count = smaller(len(stats.rows), read.span[1] - start)
        for place in range(count):
            stats.rows[place] = start + place
            stats.excluded[place] = 0
        if not load_arrays(read.descriptor, read.arrays, start, count):
            return ENDED_EARLY
        if len(read.planes.spans):
            use_fine_residuals(read.planes, count, stats.quantisation)
        for place in range(count if sifts else 0):
            stats.excluded[place] |= not is_offered(read.members, read.excluded, start + place)
        arrays = stats.quantisation, stats.scales, stats.norms, stats.penalties, stats.excluded
        rest = stats.rows[:count], stats.metric, stats.length_error, stats.margin
        some = VectorStats(*(arrays + rest))
        block = Block(some, read.planes, buffers.codes, buffers.products, buffers.row_slot)
        at = screen_panels(block, batch, work, thresholds, hits, at)
        if at >= 0:
            return at
        read.span[0] = start + count
        at = 0
    return -1
