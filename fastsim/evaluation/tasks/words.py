"""A task's words in a store: those that it asks about, and those that may answer it."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pandas as pd

from fastsim.datasets.task import Mask, Task
from fastsim.engine.metrics import score_pairs
from fastsim.engine.rowset import Rows, RowSet
from fastsim.evaluation.protocol import Protocol, words_at
from fastsim.stats.base import Values
from fastsim.words.lookup import Lookup
from fastsim.words.resolved import EXACT, SUBWORDS, UNKNOWN, Resolved
from fastsim.words.resolver import resolve
from fastsim_store.store import Store
from fastsim_store.support.resources import Resources
from fastsim_store.support.scratch import ScratchArray
from fastsim_store.support.threads import slices

PAIR = ["word1", "word2"]
QUESTION = ["a", "a_star", "b"]
_BLOCK_VALUES = 2**18
_BY_SUBWORDS = Lookup(["subwords"])

_WORD_BYTES = 160  # in a set
_BYTES_PER_LETTER = 4


def find(store: Store, words: Sequence[str], protocol: Protocol, metric: str | None) -> Resolved:
    """A word is unknown if the protocol gives it no vector, or the metric is undefined for it."""
    found = dataclasses.replace(at_rows(store, protocol.look_up(store, words)), texts=words)
    if protocol.subwords and len(missing := np.flatnonzero(~found.known)):
        texts = [words[place] for place in missing.tolist()]
        built = resolve(store, texts, _BY_SUBWORDS, limit=protocol.among(store))
        found.ids[missing] = built.ids
        found.status[missing] = built.status
        found.recipes = built.recipes
        found.lookup = built.lookup
    found.ids[~found.scorable(metric)] = -1
    return found


def at_rows(store: Store, rows: Rows) -> Resolved:
    status = np.where(rows >= 0, EXACT, UNKNOWN).astype(np.uint8)
    return Resolved(store, range(len(rows)), rows, status, [], None, "words")


def flat(words: pd.DataFrame) -> list[str]:
    """Item by item."""
    return list(words.to_numpy().ravel().tolist())


def usable_rows(store: Store, words: Sequence[str], protocol: Protocol, metric: str) -> Rows:
    """Each word's row, or -1. What only subwords could give has no row."""
    return find(store, words, protocol, metric).rows


def item_rows(store: Store, words: pd.DataFrame, protocol: Protocol, metric: str) -> Rows:
    return usable_rows(store, flat(words), protocol, metric).reshape(words.shape)


def nearness(found: Resolved, first: Rows, second: Rows, metric: str) -> Values:
    """The score of the words at each two places, higher for nearer; NaN if either is unknown."""
    scores = np.full(len(first), np.nan)
    known = np.flatnonzero(found.known[first] & found.known[second])
    for block in slices(len(known), max(1, _BLOCK_VALUES // found.store.dim)):
        some = known[block]
        scores[some] = score_pairs(found.vectors(first[some]), found.vectors(second[some]), metric)
    return -scores if metric == "euclidean" else scores


def pair_nearness(found: Resolved, metric: str) -> Values:
    return nearness(found, np.arange(0, len(found), 2), np.arange(1, len(found), 2), metric)


def audit(
    store: Store, task: Task, words: list[str], protocol: Protocol, metrics: Sequence[str]
) -> list[list[str]]:
    """For each word that is not simply found: the word, what became of it, and its stand-in."""
    found = find(store, words, protocol, None)
    usable = np.all([found.scorable(metric) for metric in metrics], axis=0)
    rows = found.rows
    records = []
    stored = words_at(store, rows)
    # A cue is also a candidate, which a word without a row cannot be.
    built = (found.status == SUBWORDS) & usable & (task.kind != "association")
    for place, (word, keys) in enumerate(zip(found.texts, found.keys(), strict=True)):
        if built[place]:
            records.append([word, "subwords", " ".join(keys)])
        elif rows[place] < 0:
            records.append([word, "unknown", ""])
        elif not usable[place] or word not in (stored[place], keys[0]):
            records.append([word, "substituted" if usable[place] else "no direction", keys[0]])
    return records


@contextmanager
def candidates(
    store: Store, protocol: Protocol, resources: Resources, others: Sequence[Store] = ()
) -> Iterator[RowSet]:
    """A key that spells no word, such as a word's ending, is never a candidate."""
    raw = store.raw
    limit = protocol.among(store) or len(store)
    if raw.spelling.plain and not others:
        yield RowSet.first(limit)
        return
    with ScratchArray(np.int64, resources.temp_dir) as kept:
        for rows in _known_rows(store, others, protocol, resources.memory // 2):
            kept.append(rows)
        yield RowSet.first(limit) if len(kept) == limit else RowSet.on_disk(kept)


def _known_rows(
    store: Store, others: Sequence[Store], protocol: Protocol, memory: int
) -> Iterator[Rows]:
    tests = [_knows(other, protocol, memory // len(others)) for other in others]
    raw = store.raw
    start = 0
    for words in raw.words.blocks(0, protocol.among(store) or len(store)):
        rows = start + np.arange(len(words))
        start = start + len(words)
        if not raw.spelling.plain:
            spelt = raw.spelling.words(words)
            rows = rows[list(map(bool, spelt))]
            words = list(filter(None, spelt))
        for knows in tests:
            known = knows(words)
            rows = rows[known]
            words = list(itertools.compress(words, known.tolist()))
        yield rows


def _knows(store: Store, protocol: Protocol, memory: int) -> Callable[[list[str]], Mask]:
    raw = store.raw
    limit = protocol.among(store) or len(store)
    size = _WORD_BYTES * limit + _BYTES_PER_LETTER * len(raw.arrays["words/text"])
    if protocol.lookup != "casefold" or not raw.spelling.plain or size > memory:
        return lambda words: protocol.look_up(store, words) >= 0
    # Where it fits the budget, a set answers several times sooner than the index on disk.
    folded = set(map(str.casefold, raw.iter_words(0, limit)))
    return lambda words: np.fromiter(map(folded.__contains__, map(str.casefold, words)), bool)
