"""Analogy questions: their screen, and their exact keys.

A question's three words are (a, a*, b). Its target is the sum of the three, with a sign each.

Questions share their words, and their pairs (a, a*). So the quick test bounds each distinct word
against a row once, in float32, and each pair's best over several rows rules most questions out in
one addition.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from fastsim.kernels.bounds import Singles, Terms, VectorStats, estimate, fill_terms, terms_at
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
from fastsim.kernels.llvm import F32, I64, Emitter, Value, emitted, lowest_bit
from fastsim.kernels.screen import Block, is_plain
from fastsim.kernels.thresholds import Hits, Thresholds, offer, threshold_of
from fastsim.kernels.tiles import PANEL, Packed, multiply_whole

ADD, MULTIPLY, DIRECTION = range(3)
SAME_DIRECTION = 1e-24  # a squared gap between unit vectors that is only rounding

STRIP = 64
TOPS = 8
ROUNDING = 2.0**-21  # of a float32 sum of three, twice over
TOO_LARGE = 1e36
_PLAIN_ROUNDING = 2.0**-17  # that, and a dozen float32 operations on numbers under 5
_CUT_ROUNDING = 2.0**-30  # far more than that of any float64 sum over a vector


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


@inlined
def _fill_target(asked: Questions, question: int, out: Doubles) -> None:
    a = asked.trios[question, 0]
    star = asked.trios[question, 1]
    b = asked.trios[question, 2]
    of_a = asked.signs[0] * asked.scales[a]
    of_star = asked.signs[1] * asked.scales[star]
    of_b = asked.signs[2] * asked.scales[b]
    words = asked.vectors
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
def fill_analogy_sort_keys(
    rows: Singles,
    row_places: Integers,
    asked: Questions,
    questions: Integers,
    work: Doubles,
    out: Doubles,
) -> None:
    """The exact key of each pair of a row and a question. `work` holds two vectors."""
    dim = rows.shape[1]
    target = work[0]
    moved = work[1]
    for pair in range(len(out)):
        row = rows[row_places[pair]]
        question = questions[pair]
        square = moments(row, COSINE)[1]
        b = asked.trios[question, 2]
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
            product = sum_products(moved, target, dim)
            square = sum_products(moved, moved, dim)
            square = square if square > SAME_DIRECTION else np.nan
        else:
            product = sum_products(row, target, dim)
        out[pair] = cosine(product, square, sum_products(target, target, dim))


class Ranges(NamedTuple):
    """One thread's working space, for a strip of rows."""

    products: Singles  # words x STRIP
    terms: Doubles  # the fields of Terms x STRIP
    singles: Singles  # the same, rounded
    wanted: NDArray[np.uint16]
    # The most that each word's key can be; then the most that minus its key can be; then zeros.
    highs: Singles  # (2 * words + 1) x STRIP
    tops: Singles  # a line for each of those and each pair x TOPS: the most of several rows
    pairs: NDArray[np.int32]  # pairs x 2: lines of `highs`
    lines: NDArray[np.int32]  # questions x 4: three of `highs`, and its pair's of `tops`
    needs: Singles  # questions x 2: the threshold in the form that `_finder` tests, and a constant
    bits: Integers  # one number: a bit for each row that passed that test


