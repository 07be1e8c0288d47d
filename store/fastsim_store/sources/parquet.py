"""Parquet, with each vector in one list column or with a column for each dimension."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import FastsimError, InputError, import_extra
from fastsim_store.sources.base import Block, Request, Source, check_shape, listing
from fastsim_store.sources.columns import Column, choose_columns
from fastsim_store.sources.vocabulary import given_words, labelled, listed_words
from fastsim_store.support.display import printable, quoted
from fastsim_store.text.cells import usual
from fastsim_store.text.streams import Stream

MAGIC = b"PAR1"
_SAMPLE = 9  # rows
_FEW = 10  # columns of numbers, which beside a nested one are more likely ids and scores


def read_parquet(stream: Stream, request: Request) -> Source:
    parquet = import_extra("pyarrow.parquet", "parquet", "reading Parquet")
    name = stream.name
    file, _ = request.on_disk(stream)
    with _arrow_errors(name):
        table = parquet.ParquetFile(file, pre_buffer=False, buffer_size=2**16)
        rows = table.metadata.num_rows
        fields = list(table.schema_arrow)
        columns = [Column(field.name, _holds(field.type)) for field in fields]
    choice = choose_columns(columns, name, request, need_words=request.words is None)
    word = choice.word
    values = choice.values
    unread = [fields[place] for place in values if columns[place].holds == "text"]
    if request.columns is None and not choice.listed and len(values) < _FEW:
        others = [field for place, field in enumerate(fields) if place not in (word, *values)]
        unread += [field for field in others if _nests_numbers(field.type) or not values]
    if unread:
        kinds = listing(f"column {quoted(field.name)} is {field.type}" for field in unread)
        raise InputError(
            f"{name}: {kinds}, which does not hold numbers as fastsim reads them: one "
            "flat list in each row, or a column for each dimension, named by columns= (--columns)"
        )
    check_shape((rows, len(values)), name)
    blocks = _blocks(table, word, values, columns, name, request)
    if word is None:
        words = given_words(request, rows, name, None)
        blocks = labelled((vectors for _, vectors in blocks), words, name, request, rows)
    return Source(blocks, "parquet", name, rows, names=choice.names)


def _holds(kind: Any) -> str:
    from pyarrow import types

    if sum(size > 1 for size in getattr(kind, "shape", ())) > 1:  # a matrix in each row
        return "text"
    kind = getattr(kind, "storage_type", kind)
    if types.is_nested(kind):
        return "vector" if _is_numeric(getattr(kind, "value_type", kind)) else "text"
    return "number" if _is_numeric(kind) else "text"


def _is_numeric(kind: Any) -> bool:
    from pyarrow import types

    return bool(types.is_floating(kind) or types.is_integer(kind) or types.is_decimal(kind))


def _nests_numbers(kind: Any) -> bool:
    kind = getattr(kind, "storage_type", kind)
    parts = [kind.field(place).type for place in range(kind.num_fields)]
    return any(_is_numeric(part) or _nests_numbers(part) for part in parts)


def _blocks(
    table: Any,
    word: int | None,
    values: list[int],
    columns: list[Column],
    name: str,
    request: Request,
) -> Iterator[Block]:
    names = [columns[place].name for place in values]
    wanted = names if word is None else [columns[word].name, *names]
    listed = columns[values[0]].holds == "vector"
    done = 0
    with _arrow_errors(name):
        dim = len(values)
        word_bytes = 0
        if first := next(table.iter_batches(_SAMPLE, columns=wanted), None):
            if listed:
                lengths = filter(None, _lengths(first.column(names[0])).tolist())
                _, dim = check_shape((1, usual(lengths)), f"row 0 of {name}")
            if word is not None:
                word_bytes = first.column(wanted[0]).nbytes // len(first)
        step = request.block_rows(dim + word_bytes // 4, itemsize=16)
        for batch in table.iter_batches(step, columns=wanted, use_threads=False):
            batch = batch.slice(0, request.wanted(done + len(batch)) - done)
            words = [b""] * len(batch)
            if word is not None:
                words = list(listed_words(batch.column(wanted[0]).to_pylist(), request, done))
            if listed:
                vectors = _listed(batch.column(names[0]), dim, done, name, request)
            else:
                vectors = np.column_stack([_numbers(batch.column(each)) for each in names])
            yield words, vectors
            if (done := done + len(batch)) == request.limit:
                return


def _lengths(column: Any) -> NDArray[np.int64]:
    from pyarrow import compute

    lengths = compute.list_value_length(_stored(column))
    return np.asarray(np.nan_to_num(_numbers(lengths)), np.int64)


def _listed(column: Any, dim: int, first_row: int, name: str, request: Request) -> NDArray[Any]:
    lengths = _lengths(column := _stored(column))
    if (sound := lengths == dim).all():
        return _numbers(column.flatten()).reshape(-1, dim)
    for row in np.flatnonzero(~sound).tolist():
        fault = f"expected {dim:,} values, but found {lengths[row]:,}"
        request.fault(first_row + row, InputError(f"{name}, row {first_row + row}: {fault}"))
    vectors = np.zeros((len(column), dim))
    vectors[sound] = _numbers(column.filter(sound).flatten()).reshape(-1, dim)
    return vectors


def _numbers(column: Any) -> NDArray[Any]:
    """Copy a column into an array. A null becomes NaN, which is then refused like any other."""
    from pyarrow import types

    if types.is_decimal(column.type):  # Arrow's direct cast does not round correctly
        column = column.cast("string").cast("float64")
    return np.array(column.to_numpy(zero_copy_only=False))


def _stored(column: Any) -> Any:
    """Unwrap a column of tensors, which is stored as one of lists."""
    return getattr(column, "storage", column)


@contextmanager
def _arrow_errors(name: str) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except FastsimError:
        raise
    except (pyarrow.ArrowException, OSError, UnicodeError, KeyError) as error:
        reason = printable(str(error).partition("\n")[0])
        raise InputError(f"{name} is damaged or truncated Parquet: {reason}") from error
