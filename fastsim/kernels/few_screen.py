"""The screen for so few queries that reading the codes is nearly all the work.

It reads a piece's high plane a level at a time, and stops once the bound leaves few enough rows. It
reads the low plane only if all of the high one leaves too many: so the choice follows k, the metric
and the data. A bunch of rows that has none left in the running is not multiplied again.
"""

import math
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from fastsim.kernels.bounds import (
    ROUNDING,
    TAIL_UNIT,
    Singles,
    VectorStats,
    has_score,
    lowered,
    row_terms,
)
from fastsim.kernels.exact import COSINE
from fastsim.kernels.few_queries import DRIFT, FewQueries, Head, estimate_row, head_of
from fastsim.kernels.jit import bare_kernel, inlined
from fastsim.kernels.llvm import (
    F32,
    I16,
    I64,
    Emitter,
    Value,
    emitted,
    lowest_bit,
    smaller,
)
from fastsim.kernels.planes import use_fine_residuals
from fastsim.kernels.reads import ENDED_EARLY, FusedRead, has_claim, is_offered, load_arrays
from fastsim.kernels.row_products import BUNCH, multiply_rows, scales_at
from fastsim.kernels.thresholds import Hits, Thresholds, counted_above, offer, threshold_of
from fastsim.kernels.tiles import FLOATS

_PIECES_AT_ONCE = 128  # so that Ctrl-C is heard
_RESCORING_BYTES = 20_000  # of the low plane, which take as long as a scattered read of one vector
# The share of the tails' bound that is taken off an estimate, at k=1. Their errors even out with k.
_TAIL_CAUTION = 0.3
_WORTH_TESTING = 0.6  # a test that leaves more of the rows is left out for a few pieces
_EARLY = 0.1  # of a scan
_PIECES_UNTESTED = 4
_WORTH_MARKING_AGAIN = 32  # marked rows that a risen threshold has dropped


class Piece(NamedTuple):
    """One thread's buffers. All but the stats have a line for each query."""

    stats: VectorStats
    products: Singles  # for each row, as `multiply_rows` gives them
    needs: Singles  # the least cosine by which each row reaches the threshold
    bunches: NDArray[np.int32]  # the first row of each that is still in the running
    marks: NDArray[np.uint16]  # for each of those, a bit for each row that is
    left: NDArray[np.int64]  # how many such bunches there are


@emitted(types.UniTuple(types.int64, 2))
def _mark_bunches(
    emit: Emitter, rows: list[Value], lists: list[Value], factors: list[Value], plain: Value
) -> Value:
    """Mark rows in float32, and close up the list. Gives how many bunches and rows are left."""
    build = emit.ir
    (quantisation, scales, products, needs) = rows
    (bunches, marks, count) = lists
    of_residual, of_length, of_tail, of_square, lift = (
        emit.splat(build.fptrunc(factor, F32), BUNCH) for factor in factors
    )

    def mark(number: Value, totals: list[Value]) -> list[Value]:
        entry = build.load(emit.at(bunches, number))
        row = build.zext(entry, I64)
        coded = emit.at(quantisation, build.mul(row, I64(3)))
        coded = emit.load(coded, ir.VectorType(F32, 3 * BUNCH))
        step, residual, length = (emit.pick(coded, list(range(i, 3 * BUNCH, 3))) for i in range(3))
        scale = scales_at(emit, scales, row)
        tail = build.sitofp(build.lshr(scale, scale.type(8)), FLOATS)
        per_length = emit.fused(length, of_square, emit.fused(tail, of_tail, of_length))
        most = emit.fused(emit.load(emit.at(products, row), FLOATS), step, lift)
        most = emit.fused(length, per_length, emit.fused(residual, of_residual, most))
        need = emit.load(emit.at(needs, build.select(plain, I64(0), row)), FLOATS)
        bits = build.bitcast(build.fcmp_unordered(">=", most, need), ir.IntType(BUNCH))
        build.store(entry, emit.at(bunches, totals[0]))
        build.store(build.zext(bits, I16), emit.at(marks, totals[0]))
        found = build.icmp_unsigned("!=", bits, bits.type(0)), build.ctpop(bits)
        return [build.add(a, build.zext(b, I64)) for a, b in zip(totals, found, strict=True)]

    return cgutils.pack_array(build, emit.loop(count, [I64(0), I64(0)], mark))


@inlined
def _count_up(bunches: NDArray[np.int32], count: int) -> None:
    for place in range(count):
        bunches[place] = place * BUNCH


@inlined
def _fill_needs(stats: VectorStats, count: int, asked: Head, low: float, needs: Singles) -> None:
    """Turn a threshold into each row's cosine, less 1. For cosine, one bunch stands for all."""
    for row in range(BUNCH if stats.metric == COSINE else count):
        given = row_terms(stats, 0, row, stats.metric)
        rest = low - (1 - stats.margin) * (given.shift + asked.terms.shift)
        need = rest / (given.gain * asked.terms.gain) - (1 + stats.margin)
        norms = stats.norms[0]
        scored = has_score(norms[np.uint64(2 * row)], norms[np.uint64(2 * row + 1)], stats.metric)
        closed = (low == np.inf) | (not scored and stats.metric != COSINE)
        needs[row] = np.inf if closed else lowered(need)


