"""For each row of one store, the row of another that holds the same word."""

import functools
from collections.abc import Hashable, Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastsim.compare.vocabulary import row_blocks, without_repeats
from fastsim.engine import rowset
from fastsim.engine.rowset import Rows, RowSet
from fastsim_store.format.index import ROW_BITS, ROW_MASK
from fastsim_store.format.spelling import SENTENCEPIECE
from fastsim_store.store import Store
from fastsim_store.support.resources import Resources
from fastsim_store.support.scratch import ScratchArray
from fastsim_store.support.threads import spans

SHARE = 16  # the tables in memory take at most the budget over this
_PLANNED_BYTES = 2**20  # every plan's fixed part has room for these
_ROWS_AT_ONCE = 2**15

KEPT_BYTES = 2**24  # of all the joins that stay with one open store
WORD_BYTES = 2**20  # of the words that are decoded at a time
_MOST_SELECTIONS = 4
_KEYS = "index/exact/keys"


class Workspace(ExitStack):
    """One call's tables, in memory or else on temporary disk until it is closed."""

    def __init__(self, resources: Resources) -> None:
        super().__init__()
        self.resources = resources
        self.files = 0
        self._taken = 0

    @property
    def held(self) -> int:
        """The bytes that plans must take off the budget."""
        return max(0, self._taken - _PLANNED_BYTES)

    def has_room(self, size: int) -> bool:
        return self._taken + size <= self.resources.memory // SHARE

    def take(self, size: int) -> bool:
        """Set bytes aside, if there is room for them."""
        if room := self.has_room(size):
            self._taken += size
        return room

    def file(self, dtype: DTypeLike) -> ScratchArray:
        self.files += 1
        return self.enter_context(ScratchArray(dtype, self.resources.temp_dir))

    def table(self, dtype: DTypeLike, size: int) -> rowset.RowValues:
        """Make a table of zeros: in memory if there is room, or else on disk."""
        in_memory = self.take(size * np.dtype(dtype).itemsize)
        return np.zeros(size, dtype) if in_memory else self.file(dtype)

    def marked_rows(self, marks: rowset.RowValues, size: int) -> RowSet:
        """The rows below `size` whose entry is not zero: a mask if possible, which scans faster."""
        blocks = (
            (start, rowset.read_span(marks, start, stop))
            for start, stop in spans(size, _ROWS_AT_ONCE)
        )
        if self.take(size // 8):
            bits = np.concatenate([np.packbits(block, bitorder="little") for _, block in blocks])
            whole = np.bitwise_count(bits).sum() == size
            return RowSet.first(size) if whole else RowSet.masked(bits, size)
        rows = self.file(np.int64)
        for start, block in blocks:
            rows.append(start + np.flatnonzero(block))
        return RowSet.on_disk(rows)


def spelt_alike(a: Store, b: Store) -> bool:
    """Tell whether two stores' keys compare as they are, those that spell no word included."""
    first = a.raw.spelling
    second = b.raw.spelling
    return first == second or (first.plain and second.plain)


def partners_by_word(a: Store, b: Store, rows: Rows) -> Rows:
    """The rows of `b`, or -1, by decoding each word and looking it up."""
    partners = np.full(len(rows), -1, np.int64)
    for part, keys in a.raw.word_batches(rows, WORD_BYTES // 3):
        if spelt_alike(a, b):
            partners[part] = b.raw.find(keys)
            continue
        words = a.raw.spelling.words(keys)
        places = np.flatnonzero([bool(word) for word in words])
        spelt = b.raw.spelling.keys(filter(None, words))
        partners[part][places] = b.raw.find(spelt)
        if b.raw.spelling.tokenizer == SENTENCEPIECE:  # "a▁b" would share its key with "a b"
            partners[part][["▁" in (word or "") for word in words]] = -1
    return partners


class Join:
    """Each row's partner in a second store.

    It refers to neither store and its table never changes, so threads and forks can share it.
    """

    def __init__(self, a: Store, b: Store, space: Workspace) -> None:
        self._table = space.table(np.int32, len(a))  # each partner's row, plus 1
        # Not a method: selections hold it, and a cycle would delay the freeing of the table.
        self.partners_of = functools.partial(_partners_in, self._table)
        self._mask_bytes = (len(a) + len(b)) // 8
        self.selections: dict[Hashable, Any] = {}
        with space.resources.progress_bar("Matching", len(a), "words") as advance:
            if not spelt_alike(a, b):
                for rows in row_blocks(RowSet.first(len(a))):
                    advance(len(rows))
                    rows = without_repeats(a, rows)
                    rowset.add_at(self._table, rows, partners_by_word(a, b, rows) + 1)
                return
            step = min(2**17, max(2**13, space.resources.memory // 2**10))
            for rows, partners in _equal_hashes(a, b, step):
                rowset.add_at(self._table, rows, partners + 1)
            for start, stop in spans(len(a), step):
                self._confirm(a, b, start, stop)
                advance(stop - start)

    @property
    def kept_bytes(self) -> float:
        """The most that it holds. One on disk cannot be kept."""
        if not isinstance(self._table, np.ndarray):
            return np.inf
        return self._table.nbytes + _MOST_SELECTIONS * self._mask_bytes

    def keep(self, name: Hashable, selection: Any) -> None:
        """Remember a selection of words, which may hold a mask of each store's rows."""
        if len(self.selections) >= _MOST_SELECTIONS:
            self.selections.clear()
        self.selections[name] = selection

    def _confirm(self, a: Store, b: Store, start: int, stop: int) -> None:
        guesses = rowset.read_span(self._table, start, stop).astype(np.int64) - 1
        rows = start + np.flatnonzero(guesses >= 0)
        guesses = guesses[guesses >= 0]
        if (wrong := ~a.raw.words.same(rows, b.raw.words, guesses)).any():
            rows = rows[wrong]
            guesses = guesses[wrong]
            rowset.add_at(self._table, rows, partners_by_word(a, b, rows) - guesses)


class _KeptJoins(dict[Hashable, Join]):
    close = dict.clear


def kept_join(a: Store, b: Store) -> Join | None:
    joins: _KeptJoins = a.raw.kept.get(_KeptJoins, _KeptJoins())
    return joins.get(_join_key(a, b))


def new_join(a: Store, b: Store, space: Workspace) -> Join:
    """Join two stores. A small join stays with `a` until that closes or others push it out.

    No lock is needed: threads that race here make equal joins, and one is kept.
    """
    join = Join(a, b, space)
    if join.kept_bytes <= KEPT_BYTES:
        joins = a.raw.kept.setdefault(_KeptJoins, _KeptJoins())
        joins[_join_key(a, b)] = join
        total = 0
        for name, kept in reversed(joins.copy().items()):
            if (total := total + kept.kept_bytes) > KEPT_BYTES:
                joins.pop(name, None)
    return join


def _partners_in(table: rowset.RowValues, rows: Rows) -> Rows:
    """Look up rows' partners: -1 for -1, for a repeat, and for a word that the other lacks."""
    found = rowset.take_at(table, np.maximum(rows, 0))
    return np.where(rows < 0, 0, found).astype(np.int64) - 1


def _join_key(a: Store, b: Store) -> Hashable:
    return a.raw.spelling, b.raw.spelling, b.raw.identity


def _equal_hashes(a: Store, b: Store, step: int) -> Iterator[tuple[Rows, Rows]]:
    """Merge the two sorted indexes. A row of `a` gets the first row of `b` that has its hash."""
    ours = a.raw.arrays[_KEYS]
    theirs = b.raw.arrays[_KEYS]
    done = passed = 0
    while done < len(ours) and passed < len(theirs):
        keys = ours.read(done, min(done + step, len(ours)))[:, 0]
        others = theirs.read(passed, min(passed + step, len(theirs)))[:, 0]
        for store, some in (a, keys), (b, others):
            if (some[1:] <= some[:-1]).any() or (some & ROW_MASK).max() >= len(store):
                raise store.raw.file.damaged("its word index is out of order")
        hashes = keys >> ROW_BITS << ROW_BITS
        count = int(hashes.searchsorted(others[-1], "right"))
        places = others.searchsorted(hashes[:count])
        found = others[places] ^ hashes[:count]  # only a row is left if the hashes are equal
        equal = found <= ROW_MASK
        yield (keys[:count][equal] & ROW_MASK).astype(np.int64), found[equal].astype(np.int64)
        done = done + count
        passed = passed + (int(places[-1]) if count == len(keys) else step)
