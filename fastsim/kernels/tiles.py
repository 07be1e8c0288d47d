"""Integer products of codes, a register tile at a time.

One side stays as stored: a row's four bytes are broadcast. The other is packed into panels of 16,
one in each lane. Each segment of a panel opens with the value that its sums start from, which
cancels the stored side's offset. A tile multiplies one segment of one level, for any rows of a
list, and scales the sums by both sides' steps.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import DTypeLike, NDArray

from fastsim.kernels.instructions import CHOSEN
from fastsim.kernels.jit import bare_kernel, inlined
from fastsim.kernels.llvm import F32, I32, I64, Emitter, Value, emitted, smaller

TILE_ROWS = CHOSEN.rows
PANEL = 16
PANELS_AT_ONCE = CHOSEN.panels
LANES = PANEL * PANELS_AT_ONCE  # of the widest tile
# Buffers of codes hold a multiple of this many rows, so that either side can read whole tiles.
ROW_MULTIPLE = 48
# Kernels that go row by row touch whole registers: up to this many bytes past a row's end.
OVERREAD = 64

OFFSET = 64
_GROUP = 4 * PANEL
_LANES = ir.VectorType(I32, CHOSEN.lanes)
FLOATS = ir.VectorType(F32, CHOSEN.lanes)


def aligned(shape: tuple[int, int], kind: DTypeLike) -> NDArray[Any]:
    """An empty array that starts on a cache line, so that no whole register straddles two."""
    size = shape[0] * shape[1] * np.dtype(kind).itemsize
    room = np.empty(size + 64, np.uint8)
    return room[-room.ctypes.data % 64 :][:size].view(kind).reshape(shape)


class Packed(NamedTuple):
    """Coded vectors in panels."""

    # For each level: its first dimension, its end, its segments' width, and its place in a panel.
    levels: NDArray[np.int64]
    panels: NDArray[np.int16]
    steps: NDArray[np.float32]  # levels x lanes, filled up to a multiple of LANES


def empty_panels(
    count: int, segments: list[tuple[int, int, int]]
) -> tuple[NDArray[np.int64], NDArray[np.int16]]:
    """Make room for `count` vectors in panels, and give it as the start of a Packed.

    `segments` has each level's start, its end, and the most that a 16-bit sum may cover.
    """
    levels = []
    size = 0
    for start, stop, safe in segments:
        width = stop - start
        # Only 16-bit sums need to stop short of the whole level.
        segment = safe if CHOSEN.narrow else width
        levels.append((start, stop, segment, size))
        size += (width // 4 + -(-width // segment)) * _GROUP
    return np.array(levels, np.int64), aligned((-(-count // PANEL), size // 2), np.int16)


@emitted(types.void)
def _pack_segment(
    emit: Emitter, codes: Value, width: Value, groups: Value, panel: Value, place: Value
) -> None:
    build = emit.ir
    whole = ir.VectorType(I32, PANEL)
    panel = emit.at(build.bitcast(panel, codes.type), place)
    parts = range(0, _GROUP, 4 * CHOSEN.lanes)
    offsets = _LANES([0x01010101 * OFFSET] * CHOSEN.lanes)

    def pack_group(group: Value, sums: list[Value]) -> list[Value]:
        gathered = whole(None)
        for lane in range(PANEL):
            four = emit.at(codes, build.mul(width, I64(lane)), build.mul(group, I64(4)))
            gathered = build.insert_element(gathered, emit.load(four, I32), I32(lane))
        octets = ir.VectorType(ir.IntType(8), _GROUP)
        signed = build.sub(octets([OFFSET] * _GROUP), build.bitcast(gathered, octets))
        target = emit.at(panel, _GROUP, build.mul(group, I64(_GROUP)))
        emit.store(build.neg(signed), target)
        negated = [emit.pick(signed, list(range(p, p + 4 * CHOSEN.lanes))) for p in parts]
        return [
            CHOSEN.multiply_add(emit, total, offsets, build.bitcast(part, _LANES))
            for total, part in zip(sums, negated, strict=True)
        ]

    starts = emit.loop(groups, [_LANES(None) for _ in parts], pack_group)
    for part, start in zip(parts, starts, strict=True):
        emit.store(start, emit.at(panel, part))


@bare_kernel
def pack_panels(
    codes: NDArray[np.uint8], count: int, levels: NDArray[np.int64], panels: NDArray[np.int16]
) -> None:
    """Pack the first `count` rows. `codes` must hold whole panels."""
    pitch = codes.shape[1]
    for panel in range((count + PANEL - 1) // PANEL):
        place = 0
        for level in levels:
            for start in range(level[0], level[1], level[2]):
                groups = smaller(level[2], level[1] - start) // 4
                _pack_segment(codes[panel * PANEL, start:], pitch, groups, panels[panel], place)
                place += (groups + 1) * _GROUP


class Segment(NamedTuple):
    """One segment of some listed rows and of the panels that they meet, as an emitter gets it."""

    codes: Value
    pitch: Value
    steps: Value
    listed: Value  # not empty, and read on to the end of a tile
    count: Value
    groups: Value  # of four dimensions
    panel: Value
    place: Value  # of the segment in a panel
    gap: Value  # from one panel to the next
    wide: Value  # whether there are PANELS_AT_ONCE panels, and not only one
    lane_steps: Value
    adding: Value  # to the products of earlier segments


@inlined
def segment_of(
    codes: NDArray[np.uint8],
    steps: NDArray[np.float32],
    listed: NDArray[np.int32],
    packed: Packed,
    level: int,
    panel: int,
    start: int,
) -> tuple[Any, ...]:
    """The fields of the Segment that begins at dimension `start`. `steps` are the level's."""
    (first, stop, segment, place) = packed.levels[level]
    place += (start - first) // segment * (segment // 4 + 1) * _GROUP
    groups = smaller(segment, stop - start) // 4
    wide = panel + PANELS_AT_ONCE <= len(packed.panels)
    rows = codes[0, start:], codes.shape[1], steps, listed, len(listed), groups
    lanes = packed.panels[panel], place, 2 * packed.panels.shape[1], wide
    return rows + lanes + (packed.steps[level, panel * PANEL :], start > 0)


