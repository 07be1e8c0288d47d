"""A word's rows under the store's spelling, and the other ways to write a text."""

import functools
import itertools
import unicodedata
import weakref
from collections.abc import Callable, Iterator, Sequence
from operator import contains, methodcaller

import numpy as np
from numpy.typing import NDArray

from fastsim.engine.rowset import Rows
from fastsim.words.sentences import bare, straightened
from fastsim.words.texts import tidied
from fastsim_store.format.reader import StoreFile
from fastsim_store.format.spelling import BYTE_LEVEL

Strings = NDArray[np.object_]

_dotless_scans: weakref.WeakKeyDictionary[StoreFile, dict[int, dict[str, int]]] = (
    weakref.WeakKeyDictionary()
)


def stored_words(raw: StoreFile, limit: int) -> Iterator[str]:
    """The words that the first rows' keys spell; "" for a key that spells none."""
    keys = raw.iter_words(0, limit)
    return keys if raw.spelling.plain else (raw.spelling.words([key])[0] or "" for key in keys)


def spelt_rows(raw: StoreFile, words: Sequence[str], folded: bool = False) -> Rows:
    """Each word's row or, if `folded`, the lowest whose word has its casefold(); -1 if none."""
    if raw.spelling.plain:
        return raw.find(words, folded)
    if not folded:
        return raw.find(raw.spelling.keys(words))
    return np.array([rows[0] if rows else -1 for rows in variant_rows(raw, words)], np.int64)


def variant_rows(raw: StoreFile, words: Sequence[str]) -> list[list[int]]:
    """List, for each word, all rows whose words have its casefold(), ascending."""
    spelling = raw.spelling
    if spelling.plain:
        return raw.variants(words)
    owners = list(range(len(words)))
    forms = list(words)
    # The index folds keys, and a letter that is written as bytes has no case there.
    for place, word in enumerate(words if spelling.tokenizer == BYTE_LEVEL else ()):
        if not word.isascii():
            others = {word.lower(), word.upper(), word.capitalize(), word.title()} - {word}
            owners += [place] * len(others)
            forms += others
    found = raw.variants(spelling.keys(forms))
    spelt = iter(spelling.words(raw.words_at(list(itertools.chain.from_iterable(found)))))
    variants: list[list[int]] = [[] for _ in words]
    for place, rows in itertools.compress(zip(owners, found, strict=True), found):
        folded = words[place].casefold()
        same = [row for row in rows if (other := next(spelt)) and other.casefold() == folded]
        variants[place] = sorted({*variants[place], *same})
    return variants


def same_upper_rows(raw: StoreFile, words: Sequence[str], limit: int) -> Rows:
    """For each word, the lowest of the first `limit` rows with its upper(); -1 if none."""
    uppers = [word.upper() for word in words]
    variants = variant_rows(raw, uppers)
    spelt = iter(raw.spelling.words(raw.words_at(list(itertools.chain.from_iterable(variants)))))
    dotless = _dotless_rows(raw, limit)
    lowest = []
    for upper, rows in zip(uppers, variants, strict=True):
        same = [row for row in rows if (next(spelt) or "").upper() == upper]
        row = min([*same, dotless.get(upper, limit)])
        lowest.append(row if row < limit else -1)
    return np.array(lowest, np.int64)


def _dotless_rows(raw: StoreFile, limit: int) -> dict[str, int]:
    """The rows of words with a dotless i, by their upper().

    It is the one letter that upper() joins to another and casefold() does not.
    """
    scans = _dotless_scans.setdefault(raw, {})
    if limit not in scans:
        rows: dict[str, int] = {}
        for row, word in enumerate(stored_words(raw, limit)):
            if "\u0131" in word:
                rows.setdefault(word.upper(), row)
        scans[limit] = rows
    return scans[limit]


def respellings(
    texts: Strings, tidy: Strings, joiners: Sequence[str]
) -> tuple[Rows, Strings, NDArray[np.bool_]]:
    """The forms that a key may have, letter case aside, with the likeliest first.

    With them come whose each is, and whether it is free of punctuation at its ends.
    """
    untidy = np.flatnonzero(texts != tidy)
    trimmed = _each(str.strip, texts[untidy])
    inside = trimmed != tidy[untidy]
    owners, forms = _joined(
        (untidy[inside], trimmed[inside]),
        *_rejoined(np.arange(len(tidy)), tidy, joiners),
    )
    letters = map(str.isalnum, map(methodcaller("replace", " ", ""), tidy))
    marked = np.flatnonzero(~(np.fromiter(letters, bool, len(tidy)) & _is_ascii(texts)))
    if not len(marked):
        return owners, forms, np.ones(len(forms), bool)
    stripped = _each(bare, tidy[marked])
    edged = (stripped != tidy[marked]) & (stripped != "")
    plain = ~np.isin(owners, marked[edged])
    owners, forms = _joined((owners, forms), *_rejoined(marked[edged], stripped[edged], joiners))
    plain = np.append(plain, np.ones(len(owners) - len(plain), bool))
    places, forms = _with_other_marks(forms, np.flatnonzero(np.isin(owners, marked)))
    return owners[places], forms, plain[places]


def _with_other_marks(forms: Strings, marked: Rows) -> tuple[Rows, Strings]:
    """The forms; then some with each apostrophe, with no last stop, and decomposed."""
    straight = _each(straightened, forms[marked])
    quoting = _holding("'", straight)
    stopped = marked[[form.endswith(".") and form != "." for form in straight]]
    places, forms = _joined(
        (np.arange(len(forms)), forms),
        *(
            (marked[quoting], _each(methodcaller("replace", "'", apostrophe), straight[quoting]))
            for apostrophe in "'\u2019\u02bc"
        ),
        (stopped, _each(methodcaller("removesuffix", "."), forms[stopped])),
    )
    wide = np.flatnonzero(~_is_ascii(forms))
    decomposed = _each(functools.partial(unicodedata.normalize, "NFD"), forms[wide])
    differs = decomposed != forms[wide]
    return _joined((places, forms), (places[wide[differs]], decomposed[differs]))


def _rejoined(
    owners: Rows, texts: Strings, joiners: Sequence[str]
) -> Iterator[tuple[Rows, Strings]]:
    """The texts; then with each joiner for their spaces, or the reverse."""
    yield owners, texts
    spaced = _holding(" ", texts)
    for joiner in joiners:
        yield owners[spaced], _each(methodcaller("replace", " ", joiner), texts[spaced])
        joined = np.setdiff1d(_holding(joiner, texts), spaced, True) if joiner else spaced[:0]
        apart = _each(methodcaller("replace", joiner, " "), texts[joined])
        # Only a joiner between words stands for a space: "_x" is not " x".
        between = apart == _each(tidied, apart)
        yield owners[joined[between]], apart[between]


def _joined(*rounds: tuple[Rows, Strings]) -> tuple[Rows, Strings]:
    owners, forms = map(np.concatenate, zip(*rounds, strict=True))
    return owners, forms


def _is_ascii(texts: Strings) -> NDArray[np.bool_]:
    return np.fromiter(map(str.isascii, texts), bool, len(texts))


def _each(change: Callable[[str], str], texts: Strings) -> Strings:
    return np.fromiter(map(change, texts), object, len(texts))


def _holding(part: str, texts: Strings) -> Rows:
    return np.flatnonzero(np.fromiter(map(contains, texts, itertools.repeat(part)), bool))
