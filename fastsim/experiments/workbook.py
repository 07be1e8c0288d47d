"""Adding columns to a copy of a workbook.

Loading and saving it would lose the values of its formulas, its charts and its macros. So only one
sheet's rows are touched, and the ranges by which Excel sorts, filters and prints them.
"""

import itertools
import math
import posixpath
import re
import shutil
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.sax.saxutils import escape

from openpyxl.utils import get_column_letter
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import ARC_CONTENT_TYPES, XLSM, XLSX

from fastsim.experiments.workbook_xml import MOST_COLUMNS, Element, Part, cell_escaped
from fastsim_store.errors import InputError, warn_caller
from fastsim_store.support.display import printable
from fastsim_store.text.workbook import Area, linked, links_part

# Excel's own names for what is filtered and printed. A user's names feed formulas, and so stay.
_OWN_NAME = re.compile(r"_xlnm\.(_FilterDatabase|Print_Area)|Z_.*\.wvu\.(FilterData|PrintArea)")
_NAMED_RANGE = re.compile(rb"(?<=!)(\$[A-Z]+(?:\$\d+)?:\$)[A-Z]+((?:\$\d+)?)(?=,|$)")


class Columns(NamedTuple):
    """What is added to a sheet."""

    sheet: str
    header: Sequence[Any]  # the values that the header's row has already
    chosen: Sequence[int]  # the columns of words, from 0
    rows: Mapping[int, Sequence[Any]]  # the new cells by row number, with the header's first


def copy_with_columns(source: Path, target: Path, kind: str, added: Columns) -> None:
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
        copy = _Copy(old, source, added)
        copy.add_columns()
        dropped = copy.save_as(kind)
        for name in dict.fromkeys(old.namelist()):
            if name in copy.parts:
                new.writestr(name, copy.parts[name].edited())
            elif name not in dropped:
                with old.open(name) as part, new.open(name, "w") as same:
                    shutil.copyfileobj(part, same)


def _area(element: Element) -> Area:
    return Area.of(element.attributes["ref"])


def _reference(area: Area) -> str:
    return f"{get_column_letter(area.left)}{area.top}:{get_column_letter(area.right)}{area.bottom}"


def _overlap(one: Area, other: Area) -> bool:
    across = one.left <= other.right and other.left <= one.right
    return across and one.top <= other.bottom and other.top <= one.bottom


