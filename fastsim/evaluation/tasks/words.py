"""A task's words in a store: those that it asks about, and those that may answer it."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pandas as pd

from fastsim.datasets.task import Mask, Task
from fastsim.engine.rowset import Rows, RowSet
from fastsim.evaluation.protocol import Protocol, look_up, row_limit, rows_of, words_at
from fastsim.search.similarity import resolved_scores
from fastsim.stats.base import Values
from fastsim.words.resolved import COMPOSED, ENCODED, STATUSES, SUBWORDS, Resolved
from fastsim.words.spellings import may_be_missed
from fastsim_store.store import Store
from fastsim_store.support.resources import Resources
from fastsim_store.support.scratch import ScratchArray

PAIR = ["word1", "word2"]
QUESTION = ["a", "a_star", "b"]
SMALL_BUDGET = Resources(2**22, 1)  # for scoring pairs in the calls that take no `memory`

_WORD_BYTES = 160  # in a set
_BYTES_PER_LETTER = 4


def find(store: Store, words: Sequence[str], protocol: Protocol, metric: str | None) -> Resolved:
    """Look words up by the protocol. One for which the metric is undefined counts as unknown."""
    found = look_up(store, words, protocol)
    found.ids[~found.scorable(metric)] = -1
    return found


def flat(words: pd.DataFrame) -> list[str]:
    """A table's words as one list, item by item."""
    return list(words.to_numpy().ravel().tolist())


def usable_rows(store: Store, words: Sequence[str], protocol: Protocol, metric: str) -> Rows:
    """Each word's row, or -1. A word whose vector is built has no row."""
    return find(store, words, protocol, metric).rows


def item_rows(store: Store, words: pd.DataFrame, protocol: Protocol, metric: str) -> Rows:
    return usable_rows(store, flat(words), protocol, metric).reshape(words.shape)


def nearness(
    found: Resolved, first: Rows, second: Rows, metric: str, resources: Resources
) -> Values:
    """The score of the words at each two places, higher for nearer; NaN if either is unknown."""
    quietly = resources._replace(progress=False)
    scores = resolved_scores(found, first, found, second, metric, quietly)
    return -scores if metric == "euclidean" else scores


def pair_nearness(found: Resolved, metric: str, resources: Resources) -> Values:
    """The nearness of the first word to the second, the third to the fourth, and so on."""
    firsts = np.arange(0, len(found), 2)
    return nearness(found, firsts, firsts + 1, metric, resources)


def audit(
    store: Store, task: Task, words: list[str], protocol: Protocol, metrics: Sequence[str]
) -> list[list[str]]:
    """List each word that is not simply found, with what became of it and its stand-in."""
    found = find(store, words, protocol, None)
    usable = np.all([found.scorable(metric) for metric in metrics], axis=0)
    rows = found.rows
    records = []
    stored = words_at(store, rows)
    # A cue is also a candidate, which a word without a row cannot be.
    built = np.isin(found.status, [SUBWORDS, COMPOSED, ENCODED])
    built &= usable & (task.kind != "association")
    for place, (word, keys) in enumerate(zip(found.texts, found.keys(), strict=True)):
        if built[place]:
            records.append([word, STATUSES[found.status[place]], " ".join(keys)])
        elif rows[place] < 0:
            records.append([word, "unknown", ""])
        elif not usable[place] or word not in (stored[place], keys[0]):
            records.append([word, "substituted" if usable[place] else "no direction", keys[0]])
    return records


@contextmanager
def candidates(
    store: Store, protocol: Protocol, resources: Resources, others: Sequence[Store] = ()
) -> Iterator[RowSet]:
    """The rows that may answer, of those whose words the `others` know too.

    A key that spells no word, such as a word's ending, is never a candidate.
    """
    raw = store.raw
    limit = row_limit(store, protocol)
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
    for words in raw.words.blocks(0, row_limit(store, protocol)):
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
    limit = row_limit(store, protocol)
    size = _WORD_BYTES * limit + _BYTES_PER_LETTER * len(raw.arrays["words/text"])
    folds = protocol.lookup == "casefold" and raw.spelling.plain and not raw.report.model
    if not folds or size > memory:
        return lambda words: rows_of(store, words, protocol) >= 0
    # Where it fits the budget, a set answers several times sooner than the index on disk.
    folded = set(map(str.casefold, raw.iter_words(0, limit)))

    def knows(words: list[str]) -> Mask:
        known = np.fromiter(map(folded.__contains__, map(str.casefold, words)), bool)
        places = [place for place in np.flatnonzero(~known).tolist() if may_be_missed(words[place])]
        known[places] = rows_of(store, [words[place] for place in places], protocol) >= 0
        return known

    return knows
