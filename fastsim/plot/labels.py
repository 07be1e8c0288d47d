"""Labels that do not overlap, at whatever size their axes are drawn."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.text import Annotation, Text
from scipy.spatial import KDTree
from wcwidth import wcswidth

from fastsim.kernels.exact import Doubles
from fastsim_store.support.display import printable

# Lengths are in points. A box is its left, bottom, right and top.
POINTS = 72  # in an inch
LINE = 1.25  # the room that a line of text needs, in font sizes
CENTRED: dict[str, Any] = {"ha": "center", "va": "center", "in_layout": False, "zorder": 4}

_LONGEST = 60  # characters
_LETTER = 0.6  # the width of a usual letter, in font sizes
_DOT = 2.5  # the radius of a point's mark
_MARGIN = np.array([1.2, 0.3])  # around a label
_GAPS = np.array([0, 2, 5, 8, 12, 16, 21, 27, 34, 42, 52, 65, 80, 100, 130, 170, 230]) + _DOT + 0.3
_ADJACENT = 6.0  # a label that is further from its point is joined to it by a line
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_ROUNDS = 2
_MOST_TURNS = 60  # labels times orders
_SHRINK = 0.85
_SMALLEST = 1.0  # matplotlib's least font size


def shown_label(text: str) -> str:
    label = printable(text)
    return label if len(label) <= _LONGEST else label[: _LONGEST - 1] + "…"


def widths(labels: Sequence[str], font_size: float) -> Doubles:
    """Estimate the labels' widths, to choose the size of a figure before there is one."""
    return np.array([wcswidth(label) * _LETTER * font_size for label in labels])


class _Fitter(Artist):
    """Is drawn before the rest of its axes, and refits their labels if the room has changed."""

    zorder = -np.inf

    def __init__(self, fit: Callable[[Doubles, Any], None]) -> None:
        super().__init__()
        self.set_in_layout(False)
        self._fit = fit
        self._fitted: list[float] = []

    def draw(self, renderer: Any) -> None:
        axes: Any = self.axes
        room = axes.bbox.size * POINTS / axes.figure.dpi
        if (state := [*room.round(1), *axes.viewLim.bounds, axes.figure.dpi]) != self._fitted:
            self._fitted = state
            self._fit(room, renderer)


def fit_lines(
    axes: Axes, labels: Sequence[Text], side: int, font_size: float, lines: float
) -> None:
    """Keep labels small enough for so many lines to fit the axes' width (0) or height (1)."""

    def fit(room: Doubles, renderer: Any) -> None:
        for label in labels:
            label.set_fontsize(max(_SMALLEST, min(font_size, room[side] / lines / LINE)))

    axes.add_artist(_Fitter(fit))


def label_points(
    axes: Axes,
    points: Doubles,
    labels: Sequence[str],
    font_size: float,
    others: Doubles | None = None,
) -> list[Annotation]:
    """Name points. A label covers no other label or named point, and few of the `others`."""
    texts = [
        axes.annotate(label, point, (0, 0), textcoords="offset points", size=font_size, **CENTRED)
        for label, point in zip(labels, points, strict=True)
    ]
    leaders = LineCollection([], colors="#888888", linewidths=0.4, zorder=1, in_layout=False)
    axes.add_collection(leaders, autolim=False)

    def fit(room: Doubles, renderer: Any) -> None:
        to_room = axes.transData - axes.transAxes
        spots = to_room.transform(points) * room
        seen = np.flatnonzero(((spots >= 0) & (spots <= room)).all(axis=1))  # after a zoom
        rest = to_room.transform(points[:0] if others is None else others) * room
        shown = [texts[at] for at in seen]
        boxes = _fitting_boxes(shown, spots[seen], rest, room, font_size, renderer)
        for at, box in zip(seen, boxes, strict=True):
            texts[at].xyann = tuple((box[:2] + box[2:]) / 2 - spots[at])
        lines = np.stack([spots[seen], _nearest(spots[seen], boxes)], axis=1)
        far = np.linalg.norm(lines[:, 0] - lines[:, 1], axis=1) > _ADJACENT
        leaders.set_segments([to_room.inverted().transform(line / room) for line in lines[far]])

    axes.add_artist(_Fitter(fit))
    return texts


