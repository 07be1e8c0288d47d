"""Commands that find close pairs and duplicates, and that check an approximate index."""

from typing import Any

import click

import fastsim
from fastsim.cli import options
from fastsim.cli.options import opens
from fastsim.cli.output import print_pieces

_listing = options.combined(
    click.argument("store"),
    click.option(
        "-t",
        "--threshold",
        type=float,
        required=True,
        help="The least score, or the greatest Euclidean distance.",
    ),
    options.metric,
    click.option(
        "-o", "--output", metavar="FILE", help="Stream the table to a .csv, .tsv or .parquet file."
    ),
    options.overwrite,
    options.output,
    options.resources,
)
_origins = options.combined(
    click.option("--store", metavar="STORE", help="The graph's store, if it has moved."),
    click.option("--queries", metavar="FILE", help="The graph's queries, if they have moved."),
)


def _show(found: Any, what: str, output: str | None, style: str | None) -> None:
    if output is None:
        print_pieces([(list(found), found.itertuples(index=False))], style)
    else:
        click.echo(f"Wrote {found:,} {what} to {output}")


@click.command("pairs")
@_listing
@click.option("--other", metavar="FILE", help="Pair with this store or file of vectors.")
@options.temp_dir
@opens("store")
def pairs_command(store: "fastsim.Store", style: str | None, **keywords: Any) -> None:
    """List every pair of rows that reaches a threshold.

    Example: fastsim pairs docs.h5 --threshold 0.9 -o pairs.parquet
    """
    _show(fastsim.pairs(store, **keywords), "pairs", keywords["output"], style)


@click.command("duplicates")
@_listing
@opens("store")
def duplicates_command(store: "fastsim.Store", style: str | None, **keywords: Any) -> None:
    """List the rows that nearly repeat an earlier row.

    A row is listed if it reaches the threshold with an earlier row that is not. `fastsim drop`
    writes the store without them.

    Example: fastsim duplicates docs.h5 --threshold 0.95 -o duplicates.csv
    """
    _show(fastsim.duplicates(store, **keywords), "duplicates", keywords["output"], style)


@click.command("drop")
@click.argument("store")
@click.argument("target")
@click.argument("rows")
@options.overwrite
@options.resources
@options.temp_dir
@opens("store")
def drop_command(store: "fastsim.Store", target: str, rows: str, **keywords: Any) -> None:
    """Write a store without some of its rows.

    ROWS is a table with a column named row, such as `fastsim duplicates` writes.

    Example: fastsim drop docs.h5 distinct.h5 duplicates.csv
    """
    with fastsim.drop(store, target, rows, **keywords) as made:
        click.echo(f"Wrote {len(made):,} of {len(store):,} rows to {target}")


@click.command("export-graph")
@click.argument("graph")
@click.argument("target")
@click.option(
    "--format",
    type=click.Choice(["ivecs", "ibin", "ann-benchmarks"]),
    help="[default: told by TARGET's ending: .ivecs, .ibin or .hdf5]",
)
@_origins
@options.overwrite
@options.resources
def export_graph_command(graph: str, target: str, **keywords: Any) -> None:
    """Write a graph as a benchmark's ground truth.

    Example: fastsim export-graph truth.h5 truth.ivecs
    """
    click.echo(f"Wrote {fastsim.open_graph(graph).export(target, **keywords)}")


@click.command("recall")
@click.argument("graph")
@click.argument("rows")
@click.option(
    "-k", type=int, help="Compare the first K of each line. [default: all that both have]"
)
@_origins
@options.resources
@options.temp_dir
def recall_command(graph: str, rows: str, **keywords: Any) -> None:
    """Score an approximate index's answers against a graph.

    ROWS is a .npy, .ivecs or .ibin file with a line of the store's rows for each query.

    Example: fastsim recall truth.h5 answers.npy -k 10
    """
    click.echo(fastsim.recall(graph, rows, **keywords))
