"""The values on a workbook's sheet, as Excel shows them."""

import io
import itertools
import posixpath
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple
from xml.etree import ElementTree

from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.utils import coordinate_to_tuple, range_boundaries
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import REL_NS, SHEET_MAIN_NS

from fastsim_store.errors import FastsimError, InputError
from fastsim_store.text.lines import MAX_CELLS, too_large

Values = dict[int, tuple[Any, ...]]  # by row number, for the rows that hold anything

_MAX_XML_BYTES = 2**28
_MAX_ROWS = 2**20  # Excel's own limit
_DAMAGE = (
    *(OSError, EOFError, zipfile.BadZipFile, zlib.error),
    *(LookupError, ValueError, TypeError, SyntaxError, RuntimeError, AttributeError),
)
_STRICT = b"http://purl.oclc.org/ooxml/"
_FORMULA_OR_MERGE = re.compile(rb"[<:](?:f|mergeCell)[\s/>]")
_MAIN = f"{{{SHEET_MAIN_NS}}}"


class Page(NamedTuple):
    title: str
    rows: Values
    unsaved: list[tuple[int, int]]  # the row and column, from 1, of formulas that have no value


class Area(NamedTuple):
    """A range of cells, counted from 1 and with both ends."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def of(cls, reference: str) -> "Area":
        left, top, right, bottom = range_boundaries(reference)  # "A:C" has no rows
        return cls(left or 1, top or 1, right or 2**14, bottom or _MAX_ROWS)


def read_page(file: BinaryIO, name: str, sheet: str | None, least: int) -> Page:
    """Read the named sheet, or the one with a table of `least` columns."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            return _page(_Reader(_usual_form(file, name)), name, sheet, least)
    except FastsimError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{name} cannot be read as an Excel workbook: {error}") from error


def linked(book: zipfile.ZipFile, part: str, kind: str) -> dict[str, str]:
    """List the parts of one kind that `part` refers to, by id. The root is called ""."""
    listed = links_part(part)
    links = ElementTree.fromstring(book.read(listed)) if listed in book.namelist() else ()
    folder = posixpath.join("/", posixpath.dirname(part))
    return {
        link.attrib["Id"]: posixpath.normpath(posixpath.join(folder, link.attrib["Target"]))[1:]
        for link in links
        if link.attrib["Type"].endswith(f"/{kind}")
    }


