"""Everything that a study found, which is all that the formats are given."""

from dataclasses import dataclass, field

import pandas as pd

from fastsim.evaluation.protocol import Protocol
from fastsim.evaluation.report.section import Section, tidy
from fastsim.evaluation.tasks.outcome import Outcome, task_label
from fastsim_store.support.inputs import Inputs


@dataclass(frozen=True, eq=False)
class Selection:
    """The store `chosen` for each kind of task, the `standings` that decided, and the `table` of
    every store's scores on the items that had no say."""

    chosen: dict[str, str]
    standings: pd.DataFrame
    table: pd.DataFrame
    explanation: str

    def __repr__(self) -> str:
        return f"Selection({self.chosen})"

    def section(self) -> Section:
        choices = " ".join(f"For {kind}, choose {store}." for kind, store in self.chosen.items())
        table = self.table.drop(columns=["measures", "rule"])
        table["task"] = list(map(task_label, self.table["task"], self.table["rule"]))
        tables = {
            "What decided": self.standings,
            "Scores on the items that had no say": tidy(table),
        }
        return Section("Choosing a store", f"{choices}\n\n{self.explanation}", tables)


@dataclass(eq=False, repr=False)
class Results:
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
    metric_comparisons: pd.DataFrame = field(default_factory=pd.DataFrame)
    method_notes: list[str] = field(default_factory=list)  # on what was done to words and ratings
    _inputs: Inputs = frozenset()  # the files that were read, which saving never replaces
