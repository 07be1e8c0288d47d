"""Outcomes as tables: of scores, and of what happened to each item."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fastsim.datasets.task import Mask
from fastsim.evaluation.outcome import MAIN_PART, SECTION, WHOLE, Outcome
from fastsim.evaluation.safeguards.significance import interval

_COLUMNS = [
    *("store", "task", "metric", "rule", "score", "low", "high", "used", "total"),
    *("score_shared", "used_shared", "chance", "statistic", "measures", "level", "note"),
]


def score_table(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """A row for each outcome and each of its parts."""
    rivals: dict[tuple[str, str, str], list[Outcome]] = {}
    for outcome in outcomes:
        rivals.setdefault(outcome.key, []).append(outcome)
    return pd.DataFrame(
        [row for group in rivals.values() for row in _rows(group)], columns=_COLUMNS
    )


def score_problems(scores: pd.DataFrame, by_sense: list[str]) -> list[str]:
    """Stores whose keys are senses are not expected to know plain words."""
    expected = scores["store"].isin(by_sense) & (scores["used"] == 0)
    missing = scores[(scores["level"] == WHOLE) & scores["score"].isna() & ~expected]
    return [
        f"{store} has no score on {', '.join(rows['task'].unique())}: {note}."
        for (store, note), rows in missing.groupby(["store", "note"], sort=False)
    ]


def item_table(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    frames = []
    for outcome in outcomes:
        task, items = outcome.task, outcome.task.items
        labels = {"store": outcome.store, "task": task.name}
        labels |= {"metric": outcome.metric, "rule": outcome.rule}
        shown = {name: items[name] for name in items}
        if task.kind == "choices":
            right = zip(items["choices"], items["answer"], strict=True)
            shown["answer"] = [choices[place] for choices, place in right]
        for name in shown.keys() & {"choices", "answers"}:
            shown[name] = items[name].map("/".join)
        results = {"used": outcome.known, "value": outcome.values, **outcome.details}
        frames.append(pd.DataFrame(labels | {"item": items.index} | results | shown))
    return pd.concat(frames, ignore_index=True)


def _rows(group: list[Outcome]) -> Iterator[list[Any]]:
    task = group[0].task
    # A store that knows nothing of the task would leave the others nothing to share.
    taking_part = [~np.isnan(outcome.comparable) for outcome in group if outcome.known.any()]
    common = np.all(taking_part or [group[0].known], axis=0)
    parts = [(task.name, WHOLE, np.ones(len(task.items), bool))]
    for name, mask in task.parts.items():
        level = MAIN_PART if name in task.main_parts else SECTION
        parts += [(f"{task.name}/{name}", level, mask)] if mask.any() else []
    for name, level, mask in parts:
        for outcome in group:
            *figures, note = _figures(outcome, mask, common)
            kind = [outcome.chance, outcome.statistic, task.measures, level, note]
            yield [outcome.store, name, outcome.metric, outcome.rule, *figures, *kind]


def _figures(outcome: Outcome, mask: Mask, common: Mask) -> list[Any]:
    used = mask & outcome.known
    shared = used & common
    flaw = outcome.flaw(used)
    low, high, note = (math.nan, math.nan, flaw) if flaw else interval(outcome, used)
    if not flaw and outcome.flaw(shared):
        note = f"{note}; " * bool(note) + "too few items are shared for a shared score"
    own = [outcome.score(used), low, high, int(used.sum()), int(mask.sum())]
    return [*own, outcome.score(shared, outcome.comparable), int(shared.sum()), note]
