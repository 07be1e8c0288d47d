"""Putting each store through each task, so that one failure loses nothing else."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from fastsim.datasets.task import Task
from fastsim.engine.rowset import RowSet
from fastsim.evaluation.protocol import Protocol
from fastsim.evaluation.tasks.analogies import Analogies
from fastsim.evaluation.tasks.association import Association, association_space
from fastsim.evaluation.tasks.outcome import ACCURACY, SPEARMAN, Outcome
from fastsim.evaluation.tasks.words import (
    PAIR,
    audit,
    candidates,
    find,
    flat,
    nearness,
    pair_nearness,
)
from fastsim.words.resolved import SUBWORDS
from fastsim.words.unknown import spelling_hint
from fastsim_store.errors import BudgetError, FastsimError, StoreError
from fastsim_store.store import Store
from fastsim_store.support.resources import Resources, planned_for_each

Result = TypeVar("Result")

SEARCHING = ("analogies", "association")  # the kinds of task that choose among a vocabulary

_MANY_UNKNOWN = 0.3  # of a task's words, beyond which a cause is looked for
_BE_FLEXIBLE = 'give protocol=Protocol(lookup="flexible") (--set lookup=flexible)'


def score_ratings(
    name: str, store: Store, task: Task, protocol: Protocol, metric: str, resources: Resources
) -> Outcome:
    """Score a task of rated pairs. The values are each pair's nearness (a distance is negated)."""
    found = find(store, flat(task.items[PAIR]), protocol, metric)
    scores = pair_nearness(found, metric, resources)
    unknown = np.isnan(scores)
    if protocol.unknown == "wrong" and not unknown.all():
        scores[unknown] = np.nextafter(np.nanmin(scores), -np.inf)
    built = ~unknown & (found.status == SUBWORDS).reshape(-1, 2).any(axis=1)
    details = {"subwords": built} if protocol.subwords else {}
    return Outcome(name, task, metric, "", SPEARMAN, scores, 0.0, details)


def _score_choices(
    name: str, store: Store, task: Task, protocol: Protocol, metric: str, resources: Resources
) -> Outcome:
    choices = task.items["choices"].tolist()
    counts = np.array([len(options) for options in choices])
    words = task.items["probe"].tolist() + [word for options in choices for word in options]
    found = find(store, words, protocol, metric)
    owners = np.arange(len(choices)).repeat(counts)
    near = nearness(found, owners, np.arange(len(choices), len(words)), metric, resources)
    scores = np.split(near, counts.cumsum()[:-1])
    values = np.full(len(choices), np.nan)
    predicted = [""] * len(choices)
    for item, (near, answer) in enumerate(zip(scores, task.items["answer"], strict=True)):
        if not np.isnan(near).any():
            # Tied choices share the point, which is what guessing among them would earn.
            best = np.flatnonzero(near == near.max())
            values[item] = (answer in best) / len(best)
            predicted[item] = " / ".join(choices[item][place] for place in best)
    known = ~np.isnan(values)
    chance = float(np.mean(1 / (counts[known] if known.any() else counts)))
    if protocol.unknown == "wrong" and known.any():
        values[~known] = 0
    details: dict[str, Any] = {"predicted": predicted}
    if protocol.subwords:
        built = np.bincount(np.r_[np.arange(len(choices)), owners], found.status == SUBWORDS)
        details["subwords"] = known & (built > 0)
    return Outcome(name, task, metric, "", ACCURACY, values, chance, details)


