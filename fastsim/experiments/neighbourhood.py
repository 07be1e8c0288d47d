"""How crowded a word's neighbourhood is, and where another word stands in it."""

import numpy as np
import pandas as pd

from fastsim.engine.metrics import check_metric
from fastsim.engine.queries import LEAST_BATCH
from fastsim.engine.rowset import Candidates, Rows, RowSet
from fastsim.engine.searcher import Searcher
from fastsim.kernels.exact import Doubles
from fastsim.search.inputs import Among, candidate_rows
from fastsim.words.lookup import LookupLike
from fastsim.words.resolved import Resolved
from fastsim.words.resolver import resolve
from fastsim.words.tally import tally_of
from fastsim.words.texts import Texts
from fastsim.words.unknown import accept
from fastsim_store.store import StoreLike, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.resources import Memory, Resources, positive_int
from fastsim_store.support.threads import slices


@checked
def density(
    store: StoreLike,
    words: Texts,
    k: int = 20,
    *,
    metric: str = "cosine",
    among: Among = None,
    lookup: LookupLike = "flexible",
    unknown: str = "skip",
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> pd.Series:
    """Find each word's neighbourhood density: its mean score with its `k` nearest words.

    Parameters
    ----------
    store : Store or path
        The vectors.
    words : str or list of str
        Words or phrases.
    k : int
        The size of the neighbourhood.
    metric, among, lookup, unknown, memory, threads, progress
        As for `fastsim.neighbours`, but for the defaults.

    Returns
    -------
    Series
        By word, in order. NaN where a word has no vector. `attrs["tally"]` counts those.

    Examples
    --------
    >>> fastsim.experiments.density("minilm.h5", ["cat", "seven"], k=10).round(2).to_dict()
    {'cat': 0.45, 'seven': 0.54}
    """
    k = positive_int(k, "k")
    resources = Resources.of(memory, threads, progress)
    with using(store) as opened:
        found = resolve(opened, words, lookup, memory=resources.memory)
        (usable,) = accept([found], unknown, check_metric(metric))
        rows = candidate_rows(opened, among, lookup)
        values = densities(found, np.flatnonzero(usable), k, metric, rows, resources)
    measured = pd.Series(values, pd.Index(found.texts, dtype=object), name="density")
    reasons = {"with no neighbours": usable}
    measured.attrs["tally"] = tally_of(found, ~np.isnan(values), reasons=reasons)
    return measured


def densities(
    found: Resolved, places: Rows, k: int, metric: str, among: RowSet, resources: Resources
) -> Doubles:
    """Find each text's mean score with its `k` nearest words: NaN but at `places`."""
    _, firsts, spread = np.unique(found.ids[places], return_index=True, return_inverse=True)
    means = np.empty(len(firsts))
    values = np.full(len(found), np.nan)
    share = resources.memory // 8  # for the lists of neighbours
    searcher = Searcher(found.store, resources.share(7 / 8))
    step = max(LEAST_BATCH, share // (32 * min(k, max(1, len(among)))))
    for part in slices(len(firsts), step):
        queries = found.at(places[firsts[part]]).source(metric)
        rows, scores = searcher.top_k(queries, k, metric, Candidates(among))
        with np.errstate(invalid="ignore"):
            means[part] = np.nansum(scores, axis=1) / (rows >= 0).sum(axis=1)
    values[places] = means[spread]
    return values


def ranks(
    found: Resolved, cues: Rows, responses: Rows, metric: str, among: RowSet, resources: Resources
) -> Doubles:
    """Rank each response among its cue's neighbours. NaN where it is the cue, or part of it.

    Both are places of texts that have a score.
    """
    own = found.at(cues).own_rows()
    assert own is not None
    inside = [row in some for row, some in zip(found.rows[responses].tolist(), own, strict=True)]
    apart = ~np.array(inside, bool) & (found.ids[cues] != found.ids[responses])
    queries = found.at(cues[apart])
    targets = found.at(responses[apart])
    places = np.full(len(cues), np.nan)
    places[apart] = Searcher(found.store, resources).ranks(
        queries.source(metric), targets.source(metric), targets.rows, metric, among
    )
    return places
