"""What a search was asked, checked and turned into rows: queries, candidates and exclusions."""

import functools
import itertools
import numbers
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastsim.engine.metrics import defined
from fastsim.engine.queries import LEAST_BATCH, QuerySource
from fastsim.engine.rowset import Candidates, Rows, RowSet
from fastsim.engine.searcher import Searcher
from fastsim.kernels.bounds import Singles
from fastsim.words.keys import variant_rows
from fastsim.words.lookup import LookupLike, as_lookup, single_keys
from fastsim.words.resolved import Keys, Resolved, at_rows, no_score
from fastsim.words.resolver import resolve
from fastsim.words.texts import (
    Groups,
    Texts,
    distinct_texts,
    group_list,
    is_gap,
    is_labelled,
    is_same_store,
    labelled_series,
    not_words,
    store_in,
    text_list,
    tidied,
)
from fastsim.words.unknown import Mask, accept, check_unknown
from fastsim_store.errors import InputError, InputTypeError, warn_caller
from fastsim_store.store import Store, StoreLike, VectorTable
from fastsim_store.support.display import quoted
from fastsim_store.support.paths import TABLE_SUFFIXES
from fastsim_store.support.resources import Resources, planned_with, positive_int

Words = str | Iterable[str]
Among = int | Words | Iterable[int] | Mapping[str, bool] | NDArray[Any] | RowSet | None
Exclude = Words | Mapping[Any, Words] | None
Lists = list[list[int]]

_FILE_SUFFIXES = (*TABLE_SUFFIXES, ".arrow", ".feather", ".json", ".tar", ".xlsx")
_AS_FILE = "To search for the vectors in that file, give it as a pathlib.Path (--queries)"


class Asked(NamedTuple):
    """A search's queries, checked and looked up."""

    labels: Sequence[Any]  # of all the queries
    places: Rows | None  # of those that are searched for, if any were skipped
    source: QuerySource  # those alone
    found: Resolved | None = None  # likewise, unless they are vectors

    def stand_ins(self) -> dict[str, Keys]:
        return {} if self.found is None else self.found.stand_ins()


class StoredQueries(NamedTuple):
    """Consecutive rows of a store as queries, each with its own vector."""

    store: Store
    first: int
    keys: Sequence[str]


def opened_queries(
    stack: ExitStack,
    store: Store,
    queries: Any,
    source: StoreLike | None,
    resources: Resources,
    k: int = 1,
) -> tuple[Any, Store | None]:
    """Open a search's queries and their source, for as long as `stack` lasts.

    Gives the queries as `ask` takes them, and the store that they come from if it is another.
    """
    origin = None
    if source is not None or isinstance(queries, os.PathLike):
        # A file is converted first, which may need less memory than the search.
        with planned_with(lambda: _plan_search(store, k, resources)):
            origin = None if source is None else _opened(stack, source, "source", resources)
            if isinstance(queries, os.PathLike):
                queries = _opened(stack, queries, "queries", resources)
    if (other := store_in(queries, "queries")) is not None:
        queries = StoredQueries(other, 0, other.words)
    if isinstance(queries, StoredQueries) and not is_same_store(queries.store, origin or store):
        if origin is not None:
            raise InputError("queries is a store, and source another: give only one of them")
        origin = queries.store
        check_dimensions(origin, store, "queries")
    elif origin is not None:
        check_dimensions(origin, store, "source")
    return queries, origin


def _plan_search(store: Store, k: int, resources: Resources) -> None:
    queries = QuerySource.of_rows(store, np.zeros(LEAST_BATCH, np.int64))
    Searcher(store, resources).top_k(queries, k, "cosine", Candidates(RowSet.first(len(store))))


def _opened(stack: ExitStack, vectors: Any, name: str, resources: Resources) -> Store:
    from fastsim.search.vector_files import as_store  # which loads the reader of every format

    if not isinstance(vectors, str | os.PathLike | Store):
        raise InputTypeError(
            f"{name} must be a store or a file of vectors, not {type(vectors).__name__}"
        )
    return stack.enter_context(as_store(vectors, name, resources))


