"""An array in an HDF5 file, such as those of ann-benchmarks, or a store as a source."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import h5py
from numpy.typing import NDArray

from fastsim_store.errors import FastsimError, InputError
from fastsim_store.format.damage import check_store
from fastsim_store.format.hdf5_input import LIBRARY_ERRORS, catalogue, dtype_of, open_file
from fastsim_store.format.layout import BFLOAT16, FORMAT_NAME, MAX_WORD_BYTES
from fastsim_store.format.rows import narrowed
from fastsim_store.format.traits import Traits
from fastsim_store.sources.base import (
    WORD_OVERHEAD,
    Block,
    Request,
    Source,
    check_shape,
    listing,
    recoded,
)
from fastsim_store.sources.columns import SAMPLE_ROWS, key_array
from fastsim_store.sources.named import read_each, vector_names
from fastsim_store.sources.vocabulary import given_words, labelled, numbered
from fastsim_store.store import Store, blocks
from fastsim_store.support.display import printable, quoted
from fastsim_store.support.paths import as_path
from fastsim_store.support.threads import spans
from fastsim_store.text.arrays import Header
from fastsim_store.text.streams import Stream

_TRUTH = ("neighbors", "distances")  # ann-benchmarks' answers, which are no vectors


def store_of(source: object) -> Store | None:
    """The store itself, or the one behind fastsim's KeyedVectors."""
    store = getattr(source, "store", source) if hasattr(type(source), "most_similar") else source
    return store if isinstance(store, Store) else None


def read_store(store: Store, request: Request) -> Source:
    raw = store.raw
    origin = printable(str(store.path))
    raw.check_unchanged()
    request.refuse_words(origin)
    request.refuse_columns(origin)
    request.refuse_member(origin)
    check_store(raw, request.resources)  # or fresh checksums would hide any damage
    whole = request.keep is None and request.wanted(raw.rows) == raw.rows
    traits = Traits.inherited(raw, subwords=whole or request.subwords, same_vectors=True)
    if raw.subwords and not traits.subwords:
        request.notes.append("its subwords were left out; subwords=True (--subwords) keeps them")
    if request.wanted(raw.rows) < raw.rows:
        traits.steps.append(f"kept the first {request.limit:,} rows")
    if request.keep is not None:
        traits.steps.append(f"kept the words of a list of {len(request.keep):,}")
    by_row = not traits.integer_keys and store.words[-1] == str(raw.rows - 1)
    rows = _store_blocks(store, request)
    return Source(rows, "store", origin, raw.rows, traits=traits, keyed_by_row=by_row)


def _store_blocks(store: Store, request: Request) -> Iterator[Block]:
    left = request.wanted(store.raw.rows)
    each = 4 * store.dim + WORD_OVERHEAD
    for words, vectors in blocks(store.raw, request.block_bytes, each, as_stored=True):
        yield [word.encode(errors="surrogateescape") for word in words[:left]], vectors[:left]
        if (left := left - len(words)) <= 0:
            return


def read_hdf5(stream: Stream, request: Request) -> Source:
    name = stream.name
    if stream.path and stream.seekable_file and is_store(stream.path):
        return read_store(request.files.enter_context(Store(stream.path)), request)
    file, _ = request.on_disk(stream)
    with _library_errors(name):
        root = request.files.enter_context(h5py.File(file, "r", rdcc_nbytes=request.block_bytes))
        arrays, links = _arrays(root, name)
        if keys := vector_names(arrays, request):
            request.notes.extend(
                [f"links, which were not followed: {listing(links)}"] * bool(links)
            )
            return _read_each(root, keys, name, request)
        table = root[chosen := _table_name(arrays, name, request)]
        rows, dim = check_shape(table.shape, name)
        _check_whole(table, name)
        lists = _lists_for(chosen, arrays, request)
        if key := key_array(lists, lambda path: root[path][:SAMPLE_ROWS].tolist(), name, request):
            _check_whole(root[key], name)
            request = replace(request, key=None, words=_words(root[key], name, request))

    def tables() -> Iterator[NDArray[Any]]:
        with _library_errors(name):
            for start, stop in request.spans(rows, dim, table.dtype.itemsize):
                yield _values(table, slice(start, stop))

    if chosen in ("train", "test"):
        blocks = numbered(tables(), stream, request, rows)
    else:
        blocks = labelled(
            tables(), given_words(request, rows, name, stream.path), name, request, rows
        )
    return Source(blocks, "hdf5", name, rows, names=[chosen])


