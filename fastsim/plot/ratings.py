"""People's ratings of pairs of words, drawn against the vectors' scores."""

import os
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from fastsim import figures
from fastsim.datasets.public import is_public, load
from fastsim.datasets.table import TableSource
from fastsim.datasets.task import Task
from fastsim.engine.metrics import check_metric
from fastsim.experiments.judgements import read_judgements
from fastsim.plot.canvas import FIGURE_BYTES, LABEL_BYTES, canvas
from fastsim.plot.labels import label_points, shown_label
from fastsim.search.similarity import resolved_scores
from fastsim.stats.base import count, number
from fastsim.stats.resampling import rank_correlation
from fastsim.words.encode import StoreOrModel, using_for
from fastsim.words.lookup import LookupLike
from fastsim.words.resolver import resolve
from fastsim.words.unknown import accept
from fastsim_store.errors import InputError
from fastsim_store.support.arguments import checked
from fastsim_store.support.paths import PathLike
from fastsim_store.support.resources import Memory, Resources, require_memory
from fastsim_store.text.missing import Missing

_FEWEST_PAIRS = 3
_MOST_MISSES = 100
_PAIR_BYTES = 400
_MOST_VECTOR_POINTS = 5000


@checked
def scatter(
    store: StoreOrModel,
    ratings: TableSource | Task,
    *,
    misses: int | None = None,
    output: PathLike | None = None,
    ax: Axes | None = None,
    distances: bool = False,
    metric: str = "cosine",
    lookup: LookupLike = "flexible",
    unknown: str = "skip",
    columns: Sequence[str] | None = None,
    missing: Missing = None,
    sheet: str | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    memory: Memory = None,
) -> Axes:
    """Draw ratings of pairs against the vectors' scores, and name the worst misses.

    Parameters
    ----------
    store : Store, path or Model
        The vectors.
    ratings : str, path, DataFrame or Task
        A public data set such as "simlex999", a table of two words and a rating, or a labelled
        square matrix.
    misses : int, optional
        How many pairs to name, up to 100: those whose rating and score differ most, as z-scores.
        By default a fifth of the pairs, from 3 to 10.
    output, ax, overwrite, memory
        As for `map`.
    distances, metric, lookup, unknown, columns, missing, sheet, encoding
        As for `fastsim.mantel`.

    Returns
    -------
    matplotlib.axes.Axes
        Its title gives Spearman's rho, which is positive for agreement, and the pairs used.

    Examples
    --------
    >>> import pandas as pd
    >>> rows = [("cat", "dog", 7), ("cat", "car", 2), ("king", "queen", 1), ("cup", "mug", 9)]
    >>> rated = pd.DataFrame(rows, columns=["word1", "word2", "rating"])
    >>> [text.get_text() for text in fastsim.plot.scatter("minilm.h5", rated, misses=1).texts]
    ['king – queen']
    """
    check_metric(metric)
    resources = Resources.of(memory)
    if misses is not None:
        misses = int(number(count(misses, "misses"), "misses", 0, _MOST_MISSES))
    with canvas(ax, output, overwrite) as paint:
        if isinstance(ratings, str) and not os.path.isfile(ratings) and is_public(ratings):
            ratings = load(ratings)
        given = read_judgements(
            ratings,
            "ratings",
            None,
            columns,
            encoding=encoding,
            sheet=sheet,
            missing=missing,
            averaged=False,
        )
        total = len(given.values)
        misses = min(10, max(3, total // 5)) if misses is None else misses
        held = FIGURE_BYTES + LABEL_BYTES * misses + _PAIR_BYTES * total
        with using_for(store, given.labels, resources) as opened:
            require_memory(resources.memory, held + 64 * opened.dim, f"drawing {total:,} pairs")
            found = resolve(opened, given.labels, lookup, name="ratings", memory=resources.memory)
            accept([found], unknown, metric)
            scores = resolved_scores(found, given.first, found, given.second, metric, resources)
        used = np.flatnonzero(~np.isnan(scores))
        points = np.column_stack([scores, given.values])[used]
        if len(used) < _FEWEST_PAIRS or not np.ptp(points, axis=0).all():
            raise InputError(
                f"ratings needs at least {_FEWEST_PAIRS} pairs with vectors, which differ in "
                f"rating and in score. It has {len(used):,} with vectors"
            )
        far = metric == "euclidean"
        distances = distances or given.distances
        x, y = (points * np.where([far, distances], -1, 1)).T
        gaps = np.abs((x - x.mean()) / x.std() - (y - y.mean()) / y.std()).round(9)
        worst = np.argsort(-gaps, kind="stable")[: min(misses, np.count_nonzero(gaps))]
        labels = [
            " – ".join(shown_label(given.labels[side[at]]) for side in (given.first, given.second))
            for at in used[worst]
        ]
        of_all = f" of {total:,}" * (len(used) < total)
        title = f"Spearman's ρ = {rank_correlation(x, y):.3f}, on {len(used):,}{of_all} pairs"

        def draw(axes: Axes) -> None:
            area = float(np.interp(len(used), [30, 300, 3000], [18, 10, 4]))
            colour = figures.mark(0)["color"]
            dots = axes.scatter(
                points[:, 0], points[:, 1], s=area, c=colour, alpha=0.25 + area / 40, lw=0
            )
            dots.set_rasterized(len(used) > _MOST_VECTOR_POINTS)
            axes.scatter(
                points[worst, 0], points[worst, 1], s=20, c=figures.mark(1)["color"], lw=0, zorder=3
            )
            label_points(axes, points[worst], labels, 7.0, np.delete(points, worst, axis=0))
            axes.set_xlabel(figures.SCORE_NAMES[metric])
            axes.set(ylabel="rated distance" if distances else "rating", title=title)
            axes.margins(0.2 if labels else 0.05, 0.07)

        scale = max(
            1.0, (sum(map(len, labels)) / 400) ** 0.5, max(map(len, labels), default=0) / 70
        )
        return paint(draw, (6.2 * scale, 4.4 * scale))
