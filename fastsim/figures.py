"""What all figures share: their look, their text, and their files.

They are drawn without pyplot, so that the user's own figures are left alone. matplotlib is loaded
only when one is drawn.
"""

import functools
import gc
import io
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError, warn_caller
from fastsim_store.support.display import printable, quoted
from fastsim_store.support.paths import PathLike, as_path

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, FigureBase
    from matplotlib.image import AxesImage
    from matplotlib.legend import Legend

IMAGE_FORMATS = ("pdf", "svg", "png")
FONT_SIZE = 8.5
SCORE_NAMES = {
    "cosine": "cosine similarity",
    "correlation": "correlation",
    "dot": "dot product",
    "euclidean": "Euclidean distance",
}

# Okabe and Ito's palette, which stays distinct for the colour-blind, and three more.
_COLOURS = [
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00"),
    *("#56B4E9", "#000000", "#882255", "#999933", "#777777"),
]
_MARKERS = "osD^vPX"
_FILES: dict[Any, Any] = {
    "svg.fonttype": "none",  # text, not outlines
    "pdf.fonttype": 42,  # which journals accept
    "svg.hashsalt": "fastsim",
}
_STYLE: dict[Any, Any] = {
    "font.size": FONT_SIZE,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#555555",
    "axes.linewidth": 0.7,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "text.parse_math": False,  # a word between dollar signs is no formula
    "axes.formatter.use_mathtext": False,
}
_UNDATED: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_DPI = 200
_MOST_PIXELS = 5000  # along a side
_MOST_WELL_ORDERED = 500  # words; the time grows with their cube


@dataclass(frozen=True)
class Plot:
    name: str  # a file stem
    caption: str
    draw: Callable[["Figure"], object]  # called with an empty figure, only when it is shown
    size: tuple[float, float] = (7.0, 3.5)  # inches


def figure_format(path: PathLike, name: str = "path") -> str:
    """Tell a figure's format from the ending of its path."""
    if (kind := as_path(path, name).suffix.lower()[1:]) not in IMAGE_FORMATS:
        raise InputError(f"the figure's {name} must end in .pdf, .svg or .png, not {path}")
    return kind


@contextmanager
def styled() -> Iterator[None]:
    """Give whatever is drawn inside the look of fastsim's figures."""
    import matplotlib.style
    from cycler import cycler

    style = _STYLE | {"axes.prop_cycle": cycler(color=_COLOURS)}
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def drawn(plot: Plot) -> "Figure":
    """Draw a plot on a new figure, whose own `savefig` keeps text as text."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import FuncFormatter, LogFormatterSciNotation

    with styled():
        figure = Figure(plot.size, layout="constrained")
        plot.draw(figure)
        for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
            # The usual labels of a logarithmic axis are formulas.
            if isinstance(axis.get_major_formatter(), LogFormatterSciNotation):
                axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
                axis.set_minor_formatter("")
        find_fonts(figure)
    vars(figure)["savefig"] = functools.partial(_save_with_text, figure)
    vars(figure)["_repr_png_"] = functools.partial(figure_bytes, figure, "png", 110)  # notebooks
    return figure


def image(plot: Plot, format: str) -> bytes:
    content = figure_bytes(drawn(plot), format)
    gc.collect()  # a figure is a web of cycles, and reports draw many
    return content


def figure_bytes(figure: "Figure", format: str, dpi: float = _DPI) -> bytes:
    file = io.BytesIO()
    dpi = min(dpi, _MOST_PIXELS / max(figure.get_size_inches()))
    with styled():
        # An SVG leaves its text to the viewer, which has fonts of its own.
        if format != "svg" and (lacking := find_fonts(figure)):
            warn_caller(
                f"no font that matplotlib knows has {quoted(''.join(sorted(lacking)))}, so the "
                f"{format.upper()} shows boxes for them. Save as .svg, or install such a font"
            )
        _save_with_text(figure, file, format=format, dpi=dpi, metadata=_UNDATED.get(format))
    return file.getvalue()


def _save_with_text(figure: "Figure", *arguments: Any, **options: Any) -> None:
    import matplotlib

    with matplotlib.rc_context(_FILES):
        type(figure).savefig(figure, *arguments, **options)


def find_fonts(drawing: "Axes | Figure") -> set[str]:
    """Give texts in other scripts the installed fonts that have them. Return what none has."""
    from matplotlib.text import Text

    lacking = set()
    for text in drawing.findobj(Text):
        if not text.get_text().isascii():
            fonts = {letter: _font_with(letter) for letter in text.get_text() if letter > "~"}
            lacking |= {letter for letter, font in fonts.items() if font is None}
            families = [*text.get_fontfamily(), *filter(None, fonts.values())]
            text.set_fontfamily(list(dict.fromkeys(families)))
    return lacking


@functools.cache
def _font_with(letter: str) -> str | None:
    from matplotlib.font_manager import fontManager, get_font

    upright = [
        font
        for font in fontManager.ttflist
        if (font.style, font.weight) == ("normal", 400) and not font.name.startswith("Last Resort")
    ]
    upright.sort(key=lambda font: (font.name != "DejaVu Sans", "Sans" not in font.name, font.name))
    for font in upright:
        # A font may have been removed since matplotlib listed it.
        with suppress(OSError, RuntimeError):
            if get_font(font.fname).get_char_index(ord(letter)):
                return font.name
    return None


def mark(series: int, filled: bool = True) -> dict[str, Any]:
    """The look of a series' points, whose shapes tell them apart in grey too."""
    colour = _COLOURS[series % len(_COLOURS)]
    marker = _MARKERS[series % len(_MARKERS)]
    face = colour if filled else "white"
    return {"ls": "", "marker": marker, "ms": 4, "color": colour, "markerfacecolor": face}


