"""Commands that describe, check and export stores."""

import dataclasses
import json
from typing import Any

import click

import fastsim
from fastsim.cli import options
from fastsim.cli.options import opens
from fastsim_store.support.display import printable


@click.command("info")
@click.argument("store", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@opens("store")
def info_command(store: "fastsim.Store | None", as_json: bool) -> None:
    """Describe a store, and this machine's default budget, threads and kernel."""
    from fastsim.engine.machine import kernel_name  # loads Numba, so only once the store is sound
    from fastsim_store.format.report import labelled_lines
    from fastsim_store.support.resources import Resources

    facts, lines = ({}, []) if store is None else _described(store)
    kernel = kernel_name()
    memory, threads, *_ = Resources.of()
    facts |= {"memory": memory, "threads": threads, "kernel": kernel}
    lines += [
        ("budget", f"{memory / 2**20:.4g} MiB"),
        ("threads", str(threads)),
        ("kernel", kernel),
    ]
    click.echo(json.dumps(facts, indent=1) if as_json else labelled_lines(lines))


def _described(store: "fastsim.Store") -> tuple[dict[str, Any], list[tuple[str, str]]]:
    from fastsim_store.format.codecs import NEWEST
    from fastsim_store.format.layout import NARROW, format_version

    stored = store.raw.stored_vectors.dtype
    version = format_version(stored)
    values = NARROW.get(stored, "float32")
    size = store.path.stat().st_size
    screen = store.raw.screen
    spelling = store.raw.spelling
    report = store.report
    if spelling.tokenizer or not spelling.plain or report.spelling:
        report = dataclasses.replace(
            report, spelling=spelling.pattern, tokenizer=spelling.tokenizer
        )
    facts = {
        "store": str(store.path),
        "bytes": size,
        "format_version": version,
        "values": values,
        "codes": screen is not None,
        "codes_version": screen.codec.version if screen else None,
        **dataclasses.asdict(report),
        "spelling": spelling.pattern,
    }
    lines = [("store", f"{store.path} ({size / 1e6:,.1f} MB, format {version})")]
    lines += [("values", values)] * (stored in NARROW)
    lines += report.lines()
    if screen is None:
        lines.append(("codes", "from another release; convert again for the fastest search"))
    elif screen.codec.version < NEWEST:
        advice = "searches would be quicker after: fastsim renew STORE"
        lines.append(("codes", f"version {screen.codec.version}; {advice}"))
    return facts, lines


@click.command("verify")
@click.argument("store")
@options.resources
def verify_command(store: str, **settings: Any) -> None:
    """Check every checksum of a store, and name any damaged rows."""
    count = fastsim.verify(store, **settings)
    click.echo(f"{printable(store)} is intact: all {count:,} checksums match")


@click.command("renew")
@click.argument("stores", nargs=-1, required=True)
@options.resources
@options.temp_dir
def renew_command(stores: tuple[str, ...], **settings: Any) -> None:
    """Give older stores the newest codes, in place, for quicker searches."""
    for store in stores:
        state = "is renewed" if fastsim.renew(store, **settings) else "already has the newest codes"
        click.echo(f"{printable(store)} {state}")


@click.command("export")
@click.argument("store")
@click.argument("target")
@click.option(
    "--format",
    type=click.Choice(["word2vec-text", "word2vec-binary", "npy"]),
    help="What to write. [default: told by TARGET's ending]",
)
@click.option("--skip-unwritable", is_flag=True, help="Leave out words the format cannot hold.")
@options.overwrite
@options.resources
def export_command(store: str, target: str, **settings: Any) -> None:
    """Write a store as word2vec or NumPy files, without loss.

    TARGET ends in .txt or .vec (word2vec text), .bin (word2vec binary) or .npy, whose words go to
    NAME.vocab beside it.
    """
    click.echo(f"wrote {printable(str(fastsim.export(store, target, **settings)))}")
