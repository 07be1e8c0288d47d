"""Writing a table of any length to CSV or Parquet, a piece at a time, and reading it back."""

import itertools
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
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
from fastsim_store.text.cells import Row, choose_delimiter, split_rows
from fastsim_store.text.headers import Role, find_header, header_key, without_no_data
from fastsim_store.text.lines import decoded_line, numbered_lines, text_stream
from fastsim_store.text.sheets import is_workbook, workbook_cells
from fastsim_store.text.streams import Stream, open_path, reading
from fastsim_store.write.atomic import atomic_target

# Numbers; or some texts, and each line's place among those.
Column = NDArray[Any] | tuple[list[str], NDArray[np.int64]]
Write = Callable[[Sequence[Column]], None]
Kinds = dict[str, type]  # each column's name, with int, float or str
Piece = dict[str, list[Any]]  # some lines' cells, by column

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_LARGEST_GROUP = 2**26
_LINES_READ = 2**8  # at once, since a key may be a whole passage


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


def read_columns(source: PathLike, names: list[str]) -> Generator[Piece, None, None]:
    """Read those of these columns that a table has, a piece at a time. It must have the first."""
    path = as_path(source, "the table")
    read = _parquet_pieces if path.suffix.lower() == ".parquet" else _sheet_pieces
    with ExitStack() as files:
        yield from read(path, names, files)


def _no_column(path: Path, name: str) -> InputError:
    return InputError(f"{path} has no column named {name}")


def _parquet_pieces(path: Path, names: list[str], files: ExitStack) -> Iterator[Piece]:
    parquet = import_extra("pyarrow.parquet", "parquet", "reading Parquet")
    note_inputs(path)
    with reading(str(path)):
        file = files.enter_context(path.open("rb"))
        try:
            table = parquet.ParquetFile(file, pre_buffer=False, buffer_size=2**16)
            if names[0] in table.schema_arrow.names:
                for batch in table.iter_batches(_LINES_READ, columns=names, use_threads=False):
                    yield batch.to_pydict()
                return
        except ValueError as error:
            raise InputError(f"{path} is damaged, or is not Parquet: {error}") from error
    raise _no_column(path, names[0])


def _sheet_pieces(path: Path, names: list[str], files: ExitStack) -> Iterator[Piece]:
    def is_header(cells: list[str]) -> bool:
        return names[0] in map(header_key, cells)

    def evidence(row: Row, below: list[Row]) -> Role:
        return Role.HEADER if is_header(row.cells) else Role.TITLE

    stream = open_path(path, files)
    if is_workbook(stream):
        unit = "row"
        rows = iter(workbook_cells(stream, files, None, 1, False).rows)
    else:
        unit = "line"
        rows = _text_rows(text_stream(stream, files, None, nul_in_words=False), is_header)
    _, header, body = find_header(list(itertools.islice(rows, _LINES_READ)), evidence=evidence)
    if header is None:
        raise _no_column(path, names[0])
    keys = list(map(header_key, header.cells))
    places = {name: keys.index(name) for name in names if name in keys}
    while body or (body := list(itertools.islice(rows, _LINES_READ))):
        data = without_no_data(header, body, stream.name, unit)
        lines = [row.cells + [""] * len(keys) for row in data]
        yield {name: [line[place] for line in lines] for name, place in places.items()}
        body = []


def _text_rows(stream: Stream, is_header: Callable[[list[str]], bool]) -> Iterator[Row]:
    lines = (decoded_line(line, stream.name, number) for number, line in numbered_lines(stream))
    top = list(itertools.islice(lines, _LINES_READ))
    # Passages may hold any delimiter in every line, so it is the one that also splits the header.
    delimiter = choose_delimiter(top, 1, lambda mark: any(is_header(t.split(mark)) for t in top))
    ended = (line + "\n" for line in itertools.chain(top, lines))
    return split_rows(ended, delimiter or "\t", stream.name, wary=True)
