"""The one reader of word lists and pair lists: text, CSV, JSON, a sheet or a .npy of strings."""

import csv
import functools
import io
import itertools
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from fastsim_store.errors import InputError, warn_caller
from fastsim_store.support.display import printable, quoted
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.support.threads import ignore
from fastsim_store.text import arrays
from fastsim_store.text.cells import (
    SAMPLE_LINES,
    STATED_DELIMITER,
    Row,
    choose_delimiter,
    split_rows,
    usual,
    warn_left_out,
    without_fences,
)
from fastsim_store.text.headers import TOTALS, WORD_NAMES, header_key, is_names, without_no_data
from fastsim_store.text.lines import numbered_lines, read_text, read_whole, text_stream
from fastsim_store.text.list_columns import (
    IsHeader,
    cells_below,
    list_parts,
    names_languages,
    pick_columns,
    text_column,
)
from fastsim_store.text.lookalikes import refuse_lookalike
from fastsim_store.text.missing import is_written_gap
from fastsim_store.text.numbers import is_number, parse_column
from fastsim_store.text.sheets import is_workbook, workbook_cells
from fastsim_store.text.streams import Stream, open_path, unwrapped

_QUOTED = re.compile(r'(^|[\t;,| ])"([^"]|"")*"($|[\t;,| ])')
_IN_QUOTES = re.compile(r'"((?:[^"]|"")+)"')
_IN_NEEDED_QUOTES = re.compile(r'"(?=.*(?:,|""))((?:[^"]|"")+)"')
_IN_APOSTROPHES = re.compile(r"'(.+)'")

_SPACE_AFTER_QUOTES = re.compile(r'("[^",;\n]+") +(?=[,;])')
_TWO_CELLS = re.compile(r"\D[,;]\S|\S\t")
_JSON = re.compile(rb'\s*(\[\s*"([^"\\\n]|\\.)*"\s*[,\]]|\{\s*"([^"\\\n]|\\.)*"\s*:\s*\d)')


class Split(NamedTuple):
    """How a list's lines split into cells. With no delimiter, a line is one word."""

    delimiter: str = ""
    quoted: bool = False
    # Around a word that may itself hold the delimiter, this many numbers lead and trail.
    around: tuple[int, int] | None = None
    wrapped: re.Pattern[str] | None = None  # a lone word in quotes

    def cells(self, line: str) -> list[str]:
        """Split a line that has no quotes."""
        mark = self.delimiter
        if not mark:
            return [line]
        cells = list(filter(None, line.split(" "))) if mark == " " else line.split(mark)
        if self.around and len(cells) > sum(self.around) + 1:
            word = slice(self.around[0], len(cells) - self.around[1])
            cells[word] = [mark.join(cells[word])]
        return cells


def _split_lines(
    lines: Iterable[str], split: Split, name: str, size: int, exact: bool
) -> Iterator[Row]:
    if split.quoted:
        mark = split.delimiter
        ended = ((line if exact and mark != " " else line.strip(" ")) + "\n" for line in lines)
        yield from split_rows(ended, mark, name, padded=not exact, blanks=True, wary=not exact)
        return
    for number, line in enumerate(lines, 1):
        cells = split.cells(line)
        if size > 1 and Row(0, cells).filled == 1:
            cells = Split(" ").cells(line.strip("\t"))  # a line without tabs, among others
        if split.delimiter == " " and split.around and number > 1 and cells:
            lead, trail = split.around
            others = [*cells[:lead], *cells[lead + 1 :]]
            if len(others) != lead + trail or not all(map(is_number, others)):
                raise InputError(f"{name}, line {number}: {quoted(line)} is unlike the other lines")
        if split.wrapped and (inner := split.wrapped.fullmatch(line.strip(" \t"))):
            cells = [inner[1].replace('""', '"')]
        yield Row(number, cells)


