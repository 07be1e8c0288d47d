"""Evening out the conditions of matched stimuli, and dealing them into lists.

Words that are drawn at random within a tolerance lean the way that their pools do: a target's near
neighbours, for one, are more frequent than the words far from it.
"""

import numpy as np
from numpy.typing import NDArray

from fastsim.engine.rowset import Rows
from fastsim.experiments.assignment import Candidates, Matcher, Sets
from fastsim.kernels.exact import Doubles

_CLOSE_ENOUGH = 0.002  # between two conditions' means, as a share of the tolerance
# Limits on work, not on time, so that a seed always gives the same sets.
_MOST_ROUNDS = 40
_IDLE_ROUNDS = 3
_MOST_VISITS = 4000
_MOST_OPTIONS = 512
_LEAST_GAIN = 1e-9


def balanced(
    sets: Sets, candidates: Candidates, matcher: Matcher, random: np.random.Generator
) -> Sets:
    """Exchange words for unused ones, within every constraint, until the conditions' means agree.

    Each exchange is drawn at random from those that help, as the best would favour extreme words.
    """
    loose = (matcher.tolerances > 0) & np.isfinite(matcher.tolerances)
    if not sets or not loose.any():
        return sets
    balancer = _Balancer(sets, matcher, loose, random)
    idle = 0
    for _ in range(min(_MOST_ROUNDS, 2 + _MOST_VISITS // len(sets))):
        before = _unevenness(balancer.sums)
        for target in random.permutation(sorted(sets)).tolist():
            if np.ptp(balancer.sums, axis=1).max() <= _CLOSE_ENOUGH * len(sets):
                return balancer.sets
            balancer.improve(target, candidates(target))
        idle = 0 if _unevenness(balancer.sums) < before else idle + 1
        if idle == _IDLE_ROUNDS:
            break
    return balancer.sets


class _Balancer:
    def __init__(
        self, sets: Sets, matcher: Matcher, loose: NDArray[np.bool_], random: np.random.Generator
    ) -> None:
        self.sets = dict(sets)
        self._matcher = matcher
        self._loose = np.flatnonzero(loose)
        self._random = random
        words = np.array(list(sets.values()))
        self._used = np.zeros(len(matcher.identities), bool)
        self._used[matcher.identities[words]] = True
        self.sums = self._values(words).sum(axis=0)  # for each measure and condition

    def improve(self, target: int, candidates: list[Rows]) -> None:
        """Exchange one of a target's words or else all of them, if that helps."""
        identities = self._matcher.identities
        own = self.sets[target]
        self._used[identities[own]] = False
        free = [words[~self._used[identities[words]]] for words in candidates]
        rest = self.sums - self._values(np.array([own]))[0]
        most = _unevenness(self.sums) - _LEAST_GAIN

        def helpful(options: Rows) -> Rows:
            return np.asarray(options[_unevenness(rest + self._values(options)) < most])

        options = helpful(np.concatenate([self._swaps(own, *each) for each in enumerate(free)]))
        if not len(options) and (fresh := self._matcher.find(free, self._random)):
            others = [self._swaps(fresh, *each) for each in enumerate(free)]
            options = helpful(np.concatenate(others))
        if len(options):
            self.sets[target] = self._random.choice(options).tolist()
            self.sums = rest + self._values(np.array([self.sets[target]]))[0]
        self._used[identities[self.sets[target]]] = True

    def _swaps(self, own: list[int], place: int, words: Rows) -> Rows:
        """The matched sets that have one of `words` at a place, and are otherwise `own`."""
        for other in own[:place] + own[place + 1 :]:
            words = words[self._matcher.fits(other, words)]
        if len(words) > _MOST_OPTIONS:
            words = self._random.choice(words, _MOST_OPTIONS, replace=False)
        options = np.tile(own, (len(words), 1))
        options[:, place] = words
        return options

    def _values(self, sets: Rows) -> Doubles:
        """By set, measure and condition, each word's value in tolerances."""
        values = self._matcher.features[self._loose[:, None], sets[:, None, :]]
        return np.asarray(values / self._matcher.tolerances[self._loose, None])


def _unevenness(sums: Doubles) -> Doubles:
    return np.asarray(sums.var(axis=-1).sum(axis=-1))


def latin_square(levels: Doubles, conditions: int, random: np.random.Generator) -> Rows:
    """Give each target's conditions a list each, numbered from 1.

    Targets of like `levels` get different rows of the square, so that the lists are alike too.
    """
    blocks = np.tile(np.arange(conditions), (-(-len(levels) // conditions), 1))
    shifts = np.empty(len(levels), np.int64)
    dealt = random.permuted(blocks, axis=1).reshape(-1)
    shifts[np.argsort(levels, kind="stable")] = dealt[: len(levels)]
    return (shifts[:, None] + np.arange(conditions)) % conditions + 1
