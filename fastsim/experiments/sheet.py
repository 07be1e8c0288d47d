"""A user's table with every cell as it was, and the columns that are to be scored."""

import gc
import itertools
import operator
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastsim.datasets.table import TableSource
from fastsim.engine.rowset import Rows
from fastsim.words.capitals import distinct_cells
from fastsim.words.texts import is_gap
from fastsim_store.errors import InputError, InputTypeError
from fastsim_store.support.display import quoted
from fastsim_store.text.cells import Row, warn_left_out
from fastsim_store.text.headers import (
    COMMON_PAIRS,
    HEADER_WITHIN,
    NO_DATA,
    PAIR_NAMES,
    Role,
    closing_summaries,
    find_header,
    header_key,
    name_like,
    no_data,
)
from fastsim_store.text.missing import Codes
from fastsim_store.text.sheets import Cells, cell_text, no_value, read_cells, trimmed

# Names; or None for a usual pair; or a function that picks names from a row that may be the header.
Columns = Sequence[Hashable] | Callable[[Sequence[Any]], Sequence[Hashable]] | None


class Answers(NamedTuple):
    """A sheet's columns of words, as `distinct_cells` gives them, and which rows are data."""

    texts: list[str]
    sides: Rows
    caseless: NDArray[np.bool_]
    is_data: NDArray[np.bool_]


@dataclass
class Sheet:
    frame: pd.DataFrame
    chosen: list[int]  # the places of the columns that were asked for
    path: Path | None = None
    encoding: str | None = None
    cells: Cells | None = None
    header: int = 0  # its place among the rows of `cells`; those above it are titles

    def texts(self, column: int) -> list[str]:
        values = self.frame.iloc[:, column]
        if set(map(type, listed := values.tolist())) <= {str}:
            return list(listed)
        return [
            "" if gap else str(value).lower() if type(value) is bool else cell_text(value)
            for value, gap in zip(listed, values.isna(), strict=True)
        ]

    def answers(self, codes: Codes, *, alike: bool = False) -> Answers:
        """Read the chosen columns. A code for a missing answer is empty, as is a row of no data.

        Columns that are `alike` are read as one.
        """
        columns = list(map(self.texts, self.chosen))
        joined = [list(itertools.chain(*columns))] if alike else columns
        texts, sides, caseless = distinct_cells(joined)
        sides = sides.reshape(len(columns), len(self.frame))
        words = np.array([*texts, ""], object)
        is_data = np.ones(len(self.frame), bool)
        others = self._no_data(texts, sides)
        is_data[others] = False
        sides[:, others] = len(texts)
        used = np.zeros(len(words), bool)
        labels = [quoted(str(self.frame.columns[column])) for column in self.chosen]
        origins = [f"{self.origin}, column {label}" for label in labels]
        parts = [(self.origin, sides)] if alike else zip(origins, sides, strict=True)
        for origin, side in parts:
            own = np.flatnonzero(np.bincount(side.reshape(-1)))
            if found := codes.among_words(words[own].tolist(), origin):
                side[np.isin(side, own[[word in found for word in words[own]]])] = len(texts)
            used[side] = True
        kept = words[used].tolist()
        return Answers(kept, (used.cumsum() - 1)[sides], np.append(caseless, False)[used], is_data)

    @property
    def origin(self) -> str:
        return self.cells.origin if self.cells else "the DataFrame"

    @property
    def unit(self) -> str:
        return self.cells.unit if self.cells else "row"

    def line(self, place: int) -> int:
        return self.cells.rows[self.header + 1 + place].line if self.cells else place

    def where(self, place: int) -> str:
        return f"{self.origin}, {self.unit} {self.line(place)}"

    def _no_data(self, texts: list[str], sides: Rows) -> list[int]:
        names = list(map(cell_text, self.frame.columns))
        like = name_like(names, texts)
        named = np.fromiter(map(like.__contains__, texts), bool, len(texts))
        suspects = np.asarray(named[sides].any(axis=0))
        if "" in texts:  # programs start their closing notes in the first column
            empty = np.flatnonzero(np.fromiter(map(operator.not_, texts), bool)[sides].all(axis=0))
            starts = list(map(str, self.frame.iloc[empty, 0]))
            suspects[empty] = list(map(name_like(names, starts).__contains__, starts))

        start = max(0, len(self.frame) - HEADER_WITHIN)
        closing = closing_summaries(self._rows(start, len(self.frame)), self.chosen)
        totals = [start + place for place in reversed(closing)]
        end = min(totals, default=len(self.frame))
        places = np.flatnonzero(suspects[:end]).tolist()
        repeats, added = no_data(
            names, lambda some: self._rows(some.start, min(some.stop, end)), places, self.where
        )
        added += totals
        warn_left_out(self.origin, self.unit, list(map(self.line, added)), NO_DATA)
        return repeats + added

    def _rows(self, start: int, stop: int) -> list[list[str]]:
        """The cells of some rows under the header, as text."""
        if self.cells:
            skipped = self.header + 1
            return [row.cells for row in self.cells.rows[skipped + start : skipped + stop]]
        values = self.frame.iloc[start:stop].to_numpy(object).tolist()
        return [["" if is_gap(value) else cell_text(value) for value in row] for row in values]


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the garbage collector, whose search of a sheet's many small lists doubles the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def column_names(given: Any, argument: str) -> list[Hashable] | None:
    """Read an argument that names columns: a list, one name, or names with commas between."""
    if given is None:
        return None
    names = given.split(",") if isinstance(given, str) else given
    names = list(names) if isinstance(names, Iterable) else [names]
    no_list = isinstance(given, Mapping | set | frozenset | bytes)
    if no_list or not all(isinstance(name, Hashable) for name in names):
        raise InputTypeError(
            f"{argument} must be a list of the names of columns, not {given!r:.80}"
        )
    return list(names)


