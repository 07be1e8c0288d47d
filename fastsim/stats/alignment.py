"""How well vectors line up with linguistic features. The rows of both are the same words."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastsim.stats.base import Values, enough, finite, unit_rows
from fastsim_store.errors import InputError


class CanonicalCorrelations(NamedTuple):
    """QVEC-CCA as its released code reports it (`mean`), and the `largest` correlation."""

    mean: float
    largest: float


def qvec(vectors: ArrayLike, features: ArrayLike) -> float:
    """QVEC (Tsvetkov et al., 2015): the sum of each dimension's best correlation with a feature.

    A constant column correlates 0 with everything. The score grows with the number of dimensions
    and changes when the vectors are rotated.

    Parameters
    ----------
    vectors, features : array_like
        Two matrices with a row for each word, in the same order.

    Returns
    -------
    float
        The score.

    Examples
    --------
    >>> vectors = [[1, 0], [2, 1], [0, 3], [1, 1]]
    >>> features = [[0.5], [0.9], [0.0], [0.2]]
    >>> round(fastsim.stats.qvec(vectors, features), 3)
    0.329
    """
    x, y = (unit_rows(_centred(matrix).T) for matrix in _matrices(vectors, features))
    return float((x @ y.T).max(axis=1).sum())


def qvec_cca(vectors: ArrayLike, features: ArrayLike) -> CanonicalCorrelations:
    """QVEC-CCA (Tsvetkov et al., 2016), which no rotation of the vectors changes.

    Parameters
    ----------
    vectors, features : array_like
        Two matrices with a row for each word, in the same order.

    Returns
    -------
    CanonicalCorrelations
        The `mean` and the `largest` canonical correlation.

    Examples
    --------
    >>> vectors = [[1, 0], [2, 1], [0, 3], [1, 1]]
    >>> features = [[0.5], [0.9], [0.0], [0.2]]
    >>> round(fastsim.stats.qvec_cca(vectors, features).mean, 3)
    0.993
    """
    found = canonical_correlations(*(_centred(unit_rows(m)) for m in _matrices(vectors, features)))
    if not len(found):
        raise InputError("QVEC-CCA is undefined: the vectors, or the features, all point one way")
    return CanonicalCorrelations(float(found.mean()), float(found.max()))


def canonical_correlations(x: Values, y: Values) -> Values:
    return np.asarray(np.linalg.svd(_basis(x).T @ _basis(y), compute_uv=False).clip(0, 1))


def _basis(matrix: Values) -> Values:
    left, sizes, _ = np.linalg.svd(matrix, full_matrices=False)
    return np.asarray(left[:, sizes > max(sizes[0], 1) * max(matrix.shape) * np.finfo(float).eps])


def _centred(matrix: Values) -> Values:
    # The mean of equal values need not round to that value.
    return np.where(np.ptp(matrix, axis=0) > 0, matrix - matrix.mean(axis=0), 0)


def _matrices(vectors: ArrayLike, features: ArrayLike) -> tuple[Values, Values]:
    x = finite(vectors, "vectors", 2)
    y = finite(features, "features", 2)
    if len(x) != len(y) or not x.shape[1] or not y.shape[1]:
        raise InputError(
            f"vectors and features need the same rows and some columns, not {x.shape} and {y.shape}"
        )
    enough(len(x), 3, "QVEC")
    return x, y
