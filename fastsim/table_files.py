"""Writing a table of any length to CSV or Parquet, a piece at a time, and reading it back."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from fastsim.tables import csv_fields
from fastsim_store.errors import InputError, import_extra
from fastsim_store.format.words import encoded
from fastsim_store.support.inputs import note_inputs
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.text.cells import Row
from fastsim_store.text.headers import Role, find_header, header_key, without_no_data
from fastsim_store.text.sheets import read_cells
from fastsim_store.text.streams import reading
from fastsim_store.write.atomic import atomic_target

# Numbers; or some texts, and each line's place among those.
Column = NDArray[Any] | tuple[list[str], NDArray[np.int64]]
Write = Callable[[Sequence[Column]], None]
Kinds = dict[str, type]  # each column's name, with int, float or str

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_LARGEST_GROUP = 2**26


@contextmanager
def table_file(output: PathLike, overwrite: bool, kinds: Kinds, memory: int) -> Iterator[Write]:
    """Yield a function that adds lines. Up to `memory` bytes of them may wait to be written."""
    path = as_path(output, "the output")
    suffix = path.suffix.lower()
    if suffix not in (*_DELIMITERS, ".parquet"):
        raise InputError(
            f"cannot write {path}: the output's name must end in .csv, .tsv or .parquet"
        )
    with atomic_target(path, overwrite) as temporary:
        if suffix == ".parquet":
            writer = _parquet(temporary, kinds, memory)
        else:
            writer = _delimited(temporary, kinds, _DELIMITERS[suffix])
        with writer as write:
            yield write


@contextmanager
def _delimited(path: Path, kinds: Kinds, delimiter: str) -> Iterator[Write]:
    def cells(column: Column) -> Any:
        if isinstance(column, tuple):
            return np.array(csv_fields(column[0], delimiter), object)[column[1]].tolist()
        # Its floats are the shortest that read back the same, as Python's are, but far quicker.
        listed = orjson.dumps(np.ascontiguousarray(column), option=orjson.OPT_SERIALIZE_NUMPY)
        return listed[1:-1].decode().split(",")

    def write(columns: Sequence[Column]) -> None:
        file.write("\n".join(map(delimiter.join, zip(*map(cells, columns), strict=True))))
        file.write("\n")

    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(delimiter.join(kinds) + "\n")
        yield write


@contextmanager
def _parquet(path: Path, kinds: Kinds, memory: int) -> Iterator[Write]:
    parquet = import_extra("pyarrow.parquet", "parquet", "writing Parquet")
    import pyarrow as pa

    types = {int: pa.int64(), float: pa.float64(), str: pa.string()}
    schema = pa.schema({name: types[kind] for name, kind in kinds.items()})
    waiting: list[Any] = []
    size = 0

    def array(column: Column, kind: Any) -> Any:
        """Make it from buffers, since pyarrow.array would load pandas."""
        if not isinstance(column, tuple):
            buffers = [None, pa.py_buffer(np.ascontiguousarray(column))]
            return pa.Array.from_buffers(kind, len(column), buffers)
        texts = _utf8(column[0])
        sizes = np.fromiter(map(len, texts), np.int32, len(texts))
        ends = np.cumsum(np.append(0, sizes[column[1]]), dtype=np.int32)
        joined = b"".join(np.array(texts, object)[column[1]].tolist())
        buffers = [None, pa.py_buffer(ends), pa.py_buffer(joined)]
        return pa.Array.from_buffers(kind, len(column[1]), buffers)

    def flush() -> None:
        nonlocal size
        if waiting:
            writer.write_table(pa.Table.from_batches(waiting))
        waiting.clear()
        size = 0

    def write(columns: Sequence[Column]) -> None:
        nonlocal size
        waiting.append(pa.record_batch(list(map(array, columns, schema.types)), schema=schema))
        size += waiting[-1].get_total_buffer_size()
        # The file's index grows with its groups of rows, so those are as large as will fit.
        if size >= min(memory, _LARGEST_GROUP):
            flush()

    repeating = [name for name, kind in kinds.items() if kind is not float]
    settings = {"use_dictionary": repeating, "write_statistics": False}
    with (
        path.open("wb") as file,
        parquet.ParquetWriter(file, schema, **settings) as writer,
    ):
        yield write
        flush()


def _utf8(texts: list[str]) -> list[bytes]:
    """Encode texts for Parquet. A byte that is not UTF-8 is spelt out, as it is in CSV."""
    try:
        return list(map(str.encode, texts))
    except UnicodeError:
        return [encoded(text).decode(errors="backslashreplace").encode() for text in texts]


def read_columns(source: PathLike, names: list[str]) -> dict[str, list[Any]]:
    """Read those of these columns that a table has. The first marks the header of a sheet."""
    path = as_path(source, "the table")
    if path.suffix.lower() == ".parquet":
        parquet = import_extra("pyarrow.parquet", "parquet", "reading Parquet")
        note_inputs(path)
        with reading(str(path)), path.open("rb") as file:
            try:
                return dict(parquet.ParquetFile(file).read(names).to_pydict())
            except ValueError as error:
                raise InputError(f"{path} is damaged, or is not Parquet: {error}") from error
    cells = read_cells(path, least=1)

    def evidence(row: Row, below: list[Row]) -> Role:
        return Role.HEADER if names[0] in map(header_key, row.cells) else Role.TITLE

    _, header, body = find_header(cells.rows, evidence=evidence)
    if header is None:
        return {}
    body = without_no_data(header, body, cells.origin, cells.unit)
    keys = list(map(header_key, header.cells))
    lines = [row.cells + [""] * len(keys) for row in body]
    return {name: [line[keys.index(name)] for line in lines] for name in names if name in keys}
