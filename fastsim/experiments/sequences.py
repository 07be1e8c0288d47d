"""Measures of the words that one participant gave, in order."""

import numpy as np
import pandas as pd

from fastsim.experiments.nearness import vector_blocks
from fastsim.kernels.exact import Doubles
from fastsim.search.similarity import resolved_scores
from fastsim.stats.base import count as whole_number
from fastsim.stats.base import unit_rows
from fastsim.words.lookup import LookupLike
from fastsim.words.resolved import Resolved
from fastsim.words.resolver import resolve
from fastsim.words.texts import Texts, text_list, tidied, without_gaps
from fastsim.words.unknown import accept
from fastsim_store.errors import warn_caller
from fastsim_store.store import StoreLike, using
from fastsim_store.support.resources import Memory, Resources, memory_bytes


def divergent_association(
    store: StoreLike,
    words: Texts,
    *,
    count: int = 7,
    valid: Texts | None = None,
    lookup: LookupLike = "flexible",
    memory: Memory = None,
) -> float:
    """Score the Divergent Association Task (Olson et al., 2021).

    The score is 100 times the mean cosine distance among the first `count` valid, distinct words.

    Parameters
    ----------
    store : Store or path
        The vectors. The published norms hold for GloVe 840B only.
    words : list of str
        One participant's answers, which are put in lower case. One is valid if a single key of the
        store stands for it. A warning names those passed over.
    count : int
        How many to score.
    valid : list of str, optional
        A dictionary, such as a list of nouns, that a valid word must also be in.
    lookup, memory
        As for `fastsim.match`.

    Returns
    -------
    float
        NaN if there are too few valid words.

    Examples
    --------
    >>> round(fastsim.experiments.divergent_association("minilm.h5", ["cat", "dog"], count=2), 1)
    57.6
    """
    count = whole_number(count, "count", 2)
    budget = memory_bytes(memory)
    answers = _lowered(text_list(words, ordered=True), "words")
    allowed = None if valid is None else {*_lowered(valid, "valid")}
    with using(store) as opened:
        found = resolve(opened, answers, lookup, memory=budget)
        usable = found.scorable("cosine") & (found.rows >= 0)
        firsts: dict[int, int] = {}
        passed = []
        for place, answer in enumerate(answers):
            if answer and len(firsts) < count:
                is_valid = usable[place] and (allowed is None or answer in allowed)
                if not is_valid or firsts.setdefault(found.ids[place], place) != place:
                    passed.append(repr(answer))
        notes = [f"passed over {', '.join(passed)}, as not valid or repeated"] if passed else []
        if len(firsts) < count:
            notes.append(f"only {len(firsts)} words are valid, and count is {count}: no score")
        if notes:
            warn_caller("; ".join(notes))
        if len(firsts) < count:
            return np.nan
        chosen = found.at(np.array(list(firsts.values())))
        accept([chosen], "error")
        return float(100 * _earlier_distances(chosen, budget).sum() / (count * (count - 1) / 2))


def forward_flow(
    store: StoreLike,
    words: Texts,
    *,
    lookup: LookupLike = "flexible",
    unknown: str = "skip",
    memory: Memory = None,
) -> float:
    """Find how far a chain of associations moves on (Gray et al., 2019).

    It is the mean, from the second word on, of a word's mean cosine distance to all earlier words.

    Parameters
    ----------
    store : Store or path
        The vectors.
    words : list of str
        The chain, with its seed word first.
    lookup, unknown, memory
        As for `fastsim.neighbours`. A word that is skipped leaves the chain.

    Returns
    -------
    float
        NaN for fewer than two words.

    Examples
    --------
    >>> round(fastsim.experiments.forward_flow("minilm.h5", ["candle", "fire", "truck", "road"]), 2)
    0.88
    """
    budget = memory_bytes(memory)
    with using(store) as opened:
        found = resolve(opened, text_list(words, ordered=True), lookup, memory=budget)
        chain = found.at(np.flatnonzero(accept([found], unknown, "cosine")[0]))
        totals = _earlier_distances(chain, budget)[1:]
    return float(np.mean(totals / np.arange(1, len(chain)))) if len(totals) else np.nan


def fluency_switches(
    store: StoreLike,
    words: Texts,
    *,
    lookup: LookupLike = "flexible",
    unknown: str = "skip",
    memory: Memory = None,
) -> pd.DataFrame:
    """Mark the switches in a fluency list, by drops in similarity (Hills et al., 2012).

    In A, B, C, D, the word C is a switch if S(A, B) > S(B, C) < S(C, D).

    Parameters
    ----------
    store : Store or path
        The vectors.
    words : list of str
        One participant's list, in order.
    lookup, unknown, memory
        As for `fastsim.neighbours`. A word that is skipped keeps its place.

    Returns
    -------
    DataFrame
        Each `word`, its `similarity` to the one before, and whether it is a `switch`. That is NA
        where one of the three cosines is lacking, as for the first two words and the last.

    Examples
    --------
    >>> animals = ["cat", "dog", "whale", "dolphin", "shark"]
    >>> fastsim.experiments.fluency_switches("minilm.h5", animals).round(2)
          word  similarity  switch
    0      cat         NaN    <NA>
    1      dog        0.42    <NA>
    2    whale        0.19    True
    3  dolphin        0.46   False
    4    shark        0.34    <NA>
    """
    budget = memory_bytes(memory)
    with using(store) as opened:
        found = resolve(opened, text_list(words, ordered=True), lookup, memory=budget)
        (usable,) = accept([found], unknown, "cosine")
        later = np.flatnonzero(usable[1:] & usable[:-1]) + 1
        steps = np.full(len(found) + 2, np.nan)
        resources = Resources(budget, 1, progress=False)
        steps[later + 1] = resolved_scores(found, later - 1, found, later, "cosine", resources)
        for place in later[np.isnan(steps[later + 1])][:1]:
            found.vectors([place - 1, place], "cosine")  # raises, naming the flat vector
    before = steps[:-2]
    own = steps[1:-1]
    after = steps[2:]
    switches = pd.arrays.BooleanArray(
        (before > own) & (own < after), np.isnan(before + own + after)
    )
    columns = {"word": np.array(found.texts, object), "similarity": own, "switch": switches}
    index = words.index if isinstance(words, pd.Series) else None
    return pd.DataFrame({k: pd.Series(v, index, v.dtype) for k, v in columns.items()})


def _lowered(texts: Texts, name: str) -> list[str]:
    return [tidied(text).lower() for text in without_gaps(text_list(texts, name), name)[0]]


def _earlier_distances(found: Resolved, memory: int) -> Doubles:
    """Sum each word's cosine distances to those before it."""
    totals = np.empty(len(found))
    running = np.zeros(found.store.dim)
    for part, vectors in vector_blocks(found, memory, "cosine"):
        for place, unit in enumerate(unit_rows(vectors.astype(float)), part.start):
            totals[place] = place - (unit * running).sum()
            running += unit
    return totals
