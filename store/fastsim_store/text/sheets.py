"""The cells of a small table that is read whole: delimited text or a workbook."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from fastsim_store.errors import InputError, InputTypeError
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.text.cells import Row, choose_delimiter, split_rows, without_fences
from fastsim_store.text.lines import MAX_CELLS, read_text, too_large
from fastsim_store.text.streams import Stream, open_path

_PADDING = re.compile(r"^[\s\ufeff\u200b]+|[\s\ufeff\u200b]+$")


class Cells(NamedTuple):
    origin: str
    unit: str  # what `Row.line` counts: "line" or "row"
    delimiter: str
    rows: list[Row]
    sheet: str | None = None
    values: list[tuple[Any, ...]] | None = None  # a workbook's rows, with their own types
    unsaved: Sequence[tuple[int, int]] = ()  # the row and column of each formula with no value


def read_cells(
    source: PathLike,
    *,
    least: int = 2,
    encoding: str | None = None,
    sheet: str | None = None,
    padded: bool = False,
    blanks: bool = False,
    unsaved: bool = False,
) -> Cells:
    """Read the rows that hold anything, as typed, of a table of about `least` columns or more.

    `padded` drops the spaces after a delimiter, which otherwise go only if some stand outside a
    cell's quotes. `blanks` keeps the empty rows that lie between others. With `unsaved`, a formula
    with no value is listed instead of refused.
    """
    with ExitStack() as files:
        stream = open_path(as_path(source, "the table"), files)
        if is_workbook(stream):
            return workbook_cells(stream, files, sheet, least, blanks, unsaved)
        lines = without_fences(read_text(stream, files, encoding).lines)
    delimiter = choose_delimiter(lines, least) or ("\t" if least == 1 else " ")
    if delimiter == " ":
        lines = [re.sub(r"\s", " ", line.rstrip()) for line in lines]
    elif sum(line.count(delimiter) for line in lines) > MAX_CELLS:
        raise too_large(stream.name, f"{MAX_CELLS:,} cells")
    text = "\n".join(lines)
    if "\n\ufeff" in text:  # files that were joined keep their byte-order marks
        lines = [line.removeprefix("\ufeff") for line in lines]
    if ' "' in text or '" ' in text:
        mark = re.escape(delimiter)
        outside = rf'(^|{mark}) +"[^"\n]*" *({mark}|$)|(^|{mark})"[^"\n]*" +({mark}|$)'
        padded = padded or bool(re.search(outside, text, re.MULTILINE))
    del text
    if padded:
        after_quote = re.compile(rf'" +(?={re.escape(delimiter)}|$)')
        lines = [after_quote.sub('"', line) if '" ' in line else line for line in lines]
    ended = (line + "\n" for line in lines)
    rows = list[Row]()
    count = 0
    for row in split_rows(ended, delimiter, stream.name, padded=padded, blanks=blanks, wary=True):
        if (count := count + len(row.cells)) > MAX_CELLS:
            raise too_large(stream.name, f"{MAX_CELLS:,} cells")
        if rows or row.width:
            rows.append(row)
    while rows and not rows[-1].width:
        rows.pop()
    return Cells(stream.name, "line", delimiter, rows)


def is_workbook(stream: Stream) -> bool:
    suffix = stream.path.suffix.lower() if stream.path else ""
    if suffix in (".xls", ".ods", ".numbers", ".xlsb"):
        raise InputError(f"{stream.name}: {suffix} files cannot be read; save it as .xlsx or CSV")
    return stream.head(4) == b"PK\x03\x04" or suffix in (".xlsx", ".xlsm")


def workbook_cells(
    stream: Stream,
    files: ExitStack,
    sheet: str | None,
    least: int,
    blanks: bool,
    unsaved: bool = False,
) -> Cells:
    from fastsim_store.text.workbook import read_page

    if not isinstance(sheet, str | None):
        raise InputTypeError(f"sheet must be a sheet's name, not {sheet!r}")
    title, found, formulas = read_page(stream.on_disk(files, None)[0], stream.name, sheet, least)
    numbers = range(min(found), max(found) + 1) if blanks and found else found
    values = [found.get(number, ()) for number in numbers]
    rows = [Row(n, list(map(cell_text, row))) for n, row in zip(numbers, values, strict=True)]
    cells = Cells(stream.name, "row", "", rows, title, values, formulas)
    if formulas and not (unsaved and rows):
        raise InputError(no_value(cells, formulas))
    return cells


def no_value(cells: Cells, formulas: Sequence[tuple[int, int]]) -> str:
    """Say which formulas have no value, and how to give them one."""
    from openpyxl.utils import get_column_letter

    row, column = formulas[0]
    more = f" (and {len(formulas) - 1:,} more)" * (len(formulas) > 1)
    return (
        f"{cells.origin}, sheet {cells.sheet!r}: cell {get_column_letter(column)}{row}{more} is a "
        "formula with no saved value. Open the workbook in Excel, and save it"
    )


def cell_text(value: object) -> str:
    if isinstance(value, list | tuple):
        return "/".join(map(cell_text, value))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value)


def trimmed(cell: str) -> str:
    return cell.strip() if cell.isascii() else unicodedata.normalize("NFC", _PADDING.sub("", cell))
