"""The search for so few queries that reading the codes is nearly all the work.

The queries are coded one by one, more finely than a batch is. A `signed` query is its codes with
no offset, as two halves that each end in zeros.

The screen reads the high plane first, and the low plane only for a piece in which the coarse bound
leaves too many rows: so the choice follows k, the metric and the data. That bound leaves many hits.
Rescoring the most promising first proves a threshold that spares most of the others a read.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from fastsim.kernels.bounds import (
    Singles,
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
    EUCLIDEAN,
    Doubles,
    Floats,
    Integers,
    moments,
    sort_key,
    sum_products,
    sum_values,
)
from fastsim.kernels.instructions import CHOSEN
from fastsim.kernels.jit import bare_kernel, inlined, variable
from fastsim.kernels.llvm import (
    I32,
    I64,
    Emitter,
    Value,
    emitted,
    fetch_add,
    lowest_bit,
    try_lock,
    unlock,
)
from fastsim.kernels.planes import (
    HIGH_STEP,
    MIDDLE_LOW,
    REGISTER,
    nibbles,
    registers_for,
    use_fine_residuals,
)
from fastsim.kernels.reads import read_into
from fastsim.kernels.screen import ENDED_EARLY, FusedRead, is_offered, load_arrays
from fastsim.kernels.thresholds import (
    NO_ROW,
    SLOT_BITS,
    SLOT_MASK,
    Heaps,
    Hits,
    Thresholds,
    counted_above,
    keep_if_better,
    offer,
    screen_key,
    sift_hits,
    threshold_of,
)
from fastsim.kernels.tiles import OFFSET

# A pair of products, 2 * 127 * 127, still fits the 16 bits that `vpmaddubsw` saturates at.
QUERY_LIMIT = 127
BYTES, HIGH, LOW = map(variable, range(3))

_LANES = ir.VectorType(I32, CHOSEN.lanes)

_FIRST = variable(0)
_ONE = variable(1)
_LEAST_STEP = 2.0**-40
_DRIFT = 2.0**-20  # far more than float64 can move a unit vector while it is coded

_PIECES_AT_ONCE = 512  # so that Ctrl-C is heard
_WORTH_MARKING_AGAIN = 64  # marked rows that a risen threshold has dropped
_RESCORING_BYTES = 20_000  # of the low plane, which take as long as a scattered read of one vector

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


def _multiplier(form: int) -> Callable[..., None]:
    """Make the product of one query with as many rows as a register has lanes."""

    def multiply(
        emit: Emitter, rows: Value, half: Value, first: Value, second: Value, out: Value
    ) -> None:
        build = emit.ir
        pitch = emit.ir.mul(half, I64(2 if form == BYTES else 1))

        def add(total: Value, pairs: list[tuple[Value, Value]]) -> Value:
            sums = _LANES(None) if CHOSEN.narrow else total
            for codes, query in pairs:
                sums = CHOSEN.multiply_add(emit, sums, build.bitcast(codes, _LANES), query)
            return build.add(total, CHOSEN.widen(emit, sums)) if CHOSEN.narrow else sums

        def add_register(number: Value, sums: list[Value]) -> list[Value]:
            place = build.mul(number, I64(REGISTER.count))
            results = []
            query = [emit.load(emit.at(part, place), _LANES) for part in (first, second)]
            source = emit.at(rows, place)
            for total in sums:
                codes = emit.load(source, REGISTER)
                if form == BYTES:
                    rest = emit.load(emit.at(source, half), REGISTER)
                    total = add(add(total, [(codes, query[0])]), [(rest, query[1])])
                else:
                    total = add(total, [(nibbles(emit, codes, i > 0), query[i]) for i in (0, 1)])
                results.append(total)
                source = emit.opaque(emit.at(source, pitch))
            return results

        zeros = [_LANES(None)] * _LANES.count
        totals = _lane_totals(emit, emit.loop(registers_for(emit, half), zeros, add_register))
        if form == LOW:
            before = build.mul(emit.load(out, _LANES), _LANES([HIGH_STEP] * _LANES.count))
            totals = build.add(before, totals)
        emit.store(totals, out)

    return emitted(types.void)(multiply)


_bytes, _high, _low = map(_multiplier, (BYTES, HIGH, LOW))
_ROWS = _LANES.count


@bare_kernel
def multiply_rows(
    rows: NDArray[np.uint8], count: int, form: int, signed: NDArray[np.int8], out: NDArray[np.int32]
) -> None:
    """Multiply rows of codes by one query.

    out[row] = rows[row] . signed, in whole sixteens. LOW builds on what HIGH left there.
    """
    half = rows.shape[1] // 2 if form == BYTES else rows.shape[1]
    for row in range(0, count, _ROWS):
        if form == HIGH:
            _high(rows[row], half, signed[0], signed[1], out[row:])
        elif form == LOW:
            _low(rows[row], half, signed[0], signed[1], out[row:])
        else:
            _bytes(rows[row], half, signed[0], signed[1], out[row:])


class FewQueries(NamedTuple):
    first_slot: int
    moments: Doubles  # for exact scores; an unanswerable query's second is 0
    signed: NDArray[np.int8]  # queries x 2 halves x a half and its zeros
    totals: Doubles  # of each query's codes
    terms: Doubles  # the fields of Terms x queries
    centre: Singles  # the store's
    mixer: Singles  # the matrix of `codes.rotate`
    work: Doubles  # two vectors


@inlined
def _mix(values: Doubles, start: int, columns: int, mixer: Singles, spare: Doubles) -> None:
    size = len(mixer)
    for line in range(size):
        mixed = spare[line * columns : (line + 1) * columns]
        for column in range(columns):
            mixed[column] = 0
        for other in range(size):
            weight = mixer[line, other]
            given = values[start + other * columns :]
            for column in range(columns):
                mixed[column] += weight * given[column]
    for place in range(size * columns):
        values[start + place] = spare[place]


@bare_kernel
def encode_few(vectors: Floats, rows: VectorStats, few: FewQueries) -> None:
    """Code the queries into `few`. `rows` gives only the metric and the errors of arithmetic."""
    dim = vectors.shape[1]
    size = len(few.mixer)
    values = few.work[0]
    half = (dim + 3) // 4 * 2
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
        if dim >= size:
            _mix(values, _FIRST, dim // size, few.mixer, few.work[1])
            if dim % size:
                _mix(values, dim - size, _ONE, few.mixer, few.work[1])

        step = _LEAST_STEP
        total = 0.0
        for i in range(dim):
            step = max(step, abs(values[i]) * (1 / QUERY_LIMIT))
        for i in range(dim):
            code = np.rint(values[i] / step)
            few.signed[query, np.intp(i >= half), i - half * (i >= half)] = np.int8(code)
            values[i] = values[i] - step * code
            total = total + code
        residual = math.sqrt(sum_products(values, values, dim)) + _DRIFT
        few.totals[query] = total
        terms = terms_from((step, residual, length), norm, norm, rows.metric, rows.length_error)
        for field, value in enumerate(terms):
            few.terms[field, query] = value


class Piece(NamedTuple):
    """One thread's buffers."""

    stats: VectorStats
    codes: NDArray[np.uint8]
    products: NDArray[np.int32]  # queries x rows
    marks: NDArray[np.uint8]  # queries x rows: 1 where the bound reaches the threshold


