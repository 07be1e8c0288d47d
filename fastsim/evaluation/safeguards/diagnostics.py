"""The report's diagnostic sections, and the options that they take."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from fastsim.datasets import DataDir
from fastsim.datasets.table import TableSource
from fastsim.evaluation.outcome import Outcome
from fastsim.evaluation.protocol import Protocol
from fastsim.evaluation.safeguards import (
    analogy_controls,
    downstream,
    features,
    frequency,
    hubs,
    learned_metric,
    luce,
    probe,
    senses,
)
from fastsim.evaluation.safeguards.context import Context
from fastsim.evaluation.safeguards.downstream import DownstreamScores
from fastsim.evaluation.safeguards.sense_keys import Convention
from fastsim.evaluation.safeguards.word_counts import CountSource
from fastsim.evaluation.section import Section
from fastsim_store.errors import FastsimError, InputError, InputTypeError
from fastsim_store.store import Store

# In the order of the report. The probe's scores feed the section after it.
_BUILDERS: dict[str, tuple[str, Callable[[Context], Section]]] = {
    "frequency": (frequency.TITLE, frequency.section),
    "hubs": (hubs.TITLE, hubs.section),
    "senses": (senses.TITLE, senses.section),
    "analogies": (analogy_controls.TITLE, analogy_controls.section),
    "qvec": (features.TITLE, features.section),
    "probe": (probe.TITLE, probe.section),
    "downstream": (downstream.TITLE, downstream.section),
    "luce": (luce.TITLE, luce.section),
    "metric": (learned_metric.TITLE, learned_metric.section),
}
SECTIONS = tuple(_BUILDERS)
_SECTION_OF = {
    "senses": "senses",
    "frequencies": "frequency",
    "texts": "probe",
    "downstream": "downstream",
}


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """Which diagnostic `sections` a report gets (by default all), and what they work from.

    `senses` is an example of a sense's key, such as "word#2", for all stores or by store name.
    `frequencies` is a table or mapping of word counts, or "rows" for stores in frequency order;
    the default is SUBTLEX. `texts` is a table of labelled texts for the probe; the default is
    TREC. `downstream` is a table or mapping of your own scores by store. `encoding` is that of
    the files among these.
    """

    sections: str | Iterable[str] | None = None
    _: KW_ONLY
    senses: str | Mapping[str, str] | None = None
    frequencies: CountSource = None
    texts: TableSource | None = None
    downstream: DownstreamScores | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        given = SECTIONS if self.sections is None else self.sections
        names = (
            list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        )
        if unknown := [name for name in names if name not in SECTIONS]:
            raise InputError(f"there is no diagnostic {unknown[0]!r}; use {', '.join(SECTIONS)}")
        object.__setattr__(self, "sections", tuple(name for name in SECTIONS if name in names))
        if not isinstance(self.senses, str | Mapping | None):
            raise InputTypeError('senses is a key such as "word#2", or a dict of them by store')
        for example in self.senses.values() if isinstance(self.senses, Mapping) else [self.senses]:
            if example is not None:
                Convention.like(example)

    @property
    def everything(self) -> bool:
        return self.sections == SECTIONS

    @classmethod
    def asked(cls, everything: bool, names: Iterable[str], **options: Any) -> "Diagnostics | None":
        """All sections, or those named and those whose option is given, or None for none."""
        implied = [name for option, name in _SECTION_OF.items() if options.get(option) is not None]
        sections = [*(SECTIONS if everything else ()), *names, *implied]
        return cls(sections, **options) if sections else None


def diagnose(
    stores: Mapping[str, Store],
    outcomes: Iterable[Outcome],
    protocol: Protocol,
    options: Diagnostics,
    data_dir: DataDir,
    **resources: Any,
) -> list[Section]:
    """The sections asked for. One that fails holds the reason among its problems."""
    outcomes, sections = list(outcomes), []
    scores: dict[str, dict[str, float]] = {}
    for name in options.sections or ():
        title, build = _BUILDERS[name]
        context = Context(stores, outcomes, protocol, options, data_dir, resources, scores)
        try:
            sections.append(build(context))
        except FastsimError as error:
            context.problems.append(f"the {name} diagnostic failed: {error}")
            sections.append(context.section(title, f"This could not be computed: {error}"))
    return sections
