"""Which columns of a CSV file, Parquet file or DataFrame hold the words, and which the values."""

from collections.abc import Sequence
from typing import NamedTuple

from fastsim_store.errors import InputError, InputTypeError
from fastsim_store.sources.base import Request, listing, quoted

WORD_NAMES = {"word", "words", "token", "tokens", "term", "terms", "key", "vocab", "lemma"}
# Row numbers or keys, as R, pandas and databases name them.
KEY_NAMES = {"", "id", "index", "row", "unnamed: 0", "__index_level_0__"}
_COUNT_NAMES = {"count", "freq", "frequency", "rank"}


class Column(NamedTuple):
    name: str | None
    holds: str  # "text", "number" or "vector"

    @property
    def label(self) -> str | None:
        return None if self.name is None else self.name.strip().lower()


def choose_columns(
    columns: Sequence[Column], origin: str, request: Request, need_words: bool
) -> tuple[int | None, list[int]]:
    """The place of the words, if they are needed, and the places of the values."""
    places = range(len(columns))
    texts = [p for p in places if columns[p].holds == "text"]
    named = [p for p in places if columns[p].label in WORD_NAMES and columns[p].holds != "vector"]
    keys = [p for p in places if columns[p].label in KEY_NAMES and columns[p].holds != "vector"]
    word = None
    if need_words:
        unkeyed = [p for p in texts if p not in keys or not columns[p].label]
        if not (choices := named or unkeyed or texts or keys):
            raise InputError(
                f"{origin} has no column of words. Name that column 'word', or give the words "
                "with words= (--words)"
            )
        word = choices[0]
    values = [p for p in places if columns[p].holds == "vector"]
    if len(values) > 1:
        values = [p for p in values if columns[p].name == request.member] or values
    if len(values) > 1:
        raise InputError(
            f"{origin} has several columns of vectors. Name one with member= (--member): "
            + listing(str(columns[p].name) for p in values)
        )
    if values and word in texts and not named and len(choices) > 1:
        raise InputError(
            f"{origin} has several columns of text. Name the one with the words 'word': "
            + listing(_name(columns, p) for p in choices)
        )
    if not values:
        counts = [p for p in places if columns[p].label in _COUNT_NAMES]
        values = [p for p in places if p != word and p not in named + keys + counts]
        if stray := [p for p in values if p in texts]:
            raise InputTypeError(
                f"{origin}: column {_name(columns, stray[0])} holds neither numbers nor the words"
            )
    if unused := [_name(columns, p) for p in sorted(set(places) - {word, *values})]:
        request.notes.append(f"columns left out: {listing(unused)}")
    return word, values


def _name(columns: Sequence[Column], place: int) -> str:
    name = columns[place].name
    return quoted(name) if name else str(place + 1)
