"""The screen: which rows of a block may reach which queries' thresholds.

A strip of rows meets a group of LANES queries one level at a time. After a level, a quick test in
float32, rounded towards passing, strikes off the rows that can reach none of the group's
thresholds. The few pairs that pass after the last level are judged again in float64.

With few queries a block is screened in less time than two threads take to pass the GIL. So the
fused loops read a stretch of the store a piece at a time, into buffers that stay in the processor's
cache, and never return to Python on the way. Mapping the file is up to twice as slow as copying.
"""

from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from fastsim.kernels.bounds import (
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
from fastsim.kernels.llvm import (
    I32,
    Emitter,
    Value,
    emitted,
    larger,
    lowest_bit,
    smaller,
)
from fastsim.kernels.planes import Planes, join_level, use_fine_residuals
from fastsim.kernels.quick_test import (
    OTHER,
    SCALED,
    STRIP,
    Tests,
    fill_factors,
    may_lie_under,
    may_reach,
    may_reach_other,
    multiply_and_sift,
    sift,
)
from fastsim.kernels.reads import ENDED_EARLY, FusedRead, has_claim, is_offered, load_arrays
from fastsim.kernels.thresholds import Hits, Thresholds, counted_above, offer, threshold_of
from fastsim.kernels.tiles import (
    LANES,
    PANEL,
    Packed,
    aligned,
    fill_up,
    segment_of,
)

_SPARE = 2  # lines after those of the tests
# A test that leaves more than this share of the rows is left out for some strips.
_WORTH_TESTING = 0.9
_STRIPS_UNTESTED = 9
_HITS_UNTIL_STALE = 2 * LANES  # after which the lanes' factors follow their risen thresholds
_PIECES_AT_ONCE = 256  # so that Ctrl-C is heard

NOT_SYMMETRIC = -1
ROOM_NEEDED = 2 * STRIP * LANES  # the hits that one strip and group can add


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


def empty_lines(levels: int, columns: int) -> Lines:
    terms = aligned((len(Terms._fields), columns), np.float64)
    of_levels = aligned((2 * levels, columns), np.float32)
    terms[:] = of_levels[:] = 0
    return Lines(terms, np.zeros(columns, np.uint16), of_levels[:levels], of_levels[levels:])


def lines_of(stats: VectorStats, columns: int, balance: float = 1.0) -> Lines:
    """Work out the lines of all these vectors, and fill them up to `columns` with zeros."""
    count = len(stats.quantisation)
    lines = empty_lines(len(stats.scales), columns)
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
    products: Singles  # a line of LANES for each of those
    above: NDArray[np.int32]  # for each lane, the rows that are surely over its ceiling
    untested: NDArray[np.uint8]  # groups x levels: strips until the next test


def working_space(batch: Queries) -> Work:
    (levels, lanes) = batch.lines.reaches.shape
    products = aligned((STRIP, LANES), np.float32)
    of_lanes = aligned((2 * 3, LANES), np.float32)
    products[:] = of_lanes[:] = 0
    return Work(
        empty_lines(levels, STRIP),
        np.zeros(STRIP),
        np.zeros((3, 3, STRIP), np.float32),
        of_lanes.reshape(2, 3, LANES),
        np.zeros(STRIP + PANEL, np.int32),
        np.zeros(STRIP + PANEL, np.int32),
        products,
        np.zeros(LANES, np.int32),
        np.zeros((lanes // LANES, levels), np.uint8),
    )


@emitted(types.void)
def _count_lanes(emit: Emitter, bits: Value, counts: Value) -> None:
    build = emit.ir
    whole = ir.VectorType(I32, LANES)
    flags = build.bitcast(build.trunc(bits, ir.IntType(LANES)), ir.VectorType(ir.IntType(1), LANES))
    emit.store(build.add(emit.load(counts, whole), build.zext(flags, whole)), counts)


@inlined
def is_plain(rows: VectorStats) -> bool:
    """Whether every gain is 1 and every shift 0, so that a need is one addition."""
    return rows.metric == COSINE and len(rows.penalties) == 0


@inlined
def _prepare_strip(
    rows: VectorStats,
    first: int,
    row_slot: int,
    balance: float,
    tests: Tests,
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
    closed = 0
    for place in range(count):
        limits[place] = 0.0 if wanted[place] else np.inf
        closed += wanted[place] == 0
    for place in range(count):
        listed[place] = place
    offered: int = count
    if closed and not tests.symmetric:
        offered = 0
        for place in range(count):
            listed[offered] = place
            offered += wanted[place] != 0
    for test in range(tests.number):
        own = (test == OTHER) & tests.symmetric
        for place in range(count * own):
            limits[place] = threshold_of(thresholds, row_slot + first + place)
        fill_factors(terms, 0, limits, own, test, tests, factors[test])
    for place in range(count * tests.twins):  # a twin does not take the row's penalty
        factors[OTHER, SCALED, place] = 0
    if offered:
        fill_up(listed, offered)
    return offered


@inlined
def _prepare_lanes(
    batch: Queries,
    leader: int,
    tests: Tests,
    thresholds: Thresholds,
    limits: Doubles,
    out: Singles,
) -> None:
    """Work out a group's factors, from its thresholds as they now stand."""
    first_slot, _, places, _, (terms, wanted, _, _), _, _ = batch
    for test in range(tests.number):
        other = test == OTHER
        first = first_slot + other * tests.twins * len(places)
        used = smaller(LANES, len(places) - leader)
        if other & tests.symmetric:
            for lane in range(used):
                limits[lane] = 0.0 if wanted[np.uint64(leader + lane)] else np.inf
        else:
            ceilings = other & tests.capped
            proven = (thresholds.ceilings if ceilings else thresholds.proven)[first:]
            estimated = proven if ceilings else thresholds.estimated[first:]
            for lane in range(used):
                query = np.uint32(places[np.uint64(leader + lane)])
                limits[lane] = larger(proven[query], estimated[query])
        for lane in range(used, LANES):
            limits[lane] = np.inf
        own = not other & tests.symmetric
        fill_factors(terms, leader, limits[:LANES], own, test, tests, out[test])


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
    tests = Tests(*((rows.length_error, rows.margin) + kinds))
    coded = len(codes) > 0
    pitch = 0 if coded else given.shape[1]
    fused = coded & tests.plain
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
            used = smaller(LANES, len(places) - leader)
            listed = offered[:count]
            factors = lines.reaches[0], lane_reaches[0], of_rows, of_lanes
            line = 0
            while line < len(listed):
                _prepare_lanes(batch, leader, tests, thresholds, limits, of_lanes)
                for level in range(0 if line else levels):
                    if joined <= level < len(planes.spans):
                        join_level(
                            planes, level, first, offered[:count] if groups > 1 else listed, codes
                        )
                        joined += 1
                    factors = lines.reaches[level], lane_reaches[level, leader:], of_rows, of_lanes
                    testing = untested[group, level] == 0
                    untested[group, level] -= not testing
                    kept = len(listed)
                    (start, stop, width, _) = packed.levels[level]
                    filled[1] += kept * (stop - start) * coded
                    while coded & (start < stop):
                        steps = lines.steps[level]
                        panel = leader // PANEL
                        segment = segment_of(of_strip, steps, listed, packed, level, panel, start)
                        start += width
                        number = (1 + twice) * (fused & testing & (start >= stop))
                        kept = multiply_and_sift(segment, products, factors, live, number)
                    if testing & (not fused):
                        kept = sift((listed, kept, corner, pitch), products, factors, live, twice)
                    if testing & (kept > _WORTH_TESTING * len(listed)) & (level + 1 < levels):
                        untested[group, level] = _STRIPS_UNTESTED
                    listed = live[:kept]
                    if not kept:
                        break
                    fill_up(live, kept)

                # Any rows that are left have passed the last level, whose factors these are.
                stale = filled[0] + _HITS_UNTIL_STALE
                while line < len(listed) and filled[0] < stale:
                    place = listed[line]
                    pair = products[line], factors, place
                    bits = may_reach(*pair) | (may_reach_other(*pair) if twice else 0)
                    bits &= (1 << used) - 1
                    if capped:
                        over = bits & ~may_lie_under(*pair)
                        _count_lanes(over, above)
                        bits ^= over
                    marked = rows, first, row_slot, products[line], place, bits, leader
                    _judge(*(marked + (batch, lines, thresholds, hits)))
                    line += 1
            for lane in range(used * capped):
                hits.above[places[leader + lane]] += above[lane]
                above[lane] = 0
        resumed = 0
    return -1


@inlined
def _read_piece(read: FusedRead, start: int, count: int, stats: VectorStats) -> bool:
    for place in range(count):
        stats.rows[place] = start + place
    for place in range(count):
        stats.excluded[place] = 0
    whole = load_arrays(read.descriptor, read.arrays, start, count)
    if len(read.planes.spans):
        use_fine_residuals(read.planes, count, stats.quantisation)
    for place in range(count if len(read.members) or len(read.excluded) else 0):
        stats.excluded[place] |= not is_offered(read.members, read.excluded, start + place)
    return whole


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

    Threads may share `read.span`, and take pieces from it. With no arrays to read, the buffers are
    the block. So one compiled screen serves both cases.
    """
    if not len(read.arrays):
        return screen_panels(buffers, batch, work, thresholds, hits, at)
    stats = buffers.stats
    for _ in range(_PIECES_AT_ONCE):
        if not has_claim(read, read.span[3]):
            return -1
        start = read.claimed[0]
        count = smaller(len(stats.rows), read.claimed[1] - start)
        if not at and not _read_piece(read, start, count, stats):
            return ENDED_EARLY
        arrays = stats.quantisation, stats.scales, stats.norms, stats.penalties, stats.excluded
        rest = stats.rows[:count], stats.metric, stats.length_error, stats.margin
        some = VectorStats(*(arrays + rest))
        block = Block(some, read.planes, buffers.codes, buffers.products, buffers.row_slot)
        at = screen_panels(block, batch, work, thresholds, hits, at)
        if at >= 0:
            return at
        read.claimed[0] = start + count
        at = 0
    return 0
