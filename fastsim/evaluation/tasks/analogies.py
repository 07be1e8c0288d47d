"""Analogies: whether the best word of the whole vocabulary is a listed answer."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fastsim.datasets.task import Mask, Task
from fastsim.engine.queries import QuerySource
from fastsim.engine.rowset import Candidates, Rows, RowSet
from fastsim.engine.searcher import Searcher
from fastsim.evaluation.protocol import Protocol, rows_of, words_at
from fastsim.evaluation.tasks.outcome import ACCURACY, Outcome
from fastsim.evaluation.tasks.words import QUESTION, candidates, find, flat
from fastsim.search.analogy import rule_named
from fastsim.words.keys import variant_rows
from fastsim.words.resolved import SUBWORDS
from fastsim.words.spellings import folded, uppered
from fastsim_store.store import Store
from fastsim_store.support.resources import Resources

_GENSIM_DEPTH = 5


class Analogies:
    """One store's answers to a task's questions, by one rule."""

    def __init__(
        self, store: Store, task: Task, protocol: Protocol, rule: str, resources: Resources
    ) -> None:
        self._store = store
        self._task = task
        self._protocol = protocol
        self._rule = rule
        self._searcher = Searcher(store, resources)
        self._metric = "euclidean" if rule == "euclidean" else "cosine"
        places, words = pd.factorize(np.array(flat(task.items[QUESTION]), object))
        self._words = find(store, words.tolist(), protocol, self._metric)
        self._trios = places.reshape(-1, 3)
        self._answers = task.items["answers"].tolist()
        row_of = answer_rows(store, self._answers, protocol)
        answerable = [any(row_of[word] >= 0 for word in words) for words in self._answers]
        self.asked = self._words.known[self._trios].all(axis=1) & np.array(answerable, bool)
        self._rows = np.full(len(self.asked), -1)
        with candidates(store, protocol, resources) as among:
            self._rows[self.asked] = self._best(self.asked, among)
            self._size = len(among)
        self.table = marked(store, self._rows, self.asked, self._answers, protocol)

    def outcome(self, name: str) -> Outcome:
        values = self.table["value"].to_numpy()
        details = {"predicted": self.table["predicted"].to_numpy()}
        if self._protocol.subwords:
            built = self._words.status[self._trios] == SUBWORDS
            details["subwords"] = self.asked & built.any(axis=1)
        chance = 1 / max(1, self._size - 3)
        return Outcome(
            name, self._task, self._metric, self._rule, ACCURACY, values, chance, details
        )

    def with_shared(self, own: Outcome, common: Mask, among: RowSet) -> Outcome:
        """The outcome, with the answers on equal terms added.

        `common` marks the questions that all the stores know, and `among` the candidates.
        """
        rows = np.where(common, self._rows, -1)
        # The best of all is also the best of any candidates that it is among.
        again = common & ~among.contains(rows)
        if self._protocol.leave_out == "top5":
            again |= common & self._is_variant(self._trios, rows[:, None])[:, 0]
        rows[again] = self._best(again, among)
        shared = marked(self._store, rows, common, self._answers, self._protocol)
        # Where unknown words count as wrong, a store keeps what it earned by knowing more.
        rest = own.values if self._protocol.unknown == "wrong" else np.nan
        values = np.where(common, shared["value"], rest)
        details = {"value_shared": values, "predicted_shared": shared["predicted"].to_numpy()}
        return dataclasses.replace(own, common_values=values, details=own.details | details)

    def _best(self, questions: Mask, among: RowSet) -> Rows:
        if not (len(trios := self._trios[questions]) and len(among)):
            return np.full(len(trios), -1)
        best = self._search(trios, 1, among)[:, 0]
        # Only a question whose best word is a variant of an input needs the next four.
        if self._protocol.leave_out == "top5" and len(
            again := np.flatnonzero(self._is_variant(trios, best[:, None]))
        ):
            tops = self._search(trios[again], _GENSIM_DEPTH, among)
            for item, top, skip in zip(
                again, tops, self._is_variant(trios[again], tops), strict=True
            ):
                others = top[~skip & (top >= 0)]
                best[item] = others[0] if len(others) else top[top >= 0][-1]
        return best

    def _search(self, trios: Rows, k: int, among: RowSet) -> Rows:
        # Words that share a vector are one word to the search.
        ids, firsts, places = np.unique(
            self._words.ids[trios], return_index=True, return_inverse=True
        )
        words = self._words.at(trios.ravel()[firsts])
        left_out = None
        if self._protocol.leave_out != "nothing":
            own_rows: Any = words.own_rows()
            lists = [list(map(int, rows)) for rows in own_rows]
            if self._protocol.leave_out == "variants":
                variants = variant_rows(self._store.raw, words_at(self._store, words.rows))
                lists = [
                    more if row >= 0 else own
                    for own, more, row in zip(lists, variants, words.rows, strict=True)
                ]
            left_out = [lists[a] + lists[a_star] + lists[b] for a, a_star, b in places.tolist()]
        source = QuerySource(ids.tolist(), words.vectors)
        rule = rule_named(self._rule, self._protocol.epsilon)
        return self._searcher.analogies(source, places, k, rule, Candidates(among), left_out)[0]

    def _is_variant(self, trios: Rows, found: Rows) -> Any:
        def upper(rows: Rows) -> Any:
            return np.array([word.upper() for word in words_at(self._store, rows.ravel())], object)

        given = upper(found).reshape(found.shape)
        inputs = upper(self._words.rows)[trios]
        return (given[:, :, None] == inputs[:, None, :]).any(axis=2) & (found >= 0)


def answer(
    store: Store, task: Task, protocol: Protocol, rule: str, resources: Resources
) -> pd.DataFrame:
    """Answer each question: `value` (1 right, 0 wrong, NaN dropped), `predicted` and its row."""
    return Analogies(store, task, protocol, rule, resources).table


def answer_rows(
    store: Store, answers: Iterable[Sequence[str]], protocol: Protocol
) -> dict[str, int]:
    listed = list(set(itertools.chain.from_iterable(answers)))
    return dict(zip(listed, rows_of(store, listed, protocol).tolist(), strict=True))


def marked(
    store: Store, rows: Rows, asked: Mask, answers: list[Sequence[str]], protocol: Protocol
) -> pd.DataFrame:
    """The table of `answer`, from the row given to each question that was asked."""
    predicted = words_at(store, rows)
    key: Callable[[str], object] = uppered if protocol.match == "upper" else folded
    given = list(map(key, predicted))
    if protocol.match == "row":
        key = answer_rows(store, answers, protocol).get
        given = rows.tolist()
    elif protocol.lookup == "flexible":  # an answer stands for the key that it was found as
        row_of = answer_rows(store, answers, protocol)
        found_as = dict(zip(row_of, words_at(store, list(row_of.values())), strict=True))
        answers = [[found_as[word] or word for word in words] for words in answers]
    values = np.where(asked | (protocol.unknown == "wrong" and asked.any()), 0.0, np.nan)
    for item in np.flatnonzero(rows >= 0).tolist():
        values[item] = given[item] in map(key, answers[item])
    return pd.DataFrame(
        {"value": values, "predicted": pd.Series(predicted, dtype=object), "predicted_row": rows}
    )
