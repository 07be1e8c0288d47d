"""A user's table, from a file or a DataFrame, with its columns as text or numbers."""

import itertools
import math
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastsim_store.errors import FastsimError, InputError, InputTypeError
from fastsim_store.support.arguments import described
from fastsim_store.text.cells import Row, warn_left_out
from fastsim_store.text.headers import (
    HEADER_WITHIN,
    Role,
    find_header,
    header_key,
    is_comment,
    numbers_its_columns,
    qualtrics_rows,
    without_no_data,
)
from fastsim_store.text.lines import MAX_CELLS, too_large
from fastsim_store.text.missing import Codes, Missing
from fastsim_store.text.numbers import is_missing, is_number, parse_column
from fastsim_store.text.sheets import Cells, cell_text, read_cells, trimmed

# Yes-or-no judgements, as R, Excel and people write them.
ANSWERS = dict.fromkeys(("true", "t", "yes", "wahr", "vrai"), "1")
ANSWERS |= dict.fromkeys(("false", "f", "no", "falsch", "faux"), "0")

TableSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame

_SAMPLE_ROWS = 500
# A mistyped number, rather than a column's name.
_SPOILT_NUMBER = re.compile(r"^\d|^[^(\[]*\d[.,]\d|^[+-]?[Ii]nf(inity)?$")


def _as_section(row: Row) -> Row:
    """Join a line such as ": verbs in past" into one cell, however the delimiter has split it."""
    if not row.cells or not re.match(r":($| |[^\W\d_]{2})", row.cells[0]):
        return row
    cells = list(filter(None, row.cells))
    if len(cells) < 2 and cells[0] == ":":
        return row
    # A pair whose first word is a colon has a rating. ": part 2" has none.
    if len(cells) > 2 and is_number(cells[2]) and not cells[2].isdecimal():
        return row
    return Row(row.line, [": " + " ".join(cells)[1:].strip()])


def _section_name(row: Row) -> str | None:
    return row.cells[0][2:] if row.cells[0].startswith(": ") and row.filled == 1 else None


def are_answers(cells: Sequence[str]) -> bool:
    given = {cell for cell in cells if not is_missing(cell)}
    return bool(given) and all(cell.lower() in ANSWERS and cell not in "tf" for cell in given)


def numeric_columns(rows: list[Row]) -> list[int]:
    """Find the columns that hold mostly numbers, or yes-or-no answers."""
    found = []
    for place in range(len(rows[0].cells) if rows else 0):
        given = (cell for row in reversed(rows) if (cell := row.cells[place]))
        cells = list(itertools.islice(itertools.filterfalse(is_missing, given), _SAMPLE_ROWS))[::-1]
        # The first cell may be the column's name, and one "no" alone is just a word.
        answers = (place > 1 or len(cells) > 3) and are_answers(
            cells[1:] or [c for c in cells if c.isupper()]
        )
        if answers and len(cells) == 2 and not are_answers(cells):
            answers = not cells[1].islower()
        if cells and (answers or 2 * sum(map(is_number, cells)) >= len(cells)):
            found.append(place)
    return found


def _is_rating(cell: str) -> bool:
    return is_number(cell) or are_answers([cell])


