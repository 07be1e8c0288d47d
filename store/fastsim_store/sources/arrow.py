"""Arrow's batches of rows, from Parquet or from any library that speaks Arrow's protocol."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import FastsimError, InputError, import_extra
from fastsim_store.sources.base import Block, ColumnChoice, Request, Source, check_shape, listing
from fastsim_store.sources.columns import FEW, SAMPLE_ROWS, Column, choose_columns
from fastsim_store.sources.values import stacked, usual_width
from fastsim_store.sources.vocabulary import given_words, labelled, listed_words
from fastsim_store.support.display import printable, quoted
from fastsim_store.text.cells import usual
from fastsim_store.text.streams import Stream

PARQUET_MAGIC = b"PAR1"
STREAM_MAGIC = b"\xff\xff\xff\xff"
_PROTOCOLS = ("__arrow_c_stream__", "__arrow_c_array__")
# Hugging Face's data sets, polars' lazy frames and pyarrow's data sets give batches when asked.
_BATCHED = ("with_format", "collect_batches", "scanner", "to_batches")
_ASKED_ROWS = 256

# Takes a number of rows and the names of the columns that the batches must have.
_Batches = Callable[[int, list[str]], Iterable[Any]]


def read_parquet(stream: Stream, request: Request) -> Source:
    parquet = import_extra("pyarrow.parquet", "parquet", "reading Parquet")
    name = stream.name
    file, _ = request.on_disk(stream)
    failure = f"{name} is damaged or truncated Parquet"
    with _arrow_errors(failure):
        table = parquet.ParquetFile(file, pre_buffer=False, buffer_size=2**16)

    def batches(rows: int, names: list[str]) -> Iterable[Any]:
        return table.iter_batches(rows, columns=names, use_threads=False)  # type: ignore[no-any-return]

    with _arrow_errors(failure):
        rows = table.metadata.num_rows
        if not rows:
            return Source(iter(()), "parquet", name, 0)
        head = next(iter(batches(_head_rows(table.metadata, request), table.schema_arrow.names)))
        return _read(head, batches, Source(iter(()), "parquet", name, rows), failure, request)


def read_arrow_stream(stream: Stream, request: Request) -> Source:
    """Read a file of Arrow's batches, as Hugging Face saves a data set."""
    ipc = import_extra("pyarrow.ipc", "parquet", "reading Arrow")
    with _arrow_errors(f"{stream.name} is a damaged or truncated Arrow stream"):
        batches = ipc.open_stream(stream)
    return read_arrow(batches, stream.name, request)


