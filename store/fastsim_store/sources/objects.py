"""Tables that are already Python objects: arrays, tensors, frames, KeyedVectors and blocks."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError, InputTypeError
from fastsim_store.format.layout import NARROW
from fastsim_store.sources.arrow import is_arrow, read_arrow
from fastsim_store.sources.base import Block, Request, Source, check_shape, joined, listing
from fastsim_store.sources.columns import SAMPLE_ROWS, Column, choose_columns
from fastsim_store.sources.values import as_array, is_list, stacked, usual_width
from fastsim_store.sources.vocabulary import given_words, labelled, listed_words
from fastsim_store.text.headers import WORD_NAMES


def _read_frame(frame: Any, origin: str, request: Request) -> Source:
    """Read a DataFrame. Its words are the index, unless that only numbers the rows."""
    columns = [_frame_column(name, values) for name, values in frame.items()]
    index = frame.index
    numbered = index.dtype.kind in "iu" and (
        type(index).__name__ == "RangeIndex"
        or any(column.holds == "text" or column.is_id for column in columns)
    )
    if Column(str(index.name), "number").is_id and not any(c.label in WORD_NAMES for c in columns):
        numbered = False
    words = request.words
    choosing = request
    if request.key is not None and request.key in index.names:
        words = index.get_level_values(request.key)
        choosing = replace(request, key=None)
    choice = choose_columns(columns, origin, choosing, words is None and numbered)
    values = choice.values
    if words is None and choice.word is not None:
        words = frame.iloc[:, choice.word]
    elif words is None and not (numbered and np.array_equal(index, np.arange(len(frame)))):
        words = index
    if len(frame) and choice.listed:
        lists = frame.iloc[:, values[0]]
        rows, dim = check_shape((len(frame), usual_width(lists.iloc[:SAMPLE_ROWS])), origin)
        spans = request.spans(rows, dim, itemsize=16)
        tables = (stacked(lists.iloc[a:b], dim, a, origin, request) for a, b in spans)
    else:
        rows, dim = check_shape((len(frame), len(values)), origin)
        spans = request.spans(rows, dim, itemsize=16)
        tables = (_frame_numbers(frame.iloc[a:b].iloc[:, values], origin) for a, b in spans)
    labels = given_words(replace(request, words=words, key=None), rows, origin, None)
    blocks = labelled(tables, labels, origin, request, rows)
    return Source(blocks, "DataFrame", origin, rows, names=choice.value_names)


def _frame_column(name: object, values: Any) -> Column:
    cells = values.iloc[:SAMPLE_ROWS].tolist()
    if values.dtype.kind in "fiub":
        return Column(str(name), "number", cells)
    given = values.iloc[:SAMPLE_ROWS].dropna().tolist() if values.dtype.kind == "O" else []
    if given and all(isinstance(cell, float | np.floating | Decimal) for cell in given):
        return Column(str(name), "number", cells)
    if given and is_list(given[0]) and not any(isinstance(v, str | dict) for v in given[0][:1]):
        return Column(str(name), "vector")
    return Column(str(name), "text", cells)


def _frame_numbers(part: Any, origin: str) -> NDArray[Any]:
    kind, *others = {getattr(each, "numpy_dtype", each) for each in part.dtypes}
    if kind in NARROW and not others and not part.isna().to_numpy().any():
        return np.asarray(part.to_numpy(kind, True))
    try:
        return np.asarray(part.to_numpy(np.float64, True, na_value=np.nan))
    except (ValueError, TypeError) as error:
        raise InputTypeError(f"{origin} has a value that is not a number: {error}") from error


def is_table(table: object) -> bool:
    """Tell whether an object is a whole table, and not a row or a block with its words."""
    shape = getattr(table, "shape", None)
    return is_arrow(table) or (isinstance(shape, tuple) and len(shape) == 2)


def read_object(table: Any, request: Request, shard: str = "") -> Source:
    """Read any Python object, told by its attributes so that its library need not be imported."""
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        return _read_frame(table, shard or "the DataFrame", request)
    if is_arrow(table):
        table, request = _split(table, request)
        return read_arrow(table, shard or f"the {type(table).__name__}", request)
    table = getattr(table, "wv", table) if not hasattr(table, "iloc") else table
    request.refuse_columns(f"the {type(table).__name__}")
    if hasattr(table, "index_to_key"):
        return _read_keyed_vectors(table, request)
    if isinstance(getattr(table, "shape", None), tuple) and hasattr(table, "__getitem__"):
        return _read_array(table, request, "array", shard)
    whole = hasattr(table, "__array__") or hasattr(table, "__dlpack__")
    if isinstance(table, Iterable) and not (
        whole or isinstance(table, list | tuple | bytes | Mapping)
    ):
        first = list(itertools.islice(items := iter(table), 1))
        if _lists_rows(first):  # such as a column of a Hugging Face data set
            return _read_rows(itertools.chain(first, items), len(first[0]), request)
        table = itertools.chain(first, items)
    if request.words is not None or whole or _lists_rows(table):
        return _read_array(as_array(table, "the array"), request, "array", shard)
    if isinstance(table, Mapping):
        rows = _mapped(table, request)
        return Source(joined(rows, request), "mapping", "the mapping", len(table))
    if isinstance(table, Iterable) and not isinstance(table, bytes):
        return Source(_given_blocks(table, request), "blocks", "the blocks")
    raise InputTypeError(
        f"cannot convert {type(table).__name__}. Give a path, an array, a DataFrame, an Arrow "
        "table, KeyedVectors or an iterable of (words, vectors)"
    )


def _split(table: Any, request: Request) -> tuple[Any, Request]:
    """Take the one split of a Hugging Face DatasetDict, or the one that `member` names."""
    if not isinstance(table, Mapping):
        return table, request
    chosen = [name for name in table if request.member in (None, name)]
    if len(chosen) != 1:
        raise InputError(f"name the split of the data set with member=. It has {listing(table)}")
    return table[chosen[0]], replace(request, member=None)


def _lists_rows(table: object) -> bool:
    """Tell whether this is a list of rows of numbers."""
    row = table[0] if isinstance(table, list | tuple) and table else None
    return is_list(row) and not any(is_list(cell) or isinstance(cell, str) for cell in row)  # type: ignore[union-attr]


def _read_rows(rows: Iterator[Any], dim: int, request: Request) -> Source:
    origin = "the rows"
    check_shape((0, dim), origin)
    step = request.block_rows(dim, itemsize=32)
    # Each is copied at once, as its maker may reuse it.
    copies = (np.array(as_array(row, origin)) for row in itertools.islice(rows, request.limit))
    parts = iter(lambda: list(itertools.islice(copies, step)), [])
    tables = (stacked(part, dim, n * step, origin, request) for n, part in enumerate(parts))
    blocks = labelled(tables, given_words(request, None, origin, None), origin, request)
    return Source(blocks, "array", origin)


def _copies(table: Any, request: Request, origin: str) -> Iterator[NDArray[Any]]:
    """Yield copies of a table's slices, be it an array, a tensor, an h5py dataset or sparse."""
    for start, stop in request.spans(table.shape[0], table.shape[1], itemsize=8):
        yield np.array(as_array(table[start:stop], origin), order="C")


def _read_array(table: Any, request: Request, format: str, shard: str = "") -> Source:
    origin = shard or f"the {format}"
    rows, _ = check_shape(table.shape, origin)
    if "sparse" in str(getattr(table, "layout", "")):
        raise InputTypeError(f"{origin} is a sparse tensor. Give its to_dense(), or a SciPy matrix")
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
    origin = "the mapping"
    dim = usual_width(itertools.islice(vectors.values(), SAMPLE_ROWS))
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
            raise InputTypeError(f"{origin} is not a pair of words and vectors")
        words = pair[0]
        table = as_array(pair[1], origin)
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
