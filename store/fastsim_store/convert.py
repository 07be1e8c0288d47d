"""Any source to a store."""

import itertools
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from fastsim_store.errors import InputError, InputTypeError, warn_caller
from fastsim_store.format.report import ConversionReport
from fastsim_store.format.spelling import Spelling
from fastsim_store.sources.base import Request, Words, listing
from fastsim_store.sources.hdf5 import store_of
from fastsim_store.sources.opening import open_source
from fastsim_store.sources.vocabulary import word_bytes
from fastsim_store.store import Store, note_stores
from fastsim_store.support.arguments import checked
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.support.resources import Memory, Resources
from fastsim_store.support.scratch import TempDir
from fastsim_store.text.headers import column_list
from fastsim_store.text.word_lists import read_words
from fastsim_store.write.atomic import atomic_target
from fastsim_store.write.writer import source_memory, write_store


@checked
def convert(
    source: object,
    target: PathLike,
    *,
    words: Words = None,
    keep: Iterable[str] | os.PathLike[str] | None = None,
    limit: int | None = None,
    key: str | int | None = None,
    columns: Sequence[str | int] | str | None = None,
    invalid: Literal["error", "skip"] = "error",
    member: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    spelling: str | None = None,
    subwords: bool = False,
    overwrite: bool = False,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> Store:
    """Write a table of vectors to a store, and open it.

    Values of float16, bfloat16, int8 or uint8 are stored as they came, and all others as float32.
    Either way they are read as float32.

    Parameters
    ----------
    source : path, table, or list of them
        A vectors file or model folder, "-" for standard input, `hf://owner/model[/file]`, an array
        or tensor, a pandas, polars or Arrow table, a Hugging Face data set, gensim's KeyedVectors,
        a dict, an iterable of `(words, block)`, or a store, to take a subset of it or to bring its
        codes up to date. Shards come as a list, a pattern such as `parts/*.parquet`, a folder or
        `hf://datasets/owner/name`, and are read in natural order. To append, list a store first.
    target : path
        The store to write. It appears only once it is complete.
    words : list of str or path, optional
        The words of a table that has none, in row order. Default: the rows' numbers.
    keep : list of str or pathlib.Path, optional
        Keep only these words, or those in that file, in the source's order.
    limit : int, optional
        Read only this many first rows. It applies before `keep`.
    key : str or int, optional
        The column that holds the keys, by name or by number from 1. Default: one named for the
        word, else an id, else the one column of text.
    columns : list of str or int, optional
        The columns that hold the values, likewise. "V1:V300" or "3:302" names a range.
    invalid : {"error", "skip"}
        Whether a row with NaN or of the wrong width is refused, or left out and reported.
    member : str, optional
        Which table of an archive or model to read.
    format : str, optional
        The source's format, such as "glove" or "csv". Default: told by its content.
    encoding : str, optional
        That of files which are not UTF-8: the source, `words` and `keep`.
    spelling : str, optional
        The pattern that turns a word into its key, such as "/c/en/{}". Default: the tokenizer's.
    subwords : bool
        Keep a fastText model's n-grams, or a token table's tokenizer, so any word has a vector.
    overwrite : bool
        Replace `target` if it exists.
    memory : int or str, optional
        The budget, in bytes or as a size such as "64MB".
    threads : int, optional
        Default: all usable cores.
    progress : bool, optional
        Show a progress bar. Default: for long work on a terminal.
    temp_dir : path, optional
        The folder for temporary data. Default: the target's.

    Returns
    -------
    Store
        Its `report` says what was found. Anything skipped or odd is also named in one warning.

    Examples
    --------
    >>> import numpy as np
    >>> store = fastsim.convert([[1, 0], [0.5, 2]], "pets.h5", words=["cat", "dog"])
    >>> store["dog"].tolist(), store.report.rows
    ([0.5, 2.0], 2)
    >>> list(fastsim.convert(store, "dogs.h5", keep=["dog"]).words)
    ['dog']
    >>> more = fastsim.convert([store, np.eye(2)], "more.h5", words=["eel", "fox"])
    >>> list(more.words)
    ['cat', 'dog', 'eel', 'fox']
    """
    path = as_path(target, "the target")
    resources = Resources.of(memory, threads, progress, temp_dir)
    note_stores(source, store_of(source), words, keep)
    share = reader_share(resources, path)
    names = None if columns is None else column_list(columns)
    request = Request(share, words, member, format, encoding, limit, subwords, key, names, invalid)
    kept = None if keep is None else _words_to_keep(keep, encoding)
    request = replace(request, keep=kept, narrow=True)
    given_spelling = None if spelling is None else Spelling.of(spelling)
    with (
        atomic_target(path, overwrite, source, words, keep) as temporary,
        open_source(source, request) as table,
    ):
        table.traits.settle(given_spelling, subwords, table.origin)
        write_store(temporary, table, _recorded(request), resources)
    store = Store(path)
    warn_of_oddities(store.report)
    return store


def reader_share(resources: Resources, target: Path) -> Resources:
    """Give the reader its share of the resources while `target` is written."""
    folder = resources.temp_dir or target.parent  # the system's folder may be held in memory
    return resources._replace(memory=source_memory(resources), temp_dir=folder)


def _words_to_keep(keep: object, encoding: str | None) -> dict[bytes, None]:
    if isinstance(keep, os.PathLike):
        keep = read_words(keep, encoding=encoding)
    if not np.iterable(keep):
        raise InputTypeError(f"keep must be a list of words, not {type(keep).__name__}")
    words = [keep] if isinstance(keep, str | bytes) else keep
    try:
        wanted = dict.fromkeys(map(word_bytes, words, itertools.count()))
    except InputError as error:
        raise type(error)(f"keep: {error}") from None
    if not wanted:
        raise InputError("keep lists no words, so the store would be empty")
    return wanted


def _recorded(request: Request) -> dict[str, str]:
    """List the options that decided what was read."""
    chosen = {
        "member": request.member,
        "encoding": request.encoding,
        "limit": request.limit,
        "keep": request.keep and f"{len(request.keep):,} words",
        "key": request.key,
        "columns": request.columns and listing(request.columns),
        "invalid": None if request.invalid == "error" else request.invalid,
    }
    return {name: str(value) for name, value in chosen.items() if value is not None}


def warn_of_oddities(report: ConversionReport) -> None:
    remarks = list(report.notes)
    if report.repeats:
        remarks.append(f"repeated words, whose first row is used: {report.counted('repeats')}")
    if report.undecodable_words:
        remarks.append(
            f"words that are not UTF-8, kept as bytes: {report.counted('undecodable_words')}. "
            "If the source has another encoding, name it with encoding= (--encoding)"
        )
    if remarks:
        warn_caller(f"{report.source}: {'; '.join(remarks)}")
