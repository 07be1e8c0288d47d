"""Vectors for words without a row: from a fastText model's n-grams, or a token table's tokenizer.

Sums are float64 and in a fixed order, so a vector has the same bits on every processor.
"""

import functools
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError, import_extra
from fastsim_store.format.checksums import chunk_count, read_chunk
from fastsim_store.format.index import WordIndex
from fastsim_store.format.layout import MAX_NGRAM, Layout
from fastsim_store.format.rows import RowArray
from fastsim_store.support.threads import spans_within

_FNV_START = 2166136261
_FNV_PRIME = np.uint32(16777619)

NGRAMS = "n-grams"
TOKENIZER = "tokenizer"
_PATHS = {NGRAMS: "subwords/ngrams", TOKENIZER: "subwords/tokenizer"}
# What a batch holds for each value of a sum, and for each character that is hashed or tokenized.
_BYTES_PER_VALUE = 28
_BYTES_PER_CHARACTER = 512


class NgramTable(NamedTuple):
    minn: int
    maxn: int
    buckets: int
    take: Callable[[NDArray[np.int64]], NDArray[np.float32]]  # the rows of these buckets

    def add_to(
        self, sums: NDArray[np.float64], words: list[bytes], unsplit: bytes | None = None
    ) -> NDArray[np.int64]:
        """Add each word's n-gram rows to its sum, in a fixed order. Returns how many each has."""
        counts = np.zeros(len(words), np.int64)
        split = np.array([word != unsplit for word in words])
        for owners, hashes in ngram_hashes(words, self.minn, self.maxn):
            hashes = hashes[split[owners]]
            owners = owners[split[owners]]
            counts += np.bincount(owners, minlength=len(words))
            add_rows(sums, owners, hashes.astype(np.int64) % self.buckets, self.take)
        return counts


def add_rows(
    sums: NDArray[np.float64],
    owners: NDArray[np.intp],
    rows: NDArray[np.int64],
    take: Callable[[NDArray[np.int64]], NDArray[np.float32]],
) -> None:
    """Add each row to its owner's sum: every owner's first, then every second. Owners ascend."""
    places = np.arange(len(owners)) - np.searchsorted(owners, owners)
    order = np.argsort(places, kind="stable")
    for some in np.split(order, np.cumsum(np.bincount(places))[:-1]):
        sums[owners[some]] += take(rows[some])


def ngram_hashes(
    words: list[bytes], minn: int, maxn: int
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.uint32]]]:
    """Yield, a length at a time, which word each n-gram of `<word>` is in, and its FNV-1a hash."""
    data = np.frombuffer(b"<" + b"><".join(words) + b">", np.int8)
    signed = data.astype(np.uint32)  # fastText hashes bytes as signed chars
    starts = np.flatnonzero(data.view(np.uint8) & 0xC0 != 0x80)  # of UTF-8 characters
    sizes = np.diff(starts, append=len(data))
    owner = np.searchsorted(np.cumsum([len(word) + 2 for word in words]), starts, side="right")
    owner = np.append(owner, -1)
    first = np.arange(len(starts))
    hashes = np.full(len(first), _FNV_START, np.uint32)
    for length in range(1, maxn + 1):
        fits = owner[first + length - 1] == owner[first]
        first = first[fits]
        hashes = hashes[fits]
        last = first + length - 1
        growing = np.arange(len(first))
        byte = 0
        while len(growing):
            hashes[growing] = (hashes[growing] ^ signed[starts[last[growing]] + byte]) * _FNV_PRIME
            byte += 1
            growing = growing[sizes[last[growing]] > byte]
        if length >= minn:
            inner = (owner[first - 1] == owner[first]) & (owner[first + 1] == owner[first])
            kept = inner | (length > 1)  # a lone bracket is no n-gram
            yield owner[first[kept]], hashes[kept]


class SubwordData(NamedTuple):
    """Subwords on their way into a store."""

    settings: dict[str, Any]  # "kind"; for n-grams also buckets, minn, maxn and encoding
    rows: int
    blocks: Iterable[NDArray[Any]]


def subword_layouts(settings: dict[str, Any], dim: int) -> dict[str, Layout]:
    """The arrays that these subwords take: none for a kind that a later release adds."""
    if settings.get("kind") == NGRAMS:
        if not (0 <= settings["minn"] <= settings["maxn"] <= MAX_NGRAM and settings["buckets"] > 0):
            raise ValueError("the settings of its n-grams are out of range")
        return {_PATHS[NGRAMS]: Layout(np.dtype("<f4"), settings["buckets"], dim)}
    is_tokenizer = settings.get("kind") == TOKENIZER
    return {_PATHS[TOKENIZER]: Layout(np.dtype("u1"), None)} if is_tokenizer else {}


def open_subwords(
    settings: dict[str, Any], arrays: Mapping[str, RowArray], index: WordIndex
) -> "Subwords | None":
    kind = {NGRAMS: _Ngrams, TOKENIZER: _Tokens}.get(str(settings.get("kind")))
    return kind(settings, arrays, index) if kind else None


