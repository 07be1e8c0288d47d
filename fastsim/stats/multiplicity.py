"""Correcting for the number of tests."""

import numpy as np
from numpy.typing import ArrayLike

from fastsim.stats.base import Values, finite
from fastsim_store.errors import InputError


def holm(p_values: ArrayLike) -> Values:
    """Holm's (1979) adjusted p-values, in the order given.

    Parameters
    ----------
    p_values : array_like
        The p-value of every test made.

    Returns
    -------
    numpy.ndarray
        Values to compare with the level that the whole family of tests is to keep.

    Examples
    --------
    >>> fastsim.stats.holm([0.5, 0.003, 0.054]).round(3).tolist()
    [0.5, 0.009, 0.108]
    """
    p = finite(p_values, "p_values")
    if len(outside := p[(p < 0) | (p > 1)]):
        raise InputError(f"a p-value lies between 0 and 1, and {outside[0]:g} does not")
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)