def ask(
    store: Store,
    queries: Texts | ArrayLike | StoredQueries,
    metric: str,
    lookup: LookupLike = "exact",
    unknown: str = "error",
    memory: int | None = None,
) -> Asked:
    """Check and look up queries.

    They are texts, each of which leaves out its own words; vectors, labelled by position; or rows
    of the store, each of which leaves out itself.
    """
    given: Any = queries
    if isinstance(given, str | bytes):
        refuse_file_name(store, given)
        found = resolve(store, [given], lookup, name="queries", memory=memory)
        if unknown == "error" and not found.known[0] and _ends_as_a_file(given):
            raise store.raw.unknown(found.texts, _AS_FILE)
    elif isinstance(given, StoredQueries):
        as_lookup(lookup)
        rows = np.arange(given.first, given.first + len(given.keys))
        found = replace(at_rows(given.store, rows), texts=given.keys, name="queries")
    else:
        given, are_texts = _texts_or_vectors(given)
        if not are_texts:
            as_lookup(lookup)
            check_unknown(unknown)
            source = _vector_queries(_vector_batch(given, store), metric)
            return Asked(source.labels, None, source)
        found = resolve(store, given, lookup, name="queries", memory=memory)
    (usable,) = accept([found], unknown, metric, announce=False)
    labels = found.texts
    places = None
    if unknown == "skip" and not usable.all():
        found = found.at(places := np.flatnonzero(usable))
    return Asked(labels, places, found.source(metric), found)


def refuse_file_name(store: Store, text: Any) -> None:
    """Refuse a query that names a file and is no key, before it is respelt, composed or skipped."""
    if not _ends_as_a_file(text) or "\0" in text or text in store:
        return
    # A text may come from anybody, so no file is opened, and no other host is asked for one.
    is_remote = text.replace("\\", "/").startswith(("//", "/??/"))
    if not is_remote and os.path.isfile(os.path.expanduser(text)):
        raise store.raw.unknown([text], f"{_AS_FILE}; for this text, give it in a list (--from)")


def _ends_as_a_file(text: object) -> bool:
    return isinstance(text, str) and text.lower().endswith(_FILE_SUFFIXES)


def check_dimensions(source: Store, store: Store, name: str) -> None:
    if source.dim != store.dim:
        raise InputError(
            f"{name}: {source.path} has {source.dim} dimensions, but {store.path} has "
            f"{store.dim}: fastsim.align maps one store into another's space"
        )


def _texts_or_vectors(given: Any) -> tuple[Any, bool]:
    """Queries as a list or an array, and whether they are texts. Stored vectors stay on disk."""
    if isinstance(given, VectorTable):
        return given, False
    if isinstance(given, Mapping):
        raise InputTypeError(
            "queries cannot be a mapping: give its keys() for words, or its values() for vectors"
        )
    if hasattr(given, "shape") or not isinstance(given, Iterable):
        values = np.asarray(given)
        return values, values.dtype.kind in "OUT" and values.ndim == 1
    items = list(given)
    are_texts = any(isinstance(item, str | bytes) for item in items) or all(map(is_gap, items))
    if not are_texts and isinstance(given, set | frozenset):
        raise InputTypeError("queries is a set of numbers, which has no order: give a list")
    return items, are_texts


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
    name = f"the words of the {name}"
    found = resolve(store, texts, lookup, name=name, columns=1 + (size == 2), memory=memory)
    (usable,) = accept([found], unknown, metric, announce=announce)
    members = members.reshape(-1, size)
    whole: Any = np.ones(len(members), bool) if usable.all() else usable[members].all(axis=1)
    return Grouped(found, members, whole)


