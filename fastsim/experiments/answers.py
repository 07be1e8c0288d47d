"""Each participant's answers in order, from a sheet in long or wide form."""

import fnmatch
import itertools
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastsim.datasets.table import TableSource
from fastsim.engine.rowset import Rows
from fastsim.experiments.sheet import Sheet, column_names, places_of, read_sheet
from fastsim.words.texts import distinct_texts
from fastsim_store.errors import InputError, warn_caller
from fastsim_store.support.display import quoted
from fastsim_store.text.headers import header_key
from fastsim_store.text.missing import Codes, is_written_gap

# Usual names, as `header_key` spells them. The earlier wins.
_PEOPLE = ("participant", "participantid", "subject", "subjectid", "id", "responseid")
_ANSWERS = ("response", "answer", "word", "item", "text", "story")
_LISTS = {
    *("list", "listnum", "listnumber", "listid", "chain", "category", "session", "block", "wave"),
    *("seed", "cue", "prompt", "task", "condition"),
}
_NUMBERED = re.compile(r"(.*?)(\d+)")


class Participants(NamedTuple):
    names: pd.DataFrame  # a row for each, with the columns that tell them apart
    lists: list[list[str]]  # "" is a missing answer
    columns: list[str]  # that held the answers


@dataclass(frozen=True)
class Layout:
    """The columns that a caller named. None leaves them to their usual names."""

    by: list[Hashable] | None
    columns: list[Hashable] | None
    order: list[Hashable]

    @classmethod
    def of(cls, by: Any, columns: Any, order: Any) -> "Layout":
        layout = cls(
            column_names(by, "by"),
            column_names(columns, "columns"),
            column_names(order, "order") or [],
        )
        if layout.columns == []:
            raise InputError("columns is empty: name the column or columns that hold the answers")
        return layout

    def people(self, header: Sequence[Any]) -> list[Hashable]:
        if self.by is not None:
            return self.by
        return next(([name] for name in _PEOPLE if places_of(header, name)), [])

    def answers(self, header: Sequence[Any]) -> list[Hashable]:
        if self.columns is not None:
            return [each for name in self.columns for each in _matching(header, name)]
        series = _series(header)
        for name in _ANSWERS:
            if name in series or places_of(header, name):
                return series.get(name) or [name]
        return []

    def __call__(self, header: Sequence[Any]) -> list[Hashable]:
        answers = self.answers(header)
        return answers and [*self.people(header), *self.order, *answers]


def read_participants(
    table: TableSource, layout: Layout, codes: Codes, encoding: str | None, sheet: str | None
) -> Participants:
    """Gather the answers. One column of them is the long form, and several are the wide form."""
    given = read_sheet(table, layout, encoding, sheet)
    by = given.chosen[: len(layout.people(list(given.frame.columns)))]
    order = given.chosen[len(by) : len(by) + len(layout.order)]
    columns = given.chosen[len(by) + len(order) :]
    wide = len(columns) > 1
    if wide and order:
        raise InputError("order is for one column of answers. Several are read as they are named")
    texts, sides, _, is_data = replace(given, chosen=columns).answers(codes, alike=True)
    cells = np.array(texts, object)[sides.T]
    owners = np.zeros(len(cells), np.int64)
    nameless = np.ones(len(cells), bool)
    for column in by:
        labels, places = _labels(given, column)
        owners = pd.factorize(owners * len(labels) + places)[0]
        # NA may be somebody's initials, which the caller says by naming the codes.
        gaps = [not label or (codes.named is None and is_written_gap(label)) for label in labels]
        nameless &= np.array(gaps, bool)[places]
    answered = np.array(list(map(bool, map(str.strip, texts))), bool)[sides].any(axis=0)
    rows = np.flatnonzero(is_data & (answered | ~nameless | (not by)))
    if not len(rows):
        raise InputError(f"{given.origin} has no answers under its header")
    if by and not wide and nameless[rows].any():
        raise InputError(
            f"{given.where(rows[nameless[rows]][0])} has an answer but no {_shown(given, by)}. "
            "Fill that in on every row. If NA or the like is a name, give missing= (--missing)"
        )
    owners[nameless] = len(cells) + np.flatnonzero(nameless)
    # Numbered as they first appear among the rows of data.
    owners = pd.factorize(owners[rows])[0]
    firsts = rows[np.unique(owners, return_index=True)[1]]
    if wide and len(firsts) < len(rows):
        again = np.flatnonzero(firsts[owners] != rows)[0]
        raise InputError(
            f"{given.where(rows[again])} has the same {_shown(given, by)} as {given.unit} "
            f"{given.line(firsts[owners[again]])}. With several columns of answers, a row is one "
            "list: add to by= (--by) a column that tells the two apart, or remove one"
        )
    rows = rows[np.lexsort([*(_numbers(given, column, rows) for column in order[::-1]), owners])]
    _warn_of_lists(given, rows, np.sort(owners), by)
    answers = cells[rows].reshape(-1).tolist()
    edges = np.append(0, np.bincount(owners).cumsum() * len(columns)).tolist()
    names = given.frame.iloc[firsts, by].reset_index(drop=True)
    if not by:
        lines = list(map(given.line, firsts.tolist())) if given.cells else given.frame.index[firsts]
        names = pd.DataFrame({given.unit: list(lines)})
    lists = [answers[start:stop] for start, stop in itertools.pairwise(edges)]
    return Participants(names, lists, [str(given.frame.columns[column]) for column in columns])


