"""Writing a new workbook, in which numbers are numbers and text stays text."""

import datetime
import decimal
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl

from fastsim.experiments.workbook_xml import MOST_COLUMNS, cell_escaped
from fastsim_store.errors import InputError

_SHEET_ROWS = 1_048_576
_CELL_CHARACTERS = 32_767
_EXACT_BELOW = 10**15  # Excel keeps 15 digits
_FIRST_YEAR = 1900

# As programs write numbers. "+44" and "2E5" are more often labels.
_NUMBER = re.compile(r"-?([0-9]{1,15}|[0-9]*[.,][0-9]+([eE][+-]?[0-9]+)?|[0-9][eE][+-][0-9]+)")
_CODE = re.compile(r"0[0-9]+|[0-9]{16,}")  # which as a number would lose digits
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")


def write_workbook(path: Path, sheets: dict[str, Iterable[Sequence[Any]]]) -> None:
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, records in sheets.items():
        page = book.create_sheet(title)
        for number, record in enumerate(records, 1):
            for column, value in enumerate(map(_cell_value, record), 1):
                long = isinstance(value, str) and len(value) > _CELL_CHARACTERS
                if long or number > _SHEET_ROWS or column > MOST_COLUMNS:
                    raise InputError(f"row {number:,} does not fit in a workbook: save it as CSV")
                if value is not None and value != "":
                    cell = page.cell(number, column, value)
                    if isinstance(value, str):
                        cell.data_type = "s"  # or "=cup" would be a formula
    book.save(path)


def _cell_value(value: Any) -> Any:
    """Turn whatever Excel would change, or cannot hold, into text."""
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        zoned = getattr(value, "tzinfo", None) is not None
        fits = not zoned and getattr(value, "year", _FIRST_YEAR) >= _FIRST_YEAR
    elif isinstance(value, float):
        fits = math.isfinite(value)
    else:
        number = isinstance(value, int | decimal.Decimal)
        fits = value is None or (number and value == value and abs(value) < _EXACT_BELOW)
    return value if fits else cell_escaped(str(value))


def find_numbers(rows: Sequence[list[Any]], columns: Iterable[int], delimiter: str) -> None:
    """Replace a text file's cells that are plainly numbers. A column of codes stays text whole."""
    found = {}
    for column in columns:
        cells = {row[column].strip() for row in rows if row[column]}
        if not any(map(_CODE.fullmatch, cells)):
            found[column] = set(filter(_NUMBER.fullmatch, cells))
    # "1,250" and "1.250" could each be two numbers. The file's other numbers may settle it.
    clear = "".join(
        cell for some in found.values() for cell in some if not _THOUSANDS.fullmatch(cell)
    )
    marks = set(clear) & set(".,") or {"," if delimiter == ";" else "."}
    for column, cells in found.items():
        if any(marks != {cell[-4]} for cell in filter(_THOUSANDS.fullmatch, cells)):
            continue
        values = {cell: float(cell.replace(",", ".")) for cell in cells}
        for row in rows:
            value = values.get((row[column] or "").strip(), math.inf)
            if math.isfinite(value):
                row[column] = value
