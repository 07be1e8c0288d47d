"""All the words past a threshold, or inside a band of scores."""

import math
import numbers
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from fastsim.engine.metrics import check_metric
from fastsim.engine.rowset import Candidates
from fastsim.engine.searcher import Searcher
from fastsim.search.inputs import Among, ask, candidate_rows, opened_queries
from fastsim.search.results import Spellings, keys_column, text_column
from fastsim.words.lookup import LookupLike
from fastsim.words.resolver import Texts
from fastsim_store.errors import InputError
from fastsim_store.store import StoreLike, WordList, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.paths import PathLike
from fastsim_store.support.resources import Memory, Resources
from fastsim_store.support.scratch import TempDir

if TYPE_CHECKING:
    import pandas as pd


@checked
def within(
    store: StoreLike,
    queries: Texts | ArrayLike | PathLike,
    threshold: float,
    *,
    upper: float | None = None,
    metric: str = "cosine",
    among: Among = None,
    source: StoreLike | None = None,
    lookup: LookupLike = "exact",
    unknown: str = "error",
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> "pd.DataFrame":
    """List every word at least as near to a query as a threshold, or inside a band of scores.

    Parameters
    ----------
    store : Store or path
        The vectors.
    queries : str, list of str, vector, matrix, Store or pathlib.Path
        A text's own words are left out. Vectors are rounded to float32. Another store, or a file
        of vectors, gives all its rows a batch at a time, labelled by their keys.
    threshold : float
        The least score or, under "euclidean", the greatest distance.
    upper : float, optional
        List the scores in [threshold, upper] instead.
    metric : {"cosine", "correlation", "dot", "euclidean"}
        How nearness is measured. A Euclidean score is a distance, so lower is nearer.
    among : int, list of str, or array of int or bool, optional
        The candidates: the first N rows, these words, these rows, or the rows where a mask is true.
        Unknown words are skipped with a warning.
    source : Store or path, optional
        Look the queries up in this store, whose space is aligned with the first, and leave
        nothing out.
    lookup : {"exact", "flexible"} or Lookup
        Take each text as a key, or also respell it and compose phrases, as `match` shows.
    unknown : {"error", "skip"}
        "skip" warns once, and lists nothing for a text that has no vector or no score.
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
    DataFrame
        The columns query, word, row and score: by query, then nearest first. If any keys stood in
        for a text, they are in a column `keys`, and in `attrs["stand_ins"]`.

    Examples
    --------
    >>> fastsim.within("minilm.h5", "king", 0.45, among=["queen", "prince", "carrot"]).round(3)
      query    word   row  score
    0  king   queen  3035  0.627
    1  king  prince  3159  0.463
    """
    import pandas as pd

    low, high = band_of_keys(threshold, upper, check_metric(metric))
    resources = Resources.of(memory, threads, progress, temp_dir)
    with using(store) as opened, ExitStack() as stack:
        given, origin = opened_queries(stack, opened, queries, source, resources)
        asked = ask(origin or opened, given, metric, lookup, unknown, resources.memory)
        wanted = asked.source if origin is None else replace(asked.source, leave_out=None)
        candidates = Candidates(candidate_rows(opened, among, lookup))
        searcher = Searcher(opened, resources)
        slots, rows, scores = searcher.in_radius(wanted, low, high, metric, candidates)
        words = text_column(Spellings(opened, rows)(rows))
        stand_ins = asked.stand_ins()
        labels = wanted.labels
        if isinstance(labels, WordList):  # only those with a line are read
            answered, slots = np.unique(slots, return_inverse=True)
            labels = given.store.raw.words_at(answered)
    columns = {"query": text_column(labels, slots), "word": words}
    frame = pd.DataFrame(columns | {"row": rows, "score": scores}, copy=False)
    if stand_ins:
        frame["keys"] = keys_column(labels, stand_ins)[slots]
        frame.attrs["stand_ins"] = stand_ins
    return frame


def band_of_keys(threshold: float, upper: float | None, metric: str) -> tuple[float, float]:
    """Check a threshold and any upper end, and give the least and greatest sort keys wanted."""
    for name, value in {"threshold": threshold, "upper": 0 if upper is None else upper}.items():
        if not isinstance(value, numbers.Real) or math.isnan(value):
            raise InputError(f"{name} must be a number, not {value!r}")
    if upper is not None and upper < threshold:
        raise InputError(f"upper ({upper}) is below threshold ({threshold}), so the band is empty")
    if metric != "euclidean":
        return float(threshold), math.inf if upper is None else float(upper)
    return (-float(threshold), math.inf) if upper is None else (-float(upper), -float(threshold))
