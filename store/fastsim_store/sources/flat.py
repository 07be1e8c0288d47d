"""fvecs and fbin, from approximate-search benchmarks. Only their arithmetic marks them.

fvecs starts every row with its dimension. fbin starts with the rows and the dimension.
"""

import re
import struct
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError
from fastsim_store.format.layout import MAX_DIM
from fastsim_store.sources.base import Request, Source, check_shape
from fastsim_store.sources.plausibility import wild
from fastsim_store.sources.vocabulary import numbered
from fastsim_store.text.lookalikes import NotATableError
from fastsim_store.text.streams import Stream, truncated

# Their relatives hold other values, whose type only the name tells.
_VECS = {"fvecs": "<f4", "bvecs": "u1"}
_BIN = {
    **{"fbin": "<f4", "f32bin": "<f4", "f16bin": "<f2", "hbin": "<f2"},
    **{"f64bin": "<f8", "dbin": "<f8", "u8bin": "u1", "i8bin": "i1"},
}
_PACKED = ("b1bin", "bbin")


def flat_format(stream: Stream) -> str | None:
    if len(head := stream.head(8)) < 8 or b"\0" not in head:
        return None
    first, second = struct.unpack("<II", head)
    suffix = _suffix(stream)
    if suffix in _PACKED:
        raise InputError(
            f"{stream.name} holds packed bits. Save them as an array of bytes, ubinary.npy, "
            "which fastsim unpacks"
        )
    itemsize = _dtype(stream).itemsize
    if 0 < first <= MAX_DIM:
        stride = 4 + itemsize * first
        data = stream.head(4 * stride + 4)
        starts = {data[at : at + 4] for at in range(0, len(data) - 3, stride)}
        several = len(data) >= stride + 4
        if len(starts) == 1 and (several or len(data) == stride) and suffix not in _BIN:
            return _unless_integers(stream, "fvecs", data[4:stride])
    if first and 0 < second <= MAX_DIM:
        data = stream.head(2**12)
        size = len(data) if len(data) < 2**12 else stream.size
        if size == 8 + first * second * itemsize:
            return _unless_integers(stream, "fbin", data[8:])
        values = np.frombuffer(data[8 : len(data) // 4 * 4], "<f4")
        tame = len(values) > 8 and values.view("<u4").all() and not wild(values).any()
        if not suffix and size and size - 8 in (first * second, 2 * first * second):
            kinds = ".u8bin or .i8bin" if size - 8 == first * second else ".f16bin"
            raise InputError(
                f"{stream.name} seems to hold {first:,} x {second:,} values that are narrower "
                f"than float32. Tell their type by a name that ends in {kinds}"
            )
        if tame or suffix in _BIN:
            return "fbin"  # compressed, or of the wrong length, which its reader will say
    return "fvecs" if suffix == "fvecs" else None


def _suffix(stream: Stream) -> str:
    """Find the part of the name that tells the type, as in base.1B.u8bin.crop_nb_1000000."""
    parts = PurePath(stream.name.lower()).name.split(".")[1:]
    suffix = next((part for part in reversed(parts) if part in (*_VECS, *_BIN, *_PACKED)), "")
    return "f16bin" if suffix == "fbin" and {"fp16", "f16"} & set(parts) else suffix


def _dtype(stream: Stream) -> np.dtype[Any]:
    return np.dtype((_VECS | _BIN).get(_suffix(stream), "<f4"))


def _unless_integers(stream: Stream, format: str, data: bytes) -> str:
    integers = np.frombuffer(data[: len(data) // 4 * 4], "<u4")
    if _dtype(stream) == "<f4" and 0 < integers.max(initial=0) < 2**27:
        raise NotATableError(
            f"{stream.name} holds whole numbers, as a benchmark's true neighbours (.ivecs, .ibin) "
            "do. Convert its base vectors"
        )
    return format


def read_fvecs(stream: Stream, request: Request) -> Source:
    name = stream.name
    dtype = _dtype(stream)
    _, dim = check_shape((0, int.from_bytes(stream.head(4), "little")), name)
    record = np.dtype([("dim", "<u4"), ("values", dtype, (dim,))])
    rows, rest = (None, 0) if stream.size is None else divmod(stream.size, record.itemsize)
    if rest and (request.limit is None or request.limit > (rows or 0)):
        raise InputError(f"{name} is truncated, or its rows do not all have {dim:,} dimensions")

    def tables() -> Iterator[NDArray[Any]]:
        for start, stop in request.spans(rows or 2**62, dim):
            if not (data := stream.read((stop - start) * record.itemsize)):
                return
            if len(data) % record.itemsize:
                raise truncated(name)
            table = np.frombuffer(data, record)
            if len(odd := np.flatnonzero(table["dim"] != dim)):
                raise InputError(f"{name}, row {start + odd[0]}: it has not {dim:,} dimensions")
            yield table["values"].copy()

    return Source(numbered(tables(), stream, request, None if rest else rows), "fvecs", name, rows)


def read_fbin(stream: Stream, request: Request) -> Source:
    name = stream.name
    dtype = _dtype(stream)
    rows, dim = check_shape(struct.unpack("<II", stream.exactly(8)), name)
    # The start of a download may still have the whole file's header.
    crop = re.search(r"\.crop_nb_(\d+)$", name)
    if crop and stream.size == 8 + int(crop[1]) * dim * dtype.itemsize:
        rows = min(rows, int(crop[1]))
    wanted = request.wanted(rows)  # the benchmarks' subsets are the start of a larger file
    stream.require(8 + wanted * dim * dtype.itemsize, f"{wanted:,} x {dim:,} values")

    def tables() -> Iterator[NDArray[Any]]:
        for start, stop in request.spans(rows, dim, dtype.itemsize):
            yield stream.array((stop - start, dim), dtype)
        if wanted == rows and stream.read(1):
            raise InputError(f"{name} has more data after its {rows:,} rows")

    return Source(numbered(tables(), stream, request, rows), "fbin", name, rows)
