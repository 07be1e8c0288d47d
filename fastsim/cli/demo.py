"""A short tour, computed on a real table."""

import itertools
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

import fastsim
from fastsim.cli import options
from fastsim.cli.output import print_table
from fastsim_store.errors import BudgetError, InputError
from fastsim_store.support.display import printable

_MINILM = "hf://sentence-transformers/all-MiniLM-L6-v2"
_WORDS = ["king", "paris", "coffee"]
_QUESTION = ["man", "king", "woman"]
_VIEW_ROWS = 50_000
_ROWS_AT_ONCE = 512


@click.command("demo")
@click.argument("file", required=False)
@options.resources
@options.temp_dir
def demo_command(file: str | None, temp_dir: str | None, **resources: Any) -> None:
    """Convert a table of vectors and ask it a few questions.

    Without FILE, downloads the input token table of all-MiniLM-L6-v2 from the Hugging Face hub.
    The stores that it makes are temporary.
    """
    with tempfile.TemporaryDirectory(dir=temp_dir) as folder:
        start = time.perf_counter()
        click.echo(f"Converting {printable(file or _MINILM)}")
        with fastsim.convert(file or _MINILM, Path(folder, "table.h5"), **resources) as store:
            seconds = time.perf_counter() - start
            click.echo(f"{len(store):,} words x {store.dim:,} dimensions in {seconds:.1f} s")
            click.echo("The first searches on a machine also compile their kernels.")
            _tour(store, resources)
    click.echo("\nNext: fastsim convert VECTORS STORE.h5, then fastsim neighbours STORE.h5 WORD")


def _tour(store: "fastsim.Store", resources: dict[str, Any]) -> None:
    words = _choose(store, _WORDS)
    question = _choose(store, _QUESTION)
    with _step("Nearest neighbours by cosine"):
        click.echo(fastsim.neighbours(store, words, 5, **resources))
    with _step("An analogy"):
        click.echo(fastsim.analogy(store, [question], 3, **resources))
    with _step("Two views of the table: the first half of its dimensions, and the second"):
        if store.dim < 2:
            raise InputError("it has one dimension")
        halves = slice(store.dim // 2), slice(store.dim // 2, None)
        with _view(store, halves[0], resources) as a, _view(store, halves[1], resources) as b:
            words = _choose(a, _WORDS)
            folder = store.path.parent
            overlaps = fastsim.rank_overlap(a, b, words, 10, temp_dir=folder, **resources)
            correlations = fastsim.rank_correlation(a, b, words, temp_dir=folder, **resources)
        columns = ["word", "rank overlap of the top 10", "Spearman correlation of all ranks"]
        print_table(columns, zip(words, overlaps, correlations, strict=True), None)


@contextmanager
def _step(title: str) -> Iterator[None]:
    click.echo(f"\n{title}")
    try:
        yield
    except BudgetError:
        raise
    except InputError as error:
        click.echo(f"This table cannot show that: {printable(str(error))}")


def _choose(store: "fastsim.Store", wanted: list[str]) -> list[str]:
    """The wanted words or, if the table lacks any, its first that have a direction."""
    if all(word in store and store[word].any() for word in wanted):
        return wanted
    return list(itertools.islice((word for word in store if store[word].any()), len(wanted)))


def _view(store: "fastsim.Store", columns: slice, resources: dict[str, Any]) -> "fastsim.Store":
    """Make a store of some columns of the first rows, and of the tour's words wherever they lie."""

    def blocks() -> Iterator[tuple[list[str], Any]]:
        words = [word for word in _WORDS if word in store] + store.words[:_VIEW_ROWS]
        words = list(dict.fromkeys(words))
        for start in range(0, len(words), _ROWS_AT_ONCE):
            block = words[start : start + _ROWS_AT_ONCE]
            yield block, store[block][:, columns]

    return fastsim.convert(
        blocks(), store.path.with_stem(f"from-{columns.start or 0}"), **resources
    )
