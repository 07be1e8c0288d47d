"""Multidimensional scaling into a plane, and how faithful a picture of distances is."""

import math

import numpy as np
from scipy.linalg import eigh, svd
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from fastsim.kernels.exact import Doubles

_STARTS = 8


def scaled(distances: Doubles) -> Doubles:
    """Find the points whose distances are nearest to these by least squares, widest way across."""
    size = len(distances)
    if not (unit := distances.max()):
        return np.zeros((size, 2))
    distances = distances / unit
    squares = distances**2
    means = squares.mean(axis=0)
    values, vectors = eigh((means + means[:, None] - means.mean() - squares) / 2)
    classical = (vectors * np.sqrt(values.clip(0)))[:, :-7:-1]
    # Stress has local minima, so other views of the classical solution are tried too.
    views = np.random.default_rng(0).normal(size=(_STARTS, classical.shape[1], 2))
    views[0] = np.eye(classical.shape[1], 2) + 1e-3 * views[0]
    fits = [
        minimize(_stress, (classical @ view).ravel(), (distances,), "L-BFGS-B", jac=True)
        for view in views
    ]
    points = min(fits, key=lambda fit: fit.fun).x.reshape(size, 2)
    points = points - points.mean(axis=0)
    points = points @ svd(points, full_matrices=False)[2].T
    return np.asarray(points * np.where(points[0] > 0, -unit, unit))


def _stress(flat: Doubles, distances: Doubles) -> tuple[float, Doubles]:
    points = flat.reshape(-1, 2)
    mapped = cdist(points, points)
    errors = mapped - distances
    pulls = np.divide(errors, mapped, out=np.zeros_like(errors), where=mapped > 0)
    gradient = 2 * (pulls.sum(axis=1)[:, None] * points - pulls @ points)
    return float((errors**2).sum()) / 2, gradient.ravel()


def share_kept(true: Doubles, shown: Doubles, narrow: bool) -> str:
    """Say how much of the variance in the pairs' distances a picture keeps, on one line or two."""
    if np.allclose(true, shown, rtol=1e-4, atol=1e-4 * true.max()):
        share = 100
    elif min(np.ptp(true), np.ptp(shown)) <= 1e-9 * true.max():
        share = 0
    else:
        share = math.floor(100 * np.corrcoef(true, shown)[0, 1] ** 2)  # so that 100% means all
    gap = "\n" if narrow else " "
    return f"Keeps {share}% of the variance{gap}in the distances"
