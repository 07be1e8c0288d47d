"""What an analogy score owes to the offset, and what to mere nearness."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from fastsim.datasets import DataDir, Task
from fastsim.engine.queries import QuerySource
from fastsim.engine.rowset import Candidates, Rows
from fastsim.engine.searcher import Searcher
from fastsim.evaluation.comparison.scores import scored
from fastsim.evaluation.diagnostics.options import (
    Context,
    Finding,
    TooFewError,
    by_store,
    task_of,
)
from fastsim.evaluation.protocol import Protocol, changed, rows_only, words_at
from fastsim.evaluation.request import TaskLike
from fastsim.evaluation.tasks.analogies import answer, answer_rows, marked
from fastsim.evaluation.tasks.outcome import ACCURACY, Outcome, parts
from fastsim.evaluation.tasks.words import QUESTION, candidates, item_rows
from fastsim.stats.base import Values, unit_rows
from fastsim.words.keys import variant_rows
from fastsim_store.store import Store, StoreLike, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.resources import Memory, Resources
from fastsim_store.support.threads import slices

_VALUES_AT_ONCE = 2**15
_INPUTS = {"a": "returns a", "a_star": "returns a*", "b": "returns b"}
_TABLES = {
    "Beside Linzen's baselines": ["3cosadd", "only-b", "ignore-a", "add-opposite", "reversed"],
    "With no word left out": ["3cosadd", "unconstrained", *_INPUTS.values()],
    "By other rules": ["3cosadd", "pairdirection", "3cosavg"],
}


@checked
def analogy_controls(
    store: StoreLike,
    task: TaskLike = "google-analogy",
    *,
    protocol: str | Protocol = "default",
    data_dir: DataDir = None,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """The accuracy of 3CosAdd and of each control, on a task and its main parts.

    The values of `method` are 3cosadd, only-b, ignore-a, add-opposite, pairdirection, reversed,
    3cosavg and unconstrained, and the shares of questions on which the last returns each input.

    Parameters
    ----------
    store : Store or path
        The vectors.
    task : str, path, DataFrame or Task, default "google-analogy"
        The questions.
    protocol : str or Protocol, default "default"
        How words are looked up.
    data_dir : path, optional
        The folder of the public data sets.
    memory : int or str, optional
        The budget for each scan, such as "64MB".
    threads : int, optional
        By default, all usable cores.
    progress : bool, optional
        Whether to show a progress bar. By default, only on a terminal.

    Returns
    -------
    pandas.DataFrame
        `task`, `method`, the questions `used`, the `score`, its limits `low` and `high`, and a
        `note` where a figure is missing.

    Examples
    --------
    >>> found = fastsim.safeguards.analogy_controls("minilm.h5", "google-analogy/family")
    >>> found.set_index("method")["score"][["3cosadd", "only-b"]].round(2).tolist()
    [0.84, 0.32]
    """
    questions = task_of(task, "analogies", data_dir)
    protocol = rows_only(protocol)
    with using(store) as opened:
        return _controls(opened, questions, protocol, Resources.of(memory, threads, progress))


def _controls(store: Store, task: Task, protocol: Protocol, resources: Resources) -> pd.DataFrame:
    found = _values(store, task, protocol, resources)
    return pd.DataFrame(
        {"task": name, "method": method}
        | scored(Outcome("", task, "cosine", method, ACCURACY, values, 0.0), mask)
        for name, _, mask in parts(task)
        for method, values in found.items()
    )


def diagnose(context: Context) -> Finding:
    if not (tasks := context.tasks("analogies")):
        return context.found({}, instead="The report has no analogy task.")
    found = [by_store(context.each_store(_controls, t, resources=context.resources)) for t in tasks]
    scores = pd.concat(found)
    tables = {}
    if not scores.empty:
        context.remarks += [
            f"{row.store} has no {row.method} score on {row.task}: no question could be asked."
            for row in scores[scores["used"] == 0].itertuples()
        ]
        wide = scores.pivot(index=["task", "store"], columns="method", values="score")
        wide = wide.reindex(
            pd.MultiIndex.from_product([scores[n].unique() for n in wide.index.names])
        )
        wide = wide.dropna(how="all").rename_axis(index=["task", "store"], columns=None)
        tables = {caption: wide[methods].reset_index() for caption, methods in _TABLES.items()}
    return context.found(tables)


def _values(
    store: Store, task: Task, protocol: Protocol, resources: Resources
) -> dict[str, Values]:
    """Mark each question by each method: 1 if right, 0 if wrong, NaN if it was not asked."""
    free = answer(store, task, changed(protocol, leave_out="nothing"), "3cosadd", resources)
    if free["value"].isna().all():
        raise TooFewError(f"it knows no question of {task.name}")
    found = {
        rule: answer(store, task, protocol, rule, resources)["value"].to_numpy()
        for rule in ("3cosadd", "only-b", "ignore-a", "add-opposite", "pairdirection")
    }
    items = task.items
    row_of = answer_rows(store, task.items["answers"], protocol)
    # Each question's first answer that the store knows, or else its first.
    b_stars = [max(words, key=lambda word: row_of[word] >= 0) for words in items["answers"]]
    back = items.assign(a=items["a_star"], a_star=items["a"], b=b_stars)
    back = dataclasses.replace(task, items=back.assign(answers=[(b,) for b in items["b"]]))
    found["reversed"] = answer(store, back, protocol, "3cosadd", resources)["value"].to_numpy()
    rows = item_rows(store, items[QUESTION].assign(b_star=b_stars), protocol, "cosine")
    found["3cosavg"] = _three_cos_avg(store, items, rows, protocol, resources)
    found["unconstrained"] = free["value"].to_numpy()
    for column, name in _INPUTS.items():
        pairs = zip(free["predicted"], items[column], strict=True)
        same = [predicted.casefold() == word.casefold() for predicted, word in pairs]
        found[name] = np.where(free["predicted_row"] >= 0, same, np.nan)
    return found


def _three_cos_avg(
    store: Store, items: pd.DataFrame, rows: Rows, protocol: Protocol, resources: Resources
) -> Values:
    """Mark each question by 3CosAvg, which adds its section's mean offset to b.

    `rows` are those of a, a*, b and b*. The pairs that start with b are left out of the mean.
    """

    def unit(some: Rows) -> Values:
        return unit_rows(store.raw.vectors.take(some).astype(np.float64))

    def offset_sum(pairs: Rows) -> Values:
        total = np.zeros(store.dim)
        for part in slices(len(pairs), max(1, _VALUES_AT_ONCE // store.dim)):
            for offset in unit(pairs[part, 1]) - unit(pairs[part, 0]):
                total += offset
        return total

    def vectors(some: Any) -> Values:
        places = np.arange(len(queries))[some]
        made = np.empty((len(places), store.dim))
        for line, place in zip(made, places, strict=True):
            total, count, own = queries[place]
            b = unit(np.array([sources[place]]))[0]
            line[:] = b + (total - offset_sum(own)) / (count - len(own))
        return made

    # For each b: its section's sum of offsets, their number, and the pairs that start with b.
    queries: list[tuple[Values, int, Rows]] = []
    query_of = np.full(len(items), -1)
    sources: list[int] = []
    for section in items["section"].unique():
        within = (items["section"] == section).to_numpy()
        pairs = rows[within].reshape(-1, 2)
        pairs = np.unique(pairs[(pairs >= 0).all(axis=1)], axis=0)
        asked = within & (rows >= 0).all(axis=1)
        total = offset_sum(pairs)
        for b in np.unique(rows[asked, 2]):
            if not (own := pairs[:, 0] == b).all():
                query_of[asked & (rows[:, 2] == b)] = len(queries)
                queries.append((total, len(pairs), pairs[own]))
                sources.append(int(b))
    if not queries:
        return np.full(len(items), np.nan)
    leave_out = None if protocol.leave_out == "nothing" else [[b] for b in sources]
    if protocol.leave_out in ("variants", "top5"):
        leave_out = variant_rows(store.raw, words_at(store, sources))
    source = QuerySource(range(len(queries)), vectors, leave_out)
    with candidates(store, protocol, resources) as among:
        best, _ = Searcher(store, resources).top_k(source, 1, "cosine", Candidates(among))
    chosen = np.append(best.max(axis=1, initial=-1), -1)[query_of]
    answers = marked(store, chosen, query_of >= 0, items["answers"].tolist(), protocol)
    return np.asarray(answers["value"])
