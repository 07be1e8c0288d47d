"""The report's figures."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fastsim.evaluation.diagnostics.hubs import Hubs
from fastsim.evaluation.diagnostics.learned_metric import LearnedMetric
from fastsim.evaluation.tasks.outcome import (
    MEDIAN_RANK,
    SECTION,
    SPEARMAN,
    Outcome,
    shared_items,
    task_label,
)
from fastsim.figures import Plot, legend, mark
from fastsim_store.support.display import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Every figure's name, so that a command can check their files before a study.
FIGURES = (
    "scores",
    "differences",
    "metric-differences",
    "first-associate",
    "ridge",
    "hubs",
    "weights",
)

_STATISTICS = {SPEARMAN: "Spearman's ρ"}
_WIDTH = 8.0  # inches
_MOST_PANELS = 10


def score_plot(scores: pd.DataFrame) -> Plot:
    """Plot the scores of the paper's table: those on the items that all the stores know."""
    scores = _charted(scores[scores["level"] < SECTION])
    scores = scores.assign(**{name: scores[f"{name}_shared"] for name in ("score", "low", "high")})
    stores, labels, metrics = (list(scores[key].unique()) for key in ("store", "label", "metric"))
    several = len(stores) > 1
    statistics = " or ".join(_STATISTICS.get(name, name) for name in scores["statistic"].unique())
    gap = " " if len(metrics) == 1 else "\n"
    xlabel = f"score{' on shared items' * several}{gap}({statistics})"
    least = min(0, scores["low"].min(), scores["score"].min())

    def draw(figure: "Figure") -> None:
        panels = figure.subplots(1, len(metrics), sharex=True, sharey=True, squeeze=False)[0]
        for axes, metric in zip(panels, metrics, strict=True):
            of_metric = scores[scores["metric"] == metric]
            for series, store in enumerate(stores):
                rows = of_metric[of_metric["store"] == store]
                _points(axes, rows, labels, series, len(stores), filled=True)
            for label, chance in of_metric.groupby("label")["chance"].max().items():
                place = labels.index(label)
                axes.plot([chance] * 2, [place - 0.4, place + 0.4], ":", color="#444444", lw=1)
            _task_axis(axes, labels)
            axes.set(title=metric, xlabel=xlabel, xlim=(least - 0.04, 1.02))
        _legend(figure, stores)

    shared = ", on the shared items and candidates: those that all the stores know" * several
    caption = f"Scores by task and metric, with 95% intervals{shared}. Dotted lines mark chance."
    height = 1.0 + 0.05 * len(stores) + len(labels) * _row_height(len(stores))
    return Plot("scores", caption, draw, (_WIDTH, height))


def difference_plot(comparisons: pd.DataFrame) -> Plot:
    """Plot differences: a panel for every two stores and a mark for each metric, or the reverse."""
    name = "differences"
    what = "Paired differences on the items that both stores know"
    if "store" in comparisons:
        name = "metric-differences"
        what = "Paired differences between each store's metrics"
        comparisons = comparisons.assign(metric=comparisons["store"], rule="")
    comparisons = _charted(comparisons)
    labels, metrics = (list(comparisons[key].unique()) for key in ("label", "metric"))
    pairs = list(dict.fromkeys(zip(comparisons["a"], comparisons["b"], strict=True)))
    caption = (
        f"{what}, with 95% intervals. A filled mark is a difference that stays significant after "
        "Holm's correction."
    )
    if len(pairs) > _MOST_PANELS:
        pairs = [pair for pair in pairs if pair[0] == pairs[0][0]]
        caption += " Only the comparisons with the first are drawn."
    longest = max(len(side) for pair in pairs for side in pair)
    across = min(3 if longest < 24 else 2, len(pairs))
    gap = " " if longest < 12 else "\n"
    down = math.ceil(len(pairs) / across)

    def draw(figure: "Figure") -> None:
        panels = figure.subplots(down, across, sharex=True, sharey=True, squeeze=False).ravel()
        for axes, pair in itertools.zip_longest(panels, pairs):
            if pair is None:
                axes.remove()
                continue
            of_pair = comparisons[(comparisons["a"] == pair[0]) & (comparisons["b"] == pair[1])]
            for series, metric in enumerate(metrics):
                for real, rows in of_pair[of_pair["metric"] == metric].groupby("significant"):
                    _points(axes, rows, labels, series, len(metrics), filled=real)
            axes.axvline(0, color="#444444", lw=0.8)
            _task_axis(axes, labels)
            axes.tick_params(labelbottom=True)
            a, b = map(printable, pair)
            first = a if gap == " " else "the first"
            axes.set_title(f"{a}{gap}− {b}")
            axes.set_xlabel(f"difference in score\n(above 0: {first} is better)")
        _legend(figure, metrics)

    height = 0.3 + down * (1.05 + len(labels) * _row_height(len(metrics)))
    return Plot(name, caption, draw, (_WIDTH if across > 1 else 6.0, height))


def first_associate_plot(outcomes: Sequence[Outcome]) -> Plot:
    shared = shared_items(outcomes)
    several = len(outcomes) > 1

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        for series, outcome in enumerate(outcomes):
            ranks = np.sort(outcome.comparable[shared])
            steps = np.unique(ranks)
            shares = np.searchsorted(ranks, steps, "right") / len(ranks)
            axes.step(steps, shares, where="post", color=f"C{series}", lw=1.3)
        candidates = 2 * outcomes[0].chance - 1
        places = np.geomspace(1, candidates)
        axes.plot(places, places / candidates, ":", color="#444444", lw=1)
        ylabel = "share of the shared cues" if several else "share of cues"
        axes.set(
            xscale="log", xlabel="rank m of the strongest response", ylabel=ylabel, ylim=(0, 1)
        )
        axes.grid()
        _legend(figure, [outcome.store for outcome in outcomes])

    caption = (
        f"How often a cue's strongest response is among its m nearest cues by {outcomes[0].metric}"
        f"{', over the cues that all the stores know' * several}. The dotted line is chance."
    )
    return Plot("first-associate", caption, draw, (5.0, 2.9))


