"""The best k for up to 32 queries, in buffers that stay with the open store.

It runs the scan's own screens, thresholds and exact scores, but spends microseconds in Python where
the scan spends milliseconds. Whatever does not suit it, it leaves to the scan.
"""

import functools
import itertools
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from fastsim.engine.blocks import (
    FEW,
    NO_CODES,
    NO_PRODUCTS,
    CodeBuffers,
    can_fuse,
    few_piece,
    piece_rows,
    piece_stats,
)
from fastsim.engine.gather import is_cached, kind_of, request_if_uncached
from fastsim.engine.machine import has_integer_kernel
from fastsim.engine.reductions import Found, caution_for, new_thresholds
from fastsim.engine.rowset import Candidates, Rows
from fastsim.engine.threads import Threads
from fastsim.engine.vector_batch import empty_few, empty_lanes
from fastsim.kernels.best_first import Best, Vectors, finish_best, rescore_best_first, start_best
from fastsim.kernels.bounds import VectorStats
from fastsim.kernels.exact import COSINE, Floats
from fastsim.kernels.few_queries import fill_lanes
from fastsim.kernels.few_screen import Piece, screen_few
from fastsim.kernels.reads import ENDED_EARLY, FusedRead
from fastsim.kernels.screen import (
    NOT_SYMMETRIC,
    Block,
    Queries,
    read_and_screen_panels,
    working_space,
)
from fastsim.kernels.thresholds import SLOT_BITS, empty_heaps, no_hits, sift_hits
from fastsim.kernels.tiles import LANES
from fastsim_store.format.reader import StoreFile
from fastsim_store.format.rows import CheckedArray
from fastsim_store.support.resources import Resources

THREAD_BYTES = 15 * 2**18  # its buffers and its stack
_MOST_QUERIES = 32
_MOST_VALUES = 2**15  # of all the queries
_MOST_K = 256
_MOST_FOUND = 1024  # the scan reads more rows than this quicker, as it sorts them
_MOST_DIM = 2**13
_MOST_LEFT_OUT = 256
_LEAST_MEMORY = 16_000_000
_ROWS_PER_THREAD = 2**13  # fewer take less time than waking it
_LEVEL_CODES = 2**20  # in one level of a piece
_PIECE_CODES = 5 * 2**19
_MOST_ROWS = 8192
_WAITING_HITS = 2**13  # beside the room that a screen needs
_ROUNDS = 16  # of rescoring after the four-bit pass
_PROBES = 2
_PROBE_STEP = 2_654_435_761  # a prime, which spreads them over any table
_RESCORED_BYTES = 2**18


def suits(
    raw: StoreFile,
    queries: int,
    k: int,
    left_out: int,
    candidates: Candidates,
    resources: Resources,
) -> bool:
    few = 0 < queries <= _MOST_QUERIES and queries * raw.dim <= _MOST_VALUES
    short = 0 < k <= _MOST_K and queries * k <= _MOST_FOUND and left_out <= 24 * _MOST_LEFT_OUT
    roomy = resources.memory >= _LEAST_MEMORY and raw.dim <= _MOST_DIM
    if not (few and short and roomy) or resources.progress:
        return False
    planes = raw.screen is not None and len(raw.screen.highs) > 0
    return planes and can_fuse(raw, candidates) and has_integer_kernel(panels=queries > FEW)


def _check_chunks(chunks: list[tuple[CheckedArray, int]], stop: threading.Event | None) -> None:
    for array, chunk in chunks:
        if not (stop and stop.is_set()):
            array.check_chunk(chunk)


