"""The one scan loop: screen blocks of rows, and rescore exactly what the screen lets through.

A query batch says what is asked, and a reduction what is kept of the answers.
"""

import functools
import itertools
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastsim.engine.blocks import FEW, BlockReader, Loaded, can_fuse, excluded_rows
from fastsim.engine.machine import has_integer_kernel
from fastsim.engine.plan import PAIRS_AT_ONCE, Plan
from fastsim.engine.rowset import Candidates, Rows, RowSet
from fastsim.engine.threads import Threads
from fastsim.kernels.bounds import Singles
from fastsim.kernels.exact import Doubles, Integers
from fastsim.kernels.quick_test import STRIP
from fastsim.kernels.screen import NOT_SYMMETRIC, ROOM_NEEDED
from fastsim.kernels.thresholds import SLOT_MASK, Hits, Thresholds, no_hits, sift_hits, split_pairs
from fastsim.kernels.tiles import PANEL, ROW_MULTIPLE
from fastsim_store.format.reader import StoreFile
from fastsim_store.support.resources import Advance
from fastsim_store.support.threads import slices, spans

Item = TypeVar("Item")

_WORK_PER_BLOCK = 2**31  # multiply-adds: short enough for Ctrl-C
_READING_WORK = 32  # reading a row takes about as long as multiplying it by so many queries
_RESCORED_VALUES = 2**18  # at a time, so that they are still in cache when they are scored
_FEW_HITS = 512  # that one thread rescores before another has woken
_SHARES = 8  # of the hits, for each thread
_FIRST_BLOCK_PAIRS = 2**17
_LEAST_SHARED_PAIRS = 2**18


