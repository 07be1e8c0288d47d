"""What a search was asked, checked and turned into rows: queries, candidates and exclusions."""

import functools
import itertools
import numbers
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastsim.engine.metrics import defined
from fastsim.engine.queries import QuerySource
from fastsim.engine.rowset import Candidates, Rows, RowSet
from fastsim.kernels.bounds import Singles
from fastsim.words.keys import variant_rows
from fastsim.words.lookup import LookupLike, as_lookup, single_keys
from fastsim.words.resolved import Keys, Resolved, no_score
from fastsim.words.resolver import resolve
from fastsim.words.texts import Groups, Texts, distinct_texts, group_list, is_gap, tidied
from fastsim.words.unknown import Mask, accept, check_unknown
from fastsim_store.errors import InputError, InputTypeError, warn_caller
from fastsim_store.store import Store
from fastsim_store.support.display import quoted
from fastsim_store.support.resources import positive_int

Words = str | Iterable[str]
Among = int | Words | Iterable[int] | NDArray[Any] | RowSet | None


Exclude = Words | Mapping[Any, Words] | None
Lists = list[list[int]]


class Asked(NamedTuple):
    labels: Sequence[Any]  # of all the queries
    places: Rows | None  # of those that are searched for, if any were skipped
    source: QuerySource  # those alone
    found: Resolved | None = None  # likewise, unless they are vectors

    def stand_ins(self) -> dict[str, Keys]:
        return {} if self.found is None else self.found.stand_ins()


def ask(
    store: Store,
    queries: Texts | ArrayLike,
    metric: str,
    lookup: LookupLike = "exact",
    unknown: str = "error",
    memory: int | None = None,
) -> Asked:
    """Check and look up queries.

    They are texts, each of which leaves out its own words, or vectors, labelled by position.
    """
    given: Any = queries
    if isinstance(given, str | bytes):
        given = [given]
        are_texts = True
    elif not hasattr(given, "shape") and isinstance(given, Iterable):
        given = list(given)
        are_texts = any(isinstance(item, str | bytes) for item in given) or all(map(is_gap, given))
    else:
        given = np.asarray(given)
        are_texts = given.dtype.kind in "OUT" and given.ndim == 1
    if not are_texts:
        as_lookup(lookup), check_unknown(unknown)
        source = _vector_queries(_vector_batch(given, store), metric)
        return Asked(source.labels, None, source)
    found = resolve(store, given, lookup, name="queries", memory=memory)
    (usable,) = accept([found], unknown, metric, announce=False)
    labels = found.texts
    places = None
    if unknown == "skip" and not usable.all():
        found = found.at(places := np.flatnonzero(usable))
    return Asked(labels, places, found.source(metric), found)


class Grouped(NamedTuple):
    found: Resolved  # the texts; of analogies, without repeats
    members: Rows  # a line for each pair or triple: its texts' places in `found`
    usable: Mask  # whether none of a line's texts was skipped


def ask_groups(
    store: Store,
    groups: Groups,
    size: int,
    metric: str,
    lookup: LookupLike,
    unknown: str,
    memory: int,
    announce: bool = True,
) -> Grouped:
    name = "pairs" if size == 2 else "questions"
    texts = functools.reduce(operator.iadd, group_list(groups, size, name), list[Any]())
    members: Rows = np.arange(len(texts))
    if size > 2:  # analogies are made of few words
        try:
            texts, members = distinct_texts(texts)
        except TypeError as error:
            raise InputTypeError(f"{name} must be words (str), but one is of {error}") from error
    found = resolve(store, texts, lookup, name=f"the words of the {name}", memory=memory)
    (usable,) = accept([found], unknown, metric, announce=announce)
    members = members.reshape(-1, size)
    whole: Any = np.ones(len(members), bool) if usable.all() else usable[members].all(axis=1)
    return Grouped(found, members, whole)


def _vector_queries(values: NDArray[Any], metric: str) -> QuerySource:
    def vectors_at(some: Any) -> Singles:
        with np.errstate(over="ignore"):
            vectors = np.array(values[some], np.float32, order="C")
        finite: Any = np.isfinite(vectors).all(axis=1)
        if (usable := finite & defined(vectors, metric)).all():
            return vectors
        name = f"query {np.arange(len(values))[some][usable.argmin()]}"
        if finite[usable.argmin()]:
            raise no_score(name, metric)
        raise InputError(f"{name} holds NaN, infinity or a value too large for float32")

    return QuerySource(range(len(values)), vectors_at)


def _vector_batch(given: Any, store: Store) -> NDArray[Any]:
    try:
        vectors = np.asarray(given)
    except ValueError as error:
        raise InputError("the query vectors differ in length") from error
    if vectors.dtype.kind not in "fiub" or vectors.ndim not in (1, 2):
        raise InputTypeError(
            "queries must be words, one vector or a matrix of vectors, not "
            f"{vectors.dtype} values of shape {vectors.shape}"
        )
    if vectors.shape[-1] != store.dim:
        raise InputError(
            f"a query has {vectors.shape[-1]} dimensions, but {store.path} has {store.dim}"
        )
    return np.atleast_2d(vectors)


