"""A batch of vectors, prepared for the screen on codes, the float path and exact scoring."""

import functools
import math
import threading
from _thread import LockType
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim.engine.blocks import (
    ALREADY_READ,
    NO_PENALTIES,
    NO_PRODUCTS,
    CodeBuffers,
    Loaded,
    centred_stats,
    coded_stats,
    stats_room,
)
from fastsim.engine.metrics import moments_of
from fastsim.engine.queries import QuerySource
from fastsim.engine.rowset import Rows
from fastsim.engine.threads import multiply
from fastsim.kernels import tiles
from fastsim.kernels.bounds import Singles, Terms, VectorStats
from fastsim.kernels.exact import (
    CORRELATION,
    COSINE,
    DOT,
    Doubles,
    Floats,
    Integers,
    fill_sort_keys,
)
from fastsim.kernels.few_queries import FewQueries, encode_few
from fastsim.kernels.few_screen import screen_few
from fastsim.kernels.instructions import CHOSEN
from fastsim.kernels.planes import joined
from fastsim.kernels.reads import CAN_READ, ENDED_EARLY
from fastsim.kernels.screen import (
    Block,
    Queries,
    empty_lines,
    lines_of,
    read_and_screen_panels,
    screen_panels,
    working_space,
)
from fastsim.kernels.thresholds import SLOT_BITS, Hits, Thresholds
from fastsim_store.format import codes
from fastsim_store.format.reader import StoreFile
from fastsim_store.support.threads import slices

_VALUES_AT_ONCE = 2**16

# Reaches are tightest where the balance is the geometric mean of both sides' residual over length.
_BALANCE = 0.012
_FINE_BALANCE = 0.012 if CHOSEN.narrow else 0.009
_RESCORED_AT_ONCE = 2**16  # values of queries that are read again

Score = Callable[[Singles], Doubles]  # higher is better, and NaN is no score


