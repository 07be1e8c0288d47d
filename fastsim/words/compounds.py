"""Reading the compounds that a list's coder ran together, such as polarbear.

A large store has a key for nearly any three letters, so most typos split into keys too: leemur is
lee + mur. A split must therefore suit its list better than a near spelling does, and than chance.
"""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastsim.engine.rowset import Rows
from fastsim.kernels.exact import Doubles
from fastsim.words.resolved import UNKNOWN, Resolved
from fastsim.words.sentences import bare
from fastsim.words.spellings import any_case_rows, lowered
from fastsim.words.texts import tidied
from fastsim_store.format.reader import StoreFile
from fastsim_store.format.suggestions import suggestions_for
from fastsim_store.support.threads import slices

_SHORTEST_PART = 3
_LONGEST = 32
_CROWDED = 10_000  # rows, from which a split may well be chance
_CHANCE_KEYS = 256
_VALUES_AT_ONCE = 2**15
_KEPT_VALUES = 2**18
_REMEMBERED = 2**10
# The shares of keys at random that a split's best part must outdo, and its worst of two or three.
_SHARES = (0.98, 0.25, 0.8)


class _Options(NamedTuple):
    """What a word may be."""

    joined: str  # a spelling that one key vouches for, as polar_bear does; or ""
    splits: dict[str, list[int]]  # each phrase, with its words' rows
    rivals: Rows  # keys that it may be a typo of


def compound_readings(found: Resolved, starts: Rows) -> dict[int, str]:
    """Spell out, by place, the unknown words that are compounds, in lists that lie end to end.

    `starts` has each list's first place, and then the end. A reading depends on its list alone.
    """
    lookup = found.lookup
    if lookup is None or not {"respelt", "composed"} <= set(lookup.steps):
        return {}
    raw = found.store.raw
    options_of = functools.lru_cache(_REMEMBERED)(functools.partial(_options, raw, lookup.joiners))
    sample = functools.cache(functools.partial(_sample, raw))
    rows = found.rows
    unknown = np.flatnonzero(found.status == UNKNOWN)
    owners = starts.searchsorted(unknown, "right") - 1
    pairs = zip(owners.tolist(), unknown.tolist(), strict=True)
    readings = {}
    for owner, some in itertools.groupby(pairs, lambda pair: pair[0]):
        others = rows[starts[owner] : starts[owner + 1]]
        topic = _Topic(raw, others[others >= 0], sample)
        for _, place in some:
            options = options_of(lowered(bare(tidied(found.texts[place]))))
            if reading := options.joined or topic.best_split(options):
                readings[place] = reading
    return readings


def _options(raw: StoreFile, joiners: tuple[str, ...], word: str) -> _Options:
    nothing = np.empty(0, np.int64)
    if len(word) > _LONGEST or not word[:1].isalpha() or not set(word).isdisjoint(" 0123456789"):
        return _Options("", {}, nothing)
    cuts = [cut for size in (1, 2) for cut in itertools.combinations(range(2, len(word) - 1), size)]
    edges = (itertools.pairwise([0, *cut, None]) for cut in cuts)
    splits = [[word[start:stop] for start, stop in spans] for spans in edges]
    parts = list({part for split in splits for part in split if len(part) >= _SHORTEST_PART})
    rows = dict(zip(parts, _rows(raw, parts).tolist(), strict=True))
    whole = [split for split in splits if min(rows.get(part, -1) for part in split) >= 0]
    marks = list(dict.fromkeys([" ", *filter(None, joiners), "-"]))
    keys = [(mark, split) for mark in marks for split in splits]
    vouched = _rows(raw, [mark.join(split) for mark, split in keys]) >= 0
    for mark, split in itertools.compress(keys, vouched):
        # As it would be read if typed with spaces, unless only the hyphenated key can serve.
        return _Options(
            (mark if mark == "-" and split not in whole else " ").join(split), {}, nothing
        )
    if not whole:
        return _Options("", {}, nothing)
    phrases = {" ".join(split): [rows[part] for part in split] for split in whole}
    return _Options("", phrases, raw.find(suggestions_for(raw, [word])[0]))


def _rows(raw: StoreFile, words: list[str]) -> Rows:
    return any_case_rows(raw, words, raw.rows, lower_first=True)


def _units(raw: StoreFile, rows: Rows) -> Doubles:
    vectors = raw.vectors.take(rows).astype(np.float64)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(np.divide(vectors, lengths, out=vectors, where=lengths > 0))


def _sample(raw: StoreFile) -> tuple[Rows, Doubles | None]:
    """Keys from all over a store and, if they are small enough to keep, their unit vectors."""
    rows = np.linspace(0, raw.rows - 1, _CHANCE_KEYS, dtype=np.int64)
    return rows, _units(raw, rows) if len(rows) * raw.dim <= _KEPT_VALUES else None


class _Topic:
    """What a list is about: the mean direction of its known words."""

    def __init__(
        self, raw: StoreFile, rows: Rows, sample: Callable[[], tuple[Rows, Doubles | None]]
    ) -> None:
        self._raw = raw
        self._sample = sample
        self._rows = rows
        self._step = max(1, _VALUES_AT_ONCE // raw.dim)

    def best_split(self, options: _Options) -> str:
        splits = options.splits
        if not splits:
            return ""
        if not len(self._rows):
            sure = len(splits) == 1 and not len(options.rivals)
            return next(iter(splits)) if sure else ""
        fits = {phrase: self._fits(np.array(rows)) for phrase, rows in splits.items()}
        best, *worst = self._chance
        least = max(best, self._fits(options.rivals).max(initial=-np.inf))
        likely = [
            each
            for each, fit in fits.items()
            if fit.max() >= least and fit.min() >= worst[len(fit) - 2]
        ]
        return max(likely, key=lambda each: (-len(fits[each]), fits[each].mean()), default="")

    @functools.cached_property
    def _centre(self) -> Doubles:
        parts = slices(len(self._rows), self._step)
        return np.asarray(sum(_units(self._raw, self._rows[part]).sum(axis=0) for part in parts))

    @functools.cached_property
    def _chance(self) -> list[float]:
        if self._raw.rows < _CROWDED:
            return [-np.inf] * len(_SHARES)
        rows, units = self._sample()
        fits = self._fits(rows) if units is None else units @ self._centre
        return list(np.quantile(fits, _SHARES))

    def _fits(self, rows: Rows) -> Doubles:
        parts = slices(len(rows), self._step)
        return np.concatenate(
            [[], *(_units(self._raw, rows[part]) @ self._centre for part in parts)]
        )
