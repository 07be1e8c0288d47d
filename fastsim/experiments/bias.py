"""The word embedding association test."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fastsim.engine.rowset import Rows
from fastsim.experiments.nearness import mean_vector, vector_blocks, word_set
from fastsim.kernels.exact import Doubles
from fastsim.stats.base import count, number, unit_rows
from fastsim.words.lookup import LookupLike
from fastsim.words.resolved import Resolved
from fastsim.words.tally import Tally, total
from fastsim.words.texts import Texts
from fastsim_store.errors import InputError
from fastsim_store.store import StoreLike, using
from fastsim_store.support.resources import Memory, memory_bytes
from fastsim_store.support.threads import spans

_VALUES_AT_ONCE = 2**15


class Weat(NamedTuple):
    """The outcome of `weat`.

    Attributes
    ----------
    effect_size : float
        The difference between the mean associations of `x` and `y`, over their sample SD.
    p : float
        One-sided: the share of the targets' splits, the given one included, with at least that
        difference. It takes the attribute words as fixed.
    exact : bool
        Whether every split of the targets was tried.
    associations : Series
        For each word of `x` and then `y`, its mean cosine with `a` minus that with `b`.
    p_attributes : float
        The same from splits of the attributes, which takes the targets as fixed.
    p_both : float
        The larger of the two: the p for a claim about the concepts behind all four lists.
    tally : Tally
        What became of the words of the four lists.

    Examples
    --------
    >>> found = fastsim.experiments.weat("minilm.h5", "rose", "wasp", "love", "hate")
    >>> found.associations.round(2).to_dict()
    {'rose': 0.18, 'wasp': -0.11}
    """

    effect_size: float
    p: float
    exact: bool
    associations: pd.Series
    p_attributes: float = math.nan
    tally: Tally = Tally()

    @property
    def p_both(self) -> float:
        return max(self.p_attributes, self.p)


def weat(
    store: StoreLike,
    x: Texts,
    y: Texts,
    a: Texts,
    b: Texts,
    *,
    permutations: int = 100_000,
    seed: int = 0,
    lookup: LookupLike = "flexible",
    unknown: str = "error",
    memory: Memory = None,
) -> Weat:
    """Test whether `x` lies nearer to `a`, against `b`, than `y` does (Caliskan et al., 2017).

    Parameters
    ----------
    store : Store or path
        The vectors.
    x, y : list of str
        The two sets of target words.
    a, b : list of str
        The two sets of attribute words.
    permutations : int
        Random splits of the targets, and of the attributes, into sets of the same sizes. If there
        are no more splits than this, all are tried.
    seed : int
        The same seed gives the same `p`.
    lookup, unknown, memory
        As for `fastsim.neighbours`.

    Returns
    -------
    Weat
        The `effect_size`, a p over the targets and one over the attributes, and each target's
        association.

    Examples
    --------
    >>> jobs = ["soldier", "pilot", "captain"], ["nurse", "dancer", "maid"]
    >>> found = fastsim.experiments.weat("minilm.h5", *jobs, ["he", "man"], ["she", "woman"])
    >>> round(found.effect_size, 2), found.p
    (1.54, 0.05)
    """
    number(count(permutations, "permutations", 1), "permutations", 1, 1e9)
    budget = memory_bytes(memory)
    random = np.random.default_rng(count(seed, "seed"))
    with using(store) as opened:
        named = {"x": x, "y": y, "a": a, "b": b}.items()
        sets, tallies = zip(
            *(word_set(opened, texts, name, lookup, unknown, budget) for name, texts in named),
            strict=True,
        )
        values = _associations(sets[:2], sets[2:], budget)
        of_attributes = _associations(sets[2:], sets[:2], budget)
    size = len(sets[0])
    spread = values.std(ddof=1)
    if spread < 1e-12:
        raise InputError("every word of x and y has the same association with a and b")
    index = pd.Index([*sets[0].texts, *sets[1].texts], dtype=object)
    return Weat(
        float((values[:size].mean() - values[size:].mean()) / spread),
        *_split_test(values, size, permutations, random),
        pd.Series(values, index, name="association"),
        _split_test(of_attributes, len(sets[2]), permutations, random)[0],
        total(tallies),
    )


def _associations(sets: Sequence[Resolved], poles: Sequence[Resolved], memory: int) -> Doubles:
    """Each word's mean cosine with the first pole's words, less that with the second's."""
    line = mean_vector(poles[0], memory, True) - mean_vector(poles[1], memory, True)
    blocks = (block for some in sets for _, block in vector_blocks(some, memory, "cosine"))
    return np.concatenate([unit_rows(block.astype(float)) @ line for block in blocks])


def _split_test(
    values: Doubles, size: int, permutations: int, random: np.random.Generator
) -> tuple[float, bool]:
    """The p that the first `size` values are the higher, and whether every split was tried."""
    exact = math.comb(len(values), size) <= permutations
    tried = math.comb(len(values), size) if exact else permutations
    observed = values[:size].sum() - 1e-12  # the same split may be summed in another order
    splits = _splits(len(values), size, tried, None if exact else random)
    extreme = sum(int((values[some].sum(axis=1) >= observed).sum()) for some in splits)
    return extreme / tried if exact else (extreme + 1) / (tried + 1), exact


def _splits(
    words: int, size: int, tried: int, random: np.random.Generator | None
) -> Iterator[Rows]:
    every = itertools.combinations(range(words), size)
    for start, stop in spans(tried, max(1, _VALUES_AT_ONCE // words)):
        if random is None:
            yield np.array(list(itertools.islice(every, stop - start)))
        else:
            orders = np.broadcast_to(np.arange(words), (stop - start, words))
            yield random.permuted(orders, axis=1)[:, :size]
