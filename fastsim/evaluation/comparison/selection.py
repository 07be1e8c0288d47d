"""Choosing a store on some items, and reporting it on others."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from fastsim.datasets.task import Mask, Task
from fastsim.evaluation.comparison.scores import scored
from fastsim.evaluation.tasks.outcome import MEDIAN_RANK, Outcome, by_key, shared_items
from fastsim_store.errors import InputError

_MIXED = "all tasks"
_COLUMNS = ["measures", "task", "metric", "rule", "store", "used", "score", "low", "high", "note"]
_ITEM_WORDS = ["word1", "word2", "probe", "a", "a_star", "b", "cue"]


def select(
    outcomes: Iterable[Outcome],
    by: str = "average",
    *,
    baseline: str | None = None,
    held_out: str | Iterable[str] | None = None,
    mix: bool = False,
) -> tuple[dict[str, str], pd.DataFrame, pd.DataFrame, str]:
    """Choose among stores as `Report.select` describes, and give the fields of a `Selection`."""
    # A rank is on no common scale with the other scores.
    groups = by_key(outcome for outcome in outcomes if outcome.statistic != MEDIAN_RANK)
    stores = list(dict.fromkeys(outcome.store for group in groups.values() for outcome in group))
    held = [held_out] if isinstance(held_out, str) else list(held_out or [])
    tasks = {group[0].task.name: group[0].task for group in groups.values()}
    _check(by, baseline, held, stores, list(tasks))
    baseline = stores[0] if by == "wins" and baseline is None else baseline
    reserved = {key for name in held for key in _item_keys(tasks[name])}

    deciding: dict[str, list[dict[str, float]]] = {}
    records = []
    unused = []
    for group in groups.values():
        task = group[0].task
        shared = shared_items(group)
        kind = _MIXED if mix else task.measures
        decides, reports = _sides(task, held, reserved)
        if reports is not None:
            for o in group:
                figures = scored(o.on_equal_terms(), shared & reports)
                records.append((kind, *o.key, o.store, *figures.values()))
        if decides is not None:
            scores = {o.store: o.on_equal_terms().score(shared & decides) for o in group}
            if len(scores) == len(stores) and not np.isnan(list(scores.values())).any():
                deciding.setdefault(kind, []).append(scores)
            else:
                unused.append(task.name)
    if not deciding:
        raise InputError("no task can decide: none has scores on items that all the stores know")
    if lacking := [kind for kind, *_ in records if held and kind not in deciding]:
        raise InputError(
            f"a held-out task measures {lacking[0]}, and no other task does: add one, or choose "
            "across kinds with mix (--mix)"
        )

    standings = [_standings(kind, pd.DataFrame(rows), baseline) for kind, rows in deciding.items()]
    chosen = {rows["measures"][0]: rows["store"][rows["chosen"]].item() for rows in standings}
    table = pd.DataFrame(records, columns=_COLUMNS)
    table.insert(5, "chosen", table["store"] == table["measures"].map(chosen))
    explanation = _explanation(baseline, held, list(dict.fromkeys(unused)))
    return chosen, pd.concat(standings, ignore_index=True), table, explanation


def _check(
    by: str, baseline: str | None, held: list[str], stores: list[str], tasks: list[str]
) -> None:
    if by not in ("average", "wins"):
        raise InputError(f"a store is selected by average or by wins, not by {by!r}")
    if len(stores) < 2:
        raise InputError("selecting a store needs at least two with scores")
    if baseline is not None and by != "wins":
        raise InputError("a baseline is used only when selecting by wins")
    if baseline not in [None, *stores]:
        raise InputError(f"the baseline {baseline!r} is none of the stores: {', '.join(stores)}")
    if unknown := [name for name in held if name not in tasks]:
        raise InputError(f"cannot hold out {unknown[0]!r}; held_out takes {', '.join(tasks)}")
    if set(held) == set(tasks):
        raise InputError("every task is held out, so none is left to choose on")


def _item_keys(task: Task) -> list[frozenset[str]]:
    words = task.items[[column for column in _ITEM_WORDS if column in task.items]]
    return [frozenset(map(str.casefold, item)) for item in words.to_numpy()]


def _sides(
    task: Task, held: list[str], reserved: set[frozenset[str]]
) -> tuple[Mask | None, Mask | None]:
    """Split the items into those that decide and those that are reported."""
    if not held:
        return task.dev, ~task.dev
    if task.name in held:
        return None, np.ones(len(task.items), bool)
    # Data sets borrow items from each other, and a borrowed item would not be held out.
    return np.array([key not in reserved for key in _item_keys(task)], bool), None


def _standings(kind: str, scores: pd.DataFrame, baseline: str | None) -> pd.DataFrame:
    table = pd.DataFrame({"measures": kind, "scores": len(scores), "average": scores.mean()})
    best = table["average"].idxmax()
    if baseline is not None:
        leads = scores.sub(scores[baseline], axis=0)
        table = table.assign(wins=(leads > 0).sum(), losses=(leads < 0).sum())
        ahead = table[table["wins"] > table["losses"]]
        ahead = ahead[ahead["wins"] == ahead["wins"].max()]
        best = ahead["average"].idxmax() if len(ahead) else baseline
    table.insert(1, "store", table.index)
    return table.assign(chosen=table.index == best).reset_index(drop=True)


def _explanation(baseline: str | None, held: list[str], unused: list[str]) -> str:
    rule = "the best average score (the first store, if tied)"
    if baseline is not None:
        rule = (
            f"the most wins over {baseline}, then the best average; {baseline} stays unless a "
            "store wins more often than it loses"
        )
    where = "The dev items of each task decide, and the test items are reported."
    if held:
        where = f"{', '.join(held)} had no say: the other tasks decide, less any items they share."
    gaps = f" Too few items were left for {', '.join(unused)} to count." if unused else ""
    return f"The rule is {rule}. {where} Only items that all the stores know are used.{gaps}"
