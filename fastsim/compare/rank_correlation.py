"""How alike two stores order words by nearness: for one word at a time, or all pairs (RSA)."""

import numbers
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fastsim.compare.pair import Pair, Shared
from fastsim.compare.spearman import (
    STEPS_PER_VALUE,
    RankedPairs,
    Series,
    correlate,
    fits_in_memory,
    from_sums,
    require_pairs,
)
from fastsim.engine.gather import gather
from fastsim.engine.metrics import score_matrix, write_scores
from fastsim.engine.ranking import MOST_SCORES, rank_scores, sums_of_ranks
from fastsim.engine.rowset import Rows, distinct
from fastsim.kernels.exact import Doubles, Floats
from fastsim.search.inputs import Among
from fastsim.words.lookup import LookupLike
from fastsim.words.resolver import Texts
from fastsim_store.errors import InputError
from fastsim_store.store import StoreLike
from fastsim_store.support.arguments import checked
from fastsim_store.support.resources import Advance, Memory, Resources, require_memory
from fastsim_store.support.scratch import ScratchArray, TempDir
from fastsim_store.support.threads import map_in_order, shared_out, slices

if TYPE_CHECKING:
    import pandas as pd

_FIXED_BYTES = 3 * 2**20  # matching the stores' words
_TILE_SIDES = (512, 256, 128, 64, 32)  # of a tile of scores

_WORD_BYTES = 12  # for each shared word and each word asked: a score, and a rank in the first store
_THREAD_BYTES = 16  # for each shared word: an entry to sort, and a rank in each store's order
_ORDER_BYTES = 24  # for each shared word: its rows, and its position in the second store
_LEAST_HELD = 4  # with fewer words to a pass over the stores, sorting on disk is quicker
_SPILLED_WORDS = 32  # whose scores wait on disk together

Tile = tuple[slice, slice]

_HELD_PAIR_BYTES = 40  # for each pair and store: its score, an entry to sort, and its rank


