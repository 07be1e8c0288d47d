"""The command that gets published vectors by name."""

import os
import shlex
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

import fastsim
from fastsim.cli import options
from fastsim.cli.output import print_table
from fastsim_store.errors import InputError
from fastsim_store.support.display import printable, quoted

_COLUMNS = ["name", "words", "dimensions", "download", "here", "about", "licence"]


@click.command("get")
@click.argument("name", required=False)
@click.option("--list", "listing", is_flag=True, help="List the names, or those that mention NAME.")
@click.option("-o", "--output", "target", metavar="FILE", help="Also put the store here.")
@options.overwrite
@options.output
@options.resources
@options.temp_dir
def get_command(
    name: str | None,
    listing: bool,
    target: str | None,
    overwrite: bool,
    style: str | None,
    **settings: Any,
) -> None:
    """Download published vectors by name, and make a store of them.

    NAME is one that --list shows, or an address such as hf://sentence-transformers/all-MiniLM-L6-v2.
    The store stays in the cache, and from then on NAME serves as STORE in any command, offline too.
    """
    from fastsim_store.names import store_path
    from fastsim_store.support.paths import is_same_file
    from fastsim_store.write.atomic import atomic_target, check_targets

    if listing:
        return _list(name or "", style)
    if name is None:
        raise click.UsageError("Give a NAME, or --list to see the names.")
    path = store_path(name)
    if target is not None and not is_same_file(target, path):
        check_targets([target], overwrite)
    with fastsim.load(name, **settings) as store:
        if target is not None and not is_same_file(target, path):
            with atomic_target(target, overwrite) as temporary:
                _link_or_copy(path, temporary)
    place = target or str(store.path)
    if style:
        record = [name, len(store), store.dim, place]
        return print_table(["name", "words", "dimensions", "store"], [record], style)
    size = f"{len(store):,} words x {store.dim:,} dimensions"
    click.echo(printable(f"{name}: {size}, in {place}"))
    click.echo(printable(f"Next: fastsim neighbours {shlex.quote(target or name)} WORD"))


def _link_or_copy(source: Path, target: Path) -> None:
    """Give a file a second name, which takes no room and outlasts the first, or else copy it."""
    from fastsim_store.cache import require_disk

    if not target.exists():  # one that does is to keep the permissions of a file that it replaces
        with suppress(OSError):  # another drive, or one without links
            return os.link(source, target)
    require_disk(target.parent, source.stat().st_size, "a copy of the store")
    shutil.copyfile(source, target)


def _list(text: str, style: str | None) -> None:
    from fastsim_store.names import matching, store_path

    if not (tables := matching(text)):
        raise InputError(f"no name or description holds {quoted(text)}. See: fastsim get --list")
    records = []
    for table in tables:
        size: object = table.bytes
        words: object = table.words
        if not style:
            size = f"{table.bytes / 1e6:,.0f} MB" if table.bytes else "not stated"
            words = f"{table.words:,}" if table.words else ""
        here = "yes" if store_path(table.name).is_file() else "no"
        records.append([table.name, words, table.dim, size, here, table.about, table.licence])
    print_table(_COLUMNS, records, style)
    if not style:
        click.echo("Any hf://owner/model[/file] is a name too. Get one with: fastsim get NAME")
