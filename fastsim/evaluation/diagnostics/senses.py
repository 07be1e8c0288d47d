"""Scoring stores that have a vector for each sense of a word."""

import contextlib
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastsim import stats
from fastsim.datasets import DataDir, Task
from fastsim.datasets.public import scws_contexts
from fastsim.datasets.table import read_table
from fastsim.evaluation.comparison.scores import scored
from fastsim.evaluation.diagnostics.options import (
    Context,
    Finding,
    by_store,
    pair_outcome,
    stacked,
    task_of,
)
from fastsim.evaluation.diagnostics.sense_keys import Convention, Entry, find_senses
from fastsim.evaluation.protocol import Protocol, rows_only
from fastsim.evaluation.request import TaskLike
from fastsim.evaluation.tasks.scoring import score_ratings
from fastsim.evaluation.tasks.words import SMALL_BUDGET
from fastsim.stats.base import Values, unit_rows
from fastsim.words.sentences import sentence_words, words_of
from fastsim_store.errors import InputError
from fastsim_store.store import Store, StoreLike, using
from fastsim_store.support.arguments import checked

_WINDOW = 5  # words on either side
_SIDES = ["left1", "right1", "left2", "right2"]
_MEASURES = ["AvgSim", "MaxSim", "AvgSimC", "MaxSimC"]


class NoSensesError(InputError):
    """No word of the task has a key that follows the convention."""


class _Word(NamedTuple):
    senses: Values
    whole: Values
    is_mean: bool  # whether the mean of the senses stands in for a global vector


@checked
def sense_scores(
    store: StoreLike,
    senses: str | None = None,
    task: TaskLike = "scws",
    *,
    protocol: str | Protocol = "default",
    data_dir: DataDir = None,
) -> pd.DataFrame:
    """Spearman's rho by each measure of similarity between words that have several senses.

    Parameters
    ----------
    store : Store or path
        The vectors.
    senses : str, optional
        A sense's key as it would be for the word "word", such as "word#2". Without it there is
        only the context-free cosine.
    task : str, path, DataFrame or Task, default "scws"
        Rated pairs. AvgSimC and MaxSimC need contexts: those of SCWS, or of a DataFrame with
        the columns of `datasets.scws_contexts()`.
    protocol : str or Protocol, default "default"
        How words are looked up.
    data_dir : path, optional
        The folder of the public data sets.

    Returns
    -------
    pandas.DataFrame
        Each `measure` with the pairs `used`, and its `score` from `low` to `high`.

    Examples
    --------
    >>> fastsim.safeguards.sense_scores("minilm.h5", task="mc30")["score"].round(2).tolist()
    [0.82]
    """
    pairs = _with_contexts(task, data_dir)
    protocol = rows_only(protocol)
    with using(store) as opened:
        if senses is None:
            found = {
                "context-free": score_ratings(
                    "", opened, pairs, protocol, "cosine", SMALL_BUDGET
                ).values
            }
        else:
            found = _similarities(opened, pairs.items, senses, protocol)
    return pd.DataFrame(
        [{"measure": name} | scored(pair_outcome("", pairs, found[name])) for name in found]
    )


def diagnose(context: Context) -> Finding:
    given = context.options.senses
    stores = context.stores
    examples = dict(given) if isinstance(given, Mapping) else dict.fromkeys(stores, given)
    if unknown := [name for name in examples if name not in stores]:
        raise InputError(f"senses are given for {unknown[0]!r}; the stores: {', '.join(stores)}")
    scws = _with_contexts("scws", context.data_dir)
    others = [task for task in context.tasks("pairs") if task.name != scws.name]
    tables: dict[str, dict[str, pd.DataFrame]] = {task.name: {} for task in [scws, *others]}
    unmatched = []
    for name, store in stores.items():
        score = functools.partial(sense_scores, store, protocol=context.protocol)
        for task in [scws, *others] if examples.get(name) else []:
            with contextlib.suppress(NoSensesError):
                tables[task.name][name] = score(examples[name], task)
        if examples.get(name) and not any(name in scores for scores in tables.values()):
            unmatched.append(
                f"no key of {name} looks like {examples[name]} for a word of the tasks"
            )
        if name not in tables[scws.name]:
            tables[scws.name][name] = score(None, scws)
    # One convention for all stores need not fit each: it is there to compare with plain ones.
    if isinstance(given, Mapping) or len(unmatched) == len(stores):
        context.problems += unmatched
    table = stacked({task: by_store(scores) for task, scores in tables.items()}, "task")
    return context.found({"Scores by measure": table}, window=_WINDOW, named=given is not None)


