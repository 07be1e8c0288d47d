"""From the product of two coded vectors to bounds on their sort key. Proof: docs/exactness.md.

Every metric's sort key is gain * gain * cosine + shift + shift, with a gain and a shift per side.
In a screen the Euclidean key is minus the *squared* distance.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim.kernels.exact import (
    CORRELATION,
    COSINE,
    DOT,
    EUCLIDEAN,
    Doubles,
    Floats,
    Integers,
    moments,
)
from fastsim.kernels.jit import bare_kernel, inlined

Singles = NDArray[np.float32]

ROUNDING = 2.0**-20  # of a few float32 operations, twice over
# Those of a level's scale, as fastsim_store/format/codes.py writes it.
STEP_UNIT = 1 / 256
TAIL_UNIT = 1 / 248


class VectorStats(NamedTuple):
    """What is known of some rows or queries, apart from their products."""

    quantisation: Singles  # largest step, residual, and length about the centre
    scales: NDArray[np.uint16]  # a line for each level, with its step and its tail
    norms: Doubles  # about zero, and about the vector's own mean
    penalties: Doubles  # not negative, and taken off the key; empty if there are none
    excluded: NDArray[np.uint8]  # 1 for a row that is no candidate
    rows: Integers  # row numbers in the store
    metric: int
    length_error: float  # the relative error of a squared length
    margin: float  # the relative error of all float64 arithmetic


class Terms(NamedTuple):
    """One vector's part in a bound."""

    residual: float
    length: float  # at least the true one
    half_square: float  # of the length: cosine = 1 - both half squares + product
    gain: float
    shift: float  # never positive


@inlined
def lowered(value: float) -> float:
    """Lean past float32's rounding."""
    return value * (1 - ROUNDING if value > 0 else 1 + ROUNDING)


@inlined
def terms_from(
    coded: tuple[float, float], norm: float, spread: float, metric: int, length_error: float
) -> Terms:
    residual, length = coded
    gain = norm / spread if metric == CORRELATION else norm
    gain = 1.0 if metric == COSINE else math.sqrt(2) * norm if metric == EUCLIDEAN else gain
    shift = -norm * norm if metric == EUCLIDEAN else 0.0
    return Terms(residual, length * (1 + length_error), length * length / 2, gain, shift)


@inlined
def row_terms(stats: VectorStats, first: int, place: int, metric: int) -> Terms:
    """The terms of row `first + place`, with no penalty. A loop over `place` can be vectorised."""
    # A row's view is indexed on past its end, into the rows that follow.
    coded = stats.quantisation[first]
    norms = stats.norms[first]
    given = np.float64(coded[np.uint64(3 * place + 1)]), np.float64(coded[np.uint64(3 * place + 2)])
    norm = norms[np.uint64(2 * place)]
    return terms_from(given, norm, norms[np.uint64(2 * place + 1)], metric, stats.length_error)


@inlined
def has_score(norm: float, spread: float, metric: int) -> bool:
    return (spread > 0) | ((norm > 0) & (metric == COSINE)) | (metric > CORRELATION)


@inlined
def fill_terms(
    stats: VectorStats, first: int, count: int, out: Doubles, wanted: NDArray[np.uint16]
) -> None:
    """Fill a line of `out` for each field of Terms, and `wanted` with ones for each candidate."""
    norms = stats.norms[first]
    excluded = stats.excluded[first:]
    metric = stats.metric
    residuals = out[0]
    lengths = out[1]
    half_squares = out[2]
    gains = out[3]
    shifts = out[4]
    # Several loops, as the compiler vectorises only those that write few arrays.
    for i in range(count):
        residuals[i], lengths[i], half_squares[i], _, _ = row_terms(stats, first, i, DOT)
    for i in range(count):
        gains[i] = norm = norms[np.uint64(2 * i)]
        shifts[i] = spread = norms[np.uint64(2 * i + 1)]
        wanted[i] = 0xFFFF * (has_score(norm, spread, metric) & (excluded[i] == 0))
    for i in range(count):
        _, _, _, gains[i], shifts[i] = terms_from((0.0, 0.0), gains[i], shifts[i], metric, 0.0)
    for i in range(count if len(stats.penalties) else 0):
        shifts[i] -= stats.penalties[first + i]
    for i in range(count, len(wanted)):
        wanted[i] = 0


@inlined
def rounding_square(residual: float, length: float, balance: float) -> float:
    """The square of a vector's reach, but for that of its tail."""
    size = length + residual
    return residual * residual * (1 / balance) + size * size * balance


@inlined
def fill_levels(
    stats: VectorStats,
    first: int,
    count: int,
    terms: Doubles,
    balance: float,
    steps: Singles,
    reaches: Singles,
    spare: Singles,
) -> None:
    """Fill a line of steps and one of reaches for each level, given the vectors' `terms`.

    After a level, the product of two vectors' reaches bounds all that their codes have not told:
    the rounding of both, and their tails. That holds for any `balance` that both share.
    `spare` has three lines.
    """
    coded = stats.quantisation[first]
    residuals = terms[0]
    lengths = terms[1]
    largest = spare[0]
    rounding = spare[1]
    units = spare[2]
    for i in range(count):
        largest[i] = coded[np.uint64(3 * i)] * np.float32(STEP_UNIT)
        rounding[i] = rounding_square(residuals[i], lengths[i], balance)
        units[i] = lengths[i] * TAIL_UNIT
    for level in range(len(steps)):
        scales = stats.scales[level, first:]
        of_steps = steps[level]
        of_reaches = reaches[level]
        for i in range(count):
            tail = np.float32(scales[i] >> 8) * units[i]
            of_reaches[i] = np.sqrt(tail * tail + rounding[i]) * np.float32(1 + ROUNDING)
            of_steps[i] = largest[i] * np.float32((scales[i] & 255) + 1)


@inlined
def terms_at(terms: Doubles, place: int) -> Terms:
    e = terms
    at = np.uint64(place)
    return Terms(e[0, at], e[1, at], e[2, at], e[3, at], e[4, at])


@inlined
def estimate(product: float, a: Terms, b: Terms, stats: VectorStats) -> tuple[float, float]:
    """The key of two vectors, and the most that it can be off."""
    half_square = a.half_square + b.half_square
    gain = a.gain * b.gain
    shift = a.shift + b.shift
    error = a.residual * (b.length + b.residual) + a.length * b.residual
    error += 2 * stats.length_error * half_square
    key = gain * (1 - half_square + product) + shift
    return key, gain * (error + stats.margin) - stats.margin * shift


@bare_kernel
def centre_rows(
    vectors: Floats,
    centre: Doubles,
    metric: int,
    error: tuple[float, float],
    out: Singles,
    quantisation: Singles,
    norms: Doubles,
) -> None:
    """The float path's stand-in for codes: unit rows less the centre, and their stats.

    A row's residual is error[0] + error[1] * its length about the centre.
    """
    for row in range(len(vectors)):
        vector = vectors[row]
        centred = out[row]
        norms[row, 0] = norms[row, 1] = norm = math.sqrt(moments(vector, COSINE)[1])
        if metric == CORRELATION:
            norms[row, 1] = math.sqrt(moments(vector, CORRELATION)[1])
        inverse = 1 / norm if norm > 0 else 0.0
        for place in range(len(vector)):
            centred[place] = vector[place] * inverse - centre[place]
        length = math.sqrt(moments(centred, COSINE)[1])
        quantisation[row, 0] = 1
        quantisation[row, 2] = length
        quantisation[row, 1] = error[0] + error[1] * length
