"""A batch of vectors, prepared for the screen on codes, the float path and exact scoring."""

import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim.engine.blocks import (
    NO_PANELS,
    NO_PENALTIES,
    NO_PRODUCTS,
    Loaded,
    centred_stats,
    coded_stats,
)
from fastsim.engine.machine import segment_for, takes_fine_codes
from fastsim.engine.metrics import moments_of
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
from fastsim.kernels.few_queries import FewQueries, encode_few, screen_few
from fastsim.kernels.screen import (
    ENDED_EARLY,
    Block,
    Queries,
    empty_lanes,
    fill_lanes,
    read_and_screen_panels,
    screen_panels,
    working_space,
)
from fastsim.kernels.thresholds import SLOT_BITS, Hits, Thresholds
from fastsim_store.format import codes
from fastsim_store.format.reader import StoreFile
from fastsim_store.support.threads import slices

_VALUES_AT_ONCE = 2**15

_MOST_FUSED = 512

Score = Callable[[Singles], Doubles]  # higher is better, and NaN is no score


def empty_few(raw: StoreFile, count: int, first_slot: int) -> FewQueries:
    """Make room for a few queries, for `encode_few` to fill."""
    assert raw.screen is not None
    signed = np.zeros((count, 2, codes.code_width(raw.dim) // 2 + tiles.OVERREAD), np.int8)
    own = np.empty((count, 2)), signed, np.empty(count), np.empty((len(Terms._fields), count))
    return FewQueries(first_slot, *own, raw.screen.centre, codes.MIXER, np.empty((2, raw.dim)))


def padded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


class OwnRows(NamedTuple):
    """Queries as candidates, in a symmetric scan."""

    rows: Rows
    excluded: NDArray[np.uint8]


class QueryForms:
    """A batch's queries as codes, and centred. Each form is made once, when first needed."""

    def __init__(
        self, raw: StoreFile, vectors: Floats, metric: int, own: OwnRows | None = None
    ) -> None:
        self._raw = raw
        self._vectors = vectors
        self._metric = metric
        self._own = own or OwnRows(np.full(len(vectors), -1), np.zeros(len(vectors), np.uint8))
        self._lock = threading.Lock()
        self._coded: tuple[VectorStats, NDArray[np.uint8]] | None = None
        self._centred: tuple[VectorStats, Singles, Doubles] | None = None

    def coded(self, fine: bool = False) -> tuple[VectorStats, NDArray[np.uint8]]:
        with self._lock:
            self._coded = self._coded or self._encode(fine)
        return self._coded

    def centred(self) -> tuple[VectorStats, Singles, Doubles]:
        """The queries less their mean direction, which keeps products small, and that centre."""
        with self._lock:
            self._centred = self._centred or self._centre()
        return self._centred

    def _encode(self, fine: bool) -> tuple[VectorStats, NDArray[np.uint8]]:
        assert self._raw.screen is not None
        stats = self._empty_stats()
        centre = self._raw.screen.centre
        shape = padded(len(self._vectors), tiles.ROW_MULTIPLE), codes.code_width(self._raw.dim)
        stored = np.full(shape, codes.CODE_OFFSET, np.uint8)
        for part, vectors in self._parts():
            stats.norms[part] = norms = codes.measure_norms(vectors)
            encoded = codes.encode_rows(vectors, norms, centre, fine)
            stored[part] = encoded.codes
            stats.quantisation[part] = encoded.quantisation
        return stats, stored

    def _centre(self) -> tuple[VectorStats, Singles, Doubles]:
        stats = self._empty_stats()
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

    def _empty_stats(self) -> VectorStats:
        count = len(self._vectors)
        raw = self._raw
        (rows, excluded) = self._own
        quantisation = np.empty((count, 3), np.float32)
        norms = np.empty((count, 2))
        return coded_stats(quantisation, norms, NO_PENALTIES, excluded, rows, self._metric, raw.dim)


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
        self._segment = segment_for(raw.dim)
        self._raw = raw
        self.fuses = self.width <= _MOST_FUSED
        self._lock = threading.Lock()
        self._threads = threading.local()
        self._panels: NDArray[np.int16] | None = None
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
            fine = takes_fine_codes(self._raw.dim)
            form: Any = self._forms.coded(fine) if len(loaded.codes) else self._forms.centred()
            queries = self._for_this_thread(loaded, form[0], form[1], thresholds)
            products = NO_PRODUCTS
            if count := len(loaded.centred):
                products = loaded.products[: count * len(form[1])].reshape(count, -1)
                multiply(loaded.centred, form[1].T, products)
            screen = screen_panels
            if loaded.read:
                screen = functools.partial(read_and_screen_panels, loaded.read)
            block = Block(loaded.stats, loaded.codes, products, row_slot)
            screen = functools.partial(screen, block, queries)
        position = 0
        while (position := screen(thresholds, hits, position)) >= 0:
            yield
        if position == ENDED_EARLY:
            raise self._raw.file.damaged("it ends early")

    def _as_few(self, loaded: Loaded) -> FewQueries:
        with self._lock:
            if self._few is None:
                self._few = empty_few(self._raw, self.width, self.slots.start)
                encode_few(self.vectors, loaded.stats, self._few)
            return self._few

    def _for_this_thread(
        self, loaded: Loaded, stats: VectorStats, form: NDArray[Any], thresholds: Thresholds
    ) -> Queries:
        queries: Queries | None = getattr(self._threads, "queries", None)
        if queries is None or queries.stats is not stats:
            lanes = empty_lanes(self.width, len(self.slots))
            first = self.slots.start
            plain = self.metric == COSINE and not len(loaded.stats.penalties)
            fill_lanes(stats, plain, thresholds.ceilings[first:], lanes)
            panels = self._packed(form) if len(loaded.codes) else NO_PANELS
            queries = Queries(stats, first, lanes, self._segment, panels, working_space())
            self._threads.queries = queries
        return queries

    def _packed(self, stored: NDArray[np.uint8]) -> NDArray[np.int16]:
        with self._lock:
            if self._panels is None:
                self._panels = tiles.empty_panels(self.width, stored.shape[1], self._segment)
                tiles.pack_panels(stored, self.width, self._segment, self._panels)
            return self._panels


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
