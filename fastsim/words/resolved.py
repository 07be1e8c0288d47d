"""What the resolver found: for each text, the step that answered, and its keys and vector.

Sums of vectors are in float64 and in order, so that they have the same bits on every processor.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastsim.engine.gather import gather
from fastsim.engine.metrics import NORM_COLUMNS, defined, moments_of
from fastsim.engine.queries import LeaveOut, QuerySource
from fastsim.engine.rowset import Rows
from fastsim.kernels.bounds import Singles
from fastsim.kernels.exact import COSINE, Doubles, Floats
from fastsim.words.lookup import STEPS, Lookup
from fastsim_store.errors import InputError
from fastsim_store.store import Store
from fastsim_store.support.display import quoted
from fastsim_store.support.threads import slices

if TYPE_CHECKING:
    from fastsim.models.encoder import Encoded

# Its words' ids and, unless all are 1, their weights.
Phrase = tuple[tuple[int, ...], tuple[float, ...] | None]

STATUSES = (*STEPS, "empty", "unknown")
EXACT, RESPELT, SUBWORDS, COMPOSED, ENCODED, EMPTY, UNKNOWN = range(len(STATUSES))
Codes = NDArray[np.uint8]
Recipe = Phrase | str  # words to average, or a text for the store's subwords or model
Keys = tuple[str, ...]

_ALL = slice(None)
_BUILT_AT_ONCE = 2**14  # values of composed vectors, each of which takes about 40 bytes
_READ_AT_ONCE = 2**16  # values of their words, as a read costs far more than a row
_KEYS_AT_ONCE = 2**14
_SUBWORD_BYTES = 2**20


def weighted_sum(vectors: Floats, weights: ArrayLike, unit: bool = False) -> Doubles:
    """Add up weighted vectors, at unit length if `unit`. A zero vector adds nothing."""
    total = np.zeros(vectors.shape[1])
    for term in _terms(vectors, np.asarray(weights, np.float64), unit):
        total += term
    return total


def _means(
    phrases: Sequence[Phrase], read: Callable[[Rows], Floats], unit: bool, at_once: int
) -> Doubles:
    """Each phrase's weighted mean. About `at_once` words are held at a time, or one of each."""
    sums: Any = None
    totals = np.zeros(len(phrases))
    turns = max(1, at_once // len(phrases))
    places = list(range(len(phrases)))
    turn = 0
    while places:
        going = [phrases[place] for place in places]
        if not turn % turns:
            held = np.unique([id_ for parts, _ in going for id_ in parts[turn : turn + turns]])
            vectors = read(held)
        weights = np.array([shares[turn] if shares else 1.0 for _, shares in going])
        words = held.searchsorted([parts[turn] for parts, _ in going])
        terms = _terms(vectors[words], weights, unit)
        if sums is None:
            sums = terms
        else:
            sums[places] += terms
        totals[places] += weights
        turn += 1
        places = [place for place in places if turn < len(phrases[place][0])]
    return np.asarray(np.divide(sums, totals[:, None], out=sums))


def _terms(vectors: Floats, weights: Doubles, unit: bool) -> Doubles:
    terms = np.array(vectors, np.float64, order="C")
    if unit:
        lengths = np.sqrt(moments_of(terms, COSINE)[:, 1:])
        np.divide(terms, lengths, out=terms, where=lengths > 0)
    terms *= weights[:, None]
    return terms


@dataclass(slots=True)
class Resolved:
    """Texts, and what each was found as. In its methods, `some` is a slice or array of places."""

    store: Store
    texts: Sequence[Any]
    # A row; or, from the store's length on, a place in `recipes`; or -1. Equal ids, equal vectors.
    ids: Rows
    status: Codes
    recipes: list[Recipe]
    lookup: Lookup | None  # None if each text was taken as a key
    name: str  # the caller's, for its messages
    encoded: "Encoded | None" = None  # the recipes' vectors, if a model made them

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def known(self) -> NDArray[np.bool_]:
        return self.ids >= 0

    @property
    def rows(self) -> Rows:
        """The row of a text that one key stands for, or -1."""
        return np.where(self.ids < len(self.store), self.ids, -1) if self.recipes else self.ids

    @property
    def stood_in(self) -> NDArray[np.bool_]:
        """Which texts have the vector of other keys. One that a model encoded has its own."""
        other: NDArray[np.bool_] = (self.status != EXACT) & (self.status != ENCODED)
        return self.known & other

    def statuses(self) -> NDArray[np.object_]:
        return np.array(STATUSES, object)[self.status]

    def at(self, places: Rows) -> "Resolved":
        texts = list(map(self.texts.__getitem__, places.tolist()))
        found = self.ids[places], self.status[places], self.recipes
        return Resolved(self.store, texts, *found, self.lookup, self.name, self.encoded)

    def source(self, metric: str | None = None) -> QuerySource:
        """The texts as queries, each of which leaves out its own words. All must be known."""
        built = bool(self.recipes)
        return QuerySource(
            self.texts, lambda some: self.vectors(some, metric), self.own_rows(), built
        )

    def vectors(self, some: Any = _ALL, metric: str | None = None) -> Singles:
        """Read or build the texts' vectors, with NaN for a text that has none.

        Given a metric, each must be known and have a score.
        """
        vectors = self._vectors_of(self.ids[some])
        if metric == "cosine" and len(vectors) == 1 and np.count_nonzero(vectors):
            return vectors  # the commonest call, without a kernel's start-up
        if metric and not (usable := defined(vectors, metric)).all():
            place = int(np.arange(len(self))[some][usable.argmin()])
            raise no_score(quoted(self.texts[place]), metric)
        return vectors

    def scorable(self, metric: str | None) -> NDArray[np.bool_]:
        """Which texts are known, and neither zero under cosine nor constant under correlation."""
        usable = self.known
        if metric and metric in NORM_COLUMNS:
            stored = self.rows >= 0
            raw = self.store.raw
            rows, places = np.unique(self.ids[stored], return_inverse=True)
            usable[stored] = (gather(raw.norms, rows)[:, NORM_COLUMNS[metric]] > 0)[places]
            built = np.flatnonzero(self.ids >= raw.rows)
            for part in slices(len(built), max(1, _BUILT_AT_ONCE // raw.dim)):
                usable[built[part]] = defined(self.vectors(built[part]), metric)
        return usable

    def own_rows(self, some: Any = _ALL) -> LeaveOut:
        """The rows that went into each text's vector."""
        ids = self.ids[some]
        return list(map(self._rows_in, ids.tolist())) if self.recipes else ids[:, None]

    def keys(self, some: Any = _ALL) -> list[Keys]:
        """The keys that went into each text's vector.

        A word that was built from n-grams has no key, and shows as fastText's "<word>". A text
        that a model encoded has none.
        """
        ids, places = np.unique(self.ids[some], return_inverse=True)
        first, last = ids.searchsorted([0, len(self.store)])
        built = list(map(self._pieces, ids[last:].tolist()))
        pieces = np.fromiter(itertools.chain(ids[first:last].tolist(), *built), object)
        stored = np.fromiter(map(isinstance, pieces, itertools.repeat(int)), bool, len(pieces))
        pieces[stored] = np.array(self.store.raw.words_at(pieces[stored].astype(np.int64)), object)
        words = iter(pieces[last - first :])
        keys = itertools.chain(
            [()] * first,
            zip(pieces[: last - first]),
            (tuple(itertools.islice(words, len(parts))) for parts in built),
        )
        return list(np.fromiter(keys, object, len(ids))[places])

    def each_keys(self) -> NDArray[np.object_]:
        """Every text's keys. Where a text is its own key, nothing need be read."""
        keys = np.empty(len(self), object)
        own = (self.status == EXACT) & (self.lookup is None or self.store.raw.spelling.plain)
        keys[own] = np.fromiter(zip(itertools.compress(self.texts, own.tolist())), object)
        others = np.flatnonzero(~own)
        for part in slices(len(others), _KEYS_AT_ONCE):
            keys[others[part]] = np.fromiter(self.keys(others[part]), object)
        return keys

    def stand_ins(self) -> dict[str, Keys]:
        """The keys of each text that is not itself its key."""
        if self.lookup is None:
            return {}
        spelt = not self.store.raw.spelling.plain
        places = np.flatnonzero(self.known if spelt else self.stood_in)
        found = zip(map(self.texts.__getitem__, places.tolist()), self.keys(places), strict=True)
        return {text: keys for text, keys in found if keys != (text,)}

    def _vectors_of(self, ids: Rows) -> Singles:
        raw = self.store.raw
        if len(ids) == 1 and 0 <= ids[0] < raw.rows:
            return raw.vector_at(int(ids[0]))[None]
        if (stored := (ids >= 0) & (ids < raw.rows)).all():
            return gather(raw.vectors, ids)
        vectors = gather(raw.vectors, np.where(stored, ids, 0))
        vectors[ids < 0] = np.nan
        built = np.flatnonzero(ids >= raw.rows)
        for part in slices(len(built), max(1, _BUILT_AT_ONCE // raw.dim)):
            places = built[part]
            if self.encoded:
                vectors[places] = self.encoded.take(ids[places] - raw.rows)
                continue
            recipes: list[Any] = [self.recipes[at] for at in (ids[places] - raw.rows).tolist()]
            phrases = np.array([isinstance(recipe, tuple) for recipe in recipes])
            if phrases.any() and self.lookup:
                chosen = list(itertools.compress(recipes, phrases))
                words = _READ_AT_ONCE // raw.dim
                vectors[places[phrases]] = _means(chosen, self._vectors_of, self.lookup.unit, words)
            if not phrases.all() and raw.subwords:
                texts = list(itertools.compress(recipes, ~phrases))
                vectors[places[~phrases]] = raw.subwords.vectors(texts, _SUBWORD_BYTES)
        return vectors

    def _rows_in(self, id_: int) -> list[int]:
        return [piece for piece in self._pieces(id_) if isinstance(piece, int)]

    def _pieces(self, id_: int) -> Sequence[int | str]:
        """The rows that make an id's vector, and a label for each word that n-grams made."""
        raw = self.store.raw
        if id_ < raw.rows:
            return [id_] if id_ >= 0 else []
        if self.encoded:
            return []
        recipe = self.recipes[id_ - raw.rows]
        if isinstance(recipe, str):
            return (raw.subwords and raw.subwords.rows([recipe])[0]) or [f"<{recipe}>"]
        if max(recipe[0]) < raw.rows:
            return recipe[0]
        return [piece for part in recipe[0] for piece in self._pieces(part)]


def at_rows(store: Store, rows: Rows) -> Resolved:
    """Make a `Resolved` of known rows, labelled by position. -1 is an unknown word."""
    status = np.where(rows >= 0, EXACT, UNKNOWN).astype(np.uint8)
    return Resolved(store, range(len(rows)), rows, status, [], None, "words")


def no_score(name: str, metric: str) -> InputError:
    kind = "zero" if metric == "cosine" else "constant"
    return InputError(f"{name} has no {metric} with anything, because its vector is {kind}")
