"""Which columns of a word list or pair list hold the words, and whether a header names them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from fastsim_store.errors import InputError
from fastsim_store.support.display import quoted
from fastsim_store.text.cells import Row, usual
from fastsim_store.text.headers import (
    ASIDE_NAMES,
    HEADER_WITHIN,
    PAIR_NAMES,
    TRIPLE_NAMES,
    VAGUE_WORD_NAMES,
    WORD_NAMES,
    Parts,
    Role,
    find_header,
    header_key,
    is_names,
    label_rows,
)
from fastsim_store.text.numbers import is_missing, is_number

# The last three are what pandas and R call a lone column.
_LONE_NAMES = {*WORD_NAMES, *VAGUE_WORD_NAMES, "0", "x", "v1"}
_TEXT_NAMES = ("text", "texts", "sentence", "sentences")

# Each line is one language: its ISO 639 codes, then its names, without accents.
_LANGUAGES = """
en eng english englisch anglais ingles inglese engels английскии 英语 英語
de deu ger german deutsch allemand aleman tedesco alemao duits немецкии
fr fra fre french franzosisch francais frances francese frans французскии
es spa spanish spanisch espagnol espanol castellano spagnolo espanhol spaans испанскии
it ita italian italienisch italien italiano italiaans
pt por portuguese portugiesisch portugais portugues portoghese
nl nld dutch niederlandisch neerlandais neerlandes olandese nederlands
ru rus russian russisch russe ruso russo русскии
zh zho chinese mandarin chinesisch chinois chino cinese 中文 汉语
ja jpn japanese japanisch japonais japones giapponese 日本語
ko kor korean koreanisch coreen coreano 한국어
ar ara arabic arabisch arabe arabo العربية
tr tur turkish turkisch turc turco turkce
pl pol polish polnisch polonais polaco polski
cs ces czech tschechisch cestina
sv swe swedish schwedisch suedois svenska
da dan danish danisch dansk
no nor norwegian norwegisch norsk
fi fin finnish finnisch suomi
hu hun hungarian ungarisch magyar
el ell greek griechisch ελληνικα
he heb hebrew עברית
hi hin hindi
uk ukr ukrainian украінська
ro ron romanian romana
bg bul bulgarian български
hr hrv croatian hrvatski
ca cat catalan catala
et est estonian eesti
fa fas persian farsi
id ind indonesian
vi vie vietnamese
th tha thai
sw swa swahili
cy cym welsh cymraeg
la lat latin latein
"""
_AROUND = re.compile(r"\b(words?|terms?|translations?|source|target|src|tgt|wort|mot|l[12])\b")
IsHeader = Callable[[Sequence[str], Sequence[Sequence[str]]], bool]  # of a row, and those below


class Columns(NamedTuple):
    places: list[int]
    header: bool
    sure: bool  # otherwise the first row could be either
    doubt: str = ""


def list_parts(rows: list[Row], is_header: IsHeader | None = None) -> Parts:
    """Part a list's first rows. Any row may be words, so only a header makes titles of others."""
    top = list(enumerate(rows[:HEADER_WITHIN]))
    for place, row in top if is_header else ():
        below = [other.cells for other in rows[place + 1 :]]
        if below and is_header and is_header(row.cells, below):
            return Parts(rows[:place], row, rows[place + 1 :])
        titled = (
            not place
            and row.cells[0].istitle()
            and all(map(str.istitle, below[0] if below else ()))
        )
        if row.filled > 1 and not titled:  # a title of two words is split like a pair
            break
    named = (place for place, row in top if is_names(row.cells))
    wide = (place for place, row in top if row.filled > 1)
    start = next(named, next(wide, 0))
    body = [row.cells for row in rows[start + 1 :] or rows]
    textual = rows and rows[start].filled > 1 and not any(map(is_number, rows[start].cells))
    if textual and 0 < label_rows(rows[start].cells, body, sure=False) < len(body):
        return Parts(rows[:start], rows[start], rows[start + 1 :])
    width = usual(map(len, body))
    numeric = _numeric_columns(body, width)

    def evidence(row: Row, below: list[Row]) -> Role | None:
        others = [other.cells for other in below]
        if below and is_names(row.cells, others):
            return Role.HEADER
        if row.line > rows[start].line:
            return Role.DATA
        # Over their row numbers, pandas leaves the cell empty and R leaves it out.
        corner = 0 in numeric and not is_number(row.cells[0])
        if below and (corner or _lacks_corner(row.cells, others, width)):
            return Role.HEADER if row is rows[start] or is_number(others[0][0]) else Role.TITLE
        if row.filled < 2:
            return Role.TITLE
        cells = [cell for place, cell in enumerate(row.cells) if place in numeric]
        numbers = {is_number(cell) for cell in cells if not is_missing(cell)}
        if len(numbers) == 2 and row is rows[start]:
            return Role.HEADER  # some columns are named by numbers
        return Role.DATA if True in numbers or not numeric else None

    parts = find_header(rows, numeric=numeric, evidence=evidence)
    return parts if parts.header else Parts([], None, rows)


