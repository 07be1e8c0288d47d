"""Named groups of tasks."""

from typing import NamedTuple


class Suite(NamedTuple):
    tasks: tuple[str, ...]
    metrics: tuple[str, ...] = ("cosine",)
    citation: str = ""


SUITES = {
    "standard": Suite(("ws353", "men", "simlex999", "google-analogy")),
    # TOEFL takes part where the user has supplied it.
    "pereira": Suite(
        ("usf", "men", "ws353", "simlex999", "toefl", "google-analogy"),
        ("cosine", "correlation", "euclidean"),
        "Pereira, Gershman, Ritter & Botvinick, 2016",
    ),
    "faruqui": Suite(
        (
            *("rg65", "mc30", "ws353", "yp130", "mturk287", "mturk771"),
            *("men", "rw", "verb143", "simlex999", "scws"),
        ),
        citation="Faruqui, Tsvetkov, Rastogi & Dyer, 2016",
    ),
}