def _plan_tiles(pair: Pair) -> tuple[int, int, int]:
    """The side of a tile, the threads, and the bytes left. Tiles get at most half the budget."""
    dim = max(store.dim for store in pair.stores)
    budget = pair.resources.memory

    def tile_bytes(side: int) -> int:
        return 2**20 + 12 * side * dim + 32 * side**2

    least = tile_bytes(_TILE_SIDES[-1])
    require_memory(budget, _FIXED_BYTES + 2 * least, "this correlation")
    free = max(2 * least, budget - _FIXED_BYTES - pair.held)
    workers = min(pair.resources.threads, free // 2 // least)
    side = next(side for side in _TILE_SIDES if workers * tile_bytes(side) <= free // 2)
    return side, workers, free - workers * tile_bytes(side)


def _rankings_for(pair: Pair, shared: Shared, count: int) -> "HeldRankings | SpilledRankings":
    """Choose rankings held in memory if the budget allows, or else ones that spill to disk.

    Either correlates `batch` words at a time, each with the positions that it leaves out.
    """
    size = len(shared)
    _, workers, spare = _plan_tiles(pair)
    for threads in range(workers, 0, -1) if size <= MOST_SCORES else []:
        room = spare - size * (_ORDER_BYTES + threads * _THREAD_BYTES)
        fit = room // (size * _WORD_BYTES + 8 * (pair.a.dim + pair.b.dim))
        if fit >= max(1, min(count, max(_LEAST_HELD, threads))):
            passes = max(1, -(-count // min(fit, 1024)))
            return HeldRankings(pair, shared, max(1, -(-count // passes)), threads)
    return SpilledRankings(pair, shared)


class HeldRankings:
    """Correlates words' rankings in memory.

    Each store is read in the order of its own rows, and the ranks are lined up afterwards.
    """

    def __init__(self, pair: Pair, shared: Shared, batch: int, threads: int) -> None:
        self.batch = batch
        self._pair = pair
        self._sorters = threads
        a_rows, b_rows = shared.read(0, len(shared))
        self._order = np.argsort(b_rows)
        self._partners = b_rows
        self._rows = (a_rows, shared.in_b.read(0, len(shared)))
        self._scores = np.empty((batch, len(shared)))
        self._ranks = np.empty((batch, len(shared)), np.int32)

    def correlate(
        self, words: Sequence[str], vectors: list[Floats], left_out: list[Rows]
    ) -> list[float]:
        size = len(self._order)
        sums = dict[int, list[int]]()

        def rank_in_a(some: range) -> None:
            entries = np.empty(size, np.int64)
            ranks = np.empty(size, np.int32)
            for word in some:
                rank_scores(self._scores[word], entries, ranks, left_out[word])
                ranks.take(self._order, out=self._ranks[word], mode="clip")

        def rank_in_b(some: range) -> None:
            entries = np.empty(size, np.int64)
            ranks = np.empty(size, np.int32)
            for word in some:
                places = self._rows[1].searchsorted(self._partners[left_out[word]])
                rank_scores(self._scores[word], entries, ranks, places)
                sums[word] = sums_of_ranks(self._ranks[word], ranks)

        threads = min(self._sorters, len(words))
        shares = [range(first, len(words), threads) for first in range(threads)]
        for side, rank in enumerate([rank_in_a, rank_in_b]):
            self._score(side, vectors[side])
            map_in_order(rank, shares, threads)
        return [
            from_sums(sums[at], _series_names(self._pair, word)) for at, word in enumerate(words)
        ]

    def _score(self, side: int, queries: Floats) -> None:
        width, workers, _ = _plan_tiles(self._pair)
        rows = self._rows[side]
        stored = self._pair.stores[side].raw.vectors
        step = 2 * width

        def score(number: int) -> None:
            block = gather(stored, rows[number * step : (number + 1) * step])
            out = self._scores[: len(queries)]
            write_scores(queries, block, self._pair.metric, out, number * step)

        with shared_out(-(-len(rows) // step), score, workers - 1):
            pass


class SpilledRankings:
    batch = _SPILLED_WORDS

    def __init__(self, pair: Pair, shared: Shared) -> None:
        self._pair = pair
        self._size = len(shared)
        self._sides = pair.sides(shared)
        self._scores = pair.file(float), pair.file(float)

    def correlate(
        self, words: Sequence[str], vectors: list[Floats], left_out: list[Rows]
    ) -> list[float]:
        pair = self._pair
        size = self._size
        width, workers, _ = _plan_tiles(self._pair)

        def score(part: slice) -> None:
            for scores, queries, side in zip(self._scores, vectors, self._sides, strict=True):
                for word, line in enumerate(score_matrix(queries, side.vectors(part), pair.metric)):
                    scores.write(word * size + part.start, line)

        # Words share out the threads where they can, and else each one's sort does.
        budget = pair.resources.memory - pair.held
        together = workers if fits_in_memory(size, budget // workers) else 1
        share = Resources(budget // together, workers, False, pair.resources.temp_dir)

        def correlate_word(word: int) -> float:
            x, y = (
                _without(scores, word * size, size, left_out[word], name)
                for scores, name in zip(self._scores, _series_names(pair, words[word]), strict=True)
            )
            return correlate(x, y, share, lambda steps: None)

        values: list[float] = []
        map_in_order(score, slices(size, 2 * width), workers)
        map_in_order(correlate_word, range(len(words)), together, values.append)
        return values


def _without(scores: ScratchArray, first: int, size: int, gaps: Rows, name: str) -> Series:
    """Make a series of `size` scores from `first` on, less those at the ascending places `gaps`."""
    kept_before = gaps - np.arange(len(gaps))

    def read(start: int, stop: int) -> Doubles:
        low, high = kept_before.searchsorted([start, stop - 1], "right").tolist()
        values = scores.read(first + start + low, first + stop + high)
        return np.delete(values, gaps[low:high] - start - low)

    return Series(name, size - len(gaps), scores.dtype, read)


def _series_names(pair: Pair, word: str) -> list[str]:
    name = f"the {pair.metric} score of {word!r:.80} with the other words in "
    return [name + str(store.path) for store in pair.stores]


@checked
def rank_correlation(
    a: StoreLike,
    b: StoreLike,
    words: Texts,
    *,
    metric: str = "cosine",
    among: Among = None,
    lookup: LookupLike = "exact",
    unknown: str = "error",
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> "pd.Series":
    """For each word, Spearman's correlation between its two rankings of the other shared words.

    Parameters
    ----------
    a, b : Store or path
        They may differ in words, order and dimensions.
    words : str or list of str
    metric : {"cosine", "correlation", "dot", "euclidean"}
    among : list of str, int, mask or array of rows, optional
        Rank only these words, those in the first N rows of both stores, or those in these rows
        of `a`.
    lookup : {"exact", "flexible"} or Lookup
        Take each text as a key, or also respell it and compose phrases, as `match` shows.
    unknown : {"error", "skip"}
        "skip" keeps one of `words` that a store lacks in its place, with NaN, and warns once.
    memory, threads, progress, temp_dir : optional
        The memory budget (such as "64MB"), the threads, whether to show a progress bar, and the
        folder for temporary data.

    Returns
    -------
    pandas.Series
        A correlation for each word, in the order given.

    Examples
    --------
    >>> full = fastsim.open("minilm.h5")
    >>> words = full.words[2000:2500]
    >>> half = fastsim.convert(full[words][:, :192], "half.h5", words=words)
    >>> fastsim.rank_correlation(full, half, ["king", "city"]).round(2).to_dict()
    {'king': 0.7, 'city': 0.77}
    """
    resources = Resources.of(memory, threads, progress, temp_dir)
    with Pair(a, b, resources, metric, lookup, unknown) as pair:
        _plan_tiles(pair)
        asked = pair.ask(words)
        shared = pair.shared(among, "among")
        own_places = shared.locate(0, asked.own_rows(shared))[0]
        rankings = _rankings_for(pair, shared, len(asked))
        values = list[float]()
        with resources.progress_bar("Correlating", len(asked), "words") as advance:
            for part in slices(len(asked), rankings.batch):
                left_out = [distinct(places[places >= 0]) for places in own_places[part]]
                require_pairs(len(shared) - max(map(len, left_out)))
                vectors = [side.vectors(part) for side in asked.sides()]
                values += rankings.correlate(asked.texts[part], vectors, left_out)
                advance(len(left_out))
        return asked.series(np.array(values), "spearman")


@checked
def rsa(
    a: StoreLike,
    b: StoreLike,
    words: int | Texts,
    *,
    metric: str = "cosine",
    lookup: LookupLike = "exact",
    unknown: str = "error",
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> float:
    """Spearman's correlation between the two stores' scores for all unordered pairs of `words`.

    Parameters
    ----------
    a, b : Store or path
        They may differ in words, order and dimensions.
    words : list of str or int
        Texts that both stores hold, or N for the shared words in the first N rows of both.
    metric : {"cosine", "correlation", "dot", "euclidean"}
    lookup : {"exact", "flexible"} or Lookup
        Take each text as a key, or also respell it and compose phrases, as `match` shows.
    unknown : {"error", "skip"}
        "skip" leaves out those of `words` that a store lacks, and warns once.
    memory, threads, progress, temp_dir : optional
        The memory budget (such as "64MB"), the threads, whether to show a progress bar, and the
        folder for temporary data.

    Returns
    -------
    float

    Examples
    --------
    >>> full = fastsim.open("minilm.h5")
    >>> words = full.words[2000:2500]
    >>> half = fastsim.convert(full[words][:, :192], "half.h5", words=words)
    >>> round(fastsim.rsa(full, half, words[:100]), 2)
    0.74
    """
    resources = Resources.of(memory, threads, progress, temp_dir)
    with Pair(a, b, resources, metric, lookup, unknown) as pair:
        _plan_tiles(pair)
        if isinstance(words, numbers.Number):
            shared = pair.shared(words)
            sides = pair.sides(shared)
            count = len(shared)
        else:
            asked = pair.ask(words)
            sides = asked.sides()
            count = len(asked)
        if count < 3:
            raise InputError(f"rsa needs at least 3 different words, not {count}")
        size = count * (count - 1) // 2
        side, workers, spare = _plan_tiles(pair)
        names = [f"the {metric} score of those words in {store.path}" for store in pair.stores]

        def score(tile: Tile) -> list[Doubles]:
            scores = [
                score_matrix(one.vectors(tile[0]), one.vectors(tile[1]), metric) for one in sides
            ]
            if tile[0] != tile[1]:
                return [matrix.reshape(-1) for matrix in scores]
            return [matrix[np.tri(len(matrix), k=-1, dtype=bool)] for matrix in scores]

        left = Resources(resources.memory - pair.held, workers, progress, temp_dir)
        with resources.progress_bar("Ranking", STEPS_PER_VALUE * size, "steps") as advance:
            pairs: _HeldPairs | RankedPairs
            if size <= min(MOST_SCORES, spare // _HELD_PAIR_BYTES):
                pairs = _HeldPairs(size, workers, advance)
            else:
                pairs = pair.enter_context(RankedPairs(size, float, float, left, advance))
            tiles = ((a, b) for a in slices(count, side) for b in slices(a.stop, side))
            map_in_order(score, tiles, workers, lambda scores: pairs.append(*scores))
            return pairs.correlation(*names)


class _HeldPairs:
    """Collects pairs as `RankedPairs` does, for float64 scores that fit in memory."""

    def __init__(self, size: int, threads: int, advance: Advance) -> None:
        self._scores = np.empty((2, size))
        self._count = 0
        self._threads = threads
        self._advance = advance

    def append(self, x: Doubles, y: Doubles) -> None:
        part = slice(self._count, self._count + len(x))
        self._scores[0, part] = x
        self._scores[1, part] = y
        self._count = part.stop
        self._advance(len(x))

    def correlation(self, *names: str) -> float:
        ranks = np.empty(self._scores.shape, np.int32)

        def rank(side: int) -> int:
            entries = np.empty(self._count, np.int64)
            rank_scores(self._scores[side], entries, ranks[side], entries[:0])
            return 2 * self._count

        map_in_order(rank, range(2), min(2, self._threads), self._advance)
        return from_sums(sums_of_ranks(*ranks), names)