def _lists_for(table: str, arrays: dict[str, Header], request: Request) -> dict[str, bool]:
    """Find the arrays that could be a table's keys, and say of each if it holds text.

    One that lies in a group with another table is that table's, unless the caller names it.
    """
    others = {PurePosixPath(path).parent for path, each in arrays.items() if len(each.shape) == 2}
    others -= set(PurePosixPath(table).parents)
    lists = {}
    for path, each in arrays.items():
        text = bool(h5py.check_string_dtype(each.dtype))
        fits = each.shape == arrays[table].shape[:1] and (text or each.dtype.kind in "iu")
        if fits and (PurePosixPath(path).parent not in others or path == request.key):
            lists[path] = text
    return lists


def _values(array: h5py.Dataset, part: object) -> NDArray[Any]:
    """Read values in the type that they have in the file. h5py widens bfloat16."""
    values: NDArray[Any] = array[part]
    return narrowed(values, BFLOAT16) if dtype_of(array.id) == BFLOAT16 else values


def _read_each(root: h5py.File, keys: dict[str, str], name: str, request: Request) -> Source:
    def load(path: str) -> Any:
        with _library_errors(name):
            _check_whole(array := root[path], name)
            return _values(array, ())

    return read_each(keys, load, "hdf5", name, request)


def is_store(path: object) -> bool:
    if not isinstance(path, str | os.PathLike) or not os.path.isfile(os.path.expanduser(path)):
        return False
    file = open_file(as_path(path, "a source"))
    try:
        with catalogue(file) as found:
            return found.attribute("format") == FORMAT_NAME
    except FastsimError:
        return False  # HDF5's own reason is given next
    finally:
        file.close()


def _arrays(root: h5py.File, name: str) -> tuple[dict[str, Header], list[str]]:
    """List a file's arrays behind hard links, and its other links, which may lead elsewhere."""
    if "format_version" in root.attrs and "format" in root.attrs:
        raise InputError(f"{name} is a packed store, or a graph. Only an unpacked store converts")
    found: dict[str, Header | None] = {}
    links = []

    def look_at(path: str, link: object) -> None:
        if not isinstance(link, h5py.HardLink):
            links.append(path)
        elif "pandas_type" in (each := root[path]).attrs:
            found[path] = None
        elif isinstance(each, h5py.Dataset):
            found[path] = Header(each.shape or (), False, each.dtype)

    root.visititems_links(look_at)
    if None in found.values():
        raise InputError(
            f"{name} is a DataFrame that pandas saved. If you trust it (it may hold pickles), "
            'convert it with: fastsim.convert(pandas.read_hdf(path), "out.h5")'
        )
    return {path: header for path, header in found.items() if header}, links


def _table_name(arrays: dict[str, Header], name: str, request: Request) -> str:
    tables = [
        path for path, each in arrays.items() if len(each.shape) == 2 and each.dtype.kind in "fiub"
    ]
    if request.member is not None:
        chosen = [path for path in tables if path == request.member.strip("/")]
    else:
        chosen = ["train"] if "train" in tables else [path for path in tables if path not in _TRUTH]
    if not chosen and request.member is None:
        raise InputError(
            f"{name} holds no dense table of vectors, only {listing(arrays) or 'groups'}"
        )
    if len(chosen) != 1:
        raise InputError(
            f"name the table of {name} with member= (--member). It has {listing(tables)}"
        )
    return chosen[0]


def _check_whole(array: h5py.Dataset, name: str) -> None:
    """Refuse an array that is partly unwritten or lies in other files, as HDF5 may give zeros."""
    what = f"{quoted(array.name)} of {name}"
    if array.is_virtual or array.external:
        raise InputError(f"{what} takes its values from other files. Convert those")
    if array.size and array.chunks:
        counts = (-(-size // step) for size, step in zip(array.shape, array.chunks, strict=True))
        whole = array.id.get_num_chunks() >= math.prod(counts)
    else:
        whole = array.id.get_storage_size() > 0 or not array.size
    if not whole:
        raise InputError(f"{what} is incomplete: some of it was never written")


def _words(array: h5py.Dataset, name: str, request: Request) -> Iterator[Any]:
    with _library_errors(name):
        for start, stop in spans(len(array), max(64, request.block_bytes // MAX_WORD_BYTES)):
            keys = array[start:stop].tolist()
            yield from keys if array.dtype.kind in "iu" else recoded(keys, request.encoding, name)


@contextmanager
def _library_errors(name: str) -> Iterator[None]:
    try:
        yield
    except FastsimError:
        raise
    except LIBRARY_ERRORS as error:
        raise InputError(f"{name} is damaged or truncated HDF5: {printable(str(error))}") from error
