"""A batch of vectors, prepared for the screen on codes, the float path and exact scoring."""

import functools
import math
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim.engine.blocks import (
    NO_PENALTIES,
    NO_PRODUCTS,
    Loaded,
    centred_stats,
    coded_stats,
    stats_room,
)
from fastsim.engine.metrics import moments_of
from fastsim.engine.rowset import Rows
from fastsim.engine.threads import multiply
from fastsim.kernels import tiles
from fastsim.kernels.bounds import Singles, Terms, VectorStats, lines_of
from fastsim.kernels.exact import (
    CORRELATION,
    DOT,
    Doubles,
    Floats,
    Integers,
    fill_sort_keys,
)
from fastsim.kernels.few_queries import FewQueries, encode_few, screen_few
from fastsim.kernels.instructions import CHOSEN
from fastsim.kernels.screen import (
    ENDED_EARLY,
    Block,
    Queries,
    read_and_screen_panels,
    screen_panels,
    working_space,
)
from fastsim.kernels.thresholds import SLOT_BITS, Hits, Thresholds
from fastsim_store.format import codes
from fastsim_store.format.reader import StoreFile
from fastsim_store.support.threads import slices

_VALUES_AT_ONCE = 2**16

_MOST_FUSED = 512
# Reaches are tightest where the balance is the geometric mean of both sides' residual over length.
_CODED_BALANCE = 0.012 if CHOSEN.narrow else 0.009

Score = Callable[[Singles], Doubles]  # higher is better, and NaN is no score


