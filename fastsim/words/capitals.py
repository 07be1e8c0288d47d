"""Finding the texts whose capitals mean nothing: columns in capitals, and Boolean cells."""

import itertools
import random
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastsim.engine.rowset import Rows
from fastsim.words.keys import spelt_rows
from fastsim.words.sentences import LONGEST_ABBREVIATION
from fastsim.words.texts import distinct_texts
from fastsim_store.format.reader import StoreFile
from fastsim_store.format.suggestions import spread_sample

Mask = NDArray[np.bool_]

# What spreadsheets, in some of their languages, and pandas make of the words true and false.
BOOLEANS = frozenset(
    {
        *("TRUE", "FALSE", "True", "False", "WAHR", "FALSCH", "VRAI", "FAUX", "WAAR", "ONWAAR"),
        *("VERDADERO", "VERDADEIRO", "VERO", "FALSO", "ИСТИНА", "ЛОЖЬ", "PRAWDA", "FAŁSZ"),
    }
)
_LEAST_TEXTS = 3  # one or two may well be acronyms
_SAMPLE = 2**12
_SOME = 2**8
_SORTED = 0.9  # of adjacent keys are in order, where half would be by chance


def in_capitals(texts: Sequence[str], *, column: bool = False) -> bool:
    """Whether most of some texts, and of the distinct ones, are in capitals throughout.

    One or two are too few to tell, unless they are a table's `column` and too long for acronyms.
    Of very many, it goes by a sample.
    """
    some = texts if len(texts) <= _SAMPLE else random.Random(0).sample(texts, _SAMPLE)
    count = sum(map(str.isupper, some))
    if count < (1 if column else _LEAST_TEXTS) or count <= sum(map(str.islower, some)):
        return False
    cased = {text for text in some if len(text) > 1 and text.lower() != text.upper()}
    capitals = list(filter(str.isupper, cased))
    enough = count >= _LEAST_TEXTS or any(len(text) > LONGEST_ABBREVIATION for text in capitals)
    return enough and 2 * len(capitals) > len(cased)


def caseless_in(texts: Sequence[str], columns: int = 1) -> Mask:
    """Mark the texts whose capitals mean nothing, in a list that holds rows of some `columns`."""
    caseless = np.zeros(len(texts), bool)
    for start in range(columns):
        column = texts[start::columns] if columns > 1 else texts
        if in_capitals(column, column=columns > 1 and len(column) > 1):
            caseless[start::columns] = np.fromiter(map(str.isupper, column), bool, len(column))
    return caseless


def are_acronyms(raw: StoreFile, texts: Sequence[str], caseless: Mask) -> bool:
    """Whether a store has the marked texts mostly in capitals first, as it has FBI before fbi."""
    places = np.flatnonzero(caseless)
    some = list({texts[place] for place in places[:: 1 + len(places) // _SOME].tolist()})
    typed = spelt_rows(raw, some)
    lower = spelt_rows(raw, list(map(str.lower, some)))
    earlier = np.count_nonzero((typed >= 0) & (typed < lower))
    if earlier < 2 or 4 * earlier < 3 * np.count_nonzero(lower >= 0):
        return False
    # In a store that is sorted, to come first is not to be commoner.
    keys = spread_sample(raw.rows, raw.words.word)
    orders = map(itertools.pairwise, (keys, map(str.casefold, keys)))
    rising = max(sum(first <= second for first, second in pairs) for pairs in orders)
    return rising < _SORTED * (len(keys) - 1)


def distinct_cells(columns: Sequence[Sequence[str]]) -> tuple[list[str], Rows, Mask]:
    """A table's texts with few repeats, each column's places among them, and which are caseless.

    US in a column of capitals and US among ordinary words are two texts.
    """
    capitals = np.array([in_capitals(column, column=True) for column in columns])
    sides = np.empty((len(columns), len(columns[0])), np.int64)
    texts, places = distinct_texts(itertools.chain(*itertools.compress(columns, ~capitals)))
    sides[~capitals] = places.reshape(sides[~capitals].shape)
    more, places = distinct_texts(itertools.chain(*itertools.compress(columns, capitals)))
    sides[capitals] = len(texts) + places.reshape(sides[capitals].shape)
    caseless = np.zeros(len(texts) + len(more), bool)
    caseless[len(texts) :] = list(map(str.isupper, more))
    return texts + more, sides, caseless
