"""Where a picture goes: onto a new figure or the user's axes, and into a file."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from matplotlib.artist import setp
from matplotlib.axes import Axes

from fastsim.figures import Plot, drawn, figure_bytes, figure_format, find_fonts, styled
from fastsim_store.errors import InputTypeError
from fastsim_store.support.arguments import described
from fastsim_store.support.paths import PathLike
from fastsim_store.write.atomic import atomic_target

FIGURE_BYTES = 6_000_000  # matplotlib's objects for an empty figure, and its fonts
LABEL_BYTES = 100_000

Paint = Callable[[Callable[[Axes], None], tuple[float, float]], Axes]


@contextmanager
def canvas(ax: Axes | None, output: PathLike | None, overwrite: bool) -> Iterator[Paint]:
    """Check the target, and yield what paints a drawing. Its size in inches is for a new figure."""
    if ax is not None and not isinstance(ax, Axes):
        raise InputTypeError(f"ax must be matplotlib's Axes, not {described(ax)}")
    with ExitStack() as stack:
        if output is not None:
            kind = figure_format(output, "output")
            temporary = stack.enter_context(atomic_target(output, overwrite))

        def paint(draw: Callable[[Axes], None], size: tuple[float, float]) -> Axes:
            axes = _painted(draw, size, ax)
            if output is not None:
                temporary.write_bytes(figure_bytes(_whole_figure(axes), kind))
            return axes

        yield paint


def _painted(draw: Callable[[Axes], None], size: tuple[float, float], ax: Axes | None) -> Axes:
    axes = ax or drawn(Plot("", "", lambda figure: figure.subplots(), size)).axes[0]
    figure = _whole_figure(axes)
    with styled():
        draw(axes)
        find_fonts(ax or figure)
        # A dry run puts the labels in their places. It would work out a heat map's pixels too.
        images: Any = [image for image in axes.images if image.get_visible()]
        setp(images, visible=False)
        figure.draw_without_rendering()
        setp(images, visible=True)
    return axes


def _whole_figure(axes: Axes) -> Any:
    return axes.figure.figure  # the axes may be on a subfigure
