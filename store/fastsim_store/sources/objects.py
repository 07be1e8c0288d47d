"""Tables that are already Python objects: arrays, DataFrames, KeyedVectors and blocks."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError, InputTypeError
from fastsim_store.sources.base import Block, Request, Source, check_dtype, check_shape, joined
from fastsim_store.sources.columns import Column, choose_columns
from fastsim_store.sources.vocabulary import given_words, labelled, listed_words
from fastsim_store.text.cells import usual

_FRAME_ORIGIN = "the DataFrame"
_SAMPLE = 100  # rows
_LISTS = (list, tuple, np.ndarray)


def _read_frame(frame: Any, request: Request) -> Source:
    """Read a DataFrame. Its words are the index, unless that only numbers the rows."""
    columns = [_frame_column(name, values) for name, values in frame.items()]
    numbered = frame.index.dtype.kind in "iu" and (
        type(frame.index).__name__ == "RangeIndex" or any(c.holds == "text" for c in columns)
    )
    words = request.words
    choosing = request
    if request.key is not None and request.key in frame.index.names:
        words = frame.index.get_level_values(request.key)
        choosing = replace(request, key=None)
    word, values, listed, names = choose_columns(
        columns, _FRAME_ORIGIN, choosing, words is None and numbered
    )
    if words is None:
        words = frame.index if word is None else frame.iloc[:, word]
    if len(frame) and listed:
        lists = frame.iloc[:, values[0]]
        width = usual(len(cell) for cell in lists.iloc[:_SAMPLE] if isinstance(cell, _LISTS))
        rows, dim = check_shape((len(frame), width), _FRAME_ORIGIN)
        spans = request.spans(rows, dim, itemsize=16)
        tables = (stacked(lists.iloc[a:b], dim, a, _FRAME_ORIGIN, request) for a, b in spans)
    else:
        rows, dim = check_shape((len(frame), len(values)), _FRAME_ORIGIN)
        spans = request.spans(rows, dim, itemsize=16)
        tables = (_frame_numbers(frame.iloc[a:b].iloc[:, values]) for a, b in spans)
    labels = given_words(replace(request, words=words, key=None), rows, _FRAME_ORIGIN, None)
    blocks = labelled(tables, labels, _FRAME_ORIGIN, request, rows)
    return Source(blocks, "DataFrame", _FRAME_ORIGIN, rows, names=names)


def _frame_column(name: object, values: Any) -> Column:
    if values.dtype.kind in "fiub":
        return Column(str(name), "number")
    cells = values.iloc[:_SAMPLE].dropna().tolist() if values.dtype.kind == "O" else []
    if cells and all(isinstance(cell, float | np.floating | Decimal) for cell in cells):
        return Column(str(name), "number")
    return Column(str(name), "vector" if cells and isinstance(cells[0], _LISTS) else "text")


def _frame_numbers(part: Any) -> NDArray[Any]:
    try:
        return np.asarray(part.to_numpy(np.float64, True, na_value=np.nan))
    except (ValueError, TypeError) as error:
        raise InputTypeError(
            f"{_FRAME_ORIGIN} has a value that is not a number: {error}"
        ) from error


def stacked(
    lists: Iterable[Any], dim: int, first_row: int, origin: str, request: Request
) -> NDArray[Any]:
    """Stack rows that each come as a list. One of another length is a fault."""
    rows = list(lists)
    for place, values in enumerate(rows):
        if not hasattr(values, "__len__") or isinstance(values, str) or _length(values) != dim:
            where = f"{origin}, row {first_row + place}"
            request.fault(first_row + place, InputError(f"{where}: expected {dim:,} values"))
            rows[place] = [0] * dim
        elif isinstance(values, list) and None in values:
            rows[place] = [np.nan if value is None else value for value in values]
    table = _as_array(rows, origin)
    check_shape(table.shape, origin)
    return table


def _length(values: Any) -> int:
    return len(values) if getattr(values, "ndim", 1) else -1


def _as_array(values: Any, origin: str) -> NDArray[Any]:
    try:
        array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
        if array.dtype == object and array.size and isinstance(array.flat[0], Decimal):
            array = array.astype(np.float64)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{origin} is not a table of numbers: {error}") from error
    check_dtype(array.dtype, origin)
    return array


def read_object(table: Any, request: Request) -> Source:
    """Read any Python object, told by its attributes so that pandas and gensim are not imported."""
    table = getattr(table, "wv", table) if not hasattr(table, "iloc") else table
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        return _read_frame(table, request)
    request.refuse_columns(f"the {type(table).__name__}")
    if hasattr(table, "index_to_key"):
        return _read_keyed_vectors(table, request)
    if isinstance(getattr(table, "shape", None), tuple):
        return _read_array(table, request, "array")
    if request.words is not None:
        return _read_array(_as_array(table, "the array"), request, "array")
    if isinstance(table, Mapping):
        rows = _mapped(table, request)
        return Source(joined(rows, request), "mapping", "the mapping", len(table))
    if isinstance(table, Iterable) and not isinstance(table, bytes):
        return Source(_given_blocks(table, request), "blocks", "the blocks")
    raise InputTypeError(
        f"cannot convert {type(table).__name__}. Give a path, an array with words=, a DataFrame, "
        "KeyedVectors or an iterable of (words, vectors)"
    )


def _copies(table: Any, request: Request, origin: str) -> Iterator[NDArray[Any]]:
    """Yield copies of a table's slices, be it an array, a map, an h5py dataset or sparse."""
    for start, stop in request.spans(table.shape[0], table.shape[1], itemsize=8):
        yield np.array(_as_array(table[start:stop], origin), order="C")


