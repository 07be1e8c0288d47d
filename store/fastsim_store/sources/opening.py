"""Opening any source."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fastsim_store.errors import InputError
from fastsim_store.limits import MAX_ROWS
from fastsim_store.resources import positive_int
from fastsim_store.scratch import TempDir
from fastsim_store.sources.base import Block, Request, Source, Words
from fastsim_store.sources.hub import PREFIX, HubAddress
from fastsim_store.sources.lines import check_encoding
from fastsim_store.sources.npy import read_npy
from fastsim_store.sources.objects import read_object
from fastsim_store.sources.safetensors import read_model
from fastsim_store.sources.streams import open_path, unwrapped
from fastsim_store.sources.word2vec import read_binary


@contextmanager
def open_source(
    source: object,
    *,
    words: Words = None,
    member: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    limit: int | None = None,
    memory: int,
    threads: int,
    temp_dir: TempDir = None,
) -> Iterator[Source]:
    """Yield the table in `source`, to be read while holding at most `memory` bytes."""
    limit = None if limit is None else positive_int(limit, "limit")
    if encoding is not None:
        check_encoding(encoding)
    with ExitStack() as resources:
        request = Request(
            resources, memory, threads, words, member, format, encoding, limit, temp_dir
        )
        table = _read(source, request)
        rows = None if table.rows is None else request.wanted(table.rows)
        yield Source(_counted(table), table.format, table.origin, rows, request.notes)


def _read(source: object, request: Request) -> Source:
    if not isinstance(source, str | os.PathLike):
        return read_object(source, request)
    if isinstance(source, str) and source.startswith(PREFIX):
        address = HubAddress(source)
        if table := read_model(address.find, address.name, request):
            return table
        raise address.missing()
    stream = unwrapped(open_path(Path(source), request), request)
    return (read_npy if stream.head(1) == b"\x93" else read_binary)(stream, request)


def _counted(table: Source) -> Iterator[Block]:
    rows = 0
    for words, vectors in table.blocks:
        rows += len(words)
        if rows > MAX_ROWS:
            raise InputError(f"{table.origin} has more rows than the limit of {MAX_ROWS:,}")
        if words:
            yield words, vectors
    if not rows:
        raise InputError(f"{table.origin} holds no vectors")
