"""How far two stores agree on each word's nearest neighbours."""

import functools
import numbers
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from fastsim.compare.pair import Pair, Shared
from fastsim.compare.vocabulary import Selection, by_word, counts_rows
from fastsim.engine import rowset
from fastsim.engine.queries import LEAST_BATCH, QuerySource
from fastsim.engine.rowset import Candidates, Rows
from fastsim.engine.searcher import Searcher
from fastsim.kernels.exact import Doubles
from fastsim.search.inputs import Among
from fastsim.words.lookup import LookupLike
from fastsim_store.errors import BudgetError, InputError
from fastsim_store.store import StoreLike
from fastsim_store.support.arguments import checked
from fastsim_store.support.resources import Memory, Resources, planned_with, positive_int
from fastsim_store.support.scratch import TempDir
from fastsim_store.support.threads import slices

if TYPE_CHECKING:
    import pandas as pd

Agree = Callable[[Rows, Rows], Doubles]
# Some of the queries, for each store, and the rows of the first store that each leaves out.
Queries = Callable[[slice], tuple[list[QuerySource], Rows]]
Result = TypeVar("Result")

_ENTRIES_AT_ONCE = 2**13
_ENTRY_BYTES = 24  # a neighbour's row in each store, and its score in one

MEASURES = ("overlap", "jaccard", "rbo")


def agreement(first: Rows, second: Rows, measure: str, persistence: float) -> Doubles:
    """Measure how far each line of `first` agrees with that of `second`. None repeats an item."""
    count, k = first.shape
    both = np.concatenate([first, second], axis=1)
    order = np.argsort(both, axis=1)
    lines, places = np.nonzero(np.diff(np.take_along_axis(both, order, axis=1)) == 0)
    # A common item counts from the later of its two places.
    depths = np.maximum(order[lines, places] % k, order[lines, places + 1] % k)
    common = np.bincount(lines * k + depths, minlength=count * k).reshape(count, k).cumsum(axis=1)
    if measure != "rbo":
        whole = k if measure == "overlap" else 2 * k - common[:, -1]
        return np.asarray(common[:, -1] / whole)
    weights = persistence ** np.arange(k, dtype=float)
    weights[:-1] *= 1 - persistence  # the last depth stands for all that lie below it
    return np.asarray((common / np.arange(1, k + 1) * weights).sum(axis=1) / weights.sum())


def agreement_by_word(
    pair: Pair, words: Selection, among: Among, k: int, agree: Agree, name: str
) -> "pd.Series":
    if not counts_rows(words):
        asked = pair.ask(words)
        if not len(asked):
            return asked.series(np.empty(0), name)
        candidates = pair.shared(among, "among")
        own_rows = asked.own_rows(candidates)

        def named(part: slice) -> tuple[list[QuerySource], Rows]:
            places = np.arange(part.start, part.stop)
            return [one.at(places).source(pair.metric) for one in asked.found], own_rows[part]

        return asked.series(_of_some(pair, len(asked), named, candidates, k, agree), name)
    queries = pair.shared(words)
    if counts_rows(among) and words == among:
        values = _of_all(pair, queries, k, agree)
    else:
        candidates = pair.shared(among, "among", warn=words is not None)

        def stored(part: slice) -> tuple[list[QuerySource], Rows]:
            rows = queries.read(part.start, part.stop)
            return list(map(QuerySource.of_rows, pair.stores, rows)), rows[0][:, None]

        values = _of_some(pair, len(queries), stored, candidates, k, agree)
    return by_word(pair.words_of(queries), values, name)


