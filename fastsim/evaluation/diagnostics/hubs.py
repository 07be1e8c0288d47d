"""Hubs, the frequency law, and pair scores with the hubs discounted."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastsim.compare.frequency_law import FrequencyLaw, frequency_law
from fastsim.compare.hubness import Hubness, hubness
from fastsim.datasets import DataDir, Task
from fastsim.engine.queries import QuerySource
from fastsim.engine.rowset import RowSet
from fastsim.engine.searcher import Searcher
from fastsim.evaluation.comparison.significance import change
from fastsim.evaluation.diagnostics.frequency import FEWEST_WORDS
from fastsim.evaluation.diagnostics.options import (
    Context,
    Finding,
    TooFewError,
    pair_outcome,
    task_of,
)
from fastsim.evaluation.diagnostics.word_counts import (
    MOST_WORDS,
    Frequencies,
    first_rows,
    read_frequencies,
)
from fastsim.evaluation.protocol import Protocol, rows_only
from fastsim.evaluation.request import TaskLike
from fastsim.evaluation.tasks.words import PAIR, candidates, item_rows, pair_nearness
from fastsim.search.corrections import mean_nearness
from fastsim.words.resolved import at_rows
from fastsim_store.store import Store, StoreLike, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.display import printable
from fastsim_store.support.resources import Memory, Resources

_HUB_NEIGHBOURS = 10
LAW_NEIGHBOURS = 100


class Hubs(NamedTuple):
    words: int
    hubness: Hubness
    law: FrequencyLaw | None  # None where the words' frequencies are not known


@checked
def csls_pairs(
    store: StoreLike,
    task: TaskLike,
    *,
    protocol: str | Protocol = "default",
    data_dir: DataDir = None,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Score a task's pairs with the hubs discounted.

    CSLS is twice the cosine, less each word's mean cosine with its 10 nearest in the store.

    Parameters
    ----------
    store : Store or path
        The vectors.
    task : str, path, DataFrame or Task
        Rated pairs: a public data set's name, or your own.
    protocol : str or Protocol, default "default"
        How words are looked up.
    data_dir : path, optional
        The folder of the public data sets.
    memory : int or str, optional
        The budget for each scan, such as "64MB".
    threads : int, optional
        By default, all usable cores.
    progress : bool, optional
        Whether to show a progress bar. By default, only on a terminal.

    Returns
    -------
    pandas.DataFrame
        The pairs with their `cosine` and `csls`, which are NaN where a word is unknown.

    Examples
    --------
    >>> list(fastsim.safeguards.csls_pairs("minilm.h5", "mc30"))
    ['word1', 'word2', 'rating', 'cosine', 'csls']
    """
    pairs = task_of(task, "pairs", data_dir)
    protocol = rows_only(protocol)
    with using(store) as opened:
        return _csls_pairs(opened, pairs, protocol, Resources.of(memory, threads, progress))


def _csls_pairs(store: Store, task: Task, protocol: Protocol, resources: Resources) -> pd.DataFrame:
    rows = item_rows(store, task.items[PAIR], protocol, "cosine")
    distinct, places = np.unique(rows.ravel(), return_inverse=True)
    radii = np.full(len(distinct), np.nan)
    known = distinct[distinct >= 0]
    words = QuerySource.of_rows(store, known, known[:, None])
    with candidates(store, protocol, resources) as among:
        radii[distinct >= 0] = mean_nearness(Searcher(store, resources), words, "cosine", among)
    # After the search, which needs more memory and so should be the one to refuse.
    cosines = pair_nearness(at_rows(store, rows.ravel()), "cosine", resources)
    csls = 2 * cosines - radii[places].reshape(-1, 2).sum(axis=1)
    return task.items.assign(cosine=cosines, csls=csls)


def diagnose(context: Context) -> Finding:
    options = context.options
    counts = read_frequencies(options.frequencies, context.data_dir, options.encoding)
    found = context.each_store(_measure, counts, resources=context.resources)
    context.remarks += [
        f"{name} holds too few of those words, so its first rows stand in, with no frequency law."
        for name, hubs in found.items()
        if hubs.law is None
    ]
    context.remarks += [
        f"{name} has no skewness, as all its words are neighbours equally often."
        for name, hubs in found.items()
        if math.isnan(hubs.hubness.skewness)
    ]
    tables = {
        "Hubness": pd.DataFrame([_summary(name, hubs) for name, hubs in found.items()]),
        "Pair scores under CSLS": context.each_task(
            "pairs", _csls_change, resources=context.resources
        ),
    }
    sizes: Any = {"k": _HUB_NEIGHBOURS, "law_k": LAW_NEIGHBOURS, "words": MOST_WORDS}
    return context.found(tables, hubs=found, source=counts.source, **sizes)


def _measure(store: Store, counts: Frequencies, protocol: Protocol, resources: Resources) -> Hubs:
    rows, ranks = counts.commonest(store, protocol)
    listed = len(rows) >= FEWEST_WORDS and np.ptp(ranks) > 0
    if not listed:
        rows = first_rows(store, protocol)
    if len(rows) < FEWEST_WORDS:
        raise TooFewError(f"hubness needs {FEWEST_WORDS} words, and it has {len(rows)}")
    options: Any = {"among": RowSet.of(rows), **resources.keywords()}
    law = None
    if listed:
        # By default, rows are in order of frequency.
        order = (
            None
            if counts.ranks is None
            else dict(zip(store.raw.words_at(rows), 1 / ranks, strict=True))
        )
        k = min(LAW_NEIGHBOURS, len(rows) // 10)
        law = frequency_law(store, k, frequencies=order, **options)
    return Hubs(len(rows), hubness(store, _HUB_NEIGHBOURS, **options), law)


def _summary(name: str, hubs: Hubs) -> dict[str, Any]:
    largest = hubs.hubness.hubs.head(3)
    words = map(printable, largest["word"])  # pandas' own strings refuse undecodable bytes
    return {
        "store": name,
        "words": hubs.words,
        "skewness": hubs.hubness.skewness,
        "Robin Hood": hubs.hubness.robin_hood,
        "antihubs": hubs.hubness.antihubs,
        "exponent": math.nan if hubs.law is None else hubs.law.exponent,
        "largest hubs": ", ".join(map("{} ({:,})".format, words, largest["count"])),
    }


def _csls_change(store: Store, task: Task, **options: Any) -> pd.DataFrame:
    pairs = _csls_pairs(store, task, **options)
    before, after = (
        pair_outcome(name, task, pairs[name].to_numpy()) for name in ("cosine", "csls")
    )
    return pd.DataFrame([change(before, after)]).rename(columns={"csls": "CSLS"})
