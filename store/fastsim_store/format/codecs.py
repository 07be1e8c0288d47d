"""How each version of the codes lies in the file, and which buffer each of its arrays fills.

Nothing else names an array under /screen. docs/store-format.md describes them, and
fastsim/kernels/planes.py is the compiled half. Version 2 is version 3 with one level.
"""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim_store.format import codes
from fastsim_store.format.codes import Frame, Levels, code_width
from fastsim_store.format.layout import Layout
from fastsim_store.format.rows import CheckedArray

# Any change to the encoding needs a new version: old codes read the new way would mislead.
NEWEST = 3
VERSIONS = (1, 2, NEWEST)

FRAME = {name: f"screen/{name}" for name in ("centre", "mirrors", "axes")}
REFINING = ("low", "residuals")  # the buffers that a first, coarse pass does without

Stored = dict[str, NDArray[Any]]  # by the buffer that each is read into


class Codec(NamedTuple):
    """The arrays that hold one store's codes."""

    version: int
    levels: Levels

    @property
    def highs(self) -> list[str]:
        """The buffers of the high plane, one for each level. Version 1 has no planes."""
        later = [f"high_{cut}" for cut in self.levels.cuts]
        return ["high", *later] if self.version > 1 else []

    @property
    def scales(self) -> list[str]:
        """The buffers of each level's scales. A single level needs none."""
        cuts = self.levels.cuts
        return ["scales", *(f"scales_{cut}" for cut in cuts)] if cuts else []

    @property
    def paths(self) -> dict[str, str]:
        """The arrays that have a line for each row, by their buffers."""
        if self.version == 1:
            return {"codes": "screen/codes", "quantisation": "screen/facts"}
        uses = *self.highs, *self.scales, "quantisation", *REFINING
        return {use: f"screen/{use}" for use in uses}

    def layouts(self, rows: int) -> dict[str, Layout]:
        levels = self.levels
        spans = levels.spans
        width = code_width(levels.dim)
        lines = {use: ("u1", (b - a) // 2) for use, (a, b) in zip(self.highs, spans, strict=False)}
        lines |= {"codes": ("u1", width), "low": ("u1", width // 2)}
        lines |= dict.fromkeys(self.scales, ("<u2", 1))
        lines |= {"quantisation": ("<f4", 3), "residuals": ("<f4", 1)}
        shapes = (levels.dim, 1), (levels.mirrors, levels.dim), (levels.turned, levels.turned)
        return {
            path: Layout(np.dtype("<f4"), *shape)
            for path, shape in zip(FRAME.values(), shapes, strict=True)
            if shape[0]
        } | {
            path: Layout(np.dtype(lines[use][0]), rows, lines[use][1])
            for use, path in self.paths.items()
        }

    def pack(self, rows: codes.Encoded) -> Stored:
        """Split codes into their top four bits and their other three, two dimensions a byte.

        Four is the least that pays: on GloVe, three bits leave 26 times as many rows to rescore.
        """
        low = rows.codes & np.uint8(7)
        # The high plane alone takes the low bits to be halfway.
        errors = low[:, : self.levels.dim].astype(np.float32)
        errors -= 3.5
        errors += rows.errors
        coarse = rows.quantisation.copy()
        lengths = coarse[:, codes.LENGTH]
        coarse[:, codes.RESIDUAL] = codes.residuals(errors, rows.steps, lengths, self.levels)
        return {
            **dict(zip(self.highs, self._paired(rows.codes // np.uint8(8)), strict=True)),
            "low": np.hstack(self._paired(low)),
            "quantisation": coarse,
            "residuals": rows.quantisation[:, codes.RESIDUAL, None],
            **dict(zip(self.scales, rows.scales[:, :, None], strict=False)),
        }

    def _paired(self, plane: NDArray[np.uint8]) -> list[NDArray[np.uint8]]:
        """For each level, its first half in the low nibbles and its second in the high ones."""
        raised = plane * np.uint8(16)
        halves = ((start, (start + stop) // 2, stop) for start, stop in self.levels.spans)
        pairs = (plane[:, start:middle] | raised[:, middle:stop] for start, middle, stop in halves)
        return list(map(np.ascontiguousarray, pairs))


class Screen:
    """An open store's codes."""

    def __init__(self, codec: Codec, arrays: Mapping[str, CheckedArray]) -> None:
        self.codec = codec
        self.levels = codec.levels
        self.highs = codec.highs
        self.scales = codec.scales
        self.arrays = {use: arrays[path] for use, path in codec.paths.items()}
        self._of_frame = {name: arrays[path] for name, path in FRAME.items() if path in arrays}
        self.centre = self._read("centre", 1)[:, 0]  # it is a mean of unit rows

    @functools.cached_property
    def frame(self) -> Frame:
        """The centre and the rotation, which only a search reads."""
        rotation: Any = {name: self._read(name, 2) for name in self._of_frame.keys() - {"centre"}}
        return Frame.plain(self.centre)._replace(levels=self.levels, **rotation)

    def _read(self, name: str, most: float) -> NDArray[np.float32]:
        array = self._of_frame[name]
        values = array.read(0, len(array))
        if not -most <= values.min() <= values.max() <= most:
            raise array.file.damaged(f"/{FRAME[name]} is out of range")
        return values
