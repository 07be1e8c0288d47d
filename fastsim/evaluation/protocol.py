"""The choices that a score depends on, other than the vectors and the data."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastsim.engine.rowset import Rows
from fastsim.words.lookup import STEPS, Lookup
from fastsim.words.resolved import Resolved
from fastsim.words.resolver import resolve
from fastsim.words.texts import distinct_texts
from fastsim_store.errors import InputError, InputTypeError
from fastsim_store.store import Store
from fastsim_store.support.resources import positive_int

# Each setting's values, and how a report words them.
_SETTINGS = {
    "lookup": {
        "casefold": "the exact form, else the lowest row with the same casefold()",
        "upper": "the lowest row with the same upper()",
        "lower": "the word in lower case, exactly",
        "exact": "the exact form",
        "flexible": "the exact form, else respelt, else the mean of a phrase's words",
    },
    "unknown": {"drop": "dropped", "wrong": "counted as wrong, or ranked last"},
    "leave_out": {
        "variants": "every case variant of the inputs",
        "top5": "the three input rows; then the first of the top 5 that is no variant of an input",
        "inputs": "the three input rows",
        "nothing": "nothing",
    },
    "match": {"casefold": "same casefold()", "upper": "same upper()", "row": "same row"},
}
_DEFAULT = {
    "vocabulary": None,
    "lookup": "casefold",
    "unknown": "drop",
    "leave_out": "variants",
    "match": "casefold",
    "epsilon": 0.001,
    "subwords": False,
}
_PRESETS: dict[str, dict[str, Any]] = {
    "default": _DEFAULT,
    "gensim": _DEFAULT
    | {"vocabulary": 300_000, "lookup": "upper", "leave_out": "top5", "match": "upper"},
    "glove": _DEFAULT | {"lookup": "lower", "leave_out": "inputs", "match": "row"},
}


@dataclass(frozen=True, init=False)
class Protocol:
    """The choices that a score depends on: a named set of them, with any overridden.

    Parameters
    ----------
    name : {"default", "gensim", "glove"}
        Whose settings to start from.
    **settings
        Any of those below.
    vocabulary : int or None
        Only this many first rows count.
    lookup : {"casefold", "upper", "lower", "exact", "flexible"}
        How a word finds its vector. "flexible" finds what `match` finds, and so turns `subwords`
        on unless that is given.
    unknown : {"drop", "wrong"}
        What becomes of an item with an unknown word.
    leave_out : {"variants", "top5", "inputs", "nothing"}
        What cannot answer an analogy.
    match : {"casefold", "upper", "row"}
        When an answer to an analogy is right.
    epsilon : float
        Of 3CosMul.
    subwords : bool
        Whether a word that has no row is built from the store's subwords, if it kept them.

    Examples
    --------
    >>> protocol = fastsim.Protocol("gensim", vocabulary=50_000)
    >>> print(protocol)
    gensim (vocabulary=50000)
    >>> protocol.describe()["Look-up"]
    'the lowest row with the same upper()'
    """

    name: str
    vocabulary: int | None  # only this many first rows count
    lookup: str
    unknown: str
    leave_out: str
    match: str
    epsilon: float  # of 3CosMul
    subwords: bool = False

    def __init__(self, name: str = "default", /, **settings: Any) -> None:
        if not isinstance(name, str) or name not in _PRESETS:
            raise InputError(
                f"a protocol's name must be one of {', '.join(_PRESETS)}, not {name!r}"
            )
        if unknown := settings.keys() - _DEFAULT.keys():
            known = ", ".join(_DEFAULT)
            raise InputTypeError(f"a protocol has no setting {min(unknown)!r}; it has {known}")
        if isinstance(lookup := settings.get("lookup"), str) and lookup == "flexible":
            settings.setdefault("subwords", True)
        for setting, value in (_PRESETS[name] | settings | {"name": name}).items():
            if setting in _SETTINGS and value not in list(_SETTINGS[setting]):
                choices = ", ".join(_SETTINGS[setting])
                raise InputError(f"{setting} must be one of {choices}, not {value!r}")
            if setting == "vocabulary" and value is not None:
                value = positive_int(value, setting)
            object.__setattr__(self, setting, value)
        if not (isinstance(self.epsilon, numbers.Real) and 0 < self.epsilon < math.inf):
            raise InputError(f"epsilon must be a positive number, not {self.epsilon!r}")
        if not isinstance(self.subwords, bool):
            raise InputError(f"subwords must be True or False, not {self.subwords!r}")

    def __str__(self) -> str:
        changes = [
            f"{field.name}={getattr(self, field.name)}"
            for field in fields(self)[1:]
            if getattr(self, field.name) != _PRESETS[self.name][field.name]
        ]
        return f"{self.name} ({', '.join(changes)})" if changes else self.name

    def describe(self) -> dict[str, str]:
        """Each setting in words.

        Returns
        -------
        dict
            A phrase for each setting, as the report prints them.
        """
        rows = "all rows" if self.vocabulary is None else f"the first {self.vocabulary:,} rows"
        return {
            "Vocabulary": rows,
            "Look-up": _SETTINGS["lookup"][self.lookup] + ", else from subwords" * self.subwords,
            "An item with an unknown word is": _SETTINGS["unknown"][self.unknown],
            "An analogy leaves out": _SETTINGS["leave_out"][self.leave_out],
            "An analogy is right with the": _SETTINGS["match"][self.match],
            "Epsilon of 3CosMul": f"{self.epsilon:g}",
        }


def row_limit(store: Store, protocol: Protocol) -> int:
    """How many of the store's first rows count."""
    return min(protocol.vocabulary or len(store), len(store))


def look_up(store: Store, words: Sequence[str], protocol: Protocol) -> Resolved:
    """Find each word's vector by the rule that the protocol names."""
    steps: Sequence[str] = STEPS if protocol.lookup == "flexible" else (protocol.lookup, "subwords")
    if protocol.lookup == "exact":  # a file's words are read in NFC, whatever their bytes
        steps = ("exact", "unicode", "subwords")
    built = () if protocol.subwords else ("subwords", "encoded")
    lookup = Lookup([step for step in steps if step not in built])
    distinct, places = distinct_texts(words)
    return resolve(store, distinct, lookup, limit=row_limit(store, protocol)).at(places)


def rows_of(store: Store, words: Sequence[str], protocol: Protocol) -> Rows:
    """Each word's row, or -1 if no one key stands for it."""
    return look_up(store, words, rows_only(protocol)).rows


def get_protocol(protocol: str | Protocol) -> Protocol:
    return protocol if isinstance(protocol, Protocol) else Protocol(protocol)


def changed(protocol: Protocol, **settings: Any) -> Protocol:
    own = {name: getattr(protocol, name) for name in _DEFAULT}
    return Protocol(protocol.name, **own | settings)


def rows_only(protocol: str | Protocol) -> Protocol:
    """The protocol without subwords, for studying the words that a store holds."""
    return changed(get_protocol(protocol), subwords=False)


def words_at(store: Store, rows: ArrayLike) -> list[str]:
    """The words that some rows' keys spell; "" for -1, or for a key that spells none."""
    distinct, places = np.unique(np.asarray(rows, np.int64), return_inverse=True)
    words = store.raw.spelling.words(store.raw.words_at(distinct[distinct >= 0]))
    filled = [""] * (len(distinct) - len(words)) + [word or "" for word in words]
    return list(map(filled.__getitem__, places.tolist()))
