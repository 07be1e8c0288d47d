"""Editing a workbook's XML in place, so that every other byte stays as Excel wrote it."""

import re
from dataclasses import dataclass, field
from xml.parsers import expat
from xml.sax.saxutils import quoteattr

from openpyxl.utils import column_index_from_string

MOST_COLUMNS = 16_384
_TAG = re.compile(rb"""<(?:[^>"']|"[^"]*"|'[^']*')*>""")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LIKE_AN_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}[_\r])|\r")


def cell_escaped(text: str) -> str:
    """Escape text so that a cell is read back the same. What XML cannot hold is spelt out."""
    text = _NOT_XML.sub(lambda match: ascii(match[0])[1:-1].replace("udc", "x"), text)
    return _LIKE_AN_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


@dataclass
class Element:
    prefix: str  # with its colon
    name: str
    attributes: dict[str, str]
    start: int
    end: int = 0  # where its closing tag starts, if it has one
    # Of a row: each cell's offset by its column, from 1, and the columns that hold anything.
    cells: dict[int, int] = field(default_factory=dict)
    filled: list[int] = field(default_factory=list)

    def tag(self, ending: str, **changed: object) -> str:
        attributes = {**self.attributes, **changed}.items()
        listed = (
            f" {key}={quoteattr(str(value))}" for key, value in attributes if value is not None
        )
        return f"<{self.prefix}{self.name}{''.join(listed)}{ending}"


class Part:
    """One XML file of a workbook, and the edits that are to be made to it."""

    def __init__(self, xml: bytes) -> None:
        self.xml = xml
        self.rows: dict[int, Element] = {}
        self._others: list[Element] = []
        self._edits: list[tuple[int, int, bytes]] = []
        self._open: list[Element | None] = []  # None within a row
        self._row: Element | None = None
        self._number = 0
        self._column = 0
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._opened
        self._parser.EndElementHandler = self._closed
        self._parser.Parse(xml, True)

    def _opened(self, tag: str, attributes: dict[str, str]) -> None:
        prefix, colon, name = tag.rpartition(":")
        offset = self._parser.CurrentByteIndex
        if self._row is not None:
            self._open.append(None)
            if name == "c":
                letters = attributes.get("r", "").rstrip("0123456789")
                self._column = column_index_from_string(letters) if letters else self._column + 1
                self._row.cells[self._column] = offset
            elif name in ("f", "v", "is"):
                self._row.filled.append(self._column)
            return
        element = Element(prefix + colon, name, attributes, offset)
        if name == "row" and (parent := self._open[-1]) and parent.name == "sheetData":
            self._number = int(float(attributes.get("r", self._number + 1)))
            self._column = 0
            self._row = element
            self.rows[self._number] = element
        else:
            self._others.append(element)
        self._open.append(element)

    def _closed(self, tag: str) -> None:
        if element := self._open.pop():
            element.end = self._parser.CurrentByteIndex
            self._row = None

    def find(self, *names: str) -> list[Element]:
        return [element for element in self._others if element.name in names]

    def inside(self, element: Element) -> int:
        """Find the offset at which its opening tag ends."""
        tag = _TAG.match(self.xml, element.start)
        assert tag
        return tag.end()

    def replace(self, start: int, stop: int, text: str | bytes) -> None:
        self._edits.append((start, stop, text.encode() if isinstance(text, str) else text))

    def set(self, element: Element, **attributes: object) -> None:
        """Change attributes, or with None remove them."""
        inside = self.inside(element)
        ending = "/>" if self.xml[inside - 2 : inside] == b"/>" else ">"
        self.replace(element.start, inside, element.tag(ending, **attributes))

    def remove(self, element: Element) -> None:
        stop = self.inside(element)
        if self.xml[stop - 2 : stop] != b"/>":
            stop = self.xml.index(b">", element.end) + 1
        self.replace(element.start, stop, "")

    def edited(self) -> bytes:
        pieces = []
        done = 0
        for start, stop, text in sorted(self._edits):
            pieces += [self.xml[done:start], text]
            done = stop
        return b"".join([*pieces, self.xml[done:]])
