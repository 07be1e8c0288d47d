"""How much a store's scores and cosines owe to word frequency."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fastsim.datasets import DataDir
from fastsim.evaluation.pairs import pair_scores
from fastsim.evaluation.protocol import Protocol, get_protocol
from fastsim.evaluation.request import TaskLike
from fastsim.evaluation.safeguards.context import (
    Context,
    TooFewError,
    pair_outcome,
    scored,
    task_of,
)
from fastsim.evaluation.safeguards.word_counts import CountSource, read_frequencies
from fastsim.evaluation.section import Section
from fastsim.evaluation.words import nearness
from fastsim_store.store import StoreLike, using

TITLE = "Word frequency"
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


def frequency_bands(
    store: StoreLike,
    task: TaskLike,
    frequencies: CountSource = None,
    *,
    protocol: str | Protocol = "default",
    data_dir: DataDir = None,
) -> pd.DataFrame:
    """Spearman's rho of the cosines on each third of a task's pairs, by their rarer word.

    `frequencies` is a table or mapping of word counts, or "rows" if the store is in frequency
    order; the default is SUBTLEX. Pairs with a word that it lacks form the band "unlisted".
    """
    pairs, protocol = task_of(task, "pairs", data_dir), get_protocol(protocol)
    counts = read_frequencies(frequencies, data_dir)
    with using(store) as opened:
        outcome = pair_outcome("", pairs, pair_scores(opened, pairs, protocol, "cosine"))
        words = pairs.items[["word1", "word2"]].to_numpy().ravel().tolist()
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


def frequency_effect(
    store: StoreLike,
    frequencies: CountSource = None,
    *,
    protocol: str | Protocol = "default",
    data_dir: DataDir = None,
) -> FrequencyEffect:
    """How far the two words' frequencies alone predict the cosine of a pair.

    The cosines of 30,000 seeded random pairs are regressed on a quadratic in the logarithms of the
    two frequency ranks. `frequencies` is as in `frequency_bands`.
    """
    counts = read_frequencies(frequencies, data_dir)
    with using(store) as opened:
        rows, ranks = counts.commonest(opened, get_protocol(protocol))
        if len(rows) < FEWEST_WORDS:
            raise TooFewError(
                f"it holds {len(rows)} words of {counts.source}, of {FEWEST_WORDS} needed"
            )
        random = np.random.default_rng(0)
        first = random.integers(0, len(rows), _PAIRS)
        second = (first + random.integers(1, len(rows), _PAIRS)) % len(rows)
        cosines = nearness(opened, rows[first], rows[second], "cosine")
    if np.ptp(cosines) < 1e-12:
        raise TooFewError("its cosines are all equal, so there is nothing to explain")
    x, y = np.log(ranks[first]), np.log(ranks[second])
    design = np.column_stack([np.ones(_PAIRS), x + y, x * y, x * x + y * y])
    residuals = cosines - design @ np.linalg.lstsq(design, cosines, rcond=None)[0]
    thirds = np.sort([3 * first // len(rows), 3 * second // len(rows)], axis=0).T
    common, rare, across = (
        float(cosines[(thirds == which).all(axis=1)].mean()) for which in ((0, 0), (2, 2), (0, 2))
    )
    r2 = max(0.0, float(1 - residuals.var() / cosines.var()))
    return FrequencyEffect(r2, common, rare, across, len(rows))


def section(context: Context) -> Section:
    options = context.options
    counts = read_frequencies(options.frequencies, context.data_dir, options.encoding)
    effects = context.each_store(frequency_effect, counts)
    text = (
        f"Frequency comes from {counts.source}. R² is the share of the variance in the cosines of "
        "random pairs that the two words' frequencies explain by themselves; beside it are the "
        "mean cosines within the common and the rare third of the words, and across the two. The "
        "bands divide each task's pairs into thirds by the frequency rank of the rarer word."
    )
    explained = pd.DataFrame([{"store": name} | e._asdict() for name, e in effects.items()])
    tables = {
        "Cosines explained by frequency": explained.rename(columns={"r2": "R²"}),
        "Scores by frequency band": context.each_task("pairs", frequency_bands, counts),
    }
    return context.section(TITLE, text, tables)
