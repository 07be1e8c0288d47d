"""Giving as many targets as possible a set of words, with no word used twice.

First fits, and then a few swaps, serve most targets. For one that is still stranded, its scarcest
condition becomes *contested*, and an integer program shares out the words of all contested
conditions. The other conditions are then filled by first fits, and one that fails becomes contested
in its turn. The program ignores all that is not contested, so its count is an upper bound: once
that is reached, no assignment completes more targets.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import LinearConstraint, milp

from fastsim.engine.rowset import Rows
from fastsim.kernels.exact import Doubles

_BLIND_TRIES = 8

Sets = dict[int, list[int]]  # by target, a word for each condition
Contested = dict[int, dict[int, Rows]]  # by target and condition, the candidates

# Beyond these, a random share of the candidates is used, or the best answer so far.
_MOST_CHOICES = 20_000
_MOST_ENTRIES = 60_000
_MOST_NODES = 20

Candidates = Callable[[int], list[Rows]]  # for a target, each condition's words

# Limits on work, not on time or memory, so that a seed gives the same sets under any budget.
_MOST_SWAPS = 20
_MOST_WORK = 100_000
_FREE = -1


@dataclass(frozen=True)
class Matcher:
    """Finds sets of words whose measures match within the tolerances.

    Words are places in the lexicon. Those of one identity are one word, in several spellings.
    """

    features: Doubles  # a line for each matched column
    tolerances: Doubles
    identities: Rows

    def with_rounding(self) -> "Matcher":
        """Widen the tolerances for rounding: in binary, 4.2 - 4.0 is a little over 0.2."""
        slack = 4 * np.spacing(np.abs(self.features).max(axis=1, initial=0))
        return replace(self, tolerances=self.tolerances + slack * (self.tolerances > 0))

    def on(self, columns: Sequence[int]) -> "Matcher":
        return Matcher(
            self.features[list(columns)], self.tolerances[list(columns)], self.identities
        )

    def fits(self, word: int, others: Rows) -> NDArray[np.bool_]:
        fitting: NDArray[np.bool_] = self.identities[others] != self.identities[word]
        for values, tolerance in zip(self.features, self.tolerances, strict=True):
            fitting &= np.abs(values[others] - values[word]) <= tolerance
        return fitting

    def find(self, candidates: list[Rows], random: np.random.Generator) -> list[int] | None:
        """Find a random matched set, with a word from each list, or None if there is none."""
        if not candidates:
            return []
        scarcest = int(np.argmin([len(words) for words in candidates]))
        others = candidates[:scarcest] + candidates[scarcest + 1 :]
        for word in self._promising(random.permutation(candidates[scarcest]), others):
            if (rest := self.complete(word, others, random)) is not None:
                return [*rest[:scarcest], word, *rest[scarcest:]]
        return None

    def complete(
        self, word: int, others: list[Rows], random: np.random.Generator
    ) -> list[int] | None:
        return self.find([words[self.fits(word, words)] for words in others], random)

    def _promising(self, words: Rows, others: list[Rows]) -> Iterator[int]:
        """Yield words to try. After the first few, drop all that a single column rules out."""
        yield from words[:_BLIND_TRIES].tolist()
        words = words[_BLIND_TRIES:]
        for partners in others:
            for values, tolerance in zip(self.features, self.tolerances, strict=True):
                if len(words):
                    words = words[_least_gaps(values[words], values[partners]) <= tolerance]
        yield from words.tolist()


def _least_gaps(values: Doubles, others: Doubles) -> Doubles:
    others = np.sort(others)
    above = np.searchsorted(others, values).clip(max=len(others) - 1)
    gaps: Doubles = np.minimum(abs(others[above] - values), abs(others[above - 1] - values))
    return gaps


class Program:
    """The assignment as an integer program.

    A binary variable for each target, then one for each of its candidates.
    """

    def __init__(self, contested: Contested, matcher: Matcher, random: np.random.Generator) -> None:
        self._matcher = matcher
        self._targets = list(contested)
        sizes = [len(words) for each in contested.values() for words in each.values()]
        most = max(sizes)
        while most > 1 and np.minimum(sizes, most).sum() > _MOST_CHOICES:
            most = most * 3 // 4
        while not self._build(contested, most, random):
            most = most * 2 // 3
        self._whole = most == max(sizes)
        # With one condition for each target it is a plain assignment, which needs no branching.
        self.work = self._entries // (10 if len(sizes) == len(contested) else 1)

    def _build(self, contested: Contested, most: int, random: np.random.Generator) -> bool:
        self._choices: list[tuple[int, int, int]] = []  # target, condition and word
        self._rows: list[tuple[list[int], list[int], float, float]] = []
        self._entries = 0
        for number, (target, conditions) in enumerate(contested.items()):
            earlier: list[tuple[Rows, Rows]] = []
            for place, words in conditions.items():
                words = random.permutation(words)[:most]
                variables = len(contested) + len(self._choices) + np.arange(len(words))
                self._choices += [(target, place, word) for word in words.tolist()]
                self._limit(variables.tolist(), [number], 0, 0)  # one word, if the target is in
                for theirs, their_variables in earlier:  # each needs a partner that it fits
                    for word, variable in zip(theirs, their_variables.tolist(), strict=True):
                        partners = variables[self._matcher.fits(word, words)]
                        if len(partners) < len(words):
                            self._limit([variable], partners.tolist(), -np.inf, 0)
                        if self._entries > _MOST_ENTRIES and most > 1:
                            return False
                earlier.append((words, variables))
        users = defaultdict(list)
        for variable, (_, _, word) in enumerate(self._choices, len(contested)):
            users[self._matcher.identities[word]].append(variable)
        for shared in users.values():
            self._limit(shared, [], 0, 1)
        return True

    def _limit(self, added: list[int], taken_off: list[int], low: float, high: float) -> None:
        self._rows.append((added, taken_off, low, high))
        self._entries += len(added) + len(taken_off)

    def solve(self, sets: Sets, used: NDArray[np.bool_]) -> tuple[dict[int, dict[int, int]], bool]:
        """Choose words by target and condition, and say whether no more could be matched."""
        count = len(self._targets)
        identities = self._matcher.identities
        added, taken_off, low, high = zip(*self._rows, strict=True)
        size = count + len(self._choices)
        matrix = _incidence(added, size) - _incidence(taken_off, size)
        # Disturb little: keep a word, or else take a free one. All this weighs less than a target.
        upsets = [
            0 if word in sets.get(target, ()) else 1 + 2 * int(used[identities[word]])
            for target, _, word in self._choices
        ]
        weight = 15 * len({choice[:2] for choice in self._choices})
        result = milp(
            np.array([-weight] * count + upsets),
            integrality=np.ones(size),
            bounds=(0, 1),
            constraints=LinearConstraint(matrix, low, high),
            options={"mip_rel_gap": 0.5 / count, "node_limit": _MOST_NODES},
        )
        chosen: dict[int, dict[int, int]] = defaultdict(dict)
        for variable in [] if result.x is None else np.flatnonzero(result.x[count:] > 0.5):
            target, place, word = self._choices[variable]
            chosen[target][place] = word
        return dict(chosen), self._whole and result.status == 0


def _incidence(lines: Iterable[list[int]], width: int) -> sparse.csr_matrix:
    lines = list(lines)
    columns = [column for line in lines for column in line]
    starts = np.cumsum([0, *map(len, lines)])
    return sparse.csr_matrix((np.ones(len(columns)), columns, starts), (len(lines), width))


class Assignment(NamedTuple):
    sets: Sets
    impossible: set[int]  # targets that have no set even when every word is free
    optimal: bool


def assign(
    count: int, candidates: Candidates, matcher: Matcher, random: np.random.Generator
) -> Assignment:
    return _Assigner(candidates, matcher, random).run(count)


class _Assigner:
    def __init__(
        self, candidates: Candidates, matcher: Matcher, random: np.random.Generator
    ) -> None:
        self._candidates = candidates
        self._random = random
        self._strict = matcher
        self._matcher = matcher.with_rounding()
        self._identities = matcher.identities
        self._owners = np.full(len(self._identities), _FREE, np.int32)  # by identity
        self._sets: Sets = {}
        self._contested: Contested = {}

    def run(self, count: int) -> Assignment:
        shuffled = self._random.permutation(count).tolist()
        order = sorted(shuffled, key=lambda target: min(map(len, self._candidates(target))))
        failed = self._fit_all(order)
        impossible = {target for target in failed if not self._find(self._candidates(target))}
        order = [target for target in order if target not in impossible]
        for target in failed:
            if target not in impossible:
                self._swap_in(target)
        failed = [target for target in order if target not in self._sets]
        best = dict(self._sets)
        bound = self._supply(order) if failed else len(order)
        work = 0
        while failed and len(best) < bound and work < _MOST_WORK:
            for target in failed:
                self._contest(target)
            program = Program(self._contested, self._matcher, self._random)
            chosen, proven = program.solve(self._sets, self._owners != _FREE)
            if proven:
                bound = min(bound, len(chosen) + len(order) - len(self._contested))
            failed = self._rebuild(order, chosen)
            work = work + program.work
            self._fit_all(target for target in order if target not in self._sets)
            best = max(best, dict(self._sets), key=len)
        return Assignment(best, impossible, len(best) == bound)

    def _supply(self, targets: list[int]) -> int:
        """Bound the number of sets that can be made, for want of targets or of words."""
        offered = np.zeros((len(self._candidates(targets[0])), len(self._owners)), bool)
        for target in targets:
            for line, words in zip(offered, self._candidates(target), strict=True):
                line[self._identities[words]] = True
        in_all = offered.any(axis=0).sum() // len(offered)
        return int(min(len(targets), in_all, offered.sum(axis=1).min()))

    def _find(self, candidates: list[Rows]) -> list[int] | None:
        found = self._strict.find(candidates, self._random)
        return found or self._matcher.find(candidates, self._random)

    def _free(self, words: Rows) -> Rows:
        free: Rows = words[self._owners[self._identities[words]] == _FREE]
        return free

    def _take(self, target: int, words: list[int]) -> None:
        self._sets[target] = words
        self._owners[self._identities[words]] = target

    def _fit(self, target: int, fixed: dict[int, int]) -> bool:
        free = [
            np.array([fixed[place]]) if place in fixed else self._free(words)
            for place, words in enumerate(self._candidates(target))
        ]
        if found := self._find(free):
            self._take(target, found)
        return bool(found)

    def _fit_all(self, targets: Iterable[int]) -> list[int]:
        return [target for target in targets if not self._fit(target, {})]

    def _swap_in(self, target: int) -> None:
        """Take one word from another target, which then looks for a new set in the same way."""
        for _ in range(_MOST_SWAPS):
            candidates = self._candidates(target)
            free = list(map(self._free, candidates))
            for place in self._random.permutation(len(free)).tolist():
                if found := self._find([*free[:place], candidates[place], *free[place + 1 :]]):
                    break
            else:
                return
            loser = int(self._owners[self._identities[found[place]]])
            self._owners[self._identities[self._sets.pop(loser, [])]] = _FREE
            self._take(target, found)
            if loser == _FREE or self._fit(loser, {}):
                return
            target = loser

    def _contest(self, target: int) -> None:
        candidates = self._candidates(target)
        contested = self._contested.setdefault(target, {})
        places = [place for place in range(len(candidates)) if place not in contested]
        # Leave out words that can be in no set, where that is quick to find.
        scarcest = min(contested.values() or candidates, key=len)
        quick = len(scarcest) <= 100
        for place in places if contested and quick else ():
            fitting = np.zeros(len(candidates[place]), bool)
            for word in scarcest.tolist():
                fitting |= self._matcher.fits(word, candidates[place])
            candidates[place] = candidates[place][fitting]
        place = min(places, key=lambda place: len(candidates[place]))
        words = candidates.pop(place)
        if quick and not contested:
            sets = (self._matcher.complete(word, candidates, self._random) for word in words)
            words = words[[found is not None for found in sets]]
        contested[place] = words

    def _rebuild(self, order: list[int], chosen: dict[int, dict[int, int]]) -> list[int]:
        """Keep the sets that the chosen words allow, and fit the rest anew. Gives the failures."""
        earlier = self._sets
        self._sets = {}
        displaced = []
        self._owners[:] = _FREE
        for target, fixed in chosen.items():
            self._owners[self._identities[list(fixed.values())]] = target
        for target in order:
            if target in chosen or target not in self._contested:
                fixed = chosen.get(target, {})
                words = earlier.get(target)
                if words and all(
                    fixed[place] == word if place in fixed else len(self._free(np.array([word])))
                    for place, word in enumerate(words)
                ):
                    self._take(target, words)
                else:
                    displaced.append(target)
        failed = [target for target in displaced if not self._fit(target, chosen.get(target, {}))]
        self._owners[np.isin(self._owners, failed)] = _FREE
        return failed
