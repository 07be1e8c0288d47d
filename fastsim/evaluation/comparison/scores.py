"""Outcomes as tables: scores with their intervals and raters' agreement, and each item's fate.

An interval allows for the words that its items share.
"""

import math
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fastsim.datasets.task import Mask, Task
from fastsim.evaluation.comparison.raters import Raters
from fastsim.evaluation.tasks.outcome import (
    ACCURACY,
    MEDIAN_RANK,
    OVERLAP,
    SECTION,
    SPEARMAN,
    WHOLE,
    Outcome,
    by_key,
    parts,
    shared_items,
)
from fastsim.stats import clustered
from fastsim.stats.base import Values
from fastsim.stats.clustered import Clusters, Codes
from fastsim_store.errors import InputError

Record = dict[str, Any]
_KnownRaters = dict[tuple[Task, bytes], Raters]  # by the items scored, which stores often share

KINDS = {SPEARMAN: "spearman", ACCURACY: "accuracy", OVERLAP: "mean", MEDIAN_RANK: "median"}
_known_units: weakref.WeakKeyDictionary[Task, tuple[Codes, Any]] = weakref.WeakKeyDictionary()

_TOO_FEW_SHARED = "too few items are shared for a shared score"
_COLUMNS = [
    *("store", "task", "metric", "rule", "score", "low", "high", "used", "total"),
    *("score_shared", "used_shared", "chance", "statistic", "measures", "level", "note"),
    *("low_shared", "high_shared", "raters", "ceiling", "used_subwords"),
    *("one_rater", "score_as_rater"),
]


def units(task: Task) -> tuple[Codes, Any]:
    """Code the two units of each item, and name each code. Items that share a unit err together.

    They are a pair's words, an analogy's two word pairs, a probe or cue and its right answer.
    """
    if task not in _known_units:
        labels = np.array(_labels(task.items), object).T
        codes, names = pd.factorize(labels.ravel())
        merged, names = pd.factorize(np.array([_one_form(name) for name in names], object))
        _known_units[task] = merged[codes].reshape(-1, 2), names
    return _known_units[task]


def clusters(outcome: Outcome, mask: Mask) -> Clusters:
    weights = outcome.weights(mask) if outcome.task.averages_sections else None
    return Clusters(units(outcome.task)[0][mask], weights)


def gold(outcome: Outcome, mask: Mask) -> Values:
    return outcome.ratings[mask] if outcome.statistic == SPEARMAN else np.empty(0)


def interval(outcome: Outcome, mask: Mask) -> tuple[float, float, str]:
    """The 95% limits of the score on some known items, or NaNs and the reason."""
    if flaw := outcome.flaw(mask):
        return math.nan, math.nan, flaw
    try:
        figures = outcome.values[mask], gold(outcome, mask), clusters(outcome, mask)
        low, high = clustered.limits(KINDS[outcome.statistic], *figures)
    except InputError as error:
        return math.nan, math.nan, str(error)
    return (max(0.0, low), min(1.0, high), "") if outcome.statistic == OVERLAP else (low, high, "")


def scored(outcome: Outcome, mask: Any = True) -> Record:
    """The score on some items with its interval, and a note where either is missing."""
    mask = np.asarray(mask & outcome.known)
    low, high, note = interval(outcome, mask)
    score = outcome.score(mask)
    return {"used": int(mask.sum()), "score": score, "low": low, "high": high, "note": note}


def _labels(items: pd.DataFrame) -> list[list[Any]]:
    def column(name: str) -> list[Any]:
        return list(items[name].tolist())

    if "word1" in items:
        return [column("word1"), column("word2")]
    if "a_star" in items:
        given = map("{}\t{}".format, column("a"), column("a_star"))
        return [[*given], [*map("{}\t{[0]}".format, column("b"), column("answers"))]]
    if "choices" in items:
        right = zip(column("choices"), column("answer"), strict=True)
        return [column("probe"), [choices[place] for choices, place in right]]
    if "cue" in items:
        return [column("cue"), column("response")]
    return [column("text") if "text" in items else list(map(str, range(len(items))))] * 2


