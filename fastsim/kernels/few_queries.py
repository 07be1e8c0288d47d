"""The search for so few queries that reading the codes is nearly all the work.

The queries are coded one by one. A level of a `signed` query is its codes with no offset, as two
halves that each end in zeros.

The screen reads a piece's high plane a level at a time, and stops once the bound leaves few enough
rows. It reads the low plane only if all of the high one leaves too many: so the choice follows k,
the metric and the data. That bound leaves many hits. Rescoring the most promising first proves a
threshold that spares most of the others a read.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from fastsim.kernels.bounds import (
    ROUNDING,
    STEP_UNIT,
    TAIL_UNIT,
    Singles,
    Terms,
    VectorStats,
    estimate,
    has_score,
    row_terms,
    terms_at,
    terms_from,
)
from fastsim.kernels.exact import (
    CORRELATION,
    COSINE,
    Doubles,
    Floats,
    Integers,
    moments,
    sort_key,
    sum_products,
    sum_values,
)
from fastsim.kernels.instructions import CHOSEN
from fastsim.kernels.jit import bare_kernel, inlined
from fastsim.kernels.llvm import (
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    Emitter,
    Value,
    emitted,
    fetch_add,
    larger,
    lowest_bit,
    smaller,
    try_lock,
    unlock,
)
from fastsim.kernels.planes import (
    HIGH_STEP,
    LEVEL,
    MIDDLE_LOW,
    REGISTER,
    Planes,
    level_of,
    nibbles,
    registers_for,
    use_fine_residuals,
)
from fastsim.kernels.reads import FLOAT32, read_into, widen_into
from fastsim.kernels.screen import ENDED_EARLY, FusedRead, is_offered, load_arrays
from fastsim.kernels.thresholds import (
    SLOT_BITS,
    SLOT_MASK,
    Heaps,
    Hits,
    Thresholds,
    counted_above,
    keep_if_better,
    offer,
    screen_key,
    threshold_of,
)
from fastsim.kernels.tiles import OFFSET

_LANES = ir.VectorType(I32, CHOSEN.lanes)
_DOUBLES = ir.VectorType(F64, CHOSEN.lanes)
STEP, TOTAL, HEAD, TAIL = range(4)

# A pair of products, 2 * 127 * 127, still fits the 16 bits that `vpmaddubsw` saturates at.
_QUERY_LIMIT = 127
_LEAST_STEP = 2.0**-40
_DRIFT = 2.0**-20  # more than a unit vector can move while it is centred, even in float32

_PIECES_AT_ONCE = 256  # so that Ctrl-C is heard
_RESCORING_BYTES = 20_000  # of the low plane, which take as long as a scattered read of one vector
_MOST_UNTESTED = 8.0  # pieces, after a level has left far too many rows
# The share of the tails' bound that is taken off an estimate, at k=1. Their errors even out with k.
_TAIL_CAUTION = 0.3

_ROUNDS = 16
_RESCORED = -1  # in place of a hit's pair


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
    rows: Value,
    pitch: Value,
    half: Value,
    count: Value,
    first: Value,
    second: Value,
    scales: Value,
    weights: Value,
    out: Value,
) -> None:
    """Multiply by one query as many rows at a time as a register has lanes."""
    build = emit.ir
    factor, term, kept = (
        emit.splat(build.extract_value(weights, i), _LANES.count) for i in range(3)
    )

    def add(total: Value, codes: Value, query: list[Value]) -> Value:
        sums = _LANES(None) if CHOSEN.narrow else total
        for upper, part in enumerate(query):
            values = build.bitcast(nibbles(emit, codes, upper > 0), _LANES)
            sums = CHOSEN.multiply_add(emit, sums, values, build.bitcast(part, _LANES))
        return build.add(total, CHOSEN.widen(emit, sums)) if CHOSEN.narrow else sums

    def row_by_row(start: Value) -> Value:
        def add_register(number: Value, sums: list[Value]) -> list[Value]:
            place = build.mul(number, I64(REGISTER.count))
            results = []
            query = [emit.load(emit.at(part, place), REGISTER) for part in (first, second)]
            source = emit.at(start, place)
            for total in sums:
                results.append(add(total, emit.load(source, REGISTER), query))
                source = emit.opaque(emit.at(source, pitch))
            return results

        zeros = [_LANES(None)] * _LANES.count
        return _lane_totals(emit, emit.loop(registers_for(emit, half), zeros, add_register))

    def two_to_a_register(start: Value) -> Value:
        query = [emit.join(*[emit.load(part, LEVEL)] * 2) for part in (first, second)]
        places = range(0, LEVEL.count * _LANES.count, REGISTER.count)
        pairs = [emit.load(emit.at(start, place), REGISTER) for place in places]
        return _lane_totals(emit, [add(_LANES(None), codes, query) for codes in pairs])

    def add_all(totals_from: Callable[[Value], Value]) -> None:
        def add_rows(number: Value, nothing: list[Value]) -> list[Value]:
            row = build.mul(number, I64(_LANES.count))
            totals = build.sitofp(totals_from(emit.at(rows, build.mul(row, pitch))), _DOUBLES)
            found = emit.load(emit.at(scales, row), ir.VectorType(I16, _LANES.count))
            shares = build.and_(build.zext(found, _LANES), _LANES([255] * _LANES.count))
            shares = build.sitofp(build.add(shares, _LANES([1] * _LANES.count)), _DOUBLES)
            before = build.fmul(emit.load(emit.at(out, row), _DOUBLES), kept)
            after = emit.fused(emit.fused(totals, factor, term), shares, before)
            emit.store(after, emit.at(out, row))
            return []

        emit.loop(registers_for(emit, count, _LANES), [], add_rows)

    if REGISTER.count != 2 * LEVEL.count:
        return add_all(row_by_row)
    fits = build.icmp_signed("==", pitch, I64(LEVEL.count))
    emit.either(fits, lambda paired: add_all(two_to_a_register if paired else row_by_row))


class FewQueries(NamedTuple):
    """Some queries as their screen meets them, with the store's frame to code them in."""

    first_slot: int
    moments: Doubles  # for exact scores; an unanswerable query's second is 0
    signed: NDArray[np.int8]  # queries x levels x 2 halves x a half and its zeros
    # Queries x levels x: the step; the codes' total; the length so far; and that of the rest.
    levels: Doubles
    terms: Doubles  # the fields of Terms x queries
    spans: Integers
    drift: float
    centre: Singles
    mirrors: Singles
    axes: Singles
    mixer: Singles
    work: Doubles  # two vectors