def legend(
    owner: "Axes | FigureBase", names: Sequence[str], width: float, **place: Any
) -> "Legend":
    """Name each series' mark, in as many columns as fit `width` inches."""
    from matplotlib.lines import Line2D

    marks = [Line2D([], [], **mark(series)) for series in range(len(names))]
    labels = list(map(printable, names))
    fitting = max(1, min(5, int(14 * width) // (8 + max(map(len, labels)))))
    columns = math.ceil(len(labels) / math.ceil(len(labels) / fitting))
    # Named afterwards, since matplotlib leaves out a label that starts with "_".
    key = owner.legend(marks, ["-"] * len(marks), ncols=columns, **place)
    for text, label in zip(key.get_texts(), labels, strict=True):
        text.set_text(label)
    return key


def clusters(distances: NDArray[np.float64]) -> NDArray[np.float64]:
    """Cluster a square matrix by average linkage, with like leaves side by side."""
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    ordered = len(distances) <= _MOST_WELL_ORDERED
    condensed = squareform(distances, checks=False)
    return np.asarray(linkage(condensed, "average", optimal_ordering=ordered))


def cluster_order(values: NDArray[np.float64], far: bool) -> NDArray[np.intp]:
    """Order the lines of a matrix of similarities, or of distances if `far`. NaN is furthest."""
    from scipy.cluster.hierarchy import leaves_list

    gaps = values * (1 if far else -1)
    np.fill_diagonal(gaps, np.nan)
    gaps -= np.nanmin(gaps)
    return np.asarray(leaves_list(clusters(np.nan_to_num(gaps, nan=np.nanmax(gaps), copy=False))))


def heat_map(
    axes: "Axes", values: NDArray[np.float64], labels: Sequence[str], far: bool, font_size: float
) -> "AxesImage":
    """Draw the scores among words, with near pairs bright whichever way the numbers run."""
    from matplotlib.image import PcolorImage

    # The diagonal would take up most of the scale.
    shown = np.where(np.eye(len(values), dtype=bool), np.nan, values)
    colours = "viridis_r" if far else "viridis"
    edges = np.arange(len(values) + 1) - 0.5
    ends = edges[0], edges[-1]
    # imshow would resample in floats, with ten times the memory for each pixel.
    cells = PcolorImage(axes, edges, edges, shown, cmap=colours, extent=(*ends, *ends))
    axes.add_image(cells)
    axes.set_xticks(range(len(labels)), labels, rotation=90, fontsize=font_size)
    axes.set_yticks(range(len(labels)), labels, fontsize=font_size)
    axes.set(xlabel="word", ylabel="word", xlim=ends, ylim=ends[::-1])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return cells
