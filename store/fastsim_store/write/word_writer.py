"""Gathering a table's words on disk, and writing them with their indexes and repeats."""

from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np

from fastsim_store.format.index import ROW_BITS, ROW_MASK, Keys, hashed
from fastsim_store.format.layout import Layout, bucket_bits
from fastsim_store.format.report import Oddity
from fastsim_store.format.rows import RowArray
from fastsim_store.format.words import WordTable, decoded, encoded
from fastsim_store.support.scratch import ScratchArray, TempDir
from fastsim_store.support.threads import slices, spans
from fastsim_store.write.hdf5_output import Output

_LEAST_READ = 64

_STEP = 2**16
# Few enough to hold as text even if all are as long as a word may be.
_SUSPECTS = 64
_BYTES_PER_SORTED_KEY = 48


def sorted_keys(keys: ScratchArray, room: int) -> Iterator[Keys]:
    """Yield distinct `keys` in ascending pieces, holding a few times `room` of them at most."""
    total = len(keys)
    if total <= room:
        yield np.sort(keys.read(0, total))
        return
    places = list(range(0, total, room))
    ends = [*places[1:], total]
    for start, stop in zip(places, ends, strict=True):
        keys.write(start, np.sort(keys.read(start, stop)))
    share = max(room // len(places), _LEAST_READ)
    while runs := [run for run, place in enumerate(places) if place < ends[run]]:
        heads = [keys.read(places[run], min(places[run] + share, ends[run])) for run in runs]
        # No key that is still unread can come before this one.
        bound = min(head[-1] for head in heads)
        heads = [head[: head.searchsorted(bound, "right")] for head in heads]
        for run, head in zip(runs, heads, strict=True):
            places[run] += len(head)
        piece = np.concatenate(heads)
        piece.sort()
        yield piece


class WordWriter:
    def __init__(self, resources: ExitStack, temp_dir: TempDir) -> None:
        self._text, self._offsets, self._exact, self._folded, self._distinct = (
            resources.enter_context(ScratchArray(dtype, temp_dir))
            for dtype in ("u1", "<i8", "<u8", "<u8", "<u8")
        )
        self._offsets.append(np.zeros(1))
        self.rows = 0
        self.undecodable = Oddity()
        self.repeats = Oddity()

    def add(self, words: list[bytes]) -> None:
        text = b"\n".join([*words, b""])
        lengths = np.fromiter(map(len, words), np.int64, len(words))
        self._offsets.append(len(self._text) + np.cumsum(lengths + 1))
        self._text.append(np.frombuffer(text, np.uint8))
        rows = np.arange(self.rows, self.rows + len(words), dtype=np.uint64)
        self._exact.append(hashed(words) | rows)
        self._folded.append(hashed(_casefolded(words, text)) | rows)
        if not _is_utf8(text):
            self.undecodable.add(rows[[not _is_utf8(word) for word in words]])
        self.rows += len(words)

    def write(self, output: Output, layouts: dict[str, Layout], memory: int) -> WordTable:
        def reserve(name: str, rows: int | None = None) -> RowArray:
            return output.reserve(name, layouts[name]._replace(rows=rows or layouts[name].rows))

        def copy(name: str, scratch: ScratchArray) -> RowArray:
            array = reserve(name, len(scratch))
            for start, stop in spans(len(scratch), _STEP):
                array.write(start, scratch.read(start, stop))
            return array

        table = WordTable(copy("words/text", self._text), copy("words/offsets", self._offsets))
        room = memory // _BYTES_PER_SORTED_KEY
        repeats = reserve("repeats")
        for start, stop in spans(self.rows, _STEP):
            repeats.write(start, np.zeros(stop - start, np.uint8))
        for keys in self._without_repeats(sorted_keys(self._exact, room), table, repeats):
            self._distinct.append(keys)
        _fill_buckets(
            copy("index/exact/keys", self._distinct), reserve("index/exact/buckets"), self.rows
        )
        folded = reserve("index/folded/keys")
        done = 0
        for keys in sorted_keys(self._folded, room):
            folded.write(done, keys)
            done += len(keys)
        _fill_buckets(folded, reserve("index/folded/buckets"), self.rows)
        return table

    def _without_repeats(
        self, pieces: Iterator[Keys], table: WordTable, flags: RowArray
    ) -> Iterator[Keys]:
        """Drop the keys of repeated words, and flag their rows.

        Equal words have neighbouring keys, lowest row first. So do a few unequal ones.
        """
        before = np.empty(0, np.uint64)
        current = -1
        seen = set[str]()
        one = np.ones(1, np.uint8)
        for piece in pieces:
            keys = np.concatenate([before, piece])
            suspects = np.flatnonzero(keys[1:] ^ keys[:-1] <= ROW_MASK) + 1
            repeated = np.zeros(len(keys), bool)
            for places in map(suspects.__getitem__, slices(len(suspects), _SUSPECTS)):
                for place, word in zip(
                    places.tolist(), table.take(keys[places] & ROW_MASK), strict=True
                ):
                    key = keys.item(place)
                    if key >> ROW_BITS != current:
                        current = key >> ROW_BITS
                        seen = {table.word(keys.item(place - 1) & ROW_MASK)}
                    if word in seen:
                        repeated[place] = True
                        flags.write(key & ROW_MASK, one)
                    seen.add(word)
            self.repeats.add(keys[repeated] & ROW_MASK)
            yield piece[~repeated[len(before) :]]
            before = piece[-1:].copy()


def _fill_buckets(keys: RowArray, buckets: RowArray, rows: int) -> None:
    """Write where each bucket b starts: at the first key whose leading bits are at least b."""
    shift = 64 - bucket_bits(rows)
    done = 0
    for start, stop in spans(len(keys), _STEP):
        leading = (keys.read(start, stop)[:, 0] >> shift).astype(np.int64)
        end = len(buckets) if stop == len(keys) else int(leading[-1]) + 1
        for first in range(done, end, _STEP):
            wanted = np.arange(first, min(first + _STEP, end))
            buckets.write(first, start + leading.searchsorted(wanted))
        done = end


def _casefolded(words: list[bytes], text: bytes) -> list[bytes]:
    folded = (text.lower() if text.isascii() else encoded(decoded(text).casefold())).split(b"\n")
    if len(folded) == len(words) + 1:
        return folded[:-1]
    # Some word holds a line feed of its own.
    return [encoded(decoded(word).casefold()) for word in words]


def _is_utf8(text: bytes) -> bool:
    try:
        text.decode()
    except UnicodeError:
        return False
    return True