@dataclass
class Scoring:
    stores: Mapping[str, Store]
    protocol: Protocol
    metrics: list[str]
    rules: list[str]
    resources: Resources
    files: ExitStack  # keeps the shared candidates from one task to the next
    models: Collection[str] = ()  # the stores that stand for a model, and have no vocabulary
    outcomes: list[Outcome] = field(default_factory=list)
    words: list[list[str]] = field(default_factory=list)  # store, task, then as `audit`
    problems: list[str] = field(default_factory=list)
    hints: dict[tuple[str, str], str] = field(default_factory=dict)  # by store and task
    shared: dict[tuple[str, ...], dict[str, RowSet]] = field(default_factory=dict)  # by the stores

    def add(self, task: Task) -> None:
        self._task = task
        self._words = task.words()
        self._failed = set(self.models if task.kind in SEARCHING else ())
        if self._failed >= self.stores.keys():
            return
        if task.kind == "association":
            with association_space(task.items) as space:
                association = Association(task, space, self.protocol, self.resources)
                for metric in self.metrics:
                    self._add_association(association, metric)
        else:
            for setting in self.rules if task.kind == "analogies" else self.metrics:
                (self._add_analogies if task.kind == "analogies" else self._add_others)(setting)
        self._each(self._audit)

    def _each(
        self, job: Callable[[str, Store], Result], names: Iterable[str] | None = None
    ) -> dict[str, Result]:
        """Run a job on each store. One that fails takes no further part in the task."""
        results = {}
        names = list(self.stores if names is None else names)
        for name in names:
            try:
                if name not in self._failed:
                    with planned_for_each(lambda other: job(other, self.stores[other]), names):
                        results[name] = job(name, self.stores[name])
            except (BudgetError, StoreError):
                raise
            except FastsimError as error:
                self._failed.add(name)
                self.problems.append(f"{name} was not scored on {self._task.name}: {error}")
        return results

    def _add_others(self, metric: str) -> None:
        score = score_ratings if self._task.kind == "pairs" else _score_choices
        found = self._each(
            lambda name, store: score(
                name, store, self._task, self.protocol, metric, self.resources
            )
        )
        self.outcomes += found.values()

    def _add_association(self, association: Association, metric: str) -> None:
        known = list(self._each(lambda _, store: association.rows(store, metric) >= 0).values())
        common = np.all([mask for mask in known if mask.sum() > 1] or known, axis=0)
        found = self._each(lambda name, store: association.score(name, store, metric, common))
        self.outcomes += [outcome for both in found.values() for outcome in both]

    def _add_analogies(self, rule: str) -> None:
        task = self._task
        protocol = self.protocol
        solved = self._each(lambda _, store: Analogies(store, task, protocol, rule, self.resources))
        outcomes = {name: answers.outcome(name) for name, answers in solved.items()}
        # A store that knows none of the questions would leave the others nothing to share.
        rivals = tuple(name for name, answers in solved.items() if answers.asked.any())
        if len(rivals) > 1:
            common = np.all([solved[name].asked for name in rivals], axis=0)

            def on_equal_terms(name: str, store: Store) -> Outcome:
                return solved[name].with_shared(outcomes[name], common, self._among(name, rivals))

            outcomes |= self._each(on_equal_terms, rivals)
        self.outcomes += [outcome for name, outcome in outcomes.items() if name not in self._failed]

    def _among(self, name: str, rivals: tuple[str, ...]) -> RowSet:
        if name not in (known := self.shared.setdefault(rivals, {})):
            store = self.stores[name]
            others = [self.stores[other] for other in rivals]
            if self.protocol.lookup != "lower":  # only then can a store not know its own word
                others = [other for other in others if other is not store]
            rows = candidates(store, self.protocol, self.resources, others)
            known[name] = self.files.enter_context(rows)
        return known[name]

    def _audit(self, name: str, store: Store) -> None:
        records = audit(store, self._task, self._words, self.protocol, self.metrics)
        self.words += [[name, self._task.name, *record] for record in records]
        unknown = [word for word, status, _ in records if status == "unknown"]
        many = unknown and len(unknown) > _MANY_UNKNOWN * len(self._words)
        if many and (hint := _hint(store, unknown, self.protocol)):
            self.hints[name, self._task.name] = hint


def _hint(store: Store, unknown: list[str], protocol: Protocol) -> str:
    """Say what would find a task's unknown words, if anything."""
    if protocol.lookup != "flexible":
        if store.report.model:
            return f"To encode the texts that it does not hold, {_BE_FLEXIBLE}"
        if 2 * sum(" " in text for text in unknown) > len(unknown):
            return f"To score a sentence or phrase by the mean of its words, {_BE_FLEXIBLE}"
    return spelling_hint(store.raw, unknown)