def empty_few(raw: StoreFile, count: int, first_slot: int) -> FewQueries:
    """Make room for a few queries, for `encode_few` to fill."""
    assert raw.screen is not None
    levels, centre, mirrors, axes = raw.screen.frame
    spans = np.array(levels.spans, np.int64)
    shape = count, len(spans)
    signed = np.zeros((*shape, 2, np.diff(spans).max() // 2 + tiles.OVERREAD), np.int8)
    terms = np.empty((len(Terms._fields), count))
    own = np.empty((count, 2)), signed, np.empty((*shape, 4)), terms, spans, levels.drift
    return FewQueries(first_slot, *own, centre, mirrors, axes, codes.MIXER, np.empty((2, raw.dim)))


def padded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


class OwnRows(NamedTuple):
    """Queries as candidates, in a symmetric scan."""

    rows: Rows
    excluded: NDArray[np.uint8]


class QueryForms:
    """A batch's queries as codes, and centred."""

    def __init__(
        self, raw: StoreFile, vectors: Floats, metric: int, own: OwnRows | None = None
    ) -> None:
        self._raw = raw
        self._vectors = vectors
        self._metric = metric
        self._own = own or OwnRows(np.full(len(vectors), -1), np.zeros(len(vectors), np.uint8))
        self._lock = threading.Lock()
        self._centred: tuple[VectorStats, Singles, Doubles] | None = None

    def coded(self, fine: bool = False) -> tuple[VectorStats, NDArray[np.uint8]]:
        """Code the queries. `fine` codes are for panels, which may use all eight bits."""
        assert self._raw.screen is not None
        frame = self._raw.screen.frame
        stats = self._empty_stats(len(frame.levels.spans))
        shape = padded(len(self._vectors), tiles.ROW_MULTIPLE), codes.code_width(self._raw.dim)
        stored = np.full(shape, codes.CODE_OFFSET, np.uint8)
        limit = codes.FINE_LIMIT if fine else codes.CODE_LIMIT
        for part, vectors in self._parts():
            stats.norms[part] = norms = codes.measure_norms(vectors)
            encoded = codes.encode_rows(vectors, norms, frame, limit, CHOSEN.narrow)
            stored[part] = encoded.codes
            stats.quantisation[part] = encoded.quantisation
            stats.scales[part] = encoded.scales
        return stats, stored

    def centred(self) -> tuple[VectorStats, Singles, Doubles]:
        """The queries less their mean direction, which keeps products small, and that centre.

        They are made once, when first needed.
        """
        with self._lock:
            self._centred = self._centred or self._centre()
        return self._centred

    def _centre(self) -> tuple[VectorStats, Singles, Doubles]:
        stats = self._empty_stats(1)
        count = len(self._vectors)
        centre = np.zeros(self._raw.dim)
        for _, vectors in self._parts():
            norms = codes.measure_norms(vectors)[:, :1]
            centre += (vectors / np.where(norms > 0, norms, 1)).sum(axis=0) / count
        centred = np.zeros((padded(count, tiles.PANEL), self._raw.dim), np.float32)
        for part, vectors in self._parts():
            piece = stats._replace(quantisation=stats.quantisation[part], norms=stats.norms[part])
            piece = centred_stats(vectors, centre, piece, centred[part], blas=True)
        return stats._replace(length_error=piece.length_error), centred, centre

    def _parts(self) -> Iterator[tuple[slice, Floats]]:
        for part in slices(len(self._vectors), max(1, _VALUES_AT_ONCE // self._raw.dim)):
            vectors = self._vectors[part]
            if self._metric == CORRELATION:
                # Twice, since the first mean is rounded and may dwarf what is left.
                vectors = vectors - vectors.mean(axis=1, keepdims=True, dtype=np.float64)
                vectors -= vectors.mean(axis=1, keepdims=True)
            yield part, vectors

    def _empty_stats(self, levels: int) -> VectorStats:
        room = stats_room(len(self._vectors), levels)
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


class VectorBatch(VectorScorer):
    """Queries that are scored against each row under a metric."""

    bounded = True

    def __init__(
        self,
        raw: StoreFile,
        vectors: Floats,
        metric: int,
        first_slot: int = 0,
        own: OwnRows | None = None,
    ) -> None:
        super().__init__(vectors, metric, first_slot)
        self.width = len(vectors)
        self.answerable = self.moments[:, 1] > 0
        self._forms = QueryForms(raw, vectors, metric, own)
        self._raw = raw
        self.fuses = self.width <= _MOST_FUSED
        self._lock = threading.Lock()
        self._threads = threading.local()
        self._queries: dict[bool, Queries] = {}  # by whether they are coded
        self._few: FewQueries | None = None

    def float_centre(self) -> Doubles:
        return self._forms.centred()[2]

    def screen(
        self, loaded: Loaded, row_slot: int, thresholds: Thresholds, hits: Hits
    ) -> Iterator[None]:
        screen: Callable[..., int]
        if loaded.piece and loaded.read:
            screen = functools.partial(screen_few, loaded.read, loaded.piece, self._as_few(loaded))
        else:
            queries = self._as_lanes(len(loaded.codes) > 0)
            if getattr(self._threads, "queries", None) is not queries:
                self._threads.queries = queries
                self._threads.work = working_space(queries)
            products = NO_PRODUCTS
            if count := len(loaded.centred):
                centred = self._forms.centred()[1]
                products = loaded.products[: count * len(centred)].reshape(count, -1)
                multiply(loaded.centred, centred.T, products)
            screen = screen_panels
            if loaded.read:
                screen = functools.partial(read_and_screen_panels, loaded.read)
            block = Block(loaded.stats, loaded.codes, products, row_slot)
            screen = functools.partial(screen, block, queries, self._threads.work)
        position = 0
        while (position := screen(thresholds, hits, position)) >= 0:
            yield
        if position == ENDED_EARLY:
            raise self._raw.file.damaged("it ends early")

    def sort_lanes(self, thresholds: Doubles) -> None:
        """Put queries with like thresholds side by side, so that they need the same levels.

        `thresholds` has one for each query. No screen may be running.
        """
        queries = self._queries.get(True)
        if queries is None or len(queries.packed.levels) == 1 or self.width <= tiles.LANES:
            return
        gains, shifts = queries.lines.terms[-2:, : self.width]
        with np.errstate(all="ignore"):  # the order is only a matter of speed
            order = np.argsort((thresholds[queries.places] - shifts) / gains)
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

    def _as_lanes(self, coded: bool) -> Queries:
        with self._lock:
            if coded not in self._queries:
                self._queries[coded] = self._make_lanes(coded)
            return self._queries[coded]

    def _make_lanes(self, coded: bool) -> Queries:
        raw = self._raw
        if coded and raw.screen:
            stats, stored = self._forms.coded(fine=True)
            panels = tiles.empty_panels(self.width, raw.screen.levels.segments)
            tiles.pack_panels(stored, self.width, *panels)
            balance = _CODED_BALANCE
        else:
            stats = self._forms.centred()[0]
            panels = tiles.empty_panels(0, [(0, 4, 4)])
            balance = math.sqrt(2.0**-23 * codes.sum_error(raw.dim))
        lines = lines_of(stats, padded(self.width, tiles.LANES), balance)
        places = np.arange(self.width, dtype=np.int32)
        twins = len(self.slots) > self.width
        packed = tiles.Packed(*panels, lines.steps)
        return Queries(self.slots.start, twins, places, stats.rows, lines, balance, packed)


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
