"""A cosine with a weight for each dimension, learned from ratings."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fastsim.datasets import DataDir
from fastsim.engine.rowset import Rows
from fastsim.engine.threads import serial_blas
from fastsim.evaluation.comparison.significance import change
from fastsim.evaluation.diagnostics.options import (
    Context,
    Finding,
    TooFewError,
    by_store,
    pair_outcome,
    stacked,
    task_of,
)
from fastsim.evaluation.protocol import Protocol, rows_only, words_at
from fastsim.evaluation.request import TaskLike
from fastsim.evaluation.tasks.words import PAIR, item_rows
from fastsim.stats.base import Values, unit_rows
from fastsim.stats.weighting import WeightedCosine, fit_weights
from fastsim_store.store import Store, StoreLike, using
from fastsim_store.support.arguments import checked

_FEWEST_PAIRS = 12
_DIMENSIONS_SHOWN = 3
_WORDS_SHOWN = 4


@dataclass(frozen=True, eq=False)
class LearnedMetric:
    """The `weights` (mean 1), the `scores` on held-out pairs with and without them, and the
    `dimensions`, heaviest first, with the task's words that load highest and lowest on each."""

    weights: Values = field(repr=False)
    scores: pd.DataFrame
    dimensions: pd.DataFrame = field(repr=False)


@checked
def learn_metric(
    store: StoreLike,
    task: TaskLike,
    *,
    protocol: str | Protocol = "default",
    data_dir: DataDir = None,
) -> LearnedMetric:
    """Learn a weight for each dimension on a task's dev pairs, and score it on the test pairs.

    The similarity is the cosine of the vectors times `sqrt(weights)`. Cross-validation within the
    dev pairs decides how far the weights may stray from 1, if at all.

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

    Returns
    -------
    LearnedMetric
        The `weights`, the test pairs' `scores` with and without them, and the `dimensions`.

    Examples
    --------
    >>> fastsim.safeguards.learn_metric("minilm.h5", "rg65").weights.shape
    (384,)
    """
    pairs = task_of(task, "pairs", data_dir)
    with using(store) as opened:
        rows = item_rows(opened, pairs.items[PAIR], rows_only(protocol), "cosine")
        known = (rows >= 0).all(axis=1)
        ratings = pairs.items["rating"].to_numpy(np.float64)
        dev = known & pairs.dev
        test = known & ~pairs.dev
        if min(dev.sum(), test.sum()) < _FEWEST_PAIRS or np.ptp(ratings[dev]) == 0:
            raise TooFewError(
                f"learning a metric needs {_FEWEST_PAIRS} dev and test pairs with varied ratings, "
                f"and the store knows {dev.sum()} and {test.sum()} of {pairs.name}"
            )
        with serial_blas():
            weights = fit_weights(_cosine(opened, rows[dev]), ratings[dev])
        held_out = _cosine(opened, rows[test])
        outcomes = []
        for name, tried in (("cosine", np.ones(opened.dim)), ("learned", weights)):
            similarities = np.full(len(rows), np.nan)
            similarities[test] = held_out.of(tried)
            outcomes.append(pair_outcome(name, pairs, similarities))
        dimensions = _loadings(opened, np.unique(rows[known]), weights)
    scores = pd.DataFrame([{"trained": int(dev.sum())} | change(*outcomes)])
    return LearnedMetric(weights, scores, dimensions)


def diagnose(context: Context) -> Finding:
    found = {task.name: context.each_store(learn_metric, task) for task in context.tasks("pairs")}
    if not found:
        return context.found({}, instead="The report has no task of rated pairs.")
    moved = {
        task: {store: metric for store, metric in metrics.items() if np.ptp(metric.weights)}
        for task, metrics in found.items()
    }
    scores = {t: by_store({s: m.scores for s, m in some.items()}) for t, some in found.items()}
    heaviest = {
        task: by_store({s: m.dimensions.head(_DIMENSIONS_SHOWN) for s, m in metrics.items()})
        for task, metrics in moved.items()
    }
    tables = {
        "Scores on held-out pairs": stacked(scores, "task"),
        "The heaviest dimensions, and the words at their ends": stacked(heaviest, "task"),
    }
    drawn = {task: metrics for task, metrics in found.items() if metrics}
    return context.found(tables, metrics=drawn, stores=list(context.stores))


def _cosine(store: Store, rows: Rows) -> WeightedCosine:
    return WeightedCosine.between(*(store.raw.vectors.take(side.copy()) for side in rows.T))


def _loadings(store: Store, rows: Rows, weights: Values) -> pd.DataFrame:
    words = np.array(words_at(store, rows), object)
    order = unit_rows(store.raw.vectors.take(rows).astype(np.float64)).argsort(0, kind="stable")
    ends = {"highest": order[::-1], "lowest": order}
    table = pd.DataFrame(
        {"dimension": range(store.dim), "weight": weights}
        | {name: list(map(", ".join, words[end[:_WORDS_SHOWN].T])) for name, end in ends.items()}
    )
    return table.sort_values("weight", ascending=False, kind="stable", ignore_index=True)
