"""What only several stores can show: how tasks agree, what scores grow with, what stores share."""

import itertools
import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from fastsim.compare.linear import ridge_r2
from fastsim.compare.moments import plan
from fastsim.evaluation.protocol import Protocol, rows_of
from fastsim.evaluation.tasks.outcome import MEDIAN_RANK, SECTION, task_label
from fastsim_store.errors import BudgetError, InputError, StoreError
from fastsim_store.store import Store
from fastsim_store.support.resources import Resources

FEWEST_STORES = 3  # two points always lie on a line
# With fewer, even a perfect agreement in order comes by chance more often than 1 time in 20.
FEWEST_TO_SHOW = 5
TOO_FEW_TO_SHOW = (
    f"No correlation across stores is shown: it needs at least {FEWEST_TO_SHOW} stores with scores "
    "to mean anything."
)
_CORPUS_SIZE = "log10 corpus size"


def scores_by_task(scores: pd.DataFrame, metric: str, fewest: int = FEWEST_STORES) -> pd.DataFrame:
    """The scores under one metric as a table, with stores down and tasks across."""
    rows = scores[(scores["metric"] == metric) & (scores["level"] < SECTION)]
    if rows.empty:
        raise InputError(f"the report has no scores by the metric {metric!r}")
    rows = rows[rows["statistic"] != MEDIAN_RANK].dropna(subset="score")
    rows = rows.assign(task=list(map(task_label, rows["task"], rows["rule"])))
    matrix = rows.pivot(index="store", columns="task", values="score")
    if len(matrix) < fewest:
        raise InputError(
            f"a correlation across stores needs at least {fewest} stores with scores, "
            f"and this report has {len(matrix)}"
        )
    return matrix.loc[rows["store"].unique(), rows["task"].unique()]


def task_correlations(matrix: pd.DataFrame, fewest: int = FEWEST_STORES) -> pd.DataFrame:
    return matrix.corr(min_periods=fewest)


def property_correlations(
    matrix: pd.DataFrame, stores: pd.DataFrame, fewest: int = FEWEST_STORES
) -> pd.DataFrame:
    """Correlate each task's scores with the stores' log corpus size and dimensions, by Pearson."""
    stores = stores.set_index("store").loc[matrix.index]
    properties = {_CORPUS_SIZE: np.log10(stores["corpus_size"]), "dimensions": stores["dimensions"]}
    both = pd.concat([pd.DataFrame(properties), matrix], axis=1)
    return both.corr(min_periods=fewest).iloc[:2, 2:].rename_axis("property")


def ridge_map(
    stores: Mapping[str, Store], words: list[str], protocol: Protocol, resources: Resources
) -> tuple[pd.DataFrame, list[str]]:
    """Find R² from each source to each target on the words that both know, and explain any gap."""
    rows = {name: rows_of(store, words, protocol) for name, store in stores.items()}
    records = []
    gaps = []
    # The two widest need most.
    widest = sorted((store.dim for store in stores.values()), reverse=True)[:2]
    plan(widest, resources, parts=2)
    for source, target in itertools.permutations(stores, 2):
        both = (rows[source] >= 0) & (rows[target] >= 0)
        paired = rows[source][both], rows[target][both]
        try:
            r2 = ridge_r2(stores[source], stores[target], paired, resources)
        except (BudgetError, StoreError):
            raise
        except InputError as error:
            r2 = math.nan
            gaps.append(f"There is no R² from {source} to {target}: {error}")
        records.append((source, target, r2, int(both.sum()), len(words)))
    return pd.DataFrame(records, columns=["source", "target", "r2", "used", "total"]), gaps