class Piece(NamedTuple):
    """One thread's buffers."""

    stats: VectorStats
    products: Doubles  # queries x rows, in units of each row's largest step; always finite
    marks: NDArray[np.uint8]  # queries x rows: 1 where the bound reaches the threshold
    untested: NDArray[np.uint8]  # for each level, the pieces until it is next tested


@bare_kernel
def multiply_rows(
    planes: Planes,
    level: int,
    low: bool,
    count: int,
    signed: NDArray[np.int8],
    levels: Doubles,
    scales: NDArray[np.uint16],
    products: Doubles,
) -> None:
    """Add one level of one plane to every query's products, in whole sixteens of rows.

    The high plane's first level starts them afresh. The rest is as in FewQueries and Piece.
    """
    high_rows, low_rows, half = level_of(planes, level)
    rows = (low_rows, planes.low.shape[1]) if low else (high_rows, half)
    factor = 1.0 if low else HIGH_STEP
    offset = -MIDDLE_LOW if low else MIDDLE_LOW - OFFSET
    for query in range(len(signed)):
        step = levels[query, level, STEP] * STEP_UNIT
        term = offset * levels[query, level, TOTAL]
        weights = factor * step, term * step, 1.0 if low or level else 0.0
        halves = signed[query, level, 0], signed[query, level, 1]
        _add_products(*(rows + (half, count) + halves + (scales[level], weights, products[query])))


@inlined
def _rotate(
    values: Doubles, mirrors: Singles, axes: Singles, mixer: Singles, spare: Doubles
) -> None:
    """Do as `Frame.rotate` does, for one vector."""
    dim = len(values)
    turned = len(axes)
    size = len(mixer)
    for mirror in range(len(mirrors)):
        spare[mirror] = sum_products(mirrors[mirror], values, dim)
    for mirror in range(len(mirrors)):
        along = spare[mirror]
        for i in range(dim):
            values[i] -= along * mirrors[mirror, i]
    for axis in range(turned):
        spare[axis] = sum_products(axes[axis], values, turned)
    for axis in range(turned):
        values[axis] = spare[axis]
    # Each column of a grid is mixed; and then the last values, if the grid left some out.
    columns, rest = divmod(dim - turned, size)
    for column in range(columns + (columns * rest > 0)):
        start, gap = (turned + column, columns) if column < columns else (dim - size, 1)
        for i in range(size):
            spare[i] = values[start + i * gap]
        for i in range(size):
            values[start + i * gap] = sum_products(mixer[i], spare, size)