def _of_some(
    pair: Pair, count: int, queries: Queries, candidates: Shared, k: int, agree: Agree
) -> Doubles:
    k = min(k, len(candidates))
    values = np.empty(count)
    step = max(1, min(count, max(LEAST_BATCH, pair.resources.memory // 12 // (_ENTRY_BYTES * k))))

    def search(side: int, source: QuerySource, left_out: Rows) -> Rows:
        def within(resources: Resources) -> Rows:
            searcher = Searcher(pair.stores[side], resources._replace(progress=False))
            among = Candidates((candidates.in_a, candidates.in_b)[side])
            return searcher.top_k(replace(source, leave_out=left_out), k, pair.metric, among)[0]

        found = _beside(pair.resources, pair.held + step * _ENTRY_BYTES * k, within)
        advance((len(found) + side) // 2)
        return found

    with pair.resources.progress_bar("Comparing", count, "words") as advance:
        for part in slices(count, step):
            (of_a, of_b), own = queries(part)
            with planned_with(functools.partial(search, 1, of_b, own)):
                in_a = search(0, of_a, own)
            in_b = search(1, of_b, candidates.partners_of(own))
            for some in slices(len(own), 1 + _ENTRIES_AT_ONCE // k):
                translated = candidates.partners_of(in_a[some])
                values[part][some] = _compare(pair, translated, in_b[some], agree)
            del in_a, in_b
    return values


def _of_all(pair: Pair, words: Shared, k: int, agree: Agree) -> Doubles:
    """Find every word's agreement, with the same words as candidates.

    Among themselves, which takes half the work. The second store's lists wait on disk.
    """
    k = min(k, len(words))
    values = np.empty(len(words))
    done = 0
    waiting = pair.file(np.int32)
    starts = pair.table(np.int64, len(pair.b))

    def keep(resources: Resources) -> None:
        lists = Searcher(pair.b, resources).neighbour_lists(words.in_b, k, pair.metric, words.in_b)
        for rows, found, _ in lists:
            rowset.add_at(starts, rows, waiting.append(found) + k * np.arange(len(rows)))

    def compare(resources: Resources) -> None:
        nonlocal done
        lists = Searcher(pair.a, resources).neighbour_lists(words.in_a, k, pair.metric, words.in_a)
        for rows, found, _ in lists:
            for some in slices(len(rows), 1 + _ENTRIES_AT_ONCE // k):
                places = rowset.take_at(starts, words.partners_of(rows[some])).tolist()
                in_b = np.array([waiting.read(place, place + k) for place in places])
                values[done:][some] = _compare(pair, words.partners_of(found[some]), in_b, agree)
            done += len(rows)

    with planned_with(lambda: compare(pair.resources)):
        _beside(pair.resources, pair.held, keep)
    _beside(pair.resources, pair.held, compare)
    return values


def _compare(pair: Pair, first: Rows, second: Rows, agree: Agree) -> Doubles:
    """Measure the agreement of lists that may be padded with -1.

    With too few candidates, a query that is one of them has a shorter list.
    """
    widths = (first >= 0).sum(axis=1)
    values = np.empty(len(first))
    if not widths.all():
        raise InputError(f"{pair} share no other word to be a neighbour")
    for width in set(widths.tolist()):
        lines = widths == width
        values[lines] = agree(first[lines, :width], second[lines, :width])
    return values


def _beside(resources: Resources, held: int, search: Callable[[Resources], Result]) -> Result:
    """Search in what `held` bytes leave. A plan's least has room for them, and is refused whole."""
    try:
        return search(resources._replace(memory=resources.memory - held))
    except BudgetError:
        pass
    return search(resources)


@checked
def rank_overlap(
    a: StoreLike,
    b: StoreLike,
    words: Selection = None,
    k: int = 50,
    *,
    measure: str = "overlap",
    persistence: float = 0.9,
    metric: str = "cosine",
    among: Among = None,
    lookup: LookupLike = "exact",
    unknown: str = "error",
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> "pd.Series":
    """For each word, the agreement from 0 to 1 of its `k` nearest neighbours in `a` and in `b`.

    Parameters
    ----------
    a, b : Store or path
        They may differ in words, order and dimensions.
    words : str, list of str or int, optional
        By default all the shared words. N means those in the first N rows of both stores.
    k : int
    measure : {"overlap", "jaccard", "rbo"}
        The shared neighbours over k, or over all the neighbours, or extrapolated rank-biased
        overlap.
    persistence : float
        Under "rbo", each place weighs this many times the one before.
    metric : {"cosine", "correlation", "dot", "euclidean"}
    among : list of str, int, mask or array of rows, optional
        Neighbours are taken from the shared words: all, these, those in the first N rows of both
        stores, or those in these rows of `a`.
    lookup : {"exact", "flexible"} or Lookup
        Take each text as a key, or also respell it and compose phrases, as `match` shows.
    unknown : {"error", "skip"}
        "skip" keeps one of `words` that a store lacks in its place, with NaN, and warns once.
    memory, threads, progress, temp_dir : optional
        The memory budget (such as "64MB"), the threads, whether to show a progress bar, and the
        folder for temporary data.

    Returns
    -------
    pandas.Series
        A value for each word, in the order given, or else in that of `a`.

    Examples
    --------
    >>> full = fastsim.open("minilm.h5")
    >>> words = full.words[2000:2500]
    >>> half = fastsim.convert(full[words][:, :192], "half.h5", words=words)
    >>> fastsim.rank_overlap(full, half, ["king", "city"], k=10).to_dict()
    {'king': 0.5, 'city': 0.5}
    """
    k = positive_int(k, "k")
    if measure not in MEASURES:
        raise InputError(f"unknown measure {measure!r}: choose from {', '.join(MEASURES)}")
    if not (isinstance(persistence, numbers.Real) and 0 < persistence < 1):
        raise InputError(f"persistence must lie between 0 and 1, not {persistence!r}")
    agree = functools.partial(agreement, measure=measure, persistence=persistence)
    resources = Resources.of(memory, threads, progress, temp_dir)
    with Pair(a, b, resources, metric, lookup, unknown) as pair:
        return agreement_by_word(pair, words, among, k, agree, measure)
