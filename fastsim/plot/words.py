"""Pictures of how near some words are to each other: a map, a tree and a matrix."""

import math
import os
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.markers import MarkerStyle
from matplotlib.text import Text
from matplotlib.transforms import offset_copy
from scipy.cluster.hierarchy import cophenet, leaves_list
from scipy.spatial.distance import pdist, squareform

from fastsim import figures
from fastsim.engine.metrics import check_metric
from fastsim.experiments.groups import Groups, group_names, memberships
from fastsim.experiments.nearness import TILE_BYTES, cross_scores
from fastsim.kernels.exact import Doubles
from fastsim.plot.canvas import FIGURE_BYTES, LABEL_BYTES, canvas
from fastsim.plot.labels import CENTRED, LINE, POINTS, fit_lines, label_points, shown_label, widths
from fastsim.plot.scaling import scaled, share_kept
from fastsim.words.encode import StoreOrModel, using_for
from fastsim.words.lookup import LookupLike
from fastsim.words.resolver import resolve
from fastsim.words.texts import Texts, text_list, without_gaps
from fastsim.words.unknown import accept
from fastsim_store.errors import InputError
from fastsim_store.support.arguments import checked
from fastsim_store.support.paths import PathLike
from fastsim_store.support.resources import Memory, Resources, require_memory
from fastsim_store.text.word_lists import read_words

_MOST_WORDS = 500
_CELL_BYTES = 500  # the scores, their clustering or scaling, and a matrix's canvas
_MOST_NUMBERED = 15  # words of a matrix whose cells show their scores
_LABELS_SHARE = 0.11  # of a map's area
_PLAIN = "#333333"


class _Words(NamedTuple):
    labels: list[str]
    scores: Doubles
    metric: str
    series: list[int]  # the number of each word's group, if there are groups
    groups: list[str]

    def distances(self) -> tuple[Doubles, str]:
        """The distances between the words, and what they are called."""
        if self.metric == "dot":
            raise InputError('metric="dot" gives no distances. Use "cosine" or "euclidean"')
        far = self.metric == "euclidean"
        distances = (self.scores if far else 1 - self.scores).clip(0)
        distances = np.triu(distances, 1) + np.triu(distances, 1).T
        return distances, "Euclidean distance" if far else f"1 − {self.metric}"

    def font_size(self, smallest: float) -> float:
        return float(np.interp(len(self.labels), [20, 100], [figures.FONT_SIZE, smallest]))

    def legend_height(self) -> float:
        return 0.2 * math.ceil(len(self.groups) / 4)


@checked
def map(
    store: StoreOrModel,
    words: Texts | os.PathLike[str] | None = None,
    *,
    groups: Groups | None = None,
    output: PathLike | None = None,
    ax: Axes | None = None,
    metric: str = "cosine",
    lookup: LookupLike = "flexible",
    unknown: str = "error",
    encoding: str | None = None,
    overwrite: bool = False,
    memory: Memory = None,
) -> Axes:
    """Draw words in a plane, by multidimensional scaling of their distances.

    Parameters
    ----------
    store : Store, path or Model
        The vectors.
    words : list of str or pathlib.Path, optional
        From 2 to 500 texts, or a file of them. A repeat is drawn once. By default, all in `groups`.
    groups : dict, Series, path, DataFrame or list, optional
        Each word's category, which sets its colour and mark. A table has a column of words and
        one of groups; a list is in the order of `words`; a dict may also give each group's words.
    output : path, optional
        Also save the figure, as .svg, .pdf or .png.
    ax : matplotlib.axes.Axes, optional
        Draw on these axes. By default, on a new figure of a size that suits the words.
    metric : {"cosine", "correlation", "euclidean"}
        The distance is 1 minus a cosine or correlation.
    lookup, unknown, memory
        As for `neighbours`, but for the default of `lookup`.
    encoding : str, optional
        Of the files, if it is not UTF-8.
    overwrite : bool
        Replace `output` if it exists.

    Returns
    -------
    matplotlib.axes.Axes
        Its title gives the squared correlation of the distances on the map with the true ones.

    Examples
    --------
    >>> axes = fastsim.plot.map("minilm.h5", ["cat", "dog", "apple"], output="map.svg")
    >>> axes.get_title()
    'Keeps 100% of the variance in the distances (stress 0.00)'
    """
    with canvas(ax, output, overwrite) as paint:
        found = _words(store, words, groups, metric, lookup, unknown, encoding, memory)
        distances, unit = found.distances()
        points = scaled(distances)
        true = squareform(distances)
        mapped = pdist(points)
        stress = np.linalg.norm(mapped - true) / (np.linalg.norm(true) or 1)
        font_size = found.font_size(7.0)
        label_widths = widths(found.labels, font_size)
        room = math.sqrt(label_widths.sum() * font_size * LINE / _LABELS_SHARE)
        side = max(4.2, room / POINTS, 2 * label_widths.max() / POINTS)

        def draw(axes: Axes) -> None:
            _marks(axes, points, found.series, 2.5 * font_size)
            _colour(label_points(axes, points, found.labels, font_size), found.series)
            axes.set(xlabel=f"dimension 1 ({unit})", ylabel=f"dimension 2 ({unit})")
            axes.set_title(f"{share_kept(true, mapped, ax is not None)} (stress {stress:.2f})")
            axes.locator_params(steps=[1, 2, 5, 10])  # whose numbers are short
            axes.margins(min(0.3, 0.03 + label_widths.mean() / POINTS / side))
            axes.set_aspect("equal", "datalim")
            _legend(axes, found, ax is None, "upper left", (1, 1))

        return paint(draw, (side + 0.6, side + 0.3 + found.legend_height()))