def _find_split(lines: Sequence[str], size: int, is_csv: bool, exact: bool) -> Split:
    """Work out how a list's lines split, from the first that are not blank.

    It has `size` words a line. An `exact` list labels a table, so only clear signs may change its
    words.
    """
    stated = bool(STATED_DELIMITER.fullmatch(lines[0]))
    if size > 1 and not is_csv and not stated:
        titles = _count_titles([line.split("\t") for line in lines])
        if len({"\t" in line.strip(" \t") for line in lines[titles:]}) > 1:
            return Split("\t")
        lines = lines[titles:]
    all_quoted = all(map(_QUOTED.search, lines[1:] or lines))

    @functools.cache
    def table_split(mark: str) -> Split | None:
        """Split at `mark`, unless it seems to be part of the words."""
        if mark == ":" or 2 * sum(mark in line.strip(" \t") for line in lines) <= len(lines):
            return None
        expected = all_quoted or not exact or mark in ";," or any('""""' in n for n in lines)
        rows = _quoted_rows(lines, mark) if expected else None
        split = Split(mark, rows is not None and (mark != " " or all_quoted or size > 1))
        rows = rows if rows and split.quoted else list(map(split.cells, lines))
        start = _count_titles(rows)
        table = lines[start:]
        rows = rows[start:]
        if size == 1:
            around = _numbers_around(rows[1:] or rows, mark)
            if around and not any('"' in line for line in table if split.quoted):
                split = Split(mark, mark in ";," and len(set(map(len, rows))) == 1, around)
                rows = list(map(split.cells, table))
        return split if _is_table(rows, table, split, size, is_csv or all_quoted, exact) else None

    if mark := choose_delimiter(lines, max(size, 2), lambda mark: table_split(mark) is not None):
        return (not stated and table_split(mark)) or Split(mark, True)
    if size > 1:
        return Split("\t" if "\t" in lines[0].strip(" \t") else " ")
    rows = _quoted_rows(lines, ",") if all_quoted or is_csv else None
    if rows and max(map(len, rows)) == 1 and any(line.startswith('"') for line in lines):
        return Split(",", True)
    if len(lines) > 1 and all(_IN_APOSTROPHES.fullmatch(line.strip(" \t")) for line in lines):
        return Split(wrapped=_IN_APOSTROPHES)
    return (
        Split(wrapped=_IN_NEEDED_QUOTES if is_csv else None) if exact else Split(wrapped=_IN_QUOTES)
    )


def _count_titles(rows: list[list[str]]) -> int:
    return len(list_parts([Row(n, cells or [""]) for n, cells in enumerate(rows)]).titles)


def _quoted_rows(lines: Sequence[str], mark: str) -> list[list[str]] | None:
    """Split lines as CSV. None if the quotes break its rules, or one is a word by itself."""
    if any(line.split(mark)[0] == '"' and line.count('"') == 1 for line in lines):
        return None
    ended = (line.rstrip(" ") + "\n" for line in lines)
    try:
        return list(csv.reader(ended, delimiter=mark, strict=True, skipinitialspace=mark == " "))
    except csv.Error:
        return None


def _numbers_around(rows: list[list[str]], mark: str) -> tuple[int, int] | None:
    """Count the counts or ids that stand before and after the word in every row."""
    width = min(map(len, rows))
    trail = next(
        (n for n in range(width) if not all(is_number(row[-1 - n]) for row in rows)), width
    )
    lead = next((n for n in range(width) if not all(row[n].isdecimal() for row in rows)), width)
    alone = mark == " " or lead + trail + 1 == width
    return (lead, trail) if alone and 0 < lead + trail < width else None


def _is_table(
    rows: list[list[str]], lines: Sequence[str], split: Split, size: int, marked: bool, exact: bool
) -> bool:
    mark = split.delimiter
    width = usual(map(len, rows[1:] or rows))
    if mark == "\t" or width < max(2, size):
        return width >= max(2, size)
    even = 10 * sum(len(row) == width for row in rows[1:]) >= 9 * len(rows[1:])
    even = even or (size > 1 and len(rows[0]) == size == len(rows[1]))
    named = is_names(rows[0], rows[1:])
    if size > 1:
        # "1,000 dog" is two words with a space between.
        beside = re.compile(rf"\d[{mark}]\d|(^| )[{mark}]( |$)")
        spaced = all(len(line.split()) == size and beside.search(line) for line in lines)
        return mark == " " or (even and not spaced)
    if mark == " " and split.quoted:
        return even
    if mark == " ":
        if not split.around or len(rows) < 2 or len(rows[0]) != width:
            return False
        # "item 1", "item 2" are words: without their numbers they would be one.
        words = {row[split.around[0]] for row in rows}
        counted = is_number(rows[0][-1 if split.around[1] else 0])
        return (named or counted) and 10 * len(words) > 9 * len(rows)
    if not even or named or split.around or marked:
        return even
    columns = list(zip(*(row for row in rows[1:] or rows if len(row) == width), strict=True))
    numeric = [all(is_number(cell) or not cell for cell in column) for column in columns]
    # "Paris, France" and "1,000" are words.
    prose = all(f"{mark} " in line for line in lines) and (len(rows) > 1 or width == 2)
    return not all(numeric) and (any(numeric) or not (exact or prose))


