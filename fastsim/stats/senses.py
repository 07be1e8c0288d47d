"""The similarity of two words that have several vectors each (Reisinger & Mooney, 2010)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastsim.stats.base import Values, finite, unit_rows
from fastsim_store.errors import InputError

_LEAST_DISTANCE = 1e-9


class SenseSimilarity(NamedTuple):
    """AvgSim and MaxSim, which ignore the contexts, and AvgSimC and MaxSimC, which use them."""

    avg_sim: float
    max_sim: float
    avg_sim_c: float
    max_sim_c: float


def sense_similarity(
    first: ArrayLike, second: ArrayLike, p: ArrayLike | None = None, q: ArrayLike | None = None
) -> SenseSimilarity:
    """Compare two words' sense vectors, one sense in each row.

    `p` and `q` are the senses' probabilities in context, by default equal. Of equally likely
    senses MaxSimC takes the first.
    """
    x = _senses(first, "first")
    y = _senses(second, "second", x.shape[1])
    cosines = np.clip(x @ y.T, -1, 1)
    of_x, of_y = _probabilities(p, len(x), "p"), _probabilities(q, len(y), "q")
    likeliest = cosines[of_x.argmax(), of_y.argmax()]
    return SenseSimilarity(
        *map(float, (cosines.mean(), cosines.max(), of_x @ cosines @ of_y, likeliest))
    )


def sense_probabilities(senses: ArrayLike, context: ArrayLike) -> Values:
    """Each sense's probability, inverse to its cosine distance from the context vector.

    A zero context makes the senses equally likely.
    """
    direction = unit_rows(finite(context, "context"))
    cosines = _senses(senses, "senses", len(direction)) @ direction
    weights = 1 / np.maximum(1 - cosines, _LEAST_DISTANCE)
    return np.asarray(weights / weights.sum())


def _senses(vectors: ArrayLike, name: str, dim: int | None = None) -> Values:
    senses = finite(vectors, name, 2)
    if not len(senses) or not senses.any(axis=1).all():
        raise InputError(f"{name} needs at least one sense, and a zero vector has no cosine")
    if dim not in (None, senses.shape[1]):
        raise InputError(f"{name} has {senses.shape[1]} dimensions, where {dim} are needed")
    return unit_rows(senses)


def _probabilities(given: ArrayLike | None, senses: int, name: str) -> Values:
    values = np.full(senses, 1 / senses) if given is None else finite(given, name)
    if len(values) != senses or (values < 0).any() or abs(values.sum() - 1) > 1e-6:
        raise InputError(f"{name} must hold {senses} probabilities that sum to 1")
    return values
