"""Commands that make stores, from files of vectors or from other stores."""

import os
import warnings
from collections.abc import Callable
from typing import Any

import click

import fastsim
from fastsim.cli import options
from fastsim.cli.options import opens
from fastsim.cli.words import lookup_options
from fastsim_store.errors import FastsimWarning, InputError
from fastsim_store.support.display import printable

_encoding = click.option(
    "--encoding",
    metavar="NAME",
    is_eager=True,  # --keep reads its list in it
    help="The text's encoding, such as cp1252. [default: UTF-8]",
)

_writing = options.combined(options.overwrite, options.resources, options.temp_dir)


@click.command("convert")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.argument("target")
@click.option(
    "--words", metavar="FILE", help="The words of a table that has none. [default: row numbers]"
)
@click.option(
    "--keep", metavar="FILE", callback=options.word_file, help="Keep only the words of this list."
)
@click.option("--limit", type=int, metavar="N", help="Read only the first N rows, before --keep.")
@click.option("--key", metavar="COLUMN", help="The column of keys, by name or number from 1.")
@click.option(
    "--columns", metavar="A,B:Z", help="The columns of values: names, numbers from 1, or ranges."
)
@click.option(
    "--invalid",
    type=click.Choice(["error", "skip"]),
    default="error",
    show_default=True,
    help="What to do with a row that has NaN or the wrong width.",
)
@click.option("--member", metavar="NAME", help="Which table of an archive or model to read.")
@click.option("--format", metavar="NAME", help="The source's format. [default: told by content]")
@_encoding
@click.option(
    "--spelling",
    metavar="PATTERN",
    help="How a word becomes its key, such as /c/en/{}. [default: the tokenizer's]",
)
@click.option(
    "--subwords",
    is_flag=True,
    help="Keep a fastText model's n-grams, or a token table's tokenizer.",
)
@_writing
def convert_command(sources: tuple[str, ...], target: str, **settings: Any) -> None:
    """Convert any vectors file to a store.

    SOURCE is word2vec, GloVe, fastText, CSV, TSV, JSON Lines, NumPy, Parquet, safetensors, HDF5,
    fvecs or fbin, which may be compressed or in an archive; a spaCy or transformer folder; a store;
    hf://OWNER/MODEL; or - for standard input. TARGET appears only once it is complete.

    Shards are several files, a folder, a pattern in quotes or hf://datasets/OWNER/NAME. They are
    read in natural order. To append, name a store first.

    \b
    fastsim convert old.h5 'new/*.parquet' all.h5
    fastsim convert glove.6B.zip glove.h5 --member glove.6B.300d.txt
    fastsim convert hf://sentence-transformers/all-MiniLM-L6-v2 minilm.h5
    """
    source = sources[0] if len(sources) == 1 else list(sources)
    if len(sources) > 1 and os.path.isfile(target):
        _refuse_shard_as_target(target)
    _make_and_report(lambda: fastsim.convert(source, target, **settings))


def _refuse_shard_as_target(target: str) -> None:
    """Keep the last shard safe if a shell expanded a pattern, and the target was forgotten."""
    from fastsim_store.sources.hdf5 import is_store

    if not is_store(target):
        raise InputError(
            f"{printable(target)} is no store, so it may be the last shard. Name the target last"
        )


@click.command("lsa")
@click.argument("corpus")
@click.argument("target")
@click.option("--dim", default=300, show_default=True, metavar="N", help="Dimensions to keep.")
@click.option(
    "--min-count", default=1, show_default=True, metavar="N", help="Leave out rarer words."
)
@_encoding
@_writing
def lsa_command(corpus: str, target: str, **settings: Any) -> None:
    """Build a store of LSA vectors from text.

    CORPUS has one document a line; - is standard input. The counts and the SVD are held in RAM,
    outside --memory.
    """
    _make_and_report(lambda: fastsim.lsa(corpus, target, **settings))


def _make_and_report(make: Callable[[], "fastsim.Store"]) -> None:
    # The report says all that the warning would.
    with warnings.catch_warnings(action="ignore", category=FastsimWarning):
        _report(make())


@click.command("transform")
@click.argument("store")
@click.argument("target")
@click.option("--truncate", type=int, metavar="N", help="Keep the first N dimensions (Matryoshka).")
@click.option("--unit-first", is_flag=True, help="Scale to length 1 before the steps below.")
@click.option("--remove", metavar="FILE", help="Project out the directions in this .npy file.")
@click.option("--centre", "--center", is_flag=True, help="Subtract the mean vector.")
@click.option("--remove-top", default=0, metavar="N", help="Project out N principal components.")
@click.option("--dim", type=int, metavar="N", help="Reduce to the next N principal components.")
@click.option("--whiten", is_flag=True, help="Give every remaining component a variance of 1.")
@click.option("--matrix", metavar="FILE", help="Multiply each row by the matrix in this .npy file.")
@click.option("--unit", is_flag=True, help="Scale to length 1, last.")
@click.option(
    "--among",
    metavar="N|FILE",
    callback=options.count_or_word_file,
    help="Fit on the first N rows, or the words in FILE. All rows are written.",
)
@_writing
@opens("store")
def transform_command(store: "fastsim.Store", target: str, **settings: Any) -> None:
    """Centre, reduce, whiten or rescale a store.

    The steps run in the order in which they are listed here, however they are typed.

    \b
    fastsim transform glove.h5 abtt.h5 --centre --remove-top 3
    """
    _report(fastsim.transform(store, target, **settings))


@click.command("align")
@click.argument("source")
@click.argument("reference")
@click.argument("target")
@click.option("--pairs", metavar="FILE", help="A word of SOURCE and one of REFERENCE on each line.")
@click.option(
    "--words",
    metavar="N|FILE",
    callback=options.count_or_word_file,
    help="Fit on the shared words in the first N rows, or in FILE. [default: all shared words]",
)
@click.option("--centre", "--center", is_flag=True, help="Also move one mean onto the other.")
@click.option("--unit", is_flag=True, help="Scale every vector to length 1 first.")
@lookup_options("exact", "skip")
@_writing
@opens("source", "reference")
def align_command(
    source: "fastsim.Store", reference: "fastsim.Store", target: str, **settings: Any
) -> None:
    """Rotate a store into another's space.

    TARGET holds every word of SOURCE, turned by orthogonal Procrustes.

    \b
    fastsim align 1900.h5 1990.h5 1900-aligned.h5 --unit
    fastsim align french.h5 english.h5 fr-en.h5 --pairs dictionary.txt
    """
    _report(fastsim.align(source, reference, target, **settings))


@click.command("join")
@click.argument("stores", nargs=-1, required=True)
@click.argument("target")
@click.option(
    "--how",
    type=click.Choice(["concatenate", "average"]),
    default="concatenate",
    show_default=True,
    help="Put a word's vectors side by side, or take their mean.",
)
@click.option("--unit", is_flag=True, help="Scale each store's vectors to length 1 first.")
@_writing
@opens("stores")
def join_command(stores: tuple["fastsim.Store", ...], target: str, **settings: Any) -> None:
    """Join stores on the words that they all hold.

    \b
    fastsim join glove.h5 word2vec.h5 both.h5 --unit
    """
    _report(fastsim.join(stores, target, **settings))


def _report(store: "fastsim.Store") -> None:
    with store:
        click.echo(f"wrote {printable(str(store.path))}\n{store.report}")
