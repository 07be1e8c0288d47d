"""Hubness: how unevenly words occur in each other's lists of neighbours."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fastsim.compare.vocabulary import row_blocks, scorable_rows
from fastsim.engine import rowset
from fastsim.engine.metrics import check_metric
from fastsim.engine.rowset import Rows
from fastsim.engine.searcher import Searcher
from fastsim.search.inputs import Among, candidate_rows
from fastsim.search.results import text_column
from fastsim.tables import html_table, text_table
from fastsim.words.lookup import LookupLike, as_lookup
from fastsim_store.store import Store, StoreLike, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.resources import Memory, Resources, positive_int
from fastsim_store.support.scratch import ScratchArray, TempDir
from fastsim_store.support.threads import spans

if TYPE_CHECKING:
    import pandas as pd

STATISTICS = ("size", "k", "skewness", "robin_hood", "antihubs", "hub_occurrence")
_ENTRIES_AT_ONCE = 2**15
_HUBS_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Hubness:
    """Statistics of each word's count: the number of other words that have it as a neighbour."""

    size: int  # the words searched
    k: int
    skewness: float  # NaN if all counts are equal
    robin_hood: float  # the share of list places that would have to move to make them equal
    antihubs: float  # the share of words in no list
    hub_occurrence: float  # the share of list places that hubs fill
    hubs: "pd.DataFrame"  # word, row and count of those in at least 2k lists, largest first
    histogram: "pd.Series"  # the number of words with each count

    def __repr__(self) -> str:
        return "\n\n".join(text_table(*table) for table in self._tables())

    def _repr_html_(self) -> str:
        return "".join(html_table(*table) for table in self._tables())

    def _tables(self) -> list[tuple[list[str], list[list[object]]]]:
        statistics = list(STATISTICS), [[getattr(self, name) for name in STATISTICS]]
        return [statistics, (list(self.hubs), self.hubs.head(_HUBS_SHOWN).to_numpy().tolist())]


@checked
def hubness(
    store: StoreLike,
    k: int = 10,
    *,
    metric: str = "cosine",
    among: Among = None,
    lookup: LookupLike = "exact",
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> Hubness:
    """Count how often each word is among the `k` nearest of the others, and name the hubs.

    Parameters
    ----------
    store : Store or path
    k : int
        The neighbours of each word.
    metric : {"cosine", "correlation", "dot", "euclidean"}
    among : list of str, int, mask or array of rows, optional
        Search only these words or rows, or the first N rows, and only for each other.
    lookup : {"exact", "flexible"} or Lookup
        Take each listed word as a key, or also respell it. Unknown ones are skipped with a warning.
    memory, threads, progress, temp_dir : optional
        The memory budget (such as "64MB"), the threads, whether to show a progress bar, and the
        folder for temporary data.

    Returns
    -------
    Hubness
        With `size`, `k`, `skewness`, `robin_hood`, `antihubs`, `hub_occurrence`, the table
        `hubs` and the `histogram` of counts.

    Examples
    --------
    >>> found = fastsim.hubness("minilm.h5", among=3000)
    >>> round(found.skewness, 1), found.hubs["word"][0]
    (5.0, '[unused371]')
    """
    k = positive_int(k, "k")
    metric = check_metric(metric)
    as_lookup(lookup)  # refuses a wrong one, even where there are no words to look up
    resources = Resources.of(memory, threads, progress, temp_dir)
    with (
        using(store) as opened,
        scorable_rows(opened, candidate_rows(opened, among, lookup), metric, temp_dir) as rows,
        ScratchArray(np.int32, temp_dir) as counts,
    ):
        k = min(k, len(rows) - 1)
        searcher = Searcher(opened, resources)
        for _, found, _ in searcher.neighbour_lists(rows, k, metric, rows):
            for start, stop in spans(found.size, _ENTRIES_AT_ONCE):
                rowset.add_at(counts, found.reshape(-1)[start:stop], 1)
        histogram = Counter[int]()
        hubs = []
        for block in row_blocks(rows):
            occurrences = rowset.take_at(counts, block)
            histogram.update(occurrences.tolist())
            hubs.append(np.column_stack([block, occurrences])[occurrences >= 2 * k])
        return _summarise(opened, k, histogram, np.concatenate(hubs))


def _summarise(store: Store, k: int, histogram: Counter[int], hubs: Rows) -> Hubness:
    import pandas as pd

    size = histogram.total()
    # Every list is full, so the mean count is k.
    first, second, third = (
        sum(words * term(count - k) for count, words in histogram.items()) / size
        for term in (abs, lambda gap: gap**2, lambda gap: gap**3)
    )
    rows, counts = hubs[np.argsort(-hubs[:, 1], kind="stable")].T
    words = text_column(store.raw.words_at(rows))
    return Hubness(
        size=size,
        k=k,
        skewness=third / second**1.5 if second else math.nan,
        robin_hood=first / (2 * k),
        antihubs=histogram[0] / size,
        hub_occurrence=int(counts.sum()) / (size * k),
        hubs=pd.DataFrame({"word": words, "row": rows, "count": counts}),
        histogram=pd.Series(histogram, name="words").sort_index().rename_axis("count"),
    )
