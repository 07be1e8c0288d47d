"""A set of items to score stores on."""

import contextlib
import dataclasses
import functools
import hashlib
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastsim_store.errors import InputError, InputTypeError
from fastsim_store.support.inputs import Inputs

Mask = NDArray[np.bool_]

# The columns of `Task.items` for each kind.
COLUMNS = {
    "pairs": ["word1", "word2", "rating"],
    "choices": ["probe", "choices", "answer"],
    "analogies": ["section", "a", "a_star", "b", "answers"],
    "association": ["cue", "response", "strength"],
}
# What a task can measure, in the order of the report.
MEASURES = ["similarity", "relatedness", "mixed", "ratings", "association", "synonyms", "analogy"]


@dataclass(frozen=True, eq=False)
class Task:
    """Items of one kind, from `load` or `read_task`.

    Attributes
    ----------
    name : str
    kind : {"pairs", "choices", "analogies", "association"}
    measures : str
        What the items test, such as "similarity".
    items : DataFrame
        A row for each item.
    parts : dict of str to mask
        Subsets that are scored too.
    main_parts : tuple of str
        The parts that are shown and tested beside the whole.
    averages_sections : bool
        Whether every section weighs the same in the score, rather than every item.
    dev, published_dev : mask
        The items to tune on, and the authors' choice of them if there is one.
    dataset : str or None
        Its key in `DATASETS`.
    by_rater : DataFrame or None
        Each `rating` that one `rater` gave one `item`, by their numbers, where those are known.
    note : str
        How the ratings were averaged or turned, if they were.
    distances : bool
        Whether the table held distances. Each rating is then the negative of one.
    missing_rows, missing_ratings : int
        The table's rows that were left out for a missing word or value, and its ratings that were
        not given, whether or not a row was lost by that.

    Examples
    --------
    >>> task = fastsim.datasets.load("simlex999")
    >>> task.words()[:2], len(task.part("verbs").items), len(task.subset(task.dev).items) < 999
    (['old', 'new'], 222, True)
    """

    name: str
    kind: str
    measures: str
    items: pd.DataFrame = field(repr=False)
    parts: dict[str, Mask] = field(default_factory=dict, repr=False)
    main_parts: tuple[str, ...] = field(default=(), repr=False)
    averages_sections: bool = field(default=False, repr=False)
    published_dev: Mask | None = field(default=None, repr=False)
    dataset: str | None = field(default=None, repr=False)
    by_rater: pd.DataFrame | None = field(default=None, repr=False)
    note: str = field(default="", repr=False)
    distances: bool = field(default=False, repr=False)
    missing_rows: int = field(default=0, repr=False)
    missing_ratings: int = field(default=0, repr=False)
    _inputs: Inputs = field(default=frozenset(), repr=False)  # the files that it was read from

    @functools.cached_property
    def dev(self) -> Mask:
        """Mark the items to tune on: the published split, or else half, picked by their words.

        Returns
        -------
        array of bool

        Examples
        --------
        >>> int(fastsim.datasets.load("men").dev.sum())
        2000
        """
        if self.published_dev is not None:
            return self.published_dev
        keys = {
            "pairs": ["word1", "word2"],
            "choices": ["probe"],
            "analogies": ["a", "a_star", "b"],
            "association": ["cue"],
        }[self.kind]
        return np.array([_is_dev(words) for words in self.items[keys].to_numpy()], bool)

    def words(self) -> list[str]:
        """List each word that a store is asked for, once.

        Returns
        -------
        list of str
        """
        items = self.items
        if self.kind == "association":
            return list(dict.fromkeys(items["cue"]))
        lists = {"choices": "choices", "analogies": "answers"}.get(self.kind)
        singles = [
            name for name in ("word1", "word2", "probe", "a", "a_star", "b") if name in items
        ]
        listed = itertools.chain.from_iterable(items[lists].tolist() if lists else [])
        return list(dict.fromkeys([*items[singles].to_numpy().ravel(), *listed]))

    def part(self, name: str) -> "Task":
        """Take one of `parts`, as a task of its own.

        Parameters
        ----------
        name : str
            A key of `parts`.

        Returns
        -------
        Task
        """
        if not isinstance(name, str) or name not in self.parts:
            known = ", ".join(self.parts) or "none"
            raise InputError(f"{self.name} has no part with the name {name!r:.60}; it has {known}")
        subset = self.subset(self.parts[name])
        return dataclasses.replace(subset, name=f"{self.name}/{name}", parts={}, main_parts=())

    def subset(self, mask: Mask) -> "Task":
        """Copy the task with only some of its items.

        Parameters
        ----------
        mask : array of bool
            Whether to keep each item.

        Returns
        -------
        Task
        """
        if isinstance(mask, pd.Series) and not mask.index.equals(self.items.index):
            raise InputError(
                "mask is a Series whose index is not that of the items. Give its "
                "reindex(task.items.index), or its to_numpy() if it is in their order"
            )
        mask = _as_mask(mask, len(self.items))
        if (given := self.by_rater) is not None:
            given = given[mask[given["item"]]]
            given = given.assign(item=mask.cumsum()[given["item"]] - 1)
        return dataclasses.replace(
            self,
            by_rater=given,
            items=self.items[mask].reset_index(drop=True),
            parts={name: part[mask] for name, part in self.parts.items()},
            published_dev=None if self.published_dev is None else self.published_dev[mask],
        )

    def _repr_html_(self) -> str:
        return str(self.items.to_html(max_rows=10))


def _as_mask(mask: Any, size: int) -> Mask:
    if isinstance(mask, slice):
        return np.isin(np.arange(size), np.arange(size)[mask])
    with contextlib.suppress(ValueError):
        if (values := np.asarray(mask)).dtype == bool and values.shape == (size,):
            return values
    raise InputTypeError(f"mask must be {size:,} values of True or False")


def parts_by(labels: "pd.Series | list[str]") -> dict[str, Mask]:
    codes, names = pd.factorize(np.asarray(labels, object))
    return {name: codes == code for code, name in enumerate(names) if name}


def paired_examples(section: str, examples: Iterable[Sequence[Any]]) -> list[Any]:
    """Make BATS's questions: every ordered pair of a relation's (word, answers)."""
    return [
        (section, a, a_stars[0], b, answers)
        for (a, a_stars), (b, answers) in itertools.permutations(examples, 2)
    ]


def _is_dev(words: list[str]) -> bool:
    # Order and case do not count, so a pair falls on the same side in every set that holds it.
    key = "\t".join(sorted(word.casefold() for word in words))
    return hashlib.sha256(key.encode(errors="surrogateescape")).digest()[0] < 128
