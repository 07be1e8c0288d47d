"""Nearest neighbours."""

from contextlib import ExitStack
from dataclasses import replace

from numpy.typing import ArrayLike

from fastsim.engine.metrics import check_metric
from fastsim.engine.rowset import Candidates
from fastsim.engine.searcher import Searcher
from fastsim.search.corrections import Source, csls, dinu
from fastsim.search.inputs import (
    Among,
    Exclude,
    ask,
    candidate_rows,
    check_exclusions,
    excluding,
    opened_queries,
)
from fastsim.search.results import Neighbours, spread
from fastsim.words.lookup import LookupLike
from fastsim.words.resolver import Texts
from fastsim_store.errors import InputError
from fastsim_store.store import StoreLike, WordList, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.paths import PathLike
from fastsim_store.support.resources import Memory, Resources, positive_int
from fastsim_store.support.scratch import TempDir

_CORRECTIONS = ("csls", "dinu")


@checked
def neighbours(
    store: StoreLike,
    queries: Texts | ArrayLike | PathLike,
    k: int = 10,
    *,
    metric: str = "cosine",
    among: Among = None,
    exclude: Exclude = None,
    exclude_variants: bool = False,
    correction: str | None = None,
    source: StoreLike | None = None,
    source_among: Among = None,
    lookup: LookupLike = "exact",
    unknown: str = "error",
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> Neighbours:
    """Find the exact `k` nearest words to each query, with ties to the lower row.

    One call with many queries is far quicker than many calls.

    Parameters
    ----------
    store : Store or path
        The vectors.
    queries : str, list of str, vector, matrix, Store or pathlib.Path
        A text's own words are left out. Vectors are rounded to float32. Another store, or a file
        of vectors, gives all its rows a batch at a time, and is their `source`.
    k : int
        Neighbours for each query.
    metric : {"cosine", "correlation", "dot", "euclidean"}
        How nearness is measured. A Euclidean score is a distance, so lower is nearer.
    among : int, list of str, or array of int or bool, optional
        The candidates: the first N rows, these words, these rows, or the rows where a mask is true.
        Unknown words are skipped with a warning.
    exclude : str, list of str or mapping, optional
        Words to leave out for every query; or a mapping from a query (a text as it was given, or a
        vector's position) to the words to leave out for it alone. A key that is no query is an
        error, unless every query has its own.
    exclude_variants : bool
        Also leave out a query's other upper- and lower-case forms.
    correction : {"csls", "dinu"}, optional
        Discount hubs, at the cost of comparing all candidates with each other. CSLS does that
        once for as long as the store is open.
    source : Store or path, optional
        Look the queries up in this store, whose space is aligned with the first, and leave nothing
        out. "csls" then measures a candidate's hubness against the source's words.
    source_among : int, list of str, or array of int or bool, optional
        Which of the source's words those are. By default, all.
    lookup : {"exact", "flexible"} or Lookup
        Take each text as a key, or also respell it and compose phrases, as `match` shows.
    unknown : {"error", "skip"}
        "skip" warns once, and gives no neighbours to a text that has no vector or no score.
    memory : int or str, optional
        The memory budget, in bytes or as text such as "64MB".
    threads : int, optional
        By default, all the cores that the process may use.
    progress : bool, optional
        By default, a bar appears for long work on a terminal or in a notebook.
    temp_dir : path, optional
        Where CSLS keeps up to 16 bytes a row, and a file of vectors is kept as a store.

    Returns
    -------
    Neighbours
        Their `words`, `rows` and `scores`, best first.

    Examples
    --------
    >>> fastsim.neighbours("minilm.h5", ["king", "paris"], k=2, exclude="kings").words
    [['queen', 'monarch'], ['parisian', 'france']]
    """
    k = positive_int(k, "k")
    metric = check_metric(metric)
    resources = Resources.of(memory, threads, progress, temp_dir)
    with using(store) as opened, ExitStack() as stack:
        given, origin = opened_queries(stack, opened, queries, source, resources, k)
        _check_correction(correction, origin is not None, source_among is not None)
        asked = ask(origin or opened, given, metric, lookup, unknown, resources.memory)
        own = asked.source if origin is None else replace(asked.source, leave_out=None)
        wanted = own
        candidates = Candidates(candidate_rows(opened, among, lookup))
        if exclude is not None or exclude_variants:
            check_exclusions(exclude, asked.labels)
            variants_of = asked.found if exclude_variants else None
            wanted, candidates = excluding(opened, own, candidates, exclude, variants_of, lookup)
        searcher = Searcher(opened, resources)
        if correction is None:
            found = searcher.top_k(wanted, k, metric, candidates)
        elif correction == "dinu":
            found = dinu(searcher, wanted, own, k, metric, candidates)
        else:
            hubs_of = None
            if origin is not None:
                hubs_of = Source(
                    origin, candidate_rows(origin, source_among, lookup, "source_among")
                )
            own_rows = None if asked.found is None else asked.found.rows
            found = csls(searcher, wanted, own, k, metric, candidates, hubs_of, own_rows)
        rows, scores = spread(found, asked.places, len(asked.labels))
        labels = list(asked.labels) if isinstance(asked.labels, WordList) else asked.labels
        return Neighbours(opened, labels, rows, scores, asked.stand_ins())


def _check_correction(correction: str | None, source: bool, source_among: bool) -> None:
    if correction is not None and not (isinstance(correction, str) and correction in _CORRECTIONS):
        raise InputError(
            f"unknown correction {correction!r}: choose from {', '.join(_CORRECTIONS)}"
        )
    if source and correction == "dinu":
        raise InputError('correction="dinu" works within one store: with a source, use "csls"')
    if source_among and not (source and correction):
        raise InputError('source_among is for correction="csls" with a source')


neighbors = neighbours
