"""The 7-bit codes that let a search skip rows: centred, rotated, and cut into levels.

docs/exactness.md proves the bound that they give. Rows are coded in Fortran's order, a dimension of
all rows after another. NumPy then works on long stretches, however narrow a level is.
"""

import json
import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastsim_store.support.blas import serial_blas
from fastsim_store.support.threads import slices

Singles = NDArray[np.float32]

WORKING_BYTES_PER_VALUE = 16  # what measuring, encoding and packing need beside the block

# Codes lie in [-63, 63] and are stored plus 64, so a pair of products cannot saturate 16 bits.
CODE_LIMIT = 63
CODE_OFFSET = 64
FINE_LIMIT = 127
_LONGEST_SEGMENT = 256
# A lane is the half of a segment that one 16-bit sum covers. Rounding its 128 values lengthens it
# by at most sqrt(128) / 2, which leaves it under 181, and 181**2 fits 16 bits.
_LANE_LENGTH = 175
_LEAST_STEP = 2.0**-40
_SAFE_EXPONENT = 100  # up to this power of two, either way, float32 keeps all its digits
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
        grid = values.T[: MIXED * columns].reshape(MIXED, columns, count).swapaxes(0, 1)
        grid[:] = MIXER @ grid
        if dim % MIXED:
            values.T[-MIXED:] = MIXER @ values.T[-MIXED:]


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
    def widest(self) -> int:
        return max(stop - start for start, stop in self.spans)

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

    def rotate(self, values: NDArray[np.floating[Any]], out: NDArray[np.floating[Any]]) -> None:
        """Bring centred rows into the frame. `values` are spoilt."""
        if turned := self.levels.turned:
            with serial_blas():
                if len(self.mirrors):
                    values -= _product(_product(values, self.mirrors.T), self.mirrors)
                _product(values[:, :turned], self.axes.T, out[:, :turned])
        out[:, turned:] = values[:, turned:]
        mix(out[:, turned:])


def _product(
    values: NDArray[np.floating[Any]], matrix: Singles, out: NDArray[Any] | None = None
) -> NDArray[np.floating[Any]]:
    first, *rest = slices(len(matrix), _SUMMED_AT_ONCE)
    total: NDArray[Any] = np.matmul(values[:, first], matrix[first], out=out)
    for part in rest:
        total += np.matmul(values[:, part], matrix[part], out=np.empty_like(total))
    return total


class Encoded(NamedTuple):
    """Rows as a screen multiplies them, whichever codec stores them."""

    codes: NDArray[np.uint8]  # a byte a dimension, in Fortran's order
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
    means = np.vecdot(wide, np.ones(wide.shape[1])) / wide.shape[1]
    spreads = squares - means * means * wide.shape[1]
    # That difference keeps its digits only where the mean is a small part of the row.
    if len(lopsided := np.flatnonzero(spreads < 0.75 * squares)):
        wide = wide[lopsided]
        wide -= means[lopsided, None]
        spreads[lopsided] = np.vecdot(wide, wide)
    return np.asarray(np.sqrt(np.column_stack([squares, spreads])))


def unit_rows(vectors: NDArray[np.floating[Any]], norms: NDArray[np.float64]) -> Singles:
    """Divide rows by their lengths, given their `measure_norms`. A zero row stays zero."""
    inverse: NDArray[Any] = 1 / np.where(norms[:, :1] > 0, norms[:, :1], 1)
    if vectors.dtype == np.float32 and np.abs(np.log2(inverse)).max(initial=0) < _SAFE_EXPONENT:
        inverse = inverse.astype(np.float32)
    units = np.empty(vectors.shape, np.float32)
    np.multiply(vectors, inverse, out=units, casting="same_kind")
    return units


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
    centred = unit_rows(vectors, norms)
    centred -= frame.centre
    quantisation = np.empty((count, 3), np.float32)
    quantisation[:, LENGTH] = lengths = np.sqrt(np.vecdot(centred, centred))
    values = np.empty((count, code_width(dim)), np.float32, order="F")
    values[:, dim:] = 0
    frame.rotate(centred, values[:, :dim])
    del centred

    work = np.square(values)
    peaks, lanes, totals = _measure_levels(work.T, frame.levels)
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
    stored = work.astype(np.int8).view(np.uint8)
    stored += CODE_OFFSET
    return Encoded(stored, quantisation, scales, steps, errors)


def residuals(errors: Singles, steps: Singles, lengths: Singles, levels: Levels) -> Singles:
    """Bound the length of each row's true error, given that which was computed, in steps."""
    parts = (errors[:, start:stop] for start, stop in levels.spans)
    squares = np.array([np.einsum("ij,ij->i", part, part) for part in parts])
    measured = np.sqrt((squares * np.square(steps)).sum(axis=0)) * (1 + sum_error(levels.dim + 32))
    # A screen adds up its segments' products in float32.
    adding = sum_error(levels.dim // 32) * (lengths + measured)
    return np.asarray(measured + adding + ROUNDING_DRIFT + levels.drift * lengths, np.float32)


def _measure_levels(squares: Singles, levels: Levels) -> Singles:
    """For each level and row: the largest square, the largest sum over a lane, and the sum of all.

    `squares` has a line for each dimension.
    """
    count = squares.shape[1]
    measures = np.empty((3, len(levels.spans), count), np.float32)
    for level, (start, stop, segment) in enumerate(levels.segments):
        part = squares[start:stop]
        # A lane takes the first two of every four dimensions, or the other two.
        fours = part.reshape(len(part) // 4, 2, 2, count)
        sums = np.concatenate([fours[some].sum(0) for some in slices(len(fours), segment // 4)])
        lanes = sums[:, 0] + sums[:, 1]
        measures[:, level] = part.max(axis=0), lanes.max(axis=0), lanes.sum(axis=0)
    return measures