@inlined
def _fill_any(
    line: Singles, word: Terms, rows: VectorStats, used: int, at: int, work: Ranges
) -> None:
    highs = work.highs[at]
    negated = work.highs[len(work.highs) // 2 + at]
    most = 1.0 if rows.metric == COSINE else np.inf
    for i in range(used):
        key, error = estimate(line[i], terms_at(work.terms, i), word, rows)
        size = abs(key) + error
        # Where float32 could overflow, infinity lets the row pass.
        error += ROUNDING * size + 1 / TOO_LARGE if size < TOO_LARGE else np.inf
        key = key if size < TOO_LARGE else 0.0
        highs[i] = key + error
        negated[i] = most if error - key > most else error - key


@emitted(types.void)
def _fill_plain(
    emit: Emitter, products: Value, rows: Value, word: Value, highs: Value, negated: Value
) -> None:
    """Bound a word's cosines as `estimate` does.

    `word` is its reach, residual, lift and slack.
    """
    build = emit.ir
    floats = ir.VectorType(F32, STRIP)
    residual, length, half_square = (emit.load(emit.at(rows, i * STRIP), floats) for i in range(3))
    of_word = [emit.splat(build.fptrunc(part, F32), STRIP) for part in word[:4]]
    one = floats([1.0] * STRIP)
    key = build.fadd(emit.load(products, floats), build.fsub(of_word[2], half_square))
    error = emit.fused(residual, of_word[0], emit.fused(length, of_word[1], of_word[3]))
    emit.store(build.fadd(key, error), highs)
    below = build.fsub(error, key)
    emit.store(build.select(build.fcmp_ordered(">", below, one), one, below), negated)


def _store_tops(emit: Emitter, most: Value, out: Value) -> None:
    while (half := most.type.count // 2) >= TOPS:
        low, high = (emit.pick(most, list(range(at, at + half))) for at in (0, half))
        most = emit.ir.select(emit.ir.fcmp_ordered(">", low, high), low, high)
    emit.store(most, out)


@emitted(types.void)
def _word_tops(emit: Emitter, highs: Value, out: Value) -> None:
    _store_tops(emit, emit.load(highs, ir.VectorType(F32, STRIP)), out)


def _join(emit: Emitter, rule: int, a: Value, star: Value, extra: Value) -> Value:
    """The part of a question's test that its pair decides."""
    if rule != MULTIPLY:
        return emit.ir.fadd(a, star)
    one = a.type([1.0] * a.type.count)
    return emit.ir.fdiv(emit.ir.fadd(one, star), emit.ir.fadd(emit.ir.fsub(one, a), extra))


def _pair_tops(rule: int) -> Callable[..., None]:
    def fill(emit: Emitter, a: Value, star: Value, extra: Value, out: Value) -> None:
        a, star = (emit.load(line, ir.VectorType(F32, STRIP)) for line in (a, star))
        _store_tops(emit, _join(emit, rule, a, star, emit.splat(extra, STRIP)), out)

    return emitted(types.void)(fill)


_sum_tops = _pair_tops(ADD)
_ratio_tops = _pair_tops(MULTIPLY)


@bare_kernel
def fill_ranges(
    given: Singles, rows: VectorStats, first: int, words: Doubles, rule: int, work: Ranges
) -> None:
    """Bound each word's and each pair's keys for a strip of rows.

    It uses the whole block's products, if BLAS has `given` them; else `work.products`.
    """
    count = words.shape[1]
    used = min(STRIP, len(rows.rows) - first)
    products, column = (given, first) if len(given) else (work.products, 0)
    plain = not len(given) and used == STRIP and is_plain(rows)
    fill_terms(rows, first, used, work.terms, work.wanted)
    for field in range(3 if plain else 0):
        for i in range(STRIP):
            work.singles[field, i] = work.terms[field, i]
    for at in range(count):
        word = terms_at(words, at)
        line = products[at, column:]
        if plain:
            # No half square exceeds 2, beyond its own error.
            slack = 9 * rows.length_error + _PLAIN_ROUNDING
            own = word.length + word.residual, word.residual, 1 - word.half_square, slack
            _fill_plain(line, work.singles, own, work.highs[at], work.highs[count + at])
        else:
            _fill_any(line, word, rows, used, at, work)
        _word_tops(work.highs[at], work.tops[at])  # b is never negated
    for pair in range(len(work.pairs)):
        a = work.highs[work.pairs[pair, 0]]
        star = work.highs[work.pairs[pair, 1]]
        if rule == MULTIPLY:
            _ratio_tops(a, star, work.needs[0, 1], work.tops[len(work.highs) + pair])
        else:
            _sum_tops(a, star, work.needs[0, 1], work.tops[len(work.highs) + pair])


@inlined
def need_of(asked: Questions, question: int, threshold: float) -> float:
    if asked.rule == ADD:
        need = threshold * asked.sizes[question] - asked.offsets[question]
        return need - ROUNDING * abs(need) if abs(need) < TOO_LARGE else np.nan
    if not threshold > 1e-15:
        return np.nan
    need = threshold if asked.rule == MULTIPLY else (threshold * asked.sizes[question]) ** 2
    return 2 * need * (1 - 4 * ROUNDING)


def _finder(rule: int) -> Callable[..., int]:
    """Make a search for the next question whose need some rows may reach, and for their `bits`."""

    def find(
        emit: Emitter,
        highs: Value,
        tops: Value,
        lines: Value,
        needs: Value,
        start: Value,
        stop: Value,
        bits: Value,
    ) -> Value:
        build = emit.ir

        def line(question: Value, part: int, table: Value, width: int) -> Value:
            place = build.load(emit.at(lines, build.mul(question, I64(4)), part))
            offset = build.mul(build.zext(place, I64), I64(width))
            return emit.load(emit.at(table, offset), ir.VectorType(F32, width))

        def need(question: Value, part: int, width: int) -> Value:
            return emit.splat(build.load(emit.at(needs, build.mul(question, I64(2)), part)), width)

        def reaching(question: Value, pair: Value, b: Value) -> Value:
            """Mark the rows that may meet the need.

            It never fails because `pair` or `b` rose, so it holds for their tops too.
            """
            width = b.type.count
            zero = b.type(None)
            one = b.type([1.0] * width)
            least = need(question, 0, width)
            if rule == ADD:
                sides = build.fadd(pair, b), least
            elif rule == MULTIPLY:
                sides = build.fmul(pair, build.fadd(one, b)), least
            else:
                along = build.fadd(pair, need(question, 1, width))
                gap = build.fsub(one, b)
                gap = build.select(build.fcmp_ordered("<", gap, zero), zero, gap)
                size = emit.call(f"llvm.fabs.v{width}f32", b.type, along)
                sides = build.fmul(along, size), build.fmul(least, gap)
            return build.bitcast(build.fcmp_unordered(">=", *sides), ir.IntType(width))

        def may_reach(question: Value) -> Value:
            some = reaching(question, *(line(question, part, tops, TOPS) for part in (3, 2)))
            before = build.block
            with build.if_then(build.icmp_unsigned("!=", some, some.type(0)), likely=False):
                a, star, b = (line(question, part, highs, STRIP) for part in range(3))
                rows = reaching(question, _join(emit, rule, a, star, need(question, 1, STRIP)), b)
                inside = build.block
                build.store(rows, bits)
            found = build.phi(I64)
            found.add_incoming(I64(0), before)
            found.add_incoming(rows, inside)
            return build.icmp_unsigned("!=", found, I64(0))

        return emit.first_where(start, stop, may_reach)

    return emitted(types.int64)(find)


_next_add, _next_multiply, _next_direction = map(_finder, (ADD, MULTIPLY, DIRECTION))


@inlined
def next_question(rule: int, work: Ranges, start: int) -> int:
    given = work.highs, work.tops, work.lines, work.needs, start, len(work.lines), work.bits
    if rule == ADD:
        return _next_add(*given)
    if rule == MULTIPLY:
        return _next_multiply(*given)
    return _next_direction(*given)


class Words(NamedTuple):
    """A batch of questions as one thread's screen meets it."""

    asked: Questions
    terms: Doubles  # the fields of Terms x words
    codes: NDArray[np.uint8]  # empty on the float path
    steps: Singles  # levels x words
    order: NDArray[np.int32]  # 0, 1, 2 and so on, for the words that are multiplied together
    packed: Packed  # the block's codes
    work: Ranges


@inlined
def _ends(line: int, words: int, highs: Singles, place: int) -> tuple[float, float]:
    opposite = line if line == 2 * words else line - words if line >= words else line + words
    return -np.float64(highs[opposite, place]), np.float64(highs[line, place])


@inlined
def _key_range(asked: Questions, question: int, work: Ranges, place: int) -> tuple[float, float]:
    lines = work.lines[question]
    words = len(asked.vectors)
    (a_low, a) = _ends(lines[0], words, work.highs, place)
    (star_low, star) = _ends(lines[1], words, work.highs, place)
    (b_low, b) = _ends(lines[2], words, work.highs, place)
    offset = asked.offsets[question]
    size = asked.sizes[question]
    if asked.rule == ADD:
        # An end that was cut to -1 or 1 has no margin left for the rounding of `size`.
        low = (a_low + star_low + b_low + offset) / size
        high = (a + star + b + offset) / size
        return low - _CUT_ROUNDING * abs(low), high + _CUT_ROUNDING * abs(high)
    if asked.rule == MULTIPLY:
        low = (1 + star_low) * (1 + b_low) / (2 - 2 * a_low + 4 * asked.epsilon)
        return low, (1 + star) * (1 + b) / (2 - 2 * a + 4 * asked.epsilon)
    if b >= 1:
        return -np.inf, np.inf
    near = size * math.sqrt(2 - 2 * b)
    far = size * math.sqrt(2 - 2 * b_low)
    low = a_low + star_low + offset
    high = a + star + offset
    return min(low / near, low / far), max(high / near, high / far)


@bare_kernel
def screen_questions(
    block: Block, words: Words, thresholds: Thresholds, hits: Hits, position: int
) -> int:
    """Add a block's hits as `screen_panels` does, but with the rows in panels and not the words."""
    rows = block.stats
    given = block.products
    asked, terms, codes, steps, order, packed, work = words
    count = len(asked.trios)
    for question in range(count):
        work.needs[question, 0] = need_of(asked, question, threshold_of(thresholds, question))
        offset = asked.offsets[question] + 4 * ROUNDING
        work.needs[question, 1] = 2 * asked.epsilon if asked.rule == MULTIPLY else offset
    for first in range(position // count * STRIP, len(rows.rows), STRIP):
        if len(codes):
            multiply_whole(codes, steps, order, packed, first // PANEL, work.products)
        fill_ranges(given, rows, first, terms, asked.rule, work)
        question = next_question(asked.rule, work, position % count)
        while question < count:
            if hits.filled[0] + STRIP > len(hits.pairs):
                return first // STRIP * count + question
            bits = work.bits[0]
            while bits:
                place = lowest_bit(bits)
                bits &= bits - 1
                low, high = _key_range(asked, question, work, place)
                if not high < threshold_of(thresholds, question) and work.wanted[place]:
                    likely = (low * (1 + thresholds.caution) + high * (1 - thresholds.caution)) / 2
                    offer(thresholds, hits, question, rows.rows[first + place], high, likely)
            work.needs[question, 0] = need_of(asked, question, threshold_of(thresholds, question))
            question = next_question(asked.rule, work, question + 1)
        position = 0
    return -1