@dataclass(frozen=True)
class ListReader:
    """Reads a list in any form. An `exact` one labels a table: it is streamed, never trimmed."""

    files: ExitStack
    say: Callable[[str], object]  # is told of every guess
    encoding: str | None = None
    sheet: str | None = None
    size: int = 1  # words a row
    exact: bool = False
    # Whether the list has one row more than its table, which settles a doubtful header.
    is_one_over: Callable[[], bool] | None = None
    is_header: IsHeader | None = None  # tells a header that has none of the usual names
    gaps: bool = False  # the caller deals with codes for a missing word
    prose: bool = False  # it lists sentences, so only a file that is named as a table has columns
    column: str | None = None  # the one that holds them

    def vocabulary(self, stream: Stream, rows: int | None) -> Iterator[bytes]:
        reader = self
        if rows is not None and (path := stream.path):

            def is_one_over() -> bool:
                counter = replace(self, say=ignore, is_one_over=lambda: False)
                return sum(1 for _ in counter.entries(open_path(path, self.files))) == rows + 1

            reader = replace(self, is_one_over=is_one_over)
        rest: list[Iterator[bytes]] = []
        first = reader.entries(stream, rest.append)
        words = (row.cells[0].encode(errors="surrogateescape") for row in first)
        return itertools.chain(words, *rest)

    def entries(
        self, stream: Stream, take_rest: Callable[[Iterator[bytes]], object] | None = None
    ) -> Iterator[Row]:
        """Yield the words of each row. Those of a blank row are empty.

        Where each line is simply a word, all but the first few go to `take_rest`, for speed.
        """
        name = stream.name
        stream = unwrapped(stream, self.files)
        if stream.head(len(arrays.MAGIC)) == arrays.MAGIC:
            return self._array(stream)
        if is_workbook(stream):
            rows = workbook_cells(stream, self.files, self.sheet, self.size, True).rows
            return self._picked(iter(rows), name, marked=True)
        if self.exact:
            refuse_lookalike(stream)
            stream = text_stream(stream, self.files, self.encoding)
        else:
            text = "\n".join(read_text(stream, self.files, self.encoding, stray=True).lines)
            text = _without_markdown(_SPACE_AFTER_QUOTES.sub(r"\1", text.replace("\n\ufeff", "\n")))
            stream = Stream(io.BytesIO(text.encode(errors="surrogateescape")), name)
        if _JSON.match(stream.head(2**12)):
            data = read_whole(stream)
            if words := _json_words(data, name):
                return self._grouped(iter(words))
            stream = Stream(io.BytesIO(data), name)
        data_lines = self._lines(stream)
        lines: Iterator[str] = (line.decode(errors="surrogateescape") for line in data_lines)
        top = list(itertools.islice(lines, SAMPLE_LINES))
        is_csv = bool(re.search(r"\.csv(\.\w+)?$", name, re.IGNORECASE))
        sample = [line for line in top if line.strip(" \t")]
        if self.prose and not (self.column or re.search(r"(?i)\.[ct]sv(\.\w+)?$", name)):
            if sample and all("\t" in line.strip() for line in sample):
                self.say(
                    f"{name}: each line was read whole. For one column, give column= (--column)"
                )
            return self._grouped(itertools.chain(top, lines))
        if self.prose and sample and sample[0].startswith("```"):
            raise InputError(f"{name} is in Markdown's fences. Remove its lines of ```")
        split = _find_split(sample, self.size, is_csv, self.exact) if sample else Split()
        if self.prose and split.delimiter == " ":
            split = Split(wrapped=_IN_QUOTES)
        elif self.prose and split.delimiter == "\t":
            split = Split("\t", _quoted_rows(sample, "\t") is not None)
        if split.delimiter == " " and split.around:
            self.say(
                f"{name}: the number beside each word, as in {quoted(sample[-1])}, was left out. "
                "If it is part of the word, put each line in quotes"
            )
        elif (
            not (split.delimiter or self.prose)
            and sample[1:]
            and all(map(_TWO_CELLS.search, sample))
        ):
            self.say(
                f"{name}: each line, such as {quoted(sample[-1])}, was read as one word. If it has "
                "columns, give the file a header that names one of them 'word'"
            )
        if take_rest and split == Split():
            take_rest(data_lines)
            lines = iter(())
        cut = _split_lines(itertools.chain(top, lines), split, name, self.size, self.exact)
        if len(sample) == self.size == 1 and split.delimiter and not (self.exact or split.around):
            return self._grouped(word for row in cut for word in row.cells if word.strip())
        return self._picked(cut, name, is_csv or split.quoted)

    def _array(self, stream: Stream) -> Iterator[Row]:
        header = arrays.read_header(stream)
        arrays.refuse_pickled(stream, header)
        if not header.shape or (header.shape[1:] or (1,)) != (self.size,):
            raise InputError(f"{stream.name} has shape {header.shape}, not {self.size} a row")
        if not self.exact:
            stream = Stream(io.BytesIO(read_whole(stream)), stream.name)
        words = arrays.array_words(stream, header, self.encoding)
        if header.by_column and self.size > 1:
            listed = list(words)
            rows = header.shape[0]
            words = (word for row in range(rows) for word in listed[row::rows])
        return self._grouped(words)

    def _grouped(self, words: Iterator[str]) -> Iterator[Row]:
        groups = iter(lambda: list(itertools.islice(words, self.size)), [])
        return map(Row, itertools.count(1), groups)

    def _lines(self, stream: Stream) -> Iterator[bytes]:
        """Yield all lines but the last blank ones. A query list's opening comments go blank."""
        comment = re.compile(rb"# +\D\S*" + rb" +\S" * (self.size > 1))
        blanks = 0
        begun = self.exact
        for number, line in numbered_lines(stream):
            if not begun and comment.match(line):
                self.say(f"{stream.name}: line {number} was taken for a comment")
            elif line and line != b"\x1a":
                if blanks:
                    yield from itertools.repeat(b"", blanks)
                yield line
                blanks = -1
                begun = True
            blanks += 1

    def _picked(self, rows: Iterator[Row], name: str, marked: bool) -> Iterator[Row]:
        """Yield each row's cells of words. In a `marked` file, such as CSV, a header is usual."""
        top = list(itertools.islice(rows, SAMPLE_LINES if self.exact else None))
        filled = [row for row in top if row.width]
        if self.prose and (found := text_column(filled, self.column, name)):
            below = itertools.chain(top[top.index(found[0]) + 1 :], rows)
            yield from cells_below(*found, below, name)
            return
        parts = list_parts(filled[:SAMPLE_LINES], self.is_header)
        if parts.header:
            top = top[top.index(parts.header) :]
            filled = filled[len(parts.titles) :]
        if not self.exact and filled and filled[0].width > 1:
            body = filled[bool(parts.header) :]
            if parts.header:
                body = without_no_data(parts.header, body, name, "line")
            top = filled = filled[: bool(parts.header)] + _without_total(body, name)
        filled = filled[:SAMPLE_LINES]
        places = [0]
        header = False
        if filled:
            cells = [row.cells for row in filled]
            places, header, sure, doubt = pick_columns(cells, self.size, bool(parts.header))
            if doubt and self.prose:
                raise InputError(
                    f"{name} has several columns of text. Name one in a header, and with column= "
                    "(--column). To read each line whole, name the file .txt"
                )
            if doubt:
                self.say(f"{name}: {printable(doubt)}")
            header = header if sure else self._settle_header(filled[0], header, name, marked)
        widths = [row.width for row in filled[: 1 if header else 2]]
        width = max(min(widths, default=0), max(places, default=0) + 1)
        coded = (marked or header) and not (self.exact or self.gaps)
        gaps = []
        for row in itertools.chain(top[top.index(filled[0]) + 1 :] if header else top, rows):
            # A row is passed on whole so that a word too many is seen.
            whole = (self.size > 1 and row.width > width) or places == [0] * len(row.cells)
            words = row.cells if whole else [(row.cells[p:] or [""])[0] for p in places]
            if coded and any(map(is_written_gap, words)):
                gaps.append(row.line)
            else:
                yield row if whole else Row(row.line, words)
        why = "for a code such as NA. If that is a word, list it in a plain text file"
        warn_left_out(name, "line", gaps, why)

    def _settle_header(self, row: Row, named: bool, name: str, marked: bool) -> bool:
        """Decide on a first row that could as well be words, by the table's length if known."""
        several = len(row.cells) > 1
        shown = quoted(row.cells[0])
        counts = re.fullmatch(r"\d+( \d+)?", row.cells[0])
        if self.is_one_over and (named or several or marked or counts):
            header = self.is_one_over()
        else:
            # The TensorFlow projector's metadata has a header if it has several columns.
            header = (named and marked) or (self.exact and several and name.endswith(".tsv"))
        usual_name = header_key(row.cells[0]) in WORD_NAMES
        if header and not (usual_name or several):
            self.say(f"{name}: its first line, {shown}, was read as a header")
        elif usual_name and named and not header and not self.exact:
            self.say(f"{name}: its first line, {shown}, was read as a word and not as a header")
        return header


