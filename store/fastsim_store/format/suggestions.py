"""Other spellings of an unknown word that a store does have."""

import re
import string
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from fastsim_store.format.rows import Rows
from fastsim_store.format.spelling import Spelling
from fastsim_store.support.display import quoted
from fastsim_store.support.threads import STRING_BYTES

_MOST_SHOWN = 5
_SAMPLE = 256
_GUESS_BYTES = 2**21
_LONGEST_MISTYPED = 24
_LONGEST_AFFIX = 80
_LONGEST_MARKED = 200
# The marks of GPT-2, SentencePiece, WordPiece, CLIP and ConceptNet.
_TOKEN_FORMS = {("Ġ", ""), ("▁", ""), ("##", ""), ("", "</w>"), ("/c/en/", "")}
# As in /c/en/cat, ENTITY/Paris, en:cat; and in cat_NOUN, cat|NOUN, cat-n.
_PREFIX = re.compile(r"(?:/\w+)+/(?=.)|\w+[/:](?=.)")
TAG = re.compile(r"(?<=.)(?:[_|/][A-Z]+|[-_.][a-z])$")


class Vocabulary(Protocol):
    @property
    def affixes(self) -> list[tuple[str, str]]: ...
    @property
    def spelling(self) -> Spelling: ...
    def find(self, words: Sequence[str], folded: bool = False) -> Rows: ...
    def variants(self, words: Sequence[str]) -> list[list[int]]: ...
    def words_at(self, rows: ArrayLike) -> list[str]: ...


def unknown_word_message(path: object, unknown: list[str]) -> str:
    message = f"{quoted(unknown[0])} is not in {path}"
    if others := unknown[1:]:
        more = f" and {len(others) - _MOST_SHOWN:,} more" if len(others) > _MOST_SHOWN else ""
        listed = ", ".join(map(quoted, others[:_MOST_SHOWN]))
        message += f" (nor {'is' if len(others) == 1 else 'are'} {listed}{more})"
    return message


def did_you_mean(store: Vocabulary, word: str) -> str:
    spellings = suggestions(store, word)
    return f"Did you mean {' or '.join(map(quoted, spellings))}?" if spellings else ""


def suggestions(store: Vocabulary, word: str) -> list[str]:
    return suggestions_for(store, [word])[0]


def suggestions_for(store: Vocabulary, words: Sequence[str]) -> list[list[str]]:
    """Suggest stored words for each unknown one.

    Guesses are looked up in the index, so this is as quick on a large store as on a small.
    """

    def marked(word: str) -> list[str]:
        forms = _plain_forms(word) if len(word) <= _LONGEST_MARKED else []
        as_spelt = [] if store.spelling.plain else store.spelling.keys(forms)
        return as_spelt + [start + form + end for start, end in store.affixes for form in forms]

    def mistyped(word: str) -> list[str]:
        slips = _one_slip_away(word)
        return slips if store.spelling.plain else slips + store.spelling.keys(slips)

    found: list[list[str]] = [[] for _ in words]
    for guess in (_plain_forms, marked, mistyped):
        wanting = ((place, guess(word)) for place, word in enumerate(words) if not found[place])
        while batch := _some(wanting):
            guesses = [one for _, some in batch for one in some]
            owners = np.repeat([place for place, _ in batch], [len(some) for _, some in batch])
            hits = np.flatnonzero(store.find(guesses, folded=True) >= 0).tolist()
            rows: dict[int, set[int]] = {}
            for hit, variants in zip(hits, store.variants([guesses[h] for h in hits]), strict=True):
                rows.setdefault(owners.item(hit), set()).update(variants[:_MOST_SHOWN])
            for place, some_rows in rows.items():
                spellings = store.words_at(sorted(some_rows)[: 4 * _MOST_SHOWN])
                found[place] = list(dict.fromkeys(spellings))[:_MOST_SHOWN]
    return found


def _some(wanting: Iterator[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    batch = []
    size = 0
    for place, guesses in wanting:
        batch.append((place, guesses))
        size += sum(map(len, guesses)) + STRING_BYTES * len(guesses)
        if size > _GUESS_BYTES:
            break
    return batch


def _plain_forms(word: str) -> list[str]:
    bare = word.strip().strip("\ufeff\u200b")
    parts = re.split(r"[\s_-]+", bare)
    decomposed = unicodedata.normalize("NFKD", bare)
    forms = [
        word,
        bare,
        bare.strip(string.punctuation),
        *(joint.join(parts) for joint in ("_", "-", " ", "")),
        *(unicodedata.normalize(form, bare) for form in ("NFC", "NFD", "NFKC")),
        "".join(letter for letter in decomposed if not unicodedata.combining(letter)),
        TAG.sub("", bare),
        *(bare.removeprefix(start).removesuffix(end) for start, end in _TOKEN_FORMS),
    ]
    return [form for form in dict.fromkeys(forms) if form]


def spread_sample(rows: int, word_at: Callable[[int], str]) -> list[str]:
    """Keys from all over a store, with the middle of any long one cut out."""
    keys = map(word_at, np.linspace(0, rows - 1, min(rows, _SAMPLE), dtype=np.int64).tolist())
    cut = _LONGEST_AFFIX
    return [key if len(key) <= 2 * cut else key[:cut] + key[-cut:] for key in keys]


def affixes(sample: list[str]) -> list[tuple[str, str]]:
    """The usual marks, and any that these keys carry."""
    found = set(_TOKEN_FORMS)
    for key in sample:
        start = _PREFIX.match(key)
        end = TAG.search(key)
        found.add((start[0] if start else "", end[0] if end else ""))
    return sorted(found - {("", "")})


def _one_slip_away(word: str) -> list[str]:
    """List a word's mistypings.

    Each has a letter dropped, swapped, changed or added. Nearly any short word would match.
    """
    if not 4 <= len(word) <= _LONGEST_MISTYPED:
        return []
    letters = set(string.ascii_lowercase + word.casefold())
    slips = []
    for place in range(len(word) + 1):
        head = word[:place]
        tail = word[place:]
        rest = word[place + 1 :]
        slips += [head + rest, head + rest[:1] + tail[:1] + rest[1:]]
        slips += [f"{head}{letter}{end}" for end in (tail, rest) for letter in letters]
    return slips
