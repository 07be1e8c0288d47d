"""Ways to write a word and its values on one line, without quotes."""

import csv
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError
from fastsim_store.sources.sample import is_vector, most_values, values_at_end
from fastsim_store.support.display import quoted
from fastsim_store.text.cells import usual
from fastsim_store.text.numbers import NUMBER, parse_listed, parse_spaced

Tidy = tuple[list[bytes], NDArray[np.float32] | None]

_GAP = re.compile(rb"\s*")
# No phrase ends so, as "web 2.0" and "route 66" do: it is a value too many.
_SURPLUS = re.compile(rb"[ \t](-\d*\.\d+|\d*\.\d{3,}|\d*\.\d+[ \t]+\d*\.\d+)(e[+-]?\d+)?$", re.I)
_OPENING = b" \t[({"
_CLOSING = b" \t\r\n])}"

# What follows the word, and what parts the values. Blanks for both need brackets.
_SEPARATOR_PAIRS = [
    (after, between)
    for between in (b",", b";", b"|", None)
    for after in (b"\t", b",", b";", b":", b"|", b"=", b" ")
    if after != between
]
_SAMPLE_LINES = 12
_NO_ROW = re.compile(rb"# +\D|[^\d]*$|.*[A-Za-z]\d*\s*$")  # a comment, title or header
_FRACTION = re.compile(rb"\d[.,]\d")
_DECIMAL_COMMAS = re.compile(rb"[\t;]-?\d+,\d+ +-?\d")


def wrong_width(where: str, dim: int, word: bytes | None, found: int) -> InputError:
    after = "" if word is None else f" after {quoted(word)}"
    return InputError(f"{where}: expected {dim:,} values{after}, but found {found:,}")


class Spaced(NamedTuple):
    """Lines whose last `dim` fields are the vector, with all that comes before as the word."""

    dim: int
    strict: bool = False  # whether a word may end in what could be one more value

    def tidy(self, lines: Sequence[bytes]) -> Tidy:
        """Parse usual lines in bulk. If it gives no vectors, the lines are left to `split`."""
        gap = b"\t" if b"\t" in lines[0].rstrip() else b" "
        parts = [line.partition(gap) for line in lines]
        words = [part[0] for part in parts]
        rows = [part[2].rstrip() for part in parts]
        ends = b"\n".join([*words, b""])
        if b" \n" in ends or b"\t\n" in ends:
            return words, None
        return words, parse_spaced(rows, self.dim)

    def split(self, line: bytes, where: str) -> tuple[bytes | None, list[bytes]]:
        dim = self.dim
        fields = line.rsplit(None, dim)
        start = fields.pop(0) if len(fields) > dim else b""
        gap = _GAP.match(line, len(start))
        before = line[: gap.end() if gap else 0]
        if len(fields) < dim or not before.endswith((b" ", b"\t")) or self._too_long(start, fields):
            word, *values = line.split()
            raise wrong_width(where, dim, word, len(values))
        # A word may itself be white space.
        return before.rstrip(b" \t") or before[:-1], fields

    def words_of(self, line: bytes) -> list[bytes]:
        """What the word of a line that cannot be read may be."""
        return [line.rsplit(None, values_at_end(line))[0], line.split()[0]]

    def _too_long(self, word: bytes, fields: list[bytes]) -> bool:
        *others, last = word.rsplit(None, 1) or [b""]
        if not others or not NUMBER.fullmatch(last):
            return False
        alike = b"." in last or not any(b"." in field for field in fields)
        return bool(_SURPLUS.search(word)) or (self.strict and alike and not last.isalpha())


class Bare(NamedTuple):
    """Numbers with no word, as numpy.savetxt and the TensorFlow projector have them."""

    dim: int

    def tidy(self, lines: Sequence[bytes]) -> Tidy:
        return [b""] * len(lines), parse_spaced([line.strip() for line in lines], self.dim)

    def split(self, line: bytes, where: str) -> tuple[bytes | None, list[bytes]]:
        if len(fields := line.split()) != self.dim:
            raise wrong_width(where, self.dim, None, len(fields))
        return None, fields

    def words_of(self, line: bytes) -> list[bytes]:
        return [b""]


class Separated(NamedTuple):
    """Lines with one mark after the word and another between the values, maybe in brackets."""

    dim: int
    after: bytes
    between: bytes | None  # None for white space

    def tidy(self, lines: Sequence[bytes]) -> Tidy:
        try:
            rows = [self.split(line, "") for line in lines]
        except InputError:
            return [], None
        values = [b",".join(fields) for _, fields in rows]
        return [word or b"" for word, _ in rows], parse_listed(values, self.dim)

    def split(self, line: bytes, where: str) -> tuple[bytes | None, list[bytes]]:
        head, *fields = self._trimmed(line).rsplit(self.between, self.dim - 1)
        word, first = self._parted(head)
        if word is None or len(fields) + 1 != self.dim or self._is_value_at_end(word):
            found = self.widest(line)
            raise wrong_width(where, self.dim, self.words_of(line)[0], len(found[1]))
        return word, [first, *fields]

    def words_of(self, line: bytes) -> list[bytes]:
        return [self.widest(line)[0] or line.partition(self.after)[0].strip()]

    def widest(self, line: bytes) -> tuple[bytes | None, list[bytes]]:
        """The word and as many values as the line can give, whatever `dim` is."""
        fields = self._trimmed(line).split(self.between)
        count = next(
            (n for n, field in enumerate(fields[:0:-1]) if not NUMBER.fullmatch(field.strip())),
            len(fields) - 1,
        )
        # In "cat, 0.5 1.5" the first value is a field by itself.
        for taken in (count, count - 1) if count > 0 else (0,):
            head, *rest = self._trimmed(line).rsplit(self.between, taken) or [b""]
            word, first = self._parted(head)
            if word is not None and NUMBER.fullmatch(first):
                return word, [first, *rest]
        return None, []

    def _trimmed(self, line: bytes) -> bytes:
        return line.rstrip(_CLOSING).removesuffix(self.between or b"")

    def _parted(self, head: bytes) -> tuple[bytes | None, bytes]:
        word, mark, first = head.rstrip().rpartition(self.after)
        if self.after == b" " and word.rstrip().endswith((b" [", b" (")):  # "cat [ 0.5"
            word = word.rstrip()[:-2]
        return (word.rstrip(b" \t") or word) if mark and word else None, first.lstrip(_OPENING)

    def _is_value_at_end(self, word: bytes) -> bool:
        """Tell whether a word ends in a value, as "cat 0.5," does if `dim` is one too few."""
        rest = word.removesuffix(self.between or b"\0")
        return rest != word and bool(NUMBER.fullmatch(rest.rpartition(b" ")[2])) and b" " in rest