def empty_few(raw: StoreFile, count: int, first_slot: int, in_panels: bool = False) -> FewQueries:
    """Make room for a few queries, for `encode_few` to fill."""
    assert raw.screen is not None
    levels, centre, mirrors, axes = raw.screen.frame
    segments = np.array(levels.segments, np.int64)
    shape = count, len(segments)
    signed = np.zeros((*shape, 2, levels.widest // 2 + tiles.OVERREAD), np.int8)
    terms = np.empty((len(Terms._fields), count))
    own = np.empty((count, 2)), signed, np.empty((*shape, 4)), terms, segments, levels.drift
    of_frame = centre, mirrors, axes, codes.MIXER
    narrow = in_panels and CHOSEN.narrow
    return FewQueries(first_slot, *own, *of_frame, np.empty((2, raw.dim)), narrow)


def empty_lanes(raw: StoreFile, count: int) -> tuple[NDArray[np.uint8], Queries]:
    """Make room for some queries, for `fill_lanes` to fill."""
    assert raw.screen is not None
    segments = raw.screen.levels.segments
    lines = empty_lines(len(segments), padded(count, tiles.LANES))
    packed = tiles.Packed(*tiles.empty_panels(count, segments), lines.steps)
    places = np.arange(count, dtype=np.int32)
    room = np.zeros((padded(count, tiles.PANEL), codes.code_width(raw.dim)), np.uint8)
    return room, Queries(0, False, places, np.empty(0, np.int64), lines, _FINE_BALANCE, packed)


def padded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


class OwnRows(NamedTuple):
    """Where queries lie in the store that is searched, and which are no candidates."""

    rows: Rows  # ascending
    excluded: NDArray[np.uint8]

    @classmethod
    def span(cls, start: int, stop: int) -> "OwnRows":
        return cls(np.arange(start, stop), np.zeros(stop - start, np.uint8))


class _Packing(NamedTuple):
    stats: VectorStats
    levels: Integers
    panels: NDArray[np.int16]
    parts: list[tuple[LockType, list[slice]]]  # each list is emptied once its part is packed


class QueryForms:
    """A batch's queries as codes, and centred."""

    def __init__(
        self,
        raw: StoreFile,
        queries: QuerySource,
        metric: int,
        own: OwnRows | None = None,
        roomy: bool = False,
    ) -> None:
        self._raw = raw
        self._queries = queries
        self._metric = metric
        count = len(queries)
        self._own = own or OwnRows(np.empty(0, np.int64), np.zeros(count, np.uint8))
        # Turning a row onto its axes again would take longer than its finer codes save.
        self.stored = bool(own and raw.screen and raw.screen.scales and metric != CORRELATION)
        # Larger parts are quicker, and fit in the room that the float path has not yet taken.
        usual = max(1, _VALUES_AT_ONCE // raw.dim)
        self._at_once = min(max(usual, count // 4), 4 * usual) if roomy else usual
        self._lock = threading.Lock()
        self._packing: _Packing | None = None
        self._centred: tuple[VectorStats, Singles, Doubles] | None = None

    def coded(self) -> tuple[VectorStats, NDArray[np.uint8]]:
        """Code the queries as rows are, for the side of a tile that is not packed."""
        assert self._raw.screen is not None
        stats = self._empty_stats(len(self._raw.screen.levels.spans))
        return stats, self._encode(slice(0, len(self._queries)), codes.CODE_LIMIT, stats)

    def pack(self) -> None:
        """Code the queries into panels. Threads that call it at once share the work."""
        assert self._raw.screen is not None
        count = len(self._queries)
        with self._lock:
            if self._packing is None:
                segments = self._raw.screen.levels.segments
                step = max(1, self._at_once // tiles.PANEL) * tiles.PANEL
                parts = [(threading.Lock(), [part]) for part in slices(count, step)]
                room = self._empty_stats(len(segments)), *tiles.empty_panels(count, segments)
                self._packing = _Packing(*room, parts)
            (stats, levels, panels, parts) = self._packing
        for waiting in False, True:
            for lock, left in parts:
                if lock.acquire(blocking=waiting):
                    try:
                        for part in left:
                            coded = self._for_panels(part, stats)
                            some = panels[part.start // tiles.PANEL :]
                            tiles.pack_panels(coded, part.stop - part.start, levels, some)
                        left.clear()
                    finally:
                        lock.release()

    def packed(self) -> tuple[VectorStats, Integers, NDArray[np.int16]]:
        """What `pack` made: the queries' stats, their levels and their panels."""
        assert self._packing is not None
        return self._packing[:3]

    def centred(self) -> tuple[VectorStats, Singles, Doubles]:
        """The queries less their mean direction, which keeps products small, and that centre.

        They are made once, when first needed.
        """
        with self._lock:
            self._centred = self._centred or self._centre()
        return self._centred

    def _centre(self) -> tuple[VectorStats, Singles, Doubles]:
        stats = self._empty_stats(1)
        count = len(self._queries)
        centre = np.zeros(self._raw.dim)
        for _, vectors in self._parts(slice(0, count)):
            norms = codes.measure_norms(vectors)[:, :1]
            centre += (vectors / np.where(norms > 0, norms, 1)).sum(axis=0) / count
        centred = np.zeros((padded(count, tiles.PANEL), self._raw.dim), np.float32)
        for part, vectors in self._parts(slice(0, count)):
            piece = stats._replace(quantisation=stats.quantisation[part], norms=stats.norms[part])
            piece = centred_stats(vectors, centre, piece, centred[part], blas=True)
        return stats._replace(length_error=piece.length_error), centred, centre

    def _for_panels(self, some: slice, stats: VectorStats) -> NDArray[np.uint8]:
        """Give some queries' codes, which may use all eight bits, and fill in their stats."""
        if not self.stored:
            return self._encode(some, codes.FINE_LIMIT, stats)
        rows = self._own.rows[some]
        buffers = CodeBuffers(self._raw, padded(len(rows), tiles.PANEL))
        buffers.gather(rows)
        stats.quantisation[some] = buffers.quantisation[: len(rows)]
        stats.scales[:, some] = buffers.scales[:, : len(rows)]
        stats.norms[some] = buffers.norms[: len(rows)]
        return joined(buffers.planes, len(rows), buffers.codes.shape[1])

    def _encode(self, some: slice, limit: int, stats: VectorStats) -> NDArray[np.uint8]:
        assert self._raw.screen is not None
        shape = padded(some.stop - some.start, tiles.ROW_MULTIPLE), codes.code_width(self._raw.dim)
        stored = np.full(shape, codes.CODE_OFFSET, np.uint8)
        for part, vectors in self._parts(some):
            stats.norms[part] = norms = codes.measure_norms(vectors)
            encoded = codes.encode_rows(
                vectors, norms, self._raw.screen.frame, limit, CHOSEN.narrow
            )
            stored[part.start - some.start :][: len(vectors)] = encoded.codes
            stats.quantisation[part] = encoded.quantisation
            stats.scales[:, part] = encoded.scales
        return stored

    def _parts(self, some: slice) -> Iterator[tuple[slice, Floats]]:
        for start in range(some.start, some.stop, self._at_once):
            part = slice(start, min(start + self._at_once, some.stop))
            vectors = self._queries.vectors(part)
            if self._metric == CORRELATION:
                # Twice, since the first mean is rounded and may dwarf what is left.
                vectors = vectors - vectors.mean(axis=1, keepdims=True, dtype=np.float64)
                vectors -= vectors.mean(axis=1, keepdims=True)
            yield part, vectors

    def _empty_stats(self, levels: int) -> VectorStats:
        room = stats_room(len(self._queries), levels)
        (rows, excluded) = self._own
        return coded_stats(*room, NO_PENALTIES, excluded, rows, self._metric, self._raw.dim)


class VectorScorer:
    def __init__(self, vectors: Floats, metric: int, first_slot: int = 0) -> None:
        self.vectors = vectors
        self.metric = metric
        self.moments = moments_of(vectors, metric)
        self.slots = range(first_slot, first_slot + len(vectors))
        self.penalised = len(vectors)

    def sort_keys(self, vectors: Singles, places: Integers, queries: Integers) -> Doubles:
        keys = np.empty(len(places))
        fill_sort_keys(vectors, places, self.vectors, self.moments, queries, self.metric, keys)
        return keys

    def scorers(self) -> Iterable["VectorScorer"]:
        return [self]


class VectorBatch(VectorScorer):
    """Queries that are scored against each row under a metric."""

    bounded = True
    fuses = True
    roomy = True  # whether each query has room for the float path

    def __init__(
        self,
        raw: StoreFile,
        vectors: Floats,
        metric: int,
        first_slot: int = 0,
        own: OwnRows | None = None,
    ) -> None:
        super().__init__(vectors, metric, first_slot)
        self.answerable = self.moments[:, 1] > 0
        self._start(raw, QuerySource(self.slots, vectors.__getitem__), own)

    def _start(self, raw: StoreFile, queries: QuerySource, own: OwnRows | None) -> None:
        self.width = len(queries)
        self._forms = QueryForms(raw, queries, self.metric, own, self.roomy)
        self._raw = raw
        self._lock = threading.Lock()
        self._threads = threading.local()
        self._queries: dict[bool, Queries] = {}  # by whether they are coded
        self._few: FewQueries | None = None

    def zeros(self) -> Rows:
        """The queries that are all zeros."""
        return np.flatnonzero(~self.vectors.any(axis=1))

    def float_centre(self) -> Doubles:
        return self._forms.centred()[2]

    def screen(
        self, loaded: Loaded, row_slot: int, thresholds: Thresholds, hits: Hits
    ) -> Iterator[None]:
        screen: Callable[..., int]
        if loaded.piece and loaded.read:
            screen = functools.partial(screen_few, loaded.read, loaded.piece, self._as_few(loaded))
        else:
            queries = self._as_lanes(len(loaded.codes) > 0, thresholds)
            if getattr(self._threads, "queries", None) is not queries:
                self._threads.queries = queries
                self._threads.work = working_space(queries)
            products = NO_PRODUCTS
            if count := len(loaded.centred):
                centred = self._forms.centred()[1]
                products = loaded.products[: count * len(centred)].reshape(count, -1)
                multiply(loaded.centred, centred.T, products)
            screen = screen_panels
            if CAN_READ:
                screen = functools.partial(read_and_screen_panels, loaded.read or ALREADY_READ)
            block = Block(loaded.stats, loaded.planes, loaded.codes, products, row_slot)
            screen = functools.partial(screen, block, queries, self._threads.work)
        position = 0
        while (position := screen(thresholds, hits, position)) >= 0:
            yield
        if position == ENDED_EARLY:
            raise self._raw.file.damaged("it ends early")

    def sort_lanes(self, thresholds: Thresholds) -> None:
        """Put queries with like thresholds side by side, so that they need the same levels.

        No screen may be running.
        """
        queries = self._queries.get(True)
        if queries is None or len(queries.packed.levels) == 1 or self.width <= tiles.LANES:
            return
        slots = self.slots.start + queries.places
        limits = np.maximum(thresholds.proven[slots], thresholds.estimated[slots])
        if not np.isfinite(limits).any():
            return
        halves, gains, shifts = queries.lines.terms[2:, : self.width]
        reaches = queries.lines.reaches[1, : self.width]
        with np.errstate(all="ignore"):  # the order is only a matter of speed
            cosines = (limits - shifts) / gains
            order = np.argsort(cosines + halves - reaches * reaches.mean())
        for line in queries.places, *queries.lines:
            line[..., : self.width] = line[..., order]
        panels = queries.packed.panels
        by_lane = panels.view(np.int32).reshape(len(panels), -1, tiles.PANEL).transpose(1, 0, 2)
        order = np.concatenate([order, np.arange(self.width, len(panels) * tiles.PANEL)])
        for part in slices(len(by_lane), max(1, _VALUES_AT_ONCE // len(order))):
            some = by_lane[part]
            some[:] = some.reshape(len(some), -1).take(order, axis=1).reshape(some.shape)

    def _as_few(self, loaded: Loaded) -> FewQueries:
        with self._lock:
            if self._few is None:
                self._few = empty_few(self._raw, self.width, self.slots.start)
                encode_few(self.vectors, loaded.stats, self._few)
            return self._few

    def _as_lanes(self, coded: bool, thresholds: Thresholds) -> Queries:
        if coded and coded not in self._queries:
            self._forms.pack()
        with self._lock:
            if coded not in self._queries:
                self._queries[coded] = self._make_lanes(coded)
                if coded:
                    self.sort_lanes(thresholds)
            return self._queries[coded]

    def _make_lanes(self, coded: bool) -> Queries:
        raw = self._raw
        if coded:
            (stats, levels, panels) = self._forms.packed()
            balance = _BALANCE if self._forms.stored else _FINE_BALANCE
        else:
            stats = self._forms.centred()[0]
            levels, panels = tiles.empty_panels(0, [(0, 4, 4)])
            balance = math.sqrt(2.0**-23 * codes.sum_error(raw.dim))
        lines = lines_of(stats, padded(self.width, tiles.LANES), balance)
        places = np.arange(self.width, dtype=np.int32)
        twins = len(self.slots) > self.width
        packed = tiles.Packed(levels, panels, lines.steps)
        return Queries(self.slots.start, twins, places, stats.rows, lines, balance, packed)


class NeedsVectorsError(Exception):
    """The codes do not thin the rows out, and a lean batch has no float path to turn to."""


class LeanBatch(VectorBatch):
    """So many queries that only their codes are kept. They are read again to be rescored."""

    roomy = False

    def __init__(self, raw: StoreFile, queries: QuerySource, metric: int) -> None:
        self.metric = metric
        self.slots = range(len(queries))
        self._source = queries
        self._start(raw, queries, None)
        self._forms.pack()
        lengths = self._forms.packed()[0].norms[:, 0]
        self.answerable = (lengths > 0) | (metric not in (COSINE, CORRELATION))

    def zeros(self) -> Rows:
        return np.flatnonzero(np.concatenate([~s.vectors.any(axis=1) for s in self.scorers()]))

    def scorers(self) -> Iterator[VectorScorer]:
        for part in slices(self.width, max(1, _RESCORED_AT_ONCE // self._raw.dim)):
            yield VectorScorer(self._source.vectors(part), self.metric, part.start)

    def float_centre(self) -> Doubles:
        raise NeedsVectorsError

    def _as_few(self, loaded: Loaded) -> FewQueries:
        self.vectors = self._source.vectors(slice(0, self.width))
        return super()._as_few(loaded)


class UnboundedBatch:
    bounded = False
    fuses = False
    penalised = 0
    metric = DOT
    width = 1
    slots = range(1)
    answerable = np.ones(1, bool)

    def __init__(self, score: Score) -> None:
        self._score = score

    def sort_keys(self, vectors: Singles, places: Integers, queries: Integers) -> Doubles:
        return self._score(vectors)[places]

    def scorers(self) -> Iterable["UnboundedBatch"]:
        return [self]

    def float_centre(self) -> Doubles:
        raise TypeError("an unbounded query has no float path")

    def screen(
        self, loaded: Loaded, row_slot: int, thresholds: Thresholds, hits: Hits
    ) -> Iterator[None]:
        rows = loaded.stats.rows
        rows = rows[(loaded.stats.excluded == 0) & ~np.isin(rows, thresholds.leave_out)]
        while len(rows):
            start = int(hits.filled[0])
            some, rows = np.split(rows, [len(hits.pairs) - start])
            hits.filled[0] = stop = start + len(some)
            hits.pairs[start:stop] = some << SLOT_BITS
            hits.highs[start:stop] = np.inf
            yield