def _vector_queries(values: NDArray[Any] | VectorTable, metric: str) -> QuerySource:
    copy = None if isinstance(values, VectorTable) else True  # what it reads is a copy already

    def vectors_at(some: Any) -> Singles:
        with np.errstate(over="ignore"):
            vectors = np.array(values[some], np.float32, order="C", copy=copy)
        finite: Any = np.isfinite(vectors).all(axis=1)
        if (usable := finite & defined(vectors, metric)).all():
            return vectors
        name = f"query {np.arange(len(values))[some][usable.argmin()]}"
        if finite[usable.argmin()]:
            raise no_score(name, metric)
        raise InputError(f"{name} holds NaN, infinity or a value too large for float32")

    return QuerySource(range(len(values)), vectors_at)


def _vector_batch(given: Any, store: Store) -> NDArray[Any] | VectorTable:
    """One vector or several as a matrix, unless the numbers are more likely ids or a mask."""
    try:
        vectors: Any = given if isinstance(given, VectorTable) else np.asarray(given)
    except ValueError as error:
        raise InputError("the query vectors differ in length") from error
    kind = vectors.dtype.kind
    if kind in "iu" and vectors.ndim < 2 and store.report.integer_keys:
        raise InputTypeError(
            f"queries is integers, and so are the keys of {store.path}. Give ids as text, with "
            "map(str, ids), or a vector as floats"
        )
    if kind == "b" and vectors.shape == (len(store),):
        raise InputTypeError("queries cannot be a mask: give words, or store.vectors[mask]")
    if kind not in "fiub" or vectors.ndim not in (1, 2):
        raise InputTypeError(
            "queries must be words, one vector or a matrix of vectors, not "
            f"{vectors.dtype} values of shape {vectors.shape}"
        )
    if vectors.shape[-1] != store.dim:
        raise InputError(
            f"a query has {vectors.shape[-1]} dimensions, but {store.path} has {store.dim}"
        )
    return vectors if vectors.ndim == 2 else vectors[None]  # type: ignore[no-any-return]


def word_list(words: Words, name: str = "words") -> list[str]:
    """A caller's words as a new list, with no gaps. A bare string is one word."""
    listed = text_list(words, name)
    for word in listed:
        if not isinstance(word, str):
            raise not_words(word, name)
    return listed


def _known_rows(store: Store, words: Words, name: str, lookup: LookupLike = "exact") -> Rows:
    """The rows of some words. Unknown ones are skipped, with one warning."""
    if as_lookup(lookup):
        found = resolve(store, words, single_keys(lookup), name=name)
        return found.rows[accept([found], "skip")[0]]
    listed = word_list(words, name)
    rows = store.raw.find(listed)
    _warn_skipped(listed, rows >= 0, name, str(store.path))
    return rows[rows >= 0]


def _warn_skipped(words: list[str], held: NDArray[np.bool_], name: str, where: str) -> None:
    if len(unknown := np.flatnonzero(~held)):
        shown = ", ".join(quoted(words[place]) for place in unknown[:5])
        warn_caller(
            f"{name}: skipped {len(unknown):,} of {len(words):,} words that are not in "
            f"{where}: {shown}{', ...' if len(unknown) > 5 else ''}"
        )


def candidate_rows(
    store: Store, among: Among, lookup: LookupLike = "exact", name: str = "among"
) -> RowSet:
    """The rows that `among` names. Unknown words are skipped, with one warning."""
    chosen = rows_or_words(store, among, name)
    if isinstance(chosen, RowSet):
        return chosen
    return RowSet.of(_known_rows(store, chosen, name, lookup))


