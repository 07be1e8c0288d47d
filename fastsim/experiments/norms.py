"""Extending ratings of some words to all, by ridge regression."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastsim.experiments.nearness import TILE_BYTES, block_size, vector_blocks
from fastsim.kernels.bounds import Singles
from fastsim.kernels.exact import Doubles
from fastsim.stats.base import count, floats, number, unit_rows
from fastsim.words.lookup import LookupLike
from fastsim.words.resolved import Resolved
from fastsim.words.resolver import resolve
from fastsim.words.tally import Tally, tally_of
from fastsim.words.texts import Texts
from fastsim.words.unknown import accept
from fastsim_store.errors import InputError, InputTypeError, warn_caller
from fastsim_store.store import Store, StoreLike, using
from fastsim_store.support.resources import Memory, Resources, require_memory
from fastsim_store.support.threads import slices
from fastsim_store.text.missing import Codes, Missing
from fastsim_store.text.numbers import parse_column


class Norms(NamedTuple):
    """The outcome of `extend_norms`.

    Attributes
    ----------
    predicted : Series
        By word, from a fit to all the ratings. NaN for a word with no vector, or a zero one.
    r : float
        Pearson's correlation of the ratings with `held_out`, each less the mean of the ratings
        that its fit saw.
    held_out : Series
        For each rated word that was used, the prediction of the fit that did not see it.
    tally : Tally
        What became of the ratings. `predicted.attrs["tally"]` has that of `words`, if given.

    Examples
    --------
    >>> sizes = {"ant": 1, "bee": 1, "cat": 3, "dog": 4, "horse": 7, "whale": 10}
    >>> len(fastsim.experiments.extend_norms("minilm.h5", sizes, folds=3).predicted)
    30522
    """

    predicted: pd.Series
    r: float
    held_out: pd.Series

    @property
    def tally(self) -> Tally:
        return Tally(self.held_out.attrs["tally"])

    def __repr__(self) -> str:
        return (
            f"Predictions for {self.predicted.count():,} words; cross-validated r = {self.r:.3f}\n"
            f"Tally of the ratings: {self.tally}"
        )


def extend_norms(
    store: StoreLike,
    ratings: Mapping[str, float] | pd.Series,
    words: Texts | None = None,
    *,
    penalty: float = 1.0,
    folds: int = 10,
    seed: int = 0,
    lookup: LookupLike = "flexible",
    unknown: str = "skip",
    missing: Missing = None,
    memory: Memory = None,
    progress: bool | None = None,
) -> Norms:
    """Predict a rating for every word from those of some, by ridge regression on unit vectors.

    Parameters
    ----------
    store : Store or path
        The vectors.
    ratings : dict or Series
        By word. NaN and codes for a missing answer are left out, with a warning.
    words : list of str, optional
        Those to predict. By default, every key of the store.
    penalty : float
        On the squared weights, but not on the intercept.
    folds : int
        Of the cross-validation. Words that share a vector share a fold.
    seed : int
        For the folds.
    missing : list of str or float, optional
        The codes for a missing answer, in place of the usual ones such as NA and -99. An empty
        list says that there are none.
    lookup, unknown, memory, progress
        As for `fastsim.neighbours`, but for the defaults.

    Returns
    -------
    Norms
        The `predicted` ratings, and the cross-validated `r`.

    Examples
    --------
    >>> valence = {"love": 9, "joy": 9, "good": 7, "bad": 3, "hate": 1, "pain": 2}
    >>> norms = fastsim.experiments.extend_norms("minilm.h5", valence, ["happy", "agony"], folds=3)
    >>> norms.predicted.round(1).to_dict()
    {'happy': 5.9, 'agony': 4.1}
    """
    resources = Resources.of(memory, None, progress)
    folds = count(folds, "folds", 2)
    random = np.random.default_rng(count(seed, "seed"))
    budget = resources.memory
    number(penalty, "penalty", 1e-9, 1e30)
    if not isinstance(ratings, Mapping | pd.Series):
        raise InputTypeError("ratings must be a dict or a Series, from each word to its rating")
    given = pd.Series(ratings, dtype=object)
    codes = Codes.of(missing)
    typed = given.where(given.notna(), math.nan).tolist()
    values = floats(_as_numbers(typed, given.index, codes), "ratings")
    if values.ndim != 1 or np.isinf(values).any():
        raise InputError("ratings must hold one finite number for each word")
    values = codes.blanked(values, "ratings")
    if coded := codes.among_words({w for w in given.index if isinstance(w, str)}, "ratings", False):
        values = np.where(given.index.isin(coded), np.nan, values)
    if gaps := np.isnan(values).sum():
        warn_caller(f"ratings: left out {gaps:,} words whose rating is NaN or missing")
    with using(store) as opened:
        require_memory(budget, 2 * TILE_BYTES + 2 * 48 * (opened.dim + 2) ** 2, "ridge regression")
        rated = resolve(opened, given.index, lookup, name="ratings", memory=budget)
        usable = accept([rated], unknown, "cosine")[0] & ~np.isnan(values)
        tally = tally_of(rated, usable, reasons={"missing": np.isnan(values)})
        places = np.flatnonzero(usable)
        rated = rated.at(places)
        values = values[places]
        distinct, spread = np.unique(rated.ids, return_inverse=True)
        if len(distinct) < folds or values.min() == values.max():
            raise InputError(
                f"ratings has {len(distinct)} words with a vector. It needs as many as there are "
                f"folds ({folds}), and two different values"
            )
        fold_of = (random.permutation(len(distinct)) % folds)[spread]
        held_out = np.empty(len(values))
        baselines = np.empty(len(values))
        whole = _products(rated, values, budget)
        for fold in range(folds):
            some = np.flatnonzero(fold_of == fold)
            weights = _fit(whole - _products(rated.at(some), values[some], budget), penalty)
            held_out[some] = _predict(rated.at(some), weights, budget)
            baselines[some] = values[fold_of != fold].mean()
        if words is None:
            predicted = _predict_all(opened, _fit(whole, penalty), resources)
        else:
            asked = resolve(opened, words, lookup, memory=budget)
            usable = accept([asked], unknown, "cosine")[0]
            predicted = _series(_predict(asked, _fit(whole, penalty), budget), asked.texts)
            predicted.attrs["tally"] = tally_of(asked, usable)
    # A fold's training mean falls as its own ratings rise, which would pull r down.
    r = float(np.corrcoef(values, held_out - baselines)[0, 1])
    unseen = _series(held_out, rated.texts)
    unseen.attrs["tally"] = tally
    return Norms(predicted, r, unseen)


def _as_numbers(ratings: list[Any], words: pd.Index, codes: Codes) -> list[Any]:
    """Parse ratings that are text, as one error cell or code makes all of a column in pandas."""
    places = [place for place, rating in enumerate(ratings) if isinstance(rating, str)]
    gaps = {code.casefold() for code in codes.texts}
    cells = ["" if ratings[at].strip().casefold() in gaps else ratings[at] for at in places]
    values = parse_column(cells, lambda at: f"ratings, {words[places[at]]!r}", False)
    parsed = dict(zip(places, values, strict=True))
    return [parsed.get(place, rating) for place, rating in enumerate(ratings)]


def _products(found: Resolved, values: Doubles, memory: int) -> Doubles:
    """The sums of products of the columns: the dimensions, a one, and the rating."""
    total = np.zeros((found.store.dim + 2,) * 2)
    for part, vectors in vector_blocks(found, memory // 2, "cosine"):
        lines = np.column_stack(
            [unit_rows(vectors.astype(float)), np.ones(len(vectors)), values[part]]
        )
        total += lines.T @ lines
    return total


def _fit(products: Doubles, penalty: float) -> Doubles:
    """The weights, and last the intercept."""
    system = products[:-1, :-1].copy()
    dimensions = np.arange(len(products) - 2)
    system[dimensions, dimensions] += penalty
    return np.asarray(np.linalg.solve(system, products[:-1, -1]), float)


def _of_vectors(vectors: Singles, weights: Doubles) -> Doubles:
    wide = vectors.astype(float)
    with np.errstate(invalid="ignore"):
        values: Doubles = wide @ weights[:-1] / np.sqrt(np.einsum("ij,ij->i", wide, wide))
    values += weights[-1]
    return values


def _predict(found: Resolved, weights: Doubles, memory: int) -> Doubles:
    blocks = (_of_vectors(vectors, weights) for _, vectors in vector_blocks(found, memory // 2))
    return np.concatenate([np.empty(0), *blocks])


def _predict_all(store: Store, weights: Doubles, resources: Resources) -> pd.Series:
    values = np.empty(len(store))
    size = block_size(store.dim, resources.memory // 2)
    firsts = np.empty(len(store), bool)
    with resources.progress_bar("Predicting", len(store)) as advance:
        for part in slices(len(store), size):
            values[part] = _of_vectors(store.raw.vectors.read(part.start, part.stop), weights)
            firsts[part] = store.raw.repeats.read(part.start, part.stop)[:, 0] == 0
            advance(part.stop - part.start)
    return _series(values[firsts], list(itertools.compress(store.raw.iter_words(), firsts)))


def _series(values: Doubles, words: Sequence[str]) -> pd.Series:
    return pd.Series(values, pd.Index(words, dtype=object), name="predicted")
