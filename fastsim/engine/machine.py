"""Which kernel this machine uses."""

import functools
import os
import warnings
from collections.abc import Callable

import numpy as np

from fastsim.kernels import few_queries, row_products, tiles
from fastsim.kernels.instructions import CHOSEN, PORTABLE
from fastsim.kernels.planes import Planes
from fastsim_store.errors import FastsimWarning
from fastsim_store.format import codecs, codes

FLOAT_PATH = "blas-float32"
_TRIED = codes.Levels(364, (64,))  # a narrow level, and one of two segments


def kernel_name() -> str:
    return CHOSEN.name if has_integer_kernel() else FLOAT_PATH


def has_integer_kernel(*, panels: bool = True) -> bool:
    """Whether this machine has an integer kernel that multiplies rightly.

    A search without `panels` need not wait for those to be compiled and checked.
    """
    if CHOSEN is PORTABLE or os.environ.get("FASTSIM_KERNEL") == FLOAT_PATH:
        return False
    return _passes(_panels_multiply_rightly if panels else _rows_multiply_rightly)


@functools.cache
def _passes(check: Callable[[codes.Encoded], bool]) -> bool:
    """Compare with plain integer arithmetic, on codes that reach the 16-bit limit."""
    count = tiles.ROW_MULTIPLE
    dim = _TRIED.dim
    vectors = np.sin(np.arange(count * dim, dtype=np.float32) ** 1.5).reshape(count, dim)
    vectors[0] = 1
    vectors[1] = -1
    vectors[2, 1:] = 0
    frame = codes.Frame.plain(np.zeros(dim, np.float32))._replace(levels=_TRIED)
    if check(codes.encode_rows(vectors, codes.measure_norms(vectors), frame)):
        return True
    message = f"the {CHOSEN.name} kernel gives wrong sums here, so the slower float path is used"
    warnings.warn(message, FastsimWarning, stacklevel=2)
    return False


def _panels_multiply_rightly(coded: codes.Encoded) -> bool:
    stored = np.ascontiguousarray(coded.codes)
    count = len(stored)
    signed = stored.astype(np.int64) - codes.CODE_OFFSET
    steps = np.ones((len(_TRIED.spans), count), np.float32)
    packed = tiles.Packed(*tiles.empty_panels(count, _TRIED.segments), steps)
    tiles.pack_panels(stored, count, packed.levels, packed.panels)
    products = np.zeros((count, count), np.float32)
    listed = np.arange(count, dtype=np.int32)
    for panel in range(0, len(packed.panels), tiles.PANELS_AT_ONCE):
        corner = products[0, panel * tiles.PANEL :]
        for level, of_rows in enumerate(steps):
            tiles.multiply_level(stored, of_rows, listed, packed, level, panel, corner, count)
    return bool((products == signed @ signed.T).all())


def _rows_multiply_rightly(coded: codes.Encoded) -> bool:
    count = len(coded.codes)
    codec = codecs.Codec(codecs.NEWEST, _TRIED)
    stored = codec.pack(coded)
    spare = np.zeros(tiles.OVERREAD, np.uint8)
    high = np.concatenate([*(stored[name].ravel() for name in codec.highs), spare])
    low = np.pad(stored["low"], [(0, 1), (0, 0)])[:count]
    planes = Planes(
        np.array(_TRIED.spans, np.int64), high, count, low, np.empty((0, 0), np.float32)
    )
    query = np.where(coded.codes[0] < codes.CODE_OFFSET, -1, 1) * codes.FINE_LIMIT
    signed = np.zeros((len(codec.highs), 2, _TRIED.dim), np.int8)
    levels = np.ones((len(codec.highs), 4))
    scales = np.full_like(coded.scales, codes.WHOLE_SCALE)
    products = np.zeros(count, np.float32)
    bunches = np.arange(0, count, row_products.BUNCH, dtype=np.int32)
    for level, (start, stop) in enumerate(_TRIED.spans):
        signed[level, :, : (stop - start) // 2] = query[start:stop].reshape(2, -1)
        levels[level, few_queries.TOTAL] = query[start:stop].sum()
        for plane in False, True:
            given = signed, levels, scales, products
            row_products.multiply_rows(planes, level, plane, bunches, *given)
    return bool((products == (coded.codes.astype(np.int64) - codes.CODE_OFFSET) @ query).all())
