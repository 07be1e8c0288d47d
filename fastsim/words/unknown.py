"""Telling the caller about texts that were not found as they were typed."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from fastsim.words.resolved import EMPTY, UNKNOWN, Keys, Resolved
from fastsim_store.errors import (
    FastsimError,
    InputError,
    InputTypeError,
    UnknownWordError,
    warn_caller,
)
from fastsim_store.format.reader import StoreFile
from fastsim_store.format.spelling import Spelling
from fastsim_store.format.suggestions import TAG
from fastsim_store.support.display import printable, quoted

_WORDS_TRIED = 200
_CONVINCING_SHARE = 0.25

Mask = NDArray[np.bool_]

_SHOWN = 5
_LOW_COVERAGE = 0.75
_SKIP = 'unknown="skip" (--unknown skip) goes on without such words'
_FLEXIBLE = 'lookup="flexible" (--lookup flexible) also tries other cases, spellings and phrases'


def spelling_hint(raw: StoreFile, unknown: Iterable[str]) -> str:
    """Say what would find a good share of these words, or "" if nothing would."""
    words = list(itertools.islice(dict.fromkeys(unknown), _WORDS_TRIED))
    bare = [TAG.sub("", word) for word in words]
    others = [
        Spelling.of(pattern)
        for start, end in [("", ""), *raw.affixes]
        if start != "##" and (pattern := start + "{}" + end).count("{}") == 1
    ]
    others = [other for other in others if other.pattern != raw.spelling.pattern]

    def best(spellings: list[Spelling], words: list[str]) -> tuple[Spelling, int] | None:
        """The spelling that finds most, with the place of a word that it finds."""
        found = [raw.find(spelling.keys(words), folded=True) >= 0 for spelling in spellings]
        spelling, hits = max(zip(spellings, found, strict=True), key=lambda pair: pair[1].sum())
        return (spelling, int(hits.argmax())) if hits.mean() >= _CONVINCING_SHARE else None

    if words and (match := best(others, words)):
        return _spelling_advice(match[0], words[match[1]])
    tagged = [place for place, word in enumerate(words) if word != bare[place]]
    if not tagged or len(tagged) < _CONVINCING_SHARE * len(words):
        return ""
    if not (match := best([raw.spelling, *others], [bare[place] for place in tagged])):
        return ""
    spelling = match[0]
    place = tagged[match[1]]
    hint = (
        f"The words carry tags that the store's keys lack, as in {quoted(words[place])}: "
        f"give them without, as {quoted(bare[place])}"
    )
    return (
        hint if spelling == raw.spelling else f"{hint}. {_spelling_advice(spelling, bare[place])}"
    )


def _spelling_advice(spelling: Spelling, word: str) -> str:
    pattern = printable(spelling.pattern)
    return (
        f"The store spells {quoted(word)} as {quoted(spelling.keys([word])[0])}: "
        f"try fastsim.open(..., spelling=\"{pattern}\") (--spelling '{pattern}')"
    )


def check_unknown(unknown: str) -> str:
    if not isinstance(unknown, str) or unknown not in ("error", "skip"):
        raise InputError(f'unknown must be "error" or "skip", not {unknown!r:.60}')
    return unknown


def accept(
    found: Sequence[Resolved], unknown: str, metric: str | None = None, *, announce: bool = True
) -> list[Mask]:
    """Mark the texts to go on with, and warn once of those skipped and, if asked, of stand-ins.

    "error" leaves a vector with no score to `Resolved.vectors`, which then need not read it twice.
    """
    if check_unknown(unknown) == "error":
        masks = [one.known for one in found]
        for one, known in zip(found, masks, strict=True):
            if np.count_nonzero(known) < len(known):
                raise _refusal(one)
        notes = []
    else:
        masks = [one.scorable(metric) for one in found]
        notes = [_skipped(one, mask, metric) for one, mask in zip(found, masks, strict=True)]
    if announce:
        notes += [_stood_in(one) for one in found if one.lookup]
    if any(notes):
        warn_caller("\n".join(dict.fromkeys(filter(None, notes))))
    return masks


def hint(found: Resolved) -> str:
    """What would find more, if few of the texts were found."""
    places = np.flatnonzero(found.status == UNKNOWN)
    if len(places) <= (1 - _LOW_COVERAGE) * np.count_nonzero(found.status != EMPTY):
        return ""
    raw = found.store.raw
    if found.lookup is None and not raw.spelling.plain:
        return f"The store's spelling is {raw.spelling}, which only flexible look-up applies"
    return spelling_hint(raw, (found.texts[place] for place in places.tolist()))


def shown_keys(keys: Keys) -> str:
    return " + ".join(keys)


def _refusal(found: Resolved) -> FastsimError:
    missing = [found.texts[place] for place in np.flatnonzero(~found.known).tolist()]
    gaps = [text for text in missing if not isinstance(text, str)]
    if gaps and found.lookup is None:
        return InputTypeError(f"{found.name} must be words (str), but one is {gaps[0]!r}. {_SKIP}")
    if found.lookup and (found.status == EMPTY).any():
        empty = found.texts[int((found.status == EMPTY).argmax())]
        return UnknownWordError(f"one of the {found.name} is empty ({empty!r:.20}). {_SKIP}")
    options = f'{_SKIP}, and fastsim.match shows what lookup="flexible" finds for each'
    options = options if found.lookup else f"{_FLEXIBLE}, and {_SKIP}"
    return found.store.raw.unknown(missing, ". ".join(filter(None, [hint(found), options])))


def _skipped(found: Resolved, usable: Mask, metric: str | None) -> str:
    reasons = []
    for why, skipped in [
        (f"not in {found.store.path}", found.status == UNKNOWN),
        ("empty", found.status == EMPTY),
        (f"with no {metric} in {found.store.path}", found.known & ~usable),
    ]:
        if len(places := np.flatnonzero(skipped)):
            texts = [] if why == "empty" else [quoted(found.texts[at]) for at in places[:_SHOWN]]
            listed = f" ({_listed(texts, len(places))})" if texts else ""
            reasons.append(f"{len(places):,} {why}{listed}")
    if not reasons:
        return ""
    count = f"{len(found) - np.count_nonzero(usable):,} of {len(found):,}"
    return ". ".join(
        filter(None, [f"{found.name}: skipped {count}: {'; '.join(reasons)}", hint(found)])
    )


def _stood_in(found: Resolved) -> str:
    places = np.flatnonzero(found.stood_in)
    if not len(places):
        return ""
    first = found.at(places[:_SHOWN])
    pairs = zip(first.texts, map(shown_keys, first.keys()), strict=True)
    listed = _listed([f"{quoted(text)} as {quoted(keys)}" for text, keys in pairs], len(places))
    more = ". fastsim.match lists them all" if len(places) > _SHOWN else ""
    count = f"{len(places):,} of {len(found):,}"
    return f"{found.name}: stand-ins from {found.store.path} for {count}: {listed}{more}"


def _listed(shown: list[str], count: int) -> str:
    return ", ".join(shown) + (", ..." if count > len(shown) else "")