@bare_kernel
def encode_few(vectors: Floats, rows: VectorStats, few: FewQueries) -> None:
    """Code the queries into `few`. `rows` gives only the metric and the errors of arithmetic."""
    dim = vectors.shape[1]
    values = few.work[0]
    for query in range(len(vectors)):
        few.moments[query, 0], few.moments[query, 1] = moments(vectors[query], rows.metric)
        for i in range(dim):
            values[i] = vectors[query, i]
        # Twice, since the first mean is rounded and may dwarf what is left.
        for _ in range(2 if rows.metric == CORRELATION else 0):
            mean = sum_values(values, dim) / dim
            for i in range(dim):
                values[i] -= mean
        norm = math.sqrt(sum_products(values, values, dim))
        inverse = 1 / norm if norm > 0 else 0.0
        for i in range(dim):
            values[i] = values[i] * inverse - few.centre[i]
        length = math.sqrt(sum_products(values, values, dim))
        _rotate(values, few.mirrors, few.axes, few.mixer, few.work[1])

        drift = _DRIFT + few.drift * length
        head = 0.0
        for level in range(len(few.spans)):
            (start, stop) = few.spans[level]
            part = values[start:stop]
            rest = values[stop:]
            head += sum_products(part, part, len(part))
            tail = math.sqrt(sum_products(rest, rest, len(rest))) + drift if len(rest) else 0.0
            step = _LEAST_STEP
            total = 0.0
            half = (stop - start) // 2
            for value in part:
                step = larger(step, abs(value) * (1 / _QUERY_LIMIT))
            for i in range(len(part)):
                code = np.rint(part[i] / step)
                few.signed[query, level, np.intp(i >= half), i - half * (i >= half)] = np.int8(code)
                part[i] -= step * code
                total = total + code
            kept = few.levels[query, level]
            kept[STEP], kept[TOTAL], kept[HEAD], kept[TAIL] = (
                step,
                total,
                math.sqrt(head) + drift,
                tail,
            )
        residual = math.sqrt(sum_products(values, values, dim)) + drift
        terms = terms_from((residual, length), norm, norm, rows.metric, rows.length_error)
        for field, value in enumerate(terms):
            few.terms[field, query] = value


@emitted(types.int64)
def _eight_marks(emit: Emitter, marks: Value, row: Value) -> Value:
    return emit.load(emit.at(marks, row), I64)


class Head(NamedTuple):
    """A query's part in the bound after some level."""

    terms: Terms  # with the length of the levels so far
    tail: float
    drift: float
    level: int


@inlined
def head_of(few: FewQueries, query: int, level: int) -> Head:
    residual, _, half_square, gain, shift = terms_at(few.terms, query)
    terms = Terms(residual, few.levels[query, level, HEAD], half_square, gain, shift)
    return Head(terms, few.levels[query, level, TAIL], few.drift, level)


@inlined
def estimate_row(
    stats: VectorStats, products: Doubles, row: int, asked: Head, metric: int
) -> tuple[float, float, float]:
    """A row's key from the levels so far, and the most that rounding and the tails can add."""
    given = row_terms(stats, 0, row, metric)
    product = products[row] * stats.quantisation[0][3 * row]
    key, error = estimate(product, given, asked.terms, stats)
    tail = (
        (stats.scales[np.uint64(asked.level), row] >> 8) * TAIL_UNIT + asked.drift
    ) * given.length + _DRIFT
    return key, error, given.gain * tail * (asked.terms.gain * asked.tail)


@emitted(types.void)
def _mark_cosines(
    emit: Emitter,
    quantisation: Value,
    scales: Value,
    products: Value,
    count: Value,
    factors: Value,
    need: Value,
    marks: Value,
) -> None:
    """Mark rows in float32, as many at a time as a register has lanes."""
    build = emit.ir
    lanes = _LANES.count
    floats = ir.VectorType(F32, lanes)
    given = [*(build.extract_value(factors, i) for i in range(4)), need]
    of_residual, of_length, of_tail, of_square, least = (
        emit.splat(build.fptrunc(value, F32), lanes) for value in given
    )

    def mark(number: Value, nothing: list[Value]) -> list[Value]:
        row = build.mul(number, I64(lanes))
        coded = emit.load(
            emit.at(quantisation, build.mul(row, I64(3))), ir.VectorType(F32, 3 * lanes)
        )
        step, residual, length = (emit.pick(coded, list(range(i, 3 * lanes, 3))) for i in range(3))
        scale = build.zext(emit.load(emit.at(scales, row), ir.VectorType(I16, lanes)), _LANES)
        tail = build.sitofp(build.lshr(scale, _LANES([8] * lanes)), floats)
        product = build.fptrunc(emit.load(emit.at(products, row), _DOUBLES), floats)
        per_length = emit.fused(length, of_square, emit.fused(tail, of_tail, of_length))
        most = emit.fused(residual, of_residual, build.fmul(product, step))
        passed = build.fcmp_unordered(">=", emit.fused(length, per_length, most), least)
        emit.store(build.zext(passed, ir.VectorType(I8, lanes)), emit.at(marks, row))
        return []

    emit.loop(registers_for(emit, count, _LANES), [], mark)