@emitted(types.int64)
def _eight_marks(emit: Emitter, marks: Value, row: Value) -> Value:
    return emit.load(emit.at(marks, row), I64)


@inlined
def _scaling(few: FewQueries, query: int, form: int) -> tuple[float, float]:
    """What turns a product with stored codes into one with signed codes: a factor and a term."""
    if form == HIGH:
        return float(HIGH_STEP), (MIDDLE_LOW - OFFSET) * few.totals[query]
    return 1.0, -OFFSET * few.totals[query]


@inlined
def _mark_rows(
    piece: Piece, count: int, few: FewQueries, query: int, form: int, metric: int, low: float
) -> None:
    asked = terms_at(few.terms, query)
    (factor, term) = _scaling(few, query, form)
    products = piece.products[query]
    marks = piece.marks[query]
    stats = piece.stats
    for row in range(count):
        given = row_terms(stats, 0, row, metric)
        key, error = estimate(factor * products[row] + term, given, asked, stats)
        marks[row] = key + error >= low


@bare_kernel
def _mark(piece: Piece, count: int, few: FewQueries, query: int, form: int, low: float) -> int:
    """Mark the rows that may reach `low`, and return how many they are."""
    marked = 0
    marks = piece.marks[query]
    if piece.stats.metric == COSINE:  # apart, so that the compiler drops what it does not need
        _mark_rows(piece, count, few, query, form, COSINE, low)
    else:
        _mark_rows(piece, count, few, query, form, piece.stats.metric, low)
    for row in range(count, -(-count // 8) * 8):
        marks[row] = 0
    for row in range(0, count, 8):
        marked += _eight_marks(marks, row) * 0x0101010101010101 >> 56
    return marked


@inlined
def _multiply_and_mark(
    rows: NDArray[np.uint8], form: int, count: int, piece: Piece, few: FewQueries, at: Thresholds
) -> int:
    marked = 0
    for query in range(len(few.signed)):
        multiply_rows(rows, count, form, few.signed[query], piece.products[query])
        marked += _mark(piece, count, few, query, form, threshold_of(at, few.first_slot + query))
    return marked


@inlined
def _keep_marked(
    read: FusedRead,
    span: tuple[int, int],
    form: int,
    piece: Piece,
    few: FewQueries,
    thresholds: Thresholds,
    hits: Hits,
) -> None:
    (start, count) = span
    stats = piece.stats
    for query in range(len(few.signed)):
        asked = terms_at(few.terms, query)
        (factor, term) = _scaling(few, query, form)
        slot = few.first_slot + query
        dropped = 0
        for first in range(0, count, 8):
            if dropped > _WORTH_MARKING_AGAIN:
                _mark(piece, count, few, query, form, threshold_of(thresholds, slot))
                dropped = 0
            bits = _eight_marks(piece.marks[query], first)
            while bits:
                row = first + (lowest_bit(bits) >> 3)
                bits &= bits - 1
                product = factor * piece.products[query, row] + term
                key, error = estimate(product, row_terms(stats, 0, row, stats.metric), asked, stats)
                if not key + error >= threshold_of(thresholds, slot):
                    dropped += 1
                elif (
                    has_score(stats.norms[row, 0], stats.norms[row, 1], stats.metric)
                    and not stats.excluded[row]
                    and is_offered(read, start + row)
                    and not counted_above(thresholds, hits, slot, query, key - error)
                ):
                    likely = key - thresholds.caution * error
                    offer(thresholds, hits, slot, start + row, key + error, likely)


@bare_kernel
def screen_few(
    read: FusedRead, piece: Piece, few: FewQueries, thresholds: Thresholds, hits: Hits, _: int
) -> int:
    """Read and screen pieces of the store, returning as `read_and_screen_panels` does.

    Threads may share `read.span`, and take pieces from it.
    """
    size = piece.marks.shape[1]
    planes = read.planes
    rescoring = 8 + _RESCORING_BYTES // piece.codes.shape[1]
    for _piece in range(_PIECES_AT_ONCE):
        if hits.filled[0] + size * len(few.signed) > len(hits.pairs):
            break
        start = fetch_add(read.span, size)
        count = min(size, read.span[1] - start)
        if count <= 0:
            return -1
        if not load_arrays(read, read.arrays[read.refining :], start, count):
            return ENDED_EARLY
        rows, form = (planes.high, HIGH) if read.refining else (piece.codes, BYTES)
        marked = _multiply_and_mark(rows, form, count, piece, few, thresholds)
        # A rising threshold later drops most early hits, so they cost little.
        lasting = (start + count - read.span[2]) / (read.span[3] - read.span[2])
        lasting = lasting if thresholds.estimates.shape[1] else 1.0
        if form == HIGH and marked * (2 + lasting * rescoring) > count:
            if not load_arrays(read, read.arrays[: read.refining], start, count):
                return ENDED_EARLY
            use_fine_residuals(planes, count, piece.stats.quantisation)
            form = LOW
            marked = _multiply_and_mark(planes.low, form, count, piece, few, thresholds)
        if marked:
            _keep_marked(read, (start, count), form, piece, few, thresholds, hits)
    return 0


class Vectors(NamedTuple):
    """Where /vectors lies, and the rows that one thread has read of it, for Python to check."""

    descriptor: int
    run_offsets: Integers
    run_rows: int
    rows: Integers
    values: Singles


class Best(NamedTuple):
    """A small search's queries and their best rows so far, shared by all threads."""

    metric: int
    few: FewQueries
    thresholds: Thresholds
    heaps: Heaps


@bare_kernel
def start_best(thresholds: Thresholds, heaps: Heaps, of_queries: Doubles) -> None:
    for slot in range(len(heaps.keys)):
        thresholds.proven[slot] = -np.inf if of_queries[slot, 1] > 0 else np.inf
        thresholds.estimated[slot] = -np.inf
        for place in range(heaps.k):
            thresholds.estimates[slot, place] = heaps.keys[slot, place] = -np.inf
            heaps.rows[slot, place] = NO_ROW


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
    sift_hits(best.thresholds, hits, 0, 0)
    for slot in range(len(queries)):
        top = -np.inf
        bottom = np.inf
        for place in range(hits.filled[0]):
            if hits.pairs[place] & SLOT_MASK == slot:
                top = max(top, hits.highs[place])
                bottom = min(bottom, hits.highs[place])
        done = np.inf
        for left in range(_ROUNDS - 1, -1, -1):
            # Hits crowd towards the bottom, so the rounds narrow there.
            cut = min(done, bottom + (top - bottom) * (left / _ROUNDS) ** 2)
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
                offset = stored.run_offsets[run] + row * 4 * len(vector)
                if not read_into(stored.descriptor, vector, 4 * len(vector), offset):
                    return -1
                of_row = moments(vector, metric)
                of_query = best.few.moments[slot]
                key = sort_key(vector, of_row, queries[slot], of_query, metric)
                count += 1
                if key >= best.heaps.keys[slot, 0]:
                    _keep(best, slot, pair >> SLOT_BITS, key)
            done = cut
    hits.filled[0] = 0
    return count


@bare_kernel
def copy_best(heaps: Heaps, metric: int, rows: Integers, scores: Doubles) -> None:
    """Copy sorted heaps out as rows and scores."""
    for slot in range(len(rows)):
        for place in range(heaps.k):
            row = heaps.rows[slot, place]
            key = heaps.keys[slot, place]
            rows[slot, place] = -1 if row == NO_ROW else row
            key = 0.0 - key if metric == EUCLIDEAN else key
            scores[slot, place] = math.nan if row == NO_ROW else key