def _series(header: Sequence[Any]) -> dict[str, list[Hashable]]:
    """The numbered columns, such as word.1 to word.10, by stem and in their numbers' order."""
    series = defaultdict(list)
    for name in header:
        if found := _NUMBERED.fullmatch(header_key(str(name))):
            series[found[1]].append((int(found[2]), name))
    return {
        stem: [name for _, name in sorted(some, key=lambda pair: pair[0])]
        for stem, some in series.items()
    }


def _matching(header: Sequence[Any], name: Hashable) -> list[Hashable]:
    """Spell out a name with a * in it. Any other stands for itself."""
    if not isinstance(name, str) or "*" not in name or name in header:
        return [name]
    pattern = re.sub(r"([?[])", r"[\1]", name.strip().casefold())
    found = [each for each in header if fnmatch.fnmatchcase(str(each).strip().casefold(), pattern)]
    whole = (series for series in _series(found).values() if len(series) == len(found))
    return next(whole, found or [name])


def _labels(sheet: Sheet, column: int) -> tuple[list[str], Rows]:
    """A column's distinct cells, as trimmed text, and each row's place among them."""
    values = sheet.frame.iloc[:, column]
    if values.dtype.kind == "i" and not values.hasnans:  # which are slow to spell one by one
        places, numbers = pd.factorize(values)
        return list(map(str, numbers.tolist())), places
    return distinct_texts(map(str.strip, sheet.texts(column)))


def _shown(sheet: Sheet, columns: list[int]) -> str:
    return " and ".join(quoted(str(sheet.frame.columns[column])) for column in columns)


def _numbers(sheet: Sheet, column: int, rows: Rows) -> Any:
    texts = np.array(sheet.texts(column), object)[rows]
    values = pd.to_numeric(pd.Series(texts).str.replace(",", "."), errors="coerce").to_numpy(float)
    for place in np.flatnonzero(np.isnan(values))[:1]:
        raise InputError(
            f"{sheet.where(rows[place])}: {_shown(sheet, [column])} orders the answers, and so "
            f"must be a number, not {quoted(texts[place])}"
        )
    return values


def _warn_of_lists(sheet: Sheet, rows: Rows, owners: Rows, by: list[int]) -> None:
    """Warn of a column such as `session` that divides a participant's answers into runs."""
    within = owners[1:] == owners[:-1]
    for column, name in enumerate(sheet.frame.columns if within.any() else ()):
        if column not in sheet.chosen and header_key(str(name)) in _LISTS:
            values = _labels(sheet, column)[1][rows]
            changes = np.flatnonzero(within & (values[1:] != values[:-1]))
            if 0 < 2 * len(changes) < np.count_nonzero(within):
                warn_caller(
                    f"{sheet.where(rows[changes[0] + 1])}: {_shown(sheet, [column])} changes "
                    f"within one {_shown(sheet, by)}, whose answers were all taken as one list. "
                    "If they are several, add that column to by= (--by)"
                )
