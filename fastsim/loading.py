"""Vectors by name: downloaded, checked and converted once, into the cache."""

import itertools
import os
import posixpath
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from fastsim_store import cache, names
from fastsim_store.cache import require_disk
from fastsim_store.errors import BudgetError, FileError, InputError, InputTypeError, warn_caller
from fastsim_store.names import Published
from fastsim_store.sources.base import Request
from fastsim_store.sources.hub import HubAddress, is_hub_address
from fastsim_store.store import Store
from fastsim_store.support.arguments import checked
from fastsim_store.support.paths import cache_folder, has_digest
from fastsim_store.support.resources import Memory, Resources
from fastsim_store.support.scratch import TempDir
from fastsim_store.write.atomic import atomic_target

_ROW_BYTES = 90  # of a store, besides a row's values and its codes
# The least that a store takes for each byte of gzipped text, if the number of words is not known.
_GROWTH = 2


@checked
def load(
    name: str,
    *,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> Store:
    """Open published vectors by name. The first call downloads, checks and converts them.

    The store stays in the cache, so later calls need no connection, and the name then serves
    wherever a store's path does. A download that was cut short goes on where it stopped.

    Parameters
    ----------
    name : str
        One that `fastsim get --list` shows, such as "glove-wiki-gigaword-300", "glove.840B.300d" or
        "cc.de.300", or an address on the hub, `hf://owner/model[/file]`.
    memory, threads, progress, temp_dir : optional
        As for `convert`.

    Returns
    -------
    Store

    Examples
    --------
    >>> store = fastsim.load("hf://sentence-transformers/all-MiniLM-L6-v2")
    >>> len(store), store.dim
    (30522, 384)
    """
    if not isinstance(name, str):
        raise InputTypeError(
            f"name must be text, not {type(name).__name__}. For a store's file, use fastsim.open"
        )
    resources = Resources.of(memory, threads, progress, temp_dir)
    path = names.store_path(name)
    return cache.made_once(path, name, resources, lambda: _make_store(name, path, resources))


def _make_store(name: str, path: Path, resources: Resources) -> Store:
    # Opening a store that is there already needs none of the readers.
    from fastsim_store.convert import reader_share, warn_of_oddities

    request = Request(reader_share(resources, path), narrow=True)
    if path.exists():
        warn_caller(f"the store of {name} in the cache cannot be used, so it is made again")
    if is_hub_address(name):
        _convert_address(name, path, request, resources)
    else:
        table = names.published()[name]
        with _file_of(table, resources.progress) as file:
            _convert(file, table.address, path, replace(request, member=table.member), resources)
    store = cache.open_held(path)
    warn_of_oddities(store.report)
    return store


def _convert_address(address: str, path: Path, request: Request, resources: Resources) -> None:
    try:
        _convert(address, address, path, request, resources)
    except InputError as error:
        if "(--" not in str(error):
            raise
        raise InputError(
            f"{error}. That is an option of fastsim convert, which takes this address"
        ) from error


def _convert(
    source: Path | str, origin: str, path: Path, request: Request, resources: Resources
) -> None:
    from fastsim_store.sources.opening import open_source
    from fastsim_store.write.writer import write_store

    with atomic_target(path, True) as temporary, open_source(source, request) as table:
        first = next(table.blocks)
        row = first[1][0]
        size = _store_bytes(table.rows or 0, len(row), row.itemsize)
        require_disk(path.parent, size, f"the store of {origin}")
        table = replace(table, blocks=itertools.chain([first], table.blocks), origin=origin)
        write_store(
            temporary, table, {"member": request.member} if request.member else {}, resources
        )


def _store_bytes(rows: int, dim: int, itemsize: int = 4) -> int:
    return rows * (dim * (itemsize + 1) + _ROW_BYTES)


@contextmanager
def _file_of(table: Published, progress: bool | None) -> Iterator[Path]:
    """Yield a table's file: another library's copy, or a download that goes once it has served."""
    if copy := _copy_here(table):
        require_disk(cache_folder(), _store_bytes(table.words or 0, table.dim), table.name)
        yield copy
        return
    path = cache_folder() / "downloads" / posixpath.basename(table.address)
    with cache.turn_at(path):  # several tables may come in one archive
        if not path.is_file():
            _download(table, path, progress)
        try:
            with closing(cache.hold(path)):
                yield path
        except BudgetError:
            raise
        except InputError as error:  # as when the compressed file's own checksum fails
            cache.remove(path, if_unsure=True)
            raise FileError(
                f"the download of {table.name} cannot be read, and was removed: {error}"
            ) from error
        if table.member is None:
            cache.remove(path, if_unsure=True)


def _copy_here(table: Published) -> Path | None:
    """Find the file where gensim or the hub's client would keep it."""
    if is_hub_address(table.address):
        return HubAddress(table.address).cached()
    folder = Path(os.environ.get("GENSIM_DATA_DIR") or "~/gensim-data").expanduser()
    path = folder / table.name / f"{table.name}.gz"
    if not table.md5 or not os.path.isfile(path):
        return None
    if has_digest(path, f"md5:{table.md5}"):
        return path
    warn_caller(f"{path} is not the published file, as its MD5 differs, so it is not used")
    return None


def _download(table: Published, path: Path, progress: bool | None) -> None:
    from fastsim.datasets import transfer

    partial = path.with_name(f"{path.name}.part")

    def check_room(size: int, left: int) -> None:
        store = _store_bytes(table.words, table.dim) if table.words else _GROWTH * size
        require_disk(path.parent, left + store, f"the download and the store of {table.name}")

    size = table.bytes or 0
    check_room(size, size - min(size, transfer.size_of(partial)))
    url = table.address
    digest = table.md5 and f"md5:{table.md5}"
    if is_hub_address(url):  # whose own client starts afresh in every run
        url, digest = HubAddress(url).location()
    offline = f"run `fastsim get {table.name} -o vectors.h5` on a connected machine, and copy that"
    with transfer.explained(
        table.name, url, path.parent, "MD5" if table.md5 else "SHA-256", offline
    ):
        try:
            partial.touch()
            cache.record_origin(partial, table.address)
            with closing(cache.hold(partial)):
                transfer.complete(url, digest, partial, progress, check_room)
            cache.record_origin(path, table.address)
            partial.replace(path)
        finally:
            if not transfer.size_of(partial):
                cache.remove(partial, if_unsure=True)
