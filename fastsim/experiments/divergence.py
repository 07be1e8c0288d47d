"""The Divergent Association Task, by its authors' rule and word list."""

import functools
import itertools
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from fastsim.datasets.download import DataDir, data_folder, is_intact, locate
from fastsim.datasets.registry import DATASETS
from fastsim.experiments.sequences import Measured, earlier_distances, end_to_end, without_codes
from fastsim.stats.base import count as whole_number
from fastsim.words.lookup import Lookup, LookupLike, as_lookup, single_keys
from fastsim.words.resolved import EMPTY, EXACT, RESPELT, UNKNOWN, Resolved
from fastsim.words.resolver import resolve
from fastsim.words.sentences import bare, straightened
from fastsim.words.spellings import lowered
from fastsim.words.tally import Mask, Tallied
from fastsim.words.texts import Texts, distinct_texts, text_list, tidied, without_gaps
from fastsim.words.unknown import accept
from fastsim_store.errors import FileError, MissingFileError, warn_caller
from fastsim_store.store import Store, StoreLike, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.display import quoted
from fastsim_store.support.inputs import note_inputs
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.support.resources import Memory, memory_bytes
from fastsim_store.text.missing import Missing
from fastsim_store.text.word_lists import read_words

Valid = Texts | PathLike | Literal[False] | None

_LIST = "dat/words.txt"
_ENTRY = re.compile("[a-z][a-z-]*[a-z]")
_NOT_ENGLISH = re.compile("[^a-zA-Z -]")
_UNLISTED = "not in the word list"
OTHER_LISTS = "give a word list as valid=, or valid=False to count any word of the store"

_last_given: dict[int, "Dictionary"] = {}  # by the hash of its words


@dataclass(frozen=True, eq=False)
class Dictionary:
    """The words that are valid. They are held as sorted hashes, at a tenth of a set's size."""

    hashes: NDArray[np.uint64] | None  # None if any word is valid
    authors: bool = False

    @classmethod
    def of(cls, valid: Valid, data_dir: DataDir = None) -> "Dictionary":
        """The dictionary that a `valid=` names. A file is read again only if it has changed."""
        if valid is False:
            return cls(None)
        if valid is None:
            return _authors_dictionary(data_dir)
        if isinstance(valid, str | os.PathLike):
            return _in_file(as_path(valid, "valid"))
        words = without_gaps(text_list(valid, "valid"), "valid")[0]
        if (known := _last_given.get(key := hash(tuple(words)))) is None:
            _last_given.clear()
            known = _last_given[key] = cls.listing(map(_plain, words))
        return known

    @classmethod
    def listing(cls, words: Iterable[str], authors: bool = False) -> Self:
        return cls(np.sort(_hashes(words)), authors)

    def holds(self, words: Sequence[str]) -> Mask:
        if self.hashes is None:
            return np.ones(len(words), bool)
        hashes = _hashes(words)
        return np.asarray(
            self.hashes.searchsorted(hashes, "right") > self.hashes.searchsorted(hashes)
        )

    def spellings(self, answer: str) -> list[str]:
        """The words that an answer may be, in the order in which they are tried."""
        if self.authors:
            return _joined(_NOT_ENGLISH.sub("", answer).strip().lower())
        # Their rule, but for any script: it would make forêt into fort.
        typed = bare(_plain(answer))
        letters = (each for each in typed if each in " -" or unicodedata.category(each)[0] in "LM")
        cleaned = _joined("".join(letters).strip())
        return list(filter(None, [*cleaned, typed] if " " in typed else [typed, *cleaned]))


@checked
def divergent_association(
    store: StoreLike,
    words: Texts,
    *,
    count: int = 7,
    valid: Valid = None,
    lookup: LookupLike = "flexible",
    missing: Missing = None,
    data_dir: DataDir = None,
    memory: Memory = None,
) -> Tallied:
    """Score the Divergent Association Task, as its authors do (Olson et al., 2021).

    The score is 100 times the mean cosine distance among the first `count` valid, distinct words.

    Parameters
    ----------
    store : Store or path
        The vectors. The published norms hold for GloVe 840B only.
    words : list of str
        One participant's answers. Each is cleaned and put in lower case, and is valid if it is
        then a key of the store and in the word list. A warning names those passed over.
    count : int
        How many to score.
    valid : path, list of str or False, optional
        The word list. By default the authors' English one, which is downloaded once. With your
        own, letters of any script are kept. With False, any single key is valid.
    lookup : {"flexible", "exact"} or Lookup
        How a cleaned answer finds its key. With the authors' list it is never respelt.
    missing : list of str, optional
        The codes for a missing answer, as for `fastsim.score`.
    data_dir : path, optional
        The folder of the public data sets.
    memory : int or str, optional
        As for `fastsim.match`.

    Returns
    -------
    float
        NaN if there are too few valid words. Its `tally` says what became of the answers.

    Examples
    --------
    >>> pets = ["cat", "dog"]
    >>> round(fastsim.experiments.divergent_association("minilm.h5", pets, count=2, valid=pets), 1)
    57.6
    """
    count = whole_number(count, "count", 2)
    budget = memory_bytes(memory)
    answers = without_codes(text_list(words, ordered=True), missing)
    with using(store) as opened:
        dictionary = Dictionary.of(valid, data_dir)
        measured = divergent_associations(opened, [answers], count, dictionary, lookup, budget)
        _warn(measured, count, dictionary)
    return Tallied.of(measured.values[0], measured.tally(0))


