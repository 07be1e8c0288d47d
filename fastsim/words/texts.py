"""Lists and pairs of texts as callers give them: with gaps, repeats, and stray spaces."""

import itertools
import math
import os
import random
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

import numpy as np

from fastsim.engine.rowset import Rows
from fastsim_store.errors import InputError, InputTypeError
from fastsim_store.store import Store, VectorTable
from fastsim_store.support.paths import PathLike, as_path

Texts = str | Iterable[Any]  # each is a str, None or NaN
# Pairs or triples of texts, a bare one, a mapping from a text to its partners, or a file of them.
Groups = Iterable[Sequence[str]] | Sequence[str] | Mapping[Any, Any] | PathLike

_REPEATS_WORTH_FINDING = 3  # times each text comes, on average


def text_list(texts: Any, name: str = "words", *, ordered: bool = False) -> list[Any]:
    """A caller's texts as a new list. A bare string is one text, and a store gives its words.

    With `ordered`, their order matters to the answer, so a set is refused.
    """
    if isinstance(texts, str):
        return [str(texts)]
    if type(texts) is list:
        return texts.copy()
    if (store := store_in(texts, name)) is not None:
        return list(store)
    if isinstance(texts, Mapping):
        raise InputTypeError(f"{name} must be a list, not a mapping: give its keys() or values()")
    if ordered and isinstance(texts, set | frozenset):
        raise InputTypeError(f"{name} must be in order, and a set has none: give a list")
    dimensions = getattr(texts, "ndim", 1)
    if isinstance(texts, bytes) or not np.iterable(texts) or dimensions != 1:
        shown = "a table: give one column" if dimensions > 1 else f"{texts!r:.60}"
        raise InputTypeError(f"{name} must be a word or a list of words, not {shown}")
    return texts.tolist() if hasattr(texts, "tolist") else list(texts)


def store_in(value: Any, name: str) -> Store | None:
    """The store that an argument is, itself or as our `KeyedVectors`. gensim's are refused."""
    if isinstance(value, Store):
        return value
    if not hasattr(value, "index_to_key"):
        return None
    if isinstance(store := getattr(value, "store", None), Store):
        return store
    raise InputTypeError(
        f"{name} cannot be gensim's KeyedVectors: give its index_to_key for its words, or make a "
        "store of its vectors with fastsim.convert"
    )


def is_same_store(one: Store, other: Store) -> bool:
    return one is other or one.raw.absolute_path.resolve() == other.raw.absolute_path.resolve()


def not_words(value: object, name: str) -> InputTypeError:
    """The error for a list that holds something other than text."""
    is_id = isinstance(value, int | np.integer) and not isinstance(value, bool)
    advice = f'. Give an integer key as text, as in "{value}"' if is_id else ""
    return InputTypeError(f"{name} must be words (str), but one is {value!r:.60}{advice}")


def group_list(
    groups: Any,
    size: int,
    name: str,
    *,
    dictionary: bool = False,
    encoding: str | None = None,
    advice: str = "",
) -> list[Sequence[Any]]:
    """A caller's pairs or triples, from a list, array, DataFrame, mapping or file.

    A mapping pairs each key with its value, or with each of a list of values. A `dictionary` is
    never one bare pair, so a string is always its path, and a Series may be its mapping. `advice`
    is for a caller who gave single words.
    """
    kind = "pairs of words" if size == 2 else "triples of words"
    text = isinstance(groups, str)
    if isinstance(groups, os.PathLike) or (text and (dictionary or os.path.isfile(groups))):
        from fastsim_store.text.word_lists import read_groups

        if (path := as_path(groups, name)).is_dir():
            raise InputError(f"{name} must be a file, and {path} is a folder")
        return list(read_groups(path, size, encoding=encoding))
    if size == 2 and _is_mapping(groups, name, dictionary):
        return [
            (key, partner)
            for key, value in groups.items()
            for partner in (value if _is_list(value) else [value])
        ]
    if not _is_list(groups) or isinstance(groups, Mapping) or _holds_vectors(groups, name):
        raise InputTypeError(f"{name} must be a list of {kind}, not {groups!r:.60}")
    listed = np.asarray(groups, object).tolist() if hasattr(groups, "shape") else list(groups)
    if len(listed) == size and not dictionary and all(map(_is_text, listed)):
        listed = [groups if isinstance(groups, Set) else listed]
    if set(map(type, listed)) <= {tuple, list} and set(map(len, listed)) <= {size}:
        return listed
    for place, item in enumerate(listed):
        ordered = _is_list(item) and not isinstance(item, Mapping | Set)
        if not ordered or len(group := tuple(item)) != size:
            raise InputTypeError(
                f"{name} must hold {kind}: each must be {size} words in order, but one is "
                f"{item!r:.80}{advice * isinstance(item, str)}"
            )
        listed[place] = group
    return listed


