"""Telling the names of columns from words, and finding the columns that hold the words."""

import numbers
import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from fastsim_store.errors import InputTypeError
from fastsim_store.text.cells import usual
from fastsim_store.text.numbers import is_missing, is_number

WORD_NAMES = {"word", "words", "token", "tokens", "term", "terms", "key", "vocab", "lemma"}
PAIR_NAMES = [
    *[(f"{stem}1", f"{stem}2") for stem in ("word", "w", "term", "item", "concept", "wort", "mot")],
    ("worda", "wordb"),
    ("firstword", "secondword"),
    ("first", "second"),
    ("left", "right"),
    ("cue", "target"),
    ("prime", "target"),
]
# country1, word_a, "Wort B": a stem, and which one of its kind the column is.
_NUMBERED = re.compile(r"([^\W\d]{1,30}?)(?:[ _.-]?([0-4])|[ _.-]([a-d]))", re.IGNORECASE)

_ONE_WORD = WORD_NAMES | {"vocabulary", "wort", "mot", "palabra", "parola", "woord", "query"}
_STIMULI = {"item", "items", "stimulus", "stimuli", "cue", "concept", "text", "name", "label"}
_ASIDE = {
    *("id", "index", "no", "nr", "row", "rank", "count", "freq", "frequency", "pos", "tag"),
    *("category", "class", "type", "condition", "group", "note", "notes", "comment", "relation"),
    *("participant", "subject", "trial", "list", "rating", "score", "similarity"),
}
_GROUPS = [
    *PAIR_NAMES,
    *[("cue", "response"), ("source", "target"), ("src", "tgt"), ("src", "trg")],
    *[("word", "translation"), ("word", "target"), ("query", "target"), ("query", "candidate")],
    *[("word1", "word2", "word3"), ("w1", "w2", "w3"), ("a", "astar", "b")],
]
_NAMES = {
    *(_ONE_WORD | _STIMULI | _ASIDE),
    *(name for names in _GROUPS for name in names),
    *("response", "answer", "associate", "probe", "neighbour", "neighbor"),
} - {"a", "b", "left", "right", "first", "second"}  # too common as words
# What pandas and R call a lone column.
_NO_NAMES = {"0", "x", "v1"}


def header_key(name: str) -> str:
    """ "Word 1", "word_1" and "WORD1" are one name."""
    return re.sub(r"[\W_]", "", name.replace("*", "star").replace("'", "star").casefold())


def is_named(cell: str, names: Collection[str]) -> bool:
    return (key := header_key(cell)) in names or key.rstrip("0123456789") in names


def numbers_its_columns(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether names in any language come in sets, as country1 and country2, unlike the rows."""

    def in_sets(row: Sequence[str]) -> bool:
        found = [match for cell in row if (match := _NUMBERED.fullmatch(cell))]
        stems = [match[1].casefold() for match in found]
        return 2 * len(found) > len(list(filter(None, row))) and len(set(stems)) < len(stems)

    return bool(below) and in_sets(cells) and not any(map(in_sets, below))


def column_list(columns: object) -> list[str]:
    """Columns as a caller names them: a list, or text with commas between."""
    if isinstance(columns, str):
        return [name.strip() for name in columns.split(",")]
    listed = list(columns) if isinstance(columns, Iterable) else [None]
    if not all(isinstance(column, str | numbers.Integral) for column in listed):
        raise InputTypeError(f"columns must be a list of names or numbers, not {columns!r:.80}")
    return list(map(str, listed))


class Columns(NamedTuple):
    places: list[int]
    header: bool
    sure: bool  # otherwise the first row could be either
    doubt: str = ""


def is_names(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a row of several cells names its columns."""
    keys = [header_key(cell) for cell in cells if cell.strip()]
    known = len(keys) > 1 and (tuple(keys) in _GROUPS or all(is_named(k, _NAMES) for k in keys))
    common = tuple(keys) in (("left", "right"), ("first", "second"))
    return (known and not common) or numbers_its_columns(cells, below)


def count_titles(rows: Sequence[list[str]]) -> int:
    """How many rows stand above the header: lone cells, or any text over rows with numbers."""
    count = next((n for n, row in enumerate(rows[:10]) if is_names(row, [])), 0)
    lone = all(sum(map(bool, row)) <= 1 for row in rows[:count])
    numbers = [any(map(is_number, row)) for row in rows[: count + 2]]
    return count if lone or (numbers[-1] and not any(numbers[:-1])) else 0


def pick_columns(rows: list[list[str]], size: int) -> Columns:
    """The places of `size` words, or of fewer or more if the rows do not settle it."""
    first = rows[0]
    body = rows[1:] or rows
    width = max(usual(map(len, body)), 1)
    if width == 1:
        named = header_key(first[0]) in _ONE_WORD | _STIMULI | _NO_NAMES
        return Columns([0], named and len(rows) > 1, len(rows) == 1)
    if len(first) == width - 1 and all(row[0].isdecimal() for row in body):
        first = ["", *first]  # R gives its row names no cell
    elif len(first) == size > 1 and size < width:
        return Columns(list(range(size)), is_names(first, rows[1:]), True)
    first, *body = ([*row, *[""] * width][:width] for row in (first, *body))
    columns = list(zip(*body, strict=True))
    filled = [place for place in range(width) if any(map(str.strip, columns[place]))]
    numeric = [place for place in filled if _holds_numbers(columns[place])]
    texts = [place for place in filled if place not in numeric]
    above = [first[place] for place in numeric if not is_missing(first[place]) or place == 0]
    keys = list(map(header_key, first))
    named = len(rows) > 1 and is_names(first, rows[1:])
    header = named or not all(map(is_number, above))
    sure = named or bool(above) or size > 1
    sure = sure and (size > 1 or header or not all(map(str.isdecimal, first)))  # "2 300"
    if not sure and len(filled) == 1:
        header = keys[filled[0]] in _ONE_WORD | _STIMULI | _NO_NAMES and len(rows) > 1
    # "cue" and "target" could be a pair of words, as "word1" and "word2" could not.
    plain = header and size > 1 and not above and all(map(str.isalpha, first))
    doubt = f"its first row ({', '.join(first)}) was read as a header" if plain else ""
    if header:
        wanted = [names for names in _GROUPS if len(names) == size and {*names} <= {*keys}]
        if size == 1:
            wanted = [(key,) for names in (_ONE_WORD, _STIMULI) for key in keys if key in names]
        if wanted:
            return Columns([keys.index(name) for name in wanted[0]], header, sure, doubt)
        texts = [place for place in texts if keys[place] not in _ASIDE] or texts
    if size == 1:
        doubt = f"of its columns of text, only column {texts[0] + 1} was read" if texts[1:] else ""
        return Columns((texts or filled or [0])[:1], header, sure, doubt)
    # In "route 66 road", the number is no rating.
    apart = len(texts) != size or not (header or texts[-1] - texts[0] < size)
    return Columns(filled if apart else texts, header, sure, doubt)


def _holds_numbers(cells: Sequence[str]) -> bool:
    return any(map(is_number, cells)) and all(is_number(c) or is_missing(c) for c in cells)