def _one_form(name: str) -> str:
    """Spell a unit one way, whatever its case and whichever way round a word pair is asked."""
    return " : ".join(sorted(name.casefold().split("\t")))


def score_table(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """Tabulate the scores, with a row for each outcome and each of its parts."""
    raters: _KnownRaters = {}
    groups = by_key(outcomes).values()
    records = [record for group in groups for record in _records(group, raters)]
    return pd.DataFrame(records, columns=_COLUMNS)


def score_problems(
    scores: pd.DataFrame, by_sense: list[str], hints: Mapping[tuple[str, str], str]
) -> list[str]:
    """Explain each missing score. A store whose keys are senses need not know plain words."""
    expected = scores["store"].isin(by_sense) & (scores["used"] == 0)
    missing = scores[(scores["level"] == WHOLE) & scores["score"].isna() & ~expected]
    problems = []
    for (store, note), rows in missing.groupby(["store", "note"], sort=False):
        tasks = rows["task"].unique()
        hint = next((f" {hints[store, task]}." for task in tasks if (store, task) in hints), "")
        problems.append(f"{store} has no score on {', '.join(tasks)}: {note}.{hint}")
    return problems


def reordered(scores: pd.DataFrame) -> list[tuple[str, str, str]]:
    """The task, metric and rule wherever own and shared scores order the stores differently."""
    found = []
    for key, rows in scores[scores["level"] < SECTION].groupby(
        ["task", "metric", "rule"], sort=False
    ):
        own, shared = (rows[column].to_numpy() for column in ("score", "score_shared"))
        if (np.abs(np.sign(own - own[:, None]) - np.sign(shared - shared[:, None])) > 0).any():
            found.append(key)
    return found


def item_table(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    frames = []
    for outcome in outcomes:
        task = outcome.task
        items = outcome.task.items
        labels = {"store": outcome.store, "task": task.name}
        labels |= {"metric": outcome.metric, "rule": outcome.rule}
        shown = {name: items[name] for name in items}
        if task.kind == "choices":
            right = zip(items["choices"], items["answer"], strict=True)
            shown["answer"] = [choices[place] for choices, place in right]
        for name in shown.keys() & {"choices", "answers"}:
            shown[name] = items[name].map("/".join)
        results = {"used": outcome.known, "value": outcome.values, **outcome.details}
        for name in results.keys() & {"predicted", "predicted_shared"}:
            # pandas' own string type refuses a word with undecodable bytes.
            results[name] = pd.Series(results[name], items.index, object)
        frames.append(pd.DataFrame(labels | {"item": items.index} | results | shown))
    return pd.concat(frames, ignore_index=True)


def _beside_raters(outcome: Outcome, mask: Mask, known: _KnownRaters) -> Record:
    if (given := outcome.task.by_rater) is None:
        return {}
    if (key := (outcome.task, mask.tobytes())) not in known:
        known[key] = Raters(given[mask[given["item"]]])
    return known[key].beside(outcome.values)


def _records(group: list[Outcome], raters: _KnownRaters) -> Iterator[Record]:
    task = group[0].task
    # A store that knows nothing of the task would leave the others nothing to share.
    common = shared_items([outcome for outcome in group if outcome.known.any()] or group)
    for name, level, mask in parts(task, SECTION):
        for outcome in group if level == WHOLE or mask.any() else []:
            own = shared = scored(outcome, mask)
            if outcome.common_values is not None or (mask & outcome.known & ~common).any():
                shared = scored(outcome.on_equal_terms(), mask & outcome.known & common)
            if math.isnan(shared["score"]) and not math.isnan(own["score"]):
                own["note"] += "; " * bool(own["note"]) + _TOO_FEW_SHARED
            yield (
                own
                | _beside_raters(outcome, mask & outcome.known, raters)
                | {f"{column}_shared": figure for column, figure in shared.items()}
                | {
                    **{"store": outcome.store, "task": name, "metric": outcome.metric},
                    **{"rule": outcome.rule, "total": int(mask.sum()), "level": level},
                    **{"chance": outcome.chance, "statistic": outcome.statistic},
                    "measures": task.measures,
                    "used_subwords": int(
                        np.sum(mask & np.asarray(outcome.details.get("subwords", False), bool))
                    ),
                }
            )
