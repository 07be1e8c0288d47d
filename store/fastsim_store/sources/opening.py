"""Opening any source."""

import functools
import itertools
import os
import posixpath
from collections.abc import Iterable, Iterator, Set
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from fastsim_store.errors import InputError, MissingFileError
from fastsim_store.format.traits import Traits
from fastsim_store.names import is_published
from fastsim_store.sources.archives import checksummed, read_tar, read_zip
from fastsim_store.sources.base import Request, Source, listing
from fastsim_store.sources.bits import unpacked
from fastsim_store.sources.detection import FORMATS, identify, read_format
from fastsim_store.sources.folders import (
    files_in,
    files_of,
    in_natural_order,
    is_pattern,
    matching_files,
    natural,
    one_table,
    without_companions,
)
from fastsim_store.sources.hdf5 import is_store, read_store, store_of
from fastsim_store.sources.hub import HubAddress, is_hub_address
from fastsim_store.sources.npy import read_vector_files
from fastsim_store.sources.objects import is_table, read_object
from fastsim_store.sources.plausibility import screened
from fastsim_store.sources.safetensors import PADDING, read_model, read_safetensors
from fastsim_store.sources.shards import Reader, is_empty, read_shards
from fastsim_store.sources.spacy import find_vocabularies, read_spacy
from fastsim_store.store import Store, note_stores
from fastsim_store.support.display import printable
from fastsim_store.support.inputs import note_inputs
from fastsim_store.text.lookalikes import NotATableError
from fastsim_store.text.streams import Stream, file_in, open_input, open_path


@contextmanager
def open_source(source: object, request: Request) -> Iterator[Source]:
    """Yield the table in `source`, to be read within the request's memory."""
    if request.format is not None and request.format not in FORMATS:
        raise InputError(f"there is no format {request.format!r}. Choose from {', '.join(FORMATS)}")
    with request.files:
        if isinstance(source, Source):  # whose maker may yet add to its notes
            request = replace(request, notes=source.notes, traits=source.traits)
        table = _read(source, request)
        rows = None if table.rows is None else request.wanted(table.rows)
        if table.traits != Traits():
            vars(request.traits).update(vars(table.traits))
        blocks = screened(table, request)
        rows = rows if request.keep is None else None
        yield Source(blocks, table.format, table.origin, rows, request.notes, request.traits)


def _read(source: object, request: Request) -> Source:
    if isinstance(source, Source):
        return source
    if (store := store_of(source)) is not None:
        return read_store(store, request)
    if hasattr(source, "readinto"):
        return _read_stream(Stream(source, "the open file"), request)
    if not isinstance(source, str | os.PathLike):
        return _read_objects(source, request)
    if is_hub_address(source):
        return _read_hub(HubAddress(str(source)), request)
    if isinstance(source, str) and source.startswith(("http://", "https://")):
        raise InputError(f"{printable(source)} is a web address. Download the file first")
    if source != "-" and os.path.isdir(os.path.expanduser(source)):
        return _read_folder(Path(source), request)
    if is_published(source):
        return read_store(request.files.enter_context(Store(source)), request)
    if is_pattern(source):
        return _read_files(matching_files(source), printable(os.fsdecode(source)), request)
    return _read_stream(open_input(source, request.files), request)


def _is_shard(item: object) -> bool:
    is_file = isinstance(item, str | os.PathLike) or hasattr(item, "readinto")
    return is_file or store_of(item) is not None or is_table(item)


def _read_objects(source: object, request: Request) -> Source:
    """Read a Python object, or the shards that it lists. An iterator is read as it goes."""
    if isinstance(source, Iterator) and not is_table(source):
        first = list(itertools.islice(source, 1))
        rest = itertools.chain(first, source)
        if first and is_table(first[0]):
            return read_shards(_shards(rest), "the shards", request)
        source = list(rest) if first and _is_shard(first[0]) else rest
        if isinstance(source, list) and all(isinstance(each, os.PathLike) for each in source):
            source.sort(key=natural)  # Path.glob gives them in no order
    if isinstance(source, Set) and all(isinstance(each, str | os.PathLike) for each in source):
        source = sorted(source, key=natural)
    if not isinstance(source, list | tuple) or not source or not all(map(_is_shard, source)):
        return unpacked(read_object(source, request), request)
    listed = in_natural_order(source, request)
    note_inputs(*itertools.chain.from_iterable(map(files_of, listed)))
    note_stores(*map(store_of, listed))
    names = [_name(each, number) for number, each in enumerate(listed, 1)]
    origin = (
        listing(names) if len(names) <= 3 else f"{names[0]} to {names[-1]} ({len(names):,} shards)"
    )
    files = [
        Path(each)
        for each in listed
        if isinstance(each, str | os.PathLike) and os.path.isfile(each)
    ]
    if len(files) == len(listed):  # as a shell makes of a pattern
        return _read_files(files, origin, request)
    return read_shards(_shards(listed), origin, request)


