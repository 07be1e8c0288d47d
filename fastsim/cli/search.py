"""Commands that search one store."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import click

import fastsim
from fastsim.cli import options
from fastsim.cli.options import opens
from fastsim.cli.output import print_pieces, print_table
from fastsim.cli.words import lookup_options
from fastsim.tables import Records
from fastsim_store.errors import InputError, import_extra

_RULES = ["3cosadd", "3cosmul", "euclidean", "pairdirection", "only-b", "ignore-a", "add-opposite"]
_LINE_BYTES = 1000  # of a result, on its way to being printed
_QUERIES_AT_ONCE = 4096


def _words(metavar: str, lines: str) -> Callable[[Any], Any]:
    return options.combined(
        click.argument("store"),
        click.argument("words", nargs=-1, metavar=metavar),
        click.option("--from", "file", metavar="FILE", help=f"Read more from FILE: {lines}."),
    )


def _k(default: int, meaning: str) -> Callable[[Any], Any]:
    return click.option("-k", type=int, default=default, show_default=True, help=meaning)


_queries = _words("WORD...", "one word a line")
_pairs = _words("WORD1 WORD2...", "a pair a line, with tabs, commas or spaces between")
_variants = click.option(
    "--exclude-variants", is_flag=True, help="Also leave out the words' other cases (King, KING)."
)
_vectors = click.option(
    "--queries", metavar="FILE", help="Search for every row of this store or file of vectors."
)
_source = click.option(
    "--source",
    metavar="STORE",
    help="Look the queries up in this store, which is aligned with the first.",
)
_common = options.combined(lookup_options(), options.output, options.resources)


def _grouped(words: Sequence[str], file: str | None, size: int) -> list[Sequence[str]]:
    from fastsim_store.text.word_lists import read_groups

    if len(words) % size:
        raise click.UsageError(f"Give the words in groups of {size}; there are {len(words)}.")
    groups = [words[start : start + size] for start in range(0, len(words), size)]
    groups += read_groups(file, size) if file else []
    if not groups:
        raise click.UsageError("Give some words, or a file of them with --from.")
    return groups


def _batches(
    store: "fastsim.Store",
    words: Sequence[str],
    file: str | None,
    lines: int,
    keywords: dict[str, Any],
) -> Iterator[Any]:
    """Yield the words or, for --queries, so many rows at a time as leave room for their `lines`.

    `keywords` becomes those of the search.
    """
    from fastsim.search.inputs import StoredQueries, refuse_file_name

    if (path := keywords.pop("queries")) is None:
        for word in words:
            refuse_file_name(keywords["source"] or store, word)
        yield [word for (word,) in _grouped(words, file, 1)]
        return
    if words or file or keywords["source"]:
        raise click.UsageError("--queries takes the place of words, --from and --source.")
    from fastsim.search.vector_files import as_store
    from fastsim_store.support.resources import Resources
    from fastsim_store.support.threads import by_bytes

    resources = Resources.of(*map(keywords.get, ["memory", "threads", "progress", "temp_dir"]))
    keywords["progress"] = False
    keep = click.get_current_context().with_resource
    rows = keep(as_store(path, "--queries", resources))
    advance = keep(resources.progress_bar("Searching", len(rows), "queries"))
    first = 0
    for keys in by_bytes(rows, resources.memory // 2, lines * _LINE_BYTES, _QUERIES_AT_ONCE):
        yield StoredQueries(rows, first, keys)
        first += len(keys)
        advance(len(keys))


def _table_of(found: "fastsim.Neighbours") -> tuple[Sequence[str], Records]:
    from fastsim.search.results import columns_of, records

    return columns_of(found), records(found)


def _print_pairs(
    pairs: list[Sequence[str]], name: str, values: Sequence[object] | Any, style: str | None
) -> None:
    lines = [(*pair, value) for pair, value in zip(pairs, values, strict=True)]
    print_table(["word1", "word2", name], lines, style)


@click.command("neighbours")
@_queries
@_vectors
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
@_source
@click.option(
    "--source-among",
    metavar="N|FILE",
    callback=options.count_or_word_file,
    help="The source's words against which CSLS measures hubness. [default: all]",
)
@_common
@options.temp_dir
@opens("store", "source")
def neighbours_command(
    store: "fastsim.Store",
    words: Sequence[str],
    file: str | None,
    style: str | None,
    **keywords: Any,
) -> None:
    """List the nearest words to each WORD.

    Example: fastsim neighbours glove.h5 king paris -k 5
    """
    keywords["exclude"] = [*keywords["exclude"], *(keywords.pop("exclude_from") or [])] or None
    batches = _batches(store, words, file, max(1, min(keywords["k"], len(store))), keywords)
    print_pieces((_table_of(fastsim.neighbours(store, b, **keywords)) for b in batches), style)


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
    file: str | None,
    style: str | None,
    **keywords: Any,
) -> None:
    """Answer: A is to A* as B is to which word?

    Example: fastsim analogy glove.h5 man king woman
    """
    print_table(*_table_of(fastsim.analogy(store, _grouped(words, file, 3), **keywords)), style)


@click.command("similarity")
@_pairs
@options.metric
@_common
@options.model_options
@opens("store")
def similarity_command(
    store: "fastsim.Store",
    words: Sequence[str],
    file: str | None,
    style: str | None,
    **keywords: Any,
) -> None:
    """Score pairs of words.

    STORE may be a sentence model: a folder or an hf:// address.

    Example: fastsim similarity glove.h5 cup mug cup car
    """
    pairs = _grouped(words, file, 2)
    _print_pairs(pairs, "score", fastsim.similarity(store, pairs, **keywords), style)


@click.command("rank")
@_pairs
@options.metric
@options.among
@_source
@_common
@opens("store", "source")
def rank_command(
    store: "fastsim.Store",
    words: Sequence[str],
    file: str | None,
    style: str | None,
    **keywords: Any,
) -> None:
    """Give WORD2's place among all of WORD1's neighbours.

    Example: fastsim rank glove.h5 cup mug mug cup
    """
    pairs = _grouped(words, file, 2)
    ranks = fastsim.rank(store, pairs, **keywords).tolist()
    _print_pairs(pairs, "rank", [None if math.isnan(rank) else int(rank) for rank in ranks], style)


@click.command("within")
@_queries
@_vectors
@click.option(
    "-t", "--threshold", type=float, required=True, help="List all words at least this near."
)
@click.option("--upper", type=float, help="List the scores from the threshold up to this instead.")
@options.metric
@options.among
@_source
@_common
@options.temp_dir
@opens("store", "source")
def within_command(
    store: "fastsim.Store",
    words: Sequence[str],
    file: str | None,
    style: str | None,
    **keywords: Any,
) -> None:
    """List all words past a threshold, or inside a band.

    Example: fastsim within glove.h5 cup --threshold 0.1 --upper 0.2 --among nouns.txt
    """
    from fastsim.words.unknown import shown_keys

    def table(queries: Any) -> tuple[Sequence[str], Records]:
        columns: dict[str, Any] = dict(fastsim.within(store, queries, **keywords).items())
        if "keys" in columns:
            columns["keys"] = map(shown_keys, columns["keys"])
        return list(columns), zip(*columns.values(), strict=True)

    print_pieces(map(table, _batches(store, words, file, 10, keywords)), style)


@click.command("graph")
@click.argument("store")
@click.argument("target")
@_vectors
@_k(10, "Neighbours for each word.")
@options.metric
@options.among
@click.option(
    "--scheduler", metavar="ADDRESS", help="Use a Dask cluster whose workers can read STORE."
)
@options.overwrite
@options.resources
@options.temp_dir
@opens("store")
def graph_command(
    store: "fastsim.Store", target: str, scheduler: str | None, **keywords: Any
) -> None:
    """Write every word's or query's neighbours to an HDF5 file.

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
    lines = f"{len(graph):,} {'queries' if graph.has_queries else 'words'}"
    click.echo(f"Wrote {graph.k} neighbours for each of {lines} to {target}")