@checked
def tree(
    store: StoreOrModel,
    words: Texts | os.PathLike[str] | None = None,
    *,
    groups: Groups | None = None,
    output: PathLike | None = None,
    ax: Axes | None = None,
    metric: str = "cosine",
    lookup: LookupLike = "flexible",
    unknown: str = "error",
    encoding: str | None = None,
    overwrite: bool = False,
    memory: Memory = None,
) -> Axes:
    """Draw words as a dendrogram, clustered by average linkage.

    Parameters
    ----------
    store, words, groups, output, ax, metric, lookup, unknown, encoding, overwrite, memory
        As for `map`. A branch has a group's colour if all its words are of that group.

    Returns
    -------
    matplotlib.axes.Axes
        Its title gives the squared correlation of the true distances with those at which the
        words' branches join.

    Examples
    --------
    >>> axes = fastsim.plot.tree("minilm.h5", ["cat", "apple", "dog", "pear"])
    >>> sorted(label.get_text() for label in axes.get_yticklabels()[:2]) in (
    ...     ["cat", "dog"], ["apple", "pear"])
    True
    """
    with canvas(ax, output, overwrite) as paint:
        found = _words(store, words, groups, metric, lookup, unknown, encoding, memory)
        distances, unit = found.distances()
        joins = figures.clusters(distances)
        order = leaves_list(joins)
        size = len(order)
        font_size = found.font_size(5.5)

        def draw(axes: Axes) -> None:
            axes.add_collection(_branches(joins, found.series))
            axes.yaxis.tick_right()
            axes.yaxis.set_label_position("right")
            axes.set_yticks(range(size), [found.labels[at] for at in order], fontsize=font_size)
            axes.set(xlim=(1.03 * joins[:, 2].max() or 1, 0), ylim=(size - 0.5, -0.5))
            axes.set(xlabel=f"mean distance between clusters ({unit})", ylabel="word")
            axes.set_title(share_kept(squareform(distances), cophenet(joins), ax is not None))
            axes.locator_params("x", steps=[1, 2, 5, 10])
            axes.tick_params(axis="y", length=0)
            axes.spines[["left", "top", "right"]].set_visible(False)
            axes.grid(axis="x")
            _name_lines(axes, 1, 1, [found.series[at] for at in order if found.series], font_size)
            _legend(axes, found, ax is None, "upper right", (0, 1))

        width = 4.0 + widths(found.labels, font_size).max() / POINTS
        height = max(1.0, size * font_size * np.interp(size, [20, 100], [1.7, LINE]) / POINTS)
        return paint(draw, (width, height + 0.8 + found.legend_height()))


