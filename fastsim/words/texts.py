"""Lists of texts as callers give them: with gaps, repeats, and stray spaces."""

import itertools
import math
import random
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fastsim.engine.rowset import Rows
from fastsim_store.errors import InputTypeError

Texts = str | Iterable[Any]  # each is a str, None or NaN

_REPEATS_WORTH_FINDING = 3  # times each text comes, on average


def text_list(texts: Texts, name: str = "words") -> list[Any]:
    """A new list. A bare string is one text."""
    if isinstance(texts, str):
        return [str(texts)]
    dimensions = getattr(texts, "ndim", 1)
    if isinstance(texts, bytes) or not np.iterable(texts) or dimensions != 1:
        shown = "a table: give one column" if dimensions > 1 else f"{texts!r:.60}"
        raise InputTypeError(f"{name} must be a word or a list of words, not {shown}")
    return texts.tolist() if hasattr(texts, "tolist") else list(texts)


def is_gap(value: object) -> bool:
    """None, NaN, or one of pandas' marks for an empty cell."""
    if value is None or isinstance(value, float | np.floating):
        return value is None or math.isnan(value)
    pandas = sys.modules.get("pandas")
    return pandas is not None and (value is pandas.NA or value is pandas.NaT)


def without_gaps(texts: list[Any], name: str) -> tuple[list[str], list[int]]:
    """With "" for each gap, and the gaps' places. NumPy's strings become plain ones in `texts`."""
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
            raise InputTypeError(f"{name} must be words (str), but one is {text!r:.60}")
    return words, gaps


def distinct_texts(texts: Iterable[Any]) -> tuple[list[Any], Rows]:
    """The texts without repeats, and each one's place among those."""
    numbers: dict[Any, int] = defaultdict(itertools.count().__next__)
    places = np.fromiter(map(numbers.__getitem__, texts), np.int64)
    return list(numbers), places


def often_repeated(texts: Sequence[Any]) -> bool:
    """By a sample, as finding the repeats among all costs nearly as much as looking them up."""
    size = min(len(texts), 6 * math.isqrt(len(texts)))
    repeats = size - len(set(random.Random(0).sample(texts, size)))
    return 2 * repeats * len(texts) >= (_REPEATS_WORTH_FINDING - 1) * size**2


def tidied(text: str) -> str:
    """Trimmed, with single spaces, and in NFC."""
    if not text.isascii():
        # A byte-order mark and a zero-width space come along with pasted text.
        text = unicodedata.normalize("NFC", text.replace("\ufeff", "").replace("\u200b", ""))
    return " ".join(text.split())
