"""Opening any source."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from fastsim_store.errors import InputError
from fastsim_store.format.traits import Traits
from fastsim_store.sources.archives import checksummed, read_tar, read_zip
from fastsim_store.sources.base import Request, Source, listing
from fastsim_store.sources.detection import FORMATS, identify, read_format
from fastsim_store.sources.hdf5 import read_store, store_of
from fastsim_store.sources.hub import HubAddress, is_hub_address
from fastsim_store.sources.objects import read_object
from fastsim_store.sources.plausibility import screened
from fastsim_store.sources.safetensors import PADDING, read_model, read_safetensors
from fastsim_store.sources.spacy import find_vocabularies, read_spacy
from fastsim_store.support.display import printable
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
        return read_object(source, request)
    if is_hub_address(source):
        return _read_hub(HubAddress(str(source)), request)
    if isinstance(source, str) and source.startswith(("http://", "https://")):
        raise InputError(f"{printable(source)} is a web address. Download the file first")
    if source != "-" and os.path.isdir(os.path.expanduser(source)):
        return _read_folder(Path(source), request)
    return _read_stream(open_input(source, request.files), request)


def _read_stream(stream: Stream, request: Request) -> Source:
    format, stream = identify(stream, request)
    if format == "zip":
        return read_zip(stream, request)
    if format == "tar":
        return read_tar(stream, request)
    return checksummed(read_format(format, stream, request), stream, request)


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
    if not (path := address.fetch(address.file) if address.file else None):
        if table := read_model(address.find, address.name, request):
            return table
        raise address.missing()
    if request.words is None and path.suffix == ".npy":
        address.sibling(f"{path.stem}.vocab")  # it lands beside the array, where the reader looks
    stream = open_path(path, request.files)
    stream.name = address.name
    if address.file.endswith(".safetensors"):
        return read_safetensors(stream, request, address.sibling)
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
    raise InputError(
        f"{name} is a folder, but neither a spaCy model nor one with model.safetensors. "
        "Name a file in it"
    )
