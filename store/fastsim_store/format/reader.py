"""An open store file, by rows. Threads and forked children may share it."""

import functools
import itertools
import math
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastsim_store.errors import (
    FastsimError,
    InputTypeError,
    StoreError,
    UnknownWordError,
    explained_later,
)
from fastsim_store.format import checksums
from fastsim_store.format.codecs import Screen
from fastsim_store.format.contents import read_contents
from fastsim_store.format.hdf5_input import open_file
from fastsim_store.format.index import WordIndex
from fastsim_store.format.rows import CheckedArray, OpenFile, Rows, as_float32
from fastsim_store.format.spelling import Spelling, recognised
from fastsim_store.format.subwords import Subwords, open_subwords
from fastsim_store.format.suggestions import (
    affixes,
    did_you_mean,
    spread_sample,
    unknown_word_message,
)
from fastsim_store.format.words import WordTable
from fastsim_store.support.resources import ambient_budget

# No file is overwritten this quickly, so a loop over single words need not look at every turn.
_TRUSTED_SECONDS = 40e-6
# A file's times may stand still for this long, so until then they prove nothing.
_COARSEST_TICK = 2.0

_LEAST_LOOK_UPS = 256
_WORDS_PER_LOOK_UP = 32

_SHARE_OF_BUDGET = 1 / 8
_MOST_BYTES = 2**25
FEW_ROWS = 128  # as in one search's result: the words of more are not remembered
_REFUSALS_PER_ENTRY = 32  # by then the text may have moved on to other words
ARRAY_BYTES = 160  # an array and the bytes that it views, besides their values
_ENTRY_BYTES = 72  # a dictionary's slot, and a row number
LEAST_WORD_BYTES = _ENTRY_BYTES + "".__sizeof__()


class Watch:
    """Reads a file's contents, and tells later whether they still hold."""

    def __init__(self, file: OpenFile) -> None:
        self._file = file
        self.trusted_until = -math.inf  # by time.perf_counter
        self._stamp = self._stamp_now()
        self.contents = read_contents(file)
        self._recent = True
        self._sums = self._sums_now()

    def check(self) -> None:
        """Refuse a file that has been closed or changed."""
        now = time.perf_counter()
        self.trusted_until = -math.inf
        stamp = self._stamp_now()
        was_recent = self._recent
        recent = time.time() - stamp[1] / 1e9 < _COARSEST_TICK
        try:
            same = stamp == self._stamp or self._holds_the_same(stamp[:2] != self._stamp[:2])
            same = same and (not (recent or was_recent) or self._sums_now() == self._sums)
        except StoreError:
            same = False
        if not same:
            raise StoreError(
                f"{self._file.path} has been overwritten or damaged since it was opened. "
                "Open it again"
            )
        self._stamp = stamp
        self._recent = recent
        self.trusted_until = now + _TRUSTED_SECONDS

    def _stamp_now(self) -> tuple[int, int, int]:
        status = os.fstat(self._file.fileno())
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _sums_now(self) -> list[bytes]:
        sums = (self.contents.arrays[name].sums for name in checksums.CONTENT)
        return [array.read_bytes(0, len(array)) for array in sums]

    def _holds_the_same(self, written: bool) -> bool:
        """Whether the file still has the contents that were read.

        A file's times also move when it is renamed, touched, or replaced by a new file.
        """
        if read_contents(self._file).outline() != self.contents.outline():
            return False
        for array in self.contents.arrays.values():
            array.forget_checks()  # a writer can put the time of writing back
        return not (written and checksums.faults(self.contents.arrays, threads=1))