class Subwords(ABC):
    def __init__(
        self, settings: dict[str, Any], arrays: Mapping[str, RowArray], index: WordIndex
    ) -> None:
        self.kind: str = settings["kind"]
        self._settings = settings
        self._index = index
        self._array = arrays[_PATHS[self.kind]]
        self._vectors = arrays["vectors"]

    def vectors(self, texts: Sequence[str], memory: int) -> NDArray[np.float32]:
        """The mean of each text's pieces, or NaN if it has none. The result is outside `memory`."""
        dim = self._vectors.shape[1]
        means = np.full((len(texts), dim), np.nan, np.float32)
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        costs = (lengths + 2) * _BYTES_PER_CHARACTER + dim * _BYTES_PER_VALUE
        for start, stop in spans_within(costs, memory):
            sums = np.zeros((stop - start, dim))
            counts = self._add_to(sums, texts[start:stop])[:, None]
            np.divide(sums, counts, out=means[start:stop], where=counts > 0, casting="same_kind")
        return means

    def rows(self, texts: Sequence[str]) -> list[list[int]]:
        """The rows of the store that make up each text."""
        return [[] for _ in texts]

    def data(self) -> SubwordData:
        chunks = (read_chunk(self._array, n)[1] for n in range(chunk_count(self._array)))
        return SubwordData(self._settings, len(self._array), chunks)

    @abstractmethod
    def _add_to(self, sums: NDArray[np.float64], texts: Sequence[str]) -> NDArray[np.int64]:
        """Add each text's pieces to its sum, and return how many it has."""


class _Ngrams(Subwords):
    def _add_to(self, sums: NDArray[np.float64], texts: Sequence[str]) -> NDArray[np.int64]:
        minn, maxn, buckets = (self._settings[name] for name in ("minn", "maxn", "buckets"))
        words = list(map(self._as_the_model_spelt, texts))
        return NgramTable(minn, maxn, buckets, self._array.take).add_to(sums, words, unsplit=b"")

    def _as_the_model_spelt(self, text: str) -> bytes:
        with suppress(UnicodeError, LookupError):
            return text.encode(str(self._settings.get("encoding", "utf-8")), "surrogateescape")
        return b""


class _Tokens(Subwords):
    def rows(self, texts: Sequence[str]) -> list[list[int]]:
        """Find the rows of each text's tokens.

        There are none for a text with a piece that the tokenizer or the store does not know.
        """
        split = list(map(self._splitter.tokens, texts))
        found = iter(self._index.first([token for tokens in split for token in tokens]).tolist())
        rows = ([next(found) for _ in tokens] for tokens in split)
        return [[] if -1 in some else some for some in rows]

    def _add_to(self, sums: NDArray[np.float64], texts: Sequence[str]) -> NDArray[np.int64]:
        rows = self.rows(texts)
        counts = np.fromiter(map(len, rows), np.int64, len(rows))
        flat = np.array([row for some in rows for row in some], np.int64)
        add_rows(sums, np.repeat(np.arange(len(rows)), counts), flat, self._vectors.take)
        return counts

    @functools.cached_property
    def _splitter(self) -> "Splitter":
        return Splitter(self._array.read_bytes(0, len(self._array)), str(self._array.file.path))


class Tokenizer:
    """The contents of a tokenizer.json, set to neither pad, cut nor vary."""

    def __init__(self, settings: Any, origin: str) -> None:
        library = import_extra("tokenizers", "tokenizers", "using a store's tokenizer")
        try:
            settings = settings | {"padding": None, "truncation": None}
            model = settings["model"]
            vocabulary = model["vocab"]
            if model.get("dropout"):
                model["dropout"] = None
            if isinstance(vocabulary, list):  # Unigram's (token, score) pairs
                self.tokens = {number: pair[0] for number, pair in enumerate(vocabulary)}
            else:
                self.tokens = {number: token for token, number in vocabulary.items()}
            self.tokens |= {t["id"]: t["content"] for t in settings.get("added_tokens") or []}
            mark = model.get("unk_token") or self.tokens.get(model.get("unk_id"))
            self.unknown = {number for number, token in self.tokens.items() if token == mark}
            tokenizer = library.Tokenizer.from_str(json.dumps(settings))
            # From release 1.0 on, a tokenizer is compiled before use.
            self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        except Exception as error:  # the library raises nothing narrower
            raise InputError(f"the tokenizer of {origin} cannot be read: {error}") from error

    def ids(self, text: str, marks: bool = False) -> list[int]:
        """Give a text's tokens by number, with or without the `marks` of its start and end."""
        return list(self._tokenizer.encode(text, add_special_tokens=marks).ids)


class Splitter:
    """A tokenizer.json, applied to a text as if it stood inside a sentence."""

    def __init__(self, description: bytes, origin: str) -> None:
        try:
            settings = json.loads(description)
        except (ValueError, RecursionError) as error:
            raise InputError(f"the tokenizer of {origin} cannot be read: {error}") from error
        self._tokenizer = Tokenizer(settings, origin)
        # Some tokenizers mark a word's start only after a space; others supply the space.
        self._lead = ""
        if not "".join(self.tokens("the")).startswith(("Ġ", "▁")):
            self._lead = " " * "".join(self.tokens(" the")).startswith(("Ġ", "▁"))

    def tokens(self, text: str) -> list[str]:
        """Split a text into tokens, or into none if any part of it is unknown."""
        try:
            ids = self._tokenizer.ids(self._lead + text)
        except Exception:  # a lone surrogate, or a letter that the model cannot spell
            return []
        tokens: list[Any] = list(map(self._tokenizer.tokens.get, ids))
        known = None not in tokens and self._tokenizer.unknown.isdisjoint(ids)
        return tokens if text.strip() and known else []