def rows_or_words(store: Store, among: Any, name: str) -> RowSet | list[Any]:
    """Read a selection: all rows, the first N, some rows, a mask, or words still to be found."""
    if among is None:
        return RowSet.first(len(store))
    if isinstance(among, RowSet):
        return among
    if isinstance(among, numbers.Number | int):
        return RowSet.first(min(positive_int(among, name), len(store)))
    if isinstance(among, Mapping):
        if not all(isinstance(value, bool | np.bool_) for value in among.values()):
            raise InputTypeError(
                f"{name} is a mapping, so each value must be True or False. All queries have the "
                "same candidates: give them as one list, such as the mapping's keys()"
            )
        return [word for word, chosen in among.items() if chosen]
    if getattr(getattr(among, "dtype", None), "kind", "O") not in "biu":
        listed = text_list(among, name)
        if not (listed and all(isinstance(item, numbers.Integral | np.bool_) for item in listed)):
            return listed
        among = among.infer_objects() if hasattr(among, "infer_objects") else np.array(listed)
    values = np.asarray(among)
    if values.ndim != 1 or values.dtype.kind not in "biu":
        raise InputError(f"{name} must be one-dimensional and have no gaps: it is {values.shape}")
    if is_labelled(among):
        # A Series by word need not be in the store's order, and its integers are no rows.
        if not np.isin(values, (0, 1)).all():
            raise InputTypeError(f"{name} is a Series of numbers by word: give its index")
        return list(among.index[values.astype(bool)])
    if _is_mask(store, values, name):
        return _masked_rows(store, values, getattr(among, "index", None), name)
    return _listed_rows(store, values, name)


def _is_mask(store: Store, values: NDArray[Any], name: str) -> bool:
    """Whether integers are a mask of 0 and 1, and not rows. What could be either is refused."""
    if values.dtype.kind == "b":
        return True
    if not len(values):
        return False
    low = values.min()
    high = values.max()
    binary = low >= 0 and high <= 1
    if binary and len(values) > 2:  # as rows, they would only repeat the first two
        return True
    one_each = len(values) == len(store) > 1
    if one_each and (binary or (len(values) > 2 and ((values == low) | (values == high)).all())):
        raise InputError(
            f"{name} has {low} or {high} for each row, and could be a mask or rows. Give a mask "
            "of True and False"
        )
    return False


def _masked_rows(store: Store, mask: NDArray[Any], index: Any, name: str) -> RowSet:
    """The rows where a mask is not 0. `index` is that of the Series that it came in, if any."""
    if len(mask) != len(store):
        raise InputError(
            f"{name} is a mask of {len(mask):,} values, but {store.path} has {len(store):,} rows"
        )
    if index is not None and (
        store.report.integer_keys or not np.array_equal(index, np.arange(len(mask)))
    ):
        raise InputError(
            f"{name} is a Series whose index may not follow the store's rows. Give its to_numpy() "
            "if it is in the store's order, or its rename(str) if the index holds the store's keys"
        )
    return RowSet.masked(np.packbits(mask, bitorder="little"), len(mask))


def _listed_rows(store: Store, rows: NDArray[Any], name: str) -> RowSet:
    if len(rows) and store.report.integer_keys:
        raise InputTypeError(
            f"{name} is integers, and so are the keys of {store.path}. Give ids as text, with "
            "map(str, ids), or rows as a mask, with np.isin(np.arange(len(store)), rows)"
        )
    for row in (rows.min(), rows.max()) if len(rows) else ():
        if not 0 <= row < len(store):
            raise InputError(f"{name} holds row {row}, but the rows are 0 to {len(store) - 1:,}")
    return RowSet.of(rows)


def check_exclusions(exclude: Exclude, labels: Sequence[Any]) -> None:
    """Refuse exclusions that were likely meant for a query which they would miss."""
    if is_labelled(exclude):
        raise labelled_series("exclude")
    if not isinstance(exclude, Mapping):
        return
    matched = {label for label in labels if label in exclude}
    stray = [key for key in exclude if key not in matched]
    if stray and (lacking := [label for label in labels if label not in matched][:1]):
        raise InputError(
            f"exclude has the key {stray[0]!r:.60}, which is no query, and none for the query "
            f"{lacking[0]!r:.60}. Its keys are texts as they were given, or vectors' positions"
        )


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
    """List the rows of each text's keys in any letter case; in another store, of the text."""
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
