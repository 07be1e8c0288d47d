"""The one resolver: every search, comparison and command finds its texts here."""

import itertools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsim.engine.rowset import Rows
from fastsim.kernels.word_join import GROUP, WordHashes, enter_words, note_rows
from fastsim.words.keys import Strings, respellings, same_upper_rows, spelt_rows
from fastsim.words.lookup import CASE_RULES, Lookup, LookupLike, as_lookup, weight_of
from fastsim.words.resolved import EMPTY, EXACT, RESPELT, STATUSES, UNKNOWN, Codes, Recipe, Resolved
from fastsim.words.texts import (
    Texts,
    distinct_texts,
    is_same_store,
    often_repeated,
    store_in,
    text_list,
    tidied,
    without_gaps,
)
from fastsim_store.errors import InputTypeError
from fastsim_store.format.reader import StoreFile
from fastsim_store.format.subwords import NGRAMS
from fastsim_store.store import Store
from fastsim_store.support.resources import Memory, memory_bytes, require_memory
from fastsim_store.support.threads import slices, spans_within

LEAST_WORDS = 2**15  # fewer do not repay loading the kernels
_STORED_BYTES_PER_WORD = 100  # that pass in the time of one look-up in the index
_WORD_BYTES = 72  # a word's offset, slots and first place
_AT_ONCE = 2**11  # strings that stay in cache while they are checked, measured and joined

__all__ = ["Texts", "resolve", "text_list"]

# What a batch holds for each text and each of its characters: all its forms, words and keys.
_TEXT_BYTES = 400
_CHARACTER_BYTES = 40
_MOST_BYTES = 2**25
# One text that is longer than this cannot be left to a batch's share of the budget.
_LONG_TEXT = 2**15
_COPIES = 12  # of it: tidied, respelt, folded and encoded
_PART_BYTES = 200  # for each of its words
_ENOUGH = 16_000_000
_DISTINCT_BYTES = 100  # a text's place, and at worst its entry in a dictionary
_FOLDING = ("casefold", "upper")


