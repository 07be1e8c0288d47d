"""Writing a table as CSV, TSV or XLSX, new or with columns added, and with text kept as text."""

import datetime
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import orjson
import pandas as pd

from fastsim.experiments.sheet import Sheet
from fastsim.tables import csv_cell, csv_fields, write_csv
from fastsim_store.errors import InputError
from fastsim_store.support.display import printable
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.support.threads import slices
from fastsim_store.text.lines import read_text
from fastsim_store.text.sheets import Cells
from fastsim_store.text.streams import open_path
from fastsim_store.write.atomic import atomic_target

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
_SHEET_ROWS = 1_048_576
_CELL_CHARACTERS = 32_767
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")

_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_ROWS_AT_ONCE = 2**14


@contextmanager
def table_target(target: PathLike, overwrite: bool, *inputs: object) -> Iterator[tuple[Path, str]]:
    """Yield a temporary file and its kind. Enter it before the work, so a refusal comes early."""
    path = as_path(target, "the output")
    kind = path.suffix.lower()
    if kind not in (*_DELIMITERS, ".xlsx"):
        raise InputError(
            f"cannot write {path}: an output file's name must end in .csv, .tsv or .xlsx"
        )
    with atomic_target(path, overwrite, *inputs) as temporary:
        yield temporary, kind


def write_frames(path: Path, kind: str, frames: dict[str, pd.DataFrame]) -> None:
    """Write tables by name. A workbook gets a sheet for each, and a text file the first."""
    write_records(path, kind, {name: records(frame) for name, frame in frames.items()}, True)


def records(frame: pd.DataFrame) -> Iterator[Sequence[Any]]:
    """Yield the header and rows, as plain values, with None for a gap."""
    columns = (frame.iloc[:, place] for place in range(frame.shape[1]))
    values = [column.astype(object).where(column.notna(), None).tolist() for column in columns]
    return itertools.chain([list(frame.columns)], zip(*values, strict=True))


def write_records(
    path: Path, kind: str, sheets: dict[str, Iterable[Sequence[Any]]], guard: bool
) -> None:
    """Write sheets of records. Without `guard`, cells of CSV or TSV are written as they are."""
    if kind == ".xlsx":
        return _write_workbook(path, sheets)
    first = next(iter(sheets.values()))
    lines = (map(csv_cell, record) if guard else record for record in first)
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        write_csv(file, lines, _DELIMITERS[kind])


def _write_workbook(path: Path, sheets: dict[str, Iterable[Sequence[Any]]]) -> None:
    import openpyxl

    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, records in sheets.items():
        page = book.create_sheet(title)
        for number, record in enumerate(records, 1):
            for column, value in enumerate(map(_for_workbook, record), 1):
                if number > _SHEET_ROWS or (
                    isinstance(value, str) and len(value) > _CELL_CHARACTERS
                ):
                    raise InputError(f"row {number:,} does not fit in a workbook: save it as CSV")
                if value is not None and value != "":
                    cell = page.cell(number, column, value)
                    if isinstance(value, str):
                        cell.data_type = "s"  # or "=cup" would be a formula
    book.save(path)


def _for_workbook(value: Any) -> Any:
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        fits = getattr(value, "tzinfo", None) is None
    elif isinstance(value, float):
        fits = math.isfinite(value)
    else:
        fits = value is None or (isinstance(value, int) and abs(value) < 10**15)
    return value if fits else _NOT_XML.sub(lambda match: printable(match[0]), str(value))


def write_extended(path: Path, kind: str, sheet: Sheet, added: pd.DataFrame) -> None:
    """Write a sheet with added columns. In its own format, all that was there is copied."""
    if sheet.path is None or sheet.cells is None:
        frame = pd.concat([sheet.frame.reset_index(drop=True), added], axis=1)
        frame.index = sheet.frame.index
        if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
            frame = frame.reset_index(allow_duplicates=True)
        return write_frames(path, kind, {"Sheet1": frame})
    cells = sheet.cells
    width = sheet.frame.shape[1]
    same_kind = kind == sheet.path.suffix.lower() and (kind == ".xlsx") == bool(cells.sheet)
    if not same_kind or cells.delimiter == " ":
        typed: Sequence[Sequence[Any]] = [row.cells for row in cells.rows]
        typed = cells.values or typed
        own = ([*row, *[None] * width][:width] for row in typed[sheet.header :])
        more = records(added)
        if kind != ".xlsx" and not cells.values:  # a text file's own cells stay unmarked
            more = (tuple(map(csv_cell, record)) for record in more)
        body = ([*old, *new] for old, new in zip(own, more, strict=True))
        every = itertools.chain(typed[: sheet.header], body)
        write_records(path, kind, {cells.sheet or "Sheet1": every}, bool(cells.values))
    elif cells.sheet:
        from fastsim.experiments.workbook import copy_with_cells

        by_row = zip((row.line for row in cells.rows[sheet.header :]), records(added), strict=True)
        copy_with_cells(sheet.path, path, cells.sheet, width, dict(by_row))
    else:
        _extend_text(sheet.path, path, sheet, cells, added)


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