class StoreFile:
    """An open store's arrays, words and index.

    HDF5 is asked once where the arrays lie; after that they are read directly.
    """

    def __init__(self, path: Path, spelling: Spelling | None = None) -> None:
        self.path = path
        self.file = open_file(path)
        self.absolute_path = path.absolute()
        self.given_spelling = spelling
        self.kept: dict[object, Any] = {}  # higher layers' things, each closed with the store
        try:
            self._watch = Watch(self.file)
            self.identity, self.report, codec, self.arrays = self._watch.contents
            self.rows = self.report.rows
            self.dim = self.report.dim
            self.screen = Screen(codec, self.arrays) if codec else None
        except BaseException:
            self.file.close()
            raise
        arrays = self.arrays
        self.stored_vectors = arrays["vectors"]
        self.vectors = as_float32(self.stored_vectors)
        self.norms = arrays["norms"]
        self.repeats = arrays["repeats"]
        self.repeat_count = self.report.repeats
        self.words = WordTable(arrays["words/text"], arrays["words/offsets"])
        self._exact, self._folded = (
            WordIndex(arrays[f"{name}/keys"], arrays[f"{name}/buckets"], self.words, folded)
            for name, folded in (("index/exact", False), ("index/folded", True))
        )
        of_codec = codec.paths.values() if codec else ()
        self._scanned = [arrays[name] for name in ("norms", "repeats", *of_codec)]
        self.scans_in_one_stretch = all(array.start is not None for array in self._scanned)
        self._caches = Cache(), Cache(), Cache()
        self._known_rows, self._known_vectors, self._known_words = self._caches
        self.fit_cache(ambient_budget())

    @functools.cached_property
    def spelling(self) -> Spelling:
        """The keys' spelling: as the caller gave it, as it was recorded, or as the keys show it."""
        if self.report.spelling:
            recorded = Spelling(self.report.spelling, self.report.tokenizer)
        else:
            recorded = recognised(spread_sample(self.rows, self.words.word))
        return recorded.overridden(self.given_spelling)

    @functools.cached_property
    def affixes(self) -> list[tuple[str, str]]:
        return affixes(spread_sample(self.rows, self.words.word))

    @functools.cached_property
    def subwords(self) -> Subwords | None:
        return open_subwords(self.report.subwords, self.arrays, self._exact)

    @property
    def cache_bytes(self) -> int:
        return sum([each.bytes for each in self._caches]) + self.stored_vectors.held_bytes

    def fit_cache(self, budget: int) -> None:
        """From now on, remember no more than a small share of this budget."""
        self._budget = budget
        most = cache_bytes(budget)
        rows = self._known_rows
        whole = type(rows.entries) is AllRows and rows.bytes <= most // 2
        rows.resize(for_rows := rows.bytes if whole else most // 4)
        if self.stored_vectors.held_bytes:
            self.stored_vectors.hold_row_checks(_row_check_bytes(budget))
        self._known_vectors.resize(most * 31 // 32 - for_rows - self.stored_vectors.held_bytes)
        self._known_words.resize(most // 32)

    def expect_scattered_reads(self, budget: int) -> None:
        """Hold the vectors' row checks in memory, if they fit the cache's share of this budget."""
        held = self.stored_vectors.held_bytes
        self.stored_vectors.hold_row_checks(_row_check_bytes(budget))
        if self.stored_vectors.held_bytes != held:
            self.fit_cache(self._budget)

    def unchecked_for_screen(self, rows: range) -> list[tuple[CheckedArray, int]]:
        """The chunks to check before a kernel may read these rows' codes, norms and repeats."""
        found = []
        for array in self._scanned:
            if rows.stop > array.checked_rows:
                found += [(array, each) for each in array.unchecked_chunks(rows.start, rows.stop)]
        return found

    def row_of(self, word: str) -> int:
        """One word's first row, or -1."""
        if perf_counter() > self._watch.trusted_until:
            self.check_unchanged()
        known = self._known_rows.entries
        row: int | None = known.get(word)
        if row is not None:
            return row
        if not isinstance(word, str):
            raise _not_text(word)
        return -1 if type(known) is AllRows else self._look_up(word)

    def vector_at(self, row: int) -> NDArray[np.float32]:
        if perf_counter() > self._watch.trusted_until:
            self.check_unchanged()
        vector: NDArray[np.float32] | None = self._known_vectors.entries.get(row)
        return (self._read_vector(row) if vector is None else vector).copy()

    def vector_of(self, word: str) -> NDArray[np.float32] | None:
        """Look a word's vector up in one step. None for an unknown word."""
        row = self._known_rows.entries.get(word)
        if row is None or perf_counter() > self._watch.trusted_until:
            row = self.row_of(word)
        if row < 0:
            return None
        vector: NDArray[np.float32] | None = self._known_vectors.entries.get(row)
        return (self._read_vector(row) if vector is None else vector).copy()

    def find(self, words: Sequence[str], folded: bool = False) -> Rows:
        """Each word's first row or, if `folded`, the lowest with its casefold(); -1 if none."""
        self.check_unchanged()
        return (self._folded if folded else self._exact).first(_only_text(words))

    def rows_of(self, words: Sequence[str]) -> Rows:
        """Each word's first row. An unknown word is an error that suggests other spellings."""
        words = words if isinstance(words, list | tuple) else list(words)
        rows = self.find(words)
        if len(rows) and rows.min() < 0:
            raise self.unknown(list(itertools.compress(words, rows < 0)))
        return rows

    def unknown(self, words: Sequence[str], advice: str = "") -> UnknownWordError:
        """The error for these words. Suggestions take milliseconds, so they wait for a reader."""
        return explained_later(functools.partial(self._explain, words, advice))

    def variants(self, words: Sequence[str]) -> list[list[int]]:
        """For each word, all rows with the same casefold(), ascending."""
        self.check_unchanged()
        return self._folded.every(_only_text(words))

    def words_at(self, rows: ArrayLike) -> list[str]:
        self.check_unchanged()
        rows = np.asarray(rows)
        if rows.size > FEW_ROWS:
            return self.words.take(rows)
        known = self._known_words.entries
        return [known.get(row) or self._word_at(row) for row in rows.reshape(-1).tolist()]

    def word_batches(
        self, rows: ArrayLike, memory: int, each: int = 0
    ) -> Iterator[tuple[slice, list[str]]]:
        """The rows' words in batches that fit `memory`, counting `each` more bytes for a row."""
        rows = np.asarray(rows, np.int64)
        for part in self.words.parts(rows, memory, each):
            yield part, self.words_at(rows[part])

    def iter_words(self, start: int = 0, stop: int | None = None) -> Iterator[str]:
        def blocks() -> Iterator[list[str]]:
            self.check_unchanged()
            for block in self.words.blocks(
                start, self.rows if stop is None else min(stop, self.rows)
            ):
                self.check_unchanged()
                yield block

        return itertools.chain.from_iterable(blocks())

    def check_unchanged(self) -> None:
        """Refuse a closed store, or one whose file was written over in place."""
        self._watch.check()

    def close(self) -> None:
        while self.kept:
            self.kept.popitem()[1].close()
        self.file.close()
        self._watch.trusted_until = -math.inf
        self.stored_vectors.forget_checks()
        for each in self._caches:
            each.clear()

    def _look_up(self, word: str) -> int:
        row = self._exact.first_of(word)
        known = self._known_rows
        known.add(word, row, word.__sizeof__())
        # By now the look-ups have taken as long as reading every word would.
        if len(known.entries) == _LEAST_LOOK_UPS + self.rows // _WORDS_PER_LOOK_UP:
            room = cache_bytes(self._budget) // 2
            if self.rows * LEAST_WORD_BYTES + len(self.arrays["words/text"]) <= room:
                known.hold_all(self.words.blocks(0, self.rows), room)
                self.fit_cache(self._budget)
        return row

    def _read_vector(self, row: int) -> NDArray[np.float32]:
        if not self._known_vectors.entries:
            self.expect_scattered_reads(self._budget)
        vector = self.vectors.row(row)
        self._known_vectors.add(row, vector, self.vectors.row_bytes + ARRAY_BYTES)
        return vector

    def _word_at(self, row: int) -> str:
        word = self.words.word(row)
        self._known_words.add(row, word, word.__sizeof__())
        return word

    def _explain(self, words: Sequence[str], advice: str) -> str:
        message = unknown_word_message(self.path, list(dict.fromkeys(words)))
        guess = ""
        with suppress(FastsimError):
            if not self.file.closed:
                guess = did_you_mean(self, words[0])
            else:
                with closing(StoreFile(self.absolute_path)) as again:
                    guess = did_you_mean(again, words[0]) * (again.identity == self.identity)
        rest = " ".join(filter(None, [guess, advice.lstrip(". ")]))
        return f"{message}. {rest}" if rest else message


def _only_text(words: Sequence[str]) -> Sequence[str]:
    words = words if isinstance(words, list | tuple) else list(words)
    if not all(map(isinstance, words, itertools.repeat(str))):
        raise _not_text(next(word for word in words if not isinstance(word, str)))
    return words


def _not_text(other: object) -> InputTypeError:
    return InputTypeError(f"a word must be text, not {type(other).__name__}: {other!r:.60}")


def cache_bytes(budget: int) -> int:
    """The most that an open store remembers under this budget."""
    return min(int(budget * _SHARE_OF_BUDGET), _MOST_BYTES)


def _row_check_bytes(budget: int) -> int:
    return cache_bytes(budget) * 7 // 16  # the words' rows may take half


class AllRows(dict[str, int]):
    """Every word's first row, so that a miss is an answer too."""


class Cache:
    """A dictionary that takes no more once it is full: the commonest words are met first.

    It takes no lock, which a fork could inherit in a held state. A race costs at most a miss.
    """

    def __init__(self) -> None:
        self.entries: dict[Any, Any] = {}
        self.bytes = self._most = self._refused = 0

    def add(self, key: object, value: object, size: int) -> None:
        if self.bytes + size + _ENTRY_BYTES <= self._most:
            self.bytes += size + _ENTRY_BYTES
            self.entries[key] = value
            return
        self._refused += 1
        if self._refused > _REFUSALS_PER_ENTRY * len(self.entries):
            self.clear()

    def hold_all(self, blocks: Iterable[list[str]], most_bytes: int) -> None:
        """Exchange the entries for those of a whole vocabulary, unless it takes too much."""
        entries = AllRows()
        size = 0
        rows = itertools.count()
        for words in blocks:
            size += sum(map(str.__sizeof__, words)) + _ENTRY_BYTES * len(words)
            if size > most_bytes:
                return
            deque(map(entries.setdefault, words, rows), 0)
        self.entries = entries
        self.bytes = size

    def resize(self, most_bytes: int) -> None:
        self._most = most_bytes
        if self.bytes > most_bytes:
            self.clear()

    def clear(self) -> None:
        self.entries = {}
        self.bytes = 0
        self._refused = 0