class Steps:
    """The steps of a look-up, as methods.

    Each takes the texts that are still open, as typed and tidied, and gives their ids or -1.
    """

    def __init__(self, raw: StoreFile, lookup: Lookup, limit: int, memory: int) -> None:
        self._raw = raw
        self._lookup = lookup
        self._limit = limit
        self._memory = memory
        self.recipes: dict[Recipe, int] = {}  # with their ids, which count on from the last row

    def run(self, texts: list[str]) -> tuple[Rows, Codes]:
        if not often_repeated(texts):
            return self._in_turn(self._lookup.steps, texts, list(map(tidied, texts)))
        texts, places = distinct_texts(texts)
        ids, status = self._in_turn(self._lookup.steps, texts, list(map(tidied, texts)))
        return ids[places], status[places]

    def _in_turn(
        self, steps: Sequence[str], texts: list[str], tidy: list[str]
    ) -> tuple[Rows, Codes]:
        both = np.fromiter(texts, object, len(texts)), np.fromiter(tidy, object, len(tidy))
        ids = np.full(len(texts), -1, np.int64)
        status = np.full(len(texts), EMPTY, np.uint8)
        status[np.flatnonzero(both[1])] = UNKNOWN
        for step in steps:
            # A table may have a key of spaces alone, which gensim's rule and ours then find.
            waiting = np.flatnonzero(ids < 0 if step in _FOLDING else status == UNKNOWN)
            if len(waiting):
                ids[waiting] = getattr(self, step)(both[0][waiting], both[1][waiting])
                found = waiting[ids[waiting] >= 0]
                status[found] = self._status(step, both[0][found], ids[found])
        return ids, status

    def _status(self, step: str, texts: Strings, rows: Rows) -> Any:
        """How a step found these texts. A rule of case finds some as they were typed."""
        if step not in CASE_RULES:
            return STATUSES.index(step)
        return np.where(rows == self.exact(texts, texts), EXACT, RESPELT)

    def exact(self, texts: Strings, tidy: Strings) -> Rows:
        rows = self._rows(texts)
        spelling = self._raw.spelling
        if not spelling.plain:
            # A text that is spelt already, such as a neighbour that was returned, is its own key.
            missing = np.flatnonzero(rows < 0)
            spelt = missing[list(map(bool, spelling.words(texts[missing])))]
            own = self._raw.find(texts[spelt].tolist())
            rows[spelt] = np.where(own < self._limit, own, -1)
        return rows

    def respelt(self, texts: Strings, tidy: Strings) -> Rows:
        owners, forms = respellings(texts, tidy, self._lookup.joiners)
        rows = np.full(len(texts), -1, np.int64)
        # Any form in the text's own case comes before any in another case.
        asked = forms != texts[owners]
        for folded in (False, True):
            found = self._rows(forms[asked], folded)
            whose, firsts = np.unique(owners[asked][found >= 0], return_index=True)
            rows[whose] = found[found >= 0][firsts]
            asked = rows[owners] < 0
        return rows

    def casefold(self, texts: Strings, tidy: Strings) -> Rows:
        rows = np.where(tidy != "", self.exact(texts, tidy), -1)
        missing = np.flatnonzero(rows < 0)
        rows[missing] = self._rows(texts[missing], folded=True)
        return rows

    def upper(self, texts: Strings, tidy: Strings) -> Rows:
        return same_upper_rows(self._raw, texts.tolist(), self._limit)

    def lower(self, texts: Strings, tidy: Strings) -> Rows:
        return self.exact(np.fromiter(map(str.lower, texts), object, len(texts)), tidy)

    def subwords(self, texts: Strings, tidy: Strings) -> Rows:
        ids = np.full(len(texts), -1, np.int64)
        subwords = self._raw.subwords
        if subwords is None:
            return ids
        found: NDArray[np.bool_]
        if subwords.kind == NGRAMS:
            found = np.array([" " not in text for text in tidy])
            places = np.flatnonzero(found)
            size = max(1, self._memory // (8 * self._raw.dim))
            for some in np.array_split(places, 1 + len(places) // size):
                found[some] = ~np.isnan(
                    subwords.vectors(tidy[some].tolist(), self._memory // 2)[:, 0]
                )
        else:
            tokens = subwords.rows(tidy.tolist())
            found = np.array([bool(rows) and max(rows) < self._limit for rows in tokens])
        ids[found] = list(map(self._id, tidy[found]))
        return ids

    def composed(self, texts: Strings, tidy: Strings) -> Rows:
        lookup = self._lookup
        ids = np.full(len(texts), -1, np.int64)
        gaps = np.fromiter(map(str.count, tidy, itertools.repeat(" ")), np.int64, len(tidy))
        if not len(places := np.flatnonzero(gaps)):
            return ids
        words = " ".join(tidy[places]).split(" ")
        distinct, order = distinct_texts(words)
        steps = [step for step in lookup.steps if step != "composed"]
        parts = self._in_turn(steps, distinct, distinct)[0][order]
        starts = np.append(0, np.cumsum(gaps[places] + 1))[:-1]
        known = np.add.reduceat(parts >= 0, starts, dtype=np.int64)
        whole = known > (0 if lookup.known_only else gaps[places])
        used = (parts >= 0) & np.repeat(whole, gaps[places] + 1)
        flat = iter(parts[used].tolist())
        counts = known[whole].tolist()
        phrases = (tuple(itertools.islice(flat, count)) for count in counts)
        if lookup.weights is None:
            ids[places[whole]] = [self._id((phrase, None)) for phrase in phrases]
            return ids
        weights = (weight_of(lookup.weights, word) for word in itertools.compress(words, used))
        for place, phrase in zip(places[whole], phrases, strict=True):
            if any(shares := tuple(itertools.islice(weights, len(phrase)))):
                ids[place] = self._id((phrase, shares))
        return ids

    def _rows(self, words: Strings, folded: bool = False) -> Rows:
        rows = spelt_rows(self._raw, words.tolist(), folded)
        rows[rows >= self._limit] = -1
        return rows

    def _id(self, recipe: Recipe) -> int:
        return self.recipes.setdefault(recipe, self._raw.rows + len(self.recipes))


def find_many(raw: StoreFile, words: list[Any], memory: int) -> Rows | None:
    """Each word's row or -1, by one pass over the store's words.

    None if `raw.find` is quicker, or if the words are odd or do not fit `memory`.
    """
    text = raw.arrays["words/text"]
    offsets = raw.arrays["words/offsets"]
    if len(text) > _STORED_BYTES_PER_WORD * len(words) or (table := _table(words, memory)) is None:
        return None
    raw.check_unchanged()
    firsts = np.empty(len(words), np.int64)
    rows = np.full(len(words), -1, np.int64)
    enter_words(table, firsts)
    left = np.count_nonzero(table.slots)
    for part in slices(raw.rows, 2**15):
        if not left:
            break
        edges = offsets.read(part.start, part.stop + 1)[:, 0].astype(np.int64, copy=False)
        if edges[0] < 0 or edges[-1] > len(text) or (edges[:-1] >= edges[1:]).any():
            return None  # damage, which the index will explain
        for low, high, start, stop in text.windows(edges[:-1], edges[1:]):
            stored = text.read(start, stop).reshape(-1)
            left -= note_rows(table, stored, edges[low : high + 1] - start, part.start + low, rows)
    return rows[firsts]


def _table(words: list[Any], memory: int) -> WordHashes | None:
    text = bytearray()
    room = memory - _WORD_BYTES * len(words)
    for part in slices(len(words), _AT_ONCE):
        some = words[part]
        if set(map(type, some)) != {str} or 2 * len(text) + 8 * sum(map(len, some)) > room:
            return None
        try:
            text += "\n".join([*some, ""]).encode()
        except UnicodeError:
            return None
    joined = np.frombuffer(text, np.uint8)
    offsets = np.append(0, np.flatnonzero(joined == ord("\n")) + 1)
    if len(offsets) != len(words) + 1:
        return None
    slots = np.zeros(1 << (2 * len(words)).bit_length(), np.int64)
    return WordHashes(joined, offsets, slots, np.empty(GROUP + 1, np.int64))


def resolve(
    store: Store,
    texts: Texts,
    lookup: LookupLike = "flexible",
    *,
    name: str = "words",
    limit: int | None = None,
    memory: Memory = None,
) -> Resolved:
    """Find each text, in the first `limit` rows. `unknown.accept` deals with those not found."""
    chosen = as_lookup(lookup)
    if (other := store_in(texts, name)) is not None and not is_same_store(other, store):
        raise InputTypeError(
            f"{name} is another store, whose vectors would not be used. Give its .words to look "
            f"those up in {store.path}"
        )
    texts = text_list(texts, name)
    raw = store.raw
    limit = limit or raw.rows
    status = np.zeros(len(texts), np.uint8)  # EXACT
    if chosen is None:
        ids = _rows_of_keys(raw, texts, limit, name, memory)
        if len(missing := (ids < 0).nonzero()[0]):
            blank = (
                not isinstance(texts[at], str) or not tidied(texts[at]) for at in missing.tolist()
            )
            status[missing] = np.where(np.fromiter(blank, bool), EMPTY, UNKNOWN)
        return Resolved(store, texts, ids, status, [], None, name)
    words = without_gaps(texts, name)[0]
    ids = np.empty(len(texts), np.int64)
    share = min(memory_bytes(memory) // 4, _MOST_BYTES)
    steps = Steps(raw, chosen, limit, share)
    lengths = np.fromiter(map(len, words), np.int64)
    if long := [words[place] for place in np.flatnonzero(lengths > _LONG_TEXT).tolist()]:
        # Never less than is enough for the steps that follow.
        least = max(_ENOUGH, *map(_bytes_to_compose, long))
        require_memory(memory_bytes(memory), least, f"a text of {lengths.max():,} characters")
    for start, stop in spans_within(_TEXT_BYTES + _CHARACTER_BYTES * lengths, share):
        ids[start:stop], status[start:stop] = steps.run(words[start:stop])
    return Resolved(store, texts, ids, status, list(steps.recipes), chosen, name)


def _bytes_to_compose(text: str) -> int:
    return _COPIES * sys.getsizeof(text) + _PART_BYTES * sum(map(text.count, " \t\n"))


def _rows_of_keys(raw: StoreFile, texts: list[Any], limit: int, name: str, memory: Memory) -> Rows:
    if len(texts) == 1 and type(texts[0]) is str:
        row = raw.row_of(texts[0])
        return np.array([row if row < limit else -1], np.int64)
    rows = _rows_of_many(raw, texts, memory) if len(texts) >= LEAST_WORDS else None
    if rows is None:
        words, gaps = without_gaps(texts, name)
        rows = raw.find(words)
        rows[gaps] = -1
    rows[rows >= limit] = -1
    return rows


def _rows_of_many(raw: StoreFile, texts: list[Any], memory: Memory) -> Rows | None:
    share = memory_bytes(memory) // 2
    if _DISTINCT_BYTES * len(texts) <= share and _are_repetitive_words(texts):
        distinct, places = distinct_texts(texts)
        rows = find_many(raw, distinct, share // 2) if len(distinct) >= LEAST_WORDS else None
        return (raw.find(distinct) if rows is None else rows)[places]
    return find_many(raw, texts, share)


def _are_repetitive_words(texts: list[Any]) -> bool:
    try:
        return often_repeated(texts) and set(map(type, texts)) == {str}
    except TypeError:  # one has no hash, and will be refused by name
        return False
