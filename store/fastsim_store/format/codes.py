"""The 7-bit codes that let a search skip rows: centred, rotated, and cut into levels.

docs/exactness.md proves the bound that they give.
"""

import json
import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastsim_store.support.blas import serial_blas
from fastsim_store.support.threads import slices

Singles = NDArray[np.float32]

# What encoding needs, counting the block itself.
WORKING_BYTES_PER_VALUE = 24

# Codes lie in [-63, 63] and are stored plus 64, so a pair of products cannot saturate 16 bits.
CODE_LIMIT = 63
CODE_OFFSET = 64
FINE_LIMIT = 127
_LONGEST_SEGMENT = 256
# A lane is the half of a segment that one 16-bit sum covers. Rounding its 128 values lengthens it
# by at most sqrt(128) / 2, which leaves it under 181, and 181**2 fits 16 bits.
_LANE_LENGTH = 175
_LANES = (np.arange(_LONGEST_SEGMENT) // 2 % 2 == np.arange(2)[:, None]).astype(np.float32)
_LEAST_STEP = 2.0**-40
# Twice the most that float32 rounding can move a centred unit row while it is encoded.
ROUNDING_DRIFT = 2.0**-20

STEP, RESIDUAL, LENGTH = range(3)

# A level's scale is two bytes. Its step is (the low one + 1) * STEP_UNIT of the row's largest, and
# what follows the level is no longer than the high one * TAIL_UNIT of the row's length.
STEP_UNIT = 1 / 256
TAIL_UNIT = 1 / 248
WHOLE_SCALE = 255  # that of a row's only level

GRAIN = 64  # every cut is a multiple of it
MOST_LEVELS = 16
MOST_ROTATION_BYTES = 2**22
_MOST_DEFECT = 2.0**-10
# The bound on a float32 sum grows with its length, so a longer one is added up from parts.
_SUMMED_AT_ONCE = 384

# Hadamard's matrix with some columns negated. Its entries are ±1/4, so it is exactly orthogonal.
MIXED = 16
_SIGNS = np.bitwise_count(np.arange(MIXED)[:, None] & np.arange(MIXED)) + (
    0xB1D4 >> np.arange(MIXED)
)
MIXER = np.where(_SIGNS % 2, -0.25, 0.25).astype(np.float32)
# Twice the most that float32 sums can move a row in `mix`, as a share of its length.
_MIXING_DRIFT = 2.0**-16


def code_width(dim: int) -> int:
    return -(-dim // 4) * 4


def sum_error(dim: int) -> float:
    """The relative error of a float32 sum of `dim` products, taken in any order."""
    return 1.01 * (dim + 8) * 2.0**-24


def mix(values: NDArray[np.floating[Any]]) -> None:
    """Spread each coordinate over sixteen, in place.

    One outlying coordinate, such as GloVe's commonest words have, would otherwise force a coarse
    step on its whole level. A full random rotation does no better on real tables.
    """
    count, dim = values.shape
    if columns := dim // MIXED:
        grid = values[:, : MIXED * columns].reshape(count, MIXED, columns)
        values[:, : MIXED * columns] = (MIXER @ grid).reshape(count, -1)
        if dim % MIXED:
            values[:, -MIXED:] = (MIXER @ values[:, -MIXED:, None])[:, :, 0]


class Levels(NamedTuple):
    """What a store says of its levels. The default is one level, which is only mixed."""

    dim: int
    cuts: tuple[int, ...] = ()  # where each level but the first starts
    turned: int = 0  # how many leading coordinates lie along principal axes
    defect: float = 0.0  # at least the stored rotation's distance from an exact one

    @property
    def spans(self) -> list[tuple[int, int]]:
        """Where each level starts and stops among a row's codes."""
        return list(zip((0, *self.cuts), (*self.cuts, code_width(self.dim)), strict=True))

    @property
    def segments(self) -> list[tuple[int, int, int]]:
        """Each level's span, and how many of its dimensions are summed together."""
        return [(start, stop, segment_width(stop - start)) for start, stop in self.spans]

    @property
    def mirrors(self) -> int:
        """How many reflections bring the axes to the front. All the axes need none."""
        return self.turned if self.turned < self.dim else 0

    @property
    def rotation_bytes(self) -> int:
        return 4 * (self.turned**2 + self.mirrors * self.dim)

    @property
    def drift(self) -> float:
        """The most that a row can miss its exact rotation by, as a share of its length."""
        sums = sum_error(min(self.dim, _SUMMED_AT_ONCE) + self.dim // _SUMMED_AT_ONCE)
        rounding = sums * math.sqrt(self.turned) * (6 if self.mirrors else 1)
        return _MIXING_DRIFT + 1.02 * (self.defect + rounding)

    def to_json(self) -> str:
        return json.dumps({"cuts": self.cuts, "turned": self.turned, "defect": self.defect})

    @classmethod
    def from_json(cls, text: str, dim: int) -> Self:
        """Read the levels of a table. Raises ValueError for any that a kernel could not trust."""
        try:
            given = json.loads(text)
            cuts = tuple(map(int, given["cuts"]))
            levels = cls(dim, cuts, int(given["turned"]), float(given["defect"]))
        except (KeyError, TypeError, OverflowError, RecursionError) as error:
            raise ValueError("not a description of levels") from error
        ordered = all(start < stop and start % GRAIN == 0 for start, stop in levels.spans)
        small = len(cuts) < MOST_LEVELS and levels.rotation_bytes <= MOST_ROTATION_BYTES
        in_range = 0 <= levels.turned <= dim and 0 <= levels.defect <= _MOST_DEFECT
        if not (ordered and small and in_range):
            raise ValueError("not the levels of this table")
        return levels


class Frame(NamedTuple):
    """A store's levels, with the centre and the rotation that lead to them."""

    levels: Levels
    centre: Singles
    mirrors: Singles  # orthogonal rows, each of length √2
    axes: Singles  # orthonormal rows, one for each turned coordinate

    @classmethod
    def plain(cls, centre: Singles) -> Self:
        """Make a frame of one level."""
        dim = len(centre)
        return cls(Levels(dim), centre, np.empty((0, dim), "f4"), np.empty((0, 0), "f4"))

    def rotate(self, values: NDArray[np.floating[Any]]) -> None:
        """Bring centred rows into the frame, in place."""
        if turned := self.levels.turned:
            with serial_blas():
                if len(self.mirrors):
                    values -= _product(_product(values, self.mirrors.T), self.mirrors)
                values[:, :turned] = _product(values[:, :turned], self.axes.T)
        mix(values[:, turned:])


def _product(values: NDArray[np.floating[Any]], matrix: Singles) -> NDArray[np.floating[Any]]:
    first, *rest = slices(len(matrix), _SUMMED_AT_ONCE)
    total = values[:, first] @ matrix[first]
    for part in rest:
        total += values[:, part] @ matrix[part]
    return total


class Encoded(NamedTuple):
    """Rows as a screen multiplies them, whichever codec stores them."""

    codes: NDArray[np.uint8]  # a byte a dimension
    quantisation: Singles  # the largest STEP, the RESIDUAL, and the LENGTH about the centre
    scales: NDArray[np.uint16]  # levels x rows
    steps: Singles  # levels x rows
    errors: Singles  # what rounding took off each dimension, in steps


def segment_width(width: int) -> int:
    """How many of a level's dimensions are summed together.

    Wide levels are summed in near-equal segments, so that their codes can stay fine.
    """
    segments = -(-width // _LONGEST_SEGMENT)
    return code_width(-(-width // segments))


def measure_norms(vectors: NDArray[np.floating[Any]]) -> NDArray[np.float64]:
    """Each row's length, and its length about its own mean."""
    wide = vectors.astype(np.float64)
    squares = np.vecdot(wide, wide)
    wide -= np.vecdot(wide, np.ones(wide.shape[1]))[:, None] / wide.shape[1]
    return np.asarray(np.sqrt(np.column_stack([squares, np.vecdot(wide, wide)])))


def encode_rows(
    vectors: NDArray[np.floating[Any]],
    norms: NDArray[np.float64],
    frame: Frame,
    limit: int = CODE_LIMIT,
    narrow: bool = True,
) -> Encoded:
    """Turn rows into codes. `norms` are the block's `measure_norms`.

    Codes for queries may reach a higher `limit`, and wrap round when stored. Unless they are
    `narrow`, they need sums of 32 bits.
    """
    count, dim = vectors.shape
    spans = frame.levels.spans
    values = np.empty((count, code_width(dim)), np.float32)
    values[:, dim:] = 0
    inverse = 1 / np.where(norms[:, :1] > 0, norms[:, :1], 1)
    np.multiply(vectors, inverse, out=values[:, :dim], casting="same_kind")
    values[:, :dim] -= frame.centre

    quantisation = np.empty((count, 3), np.float32)
    quantisation[:, LENGTH] = lengths = np.sqrt(np.vecdot(values, values))
    frame.rotate(values[:, :dim])
    work = np.square(values)
    peaks, lanes, totals = np.stack([_measure_level(work[:, a:b]) for a, b in spans], axis=1)
    needed = np.maximum(np.sqrt(peaks) / limit, np.sqrt(lanes) / _LANE_LENGTH if narrow else 0)
    needed = np.maximum(needed, _LEAST_STEP)
    quantisation[:, STEP] = largest = needed.max(axis=0)
    shares = np.ceil(needed / largest / STEP_UNIT)
    steps = largest * shares * STEP_UNIT
    scales = (shares - 1).astype("<u2")
    if len(spans) > 1:
        tails = np.sqrt(totals[:0:-1].cumsum(axis=0)[::-1]) * (1 + sum_error(dim + 32))
        units = np.maximum(lengths * TAIL_UNIT, _LEAST_STEP)
        scales[:-1] += 256 * np.ceil(tails / units).astype("<u2")

    for (start, stop), factors in zip(spans, 1 / steps, strict=True):
        values[:, start:stop] *= factors[:, None]
    np.rint(values, out=work)
    values -= work
    errors = values[:, :dim]
    quantisation[:, RESIDUAL] = residuals(errors, steps, lengths, frame.levels)
    work += CODE_OFFSET
    stored = (work.astype(np.int16) if limit > CODE_LIMIT else work).astype(np.uint8)
    return Encoded(stored, quantisation, scales, steps, errors)


def residuals(errors: Singles, steps: Singles, lengths: Singles, levels: Levels) -> Singles:
    """Bound the length of each row's true error, given that which was computed, in steps."""
    squares = np.array([np.vecdot(errors[:, a:b], errors[:, a:b]) for a, b in levels.spans])
    measured = np.sqrt((squares * np.square(steps)).sum(axis=0)) * (1 + sum_error(levels.dim + 32))
    # A screen adds up its segments' products in float32.
    adding = sum_error(levels.dim // 32) * (lengths + measured)
    return np.asarray(measured + adding + ROUNDING_DRIFT + levels.drift * lengths, np.float32)


def _measure_level(squares: Singles) -> tuple[Singles, Singles, Singles]:
    """Each row's largest square, the largest sum of squares over a lane, and the sum of all."""
    segment = segment_width(squares.shape[1])
    parts = [squares[:, part] for part in slices(squares.shape[1], segment)]
    lanes = np.array([np.vecdot(part, lane[: part.shape[1]]) for part in parts for lane in _LANES])
    # No square is negative, so their bits are in their order. Whole numbers are quicker to compare.
    peaks = squares.view(np.int32).max(axis=1).view(np.float32)
    return peaks, lanes.max(axis=0), lanes.sum(axis=0)
