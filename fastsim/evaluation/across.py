"""What only several stores can show: how tasks agree, what scores grow with, what stores share."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fastsim.compare.spaces import predictability
from fastsim.evaluation.grid import task_label
from fastsim.evaluation.outcome import MEDIAN_RANK
from fastsim_store.errors import InputError
from fastsim_store.store import Store

FEWEST_STORES = 3  # two points always lie on a line
CORPUS_SIZE = "log10 corpus size"


def score_matrix(scores: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Stores down, tasks across."""
    rows = scores[(scores["metric"] == metric) & (scores["level"] < 2)]
    if rows.empty:
        raise InputError(f"the report has no scores by {metric!r}")
    rows = rows[rows["statistic"] != MEDIAN_RANK].dropna(subset="score")
    rows = rows.assign(task=list(map(task_label, rows["task"], rows["rule"])))
    matrix = rows.pivot(index="store", columns="task", values="score")
    if len(matrix) < FEWEST_STORES:
        raise InputError(
            f"a correlation across stores needs at least {FEWEST_STORES} stores with scores, "
            f"and this report has {len(matrix)}"
        )
    return matrix.loc[rows["store"].unique(), rows["task"].unique()]


def task_correlations(matrix: pd.DataFrame) -> pd.DataFrame:
    return matrix.corr(min_periods=FEWEST_STORES)


def property_correlations(matrix: pd.DataFrame, stores: pd.DataFrame) -> pd.DataFrame:
    """Pearson's r of each task's scores with the stores' log corpus size and dimensions."""
    stores = stores.set_index("store").loc[matrix.index]
    properties = {CORPUS_SIZE: np.log10(stores["corpus_size"]), "dimensions": stores["dimensions"]}
    both = pd.concat([pd.DataFrame(properties), matrix], axis=1)
    return both.corr(min_periods=FEWEST_STORES).iloc[:2, 2:].rename_axis("property")


def ridge_map(
    stores: Mapping[str, Store], words: list[str], **resources: Any
) -> tuple[pd.DataFrame, list[str]]:
    """R² from each source to each target on the words that both hold, and why any is missing."""
    held = {name: store.raw.find(words) >= 0 for name, store in stores.items()}
    records, gaps = [], []
    for source, target in itertools.permutations(stores, 2):
        shared = list(itertools.compress(words, held[source] & held[target]))
        try:
            r2 = predictability(stores[source], stores[target], shared, **resources)
        except InputError as error:
            r2 = math.nan
            gaps.append(f"There is no R² from {source} to {target}: {error}")
        records.append((source, target, r2, len(shared), len(words)))
    return pd.DataFrame(records, columns=["source", "target", "r2", "used", "total"]), gaps
