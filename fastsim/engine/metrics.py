"""The four metrics, and their exact scores for vectors in memory."""

import numpy as np
from numpy.typing import NDArray

from fastsim.kernels.all_pairs import HEIGHT, PARTIAL_SUMS, STAGED, WIDTH, fill_scores
from fastsim.kernels.exact import (
    CORRELATION,
    EUCLIDEAN,
    Doubles,
    Floats,
    fill_moments,
    fill_sort_keys,
)
from fastsim_store.errors import InputError

METRICS = ("cosine", "correlation", "dot", "euclidean")  # in the order of the kernels' numbers
# The column of a store's norms that is 0 where a row has no score.
NORM_COLUMNS = {"cosine": 0, "correlation": 1}
_CACHED = 3 * 2**14  # float64 values that stay in a core's cache while other vectors pass them


def check_metric(metric: str) -> str:
    if not isinstance(metric, str) or metric not in METRICS:
        raise InputError(f"unknown metric {metric!r:.60}: choose from {', '.join(METRICS)}")
    return metric


def metric_number(metric: str) -> int:
    return METRICS.index(check_metric(metric))


def turned(values: Doubles, metric: int) -> Doubles:
    """Scores as keys, for which higher is better, or keys as scores."""
    return 0.0 - values if metric == EUCLIDEAN else values


def screen_keys(keys: Doubles, metric: int) -> Doubles:
    """Keys as a screen bounds them."""
    with np.errstate(over="ignore"):
        return keys * np.abs(keys) if metric == EUCLIDEAN else keys


def moments_of(vectors: Floats, metric: int) -> Doubles:
    moments = np.empty((len(vectors), 2))
    fill_moments(vectors, metric, moments)
    return moments


def defined(vectors: Floats, metric: str) -> NDArray[np.bool_]:
    """Which vectors have scores: no zero one under cosine, nor constant one under correlation."""
    return moments_of(_plain(vectors), metric_number(metric))[:, 1] > 0


def score_pairs(a: Floats, b: Floats, metric: str) -> Doubles:
    """The score of each row of `a` with the same row of `b`; NaN where there is none."""
    number = metric_number(metric)
    a = _plain(a)
    b = _plain(b)
    if a.shape != b.shape:
        raise ValueError(f"cannot pair arrays of shapes {a.shape} and {b.shape}")
    places = np.arange(len(a), dtype=np.int64)
    keys = np.empty(len(a))
    fill_sort_keys(a, places, b, moments_of(b, number), places, number, keys)
    return turned(keys, number)


def score_matrix(a: Floats, b: Floats, metric: str) -> Doubles:
    """The score of each row of `a` with each row of `b`; NaN where there is none."""
    scores = np.empty((len(a), len(b)))
    write_scores(a, b, metric, scores, 0)
    return scores


def write_scores(a: Floats, b: Floats, metric: str, out: Doubles, left: int) -> None:
    """Write `score_matrix` into the columns from `left` on of the contiguous matrix `out`."""
    number = metric_number(metric)
    a = _plain(a)
    b = _plain(b)
    if a.shape[1] != b.shape[1] or len(out) != len(a) or left + len(b) > out.shape[1]:
        raise ValueError(f"cannot compare arrays of shapes {a.shape} and {b.shape}")
    single = a.dtype == b.dtype == np.float32 and number != CORRELATION
    length = -(-a.shape[1] // PARTIAL_SUMS) * PARTIAL_SUMS
    height = HEIGHT * max(1, min(-(-len(a) // HEIGHT), _CACHED // (length + STAGED) // HEIGHT))
    # A register that straddles two cache lines takes two loads.
    room = np.zeros((height + WIDTH) * length + 8)
    wide = room[-room.ctypes.data % 64 // 8 :][: len(room) - 8].reshape(-1, length)
    work = wide, np.empty(height + STAGED), np.empty((height, STAGED))
    for top in range(0, len(a), height):
        fill_scores(a[top : top + height], b, number, single, *work, out[top:], left)


def _plain(vectors: Floats) -> Floats:
    """Give the vectors in a form that the kernels are already compiled for."""
    kind = np.float64 if vectors.dtype == np.float64 else np.float32
    return np.require(vectors, kind, ["C", "W", "A", "E"])
