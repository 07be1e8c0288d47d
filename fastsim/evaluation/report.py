"""What `evaluate` returns."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from fastsim.evaluation import across, contents, saving
from fastsim.evaluation.outcome import Outcome
from fastsim.evaluation.protocol import Protocol
from fastsim.evaluation.safeguards.selection import Selection, select
from fastsim.evaluation.scores import item_table
from fastsim.evaluation.section import Section
from fastsim_store.errors import InputError


@dataclass(eq=False, repr=False)
class Report:
    """Scores, the tests between stores, and what they rest on. Print it, or `save` it."""

    scores: pd.DataFrame
    comparisons: pd.DataFrame
    words: pd.DataFrame  # those that were dropped, or found in another case
    stores: pd.DataFrame
    protocol: Protocol
    split: str
    suites: list[str]
    notes: list[str]
    problems: list[str]  # what could not be read or scored
    outcomes: list[Outcome]
    ridge: pd.DataFrame | None = None
    selection: Selection | None = None
    diagnostics: list[Section] = field(default_factory=list)
    other_data: list[str] = field(default_factory=list)  # public sets used, besides the tasks

    def items(self, task: str | None = None) -> pd.DataFrame:
        """What each store did on each item, of one task or of all."""
        chosen = [outcome for outcome in self.outcomes if task in (None, outcome.task.name)]
        if not chosen:
            names = dict.fromkeys(outcome.task.name for outcome in self.outcomes)
            raise InputError(f"the report has no task {task!r}; it has {', '.join(names)}")
        return item_table(chosen)

    def task_correlations(self, metric: str | None = None) -> pd.DataFrame:
        """Pearson's r between the stores' scores on every two tasks. It needs three stores."""
        return across.task_correlations(self._matrix(metric))

    def property_correlations(self, metric: str | None = None) -> pd.DataFrame:
        """Pearson's r of each task's scores with the stores' log corpus size and dimensions."""
        return across.property_correlations(self._matrix(metric), self.stores)

    def select(
        self,
        by: str = "average",
        *,
        baseline: str | None = None,
        held_out: Iterable[str] | None = None,
        mix: bool = False,
    ) -> Selection:
        """Choose a store on dev items or tasks, and report it on the rest.

        `by` is "average" or "wins" over `baseline`. With `held_out`, the choice is made on the
        other tasks. There is one choice for each thing measured, unless `mix`. The result also
        becomes a section of this report.
        """
        if self.split != "all" and not held_out:
            raise InputError(f"choosing on dev items needs split='all', not {self.split!r}")
        self.selection = select(self.outcomes, by, baseline=baseline, held_out=held_out, mix=mix)
        return self.selection

    def text(self, details: bool = False) -> str:
        """The report for a terminal. `details` adds sections, tests, words and sources."""
        return saving.terminal(self, details)

    def save(self, path: str | os.PathLike[str], part: str | None = None) -> Path:
        """Write the report in the format that the suffix names, replacing any such file.

        .html, .md, .tex and .json hold the whole. .csv holds one table and .pdf, .svg or .png one
        figure: the scores, unless `part` names another, such as "items" or "differences".
        """
        return saving.save(self, path, part)

    def save_figures(self, folder: str | os.PathLike[str], format: str = "pdf") -> list[Path]:
        """Write every figure to a file of its own, as "pdf", "svg" or "png"."""
        return saving.save_figures(contents.plots(self), folder, format)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return saving.page(self, whole=False)

    def _matrix(self, metric: str | None) -> pd.DataFrame:
        return across.score_matrix(self.scores, metric or self.scores["metric"].iloc[0])
