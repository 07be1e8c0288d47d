"""CSV and TSV as R, pandas and spreadsheets write them: quoted cells, often under a header row."""

import itertools
import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError
from fastsim_store.format.layout import MAX_WORD_BYTES
from fastsim_store.sources.base import (
    Block,
    Request,
    Source,
    Tally,
    check_shape,
    joined,
    long_word,
)
from fastsim_store.sources.columns import Choice, choose_columns
from fastsim_store.sources.dialects import wrong_width
from fastsim_store.sources.header import describe_columns, split_header
from fastsim_store.sources.sample import bracket_delimiter, find_delimiter, listed_values
from fastsim_store.sources.separators import list_delimiter
from fastsim_store.sources.vocabulary import given_words, labelled
from fastsim_store.support.display import quoted
from fastsim_store.text.cells import Row, split_rows, usual
from fastsim_store.text.floats import parse_fields, parse_listed
from fastsim_store.text.lines import CUT_SHORT, decoded, first_lines, line_batches
from fastsim_store.text.streams import Stream

# What a spreadsheet makes of words such as "=)", "mar-1" and "1e15".
_MANGLED = re.compile(
    rb"#NAME\?|#VALUE!|#REF!|\d\d?-[A-Z][a-z]{2}|[A-Z][a-z]{2}-\d\d|\d\.\d+E\+\d+"
)
_GROUPED = re.compile(r"\s*[+-]?[1-9]\d{0,2},\d{3}\s*")
_TOTAL = re.compile(rb"(grand )?total|sum", re.IGNORECASE)
# An unquoted word " opens a cell that runs on over the rows below it.
_SWALLOWED = re.compile(rb"[\t ,;|]-?\d[\d.e-]*\r?\n.*[\t ,;|]-?\d*[.,]?\d", re.DOTALL)
_SAMPLE_CELLS = 2**14


def read_delimited(stream: Stream, request: Request, plain_from: int = 0) -> Source:
    """`plain_from` is the first line of a file that has columns to choose, but no quoting."""
    name, top = stream.name, first_lines(stream)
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
    header, sample = split_header(sample, request, name)
    if not sample:
        raise InputError(f"{name} holds no vectors")
    columns = describe_columns(header, sample)
    choice = choose_columns(columns, name, request, need_words=request.words is None)
    table = _Table(name, request, len(columns), choice, sample, delimiter)
    wanted = itertools.islice(itertools.chain(sample, rows), request.limit)
    blocks = joined(table.blocks(wanted), request)
    if choice.word is None:
        words = given_words(request, None, name, None)
        blocks = labelled((vectors for _, vectors in blocks), words, name, request)
    return Source(blocks, "tsv" if delimiter == "\t" else "csv", name, names=choice.names)


def _lines(stream: Stream, request: Request, plain_from: int) -> Iterator[str]:
    yield from [""] * (plain_from - 1)
    line, lines = b"", itertools.chain.from_iterable(line_batches(stream, 2**16))
    for number, line in enumerate(lines, plain_from or 1):
        try:
            yield decoded(line.removesuffix(b"\x1a"), stream.name, number)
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
        choice: Choice,
        sample: list[Row],
        delimiter: str,
    ) -> None:
        self._name, self._request, self._width, self._choice = name, request, width, choice
        rows = [self._fields(row) for row in sample if len(row.cells) >= width]
        self._dim = usual(map(len, rows)) if choice.listed else len(choice.values)
        check_shape((0, self._dim), name)
        commas = [field for fields in rows for field in fields if "," in field]
        points = any("." in field for fields in rows for field in fields)
        # 1,234 alone could be a thousand, unless semicolons show that commas mark decimals.
        clear = delimiter == ";" or not all(map(_GROUPED.fullmatch, commas))
        self._decimal_comma = clear and not points

    def blocks(self, rows: Iterator[Row]) -> Iterator[Block]:
        mangled = Tally("words that look like a spreadsheet's dates, numbers or errors")
        broken = Tally("words that run over several lines")
        sums, count, empty = np.zeros(self._dim), 0, 0
        while some := self._some(rows):
            words = list(map(self._word, some))
            vectors = self._tidy(some, words)
            if vectors is None:
                places = itertools.count(count)
                vectors = np.array(list(map(self._untidy, some, words, places)))
            sums += vectors.sum(axis=0, dtype=np.float64)
            last, count = (words[-1], vectors[-1]), count + len(some)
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
        some, room = [], min(self._request.block_bytes, 2**21)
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
