"""Where words lie on a scale that two sets of words define."""

import numpy as np
import pandas as pd

from fastsim.experiments.nearness import mean_vector, vector_blocks, word_set
from fastsim.stats.base import unit_rows
from fastsim.words.lookup import LookupLike
from fastsim.words.resolver import resolve
from fastsim.words.tally import tally_of
from fastsim.words.texts import Texts
from fastsim.words.unknown import accept
from fastsim_store.errors import InputError
from fastsim_store.store import StoreLike, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.resources import Memory, memory_bytes


@checked
def project(
    store: StoreLike,
    words: Texts,
    low: Texts,
    high: Texts,
    *,
    unit: bool = False,
    lookup: LookupLike = "flexible",
    unknown: str = "skip",
    memory: Memory = None,
) -> pd.Series:
    """Project words on the line from one pole's mean vector to another's (Grand et al., 2022).

    Parameters
    ----------
    store : Store or path
        The vectors.
    words : str or list of str
        Those to place.
    low, high : str or list of str
        The words of each pole.
    unit : bool
        Scale every vector to length 1 first.
    lookup, unknown, memory
        As for `fastsim.neighbours`, but for the defaults.

    Returns
    -------
    Series
        By word, in order: 0 is the low pole and 1 the high. NaN where a word has no vector.
        `attrs["tally"]` says what became of `words`.

    Examples
    --------
    >>> small, large = ["small", "little", "tiny"], ["large", "big", "huge"]
    >>> sizes = fastsim.experiments.project("minilm.h5", ["mouse", "whale"], small, large)
    >>> sizes.round(2).to_dict()
    {'mouse': 0.3, 'whale': 0.58}
    """
    budget = memory_bytes(memory)
    with using(store) as opened:
        start, end = (
            mean_vector(word_set(opened, pole, name, lookup, unknown, budget)[0], budget, unit)
            for name, pole in [("low", low), ("high", high)]
        )
        if not (line := end - start).any():
            raise InputError("low and high have the same mean vector, so they define no scale")
        found = resolve(opened, words, lookup, memory=budget)
        metric = "cosine" if unit else None
        places = np.flatnonzero(accept([found], unknown, metric)[0])
        values = np.full(len(found), np.nan)
        for part, vectors in vector_blocks(found.at(places), budget, metric):
            points = unit_rows(vectors.astype(float)) if unit else vectors
            values[places[part]] = (points - start) @ line / (line @ line)
    placed = pd.Series(values, pd.Index(found.texts, dtype=object), name="projection")
    placed.attrs["tally"] = tally_of(found, ~np.isnan(values))
    return placed