# Given a row, its products and how many rows have been kept: 1 to keep this one too, or 0.
Keeps = Callable[[Value, list[Value], Value], Value]


def _tile_sums(emit: Emitter, segment: Segment, entries: Value, columns: range) -> list[Value]:
    """The integer sums of a tile, one row's registers after another's."""
    build = emit.ir
    # The rows' pointers leave three registers: for a place that rises to 0, a panel, and the gap.
    width = build.mul(segment.groups, I64(4))
    ends = emit.at(segment.codes, width, -4)
    rows = [build.zext(build.load(emit.at(entries, i)), I64) for i in range(TILE_ROWS)]
    sources = [emit.opaque(emit.at(ends, build.mul(row, segment.pitch))) for row in rows]

    def load_group(group: Value) -> list[Value]:
        parts = (divmod(column, PANEL) for column in columns)
        places = (emit.at(group, build.mul(segment.gap, I64(a)), 4 * b) for a, b in parts)
        return [emit.load(place, _LANES) for place in places]

    def add_group(carried: list[Value]) -> tuple[Value, list[Value]]:
        place = emit.opaque(build.add(carried[0], I64(4)))
        results = [place, emit.opaque(emit.at(carried[1], _GROUP))]
        registers = load_group(results[1])
        for source in sources:
            spread = emit.splat(emit.load(emit.at(source, place), I32), CHOSEN.lanes)
            for lanes in registers:
                results.append(CHOSEN.multiply_add(emit, carried[len(results)], spread, lanes))
        return build.icmp_signed("!=", place, I64(0)), results

    packed = emit.at(build.bitcast(segment.panel, segment.codes.type), segment.place)
    return emit.repeat([build.neg(width), packed, *load_group(packed) * TILE_ROWS], add_group)[2:]