@inlined
def _mark(
    stats: VectorStats, products: Doubles, asked: Head, low: float, marks: NDArray[np.uint8]
) -> int:
    """Mark the rows that may reach `low`, and return how many they are."""
    count = len(marks)
    if stats.metric == COSINE:
        # That of `estimate_row`, as a sum of the row's values times factors that lean upwards.
        (residual, length, half_square, _, _) = asked.terms
        size = (length + residual) * (1 + 2 * ROUNDING)
        of_length = residual + asked.drift * asked.tail + 2 * ROUNDING * size
        of_square = (2 * stats.length_error + ROUNDING - 1) / 2
        need = low - 1 - stats.margin - _DRIFT * asked.tail
        need += half_square * (1 - 2 * stats.length_error)
        longest = 1 + stats.length_error + ROUNDING
        factors = size, of_length * longest, TAIL_UNIT * asked.tail * longest, of_square
        given = stats.quantisation, stats.scales[asked.level], products, count
        _mark_cosines(*(given + (factors, need * (1 - math.copysign(ROUNDING, need)), marks)))
    else:
        for row in range(count):
            key, error, tails = estimate_row(stats, products, row, asked, stats.metric)
            marks[row] = key + error + tails >= low
    for row in range(count, count + 7 & -8):
        marks[row] = 0
    marked = 0
    for row in range(0, count, 8):
        marked += _eight_marks(marks, row) * 0x0101010101010101 >> 56
    return marked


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
    marks = piece.marks[query]
    # A caution of 1 promises a lower bound, which nobody checks afterwards.
    k = thresholds.estimates.shape[1]
    tail_caution = _TAIL_CAUTION / math.sqrt(k) if thresholds.caution < 1 else 1.0
    for first in range(0, count, 8):
        bits = _eight_marks(marks, first)
        while bits:
            row = first + (lowest_bit(bits) >> 3)
            bits &= bits - 1
            key, error, tails = estimate_row(stats, products, row, asked, stats.metric)
            high = key + error + tails
            if (
                high >= threshold_of(thresholds, slot)
                and has_score(stats.norms[row, 0], stats.norms[row, 1], stats.metric)
                and not stats.excluded[row]
                and is_offered(read.members, read.excluded, start + row)
                and not counted_above(thresholds, hits, slot, query, key - error - tails)
            ):
                likely = key - thresholds.caution * error - tail_caution * tails
                offer(thresholds, hits, slot, start + row, high, likely)


