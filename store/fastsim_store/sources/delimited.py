"""CSV and TSV as R, pandas and spreadsheets write them: quoted cells, often under a header row."""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fastsim_store.errors import InputError
from fastsim_store.limits import MAX_LINE_BYTES
from fastsim_store.sources.base import (
    Block,
    Request,
    Source,
    Tally,
    check_shape,
    checked_block,
    joined,
    quoted,
)
from fastsim_store.sources.columns import KEY_NAMES, WORD_NAMES, Column, choose_columns
from fastsim_store.sources.lines import CUT_SHORT, line_batches, skipped
from fastsim_store.sources.numerals import QuickParser, parse_fields
from fastsim_store.sources.sample import (
    STATED_DELIMITER,
    counts_columns,
    find_delimiter,
    first_lines,
    is_missing,
    is_number,
    usual,
)
from fastsim_store.sources.streams import Stream
from fastsim_store.sources.vocabulary import given_words, labelled

# What a spreadsheet makes of words such as "=)", "mar-1" and "1e15".
_MANGLED = re.compile(
    rb"#NAME\?|#VALUE!|#REF!|\d\d?-[A-Z][a-z]{2}|[A-Z][a-z]{2}-\d\d|\d\.\d+E\+\d+"
)
_GROUPED = re.compile(rb"\s*[+-]?[1-9]\d{0,2},\d{3}\s*")
_SAMPLE_CELLS = 2**14


class _Row(NamedTuple):
    line: int
    cells: list[bytes]

    @property
    def width(self) -> int:
        """Without the empty cells that a spreadsheet adds on the right."""
        width = len(self.cells)
        while width and not self.cells[width - 1].strip():
            width -= 1
        return width


def is_header(cells: Sequence[bytes], others: Sequence[Sequence[bytes]]) -> bool:
    """Names, or the numbers 0, 1, 2... that pandas gives columns, where no row could be meant."""
    names = [cell for cell in cells[1:] if cell.strip()]
    if not any(is_number(cell) or _is_vector(cell) for cell in names):
        return not all(map(is_missing, names)) or bool(
            cells and len(cells) == 1 and not is_number(cells[0])
        )
    first = next(place for place, cell in enumerate(cells) if is_number(cell) or _is_vector(cell))
    labels = {cell.strip(b'" ').decode(errors="replace").lower() for cell in cells[:first]}
    numbers = list(itertools.takewhile(is_number, cells[first:]))
    if not numbers or not counts_columns(numbers):
        return False
    decimals = all(any(re.search(rb"\d[.,]\d", cell) for cell in row) for row in others)
    if first and labels <= KEY_NAMES | WORD_NAMES:
        return "" in labels or len(numbers) > 2 or (bool(others) and decimals)
    return len(numbers) > (2 if first else 1) and bool(others) and decimals


