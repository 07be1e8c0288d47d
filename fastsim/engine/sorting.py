"""Ranking more keys than fit in memory.

Keys and their values are sorted in runs on disk. The runs are then cut, by bisection, into pieces
that each hold a whole range of keys and fit in memory, or hold one key only. So a piece knows
its ranks without looking at any other, however many keys are tied.
"""

import bisect
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastsim_store.support.scratch import ScratchArray, TempDir
from fastsim_store.support.threads import map_in_order, spans

Array = NDArray[Any]
Ranks = NDArray[np.int64]
Result = TypeVar("Result")

_MOST_RUNS = 512  # cut at once; more are first merged into longer ones
_LEAST_MEAN_READ = 512  # keys that a piece takes from a run
_WINDOW = 4096  # keys that cost less to read than to bisect on disk


def centred_ranks(ordered: Array, before: int, total: int) -> Ranks:
    """Twice the distance of each average rank from the middle rank, which is a whole number.

    `ordered` are sorted keys, and `before` of the `total` keys are smaller than all of them.
    """
    edge = np.ones(len(ordered) + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=edge[1:-1])
    if edge.all():
        first = 2 * before + 1 - total
        return np.arange(first, first + 2 * len(ordered), 2, dtype=np.int64)
    edges = np.flatnonzero(edge).astype(np.int64, copy=False)
    ranks = edges[:-1] + edges[1:]
    ranks += 2 * before - total
    return np.repeat(ranks, np.diff(edges))


class _Piece(NamedTuple):
    starts: Ranks  # a stretch of each run
    stops: Ranks
    position: int  # of its first key, once all are sorted
    tie: range | None = None  # the positions of all keys equal to its one key

    @property
    def size(self) -> int:
        return int((self.stops - self.starts).sum())


class SpillingSort:
    """Keys with a value each, on temporary disk. A thread holds `capacity` of them at a time."""

    def __init__(
        self, key: DTypeLike, value: DTypeLike, capacity: int, threads: int, temp_dir: TempDir
    ) -> None:
        self._capacity = capacity
        self._threads = threads
        self._temp_dir = temp_dir
        with ExitStack() as files:
            self._keys = files.enter_context(ScratchArray(key, temp_dir))
            self._values = files.enter_context(ScratchArray(value, temp_dir))
            files.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._keys.close()
        self._values.close()

    def write(self, start: int, keys: Array, values: Array) -> None:
        self._keys.write(start, keys)
        self._values.write(start, values)

    def rank(
        self,
        job: Callable[[int, Ranks, Array], Result],
        accept: Callable[[Result], object],
        advance: Callable[[int], object],
    ) -> None:
        """Call `job(position, centred ranks, values)` for each piece, and `accept` its result.

        Jobs run on several threads. `advance` counts every key twice.
        """
        total = len(self._keys)
        run = self._capacity
        map_in_order(self._sort_run, spans(total, run), self._threads, advance)
        fan_in = min(_MOST_RUNS, max(2, self._capacity // _LEAST_MEAN_READ))
        while total > run * fan_in:
            self._merge(run, fan_in)
            run *= fan_in

        def rank_piece(piece: _Piece) -> tuple[int, Result]:
            keys, values = self._load(piece)
            if piece.tie is None:
                ranks = centred_ranks(keys, piece.position, total)
            else:
                ranks = np.full(len(keys), piece.tie.start + piece.tie.stop - total, np.int64)
            del keys
            return len(ranks), job(piece.position, ranks, values)

        def finish(done: tuple[int, Result]) -> None:
            accept(done[1])
            advance(done[0])

        map_in_order(rank_piece, self._pieces(0, total, run), self._threads, finish)

    def _sort_run(self, span: tuple[int, int]) -> int:
        start, stop = np.array(span)[:, None]
        self.write(span[0], *self._load(_Piece(start, stop, span[0])))
        return span[1] - span[0]

    def _merge(self, run: int, fan_in: int) -> None:
        """Make every `fan_in` runs one."""
        kinds = self._keys.dtype, self._values.dtype
        with SpillingSort(*kinds, self._capacity, self._threads, self._temp_dir) as merged:
            groups = spans(len(self._keys), run * fan_in)
            map_in_order(
                lambda piece: merged.write(piece.position, *self._load(piece)),
                (piece for group in groups for piece in self._pieces(*group, run)),
                self._threads,
                lambda nothing: None,
            )
            self._keys, merged._keys = merged._keys, self._keys
            self._values, merged._values = merged._values, self._values

    def _load(self, piece: _Piece) -> tuple[Array, Array]:
        """Read a piece's keys and values, in the order of the keys."""
        keys = _read(self._keys, piece)
        values = _read(self._values, piece)
        if piece.tie is not None:
            return keys, values
        order = np.argsort(keys)
        keys = keys.take(order)
        return keys, values.take(order)

    def _pieces(self, start: int, stop: int, run: int) -> Iterator[_Piece]:
        starts = np.arange(start, stop, run, dtype=np.int64)
        return self._cut(_Piece(starts, np.minimum(starts + run, stop), start))

    def _cut(self, piece: _Piece) -> Iterator[_Piece]:
        if piece.size <= self._capacity:
            if piece.size:
                yield piece
            return
        filled = piece.starts < piece.stops
        starts = piece.starts[filled]
        stops = piece.stops[filled]
        pivot = self._pivot(starts, stops)
        stretches = zip(starts.tolist(), stops.tolist(), strict=True)
        lows, highs = np.array([self._equal_range(pivot, *stretch) for stretch in stretches]).T
        first = piece.position + int((lows - starts).sum())
        tie = range(first, first + int((highs - lows).sum()))
        yield from self._cut(_Piece(starts, lows, piece.position))
        lengths = highs - lows
        earlier = np.cumsum(lengths) - lengths
        for span in spans(len(tie), self._capacity):
            begin, end = (lows + np.clip(edge - earlier, 0, lengths) for edge in span)
            yield _Piece(begin, end, first + span[0], tie)
        yield from self._cut(_Piece(highs, stops, tie.stop))

    def _pivot(self, starts: Ranks, stops: Ranks) -> Any:
        """The weighted median of the medians: at least a quarter of the keys lie either side."""
        medians = np.array([self._key(place) for place in ((starts + stops) // 2).tolist()])
        order = np.argsort(medians)
        weight = np.cumsum((stops - starts)[order])
        return medians[order[np.searchsorted(weight, weight[-1] / 2)]]

    def _equal_range(self, key: Any, start: int, stop: int) -> tuple[int, int]:
        while stop - start > _WINDOW:
            middle = (start + stop) // 2
            found = self._key(middle)
            if found == key:
                places = range(stop)
                low = bisect.bisect_left(places, key, start, middle, key=self._key)
                return low, bisect.bisect_right(places, key, middle, stop, key=self._key)
            start, stop = (middle + 1, stop) if found < key else (start, middle)
        keys = self._keys.read(start, stop)
        return start + int(keys.searchsorted(key)), start + int(keys.searchsorted(key, "right"))

    def _key(self, place: int) -> Any:
        return self._keys.read(place, place + 1)[0]


def _read(column: ScratchArray, piece: _Piece) -> Array:
    out = np.empty(piece.size, column.dtype)
    done = 0
    for start, stop in zip(piece.starts.tolist(), piece.stops.tolist(), strict=True):
        if start < stop:
            column.read(start, stop, out[done:])
            done += stop - start
    return out