@bare_kernel
def screen_few(
    read: FusedRead, piece: Piece, few: FewQueries, thresholds: Thresholds, hits: Hits, _: int
) -> int:
    """Read and screen pieces of the store, returning as `read_and_screen_panels` does.

    Threads may share `read.span`, and take pieces from it.
    """
    stats, products, marks, untested = piece
    descriptor = read.descriptor
    arrays = read.arrays
    planes = read.planes
    span = read.span
    size = marks.shape[1]
    queries = len(few.signed)
    levels = len(planes.spans)
    width = planes.spans[levels - 1, 1]
    given = few.signed, few.levels, stats.scales, products
    each = 1 + (levels > 1)  # arrays for a level
    rescoring = 8 + _RESCORING_BYTES // width
    for _piece in range(_PIECES_AT_ONCE):
        if hits.filled[0] + size * queries > len(hits.pairs):
            break
        start = fetch_add(span, size)
        count = smaller(size, span[1] - start)
        if count <= 0:
            return -1
        whole = load_arrays(descriptor, arrays[levels * each + 2 :], start, count)
        # A rising threshold later drops most early hits, so they cost little.
        lasting = (start + count - span[2]) / (span[3] - span[2])
        lasting = lasting if thresholds.estimates.shape[1] else 1.0
        level = marked = 0
        # The high plane's levels are the first stages, and the whole low plane is the last.
        for stage in range(levels + 1):
            low = stage == levels
            level = stage - low
            some = arrays[stage * each : stage * each + (2 if low else each)]
            whole &= load_arrays(descriptor, some, start, count)
            if low:
                use_fine_residuals(planes, count, stats.quantisation)
            for added in range(0 if low else level, level + 1):
                multiply_rows(planes, added, low, count, *given)
            if untested[level]:
                untested[level] -= 1
                continue
            marked = 0
            for query in range(queries):
                asked = head_of(few, query, level)
                least = threshold_of(thresholds, few.first_slot + query)
                marked += _mark(stats, products[query], asked, least, marks[query, :count])
            last = level == levels - 1
            ahead = width if last else planes.spans[level + 1, 1] - planes.spans[level + 1, 0]
            excess = marked * (2 + lasting * rescoring) * width / (count * ahead)
            if excess <= 1:
                break
            untested[level] = 0 if last else smaller(excess / 2, _MOST_UNTESTED)
        if not whole:
            return ENDED_EARLY
        for query in range(queries if marked else 0):
            slot = few.first_slot + query
            asked = head_of(few, query, level)
            _keep_marked(read, start, count, piece, query, slot, asked, thresholds, hits)
    return 0


class Vectors(NamedTuple):
    """Where /vectors lies, and the rows that one thread has read of it, for Python to check."""

    descriptor: int
    run_offsets: Integers
    run_rows: int
    kind: int
    rows: Integers
    as_read: NDArray[np.uint8]  # the same memory as `values`, unless the kind is narrow
    values: Singles


class Best(NamedTuple):
    """A small search's queries and their best rows so far, shared by all threads."""

    metric: int
    few: FewQueries
    thresholds: Thresholds
    heaps: Heaps


@inlined
def _keep(best: Best, slot: int, row: int, key: float) -> None:
    thresholds = best.thresholds
    while not try_lock(thresholds.locks, slot):
        pass
    worst = keep_if_better(best.heaps, slot, key, row)
    thresholds.proven[slot] = screen_key(worst, best.metric)
    unlock(thresholds.locks, slot)


@inlined
def _drop_rescored(hits: Hits) -> None:
    kept = 0
    for place in range(hits.filled[0]):
        hits.pairs[kept] = hits.pairs[place]
        hits.highs[kept] = hits.highs[place]
        kept += hits.pairs[place] != _RESCORED
    hits.filled[0] = kept


@bare_kernel
def rescore_best_first(queries: Floats, best: Best, hits: Hits, stored: Vectors) -> int:
    """Rescore hits, the most promising first, until none is left or `stored` is full.

    Returns how many rows it read, or -1 if the file ended early.
    """
    count = 0
    metric = best.metric
    for slot in range(len(queries)):
        top = -np.inf
        bottom = np.inf
        for place in range(hits.filled[0]):
            if hits.pairs[place] & SLOT_MASK == slot:
                top = larger(top, hits.highs[place])
                bottom = smaller(bottom, hits.highs[place])
        done = np.inf
        for left in range(_ROUNDS - 1, -1, -1):
            # Hits crowd towards the bottom, so the rounds narrow there.
            cut = smaller(done, bottom + (top - bottom) * (left / _ROUNDS) * (left / _ROUNDS))
            for place in range(hits.filled[0]):
                high = hits.highs[place]
                pair = hits.pairs[place]
                if not cut <= high < done or pair & SLOT_MASK != slot:
                    continue
                if high < best.thresholds.proven[slot]:
                    continue
                if count == len(stored.rows):
                    _drop_rescored(hits)
                    return count
                hits.pairs[place] = _RESCORED
                stored.rows[count] = pair >> SLOT_BITS
                vector = stored.values[count]
                run, row = divmod(pair >> SLOT_BITS, stored.run_rows)
                as_read = stored.as_read[count]
                offset = stored.run_offsets[run] + row * len(as_read)
                if not read_into(stored.descriptor, as_read, len(as_read), offset):
                    return -1
                if stored.kind != FLOAT32:
                    widen_into(as_read, stored.kind, vector, len(vector))
                of_row = moments(vector, metric)
                of_query = best.few.moments[slot]
                key = sort_key(vector, of_row, queries[slot], of_query, metric)
                count += 1
                if key >= best.heaps.keys[slot, 0]:
                    _keep(best, slot, pair >> SLOT_BITS, key)
            done = cut
    hits.filled[0] = 0
    return count