Dialect = Spaced | Bare | Separated


def find_separators(lines: Sequence[bytes], dim: int | None = None) -> Separated | None:
    """The reading by two marks, if it is more plausible than any by one.

    `dim` is the width that a header declares.
    """
    rows = list(itertools.dropwhile(_NO_ROW.match, lines))
    rows = rows[:: len(rows) // _SAMPLE_LINES + 1]
    single = usual(map(most_values, rows))
    pairs = (
        _SEPARATOR_PAIRS
        if dim is None
        else [*_SEPARATOR_PAIRS, *((mark, mark) for mark in (b",", b";", b"|"))]
    )
    for after, between in pairs:
        if 2 * sum(after in row and (between or b"") in row for row in rows) <= len(rows):
            continue
        found = list(map(Separated(0, after, between).widest, rows))
        width = usual(len(values) for word, values in found if word)
        fitting = [(word, values) for word, values in found if word and len(values) == width]
        if width < 2 or len(rows) - len(fitting) > min(len(rows) // 3, 2):
            continue
        if after.isspace() and between is None:
            plausible = width >= single and bool(re.search(after + rb"[\[({]\s*[-+\d.]+", rows[0]))
            plausible = plausible and not re.search(rb"[,;:|=]\s*[\[({]\s*[-+\d.]+", rows[0])
        elif width > single:
            plausible = width == dim or _starts_with_values(fitting)
        elif between is None:
            # "cat: 0.5 2.5", but not WordNet's "cat%1:05:00:: 0.5 2.5".
            inside = sum(word.endswith(after) for word, _ in fitting)
            marked = sum(bool(re.search(re.escape(after) + rb"\s", row)) for row in rows)
            plausible = width == single and marked >= len(fitting) > max(1, 2 * inside)
        else:
            plausible = width == single and after == between
        if plausible:
            return Separated(width, after, between)
    return None


def _starts_with_values(rows: list[tuple[bytes, list[bytes]]]) -> bool:
    """Tell whether the rows' first values are real ones, and not the ends of words.

    Words end so in "item 1,0.5,2.5" and "bank:2 0.5 2.5".
    """

    def is_whole(value: bytes) -> bool:
        return value.strip().isdigit()

    if 2 * len({word for word, _ in rows}) <= len(rows):
        return False
    firsts = [v[0] for _, v in rows]
    others = [value for _, v in rows for value in v[1:]]
    if not all(map(is_whole, firsts)):
        return True
    # "cat 0,5" has a decimal comma, and "1,000 2 3" the word 1,000.
    worded = not any(word.isdigit() for word, _ in rows)
    return worded and len(rows[0][1]) > 2 and 2 * sum(map(is_whole, others)) > len(others)


def list_delimiter(lines: Sequence[bytes]) -> bytes | None:
    """Find the delimiter of a table with each vector in one cell, if quotes or a header show it."""
    above = itertools.takewhile(
        lambda line: _NO_ROW.match(line) and not _FRACTION.search(line), lines
    )
    lines = lines[max(0, len(list(above)) - 1) :]  # from the header, under any titles
    texts = [line.decode(errors="replace") for line in lines[:_SAMPLE_LINES]]
    quoted = all('"' in text for text in texts[1:] or texts)
    quoted = quoted or all(map(_DECIMAL_COMMAS.search, lines))  # which only cells may have
    if not quoted and (len(lines) < 2 or most_values(lines[0]) or lines[0].startswith(b"# ")):
        return None
    for mark in "\t;,| ":
        try:
            first, *rows = csv.reader(texts, delimiter=mark, strict=True)
        except (csv.Error, ValueError):
            continue
        rows = [row for row in rows if len(row) == len(first) > 1] if rows else [first]
        for name, *cells in zip(first, *rows, strict=True) if 2 * len(rows) >= len(texts) else ():
            named = not re.search(r"[\t;,|]", name) and not is_vector(name)
            if (named or quoted) and 2 * sum(map(is_vector, cells)) > len(cells):
                return mark.encode()
    return None


def has_two_separators(lines: Sequence[bytes]) -> bool:
    """Tell whether one mark follows each word and another parts its values.

    Quotes, or a header with a name for each cell, can show instead that the words hold the marks.
    """
    if 2 * sum(b'"' in line for line in lines) > len(lines) or not (
        found := find_separators(lines)
    ):
        return False
    above = list(itertools.takewhile(_NO_ROW.match, lines))
    return not (above and found.between and len(above[-1].split(found.between)) == found.dim)
