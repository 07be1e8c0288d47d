"""The choices in finding a text's vector."""

import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastsim.models import Encodes, is_model
from fastsim_store.errors import InputError, InputTypeError
from fastsim_store.support.display import quoted

STEPS = ("exact", "respelt", "subwords", "composed", "encoded")
# The ways in which published evaluations find a word. Each may be a step, or a whole look-up.
CASE_RULES = ("casefold", "upper", "lower")
Weights = Mapping[str, float] | Callable[[str], float] | None


@dataclass(frozen=True, init=False)
class Lookup:
    """How texts find their vectors. Give it as `lookup=`; the defaults are "flexible".

    Parameters
    ----------
    steps : list of str
        Tried in this order, until one answers. "exact" is the text as typed, under the store's
        spelling. "respelt" trims it, and tries other Unicode forms, joiners, apostrophes and cases,
        and the text without the punctuation around it. "subwords" uses the n-grams or tokenizer
        that the store kept, if any. "composed" takes the mean of a phrase's words, each of which
        is found by the other steps. "encoded" asks the model of a store that `encode` made, in
        which no text is respelt or composed. "unicode" tries only the other Unicode forms. There
        are also the rules of the evaluation protocols, in any such form: "casefold" is the exact
        form, else the lowest row with the same casefold(); "upper" is the lowest row with the same
        upper(); "lower" is the text in lower case.
    joiners : list of str
        What a key may have in place of a phrase's spaces, such as ["_", "-", ""].
    unit : bool
        Scale each word of a phrase to unit length first.
    weights : mapping or function, optional
        Each word's weight in a phrase, at least 0. A mapping is asked for the word as typed, then
        for its casefold(). A word that it lacks weighs 1.
    known_only : bool
        Compose a phrase from those of its words that are found. By default, all must be.
    model : Model or object, optional
        The model that made the store, if the store cannot find it. It is checked against the store.

    Examples
    --------
    >>> lookup = fastsim.Lookup(["exact", "composed"], known_only=True)
    >>> fastsim.match("minilm.h5", ["King", "polar zzyzx bear"], lookup=lookup)[["status", "keys"]]
         status           keys
    0   unknown             ()
    1  composed  (polar, bear)
    """

    steps: tuple[str, ...]
    joiners: tuple[str, ...]
    unit: bool
    weights: Weights = field(repr=False, hash=False)
    known_only: bool
    model: Encodes | None = field(repr=False, hash=False)

    def __init__(
        self,
        steps: str | Iterable[str] = STEPS,
        *,
        joiners: str | Iterable[str] = ("_",),
        unit: bool = False,
        weights: Weights = None,
        known_only: bool = False,
        model: Encodes | None = None,
    ) -> None:
        steps = _strings(steps, "steps")
        joiners = _strings(joiners, "joiners")
        known = (*STEPS, "unicode", *CASE_RULES)
        if not steps or len(set(steps) & set(known)) < len(steps):
            raise InputError(
                f"steps must be some of {', '.join(known)}, each once, not {list(steps)!r:.80}"
            )
        if set(steps) - {"encoded"} == {"composed"}:
            raise InputError('steps needs more than "composed", which finds words by the others')
        given: Any = weights
        if hasattr(given, "to_dict") and getattr(given, "ndim", 0) == 1:
            given = given.to_dict()  # a Series
        if not (given is None or isinstance(given, Mapping) or callable(given)):
            raise InputTypeError(f"weights must be a mapping or a function, not {weights!r:.60}")
        if model is not None and not is_model(model):
            raise InputTypeError(f"model must have an encode method, and not be {model!r:.60}")
        flags = {"unit": unit, "known_only": known_only}
        for name, flag in flags.items():
            if not isinstance(flag, bool):
                raise InputTypeError(f"{name} must be True or False, not {flag!r:.60}")
        vars(self).update(flags, steps=steps, joiners=joiners, weights=given, model=model)


LookupLike = str | Lookup


def as_lookup(lookup: LookupLike) -> Lookup | None:
    """The `Lookup` that a `lookup=` names.

    It is None for "exact", under which each text is a key whatever the store's spelling.
    """
    if isinstance(lookup, Lookup):
        return lookup
    if isinstance(lookup, str) and lookup in _NAMED:
        return _NAMED[lookup]
    kind = InputError if isinstance(lookup, str) else InputTypeError
    names = ", ".join(f'"{name}"' for name in _NAMED)
    raise kind(f"lookup must be {names} or a fastsim.Lookup, not {lookup!r:.60}")


def single_keys(lookup: LookupLike) -> LookupLike:
    """The look-up without the steps that build a vector, for words that must name rows."""
    if (chosen := as_lookup(lookup)) is None:
        return lookup
    steps = [step for step in chosen.steps if step not in ("subwords", "composed", "encoded")]
    return Lookup(steps or "exact", joiners=chosen.joiners)


def whole_texts(lookup: Lookup) -> Lookup:
    """The look-up for a store that a model made, where another spelling is another text."""
    if "encoded" not in lookup.steps:
        return lookup if lookup.steps == ("exact",) else Lookup(["exact", "unicode"])
    return Lookup(["exact"] * (len(lookup.steps) > 1) + ["encoded"], model=lookup.model)


def weight_of(weights: Weights, word: str) -> float:
    if weights is None:
        return 1.0
    weight = weights(word) if callable(weights) else weights.get(word)
    if weight is None and not callable(weights):
        weight = weights.get(word.casefold(), 1.0)
    if not isinstance(weight, numbers.Real) or not 0 <= weight < math.inf:
        raise InputError(f"weights must be numbers from 0, but {quoted(word)} has {weight!r:.60}")
    return float(weight)


def _strings(given: Any, name: str) -> tuple[str, ...]:
    listed = tuple(given) if np.iterable(given) and not isinstance(given, str) else (given,)
    if not all(isinstance(item, str) for item in listed):
        raise InputTypeError(f"{name} must be a list of str, not {given!r:.60}")
    return listed


_NAMED = {"exact": None, "flexible": Lookup(), **{rule: Lookup(rule) for rule in CASE_RULES}}
