"""Spearman's correlation of a user's own numbers, at any size.

They are read a stretch at a time. Ranks and their sums are whole numbers, and exact.
"""

import math
import mmap
import operator
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastsim.engine.sorting import Ranks, SpillingSort, centred_ranks
from fastsim_store.errors import FileError, InputError, InputTypeError
from fastsim_store.support.arguments import checked
from fastsim_store.support.positional import read_at
from fastsim_store.support.resources import (
    Advance,
    Memory,
    Resources,
    require_memory,
)
from fastsim_store.support.scratch import TempDir
from fastsim_store.support.threads import spans

Array = NDArray[Any]
Read = Callable[[int, int], Array]

_LIST_STEP = 2**14
_STRIDED_BYTES = 2**18

STEPS_PER_VALUE = 5  # of progress: copying, then sorting and ranking by each side
_LEAST_MEMORY = 10**6

_BYTES_PER_VALUE = 80  # a key and a value twice over, their order, and the making of ranks
_BYTES_PER_THREAD = 2**19
_LARGEST_PIECE = 2**21  # larger ones sort no faster, and would keep Ctrl-C waiting
_COPY_STEP = 2**18
# So that no sum overflows, for ranks up to 2**47.
_LIMB_BITS = 23
_DOT_STEP = 2**13


class Series(NamedTuple):
    name: str
    size: int
    dtype: np.dtype[Any]
    read: Read  # the values at [start, stop)


@contextmanager
def _open_series(values: Any, name: str) -> Iterator[Series]:
    """Open a sequence, array, memory map or h5py dataset as a series, checked as it is read."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise InputError(f"{name} has masked values; leave those pairs out first")
    if hasattr(values, "to_numpy"):
        values = values.to_numpy()
    size, kind = _size_and_type(values, name)
    with _reader(values) as read_plain:

        def read(start: int, stop: int) -> Array:
            part = np.asarray(read_plain(start, stop), kind)
            if kind.kind == "f" and (missing := np.isnan(part)).any():
                raise InputError(
                    f"{name} is NaN at position {start + int(missing.argmax())}; "
                    "leave such pairs out first"
                )
            return part

        yield Series(name, size, kind, read)


def _size_and_type(values: Any, name: str) -> tuple[int, np.dtype[Any]]:
    if isinstance(values, Sequence) and not isinstance(values, str | bytes):
        # Slices of a list may differ in type, and all must be read as one.
        parts = (_as_array(values[a:b], name) for a, b in spans(len(values), _LIST_STEP))
        kinds = {_size_and_type(part, name)[1] for part in parts}
        return len(values), np.result_type(bool, *kinds)
    if not (hasattr(values, "shape") and isinstance(getattr(values, "dtype", None), np.dtype)):
        raise InputTypeError(
            f"{name} must be a sequence of numbers, an array or an h5py dataset, "
            f"not {type(values).__name__}"
        )
    if len(values.shape or ()) != 1:
        raise InputError(f"{name} must have one dimension, but its shape is {values.shape}")
    if values.dtype.kind not in "biuf":
        raise InputTypeError(f"{name} must hold real numbers, not values of type {values.dtype}")
    return values.shape[0], values.dtype.newbyteorder("=")


def _as_array(values: Sequence[Any], name: str) -> Array:
    try:
        return np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must be a flat sequence of numbers") from error


@contextmanager
def _reader(values: Any) -> Iterator[Read]:
    """Yield a function that reads a span of the values.

    Touched pages of a map stay resident, so a map is read through its file.
    A copy-on-write map is not: its file lacks the user's edits.
    """
    whole = values
    while isinstance(getattr(whole, "base", None), np.ndarray):
        whole = whole.base
    if not (isinstance(whole, np.memmap) and whole.mode != "c" and _file_is_mapped(whole)):
        yield lambda start, stop: values[start:stop]
        return
    offset = whole.offset + values.ctypes.data - whole.ctypes.data
    with open(str(whole.filename), "rb", buffering=0) as file:
        yield lambda start, stop: _read_view(file, values, offset, start, stop)


def _file_is_mapped(whole: "np.memmap[Any, Any]") -> bool:
    """Tell whether a map's file is still at its name, neither removed nor replaced."""
    mapping = whole.base
    path = whole.filename
    if not (isinstance(mapping, mmap.mmap) and path and os.path.isfile(path)):
        return False
    if (maps := Path("/proc/self/maps")).exists():
        for line in maps.read_bytes().splitlines():
            low, high = (int(edge, 16) for edge in line.split()[0].split(b"-"))
            if low <= whole.ctypes.data < high:
                return line.endswith(b" " + os.fsencode(os.path.realpath(path)))
    return mapping.size() == os.path.getsize(path)


