"""The way into the engine: each kind of question, as a plan, a query batch and a reduction."""

import functools
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from fastsim.engine import small_search
from fastsim.engine.analogy_batch import (
    THREAD_WORD_BYTES,
    AnalogyBatch,
    Rule,
    question_batches,
)
from fastsim.engine.blocks import surplus_copies
from fastsim.engine.close_pairs import PAIR_BYTES, Pairs, close_pairs, duplicate_rows
from fastsim.engine.gather import gather
from fastsim.engine.machine import has_integer_kernel
from fastsim.engine.metrics import metric_number, score_pairs, turned
from fastsim.engine.plan import Plan, lean_bytes, make_plan, most_threads, vector_bytes
from fastsim.engine.queries import (
    LeaveOut,
    QuerySource,
    left_out_bytes,
    left_out_matrix,
    tight_groups,
)
from fastsim.engine.reductions import (
    AllScores,
    Found,
    Radius,
    RankCount,
    nothing_found,
    top_k_bytes,
    top_k_of_batch,
)
from fastsim.engine.rowset import Candidates, Rows, RowSet
from fastsim.engine.scan import QueryBatch, Scan
from fastsim.engine.small_search import KeptState
from fastsim.engine.twins import top_k_of_twins
from fastsim.engine.vector_batch import (
    LeanBatch,
    NeedsVectorsError,
    Score,
    UnboundedBatch,
    VectorBatch,
)
from fastsim.engine.window import Window
from fastsim.kernels.analogies import ADD
from fastsim.kernels.bounds import Singles
from fastsim.kernels.exact import Doubles, Floats
from fastsim_store.store import Store
from fastsim_store.support.resources import Advance, Resources, planned_with, require_memory
from fastsim_store.support.threads import slices, spans

_MOST_QUESTIONS = 2**15
_QUESTION_BYTES = 200
_AMPLE_HITS = 12  # for each that is wanted
_LEAST_LEAN = 64
_LEAN_BELOW = 2048  # queries in a batch, from which its products far outweigh its reading
_MOST_PAIRS_HELD = 2**21


