"""Binary embeddings, which come packed eight dimensions to a byte. Only their name marks them."""

import itertools
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError
from fastsim_store.format.layout import BFLOAT16
from fastsim_store.sources.base import Block, Request, Source, check_shape
from fastsim_store.support.display import quoted

_PACKED = re.compile(r"(?<![a-z])(u?binary|packed|(pack)?bits|bit)(?![a-z])")
_PRECISION = re.compile(r"(?<!\d)([2-8]|16|32)[ _-]?bits?")  # of each value, as in emb_8bit


def unpacked(table: Source, request: Request) -> Source:
    """Give each bit a dimension of -1 or 1, so that every metric ranks as Hamming distance does."""
    name = posixpath.basename(table.origin) if table.format == "npy" else ""
    name = table.names[0] if len(table.names) == 1 else name
    parted = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", name).lower()
    if not _PACKED.search(_PRECISION.sub("_", parted)):
        return table
    return replace(table, blocks=_blocks(table, name, request))


def _blocks(table: Source, name: str, request: Request) -> Iterator[Block]:
    if (first := next(table.blocks, None)) is None:
        return
    blocks = itertools.chain([first], table.blocks)
    if first[1].dtype == BFLOAT16:  # which no packer writes
        yield from blocks
        return
    values = first[1][np.isfinite(first[1])]
    # A file may be called binary for other reasons.
    packed = table.format != "npy" or values.itemsize == 1 or "ubinary" in name.lower()
    if not packed or (values % 1).any() or np.isin(values, (-1, 0, 1)).all():
        yield from blocks
        return
    _, dim = check_shape((0, 8 * first[1].shape[1]), f"{table.origin}, with its bits unpacked,")
    request.notes.append(f"{quoted(name)} was read as packed bits: {dim:,} dimensions of -1 or 1")
    # Signed bytes are the unsigned ones less 128, as sentence-transformers and Cohere give them.
    named = "binary" in name.lower().replace("ubinary", "") and values.dtype != np.uint8
    signed = values.min() < 0 or values.dtype == np.int8 or (named and values.max() < 128)
    step = request.block_rows(dim)
    for words, some in blocks:
        for start in range(0, len(words), step):
            rows = slice(start, start + step)
            yield words[rows], _signs(some[rows] + np.float32(128 * signed), name, table.origin)


def _signs(values: NDArray[Any], name: str, origin: str) -> NDArray[Any]:
    missing = ~np.isfinite(values)
    packed = np.where(missing, 0, values)
    if (packed % 1).any() or packed.min() < 0 or packed.max() > 255:
        raise InputError(
            f"{origin}: {quoted(name)} is named as packed bits are, but does not hold bytes. "
            "Save a value for each dimension, under another name"
        )
    signs = 2 * np.unpackbits(packed.astype(np.uint8), axis=1).view(np.int8) - 1
    return np.where(missing.repeat(8, axis=1), np.nan, signs) if missing.any() else signs
