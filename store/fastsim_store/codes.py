"""The 8-bit codes that let a search skip rows. docs/exactness.md proves the bound they give."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

CODES_VERSION = 1
# What encoding needs, counting the block itself.
WORKING_BYTES_PER_VALUE = 24


def row_layouts(dim: int) -> dict[str, tuple[np.dtype[Any], int]]:
    """The type and width of each array that holds one row per word."""
    return {"codes": (np.dtype("u1"), -(-dim // 4) * 4), "facts": (np.dtype("<f4"), 3)}


def measure_norms(vectors: NDArray[np.float32]) -> NDArray[np.float64]:
    """Each row's length, and its length about its own mean."""
    wide = vectors.astype(np.float64)
    squares = np.einsum("ij,ij->i", wide, wide)
    wide -= wide.mean(axis=1, keepdims=True)
    return np.sqrt(np.column_stack([squares, np.einsum("ij,ij->i", wide, wide)]))


def fit_centre(sample: NDArray[np.float32]) -> NDArray[np.float32]:
    """The mean direction of rows drawn from all over the table."""
    norms = measure_norms(sample)[:, :1]
    return np.asarray((sample / np.where(norms > 0, norms, 1)).mean(axis=0), np.float32)


def encode_rows(
    vectors: NDArray[np.float32], norms: NDArray[np.float64], centre: NDArray[np.float32]
) -> dict[str, NDArray[Any]]:
    """The arrays of `row_layouts` for a block, given its `measure_norms`."""
    return {
        name: np.zeros((len(vectors), width), dtype)
        for name, (dtype, width) in row_layouts(vectors.shape[1]).items()
    }
