"""CSV and TSV as R, pandas and spreadsheets write them: quoted cells, often under a header row."""

import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError
from fastsim_store.format.layout import MAX_WORD_BYTES
from fastsim_store.sources.base import (
    Block,
    ColumnChoice,
    Oddity,
    Request,
    Source,
    check_shape,
    joined,
    long_word,
)
from fastsim_store.sources.columns import KEY_NAMES, Column, choose_columns
from fastsim_store.sources.dialects import list_delimiter, wrong_width
from fastsim_store.sources.sample import (
    bracket_delimiter,
    find_delimiter,
    is_vector,
    listed_values,
)
from fastsim_store.sources.vocabulary import given_words, labelled, starts_with_values
from fastsim_store.support.display import quoted
from fastsim_store.text.cells import Row, split_rows, usual
from fastsim_store.text.headers import WORD_NAMES, Role, find_header
from fastsim_store.text.lines import CUT_SHORT, decoded_line, first_lines, line_batches, skipped
from fastsim_store.text.numbers import is_missing, is_value, parse_fields, parse_listed
from fastsim_store.text.streams import Stream

_POINT = re.compile(r"\d[.,]\d")
_LETTER = re.compile(r"[A-Za-z\xc0-\ud7ff]")

# What a spreadsheet makes of words such as "=)", "mar-1" and "1e15".
_MANGLED = re.compile(
    rb"#NAME\?|#VALUE!|#REF!|\d\d?-[A-Z][a-z]{2}|[A-Z][a-z]{2}-\d\d|\d\.\d+E\+\d+"
)
_GROUPED = re.compile(r"\s*[+-]?[1-9]\d{0,2},\d{3}\s*")
_TOTAL = re.compile(rb"(grand )?total|sum", re.IGNORECASE)
# An unquoted word " opens a cell that runs on over the rows below it.
_SWALLOWED = re.compile(rb"[\t ,;|]-?\d[\d.e-]*\r?\n.*[\t ,;|]-?\d*[.,]?\d", re.DOTALL)
_SAMPLE_CELLS = 2**14


def is_header(cells: Sequence[str], others: Sequence[Sequence[str]]) -> bool:
    """Tell whether a row is names, or pandas' 0, 1, 2... where no row of values could be meant."""
    numeric = [is_value(cell) or is_vector(cell) for cell in cells]
    if not any(numeric[1:]):
        return not all(map(is_missing, cells[1:])) or (len(cells) == 1 and not numeric[0])
    first = numeric.index(True)
    numbers = list(itertools.takewhile(is_value, cells[first:]))
    if not numbers or not _counts_columns(numbers):
        return False
    unquoted = (re.sub(r'^"(.*)"$', r"\1", cell.strip()) for cell in cells[:first])
    labels = {cell.lower() for cell in unquoted}
    below = [row for row in others if len(row) >= len(cells)]
    # A name over numbers, as in "word,freq,0,1".
    named = any(
        not numeric[place] and not is_missing(cell) and all(is_value(row[place]) for row in below)
        for place, cell in enumerate(cells if below else ())
        if place or first > 1
    )
    if "" in labels or (named and len(numbers) > 1):
        return True
    # Whole numbers stand out where every other row has fractions, or many have nothing else.
    pointed = (_POINT.search(cell) for row in below for cell in row[first : first + len(numbers)])
    if (
        len(below) > 4
        and len(numbers) > 1
        and not any(map(_POINT.search, numbers))
        and all(pointed)
    ):
        return True
    alone = bool(others) and not _has_fraction(cells) and all(map(_has_fraction, others))
    if labels and labels <= KEY_NAMES.union(WORD_NAMES):
        return len(numbers) > 2 or alone
    return alone and len(numbers) > (4 if labels else 1)


