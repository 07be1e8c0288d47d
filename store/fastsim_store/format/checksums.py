"""A checksum for each chunk of each array."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest, xxh3_128

from fastsim_store.format.layout import Layout
from fastsim_store.format.rows import CheckedArray, RowArray
from fastsim_store.support.resources import Advance
from fastsim_store.support.threads import ignore, shared_out

Checksums = NDArray[np.uint64]

# The arrays that hold the table itself. All others are derived from them.
CONTENT = ("vectors", "words/text", "words/offsets")


def chunk_count(array: RowArray) -> int:
    return -(-len(array) // array.chunk_rows)


def read_chunk(array: RowArray, number: int) -> tuple[int, NDArray[Any]]:
    """A chunk's first row, and its values."""
    size = array.chunk_rows
    return number * size, array.read(number * size, min((number + 1) * size, len(array)))


def checksum(chunk: NDArray[Any]) -> int:
    return xxh3_64_intdigest(chunk.data)


def checksum_layout(array: RowArray) -> Layout:
    return Layout(np.dtype("<u8"), chunk_count(array))


def checksums_of(array: RowArray, threads: int) -> Checksums:
    return _for_each_chunk(array, array.checksum, threads)


def faults(
    arrays: Mapping[str, CheckedArray], threads: int, advance: Advance = ignore
) -> dict[str, list[int]]:
    """The chunks that do not match their stored checksums, for each array that has any."""
    wrong = {}
    for name, array in arrays.items():
        passed = _for_each_chunk(array, array.passes, threads, advance)
        if chunks := np.flatnonzero(passed == 0).tolist():
            wrong[name] = chunks
    return wrong


def _for_each_chunk(
    array: RowArray, measure: Callable[[int], int], threads: int, advance: Advance = ignore
) -> Checksums:
    found = np.zeros(chunk_count(array), "<u8")

    def work(number: int) -> None:
        found[number] = measure(number)
        advance(min(array.chunk_rows, len(array) - number * array.chunk_rows) * array.row_bytes)

    with shared_out(len(found), work, helpers=min(threads, len(found)) - 1):
        return found  # leaving the block waits for the work


def identity(checksums: Mapping[str, Checksums]) -> str:
    """Make a digest that is the same for any two stores with the same words and vectors."""
    return xxh3_128(b"".join(checksums[name].tobytes() for name in CONTENT)).hexdigest()