@checked
def matrix(
    store: StoreOrModel,
    words: Texts | os.PathLike[str] | None = None,
    *,
    groups: Groups | None = None,
    output: PathLike | None = None,
    ax: Axes | None = None,
    metric: str = "cosine",
    lookup: LookupLike = "flexible",
    unknown: str = "error",
    encoding: str | None = None,
    overwrite: bool = False,
    memory: Memory = None,
) -> Axes:
    """Draw the scores of all pairs of words as a heat map, with like words side by side.

    Parameters
    ----------
    store, words, groups, output, ax, lookup, unknown, encoding, overwrite, memory
        As for `map`. The words are in the order of a clustering, and each group's stay together.
    metric : {"cosine", "correlation", "dot", "euclidean"}
        Near pairs are bright under all of them.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> kinds = {"animal": ["cat", "dog"], "fruit": ["apple", "pear"]}
    >>> axes = fastsim.plot.matrix("minilm.h5", groups=kinds)
    >>> sorted(label.get_text() for label in axes.get_yticklabels()[:2])
    ['cat', 'dog']
    """
    with canvas(ax, output, overwrite) as paint:
        found = _words(store, words, groups, metric, lookup, unknown, encoding, memory)
        far = metric == "euclidean"
        order = figures.cluster_order(found.scores, far).tolist()
        if found.series:
            order.sort(key=found.series.__getitem__)
        scores = found.scores[np.ix_(order, order)]
        series = [found.series[at] for at in order if found.series]
        size = len(order)
        font_size = found.font_size(5.0)
        numbered = size <= _MOST_NUMBERED

        def draw(axes: Axes) -> None:
            labels = [found.labels[at] for at in order]
            cells = figures.heat_map(axes, scores, labels, far, font_size)
            axes.set_aspect("equal")
            bar = axes.inset_axes((1.03, 0.25, min(0.04, 0.14 / side), 0.5))
            name = figures.SCORE_NAMES[metric]
            axes.figure.colorbar(cells, cax=bar, label=name).outline.set_visible(False)
            for edge in np.flatnonzero(np.diff(series)) + 0.5:
                axes.axhline(edge, color="white", lw=1.2)
                axes.axvline(edge, color="white", lw=1.2)
            if numbered:
                _number_cells(axes, scores, cells.to_rgba(scores))
            _name_lines(axes, 0, 0, series, font_size)
            _name_lines(axes, 1, 0, series, font_size)
            _legend(axes, found, ax is None, "lower center", (0.5, 1))

        side = max(2.0, size * 0.33 if numbered else max(4.5, size * font_size * LINE / POINTS))
        margin = widths(found.labels, font_size).max() / POINTS + 0.45 + 0.03 * side
        return paint(draw, (side * 1.03 + margin + 0.7, side + margin + found.legend_height()))


