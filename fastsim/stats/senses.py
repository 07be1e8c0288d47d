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
    """Compare two words that have a vector for each sense.

    Parameters
    ----------
    first, second : array_like
        Each word's vectors, one sense in each row.
    p, q : array_like, optional
        The senses' probabilities in context, by default equal. Of equally likely senses MaxSimC
        takes the first.

    Returns
    -------
    SenseSimilarity
        `avg_sim`, `max_sim`, `avg_sim_c` and `max_sim_c`.

    Examples
    --------
    >>> found = fastsim.stats.sense_similarity([[1, 0], [0, 1]], [[3, 4], [-1, 0]])
    >>> round(found.avg_sim, 3), round(found.max_sim, 3)
    (0.1, 0.8)
    """
    x = _senses(first, "first")
    y = _senses(second, "second", x.shape[1], "first")
    cosines = np.clip(x @ y.T, -1, 1)
    of_x = _probabilities(p, len(x), "p")
    of_y = _probabilities(q, len(y), "q")
    likeliest = cosines[of_x.argmax(), of_y.argmax()]
    return SenseSimilarity(
        *map(float, (cosines.mean(), cosines.max(), of_x @ cosines @ of_y, likeliest))
    )


def sense_probabilities(senses: ArrayLike, context: ArrayLike) -> Values:
    """Each sense's probability, inverse to its cosine distance from the context vector.

    Parameters
    ----------
    senses : array_like
        A word's vectors, one sense in each row.
    context : array_like
        One vector. If it is zero, the senses are equally likely.

    Returns
    -------
    numpy.ndarray
        A probability for each sense.

    Examples
    --------
    >>> fastsim.stats.sense_probabilities([[1, 0], [0, 1]], [3, 4]).round(3).tolist()
    [0.333, 0.667]
    """
    direction = unit_rows(finite(context, "context"))
    cosines = _senses(senses, "senses", len(direction), "context") @ direction
    weights = 1 / np.maximum(1 - cosines, _LEAST_DISTANCE)
    return np.asarray(weights / weights.sum())


def _senses(vectors: ArrayLike, name: str, dim: int | None = None, other: str = "") -> Values:
    senses = finite(vectors, name, 2)
    if not len(senses) or not senses.any(axis=1).all():
        raise InputError(f"{name} needs at least one sense, and a zero vector has no cosine")
    if dim not in (None, senses.shape[1]):
        raise InputError(f"{name} has {senses.shape[1]} dimensions, where {other} has {dim}")
    return unit_rows(senses)


def _probabilities(given: ArrayLike | None, senses: int, name: str) -> Values:
    values = np.full(senses, 1 / senses) if given is None else finite(given, name)
    if len(values) != senses or (values < 0).any() or abs(values.sum() - 1) > 1e-6:
        raise InputError(f"{name} must hold {senses} probabilities that sum to 1")
    return values