class Searcher:
    """Owns the plan, buffers and threads of any number of searches of one store.

    Each search has a progress bar, unless `advance` adds its queries to one of the caller's.
    """

    def __init__(self, store: Store, resources: Resources, advance: Advance | None = None) -> None:
        self.store = store
        self.resources = resources
        self._raw = store.raw
        self._advance = advance
        self.counts = Counter[str]()  # as `Scan.counts`, over all its searches

    def top_k(
        self, queries: QuerySource, k: int, metric: str, candidates: Candidates, twins: bool = False
    ) -> Found:
        """Find each query's best rows: `k` or all the candidates, padded with -1 and NaN.

        With `twins`, as many lines again follow, which the same scan finds without the candidates'
        penalties. Euclidean distance cannot have twins.
        """
        number = metric_number(metric)
        count = len(queries)
        k = min(k, len(candidates.rows))
        left_out_size = left_out_bytes(queries.leave_out)
        size = count, k, left_out_size
        small = not twins and small_search.suits(self._raw, *size, candidates, self.resources)
        if small and (found := self._small_top_k(queries, k, number, candidates)):
            if self._advance:
                self._advance(count)
            return found
        query_bytes = self._query_bytes(queries) + top_k_bytes(k)
        candidates = self._without_surplus(candidates, k + left_out_size // 8)
        lists = 2 if twins else 1
        rows, scores = nothing_found(lists * count, k)
        done = (
            0
            if twins
            else self._lean_top_k(queries, number, candidates, query_bytes, (rows, scores))
        )
        if done and done == count:
            return rows, scores
        needs = lists * count - done, candidates, query_bytes
        # A larger buffer would be given huge pages, and so take memory that it does not use.
        with self._scan("Searching", *needs, ample_hits=_AMPLE_HITS * (k + 5)) as scan:
            for start, stop in spans(count - done, max(1, scan.plan.batch // lists)):
                part = slice(done + start, done + stop)
                vectors = queries.vectors(part)
                left_out = left_out_matrix(queries.leave_out, part)
                for group in tight_groups(vectors) if k else []:
                    some = vectors if len(group) == len(vectors) else vectors[group]
                    if twins:
                        each = top_k_of_twins(scan, some, number, left_out[group], k)
                    else:
                        batch_for = functools.partial(self._batch_of, some, number)
                        each = [top_k_of_batch(scan, batch_for, left_out[group], k)]
                    for place, found in enumerate(each):
                        lines = place * count + part.start + group
                        rows[lines], scores[lines] = found
        return rows, scores

    def neighbour_lists(
        self, queries: RowSet, k: int, metric: str, among: RowSet, span: range | None = None
    ) -> Iterator[tuple[Rows, Rows, Doubles]]:
        """Stream some of the store's own rows, each with a line of `k` neighbours and scores.

        `span` picks queries by position. It takes half the work if `queries is among`.
        """
        span = range(len(queries)) if span is None else span
        kept = max(1, min(k, len(among)))
        # The batch being searched, and the one that the caller still holds.
        query_bytes = vector_bytes(self._raw.dim) + 40 * k
        waiting = top_k_bytes(kept)
        if queries is not among:
            query_bytes = query_bytes + waiting
            waiting = 0
        needs = {"waiting_bytes": waiting, "waiting_hits": 3 * kept + 30}
        candidates = self._without_surplus(Candidates(among), k + 1)
        with self._scan("Linking", len(span), candidates, query_bytes, **needs) as scan:
            for part in slices(len(span), scan.plan.window):
                window = Window(scan, queries, span[part], kept, metric_number(metric))
                for slots in window.batches():
                    rows, scores = nothing_found(len(slots), k)
                    rows[:, :kept], scores[:, :kept] = window.search(slots)
                    yield window.rows[slots.start : slots.stop].copy(), rows, scores
                del window

    def analogies(
        self,
        words: QuerySource,
        trios: Rows,
        k: int,
        rule: Rule,
        candidates: Candidates,
        leave_out: LeaveOut = None,
        on_unanswerable: Callable[[int], None] = lambda question: None,
    ) -> Found:
        """Find the best `k` answers to each question.

        `trios` holds places among `words`, whose vectors are float32.
        """
        k = min(k, len(candidates.rows))
        count = len(trios)
        dim = self._raw.dim
        # A word's share also covers the targets that `batch_for` may search for instead.
        threads = min(self.resources.threads, most_threads(self.resources.memory))
        word_bytes = 3 * vector_bytes(dim) + threads * THREAD_WORD_BYTES
        needs = {"word_bytes": word_bytes, "largest_batch": _MOST_QUESTIONS}
        query_bytes = _QUESTION_BYTES + top_k_bytes(k) + left_out_bytes(leave_out)
        candidates = self._without_surplus(candidates, k + left_out_bytes(leave_out) // 8)

        def batch_for(part: slice, some: Any) -> QueryBatch:
            batch = AnalogyBatch(self._raw, words, trios[part][some], rule)
            if not batch.answerable.all():
                on_unanswerable(part.start + int(batch.answerable.argmin()))
            elif rule.form == ADD and len(batch.slots) < 1.5 * batch.width:
                # Factoring pays only when questions share their words.
                return VectorBatch(self._raw, batch.targets(0, len(batch.slots)), rule.metric)
            return batch

        rows, scores = nothing_found(count, k)
        with self._scan("Solving", count, candidates, query_bytes, **needs) as scan:
            for part in question_batches(trios, scan.plan.batch, scan.plan.words) if k else []:
                found = functools.partial(batch_for, part), left_out_matrix(leave_out, part), k
                rows[part], scores[part] = top_k_of_batch(scan, *found)
        return rows, scores

    def ranks(
        self, queries: QuerySource, targets: QuerySource, ties: Rows, metric: str, among: RowSet
    ) -> Rows:
        """Each target's place, from 1, in its query's list. It ties as the row in `ties` would."""
        number = metric_number(metric)
        count = len(queries)
        found = np.empty(len(queries), np.int64)

        def sort_keys(a: Floats, b: Floats) -> Doubles:
            return turned(score_pairs(a, b, metric), number)

        with self._scan("Ranking", count, Candidates(among), self._query_bytes(queries)) as scan:
            for part in slices(count, scan.plan.batch):
                vectors = queries.vectors(part)
                better = RankCount(sort_keys(vectors, targets.vectors(part)), ties[part], number)
                surely = scan.run(VectorBatch(self._raw, vectors, number), better)
                found[part] = 1 + surely + better.counts
                # The scan counts rows without looking at them, so it cannot leave any out.
                left_out = np.sort(left_out_matrix(queries.leave_out, part))
                left_out[:, 1:][np.diff(left_out) == 0] = -1
                for rows in left_out.T:
                    slots = np.flatnonzero(among.contains(rows))
                    slots = slots[gather(self._raw.repeats, rows[slots])[:, 0] == 0]
                    keys = sort_keys(vectors[slots], gather(self._raw.vectors, rows[slots]))
                    found[part][slots] -= better.precede(slots, rows[slots], keys)
        return found

    def in_radius(
        self, queries: QuerySource, low: float, high: float, metric: str, candidates: Candidates
    ) -> tuple[Rows, Rows, Doubles]:
        """The queries' places, rows and scores of all pairs whose sort key is in [low, high]."""
        number = metric_number(metric)
        count = len(queries)
        pieces = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
        with self._scan("Searching", count, candidates, self._query_bytes(queries)) as scan:
            for part in slices(count, scan.plan.batch):
                radius = Radius(low, high, number, left_out_matrix(queries.leave_out, part))
                scan.run(VectorBatch(self._raw, queries.vectors(part), number), radius)
                slots, rows, keys = radius.finish()
                pieces.append((slots + part.start, rows, turned(keys, number)))
        places, rows, scores = map(np.concatenate, zip(*pieces, strict=True))
        return places, rows, scores

    def pairs(
        self, queries: QuerySource | None, low: float, metric: str
    ) -> Generator[Pairs, None, None]:
        """Stream the pairs of a query and any row whose sort key is `low` or more, in their order.

        Without queries, they are the pairs of the store's own rows, each once. A fifth of the
        budget is left to the caller.
        """
        asked = QuerySource.of_store(self.store) if queries is None else queries
        every_row = Candidates(RowSet.first(self._raw.rows), repeats=True)
        with self._pairing("Pairing", asked, every_row) as (scan, room):
            yield from close_pairs(scan, asked, queries is None, low, metric_number(metric), room)

    def duplicates(self, low: float, metric: str) -> Generator[Pairs, None, None]:
        """Stream the rows that reach `low` with an earlier, kept row; that row; and the score."""
        size = -(-self._raw.rows // 8)
        with planned_with(lambda: next(self.pairs(None, low, metric))):
            require_memory(self.resources.memory, 4 * size, "a bit for each row")
        dropped = np.zeros(size, np.uint8)
        kept = Candidates(RowSet.first(self._raw.rows), repeats=True, surplus=dropped)
        with self._pairing("Comparing", QuerySource.of_store(self.store), kept) as (scan, room):
            yield from duplicate_rows(scan, low, metric_number(metric), room)

    def top_k_by(self, score: Score, k: int, candidates: Candidates, leave_out: list[int]) -> Found:
        """Find the best `k` rows for one query under any score. Every row is read in full."""
        k = min(k, len(candidates.rows))
        left_out = left_out_matrix([leave_out], slice(0, 1))
        with self._scan("Searching", 1, candidates, top_k_bytes(k)) as scan:
            return top_k_of_batch(scan, lambda some: UnboundedBatch(score), left_out, k)

    def all_scores(self, score: Score, size: int) -> Singles:
        """Score one query with each of the first `size` rows, repeats of a word among them."""
        with self._scan("Scoring", 1, Candidates(RowSet.first(size), repeats=True), 0) as scan:
            scan.run(UnboundedBatch(score), kept := AllScores(size))
        return kept.scores

    def _small_top_k(
        self, queries: QuerySource, k: int, metric: int, candidates: Candidates
    ) -> Found | None:
        raw = self._raw
        everything = slice(0, len(queries))
        asked = queries.vectors(everything), left_out_matrix(queries.leave_out, everything), k
        with KeptState.taken(raw) as kept:
            allowed = self.resources, kept.threads, self.counts
            return kept.small.top_k(raw, *asked, metric, candidates, *allowed)

    def _lean_top_k(
        self,
        queries: QuerySource,
        metric: int,
        candidates: Candidates,
        usual_bytes: int,
        out: Found,
    ) -> int:
        """Fill in leading lines by lean batches, if those spare passes. Returns how many it did."""
        raw = self._raw
        (count, k) = out[0].shape
        if (
            count < _LEAST_LEAN
            or not k
            or queries.built
            or not (raw.screen and has_integer_kernel())
        ):
            return 0
        usual = self._plan(count, candidates, usual_bytes).batch
        query_bytes = lean_bytes(raw.dim, len(raw.screen.levels.spans), k)
        needs = count, candidates, query_bytes + left_out_bytes(queries.leave_out)
        if usual >= _LEAN_BELOW or self._plan(*needs, lean_hits=2 * k).batch < 1.5 * usual:
            return 0
        done = 0
        with suppress(NeedsVectorsError), self._scan("Searching", *needs, lean_hits=2 * k) as scan:
            for part in slices(count, scan.plan.batch):
                places = np.arange(part.start, part.stop)
                batch_for = functools.partial(self._lean_batch_of, queries, places, metric)
                lines = out[0][part], out[1][part]
                left_out = left_out_matrix(queries.leave_out, part)
                lines[0][:], lines[1][:] = top_k_of_batch(scan, batch_for, left_out, k, lines)
                done = part.stop
        return done

    def _lean_batch_of(
        self, queries: QuerySource, places: Rows, metric: int, some: Any
    ) -> QueryBatch:
        return LeanBatch(self._raw, queries.at(places[some]), metric)

    def _without_surplus(self, candidates: Candidates, enough: int) -> Candidates:
        affordable = self._raw.rows // 8 <= self.resources.memory // 16
        if candidates.penalties is not None or not affordable:
            return candidates
        return replace(candidates, surplus=surplus_copies(self._raw, candidates, enough))

    def _batch_of(self, vectors: Floats, metric: int, some: Any) -> QueryBatch:
        return VectorBatch(self._raw, vectors[some], metric)

    def _query_bytes(self, queries: QuerySource) -> int:
        return vector_bytes(self._raw.dim) + 4 * self._raw.dim + left_out_bytes(queries.leave_out)

    @contextmanager
    def _pairing(
        self, label: str, queries: QuerySource, candidates: Candidates
    ) -> Iterator[tuple[Scan, int]]:
        """Yield a scan, and how many pairs there is room for beside it."""
        memory = self.resources.memory
        room = min(_MOST_PAIRS_HELD, memory // 5 // PAIR_BYTES)
        held = room * PAIR_BYTES + memory // 5
        needs = len(queries), candidates, self._query_bytes(queries)
        with self._scan(label, *needs, held=held) as scan:
            yield scan, room

    def _plan(self, count: int, candidates: Candidates, query_bytes: int, **needs: int) -> Plan:
        self._raw.check_unchanged()
        self._raw.fit_cache(self.resources.memory)
        self._raw.expect_scattered_reads(self.resources.memory)
        surplus = 0 if candidates.surplus is None else candidates.surplus.nbytes
        needs["held"] = needs.get("held", 0) + self._raw.cache_bytes + surplus
        needs["rotation"] = self._raw.screen.levels.rotation_bytes if self._raw.screen else 0
        return make_plan(self.resources, self._raw.dim, count, query_bytes, **needs)

    @contextmanager
    def _scan(
        self, label: str, count: int, candidates: Candidates, query_bytes: int, **needs: int
    ) -> Iterator[Scan]:
        plan = self._plan(count, candidates, query_bytes, **needs)
        bar = self.resources.progress_bar(label, count, "queries")
        progress = bar if self._advance is None else nullcontext(self._advance)
        with KeptState.taken(self._raw) as kept, progress as advance:
            kept.small.workers.clear()  # the plan has spent the whole budget
            yield (scan := Scan(self._raw, candidates, plan, kept.threads, advance))
        self.counts += scan.counts()