def emit_tiles(
    emit: Emitter, segment: Segment, out: Value, pitch: Value, keeper: Callable[[int], Keeps]
) -> Value:
    """Multiply the listed rows, and give the number that are kept.

    `out` has a line of products for each place in the list, and those of the kept rows close up.
    The sums leave no registers, so whatever else a tile needs is fetched again after them. That is
    when `keeper` is called, with the number of registers that a row has.
    """
    build = emit.ir
    zeros = cgutils.alloca_once(build, F32, LANES)
    emit.store(ir.VectorType(F32, LANES)(None), zeros)
    earlier = build.select(segment.adding, out, zeros)
    earlier_pitch = build.select(segment.adding, pitch, I64(0))
    total = cgutils.alloca_once_value(build, I64(0))
    done = build.append_basic_block()

    def finish(top: Value, sums: list[Value], columns: range) -> None:
        keeps = keeper(len(columns))
        lines = emit.at(earlier, build.mul(top, earlier_pitch)), out, emit.at(segment.listed, top)
        before, after, entries, steps = map(emit.opaque, (*lines, segment.steps))
        of_lanes = [emit.load(emit.at(segment.lane_steps, at), FLOATS) for at in columns]
        left = emit.opaque(build.sub(segment.count, top))
        stride = emit.opaque(earlier_pitch)
        each_sum = iter(sums)
        for place in range(TILE_ROWS):
            row = build.zext(build.load(emit.at(entries, place)), I64)
            step = emit.splat(build.load(emit.at(steps, row)), CHOSEN.lanes)
            kept = build.load(total)
            target = emit.at(after, build.mul(kept, pitch))
            products = []
            for column, of_lane in zip(columns, of_lanes, strict=True):
                whole = build.sitofp(CHOSEN.widen(emit, next(each_sum)), FLOATS)
                so_far = emit.load(emit.at(before, column), FLOATS)
                products.append(emit.fused(build.fmul(whole, of_lane), step, so_far))
                emit.store(products[-1], emit.at(target, column))
            build.store(build.add(kept, keeps(row, products, kept)), total)
            before = emit.at(before, stride)
            with build.if_then(build.icmp_signed("==", left, I64(place + 1)), likely=False):
                build.branch(done)

    def all_tiles(lanes: int) -> None:
        columns = range(0, lanes, CHOSEN.lanes)

        def tile(number: Value, nothing: list[Value]) -> list[Value]:
            top = build.mul(number, I64(TILE_ROWS))
            sums = _tile_sums(emit, segment, emit.at(segment.listed, top), columns)
            finish(top, sums, columns)
            return []

        emit.loop(segment.count, [], tile)  # the last row leaves it sooner

    if PANELS_AT_ONCE == 1:
        all_tiles(PANEL)
    else:
        emit.either(segment.wide, lambda wide: all_tiles(LANES if wide else PANEL))
    build.branch(done)
    build.position_at_end(done)
    return build.load(total)


@emitted(types.void)
def _multiply_segment(emit: Emitter, segment: list[Value], out: Value, pitch: Value) -> None:
    emit_tiles(emit, Segment(*segment), out, pitch, lambda _: lambda *row: I64(1))


@emitted(types.void)
def fill_up(emit: Emitter, listed: Value, count: Value) -> None:
    """Repeat a list's last row to the end of its tile. The list needs PANEL spare places."""
    end = emit.at(listed, count)
    emit.store(emit.splat(emit.ir.load(emit.at(end, -1)), PANEL), end)


@bare_kernel
def multiply_level(
    codes: NDArray[np.uint8],
    steps: NDArray[np.float32],
    listed: NDArray[np.int32],
    packed: Packed,
    level: int,
    panel: int,
    out: NDArray[np.float32],
    out_pitch: int,
) -> None:
    """Multiply one level of the listed rows by up to LANES lanes, from `panel` on.

    The first level sets out[place in the list * out_pitch + lane], and the others add to it.
    """
    (first, stop, width, _) = packed.levels[level]
    for start in range(first, stop, width):
        segment = segment_of(codes, steps, listed, packed, level, panel, start)
        _multiply_segment(segment, out, out_pitch)


@bare_kernel
def multiply_whole(
    codes: NDArray[np.uint8],
    steps: NDArray[np.float32],
    order: NDArray[np.int32],
    packed: Packed,
    first: int,
    out: NDArray[np.float32],
) -> None:
    """Fill `out` with the products of all levels of all rows, and the lanes from panel `first` on.

    The rows fill whole tiles, as does `order`, which counts from 0 as many as stay in cache.
    """
    pitch = out.shape[1]
    for top in range(0, len(codes), len(order)):
        listed = order[: len(codes) - top]
        for panel in range(
            first, smaller(first + pitch // PANEL, len(packed.panels)), PANELS_AT_ONCE
        ):
            corner = out[top, (panel - first) * PANEL :]
            for level in range(len(steps)):
                of_rows = steps[level, top:]
                multiply_level(codes[top:], of_rows, listed, packed, level, panel, corner, pitch)