def read_delimited(stream: Stream, request: Request) -> Source:
    name = stream.name
    delimiter = b"\t" if request.format == "tsv" else find_delimiter(first_lines(stream)) or b","
    rows = _rows(stream, delimiter.decode(), request)
    sample: list[_Row] = []
    for row in rows:
        sample.append(row)
        if len(sample) >= max(8, min(100, _SAMPLE_CELLS // len(row.cells))):
            break
    header, sample = _split_header(sample, request)
    if not sample:
        raise InputError(f"{name} holds no vectors")
    columns = _columns(header, sample)
    word, values = choose_columns(columns, name, request, need_words=request.words is None)
    table = _Table(name, request, columns, word, values, sample, delimiter)
    blocks = joined(
        table.blocks(itertools.islice(itertools.chain(sample, rows), request.limit)), request
    )
    if word is None:
        words = given_words(request, None, name, None)
        blocks = labelled((vectors for _, vectors in blocks), words, name, request)
    return Source(blocks, "tsv" if delimiter == b"\t" else "csv", name)


def _rows(stream: Stream, delimiter: str, request: Request) -> Iterator[_Row]:
    lines = _Lines(stream, request)
    # Strict, or a stray quote would swallow the lines after it.
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=delimiter == " ")
    while True:
        line, lines.row_bytes = reader.line_num + 1, 0
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            raise InputError(
                f"{stream.name}, line {line}: cannot be split into cells ({error}). A cell that "
                "starts with a double quote must end with one, and have those inside it doubled"
            ) from error
        if (row := _Row(line, list(map(str.encode, cells)))).width:
            yield row


class _Lines:
    """Decoded lines, with a limit on the length of a row however many lines it spans."""

    def __init__(self, stream: Stream, request: Request) -> None:
        self._stream, self._request = stream, request
        self.row_bytes = 0

    def __iter__(self) -> Iterator[str]:
        name, line = self._stream.name, b"\n"
        lines = itertools.chain.from_iterable(line_batches(self._stream, 2**16))
        for number, line in enumerate(lines, 1):
            self.row_bytes += len(line)
            if self.row_bytes > MAX_LINE_BYTES:
                raise InputError(
                    f"{name}, line {number}: a row is longer than the limit of "
                    f"{MAX_LINE_BYTES:,} bytes"
                )
            try:
                stated = number == 1 and STATED_DELIMITER.fullmatch(line)
                yield "" if stated else line.removesuffix(b"\x1a").decode()
            except UnicodeError as error:
                raise InputError(
                    f"{name}, line {number}: not UTF-8. Name the file's encoding with encoding= "
                    "(--encoding), such as cp1252"
                ) from error
        if line[-1:].isdigit():
            self._request.notes.append(CUT_SHORT)


def _split_header(sample: list[_Row], request: Request) -> tuple[list[str] | None, list[_Row]]:
    """The header row, if any, and the rows under it. Titles and comments may stand above it."""
    width = usual(row.width for row in sample if any(map(is_number, row.cells)))
    for place, row in enumerate(sample):
        others = [other.cells for other in sample[place + 1 :]]
        # R's write.table gives the column of words no cell in the header.
        if row.width >= width - 1 and is_header(row.cells[: row.width], others):
            if others and row.width < width and is_header(others[0], others[1:]):
                continue  # a title over a narrow table
            for title in sample[:place]:
                request.notes.append(skipped(title.line, b" ".join(title.cells)))
            if row.cells[0] and any(map(is_number, row.cells)):
                request.notes.append(f"line {row.line} was read as the header, not as a row")
            names = [cell.decode() for cell in row.cells[: row.width]]
            return [""] * (width - len(names)) + names, sample[place + 1 :]
        if row.width >= width:
            break
    return None, sample


def _is_vector(cell: bytes) -> bool:
    return cell.lstrip().startswith(b"[") and any(map(is_number, _listed(cell)[:2]))


def _listed(cell: bytes) -> list[bytes]:
    """The values in one cell, as Python prints a list or NumPy an array."""
    return cell.strip().removeprefix(b"[").removesuffix(b"]").replace(b",", b" ").split()


def _columns(header: list[str] | None, sample: list[_Row]) -> list[Column]:
    width = max(usual(row.width for row in sample), len(header or ()))
    columns = []
    for place in range(width):
        cells = [row.cells[place] for row in sample if place < len(row.cells)]
        texts = sum(not is_number(cell) and not is_missing(cell) for cell in cells)
        name = header[place] if header and place < len(header) else None
        if cells and not any(map(bytes.strip, cells)) and not name:
            holds, name = "number", "row"  # an empty column on the left
        elif 2 * sum(map(_is_vector, cells)) > len(cells) and (place or width == 1):
            holds = "vector"
        elif 2 * texts > len(cells) or (place == 0 and not all(map(is_number, cells))):
            holds = "text"
        else:
            holds = "number"
        columns.append(Column(name, holds))
    keyed = all(row.cells[0].strip().isdigit() for row in sample)
    if header is None and keyed and columns[0].holds == "number":
        columns[0] = Column("id", "number")
    return columns


class _Table:
    def __init__(
        self,
        name: str,
        request: Request,
        columns: list[Column],
        word: int | None,
        values: list[int],
        sample: list[_Row],
        delimiter: bytes,
    ) -> None:
        self._name, self._request, self._word, self._values = name, request, word, values
        self._width = len(columns)
        self._in_one_cell = bool(values) and columns[values[0]].holds == "vector"
        rows = [self._fields(row) for row in sample if len(row.cells) >= self._width]
        self._dim = usual(map(len, rows)) if self._in_one_cell else len(values)
        check_shape((0, self._dim), name)
        commas = [field for fields in rows for field in fields if b"," in field]
        points = any(b"." in field for fields in rows for field in fields)
        # 1,234 alone could be a thousand, unless semicolons show that commas mark decimals.
        clear = delimiter == b";" or not all(map(_GROUPED.fullmatch, commas))
        self._decimal_comma = clear and not points
        self._parser = QuickParser(self._dim)

    def blocks(self, rows: Iterator[_Row]) -> Iterator[Block]:
        mangled = Tally("words that look like a spreadsheet's dates, numbers or errors")
        step = max(1, min(self._request.block_rows(self._dim, itemsize=256), 2**13 // self._dim))
        while some := list(itertools.islice(rows, step)):
            table = [self._checked_fields(row) for row in some]
            words = [b"" if self._word is None else row.cells[self._word] for row in some]
            texts = [b" ".join(fields) for fields in table]
            # A cell of two numbers beside an empty one would pass for two cells.
            tidy = all(text.count(b" ") == self._dim - 1 for text in texts)
            vectors = self._parser.parse(texts) if tidy else None
            if vectors is None:
                places = (f"{self._name}, line {row.line}" for row in some)
                owners = [None] * len(some) if self._word is None else words
                vectors = np.array(list(map(parse_fields, table, places, owners)))
            mangled.add([word for word in words if _MANGLED.fullmatch(word)])
            yield checked_block(words, vectors, self._name, [row.line for row in some], "line")
        mangled.report(self._request.notes)

    def _fields(self, row: _Row) -> list[bytes]:
        if self._in_one_cell:
            return _listed(row.cells[self._values[0]])
        return [row.cells[place] for place in self._values]

    def _checked_fields(self, row: _Row) -> list[bytes]:
        where = f"{self._name}, line {row.line}"
        if len(row.cells) < self._width or row.width > self._width:
            raise InputError(f"{where}: expected {self._width:,} cells, but found {row.width:,}")
        fields = self._fields(row)
        if b"..." in fields:
            raise InputError(f"{where}: the vector was abbreviated with '...' when it was saved")
        if len(fields) != self._dim:
            raise InputError(f"{where}: expected {self._dim:,} values, but found {len(fields):,}")
        text = b"\0".join(fields)
        if self._decimal_comma and b"," in text:
            if point := next((field for field in fields if b"." in field), None):
                raise InputError(f"{where}: {quoted(point)} has a point, among decimal commas")
            fields = [field.replace(b",", b".") for field in fields]
        if not text.isascii():  # a typographic minus, or padding with no-break spaces
            fields = [f.decode().strip().replace("\u2212", "-").encode() for f in fields]
        return fields
