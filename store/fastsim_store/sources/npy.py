"""NumPy's files: .npy, which is a header and the bare values, and .npz, a zip of those.

One array of an .npz is the table, and another may be its words.
"""

import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError
from fastsim_store.sources.base import Request, Source, check_dtype, check_shape, listing
from fastsim_store.sources.vocabulary import given_words, labelled, listed_words
from fastsim_store.support.positional import read_at
from fastsim_store.text.arrays import Header, array_words, read_header, refuse_pickled
from fastsim_store.text.headers import WORD_NAMES
from fastsim_store.text.streams import Stream, open_member, truncated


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

    request.refuse_columns(stream.name)
    headers = {}
    for name in (name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")):
        headers[name] = read_header(member(name))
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
    lists = [n for n, h in headers.items() if len(h.shape) == 1 and h.dtype.kind in "USO"]
    if request.words is None and lists:
        rows = headers[chosen[0]].shape[0]
        lists = [name for name in lists if headers[name].shape == (rows,)] or lists
        lists = [name for name in lists if name.lower() in WORD_NAMES] or lists
        if len(lists) > 1:
            raise InputError(
                f"{stream.name} has several arrays of text ({listing(lists)}). "
                "Give the words with words= (--words)"
            )
        vocabulary = member(lists[0])
        words = listed_words(
            array_words(vocabulary, read_header(vocabulary), request.encoding), request
        )
    source = read_npy(member(chosen[0]), request, words)
    source.format = "npz"
    return source
