"""Corrections for hubs, the words that are near to too many others.

Conneau et al.'s CSLS takes each word's mean score with its nearest off its scores. Dinu et al.'s
needs every candidate's own neighbours first.
"""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xxhash

from fastsim.engine import rowset
from fastsim.engine.gather import gather
from fastsim.engine.metrics import metric_number, score_matrix, turned
from fastsim.engine.queries import LEAST_BATCH, QuerySource, left_out_matrix
from fastsim.engine.reductions import Found, nothing_found
from fastsim.engine.rowset import Candidates, Rows, RowSet
from fastsim.engine.searcher import Searcher
from fastsim.kernels.exact import Doubles
from fastsim_store.errors import InputError
from fastsim_store.store import Store
from fastsim_store.support.resources import planned_with
from fastsim_store.support.scratch import ScratchArray, TempDir
from fastsim_store.support.threads import slices, spans

_CSLS_NEIGHBOURS = 10
_MOST_KEPT = 4
_LONGEST_SHARED = 100  # a second list any longer costs about as much as a second scan
_LIST_BYTES = 48 * _CSLS_NEIGHBOURS  # a candidate's list, and the work on it

_VALUES_AT_ONCE = 2**16


class Source(NamedTuple):
    """The words of another store, against which hubness is measured."""

    store: Store
    rows: RowSet


def csls(
    searcher: Searcher,
    asked: QuerySource,
    own: QuerySource,
    k: int,
    metric: str,
    among: Candidates,
    source: Source | None,
    own_rows: Rows | None,
) -> Found:
    """Find the best `k` by CSLS, 2 s(x, y) - r(x) - r(y): s(x, y) less a penalty (r(y) + 1) / 2.

    `own` is `asked` with only each query's own words left out. `own_rows` has the row that each
    query is, in the source if there is one, or -1.
    """
    if metric not in ("cosine", "correlation"):
        raise InputError(f'correction="csls" needs cosine or correlation, not {metric}')
    if source is not None and not len(source.rows):
        raise InputError(f"source_among holds no word of {source.store.path}")
    few = np.arange(min(len(asked), LEAST_BATCH))
    with planned_with(lambda: searcher.top_k(_queries_at(asked, few), k, metric, among)):
        hubness = _kept_hubness(searcher, metric, among.rows, source)
    own_rows = np.full(len(own), -1) if own_rows is None else own_rows
    radii = hubness.recall(own_rows)
    penalised = replace(among, penalties=hubness.penalties)
    new = np.flatnonzero(radii == 0)
    same_candidates = asked is own and not len(among.excluded)
    if same_candidates and k <= _LONGEST_SHARED and 4 * len(new) > len(own):
        rows, scores = searcher.top_k(own, max(k, _CSLS_NEIGHBOURS), metric, penalised, twins=True)
        radii = _means(scores[len(own) :, :_CSLS_NEIGHBOURS])
        rows = rows[: len(own), :k].copy()
        scores = scores[: len(own), :k].copy()
    else:
        if len(new):
            radii[new] = mean_nearness(searcher, _queries_at(own, new), metric, among.rows)
        rows, scores = searcher.top_k(asked, k, metric, penalised)
    hubness.remember(own_rows[new], radii[new])
    scores *= 2
    scores += 1 - radii[:, None]
    return rows, scores


def mean_nearness(searcher: Searcher, queries: QuerySource, metric: str, among: RowSet) -> Doubles:
    """Each query's mean score with its nearest candidates, which CSLS takes off its scores."""
    return _means(searcher.top_k(queries, _CSLS_NEIGHBOURS, metric, Candidates(among))[1])


def _means(scores: Doubles) -> Doubles:
    """Average each list in order, so that padding cannot change the bits. An empty one gives 0."""
    total = np.zeros(len(scores))
    for column in np.nan_to_num(scores).T:
        total += column
    return np.asarray(total / np.maximum(1, (~np.isnan(scores)).sum(axis=1)))


def _queries_at(queries: QuerySource, places: Rows) -> QuerySource:
    lists = queries.leave_out
    if lists is not None:
        lists = lists[places] if isinstance(lists, np.ndarray) else [lists[at] for at in places]
    return replace(queries.at(places), leave_out=lists)


class _Hubness:
    """Each candidate's penalty, and r(x) of the words asked so far: by row, on temporary disk."""

    def __init__(self, temp_dir: TempDir) -> None:
        files = ExitStack()
        self._lock = threading.Lock()
        # Another thread may still be searching when these are dropped from the store.
        self.close = weakref.finalize(self, files.close)
        self.penalties = files.enter_context(ScratchArray(np.float64, temp_dir))
        self._radii = files.enter_context(ScratchArray(np.float64, temp_dir))

    def recall(self, rows: Rows) -> Doubles:
        """Give the rows' remembered r(x): 0 for a row that is new, and for row -1."""
        with self._lock:
            return np.where(rows >= 0, rowset.take_at(self._radii, np.maximum(rows, 0)), 0.0)

    def remember(self, rows: Rows, radii: Doubles) -> None:
        rows, firsts = np.unique(rows, return_index=True)
        radii = radii[firsts[rows >= 0]]
        rows = rows[rows >= 0]
        with self._lock:
            new = rowset.take_at(self._radii, rows) == 0
            rowset.add_at(self._radii, rows[new], radii[new])


