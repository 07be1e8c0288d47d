"""The 7-bit codes that let a search skip rows. docs/exactness.md proves the bound they give."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# What encoding needs, counting the block itself.
WORKING_BYTES_PER_VALUE = 24

# Codes lie in [-63, 63] and are stored plus 64, so a pair of products cannot saturate 16 bits.
CODE_LIMIT = 63
CODE_OFFSET = 64
FINE_LIMIT = 127
MOST_FINE_DIM = 8000  # beyond which a product might not be exact in float32
_LONGEST_SEGMENT = 256
# A lane is the half of a segment that one 16-bit sum covers. Rounding its 128 values lengthens it
# by at most sqrt(128) / 2, which leaves it under 181, and 181**2 fits 16 bits.
_LANE_LENGTH = 175
_LEAST_STEP = 2.0**-40
# Twice the most that float32 rounding can move a centred unit row while it is encoded.
ROUNDING_DRIFT = 2.0**-20

# Hadamard's matrix with some columns negated. Its entries are ±1/4, so it is exactly orthogonal.
_MIXED = 16
_SIGNS = np.bitwise_count(np.arange(_MIXED)[:, None] & np.arange(_MIXED)) + (
    0xB1D4 >> np.arange(_MIXED)
)
MIXER = np.where(_SIGNS % 2, -0.25, 0.25).astype(np.float32)
# Twice the most that float32 sums can move a row in `rotate`, as a share of its length.
_ROTATION_DRIFT = 2.0**-16


STEP, RESIDUAL, LENGTH = range(3)


class Encoded(NamedTuple):
    """Rows as a screen multiplies them, whichever codec stores them."""

    codes: NDArray[np.uint8]  # a byte a dimension
    quantisation: NDArray[np.float32]  # STEP, RESIDUAL, and LENGTH about the centre
    errors: NDArray[np.float32]  # what rounding took off each dimension, in steps


def code_width(dim: int) -> int:
    return -(-dim // 4) * 4


def segment_width(dim: int) -> int:
    """How many dimensions are summed together.

    Wide rows are summed in near-equal segments, so that their codes can stay fine.
    """
    segments = -(-dim // _LONGEST_SEGMENT)
    return code_width(-(-dim // segments))


def sum_error(dim: int) -> float:
    """The relative error of a float32 sum of `dim` products, taken in any order."""
    return 1.01 * (dim + 8) * 2.0**-24


def measure_norms(vectors: NDArray[np.floating[Any]]) -> NDArray[np.float64]:
    """Each row's length, and its length about its own mean."""
    wide = vectors.astype(np.float64)
    squares = np.vecdot(wide, wide)
    wide -= wide.mean(axis=1, keepdims=True)
    return np.asarray(np.sqrt(np.column_stack([squares, np.vecdot(wide, wide)])))


def fit_centre(sample: NDArray[np.float32]) -> NDArray[np.float32]:
    """The mean direction of rows drawn from all over the table."""
    norms = measure_norms(sample)[:, :1]
    return np.asarray((sample / np.where(norms > 0, norms, 1)).mean(axis=0), np.float32)


def encode_rows(
    vectors: NDArray[np.floating[Any]],
    norms: NDArray[np.float64],
    centre: NDArray[np.float32],
    fine: bool = False,
) -> Encoded:
    """Turn rows into codes. `norms` are the block's `measure_norms`.

    `fine` codes, for queries where sums have 32 bits, reach FINE_LIMIT and wrap round when stored.
    """
    count, dim = vectors.shape
    values = np.empty((count, code_width(dim)), np.float32)
    values[:, dim:] = 0
    inverse = 1 / np.where(norms[:, :1] > 0, norms[:, :1], 1)
    np.multiply(vectors, inverse, out=values[:, :dim], casting="same_kind")
    values[:, :dim] -= centre

    quantisation = np.empty((count, 3), np.float32)
    quantisation[:, LENGTH] = np.sqrt(np.vecdot(values, values))
    rotate(values[:, :dim])
    work = np.square(values)
    step = np.sqrt(work.max(axis=1)) / (FINE_LIMIT if fine else CODE_LIMIT)
    step = np.maximum(step, _LEAST_STEP if fine else _step_for_lanes(work, segment_width(dim)))
    quantisation[:, STEP] = step

    values *= (1 / step)[:, None]
    np.rint(values, out=work)
    values -= work
    quantisation[:, RESIDUAL] = residuals(values, quantisation)
    work += CODE_OFFSET
    stored = (work.astype(np.int16) if fine else work).astype(np.uint8)
    return Encoded(stored, quantisation, values[:, :dim])


def residuals(errors: NDArray[np.float32], quantisation: NDArray[np.float32]) -> NDArray[Any]:
    """Bound the length of each row's true error, given that which was computed, in steps."""
    measured = np.sqrt(np.vecdot(errors, errors)) * quantisation[:, STEP]
    drift = ROUNDING_DRIFT + _ROTATION_DRIFT * quantisation[:, LENGTH]
    return np.asarray(measured * (1 + sum_error(errors.shape[1])) + drift)


def rotate(values: NDArray[np.float32]) -> None:
    """Spread each coordinate over sixteen, in place.

    One outlying coordinate, such as GloVe's commonest words have, would otherwise force a coarse
    step on its whole row. A full random rotation does no better on real tables.
    """
    count, dim = values.shape
    if columns := dim // _MIXED:
        grid = values[:, : _MIXED * columns].reshape(count, _MIXED, columns)
        values[:, : _MIXED * columns] = (MIXER @ grid).reshape(count, -1)
        if dim % _MIXED:
            values[:, -_MIXED:] = (MIXER @ values[:, -_MIXED:, None])[:, :, 0]


def _step_for_lanes(squares: NDArray[np.float32], segment: int) -> NDArray[np.float32]:
    """Per row, the smallest step at which no lane is too long."""
    step = np.full(len(squares), _LEAST_STEP, np.float32)
    lanes = (np.arange(segment) // 2 % 2 == np.arange(2)[:, None]).astype(np.float32)
    for start in range(0, squares.shape[1], segment):
        part = squares[:, start : start + segment]
        for lane in lanes[:, : part.shape[1]]:
            np.maximum(step, np.sqrt(np.vecdot(part, lane)) / _LANE_LENGTH, out=step)
    return np.asarray(step, np.float32)
