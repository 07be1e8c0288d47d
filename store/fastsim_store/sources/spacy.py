"""A spaCy model folder: a table, a map from keys to its rows, and the strings behind the keys."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError, import_extra
from fastsim_store.sources.base import Block, Request, Source
from fastsim_store.sources.npy import table_rows, table_shape
from fastsim_store.sources.tokenizer import read_description, read_json
from fastsim_store.sources.vocabulary import word_bytes
from fastsim_store.text.arrays import read_header
from fastsim_store.text.streams import file_in, open_path


def find_vocabularies(folder: Path) -> list[Path]:
    """Find the vocabulary folders in a saved pipeline, a package, a download or `folder` itself."""
    for pattern in ("key2row", "vocab/key2row", "*/vocab/key2row", "*/*/vocab/key2row"):
        if found := sorted(folder.glob(pattern)):
            return [path.parent for path in found]
    return []


def read_spacy(folder: Path, origin: str, request: Request) -> Source:
    request.refuse_words(origin)
    request.refuse_columns(origin)
    settings = read_json(path, request) if (path := file_in(folder, "vectors.cfg")) else {}
    if isinstance(settings, dict) and settings.get("mode") == "floret":
        raise InputError(
            f"{origin} has floret vectors, whose rows belong to n-grams and not to words. "
            "Convert the .vec file that floret also writes"
        )
    words, rows = _keys(folder, origin, request)
    if not words:
        raise InputError(f"{origin} has no word vectors. Those of spaCy's md and lg models do")
    stream = open_path(folder / "vectors", request.files)
    header = read_header(stream)
    count, _ = table_shape(stream, header)
    if rows[0] < 0 or rows[-1] >= count:
        raise InputError(f"the keys of {origin} name rows that its table of {count:,} lacks")
    used = len(np.unique(rows))
    if used < len(rows):
        request.notes.append(f"words that share an earlier word's vector: {len(rows) - used:,}")
    if used < count:
        request.notes.append(f"rows without a word, dropped: {count - used:,}")
    tables = table_rows(stream, header, replace(request, limit=None))
    blocks = _blocks(tables, words, rows[: request.limit])
    return Source(blocks, "spacy", origin, len(words))


def _keys(folder: Path, origin: str, request: Request) -> tuple[list[bytes], NDArray[np.int64]]:
    """Every word and its row, in the order of the rows."""
    msgpack = import_extra("msgpack", "spacy", "reading a spaCy model")
    # Keys are hashes, except for some hundreds of reserved symbols that only spaCy can name.
    string_store = import_extra("spacy.strings", "spacy", "reading a spaCy model").StringStore
    texts = read_json(folder / "strings.json", request)
    packed = read_description(open_path(folder / "key2row", request.files))
    try:
        strings = string_store(texts)
        key_rows = msgpack.unpackb(packed, strict_map_key=False)
        keys = sorted((key for key in key_rows if key in strings), key=key_rows.get)
        rows = np.array([key_rows[key] for key in keys], np.int64)
        words = [word_bytes(strings[key], place) for place, key in enumerate(keys)]
    except (ValueError, TypeError, AttributeError, OverflowError, KeyError) as error:
        raise InputError(f"{origin} has a damaged key2row or strings.json") from error
    if nameless := len(key_rows) - len(keys):
        request.notes.append(f"keys that strings.json does not spell, dropped: {nameless:,}")
    return words, rows


def _blocks(
    tables: Iterator[NDArray[Any]], words: list[bytes], rows: NDArray[np.int64]
) -> Iterator[Block]:
    first_row = done = 0
    for table in tables:
        end = int(np.searchsorted(rows, first_row + len(table)))
        for start in range(done, end, len(table)):
            some = rows[start : min(start + len(table), end)]
            yield words[start : start + len(some)], table[some - first_row]
        first_row = first_row + len(table)
        done = end
        if done == len(rows):
            return
