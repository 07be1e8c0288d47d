"""The cells of a small table that is read whole: delimited text or a workbook."""

import itertools
import re
import unicodedata
import warnings
import zipfile
import zlib
from contextlib import ExitStack
from typing import Any, BinaryIO, NamedTuple

from fastsim_store.errors import FastsimError, InputError, InputTypeError
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.text.cells import Row, choose_delimiter, split_rows
from fastsim_store.text.lines import MAX_CELLS, read_text, too_large
from fastsim_store.text.streams import Stream, open_path

Values = dict[int, tuple[Any, ...]]  # by row number, for the rows that hold anything

_MAX_XML_BYTES = 2**28
_MAX_ROWS = 2**20  # Excel's own limit
_DAMAGE = (
    *(OSError, EOFError, zipfile.BadZipFile, zlib.error),
    *(LookupError, ValueError, TypeError, SyntaxError, RuntimeError),
)

_PADDING = re.compile(r"^[\s\ufeff\u200b]+|[\s\ufeff\u200b]+$")


def _worksheet(file: BinaryIO, name: str, sheet: str | None, least: int) -> tuple[str, Values]:
    """Read the title and values of the named sheet, or of the one with `least` columns."""
    try:
        sheets = _sheets(file, name, sheet)
    except FastsimError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{name} cannot be read as an Excel workbook: {error}") from error
    widths = {
        title: max((len(row) - row.count(None) for row in rows.values()), default=0)
        for title, rows in sheets.items()
    }
    needed = max(1, min(least, max(widths.values(), default=0)))
    tables = [title for title, width in widths.items() if width >= needed]
    if len(tables) > 1:
        raise InputError(
            f"{name} has tables on several sheets ({', '.join(tables)}): name one (--sheet), or "
            "save it in a workbook of its own"
        )
    return (tables[0], sheets[tables[0]]) if tables else ("", {})


def _sheets(file: BinaryIO, name: str, sheet: str | None) -> dict[str, Values]:
    import openpyxl

    parts = zipfile.ZipFile(file).infolist()
    if sum(part.file_size for part in parts if part.filename.endswith(".xml")) > _MAX_XML_BYTES:
        raise too_large(name, f"{_MAX_XML_BYTES >> 20} MiB of unpacked cells")
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        if sheet is not None and sheet not in book.sheetnames:
            raise InputError(f"{name} has no sheet {sheet!r}; it has {', '.join(book.sheetnames)}")
        return {
            page.title: _values(page, name)
            for page in book.worksheets
            if page.title == sheet or (sheet is None and page.sheet_state == "visible")
        }


def _values(page: Any, name: str) -> Values:
    # Otherwise one formatted cell far away would pad every row out to it.
    page.reset_dimensions()
    rows = Values()
    width = 0
    for number, row in enumerate(itertools.islice(page.values, _MAX_ROWS + 1), 1):
        if number > _MAX_ROWS:
            raise too_large(name, f"{_MAX_ROWS:,} rows")
        if row.count(None) < len(row):
            end = max(place for place, value in enumerate(row, 1) if value is not None)
            rows[number] = tuple(row[:end])
            width = max(width, end)
            if len(rows) * width > MAX_CELLS:
                raise too_large(name, f"{MAX_CELLS:,} cells")
    return rows


class Cells(NamedTuple):
    origin: str
    unit: str  # what `Row.line` counts: "line" or "row"
    delimiter: str
    rows: list[Row]
    sheet: str | None = None
    values: list[tuple[Any, ...]] | None = None  # a workbook's rows, with their own types


def read_cells(
    source: PathLike,
    *,
    least: int = 2,
    encoding: str | None = None,
    sheet: str | None = None,
    padded: bool = False,
    blanks: bool = False,
) -> Cells:
    """Read the rows that hold anything, as typed, of a table of about `least` columns or more.

    With `padded`, there may be spaces outside a cell's quotes. `blanks` keeps the empty rows that
    lie between others.
    """
    with ExitStack() as files:
        stream = open_path(as_path(source, "the table"), files)
        if is_workbook(stream):
            return workbook_cells(stream, files, sheet, least, blanks)
        lines = read_text(stream, files, encoding).lines
    delimiter = choose_delimiter(lines, least) or ("\t" if least == 1 else " ")
    if delimiter == " ":
        lines = [re.sub(r"\s", " ", line.rstrip()) for line in lines]
    elif sum(line.count(delimiter) for line in lines) > MAX_CELLS:
        raise too_large(stream.name, f"{MAX_CELLS:,} cells")
    if padded:
        after_quote = re.compile(rf'" +(?={re.escape(delimiter)}|$)')
        lines = [after_quote.sub('"', line) if '" ' in line else line for line in lines]
    ended = (line + "\n" for line in lines)
    rows = list[Row]()
    count = 0
    for row in split_rows(ended, delimiter, stream.name, padded=padded, blanks=blanks):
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
    stream: Stream, files: ExitStack, sheet: str | None, least: int, blanks: bool
) -> Cells:
    if not isinstance(sheet, str | None):
        raise InputTypeError(f"sheet must be a sheet's name, not {sheet!r}")
    title, found = _worksheet(stream.on_disk(files, None)[0], stream.name, sheet, least)
    numbers = range(min(found), max(found) + 1) if blanks and found else found
    values = [found.get(number, ()) for number in numbers]
    rows = [Row(n, list(map(cell_text, row))) for n, row in zip(numbers, values, strict=True)]
    return Cells(stream.name, "row", "", rows, title, values)


def cell_text(value: object) -> str:
    if isinstance(value, list | tuple):
        return "/".join(map(cell_text, value))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value)


def trimmed(cell: str) -> str:
    return cell.strip() if cell.isascii() else unicodedata.normalize("NFC", _PADDING.sub("", cell))
