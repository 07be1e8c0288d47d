"""A few queries, coded one by one: more finely than a batch is, and without a call to NumPy.

A level of a `signed` query is its codes with no offset, as two halves that each end in zeros.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim.kernels.bounds import (
    ROUNDING,
    TAIL_UNIT,
    Singles,
    Terms,
    VectorStats,
    estimate,
    rounding_square,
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
    sum_products,
    sum_values,
)
from fastsim.kernels.jit import bare_kernel, inlined
from fastsim.kernels.llvm import larger, smaller
from fastsim.kernels.screen import Queries
from fastsim.kernels.tiles import OFFSET, pack_panels

STEP, TOTAL, HEAD, TAIL = range(4)
DRIFT = 2.0**-20  # more than a unit vector can move while it is centred, even in float32

# A pair of products, 2 * 127 * 127, still fits the 16 bits that `vpmaddubsw` saturates at.
_QUERY_LIMIT = 127
_LANE_LENGTH = 175  # as fastsim_store/format/codes.py has it
_LEAST_STEP = 2.0**-40
_ADDING = 2.0**-18  # the relative error of a float32 sum over both planes of all the levels


class FewQueries(NamedTuple):
    """Some queries as their screen meets them, with the store's frame to code them in."""

    first_slot: int
    moments: Doubles  # for exact scores; an unanswerable query's second is 0
    signed: NDArray[np.int8]  # queries x levels x 2 halves x a half and its zeros
    # Queries x levels x: the step; the codes' total; the length so far; and that of the rest.
    levels: Doubles
    terms: Doubles  # the fields of Terms x queries
    segments: Integers  # each level's start, its end, and how many of its dimensions share a sum
    drift: float
    centre: Singles
    mirrors: Singles
    axes: Singles
    mixer: Singles
    work: Doubles  # two vectors
    narrow: bool  # whether whole segments will be summed in 16 bits, as some tiles do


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


@inlined
def _narrow_step(level: Doubles, segment: int) -> float:
    """The least step at which no 16-bit sum overflows. A sum takes two of every four values."""
    longest = 0.0
    for start in range(0, len(level), segment):
        first = second = 0.0
        for i in range(start, smaller(start + segment, len(level))):
            first += 0.0 if i & 2 else level[i] * level[i]
            second += level[i] * level[i] if i & 2 else 0.0
        longest = larger(longest, larger(first, second))
    return math.sqrt(longest) / _LANE_LENGTH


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

        drift = DRIFT + few.drift * length
        head = 0.0
        for level in range(len(few.segments)):
            (start, stop, segment) = few.segments[level]
            part = values[start:stop]
            rest = values[stop:]
            head += sum_products(part, part, len(part))
            tail = math.sqrt(sum_products(rest, rest, len(rest))) + drift if len(rest) else 0.0
            step = larger(_LEAST_STEP, _narrow_step(part, segment) if few.narrow else 0.0)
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
        residual += _ADDING * (3 + math.sqrt(dim) / 8) * (length + residual)
        terms = terms_from((residual, length), norm, norm, rows.metric, rows.length_error)
        for field, value in enumerate(terms):
            few.terms[field, query] = value


@bare_kernel
def fill_lanes(few: FewQueries, codes: NDArray[np.uint8], batch: Queries) -> None:
    """Give coded queries the form of a batch. `codes` is room for them, in whole panels."""
    (terms, _, steps, reaches) = batch.lines
    for query in range(len(few.signed)):
        for field in range(len(terms)):
            terms[field, query] = few.terms[field, query]
        rounding = rounding_square(terms[0, query], terms[1, query], batch.balance)
        for level in range(len(few.segments)):
            (start, stop, _) = few.segments[level]
            half = (stop - start) // 2
            for side in range(2):
                signed = few.signed[query, level, side]
                stored = codes[query, start + side * half :]
                for i in range(half):
                    stored[i] = signed[i] + OFFSET
            tail = few.levels[query, level, TAIL]
            steps[level, query] = few.levels[query, level, STEP]
            reaches[level, query] = math.sqrt(tail * tail + rounding) * (1 + ROUNDING)
    pack_panels(codes, len(few.signed), batch.packed.levels, batch.packed.panels)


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
    stats: VectorStats, products: Singles, row: int, asked: Head, metric: int
) -> tuple[float, float, float]:
    """A row's key from the levels so far, and the most that rounding and the tails can add."""
    # Apart, so that a cosine does not wait for norms that it has no use for.
    if metric == COSINE:
        given = row_terms(stats, 0, row, COSINE)
    else:
        given = row_terms(stats, 0, row, metric)
    product = np.float64(products[row]) * stats.quantisation[0][3 * row]
    key, error = estimate(product, given, asked.terms, stats)
    tail = (
        (stats.scales[np.uint64(asked.level), row] >> 8) * TAIL_UNIT + asked.drift
    ) * given.length + DRIFT
    return key, error, given.gain * tail * (asked.terms.gain * asked.tail)