def _read_view(file: Any, view: Array, offset: int, start: int, stop: int) -> Array:
    """Read a span of a mapped view, of any stride, whose first value is at `offset` in the file."""

    def fill(out: Array, place: int) -> Array:
        if not read_at(file.fileno(), out, offset + place):
            raise FileError(f"{file.name} is shorter than its memory map")
        return out

    out = np.empty(stop - start, view.dtype)
    stride = view.strides[0]
    if stride == view.itemsize:
        return fill(out, start * stride)
    for first, end in spans(len(out), max(1, _STRIDED_BYTES // max(1, abs(stride)))):
        begin = (start + first) * stride
        reach = (end - first - 1) * stride
        data = fill(np.empty(abs(reach) + view.itemsize, np.uint8), begin + min(0, reach))
        out[first:end] = np.ndarray(end - first, view.dtype, data, -min(0, reach), (stride,))
    return out


def correlate(x: Series, y: Series, resources: Resources, advance: Advance) -> float:
    """Compute Spearman's rho of two series of one size."""
    with RankedPairs(x.size, x.dtype, y.dtype, resources, advance) as pairs:
        for span in spans(x.size, min(pairs.capacity, _COPY_STEP)):
            pairs.append(x.read(*span), y.read(*span))
        return pairs.correlation(x.name, y.name)


def require_pairs(size: int) -> None:
    if size < 2:
        raise InputError(f"a rank correlation needs at least 2 pairs of values, not {size}")


def from_sums(sums: list[int], names: Sequence[str]) -> float:
    """Compute rho from x·x, y·y and x·y of centred ranks."""
    xx, yy, xy = sums
    for name, spread in zip(names, (xx, yy), strict=True):
        if not spread:
            raise InputError(f"{name} is constant, so it has no rank correlation")
    return math.copysign(math.sqrt(xy * xy / (xx * yy)), xy)


def fits_in_memory(size: int, budget: int) -> bool:
    return size <= _capacity(budget)


def _capacity(budget: int) -> int:
    return min(_LARGEST_PIECE, (budget - _BYTES_PER_THREAD) // _BYTES_PER_VALUE)


class RankedPairs(ExitStack):
    """Collects `size` pairs of values, in memory or on disk, for their rank correlation."""

    def __init__(
        self, size: int, x: DTypeLike, y: DTypeLike, resources: Resources, advance: Advance
    ) -> None:
        super().__init__()
        budget, threads, _, temp_dir = resources
        require_memory(budget, _LEAST_MEMORY, "a rank correlation")
        require_pairs(size)
        self._advance = advance
        self._count = 0
        self._sorts: list[SpillingSort] = []
        threads = max(1, min(threads, budget // (8 * _LEAST_MEMORY)))
        self.capacity = _capacity(budget // threads)
        if fits_in_memory(size, budget):
            self._held = [np.empty(size, x), np.empty(size, y)]
            return
        for key, value in (x, y), (y, np.int32 if size < 2**31 else np.int64):
            sort = SpillingSort(key, value, self.capacity, threads, temp_dir)
            self._sorts.append(self.enter_context(sort))

    def append(self, x: Array, y: Array) -> None:
        start = self._count
        self._count = self._count + len(x)
        if self._sorts:
            self._sorts[0].write(start, x, y)
        else:
            self._held[0][start : self._count] = x
            self._held[1][start : self._count] = y
        self._advance(len(x))

    def correlation(self, x_name: str, y_name: str) -> float:
        """Compute rho: sort by x carrying y, then by y carrying the ranks of x."""
        sums = self._sums_on_disk() if self._sorts else self._sums_in_memory()
        return from_sums(sums, (x_name, y_name))

    def _sums_in_memory(self) -> list[int]:
        def by_key(keys: Array, values: Array) -> tuple[Ranks, Array]:
            order = np.argsort(keys)
            self._advance(2 * len(keys))
            return centred_ranks(keys.take(order), 0, len(keys)), values.take(order)

        x_ranks, y_values = by_key(self._held.pop(0), self._held.pop())
        y_ranks, x_ranks = by_key(y_values, x_ranks)
        return [_dot(x_ranks, x_ranks), _dot(y_ranks, y_ranks), _dot(x_ranks, y_ranks)]

    def _sums_on_disk(self) -> list[int]:
        by_x, by_y = self._sorts
        totals = [0, 0, 0]

        def pass_on(position: int, x_ranks: Ranks, y_values: Array) -> list[int]:
            by_y.write(position, y_values, x_ranks)
            return [_dot(x_ranks, x_ranks), 0, 0]

        def multiply(position: int, y_ranks: Ranks, x_ranks: Array) -> list[int]:
            return [0, _dot(y_ranks, y_ranks), _dot(x_ranks, y_ranks)]

        def add(sums: list[int]) -> None:
            totals[:] = map(operator.add, totals, sums)

        by_x.rank(pass_on, add, self._advance)
        by_x.close()
        by_y.rank(multiply, add, self._advance)
        return totals


def _dot(a: Array, b: Array) -> int:
    """Compute the exact dot product of integers, though it may need more than 64 bits."""

    def limbs(part: Array) -> tuple[Ranks, Ranks]:
        part = part.astype(np.int64, copy=False)
        return part >> _LIMB_BITS, part & (2**_LIMB_BITS - 1)

    total = 0
    for start, stop in spans(len(a), _DOT_STEP):
        a_high, a_low = limbs(a[start:stop])
        b_high, b_low = limbs(b[start:stop])
        total += int(a_high @ b_high) << 2 * _LIMB_BITS
        total += (int(a_high @ b_low) + int(a_low @ b_high)) << _LIMB_BITS
        total += int(a_low @ b_low)
    return total


@checked
def spearman(
    x: Any,
    y: Any,
    *,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> float:
    """Spearman's rank correlation of two equally long series, with average ranks for ties.

    What does not fit in `memory` is sorted in `temp_dir`. NaN and constant input are errors.

    Parameters
    ----------
    x, y : sequence, array, memory map or h5py dataset
        Real numbers, paired by position.
    memory, threads, progress, temp_dir : optional
        The memory budget (such as "64MB"), the threads, whether to show a progress bar, and the
        folder for temporary data.

    Returns
    -------
    float
        The same bits under any budget and thread count.

    Examples
    --------
    >>> round(fastsim.spearman([1, 2, 2, 4], [1, 2, 3, 4]), 6)
    0.948683
    """
    resources = Resources.of(memory, threads, progress, temp_dir)
    with _open_series(x, "x") as first, _open_series(y, "y") as second:
        if first.size != second.size:
            raise InputError(f"x has {first.size:,} values but y has {second.size:,}")
        with resources.progress_bar("Ranking", STEPS_PER_VALUE * first.size, "steps") as advance:
            return correlate(first, second, resources, advance)
