"""Looking words up on disk.

A key is the top 33 bits of a word's hash above the 31 bits of its row. Keys are sorted, and
`buckets` says where each run of leading bits starts. A match is confirmed by reading the word.
"""

import struct
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from operator import eq

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from fastsim_store.format.layout import bucket_bits
from fastsim_store.format.rows import RowArray, Rows
from fastsim_store.format.words import WordTable, batch_size
from fastsim_store.support.threads import BYTES_PER_CHARACTER, by_bytes, slices

Keys = NDArray[np.uint64]

ROW_BITS = 31
ROW_MASK = 2**ROW_BITS - 1
_HASH_MASK = 2**64 - 1 - ROW_MASK
_BATCH_CHARACTERS = 2**19
_FEW = 160
_TWO_PLACES = struct.Struct("<2q")
_BAD_INDEX = "its word index points outside the table"


def hashed(words: Iterable[bytes]) -> Keys:
    """Hash words into keys, with their row bits still clear."""
    return np.fromiter(map(xxh3_64_intdigest, words), np.uint64) & np.uint64(_HASH_MASK)


class WordIndex:
    """Finds the rows with the same word or, if `folded`, with the same casefold()."""

    def __init__(self, keys: RowArray, buckets: RowArray, words: WordTable, folded: bool) -> None:
        self._keys = keys
        self._buckets = buckets
        self._words = words
        self._folded = folded
        self._rows = len(words)
        self._shift = 64 - bucket_bits(len(words))

    def first_of(self, word: str) -> int:
        """One word's lowest row, or -1."""
        rows = self._matches(word, every=False)
        return rows[0] if rows else -1

    def first(self, words: Sequence[str]) -> Rows:
        """Each word's lowest row, or -1."""
        if len(words) <= _FEW:
            return np.array(list(map(self.first_of, words)), np.int64)
        return np.concatenate([self._first_of_batch(batch)[0] for batch in _batches(words)])

    def every(self, words: Sequence[str]) -> list[list[int]]:
        """All of each word's rows, ascending."""
        if len(words) <= _FEW:
            return list(map(self._matches, words))
        found: list[list[int]] = []
        for batch in _batches(words):
            rows, counts = self._first_of_batch(batch)
            found += [
                [] if row < 0 else [row] if count == 1 else self._matches(word)
                for word, row, count in zip(batch, rows.tolist(), counts.tolist(), strict=True)
            ]
        return found

    def _matches(self, word: str, every: bool = True) -> list[int]:
        word = word.casefold() if self._folded else word
        key = xxh3_64_intdigest(_query_bytes(word)) & _HASH_MASK
        bucket = key >> self._shift
        start, stop = _TWO_PLACES.unpack(self._buckets.read_bytes(bucket, bucket + 2))
        if not 0 <= start <= stop <= self._keys.shape[0]:
            raise self._keys.file.damaged(_BAD_INDEX)
        keys = memoryview(self._keys.read_bytes(start, stop)).cast("Q")
        rows = []
        for entry in keys[bisect_left(keys, key) :]:
            if not 0 <= (row := entry - key) <= ROW_MASK:
                break
            if row >= self._rows:
                raise self._keys.file.damaged(_BAD_INDEX)
            stored = self._words.word(row)
            if (stored.casefold() if self._folded else stored) == word:
                rows.append(row)
                if not every:
                    break
        return rows

    def _first_of_batch(self, words: Sequence[str]) -> tuple[Rows, Rows]:
        """Each word's lowest row, and how many keys share its hash."""
        wanted = list(map(str.casefold, words)) if self._folded else words
        text = _plain_lines(wanted)
        rows, counts = self._candidates(
            hashed(map(_query_bytes, wanted) if text is None else text[:-1].split(b"\n"))
        )
        places = np.flatnonzero(counts)
        if self._folded or text is None:
            stored = self._words.take(rows[places])
            spellings = map(str.casefold, stored) if self._folded else stored
            same = np.fromiter(map(eq, spellings, map(wanted.__getitem__, places.tolist())), bool)
        else:
            ends = np.append(0, np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1)
            same = self._words.holds(rows[places], text, ends[places], ends[places + 1])
        for place in places[~same].tolist():
            rows[place] = self.first_of(words[place])
        return rows, counts

    def _candidates(self, hashes: Keys) -> tuple[Rows, Rows]:
        order = np.argsort(hashes)
        hashes = hashes[order]
        starts, stops = self._buckets.pairs((hashes >> self._shift).astype(np.int64))
        rising = (starts[:-1] <= starts[1:]) & (stops[:-1] <= stops[1:])
        ordered = (starts <= stops).all() and rising.all()
        if not (ordered and starts[0] >= 0 and stops[-1] <= len(self._keys)):
            raise self._keys.file.damaged(_BAD_INDEX)
        firsts = np.zeros_like(hashes)
        counts = np.zeros(len(hashes), np.int64)
        highest = hashes | ROW_MASK
        for low, high, start, stop in self._keys.windows(starts, stops):
            if start < stop:
                keys = self._keys.read(start, stop)[:, 0]
                places = order[low:high]
                begin = keys.searchsorted(hashes[low:high])
                counts[places] = keys.searchsorted(highest[low:high], "right") - begin
                firsts[places] = keys.take(begin, mode="clip")
        rows = np.where(counts > 0, (firsts & ROW_MASK).astype(np.int64), -1)
        if counts.min() < 0 or rows.max() >= self._rows:
            raise self._keys.file.damaged(_BAD_INDEX)
        return rows, counts


def _batches(words: Sequence[str]) -> Iterator[Sequence[str]]:
    for part in slices(len(words), batch_size(len(words))):
        batch = words[part]
        if sum(map(len, batch)) <= _BATCH_CHARACTERS:
            yield batch
        else:
            yield from by_bytes(batch, _BATCH_CHARACTERS * BYTES_PER_CHARACTER)


def _plain_lines(words: Sequence[str]) -> bytes | None:
    """The words as the file holds them, unless one has a line feed or is not Unicode."""
    try:
        text = "\n".join(words).encode() + b"\n"
    except UnicodeError:
        return None
    return text if text.count(b"\n") == len(words) else None


def _query_bytes(word: str) -> bytes:
    try:
        return word.encode("utf-8", "surrogateescape")
    except UnicodeError:
        return b""  # no stored word has such a surrogate, as the comparison will show