def _words(
    store: StoreOrModel,
    words: Texts | os.PathLike[str] | None,
    groups: Groups | None,
    metric: str,
    lookup: LookupLike,
    unknown: str,
    encoding: str | None,
    memory: Memory,
) -> _Words:
    """Look up the words that are to be drawn, and score each pair."""
    check_metric(metric)
    resources = Resources.of(memory)
    budget = resources.memory
    if isinstance(words, os.PathLike):
        words = read_words(words, encoding=encoding)
    if words is None and groups is None:
        raise InputError("give the words to draw, or groups= (--groups) that list them")
    if isinstance(groups, dict) and all(isinstance(some, list | tuple) for some in groups.values()):
        entries = [(word, group) for group, some in groups.items() for word in some]
        groups = pd.DataFrame(entries, columns=["word", "group"])
    by_place = isinstance(groups, list | tuple | np.ndarray)
    listed = None
    if words is not None:
        listed = without_gaps(text_list(words, ordered=by_place), "words")[0]
        listed = sorted(listed) if isinstance(words, set | frozenset) else listed
    members = [] if groups is None else memberships(groups, listed or [], listed, encoding)
    texts = list(dict.fromkeys([word for word, _ in members if word] if listed is None else listed))
    if len(texts) > _MOST_WORDS:
        raise InputError(f"a picture has room for {_MOST_WORDS} words, not {len(texts):,}")
    with using_for(store, texts, resources) as opened:
        held = FIGURE_BYTES + LABEL_BYTES * len(texts) + _CELL_BYTES * len(texts) ** 2
        least = max(held, 2 * TILE_BYTES + 64 * opened.dim)
        require_memory(budget, least, f"drawing {len(texts):,} words")
        found = resolve(opened, texts, lookup, memory=budget)
        found = found.at(np.flatnonzero(accept([found], unknown, metric)[0]))
        if len(found) < 2:
            raise InputError(f"a picture needs at least 2 words with vectors, not {len(found)}")
        scores = cross_scores(found, found, metric, budget // 2)
    names = [] if groups is None else group_names(members, list(found.texts))
    distinct = list(dict.fromkeys(names))
    series = [distinct.index(name) for name in names]
    labels = [shown_label(text) for text in found.texts]
    return _Words(labels, scores, metric, series, [shown_label(name) for name in distinct])


def _marks(axes: Axes, points: Doubles, series: list[int], area: float, **more: Any) -> None:
    """Draw a mark for each word, with its group's colour and shape."""
    looks = [figures.mark(number) for number in series or [0]]
    colours = [look["color"] for look in looks]
    dots = axes.scatter(points[:, 0], points[:, 1], s=area, c=colours, lw=0, zorder=3, **more)
    shapes = [MarkerStyle(look["marker"]) for look in looks]
    dots.set_paths([shape.get_path().transformed(shape.get_transform()) for shape in shapes])


def _colour(texts: Any, series: list[int]) -> None:
    """Colour labels by group, darker than the marks so that the pale colours can be read."""
    for text, number in zip(texts, series, strict=False):
        text.set_color(tuple(0.75 * part for part in to_rgb(figures.mark(number)["color"])))


def _name_lines(axes: Axes, side: int, end: int, series: list[int], font_size: float) -> None:
    """Fit the words along the x (0) or y (1) axis, and put their groups' marks at its `end`."""
    axis = (axes.xaxis, axes.yaxis)[side]
    labels: list[Text] = axis.get_ticklabels()
    fit_lines(axes, labels, side, font_size, len(labels))
    if not series:
        return
    _colour(labels, series)
    axis.set_tick_params(pad=font_size + 2)
    places = np.column_stack([np.arange(len(series)), np.full(len(series), end)])
    shift = (font_size / 2 + 1) * (1 if end else -1)
    figure = axes.figure.figure
    if side:
        places = places[:, ::-1]
        beside = offset_copy(axes.get_yaxis_transform(), figure, x=shift, units="points")
    else:
        beside = offset_copy(axes.get_xaxis_transform(), figure, y=shift, units="points")
    _marks(axes, places, series, 0.3 * font_size**2, transform=beside, clip_on=False)


def _branches(joins: Doubles, series: list[int]) -> LineCollection:
    size = len(joins) + 1
    # Of each leaf and then of each join: its distance, its line, and its colour.
    heights = [0.0] * size
    lines = np.argsort(leaves_list(joins)).tolist()
    colours = [figures.mark(number)["color"] for number in series] or [_PLAIN] * size
    segments = []
    children = joins[:, :2].astype(int)
    for pair, height in zip(children, joins[:, 2], strict=True):
        middle = sum(lines[at] for at in pair) / 2
        segments += [
            [(heights[at], lines[at]), (height, lines[at]), (height, middle)] for at in pair
        ]
        heights.append(height)
        lines.append(middle)
        colours.append(colours[pair[0]] if colours[pair[0]] == colours[pair[1]] else _PLAIN)
    return LineCollection(segments, colors=[colours[at] for at in children.flat], linewidths=0.9)


def _number_cells(axes: Axes, scores: Doubles, colours: Any) -> None:
    size = len(scores)
    largest = np.abs(scores[np.triu_indices(size, 1)]).max()
    form = ".2f" if largest < 10 else ".1f" if largest < 100 else ".3g"
    lines = []
    for (row, column), score in np.ndenumerate(scores):
        if row != column:
            ink = "black" if colours[row, column, 1] > 0.6 else "white"
            number = f"{score:z{form}}".replace("-", "−")
            lines.append(axes.text(column, row, number, color=ink, **CENTRED))
    # A number is about as wide as three lines of text are high.
    fit_lines(axes, lines, 0, 7.0, size * 2.7)


def _legend(
    axes: Axes, found: _Words, own_figure: bool, loc: str, anchor: tuple[float, float]
) -> None:
    """Name the groups below a figure of our own, or else where the axes have a free side."""
    if not found.groups:
        return
    figure: Any = axes.figure
    if own_figure:
        figures.legend(figure, found.groups, figure.get_figwidth(), loc="outside lower center")
    else:
        figures.legend(axes, found.groups, 0, loc=loc, bbox_to_anchor=anchor)
