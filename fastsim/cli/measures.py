"""Commands that measure a store's neighbourhoods, or how two stores or series agree."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import click

import fastsim
from fastsim.cli import options
from fastsim.cli.options import opens
from fastsim.cli.output import print_table
from fastsim.cli.words import lookup_option, lookup_options
from fastsim_store.errors import FastsimWarning, InputError

two_stores = options.combined(click.argument("a"), click.argument("b"), opens("a", "b"))
word_choice = click.option(
    "--words",
    metavar="N|FILE",
    callback=options.count_or_word_file,
    help="The shared words in the first N rows of both, or the words in FILE (one a line).",
)
computing = options.combined(options.output, options.resources, options.temp_dir)


def _asked_words(named: tuple[str, ...], words: int | list[str] | None) -> Any:
    if named and words is not None:
        raise click.UsageError("Give words as arguments or with --words, not both.")
    return list(named) or words


def _print_figures(figures: dict[str, object], style: str | None) -> None:
    print_table(list(figures), [list(figures.values())], style)


@click.command("spearman")
@click.argument("x")
@click.argument("y")
@computing
def spearman_command(x: str, y: str, style: str | None, **keywords: Any) -> None:
    """Rank-correlate two series of numbers of any length.

    X and Y are each a .npy file, or an HDF5 dataset written as FILE:/NAME.

    Example: fastsim spearman x.npy results.h5:/y --memory 64MB
    """
    with ExitStack() as files:
        value = fastsim.spearman(_open_series(x, files), _open_series(y, files), **keywords)
    _print_figures({"spearman": value}, style)


def _open_series(name: str, files: ExitStack) -> Any:
    import h5py
    import numpy as np

    path, colon, dataset = name.rpartition(":/")
    if len(path) > 1 and colon:  # a single letter is a Windows drive
        if not h5py.is_hdf5(path):
            raise InputError(f"there is no HDF5 file at {path}")
        found = files.enter_context(h5py.File(path, "r")).get(f"/{dataset}")
        if not isinstance(found, h5py.Dataset):
            raise InputError(f"{path} has no dataset /{dataset}")
        return found
    try:
        return np.lib.format.open_memmap(name, "r")  # type: ignore[no-untyped-call, unused-ignore]
    except ValueError as error:
        raise InputError(
            f"{name} is not a complete .npy file of numbers. Name an HDF5 dataset as FILE:/NAME"
        ) from error


@click.command("rank-correlation")
@two_stores
@click.argument("named", nargs=-1, metavar="WORD...")
@click.option(
    "--words", metavar="FILE", callback=options.word_file, help="Read the words, one a line."
)
@options.metric
@options.among
@lookup_options()
@computing
def rank_correlation_command(
    a: Any, b: Any, named: tuple[str, ...], words: Any, style: str | None, **keywords: Any
) -> None:
    """Correlate each WORD's two rankings of all other words.

    Example: fastsim rank-correlation glove.h5 word2vec.h5 cup bank
    """
    if not (words := _asked_words(named, words)):
        raise click.UsageError("Give some words, or a file of them with --words.")
    found = fastsim.rank_correlation(a, b, words, **keywords)
    print_table(["word", "spearman"], found.items(), style)


@click.command("rsa")
@two_stores
@click.argument("named", nargs=-1, metavar="[WORD]...")
@word_choice
@options.metric
@lookup_options()
@computing
def rsa_command(
    a: Any, b: Any, named: tuple[str, ...], words: Any, style: str | None, **keywords: Any
) -> None:
    """Correlate two stores' scores for all pairs of some words.

    Example: fastsim rsa glove.h5 word2vec.h5 --words nouns.txt
    """
    if (words := _asked_words(named, words)) is None:
        raise click.UsageError("Give some words, or choose them with --words.")
    _print_figures({"rsa": fastsim.rsa(a, b, words, **keywords)}, style)


@click.command("spaces")
@two_stores
@word_choice
@click.option("--ridge", default=1.0, show_default=True, help="The penalty of the regression.")
@click.option("--standardise", is_flag=True, help="Centre and scale both tables for Procrustes.")
@lookup_options(unknown="skip")
@computing
def spaces_command(
    a: Any, b: Any, ridge: float, standardise: bool, style: str | None, **keywords: Any
) -> None:
    """Give ridge predictability, linear CKA and Procrustes distance.

    Example: fastsim spaces glove.h5 word2vec.h5 --standardise
    """
    figures: dict[str, object] = {
        "r2_a_to_b": fastsim.predictability(a, b, ridge=ridge, **keywords)
    }
    with warnings.catch_warnings(action="ignore", category=FastsimWarning):  # said once already
        figures["r2_b_to_a"] = fastsim.predictability(b, a, ridge=ridge, **keywords)
        figures["cka"] = fastsim.cka(a, b, **keywords)
        figures["procrustes"] = fastsim.procrustes(a, b, standardise=standardise, **keywords)
    _print_figures(figures, style)


def _k(default: int) -> Callable[[options.Command], options.Command]:
    return click.option("-k", default=default, show_default=True, help="Neighbours for each word.")


def _top(what: str) -> Callable[[options.Command], options.Command]:
    kind = click.IntRange(min=0)
    return click.option("--top", type=kind, default=20, show_default=True, metavar="N", help=what)


@click.command("overlap")
@two_stores
@click.argument("named", nargs=-1, metavar="[WORD]...")
@word_choice
@_k(50)
@click.option(
    "--measure",
    type=click.Choice(["overlap", "jaccard", "rbo"]),
    default="overlap",
    show_default=True,
    help="How two lists are compared; rbo weighs the top most.",
)
@click.option(
    "--persistence", default=0.9, show_default=True, help="For rbo: a place's weight to the last."
)
@_top("Words to list under the summary.")
@options.metric
@options.among
@lookup_options()
@computing
def overlap_command(
    a: Any, b: Any, named: tuple[str, ...], words: Any, top: int, style: str | None, **keywords: Any
) -> None:
    """Show how far two stores agree on each word's neighbours.

    Summarises all the words that they share, and lists those that changed most.
    With WORDs, --csv or --json, prints one line for each word instead.

    Example: fastsim overlap 1990s.h5 2020s.h5 -k 10 --words 20000 --among 20000
    """
    found = fastsim.rank_overlap(a, b, _asked_words(named, words), **keywords)
    if not (named or style):
        quartiles = found.quantile([0.25, 0.5, 0.75]).tolist()
        summary = [int(found.count()), found.mean(), found.min(), *quartiles, found.max()]
        print_table(["words", "mean", "min", "25%", "median", "75%", "max"], [summary], None)
        click.echo("\nChanged most:")
        found = found.sort_values(kind="stable").head(top)
    print_table(["word", found.name], found.items(), style)


@click.command("drift")
@two_stores
@click.argument("named", nargs=-1, metavar="[WORD]...")
@word_choice
@click.option(
    "--method",
    type=click.Choice(["alignment", "neighbours"]),
    default="alignment",
    show_default=True,
    help="The cosine distance once A is rotated to fit B, or the share of neighbours that differ.",
)
@click.option(
    "--among",
    metavar="N|FILE",
    callback=options.count_or_word_file,
    help="Fit the rotation on, or take neighbours from, only the first N rows or FILE's words.",
)
@_k(50)
@click.option("--centre", is_flag=True, help="Take off each store's mean before aligning.")
@click.option("--unit", is_flag=True, help="Scale each vector to length 1 before aligning.")
@click.option(
    "--top",
    type=click.IntRange(min=0),
    metavar="N",
    help="Words to list. [default: 20; all with WORDs, --csv or --json]",
)
@lookup_options()
@computing
def drift_command(
    a: Any,
    b: Any,
    named: tuple[str, ...],
    words: Any,
    top: int | None,
    style: str | None,
    **keywords: Any,
) -> None:
    """List the words that moved most between two stores.

    Example: fastsim drift 1990s.h5 2020s.h5 --words 20000 --among 20000
    """
    found = fastsim.drift(a, b, _asked_words(named, words), **keywords)
    top = 20 if top is None and not (named or style) else top
    print_table(["word", "drift"], found.iloc[:top].items(), style)


@click.command("hubness")
@click.argument("store")
@opens("store")
@_k(10)
@_top("Hubs to list under the statistics.")
@click.option("--hubs", is_flag=True, help="Print all the hubs, and no statistics.")
@options.metric
@options.among
@lookup_option()
@computing
def hubness_command(store: Any, top: int, hubs: bool, style: str | None, **keywords: Any) -> None:
    """Find the words that are too many others' neighbours.

    A hub is in at least 2k lists. With --csv or --json, prints the statistics or, with --hubs,
    the hubs.

    Example: fastsim hubness glove.h5 --among 50000
    """
    from fastsim.compare.hubness import STATISTICS

    found = fastsim.hubness(store, **keywords)
    if not hubs:
        _print_figures({name: getattr(found, name) for name in STATISTICS}, style)
        if style:
            return
        click.echo(f"\nHubs: {len(found.hubs):,}")
    listed = found.hubs if hubs else found.hubs.head(top)
    print_table(list(listed), listed.itertuples(index=False), style)


@click.command("frequency-law")
@click.argument("store")
@opens("store")
@click.option("--frequencies", metavar="FILE", help="A table of words and their counts.")
@options.encoding
@click.option("--row-order", is_flag=True, help="The store's rows are in order of frequency.")
@_k(1000)
@options.metric
@options.among
@lookup_option()
@computing
def frequency_law_command(
    store: Any,
    frequencies: str | None,
    encoding: str | None,
    row_order: bool,
    style: str | None,
    **keywords: Any,
) -> None:
    """Fit neighbours' mean frequency rank as a power of a word's own.

    Example: fastsim frequency-law glove.h5 --row-order --among 20000
    """
    if row_order == (frequencies is not None):
        raise click.UsageError(
            "Give either --frequencies FILE, or --row-order if the most frequent words come first."
        )
    from fastsim.compare.count_file import read_count_file

    counts = None if frequencies is None else read_count_file(frequencies, encoding)
    law = fastsim.frequency_law(store, frequencies=counts, **keywords)
    _print_figures(
        {key: getattr(law, key) for key in ("size", "k", "exponent", "intercept")}, style
    )
