"""The one resolver: every search, comparison and command finds its texts here."""

import sys
from typing import Any

import numpy as np

from fastsim.engine.rowset import Rows
from fastsim.kernels.word_join import GROUP, WordHashes, enter_words, note_rows
from fastsim.words.capitals import Mask, are_acronyms, caseless_in
from fastsim.words.lookup import LookupLike, as_lookup, whole_texts
from fastsim.words.resolved import EMPTY, UNKNOWN, Resolved
from fastsim.words.steps import Steps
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
from fastsim_store.store import Store
from fastsim_store.support.resources import Memory, Resources, memory_bytes, require_memory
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
    columns: int = 1,
    caseless: Mask | None = None,
    memory: Memory = None,
    threads: int = 1,
) -> Resolved:
    """Find each text, in the first `limit` rows. `unknown.accept` deals with those not found.

    The texts are one column, or rows of several `columns`. Capitals mean nothing in a column that
    is mostly in capitals, or else in the texts that the caller marks as `caseless`. The
    `threads` are for a store's model.
    """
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
    if raw.report.model:
        chosen = whole_texts(chosen)
    words = without_gaps(texts, name)[0]
    ids = np.empty(len(texts), np.int64)
    share = min(memory_bytes(memory) // 4, _MOST_BYTES)
    steps = Steps(raw, chosen, limit, share)
    lengths = np.fromiter(map(len, words), np.int64)
    if long := [words[place] for place in np.flatnonzero(lengths > _LONG_TEXT).tolist()]:
        # Never less than is enough for the steps that follow.
        least = max(_ENOUGH, *map(_bytes_to_compose, long))
        require_memory(memory_bytes(memory), least, f"a text of {lengths.max():,} characters")
    if caseless is None:
        respells = "respelt" in chosen.steps
        caseless = caseless_in(words, columns) if respells else np.zeros(len(words), bool)
    if caseless.any() and are_acronyms(raw, words, caseless):
        caseless = np.zeros(len(words), bool)
    for start, stop in spans_within(_TEXT_BYTES + _CHARACTER_BYTES * lengths, share):
        ids[start:stop], status[start:stop] = steps.run(words[start:stop], caseless[start:stop])
    encoded = steps.encode(Resources(memory_bytes(memory), threads))
    return Resolved(store, texts, ids, status, list(steps.recipes), chosen, name, encoded)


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
