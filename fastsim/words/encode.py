"""Stores of texts that a model has encoded: the user's own, and those that stand for a model."""

import itertools
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastsim.models import Encodes, is_model
from fastsim.words.texts import Texts, is_gap, not_words, text_list, tidied
from fastsim_store.errors import InputError, warn_caller
from fastsim_store.format.layout import MAX_WORD_BYTES
from fastsim_store.store import Store, StoreLike, note_stores, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.display import printable, quoted
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.support.resources import Memory, Resources
from fastsim_store.support.scratch import TempDir
from fastsim_store.support.threads import by_bytes

if TYPE_CHECKING:
    from fastsim.models.encoder import Encoder

StoreOrModel = StoreLike | Encodes

_TOKEN_BYTES = 150  # a text's array of tokens, besides their values


@checked
def encode(
    model: Encodes | PathLike,
    texts: Texts | os.PathLike[str],
    target: PathLike,
    *,
    column: str | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> Store:
    """Write a store whose keys are texts, with the vectors that a sentence model gives them.

    The store records its model. Under flexible look-up it encodes a text that it does not hold, and
    it never respells or composes one.

    Parameters
    ----------
    model : Model, str, path or object
        A `Model`, its address, or any object whose `encode` gives a vector for each text of a list,
        such as a SentenceTransformer.
    texts : iterable of str, or path
        They are read as they are needed. A file has one text a line, unless it is a CSV, TSV or
        Excel table. Each text gets a row, but for empty ones, which are counted and left out.
    target : path
        The store to write. It appears only once it is complete.
    column : str, optional
        That of a table. By default `text` or `sentence`, or else its one column of text.
    encoding : str, optional
        That of a file which is not UTF-8.
    overwrite : bool
        Replace `target` if it exists.
    memory, threads, progress, temp_dir : optional
        As for `convert`. The model itself lies outside the budget.

    Returns
    -------
    Store
        Texts that were cut to the model's length are counted in its `report`, and in one warning.

    Examples
    --------
    >>> model = fastsim.Model("hf://Xenova/all-MiniLM-L6-v2", pooling="mean")
    >>> store = fastsim.encode(model, ["A cat sleeps.", "Prices rose in May."], "texts.h5")
    >>> fastsim.neighbours(store, "Inflation is up.", 1, lookup="flexible").words
    [['Prices rose in May.']]
    """
    from fastsim.models.encoder import Encoder

    path = as_path(target, "the target")
    resources = Resources.of(memory, threads, progress, temp_dir)
    note_stores(texts)
    with ExitStack() as files:
        given = _streamed(texts, column, encoding, files)
        return _written(Encoder(model), given, path, overwrite, resources)


@contextmanager
def using_for(store: StoreOrModel, texts: Iterable[Any], resources: Resources) -> Iterator[Store]:
    """Yield a store as `using` does or, for a model, a temporary store of the call's `texts`.

    Such a store has no vocabulary, so it serves no search.
    """
    given: Any = store
    if not is_model(store):
        with using(given) as opened:
            yield opened
        return
    from fastsim.models.encoder import Encoder

    encoder = Encoder(store)
    # A text that can be no key is left to the resolver, which encodes it or says what is wrong.
    keys = dict.fromkeys(text for text in texts if isinstance(text, str) and _can_be_key(text))
    with (
        tempfile.TemporaryDirectory(dir=resources.temp_dir) as folder,
        _written(encoder, list(keys) or ["a"], Path(folder, "texts.h5"), False, resources) as made,
    ):
        made.path = Path(encoder.name)  # for messages and tables
        yield made


def _can_be_key(text: str) -> bool:
    try:
        return len(text.encode()) <= MAX_WORD_BYTES and bool(tidied(text))
    except UnicodeError:
        return False


def _streamed(
    texts: Any, column: str | None, encoding: str | None, files: ExitStack
) -> Iterable[Any]:
    if isinstance(texts, os.PathLike) or (isinstance(texts, str) and os.path.isfile(texts)):
        from fastsim_store.text.streams import open_path
        from fastsim_store.text.word_lists import ListReader

        stream = open_path(as_path(texts, "texts"), files)
        rows = ListReader(
            files, warn_caller, encoding, exact=True, prose=True, column=column
        ).entries(stream)
        return (row.cells[0].strip(" \t") if row.cells else "" for row in rows)
    if column is not None:
        raise InputError("column is for a file of texts, and texts names none")
    is_stream = isinstance(texts, Iterable) and not isinstance(texts, str | bytes | Mapping)
    return texts if is_stream and getattr(texts, "ndim", 1) == 1 else text_list(texts, "texts")


def _written(
    encoder: "Encoder", texts: Iterable[Any], path: Path, overwrite: bool, resources: Resources
) -> Store:
    from fastsim.models.encoder import keep_encoder
    from fastsim_store.convert import convert, reader_share
    from fastsim_store.format.spelling import Spelling
    from fastsim_store.format.traits import Traits
    from fastsim_store.sources.base import Block, Request, Source

    block_bytes = Request(reader_share(resources, path)).block_bytes
    notes: list[str] = []

    def blocks() -> Iterator[Block]:
        losses = encoder.losses()
        left = _filled(texts, notes)

        def block(some: list[str]) -> Block:
            keys = list(map(str.encode, some))
            return keys, encoder.vectors(some, losses, resources)

        if not (first := list(itertools.islice(left, 1))):
            raise InputError("texts holds no text to encode")
        keys, vectors = block(first)  # alone, as the width of a vector decides a block's length
        yield keys, vectors
        yield from map(block, by_bytes(left, block_bytes, vectors.nbytes + _TOKEN_BYTES))
        notes.extend(losses.notes())

    origin = printable(encoder.record.get("address", encoder.name))
    rows = len(texts) if isinstance(texts, Sized) else None
    traits = Traits(Spelling(), model=encoder.record)
    store = convert(
        Source(blocks(), "model", origin, rows, notes, traits),
        path,
        overwrite=overwrite,
        temp_dir=resources.temp_dir,
        **resources.keywords(),
    )
    keep_encoder(store.raw, encoder)
    return store


def _filled(texts: Iterable[Any], notes: list[str]) -> Iterator[str]:
    """Yield the texts that are not empty, and note how many are."""
    empty = 0
    for number, text in enumerate(texts, 1):
        if not isinstance(text, str) and not is_gap(text):
            raise not_words(text, "texts")
        if not isinstance(text, str) or not tidied(text):
            empty += 1
        elif _can_be_key(text):
            yield str(text)
        else:
            raise InputError(
                f"text {number:,}, {quoted(text)}, cannot be a key: it must be valid Unicode, of "
                f"{MAX_WORD_BYTES:,} bytes at most. Split a long text, or name its file's encoding"
            )
    if empty:
        notes.append(f"empty texts, left out: {empty:,}")