def _counts_columns(cells: Sequence[str]) -> bool:
    """Whether these are the names that pandas or R gives to nameless columns."""
    names = [re.sub(r"[.,]0+$", "", cell.strip('" ')) for cell in cells]
    return any(names == [str(first + n) for n in range(len(names))] for first in (0, 1))


def _has_fraction(cells: Sequence[str]) -> bool:
    return any(re.search(r"\d[.,]0*[1-9]", cell) for cell in cells)


def _header_and_body(
    sample: list[Row], request: Request, name: str
) -> tuple[list[str] | None, list[Row]]:
    """Return the header, if any, and the rows under it. Titles above it are noted."""
    rows = [row for row in sample if any(is_value(cell) or is_vector(cell) for cell in row.cells)]
    width = usual(row.width for row in rows)
    asked = {str(column) for column in (request.key, *(request.columns or ())) if column}
    asked = {column for column in asked if not column.isdecimal()}

    def evidence(row: Row, below: list[Row]) -> Role:
        others = [other.cells for other in below]
        cells = row.cells[: row.width]
        # R's write.table gives the column of words no cell in the header.
        if row.width >= width - 1 and (asked.intersection(cells) or is_header(cells, others)):
            over_header = others and row.width < width and is_header(others[0], others[1:])
            return Role.TITLE if over_header else Role.HEADER
        if row.width >= width:
            return Role.DATA
        return Role.TITLE if _is_title(cells, width) else Role.DATA_OR_TITLE

    titles, header, body = find_header(sample, evidence=evidence)
    names = None
    if header:
        cells = header.cells[: header.width]
        if cells[0] and any(map(is_value, cells)) and not asked.intersection(cells):
            request.notes.append(f"line {header.line} was read as the header, not as a row")
        names = _padded(cells, width, [row.cells for row in body], request, name)
    request.notes.extend(skipped(row.line, " ".join(row.cells)) for row in titles)
    return names, body


def _padded(
    names: list[str], width: int, rows: list[list[str]], request: Request, name: str
) -> list[str]:
    """Pad a short header on the left, as R means it, unless that puts "word" over numbers."""
    if len(names) < width and names[0].strip().lower() in WORD_NAMES:
        if request.columns is not None:
            return [*names, ""]
        if rows and all(len(row) > 1 and is_value(row[1]) and not is_value(row[0]) for row in rows):
            if width > 2 and len(names) > 2:
                raise InputError(
                    f"the header of {name} has {len(names):,} cells, but its rows have {width:,}. "
                    "Mend it, or choose the values by number with columns= (--columns)"
                )
            return [*names, ""]
    return [""] * (width - len(names)) + names


def _is_title(cells: list[str], width: int) -> bool:
    """Tell whether a narrow row is a title: text, or the counts of rows and columns."""
    counts = width > 2 and all(re.fullmatch(r"\d+( \d+)?", cell) for cell in cells)
    return counts or not any(map(is_value, cells[1:]))


def _describe_columns(header: list[str] | None, sample: list[Row]) -> list[Column]:
    width = max(usual(row.width for row in sample), len(header or ()))
    columns = []
    for place in range(width):
        cells = [row.cells[place] for row in sample if place < len(row.cells)]
        numbers = sum(map(is_value, cells))
        # Misspelt numbers, such as (0.5), are errors to be named and not a column of text.
        texts = sum(
            bool(_LETTER.search(c)) and not is_value(c) and not is_missing(c) for c in cells
        )
        # Some words are numerals, but not fractions.
        numerals = texts and 3 * numbers <= 2 * len(cells) and not _has_fraction(cells)
        name = header[place] if header and place < len(header) else None
        if place == 0 and not name and not any(map(str.strip, cells)):
            holds = "number"
            name = "row"  # an empty column on the left
        elif 2 * sum(map(is_vector, cells)) > len(cells) and (place or width == 1):
            holds = "vector"
        elif texts > numbers or numerals or (place == 0 and numbers < len(cells)):
            holds = "text"
        else:
            holds = "number"
        columns.append(Column(name, holds, () if holds == "vector" else cells))
    return columns


