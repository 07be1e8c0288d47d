"""The steps by which the resolver finds a text, from the text as typed to a phrase's mean."""

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim.engine.rowset import Rows
from fastsim.words.capitals import BOOLEANS, Mask
from fastsim.words.keys import Strings, respellings, same_upper_rows, spelt_rows
from fastsim.words.lookup import CASE_RULES, Lookup, weight_of
from fastsim.words.resolved import EMPTY, EXACT, RESPELT, STATUSES, UNKNOWN, Codes, Recipe
from fastsim.words.sentences import (
    LONGEST_ABBREVIATION,
    STOPS,
    bare,
    idle_capitals,
    pieces_of,
    unstopped,
    words_of,
)
from fastsim.words.spellings import any_case_rows, any_form_rows, lowered, uppered
from fastsim.words.texts import distinct_texts, often_repeated, tidied
from fastsim_store.errors import FastsimError, StoreError, warn_caller
from fastsim_store.format.reader import StoreFile
from fastsim_store.format.subwords import NGRAMS
from fastsim_store.support.display import printable
from fastsim_store.support.resources import Resources

if TYPE_CHECKING:
    from fastsim.models.encoder import Encoded, Encoder

_FOLDING = ("casefold", "upper")


class Words(NamedTuple):
    """The words of some phrases, end to end."""

    texts: list[str]
    counts: Rows  # of each phrase
    caseless: Mask  # whether a word's capitals mean nothing


