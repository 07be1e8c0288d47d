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
    Lines,
    Singles,
    Terms,
    VectorStats,
    estimate,
    fill_levels,
    fill_terms,
    terms_at,
)
from fastsim.kernels.exact import COSINE, Doubles, Integers
from fastsim.kernels.jit import bare_kernel, inlined, variable
from fastsim.kernels.llvm import F32, I32, I64, Emitter, Value, emitted, lowest_bit
from fastsim.kernels.planes import Planes, join_planes
from fastsim.kernels.reads import read_into
from fastsim.kernels.thresholds import Hits, Thresholds, counted_above, offer, threshold_of
from fastsim.kernels.tiles import (
    LANES,
    PANEL,
    PANELS_AT_ONCE,
    Packed,
    aligned,
    fill_up,
    multiply_level,
)

STRIP = 192  # rows that meet every group while they are in cache
# The tests: may reach the query's threshold; and one other. That is whether the pair may reach the
# row's own threshold, or that of the query's twin, or may lie under the query's ceiling.
_REACHES, _OTHER = range(2)
_ADDED, _SCALED, _INVERSE = range(3)

_FIRST = variable(0)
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


class Block(NamedTuple):
    """Rows as a screen meets them."""

    stats: VectorStats
    codes: NDArray[np.uint8]  # empty on the float path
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
    of_rows: Singles  # tests x 3 factors x STRIP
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
        np.zeros((2, 3, STRIP), np.float32),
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


def _sifter(plain: bool, tests: int) -> Callable[..., int]:
    """Make a loop that copies to `live` the listed rows that pass for any lane, and counts them."""

    def sift(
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
    ) -> Value:
        build = emit.ir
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

    return emitted(types.int64)(sift)


_sift_plain, _sift_plain_twice = (_sifter(True, tests) for tests in (1, 2))
_sift, _sift_twice = (_sifter(False, tests) for tests in (1, 2))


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


@inlined
def _lowered(value: float) -> float:
    """Lean past float32's rounding."""
    return value * (1 - ROUNDING if value > 0 else 1 + ROUNDING)


@bare_kernel
def fill_factors(
    terms: Doubles,
    first: int,
    limits: Doubles,
    own: bool,
    way: float,
    errors: tuple[float, float, bool],
    out: Singles,
) -> None:
    """Work out one side's factors for a test, whose `way` is 1 for over and -1 for under.

    If the thresholds are this side's `own`, they are its `limits`. The other side's are zero. No
    pair passes whose limit is infinite on either side. `errors` ends in whether the test is plain.
    """
    length_error, margin, plain = errors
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
    block: Block, first: int, count: int, batch: Queries, thresholds: Thresholds, work: Work
) -> int:
    """Work out the rows' lines and factors. Returns how many are offered."""
    rows = block.stats
    terms, wanted, steps, reaches = work.lines
    errors = rows.length_error, rows.margin, is_plain(rows)
    symmetric = block.row_slot >= 0
    capped = len(thresholds.ceilings) > 0 and not symmetric
    fill_terms(rows, first, count, terms, wanted)
    fill_levels(rows, first, count, terms, batch.balance, steps, reaches)
    limits = work.limits[:count]
    offered = 0
    for place in range(count):
        limits[place] = 0.0 if wanted[place] else np.inf
        work.offered[offered] = place
        offered += symmetric | (wanted[place] != 0)
    for test in range(1 + (symmetric or capped or batch.twins)):
        own = test == _OTHER and symmetric
        for place in range(count if own else 0):
            limits[place] = threshold_of(thresholds, block.row_slot + first + place)
        way = -1.0 if test == _OTHER and capped else 1.0
        fill_factors(terms, _FIRST, limits, own, way, errors, work.of_rows[test])
    for place in range(count if batch.twins else 0):  # a twin does not take the row's penalty
        work.of_rows[_OTHER, _SCALED, place] = 0
    if offered:
        fill_up(work.offered, offered)
    return offered


@inlined
def _prepare_lanes(
    block: Block, leader: int, batch: Queries, thresholds: Thresholds, work: Work
) -> None:
    """Work out a group's factors, from its thresholds as they now stand."""
    rows = block.stats
    errors = rows.length_error, rows.margin, is_plain(rows)
    symmetric = block.row_slot >= 0
    capped = len(thresholds.ceilings) > 0 and not symmetric
    places = batch.places[leader : leader + LANES]
    limits = work.limits[:LANES]
    for test in range(1 + (symmetric or capped or batch.twins)):
        own = test == _REACHES or not symmetric
        under = test == _OTHER and capped
        first = batch.first_slot + test * batch.twins * len(batch.places)
        for lane in range(len(places)):
            slot: Any = np.uint64(first + places[lane])
            if own:
                limits[lane] = (
                    thresholds.ceilings[slot] if under else threshold_of(thresholds, slot)
                )
            else:
                limits[lane] = 0.0 if batch.lines.wanted[leader + lane] else np.inf
        for lane in range(len(places), LANES):
            limits[lane] = np.inf
        way = -1.0 if under else 1.0
        fill_factors(batch.lines.terms, leader, limits, own, way, errors, work.of_lanes[test])