def read_sheet(
    source: TableSource, columns: Columns, encoding: str | None, sheet: str | None
) -> Sheet:
    """Read a table whose header is the first row that has the `columns`."""
    if isinstance(source, pd.DataFrame):
        labels = list(source.columns)
        if not (chosen := _chosen(labels, columns, "the DataFrame")):
            raise _no_columns([labels], columns, "the DataFrame")
        return Sheet(source, chosen)
    if not isinstance(source, str | os.PathLike):
        raise InputTypeError(f"table must be a path or a DataFrame, not {type(source).__name__}")
    cells = read_cells(source, encoding=encoding, sheet=sheet, blanks=True, unsaved=True)
    top = cells.rows[:HEADER_WITHIN]

    def evidence(row: Row, below: list[Row]) -> Role:
        return Role.HEADER if _chosen(row.cells, columns, cells.origin) else Role.TITLE

    parts = find_header(top, evidence=evidence)
    if parts.header is None:
        error = _no_columns([row.cells for row in top], columns, cells.origin)
        raise InputError(f"{error}. {no_value(cells, cells.unsaved)}") if cells.unsaved else error
    header = len(parts.titles)
    names = parts.header.cells
    chosen = _chosen(names, columns, cells.origin)
    if words := [at for at in cells.unsaved if at[0] > parts.header.line and at[1] - 1 in chosen]:
        raise InputError(no_value(cells, words))
    body = cells.rows[header + 1 :]
    values = cells.values[header + 1 :] if cells.values else [row.cells for row in body]
    width = max(len(names), max(map(len, values), default=0))
    if cells.values:
        width = max(row.width for row in cells.rows[header:])
    elif width > len(names):
        _refuse_overlong(body, len(names), cells)
    filler = [None if cells.values else ""] * width
    whole = (row if len(row) == width else [*row, *filler][:width] for row in values)
    grid = np.fromiter(itertools.chain.from_iterable(whole), object, width * len(body))
    header_row = pd.Index([*names, *[""] * width][:width], dtype=object)
    frame = pd.DataFrame(grid.reshape(-1, width), columns=header_row, dtype=object, copy=False)
    if cells.values:
        frame = frame.infer_objects()
    return Sheet(frame, chosen, Path(source).expanduser(), encoding, cells, header)


def _refuse_overlong(body: list[Row], width: int, cells: Cells) -> None:
    """Refuse a row longer than the header, in which another cell may pass for the response."""
    for row in body:
        if len(row.cells) > width and row.width > width:
            raise InputError(
                f"{cells.origin}, line {row.line} has more cells than the header. Put quotes "
                f"around a cell that holds {cells.delimiter!r}, and name every column"
            )


def _chosen(names: Sequence[Any], columns: Columns, origin: str) -> list[int]:
    """Return the places of the `columns`, or else of a usual pair, if the names have them all."""
    columns = columns(names) if callable(columns) else columns
    # Responses are what a sheet is scored for. "left" and "right" may well be one of its rows.
    usual = [pair for pair in PAIR_NAMES if pair not in COMMON_PAIRS]
    usual.sort(key=lambda pair: "response" not in pair)
    for wanted in usual if columns is None else [columns]:
        places = [places_of(names, name) for name in wanted]
        if all(places):
            for name, found in zip(wanted, places, strict=True):
                if len(found) > 1:
                    raise InputError(f"{origin} has {len(found)} columns named {name!r}")
                if places.count(found) > 1:
                    raise InputError(f"the column {name!r} is named twice: give different columns")
            return [found[0] for found in places]
    return []


def _no_columns(rows: Sequence[Sequence[Any]], columns: Columns, origin: str) -> InputError:
    """Make the error that lists the names in the row that is most like a header."""

    def likeness(names: Sequence[Any]) -> tuple[int, int]:
        wanted = columns(names) if callable(columns) else columns
        known = sum(bool(places_of(names, name)) for name in wanted or ())
        return known, sum(name != "" for name in names)

    names = max(rows, key=likeness, default=[])
    listed = ", ".join(quoted(str(name)) for name in names[:30] if name != "") or "none"
    advice = ". Give such names as by=, order= and columns=" * callable(columns)
    columns = columns(names) if callable(columns) else columns
    if not columns:
        which = "two columns" if columns is None else "the answers' columns"
        return InputError(f"name {which} of {origin} with columns= (--columns). It has {listed}")
    missing = " or ".join(repr(name) for name in columns if not places_of(names, name))
    return InputError(f"{origin} has no column {missing}. It has {listed}{advice}")


def places_of(names: Sequence[Any], wanted: Hashable) -> list[int]:
    """Find the columns of a name: as typed, or else in any case, spacing and punctuation."""
    key = header_key(trimmed(str(wanted)))
    return [place for place, name in enumerate(names) if name == wanted] or [
        place for place, name in enumerate(names) if key and header_key(trimmed(str(name))) == key
    ]
