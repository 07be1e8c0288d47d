"""Giving an older store the newest codes and checks, in place."""

import contextvars
from dataclasses import replace
from pathlib import Path

import h5py

from fastsim_store.convert import reader_share
from fastsim_store.errors import InputError
from fastsim_store.format.codecs import NEWEST
from fastsim_store.sources.base import Request
from fastsim_store.sources.opening import open_source
from fastsim_store.store import Store
from fastsim_store.support.arguments import checked
from fastsim_store.support.paths import PathLike
from fastsim_store.support.positional import Cursor
from fastsim_store.support.resources import Memory, Resources
from fastsim_store.support.scratch import TempDir
from fastsim_store.write.atomic import atomic_target
from fastsim_store.write.writer import write_store

_INSTEAD = "For a new store with this release's codes: fastsim convert STORE NEW"


@checked
def renew(
    path: PathLike,
    *,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> bool:
    """Give a store from an earlier release the newest codes, which make its searches quicker.

    Its words, vectors, subwords and history stay as they are, and so do all answers and any graph
    made from it. The file is replaced only once the new one is complete, so that needs room too.

    Parameters
    ----------
    path : path
        The store. It is checked first, and a damaged one is left as it is.
    memory, threads, progress, temp_dir : optional
        As for `convert`.

    Returns
    -------
    bool
        False if it had the newest codes already, and was not written.

    Examples
    --------
    >>> fastsim.renew("minilm.h5")
    False
    """
    resources = Resources.of(memory, threads, progress, temp_dir)
    # This call alone replaces the file that it reads, so that is not noted among the inputs.
    unnoted = contextvars.Context().run
    with unnoted(Store, path) as store:
        if store.raw.screen is None:
            raise InputError(f"the codes of {store.path} are a later release's. {_INSTEAD}")
        if store.raw.screen.codec.version == NEWEST:
            return False
        with atomic_target(store.path, overwrite=True) as temporary:
            unnoted(_write_again, store, temporary, resources)
    return True


def _write_again(old: Store, path: Path, resources: Resources) -> None:
    report = old.report
    with open_source(old, Request(reader_share(resources, old.path), narrow=True)) as table:
        traits = replace(table.traits, steps=report.steps)
        same = replace(table, origin=report.source, format=report.format, notes=report.notes)
        write_store(path, replace(same, traits=traits), report.options, resources)
    with Store(path) as new:
        if lost := sorted(_contents(old) - _contents(new)):
            raise InputError(f"{old.path} holds {lost[0]!r}, which would be lost. {_INSTEAD}")
        if new.raw.identity != old.raw.identity:
            raise InputError(f"the words or vectors of {old.path} would change. {_INSTEAD}")
    old.raw.check_unchanged()


def _contents(store: Store) -> set[str]:
    """The names in a store's root, which a user may have added to."""
    with h5py.File(Cursor(store.raw.file.fileno()), "r") as root:
        return {*root, *root.attrs}
