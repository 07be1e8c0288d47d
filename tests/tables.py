"""Seeded tables of the kinds that trip a screen."""

import contextlib
from unittest import mock

import numpy as np

from fastsim_store.write import fitting

KINDS = [
    "normal",
    "ties",
    "duplicates",
    "one-hot",
    "clustered",
    "shared-mean",
    "wild-norms",
    "huge",
    "tiny",
    "zeros",
    "signs",
]


def table(kind, rows, dim, seed=0):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, dim))
    if kind == "ties":
        values = random.integers(-1, 2, size=(rows, dim))
    elif kind == "duplicates":
        values = values[random.integers(0, max(1, rows // 10), rows)]
    elif kind == "one-hot":
        values = np.eye(dim)[random.integers(0, dim, rows)] * random.integers(1, 4, (rows, 1))
    elif kind == "clustered":
        values = values[random.integers(0, min(rows, 3), rows)] + 1e-5 * values
    elif kind == "shared-mean":
        values += 1000
    elif kind == "wild-norms":
        values *= 10.0 ** random.integers(-30, 31, (rows, 1))
    elif kind == "huge":
        values *= 5e37
    elif kind == "tiny":
        values *= 1e-42
    elif kind == "zeros":
        values[1::3], values[2::7] = 0, 2.5
    elif kind == "signs":
        values = np.sign(values[:, :1]) * np.where(random.random((rows, dim)) < 0.02, -1, 1)
    return np.clip(values, -3e38, 3e38).astype(np.float32)


def steep(rows, dim, seed=0):
    """Rows that lie mostly along a few axes, as real ones do, so that levels pay."""
    spreads = 1 / (1 + np.arange(dim) / 16)
    values = table("normal", rows, dim, seed) * spreads
    normal = table("normal", 1, dim, seed=99)[0]  # a reflection hides the axes
    return (values - 2 * np.outer(values @ normal, normal / (normal @ normal))).astype(np.float32)


def cut_at(cuts):
    """Have conversions make these levels, however small the table and whether or not they pay."""
    if cuts is None:
        return contextlib.nullcontext()
    return mock.patch.multiple(fitting, _ROTATION_SHARE=1e9, _paying_cuts=lambda *_: tuple(cuts))


def words(rows):
    return [f"w{row}" for row in rows]
