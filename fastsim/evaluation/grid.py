"""The scores laid out as a paper would: tasks down, stores across, one table for each metric."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from fastsim.evaluation.formats.cells import MISSING, shown
from fastsim.evaluation.outcome import MEDIAN_RANK, SPEARMAN

SPARSE = 0.5  # a score that rests on less than this share of the items is pointed out
_STATISTICS = {SPEARMAN: "Spearman", "overlap": "top-50 overlap"}


@dataclass(frozen=True)
class Cell:
    score: str
    interval: str
    coverage: str
    shared: str  # empty where it would repeat the score
    best: bool
    sparse: bool


@dataclass(frozen=True)
class GridRow:
    label: str
    is_part: bool
    statistic: str
    chance: str
    cells: list[Cell]


@dataclass(frozen=True)
class Grid:
    metric: str
    stores: list[str]
    groups: dict[str, list[GridRow]]  # by what the tasks measure


def grids(scores: pd.DataFrame) -> list[Grid]:
    stores, result = list(scores["store"].unique()), []
    for metric, of_metric in scores[scores["level"] < 2].groupby("metric", sort=False):
        groups: dict[str, list[GridRow]] = {}
        for _, rows in of_metric.groupby(["task", "rule"], sort=False):
            groups.setdefault(rows["measures"].iloc[0], []).append(_row(rows, stores))
        result.append(Grid(metric, stores, groups))
    return result


def task_label(task: str, rule: str) -> str:
    return f"{task} ({rule})" if rule not in ("", "3cosadd", "euclidean") else task


def figure_text(value: float, statistic: str) -> str:
    if math.isnan(value):
        return MISSING
    return f"{value:,.10g}" if statistic == MEDIAN_RANK else f"{value:.3f}"


def interval_text(low: float, high: float, statistic: str) -> str:
    if math.isnan(low):
        return ""
    return f"[{figure_text(low, statistic)}, {figure_text(high, statistic)}]"


def chance_text(chance: float, statistic: str) -> str:
    return figure_text(chance, statistic) if statistic == MEDIAN_RANK or chance == 0 else shown(chance)


def _row(rows: pd.DataFrame, stores: list[str]) -> GridRow:
    first = next(rows.itertuples())
    sign = -1 if first.statistic == MEDIAN_RANK else 1
    merits = sign * rows["score_shared"]
    contested = merits.nunique() > 1
    cells = {
        row.store: _cell(row, contested and sign * row.score_shared == merits.max())
        for row in rows.itertuples()
    }
    absent = Cell(MISSING, "", "", "", False, False)
    return GridRow(
        task_label(first.task.rpartition("/")[2], "") if first.level else task_label(first.task, first.rule),
        first.level > 0,
        _STATISTICS.get(first.statistic, first.statistic),
        _chance(rows["chance"], first.statistic),
        [cells.get(store, absent) for store in stores],
    )


def _chance(chances: pd.Series, statistic: str) -> str:
    """The level that is hardest to beat, where it depends on the store's vocabulary."""
    if statistic == MEDIAN_RANK:
        return figure_text(chances.min(), statistic)
    return "0" if chances.max() < 0.0005 else shown(chances.max())


def _cell(row: Any, best: bool) -> Cell:
    repeats = row.used_shared == row.used and row.score_shared == row.score
    return Cell(
        figure_text(row.score, row.statistic),
        interval_text(row.low, row.high, row.statistic),
        f"{row.used:,}/{row.total:,}",
        "" if repeats or math.isnan(row.score) else figure_text(row.score_shared, row.statistic),
        best,
        row.used < SPARSE * row.total,
    )
