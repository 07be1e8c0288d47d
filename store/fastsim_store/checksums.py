"""A checksum for each chunk of each array."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest, xxh3_128

from fastsim_store.layout import Layout, chunk_rows
from fastsim_store.rows import RowArray

Checksums = NDArray[np.uint64]


def chunk_spans(array: RowArray) -> Iterator[tuple[int, int]]:
    step = chunk_rows(array.row_bytes)
    return ((start, min(start + step, len(array))) for start in range(0, len(array), step))


def checksum_layout(array: RowArray) -> Layout:
    return Layout(np.dtype("<u8"), -(-len(array) // chunk_rows(array.row_bytes)))


def checksum(chunk: NDArray[Any]) -> int:
    return xxh3_64_intdigest(chunk.data)


def read_chunks(array: RowArray) -> Iterator[tuple[int, NDArray[Any]]]:
    """Each chunk with its first row. Each overwrites the last."""
    buffer = None
    for start, stop in chunk_spans(array):
        buffer = array.read(start, stop, buffer)
        yield start, buffer


def checksums_of(array: RowArray) -> Checksums:
    return np.fromiter((checksum(chunk) for _, chunk in read_chunks(array)), "<u8")


def identity(checksums: Mapping[str, Checksums]) -> str:
    """The same for any two stores with the same words and vectors."""
    digest = xxh3_128()
    for name in ("vectors", "words/text", "words/offsets"):
        digest.update(checksums[name].tobytes())
    return digest.hexdigest()