def word_list(words: Words, name: str = "words") -> list[str]:
    """A caller's words as a new list, with no gaps. A bare string is one word."""
    if isinstance(words, bytes) or not np.iterable(words):
        raise InputTypeError(f"{name} must be a word or a list of words, not {words!r:.60}")
    listed = [words] if isinstance(words, str) else list(words)
    for word in listed:
        if not isinstance(word, str):
            raise InputTypeError(f"{name} must be words (str), but one is {word!r:.60}")
    return listed


def known_rows(store: Store, words: Words, name: str, lookup: LookupLike = "exact") -> Rows:
    """The rows of some words. Unknown ones are skipped, with one warning."""
    if as_lookup(lookup):
        found = resolve(store, words, single_keys(lookup), name=name)
        return found.rows[accept([found], "skip")[0]]
    listed = word_list(words, name)
    rows = store.raw.find(listed)
    warn_skipped(listed, rows >= 0, name, str(store.path))
    return rows[rows >= 0]


def warn_skipped(words: list[str], held: NDArray[np.bool_], name: str, where: str) -> None:
    if len(unknown := np.flatnonzero(~held)):
        shown = ", ".join(quoted(words[place]) for place in unknown[:5])
        warn_caller(
            f"{name}: skipped {len(unknown):,} of {len(words):,} words that are not in "
            f"{where}: {shown}{', ...' if len(unknown) > 5 else ''}"
        )


def candidate_rows(
    store: Store, among: Among, lookup: LookupLike = "exact", name: str = "among"
) -> RowSet:
    """The rows that `among` names: all, the first N, some words, some rows, or a mask."""
    if among is None:
        return RowSet.first(len(store))
    if isinstance(among, RowSet):
        return among
    if isinstance(among, numbers.Number | int):
        return RowSet.first(min(positive_int(among, name), len(store)))
    given: Any = among
    if np.iterable(given) and not hasattr(given, "dtype") and not isinstance(given, str | bytes):
        given = list(given)
        if given and all(isinstance(item, numbers.Integral | np.bool_) for item in given):
            given = np.array(given)
    kind = getattr(getattr(given, "dtype", None), "kind", "O")
    if kind in "biu" and getattr(getattr(given, "index", None), "inferred_type", "") == "string":
        # A Series by word need not be in the store's order, and its integers are no rows.
        if kind != "b":
            raise InputTypeError(f"{name} is a Series of numbers by word: give its index")
        given = given.index[given]
        kind = "O"
    if kind not in "biu":
        return RowSet.of(known_rows(store, given, name, lookup))
    values = np.asarray(given)
    if values.ndim != 1 or values.dtype.kind not in "biu":
        raise InputError(f"{name} must be one-dimensional and have no gaps: it is {values.shape}")
    if kind == "b":
        if len(values) != len(store):
            raise InputError(
                f"{name} is a mask of {len(values):,} values, but {store.path} has "
                f"{len(store):,} rows"
            )
        return RowSet.masked(np.packbits(values, bitorder="little"), len(values))
    for row in (values.min(), values.max()) if len(values) else ():
        if not 0 <= row < len(store):
            raise InputError(f"{name} holds row {row}, but the rows are 0 to {len(store) - 1:,}")
    return RowSet.of(values)


def excluding(
    store: Store,
    queries: QuerySource,
    candidates: Candidates,
    exclude: Exclude,
    variants_of: Resolved | None,
    lookup: LookupLike,
) -> tuple[QuerySource, Candidates]:
    """Take words out of the candidates, for all queries or for each its own.

    A word that the store lacks is left out already, so it needs no warning.
    """
    more: list[Lists] = []
    if isinstance(exclude, Mapping):
        lists = [word_list(exclude.get(label, ()), "exclude") for label in queries.labels]
        found = resolve(store, itertools.chain.from_iterable(lists), single_keys(lookup))
        rows = iter(found.rows.tolist())
        more.append(
            [[row for row in itertools.islice(rows, len(some)) if row >= 0] for some in lists]
        )
    elif exclude is not None:
        found = resolve(store, word_list(exclude, "exclude"), single_keys(lookup))
        candidates = candidates.without(found.rows)
    if variants_of is not None:
        more.append(variant_lists(variants_of, store))
    if not more:
        return queries, candidates
    if (own := queries.leave_out) is not None:
        more.append(own.tolist() if isinstance(own, np.ndarray) else list(map(list, own)))
    joined = [sorted({*itertools.chain(*lists)}) for lists in zip(*more, strict=True)]
    return replace(queries, leave_out=joined), candidates


def variant_lists(found: Resolved, store: Store | None = None) -> Lists:
    """For each text, the rows of its keys in any letter case; in another store, of the text."""
    raw = (found.store if store is None else store).raw
    if found.lookup is None:
        return raw.variants(found.texts)
    if raw is not found.store.raw:
        return variant_rows(raw, list(map(tidied, found.texts)))
    each = found.keys()
    keys = list(dict.fromkeys(itertools.chain.from_iterable(each)))
    words = [word or key for word, key in zip(raw.spelling.words(keys), keys, strict=True)]
    rows_of = dict(zip(keys, variant_rows(raw, words), strict=True))
    own: Any = found.own_rows()
    return [
        [*map(int, rows), *(row for key in some for row in rows_of[key])]
        for rows, some in zip(own, each, strict=True)
    ]
