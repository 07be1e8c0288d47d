"""How much a store's scores and cosines owe to word frequency."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fastsim.datasets import DataDir
from fastsim.evaluation.comparison.scores import scored
from fastsim.evaluation.diagnostics.options import (
    Context,
    Finding,
    TooFewError,
    task_of,
)
from fastsim.evaluation.diagnostics.word_counts import CountSource, read_frequencies
from fastsim.evaluation.protocol import Protocol, rows_only
from fastsim.evaluation.request import TaskLike
from fastsim.evaluation.tasks.scoring import score_ratings
from fastsim.evaluation.tasks.words import PAIR, SMALL_BUDGET, nearness
from fastsim.words.resolved import at_rows
from fastsim_store.store import StoreLike, using
from fastsim_store.support.arguments import checked

FEWEST_WORDS = 20
_BANDS = ("common", "middle", "rare")
_PAIRS = 30_000


class FrequencyEffect(NamedTuple):
    """The share `r2` of the cosines' variance that frequency explains, the mean cosine within the
    `common` and the `rare` third of the words and `across` them, and the number of `words`."""

    r2: float
    common: float
    rare: float
    across: float
    words: int


@checked
def frequency_bands(
    store: StoreLike,
    task: TaskLike,
    frequencies: CountSource = None,
    *,
    protocol: str | Protocol = "default",
    data_dir: DataDir = None,
) -> pd.DataFrame:
    """Spearman's rho of the cosines on each third of a task's pairs, by their rarer word.

    Parameters
    ----------
    store : Store or path
        The vectors.
    task : str, path, DataFrame or Task
        Rated pairs: a public data set's name, or your own.
    frequencies : path, DataFrame, mapping or "rows", optional
        Word counts, or "rows" if the store is in frequency order. The default is SUBTLEX.
    protocol : str or Protocol, default "default"
        How words are looked up.
    data_dir : path, optional
        The folder of the public data sets.

    Returns
    -------
    pandas.DataFrame
        Each `band` with its frequency `ranks`, the pairs `used`, and the `score` from `low` to
        `high`. Pairs with a word that has no count form the band "unlisted".

    Examples
    --------
    >>> fastsim.safeguards.frequency_bands("minilm.h5", "ws353", "rows")["band"].tolist()
    ['common', 'middle', 'rare']
    """
    pairs = task_of(task, "pairs", data_dir)
    protocol = rows_only(protocol)
    counts = read_frequencies(frequencies, data_dir)
    with using(store) as opened:
        outcome = score_ratings("", opened, pairs, protocol, "cosine", SMALL_BUDGET)
        words = pairs.items[PAIR].to_numpy().ravel().tolist()
        ranks = counts.ranks_of(opened, words, protocol).reshape(-1, 2).max(axis=1)
    if (unlisted := np.isnan(ranks)).all():
        raise TooFewError(f"no pair of {pairs.name} has both words in {counts.source}")
    places = np.searchsorted(np.nanquantile(ranks, [1 / 3, 2 / 3]), ranks)
    records = [
        {"band": band, "ranks": f"{ranks[mask].min():,.0f} to {ranks[mask].max():,.0f}"}
        | scored(outcome, mask)
        for place, band in enumerate(_BANDS)
        if (mask := (places == place) & ~unlisted).any()
    ]
    if (unlisted & outcome.known).any():
        records.append({"band": "unlisted", "ranks": ""} | scored(outcome, unlisted))
    return pd.DataFrame(records)


@checked
def frequency_effect(
    store: StoreLike,
    frequencies: CountSource = None,
    *,
    protocol: str | Protocol = "default",
    data_dir: DataDir = None,
) -> FrequencyEffect:
    """How far the two words' frequencies alone predict the cosine of a pair.

    The cosines of 30,000 seeded random pairs are regressed on a quadratic in the logarithms of the
    two frequency ranks.

    Parameters
    ----------
    store : Store or path
        The vectors.
    frequencies : path, DataFrame, mapping or "rows", optional
        Word counts, or "rows" if the store is in frequency order. The default is SUBTLEX.
    protocol : str or Protocol, default "default"
        How words are looked up.
    data_dir : path, optional
        The folder of the public data sets.

    Returns
    -------
    FrequencyEffect
        The share `r2` of the variance explained, the mean cosine within the `common` and the
        `rare` third of the words and `across` them, and the number of `words`.

    Examples
    --------
    >>> first = fastsim.Protocol(vocabulary=3000)
    >>> round(fastsim.safeguards.frequency_effect("minilm.h5", "rows", protocol=first).r2, 1)
    0.5
    """
    counts = read_frequencies(frequencies, data_dir)
    with using(store) as opened:
        rows, ranks = counts.commonest(opened, rows_only(protocol))
        if len(rows) < FEWEST_WORDS:
            raise TooFewError(
                f"it holds {len(rows)} words of {counts.source}, of {FEWEST_WORDS} needed"
            )
        random = np.random.default_rng(0)
        first = random.integers(0, len(rows), _PAIRS)
        second = (first + random.integers(1, len(rows), _PAIRS)) % len(rows)
        cosines = nearness(at_rows(opened, rows), first, second, "cosine", SMALL_BUDGET)
    if np.ptp(cosines) < 1e-12:
        raise TooFewError("its cosines are all equal, so there is nothing to explain")
    x = np.log(ranks[first])
    y = np.log(ranks[second])
    design = np.column_stack([np.ones(_PAIRS), x + y, x * y, x * x + y * y])
    residuals = cosines - design @ np.linalg.lstsq(design, cosines, rcond=None)[0]
    thirds = np.sort([3 * first // len(rows), 3 * second // len(rows)], axis=0).T
    common, rare, across = (
        float(cosines[(thirds == which).all(axis=1)].mean()) for which in ((0, 0), (2, 2), (0, 2))
    )
    r2 = max(0.0, float(1 - residuals.var() / cosines.var()))
    return FrequencyEffect(r2, common, rare, across, len(rows))


def diagnose(context: Context) -> Finding:
    options = context.options
    counts = read_frequencies(options.frequencies, context.data_dir, options.encoding)
    effects = context.each_store(frequency_effect, counts)
    explained = pd.DataFrame([{"store": name} | e._asdict() for name, e in effects.items()])
    tables = {
        "Cosines explained by frequency": explained.rename(columns={"r2": "R²"}),
        "Scores by frequency band": context.each_task("pairs", frequency_bands, counts),
    }
    return context.found(tables, source=counts.source)
