"""Choosing a table's centre, principal axes and levels, from a sample of the rows just written."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fastsim_store.format import codes
from fastsim_store.format.codes import (
    GRAIN,
    MIXED,
    MOST_ROTATION_BYTES,
    Frame,
    Levels,
    Singles,
    mix,
)
from fastsim_store.format.rows import RowArray, Rows
from fastsim_store.support.blas import serial_blas
from fastsim_store.support.threads import slices

Doubles = NDArray[np.float64]

_CENTRE_SAMPLE = 2048
_SAMPLE = 10_240
_HELD_OUT = 5  # one row in so many judges the axes that the others gave
_PIECE_VALUES = 2**16
_REFINEMENTS = 2

_ROTATION_SHARE = 0.015  # of the table's values, at most
_WORK_PER_BYTE = 12  # what LAPACK needs to find a rotation
# Levels pay if some tail holds less than this share of what it would hold of random vectors.
_PAYING = 0.75
# A cut costs a little of every search. The next is made where the tail has shrunk this much,
_SHRINKING = 0.6
_SPENT = 0.05  # until it holds no more than this share of the rows' squared lengths.


def fit_frame(vectors: RowArray, memory: int) -> Frame:
    """Fit the frame in which a table is coded. It has one level where more would not pay."""
    (rows, dim) = vectors.shape
    count = min(rows, _CENTRE_SAMPLE)
    spaced = _unit_rows(vectors, np.arange(count) * rows // count)
    centre = np.asarray(sum(piece.sum(axis=0, dtype=float) for piece in spaced) / count, "f4")
    room = min(MOST_ROTATION_BYTES, memory // _WORK_PER_BYTE, int(_ROTATION_SHARE * 4 * rows * dim))
    options = [*range(GRAIN, dim - MIXED + 1, GRAIN), dim]
    affordable = [turned for turned in options if Levels(dim, (), turned).rotation_bytes <= room]
    if len(options) == 1 or not affordable:
        return Frame.plain(centre)

    # One row from each stretch of the table, at random, so that no order or period misleads.
    random = np.random.default_rng(0)
    count = min(rows, _SAMPLE)
    starts = np.arange(count + 1) * rows // count
    sample = random.integers(starts[:-1], starts[1:])
    held_out = random.permutation(count) % _HELD_OUT == 0
    with serial_blas():
        axes = _principal_axes(vectors, sample[~held_out], centre, affordable[-1], random)
        tails = _tail_shares(vectors, sample[held_out], centre, axes)
        cuts = _paying_cuts({cut: tails[cut] for cut in options[:-1] if cut < len(tails)}, dim)
        return _frame_of(centre, axes, cuts) if cuts else Frame.plain(centre)


def _unit_rows(vectors: RowArray, rows: Rows) -> Iterator[Singles]:
    for part in slices(len(rows), max(1, _PIECE_VALUES // vectors.shape[1])):
        piece = vectors.take(rows[part])
        yield codes.unit_rows(piece, codes.measure_norms(piece))


def _principal_axes(
    vectors: RowArray, rows: Rows, centre: Singles, count: int, random: np.random.Generator
) -> Singles:
    """Find the leading axes, as columns. For fewer than all, no dim x dim matrix is made."""
    dim = len(centre)

    def spread(basis: Singles | None) -> Singles:
        """The rows' covariance, times the basis."""
        total = np.zeros((dim, count), np.float32)
        for piece in _unit_rows(vectors, rows):
            piece -= centre
            total += piece.T @ (piece if basis is None else piece @ basis)
        return total

    if count == dim:
        return np.asarray(np.linalg.eigh(spread(None))[1][:, ::-1], order="C")
    basis = random.standard_normal((dim, count), np.float32)
    for _ in range(_REFINEMENTS):
        basis = np.linalg.qr(spread(basis))[0]
    return np.asarray(basis @ np.linalg.eigh(basis.T @ spread(basis))[1][:, ::-1])


def _tail_shares(vectors: RowArray, rows: Rows, centre: Singles, axes: Singles) -> Doubles:
    """The share of the rows' squared lengths that is left after each number of axes, from 0."""
    along = np.zeros(axes.shape[1] + 1)
    total = 0.0
    for piece in _unit_rows(vectors, rows):
        piece -= centre
        along[1:] += np.square(piece @ axes).sum(axis=0)
        total += np.square(piece).sum()
    return np.asarray(1 - along.cumsum() / (total or 1))


def _paying_cuts(tails: dict[int, float], dim: int) -> tuple[int, ...]:
    """Choose among the possible cuts, given the share that each leaves in the tail."""
    if not any(tail < _PAYING * (1 - cut / dim) for cut, tail in tails.items()):
        return ()
    cuts = [GRAIN]  # a high threshold needs no more
    for cut, tail in tails.items():
        before = tails[cuts[-1]]
        # If the axes run out first, the last of them are worth a cut sooner.
        enough = _SHRINKING if cut < max(tails) else (1 + _SHRINKING) / 2
        if before > _SPENT and tail < enough * before:
            cuts.append(cut)
    return tuple(cuts)


def _frame_of(centre: Singles, axes: Singles, cuts: tuple[int, ...]) -> Frame:
    """Mix each level's axes, and give them the form that takes fewer products to apply."""
    dim = len(centre)
    last = cuts[-1]
    turned = dim if axes.shape[1] == dim and dim**2 <= 2 * dim * last + last**2 else last
    exact = axes[:, :turned].astype(np.float64)
    for start, stop in itertools.pairwise((0, *cuts, turned)):
        mix(exact[:, start:stop])
    mirrors = np.empty((0, dim))
    if turned < dim:
        # These reflections carry the axes into the first coordinates, where `exact` aligns them.
        front, cosines, back = np.linalg.svd(exact[:turned])
        mirrors = back @ exact.T
        mirrors[:, :turned] += front.T
        mirrors /= np.sqrt(1 + cosines)[:, None]
        exact = -front @ back
    stored = [np.asarray(matrix, np.float32, order="C") for matrix in (mirrors, exact.T)]
    defect = _defect(stored[0], 2) + _defect(stored[1], 1)
    return Frame(Levels(dim, cuts, turned, defect), centre, *stored)


def _defect(rows: Singles, square: float) -> float:
    """Bound how far rows are from being orthogonal, with this squared length each."""
    wide = rows.astype(np.float64)
    gram = wide @ wide.T
    gram[np.diag_indices_from(gram)] -= square
    return float(np.linalg.norm(gram)) + 2.0**-30  # and far more than float64 can have missed
