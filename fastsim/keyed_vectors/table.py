"""Keys, their rows and their vectors in gensim's forms: one, a weighted sum, a mean, or all.

Text that is not a key goes to the resolver that every search uses. Terms are summed in one order
on every processor.
"""

import itertools
import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastsim.engine.metrics import moments_of
from fastsim.engine.queries import left_out_matrix
from fastsim.engine.searcher import Searcher
from fastsim.kernels.bounds import Singles
from fastsim.kernels.exact import COSINE, Doubles, Floats
from fastsim.keyed_vectors.refusals import REWRITE, UNIT, read_only
from fastsim.keyed_vectors.views import INTEGER, Key, KeysByRow, Matrix, RowsByKey, row_of_key
from fastsim.words.lookup import Lookup, LookupLike, as_lookup
from fastsim.words.resolved import no_score, weighted_sum
from fastsim.words.resolver import resolve
from fastsim.words.texts import is_labelled
from fastsim.words.unknown import accept
from fastsim_store.errors import InputError, InputTypeError, UnknownWordError, warn_caller
from fastsim_store.store import Store, StoreLike
from fastsim_store.support.arguments import checked, described, flag
from fastsim_store.support.inputs import Inputs
from fastsim_store.support.resources import Memory, Resources
from fastsim_store.support.threads import spans

_SUMMED_AT_ONCE = 64
_SHORTEST_MASK = 5  # a shorter list of 0 and 1 may well be rows

_VALUES_AT_ONCE = 2**16


@dataclass(frozen=True)
class StandIns:
    store: Store
    lookup: Lookup
    announce: bool

    def has(self, text: str) -> bool:
        return bool(resolve(self.store, [text], self.lookup).known[0])

    def find(self, text: str) -> tuple[Singles, list[int]]:
        found = resolve(self.store, [text], self.lookup)
        if not found.known[0]:
            raise self.store.raw.unknown([text])
        accept([found], "error", announce=self.announce)
        rows = left_out_matrix(found.own_rows(), slice(0, 1))
        return found.vectors()[0], rows[rows >= 0].tolist()


def stand_ins(store: Store, lookup: LookupLike | None) -> StandIns | None:
    """Choose how to find a vector for text that is no key. None means that only keys count."""
    if lookup is not None:
        chosen = as_lookup(lookup)
        return None if chosen is None else StandIns(store, chosen, announce=True)
    subwords = store.raw.subwords
    if subwords is None or subwords.kind != "n-grams":
        return None
    # This is the model's own vector for the word, as gensim's FastTextKeyedVectors gives it.
    return StandIns(store, Lookup(["exact", "subwords"]), announce=False)