def is_labelled(values: Any) -> bool:
    """Whether this is a Series whose index holds texts."""
    index = getattr(values, "index", None)
    return getattr(values, "ndim", 0) == 1 and getattr(index, "inferred_type", "") == "string"


def labelled_series(name: str) -> InputTypeError:
    """The error for a Series that could be meant as a mapping or as a list."""
    return InputTypeError(
        f"{name} is a Series with words as its index. Give its to_dict() to pair those with its "
        "values, or its tolist() for the values alone"
    )


def _holds_vectors(value: Any, name: str) -> bool:
    return isinstance(value, VectorTable) or store_in(value, name) is not None


def _is_mapping(pairs: Any, name: str, dictionary: bool) -> bool:
    """Whether pairs are given as keys and values. A Series may be that, or a list."""
    if not hasattr(pairs, "items") or getattr(pairs, "ndim", 0) == 0:
        return isinstance(pairs, Mapping)
    if is_labelled(pairs) and not dictionary:
        raise labelled_series(name)
    if pairs.ndim > 1 or not dictionary:
        return False
    return is_labelled(pairs) or not all(isinstance(value, tuple) for value in pairs)


def _is_list(value: Any) -> bool:
    return bool(np.iterable(value)) and not isinstance(value, str | bytes)


def _is_text(value: object) -> bool:
    return isinstance(value, str) or is_gap(value)


def is_gap(value: object) -> bool:
    """Whether a value is None, NaN, or one of pandas' marks for an empty cell."""
    if value is None or isinstance(value, float | np.floating):
        return value is None or math.isnan(value)
    pandas = sys.modules.get("pandas")
    return pandas is not None and (value is pandas.NA or value is pandas.NaT)


def without_gaps(texts: list[Any], name: str) -> tuple[list[str], list[int]]:
    """The texts with "" for each gap, and the gaps' places.

    NumPy's strings become plain ones in `texts` itself.
    """
    if set(map(type, texts)) <= {str}:
        return texts, []
    words = texts.copy()
    gaps = []
    for place in [place for place, text in enumerate(texts) if type(text) is not str]:
        if isinstance(text := texts[place], str):
            texts[place] = words[place] = str(text)
        elif is_gap(text):
            words[place] = ""
            gaps.append(place)
        else:
            raise not_words(text, name)
    return words, gaps


def distinct_texts(texts: Iterable[Any]) -> tuple[list[Any], Rows]:
    """The texts without repeats, and each one's place among those."""
    numbers: dict[Any, int] = defaultdict(itertools.count().__next__)
    places = np.fromiter(map(numbers.__getitem__, texts), np.int64)
    return list(numbers), places


def often_repeated(texts: Sequence[Any]) -> bool:
    """Whether texts come so often that it pays to look each up once.

    It goes by a sample, as finding all the repeats costs nearly as much as looking them up.
    """
    size = min(len(texts), 6 * math.isqrt(len(texts)))
    repeats = size - len(set(random.Random(0).sample(texts, size)))
    return 2 * repeats * len(texts) >= (_REPEATS_WORTH_FINDING - 1) * size**2


def tidied(text: str) -> str:
    """The text trimmed, with single spaces, and in NFC."""
    if not text.isascii():
        # A byte-order mark and a zero-width space come along with pasted text.
        text = unicodedata.normalize("NFC", text.replace("\ufeff", "").replace("\u200b", ""))
    return " ".join(text.split())
