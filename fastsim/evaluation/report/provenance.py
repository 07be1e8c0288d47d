"""What every methods paragraph says: the software, and which vectors were used."""

import functools
import platform
import re
from collections.abc import Sequence
from importlib import metadata

from fastsim_store import __version__
from fastsim_store.format.report import described
from fastsim_store.names import published
from fastsim_store.sources.hub import is_hub_address
from fastsim_store.store import Store

_CHECKSUM_DIGITS = 16  # as in the report's table of stores


@functools.cache
def software() -> str:
    libraries = [f"{name} {metadata.version(name)}" for name in ("NumPy", "SciPy", "Numba")]
    return f"fastsim {__version__} (Python {platform.python_version()}, {', '.join(libraries)})"


def store_facts(store: Store) -> str:
    """Say what tells a store from any other. No folder is named, as a paper will show it."""
    report = store.report
    facts = [f"{len(store):,} {'texts' if report.model else 'words'}", f"{store.dim:,} dimensions"]
    facts.append(f"checksum {store.raw.identity[:_CHECKSUM_DIGITS]}")
    if report.steps:
        facts.append(f"derived from another store: {_without_folders(report.steps)}")
    elif name := _published_name(store):
        facts.insert(0, f"the published vectors {name}")
    if not report.steps and (options := {k: v for k, v in report.options.items() if k != "member"}):
        settings = [f"{name}={value}" for name, value in options.items()]
        facts.append(f"converted with {_without_folders(settings)}")
    return ", ".join(facts)


def store_notes(name: str, store: Store, spelt: bool = True, typed: bool = True) -> list[str]:
    """Say how a store takes its texts, if that is not simply as its keys.

    Exact look-up applies no spelling, and some measures change the texts that were `typed`.
    """
    notes = []
    if spelt and not store.raw.spelling.plain:
        notes.append(f"The words of {name} were looked up by its spelling, {store.raw.spelling}.")
    if model := store.report.model:
        notes.append(
            f"The vectors of {name} are from the sentence model {described(model)}, which took "
            f"each text as one unit{', as typed' * typed}."
        )
        if losses := [note for note in store.report.notes if note.startswith("texts ")]:
            notes.append(f"Among all the texts of {name} were {'; '.join(losses)}.")
    return notes


def _published_name(store: Store) -> str:
    report = store.report
    origin = report.source, report.options.get("member")
    names = [one.name for one in published().values() if (one.address, one.member) == origin]
    return (
        names[0] if names else report.source * (is_hub_address(report.source) and not report.model)
    )


def _without_folders(texts: Sequence[str]) -> str:
    return re.sub(r"(?<![^\s=(])(?:[A-Za-z]:|~)?[/\\]\S*[/\\](?=\w)", "", "; ".join(texts))
