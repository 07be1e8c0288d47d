"""Commands that search one store."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import click

import fastsim
from fastsim.cli import options
from fastsim.cli.options import opens
from fastsim.cli.output import print_table
from fastsim.cli.words import lookup_options
from fastsim_store.errors import InputError, import_extra

_RULES = ["3cosadd", "3cosmul", "euclidean", "pairdirection", "only-b", "ignore-a", "add-opposite"]


def _words(metavar: str, lines: str) -> Callable[[Any], Any]:
    return options.combined(
        click.argument("store"),
        click.argument("words", nargs=-1, metavar=metavar),
        click.option("--from", "source", metavar="FILE", help=f"Read more from FILE: {lines}."),
    )


def _k(default: int, meaning: str) -> Callable[[Any], Any]:
    return click.option("-k", type=int, default=default, show_default=True, help=meaning)


_queries = _words("WORD...", "one word a line")
_pairs = _words("WORD1 WORD2...", "a pair a line, with tabs, commas or spaces between")
_variants = click.option(
    "--exclude-variants", is_flag=True, help="Also leave out the words' other cases (King, KING)."
)
_common = options.combined(lookup_options(), options.output, options.resources)


def _grouped(words: Sequence[str], source: str | None, size: int) -> list[Sequence[str]]:
    from fastsim_store.text.word_lists import read_groups

    if len(words) % size:
        raise click.UsageError(f"Give the words in groups of {size}; there are {len(words)}.")
    groups = [words[start : start + size] for start in range(0, len(words), size)]
    groups += read_groups(source, size) if source else []
    if not groups:
        raise click.UsageError("Give some words, or a file of them with --from.")
    return groups


def _singles(words: Sequence[str], source: str | None) -> list[str]:
    return [word for (word,) in _grouped(words, source, 1)]


def _print_found(found: "fastsim.Neighbours", style: str | None) -> None:
    from fastsim.search.results import columns_of, records

    print_table(columns_of(found), records(found), style)


def _print_pairs(
    pairs: list[Sequence[str]], name: str, values: Sequence[object] | Any, style: str | None
) -> None:
    lines = [(*pair, value) for pair, value in zip(pairs, values, strict=True)]
    print_table(["word1", "word2", name], lines, style)


@click.command("neighbours")
@_queries
@_k(10, "Neighbours for each word.")
@options.metric
@options.among
@click.option("--exclude", multiple=True, metavar="WORD", help="Leave WORD out; repeatable.")
@click.option(
    "--exclude-from", metavar="FILE", callback=options.word_file, help="Leave out FILE's words."
)
@_variants
@click.option(
    "--correction",
    type=click.Choice(["csls", "dinu"]),
    help="Discount hubs. Compares all candidates with each other first.",
)
@click.option(
    "--source",
    "origin",
    metavar="STORE",
    help="Look the words up in this store, which is aligned with the first.",
)
@click.option(
    "--source-among",
    metavar="N|FILE",
    callback=options.count_or_word_file,
    help="The source's words against which CSLS measures hubness. [default: all]",
)
@_common
@options.temp_dir
@opens("store", "origin")
def neighbours_command(
    store: "fastsim.Store",
    words: Sequence[str],
    source: str | None,
    style: str | None,
    **keywords: Any,
) -> None:
    """List the nearest words to each WORD.

    Example: fastsim neighbours glove.h5 king paris -k 5
    """
    keywords["exclude"] = [*keywords["exclude"], *(keywords.pop("exclude_from") or [])] or None
    keywords["source"] = keywords.pop("origin")
    _print_found(fastsim.neighbours(store, _singles(words, source), **keywords), style)


@click.command("analogy")
@_words("A A* B...", "a question a line, with tabs, commas or spaces between")
@_k(1, "Answers to each question.")
@click.option(
    "--rule",
    type=click.Choice(_RULES),
    default="3cosadd",
    show_default=True,
    help="How answers are scored.",
)
@click.option("--epsilon", default=0.001, show_default=True, help="For 3cosmul; gensim uses 1e-6.")
@options.among
@_variants
@_common
@opens("store")
def analogy_command(
    store: "fastsim.Store",
    words: Sequence[str],
    source: str | None,
    style: str | None,
    **keywords: Any,
) -> None:
    """Answer: A is to A* as B is to which word?

    Example: fastsim analogy glove.h5 man king woman
    """
    _print_found(fastsim.analogy(store, _grouped(words, source, 3), **keywords), style)


@click.command("similarity")
@_pairs
@options.metric
@_common
@opens("store")
def similarity_command(
    store: "fastsim.Store",
    words: Sequence[str],
    source: str | None,
    style: str | None,
    **keywords: Any,
) -> None:
    """Score pairs of words.

    Example: fastsim similarity glove.h5 cup mug cup car
    """
    pairs = _grouped(words, source, 2)
    _print_pairs(pairs, "score", fastsim.similarity(store, pairs, **keywords), style)


@click.command("rank")
@_pairs
@options.metric
@options.among
@_common
@opens("store")
def rank_command(
    store: "fastsim.Store",
    words: Sequence[str],
    source: str | None,
    style: str | None,
    **keywords: Any,
) -> None:
    """Give WORD2's place among all of WORD1's neighbours.

    Example: fastsim rank glove.h5 cup mug mug cup
    """
    pairs = _grouped(words, source, 2)
    ranks = fastsim.rank(store, pairs, **keywords).tolist()
    _print_pairs(pairs, "rank", [None if math.isnan(rank) else int(rank) for rank in ranks], style)


@click.command("within")
@_queries
@click.option(
    "-t", "--threshold", type=float, required=True, help="List all words at least this near."
)
@click.option("--upper", type=float, help="List the scores from the threshold up to this instead.")
@options.metric
@options.among
@_common
@opens("store")
def within_command(
    store: "fastsim.Store",
    words: Sequence[str],
    source: str | None,
    style: str | None,
    **keywords: Any,
) -> None:
    """List all words past a threshold, or inside a band.

    Example: fastsim within glove.h5 cup --threshold 0.1 --upper 0.2 --among nouns.txt
    """
    from fastsim.words.unknown import shown_keys

    found = fastsim.within(store, _singles(words, source), **keywords)
    columns: dict[str, Any] = dict(found.items())
    if "keys" in columns:
        columns["keys"] = map(shown_keys, columns["keys"])
    print_table(list(columns), zip(*columns.values(), strict=True), style)


@click.command("graph")
@click.argument("store")
@click.argument("target")
@_k(10, "Neighbours for each word.")
@options.metric
@options.among
@click.option(
    "--scheduler", metavar="ADDRESS", help="Use a Dask cluster whose workers can read STORE."
)
@options.overwrite
@options.resources
@opens("store")
def graph_command(
    store: "fastsim.Store", target: str, scheduler: str | None, **keywords: Any
) -> None:
    """Write every word's neighbours to an HDF5 file.

    If it is interrupted, the same command resumes it.

    Example: fastsim graph glove.h5 glove-10nn.h5 -k 10
    """
    with ExitStack() as stack:
        if scheduler:
            distributed = import_extra("distributed", "dask", "--scheduler")
            try:
                client = stack.enter_context(distributed.Client(scheduler))
            except ValueError as error:
                raise InputError(f"--scheduler {scheduler} is no address: {error}") from error
            keywords["executor"] = client.get_executor(pure=False)
        graph = fastsim.knn_graph(store, target, **keywords)
    click.echo(f"Wrote {graph.k} neighbours for each of {len(graph):,} words to {target}")