def _header_and_body(
    rows: list[Row], names: set[str], least: int, origin: str, unit: str
) -> tuple[list[str] | None, list[Row]]:
    """Return the header, if there is one, and the rows below it and below any titles."""
    numeric = numeric_columns([row for row in rows if row.filled >= least and not is_comment(row)])

    def is_wide(row: Row) -> bool:
        return row.filled >= 2 and not is_comment(row)

    first_wide = next(filter(is_wide, rows), None)

    def evidence(row: Row, below: list[Row]) -> Role | None:
        over_numbers = [row.cells[column] for column in numeric]
        top = row is rows[0] or (row is first_wide and 2 * sum(map(is_wide, below)) > len(below))
        lone = least == 1 and top and not any(map(is_number, over_numbers))
        if lone and not names.isdisjoint(map(header_key, row.cells)):
            return Role.HEADER
        if _section_name(row) is not None:
            return Role.TITLE
        if (added := qualtrics_rows([other.cells for other in below[:2]])) and (
            2 * row.filled > below[added - 1].filled
        ):
            return Role.HEADER
        if not numeric and row is first_wide:
            others = list(filter(is_wide, below[:HEADER_WITHIN]))
            if _names_in_other_words(row, others):
                return Role.HEADER
        if row.filled < least or is_comment(row):
            return None
        if not numeric and row.filled >= 4:
            return Role.DATA  # "left right first second" may be a later question
        return Role.DATA_OR_TITLE if any(map(_SPOILT_NUMBER.search, over_numbers)) else None

    titles, header, body = find_header(
        rows, names, least=least, numeric=numeric, is_value=_is_rating, evidence=evidence
    )
    sections = [row for row in titles if _section_name(row) is not None]
    if header:
        return header.cells, body if numeric else sections + body
    while numeric and body and titles and _lacks_only_numbers(titles[-1], body[0], numeric):
        body = [titles.pop(), *body]
    # Titles are lone cells, and come before any section line.
    opened = sections[0].line if sections else math.inf
    doubtful = [
        row.line
        for row in titles
        if (row.filled > 1 or row.line > opened) and not is_comment(row) and row not in sections
    ]
    warn_left_out(origin, unit, doubtful, "taken for a title")
    return None, sections + body


def _lacks_only_numbers(row: Row, full: Row, numeric: list[int]) -> bool:
    """Tell whether a row is like a `full` one, but with no number given."""
    alike = (
        is_missing(cell) if place in numeric else bool(cell) == bool(full.cells[place])
        for place, cell in enumerate(row.cells)
    )
    return row.filled > 1 and not is_comment(row) and all(alike)


def _names_in_other_words(row: Row, below: list[Row]) -> bool:
    """Tell whether a row is like "country1 capital1 ..." or "country capital country capital"."""

    def repeats(cells: list[str]) -> bool:
        return len(cells) == 4 and cells[:2] == cells[2:] and cells[0] != cells[1]

    others = [other.cells for other in below]
    twice = repeats(row.cells) and bool(others) and not any(map(repeats, others))
    return twice or numbers_its_columns(row.cells, others)


@dataclass
class UserTable:
    origin: str
    header: list[str] | None
    rows: list[Row]
    sections: list[str]  # for each row, the last ": name" line above it
    delimiter: str = ""
    unit: str = "line"
    codes: Codes = field(default_factory=Codes)
    # How many "rows" and "ratings" were left out as missing. A copy of the table shares it.
    missing: Counter[str] = field(default_factory=Counter)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def width(self) -> int:
        return len(self.rows[0].cells)

    def where(self, row: int) -> str:
        return f"{self.origin}, {self.unit} {self.rows[row].line}"

    def label(self, column: int) -> str:
        named = self.header and self.header[column]
        return repr(named) if named else f"column {column + 1}"

    def find(self, *names: str) -> int | None:
        """Find the column with the first of these names that the header has."""
        keys = [header_key(name) for name in self.header or []]
        for key in map(header_key, names):
            if keys.count(key) > 1:
                raise InputError(
                    f"{self.origin} has two columns named {self.label(keys.index(key))}"
                )
            if key in keys:
                return keys.index(key)
        return None

    def numeric_columns(self) -> list[int]:
        return numeric_columns(self.rows)

    def counts_rows(self, column: int) -> bool:
        cells = self.cells(column)
        return any(cells == [str(first + row) for row in range(len(cells))] for first in (0, 1))

    def cells(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.rows]

    def texts(self, column: int) -> list[str]:
        cells = self.cells(column)
        if "" in cells:
            raise InputError(f"{self.where(cells.index(''))}: {self.label(column)} is empty")
        return cells

    def _numerals(self) -> Iterator[str]:
        for column in self.numeric_columns():
            yield from self.cells(column)

    def numbers(self, column: int, blanks: bool = False) -> NDArray[np.float64]:
        cells = self.cells(column)
        if are_answers(cells):
            cells = [ANSWERS.get(cell.lower(), cell) for cell in cells]
        values = np.array(parse_column(cells, self.where, self.delimiter == ";", self._numerals()))
        if not blanks and np.isnan(values).any():
            row = int(np.isnan(values).argmax())
            raise InputError(f"{self.where(row)}: {self.label(column)} has no number")
        return values

    def ratings(self, columns: Sequence[int]) -> NDArray[np.float64]:
        """Read columns that share a scale, a line for each, with NaN for a rating not given."""
        values = np.array([self.numbers(column, blanks=True) for column in columns])
        values = self.codes.blanked(values, self.origin)
        self.missing["ratings"] += int(np.isnan(values).sum())
        return values

    def blank_codes(self, columns: Sequence[int], answers: bool = True) -> None:
        """Empty the cells of these columns of words that hold a code for a missing answer."""
        for column in columns:
            if codes := self.codes.among_words(set(self.cells(column)), self.origin, answers):
                for row in self.rows:
                    if row.cells[column] in codes:
                        row.cells[column] = ""