def divergent_associations(
    store: Store,
    lists: Sequence[Sequence[object]],
    count: int,
    dictionary: Dictionary,
    lookup: LookupLike,
    memory: int,
) -> Measured:
    """Score each list of answers. Nothing is announced."""
    texts, starts = end_to_end(lists)
    found, listed = _read_answers(store, texts, dictionary, lookup, memory)
    usable = found.scorable("cosine") & listed
    whose = np.repeat(np.arange(len(lists)), np.diff(starts))
    entries = pd.Index(whose * (found.ids.max(initial=0) + 2) + np.where(usable, found.ids, -1))
    valid = usable & ~entries.duplicated()
    so_far = np.append(0, valid.cumsum())
    spare = so_far[:-1] - so_far[starts[whose]] >= count
    valid &= ~spare
    scored = valid & (np.diff(so_far[starts]) >= count)[whose]
    places = np.flatnonzero(scored)
    totals = earlier_distances(found.at(places), np.arange(len(places)) % count, memory)
    values = np.full(len(lists), np.nan)
    values[whose[places[::count]]] = (
        100 * totals.reshape(-1, count).sum(axis=1) / (count * (count - 1) / 2)
    )
    reasons = {
        "not needed": spare,
        "valid but too few": valid,
        "repeated": usable,
        _UNLISTED: found.known & ~listed,
    }
    return Measured(values, found, starts, scored, reasons)


def _read_answers(
    store: Store, texts: list[object], dictionary: Dictionary, lookup: LookupLike, memory: int
) -> tuple[Resolved, Mask]:
    """Find each answer's first spelling that is a key and is listed, else the first that is a key.

    The mask says which are listed.
    """
    answers, places = distinct_texts(without_gaps(texts, "words")[0])
    spellings = list(map(dictionary.spellings, answers))
    owners = np.repeat(np.arange(len(answers)), list(map(len, spellings)))
    words = list(itertools.chain.from_iterable(spellings))
    lookup = Lookup("exact") if as_lookup(lookup) and dictionary.authors else single_keys(lookup)
    keys = resolve(store, words, lookup, memory=memory)
    ids = np.full(len(answers), -1, np.int64)
    status = np.array([UNKNOWN if tidied(answer) else EMPTY for answer in answers], np.uint8)
    listed = np.zeros(len(answers), bool)
    in_list = dictionary.holds(words) & keys.known
    for chosen in (keys.known, in_list):
        whose, firsts = np.unique(owners[chosen], return_index=True)
        taken = np.flatnonzero(chosen)[firsts]
        ids[whose] = keys.ids[taken]
        same = [answers[owner] == words[at] for owner, at in zip(whose, taken, strict=True)]
        status[whose] = np.where(
            np.array(same, bool) & (keys.status[taken] == EXACT), EXACT, RESPELT
        )
    listed[owners[in_list]] = True
    return replace(keys, texts=texts, ids=ids[places], status=status[places]), listed[places]


def _warn(measured: Measured, count: int, dictionary: Dictionary) -> None:
    found = measured.found
    reasons = measured.reasons
    valid = reasons["valid but too few"]
    passed = np.flatnonzero(~(valid | reasons["not needed"]) & (found.status != EMPTY))
    shown = ", ".join(quoted(_plain(found.texts[place])) for place in passed.tolist())
    notes = [f"passed over {shown}, as not valid or repeated"] if shown else []
    if not measured.scored.any():
        notes.append(f"only {valid.sum()} words are valid, and count is {count}: no score")
        if dictionary.authors and len(passed) > valid.sum():
            notes.append(f"the authors' word list is English: for another language, {OTHER_LISTS}")
    if notes:
        warn_caller("; ".join(notes))
    # Lower case is the rule, and so is not worth a warning.
    used = found.at(np.flatnonzero(measured.scored))
    raw = used.store.raw
    spelt = raw.spelling.words(raw.words_at(used.rows))
    changed = [_plain(text) != word for text, word in zip(used.texts, spelt, strict=True)]
    accept([replace(used, status=np.where(changed, used.status, EXACT))], "error")


def _joined(answer: str) -> list[str]:
    if len(answer) < 2:
        return []
    if " " in answer:
        return [re.sub(" +", "-", answer), answer.replace(" ", "")]
    return list(dict.fromkeys([answer, answer.replace("-", "")]))


def _plain(word: str) -> str:
    return lowered(straightened(tidied(word)))


def _hashes(words: Iterable[str]) -> NDArray[np.uint64]:
    texts = (word.encode(errors="surrogatepass") for word in words)
    return np.fromiter(map(xxh3_64_intdigest, texts), np.uint64)


def _authors_dictionary(data_dir: DataDir) -> Dictionary:
    path = data_folder(data_dir) / _LIST
    if path.is_file() and _is_authors(path, _stamp(path)):
        return _in_file(path)
    try:
        return _in_file(locate(_LIST, data_dir))
    except FileError as error:
        advice = f"The task needs its authors' word list. Otherwise, {OTHER_LISTS}"
        raise type(error)(f"{error}. {advice}") from error


def _in_file(path: Path) -> Dictionary:
    if not path.exists():
        raise MissingFileError(f"{path} does not exist. Give valid= a file, or a list of words")
    note_inputs(path)
    return _read(path, _stamp(path))


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@functools.lru_cache(4)
def _is_authors(path: Path, stamp: tuple[int, ...]) -> bool:
    return path.is_file() and is_intact(path, DATASETS["dat"].files["words.txt"])


@functools.lru_cache(4)
def _read(path: Path, stamp: tuple[int, ...]) -> Dictionary:
    if not _is_authors(path, stamp):
        return Dictionary.listing(map(_plain, read_words(path)))
    with path.open(encoding="utf-8") as lines:
        return Dictionary.listing(filter(_ENTRY.fullmatch, map(str.strip, lines)), authors=True)
