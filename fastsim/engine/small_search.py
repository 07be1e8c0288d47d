"""The best k for a few queries, in buffers that stay with the open store.

It runs the scan's own screen, thresholds and exact scores, but spends microseconds in Python where
the scan spends a millisecond. Whatever does not suit it, it leaves to the scan.
"""

import itertools
import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from fastsim.engine.blocks import FEW, CodeBuffers, few_piece
from fastsim.engine.gather import is_cached, kind_of, request_if_uncached
from fastsim.engine.reductions import Found, caution_for, new_thresholds
from fastsim.engine.rowset import Candidates, Rows
from fastsim.engine.threads import Threads
from fastsim.engine.vector_batch import empty_few
from fastsim.kernels.best_first import Best, Vectors, finish_best, rescore_best_first, start_best
from fastsim.kernels.exact import Floats
from fastsim.kernels.few_screen import screen_few
from fastsim.kernels.reads import ENDED_EARLY
from fastsim.kernels.thresholds import SLOT_BITS, empty_heaps, no_hits, sift_hits
from fastsim_store.format.reader import StoreFile
from fastsim_store.format.rows import CheckedArray
from fastsim_store.support.resources import Resources

THREAD_BYTES = 5 * 2**19  # its buffers and its stack
_MOST_K = 256
_MOST_DIM = 2**13
_MOST_LEFT_OUT = 256
_LEAST_MEMORY = 16_000_000
_ROWS_PER_THREAD = 2**13  # fewer take less time than waking it
_LEVEL_CODES = 2**20  # in one level of a piece
_PIECE_CODES = 5 * 2**19
_MOST_ROWS = 8192
_HITS = 2**13 + FEW * _MOST_ROWS
_PROBES = 2
_PROBE_STEP = 2_654_435_761  # a prime, which spreads them over any table
_RESCORED_BYTES = 2**18


def suits(raw: StoreFile, queries: int, k: int, left_out: int, resources: Resources) -> bool:
    small = 0 < queries <= FEW and 0 < k <= _MOST_K and left_out <= 24 * _MOST_LEFT_OUT
    roomy = resources.memory >= _LEAST_MEMORY and raw.dim <= _MOST_DIM
    return small and roomy and not resources.progress


def _check_chunks(chunks: list[tuple[CheckedArray, int]], stop: threading.Event | None) -> None:
    for array, chunk in chunks:
        if not (stop and stop.is_set()):
            array.check_chunk(chunk)


class _Worker:
    def __init__(self, raw: StoreFile) -> None:
        assert raw.screen is not None
        widest = max(stop - start for start, stop in raw.screen.levels.spans)
        self.rows = min(_MOST_ROWS, _LEVEL_CODES // widest, _PIECE_CODES // raw.dim) // 16 * 16
        self.buffers = CodeBuffers(raw, self.rows, by_level=True)
        self.hits = no_hits(_HITS, FEW)
        self.pieces = [few_piece(self.buffers, self.rows, metric, raw.dim) for metric in range(4)]
        room = min(_MOST_ROWS, _RESCORED_BYTES // (4 * raw.dim))
        self.read_rows = np.empty(room, np.int64)
        self.read_values = np.empty((room, raw.dim), np.float32)
        self.kind = kind_of(raw.stored_vectors)
        # Narrow rows are kept as they were read, since it is those bytes that are checked.
        narrow = np.empty((room, raw.stored_vectors.row_bytes), np.uint8) if self.kind else None
        self.read_bytes = self.read_values.view(np.uint8) if narrow is None else narrow
        self.rescored = 0


class SmallSearch:
    """Runs searches for a few queries, one at a time. It keeps no reference to the store."""

    def __init__(self) -> None:
        self.workers: list[_Worker] = []
        self._shape: object = None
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
    ) -> Found | None:
        """Find each query's best `k` rows.

        Gives None if the codes do not thin the rows out, or an estimated threshold rose too far.
        """
        extent = candidates.rows.extent
        stored = raw.stored_vectors
        assert extent is not None
        most = min(resources.threads, resources.memory // 4 // THREAD_BYTES)
        count = min(most, 1 + len(extent) // _ROWS_PER_THREAD)
        while len(self.workers) < count:
            self.workers.append(_Worker(raw))
        workers = self.workers[:count]
        best = self._best_for(raw, left_out, k, metric)
        start_best(vectors, left_out, workers[0].pieces[metric].stats, best)
        span = np.array((extent.start, extent.stop) * 2, np.int64)
        # A row's nearest often lie close to it in the table, and raise the threshold at once.
        own = left_out.item(0) if left_out.size else -1
        lead = own - extent.start if own in extent else 0
        # Past this, rescoring row by row is slower than the scan's float path.
        limit = 2 * _HITS + len(extent) // 16 // count
        stop = threading.Event() if count > 1 else None
        raw.expect_scattered_reads(resources.memory)
        if unchecked := raw.unchecked_for_screen(extent):
            shares = [unchecked[first::count] for first in range(count)]
            threads.run(lambda share: _check_chunks(share, stop), shares, stop)
        asking = len(extent) > _ROWS_PER_THREAD and not is_cached(stored, self._some_of(extent))

        def work(worker: _Worker) -> None:
            read = worker.buffers.fused(span, candidates, metric)
            hits = worker.hits
            room = worker.kind, worker.read_rows, worker.read_bytes, worker.read_values
            rows = Vectors(read.descriptor, stored.run_offsets, stored.run_rows, *room)
            worker.rescored = left = 0
            while left >= 0 and worker.rescored <= limit and not (stop and stop.is_set()):
                left = screen_few(
                    read, worker.pieces[metric], best.few, best.thresholds, hits, lead
                )
                if left == ENDED_EARLY:
                    raise raw.file.damaged("it ends early")
                if left >= 0 or asking:
                    sift_hits(best.thresholds, hits, 0, 0)
                    if left >= 0 and hits.filled[0] <= _HITS - FEW * _MOST_ROWS:
                        continue
                    request_if_uncached(stored, hits.pairs[: hits.filled[0]] >> SLOT_BITS)
                while hits.filled[0]:
                    if (done := rescore_best_first(vectors, best, hits, rows)) < 0:
                        raise raw.file.damaged("it ends early")
                    stored.check_rows(rows.rows[:done], rows.as_read[:done])
                    worker.rescored += done

        threads.run(work, workers, stop)
        counts["codes"] += len(extent) * len(vectors)
        counts["rescored"] += sum(worker.rescored for worker in workers)
        found = np.empty((len(vectors), k), np.int64), np.empty((len(vectors), k))
        return found if span[0] >= span[1] and finish_best(best, *found) else None

    def _some_of(self, extent: range) -> list[int]:
        """Other rows for each search, since asking whether a row is cached brings it in."""
        return [extent[next(self._probes) % len(extent)] for _ in range(_PROBES)]

    def _best_for(self, raw: StoreFile, left_out: Rows, k: int, metric: int) -> Best:
        if self._shape != (shape := (left_out.shape, k, metric)):
            count = len(left_out)
            thresholds = new_thresholds(
                np.empty(count), left_out.copy(), k, caution_for(raw, count)
            )
            self._best = Best(metric, empty_few(raw, count, 0), thresholds, empty_heaps(count, k))
            self._shape = shape
        return self._best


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