def read_table(
    source: TableSource,
    *,
    names: Collection[str] = (),
    least: int = 2,
    encoding: str | None = None,
    sheet: str | None = None,
    missing: Missing = None,
) -> UserTable:
    """Read a table of at least `least` columns. `names` are words that its header may have."""
    codes = Codes.of(missing)
    return table_from(*source_cells(source, least, encoding, sheet, codes), names, least, codes)


def source_cells(
    source: TableSource, least: int, encoding: str | None, sheet: str | None, codes: Codes
) -> tuple[list[str] | None, Cells]:
    """Return a DataFrame's header, and the trimmed cells, without the named codes that are text."""
    if isinstance(source, pd.DataFrame):
        header, read = _frame_cells(source)
    elif isinstance(source, str | os.PathLike):
        header = None
        read = read_cells(source, least=least, encoding=encoding, sheet=sheet, padded=True)
    else:
        raise InputTypeError(
            f"a task, source or table must be a path or a DataFrame, not {described(source)}"
        )
    rows = [Row(line, list(map(trimmed, cells))) for line, cells in read.rows]
    if texts := {code.casefold() for code in codes.texts}:
        for row in rows:
            row.cells[:] = ["" if cell.casefold() in texts else cell for cell in row.cells]
    return header, read._replace(rows=rows)


def table_from(
    header: list[str] | None, read: Cells, names: Collection[str], least: int, codes: Codes
) -> UserTable:
    origin = read.origin
    unit = read.unit
    rows = list(map(_as_section, read.rows))
    rows = [row for row in rows if row.filled]
    width = len(header or ()) or max((row.width for row in rows), default=0)
    if width * len(rows) > MAX_CELLS:
        raise too_large(origin, f"{MAX_CELLS:,} cells")
    for row in rows:
        row.cells[:] = row.cells[:width] + [""] * (width - len(row.cells))
    if header is None:
        header, rows = _header_and_body(rows, set(map(header_key, names)), least, origin, unit)
    if header:
        rows = without_no_data(Row(0, header), rows, origin, unit)
    table = UserTable(origin, header, [], [], read.delimiter, unit, codes)
    _fill(table, rows, least)
    if not table.rows:
        raise InputError(f"{origin} has no rows of at least {least} columns")
    _settle_overlong_rows(table)
    return table


def _frame_cells(frame: pd.DataFrame) -> tuple[list[str] | None, Cells]:
    """Return the header, if the columns have names, and the rows, numbered by position."""
    named = any(isinstance(column, str) for column in frame.columns)
    if not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    rows = [
        Row(line, ["" if pd.isna(cell) is True else cell_text(cell) for cell in cells])
        for line, cells in enumerate(frame.itertuples(index=False, name=None))
    ]
    header = [trimmed(cell_text(column)) for column in frame.columns] if named else None
    return header, Cells("the DataFrame", "row", "", rows)


