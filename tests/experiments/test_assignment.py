import itertools

import numpy as np
import pytest

from fastsim.experiments import assignment
from fastsim.experiments.assignment import Matcher, assign


def problem(seed, targets, conditions, words, share):
    random = np.random.default_rng(seed)
    inside = random.random((targets, conditions, words)) < share
    features = random.integers(0, 3, (seed % 3, words)).astype(float)
    identities = np.minimum(np.arange(words), words - 2)  # the last two are one word
    matcher = Matcher(features, np.array([1.0, 0.0])[: seed % 3], identities)
    return [[np.flatnonzero(line) for line in target] for target in inside], matcher


def is_set(words, matcher):
    alike = (np.ptp(matcher.features[:, words], axis=1) <= matcher.tolerances).all()
    return alike and len(set(matcher.identities[words])) == len(words)


def solved(candidates, matcher):
    found = assign(
        len(candidates), lambda t: list(candidates[t]), matcher, np.random.default_rng(0)
    )
    used = [matcher.identities[word] for words in found.sets.values() for word in words]
    assert len(used) == len(set(used))
    for target, words in found.sets.items():
        assert is_set(words, matcher)
        assert all(word in among for word, among in zip(words, candidates[target], strict=True))
    return found


@pytest.mark.parametrize("conditions", [1, 2, 3])
def test_as_many_targets_as_an_exhaustive_search_completes(conditions):
    for seed in range(15):
        candidates, matcher = problem(seed, 5, conditions, 4 * conditions + 1, 0.3)
        options = [
            {
                frozenset(matcher.identities[list(words)])
                for words in itertools.product(*target)
                if is_set(list(words), matcher)
            }
            for target in candidates
        ]
        reached = {frozenset()}
        for sets in options:
            reached |= {used | new for used in reached for new in sets if not used & new}
        found = solved(candidates, matcher)
        assert found.optimal and len(found.sets) == max(map(len, reached)) // conditions
        assert found.impossible == {target for target, sets in enumerate(options) if not sets}


def test_a_chain_of_first_fits_is_undone():
    # Target t may take word t or t + 1, and the last only words that leave the first no choice.
    candidates = [[np.array([t, t + 1])] for t in range(12)] + [[np.array([0, 1])]]
    assert (
        len(solved(candidates, Matcher(np.empty((0, 13)), np.empty(0), np.arange(13))).sets) == 13
    )


def test_a_problem_too_large_to_prove_still_keeps_every_constraint(monkeypatch):
    monkeypatch.setattr(assignment, "_MOST_CHOICES", 10)
    found = solved(*problem(2, 30, 2, 62, 0.12))
    assert len(found.sets) >= 20 and not found.optimal


def test_a_difference_at_the_tolerance_is_allowed_despite_binary_rounding():
    matcher = Matcher(np.array([[4.0, 4.2, 4.21]]), np.array([0.2]), np.arange(3))
    for other, sets in [(1, {0: [0, 1]}), (2, {})]:
        words = [np.array([0]), np.array([other])]
        assert assign(1, lambda t, w=words: list(w), matcher, np.random.default_rng(0)).sets == sets
