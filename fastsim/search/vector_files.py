"""Vectors in any form that `convert` takes, as a store for the length of a call."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from fastsim_store.convert import reader_share, warn_of_oddities
from fastsim_store.errors import FastsimError, FileError, InputError, InputTypeError
from fastsim_store.format.hdf5_input import catalogue, is_hdf5, open_file
from fastsim_store.format.layout import FORMAT_NAME
from fastsim_store.names import is_published
from fastsim_store.sources.base import Request
from fastsim_store.sources.hdf5 import store_of
from fastsim_store.sources.opening import open_source
from fastsim_store.store import Store, note_stores, using
from fastsim_store.support.paths import as_path
from fastsim_store.support.resources import Resources
from fastsim_store.write.writer import write_store

_NUMBERED = "row numbers"  # in the note on a table that has no keys


@contextmanager
def as_store(
    vectors: object, name: str, resources: Resources, *, shared: bool = False
) -> Iterator[Store]:
    """Open a store, or stream any other table into a temporary one. `name` is the argument's.

    Unless it is `shared` with other processes, a temporary store loses its name once it is open,
    so that even a killed process leaves nothing behind.
    """
    path = as_path(vectors, name) if isinstance(vectors, str | os.PathLike) else None
    is_store, member = _look_inside(path)
    if is_store or is_published(path) or store_of(vectors) is not None:
        with using(path or store_of(vectors)) as store:  # type: ignore[arg-type]
            yield store
        return
    note_stores(vectors)
    with ExitStack() as stack:
        target = _temporary_folder(stack, resources) / "vectors.h5"
        request = Request(reader_share(resources, target), member=member)
        try:
            with open_source(vectors, request) as table:
                table.traits.settle(None, False, table.origin)
                write_store(target, table, {}, resources)
        except InputError as error:
            if type(error) not in (InputError, InputTypeError):
                raise
            advice = "fastsim.convert has more options, and its store may be given instead"
            raise type(error)(f"{name}: {error}. {advice}") from error
        store = stack.enter_context(closing(Store(target)))
        if not shared:
            shutil.rmtree(target.parent, ignore_errors=True)
        store.path = store.raw.path = path or Path(name)  # as messages should speak of it
        notes = [note for note in store.report.notes if _NUMBERED not in note]
        warn_of_oddities(replace(store.report, notes=notes, repeats=0))
        yield store


def _temporary_folder(stack: ExitStack, resources: Resources) -> Path:
    try:
        folder = tempfile.TemporaryDirectory(prefix=".fastsim-", dir=resources.temp_dir)
    except OSError as error:
        raise FileError(
            f"cannot keep temporary data in {resources.temp_dir or tempfile.gettempdir()}: "
            f"{error.strerror}. Name another folder with temp_dir (--temp-dir)"
        ) from error
    return Path(stack.enter_context(folder))


def _look_inside(path: Path | None) -> tuple[bool, str | None]:
    """Tell whether a file is a store and, if it is one of ann-benchmarks, name its queries."""
    if path is None or not path.is_file():
        return False, None
    # Of a file that cannot be read so, its reader says what is wrong.
    with suppress(FastsimError), closing(open_file(path)) as file:
        if is_hdf5(file):
            with catalogue(file) as found:
                is_benchmark = found.has("train") and found.has("test")
                return found.attribute("format") == FORMAT_NAME, "test" if is_benchmark else None
    return False, None