def _without_markdown(text: str) -> str:
    """Undo the fences, the table or the bullets of a pasted list. Lines keep their numbers."""
    text = "\n".join(without_fences(text.split("\n"))) if "```" in text else text
    if re.match(r"\s*\|.*\| *\n\|( *:?-+:? *\|)+ *\n", text):
        lines = (re.sub(r"^[-|: ]+$", "", line).strip("| ") for line in text.split("\n"))
        return "\n".join(re.sub(r" *\| *", "\t", line) for line in lines)
    if re.fullmatch(r"(\n*+[-*\u2022] [^\W\d].*+){2,}+\s*", text):
        return re.sub(r"(?m)^. ", "", text)
    return text


def _without_total(rows: list[Row], name: str) -> list[Row]:
    """Leave out a last row that is called a total, and holds the sum of a column."""
    if len(rows) < 3 or TOTALS.isdisjoint(map(header_key, rows[-1].cells)):
        return rows
    for column in zip(*(row.cells for row in rows), strict=False):
        if all(map(is_number, column)):
            with suppress(InputError):
                *values, total = parse_column(list(column), str, False)
                if math.isclose(total, sum(values), rel_tol=1e-5):
                    warn_left_out(name, "line", [rows[-1].line], "the total of the others")
                    return rows[:-1]
    return rows


