"""Commands that draw: a map, a tree or a matrix of words, and ratings against similarities."""

from collections.abc import Callable, Sequence
from typing import Any

import click

import fastsim
from fastsim.cli import options
from fastsim.cli.options import opens
from fastsim.cli.words import lookup_options

_target = click.option(
    "-o", "--output", metavar="FILE", required=True, help="Write .svg, .pdf or .png."
)
_memory = click.option("--memory", metavar="SIZE", help="Memory budget, such as 64MB.")
_of_words = options.combined(
    click.argument("store"),
    click.argument("words", nargs=-1, metavar="WORD..."),
    click.option("--from", "source", metavar="FILE", help="Read more words from FILE, one a line."),
    click.option(
        "--groups",
        metavar="FILE",
        help="Colour by a table of words and their categories. With no WORD, draw all of those.",
    ),
    _target,
    options.metric,
    lookup_options("flexible"),
    options.encoding,
    options.overwrite,
    _memory,
    options.model_options,
    opens("store"),
)


@click.group("plot")
def plot_command() -> None:
    """Draw words, or ratings against similarities.

    Example: fastsim plot map glove.h5 cat dog horse apple pear plum -o map.svg
    """


@plot_command.command("map")
@_of_words
def map_command(**keywords: Any) -> None:
    """Draw words in a plane, by multidimensional scaling.

    Example: fastsim plot map glove.h5 --groups categories.csv -o map.svg
    """
    _draw_words(fastsim.plot.map, **keywords)


@plot_command.command("tree")
@_of_words
def tree_command(**keywords: Any) -> None:
    """Draw words as a dendrogram.

    Example: fastsim plot tree glove.h5 cat dog horse apple pear plum -o tree.pdf
    """
    _draw_words(fastsim.plot.tree, **keywords)


@plot_command.command("matrix")
@_of_words
def matrix_command(**keywords: Any) -> None:
    """Draw the scores of all pairs of words as an ordered heat map.

    Example: fastsim plot matrix glove.h5 --from words.txt -o matrix.png
    """
    _draw_words(fastsim.plot.matrix, **keywords)


@plot_command.command("scatter")
@click.argument("store")
@click.argument("ratings")
@_target
@click.option(
    "--misses", type=int, metavar="N", help="How many of the worst to name. [default: 3 to 10]"
)
@click.option("--distances", is_flag=True, help="The ratings are distances.")
@options.metric
@lookup_options("flexible", "skip")
@click.option("--columns", metavar="WORD1,WORD2,RATING", help="Those of a long table.")
@click.option("--sheet", metavar="NAME", help="Which sheet, if a workbook has several tables.")
@options.encoding
@options.missing
@options.overwrite
@_memory
@options.model_options
@opens("store")
def scatter_command(**keywords: Any) -> None:
    """Draw ratings against similarities, and name the worst misses.

    RATINGS is a public data set, a table of two words and a rating, or a labelled square matrix.

    Example: fastsim plot scatter glove.h5 simlex999 -o simlex.svg
    """
    _draw(fastsim.plot.scatter, **keywords)


def _draw_words(
    plot: Callable[..., Any], words: Sequence[str], source: str | None, **keywords: Any
) -> None:
    if not (words or source or keywords["groups"]):
        raise click.UsageError("Give some words, or a file of them with --from or --groups.")
    listed = [*words, *(options.read_words(source) if source else [])]
    _draw(plot, words=listed if words or source else None, **keywords)


def _draw(plot: Callable[..., Any], **keywords: Any) -> None:
    title = plot(**keywords).get_title()
    click.echo(". ".join(filter(None, [f"Wrote {keywords['output']}", title])))
