"""The words that stimuli may be drawn from: their measures, and which suit each target."""

import math
import numbers
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from fastsim.datasets.table import TableSource, UserTable, are_answers, read_table
from fastsim.engine.gather import gather
from fastsim.engine.metrics import score_matrix
from fastsim.engine.rowset import Rows
from fastsim.experiments.nearness import TILE_BYTES
from fastsim.experiments.sheet import collector_paused
from fastsim.kernels.exact import Doubles
from fastsim.words.lookup import LookupLike
from fastsim.words.resolved import Resolved, at_rows
from fastsim.words.resolver import resolve
from fastsim.words.texts import distinct_texts, is_gap, text_list, tidied
from fastsim.words.unknown import accept
from fastsim_store.errors import InputError, InputTypeError
from fastsim_store.store import Store
from fastsim_store.support.display import quoted
from fastsim_store.support.resources import Resources, planned_with, positive_int, require_memory
from fastsim_store.support.scratch import ScratchArray
from fastsim_store.support.threads import map_in_order, slices
from fastsim_store.text.cells import warn_left_out
from fastsim_store.text.headers import ASIDE_NAMES, VAGUE_WORD_NAMES, WORD_NAMES, header_key
from fastsim_store.text.missing import Codes, Missing
from fastsim_store.text.numbers import is_missing, is_number
from fastsim_store.text.sheets import trimmed

LexiconSource = TableSource | Iterable[str] | int | None
Categories = dict[str, list[str]]  # for a column of text, the label that each value stands for

_WORD_BYTES = 64  # for each word
_COLUMN_BYTES = 24  # for each of a word's measures and conditions
_ROWS_AT_ONCE = 2**12

_SHORTEST_STEM = 2
_ENDINGS = ("ed", "ing", "er", "est")

Bands = dict[str, tuple[float, float]]

_POOL_BLOCK = 256  # words of the lexicon; whole bytes of bits
_MOST_TARGETS = 256


class _Columns(NamedTuple):
    words: list[str]
    measures: dict[str, Doubles]
    categories: Categories
    lines: Sequence[int]
    origin: str
    unit: str  # what the lines count


@dataclass(frozen=True)
class Lexicon:
    found: Resolved
    folds: NDArray[np.uint64]  # equal for one word in other cases
    measures: dict[str, Doubles]  # `length`, and the columns that were asked for
    words: Callable[[Rows], list[str]]
    categories: Categories = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=dict)  # entries, by what they lacked

    @property
    def ids(self) -> Rows:
        """The resolver's id of each word: a row of the store, if below its length."""
        return self.found.ids


def folded(word: str) -> str:
    plain = word.isascii() and word.isalnum()
    return (word if plain else tidied(word.replace("_", " "))).casefold() or word


def _folds_of(words: Iterable[str]) -> NDArray[np.uint64]:
    texts = (folded(word).encode(errors="surrogatepass") for word in words)
    return np.fromiter(map(xxh3_64_intdigest, texts), np.uint64)


