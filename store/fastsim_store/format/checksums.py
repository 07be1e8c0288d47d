"""A checksum for each chunk of each array."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest, xxh3_128

from fastsim_store.format.hdf5_input import catalogue
from fastsim_store.format.layout import Layout, chunk_rows
from fastsim_store.format.rows import OpenFile, RowArray
from fastsim_store.support.resources import Advance
from fastsim_store.support.threads import shared_out

Checksums = NDArray[np.uint64]

# The arrays that hold the table itself. All others are derived from them.
CONTENT = ("vectors", "words/text", "words/offsets")


def chunk_count(array: RowArray) -> int:
    return -(-len(array) // chunk_rows(array.row_bytes))


def read_chunk(array: RowArray, number: int) -> tuple[int, NDArray[Any]]:
    """A chunk's first row, and its values."""
    size = chunk_rows(array.row_bytes)
    return number * size, array.read(number * size, min((number + 1) * size, len(array)))


def checksum(chunk: NDArray[Any]) -> int:
    return xxh3_64_intdigest(chunk.data)


def checksum_layout(array: RowArray) -> Layout:
    return Layout(np.dtype("<u8"), chunk_count(array))


def checksums_of(array: RowArray, threads: int, advance: Advance = int) -> Checksums:
    found = np.zeros(chunk_count(array), "<u8")

    def check(number: int) -> None:
        _, chunk = read_chunk(array, number)
        found[number] = checksum(chunk)
        advance(chunk.nbytes)

    with shared_out(len(found), check, helpers=min(threads, len(found)) - 1):
        return found  # leaving the block waits for the work


def faults(
    file: OpenFile, arrays: Mapping[str, RowArray], threads: int, advance: Advance = int
) -> dict[str, list[int]]:
    """The chunks that do not match their stored checksums, for each array that has any."""
    with catalogue(file) as contents:
        stored = {
            name: contents.array(f"checksums/{name}", checksum_layout(array))
            for name, array in arrays.items()
        }
    wrong = {}
    for name, array in arrays.items():
        found = checksums_of(array, threads, advance)
        if chunks := np.flatnonzero(found != stored[name].read(0, len(found))[:, 0]).tolist():
            wrong[name] = chunks
    return wrong


def identity(checksums: Mapping[str, Checksums]) -> str:
    """Make a digest that is the same for any two stores with the same words and vectors."""
    return xxh3_128(b"".join(checksums[name].tobytes() for name in CONTENT)).hexdigest()
