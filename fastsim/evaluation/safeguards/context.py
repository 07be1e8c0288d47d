"""What the diagnostic sections share: the study so far, and how they account for gaps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from fastsim.datasets import DataDir, Task, load
from fastsim.evaluation.outcome import SPEARMAN, Outcome, Values
from fastsim.evaluation.protocol import Protocol
from fastsim.evaluation.request import TaskLike
from fastsim.evaluation.safeguards.significance import interval
from fastsim.evaluation.section import Plot, Section
from fastsim_store.errors import FastsimError, InputError
from fastsim_store.store import Store

if TYPE_CHECKING:
    from fastsim.evaluation.safeguards.diagnostics import Diagnostics

Result = TypeVar("Result")
Record = dict[str, Any]


class TooFewError(InputError):
    """A store knows too little for a method. A report says so, and does not count it a failure."""


@dataclass
class Context:
    """One section's inputs, and the remarks and problems that it collects."""

    stores: Mapping[str, Store]
    outcomes: list[Outcome]
    protocol: Protocol
    options: "Diagnostics"
    data_dir: DataDir
    resources: dict[str, Any]
    downstream: dict[str, dict[str, float]]  # scores by task and store, kept between sections
    remarks: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def tasks(self, kind: str) -> list[Task]:
        found = {o.task.name: o.task for o in self.outcomes if o.task.kind == kind}
        return list(found.values())

    def each_store(
        self, measure: Callable[..., Result], *arguments: Any, **options: Any
    ) -> dict[str, Result]:
        results = {}
        for name, store in self.stores.items():
            try:
                results[name] = measure(store, *arguments, protocol=self.protocol, **options)
            except TooFewError as error:
                self.remarks.append(f"{name} is left out: {error}.")
            except FastsimError as error:
                self.problems.append(f"a diagnostic of {name} failed: {error}")
        return results

    def each_task(
        self, kind: str, measure: Callable[..., pd.DataFrame], *arguments: Any, **options: Any
    ) -> pd.DataFrame:
        """The tables that `measure(store, task, ...)` gives, one below the other."""
        tables = {
            task.name: by_store(self.each_store(measure, task, *arguments, **options))
            for task in self.tasks(kind)
        }
        return stacked(tables, "task")

    def section(
        self,
        title: str,
        text: str,
        tables: Mapping[str, pd.DataFrame] | None = None,
        plots: list[Plot] | None = None,
    ) -> Section:
        filled = {caption: _tidy(t) for caption, t in (tables or {}).items() if not t.empty}
        paragraphs = filter(None, [text, " ".join(dict.fromkeys(self.remarks))])
        return Section(title, "\n\n".join(paragraphs), filled, plots or [], self.problems)


def stacked(tables: Mapping[str, pd.DataFrame], label: str) -> pd.DataFrame:
    filled = {name: table for name, table in tables.items() if not table.empty}
    if not filled:
        return pd.DataFrame()
    return pd.concat(filled, names=[label]).reset_index(label).reset_index(drop=True)


def by_store(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return stacked(tables, "store")


def task_of(source: TaskLike, kind: str, data_dir: DataDir) -> Task:
    task = load(source, data_dir)
    if task.kind != kind:
        raise InputError(f"this needs a task of {kind}, and {task.name} is one of {task.kind}")
    return task


def pair_outcome(name: str, task: Task, similarities: Values) -> Outcome:
    return Outcome(name, task, "cosine", "", SPEARMAN, similarities, 0.0)


def scored(outcome: Outcome, mask: Any = True) -> Record:
    """The score on some items with its interval, and a note where either is missing."""
    mask = np.asarray(mask & outcome.known)
    low, high, note = interval(outcome, mask)
    score = outcome.score(mask)
    return {"used": int(mask.sum()), "score": score, "low": low, "high": high, "note": note}


def _tidy(table: pd.DataFrame) -> pd.DataFrame:
    empty = "note" in table and not table["note"].any()
    return table.drop(columns="note") if empty else table
