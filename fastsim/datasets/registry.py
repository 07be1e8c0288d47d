"""What is known about each public data set and suite. The facts are in registry.toml."""

import difflib
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import resources
from typing import NamedTuple
from urllib.parse import quote

from fastsim_store.errors import InputError, InputTypeError


@dataclass(frozen=True)
class Dataset:
    name: str
    title: str
    kind: str
    items: int
    citation: str
    licence: str
    address: str
    files: dict[str, str]  # name within the data set's folder -> SHA-256
    measures: str = ""
    home: str = ""
    note: str = ""
    suffix: str = ""

    def url(self, file: str) -> str:
        return self.address + quote(file) + self.suffix


_FACTS = tomllib.loads(resources.files(__package__).joinpath("registry.toml").read_text("utf-8"))
DATASETS = {name: Dataset(name, **facts) for name, facts in _FACTS.items()}


def dataset_named(name: str) -> Dataset:
    if not isinstance(name, str):
        raise InputTypeError(f"a data set's name must be text, not {name!r:.60}")
    if name not in DATASETS:
        raise InputError(f"there is no data set {name!r}. {hint(name, list(DATASETS))}")
    return DATASETS[name]


def hint(name: str, names: list[str]) -> str:
    close = difflib.get_close_matches(name.lower(), names, n=3)
    guess = f"Did you mean {' or '.join(close)}? " if close else ""
    return f"{guess}`fastsim datasets` lists the data sets"


class Suite(NamedTuple):
    tasks: tuple[str, ...]
    metrics: tuple[str, ...] = ("cosine",)
    citation: str = ""
    ridge: bool = False  # whether it also compares the stores with each other


SUITES = {
    "standard": Suite(("ws353", "men", "simlex999", "google-analogy")),
    # TOEFL takes part where the user has supplied it.
    "pereira": Suite(
        ("usf", "men", "ws353", "simlex999", "toefl", "google-analogy"),
        ("cosine", "correlation", "euclidean"),
        "Pereira, Gershman, Ritter & Botvinick, 2016",
        ridge=True,
    ),
    "faruqui": Suite(
        (
            *("rg65", "mc30", "ws353", "yp130", "mturk287", "mturk771"),
            *("men", "rw", "verb143", "simlex999", "scws"),
        ),
        citation="Faruqui, Tsvetkov, Rastogi & Dyer, 2016",
    ),
}


def datasets_of(names: Iterable[str]) -> list[Dataset]:
    """The public data sets that these data sets and suites need; all, if none is named."""
    needed = []
    for name in names:
        if suite := SUITES.get(name):
            needed += [task for task in suite.tasks if task in DATASETS]
            needed += ["concreteness"] * suite.ridge
        else:
            needed.append(name)
    return [dataset_named(name) for name in dict.fromkeys(needed or DATASETS)]