def _lacks_corner(first: list[str], body: list[list[str]], width: int) -> bool:
    """Tell whether the first row is one cell short, over numbered rows."""
    return len(first) == width - 1 and all(row[0].isdecimal() for row in body)


def _numeric_columns(rows: Sequence[list[str]], width: int) -> list[int]:
    """Return the columns that hold numbers and no word."""
    columns = ([row[place] for row in rows if place < len(row)] for place in range(width))
    return [
        place
        for place, cells in enumerate(columns)
        if any(map(is_number, cells)) and all(is_number(c) or is_missing(c) for c in cells)
    ]


def pick_columns(rows: list[list[str]], size: int, header: bool) -> Columns:
    """Find the places of `size` words, or of fewer or more if the rows do not settle it.

    `header` says that the first row is known to be one.
    """
    first = rows[0]
    body = rows[1:] or rows
    width = max(usual(map(len, body)), 1)
    if width == 1:
        return Columns([0], header_key(first[0]) in _LONE_NAMES and len(rows) > 1, len(rows) == 1)
    if _lacks_corner(first, body, width):
        first = ["", *first]
    elif len(first) == size > 1 and size < width:
        return Columns(list(range(size)), header, True)
    first, *body = ([*row, *[""] * width][:width] for row in (first, *body))
    filled = [place for place in range(width) if any(row[place].strip() for row in body)]
    numeric = _numeric_columns(body, width)
    texts = [place for place in filled if place not in numeric]
    above = [first[place] for place in numeric if not is_missing(first[place]) or place == 0]
    keys = list(map(header_key, first))
    counts = all(map(str.isdecimal, first))  # "2 300"
    sure = header or size > 1 or (bool(above) and not counts)
    if not sure and len(filled) == 1:
        header = keys[filled[0]] in _LONE_NAMES and len(rows) > 1
    # "cue" and "target" could be a pair of words, as "word1" and "word2" could not.
    plain = header and size > 1 and not above and all(map(str.isalpha, first))
    doubt = f"its first row ({', '.join(first)}) was read as a header" if plain else ""
    if header:
        if named := _named_places(keys, size, numeric):
            return Columns(named, header, sure, doubt)
        aside = set[str]().union(*ASIDE_NAMES.values())
        texts = [place for place in texts if keys[place] not in aside] or texts
    if size == 1:
        doubt = f"of its columns of text, only column {texts[0] + 1} was read" if texts[1:] else ""
        return Columns((texts or filled or [0])[:1], header, sure, doubt)
    # In "route 66 road", the number is no rating.
    apart = len(texts) != size or not (header or texts[-1] - texts[0] < size)
    return Columns(filled if apart else texts, header, sure, doubt)


def text_column(rows: list[Row], column: str | None, name: str) -> tuple[Row, int] | None:
    """Find the header that names a column of sentences, and that column's place."""
    for wanted in _TEXT_NAMES if column is None else [header_key(column)]:
        for row in rows[:HEADER_WITHIN]:
            keys = list(map(header_key, row.cells))
            # Only a title, which is narrower, may stand above a header.
            if wanted in keys and (row is rows[0] or row.filled > rows[0].filled):
                return row, keys.index(wanted)
    if column is not None:
        raise InputError(f"{name} has no header with a column {quoted(column)}")
    return None


def cells_below(header: Row, place: int, rows: Iterable[Row], name: str) -> Iterator[Row]:
    for row in rows:
        if row.width > len(header.cells):
            raise InputError(
                f"{name}, line {row.line} has more cells than its header. Put each text in quotes"
            )
        yield Row(row.line, row.cells[place : place + 1])


def _named_places(keys: list[str], size: int, numeric: list[int]) -> list[int]:
    """Find `size` columns by their usual names. Those of text come before those of numbers."""
    groups = [*zip(WORD_NAMES + VAGUE_WORD_NAMES), *PAIR_NAMES, *TRIPLE_NAMES]
    found = [
        list(map(keys.index, names))
        for names in groups
        if len(names) == size and set(names) <= set(keys)
    ]
    return min(found, key=lambda places: any(place in numeric for place in places), default=[])


def _plain(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _language(cell: str) -> str | None:
    """Find the language that a cell names, as "German", "de-DE" and "word_de" do."""
    words = re.findall(r"\w+", _AROUND.sub("", _plain(cell).replace("_", " ")))
    if not words or len(words) > 2 or (words[1:] and len(words[1]) > 2):
        return None
    return next(
        (line for line in _plain(_LANGUAGES).splitlines() if words[0] in line.split()), None
    )


def names_languages(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Tell whether a row names two languages. "deutsch, german" names one, and is an entry."""
    names = [cell.strip() for cell in cells if cell.strip()]
    found = {name: language for name in names if (language := _language(name))}
    if len(found) > 1:
        # "cat, de" is no header, since nobody mixes two kinds of code.
        return len(set(found.values())) > 1 and set(map(len, found)) != {2, 3}
    # A language that is not listed shows by its capital, above words that have none.
    lower = 2 * sum("".join(row).islower() for row in below) > len(below)
    return len(names) == 2 and any(n[3:] for n in found) and lower and all(map(str.istitle, names))
