"""Which keys are one word: in any form that Unicode holds equal, and in any letter case.

The store's index folds case alone. It joins Buße to busse, parts Işık from ışık, and knows nothing
of Unicode's forms, so where any of that may matter its keys are only candidates.
"""

import functools
import itertools
import re
import unicodedata
import weakref
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from fastsim.engine.rowset import Rows
from fastsim.words.keys import spelt_rows, variant_rows
from fastsim_store.format.index import ROW_MASK, Keys, hashed
from fastsim_store.format.reader import StoreFile
from fastsim_store.format.suggestions import spread_sample
from fastsim_store.support.threads import slices

Candidates = list[tuple[int, str]]  # rows and their words, in NFC

_DOTLESS = "\u0131"
_TURKISH_LOWER = str.maketrans({"I": _DOTLESS, "İ": "i"})
_TURKISH_LETTER = re.compile(f"[{_DOTLESS}İşŞğĞ]")
_TURKISH_SHARE = 0.03  # of keys with a dotless i; in Turkish it is about a third
_SHARP_S = re.compile("ß|ẞ|[sS]s")
_WIDE_LETTER = re.compile(r"[^\x00-\xbf\u2000-\u206f]")
_AT_ONCE = 2**10
_MOST_KEPT = 2**15  # keys in an unusual form, at 8 bytes each; more are scanned for each time
_OTHER_WORD = 2

_turkish: weakref.WeakKeyDictionary[StoreFile, bool] = weakref.WeakKeyDictionary()
_unusual: weakref.WeakKeyDictionary[StoreFile, Keys] = weakref.WeakKeyDictionary()

normal = functools.partial(unicodedata.normalize, "NFC")


def folded(word: str) -> str:
    """A form that is the same for a word in any letter case and Unicode form."""
    return word.lower() if word.isascii() else normal(unicodedata.normalize("NFD", word).casefold())


def lowered(word: str, turkish: bool = False) -> str:
    """The word in lower case: by Turkish rules if asked, or if it has Turkish letters."""
    if word.isascii() and not turkish:
        return word.lower()
    word = normal(word)
    return (word.translate(_TURKISH_LOWER) if _reads_as_turkish(word, turkish) else word).lower()


def has_turkish_letters(text: str) -> bool:
    return bool(_TURKISH_LETTER.search(text))


def uppered(word: str) -> str:
    return normal(word.upper())


def any_form_rows(
    raw: StoreFile, words: Sequence[str], limit: int, form: Callable[[str], str] = normal
) -> Rows:
    """Each word's lowest row with the same `form`, or -1. Words in ASCII have but one form."""
    rows = np.full(len(words), -1, np.int64)
    places = [place for place, word in enumerate(words) if not word.isascii()]
    candidates = _candidates(raw, [words[place] for place in places], limit)
    for place, keys in zip(places, candidates, strict=True):
        wanted = form(words[place])
        rows[place] = next((row for row, key in keys if form(key) == wanted), -1)
    return rows


def any_case_rows(
    raw: StoreFile,
    words: Sequence[str],
    limit: int,
    *,
    lower_first: bool = False,
    strict: bool = True,
) -> Rows:
    """Each word's lowest row in any letter case and Unicode form, or -1.

    With `lower_first`, a key in lower case comes before the others. Unless `strict`, ss may stand
    for ß as a last resort, as it does under casefold().
    """
    rows = np.full(len(words), -1, np.int64)
    if not len(words):
        return rows
    turkish = _is_turkish(raw)
    if lower_first:
        rows = spelt_rows(raw, [lowered(word, turkish) for word in words])
        rows[rows >= limit] = -1
    places = np.flatnonzero(rows < 0)
    others = [words[place] for place in places.tolist()]
    found = spelt_rows(raw, others, folded=True)
    found[found >= limit] = -1
    rows[places] = found
    doubtful = map(_is_doubtful, others, (found >= 0).tolist(), itertools.repeat(turkish))
    places = places[np.fromiter(doubtful, bool, len(others))]
    others = [words[place] for place in places.tolist()]
    for place, word, keys in zip(places, others, _candidates(raw, others, limit), strict=True):
        rows[place] = _likeliest(normal(word), keys, turkish, lower_first, strict) if keys else -1
    return rows


def may_be_missed(word: str) -> bool:
    """Whether a word may have a key although none has its casefold()."""
    return not word.isascii() or (("I" in word or word.startswith("i")) and word.isalpha())


def _is_doubtful(word: str, found: bool, turkish: bool) -> bool:
    if not found:
        return may_be_missed(word) or (turkish and "i" in word.lower())
    return bool(_SHARP_S.search(word)) or ("I" in word and _reads_as_turkish(word, turkish))


