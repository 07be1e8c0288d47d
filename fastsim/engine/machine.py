"""Which kernel this machine uses."""

import functools
import os
import warnings
from collections.abc import Callable

import numpy as np

from fastsim.kernels import few_queries, tiles
from fastsim.kernels.instructions import CHOSEN, PORTABLE
from fastsim_store.errors import FastsimWarning
from fastsim_store.format import codecs, codes

FLOAT_PATH = "blas-float32"


def segment_for(dim: int) -> int:
    return tiles.summed_together(codes.code_width(dim), codes.segment_width(dim))


def takes_fine_codes(dim: int) -> bool:
    """Whether a panel's queries may use all eight bits, which tightens the bound by a quarter."""
    return not CHOSEN.narrow and dim <= codes.MOST_FINE_DIM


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
    dim = 300
    vectors = np.sin(np.arange(count * dim, dtype=np.float32) ** 1.5).reshape(count, dim)
    vectors[0] = 1
    vectors[1] = -1
    vectors[2, 1:] = 0
    if check(codes.encode_rows(vectors, codes.measure_norms(vectors), np.zeros(dim, np.float32))):
        return True
    message = f"the {CHOSEN.name} kernel gives wrong sums here, so the slower float path is used"
    warnings.warn(message, FastsimWarning, stacklevel=2)
    return False


def _panels_multiply_rightly(coded: codes.Encoded) -> bool:
    stored = coded.codes
    (count, dim) = coded.codes.shape
    signed = stored.astype(np.int64) - codes.CODE_OFFSET
    segment = segment_for(dim)
    panels = tiles.empty_panels(count, dim, segment)
    products = np.zeros((count, count), np.float32)
    tiles.pack_panels(stored, count, segment, panels)
    tiles.multiply_panels(stored, segment, panels, products)
    return bool((products == signed @ signed.T).all())


def _rows_multiply_rightly(coded: codes.Encoded) -> bool:
    count = len(coded.codes)
    planes = codecs.NEWEST.pack(coded)
    query = np.where(coded.codes[0] < codes.CODE_OFFSET, -1, 1) * few_queries.QUERY_LIMIT
    signed = np.pad(query.reshape(2, -1), [(0, 0), (0, tiles.OVERREAD)]).astype(np.int8)
    sums = np.zeros((2, count), np.int32)
    for rows, form, out in [
        (coded.codes, few_queries.BYTES, sums[0]),
        (planes["high"], few_queries.HIGH, sums[1]),
        (planes["low"], few_queries.LOW, sums[1]),
    ]:
        few_queries.multiply_rows(np.pad(rows, [(0, 1), (0, 0)]), count, form, signed, out)
    return bool((sums == coded.codes @ query).all())