def ridge_plot(ridge: pd.DataFrame) -> Plot:
    side = 1.2 + 0.5 * len(ridge) + 0.05 * max(map(len, ridge.index))
    caption = "Median split-half R² of ridge regressions that predict one store from another."
    return Plot("ridge", caption, functools.partial(_heat_map, ridge), (side + 1.1, side))


def _heat_map(ridge: pd.DataFrame, figure: "Figure") -> None:
    axes = figure.subplots()
    values = ridge.to_numpy(float)
    mesh = axes.pcolormesh(np.ma.masked_invalid(values), cmap="Blues", vmin=0, vmax=1, ec="white")
    for (row, column), value in np.ndenumerate(values):
        colour = "white" if value > 0.6 else "black"
        text = "" if math.isnan(value) else f"{value:.2f}"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour)
    places = np.arange(len(ridge)) + 0.5
    names = list(map(printable, ridge.index))
    axes.set_xticks(places, names, rotation=30, ha="right", rotation_mode="anchor")
    axes.set_yticks(places, names)
    axes.set(xlabel="target store", ylabel="source store", aspect="equal", ylim=(len(ridge), 0))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    figure.colorbar(mesh, label="median R²", shrink=0.8)


def _charted(rows: pd.DataFrame) -> pd.DataFrame:
    """Label the rows to be drawn. Median ranks are left out, as they share no scale."""
    rows = rows[rows["statistic"] != MEDIAN_RANK]
    return rows.assign(label=list(map(task_label, rows["task"], rows["rule"])))


def _points(
    axes: "Axes", rows: pd.DataFrame, labels: list[str], series: int, count: int, filled: bool
) -> None:
    offset = (series - (count - 1) / 2) * min(0.24, 0.8 / count)
    places = np.array([labels.index(label) for label in rows["label"]]) + offset
    axes.hlines(places, rows["low"], rows["high"], color=f"C{series}", lw=1.1)
    axes.plot(rows["score" if "score" in rows else "difference"], places, **mark(series, filled))


def _task_axis(axes: "Axes", labels: list[str]) -> None:
    axes.set_yticks(range(len(labels)), list(map(printable, labels)))
    axes.set_ylim(len(labels) - 0.5, -0.5)
    place: Any = axes.get_subplotspec()
    axes.set_ylabel("task", visible=place.is_first_col())
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="x")
    for line in range(0, len(labels), 2):
        axes.axhspan(line - 0.5, line + 0.5, color="#f4f5f7", lw=0, zorder=0)


def _legend(figure: "Figure", names: list[str]) -> None:
    legend(figure, names, figure.get_figwidth(), loc="outside upper center")


def _row_height(series: int) -> float:
    return max(0.26, 0.1 + 0.075 * series)


def hub_plot(found: Mapping[str, Hubs]) -> Plot:
    caption = "How often words are neighbours (left), and the frequency law (right)."
    return Plot("hubs", caption, functools.partial(_draw_hubs, found), (8.0, 3.2))


def weight_plot(found: Mapping[str, Mapping[str, LearnedMetric]], stores: list[str]) -> Plot:
    draw = functools.partial(_draw_weights, found, stores)
    height = 0.5 + 2 * -(-len(found) // 4)
    return Plot("weights", "The learned weights, heaviest first.", draw, (8.0, height))


def _draw_hubs(found: Mapping[str, Hubs], figure: "Figure") -> None:
    left, right = figure.subplots(1, 2)
    for series, hubs in enumerate(found.values()):
        colour = f"C{series}"
        histogram = hubs.hubness.histogram
        at_least = histogram[::-1].cumsum()[::-1] / histogram.sum()
        left.step(histogram.index, at_least, color=colour, lw=1.2)
        if hubs.law is not None:
            points = hubs.law.points
            binned = points.groupby(np.floor(4 * np.log(points["rank"]))).mean()
            right.plot(binned["rank"], binned["mean_neighbour_rank"], "o", ms=2.5, color=colour)
            ends = np.array([points["rank"].min(), points["rank"].max()])
            fitted = np.exp(hubs.law.intercept) * ends**hubs.law.exponent
            right.plot(ends, fitted, color=colour, lw=1)
    left.set(yscale="log", xlabel="times a neighbour", ylabel="share of words with as many or more")
    right.set(xscale="log", yscale="log", xlabel="frequency rank", ylabel="mean rank of neighbours")
    _legend(figure, list(found))


def _draw_weights(
    found: Mapping[str, Mapping[str, LearnedMetric]], stores: list[str], figure: "Figure"
) -> None:
    across = min(4, len(found))
    for place, (task, metrics) in enumerate(found.items(), 1):
        axes = figure.add_subplot(-(-len(found) // across), across, place)
        for store, metric in metrics.items():
            colour = f"C{stores.index(store)}"
            axes.plot(np.sort(metric.weights)[::-1], color=colour, lw=1.2)
        axes.axhline(1, color="#444444", lw=0.8, ls=":")
        axes.set(title=printable(task), ylabel="weight", ylim=(0, None))
        axes.set_xlabel("dimension, by weight")
    _legend(figure, stores)
