"""Which diagnostics a study runs, what they work from, and how they account for gaps."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple, TypeAlias, TypeVar

import pandas as pd

from fastsim.datasets import DataDir, Task, load
from fastsim.datasets.table import TableSource
from fastsim.evaluation.diagnostics.sense_keys import Convention
from fastsim.evaluation.diagnostics.word_counts import CountSource, Frequencies
from fastsim.evaluation.protocol import Protocol
from fastsim.evaluation.request import TaskLike, names_of
from fastsim.evaluation.tasks.outcome import SPEARMAN, Outcome
from fastsim.stats.base import Values
from fastsim_store.errors import FastsimError, InputError, InputTypeError, StoreError
from fastsim_store.store import Store
from fastsim_store.support.arguments import check_encoding, described
from fastsim_store.support.resources import Resources

DownstreamScores: TypeAlias = TableSource | Mapping[str, Any] | pd.Series

# In the order of the report. The probe's scores feed the section after it.
SECTIONS = (
    "frequency",
    "hubs",
    "senses",
    "analogies",
    "qvec",
    "probe",
    "downstream",
    "luce",
    "metric",
)
_SECTION_OF = dict(senses="senses", frequencies="frequency", texts="probe", downstream="downstream")
_TABLE = str | os.PathLike | pd.DataFrame
_SOURCES = {
    "frequencies": _TABLE | Mapping | pd.Series | Frequencies,
    "texts": _TABLE,
    "downstream": _TABLE | Mapping | pd.Series,
}

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """Which diagnostic sections a report gets, and what they work from.

    Parameters
    ----------
    sections : str or iterable of str, optional
        Any of frequency, hubs, senses, analogies, qvec, probe, downstream, luce and metric. By
        default all.
    senses : str or mapping, optional
        An example of a sense's key, such as "word#2", for all stores or by store name.
    frequencies : path, DataFrame, mapping or "rows", optional
        Word counts, or "rows" if the store is in frequency order. The default is SUBTLEX.
    texts : path or DataFrame, optional
        Labelled texts for the probe. The default is TREC.
    downstream : mapping, path or DataFrame, optional
        Your own scores by store.
    encoding : str, optional
        Of the files among these.

    Examples
    --------
    >>> asked = fastsim.Diagnostics("metric")
    >>> fastsim.evaluate("minilm.h5", "rg65", diagnostics=asked).diagnostics[0].title
    'A learned metric'
    """

    sections: str | Iterable[str] | None = None
    _: KW_ONLY
    senses: str | Mapping[str, str] | None = None
    frequencies: CountSource = None
    texts: TableSource | None = None
    downstream: DownstreamScores | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        names = SECTIONS if self.sections is None else names_of(self.sections, "sections")
        if unknown := [name for name in names if name not in SECTIONS]:
            raise InputError(
                f"there is no diagnostic {unknown[0]!r}; the sections: {', '.join(SECTIONS)}"
            )
        object.__setattr__(self, "sections", tuple(name for name in SECTIONS if name in names))
        if not isinstance(self.senses, str | Mapping | None):
            raise InputTypeError('senses is a key such as "word#2", or a dict of them by store')
        for name, kinds in _SOURCES.items():
            if not isinstance(given := getattr(self, name), kinds | None):
                raise InputTypeError(f"{name} must be a path or a table, not {described(given)}")
        if self.encoding is not None:
            check_encoding(self.encoding)
        for example in self.senses.values() if isinstance(self.senses, Mapping) else [self.senses]:
            if example is not None:
                Convention.like(example)

    @property
    def everything(self) -> bool:
        return self.sections == SECTIONS


def chosen_diagnostics(
    everything: bool, names: Iterable[str], **options: Any
) -> Diagnostics | None:
    """Read a command's options as all sections, or those named or implied, or None."""
    implied = [name for option, name in _SECTION_OF.items() if options.get(option) is not None]
    sections = [*(SECTIONS if everything else ()), *names, *implied]
    return Diagnostics(sections, **options) if sections else None


def public_data(options: Diagnostics) -> list[str]:
    """Name the data sets that these diagnostics read, to be credited."""
    data = {"senses": "scws", "qvec": "qvec", "luce": "usf"}
    if options.frequencies is None:
        data |= dict.fromkeys(["frequency", "hubs"], "concreteness")
    if options.texts is None:
        data["probe"] = "trec"
    return [data[name] for name in options.sections or () if name in data]


class TooFewError(InputError):
    """A store knows too little for a method. A report says so, and does not count it a failure."""


class Finding(NamedTuple):
    tables: dict[str, pd.DataFrame]  # by caption
    facts: dict[str, Any]  # for the report's wording and figures
    instead: str  # why nothing was computed, if so
    remarks: list[str]
    problems: list[str]


@dataclass
class Context:
    """One section's inputs, and the remarks and problems that it collects."""

    stores: Mapping[str, Store]
    outcomes: list[Outcome]
    protocol: Protocol
    options: Diagnostics
    data_dir: DataDir
    resources: Resources
    # Scores by task and store, kept from one diagnostic to the next.
    downstream: dict[str, dict[str, float]] = field(default_factory=dict)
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
            except StoreError:
                raise
            except FastsimError as error:
                self.problems.append(f"a diagnostic of {name} failed: {error}")
        return results

    def each_task(
        self, kind: str, measure: Callable[..., pd.DataFrame], *arguments: Any, **options: Any
    ) -> pd.DataFrame:
        """Stack the tables that `measure(store, task, ...)` gives, one below the other."""
        tables = {
            task.name: by_store(self.each_store(measure, task, *arguments, **options))
            for task in self.tasks(kind)
        }
        return stacked(tables, "task")

    def found(self, tables: dict[str, pd.DataFrame], instead: str = "", **facts: Any) -> Finding:
        return Finding(tables, facts, instead, self.remarks, self.problems)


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