def _fitting_boxes(
    texts: list[Annotation],
    spots: Doubles,
    others: Doubles,
    room: Doubles,
    font_size: float,
    renderer: Any,
) -> Doubles:
    """Find the texts' boxes, at the largest size up to `font_size` at which all have room."""
    while True:
        sizes = np.empty((len(texts), 2))
        for at, text in enumerate(texts):
            text.set_fontsize(font_size)
            sizes[at] = text.get_window_extent(renderer).size / renderer.points_to_pixels(1)
        # The viewer of an SVG may set the glyphs a little wider.
        boxes = _boxes(spots, sizes * 1.04 / 2 + _MARGIN, others, room)
        if boxes is not None:
            return boxes
        if (font_size := font_size * _SHRINK) < _SMALLEST:
            return np.hstack([spots, spots])


def _boxes(spots: Doubles, halves: Doubles, others: Doubles, room: Doubles) -> Doubles | None:
    """Give each label its best place in turn. None if some label has no place.

    The most crowded choose first. If few labels get in each other's way, other orders are tried.
    """
    crowds = KDTree(spots).query_ball_point(spots, 25, return_length=True)
    order = np.argsort(-crowds, kind="stable")
    random = np.random.default_rng(0)
    best = None
    least = np.inf
    for _ in range(max(1, _MOST_TURNS // max(1, len(spots)))):
        boxes = np.hstack([spots, spots])
        costs = np.zeros(len(spots))
        for at in np.tile(order, _ROUNDS):
            rest = np.arange(len(spots)) != at
            boxes[at], costs[at] = _best_box(
                spots[at], halves[at], spots[rest], boxes[rest], others, room
            )
            if costs[at] == np.inf:
                break
        if costs.sum() < least:
            least = costs.sum()
            best = boxes
        if (costs <= _ADJACENT).all():
            break
        order = random.permutation(order)
    return best


def _best_box(
    spot: Doubles, half: Doubles, spots: Doubles, boxes: Doubles, others: Doubles, room: Doubles
) -> tuple[Doubles, float]:
    """Find a label's box and its cost. Rings of places are tried until none could be better."""
    best = np.tile(spot, 2)
    least = np.inf
    taken = np.vstack([boxes, np.hstack([spots - _DOT, spots + _DOT])])
    ends = _nearest(spots, boxes)
    led = np.linalg.norm(ends - spots, axis=1) > _ADJACENT
    for gap in _GAPS:
        if gap >= least:
            break
        centres = spot + gap * _DIRECTIONS + half * np.clip(2 * _DIRECTIONS, -1, 1)
        tried = np.hstack([centres - half, centres + half])
        inside = (tried[:, :2] >= 0).all(axis=1) & (tried[:, 2:] <= room).all(axis=1)
        free = inside & ~_meet(tried, taken).any(axis=1)
        if not len(tried := tried[free]):
            continue
        costs = gap + np.abs(_DIRECTIONS[free].prod(axis=1)) + 0.2 * (1 - _DIRECTIONS[free, 0])
        costs += 20 * _cross(spots[led], ends[led], tried).sum(axis=0)
        costs += 15 * _meet(tried, np.hstack([others - 2, others + 2])).sum(axis=1)
        # A label that touches another point may be taken for that one's.
        touched = _meet(tried, np.hstack([spots - 2 * _DOT, spots + 2 * _DOT])).sum(axis=1)
        costs += 12 * touched
        if gap > _ADJACENT:
            costs += 30 * _cross(spot, _nearest(spot, tried), taken).sum(axis=1)
        if costs.min() < least:
            least = costs.min()
            best = tried[costs.argmin()]
    return best, least


def _meet(some: Doubles, others: Doubles) -> Any:
    """Tell for each of some boxes which of the others it overlaps."""
    left, bottom, right, top = some.T[:, :, None]
    across = (left < others[:, 2]) & (right > others[:, 0])
    return across & (bottom < others[:, 3]) & (top > others[:, 1])


def _nearest(spots: Doubles, boxes: Doubles) -> Doubles:
    return np.clip(spots, boxes[:, :2], boxes[:, 2:])


def _cross(starts: Doubles, ends: Doubles, boxes: Doubles) -> Any:
    """Tell for each line which of the boxes it runs through."""
    steps = (ends - starts)[:, None] + 1e-9
    low = (boxes[:, :2] - starts[..., None, :]) / steps
    high = (boxes[:, 2:] - starts[..., None, :]) / steps
    enters = np.minimum(low, high).max(axis=2).clip(min=0)
    return enters < np.maximum(low, high).min(axis=2).clip(max=1)
