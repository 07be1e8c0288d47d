"""What only several stores can show: how tasks agree, what scores grow with, what stores share."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fastsim.compare.spaces import ridge_r2
from fastsim.evaluation.grid import task_label
from fastsim.evaluation.outcome import MEDIAN_RANK, SECTION
from fastsim.evaluation.plots import ridge_plot
from fastsim.evaluation.protocol import Protocol
from fastsim.evaluation.section import Section
from fastsim_store.errors import BudgetError, InputError
from fastsim_store.store import Store

FEWEST_STORES = 3  # two points always lie on a line
CORPUS_SIZE = "log10 corpus size"


def score_matrix(scores: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Stores down, tasks across."""
    rows = scores[(scores["metric"] == metric) & (scores["level"] < SECTION)]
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


def correlation_section(scores: pd.DataFrame, stores: pd.DataFrame) -> Section:
    from scipy.special import stdtrit

    title, metric = "Across stores", scores["metric"].iloc[0]
    try:
        matrix = score_matrix(scores, metric)
    except InputError as error:
        return Section(title, f"Tasks are not correlated with each other or with size: {error}.")
    t = stdtrit(len(matrix) - 2, 0.975)
    text = (
        f"Pearson's r over the {len(matrix)} stores' scores by {metric}. With so many, only an r "
        f"beyond ±{t / math.sqrt(t * t + len(matrix) - 2):.3f} is significant at 5%."
    )
    between, properties = task_correlations(matrix), property_correlations(matrix, stores)
    tables = {}
    if len(between) > 1:
        numbers = [f"({place})" for place in range(1, len(between) + 1)]
        labels = [f"{number} {task}" for number, task in zip(numbers, between, strict=True)]
        square = pd.DataFrame(between.to_numpy(), pd.Index(labels, name="task"), numbers)
        tables["Correlation between tasks"] = square.reset_index()
    if stores["corpus_size"].count() < FEWEST_STORES:
        text += f" Corpus size needs the sizes of at least {FEWEST_STORES} stores (--corpus-size)."
    if stores["dimensions"].nunique() == 1:
        text += " All the stores have the same dimensions."
    if len(properties := properties.dropna(how="all")):
        tables["Correlation of scores with size"] = properties.T.rename_axis("task").reset_index()
    if any(table.isna().any(axis=None) for table in tables.values()):
        text += " A dash marks scores that are all equal, or too few."
    return Section(title, text, tables)


def ridge_section(ridge: pd.DataFrame) -> Section:
    names = ridge["source"].unique()
    square = ridge.pivot(index="source", columns="target", values="r2").loc[names, names]
    text = (
        "How well one store's vectors predict another's, on the listed words that both hold: the "
        "median R² over the target's dimensions, of ridge regressions fitted on one half of the "
        "words and tested on the other."
    )
    tables = {"Ridge predictability": ridge.rename(columns={"r2": "R²"})}
    return Section("What the stores share", text, tables, [ridge_plot(square)])


def ridge_map(
    stores: Mapping[str, Store], words: list[str], protocol: Protocol, **resources: Any
) -> tuple[pd.DataFrame, list[str]]:
    """R² from each source to each target on the words that both know, and why any is missing."""
    rows = {name: protocol.look_up(store, words) for name, store in stores.items()}
    records, gaps = [], []
    for source, target in itertools.permutations(stores, 2):
        both = (rows[source] >= 0) & (rows[target] >= 0)
        paired = rows[source][both], rows[target][both]
        try:
            r2 = ridge_r2(stores[source], stores[target], *paired, **resources)
        except BudgetError:
            raise
        except InputError as error:
            r2 = math.nan
            gaps.append(f"There is no R² from {source} to {target}: {error}")
        records.append((source, target, r2, int(both.sum()), len(words)))
    return pd.DataFrame(records, columns=["source", "target", "r2", "used", "total"]), gaps
