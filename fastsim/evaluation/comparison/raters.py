"""How well a task's raters agree: the ceiling of any score, and one rater beside a store."""

import math

import numpy as np
import pandas as pd

from fastsim.stats.base import Values
from fastsim.stats.clustered import Codes
from fastsim.stats.resampling import rank_correlation

_FEWEST_PAIRS = 3
_RATERS_AT_ONCE = 200  # that are correlated two by two, at a cost that grows with its square


class Raters:
    """The ratings that each rater gave to some of a task's items."""

    def __init__(self, given: pd.DataFrame) -> None:
        self._items = items = given["item"].to_numpy()
        ratings = given["rating"].to_numpy()
        counts = np.bincount(items)
        others = counts[items] - 1
        with np.errstate(invalid="ignore"):
            # Rounded, so that equal means tie whatever the order of their sums.
            self._means = ((np.bincount(items, ratings)[items] - ratings) / others).round(9)
        raters = given.groupby("rater").indices.values()
        shared = (places[others[places] > 0] for places in raters)
        found = [
            (places, rank_correlation(ratings[places], self._means[places]))
            for places in shared
            if len(places) >= _FEWEST_PAIRS
        ]
        # A rater who gave one rating to all has no correlation.
        self._places = [places for places, rho in found if not math.isnan(rho)]
        self._figures = {
            "raters": len(raters),
            "ceiling": _ceiling(given, counts[counts > 0]) if self._places else math.nan,
            "one_rater": _mean([rho for _, rho in found]),
        }

    def beside(self, values: Values) -> dict[str, float]:
        """The raters' figures, and the score of a store's values in each rater's place."""
        rhos = [rank_correlation(values[self._items[p]], self._means[p]) for p in self._places]
        return self._figures | {"score_as_rater": _mean(rhos)}


def _ceiling(given: pd.DataFrame, counts: Codes) -> float:
    """The root of the mean rating's reliability, by Spearman and Brown's formula."""
    # In this order, raters who saw the same items mostly fall into the same batch.
    raters = given.groupby("rater")["item"].min().sort_values(kind="stable").index.to_numpy()
    rhos = []
    for batch in np.array_split(raters, math.ceil(len(raters) / _RATERS_AT_ONCE)):
        table = given[given["rater"].isin(batch)].pivot_table("rating", "item", "rater")
        between = table.corr("spearman", min_periods=_FEWEST_PAIRS).to_numpy()
        rhos.append(between[np.triu_indices(len(between), 1)])
    agreement = float(np.clip(_mean(np.concatenate(rhos)), 0, 1))
    # The harmonic mean, since an item's error falls as one over its raters.
    per_item = 1 / float(np.mean(1 / counts))
    return math.sqrt(per_item * agreement / (1 + (per_item - 1) * agreement))


def _mean(rhos: Values | list[float]) -> float:
    defined = np.asarray(rhos)[~np.isnan(rhos)]
    return float(defined.mean()) if len(defined) else math.nan