class Table:
    """Keys and their vectors. A term is a key, or a vector given in its place."""

    def __init__(
        self,
        path: StoreLike,
        *,
        lookup: LookupLike | None = None,
        memory: Memory = None,
        threads: int | None = None,
    ) -> None:
        if isinstance(path, INTEGER):
            raise InputTypeError(
                f"path must be a store, not the size {path}: a store cannot be filled later. "
                "Make one with fastsim.convert(vectors, path, words=keys)"
            )
        self.store = path if isinstance(path, Store) else Store(path)
        self._raw = self.store.raw
        self._raw.check_unchanged()
        self._lookup = lookup
        self._memory = memory
        self._threads = threads
        self._stand_ins: StandIns | None = stand_ins(self.store, lookup)
        self._counts: NDArray[np.int64] | range | None = None
        self._sources: Inputs = frozenset()  # the files that it was made from
        self._part_of: Inputs = frozenset()  # the same, if it lacks some of their rows
        self._resources = Resources.of(memory, threads)
        self._raw.fit_cache(self._resources.memory)
        self._norms: Singles | None = None

    @property
    def vector_size(self) -> int:
        """The number of dimensions."""
        return self._raw.dim

    @property
    def index_to_key(self) -> Sequence[Any]:
        """Each row's key, read on demand."""
        return KeysByRow(self.store)

    @property
    def key_to_index(self) -> Mapping[Any, int]:
        """Each key's row, read on demand."""
        return RowsByKey(self.store)

    def __len__(self) -> int:
        return self._raw.rows

    def __contains__(self, key: object) -> bool:
        if type(key) is str and self._stand_ins is None:
            return self._raw.row_of(key) >= 0
        if self._row(key) >= 0:
            return True
        return isinstance(key, str) and self._stand_ins is not None and self._stand_ins.has(key)

    def __getitem__(self, keys: Key | Iterable[Key]) -> Singles:
        if type(keys) is str:
            if (vector := self._raw.vector_of(keys)) is not None:
                return vector
            if self._stand_ins is None:
                raise self._raw.unknown([keys])
        if isinstance(keys, str | bytes) or not np.iterable(keys):
            return self._find(keys)[0]
        return self._vectors_of(many(keys, "keys"))

    def __repr__(self) -> str:
        return f"KeyedVectors<vector_size={self.vector_size}, {len(self)} keys>"

    def __getstate__(self) -> dict[str, Any]:
        kept = "store", "_lookup", "_memory", "_threads", "_counts", "_sources", "_part_of"
        return {name: getattr(self, name) for name in kept}

    def __setstate__(self, state: dict[str, Any]) -> None:
        settings = {name: state[f"_{name}"] for name in ("lookup", "memory", "threads")}
        Table.__init__(self, state["store"], **settings)
        self._counts = state["_counts"]
        self._sources = state["_sources"]
        self._part_of = state["_part_of"]

    def get_index(self, key: Key, default: int | None = None) -> int:
        """Find a key's row.

        Parameters
        ----------
        key : str or int
            A key as it is stored, or a row.
        default : int, optional
            What to give for an unknown key, instead of raising a KeyError.

        Returns
        -------
        int
            The row.
        """
        if (row := self._row(key)) >= 0:
            return row
        if default is None:
            raise self._unknown(key)
        return default

    def has_index_for(self, key: Key) -> bool:
        """Tell whether a key has a row. Unlike `in`, this counts no stand-ins.

        Parameters
        ----------
        key : str or int
            A key as it is stored, or a row.

        Returns
        -------
        bool
        """
        return self._row(key) >= 0

    @property
    def vectors(self) -> Matrix:
        """The table, read on demand. Indexing reads only its rows; arithmetic reads them all."""
        return Matrix(self.store)

    @vectors.setter
    def vectors(self, table: object) -> None:
        raise read_only("Assigning to model.vectors", REWRITE)

    @property
    def norms(self) -> Singles:
        """Each row's length."""
        if self._norms is None:
            norms = np.empty(len(self), np.float32)
            for start, stop in spans(len(self), _VALUES_AT_ONCE):
                norms[start:stop] = self._raw.norms.read(start, stop)[:, 0]
            norms.flags.writeable = False
            self._norms = norms
        return self._norms

    def get_vector(self, key: Key, norm: bool = False) -> Singles:
        """Read a key's vector. `word_vec` is an older name.

        Parameters
        ----------
        key : str or int
            A key or a row.
        norm : bool
            Scale it to unit length.

        Returns
        -------
        ndarray
            A float32 copy.
        """
        vector = self._find(key)[0]
        if norm is False or norm is None or not flag(norm, "norm"):  # `checked` would slow loops
            return vector
        return at_unit_length(self._with_cosine(vector, key)).astype(np.float32)

    word_vec = get_vector

    def get_normed_vectors(self) -> Singles:
        """Read the whole table into memory, with each row at unit length.

        Returns
        -------
        ndarray
            float32, with NaN for a zero vector.
        """
        self._raw.check_unchanged()
        table = np.empty((len(self), self.vector_size), np.float32)
        for start, stop in spans(len(self), max(1, _VALUES_AT_ONCE // self.vector_size)):
            table[start:stop] = at_unit_length(self._raw.vectors.read(start, stop))
        return table

    @checked
    def get_mean_vector(
        self,
        keys: Iterable[Any],
        weights: ArrayLike | None = None,
        pre_normalize: bool = True,
        post_normalize: bool = False,
        ignore_missing: bool = True,
    ) -> Singles:
        """Average some keys' vectors.

        Parameters
        ----------
        keys : list
            Keys or vectors.
        weights : list of float, optional
            One for each. The sum is divided by the sum of their absolute values.
        pre_normalize : bool
            Scale each key's vector to unit length first. A given vector is used as it is.
        post_normalize : bool
            Scale the mean to unit length.
        ignore_missing : bool
            Skip unknown words, with a warning, instead of raising a KeyError.

        Returns
        -------
        ndarray
            float32. As in gensim, it is zero if no key is known.
        """
        _refuse_pairings(keys, "keys")
        terms = many(keys, "keys")
        shares = [1.0] * len(terms) if weights is None else _weights_for(terms, weights)
        if not terms:
            raise InputError("keys is empty, so it has no mean")
        if len(shares) != len(terms):
            raise InputError(f"there are {len(terms):,} keys, but {len(shares):,} weights")
        if ignore_missing:
            held = self._held(terms)
            terms, shares = (list(itertools.compress(each, held)) for each in (terms, shares))
        read = self._scaled if pre_normalize else self._term
        mean = summed((read(term)[0] for term in terms), shares, self.vector_size)
        if mean.any():
            mean = at_unit_length(mean) if post_normalize else mean / np.abs(shares).sum()
        return mean.astype(np.float32)

    @checked
    def fill_norms(self, force: bool = False) -> None:
        """Do nothing, since a store already holds its rows' lengths.

        Parameters
        ----------
        force : bool
            As in gensim.

        Examples
        --------
        >>> fastsim.KeyedVectors("minilm.h5").fill_norms()
        """

    @checked
    def init_sims(self, replace: bool = False) -> None:
        """Do nothing, as `fill_norms`.

        Parameters
        ----------
        replace : bool
            True would change the table, and is an error.

        Examples
        --------
        >>> fastsim.KeyedVectors("minilm.h5").init_sims()
        """
        if replace:
            raise read_only("init_sims(replace=True)", UNIT)

    def _searcher(self) -> Searcher:
        self._raw.check_unchanged()
        return Searcher(self.store, self._resources)

    def _row(self, key: object) -> int:
        row = row_of_key(self._raw, key)
        return int(key) if row < 0 and isinstance(key, INTEGER) and 0 <= key < len(self) else row

    def _find(self, key: Any) -> tuple[Singles, list[int]]:
        """Find a key's vector, and the rows that it comes from."""
        if (row := self._row(key)) >= 0:
            return self._raw.vector_at(row), [row]
        if isinstance(key, str) and self._stand_ins is not None:
            return self._stand_ins.find(key)
        raise self._unknown(key)

    def _vectors_of(self, keys: list[Any]) -> Singles:
        if len(keys) > 64 and all(isinstance(key, str) for key in keys):
            rows = self._raw.find(keys)
        else:
            rows = np.fromiter(map(self._row, keys), np.int64, len(keys))
        vectors = self._raw.vectors.take(np.maximum(rows, 0))
        for place in np.flatnonzero(rows < 0):
            vectors[place] = self._find(keys[place])[0]
        return vectors

    def _unknown(self, key: object) -> Exception:
        if isinstance(key, str):
            return self._raw.unknown([key])
        if isinstance(key, INTEGER):
            kinds = "key or row" if self._raw.report.integer_keys else "row"
            return UnknownWordError(f"{self._raw.path} has no {kinds} {key}")
        return InputTypeError(f"a key must be text or an integer, not {described(key)}")

    def _term(self, term: Any) -> tuple[Singles, list[int]]:
        """Find a term's vector, and the rows that it comes from."""
        if not is_vector(term):
            return self._find(term)
        if len(term) != self.vector_size:
            raise InputError(
                f"a vector has {len(term)} dimensions, but {self.store.path} has {self.vector_size}"
            )
        with np.errstate(over="ignore"):
            vector = np.array(term, np.float32)
        if not np.isfinite(vector).all():
            raise InputError("a vector holds NaN, infinity or a value too large for float32")
        return vector, []

    def _directed(self, term: Any) -> tuple[Singles, list[int]]:
        """Find a term as `_term` does, but refuse one that has no cosine."""
        vector, rows = self._term(term)
        return self._with_cosine(vector, term), rows

    def _with_cosine(self, vector: Singles, term: Any) -> Singles:
        if not np.count_nonzero(vector):
            raise no_score("the query" if is_vector(term) else repr(term), "cosine")
        return vector

    def _scaled(self, term: Any) -> tuple[Doubles, list[int]]:
        """Find a term as gensim sums it: a key at unit length, and a vector as it is."""
        if is_vector(term):
            return self._term(term)[0].astype(np.float64), []
        vector, rows = self._directed(term)
        return at_unit_length(vector), rows

    def _held(self, terms: list[Any]) -> list[bool]:
        """Tell which terms can be used. The others are named in a warning."""
        held = [is_vector(term) or term in self for term in terms]
        if unknown := [term for term, found in zip(terms, held, strict=True) if not found]:
            if wrong := [term for term in unknown if not isinstance(term, (str, *INTEGER))]:
                raise self._unknown(wrong[0])  # it is no word, so it is not skipped as one
            warn_caller(f"skipped words that are not in {self.store.path}: {unknown!r:.200}")
        return held

    def _known(self, terms: Any, name: str) -> list[Any]:
        # As in gensim, an array of integers here is keys and not one vector.
        are_keys = isinstance(terms, np.ndarray) and terms.ndim == 1 and terms.dtype.kind != "f"
        given = many(terms, name) if are_keys else listed(terms, name)
        if not any(is_vector(term) or term in self for term in given):
            raise InputError(f"none of {name}, {given!r:.200}, is in {self.store.path}")
        return list(itertools.compress(given, self._held(given)))


def lengths(vectors: Floats) -> Doubles:
    return np.sqrt(moments_of(vectors, COSINE)[:, 1])


def at_unit_length(vectors: Floats) -> Doubles:
    """Scale one vector, or each of a table's, to length 1. Zero gives NaN."""
    sizes = lengths(np.atleast_2d(vectors))
    sizes[sizes == 0] = np.nan
    return np.asarray(vectors / sizes.reshape(*vectors.shape[:-1], 1))


def summed(vectors: Iterable[Floats], weights: Iterable[float], dim: int) -> Doubles:
    """Sum any number of weighted vectors, a few at a time."""
    total = np.zeros(dim)
    terms = zip(vectors, weights, strict=False)
    while some := list(itertools.islice(terms, _SUMMED_AT_ONCE)):
        total += weighted_sum(np.array([vector for vector, _ in some]), [w for _, w in some])
    return total


def checked_weights(weights: Sequence[Any]) -> list[float]:
    for weight in weights:
        if not (isinstance(weight, numbers.Real) and math.isfinite(weight)):
            raise InputError(f"a weight must be a finite number, not {weight!r:.60}")
    return list(map(float, weights))


def is_vector(term: object) -> bool:
    return isinstance(term, np.ndarray) and term.ndim == 1 and term.dtype.kind in "fiu"


def as_vector(values: Any, name: str) -> Floats:
    try:
        if is_vector(vector := np.asarray(values)):
            return vector
    except ValueError:
        pass
    raise InputTypeError(f"{name} must be one vector of numbers, not {values!r:.60}")


def listed(terms: Any, name: str) -> list[Any]:
    """Make a list of terms. A bare key or vector is a list of one."""
    if terms is None:
        return []
    if isinstance(terms, (str, *INTEGER)) or is_vector(terms):
        return [terms]
    _refuse_pairings(terms, name)
    return many(terms, name)


def many(items: Any, name: str) -> list[Any]:
    """Make a list of keys. A bare word is a list of one, and an array of integers holds keys."""
    if isinstance(items, str):
        return [items]
    if type(items) is list and items and type(items[0]) is str:  # the commonest, in loops
        return items.copy()
    keys = _as_list(items, name)
    if not keys or not isinstance(keys[0], (*INTEGER, np.bool_)):
        return keys
    if is_labelled(items):
        raise InputTypeError(f"{name} is a Series of numbers by word: give its index")
    if isinstance(keys[0], bool | np.bool_) or _is_binary(keys):
        raise InputTypeError(f"{name} must be keys, not a mask: give the keys that it selects")
    return keys


def _is_binary(keys: list[Any]) -> bool:
    """Whether so many keys are all 0 or 1 that they must be a mask."""
    return len(keys) >= _SHORTEST_MASK and all(
        isinstance(key, INTEGER) and 0 <= key <= 1 for key in keys
    )


def _as_list(items: Any, name: str) -> list[Any]:
    if hasattr(items, "columns"):
        raise InputTypeError(f"{name} must be a list, not a table: give one column, or to_numpy()")
    if isinstance(items, str | bytes) or not np.iterable(items) or hasattr(items, "index_to_key"):
        raise InputTypeError(f"{name} must be a list, not {items!r:.60}")
    return items.tolist() if isinstance(items, np.ndarray) and items.ndim == 1 else list(items)


def _refuse_pairings(terms: Any, name: str) -> None:
    """Refuse a mapping or a store as terms, as its weights or vectors would be passed over."""
    if isinstance(terms, Mapping | Store) and not isinstance(terms, RowsByKey):
        raise InputTypeError(
            f"{name} must be a list, not a {type(terms).__name__} whose values would be ignored. "
            f"Give list({name}) for its keys alone"
        )


def _weights_for(terms: list[Any], weights: Any) -> list[float]:
    """A weight for each term, from a list in their order."""
    by_key = is_labelled(weights) and list(weights.index) != [*map(str, terms)]
    if by_key or isinstance(weights, Mapping | set | frozenset):
        raise InputTypeError("weights must be a list, in the order of the keys")
    return checked_weights(_as_list(weights, "weights"))
