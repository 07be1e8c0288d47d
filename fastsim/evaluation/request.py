"""What `evaluate` was asked for: which stores, tasks, metrics and rules."""

import dataclasses
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import pandas as pd

from fastsim.datasets import DataDir, Task, load, read_task
from fastsim.datasets.public import is_public, toefl_file
from fastsim.datasets.registry import SUITES
from fastsim.engine.metrics import check_metric
from fastsim.models import is_model, model_name
from fastsim.search.analogy import RULES
from fastsim.words.capitals import in_capitals
from fastsim.words.encode import StoreOrModel
from fastsim.words.spellings import has_turkish_letters, lowered
from fastsim_store.errors import FastsimError, InputError, InputTypeError
from fastsim_store.names import label
from fastsim_store.store import Store
from fastsim_store.support.arguments import described
from fastsim_store.text.missing import Codes, Missing

Stores = StoreOrModel | Iterable[StoreOrModel] | Mapping[str, StoreOrModel]
TaskLike: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Task
Tasks: TypeAlias = TaskLike | Iterable[TaskLike] | Mapping[str, TaskLike]
Names = str | Iterable[str] | None

_NO_TOEFL = (
    "The suite's TOEFL test is scored only from your own copy: its authors give it on request."
)
_HOW_TO_NAME = "name them with a dict, or as NAME=PATH on the command line"
_WORD_COLUMNS = (
    *("word1", "word2", "cue", "response", "probe", "choices"),
    *("a", "a_star", "b", "answers"),
)
_MAGNITUDES = {"": 1, "k": 1e3, "m": 1e6, "b": 1e9, "t": 1e12}


@dataclass(frozen=True)
class TaskFile:
    """A user's file and the options of `read_task`, to be read along with the other tasks."""

    path: str
    options: dict[str, Any]

    def __fspath__(self) -> str:
        return self.path


@dataclass
class Loaded:
    tasks: list[Task] = field(default_factory=list)
    suites: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def skip_analogies(self, metrics: list[str]) -> None:
        """Leave out the analogy tasks with a note, as these metrics have no analogy rule."""
        skipped = ", ".join(task.name for task in self.tasks if task.kind == "analogies")
        self.tasks = [task for task in self.tasks if task.kind != "analogies"]
        why = f"there is no analogy rule for {' or '.join(metrics)}; name one with rule (--rule)"
        if not self.tasks:
            raise InputError(f"cannot score {skipped}: {why}")
        self.notes += [f"{skipped} is left out: {why}."] if skipped else []

    def lower_capitals(self) -> None:
        """Put in lower case, with a note, each column in capitals of the user's own tasks."""
        for place, task in enumerate(self.tasks):
            names = [name for name in _WORD_COLUMNS if name in task.items and not task.dataset]
            columns = {name: _in_lower_case(task.items[name]) for name in names}
            if changed := {name: words for name, words in columns.items() if words is not None}:
                self.tasks[place] = dataclasses.replace(task, items=task.items.assign(**changed))
                self.notes.append(
                    f"{task.name} is in capitals, and was read in lower case: {', '.join(changed)}."
                )


def _in_lower_case(column: pd.Series) -> pd.Series | None:
    """A column of words or of their tuples in lower case, or None unless it is in capitals."""
    words = column.explode().dropna().tolist()
    if not in_capitals(words, column=True):
        return None
    turkish = has_turkish_letters("".join(words))
    lower = {word: lowered(word, turkish) if word.isupper() else word for word in words}
    return column.map(lambda c: lower[c] if isinstance(c, str) else tuple(map(lower.get, c)))


def named_stores(stores: Stores) -> dict[str, StoreOrModel]:
    if is_model(stores):  # which may be iterable, as a SentenceTransformer is
        return {model_name(stores): stores}
    if isinstance(stores, Mapping):
        return by_name((str(name), store) for name, store in stores.items())
    if isinstance(stores, pd.DataFrame):
        raise InputTypeError("stores cannot be a DataFrame: convert it first")
    listed = _listed(stores, Store | str | os.PathLike, "stores")
    return by_name((store_name(store), store) for store in listed)


def store_name(store: StoreOrModel) -> str:
    if is_model(store):
        return model_name(store)
    if not isinstance(store, Store | str | os.PathLike):
        raise InputTypeError(f"a store is a Store, a path or a model, not {type(store).__name__}")
    return label(store.path if isinstance(store, Store) else store)


def by_name(stores: Iterable[tuple[str, StoreOrModel]]) -> dict[str, StoreOrModel]:
    named = {}
    for name, store in stores:
        if name in named:
            raise InputError(f"two stores are named {name!r}: {_HOW_TO_NAME}")
        named[name] = store
    if not named:
        raise InputError("there are no stores to evaluate")
    return named


