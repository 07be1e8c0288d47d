"""Adding cells to a copy of a workbook.

Loading and saving it would lose the values of its formulas, its charts and its macros. So only one
sheet's XML is touched, at the ends of its rows.
"""

import posixpath
import re
import shutil
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat
from xml.sax.saxutils import escape

from openpyxl.utils import column_index_from_string, get_column_letter

from fastsim_store.errors import InputError
from fastsim_store.support.display import printable

_MOST_COLUMNS = 16_384
# Hints at the sheet's extent, which some readers trust.
_EXTENT = re.compile(rb'(<(?:\w+:)?dimension ref=")(?:([A-Z]+\d+):)?([A-Z]+)(\d+)"')
_SPANS = re.compile(rb' spans="[^"]*"')

Added = Mapping[int, Sequence[str | float | None]]  # by the sheet's row number


def copy_with_cells(source: Path, target: Path, sheet: str, start: int, added: Added) -> None:
    """`start` counts the columns that hold anything. Empty cells in the way are replaced."""
    stop = start + max(map(len, added.values()))
    if stop > _MOST_COLUMNS:
        raise InputError(f"{source} has no room for more columns; save the result as CSV")
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
        changed = _sheet_part(old, sheet)
        for name in dict.fromkeys(old.namelist()):
            with old.open(name) as part, new.open(name, "w") as copy:
                if name == changed:
                    copy.write(_extended(part.read(), start, stop, added))
                else:
                    shutil.copyfileobj(part, copy)


def _sheet_part(book: zipfile.ZipFile, title: str) -> str:
    def links(part: str) -> Iterator[tuple[dict[str, str], str]]:
        folder, name = posixpath.split(part)
        listed = book.read(posixpath.join(folder, "_rels", f"{name}.rels"))
        for link in ElementTree.fromstring(listed):
            path = posixpath.normpath(posixpath.join(folder, link.attrib["Target"]))
            yield link.attrib, path.lstrip("/")

    main = next(path for link, path in links("") if link["Type"].endswith("/officeDocument"))
    sheets = ElementTree.fromstring(book.read(main)).iterfind("{*}sheets/{*}sheet")
    sheet = next(sheet for sheet in sheets if sheet.get("name") == title)
    wanted = next(value for key, value in sheet.attrib.items() if key.endswith("}id"))
    return next(path for link, path in links(main) if link["Id"] == wanted)


class _Row:
    def __init__(self, number: int, start: int, prefix: str) -> None:
        self.number = number
        self.start = start
        self.prefix = prefix
        self.cells: list[tuple[int, int]] = []  # each one's column, from 1, and offset
        self.formulas = 0  # the last column that holds one
        self.end = 0  # of the cells


def _rows(xml: bytes) -> list[_Row]:
    rows: list[_Row] = []
    parser = expat.ParserCreate()
    inside = []

    def opened(name: str, attributes: dict[str, str]) -> None:
        prefix, colon, local = name.rpartition(":")
        inside.append(local)
        if local == "row" and inside[-2] == "sheetData":
            number = int(attributes.get("r", rows[-1].number + 1 if rows else 1))
            rows.append(_Row(number, parser.CurrentByteIndex, prefix + colon))
        elif local == "c" and inside[-2] == "row":
            cells = rows[-1].cells
            letters = attributes.get("r", "").rstrip("0123456789")
            following = cells[-1][0] + 1 if cells else 1
            column = column_index_from_string(letters) if letters else following
            cells.append((column, parser.CurrentByteIndex))
        elif local == "f" and inside[-2] == "c":
            rows[-1].formulas = rows[-1].cells[-1][0]

    def closed(name: str) -> None:
        if inside.pop() == "row" and inside[-1] == "sheetData":
            rows[-1].end = parser.CurrentByteIndex

    parser.StartElementHandler = opened
    parser.EndElementHandler = closed
    parser.Parse(xml, True)
    return rows


def _extended(xml: bytes, start: int, stop: int, added: Added) -> bytes:
    rows = _rows(xml)
    pieces = []
    done = 0
    # A formula that has never been worked out reads as empty, but must not be replaced.
    shift = max(0, max(row.formulas for row in rows) - start)
    start = start + shift
    stop = stop + shift
    for row in rows:
        if row.number in added and row.cells:
            before, after = (
                next((offset for column, offset in row.cells if column > edge), row.end)
                for edge in (start, stop)
            )
            first = row.cells[0][1]
            cells = "".join(_cells(row, start, added[row.number]))
            opening = _SPANS.sub(b"", xml[row.start : first])
            pieces += [xml[done : row.start], opening, xml[first:before], cells.encode()]
            done = after

    def widened(extent: re.Match[bytes]) -> bytes:
        last = get_column_letter(max(stop, column_index_from_string(extent[3].decode())))
        return b'%s%s:%s%s"' % (extent[1], extent[2] or b"A1", last.encode(), extent[4])

    return _EXTENT.sub(widened, b"".join([*pieces, xml[done:]]), count=1)


def _cells(row: _Row, start: int, values: Iterable[str | float | None]) -> Iterator[str]:
    x = row.prefix
    for column, value in enumerate(values, start + 1):
        cell = f'{x}c r="{get_column_letter(column)}{row.number}"'
        if isinstance(value, str):
            text = f'<{x}t xml:space="preserve">{escape(printable(value))}</{x}t>'
            yield f'<{cell} t="inlineStr"><{x}is>{text}</{x}is></{x}c>'
        elif value is not None:
            yield f"<{cell}><{x}v>{value!r}</{x}v></{x}c>"