def _kept_hubness(
    searcher: Searcher, metric: str, among: RowSet, source: Source | None
) -> _Hubness:
    """Give the candidates' hubness, which is worked out once and kept with the open store."""
    kept = searcher.store.raw.kept
    against = source and (source.store.raw.identity, _digest(source.rows))
    # A forked child would share its parent's place in the file.
    key = _Hubness, os.getpid(), metric, _digest(among), against
    if (hubness := kept.get(key)) is None:
        hubness = _Hubness(searcher.resources.temp_dir)
        for rows, scores in _nearest_scores(searcher, metric, among, source):
            rowset.add_at(hubness.penalties, rows, (_means(scores) + 1) / 2)
        kept[key] = hubness
        ours = [name for name, value in list(kept.items()) if isinstance(value, _Hubness)]
        for name in ours[:-_MOST_KEPT]:
            kept.pop(name, None)
    return hubness


def _nearest_scores(
    searcher: Searcher, metric: str, among: RowSet, source: Source | None
) -> Iterator[tuple[Rows, Doubles]]:
    """Yield some candidates at a time, with the scores of the words nearest to each."""
    if source is None:
        for rows, _, scores in searcher.neighbour_lists(among, _CSLS_NEIGHBOURS, metric, among):
            yield rows, scores
        return
    given = searcher.resources
    size = max(1, given.memory // 16 // _LIST_BYTES)
    theirs = Searcher(source.store, given.share(15 / 16)._replace(progress=False))
    with given.progress_bar("Measuring hubs", len(among), "words") as advance:
        for span in spans(len(among), size):
            queries = QuerySource.of_rows(searcher.store, rows := among.read(*span))
            yield rows, theirs.top_k(queries, _CSLS_NEIGHBOURS, metric, Candidates(source.rows))[1]
            advance(len(rows))


def _digest(rows: RowSet) -> object:
    if rows.extent is not None and len(rows.extent) == len(rows):
        return rows.extent
    digest = xxhash.xxh3_128()
    for span in spans(len(rows), 2**16):
        digest.update(rows.read(*span).tobytes())
    return digest.digest()


def dinu(
    searcher: Searcher, asked: QuerySource, own: QuerySource, k: int, metric: str, among: Candidates
) -> Found:
    """The words in whose lists the query stands highest, then the nearer. A score is that place.

    `own` is `asked` with only each query's own words left out.
    """
    store = searcher.store
    number = metric_number(metric)
    # A vector that is no word of the store wins its ties.
    own_rows = left_out_matrix(own.leave_out, slice(0, len(own)))
    ties = np.where((own_rows >= 0).sum(axis=1) == 1, own_rows.max(axis=1, initial=-1), -1)
    with planned_with(lambda: next(searcher.neighbour_lists(among.rows, k, metric, among.rows))):
        depths = _depths(searcher, asked, ties, k, metric, among)
    rows, ranks = nothing_found(len(asked), min(k, len(among.rows)))
    if not depths.any():
        return rows, ranks
    keys = ranks.copy()
    depth = int(depths.max())
    step = max(1, min(256, _VALUES_AT_ONCE // max(store.dim, depth)))

    def keep(query: int, words: Rows, their_ranks: Rows, their_keys: Doubles) -> None:
        left_out = left_out_matrix(asked.leave_out, slice(query, query + 1))
        wanted = ~np.isin(words, np.append(left_out, among.excluded))
        news = zip((rows, keys, ranks), (words, their_keys, their_ranks), strict=True)
        merged = [np.append(old[query], new[wanted]) for old, new in news]
        order = np.lexsort((merged[0], -merged[1], merged[2]))[: rows.shape[1]]
        rows[query], keys[query], ranks[query] = (column[order] for column in merged)

    for words, listed, scores in searcher.neighbour_lists(among.rows, depth, metric, among.rows):
        for some in slices(len(words), step):
            vectors = gather(store.raw.vectors, words[some])
            lists = turned(scores[some], number)
            firsts = gather(store.raw.repeats, words[some])[:, 0] == 0
            for part in slices(len(asked), step):
                near = turned(score_matrix(asked.vectors(part), vectors, metric), number)
                entered = firsts & ~np.isnan(near) & ~(near < lists[:, depths[part] - 1].T)
                for place in np.flatnonzero(entered.any(axis=1)):
                    query = part.start + place
                    hit = entered[place]
                    key = near[place, hit, None]
                    lower = listed[some][hit] < ties[query]
                    before = (lists[hit] > key) | ((lists[hit] == key) & lower)
                    keep(query, words[some][hit], 1 + before.sum(axis=1), key[:, 0])
    return rows, ranks


def _depths(
    searcher: Searcher, asked: QuerySource, ties: Rows, k: int, metric: str, among: Candidates
) -> Rows:
    """How far down anyone's list each query must be looked for: its nearest words show enough."""
    closest, _ = searcher.top_k(asked, 2 * k, metric, among)
    depths = np.zeros(len(asked), np.int64)
    store = searcher.store
    for part in slices(len(asked), max(1, _VALUES_AT_ONCE // store.dim)):
        found = closest[part] >= 0
        whose = part.start + np.nonzero(found)[0]
        ranks = np.zeros(found.shape, np.int64)
        rows = closest[part][found]
        targets = asked.at(whose)
        queries = QuerySource.of_rows(store, rows, leave_out=rows[:, None])
        ranks[found] = searcher.ranks(queries, targets, ties[whose], metric, among.rows)
        for place, line in enumerate(ranks):
            depths[part.start + place] = np.sort(line[line > 0])[:k].max(initial=0)
    return depths