def _settle_overlong_rows(table: UserTable) -> None:
    """Explain or refuse cells past the header's last, which an unquoted comma may have shifted."""
    if not (header := table.header) or not any(header):
        return
    named = max(place for place, name in enumerate(header) if name) + 1
    overlong = [place for place, row in enumerate(table.rows) if any(row.cells[named:])]
    first = table.cells(0)
    numbered = all(map(str.isdecimal, first)) and len(set(first)) == len(first)
    if table.width == named + 1 and len(overlong) == len(table) and numbered:
        last_is_text = 2 * sum(map(is_number, table.cells(named - 1))) < len(table)
        if last_is_text or header_key(header[0]) not in ("", "id", "no", "nr", "index", "row"):
            table.header = ["", *header[:named]]  # R gives its row names no cell
            return
    if table.delimiter not in (",", " "):
        return
    points = any("." in cell and is_number(cell) for row in table.rows[:200] for cell in row.cells)
    listing = header[named - 1].lower().endswith(("s", "..", "\u2026"))
    usual = 2 * len(overlong) > len(table)
    ragged = (listing or usual) and (points or table.delimiter == " ")
    for place in overlong:
        cells = table.rows[place].cells
        last = cells[named - 1]
        tail = cells[named - 1 :]
        if ragged and all(is_number(cell) or is_missing(cell) for cell in tail):
            continue  # each rater's score, under one name
        if last and not is_number(last) and any(map(is_number, cells[2:named])):
            continue  # a remark, after the rating
        raise InputError(
            f"{table.where(place)} has more cells than the header. Put quotes around a "
            f"cell that holds {table.delimiter!r}, or save the table with tabs"
        )


def _fill(table: UserTable, rows: list[Row], least: int) -> None:
    """Take the body's rows, passing over section lines and comments."""
    section = ""
    stray = []
    comments = []
    for row in rows:
        if (name := _section_name(row)) is not None:
            section = name
        elif is_comment(row):
            # With as many cells as a row of data, it might be one.
            comments += [row.line] * (row.filled >= least and table.delimiter != " ")
        elif row.filled < min(2, least):
            stray.append(row.line)
        else:
            table.rows.append(row)
            table.sections.append(section)
    if table.rows:
        warn_left_out(table.origin, table.unit, stray, "with only one cell")
        warn_left_out(table.origin, table.unit, comments, 'taken for a comment by its "# "')


def complete_rows(table: UserTable, words: list[int], given: Any = True) -> list[int]:
    """Return the rows that have all their words, and a value where `given` says so."""
    whole = np.array([all(row.cells[column] for column in words) for row in table.rows]) & given
    if not whole.any():
        raise InputError(f"{table.origin} has no complete rows")
    for place in np.flatnonzero(whole).tolist():
        if any("\n" in table.rows[place].cells[column] for column in words):
            raise InputError(f"{table.where(place)}: a word runs over several lines; check quotes")
    lines = [table.rows[place].line for place in np.flatnonzero(~whole)]
    table.missing["rows"] += len(lines)
    warn_left_out(table.origin, table.unit, lines, "for a missing word or value")
    return list(map(int, np.flatnonzero(whole)))


def table_of(
    source: TableSource, argument: str, names: list[str], encoding: str | None
) -> UserTable:
    """Read one of a diagnostic's tables, and name its argument in any error."""
    try:
        return read_table(source, names=names, encoding=encoding)
    except FastsimError as error:
        raise type(error)(f"{argument}: {error}") from error


def named_column(table: UserTable, names: Sequence[str]) -> int:
    if (column := table.find(*names)) is None:
        first = " | ".join(filter(None, table.header or table.rows[0].cells))
        raise InputError(
            f"{table.origin} needs a header with a column named {names[0]} (or "
            f"{', '.join(names[1:])}); it starts with: {first[:200]}"
        )
    return column


def refuse_repeats(table: UserTable, column: int, what: str) -> None:
    seen = set()
    for row, cell in enumerate(table.cells(column)):
        if cell in seen:
            raise InputError(f"{table.where(row)}: the {what} {cell!r} is listed a second time")
        seen.add(cell)