class _Worker:
    """One thread's buffers: for FEW queries at most, or for a batch of `lanes`."""

    def __init__(self, raw: StoreFile, lanes: Queries | None) -> None:
        assert raw.screen is not None
        most = min(_MOST_ROWS, _LEVEL_CODES // raw.screen.levels.widest, _PIECE_CODES // raw.dim)
        rows = piece_rows(raw) if lanes else most // 16 * 16
        self.buffers = CodeBuffers(raw, rows, by_level=not lanes)
        self._stats = piece_stats(self.buffers, rows, COSINE, raw.dim)
        self._room: Any = working_space(lanes) if lanes else few_piece(self._stats)
        self.hits = no_hits(_WAITING_HITS + FEW * _MOST_ROWS, _MOST_QUERIES)
        room = min(_MOST_ROWS, _RESCORED_BYTES // (4 * raw.dim))
        self.read_rows = np.empty(room, np.int64)
        self.read_values = np.empty((room, raw.dim), np.float32)
        self.kind = kind_of(raw.stored_vectors)
        # Narrow rows are kept as they were read, since it is those bytes that are checked.
        narrow = np.empty((room, raw.stored_vectors.row_bytes), np.uint8) if self.kind else None
        self.read_bytes = self.read_values.view(np.uint8) if narrow is None else narrow
        self.rescored = 0
        self.finished = True

    def stats_for(self, metric: int) -> VectorStats:
        if self._stats.metric != metric:
            self._stats = self._stats._replace(metric=metric)
        return self._stats

    def screen(self, read: FusedRead, best: Best, lanes: Queries | None) -> Callable[[int], int]:
        """Give the kernel that screens on from a position, with all its other arguments."""
        stats = self.stats_for(best.metric)
        if lanes is None:
            piece = Piece(stats, *self._room[1:])
            return functools.partial(screen_few, read, piece, best.few, best.thresholds, self.hits)
        block = Block(stats, read.planes, self.buffers.codes, NO_PRODUCTS, NOT_SYMMETRIC)
        given = read, block, lanes, self._room, best.thresholds, self.hits
        return functools.partial(read_and_screen_panels, *given)


class SmallSearch:
    """Runs small searches, one at a time. It keeps no reference to the store."""

    def __init__(self) -> None:
        self.workers: list[_Worker] = []
        self._made_for: object = None
        self._codes = NO_CODES
        self._lanes: Queries | None = None
        self._probes = itertools.count(step=_PROBE_STEP)

    def top_k(
        self,
        raw: StoreFile,
        vectors: Floats,
        left_out: Rows,
        k: int,
        metric: int,
        candidates: Candidates,
        resources: Resources,
        threads: Threads,
        counts: Counter[str],
        sure: bool = False,
    ) -> Found | None:
        """Find each query's best `k` rows, or give None if the codes do not thin the rows out.

        If an estimated threshold rose too far, it searches again on `sure` ones, which are bounds.
        """
        extent = candidates.rows.extent
        stored = raw.stored_vectors
        assert extent is not None
        most = min(resources.threads, resources.memory // 4 // THREAD_BYTES)
        count = min(most, 1 + len(extent) // _ROWS_PER_THREAD)
        best, lanes = self._room_for(raw, left_out.shape, k, metric)
        if sure:
            best = best._replace(thresholds=best.thresholds._replace(caution=1.0))
        while len(self.workers) < count:
            self.workers.append(_Worker(raw, lanes))
        workers = self.workers[:count]
        start_best(vectors, left_out, workers[0].stats_for(metric), best)
        if lanes:
            fill_lanes(best.few, self._codes, lanes)
        span = np.array([extent.start, extent.stop, extent.start, extent.stop, count], np.int64)
        # A row's nearest often lie close to it in the table, and raise the threshold at once.
        own = left_out.item(0) if left_out.size else -1
        lead = own - extent.start if own in extent else 0
        # Past this, rescoring row by row is slower than the scan's float path.
        limit = 2 * _WAITING_HITS + len(extent) // 16 // count
        stop = threading.Event() if count > 1 else None
        raw.expect_scattered_reads(resources.memory)
        if unchecked := raw.unchecked_for_screen(extent):
            shares = [unchecked[first::count] for first in range(count)]
            threads.run(lambda share: _check_chunks(share, stop), shares, stop)
        rounds = 1 if lanes else _ROUNDS
        asking = len(extent) > _ROWS_PER_THREAD and not is_cached(stored, self._some_of(extent))

        def work(worker: _Worker) -> None:
            read = worker.buffers.fused(span, candidates, metric)
            hits = worker.hits
            room = worker.kind, worker.read_rows, worker.read_bytes, worker.read_values
            rows = Vectors(read.descriptor, stored.run_offsets, stored.run_rows, *room)
            screen = worker.screen(read, best, lanes)
            worker.rescored = left = 0
            while left >= 0 and worker.rescored <= limit and not (stop and stop.is_set()):
                if (left := screen(left if lanes else lead)) == ENDED_EARLY:
                    raise raw.file.damaged("it ends early")
                if left >= 0 or asking:
                    sift_hits(best.thresholds, hits, 0, 0)
                    if left >= 0 and hits.filled[0] <= _WAITING_HITS:
                        continue
                    request_if_uncached(stored, hits.pairs[: hits.filled[0]] >> SLOT_BITS)
                while hits.filled[0]:
                    if (done := rescore_best_first(vectors, best, hits, rows, rounds)) < 0:
                        raise raw.file.damaged("it ends early")
                    stored.check_rows(rows.rows[:done], rows.as_read[:done])
                    worker.rescored += done
            worker.finished = left < 0

        threads.run(work, workers, stop)
        counts["codes"] += len(extent) * len(vectors)
        counts["rescored"] += sum(worker.rescored for worker in workers)
        found = np.empty((len(vectors), k), np.int64), np.empty((len(vectors), k))
        if not all(worker.finished for worker in workers):
            return None
        if finish_best(best, *found):
            return found
        asked = raw, vectors, left_out, k, metric, candidates
        return None if sure else self.top_k(*asked, resources, threads, counts, sure=True)

    def _some_of(self, extent: range) -> list[int]:
        """Other rows for each search, since asking whether a row is cached brings it in."""
        return [extent[next(self._probes) % len(extent)] for _ in range(_PROBES)]

    def _room_for(
        self, raw: StoreFile, shape: tuple[int, ...], k: int, metric: int
    ) -> tuple[Best, Queries | None]:
        """Make room for queries whose left-out rows have this shape, unless the last one serves."""
        if self._made_for != (shape, k, metric):
            count = shape[0]
            given = np.empty(count), np.empty(shape, np.int64), k, caution_for(raw, count)
            few = empty_few(raw, count, 0, in_panels=count > FEW)
            self._best = Best(metric, few, new_thresholds(*given), empty_heaps(count, k))
            self._codes, lanes = empty_lanes(raw, count) if count > FEW else (NO_CODES, None)
            if _groups(lanes) != _groups(self._lanes):
                self.workers.clear()
            self._lanes = lanes
            self._made_for = shape, k, metric
        return self._best, self._lanes


def _groups(lanes: Queries | None) -> int:
    return len(lanes.lines.wanted) // LANES if lanes else 0


class KeptState:
    """The threads and buffers that stay with an open store between searches.

    A search takes it from the store and puts it back, so no two searches share one.
    """

    def __init__(self) -> None:
        self.threads = Threads()
        self.small = SmallSearch()
        self._process = os.getpid()

    @classmethod
    @contextmanager
    def taken(cls, raw: StoreFile) -> Iterator["KeptState"]:
        """Lend the store's own, or a new one.

        After an error nothing is kept, and no thread is left.
        """
        kept: KeptState | None = raw.kept.pop(cls, None)
        kept = kept if kept and kept._process == os.getpid() else cls()
        try:
            yield kept
            raw.check_unchanged()
        except BaseException:
            kept.close()
            raise
        if raw.kept.setdefault(cls, kept) is not kept:
            kept.close()

    def close(self) -> None:
        if self._process == os.getpid():
            self.threads.close()
