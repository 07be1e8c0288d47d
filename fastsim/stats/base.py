"""The results that the methods share, and the checks of their arguments."""

import numbers
import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

from fastsim_store.errors import InputError, InputTypeError

Values = NDArray[np.float64]

_SMALLEST_P = sys.float_info.min


class Significance(NamedTuple):
    """The result of a test.

    Parameters
    ----------
    statistic : float
        Positive where the first model is ahead.
    p : float
        Two-sided, and never 0.

    Examples
    --------
    >>> fastsim.stats.mcnemar(5, 0)
    Significance(statistic=5.0, p=0.0625)
    """

    statistic: float
    p: float


class Interval(NamedTuple):
    """A confidence interval.

    Parameters
    ----------
    low, high : float
        The limits.

    Examples
    --------
    >>> fastsim.stats.median_interval(range(20))
    Interval(low=5.0, high=14.0)
    """

    low: float
    high: float


def two_sided(statistic: float, tail: float) -> Significance:
    # A tail that underflows is small, never impossible.
    return Significance(float(statistic), min(1.0, max(2 * float(tail), _SMALLEST_P)))


def normal_quantile(confidence: float) -> float:
    return float(ndtri((1 + probability(confidence, "confidence")) / 2))


def number(value: Any, name: str, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputTypeError(f"{name} must be a number, not {type(value).__name__}")
    if not low <= float(value) <= high:
        raise InputError(f"{name} must be between {low:g} and {high:g}, not {value}")
    return float(value)


def probability(value: Any, name: str) -> float:
    if number(value, name, 0, 1) in (0, 1):
        raise InputError(f"{name} must be above 0 and below 1, not {value}")
    return float(value)


def count(value: Any, name: str, least: int = 0) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        raise InputTypeError(f"{name} must be a whole number, not {value!r}")
    if int(value) < least:
        raise InputError(f"{name} must be at least {least}, not {value}")
    return int(value)


def enough(items: int, least: int, method: str) -> None:
    if count(items, "the number of items") < least:
        raise InputError(f"{method} needs at least {least} items, not {items}")


def floats(values: ArrayLike, name: str) -> Values:
    try:
        return np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputTypeError(f"{name} must be an array of numbers: {error}") from None


def finite(values: ArrayLike, name: str, dimensions: int = 1) -> Values:
    array = floats(values, name)
    if array.ndim != dimensions:
        raise InputError(f"{name} must be a {dimensions}-D array, not one of shape {array.shape}")
    if not np.isfinite(array).all():
        place = tuple(np.argwhere(~np.isfinite(array))[0])
        raise InputError(f"{name} holds {array[place]} at index {place[0]}: leave that item out")
    return array


def paired(**named: ArrayLike) -> list[Values]:
    arrays = [finite(values, name) for name, values in named.items()]
    if len({len(array) for array in arrays}) > 1:
        lengths = ", ".join(f"{name} has {len(a)}" for name, a in zip(named, arrays, strict=True))
        raise InputError(f"each array needs one value for each item, but {lengths}")
    return arrays


def unit_rows(vectors: Values) -> Values:
    """Scale each row to unit length. Zero rows stay zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1))