def _head_rows(metadata: Any, request: Request) -> int:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    group = next(group for group in groups if group.num_rows)
    return max(
        9, min(SAMPLE_ROWS, request.block_bytes * group.num_rows // (1 + group.total_byte_size))
    )


def is_arrow(table: object) -> bool:
    known = any(hasattr(type(table), name) for name in (*_PROTOCOLS, *_BATCHED))
    return known and not hasattr(type(table), "iloc")


def read_arrow(table: Any, origin: str, request: Request) -> Source:
    """Read a table, frame, data set or stream. It is asked for its batches only once."""
    import_extra("pyarrow", "parquet", f"reading {origin}")
    failure = f"cannot read {origin}"
    rows = len(table) if hasattr(type(table), "__len__") else None
    with _arrow_errors(failure):
        stream = filter(len, _record_batches(table))
        if (first := next(stream, None)) is None:
            return Source(iter(()), "Arrow", origin, 0)

        def batches(step: int, names: list[str]) -> Iterator[Any]:
            for batch in itertools.chain([first], stream):
                if batch.schema.names != first.schema.names:
                    raise InputError(f"the batches of {origin} differ in their columns")
                yield from (batch.slice(start, step) for start in range(0, len(batch), step))

        head = first.slice(0, SAMPLE_ROWS)
        return _read(head, batches, Source(iter(()), "Arrow", origin, rows), failure, request)


def _record_batches(table: Any) -> Iterator[Any]:
    """Yield batches that share the table's memory, or that are made a few rows at a time."""
    import pyarrow

    parts = [table]
    if hasattr(table, "with_format"):  # which, unlike `data`, heeds a selection or a shuffle
        parts = table.with_format("arrow").iter(_ASKED_ROWS)
    elif hasattr(table, "iter_slices"):  # polars may join or cast what it exports
        parts = table.iter_slices(16 * _ASKED_ROWS)
    elif hasattr(type(table), "collect_batches"):
        parts = table.collect_batches(chunk_size=16 * _ASKED_ROWS)
    elif hasattr(table, "scanner"):
        parts = table.to_batches(batch_size=_ASKED_ROWS, batch_readahead=0, fragment_readahead=0)
    elif hasattr(table, "to_batches"):
        parts = table.to_batches()
    for part in parts:
        if isinstance(part, pyarrow.RecordBatch):
            yield part
        elif isinstance(part, pyarrow.RecordBatchReader):
            yield from part
        elif isinstance(part, pyarrow.Table):
            yield from part.to_batches()
        elif not hasattr(part, "__arrow_c_stream__"):
            yield _as_batch(pyarrow.array(part))
        elif hasattr(part, "chunks") or hasattr(part, "dtype"):  # one column
            yield from map(_as_batch, pyarrow.chunked_array(part).chunks)
        else:
            yield from pyarrow.RecordBatchReader.from_stream(part)


def _as_batch(array: Any) -> Any:
    import pyarrow

    if pyarrow.types.is_struct(array.type):
        return pyarrow.RecordBatch.from_struct_array(array)
    return pyarrow.record_batch([array], ["vector"])


def _read(head: Any, batches: _Batches, table: Source, failure: str, request: Request) -> Source:
    """Give `table` its blocks, from the columns that its first rows show to be the right ones."""
    name = table.origin
    fields = list(head.schema)
    columns = [_column(field, cells) for field, cells in zip(fields, head.columns, strict=True)]
    choice = choose_columns(columns, name, request, need_words=request.words is None)
    values = choice.values
    unread = [fields[p] for p in values if columns[p].holds == "text" and not choice.listed]
    if request.columns is None and not choice.listed and len(values) < FEW:
        others = [field for p, field in enumerate(fields) if p not in (choice.word, *values)]
        unread += [field for field in others if _nests_numbers(field.type) or not values]
    if unread:
        kinds = listing(f"column {quoted(field.name)} is {field.type}" for field in unread)
        raise InputError(
            f"{name}: {kinds}, which does not hold numbers as fastsim reads them: one "
            "flat list in each row, or a column for each dimension, named by columns= (--columns)"
        )
    check_shape((table.rows or 0, len(values)), name)
    table.names = choice.value_names
    table.blocks = _blocks(head, batches, choice, failure, request)
    if choice.word is None:
        words = given_words(request, table.rows, name, None)
        tables = (vectors for _, vectors in table.blocks)
        table.blocks = labelled(tables, words, name, request, table.rows)
    return table


def _column(field: Any, cells: Any) -> Column:
    from pyarrow import types

    kind = getattr(field.type, "storage_type", field.type)
    if types.is_nested(kind):
        matrix = sum(size > 1 for size in getattr(field.type, "shape", ())) > 1
        inner = getattr(kind, "value_type", kind)
        if not matrix and (_is_numeric(inner) or types.is_boolean(inner)):
            return Column(field.name, "vector")
    if types.is_nested(kind) or types.is_temporal(kind) or types.is_floating(kind):
        return Column(field.name, "number" if _is_numeric(kind) else "text", [None])
    return Column(field.name, "number" if _is_numeric(kind) else "text", cells.to_pylist())


def _is_numeric(kind: Any) -> bool:
    from pyarrow import types

    return bool(types.is_floating(kind) or types.is_integer(kind) or types.is_decimal(kind))


def _nests_numbers(kind: Any) -> bool:
    kind = getattr(kind, "storage_type", kind)
    parts = [kind.field(place).type for place in range(kind.num_fields)]
    return any(_is_numeric(part) or _nests_numbers(part) for part in parts)


def _blocks(
    head: Any, batches: _Batches, choice: ColumnChoice, failure: str, request: Request
) -> Iterator[Block]:
    name = choice.origin
    names = [head.schema.names[place] for place in choice.values]
    wanted = names if choice.word is None else [head.schema.names[choice.word], *names]
    done = 0
    with _arrow_errors(failure):
        dim = len(names)
        if choice.listed:
            _, dim = check_shape((1, _width(_stored(head.column(names[0])))), f"row 0 of {name}")
        word_bytes = 0 if choice.word is None else head.column(wanted[0]).nbytes // len(head)
        step = request.block_rows(dim + min(word_bytes, 2**16) // 4, itemsize=16)
        for batch in batches(step, wanted):
            batch = batch.slice(0, request.wanted(done + len(batch)) - done)
            words = [b""] * len(batch)
            if choice.word is not None:
                words = list(listed_words(batch.column(wanted[0]).to_pylist(), request, done))
            if choice.listed:
                vectors = _listed(_stored(batch.column(names[0])), dim, done, name, request)
            else:
                vectors = np.column_stack([_numbers(batch.column(each)) for each in names])
            yield words, vectors
            if (done := done + len(batch)) == request.limit:
                return


def _width(column: Any) -> int:
    if not column.type.num_fields:  # text that spells a list
        return usual_width(column.to_pylist())
    return usual(filter(None, _lengths(column).tolist()))


def _lengths(column: Any) -> NDArray[np.int64]:
    from pyarrow import compute

    return np.asarray(np.nan_to_num(_numbers(compute.list_value_length(column))), np.int64)


def _listed(column: Any, dim: int, first_row: int, name: str, request: Request) -> NDArray[Any]:
    if not column.type.num_fields:
        return stacked(column.to_pylist(), dim, first_row, name, request)
    lengths = _lengths(column)
    if (sound := lengths == dim).all():
        return _numbers(column.flatten()).reshape(-1, dim)
    for row in np.flatnonzero(~sound).tolist():
        fault = f"expected {dim:,} values, but found {lengths[row]:,}"
        request.fault(first_row + row, InputError(f"{name}, row {first_row + row}: {fault}"))
    values = _numbers(column.filter(sound).flatten()).reshape(-1, dim)
    vectors = np.zeros((len(column), dim), values.dtype)
    vectors[sound] = values
    return vectors


def _numbers(column: Any) -> NDArray[Any]:
    """Copy a column into an array. A null becomes NaN, which is then refused like any other."""
    from pyarrow import types

    if types.is_decimal(column.type):  # Arrow's direct cast does not round correctly
        column = column.cast("string").cast("float64")
    elif types.is_boolean(column.type):
        column = column.cast("uint8")
    elif not _is_numeric(column.type):  # as in a later shard, whose column has another type
        column = column.cast("float64")
    return np.array(column.to_numpy(zero_copy_only=False))


def _stored(column: Any) -> Any:
    """Unwrap a column of tensors, which is stored as one of lists."""
    return getattr(column, "storage", column)


@contextmanager
def _arrow_errors(failure: str) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except FastsimError:
        raise
    except (pyarrow.ArrowException, OSError, UnicodeError, KeyError) as error:
        reason = printable(str(error).partition("\n")[0])
        raise InputError(f"{failure}: {reason}") from error
