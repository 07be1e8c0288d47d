"""Reading the compounds that a list's coder ran together, such as polarbear.

A large store has a key for nearly any three letters, so most typos split into keys too: leemur is
lee + mur. A split must therefore suit its list better than a near spelling does, and than chance.
"""

import collections
import functools
import itertools
from collections.abc import Callable, Iterator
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
_SPLITS_AT_ONCE = 2**11
# The shares of keys at random that a split's best part must outdo, and its worst of two or three.
_SHARES = (0.98, 0.25, 0.8)
_SAMPLE_SHARES = np.linspace(0, 1, _CHANCE_KEYS)


class _Options(NamedTuple):
    """What a word may be."""

    joined: str  # a spelling that one key vouches for, as polar_bear does; or ""
    splits: dict[str, list[int]]  # each phrase, with its words' rows
    rivals: Callable[[], Rows]  # keys that it may be a typo of, which are slow to find


def compound_readings(found: Resolved, starts: Rows) -> dict[int, str]:
    """Spell out, by place, the unknown words that are compounds, in lists that lie end to end.

    `starts` has each list's first place, and then the end. A reading depends on its list alone.
    """
    lookup = found.lookup
    if lookup is None or not {"respelt", "composed"} <= set(lookup.steps):
        return {}
    raw = found.store.raw
    sample = functools.cache(functools.partial(_sample, raw))
    rows = found.rows
    places_of = collections.defaultdict(list)
    for place in np.flatnonzero(found.status == UNKNOWN).tolist():
        word = lowered(bare(tidied(found.texts[place])))
        if len(word) <= _LONGEST and word[:1].isalpha() and set(word).isdisjoint(" 0123456789"):
            places_of[word].append(place)
    readings = {}
    for word, options in _options(raw, lookup.joiners, list(places_of)):
        for place in places_of[word]:
            end = starts.searchsorted(place, "right")
            others = rows[starts[end - 1] : starts[end]]
            topic = _Topic(raw, others[others >= 0], sample)
            if reading := options.joined or topic.best_split(options):
                readings[place] = reading
    return dict(sorted(readings.items()))


def _options(
    raw: StoreFile, joiners: tuple[str, ...], words: list[str]
) -> Iterator[tuple[str, _Options]]:
    """Give each word's options. The guesses for several words are looked up together."""
    marks = list(dict.fromkeys([" ", *filter(None, joiners), "-"]))
    splits_of = {}
    for word in words:
        splits_of[word] = _splits(word)
        if word != words[-1] and sum(map(len, splits_of.values())) < _SPLITS_AT_ONCE:
            continue
        splits = list(itertools.chain(*splits_of.values()))
        parts = list({part for split in splits for part in split if len(part) >= _SHORTEST_PART})
        parts += [mark.join(split) for mark in marks for split in splits]
        rows = any_case_rows(raw, parts, raw.rows, lower_first=True)
        known = {parts[place]: rows.item(place) for place in np.flatnonzero(rows >= 0).tolist()}
        for each, splits in splits_of.items():
            yield each, _options_of(raw, each, splits, marks, known)
        splits_of = {}


def _splits(word: str) -> list[list[str]]:
    """Cut a word into two or three parts, in every way that leaves two letters at each end."""
    cuts = range(2, len(word) - 1)
    return [[word[:cut], word[cut:]] for cut in cuts] + [
        [word[:first], word[first:second], word[second:]]
        for first, second in itertools.combinations(cuts, 2)
    ]


def _options_of(
    raw: StoreFile, word: str, splits: list[list[str]], marks: list[str], known: dict[str, int]
) -> _Options:
    rivals = functools.cache(lambda: raw.find(suggestions_for(raw, [word])[0]))
    whole = [split for split in splits if all(map(known.__contains__, split))]
    for mark, split in itertools.product(marks, splits):
        if mark.join(split) in known:
            # As it would be read if typed with spaces, unless only the hyphenated key can serve.
            joined = (mark if mark == "-" and split not in whole else " ").join(split)
            return _Options(joined, {}, rivals)
    phrases = {" ".join(split): [known[part] for part in split] for split in whole}
    return _Options("", phrases, rivals)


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
            sure = len(splits) == 1 and not len(options.rivals())
            return next(iter(splits)) if sure else ""
        each_fit = iter(self._fits(np.concatenate(list(splits.values()))).tolist())
        fits = {phrase: [next(each_fit) for _ in rows] for phrase, rows in splits.items()}
        best, *worst = self._chance()
        likely = [
            each
            for each, fit in fits.items()
            if max(fit) >= best and min(fit) >= worst[len(fit) - 2]
        ]
        if likely:
            least = self._fits(options.rivals()).max(initial=-np.inf)
            likely = [each for each in likely if max(fits[each]) >= least]
        return max(likely, key=lambda each: (-len(fits[each]), sum(fits[each])), default="")

    @functools.cached_property
    def _centre(self) -> Doubles:
        parts = slices(len(self._rows), self._step)
        return np.asarray(sum(_units(self._raw, self._rows[part]).sum(axis=0) for part in parts))

    def _chance(self) -> list[float]:
        if self._raw.rows < _CROWDED:
            return [-np.inf] * len(_SHARES)
        rows, units = self._sample()
        fits = self._fits(rows) if units is None else units @ self._centre
        return list(np.interp(_SHARES, _SAMPLE_SHARES, np.sort(fits)))  # quicker than np.quantile

    def _fits(self, rows: Rows) -> Doubles:
        parts = slices(len(rows), self._step)
        return np.concatenate(
            [[], *(_units(self._raw, rows[part]) @ self._centre for part in parts)]
        )
