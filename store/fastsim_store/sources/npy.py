"""NumPy's files: .npy, which is a header and the bare values, and .npz, a zip of those.

One array of an .npz is the table, and another may be its keys; or each is one key's vector.
"""

import itertools
import math
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError
from fastsim_store.sources.base import Request, Source, check_dtype, check_shape, listing
from fastsim_store.sources.columns import SAMPLE_ROWS, key_array
from fastsim_store.sources.named import is_one_vector, keys_in, read_each, vector_names
from fastsim_store.sources.vocabulary import given_words, labelled, listed_words
from fastsim_store.support.positional import read_at
from fastsim_store.text.arrays import Header, array_words, read_header, refuse_pickled
from fastsim_store.text.streams import Stream, open_member, open_path, truncated


def table_shape(stream: Stream, header: Header) -> tuple[int, int]:
    refuse_pickled(stream, header)
    check_dtype(header.dtype, stream.name)
    rows, dim = check_shape(header.shape, stream.name)
    stream.require(rows * dim * header.dtype.itemsize, f"{rows:,} x {dim:,} values")
    return rows, dim


def read_npy(stream: Stream, request: Request, words: Iterator[bytes] | None = None) -> Source:
    header = read_header(stream)
    rows, _ = table_shape(stream, header)
    if words is None:
        words = given_words(request, rows, stream.name, stream.path)
    tables = table_rows(stream, header, request)
    return Source(labelled(tables, words, stream.name, request, rows), "npy", stream.name, rows)


def table_rows(stream: Stream, header: Header, request: Request) -> Iterator[NDArray[Any]]:
    return (_by_column if header.by_column else _by_row)(stream, header, request)


def _by_row(stream: Stream, header: Header, request: Request) -> Iterator[NDArray[Any]]:
    rows, dim = header.shape
    for start, stop in request.spans(rows, dim, header.dtype.itemsize):
        yield stream.array((stop - start, dim), header.dtype)
    if request.wanted(rows) == rows and stream.read(1):
        raise InputError(f"{stream.name} has more data after its {rows:,} rows")


def _by_column(stream: Stream, header: Header, request: Request) -> Iterator[NDArray[Any]]:
    rows, dim = header.shape
    itemsize = header.dtype.itemsize
    file, offset = request.on_disk(stream)
    for start, stop in request.spans(rows, dim, itemsize):
        columns = np.empty((dim, stop - start), header.dtype)
        for number, column in enumerate(columns):
            if not read_at(file.fileno(), column, offset + (number * rows + start) * itemsize):
                raise truncated(stream.name)
        yield columns.T


def read_npz(archive: zipfile.ZipFile, stream: Stream, request: Request) -> Source:
    def member(name: str) -> Stream:
        return open_member(archive, f"{name}.npy", stream, request.files)

    def load(name: str) -> NDArray[Any]:
        with ExitStack() as files:
            return read_vector(open_member(archive, f"{name}.npy", stream, files))

    headers = {}
    for name in (name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")):
        with ExitStack() as files:
            headers[name] = read_header(open_member(archive, f"{name}.npy", stream, files))
    if keys := vector_names(headers, request):
        return read_each(keys, load, "npz", stream.name, request)
    tables = [name for name, header in headers.items() if len(header.shape) == 2]
    if not tables:
        sparse = ". For a sparse matrix, pass scipy.sparse.load_npz(path)" * ("indptr" in headers)
        raise InputError(f"{stream.name} holds no array of two dimensions{sparse}")
    asked = request.member and request.member.removesuffix(".npy")
    if len(chosen := [name for name in tables if asked in (None, name)]) != 1:
        raise InputError(
            f"name the table of {stream.name} with member= (--member). It has {listing(tables)}"
        )
    words = None
    rows = headers[chosen[0]].shape[0]
    lists = {n: True for n, h in headers.items() if len(h.shape) == 1 and h.dtype.kind in "USO"}
    lists = {name: True for name in lists if headers[name].shape == (rows,)} or lists
    lists |= {n: False for n, h in headers.items() if h.shape == (rows,) and h.dtype.kind in "iu"}

    def keys_of(name: str) -> Iterator[str]:
        header = read_header(vocabulary := member(name))
        return array_words(vocabulary, header, request.encoding)

    def first_keys(name: str) -> list[str]:
        return list(itertools.islice(keys_of(name), SAMPLE_ROWS))

    if key := key_array(lists, first_keys, stream.name, request):
        words = listed_words(keys_of(key) if lists[key] else map(int, keys_of(key)), request)
    source = read_npy(member(chosen[0]), request, words)
    return replace(source, format="npz", names=chosen)


def read_vector(stream: Stream) -> NDArray[Any]:
    """Read a .npy file that holds one vector."""
    header = read_header(stream)
    refuse_pickled(stream, header)
    check_dtype(header.dtype, stream.name)
    check_shape((1, math.prod(header.shape)), stream.name)
    values = stream.array(header.shape, header.dtype)
    stream.drain()
    return values


def read_vector_files(paths: list[Path], origin: str, request: Request) -> Source | None:
    """Read files such as cat.npy as a row each. None unless the first holds a lone vector."""

    def load(path: str) -> NDArray[Any]:
        with ExitStack() as files:
            return read_vector(open_path(Path(path), files))

    if any(path.suffix != ".npy" for path in paths):
        return None
    with ExitStack() as files:
        shapes = [read_header(open_path(path, files)).shape for path in paths[:2]]
    # A shard may have one row too, but then it is numbered, or its word is given.
    numbered = len({re.sub(r"\d+", "", str(path)) for path in paths}) == 1
    is_shard = len(shapes[0]) == 2 and (numbered or request.words is not None)
    if is_shard or not all(map(is_one_vector, shapes)):
        return None
    keys = keys_in([path.with_suffix("").as_posix() for path in paths])
    return read_each(dict(zip(map(str, paths), keys, strict=True)), load, "npy", origin, request)
