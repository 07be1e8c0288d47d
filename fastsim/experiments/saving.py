"""Writing a table as CSV, TSV or XLSX, new or with columns added, and with text kept as text."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import orjson
import pandas as pd

from fastsim.experiments.sheet import Sheet
from fastsim.tables import csv_cell, csv_fields, write_csv
from fastsim_store.errors import InputError, warn_caller
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.support.threads import slices
from fastsim_store.text.lines import read_text
from fastsim_store.text.sheets import Cells, no_value
from fastsim_store.text.streams import open_path
from fastsim_store.write.atomic import atomic_target

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}

_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_ROWS_AT_ONCE = 2**14


@contextmanager
def table_target(
    target: PathLike, overwrite: bool, *inputs: object, copied: object = None
) -> Iterator[tuple[Path, str]]:
    """Yield a temporary file and its kind. Enter it before the work, so a refusal comes early."""
    path = as_path(target, "the output")
    kind = path.suffix.lower()
    # Only a copy of a workbook can have macros.
    macros = isinstance(copied, str | os.PathLike) and Path(copied).suffix.lower() == ".xlsm"
    if kind not in (*_DELIMITERS, ".xlsx") and not (kind == ".xlsm" and macros):
        raise InputError(
            f"cannot write {path}: an output file's name must end in .csv, .tsv or .xlsx"
        )
    with atomic_target(path, overwrite, *inputs) as temporary:
        yield temporary, kind


def write_frames(path: Path, kind: str, frames: dict[str, pd.DataFrame]) -> None:
    """Write tables by name. A workbook gets a sheet for each, and a text file the first."""
    _write_records(path, kind, {name: records(frame) for name, frame in frames.items()}, True)


def records(frame: pd.DataFrame) -> Iterator[Sequence[Any]]:
    """Yield the header and rows, as plain values, with None for a gap."""
    columns = (frame.iloc[:, place] for place in range(frame.shape[1]))
    values = [column.astype(object).where(column.notna(), None).tolist() for column in columns]
    return itertools.chain([list(frame.columns)], zip(*values, strict=True))


def _write_records(
    path: Path, kind: str, sheets: dict[str, Iterable[Sequence[Any]]], guard: bool
) -> None:
    """Write sheets of records. Without `guard`, cells of CSV or TSV are written as they are."""
    if kind == ".xlsx":
        from fastsim.experiments.new_workbook import write_workbook

        return write_workbook(path, sheets)
    first = next(iter(sheets.values()))
    lines = (map(csv_cell, record) if guard else record for record in first)
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        write_csv(file, lines, _DELIMITERS[kind])


def write_extended(path: Path, kind: str, sheet: Sheet, added: pd.DataFrame) -> None:
    """Write a sheet with added columns. In its own format, all that was there is copied."""
    if sheet.path is None or sheet.cells is None:
        frame = pd.concat([sheet.frame.reset_index(drop=True), added], axis=1)
        frame.index = sheet.frame.index
        if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
            frame = frame.reset_index(allow_duplicates=True)
        return write_frames(path, kind, {"Sheet1": frame})
    cells = sheet.cells
    if cells.sheet and kind not in _DELIMITERS:
        from fastsim.experiments.workbook import Columns, copy_with_columns

        lines = (row.line for row in cells.rows[sheet.header :])
        rows = dict(zip(lines, records(added), strict=True))
        header = (cells.values or [])[sheet.header]
        copy_with_columns(sheet.path, path, kind, Columns(cells.sheet, header, sheet.chosen, rows))
    elif kind == ".xlsm":
        raise InputError(f"{sheet.path} is not a workbook: save the result as .xlsx or CSV")
    elif (
        cells.sheet
        or kind == ".xlsx"
        or kind != sheet.path.suffix.lower()
        or cells.delimiter == " "
    ):
        _convert(path, kind, sheet, cells, added)
    else:
        _extend_text(sheet.path, path, sheet, cells, added)


def _convert(path: Path, kind: str, sheet: Sheet, cells: Cells, added: pd.DataFrame) -> None:
    """Write a file's cells, and the added ones, in another format."""
    if cells.unsaved:
        warn_caller(f"some cells are left empty. {no_value(cells, cells.unsaved)}")
    width = sheet.frame.shape[1]
    typed: Sequence[Sequence[Any]] = [row.cells for row in cells.rows]
    typed = cells.values or typed
    own = [[*row, *[None] * width][:width] for row in typed[sheet.header :]]
    more = records(added)
    if kind == ".xlsx":
        from fastsim.experiments.new_workbook import find_numbers

        find_numbers(own[1:], set(range(width)) - set(sheet.chosen), cells.delimiter)
    elif not cells.values:  # a text file's own cells stay unmarked
        more = (tuple(map(csv_cell, record)) for record in more)
    body = ([*old, *new] for old, new in zip(own, more, strict=True))
    every = itertools.chain(typed[: sheet.header], body)
    _write_records(path, kind, {"Sheet1": every}, bool(cells.values))


def _extend_text(source: Path, path: Path, sheet: Sheet, cells: Cells, added: pd.DataFrame) -> None:
    mark = cells.delimiter
    width = sheet.frame.shape[1]
    rows = cells.rows[sheet.header :]
    with ExitStack() as files:
        lines, marked, ending = read_text(open_path(source, files), files, sheet.encoding)
    sample = (cell for row in rows[:1000] for cell in row.cells)
    point = "," if mark != "," and any(map(_DECIMAL_COMMA.fullmatch, sample)) else "."
    # Without a byte-order mark, Excel takes UTF-8 for its local code page.
    encoding = "utf-8-sig" if marked or sheet.encoding else "utf-8"
    done = rows[0].line - 1
    with path.open("w", encoding=encoding, newline="") as file:
        file.writelines(line + ending for line in lines[:done])
        for (start, own), more in zip(rows, _added_lines(added, mark, point), strict=True):
            text = lines[start - 1]
            done = start
            if '"' in text:  # a quoted cell may span lines
                done += "".join(own).count("\n")
                text = "\n".join(lines[start - 1 : done])
            file.write(f"{text}{mark * (1 + width - len(own))}{more}{ending}" if text else ending)
        file.write(ending.join(lines[done:]))


def _added_lines(added: pd.DataFrame, mark: str, point: str) -> Iterator[str]:
    """Spell the added cells a column at a time: several times quicker than the csv module."""
    yield mark.join(csv_fields(list(added.columns), mark))
    for part in slices(len(added), _ROWS_AT_ONCE):
        columns = []
        for _, column in added.iloc[part].items():
            if column.dtype == object:
                columns.append(csv_fields(column.tolist(), mark))
            else:
                numbers = column.to_numpy(object, na_value=None).tolist()
                listed = orjson.dumps(numbers).decode()[1:-1].replace("null", "")
                columns.append(listed.replace(",", " ").replace(".", point).split(" "))
        yield from map(mark.join, zip(*columns, strict=True))
