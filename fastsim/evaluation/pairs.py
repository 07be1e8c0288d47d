"""Word pairs: how well a store orders them as people rated them."""

import numpy as np

from fastsim.datasets.task import Task
from fastsim.evaluation.outcome import SPEARMAN, Outcome, Values
from fastsim.evaluation.protocol import Protocol
from fastsim.evaluation.words import nearness, usable_rows
from fastsim_store.store import Store


def pair_scores(store: Store, task: Task, protocol: Protocol, metric: str) -> Values:
    """Each pair's nearness (a distance is negated), or NaN where the pair is dropped."""
    words = task.items[["word1", "word2"]].to_numpy().ravel().tolist()
    first, second = usable_rows(store, words, protocol, metric).reshape(-1, 2).T
    scores = nearness(store, first, second, metric)
    unknown = np.isnan(scores)
    if protocol.unknown == "wrong" and not unknown.all():
        scores[unknown] = np.nextafter(np.nanmin(scores), -np.inf)
    return scores


def score_pairs(name: str, store: Store, task: Task, protocol: Protocol, metric: str) -> Outcome:
    return Outcome(
        name, task, metric, "", SPEARMAN, pair_scores(store, task, protocol, metric), 0.0
    )
