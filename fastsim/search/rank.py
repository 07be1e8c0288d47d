"""A word's exact place among another's neighbours, found by counting."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsim.engine.metrics import check_metric
from fastsim.engine.rowset import RowSet
from fastsim.engine.searcher import Searcher
from fastsim.search.inputs import Among, ask_groups, candidate_rows, opened_queries
from fastsim.words.lookup import LookupLike
from fastsim.words.resolved import Resolved
from fastsim.words.resolver import resolve
from fastsim.words.texts import Groups, group_list
from fastsim.words.unknown import Mask, accept
from fastsim_store.errors import InputError
from fastsim_store.store import Store, StoreLike, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.display import quoted
from fastsim_store.support.resources import Memory, Resources
from fastsim_store.support.scratch import TempDir


@checked
def rank(
    store: StoreLike,
    pairs: Groups,
    *,
    metric: str = "cosine",
    among: Among = None,
    source: StoreLike | None = None,
    lookup: LookupLike = "exact",
    unknown: str = "error",
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> NDArray[Any]:
    """For each pair, find the second word's place among the first word's `neighbours`.

    Parameters
    ----------
    store : Store or path
        The vectors.
    pairs : list of (str, str)
        Or one pair, a table of two columns, a dict from a word to its partners, or a file.
    metric : {"cosine", "correlation", "dot", "euclidean"}
        How nearness is measured. A Euclidean score is a distance, so lower is nearer.
    among : int, list of str, or array of int or bool, optional
        The candidates: the first N rows, these words, these rows, or the rows where a mask is true.
        Unknown words are skipped with a warning.
    source : Store or path, optional
        Look the first words up in this store, whose space is aligned with the first, and leave
        nothing out.
    lookup : {"exact", "flexible"} or Lookup
        Take each text as a key, or also respell it and compose phrases, as `match` shows.
    unknown : {"error", "skip"}
        "skip" warns once, and gives NaN to a pair with a text that has no vector or no score.
    memory : int or str, optional
        The memory budget, in bytes or as text such as "64MB".
    threads : int, optional
        By default, all the cores that the process may use.
    progress : bool, optional
        By default, a bar appears for long work on a terminal or in a notebook.
    temp_dir : path, optional
        Where a file of vectors is kept as a store meanwhile.

    Returns
    -------
    ndarray of int64, or of float64 under unknown="skip"
        Places, from 1. A second word that is no candidate is an error. A composed one has the place
        that its vector would take. Any keys that stood in are named in a warning.

    Examples
    --------
    >>> fastsim.rank("minilm.h5", [("king", "queen"), ("king", "prince")])
    array([2, 4])
    """
    check_metric(metric)
    resources = Resources.of(memory, threads, progress, temp_dir)
    with using(store) as opened, ExitStack() as stack:
        _, origin = opened_queries(stack, opened, None, source, resources)
        rules = metric, lookup, unknown, resources.memory
        if origin is None:
            found, members, usable = ask_groups(opened, pairs, 2, *rules)
            firsts, seconds = map(found.at, members[usable].T)
            queries = firsts.source(metric)
        else:
            firsts, seconds, usable = _across(origin, opened, pairs, *rules)
            queries = replace(firsts.source(metric), leave_out=None)
        candidates = candidate_rows(opened, among, lookup)
        _check_places(firsts, seconds, candidates, origin is None)
        targets = seconds.source(metric)
        # A vector that is no row ties as row -1, and so wins.
        ranks = Searcher(opened, resources).ranks(
            queries, targets, seconds.rows, metric, candidates
        )
    if unknown == "error":
        return ranks
    places = np.full(len(usable), np.nan)
    places[usable] = ranks
    return places


def _across(
    source: Store,
    store: Store,
    pairs: Groups,
    metric: str,
    lookup: LookupLike,
    unknown: str,
    memory: int,
) -> tuple[Resolved, Resolved, Mask]:
    """Look the first words up in the source and the second in the store, and mark whole pairs."""
    listed = group_list(pairs, 2, "pairs")
    sides = [
        resolve(where, [pair[side] for pair in listed], lookup, name=name, memory=memory)
        for side, (where, name) in enumerate([(source, "first words"), (store, "second words")])
    ]
    usable = np.logical_and(*accept(sides, unknown, metric))
    return sides[0].at(np.flatnonzero(usable)), sides[1].at(np.flatnonzero(usable)), usable


def _check_places(firsts: Resolved, seconds: Resolved, candidates: RowSet, one_store: bool) -> None:
    rows = seconds.rows
    own = (firsts.ids == seconds.ids) & one_store
    if one_store and isinstance(lists := firsts.own_rows(), list):
        own |= np.array([row in some for row, some in zip(rows.tolist(), lists, strict=True)], bool)
    for wrong, reason in [
        (own, "a word is not its own neighbour"),
        ((rows >= 0) & ~candidates.contains(rows), "it is not in `among`"),
    ]:
        if wrong.any():
            first, second = (quoted(side.texts[int(wrong.argmax())]) for side in (firsts, seconds))
            raise InputError(f"{second} has no rank for {first}: {reason}")
