"""Fitting a weight for each dimension of the cosine to ratings."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastsim.stats.base import Values, unit_rows
from fastsim.stats.resampling import average_ranks, rank_correlation

_PENALTIES = (3.0, 1.0, 0.3, 0.1, 0.03, 0.01)  # on the mean squared logarithm of the weights
_FOLDS = 4
_LARGEST_LOG = 8.0


@dataclass(frozen=True, eq=False)
class WeightedCosine:
    """Pairs of vectors x and y, held as the three products in which weights are linear."""

    products: Values  # x·y, x·x and y·y, by pair and dimension

    @classmethod
    def between(cls, first: ArrayLike, second: ArrayLike) -> "WeightedCosine":
        x, y = (unit_rows(np.asarray(side, np.float64)) for side in (first, second))
        return cls(np.stack([x * y, x * x, y * y]))

    def of(self, weights: Values) -> Values:
        xy, xx, yy = self.products @ weights
        return np.asarray(xy / np.sqrt(xx * yy)).round(12)  # so that equal pairs tie

    def subset(self, mask: Any) -> "WeightedCosine":
        return WeightedCosine(self.products.compress(mask, axis=1))

    def loss(self, logs: Values, target: Values, penalty: float) -> tuple[float, Values]:
        """The penalty less the correlation with a centred unit `target`, and its gradient."""
        weights = np.exp(logs)
        xy, xx, yy = self.products @ weights
        scale = 1 / np.sqrt(xx * yy)
        cosines = xy * scale
        centred = cosines - cosines.mean()
        spread = max(float(np.linalg.norm(centred)), 1e-12)
        r = centred @ target / spread
        slope = (target - r * centred / spread) / spread
        factors = slope * np.stack([scale, -cosines / (2 * xx), -cosines / (2 * yy)])
        gradient = weights * (factors.ravel() @ self.products.reshape(-1, len(logs)))
        return penalty * (logs**2).mean() - r, 2 * penalty * logs / len(logs) - gradient


def fit_weights(pairs: WeightedCosine, ratings: Values) -> Values:
    """Fit weights with mean 1, as near to equal as cross-validation allows."""
    dim = pairs.products.shape[2]
    folds = np.random.default_rng(0).permutation(len(ratings)) % _FOLDS
    merits = np.zeros((_FOLDS, len(_PENALTIES) + 1))
    for fold in range(_FOLDS):
        held = folds == fold
        tested = pairs.subset(held)
        path = _path(pairs.subset(~held), ratings[~held], _PENALTIES)
        found = [rank_correlation(tested.of(w), ratings[held]) for w in [np.ones(dim), *path]]
        merits[fold] = np.nan_to_num(found)
    # The strongest penalty within a standard error of the best, since few pairs make that noisy.
    losses = merits[:, [merits.mean(axis=0).argmax()]] - merits
    best = int(np.argmax(losses.mean(axis=0) <= losses.std(axis=0, ddof=1) / np.sqrt(_FOLDS)))
    return _path(pairs, ratings, _PENALTIES[:best])[-1] if best else np.ones(dim)


def _path(pairs: WeightedCosine, ratings: Values, penalties: tuple[float, ...]) -> list[Values]:
    """The weights under each penalty, each search starting where the last ended."""
    from scipy.optimize import minimize

    target = unit_rows(average_ranks(ratings) - (len(ratings) + 1) / 2)
    logs = np.zeros(pairs.products.shape[2])
    path = []
    bounds = [(-_LARGEST_LOG, _LARGEST_LOG)] * len(logs)
    for penalty in penalties:
        options = {"jac": True, "bounds": bounds, "options": {"ftol": 1e-6}}
        logs = minimize(pairs.loss, logs, (target, penalty), "L-BFGS-B", **options).x
        path.append(np.exp(logs) / np.exp(logs).mean())
    return path
