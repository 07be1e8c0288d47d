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
from numpy.typing import DTypeLike, NDArray

from fastsim.kernels.instructions import CHOSEN
from fastsim.kernels.jit import bare_kernel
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
_FLOATS = ir.VectorType(F32, CHOSEN.lanes)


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


def _tiles_for(panels: int) -> Callable[..., None]:
    """Make the products of listed rows with some adjacent panels, which lie `gap` bytes apart."""
    parts = [(panel, lane) for panel in range(panels) for lane in range(0, PANEL, CHOSEN.lanes)]
    columns = [PANEL * panel + lane for panel, lane in parts]

    def tiles(
        emit: Emitter,
        codes: Value,
        pitch: Value,
        steps: Value,
        listed: Value,
        count: Value,
        groups: Value,
        first_panel: Value,
        place: Value,
        gap: Value,
        lane_steps: Value,
        adding: Value,
        out: Value,
        out_pitch: Value,
    ) -> None:
        build = emit.ir
        packed = emit.at(build.bitcast(first_panel, codes.type), place)

        def load_group(group: Value) -> list[Value]:
            places = [emit.at(group, build.mul(gap, I64(panel)), 4 * lane) for panel, lane in parts]
            return [emit.load(place, _LANES) for place in places]

        def rows_at(entries: Value) -> list[Value]:
            return [build.zext(build.load(emit.at(entries, i)), I64) for i in range(TILE_ROWS)]

        def multiply(rows: list[Value]) -> list[Value]:
            sources = [emit.opaque(emit.at(codes, build.mul(row, pitch))) for row in rows]

            def add_group(group: Value, sums: list[Value]) -> list[Value]:
                registers = load_group(emit.at(packed, _GROUP, build.mul(group, I64(_GROUP))))
                results: list[Value] = []
                for source in sources:
                    four = emit.load(emit.at(source, build.mul(group, I64(4))), I32)
                    spread = emit.splat(four, CHOSEN.lanes)
                    for lanes in registers:
                        results.append(CHOSEN.multiply_add(emit, sums[len(results)], spread, lanes))
                return results

            return emit.loop(groups, load_group(packed) * TILE_ROWS, add_group)

        def finish(entries: Value, sums: list[Value], added: bool) -> None:
            of_lanes = [emit.load(emit.at(lane_steps, column), _FLOATS) for column in columns]
            results: list[tuple[Value, Value]] = []
            for row in rows_at(emit.opaque(entries)):
                step = emit.splat(build.load(emit.at(steps, row)), CHOSEN.lanes)
                line = emit.at(out, build.mul(row, out_pitch))
                for column, of_lane in zip(columns, of_lanes, strict=True):
                    total = build.sitofp(CHOSEN.widen(emit, sums[len(results)]), _FLOATS)
                    factors = build.fmul(total, of_lane), step
                    target = emit.at(line, column)
                    before = [emit.load(target, _FLOATS)] if added else []
                    product = emit.fused(*factors, *before) if added else build.fmul(*factors)
                    results.append((product, target))
            # Only now, so that a row which fills up the list is not added to twice.
            for result in results:
                emit.store(*result)

        def tile(number: Value, nothing: list[Value]) -> list[Value]:
            entries = emit.at(listed, build.mul(number, I64(TILE_ROWS)))
            sums = multiply(rows_at(entries))
            emit.either(adding, lambda added: finish(entries, sums, added))
            return []

        emit.loop(build.udiv(build.add(count, I64(TILE_ROWS - 1)), I64(TILE_ROWS)), [], tile)

    return emitted(types.void)(tiles)


_single_tiles = _tiles_for(1)
_widest_tiles = _tiles_for(PANELS_AT_ONCE)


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

    The first level sets out[row * out_pitch + lane], and the others add to it. `steps` are the
    rows', for this level. The list is not empty, and is read on to the end of a tile.
    """
    (first, stop, segment, place) = packed.levels[level]
    gap = 2 * packed.panels.shape[1]
    of_lanes = packed.steps[level, panel * PANEL :]
    for start in range(first, stop, segment):
        groups = smaller(segment, stop - start) // 4
        rows = codes[0, start:], codes.shape[1], steps, listed, len(listed), groups
        lanes = packed.panels[panel], place, gap, of_lanes
        given = rows + lanes + (start > 0, out, out_pitch)
        if PANELS_AT_ONCE > 1 and panel + PANELS_AT_ONCE <= len(packed.panels):
            _widest_tiles(*given)
        else:
            _single_tiles(*given)
        place += (groups + 1) * _GROUP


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