def _likeliest(word: str, keys: Candidates, turkish: bool, lower_first: bool, strict: bool) -> int:
    turkish = _reads_as_turkish(word, turkish)
    ranked = []
    for row, key in keys:
        usually = folded(key) == folded(word)
        in_turkish = lowered(key, True) == lowered(word, True)
        gap = _sharp_s_gap(word, key)
        if (usually or in_turkish) and not (strict and gap == _OTHER_WORD):
            by_the_language = in_turkish if turkish else usually
            ranked.append((gap, not by_the_language, lower_first and not key.islower(), row))
    return min(ranked)[-1] if ranked else -1


def _sharp_s_gap(word: str, key: str) -> int:
    """How far a key is from a word by its ß, which only capitals may write as SS."""
    more = key.lower().count("ß") - word.lower().count("ß")
    if more >= 0:
        return 0 if word.count("SS") >= more else _OTHER_WORD
    return 1 if key.count("SS") >= -more else _OTHER_WORD


def _reads_as_turkish(word: str, in_turkish_store: bool) -> bool:
    return in_turkish_store or has_turkish_letters(word)


def _is_turkish(raw: StoreFile) -> bool:
    """Whether I is the capital of a dotless i in the store's language."""
    if raw not in _turkish:
        words = raw.spelling.words(spread_sample(raw.rows, raw.words.word))
        dotless = sum(_DOTLESS in (word or "") for word in words)
        _turkish[raw] = dotless > _TURKISH_SHARE * len(words)
    return _turkish[raw]


def _candidates(raw: StoreFile, words: list[str], limit: int) -> Iterator[Candidates]:
    """For each word, the keys that may be it, by ascending row. The caller compares them."""
    unusual = _unusual_rows(raw, words)
    for part in slices(len(words), _AT_ONCE):
        forms = list(map(_forms, words[part]))
        variants = iter(variant_rows(raw, list(itertools.chain.from_iterable(forms))))
        lists = []
        for word, some in zip(words[part], forms, strict=True):
            rows = itertools.chain(unusual.get(word, ()), *itertools.islice(variants, len(some)))
            lists.append(sorted({row for row in rows if row < limit}))
        keys = iter(raw.spelling.words(raw.words_at(list(itertools.chain.from_iterable(lists)))))
        for listed in lists:
            yield [(row, normal(next(keys) or "")) for row in listed]


def _forms(word: str) -> list[str]:
    """The forms of a word that the index does not join."""
    forms = {word, normal(word)}
    if not {"i", "I", "İ", _DOTLESS}.isdisjoint(word):
        lower = lowered(word, True)
        capitals = lower.replace("i", "İ").upper()
        forms |= {lower, capitals, capitals[0] + lower[1:]}
    return list(forms | {unicodedata.normalize("NFD", form) for form in forms})


def _unusual_rows(raw: StoreFile, words: list[str]) -> dict[str, list[int]]:
    """The rows of keys that are in neither NFC nor NFD, under the words that they may be."""
    words = list(filter(_WIDE_LETTER.search, words))
    if not words:
        return {}
    wanted = _hashes(words)
    rows: dict[int, list[int]] = {}
    for keys in [_unusual[raw]] if raw in _unusual else _scan_for_unusual(raw):
        for key in keys[np.isin(keys & ~np.uint64(ROW_MASK), wanted)].tolist():
            rows.setdefault(key & ~ROW_MASK, []).append(key & ROW_MASK)
    pairs = zip(words, wanted.tolist(), strict=True)
    return {word: rows[hash_] for word, hash_ in pairs if hash_ in rows}


def _scan_for_unusual(raw: StoreFile) -> Iterator[Keys]:
    """Yield such keys as an index holds them, and remember them if they are few."""
    raw.check_unchanged()
    held: list[Keys] = [np.empty(0, np.uint64)]
    whole = True
    start = 0
    for block in raw.words.blocks(0, raw.rows):
        words = block if raw.spelling.plain else [word or "" for word in raw.spelling.words(block)]
        if not unicodedata.is_normalized("NFC", "\n".join(words)):
            places = [place for place, word in enumerate(words) if _is_unusual(word)]
            rows = np.array(places, np.uint64) + np.uint64(start)
            held.append(_hashes([words[place] for place in places]) | rows)
            if sum(map(len, held)) > _MOST_KEPT:
                yield np.concatenate(held)
                del held[1:]
                whole = False
        start += len(block)
    keys = np.concatenate(held)
    if whole:
        _unusual[raw] = keys
    yield keys


def _is_unusual(word: str) -> bool:
    return not (unicodedata.is_normalized("NFC", word) or unicodedata.is_normalized("NFD", word))


def _hashes(words: list[str]) -> Keys:
    return hashed(folded(word).encode(errors="surrogatepass") for word in words)