def links_part(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")


def _usual_form(file: BinaryIO, name: str) -> BinaryIO:
    """Check the file, and turn Strict Open XML, whose cells differ only in namespace, to usual."""
    file.seek(0)
    if file.read(4) == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{name} has a password, or is an old .xls file: save it as plain .xlsx")
    book = zipfile.ZipFile(file)
    parts = [part for part in book.infolist() if part.filename.endswith((".xml", ".rels"))]
    if sum(part.file_size for part in parts) > _MAX_XML_BYTES:
        raise too_large(name, f"{_MAX_XML_BYTES >> 20} MiB of unpacked cells")
    if _STRICT not in book.read(links_part("")):
        return file
    with zipfile.ZipFile(usual := io.BytesIO(), "w") as copy:
        for part in parts:
            xml = book.read(part).replace(_STRICT + b"spreadsheetml/main", SHEET_MAIN_NS.encode())
            xml = xml.replace(_STRICT + b"officeDocument/relationships", REL_NS.encode())
            copy.writestr(part.filename, xml)
    return usual


class _Reader(ExcelReader):  # type: ignore[misc]
    """Reads only what cells need: openpyxl stumbles on some charts, names and properties."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file, read_only=True, data_only=True, keep_links=False)
        self.read_manifest()
        self.read_workbook()
        main = self.parser.workbook_part_name
        # openpyxl's own reading of these cannot tell an escape from text that looks like one.
        for part in linked(self.archive, main, "sharedStrings").values():
            for node in _nodes(self.archive.read(part), "si"):
                self.shared_strings.append(Text.from_tree(node).content)
        self.parts = {sheet.name: link.target for sheet, link in self.parser.find_sheets()}
        for part in self.parts.values():
            self.archive.getinfo(part)  # or a lost sheet would be passed over for another
        apply_stylesheet(self.archive, self.wb)
        self.read_worksheets()
        settings = ElementTree.fromstring(self.archive.read(main)).find(f"{_MAIN}calcPr")
        self.stale = settings is not None and settings.get("fullCalcOnLoad") in ("1", "true")

    def read_chartsheet(self, sheet: Any, rel: Any) -> None:
        pass


def _nodes(xml: bytes, *names: str) -> Iterator[ElementTree.Element]:
    tags = {_MAIN + name for name in names}
    for _, node in ElementTree.iterparse(io.BytesIO(xml)):
        if node.tag in tags:
            yield node
            node.clear()


def _page(reader: _Reader, name: str, sheet: str | None, least: int) -> Page:
    titles = reader.wb.sheetnames
    if sheet is not None and sheet not in titles:
        raise InputError(f"{name} has no sheet {sheet!r}; it has {', '.join(titles)}")
    pages = [
        _as_shown(reader, page.title, _values(page, name))
        for page in reader.wb.worksheets
        if page.title == sheet or (sheet is None and page.sheet_state == "visible")
    ]
    widths = list(map(_width, pages))
    needed = max(1, min(least, max(widths, default=0)))
    tables = [page for page, width in zip(pages, widths, strict=True) if width >= needed]
    if len(tables) > 1:
        listed = ", ".join(page.title for page in tables)
        raise InputError(
            f"{name} has tables on several sheets ({listed}): name one (--sheet), or "
            "save it in a workbook of its own"
        )
    return tables[0] if tables else next((page for page in pages if page.unsaved), Page("", {}, []))


def _width(page: Page) -> int:
    return max((len(row) - row.count(None) for row in page.rows.values()), default=0)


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
            rows[number] = tuple(map(_unescaped, row[:end]))
            width = max(width, end)
            if len(rows) * width > MAX_CELLS:
                raise too_large(name, f"{MAX_CELLS:,} cells")
    return rows


def _unescaped(value: Any) -> Any:
    """Undo escapes such as `_x000D_`, a carriage return. An emoji may be written as two."""
    if not isinstance(value, str) or "_x" not in value:
        return value
    return unescape(value).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _as_shown(reader: _Reader, title: str, rows: Values) -> Page:
    """Add what openpyxl's values do not tell: formulas, merged cells and rows of totals."""
    part = reader.parts[title]
    xml = reader.archive.read(part)
    unsaved = []
    merged = []
    number = 0
    for node in _nodes(xml, "row", "mergeCell") if _FORMULA_OR_MERGE.search(xml) else ():
        if "ref" in node.attrib:
            merged.append(Area.of(node.attrib["ref"]))
        else:
            number = int(float(node.get("r", number + 1)))
            unsaved += [(number, column) for column in _unsaved_columns(node, reader.stale)]
    _fill_down(rows, merged)
    for number, column in unsaved:
        _put(rows, number, column, None)
    for name in linked(reader.archive, part, "table").values():
        table = ElementTree.fromstring(reader.archive.read(name))
        if table.get("totalsRowCount", "0") != "0":
            area = Area.of(table.attrib["ref"])
            totals = {(area.bottom, column) for column in range(area.left, area.right + 1)}
            unsaved = [cell for cell in unsaved if cell not in totals]
            for number, column in totals:
                _put(rows, number, column, None)
    return Page(title, rows, unsaved)


def _unsaved_columns(row: ElementTree.Element, stale: bool) -> Iterator[int]:
    """Find formulas saved with no value, or with 0 and a request to work them out on opening."""
    column = 0
    for cell in row:
        column = coordinate_to_tuple(cell.attrib["r"])[1] if "r" in cell.attrib else column + 1
        if cell.find(f"{_MAIN}f") is not None and cell.find(f"{_MAIN}is") is None:
            value = cell.findtext(f"{_MAIN}v")
            if (
                value is None
                or (value == "" and cell.get("t") != "str")
                or (value == "0" and stale)
            ):
                yield column


def _fill_down(rows: Values, merged: list[Area]) -> None:
    """Give a cell that is merged down several rows to each. A header of two rows stays."""
    headers = {area.top for area in merged if area.right > area.left}
    for area in merged:
        first = rows.get(area.top, ())
        if area.top not in headers and len(first) >= area.left:
            for number in range(area.top + 1, min(area.bottom, area.top + len(rows)) + 1):
                _put(rows, number, area.left, first[area.left - 1])


def _put(rows: Values, number: int, column: int, value: Any) -> None:
    """Change a cell of a row that holds anything."""
    if number in rows:
        row = [*rows[number], *[None] * (column - len(rows[number]))]
        row[column - 1] = value
        while row and row[-1] is None:
            row.pop()
        rows[number] = tuple(row)
        if not row:
            del rows[number]
