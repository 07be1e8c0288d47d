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


@inlined
def extent(side: Side, place: int) -> Extent:
    length, norm = np.float64(side.facts[place, 2]), side.norms[place, 0]
    gain, shift = norm, -side.penalties[place] if len(side.penalties) else 0.0
    if side.metric == COSINE:
        gain = 1.0
    elif side.metric == CORRELATION:
        gain = norm / side.norms[place, 1]
    elif side.metric == EUCLIDEAN:
        gain, shift = math.sqrt(2) * norm, -norm * norm
    step, residual = np.float64(side.facts[place, 0]), np.float64(side.facts[place, 1])
    return Extent(step, residual, length * (1 + side.fuzz), length * length / 2, gain, shift)


@inlined
def is_candidate(side: Side, place: int) -> bool:
    """Not barred, and with a score under the metric."""
    scored = side.metric > CORRELATION or side.norms[place, min(side.metric, 1)] > 0
    return scored and not side.barred[place]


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
