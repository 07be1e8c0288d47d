"""Commands that look after what fastsim keeps between runs."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from fastsim.cli import options
from fastsim.cli.output import print_table
from fastsim_store.errors import FileError, InputError
from fastsim_store.support.display import printable, quoted

if TYPE_CHECKING:
    from fastsim_store.cache import Entry


@click.command("cache")
@click.argument("names", nargs=-1)
@click.option("--orphans", is_flag=True, help="Only what will never be used again.")
@click.option("--clear", is_flag=True, help="Remove what is listed, unless it is in use.")
@options.output
def cache_command(names: tuple[str, ...], orphans: bool, clear: bool, style: str | None) -> None:
    """Show or clear the cache of downloads and converted stores.

    NAMES are kinds or entries, as listed, or names that were given to `get`; without any, all are
    meant. An orphan was made from a file that has since changed or gone. Files that fastsim did not
    put there are left alone.
    """
    from fastsim_store.cache import entries
    from fastsim_store.support.paths import cache_folder

    found = [*entries(), *_data_sets()]
    for name in set(names).difference(*map(_names_of, found)):
        raise InputError(f"the cache holds nothing called {quoted(name)}. See: fastsim cache")
    records = []
    total = 0
    for entry in found:
        if (entry.orphaned or not orphans) and (not names or _names_of(entry) & {*names}):
            size = entry.bytes
            state = f"orphan: {entry.orphaned}" if entry.orphaned else "kept"
            if clear:
                state = "removed" if _removed(entry) else "in use"
            total += size * (state != "in use")
            records.append([entry.kind, entry.name, size, state, entry.source])
    if records or style:
        print_table(["kind", "name", "bytes", "state", "source"], records, style)
    if not style:
        place = printable(str(cache_folder()))
        click.echo(f"{total / 1e6:,.1f} MB {'removed from' if clear else 'in'} {place}")


def _names_of(entry: "Entry") -> set[str]:
    """Published vectors also go by the name that got them."""
    return {entry.kind, entry.name, *[entry.source] * (entry.kind == "vectors")}


def _data_sets() -> Iterator["Entry"]:
    """List the cached data sets' published files. Users may keep their own beside them."""
    from fastsim.datasets.registry import DATASETS
    from fastsim_store.cache import Entry
    from fastsim_store.support.paths import cache_folder

    for name, dataset in DATASETS.items():
        paths = [cache_folder() / "datasets" / name / file for file in dataset.files]
        if present := [path for path in paths if path.is_file()]:
            yield Entry("datasets", name, present, dataset.home)


def _removed(entry: "Entry") -> bool:
    from fastsim_store.cache import remove
    from fastsim_store.support.paths import cache_folder

    gone = [remove(path, if_unsure=True) for path in entry.paths]
    for path in entry.paths:
        for folder in path.relative_to(cache_folder()).parents[:-2]:
            with suppress(OSError):  # it is not empty
                (cache_folder() / folder).rmdir()
    return all(gone)


@click.command("compile")
@click.option(
    "--progress/--no-progress", default=None, help="Show a progress bar. [default: on a terminal]"
)
def compile_command(progress: bool | None) -> None:
    """Compile every kernel now, so that no later call has to.

    Run it when building a container image or a shared installation, which may then be read-only.
    The code is for this model of processor, so run it once on each that will use the installation.
    """
    from fastsim.cli.warm_up import warm_up
    from fastsim.engine.machine import kernel_name
    from fastsim.kernels import cache

    if (folder := cache.writable_folder()) is None:
        raise FileError("no folder can keep the kernels. Name a writable one with NUMBA_CACHE_DIR")
    warm_up(progress)
    if cache.failures:
        raise FileError(f"cannot keep the kernels in {folder}: {cache.failures[0].strerror}")
    click.echo(f"the {kernel_name()} kernels are compiled, in {printable(str(folder))}")
