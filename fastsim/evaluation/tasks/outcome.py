"""What one store did on each item of one task, and the score that this comes to."""

import dataclasses
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fastsim.datasets.task import Mask, Task
from fastsim.stats.base import Values
from fastsim.stats.resampling import rank_correlation

SPEARMAN = "spearman"
ACCURACY = "accuracy"
OVERLAP = "overlap"
MEDIAN_RANK = "median rank"
WHOLE, MAIN_PART, SECTION = range(3)  # how much of a task a score is about


@dataclass(frozen=True, eq=False)
class Outcome:
    store: str
    task: Task
    metric: str
    rule: str
    statistic: str
    values: Values  # for each item; NaN where it was dropped
    chance: float
    details: dict[str, Any] = field(default_factory=dict)  # more columns for the per-item table
    # Where the candidates depend on the store: the values among those that all the stores know.
    common_values: Values | None = None

    @property
    def key(self) -> tuple[str, str, str]:
        return self.task.name, self.metric, self.rule

    @property
    def known(self) -> Mask:
        return ~np.isnan(self.values)

    @property
    def comparable(self) -> Values:
        return self.values if self.common_values is None else self.common_values

    @property
    def ratings(self) -> Values:
        return np.asarray(self.task.items["rating"], np.float64)

    def on_equal_terms(self) -> "Outcome":
        return dataclasses.replace(self, values=self.comparable, common_values=None)

    def subset(self, mask: Mask) -> "Outcome":
        return dataclasses.replace(
            self,
            task=self.task.subset(mask),
            values=self.values[mask],
            details={name: np.asarray(cells, object)[mask] for name, cells in self.details.items()},
            common_values=None if self.common_values is None else self.common_values[mask],
        )

    def weights(self, mask: Mask) -> Values:
        """The share of the score that each chosen item carries."""
        if not self.task.averages_sections:
            return np.full(mask.sum(), 1 / mask.sum())
        codes, sections = pd.factorize(self.task.items["section"][mask])
        return np.asarray(1 / (np.bincount(codes)[codes] * len(sections)), np.float64)

    def score(self, mask: Mask) -> float:
        """The score on some items that the store knows; NaN where `flaw` names a reason."""
        chosen = self.values[mask]
        if self.flaw(mask):
            return math.nan
        if self.statistic == SPEARMAN:
            return rank_correlation(self.ratings[mask], chosen)
        if self.statistic == MEDIAN_RANK:
            return float(np.median(chosen))
        if self.task.averages_sections:
            return min(1.0, float(self.weights(mask) @ chosen))
        return float(chosen.mean())

    def flaw(self, mask: Mask) -> str:
        if not mask.any():
            return "the store knows none of the items" if len(mask) else "there are no items"
        if self.statistic == SPEARMAN:
            if mask.sum() < 2:
                return "one pair has no correlation"
            if np.ptp(self.ratings[mask]) == 0:
                return "the ratings are all equal"
            if np.ptp(self.values[mask]) == 0:
                return "the store's similarities are all equal"
        return ""


def by_key(outcomes: Iterable[Outcome]) -> dict[tuple[str, str, str], list[Outcome]]:
    """The stores' outcomes for each task, metric and rule."""
    groups: dict[tuple[str, str, str], list[Outcome]] = {}
    for outcome in outcomes:
        groups.setdefault(outcome.key, []).append(outcome)
    return groups


def shared_items(outcomes: Iterable[Outcome]) -> Mask:
    return np.asarray(np.all([~np.isnan(outcome.comparable) for outcome in outcomes], axis=0))


def parts(task: Task, deepest: int = MAIN_PART) -> Iterator[tuple[str, int, Mask]]:
    """The name, level and items of a task and of each of its parts."""
    yield task.name, WHOLE, np.ones(len(task.items), bool)
    for name, mask in task.parts.items():
        if (level := MAIN_PART if name in task.main_parts else SECTION) <= deepest:
            yield f"{task.name}/{name}", level, mask


def task_label(task: str, rule: str) -> str:
    return f"{task} ({rule})" if rule not in ("", "3cosadd", "euclidean") else task
