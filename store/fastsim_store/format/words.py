"""A store's words by row: UTF-8 text, each word followed by a line feed, and their offsets."""

import itertools
import struct
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastsim_store.format.layout import MAX_WORD_BYTES
from fastsim_store.format.rows import RowArray, Rows
from fastsim_store.support.threads import BYTES_PER_CHARACTER, STRING_BYTES, slices, spans_within

_BATCH = 2**14
_FEW = 200
_LONG_WORD = 32  # from here on, words are quicker to copy whole than byte by byte
_COMPARED_BYTES = 2**19
_TWO_OFFSETS = struct.Struct("<2q")
_BAD_OFFSETS = "the offsets of its words are out of order"


def decoded(word: bytes) -> str:
    """Turn a stored word into text.

    Bytes that are not UTF-8 survive as lone surrogates, as they do in file names.
    """
    return word.decode("utf-8", "surrogateescape")


def encoded(word: str) -> bytes:
    return word.encode("utf-8", "surrogateescape")


class WordTable:
    def __init__(self, text: RowArray, offsets: RowArray) -> None:
        self._text = text
        self._offsets = offsets

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def word(self, row: int) -> str:
        start, stop = _TWO_OFFSETS.unpack(self._offsets.read_bytes(row, row + 2))
        if not (0 <= start < stop <= self._text.shape[0] and stop - start <= MAX_WORD_BYTES + 1):
            raise self._text.file.damaged(_BAD_OFFSETS)
        return self._text.read_bytes(start, stop - 1).decode("utf-8", "surrogateescape")

    def take(self, rows: ArrayLike) -> list[str]:
        rows = np.asarray(rows).reshape(-1)
        if len(rows) <= _FEW:
            return [self.word(row) for row in rows.tolist()]
        words: list[str] = []
        for part in slices(len(rows), batch_size(len(rows))):
            some = rows[part].astype(np.int64)
            if (some[:-1] < some[1:]).all():
                words += self._ascending(some)
            else:
                distinct, places = np.unique(some, return_inverse=True)
                words += np.array(self._ascending(distinct), object)[places].tolist()
        return words

    def blocks(self, start: int, stop: int) -> Iterator[list[str]]:
        """The words of a span of rows, in short lists."""
        for first in range(start, stop, _BATCH):
            offsets = self._offsets.read(first, min(first + _BATCH, stop) + 1)[:, 0]
            self._check(offsets[:-1], offsets[1:])
            for low, high, begin, end in self._text.windows(offsets[:-1], offsets[1:]):
                yield _split(self._text.read_bytes(begin, end), offsets[low + 1 : high + 1] - begin)

    def sizes(self, rows: Rows) -> Rows:
        """Each row's bytes in the file, with its line feed."""
        distinct, places = np.unique(rows, return_inverse=True)
        starts, stops = self._bounds(distinct)
        return (stops - starts)[places]

    def parts(self, rows: Rows, memory: int, each: int = 0) -> Iterator[slice]:
        """Cut `rows` so that each part's words fit `memory`, with `each` more bytes for a row."""
        for batch in slices(len(rows), max(1, min(memory // (STRING_BYTES + each), 4 * _BATCH))):
            costs = self.sizes(rows[batch]) * BYTES_PER_CHARACTER + STRING_BYTES + each
            for start, stop in spans_within(costs, memory):
                yield slice(batch.start + start, batch.start + stop)

    def holds(self, rows: Rows, text: bytes, starts: Rows, stops: Rows) -> NDArray[np.bool_]:
        """Whether each row's word, with its line feed, is what `text` has from start to stop."""
        order = np.argsort(rows)
        ascending = rows[order]
        fresh = np.diff(ascending, prepend=-1) != 0
        ours, our_stops = np.take(self._bounds(ascending[fresh]), np.cumsum(fresh) - 1, axis=1)
        alike = our_stops - ours == (stops - starts)[order]
        order = order[alike]
        theirs = np.frombuffer(text, np.uint8)
        same = np.zeros(len(rows), bool)
        same[order] = True
        for stored, ends in self._packed(ours[alike], our_stops[alike]):
            some = order[: len(ends)]
            order = order[len(ends) :]
            if stored != (wanted := _picked(theirs, starts[some], stops[some])):
                differing = np.frombuffer(stored, np.uint8) != np.frombuffer(wanted, np.uint8)
                same[some[ends.searchsorted(np.flatnonzero(differing), "right")]] = False
        return same

    def same(self, rows: ArrayLike, other: "WordTable", other_rows: ArrayLike) -> NDArray[np.bool_]:
        """Whether each row here has the word of its row in `other`. Nothing is decoded."""
        rows = np.asarray(rows, np.int64)
        other_rows = np.asarray(other_rows, np.int64)
        same = np.empty(len(rows), bool)
        for batch in slices(len(rows), batch_size(len(rows))):
            distinct, places = np.unique(other_rows[batch], return_inverse=True)
            order = np.argsort(places)
            done = 0
            places = places[order]
            for text, ends in other._packed(*other._bounds(distinct), least=_COMPARED_BYTES):
                part = slice(*places.searchsorted([done, done + len(ends)]))
                some = batch.start + order[part]
                local = places[part] - done
                same[some] = self.holds(rows[some], text, np.append(0, ends)[local], ends[local])
                done += len(ends)
        return same

    def _ascending(self, rows: Rows) -> list[str]:
        words: list[str] = []
        for text, ends in self._packed(*self._bounds(rows)):
            words += _split(text, ends)
        return words

    def _bounds(self, ascending: Rows) -> tuple[Rows, Rows]:
        starts, stops = self._offsets.pairs(ascending)
        if len(ascending):
            self._check(starts, stops)
        return starts, stops

    def _packed(
        self, starts: Rows, stops: Rows, least: int = 2**16
    ) -> Iterator[tuple[bytes, Rows]]:
        """Ascending spans of the text put end to end, `least` bytes or so at a time, with ends."""
        pieces = []
        size = 0
        first = 0
        for low, high, begin, end in self._text.windows(starts, stops):
            piece = self._text.read_bytes(begin, end)
            if high - low > 1:
                window = np.frombuffer(piece, np.uint8)
                piece = _picked(window, starts[low:high] - begin, stops[low:high] - begin)
            pieces.append(piece)
            size += len(piece)
            if size >= least or high == len(starts):
                yield b"".join(pieces), np.cumsum(stops[first:high] - starts[first:high])
                pieces = []
                size = 0
                first = high

    def _check(self, starts: Rows, stops: Rows) -> None:
        ordered = (starts < stops).all() and (stops[:-1] <= starts[1:]).all()
        inside = starts[0] >= 0 and stops[-1] <= len(self._text)
        if not (ordered and inside and (stops - starts).max() <= MAX_WORD_BYTES + 1):
            raise self._text.file.damaged(_BAD_OFFSETS)


def batch_size(count: int) -> int:
    """How many of `count` words to take at once.

    Each batch reads all over the file, so a long list is given batches in proportion.
    """
    return min(max(count // 6, _BATCH // 2), 2 * _BATCH)


def _picked(text: NDArray[np.uint8], starts: Rows, stops: Rows) -> bytes:
    lengths = stops - starts
    ends = np.cumsum(lengths)
    if ends[-1] > _LONG_WORD * len(ends):
        spans = zip(starts.tolist(), stops.tolist(), strict=True)
        return b"".join([text.data[start:stop] for start, stop in spans])
    places = np.repeat((stops - ends).astype(np.int32), lengths)
    places += np.arange(len(places), dtype=np.int32)
    return text.take(places).tobytes()


def _split(text: bytes, ends: Rows) -> list[str]:
    words = decoded(text[:-1]).split("\n")
    if len(words) == len(ends):
        return words
    # Some word holds a line feed of its own.
    return [decoded(text[a : b - 1]) for a, b in itertools.pairwise([0, *ends.tolist()])]
