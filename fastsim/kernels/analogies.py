"""Analogies, factored: each distinct word meets a row once, and each question adds three of those.

A question's three words are (a, a*, b). Its target is the sum of the three, with a sign each.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim.kernels.bars import Bars, Hits, bar_of, offer
from fastsim.kernels.bounds import Extent, Side, Singles, estimate, extent, is_candidate
from fastsim.kernels.exact import (
    COSINE,
    EUCLIDEAN,
    Doubles,
    Integers,
    cosine,
    moments,
    sum_products,
    sum_squared_gaps,
)
from fastsim.kernels.jit import bare_kernel, inlined
from fastsim.kernels.tiles import PANEL, multiply_panel

ADD, MULTIPLY, DIRECTION = range(3)
STRIP = 64
_ROUNDING = 2.0**-21  # of a float32 sum of three, twice over
_TOO_LARGE = 1e36
SAME_DIRECTION = 1e-24  # a squared gap between unit vectors that is only rounding


class Questions(NamedTuple):
    rule: int
    metric: int  # COSINE on unit words, or EUCLIDEAN on raw ones
    epsilon: float
    signs: Doubles  # of a, a* and b in the target
    vectors: Singles  # the distinct words
    scales: Doubles  # what makes each of them a unit vector, or 1
    squares: Doubles
    trios: Integers  # questions x 3: places among the words
    # Under ADD, key = (sum of the words' signed keys + offset) / size. DIRECTION uses both too.
    offsets: Doubles
    sizes: Doubles


class Ranges(NamedTuple):
    """One thread's working space, for a strip of rows."""

    products: Singles  # words x STRIP
    extents: Doubles  # the fields of Extent x STRIP
    # The most that each word's key can be; then the most that minus its key can be; then zeros.
    highs: Singles  # (2 * words + 1) x STRIP
    lines: NDArray[np.int32]  # questions x 3: which of `highs` a question combines
    needs: Singles  # per question: its bar, in the form that `_any_may_reach` tests


@inlined
def _fill_target(asked: Questions, question: int, out: Doubles) -> None:
    a, star, b = asked.trios[question, 0], asked.trios[question, 1], asked.trios[question, 2]
    of_a, of_star = asked.signs[0] * asked.scales[a], asked.signs[1] * asked.scales[star]
    of_b, words = asked.signs[2] * asked.scales[b], asked.vectors
    for i in range(len(out)):
        out[i] = of_star * words[star, i] + of_a * words[a, i] + of_b * words[b, i]


@bare_kernel
def fill_targets(asked: Questions, first: int, out: Doubles) -> None:
    for place in range(len(out)):
        _fill_target(asked, first + place, out[place])


@inlined
def _shifted_cosine(asked: Questions, word: int, row: Singles, square: float) -> float:
    product = sum_products(row, asked.vectors[word], len(row))
    return (1 + cosine(product, square, asked.squares[word])) / 2


@bare_kernel
def fill_analogy_keys(
    rows: Singles,
    row_places: Integers,
    asked: Questions,
    questions: Integers,
    work: Doubles,
    out: Doubles,
) -> None:
    """The exact key of each pair of a row and a question. `work` holds two vectors."""
    dim, target, moved = rows.shape[1], work[0], work[1]
    for pair in range(len(out)):
        row, question = rows[row_places[pair]], questions[pair]
        square, b = moments(row, COSINE)[1], asked.trios[question, 2]
        if asked.rule == MULTIPLY:
            near = _shifted_cosine(asked, asked.trios[question, 1], row, square)
            far = _shifted_cosine(asked, asked.trios[question, 0], row, square)
            out[pair] = near * _shifted_cosine(asked, b, row, square) / (far + asked.epsilon)
            continue
        _fill_target(asked, question, target)
        if asked.metric == EUCLIDEAN:
            out[pair] = -math.sqrt(sum_squared_gaps(row, target, dim))
            continue
        if asked.rule == DIRECTION:
            scale = 1 / math.sqrt(square)
            for i in range(dim):
                moved[i] = scale * row[i] - asked.scales[b] * asked.vectors[b, i]
            product, square = sum_products(moved, target, dim), sum_products(moved, moved, dim)
            square = square if square > SAME_DIRECTION else np.nan
        else:
            product = sum_products(row, target, dim)
        out[pair] = cosine(product, square, sum_products(target, target, dim))