class Steps:
    """The steps of a look-up, as methods.

    Each takes the texts that are still open, as typed and tidied, and gives their ids or -1. If
    they are `caseless`, their capitals mean nothing.
    """

    def __init__(self, raw: StoreFile, lookup: Lookup, limit: int, memory: int) -> None:
        self._raw = raw
        self._lookup = lookup
        self._limit = limit
        self._memory = memory
        self._respells = "respelt" in lookup.steps
        self.recipes: dict[Recipe, int] = {}  # with their ids, which count on from the last row

    def run(self, texts: list[str], caseless: Mask) -> tuple[Rows, Codes]:
        return self._run(self._lookup.steps, texts, caseless, often_repeated(texts))

    def _run(
        self, steps: Sequence[str], texts: list[str], caseless: Mask, repeats: bool = True
    ) -> tuple[Rows, Codes]:
        if self._respells and not BOOLEANS.isdisjoint(texts):
            caseless = caseless | np.fromiter(map(BOOLEANS.__contains__, texts), bool, len(texts))
        if not (self._respells and caseless.any()):
            return self._in_turn(steps, texts, False, repeats)
        ids = np.empty(len(texts), np.int64)
        status = np.empty(len(texts), np.uint8)
        for kind in (False, True):
            some = caseless == kind
            chosen = list(itertools.compress(texts, some.tolist()))
            ids[some], status[some] = self._in_turn(steps, chosen, kind, repeats)
        return ids, status

    def _in_turn(
        self, steps: Sequence[str], texts: list[str], caseless: bool, repeats: bool
    ) -> tuple[Rows, Codes]:
        texts, places = distinct_texts(texts) if repeats else (texts, slice(None))
        typed = _strings(texts)
        tidy = typed.copy()
        # Nearly all texts are a plain word, and this test is several times quicker than tidying.
        plain = map(operator.and_, map(str.isalnum, texts), map(str.isascii, texts))
        others = np.flatnonzero(~np.fromiter(plain, bool, len(texts)))
        tidy[others] = _strings(list(map(tidied, typed[others])))
        ids = np.full(len(texts), -1, np.int64)
        status = np.full(len(texts), EMPTY, np.uint8)
        status[np.flatnonzero(tidy)] = UNKNOWN
        for step in steps:
            # A table may have a key of spaces alone, which gensim's rule and ours then find.
            waiting = np.flatnonzero(ids < 0 if step in _FOLDING else status == UNKNOWN)
            if len(waiting) and not (caseless and step == "exact"):
                ids[waiting] = self._step(step, typed[waiting], tidy[waiting], caseless)
                found = waiting[ids[waiting] >= 0]
                status[found] = self._status(step, typed[found], ids[found], caseless)
        if self._respells:
            marked = np.fromiter(map(str.isupper, texts), bool, len(texts)) & (not caseless)
            marked[others] = [text[-1:] in STOPS or text.isupper() for text in tidy[others]]
            if len(at := np.flatnonzero(marked & (ids >= 0) & (ids < self._raw.rows))):
                rows = self._plain_rows(tidy[at], ids[at])
                status[at[rows != ids[at]]] = RESPELT
                ids[at] = rows
        return ids[places], status[places]

    def _plain_rows(self, tidy: Strings, rows: Rows) -> Rows:
        """Give up keys such as dog. and DOCTOR for the plain word's, where the store has both.

        Capitals give way only to an earlier, and so commoner, key: UNESCO is not unesco.
        """
        rows = rows.copy()
        words = _strings(list(map(unstopped, tidy)))
        at = np.flatnonzero(words != tidy)
        plain = self._rows(words[at])
        rows[at] = np.where(plain >= 0, plain, rows[at])
        at = np.flatnonzero([len(word) > LONGEST_ABBREVIATION and word.isupper() for word in words])
        plain = self._rows(_strings(list(map(lowered, words[at]))))
        rows[at] = np.where((plain >= 0) & (plain < rows[at]), plain, rows[at])
        return rows

    def _step(self, step: str, texts: Strings, tidy: Strings, caseless: bool) -> Rows:
        if caseless and step == "respelt":
            rows = self.respelt(texts, tidy, caseless)
            rows[rows < 0] = self.exact(texts[rows < 0], tidy[rows < 0])
            return rows
        if caseless and step == "subwords":
            tidy = _strings(list(map(str.lower, tidy)))
        found: Rows = getattr(self, step)(texts, tidy)
        return found

    def _status(self, step: str, texts: Strings, rows: Rows, caseless: bool) -> Any:
        """How a step found these texts. A rule of case finds some as they were typed."""
        if step in CASE_RULES or (caseless and step == "respelt"):
            return np.where(rows == self.exact(texts, texts), EXACT, RESPELT)
        return RESPELT if step == "unicode" else STATUSES.index(step)

    def exact(self, texts: Strings, tidy: Strings) -> Rows:
        rows = self._rows(texts)
        spelling = self._raw.spelling
        if not spelling.plain:
            # A text that is spelt already, such as a neighbour that was returned, is its own key.
            missing = np.flatnonzero(rows < 0)
            spelt = missing[list(map(bool, spelling.words(texts[missing])))]
            own = self._raw.find(texts[spelt].tolist())
            rows[spelt] = np.where(own < self._limit, own, -1)
        return rows

    def unicode(self, texts: Strings, tidy: Strings) -> Rows:
        return any_form_rows(self._raw, texts.tolist(), self._limit)

    def respelt(self, texts: Strings, tidy: Strings, caseless: bool = False) -> Rows:
        owners, forms, plain = respellings(texts, tidy, self._lookup.joiners)
        rows = np.full(len(texts), -1, np.int64)

        def take(asked: Rows, found: Rows) -> None:
            whose, firsts = np.unique(owners[asked][found >= 0], return_index=True)
            rows[whose] = found[found >= 0][firsts]

        # Any form in the text's own case comes before any in another case.
        if not caseless:
            asked = np.flatnonzero(forms != texts[owners])
            take(asked, self._rows(forms[asked]))
        # Dog. is dog before it is dog., which tables of the web's words also have.
        asked = np.append(np.flatnonzero(plain), np.flatnonzero(~plain))
        asked = asked[rows[owners[asked]] < 0]
        words = forms[asked].tolist()
        take(asked, any_case_rows(self._raw, words, self._limit, lower_first=caseless))
        return rows

    def casefold(self, texts: Strings, tidy: Strings) -> Rows:
        rows = np.where(tidy != "", self.exact(texts, tidy), -1)
        missing = np.flatnonzero(rows < 0)
        rows[missing] = self.unicode(texts[missing], tidy[missing])
        missing = np.flatnonzero(rows < 0)
        rows[missing] = any_case_rows(self._raw, texts[missing].tolist(), self._limit, strict=False)
        return rows

    def upper(self, texts: Strings, tidy: Strings) -> Rows:
        rows = same_upper_rows(self._raw, texts.tolist(), self._limit)
        rows[rows < 0] = any_form_rows(self._raw, texts[rows < 0].tolist(), self._limit, uppered)
        return rows

    def lower(self, texts: Strings, tidy: Strings) -> Rows:
        small = _strings(list(map(str.lower, texts)))
        rows = self.exact(small, tidy)
        rows[rows < 0] = self.unicode(small[rows < 0], tidy[rows < 0])
        return rows

    def subwords(self, texts: Strings, tidy: Strings) -> Rows:
        ids = np.full(len(texts), -1, np.int64)
        subwords = self._raw.subwords
        if subwords is None:
            return ids
        found: NDArray[np.bool_]
        if subwords.kind == NGRAMS:
            found = np.array([" " not in text for text in tidy])
            if self._respells:  # punctuation is no part of a word, and may part two
                tidy = _strings([bare(text) or text for text in tidy])
                found &= [len(words_of(text.replace("_", " "))) < 2 for text in tidy]
            places = np.flatnonzero(found)
            size = max(1, self._memory // (8 * self._raw.dim))
            for some in np.array_split(places, 1 + len(places) // size):
                found[some] = ~np.isnan(
                    subwords.vectors(tidy[some].tolist(), self._memory // 2)[:, 0]
                )
        else:
            tokens = subwords.rows(tidy.tolist())
            found = np.array([bool(rows) and max(rows) < self._limit for rows in tokens])
        ids[found] = list(map(self._id, tidy[found]))
        return ids

    def composed(self, texts: Strings, tidy: Strings) -> Rows:
        lookup = self._lookup
        ids = np.full(len(texts), -1, np.int64)
        places, words = self._phrases(tidy)
        if not len(places):
            return ids
        words, parts = self._found_words(words)
        starts = np.append(0, np.cumsum(words.counts))[:-1]
        known = np.add.reduceat(parts >= 0, starts, dtype=np.int64)
        whole = known > (0 if lookup.known_only else words.counts - 1)
        used = (parts >= 0) & np.repeat(whole, words.counts)
        flat = iter(parts[used].tolist())
        counts = known[whole].tolist()
        phrases = (tuple(itertools.islice(flat, count)) for count in counts)
        if lookup.weights is None:
            ids[places[whole]] = [self._id((phrase, None)) for phrase in phrases]
            return ids
        weighed = itertools.compress(words.texts, used)
        weights = (weight_of(lookup.weights, word) for word in weighed)
        for place, phrase in zip(places[whole], phrases, strict=True):
            if any(shares := tuple(itertools.islice(weights, len(phrase)))):
                ids[place] = self._id((phrase, shares))
        return ids

    def encoded(self, texts: Strings, tidy: Strings) -> Rows:
        if self._raw.report.model and self._encoder:
            return np.fromiter(map(self._id, texts), np.int64, len(texts))
        return np.full(len(texts), -1, np.int64)

    def encode(self, resources: Resources) -> "Encoded | None":
        """Make the vectors of the texts that `encoded` took, which are then all the recipes."""
        if not (self._raw.report.model and self.recipes and self._encoder):
            return None
        from fastsim.models.encoder import Encoded

        return Encoded(self._raw, self._encoder, list(map(str, self.recipes)), resources)

    @functools.cached_property
    def _encoder(self) -> "Encoder | None":
        from fastsim.models.encoder import encoder_of

        try:
            return encoder_of(self._raw, self._lookup.model, Resources(self._memory, 1))
        except StoreError:
            raise
        except FastsimError as error:
            if self._lookup.model is not None:
                raise
            store = printable(str(self._raw.path))
            warn_caller(f"{store} cannot encode the texts that it does not hold: {error}")
            return None

    def _phrases(self, tidy: Strings) -> tuple[Rows, Words]:
        """Which texts may be several words, and those words. Punctuation is a respelling's."""
        places = []
        texts: list[str] = []
        counts = []
        idle: list[int] = []
        for place, text in enumerate(tidy.tolist()):
            if text.isalnum():
                continue
            is_plain = not self._respells or text.replace(" ", "").isalnum()
            words = text.split(" ") if is_plain else words_of(text)
            if len(words) == 1 and self._respells:
                words = pieces_of(words[0])
            if len(words) > 1:
                if not text.islower():
                    idle += [len(texts) + at for at in idle_capitals(text, words)]
                places.append(place)
                texts += words
                counts.append(len(words))
        caseless = np.zeros(len(texts), bool)
        caseless[idle] = True
        return np.array(places, np.int64), Words(texts, np.array(counts, np.int64), caseless)

    def _found_words(self, words: Words) -> tuple[Words, Rows]:
        """Find each word by the other steps. One that they miss gives way to its pieces."""
        steps = [step for step in self._lookup.steps if step not in ("composed", "encoded")]
        ids = self._run(steps, words.texts, words.caseless)[0]
        if not self._respells or not len(missing := np.flatnonzero(ids < 0)):
            return words, ids
        lacking = [words.texts[place] for place in missing.tolist()]
        # The stop that was taken for a sentence's may be an abbreviation's.
        ids[missing] = any_case_rows(self._raw, [word + "." for word in lacking], self._limit)
        pieces = [
            pieces_of(word) if id_ < 0 else [word]
            for word, id_ in zip(lacking, ids[missing].tolist(), strict=True)
        ]
        sizes = np.ones(len(ids), np.int64)
        sizes[missing] = list(map(len, pieces))
        if not (parted := np.repeat(sizes > 1, sizes)).any():
            return words, ids
        texts = np.repeat(_strings(words.texts), sizes)
        texts[parted] = [piece for some in pieces if len(some) > 1 for piece in some]
        caseless = np.repeat(words.caseless, sizes)
        ids = np.repeat(ids, sizes)
        ids[parted] = self._run(steps, texts[parted].tolist(), caseless[parted])[0]
        counts = np.add.reduceat(sizes, np.append(0, np.cumsum(words.counts))[:-1])
        return Words(texts.tolist(), counts, caseless), ids

    def _rows(self, words: Strings) -> Rows:
        rows = spelt_rows(self._raw, words.tolist())
        rows[rows >= self._limit] = -1
        return rows

    def _id(self, recipe: Recipe) -> int:
        return self.recipes.setdefault(recipe, self._raw.rows + len(self.recipes))


def _strings(texts: list[str]) -> Strings:
    return np.fromiter(texts, object, len(texts))
