"""How each version of the codes lies in the file, and which buffer each of its arrays fills.

Nothing else names an array under /screen. docs/store-format.md describes them, and
fastsim/kernels/planes.py is the compiled half of version 2.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim_store.format import codes
from fastsim_store.format.layout import Layout

CENTRE = "screen/centre"

Stored = dict[str, NDArray[Any]]  # by the buffer that each is read into


class Codec(NamedTuple):
    """How one version of the codes lies in the file.

    Any change to the encoding needs a new one: old codes read the new way would mislead.
    """

    version: int
    paths: dict[str, str]  # the array in the file, by its buffer
    pack: Callable[[codes.Encoded], Stored]
    refining: tuple[str, ...] = ()  # the buffers that a first, coarse pass does without

    def layouts(self, rows: int, dim: int) -> dict[str, Layout]:
        shapes = ((0, codes.code_width(dim)), "u1"), ((0, 3), "<f4"), ((0, dim), "<f4")
        nothing = codes.Encoded(*(np.empty(*shape) for shape in shapes))
        return {CENTRE: Layout(np.dtype("<f4"), dim)} | {
            self.paths[buffer]: Layout(values.dtype, rows, values.shape[1])
            for buffer, values in self.pack(nothing).items()
        }


def _as_bytes(rows: codes.Encoded) -> Stored:
    return {"codes": rows.codes, "quantisation": rows.quantisation}


def _as_planes(rows: codes.Encoded) -> Stored:
    """A code's top four bits, and its other three. Each plane holds two dimensions a byte.

    Four is the least that pays: on GloVe, three bits leave 26 times as many rows to rescore.
    """
    high = rows.codes >> 3
    low = rows.codes & 7
    half = rows.codes.shape[1] // 2
    # The high plane alone takes the low bits to be halfway.
    errors = np.subtract(low[:, : rows.errors.shape[1]], np.float32(3.5), dtype=np.float32)
    errors += rows.errors
    coarse = rows.quantisation.copy()
    coarse[:, codes.RESIDUAL] = codes.residuals(errors, coarse)
    return {
        "high": high[:, :half] | high[:, half:] * np.uint8(16),
        "low": low[:, :half] | low[:, half:] * np.uint8(16),
        "quantisation": coarse,
        "residuals": rows.quantisation[:, codes.RESIDUAL, None],
    }


_BYTES = Codec(1, {"codes": "screen/codes", "quantisation": "screen/facts"}, _as_bytes)
_PLANES = {name: f"screen/{name}" for name in ("high", "quantisation", "low", "residuals")}
NEWEST = Codec(2, _PLANES, _as_planes, refining=("low", "residuals"))
CODECS: dict[object, Codec] = {codec.version: codec for codec in (_BYTES, NEWEST)}