@bare_kernel
def _fill_highs(
    products: Singles, column: int, rows: Side, first: int, words: Side, work: Ranges
) -> None:
    count, used, extents = len(words.facts), min(STRIP, len(rows.rows) - first), work.extents
    for place in range(used):
        for field, value in enumerate(extent(rows, first + place)):
            extents[field, place] = value
    steps, residuals, reaches = extents[0], extents[1], extents[2]
    sags, gains, shifts = extents[3], extents[4], extents[5]
    most = 1.0 if rows.metric == COSINE else np.inf
    for word in range(count):
        of_word, line = extent(words, word), products[word, column:]
        highs, negated = work.highs[word], work.highs[count + word]
        for i in range(used):
            row = Extent(steps[i], residuals[i], reaches[i], sags[i], gains[i], shifts[i])
            key, error = estimate(line[i], row, of_word, rows)
            size = abs(key) + error
            # Where float32 could overflow, NaN lets the row pass.
            error += _ROUNDING * size + 1 / _TOO_LARGE if size < _TOO_LARGE else np.nan
            highs[i], negated[i] = key + error, most if error - key > most else error - key


@inlined
def _need(asked: Questions, question: int, bar: float) -> float:
    if asked.rule == ADD:
        need = bar * asked.sizes[question] - asked.offsets[question]
        return need - _ROUNDING * abs(need) if abs(need) < _TOO_LARGE else np.nan  # type: ignore[no-any-return]
    if not bar > 1e-15:
        return np.nan
    need = bar if asked.rule == MULTIPLY else (bar * asked.sizes[question]) ** 2
    return 2 * need * (1 - 4 * _ROUNDING)  # type: ignore[no-any-return]


@inlined
def _any_may_reach(
    asked: Questions, question: int, a: Singles, star: Singles, b: Singles, need: np.float32
) -> bool:
    one, short = np.float32(1), np.int32(-1)
    if asked.rule == ADD:
        for i in range(STRIP):
            short &= -np.int32(a[i] + star[i] + b[i] < need)
    elif asked.rule == MULTIPLY:
        least = np.float32(2 * asked.epsilon)
        for i in range(STRIP):
            short &= -np.int32((one + star[i]) * (one + b[i]) < need * (one - a[i] + least))
    else:
        offset = np.float32(asked.offsets[question] + 4 * _ROUNDING)
        for i in range(STRIP):
            along = a[i] + star[i] + offset
            short &= -np.int32(along * abs(along) < need * max(one - b[i], np.float32(0)))
    return not short


@inlined
def _key_range(asked: Questions, question: int, work: Ranges, place: int) -> tuple[float, float]:
    def ends(part: int) -> tuple[float, float]:
        line, words = work.lines[question, part], len(asked.vectors)
        opposite = line if line == 2 * words else line - words if line >= words else line + words
        return -np.float64(work.highs[opposite, place]), np.float64(work.highs[line, place])

    (a_low, a), (star_low, star), (b_low, b) = ends(0), ends(1), ends(2)
    offset, size = asked.offsets[question], asked.sizes[question]
    if asked.rule == ADD:
        return (a_low + star_low + b_low + offset) / size, (a + star + b + offset) / size
    if asked.rule == MULTIPLY:
        low = (1 + star_low) * (1 + b_low) / (2 - 2 * a_low + 4 * asked.epsilon)
        return low, (1 + star) * (1 + b) / (2 - 2 * a + 4 * asked.epsilon)
    if b >= 1:
        return -np.inf, np.inf
    near, far = size * math.sqrt(2 - 2 * b), size * math.sqrt(2 - 2 * b_low)
    low, high = a_low + star_low + offset, a + star + offset
    return min(low / near, low / far), max(high / near, high / far)


@bare_kernel
def screen_questions(
    codes: NDArray[np.uint8],
    segment: int,
    panels: NDArray[np.int16],
    given: Singles,
    rows: Side,
    words: Side,
    asked: Questions,
    bars: Bars,
    hits: Hits,
    work: Ranges,
    position: int,
) -> int:
    """As `screen_panels`, but `codes` are the words' and `panels` the rows'."""
    count = len(asked.trios)
    for question in range(count):
        work.needs[question] = _need(asked, question, bar_of(bars, question))
    for first in range(position // count * STRIP, len(rows.rows), STRIP):
        used, products, column = min(STRIP, len(rows.rows) - first), given, first
        if len(codes):
            products, column = work.products, 0
            for lane in range(0, used, PANEL):
                multiply_panel(codes, segment, panels[(first + lane) // PANEL], products, lane)
        _fill_highs(products, column, rows, first, words, work)
        highs, lines = work.highs, work.lines
        for question in range(position % count, count):
            a, star = highs[np.uint32(lines[question, 0])], highs[np.uint32(lines[question, 1])]
            b = highs[np.uint32(lines[question, 2])]
            if not _any_may_reach(asked, question, a, star, b, work.needs[question]):
                continue
            if hits.count[0] + STRIP > len(hits.pairs):
                return first // STRIP * count + question
            for place in range(used):
                low, high = _key_range(asked, question, work, place)
                if not high < bar_of(bars, question) and is_candidate(rows, first + place):
                    guess = (low * (1 + bars.caution) + high * (1 - bars.caution)) / 2
                    offer(bars, hits, question, rows.rows[first + place], high, guess)
            work.needs[question] = _need(asked, question, bar_of(bars, question))
        position = 0
    return -1
