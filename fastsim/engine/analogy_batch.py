"""A batch of analogy questions, prepared so that each distinct word meets a row once."""

import threading
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim.engine.blocks import NO_CODES, NO_PRODUCTS, Loaded
from fastsim.engine.metrics import moments_of
from fastsim.engine.queries import QuerySource
from fastsim.engine.threads import multiply
from fastsim.engine.vector_batch import QueryForms, padded
from fastsim.kernels import analogies, tiles
from fastsim.kernels.analogies import STRIP, TOPS, Ranges, Words, screen_questions
from fastsim.kernels.bounds import Singles, Terms, VectorStats
from fastsim.kernels.exact import COSINE, EUCLIDEAN, Doubles, Integers
from fastsim.kernels.planes import joined
from fastsim.kernels.screen import Block, lines_of
from fastsim.kernels.thresholds import Hits, Thresholds
from fastsim_store.format.reader import StoreFile

# On each thread: a word's products and both ends of its keys, for a strip of rows.
THREAD_WORD_BYTES = 4 * (3 * STRIP + 2 * TOPS)
_VALUES_AT_ONCE = 2**16
_WORDS_IN_CACHE = 96  # whole tiles


class Rule(NamedTuple):
    form: int
    metric: int
    signs: tuple[int, int, int]  # of a, a* and b in the target
    epsilon: float = 0.001


