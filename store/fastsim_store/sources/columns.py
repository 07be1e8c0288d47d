"""Which columns of a CSV file, Parquet file or DataFrame hold the words, and which the values."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from fastsim_store.errors import InputError, InputTypeError
from fastsim_store.sources.base import Request, listing
from fastsim_store.support.display import quoted
from fastsim_store.text.headers import WORD_NAMES, is_statistic

# Row numbers or keys, as R, pandas and databases name them.
KEY_NAMES = {"", "id", "index", "row", "unnamed: 0", "__index_level_0__", "level_0", "...1"}
_NUMBERED = re.compile(r"(\D*)(\d+)(?:\.0+)?(\D*)")
_RANGE = re.compile(r"\.\.\.?|[:\-\u2026]")
_FEW = 10  # columns that are no dimension, beside a short run


class Column(NamedTuple):
    name: str | None
    holds: str  # "text", "number" or "vector"

    @property
    def label(self) -> str | None:
        return None if self.name is None else self.name.strip().lower()

    @property
    def is_aside(self) -> bool:
        """Whether its name says that it is no dimension."""
        label = self.label or "?"
        return label in WORD_NAMES or label in KEY_NAMES or is_statistic(label)


class Choice(NamedTuple):
    word: int | None
    values: list[int]
    listed: bool  # whether the values are one column of lists
    names: list[str]  # of the values' columns, if they have any


def choose_columns(
    columns: Sequence[Column], origin: str, request: Request, need_words: bool
) -> Choice:
    """Find the place of the words, if they are named or needed, and the places of the values."""
    word = None if request.key is None else _place(columns, str(request.key), origin)
    if request.columns is not None:
        values = [place for name in request.columns for place in _places(columns, name, origin)]
        if word in values or not values or len(set(values)) < len(values):
            raise InputError(
                "columns= (--columns) must name each column of values once, and no key"
            )
    else:
        free = [Column(c.name, "text") if p == word else c for p, c in enumerate(columns)]
        values = _vector_column(free, origin, request) or _number_columns(free, word, origin)
    others = sorted(set(range(len(columns))) - set(values))
    if word is None and need_words:
        word = _word_column(columns, others, origin)
    unused = [_name(columns, place) for place in others if place != word]
    if unused and request.columns is None:
        advice = ". To choose others, use columns= (--columns)"
        numeric = any(columns[place].holds != "text" for place in others if place != word)
        request.notes.append(f"columns left out: {listing(unused)}{advice * numeric}")
    listed = len(values) == 1 and columns[values[0]].holds == "vector"
    return Choice(word, values, listed, [name for p in values if (name := columns[p].name)])


def _find(columns: Sequence[Column], name: str) -> int | None:
    """Find a column by name or, failing that, by number from 1."""
    for found in ([c.name == name for c in columns], [c.label == name.lower() for c in columns]):
        if any(found):
            return found.index(True)
    return int(name) - 1 if name.isdecimal() and 0 < int(name) <= len(columns) else None


def _place(columns: Sequence[Column], name: str, origin: str) -> int:
    if (place := _find(columns, name)) is None:
        known = listing(_name(columns, place) for place in range(len(columns)))
        raise InputError(f"{origin} has no column {quoted(name)}; it has {known}")
    return place


def _places(columns: Sequence[Column], name: str, origin: str) -> Sequence[int]:
    """Find one column, or a range such as V1:V300, whose end may be left open."""
    for mark in _RANGE.finditer(name) if _find(columns, name) is None else ():
        first = name[: mark.start()]
        last = name[mark.end() :]
        start = _find(columns, first)
        stop = _find(columns, last) if last else len(columns) - 1
        # With columns called 0 to 299, "3:302" is a range of numbers at both ends.
        if start is not None and stop is not None and last and first.isdecimal():
            named = [columns[start].name == first, columns[stop].name == last]
            start, stop = (start, stop) if all(named) or not any(named) else (int(first) - 1, stop)
        if start is not None and stop is not None and 0 <= start <= stop:
            return range(start, stop + 1)
    return [_place(columns, name, origin)]


def _vector_column(columns: Sequence[Column], origin: str, request: Request) -> list[int]:
    places = [place for place, column in enumerate(columns) if column.holds == "vector"]
    chosen = [place for place in places if request.member in (None, columns[place].name)]
    if not places:
        request.refuse_member(origin)
    elif len(chosen) != 1:
        raise InputError(
            f"name the column of vectors in {origin} with columns= (--columns) or member= "
            f"(--member). It has {listing(str(columns[place].name) for place in places)}"
        )
    return chosen


def _number_columns(columns: Sequence[Column], word: int | None, origin: str) -> list[int]:
    """Find the values: a numbered run of columns, or else all but the labels at either side."""
    plain = [
        place
        for place, column in enumerate(columns)
        if column.holds == "number" and not column.is_aside and (place or column.label != "")
    ]
    values = _runs(columns, word, len(plain)) or list(
        range(plain[0], plain[-1] + 1) if plain else ()
    )
    stray = [place for place in values if columns[place].holds == "text"]
    if stray and (word in stray or not any(c.holds == "text" for c in columns[: values[0]])):
        # The words part the values from an index or a count on their other side.
        sides = [p for p in plain if p > stray[-1]], [p for p in plain if p < stray[0]]
        if sum(map(len, sides)) == len(plain):
            side = max(sides, key=len)
            return list(range(side[0], side[-1] + 1))
    if stray:
        raise InputTypeError(
            f"{origin}: column {_name(columns, stray[0])} does not hold numbers. Choose the "
            "columns of values with columns= (--columns)"
        )
    return values


def _runs(columns: Sequence[Column], word: int | None, numeric: int) -> list[int]:
    """Find the columns with names such as V1 to V300 or 0 to 299, if those are the dimensions."""
    families: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)
    for place, column in enumerate(columns):
        if place != word and (match := _NUMBERED.fullmatch(column.label or "")):
            family = families[match[1], match[3]]
            # R's read.table calls the words V1.
            if not column.is_aside and (family or column.holds == "number"):
                family[place] = int(match[2])
    runs = [
        run
        for run in families.values()
        if len(run) > 1 and max(run.values()) - min(run.values()) < 2 * len(run)
    ]
    longest = max(map(len, runs), default=0)
    runs = [run for run in runs if len(run) > _FEW or 4 * len(run) > longest]
    places = sorted(place for run in runs for place in run)
    # Among the context words of a table of counts, some may be 1, 2 and 3.
    starts = any(min(run.values()) <= 2 for run in runs)
    return places if 2 * len(places) > numeric or (starts and numeric - len(places) <= _FEW) else []


def _word_column(columns: Sequence[Column], places: list[int], origin: str) -> int:
    named = [place for name in WORD_NAMES for place in places if columns[place].label == name]
    texts = [place for place in places if columns[place].holds == "text"]
    keys = [place for place in places if columns[place].label in KEY_NAMES]
    row_names = [place for place in texts if place == 0 and columns[0].label == ""]
    unlabelled = [place for place in texts if place not in keys]
    unlabelled = [place for place in unlabelled if not columns[place].is_aside] or unlabelled
    choices = named[:1] or row_names or unlabelled or texts or keys[:1]
    if not choices:
        worded = sum(len(c.label or "") > 1 and str(c.label).isalpha() for c in columns)
        raise InputError(
            f"{origin} has no column of words. Name one with key= (--key), or give the words with "
            "words= (--words)"
            + ". If its columns are the words, transpose it"
            * (2 * worded > len(columns))
        )
    if len(choices) > 1:
        raise InputError(
            f"{origin} has several columns that do not hold numbers "
            f"({listing(_name(columns, place) for place in choices)}). "
            "Name the one with the words with key= (--key)"
        )
    return choices[0]


def _name(columns: Sequence[Column], place: int) -> str:
    name = columns[place].name
    return quoted(name) if name else str(place + 1)