def read_lexicon(
    store: Store,
    source: LexiconSource,
    columns: Sequence[str],
    conditions: int,
    lookup: LookupLike,
    memory: int,
    missing: Missing = None,
    **reading: str | None,
) -> Lexicon:
    """Read a lexicon and look its words up, in up to half of `memory`.

    Words with no vector, or a gap, are left out aloud.
    """

    def check_size(count: int) -> None:
        each = _WORD_BYTES + _COLUMN_BYTES * (len(columns) + conditions)
        with planned_with(lambda: _pool_bytes(store.dim, conditions * -(-count // 8), memory)):
            require_memory(memory, 2 * each * count, f"a lexicon of {count:,} words (--lexicon)")

    codes = Codes.of(missing)
    categories: Categories = {}
    gaps = 0
    if isinstance(source, str | os.PathLike | pd.DataFrame):
        words, measures, categories, gaps = _of_table(source, columns, codes, reading)
    elif others := [name for name in columns if name != "length"]:
        raise InputError(f"to match on {others[0]!r}, give a lexicon: a table with that column")
    elif source is None or isinstance(source, numbers.Number):
        size = len(store) if source is None else min(positive_int(source, "lexicon"), len(store))
        check_size(size)
        return _of_store(store, size, memory)
    else:
        words = text_list(cast(Any, source), "lexicon")
        measures = {}
    check_size(len(words))
    found = resolve(store, words, lookup, name="lexicon", memory=memory)
    places = np.flatnonzero(accept([found], "skip", announce=False)[0])
    if not len(places):
        raise InputError(f"none of the lexicon's words is in {store.path}")
    found = found.at(places)
    measures = {name: each[places] for name, each in measures.items()}
    measures.setdefault("length", np.array([len(tidied(word)) for word in found.texts], float))
    return Lexicon(
        found,
        _folds_of(found.texts),
        measures,
        lambda some: [found.texts[place] for place in some],
        categories,
        {"a vector": len(words) - len(places), "a value": gaps},
    )


@collector_paused()
def _of_table(
    source: TableSource, columns: Sequence[str], codes: Codes, reading: dict[str, Any]
) -> tuple[list[str], dict[str, Doubles], Categories, int]:
    """Read a row for each word or, where categories are matched, for each word in each of them.

    Last comes the number of rows with a gap.
    """
    words, measures, categories, lines, origin, unit = _typed_columns(source, columns) or (
        _read_columns(
            read_table(source, names={"word", *columns}, least=1, missing=codes.named, **reading),
            columns,
        )
    )
    if coded := codes.among_words(set(words), origin, answers=False):
        words = ["" if word in coded else word for word in words]
    for name in measures.keys() - categories.keys():
        values = measures[name]
        # 99 may well be the largest of some counts.
        counted = codes.named is None and ("count" in name.lower() or "freq" in name.lower())
        if not counted or (values < 0).any():
            measures[name] = codes.blanked(values, f"{origin}, column {quoted(name)}", scale=False)
    whole = np.ones(len(words), bool)
    for name, values in measures.items():
        gaps = np.flatnonzero(np.isnan(values) & whole)
        warn_left_out(origin, unit, [lines[place] for place in gaps.tolist()], f"with no {name}")
        whole[gaps] = False
    firsts: dict[Any, int] = {}
    kinds = [measures[name].tolist() for name in categories]
    entries = list(zip(words, *kinds, strict=True)) if kinds else words
    for place in np.flatnonzero(whole).tolist():
        if (first := firsts.setdefault(entries[place], place)) != place and words[place]:
            for name, values in measures.items():
                if values[place] != values[first]:
                    raise InputError(
                        f"{origin}, {unit} {lines[place]}: {quoted(words[place])} is listed again "
                        f"with another {name}. Keep one row of the lexicon for each word"
                    )
    kept = list(firsts.values())
    measures = {name: values[kept] for name, values in measures.items()}
    return [words[place] for place in kept], measures, categories, int(np.count_nonzero(~whole))


def _typed_columns(source: TableSource, columns: Sequence[str]) -> _Columns | None:
    """The columns of a DataFrame whose numbers need no parsing; None for any other table."""
    if not isinstance(source, pd.DataFrame) or not source.columns.is_unique or "word" not in source:
        return None
    keys = {header_key(str(name)) for name in source.columns}
    wanted = [name for name in columns if name != "length" or name in keys]
    if not all(name in source and source[name].dtype.kind in "iuf" for name in wanted):
        return None
    measures = {name: source[name].to_numpy(float, na_value=np.nan) for name in wanted}
    words = ["" if is_gap(word) else word for word in source["word"].tolist()]
    if not set(map(type, words)) <= {str} or any(np.isinf(v).any() for v in measures.values()):
        return None
    lines = range(len(words))
    return _Columns(list(map(trimmed, words)), measures, {}, lines, "the lexicon", "row")


def _word_column(table: UserTable, columns: Sequence[str]) -> int | None:
    """Find the words by a usual name or, failing that, as the only text that is no category."""
    if table.header is None:
        return 0 if table.width == 1 else None
    if (named := table.find(*(name for name in WORD_NAMES if name not in columns))) is not None:
        return named
    keys = list(map(header_key, table.header))
    aside = set(map(header_key, columns)).union(*ASIDE_NAMES.values())
    numeric = table.numeric_columns()
    texts = [c for c, key in enumerate(keys) if c not in numeric and key not in aside]
    texts = [column for column in texts if any(table.cells(column))]
    varied = [column for column in texts if 2 * len(set(table.cells(column))) > len(table)]
    vague = [column for column in texts if keys[column] in VAGUE_WORD_NAMES]
    return next((some[0] for some in (texts, varied, vague) if len(some) == 1), None)


def _read_columns(table: UserTable, columns: Sequence[str]) -> _Columns:
    places = {name: table.find(name) for name in dict.fromkeys(["word", *columns])}
    places["word"] = _word_column(table, columns)
    for name, place in places.items():
        if place is None and name != "length":
            listed = ", ".join(quoted(name) for name in table.header or () if name) or "no header"
            advice = ". Give that name to its column of words" * (name == "word")
            raise InputError(
                f"the lexicon, {table.origin}, has no column {name!r}. It has {listed}{advice}"
            )
    given = {name: place for name, place in places.items() if place is not None}
    words = table.cells(given.pop("word"))
    measures = {}
    categories = {}
    for name, place in given.items():
        # Measures repeat, and parsing is slow.
        labels, spread = distinct_texts(table.cells(place))
        texts = [label for label in labels if not is_missing(label)]
        if name != "length" and _are_categories(texts, table.cells(place)):
            gaps = table.codes.among_words(labels, f"{table.origin}, column {quoted(name)}") | {""}
            categories[name] = labels
            measures[name] = np.where(
                [label in gaps for label in labels], np.nan, range(len(labels))
            )[spread]
            continue
        rows = [table.rows[first] for first in np.unique(spread, return_index=True)[1]]
        measures[name] = replace(table, rows=rows).numbers(place, blanks=True)[spread]
    lines = [row.line for row in table.rows]
    return _Columns(words, measures, categories, lines, table.origin, table.unit)


def _are_categories(labels: list[str], cells: list[str]) -> bool:
    """Tell a column of labels from one of numbers with a slip, or of yes and no."""
    texts = {label for label in labels if not is_number(label)}
    most = 2 * sum(map(texts.__contains__, cells)) > sum(map(set(labels).__contains__, cells))
    return most and not are_answers(labels)


def _of_store(store: Store, size: int, memory: int) -> Lexicon:
    """A lexicon of the store's whole words, which are read a batch at a time and not kept."""
    raw = store.raw
    folds = np.zeros(size, np.uint64)
    lengths = np.zeros(size)
    for part in slices(size, _ROWS_AT_ONCE):
        rows = np.arange(part.start, part.stop)
        rows = rows[gather(raw.repeats, rows)[:, 0] == 0]
        for some, keys in raw.word_batches(rows, min(memory // 16, 2**22)):
            words = [word or "" for word in raw.spelling.words(keys)]
            folds[rows[some]] = _folds_of(words)
            lengths[rows[some]] = [len(tidied(word)) for word in words]
    ids = np.flatnonzero(lengths)
    return Lexicon(
        at_rows(store, ids),
        folds[ids],
        {"length": lengths[ids]},
        lambda some: [word or "" for word in raw.spelling.words(raw.words_at(ids[some]))],
    )


def relatives(word: str) -> set[str]:
    """The plain inflections of a word in lower case: itself, its stems, and the forms of each."""
    cut = [word[:size] for size in range(max(1, len(word) - 4), len(word))]
    guesses = {word, *(start + end for start in cut for end in ("", "e", "y", "f", "fe", "ie"))}
    families = (_forms(stem) for stem in guesses if stem == word or len(stem) >= _SHORTEST_STEM)
    return set().union(*(forms for forms in families if word in forms))


def _forms(stem: str) -> set[str]:
    bases = [stem, stem + stem[-1:]]
    plurals = [stem + "s", stem + "es", stem + stem[-1:] + "es"]
    if stem.endswith("e"):
        bases.append(stem[:-1])
    if stem.endswith("y"):
        bases.append(stem[:-1] + "i")
        plurals.append(stem[:-1] + "ies")
    if stem.endswith("ie"):
        bases.append(stem[:-2] + "y")
    if stem.endswith(("f", "fe")):
        plurals.append(stem[: stem.rindex("f")] + "ves")
    owning = [stem + "'s", stem + "\u2019s"]
    return {stem, *plurals, *owning, *(base + ending for base in bases for ending in _ENDINGS)}


def check_bands(bands: Any, metric: str) -> Bands:
    if not isinstance(bands, Mapping):
        raise InputTypeError(f"bands must be like {{'related': (0.45, 1)}}, not {bands!r:.60}")
    if not bands:
        raise InputError("bands is empty: give at least one condition")
    least, most = {"dot": (-math.inf, math.inf), "euclidean": (0, math.inf)}.get(metric, (-1, 1))
    for name, band in bands.items():
        limits = list(band) if isinstance(band, tuple | list | np.ndarray) else []
        if len(limits) != 2 or not all(isinstance(limit, numbers.Real) for limit in limits):
            raise InputTypeError(f"the band {name!r} must be two numbers, not {band!r:.60}")
        if not max(limits[0], least) < min(limits[1], most):
            raise InputError(
                f"the band {name!r}, from {limits[0]} to {limits[1]}, is empty: give a lower limit "
                f"and then a higher one. Scores run from {least} to {most}"
            )
    return {name: (float(low), float(high)) for name, (low, high) in bands.items()}


def _pool_bytes(dim: int, marks: int, budget: int) -> tuple[int, int]:
    """Count a thread's bytes and a target's, with `marks` for its pools, and check both fit."""
    thread_bytes = TILE_BYTES + _POOL_BLOCK * (8 * dim + 12 * _MOST_TARGETS)
    target_bytes = 8 * dim + marks
    require_memory(budget, 2 * (thread_bytes + target_bytes), "choosing stimuli")
    return thread_bytes, target_bytes


class Pools:
    """The words that suit each target.

    Calling it with a target's place gives each band's words, but for those that are barred.
    """

    def __init__(
        self,
        bits: ScratchArray,
        targets: Resolved,
        lexicon: Lexicon,
        bands: Bands,
        allow_targets: bool,
        allow_variants: bool,
        excluded: Iterable[str],
    ) -> None:
        self._bits = bits
        self._targets = targets
        self._lexicon = lexicon
        self._bands = bands
        self._allow_variants = allow_variants
        self._size = len(lexicon.ids)
        self._width = -(-self._size // 8)
        self._folds, self.identities = np.unique(lexicon.folds, return_inverse=True)
        self._barred = np.isin(lexicon.folds, _folds_of(excluded))
        self.excluded = int(np.count_nonzero(self._barred))
        if not allow_targets:
            self._barred |= np.isin(lexicon.ids, targets.rows)
            if not allow_variants:
                self._barred |= np.isin(lexicon.folds, _folds_of(targets.texts))

    def __call__(self, target: int) -> list[Rows]:
        size = len(self._bands) * self._width
        lines = self._bits.read(target * size, (target + 1) * size).reshape(-1, self._width)
        return [np.flatnonzero(np.unpackbits(line).view(bool)) for line in lines]

    def fill(self, metric: str, resources: Resources) -> None:
        dim = self._targets.store.dim
        count = len(self._targets)
        memory = resources.memory // 2
        marks = len(self._bands) * self._width
        thread_bytes, target_bytes = _pool_bytes(dim, marks, resources.memory)
        size = min(_MOST_TARGETS, count, (memory - thread_bytes) // target_bytes)
        threads = min(resources.threads, (memory - size * target_bytes) // thread_bytes)
        with resources.progress_bar("Scoring", count * self._size, "pairs") as advance:
            for part in slices(count, max(1, size)):
                bits = self._in_bands(part, metric, threads, advance)
                for target, lines in enumerate(bits, part.start):
                    lines &= ~np.packbits(self._barred_for(target))
                self._bits.append(bits)

    def _in_bands(self, part: slice, metric: str, threads: int, advance: Any) -> NDArray[np.uint8]:
        vectors = self._targets.vectors(part)
        bits = np.empty((len(vectors), len(self._bands), self._width), np.uint8)

        def mark(block: slice) -> int:
            scores = score_matrix(vectors, self._lexicon.found.vectors(block), metric)
            for place, (low, high) in enumerate(self._bands.values()):
                packed = np.packbits((scores >= low) & (scores <= high), axis=1)
                bits[:, place, block.start // 8 : -(-block.stop // 8)] = packed
            return scores.size

        map_in_order(mark, slices(self._size, _POOL_BLOCK), threads, advance)
        return bits

    def _barred_for(self, target: int) -> NDArray[np.bool_]:
        one = self._targets.at(np.array([target]))
        text = one.texts[0]
        own = np.ravel(one.own_rows() or ()) if one.rows[0] < 0 else one.rows
        barred: NDArray[np.bool_] = self._barred | np.isin(self._lexicon.ids, own)
        if not self._allow_variants or one.rows[0] < 0:
            forms = _folds_of([text] if self._allow_variants else relatives(folded(text)))
            among = np.zeros(len(self._folds), bool)
            places = np.searchsorted(self._folds, forms).clip(max=len(self._folds) - 1)
            among[places[self._folds[places] == forms]] = True
            barred |= among[self.identities]
        return barred