class AnalogyBatch:
    """Questions that are screened together.

    `trios` holds each one's (a, a*, b) as places in `words`.
    """

    bounded = True
    fuses = False
    penalised = 0

    def __init__(self, raw: StoreFile, words: QuerySource, trios: Integers, rule: Rule) -> None:
        rows, places = np.unique(trios, return_inverse=True)
        places = places.reshape(-1, 3).astype(np.int64)
        vectors = words.vectors(rows)
        self.metric = rule.metric
        self.slots = range(len(trios))
        self.width = len(rows)
        self._forms = QueryForms(
            raw, QuerySource(range(len(rows)), vectors.__getitem__), rule.metric
        )
        self._dim = raw.dim
        self._segments = raw.screen.levels.segments if raw.screen else []
        self._lock = threading.Lock()
        self._coded: tuple[VectorStats, NDArray[np.uint8]] | None = None

        squares = moments_of(vectors, COSINE)[:, 1].copy()
        scales = np.ones(len(rows))
        if rule.metric == COSINE:
            np.divide(1, np.sqrt(squares), out=scales, where=squares > 0)
        signs = np.array(rule.signs, float)
        count = len(trios)
        given = rule.epsilon, signs, vectors, scales, squares, places
        self._asked = analogies.Questions(
            rule.form, rule.metric, *given, np.zeros(count), np.ones(count)
        )
        self.answerable = np.ones(count, bool)
        if rule.metric == COSINE:
            used = (signs != 0) | (rule.form == analogies.DIRECTION)
            self.answerable &= (squares[places[:, used]] > 0).all(axis=1)
        if rule.form != analogies.MULTIPLY:
            self._measure_targets()

        words_before = np.select([signs > 0, signs < 0], [0, len(rows)])
        lines = np.where(signs == 0, 2 * len(rows), places + words_before)
        if rule.form == analogies.DIRECTION:
            lines[:, 2] = places[:, 2]
        lines_in_all = 2 * len(rows) + 1
        pairs, of_pair = np.unique(lines[:, 0] * lines_in_all + lines[:, 1], return_inverse=True)
        self._pairs = np.column_stack(np.divmod(pairs, lines_in_all)).astype(np.int32)
        self._lines = np.column_stack([lines, lines_in_all + of_pair]).astype(np.int32)

    def targets(self, start: int, stop: int) -> Doubles:
        targets = np.empty((min(stop, len(self.slots)) - start, self._dim))
        analogies.fill_targets(self._asked, start, targets)
        return targets

    def sort_keys(self, vectors: Singles, places: Integers, queries: Integers) -> Doubles:
        keys = np.empty(len(places))
        work = np.empty((2, self._dim))
        analogies.fill_analogy_sort_keys(vectors, places, self._asked, queries, work, keys)
        return keys

    def scorers(self) -> Iterable["AnalogyBatch"]:
        return [self]

    def float_centre(self) -> Doubles:
        return self._forms.centred()[2]

    def screen(
        self, loaded: Loaded, row_slot: int, thresholds: Thresholds, hits: Hits
    ) -> Iterator[None]:
        count = len(loaded.stats.rows)
        height = padded(self.width, tiles.TILE_ROWS)
        if len(loaded.codes):
            with self._lock:
                (stats, stored) = self._coded = self._coded or self._forms.coded()
            stored = stored[:height]
            products = NO_PRODUCTS
            steps = lines_of(loaded.stats, padded(count, tiles.LANES)).steps
            packed = tiles.Packed(*tiles.empty_panels(count, self._segments), steps)
            codes = loaded.codes
            if len(loaded.planes.spans):
                codes = joined(loaded.planes, count, codes.shape[1])
            tiles.pack_panels(codes, count, packed.levels, packed.panels)
        else:
            stats, centred, _ = self._forms.centred()
            stored = NO_CODES
            packed = tiles.Packed(*tiles.empty_panels(0, [(0, 4, 4)]), NO_PRODUCTS)
            products = loaded.products[: self.width * count].reshape(self.width, count)
            multiply(centred[: self.width], loaded.centred.T, products)
        highs = tiles.aligned((2 * self.width + 1, STRIP), np.float32)
        tops = tiles.aligned((len(highs) + len(self._pairs), TOPS), np.float32)
        highs[:] = 0
        tops[:] = 0
        work = Ranges(
            tiles.aligned((height, STRIP), np.float32),
            tiles.aligned((len(Terms._fields), STRIP), np.float64),
            tiles.aligned((3, STRIP), np.float32),
            np.empty(STRIP, np.uint16),
            highs,
            tops,
            self._pairs,
            self._lines,
            np.empty((len(self.slots), 2), np.float32),
            np.empty(1, np.int64),
        )
        block = Block(loaded.stats, loaded.planes, NO_CODES, products, row_slot)
        position = 0
        lines = lines_of(stats, height)
        terms = lines.terms[:, : self.width].copy()
        order = np.arange(_WORDS_IN_CACHE, dtype=np.int32)
        words = Words(self._asked, terms, stored, lines.steps, order, packed, work)
        while (position := screen_questions(block, words, thresholds, hits, position)) >= 0:
            yield

    def _measure_targets(self) -> None:
        asked = self._asked
        step = max(1, _VALUES_AT_ONCE // self._dim)
        for start in range(0, len(self.slots), step):
            part = slice(start, start + step)
            targets = self.targets(start, start + step)
            squares = np.vecdot(targets, targets)
            trios = asked.trios[part]
            if asked.metric == EUCLIDEAN:
                # What the signed sum of the three words' keys lacks of the target's key.
                of_words = asked.squares[trios]
                asked.offsets[part] = (of_words * asked.signs).sum(axis=1) - squares
                continue
            self.answerable[part] &= squares > analogies.SAME_DIRECTION
            asked.sizes[part] = np.sqrt(squares)
            if asked.rule == analogies.DIRECTION:
                b = trios[:, 2]
                asked.offsets[part] = -np.vecdot(targets, asked.vectors[b]) * asked.scales[b]


def question_batches(trios: Integers, most_questions: int, most_words: int) -> Iterator[slice]:
    start = 0
    while start < len(trios):
        ahead = trios[start : start + most_questions]
        firsts = np.sort(np.unique(ahead, return_index=True)[1])
        size = len(ahead) if len(firsts) <= most_words else int(firsts[most_words]) // 3
        yield slice(start, start + size)
        start += size