def _read_array(table: Any, request: Request, format: str) -> Source:
    origin = f"the {format}"
    rows, _ = check_shape(table.shape, origin)
    words = given_words(request, rows, origin, None)
    tables = _copies(table.tocsr() if hasattr(table, "tocsr") else table, request, origin)
    return Source(labelled(tables, words, origin, request, rows), format, origin, rows)


def _read_keyed_vectors(keyed: Any, request: Request) -> Source:
    keys = keyed.index_to_key
    vectors = keyed.vectors
    if request.words is not None or None not in keys:
        words = keys if request.words is None else request.words
        return _read_array(vectors, replace(request, words=words), "KeyedVectors")
    # gensim leaves a row without a key for each repeat in the file that it loaded.
    request.notes.append(f"rows without a key, dropped: {keys.count(None):,}")
    blocks = (
        ([key for key in keys[start:stop] if key is not None], vectors[start:stop][named])
        for start, stop in replace(request, limit=None).spans(*vectors.shape)
        for named in [[key is not None for key in keys[start:stop]]]
    )
    return Source(_given_blocks(blocks, request), "KeyedVectors", "the KeyedVectors")


def _mapped(vectors: Mapping[Any, Any], request: Request) -> Iterator[Block]:
    lengths = (np.size(vector) for vector in itertools.islice(vectors.values(), 100))
    origin = "the mapping"
    try:
        dim = usual(lengths)
    except ValueError as error:
        raise InputError(f"{origin} is not a table of numbers: {error}") from error
    items = zip(listed_words(iter(vectors), request), vectors.values(), strict=True)
    for row, (word, vector) in enumerate(itertools.islice(items, request.limit)):
        check_shape((0, dim), origin)
        yield [word], stacked([vector], dim, row, origin, request)


def _given_blocks(pairs: Iterable[Any], request: Request) -> Iterator[Block]:
    done = 0
    dim = None
    for number, pair in enumerate(pairs, 1):
        origin = f"block {number}"
        if not isinstance(pair, tuple | list) or len(pair) != 2 or np.isscalar(pair[1]):
            raise InputTypeError(
                f"{origin} is not a pair of words and vectors. An array needs words="
            )
        words = pair[0]
        table = _as_array(pair[1], origin)
        if isinstance(words, str):
            words = [words]
            table = np.atleast_2d(table)
        words = list(words) if isinstance(words, Iterator) else words
        encoded = listed_words(words, request, done)
        if not len(words) and not table.size:
            continue
        rows, width = check_shape(table.shape, origin)
        if rows != len(words):
            raise InputError(f"{origin} has {rows:,} rows but {len(words):,} words")
        if width != (dim := dim or width):
            raise InputError(f"{origin} has {width:,} dimensions, but earlier ones have {dim:,}")
        left = replace(request, limit=request.limit and request.limit - done)
        copies = (table[start:stop].copy() for start, stop in left.spans(rows, dim, table.itemsize))
        yield from labelled(copies, encoded, origin, left)
        done += rows
        if request.limit is not None and done >= request.limit:
            return