def _name(shard: object, number: int) -> str:
    path = store.path if (store := store_of(shard)) is not None else shard
    return (
        printable(os.fsdecode(path)) if isinstance(path, str | os.PathLike) else f"shard {number}"
    )


def _shards(items: Iterable[object]) -> Iterator[Reader]:
    for number, item in enumerate(items, 1):
        if is_table(item) and store_of(item) is None:
            yield functools.partial(_read_table, item, f"shard {number}")
        else:
            yield functools.partial(_read_shard, item)


def _read_table(table: object, name: str, request: Request) -> Source:
    return unpacked(read_object(table, request, name), request)


def _read_shard(source: object, request: Request) -> Source:
    """Read one of several sources. The options are for the others if it is a store."""
    if store_of(source) is not None or is_store(source):
        request = replace(request, words=None, key=None, columns=None, member=None, format=None)
    elif isinstance(source, str | os.PathLike) and is_empty(source):
        request.notes.append("it holds no rows")
        return Source(iter(()), "", printable(os.fsdecode(source)))
    return _read(source, request)


def _read_files(paths: list[Path], origin: str, request: Request) -> Source:
    note_inputs(*paths)
    if vectors := read_vector_files(paths, origin, request):
        return vectors
    return read_shards(_shards(paths), origin, request)


def _read_stream(stream: Stream, request: Request) -> Source:
    format, stream = identify(stream, request)
    if format == "zip":
        table = read_zip(stream, request)
    elif format == "tar":
        table = read_tar(stream, request)
    else:
        table = checksummed(read_format(format, stream, request), stream, request)
    return unpacked(table, request)


def _holds_table(path: Path | None, request: Request) -> bool:
    with ExitStack() as files, suppress(NotATableError):
        trial = replace(request, files=files, format=None, key=None, columns=None)
        return bool(path and identify(open_path(path, files), trial))
    return False


def _read_hub(address: HubAddress, request: Request) -> Source:
    """Read a hub address. Offline, the cache serves only if it gives every row a token."""
    try:
        table = _read_repository(address, request)
    except InputError:
        address.require_answers("tokenizer.json")
        raise
    if any(note.startswith(PADDING) for note in request.notes):
        address.require_answers("tokenizer.json", "added_tokens.json")
    return table


def _read_repository(address: HubAddress, request: Request) -> Source:
    if not address.is_pattern:
        if address.file and (path := address.fetch(address.file)):
            return _read_download(address, address.file, path, address.name, request)
        if table := read_model(address.find, address.name, request):
            return table
    names = without_companions(address.shards())
    if not address.is_pattern:
        names = one_table(
            names, address.name, lambda name: _holds_table(address.fetch(name), request), request
        )
    if not names:
        raise address.missing()

    def read(file: str, request: Request) -> Source:
        if not (path := address.fetch(file)):
            raise MissingFileError(f"cannot get {address.name_of(file)}, which the hub lists")
        return _read_download(address, file, path, address.name_of(file), request)

    return read_shards((functools.partial(read, name) for name in names), address.name, request)


def _read_download(
    address: HubAddress, file: str, path: Path, name: str, request: Request
) -> Source:
    def sibling(other: str) -> Path | None:
        return address.fetch(posixpath.join(posixpath.dirname(file), other))

    if request.words is None and path.suffix == ".npy":
        sibling(f"{path.stem}.vocab")  # it lands beside the array, where the reader looks
    stream = open_path(path, request.files)
    stream.name = name
    if file.endswith(".safetensors"):
        return read_safetensors(stream, request, sibling)
    return _read_stream(stream, request)


def _read_folder(path: Path, request: Request) -> Source:
    name = printable(str(path))
    folder = path.expanduser()
    if table := read_model(functools.partial(file_in, folder), name, request):
        return table
    vocabularies = find_vocabularies(folder)
    if len(vocabularies) > 1:
        models = listing(str(vocabulary.parent) for vocabulary in vocabularies)
        raise InputError(f"{name} holds several spaCy models. Convert one of {models}")
    if vocabularies:
        return read_spacy(vocabularies[0], name, request)
    files = one_table(
        files_in(folder), name, lambda file: _holds_table(folder / file, request), request
    )
    if not files:
        raise InputError(
            f"{name} is a folder, but holds no files of vectors, and is neither a spaCy model nor "
            "one with model.safetensors"
        )
    return _read_files([path / file for file in files], name, request)