class _Copy:
    def __init__(self, book: zipfile.ZipFile, source: Path, added: Columns) -> None:
        self.book = book
        self.source = source
        self.added = added
        self.parts: dict[str, Part] = {}
        (self.main,) = linked(book, "", "officeDocument").values()
        sheets = [sheet.attributes for sheet in self._part(self.main).find("sheet")]
        self.place = [sheet["name"] for sheet in sheets].index(added.sheet)
        link = next(value for key, value in sheets[self.place].items() if key.endswith(":id"))
        name = linked(book, self.main, "worksheet")[link]
        self.sheet = self._part(name)
        tables = map(self._part, linked(book, name, "table").values())
        self.tables = {table: _area(table.find("table")[0]) for table in tables}
        self.merged = list(map(_area, self.sheet.find("mergeCell")))
        self.trials = Area(1, min(added.rows), MOST_COLUMNS, max(added.rows))
        self.names = added.rows[self.trials.top]
        self.start = self._last_column()  # the new ones follow it
        self.stop = self.start + len(self.names)
        if self.stop > MOST_COLUMNS:
            raise self._refusal("has no room for more columns", "Delete some")

    def _part(self, name: str) -> Part:
        if name not in self.parts:
            xml = self.book.read(name)
            if b"\0" in xml[:4]:
                raise self._refusal("is written in UTF-16", "Save it again in Excel")
            self.parts[name] = Part(xml)
        return self.parts[name]

    def _refusal(self, cause: str, remedy: str) -> InputError:
        where = f"{self.source}, sheet {self.added.sheet!r},"
        return InputError(f"{where} {cause}. {remedy}, or save the result as CSV")

    def _has_trials(self, area: Area) -> bool:
        words = any(area.left <= column + 1 <= area.right for column in self.added.chosen)
        return words and _overlap(area, self.trials)

    def _last_column(self) -> int:
        """Find the sheet's last or, as a range that sorts is unbroken, the last beside that."""
        taken = set[int]()
        for number in self.added.rows.keys() & self.sheet.rows.keys():
            taken.update(self.sheet.rows[number].filled)
        for area in (*self.merged, *self.tables.values()):
            if _overlap(area, self.trials):
                taken.update(range(area.left, area.right + 1))
        filters = [_area(one) for one in self.sheet.find("autoFilter") if "ref" in one.attributes]
        sorting = list(filter(self._has_trials, [*filters, *self.tables.values()]))
        if not sorting:
            return max(taken)
        edge = max(max(self.added.chosen) + 1, *(area.right for area in sorting))
        edge = max(column for column in taken if column <= edge)
        while edge + 1 in taken:
            edge += 1
        if beside := taken.intersection(range(edge + 1, edge + 1 + len(self.names))):
            raise self._refusal(
                f"has cells in column {get_column_letter(min(beside))}, where the new columns must "
                f"go to be sorted with {_reference(sorting[0])}",
                f"Leave {len(self.names)} columns free after {get_column_letter(edge)}",
            )
        return edge

    def add_columns(self) -> None:
        cells = {n: dict(enumerate(row, self.start + 1)) for n, row in self.added.rows.items()}
        for table, area in self.tables.items():
            if self._has_trials(area):
                self._widen_table(table, area, cells)
        for number, values in cells.items():
            if (row := self.sheet.rows.get(number)) and row.cells:
                self._write_row(row, number, values)
        self._widen(self.sheet, "dimension", "autoFilter", "sortState")
        self._widen_names()
        self._show_columns()

    def _write_row(self, row: Element, number: int, values: Mapping[int, Any]) -> None:
        """Put cells into a row, in place of any empty ones."""
        spans = itertools.pairwise([*row.cells.values(), row.end])
        cells = {c: self.sheet.xml[a:b] for c, (a, b) in zip(row.cells, spans, strict=True)}
        for column, value in values.items():
            cells[column] = _cell(
                row.prefix, f"{get_column_letter(column)}{number}", value
            ).encode()
        opening = row.tag(">", spans=None).encode()  # a hint at its extent
        self.sheet.replace(
            row.start, row.end, opening + b"".join(map(cells.__getitem__, sorted(cells)))
        )

    def _widen(self, part: Part, *names: str) -> None:
        for element in part.find(*names):
            if "ref" in element.attributes and element.attributes.get("columnSort") != "1":
                area = _area(element)
                if area.right < self.stop and self._has_trials(area):
                    part.set(element, ref=_reference(area._replace(right=self.stop)))

    def _widen_table(self, table: Part, area: Area, cells: dict[int, dict[int, Any]]) -> None:
        """List the new columns in a table, each under the very text of its header's cell."""
        facts = table.find("table")[0].attributes
        which = f"has a table at {_reference(area)}"
        if facts.get("tableType", "worksheet") != "worksheet":
            raise self._refusal(f"{which} that a query fills", "Unlink it (Table Design, Unlink)")
        gained = area._replace(left=area.right + 1, right=self.stop)
        for other in (*self.merged, *self.tables.values()):
            if _overlap(gained, other):
                raise self._refusal(
                    f"{which} that cannot grow over {_reference(other)}", "Move that"
                )
        columns = table.find("tableColumn")
        between = range(area.right + 1, self.start + 1)
        header = dict(enumerate(self.added.header, 1)) if area.top == self.trials.top else {}
        names = {column: header.get(column) or f"Column {column}" for column in between}
        names |= {column: printable(name) for column, name in enumerate(self.names, self.start + 1)}
        every = [*(unescape(column.attributes["name"]) for column in columns), *names.values()]
        unnamed = [column for column in between if not header.get(column)]
        top = self.sheet.rows.get(area.top)
        distinct = {name.casefold() for name in every if isinstance(name, str)}
        if len(distinct) < len(every) or (top and set(unnamed).intersection(top.filled)):
            raise self._refusal(which, "Give each column beside it a name of its own")
        if facts.get("headerRowCount") != "0":
            written = [*unnamed, *range(self.start + 1, self.stop + 1)]
            cells[area.top] = {column: names[column] for column in written}
        if facts.get("totalsRowCount", "0") != "0":
            cells.pop(area.bottom, None)
        (listed,) = table.find("tableColumns")
        first = 1 + max(int(column.attributes["id"]) for column in columns)
        blank = Element(listed.prefix, "tableColumn", {}, 0)
        tags = (
            blank.tag("/>", id=number, name=cell_escaped(name).replace("\n", "_x000a_"))
            for number, name in enumerate(names.values(), first)
        )
        table.replace(listed.end, listed.end, "".join(tags))
        table.set(listed, count=len(every))
        self._widen(table, "table", "autoFilter", "sortState")

    def _widen_names(self) -> None:
        def widened(found: re.Match[bytes]) -> bytes:
            area = Area.of(found[0].decode())
            # A print area that leaves out some of the user's columns is meant to.
            least = self.start if "Print" in name else 0
            if least <= area.right < self.stop and self._has_trials(area):
                return found[1] + str(get_column_letter(self.stop)).encode() + found[2]
            return found[0]

        main = self._part(self.main)
        for element in main.find("definedName"):
            name = element.attributes["name"]
            if element.attributes.get("localSheetId") == str(self.place) and _OWN_NAME.match(name):
                start = main.inside(element)
                main.replace(
                    start, element.end, _NAMED_RANGE.sub(widened, main.xml[start : element.end])
                )

    def _show_columns(self) -> None:
        """Unhide the new columns, as some sheets hide all after their last."""
        for columns in self.sheet.find("col"):
            first = int(columns.attributes["min"])
            last = int(columns.attributes["max"])
            hidden = columns.attributes.get("hidden") in ("1", "true")
            if hidden and first <= self.stop and last > self.start:
                before = columns.tag("/>", max=self.start) if first <= self.start else ""
                after = columns.tag("/>", min=self.stop + 1) if last > self.stop else ""
                self.sheet.remove(columns)
                self.sheet.replace(columns.start, columns.start, before + after)

    def save_as(self, kind: str) -> set[str]:
        """Declare the kind, since Excel refuses a wrong one. Return the parts to leave out."""
        macros = (
            [] if kind == ".xlsm" else list(linked(self.book, self.main, "vbaProject").values())
        )
        stems = tuple(posixpath.splitext(part)[0] for part in macros)  # its signatures share one
        dropped = {name for name in self.book.namelist() if name.startswith(stems)}
        dropped.update(map(links_part, macros))
        types = self._part(ARC_CONTENT_TYPES)
        for entry in types.find("Override", "Default"):
            name = entry.attributes.get("PartName", "")[1:]
            if name == self.main:
                types.set(entry, ContentType=XLSM if kind == ".xlsm" else XLSX)
            elif name in dropped or (macros and "vbaProject" in entry.attributes["ContentType"]):
                types.remove(entry)
        if macros:
            warn_caller(
                f"an .xlsx file cannot hold the macros of {self.source}; an .xlsm keeps them"
            )
            links = self._part(links_part(self.main))
            for link in links.find("Relationship"):
                if link.attributes["Type"].endswith("/vbaProject"):
                    links.remove(link)
        return dropped


def _cell(x: str, place: str, value: Any) -> str:
    if value is None:
        return f'<{x}c r="{place}"/>'
    if isinstance(value, str) or not math.isfinite(value):
        text = f'<{x}t xml:space="preserve">{escape(cell_escaped(printable(str(value))))}</{x}t>'
        return f'<{x}c r="{place}" t="inlineStr"><{x}is>{text}</{x}is></{x}c>'
    return f'<{x}c r="{place}"><{x}v>{value}</{x}v></{x}c>'