def _with_contexts(source: TaskLike, data_dir: DataDir) -> Task:
    if isinstance(source, str) and source == "scws":
        return Task("scws", "pairs", "mixed", scws_contexts(data_dir))
    if not (isinstance(source, pd.DataFrame) and set(_SIDES) & set(source)):
        return task_of(source, "pairs", data_dir)
    needed = ["word1", "word2", "rating", *_SIDES]
    if lacking := [column for column in needed if column not in source]:
        raise InputError(f"pairs in context need the columns {', '.join(needed)}: add {lacking[0]}")
    # Not read as a task, which would average a pair that comes in many contexts.
    table = read_table(source[needed[:3]].reset_index(drop=True), least=3)
    if len(table) < len(source):
        raise InputError("every pair in context needs both words and a rating")
    columns = table.texts(0), table.texts(1), table.numbers(2)
    pairs = pd.DataFrame(dict(zip(needed, columns, strict=False)))
    sides = source[_SIDES].fillna("").astype(str).reset_index(drop=True)
    return Task("pairs", "pairs", "ratings", pairs.join(sides))


def _windows(lefts: pd.Series, rights: pd.Series) -> list[list[str]]:
    sides = zip(lefts, rights, strict=True)
    return [sentence_words(left)[-_WINDOW:] + words_of(right)[:_WINDOW] for left, right in sides]


def _vectors(store: Store, entry: Entry) -> _Word | None:
    def read(rows: list[Any]) -> Values:
        vectors = store.raw.vectors.take(np.array(rows, np.int64)).astype(np.float64)
        return np.asarray(vectors[vectors.any(axis=1)])

    senses = read(list(entry.senses.values()))
    whole = read([] if entry.whole is None else [entry.whole])
    if not len(senses):
        return _Word(whole, whole[0], False) if len(whole) else None
    return _Word(senses, whole[0] if len(whole) else senses.mean(axis=0), not len(whole))


def _similarities(
    store: Store, items: pd.DataFrame, example: str, protocol: Protocol
) -> dict[str, Values]:
    pairs = items[["word1", "word2"]].to_numpy().tolist()
    in_context = "left1" in items
    windows = [_windows(items[f"left{n}"], items[f"right{n}"]) for n in "12" if in_context]
    wanted = {word for lists in (pairs, *windows) for words in lists for word in words}
    entries = find_senses(store, wanted, Convention.like(example), protocol)
    if not any(entries[word].senses for pair in pairs for word in pair if word in entries):
        raise NoSensesError(f"no key of {store.path} looks like {example} for a word of the task")

    def in_window(word: _Word, window: list[str]) -> Values:
        around = (_vectors(store, entries[other]) for other in window if other in entries)
        context = sum((other.whole for other in around if other), np.zeros(store.dim))
        return stats.sense_probabilities(word.senses, context)

    found = np.full((len(pairs), len(_MEASURES) + 1), np.nan)
    any_mean = False
    for item, pair in enumerate(pairs):
        first, second = (_vectors(store, entries.get(word, Entry())) for word in pair)
        if first and second:
            chances = map(in_window, (first, second), (side[item] for side in windows))
            found[item, 1:] = stats.sense_similarity(first.senses, second.senses, *chances)
            found[item, 0] = unit_rows(first.whole) @ unit_rows(second.whole)
            any_mean = any_mean or first.is_mean or second.is_mean
    if protocol.unknown == "wrong" and not np.isnan(found).all():
        found[np.isnan(found)] = -2  # below every cosine
    found = found.round(12)  # or rounding would break the ties between a word and itself
    names = ["context-free (sense means)" if any_mean else "context-free", *_MEASURES]
    return dict(zip(names if in_context else names[:3], found.T, strict=False))