@inlined
def _outlast_levels(
    block: Block, first: int, offered: int, group: int, batch: Queries, work: Work
) -> int:
    """Leave in `work.live` the rows that pass after every level, and return how many they are."""
    plain = is_plain(block.stats)
    twice = block.row_slot >= 0 or batch.twins
    coded = len(block.codes) > 0
    products = work.products if coded else block.products
    corner = products[0, 0:] if coded else products[first, group * LANES :]
    pitch = products.shape[1]
    listed = work.offered[:offered]
    untested = work.untested[group]
    panel = group * PANELS_AT_ONCE
    for level in range(len(untested)):
        if coded:
            codes = block.codes[first:]
            steps = work.lines.steps[level]
            multiply_level(codes, steps, listed, batch.packed, level, panel, corner, pitch)
        if untested[level]:
            untested[level] -= 1
            continue
        reaches = work.lines.reaches[level], batch.lines.reaches[level, group * LANES :]
        factors = work.of_rows, work.of_lanes
        given = (corner, pitch) + reaches + factors + (listed, len(listed), work.live)
        if plain:
            kept = _sift_plain_twice(*given) if twice else _sift_plain(*given)
        else:
            kept = _sift_twice(*given) if twice else _sift(*given)
        if not kept:
            return 0
        if kept > _WORTH_TESTING * len(listed) and level + 1 < len(untested):
            untested[level] = _STRIPS_UNTESTED
        fill_up(work.live, kept)
        listed = work.live[:kept]
    return len(listed)


@inlined
def _judge(
    block: Block,
    first: int,
    live: int,
    leader: int,
    batch: Queries,
    thresholds: Thresholds,
    hits: Hits,
    work: Work,
) -> None:
    """Judge in float64 the live rows' pairs that pass the quick test, and keep the hits."""
    rows = block.stats
    symmetric = block.row_slot >= 0
    capped = len(thresholds.ceilings) > 0 and not symmetric
    used = min(LANES, len(batch.places) - leader)
    last = len(work.lines.reaches) - 1
    lane_reaches = batch.lines.reaches[last, leader:]
    for place in work.live[:live]:
        if len(block.codes):
            products = work.products[place, 0:]
        else:
            products = block.products[first + place, leader:]
        reach = work.lines.reaches[last, place]
        given = products, reach, lane_reaches, work.of_rows, work.of_lanes, place
        bits = _may_reach(*given)
        if symmetric or batch.twins:
            bits |= _may_reach_other(*given)
        bits &= (1 << used) - 1
        if capped:
            over = bits & ~_may_lie_under(*given)
            _count_lanes(over, work.above)
            bits ^= over
        row = terms_at(work.lines.terms, place)
        while bits:
            lane = lowest_bit(bits)
            bits &= bits - 1
            query = batch.places[leader + lane]
            slot = batch.first_slot + query
            asked = terms_at(batch.lines.terms, leader + lane)
            key, error = estimate(products[lane], row, asked, rows)
            if counted_above(thresholds, hits, slot, query, key - error):
                continue
            high = key + error
            likely = key - thresholds.caution * error
            found = rows.rows[first + place]
            wanted = work.lines.wanted[place]
            for _ in range(1 + (symmetric or batch.twins)):
                if high >= threshold_of(thresholds, slot) and wanted:
                    offer(thresholds, hits, slot, found, high, likely)
                if symmetric:
                    found = batch.rows[query]
                    wanted = batch.lines.wanted[leader + lane]
                    slot = block.row_slot + first + place
                else:  # the row's shift is its penalty, which a twin does not take
                    slot = slot + len(batch.places)
                    high = high - row.shift
                    likely = likely - row.shift
    for lane in range(used if capped else 0):
        hits.above[batch.places[leader + lane]] += work.above[lane]
        work.above[lane] = 0


@bare_kernel
def screen_panels(
    block: Block, batch: Queries, work: Work, thresholds: Thresholds, hits: Hits, position: int
) -> int:
    """Add a block's hits. Returns the position to go on from once they have room, or -1."""
    size = len(block.stats.rows)
    groups = len(work.untested)
    for first in range(position // groups * STRIP, size, STRIP):
        offered = _prepare_strip(block, first, min(STRIP, size - first), batch, thresholds, work)
        for group in range(position % groups, groups if offered else 0):
            if hits.filled[0] + ROOM_NEEDED > len(hits.pairs):
                return first // STRIP * groups + group
            _prepare_lanes(block, group * LANES, batch, thresholds, work)
            live = _outlast_levels(block, first, offered, group, batch, work)
            if live:
                _judge(block, first, live, group * LANES, batch, thresholds, hits, work)
        position = 0
    return -1


class FusedRead(NamedTuple):
    descriptor: int
    # For each array: where it starts in the file, the bytes of a row, and its buffer's address.
    # First come the levels of the high plane, and then the two that a coarse pass does without.
    arrays: Integers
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
    read: FusedRead,
    buffers: Block,
    batch: Queries,
    work: Work,
    thresholds: Thresholds,
    hits: Hits,
    at: int,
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
        if len(read.planes.spans):
            join_planes(read.planes, count, buffers.codes, stats.quantisation)
        for place in range(count if sifts else 0):
            stats.excluded[place] |= not is_offered(read, start + place)
        arrays = stats.quantisation, stats.scales, stats.norms, stats.penalties, stats.excluded
        rest = stats.rows[:count], stats.metric, stats.length_error, stats.margin
        some = VectorStats(*(arrays + rest))
        block = Block(some, buffers.codes, buffers.products, buffers.row_slot)
        at = screen_panels(block, batch, work, thresholds, hits, at)
        if at >= 0:
            return at
        read.span[0] = start + count
        at = 0
    return -1
