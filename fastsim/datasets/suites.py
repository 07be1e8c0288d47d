"""Named groups of tasks."""

from collections.abc import Iterable
from typing import NamedTuple

from fastsim.datasets.registry import DATASETS, Dataset, dataset_named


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