def _json_words(data: bytes, name: str) -> list[str] | None:
    """Parse a list of words, or a map from each word to its row. None if it is not JSON."""
    try:
        words = json.loads(data)
    except (ValueError, RecursionError):
        return None
    if isinstance(words, dict) and all(type(number) is int for number in words.values()):
        numbers = sorted(words.values())
        if numbers != list(range(len(numbers))):
            raise InputError(f"{name} maps words to numbers that are not their rows, 0, 1, 2...")
        return sorted(words, key=words.__getitem__)
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise InputError(f"{name} is JSON, but not a list of words")
    return words


def read_words(
    path: PathLike, *, encoding: str | None = None, sheet: str | None = None, as_typed: bool = False
) -> list[str]:
    """Read the words of a list, trimmed and without blanks unless `as_typed`."""
    return [word for (word,) in _read(path, 1, encoding, sheet, as_typed)]


def read_groups(
    path: PathLike, size: int, *, encoding: str | None = None, sheet: str | None = None
) -> list[tuple[str, ...]]:
    """Read the pairs, or other groups of `size` words, of a list that has one a line."""
    return _read(path, size, encoding, sheet, False)


def read_dictionary(path: PathLike, encoding: str | None) -> list[tuple[str, ...]]:
    """Read pairs that may be headed by their languages. A word that is not given is empty."""
    return _read(path, 2, encoding, None, False, dictionary=True)


def _read(
    path: PathLike,
    size: int,
    encoding: str | None,
    sheet: str | None,
    as_typed: bool,
    dictionary: bool = False,
) -> list[tuple[str, ...]]:
    groups = []
    with ExitStack() as files:
        stream = open_path(as_path(path, "a list of words"), files)
        reader = ListReader(files, warn_caller, encoding, sheet, size)
        if dictionary:
            reader = replace(reader, is_header=names_languages, gaps=True)
        for line, cells in reader.entries(stream):
            words = cells if as_typed else [word for cell in cells if (word := cell.strip(" \t"))]
            if len(words) == size:
                groups.append(tuple(words))
            elif words and dictionary and len(cells) == size:
                groups.append(tuple(cell.strip(" \t") for cell in cells))
            elif words:
                raise InputError(
                    f"{stream.name}, line {line}: {quoted(' '.join(cells))} is not {size} words "
                    "with tabs, commas or spaces between"
                )
    if not groups:
        raise InputError(f"{stream.name} holds no words")
    return groups
