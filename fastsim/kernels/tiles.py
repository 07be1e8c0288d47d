"""Integer products of codes, a register tile at a time.

One side stays as stored: a row's four bytes are broadcast. The other is packed into panels of 16,
one in each lane. Each segment of a panel opens with the value that its sums start from, which
cancels the stored side's offset.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import DTypeLike, NDArray

from fastsim.kernels.instructions import CHOSEN
from fastsim.kernels.jit import bare_kernel
from fastsim.kernels.llvm import F32, I32, I64, Emitter, Value, emitted

TILE_ROWS = 12
PANEL = 16
PANELS_AT_ONCE = CHOSEN.panels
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


def summed_together(width: int, safe_segment: int) -> int:
    """The segment to multiply in: only 16-bit sums need to stop short of the whole row."""
    return safe_segment if CHOSEN.narrow else width


def empty_panels(count: int, width: int, segment: int) -> NDArray[np.int16]:
    """Room for `count` packed rows."""
    shape = -(-count // PANEL), (width // 4 + -(-width // segment)) * _GROUP // 2
    return aligned(shape, np.int16)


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
    codes: NDArray[np.uint8], count: int, segment: int, panels: NDArray[np.int16]
) -> None:
    """Pack the first `count` rows. `codes` must hold whole panels."""
    width = codes.shape[1]
    for panel in range((count + PANEL - 1) // PANEL):
        place = 0
        for start in range(0, width, segment):
            groups = min(segment, width - start) // 4
            _pack_segment(codes[panel * PANEL, start:], width, groups, panels[panel], place)
            place += (groups + 1) * _GROUP


def _tile_for(panels: int) -> Callable[..., None]:
    """Make a tile of TILE_ROWS rows by some adjacent panels, which lie `gap` bytes apart."""
    parts = [(panel, lane) for panel in range(panels) for lane in range(0, PANEL, CHOSEN.lanes)]

    def tile(
        emit: Emitter,
        codes: Value,
        width: Value,
        segment: Value,
        first_panel: Value,
        gap: Value,
        out: Value,
        pitch: Value,
    ) -> None:
        build = emit.ir

        def load_group(group: Value) -> list[Value]:
            places = [emit.at(group, build.mul(gap, I64(panel)), 4 * lane) for panel, lane in parts]
            return [emit.load(place, _LANES) for place in places]

        def multiply(rows: list[Value], start: Value, length: Value, packed: Value) -> list[Value]:
            sources = [emit.opaque(emit.at(codes, build.mul(row, width), start)) for row in rows]

            def add_group(group: Value, sums: list[Value]) -> list[Value]:
                registers = load_group(emit.at(packed, _GROUP, build.mul(group, I64(_GROUP))))
                results: list[Value] = []
                for source in sources:
                    four = emit.load(emit.at(source, build.mul(group, I64(4))), I32)
                    spread = emit.splat(four, CHOSEN.lanes)
                    for lanes in registers:
                        results.append(CHOSEN.multiply_add(emit, sums[len(results)], spread, lanes))
                return results

            sums = emit.loop(build.lshr(length, I64(2)), load_group(packed) * len(rows), add_group)
            return [build.sitofp(CHOSEN.widen(emit, total), _FLOATS) for total in sums]

        def multiply_rows(part_of_tile: Value, nothing: list[Value]) -> list[Value]:
            first = build.mul(part_of_tile, I64(CHOSEN.rows))
            rows = [build.add(first, I64(row)) for row in range(CHOSEN.rows)]
            lines = [emit.at(out, build.mul(row, pitch)) for row in rows]
            places = [(line, PANEL * panel + lane) for line in lines for panel, lane in parts]
            packed = build.bitcast(first_panel, codes.type)
            if not CHOSEN.narrow:
                for place, total in zip(places, multiply(rows, I64(0), width, packed), strict=True):
                    emit.store(total, emit.at(*place))
                return []

            def add_segment(number: Value, carried: list[Value]) -> list[Value]:
                start = build.mul(number, segment)
                left = build.sub(width, start)
                length = build.select(build.icmp_signed("<", left, segment), left, segment)
                totals = multiply(rows, start, length, carried[0])
                for place, total in zip(places, totals, strict=True):
                    target = emit.at(*place)
                    emit.store(build.fadd(emit.load(target, _FLOATS), total), target)
                return [emit.at(carried[0], _GROUP, build.mul(length, I64(PANEL)))]

            for place in places:
                emit.store(_FLOATS(None), emit.at(*place))
            segments = build.udiv(build.add(width, build.sub(segment, I64(1))), segment)
            emit.loop(segments, [packed], add_segment)
            return []

        emit.loop(I64(TILE_ROWS // CHOSEN.rows), [], multiply_rows)

    return emitted(types.void)(tile)


_single_tile = _tile_for(1)
_widest_tile = _tile_for(PANELS_AT_ONCE)


@bare_kernel
def multiply_panels(
    codes: NDArray[np.uint8], segment: int, panels: NDArray[np.int16], out: NDArray[np.float32]
) -> None:
    """Multiply rows of codes by packed panels.

    out[row, PANEL * panel + lane] = codes[row] . that lane. Reads and writes whole tiles.
    """
    width = codes.shape[1]
    gap = 2 * panels.shape[1]
    pitch = out.shape[1]
    panel = 0
    while panel < len(panels):
        wide = PANELS_AT_ONCE > 1 and panel + PANELS_AT_ONCE <= len(panels)
        for row in range(0, len(codes), TILE_ROWS):
            target = out[row, panel * PANEL :]
            if wide:
                _widest_tile(codes[row], width, segment, panels[panel], gap, target, pitch)
            else:
                _single_tile(codes[row], width, segment, panels[panel], gap, target, pitch)
        panel += PANELS_AT_ONCE if wide else 1