class Scheduler:
    """Chooses the size and the path of one thread's next block.

    Blocks of codes start small and grow while the screen thins them out.

    Where it does not, the float path takes over. The codes are tried again each time that the rows
    seen have grown eightfold, since by then the thresholds have risen or the data has changed.
    """

    def __init__(
        self,
        plan: Plan,
        dim: int,
        width: int,
        queries: int,
        k: int,
        ways: int,
        *,
        coded: bool,
        fused: bool,
    ) -> None:
        self.coded = coded
        self._threads = plan.threads
        self._width = width
        self._ways = ways
        self._most_coded = _WORK_PER_BLOCK // (max(width, _READING_WORK) * dim)
        if not fused:
            self._most_coded = min(self._most_coded, plan.coded_rows)
        self._float_rows = min(plan.vector_rows, plan.products // (width + ROW_MULTIPLE))
        self._coded_rows = self._first_rows = _FIRST_BLOCK_PAIRS // width
        self._early_hits = (8 * k + 100) * queries / width if k else 0
        self._seen = 0
        self._next_try = float("inf")

    def size(self, rows_left: int) -> int:
        if not self.coded:
            return max(1, self._float_rows)
        # Smaller towards the end, so that the threads finish together.
        share = max(
            rows_left // self._threads, _LEAST_SHARED_PAIRS // max(self._width, _READING_WORK)
        )
        return max(1, min(self._coded_rows, self._most_coded, share) // ROW_MULTIPLE) * ROW_MULTIPLE

    def note(self, rows: int, hits: int) -> None:
        self._seen += rows
        if not self.coded:
            self.coded = self._seen >= self._next_try
        elif hits > rows * self._width * self._ways * self._tolerable_share():
            self.coded = False
            self._coded_rows = self._first_rows
            self._next_try = 8 * self._seen
        else:
            self._coded_rows = min(4 * max(rows, self._coded_rows), self._most_coded)

    def _tolerable_share(self) -> float:
        """The share of pairs that can be hits before the float path is the cheaper."""
        # A hit costs about sixteen pairs of BLAS, and preparing a row for BLAS about five hits.
        break_even = 1 / 16 + 5 / self._width
        # While the thresholds are still rising there are many hits on either path.
        met = self._seen if self._ways == 1 else min(self._seen, self._width)
        return break_even + self._early_hits / met


class Scorer(Protocol):
    slots: range
    penalised: int  # how many of them, from the first, take the candidates' penalties

    def sort_keys(self, vectors: Singles, places: Integers, queries: Integers) -> Doubles:
        """The exact sort key of vectors[places[i]] for queries[i], counted from the first slot."""


class QueryBatch(Scorer, Protocol):
    metric: int
    width: int  # the vectors that meet each row
    bounded: bool  # whether either screen can thin its rows out
    fuses: bool  # whether it takes blocks that are still to be read
    answerable: NDArray[np.bool_]  # false for a query that has no score with anything

    def float_centre(self) -> Doubles: ...

    def scorers(self) -> Iterable[Scorer]:
        """Between them, they score all its slots. Mostly the batch itself is the only one."""

    def screen(
        self, loaded: Loaded, row_slot: int, thresholds: Thresholds, hits: Hits
    ) -> Iterator[None]:
        """Add the block's hits, pausing whenever they need room."""


class Reduction(Protocol):
    thresholds: Thresholds

    def accept(self, pairs: Integers, keys: Doubles) -> None:
        """Take pairs with their exact sort keys, from one thread at a time."""


class _Worker:
    def __init__(self, reader: BlockReader, plan: Plan, most_hits: int) -> None:
        self.reader = reader
        self.counts = Counter[str]()
        self.hits = no_hits(min(plan.hits, most_hits + 2 * ROOM_NEEDED), plan.batch)


class Scan:
    """Threads' buffers, reused by every batch of queries that is put to the same candidates."""

    def __init__(
        self, raw: StoreFile, candidates: Candidates, plan: Plan, threads: Threads, advance: Advance
    ) -> None:
        self.raw = raw
        self.candidates = candidates
        self.plan = plan
        size = len(candidates.rows)
        self._threads = threads
        count = min(plan.threads, 1 + size // STRIP)
        # A few thousand hits a query is ample, and small buffers are quick to allocate.
        most_hits = min(size, 2**15) * plan.window * 32 // min(32, plan.window + 4)
        self._workers = [
            _Worker(BlockReader(raw, candidates, plan), plan, most_hits) for _ in range(count)
        ]
        self._coded = raw.screen is not None and has_integer_kernel()
        # With levels a row takes fewer products but more reads, so its blocks are larger.
        self._usual_dim = raw.dim // 3 if raw.screen and raw.screen.scales else raw.dim
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._advance = advance
        self._pairs_done = 0
        self._queries_shown = 0

    def run(self, batch: QueryBatch, reduction: Reduction, *, counted: bool = True) -> Integers:
        """Put a batch to every candidate. Returns how many lay above each query's ceiling."""
        above = np.zeros(len(batch.slots), np.int64)
        earlier = [w.hits for w in self._workers]
        for worker in self._workers:
            if worker.hits.filled[0]:  # these wait for another reduction
                worker.hits = no_hits(2 * ROOM_NEEDED, len(above))
        self.screen(batch, reduction, range(len(self.candidates.rows)), counted=counted)
        for scorer in batch.scorers():
            self.rescore(scorer, reduction)
        for worker, hits in zip(self._workers, earlier, strict=True):
            above += worker.hits.above[: len(above)]
            worker.hits.above[:] = 0
            worker.hits = hits
        return above

    def screen(
        self,
        batch: QueryBatch,
        reduction: Reduction,
        span: range,
        *,
        rows: RowSet | None = None,
        row_slot: int = NOT_SYMMETRIC,
        waiting: Callable[[], Iterable[Scorer]] = tuple,
        counted: bool = True,
        alone: _Worker | None = None,
    ) -> None:
        """Screen the candidates at the positions in `span`, of `rows` if only some are meant.

        With `row_slot`, they are queries too, in the slots from there on. `waiting` then gives
        scorers for all slots but the batch's, in case their hits outgrow the buffers. `alone` is
        for `in_turn`.
        """
        position = 0
        ways = 1 if row_slot == NOT_SYMMETRIC else 2
        k = reduction.thresholds.estimates.shape[1]

        def claim(size: int) -> range:
            nonlocal position
            with self._lock:
                block = span[position : position + size]
                position = position + size
                self._pairs_done += len(block) * len(batch.slots) * ways * counted
            return block

        def work(worker: _Worker) -> None:
            reader = worker.reader
            hits = worker.hits
            rows_at = (rows or self.candidates.rows).at
            coded = self._coded and batch.bounded
            fused = coded and batch.fuses and ways == 1 and not rows and self._fuses(batch)
            shape = self._usual_dim, batch.width, len(batch.slots), k, ways
            plan = replace(self.plan, threads=1) if alone else self.plan
            scheduler = Scheduler(plan, *shape, coded=coded, fused=fused)
            while not self._stop.is_set() and (
                claimed := claim(scheduler.size(len(span) - position))
            ):
                if scheduler.coded and fused:
                    loaded = reader.fused(claimed, batch.metric, batch.width)
                elif scheduler.coded:
                    loaded = reader.coded(rows_at(claimed), batch.metric)
                elif batch.bounded:
                    centre = batch.float_centre()
                    loaded = reader.centred(rows_at(claimed), batch.metric, centre)
                else:
                    loaded = reader.bare(rows_at(claimed), batch.metric)
                path = "codes" if scheduler.coded else "floats"
                worker.counts[path] += len(claimed) * len(batch.slots)
                slot = row_slot if ways == 1 else row_slot + claimed.start - span.start
                found = -int(hits.filled[0])
                for _ in batch.screen(loaded, slot, reduction.thresholds, hits):
                    found += int(hits.filled[0])
                    self._make_room(worker, reduction, itertools.chain(batch.scorers(), waiting()))
                    found -= int(hits.filled[0])
                    if self._stop.is_set():
                        return
                worker.counts["multiplied"] += int(hits.filled[1])
                hits.filled[1] = 0
                scheduler.note(len(claimed), found + int(hits.filled[0]))
                if worker is self._workers[0]:
                    self._show_progress()

        if alone:
            work(alone)
        elif span:
            self._threads.run(work, self._workers, self._stop)
            self._show_progress()

    def in_turn(self, job: Callable[[Item, Callable[..., None]], None], items: list[Item]) -> None:
        """Have threads take whole items. `job` gets one, and a `screen` for its thread alone."""
        self._in_turn(
            lambda worker, item: job(item, functools.partial(self.screen, alone=worker)), items
        )

    def sample(self, batch: QueryBatch, reduction: Reduction, rows: RowSet, step: int = 1) -> None:
        """Let some candidates raise the reduction's thresholds, and forget their hits."""
        self.screen(batch, reduction, range(0, len(rows), step), rows=rows, counted=False)
        for worker in self._workers:
            worker.hits.filled[0] = 0

    def rescore(self, scorer: Scorer, reduction: Reduction) -> None:
        """Rescore the hits that are left for the scorer's slots."""
        if sum(int(worker.hits.filled[0]) for worker in self._workers) <= _FEW_HITS:
            for worker in self._workers:
                self._rescore(worker, self._due(worker, scorer, reduction), scorer, reduction)
            return
        # One thread's rows may hold most of the hits, so these are shared out afresh.
        due: list[Integers] = []
        self._threads.run(
            lambda worker: due.append(self._due(worker, scorer, reduction)),
            self._workers,
            self._stop,
        )
        step = max(_FEW_HITS // 2, sum(map(len, due)) // (_SHARES * len(due)))
        shares = [pairs[part] for pairs in due for part in slices(len(pairs), step)]
        self._in_turn(lambda worker, pairs: self._rescore(worker, pairs, scorer, reduction), shares)

    def share_out(self, job: Callable[[range], None], items: range) -> None:
        """Run `job` on one part of the items a thread."""
        step = max(128, -(-len(items) // len(self._workers)))
        self._threads.run(job, [items[part] for part in slices(len(items), step)], self._stop)

    def first_offered(self, count: int) -> Rows:
        """The lowest rows that queries are offered, or all if they are fewer."""
        found = np.empty(0, np.int64)
        for span in spans(len(self.candidates.rows), count + 2**10):
            rows = self.candidates.rows.read(*span)
            found = np.append(found, rows[excluded_rows(self.raw, self.candidates, rows) == 0])
            if len(found) >= count:
                break
        return found[:count]

    def reached(self, queries: int) -> None:
        """Show so many queries as done, for a job that skips some pairs or screens some twice."""
        self._pairs_done = queries * len(self.candidates.rows)
        self._show_progress()

    def counts(self) -> Counter[str]:
        """How many pairs were screened by "codes" or by "floats", and how many were "rescored".

        "multiplied" counts each code of a row once for each group of queries that needed it.
        """
        return sum((worker.counts for worker in self._workers), Counter[str]())

    def _in_turn(self, job: Callable[[_Worker, Item], None], items: list[Item]) -> None:
        left = deque(items)

        def work(worker: _Worker) -> None:
            while not self._stop.is_set():
                with self._lock:
                    if not left:
                        return
                    item = left.popleft()
                job(worker, item)

        self._threads.run(work, self._workers, self._stop)

    def _fuses(self, batch: QueryBatch) -> bool:
        if batch.width <= FEW and not has_integer_kernel(panels=False):
            return False
        # The rows between the candidates would leave a fused read's strips partly empty.
        cheap = batch.width <= PANEL or not len(self.candidates.rows.members)
        return cheap and can_fuse(self.raw, self.candidates)

    def _make_room(self, worker: _Worker, reduction: Reduction, scorers: Iterable[Scorer]) -> None:
        hits = worker.hits
        enough = (len(hits.pairs) - ROOM_NEEDED) * 3 // 4
        sift_hits(reduction.thresholds, hits, 0, 0)
        for scorer in scorers:
            if hits.filled[0] <= enough or self._stop.is_set():
                return
            self._rescore(worker, self._due(worker, scorer, reduction), scorer, reduction)

    def _due(self, worker: _Worker, scorer: Scorer, reduction: Reduction) -> Integers:
        """Take the hits of the scorer's slots out of a thread's, until that screens again."""
        hits = worker.hits
        slots = scorer.slots
        others = sift_hits(reduction.thresholds, hits, slots.start, slots.stop)
        pairs = hits.pairs[others : hits.filled[0]]
        hits.filled[0] = others
        worker.counts["rescored"] += len(pairs)
        pairs.sort()  # by row, so that each vector is read once
        return pairs

    def _rescore(
        self, worker: _Worker, pairs: Integers, scorer: Scorer, reduction: Reduction
    ) -> None:
        rows = np.empty(min(self.plan.vector_rows, 1 + _RESCORED_VALUES // self.raw.dim), np.int64)
        places = np.empty(PAIRS_AT_ONCE, np.int64)
        while len(pairs) and not self._stop.is_set():
            count, distinct = split_pairs(pairs, rows, places)
            part = pairs[:count]
            pairs = pairs[count:]
            vectors = worker.reader.vectors(rows[:distinct])
            queries = (part & SLOT_MASK) - scorer.slots.start
            keys = scorer.sort_keys(vectors, places[:count], queries)
            if self.candidates.penalties is not None:
                penalties = self.candidates.penalties_of(rows[:distinct])[places[:count]]
                keys -= penalties * (queries < scorer.penalised)
            with self._lock:
                reduction.accept(part, keys)

    def _show_progress(self) -> None:
        queries = self._pairs_done // len(self.candidates.rows)
        if queries > self._queries_shown:
            self._advance(queries - self._queries_shown)
            self._queries_shown = queries
