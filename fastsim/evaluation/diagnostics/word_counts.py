"""How common each word is: from SUBTLEX, the user's counts, or a store's own order."""

import itertools
import numbers
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from fastsim.compare.count_file import COUNT_COLUMNS, WORD_COLUMNS, counts_in
from fastsim.compare.frequency_law import check_row_order
from fastsim.datasets import DataDir, concreteness
from fastsim.datasets.table import TableSource, table_of
from fastsim.engine.rowset import Rows
from fastsim.evaluation.protocol import Protocol, row_limit, rows_of
from fastsim.evaluation.tasks.words import usable_rows
from fastsim.stats.base import Values
from fastsim.words.keys import spelt_rows, stored_words
from fastsim.words.resolved import at_rows
from fastsim_store.errors import InputError
from fastsim_store.store import Store

MOST_WORDS = 40_000  # in the closed vocabulary on which hubs and frequency are studied


@dataclass(frozen=True, eq=False)
class Frequencies:
    source: str  # in words, for the report
    ranks: pd.Series | None  # from 1, by word, ascending; None to go by a store's rows

    def ranks_of(self, store: Store, words: Sequence[str], protocol: Protocol) -> Values:
        """Each word's frequency rank, or NaN. An unlisted form takes that of a case variant."""
        if self.ranks is None:
            check_row_order(store)
            rows = rows_of(store, words, protocol)
            return np.where(rows >= 0, rows + 1, np.nan)
        exact = self.ranks.to_dict()
        folded = {word.casefold(): rank for word, rank in reversed(exact.items())}
        return np.array([exact.get(w, folded.get(w.casefold(), np.nan)) for w in words], float)

    def commonest(self, store: Store, protocol: Protocol) -> tuple[Rows, Values]:
        """The rows and ranks of the commonest words that the store holds as they are written."""
        limit = row_limit(store, protocol)
        if self.ranks is None:
            check_row_order(store)
            rows = first_rows(store, protocol)
            return rows, rows.astype(float) + 1
        words = self.ranks.index.tolist()
        ranks = self.ranks.to_numpy()
        held = spelt_rows(store.raw, words) >= 0
        words = list(itertools.islice(itertools.compress(words, held), MOST_WORDS))
        rows = usable_rows(store, words, Protocol(lookup="exact", vocabulary=limit), "cosine")
        kept = (rows >= 0) & ~pd.Index(rows).duplicated()
        return rows[kept], ranks[held][: len(rows)][kept]


CountSource: TypeAlias = TableSource | Mapping[str, float] | pd.Series | Frequencies | None


def first_rows(store: Store, protocol: Protocol) -> Rows:
    """The rows of the store's first words that have a cosine."""
    # Rows stand for the words, which could be too long to hold all at once.
    count = min(row_limit(store, protocol), MOST_WORDS)
    spelt = np.fromiter(map(bool, stored_words(store.raw, count)), bool)
    rows = np.flatnonzero(spelt & (store.raw.repeats.read(0, count)[:, 0] == 0))
    return rows[at_rows(store, rows).scorable("cosine")]


def read_frequencies(
    source: CountSource, data_dir: DataDir = None, encoding: str | None = None
) -> Frequencies:
    if isinstance(source, Frequencies):
        return source
    if isinstance(source, str) and source == "rows":
        return Frequencies("each store's row order", None)
    name = "your word counts"
    if source is None:
        name = "the SUBTLEX counts of Brysbaert et al.'s words"
        counts = concreteness(data_dir).set_index("word")["frequency"]
    elif isinstance(source, Mapping | pd.Series):
        for word, count in source.items():
            if not (
                isinstance(word, str)
                and isinstance(count, numbers.Real)
                and 0 <= float(count) < np.inf
            ):
                raise InputError(f"frequencies map words to counts, not {word!r} to {count!r}")
        counts = pd.Series(source, dtype=float)
    else:
        name = name if isinstance(source, pd.DataFrame) else os.path.basename(str(source))
        counts = _counts(source, encoding)
    # A list that is split by part of speech names a word several times.
    counts = counts.groupby(level=0, sort=False).sum()
    if counts.nunique() < 2:
        raise InputError(f"the counts in {name} are all equal, so they order no words")
    return Frequencies(name, counts.rank(ascending=False).sort_values(kind="stable"))


def _counts(source: TableSource, encoding: str | None) -> pd.Series:
    table = table_of(source, "frequencies", WORD_COLUMNS + COUNT_COLUMNS, encoding)
    words, counts = zip(*counts_in(table), strict=True)
    if min(counts) < 0:
        raise InputError(f"{table.where(counts.index(min(counts)))}: a count cannot be negative")
    return pd.Series(counts, pd.Index(words, dtype=object))
