"""From the product of two coded vectors to bounds on their key. The proof: docs/exactness.md.

Every metric's key is gain * gain * cosine + shift + shift, with a gain and a shift for each side.
In a screen the Euclidean key is minus the *squared* distance.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim.kernels.exact import CORRELATION, COSINE, EUCLIDEAN, Doubles, Floats, Integers, moments
from fastsim.kernels.jit import bare_kernel, inlined

Singles = NDArray[np.float32]


class Side(NamedTuple):
    """What is known of some rows or queries, apart from their products."""

    facts: Singles  # step, residual, distance from the centre
    norms: Doubles  # length, length about the vector's own mean
    penalties: Doubles  # not negative, and taken off the key; empty if there are none
    barred: NDArray[np.uint8]  # 1 for a row that is no candidate
    rows: Integers  # row numbers in the store
    metric: int
    fuzz: float  # the relative error of a squared distance from the centre
    margin: float  # the relative error of all float64 arithmetic


class Extent(NamedTuple):
    step: float
    residual: float
    reach: float  # at least the distance from the centre
    sag: float  # half its square: cosine = 1 - sag - sag + product
    gain: float
    shift: float  # never positive


@bare_kernel
def fill_extents(
    side: Side, first: int, count: int, out: Doubles, wanted: NDArray[np.uint16]
) -> None:
    """A line of `out` for each field of Extent, and all ones in `wanted` for each candidate.

    The loops are kept simple enough for the compiler to vectorise.
    """
    # A row's view is indexed on past its end, into the rows that follow.
    facts, norms, barred = side.facts[first], side.norms[first], side.barred[first:]
    steps, residuals, reaches, sags, gains, shifts = out[0], out[1], out[2], out[3], out[4], out[5]
    for i in range(count):
        steps[i], residuals[i], length = (
            facts[3 * i],
            facts[3 * i + 1],
            np.float64(facts[3 * i + 2]),
        )
        reaches[i], sags[i] = length * (1 + side.fuzz), length * length / 2
    root = math.sqrt(2) if side.metric == EUCLIDEAN else 1.0
    for i in range(count):
        norm, spread = norms[2 * i], norms[2 * i + 1]
        gains[i] = 1.0 if side.metric == COSINE else root * norm
        shifts[i] = -norm * norm if side.metric == EUCLIDEAN else 0.0
        scored = (spread > 0) | ((norm > 0) & (side.metric == COSINE)) | (side.metric > CORRELATION)
        wanted[i] = 0xFFFF * (scored & (barred[i] == 0))
    for i in range(count if side.metric == CORRELATION else 0):
        gains[i] /= norms[2 * i + 1]
    for i in range(count if len(side.penalties) else 0):
        shifts[i] -= side.penalties[first + i]
    for i in range(count, len(wanted)):
        wanted[i] = 0


def extents_of(side: Side) -> Doubles:
    count = len(side.facts)
    extents = np.empty((len(Extent._fields), count))
    fill_extents(side, 0, count, extents, np.empty(count, np.uint16))
    return extents


@inlined
def extent_at(extents: Doubles, place: int) -> Extent:
    e, at = extents, np.uint64(place)
    return Extent(e[0, at], e[1, at], e[2, at], e[3, at], e[4, at], e[5, at])


@inlined
def estimate(product: float, a: Extent, b: Extent, side: Side) -> tuple[float, float]:
    """The key of two vectors, and the most that it can be off."""
    sag, gain, shift = a.sag + b.sag, a.gain * b.gain, a.shift + b.shift
    error = a.residual * (b.reach + b.residual) + a.reach * b.residual + 2 * side.fuzz * sag
    key = gain * (1 - sag + a.step * b.step * product) + shift
    return key, gain * (error + side.margin) - side.margin * shift


@bare_kernel
def centre_rows(
    vectors: Floats,
    centre: Doubles,
    metric: int,
    error: tuple[float, float],
    out: Singles,
    facts: Singles,
    norms: Doubles,
) -> None:
    """The float path's stand-in for codes: unit rows less the centre, with their facts and norms.

    A row's residual is error[0] + error[1] * its distance from the centre.
    """
    for row in range(len(vectors)):
        vector, centred = vectors[row], out[row]
        norms[row, 0] = norms[row, 1] = norm = math.sqrt(moments(vector, COSINE)[1])
        if metric == CORRELATION:
            norms[row, 1] = math.sqrt(moments(vector, CORRELATION)[1])
        inverse = 1 / norm if norm > 0 else 0.0
        for place in range(len(vector)):
            centred[place] = vector[place] * inverse - centre[place]
        length = math.sqrt(moments(centred, COSINE)[1])
        facts[row, 0], facts[row, 1], facts[row, 2] = 1, error[0] + error[1] * length, length