def _is_numbered(sample: list[Row], stream: Stream, request: Request) -> bool:
    """Tell whether the first cells of a table with no header are keys or an index."""
    rows = [row.cells for row in sample]
    if request.words is not None and not any(map(_has_fraction, rows)):
        keyed = not all(is_value(cell) for cells in rows for cell in cells)
    else:
        settled = request.words is not None or request.chooses_columns or request.choices
        keyed = bool(settled) or not starts_with_values(rows, stream)
    return keyed and all(re.fullmatch(r"\s*-?\d+\s*", cells[0]) for cells in rows)


def read_delimited(stream: Stream, request: Request, plain_from: int = 0) -> Source:
    """Read a table of cells. `plain_from` is the first line of a file that has no quoting."""
    name = stream.name
    top = first_lines(stream)
    found = b"\t" if request.format == "tsv" else None
    found = found or bracket_delimiter(top) or list_delimiter(top) or find_delimiter(top)
    delimiter = (found or (b" " if plain_from else b",")).decode()
    lines = _lines(stream, request, plain_from)
    rows = split_rows(lines, delimiter, name, quoted=not plain_from)
    sample: list[Row] = []
    room = 4 * request.block_bytes + 2**16
    for row in rows:
        sample.append(row)
        room -= sum(map(len, row.cells))
        if len(sample) >= 8 and (len(sample) >= min(100, _SAMPLE_CELLS // row.width) or room < 0):
            break
    header, sample = _header_and_body(sample, request, name)
    if not sample:
        raise InputError(f"{name} holds no vectors")
    columns = _describe_columns(header, sample)
    if header is None and columns[0].holds == "number" and _is_numbered(sample, stream, request):
        columns[0] = columns[0]._replace(name="row")
    choice = choose_columns(columns, name, request, need_words=request.words is None)
    table = _Table(name, request, len(columns), choice, sample, delimiter)
    wanted = itertools.islice(itertools.chain(sample, rows), request.limit)
    blocks = joined(table.blocks(wanted), request)
    if choice.word is None:
        words = given_words(request, None, name, stream.path)
        blocks = labelled((vectors for _, vectors in blocks), words, name, request)
    return Source(blocks, "tsv" if delimiter == "\t" else "csv", name, names=choice.value_names)


def _lines(stream: Stream, request: Request, plain_from: int) -> Iterator[str]:
    yield from [""] * (plain_from - 1)
    line = b""
    lines = itertools.chain.from_iterable(line_batches(stream, 2**16))
    for number, line in enumerate(lines, plain_from or 1):
        try:
            yield decoded_line(line.removesuffix(b"\x1a"), stream.name, number)
        except InputError as error:
            if request.keep is None and not plain_from:
                raise
            if not plain_from and not any("not UTF-8" in note for note in request.notes):
                request.notes.append(str(error))  # it may be a word that was to be kept
            yield line.decode(errors="surrogateescape")
    if line[-1:].isdigit():
        request.notes.append(CUT_SHORT)


class _Table:
    def __init__(
        self,
        name: str,
        request: Request,
        width: int,
        choice: ColumnChoice,
        sample: list[Row],
        delimiter: str,
    ) -> None:
        self._name = name
        self._request = request
        self._width = width
        self._choice = choice
        rows = [self._fields(row) for row in sample if len(row.cells) >= width]
        self._dim = usual(map(len, rows)) if choice.listed else len(choice.values)
        check_shape((0, self._dim), name)
        commas = [field for fields in rows for field in fields if "," in field]
        points = any("." in field for fields in rows for field in fields)
        # 1,234 alone could be a thousand, unless semicolons show that commas mark decimals.
        clear = delimiter == ";" or not all(map(_GROUPED.fullmatch, commas))
        self._decimal_comma = clear and not points

    def blocks(self, rows: Iterator[Row]) -> Iterator[Block]:
        mangled = Oddity("words that look like a spreadsheet's dates, numbers or errors")
        broken = Oddity("words that run over several lines")
        sums = np.zeros(self._dim)
        count = 0
        empty = 0
        while some := self._some(rows):
            words = list(map(self._word, some))
            vectors = self._tidy(some, words)
            if vectors is None:
                places = itertools.count(count)
                vectors = np.array(list(map(self._untidy, some, words, places)))
            sums += vectors.sum(axis=0, dtype=np.float64)
            last = (words[-1], vectors[-1])
            count = count + len(some)
            empty += 0 if self._choice.word is None else words.count(b"")
            mangled.add([word for word in words if _MANGLED.fullmatch(word)])
            for row, word in zip(some, words, strict=True):
                if b"\n" in word and _SWALLOWED.search(word):
                    raise InputError(
                        f"{self._name}, line {row.line}: a double quote opens a word that runs on "
                        'over other rows. Write the word " as """", and double any quote in a word'
                    )
            broken.add([word for word in words if b"\n" in word])
            yield words, vectors
        notes = self._request.notes
        mangled.report(notes)
        broken.report(notes)
        if empty:
            notes.append(f"rows whose word is empty: {empty:,}")
        if count > 2 and _TOTAL.match(last[0]) and np.allclose(sums / 2, last[1], 1e-3, 1e-3):
            notes.append(
                f"the last row, {quoted(last[0])}, is the sum of the others. "
                f"To leave it out, pass limit={count - 1} (--limit)"
            )

    def _some(self, rows: Iterator[Row]) -> list[Row]:
        some = []
        room = min(self._request.block_bytes, 2**21)
        for row in rows:
            some.append(row)
            room -= 256 * max(self._dim, len(row.cells)) + 4 * sum(map(len, row.cells))
            if room <= 0:
                break
        return some

    def _word(self, row: Row) -> bytes:
        place = self._choice.word
        word = "" if place is None or place >= len(row.cells) else row.cells[place]
        return word.encode(errors="surrogateescape")

    def _tidy(self, rows: list[Row], words: list[bytes]) -> NDArray[np.float32] | None:
        try:
            table = [self._checked_fields(row) for row in rows]
        except InputError:
            return None
        texts = [",".join(fields).encode(errors="replace") for fields in table]
        return parse_listed(texts, self._dim) if max(map(len, words)) <= MAX_WORD_BYTES else None

    def _untidy(self, row: Row, word: bytes, place: int) -> NDArray[np.float32]:
        where = f"{self._name}, line {row.line}"
        try:
            if len(word) > MAX_WORD_BYTES:
                raise long_word(where, word)
            fields = [field.encode(errors="replace") for field in self._checked_fields(row)]
            return parse_fields(fields, where, None if self._choice.word is None else word)
        except InputError as error:
            self._request.fault(place, error)
            return np.zeros(self._dim, np.float32)

    def _fields(self, row: Row) -> list[str]:
        if self._choice.listed:
            return listed_values(row.cells[self._choice.values[0]])
        return [row.cells[place] for place in self._choice.values]

    def _checked_fields(self, row: Row) -> list[str]:
        where = f"{self._name}, line {row.line}"
        if len(row.cells) < self._width or row.width > self._width:
            raise InputError(f"{where}: expected {self._width:,} cells, but found {row.width:,}")
        fields = self._fields(row)
        if "..." in fields:
            raise InputError(f"{where}: the vector was abbreviated with '...' when it was saved")
        if len(fields) != self._dim:
            raise wrong_width(where, self._dim, None, len(fields))
        if self._decimal_comma and "," in "".join(fields):
            if point := next((field for field in fields if "." in field), None):
                raise InputError(f"{where}: {quoted(point)} has a point, among decimal commas")
            fields = [field.replace(",", ".") for field in fields]
        return fields