@inlined
def _mark(piece: Piece, query: int, asked: Head, first: int) -> int:
    """Mark the rows that may meet their needs, from the `first` bunch on. Returns how many do."""
    stats = piece.stats
    # The bound of `estimate_row`, as a sum of the row's values times factors that lean upwards.
    (residual, length, half_square, _, _) = asked.terms
    size = (length + residual) * (1 + 2 * ROUNDING)
    longest = 1 + stats.length_error + ROUNDING
    of_length = (residual + asked.drift * asked.tail + 2 * ROUNDING * size) * longest
    of_square = (2 * stats.length_error + ROUNDING - 1) / 2
    lift = DRIFT * asked.tail + half_square * 2 * of_square
    factors = size, of_length, TAIL_UNIT * asked.tail * longest, of_square, lift
    rows = stats.quantisation, stats.scales[asked.level], piece.products[query], piece.needs[query]
    lists = piece.bunches[query, first:], piece.marks[query, first:], piece.left[query] - first
    kept, marked = _mark_bunches(rows, lists, factors, stats.metric == COSINE)
    piece.left[query] = first + kept
    return marked  # type: ignore[no-any-return]


@inlined
def _keep_marked(
    read: FusedRead,
    start: int,
    count: int,
    piece: Piece,
    query: int,
    slot: int,
    asked: Head,
    thresholds: Thresholds,
    hits: Hits,
) -> None:
    stats = piece.stats
    products = piece.products[query]
    # A caution of 1 promises a lower bound, which nobody checks afterwards.
    k = thresholds.estimates.shape[1]
    tail_caution = _TAIL_CAUTION / math.sqrt(k) if thresholds.caution < 1 else 1.0
    place = dropped = 0
    marked_at = -np.inf
    while place < piece.left[query]:
        if dropped > _WORTH_MARKING_AGAIN and threshold_of(thresholds, slot) > marked_at:
            marked_at = threshold_of(thresholds, slot)
            _fill_needs(stats, count, asked, marked_at, piece.needs[query])
            _mark(piece, query, asked, place)
            dropped = 0
            continue
        first = piece.bunches[query, place]
        bits = piece.marks[query, place] & ((1 << smaller(BUNCH, count - first)) - 1)
        place += 1
        while bits:
            row = first + lowest_bit(bits)
            bits &= bits - 1
            key, error, tails = estimate_row(stats, products, row, asked, stats.metric)
            high = key + error + tails
            norms = stats.norms[row]
            if not high >= threshold_of(thresholds, slot):
                dropped += 1
            elif (
                (read.all_score or has_score(norms[0], norms[1], stats.metric))
                and not stats.excluded[row]
                and is_offered(read.members, read.excluded, start + row)
                and not counted_above(thresholds, hits, slot, query, key - error - tails)
            ):
                likely = key - thresholds.caution * error - tail_caution * tails
                offer(thresholds, hits, slot, start + row, high, likely)


@bare_kernel
def screen_few(
    read: FusedRead, piece: Piece, few: FewQueries, thresholds: Thresholds, hits: Hits, lead: int
) -> int:
    """Read and screen pieces of the store, returning as `read_and_screen_panels` does.

    Threads may share `read.span`, and take pieces from it. If it is the whole scan, they can begin
    `lead` rows in, and go round.
    """
    stats, products, needs, bunches, _, left = piece
    descriptor, arrays, planes, span, claimed, _, _, _ = read
    size = products.shape[1]
    queries = len(few.signed)
    levels = len(planes.spans)
    width = planes.spans[levels - 1, 1]
    each = 1 + (levels > 1)  # arrays for a level
    rescoring = 8 + _RESCORING_BYTES // width
    learning = thresholds.estimates.shape[1] > 0
    total = span[3] - span[2]
    untested = 0  # a bit for each level
    for _piece in range(_PIECES_AT_ONCE):
        if hits.filled[0] + size * queries > len(hits.pairs):
            break
        # Claims are short while the thresholds are low.
        if not has_claim(read, span[0] - span[2] if learning else total):
            return -1
        done = claimed[0] - span[2]
        start = span[2] + (done + lead) % total
        count = smaller(size, smaller(claimed[1] - claimed[0], span[3] - start))
        claimed[0] += count
        whole = load_arrays(descriptor, arrays[levels * each + 2 :], start, count)
        # A rising threshold later drops most early hits, so they cost little.
        lasting = (done + count) / total if learning else 1.0
        for query in range(queries):
            left[query] = (count + BUNCH - 1) // BUNCH
            _count_up(bunches[query], left[query])
        level = 0
        untested *= _piece % _PIECES_UNTESTED > 0
        # The high plane's levels are the first stages, and the whole low plane is the last.
        for stage in range(levels + 1):
            low = stage == levels
            level = stage - low
            some = arrays[stage * each : stage * each + (2 if low else each)]
            whole &= load_arrays(descriptor, some, start, count)
            if low:
                use_fine_residuals(planes, count, stats.quantisation)
            last = level == levels - 1
            testing = not untested >> level & 1
            marked = 0
            for query in range(queries):
                if not left[query]:
                    continue
                live = bunches[query, : left[query]]
                coded = few.signed[query], few.levels[query], stats.scales, products[query]
                for added in range(0 if low else level, level + 1):
                    multiply_rows(planes, added, low, live, *coded)
                asked = head_of(few, query, level)
                least = threshold_of(thresholds, few.first_slot + query)
                if not stage:
                    _fill_needs(stats, count, asked, least, needs[query])
                found = _mark(piece, query, asked, 0) if testing else count
                # With no threshold yet, finer codes would leave no fewer, and few hits will last.
                marked += 0 if last & (lasting < _EARLY) & (least == -np.inf) else found
            untested |= ((marked > _WORTH_TESTING * count * queries) & (not last)) << level
            ahead = width if last else planes.spans[level + 1, 1] - planes.spans[level + 1, 0]
            if marked * (2 + lasting * rescoring) * width <= count * ahead:
                break
        if not whole:
            return ENDED_EARLY
        for query in range(queries):
            slot = few.first_slot + query
            asked = head_of(few, query, level)
            _keep_marked(read, start, count, piece, query, slot, asked, thresholds, hits)
    return 0
