"""What `evaluate` was asked for: which stores, tasks, metrics and rules."""

import dataclasses
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from fastsim.datasets import DataDir, Task, load
from fastsim.datasets.public import toefl_file
from fastsim.datasets.suites import SUITES
from fastsim.engine.metrics import check_metric
from fastsim.search.analogies import RULES
from fastsim_store.errors import FastsimError, InputError, InputTypeError
from fastsim_store.store import Store, StoreLike

Stores = StoreLike | Iterable[StoreLike] | Mapping[str, StoreLike]
TaskLike = str | os.PathLike[str] | pd.DataFrame | Task
Tasks = TaskLike | Iterable[TaskLike] | Mapping[str, TaskLike]
Names = str | Iterable[str] | None

_MAGNITUDES = {"": 1, "k": 1e3, "m": 1e6, "b": 1e9, "t": 1e12}


@dataclass
class Loaded:
    tasks: list[Task]
    suites: list[str]
    problems: list[str]


def named_stores(stores: Stores) -> dict[str, StoreLike]:
    if isinstance(stores, Mapping):
        named = {str(name): store for name, store in stores.items()}
    else:
        named = {}
        for store in _listed(stores, Store | str | os.PathLike, "stores"):
            if not isinstance(store, Store | str | os.PathLike):
                raise InputTypeError(f"a store is a Store or a path, not {type(store).__name__}")
            name = Path(store.path if isinstance(store, Store) else store).stem
            if name in named:
                raise InputError(
                    f"two stores are named {name!r}: name them with a dict, or as NAME=PATH on "
                    "the command line"
                )
            named[name] = store
    if not named:
        raise InputError("there are no stores to evaluate")
    return named


def load_tasks(tasks: Tasks, data_dir: DataDir) -> Loaded:
    """Those that cannot be read become problems, unless none can be."""
    loaded, errors = Loaded([], [], []), []
    for name, source in _sources(tasks, data_dir, loaded):
        try:
            task = load(source, data_dir)
        except FastsimError as error:
            label = name or (source if isinstance(source, str | os.PathLike) else "a table")
            loaded.problems.append(f"{label} was not scored: {error}")
            errors.append(error)
            continue
        task = dataclasses.replace(task, name=name) if name else task
        if any(task.name == other.name for other in loaded.tasks):
            raise InputError(
                f"two tasks are named {task.name!r}: name them with a dict, or as NAME=PATH on "
                "the command line"
            )
        loaded.tasks.append(task)
    if not loaded.tasks:
        raise errors[0] if errors else InputError("there are no tasks to evaluate")
    return loaded


def settings(metric: Names, rule: Names, suites: list[str]) -> tuple[list[str], list[str]]:
    """The metrics, and the analogy rules that go with them."""
    own = [name for suite in suites for name in SUITES[suite].metrics] or ["cosine"]
    metrics = _listed(own if metric is None else metric, str, "metric")
    rules = [] if rule is None else _listed(rule, str, "rule")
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
    """Corpus sizes from numbers, or from text such as "840B"."""
    if not isinstance(sizes, Mapping | pd.Series):
        raise InputTypeError("corpus_sizes must map each store's name to a number of tokens")
    counts = {}
    for name, size in sizes.items():
        if name not in stores:
            raise InputError(f"a corpus size is given for {name!r}; the stores: {', '.join(stores)}")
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
            names = [n for n in SUITES[source].tasks if n != "toefl" or toefl_file(data_dir)]
        listed = {other for other in sources if isinstance(other, str)}
        sources += [name for name in names if name not in listed]
    return [("", source) for source in sources]


def _listed(value: Any, single: Any, name: str) -> list[Any]:
    if isinstance(value, single):
        return [value]
    if not isinstance(value, Iterable):
        raise InputTypeError(f"{name} cannot be {type(value).__name__}")
    return list(value)