def load_tasks(tasks: Tasks, data_dir: DataDir, missing: Missing = None) -> Loaded:
    """Load the tasks. Those that cannot be read become problems, unless none can be."""
    loaded = Loaded()
    errors = []
    codes = Codes.of(missing).named
    for name, source in _sources(tasks, data_dir, loaded):
        try:
            if isinstance(source, TaskFile):
                task = read_task(source.path, **source.options)
            elif codes is not None and _is_own_table(source):
                task = read_task(source, missing=codes)
            else:
                task = load(source, data_dir)
        except FastsimError as error:
            label = name or (
                os.fspath(source) if isinstance(source, str | os.PathLike) else "a table"
            )
            loaded.problems.append(f"{label} was not scored: {error}")
            errors.append(error)
            continue
        task = dataclasses.replace(task, name=name) if name else task
        if any(task.name == other.name for other in loaded.tasks):
            raise InputError(f"two tasks are named {task.name!r}: {_HOW_TO_NAME}")
        loaded.tasks.append(task)
        counts = {"ratings not given": task.missing_ratings, "rows left out": task.missing_rows}
        if said := [f"{what}: {count:,}" for what, count in counts.items() if count]:
            loaded.notes.append(f"{task.name} has missing answers ({'; '.join(said)}).")
    if not loaded.tasks:
        raise errors[0] if errors else InputError("there are no tasks to evaluate")
    loaded.tasks = _parts_within_wholes(loaded.tasks)
    return loaded


def _is_own_table(source: TaskLike) -> bool:
    if isinstance(source, str):
        return source != "toefl" and not is_public(source) and os.path.exists(source)
    return not isinstance(source, Task)


def settings(metric: Names, rule: Names, suites: list[str]) -> tuple[list[str], list[str]]:
    """The metrics, and the analogy rules that go with them."""
    own = [name for suite in suites for name in SUITES[suite].metrics] or ["cosine"]
    metrics = own if metric is None else names_of(metric, "metric")
    rules = names_of(rule, "rule")
    if not metrics or (rule is not None and not rules):
        raise InputError("metric and rule each need at least one name")
    for name in metrics:
        check_metric(name)
    if unknown := [name for name in rules if name not in list(RULES)]:
        raise InputError(f"rule must be one of {', '.join(RULES)}, not {unknown[0]!r}")
    if rule is None and "cosine" in metrics:
        rules.append("3cosadd")
    if "euclidean" in metrics and (rule is None or metric is not None):
        rules.append("euclidean")
    return list(dict.fromkeys(metrics)), list(dict.fromkeys(rules))


def token_counts(sizes: Mapping[str, float | str], stores: Iterable[str]) -> dict[str, float]:
    """Read corpus sizes from numbers, or from text such as "840B"."""
    if not isinstance(sizes, Mapping | pd.Series):
        raise InputTypeError("corpus_sizes must map each store's name to a number of tokens")
    counts = {}
    for name, size in sizes.items():
        if name not in stores:
            raise InputError(
                f"a corpus size is given for {name!r}; the stores: {', '.join(stores)}"
            )
        match = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d{1,2})?) ?([kmbt]?)", str(size).strip().lower())
        if not match or not float(match[1]):
            raise InputError(f"a corpus size is a count of tokens such as 6e9 or 6B, not {size!r}")
        counts[name] = float(match[1]) * _MAGNITUDES[match[2]]
    return counts


def _sources(tasks: Tasks, data_dir: DataDir, loaded: Loaded) -> list[tuple[str, Any]]:
    """Each task's given name, if any, and its source. Suites are spelled out."""
    if isinstance(tasks, Mapping):
        return [(str(name), source) for name, source in tasks.items()]
    sources: list[Any] = []
    for source in _listed(tasks, str | os.PathLike | pd.DataFrame | Task, "tasks"):
        if not isinstance(source, str):
            sources.append(source)
            continue
        names = [source]
        if source in SUITES:
            loaded.suites.append(source)
            names = list(SUITES[source].tasks)
            if "toefl" in names and not toefl_file(data_dir):
                names.remove("toefl")
                loaded.notes.append(_NO_TOEFL)
        listed = {other for other in sources if isinstance(other, str)}
        sources += [name for name in names if name not in listed]
    return [("", source) for source in sources]


def _parts_within_wholes(tasks: list[Task]) -> list[Task]:
    """Fold a part into its whole where both are asked for, so that it is scored only once."""
    names = {task.name for task in tasks}
    within = {f"{task.name}/{part}" for task in tasks for part in task.parts}

    def shown(task: Task) -> tuple[str, ...]:
        return tuple(p for p in task.parts if p in task.main_parts or f"{task.name}/{p}" in names)

    return [dataclasses.replace(t, main_parts=shown(t)) for t in tasks if t.name not in within]


def names_of(value: Names, argument: str) -> list[str]:
    names = [] if value is None else _listed(value, str, argument)
    if wrong := [name for name in names if not isinstance(name, str)]:
        raise InputTypeError(f"{argument} must hold names, not {described(wrong[0])}")
    return list(map(str, names))


def _listed(value: Any, single: Any, name: str) -> list[Any]:
    if isinstance(value, single):
        return [value]
    if not isinstance(value, Iterable) or not getattr(value, "ndim", 1):
        raise InputTypeError(f"{name} cannot be {type(value).__name__}")
    return list(value)
