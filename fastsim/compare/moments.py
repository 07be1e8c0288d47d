"""Means and centred Gram matrices of one table of vectors or of two, streamed in blocks."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fastsim.engine.gather import gather
from fastsim.engine.rowset import Rows
from fastsim.engine.threads import serial_blas
from fastsim.kernels.exact import Doubles, Floats
from fastsim_store.store import Store
from fastsim_store.support.resources import Resources, require_memory
from fastsim_store.support.threads import map_in_order, spans

_FIXED_BYTES = 3 * 2**20  # matching and sorting the stores' words
_BLAS_BYTES = 2**21  # a thread's packing buffers
SOLVER_MATRICES = 7  # that finding eigenvectors or singular vectors holds
_LEAST_BLOCK = 64
_LARGEST_BLOCK = 4096


class Side(NamedTuple):
    """Vectors in some order, of which only a block is ever held."""

    dim: int
    vectors: Callable[[slice], Floats]  # the slice lies within them, and may have a step

    @classmethod
    def of(cls, store: Store, read: Callable[[int, int], Rows]) -> Self:
        """Take a store's vectors at the rows that `read(start, stop)` gives, repeats included."""

        def vectors(part: slice) -> Floats:
            return gather(store.raw.vectors, read(part.start, part.stop)[:: part.step].copy())

        return cls(store.dim, vectors)


@dataclass
class Moments:
    """Sums of products about the means, which stay accurate where the means are large.

    Those that were not asked for are empty.
    """

    count: int
    x_mean: Doubles
    y_mean: Doubles
    xx: Doubles
    xy: Doubles
    yy: Doubles

    @classmethod
    def of(cls, x: Doubles, y: Doubles, squares: bool) -> "Moments":
        """Measure one block of vectors, centring `x` and `y` in place."""
        x_mean = x.mean(axis=0)
        y_mean = y.mean(axis=0)
        x -= x_mean
        y -= y_mean
        xx, yy = (side.T @ side if squares else np.empty((0, 0)) for side in (x, y))
        return cls(len(x), x_mean, y_mean, xx, x.T @ y, yy)

    def absorb(self, other: "Moments") -> None:
        """Merge `other` in, and overwrite it, by the update of Chan, Golub and LeVeque."""
        dx = other.x_mean - self.x_mean
        dy = other.y_mean - self.y_mean
        share = other.count / (self.count + other.count)
        for ours, theirs, left, right in (
            (self.xx, other.xx, dx, dx),
            (self.xy, other.xy, dx, dy),
            (self.yy, other.yy, dy, dy),
        ):
            if ours.size:
                ours += theirs
                ours += np.outer(self.count * share * left, right, out=theirs)
        self.x_mean += share * dx
        self.y_mean += share * dy
        self.count += other.count

    def raw_xy(self) -> Doubles:
        """Give the sums of x·y products about zero instead of about the means."""
        return self.xy + np.outer(self.count * self.x_mean, self.y_mean)


def rotation(sums: Moments, centre: bool) -> Doubles:
    """The orthogonal R that brings x·R nearest to y, as if the narrower were padded with zeros."""
    with serial_blas():
        left, _, right = np.linalg.svd(sums.xy if centre else sums.raw_xy(), full_matrices=False)
        return np.asarray(left @ right)


def scale_to_unit(vectors: Doubles) -> None:
    """Scale each vector to length 1, in place. A zero vector stays zero."""
    lengths = np.sqrt(np.vecdot(vectors, vectors))
    vectors /= np.where(lengths > 0, lengths, 1)[:, None]


def plan(
    dims: Sequence[int],
    resources: Resources,
    parts: int = 1,
    squares: bool = True,
    held: int = 0,
    solver_matrices: int = SOLVER_MATRICES,
) -> tuple[int, int]:
    """Choose the rows in a block and the threads, or refuse the budget.

    The caller has `held` bytes in use, and afterwards needs room for `solver_matrices`.
    """
    x, y = (*dims, 0)[:2]
    budget = resources.memory
    matrices = 8 * (x * y + squares * (x**2 + y**2))
    fixed = _FIXED_BYTES + parts * matrices
    row = 12 * (x + y)
    thread = _BLAS_BYTES + matrices + _LEAST_BLOCK * row
    square = 8 * max(dims) ** 2
    # Blocks set the last bits of the sums. So all measures use the same ones, where they can.
    solver = _BLAS_BYTES + SOLVER_MATRICES * square
    needed = _BLAS_BYTES + solver_matrices * square
    require_memory(budget, fixed + max(thread, needed), "Gram matrices of these dimensions")
    if budget < fixed + solver:
        solver = needed
    # Threads' heaps may keep what they free while the solver runs.
    free = max(thread, budget - held - fixed - solver)
    workers = min(resources.threads, free // thread)
    return min(_LARGEST_BLOCK, _LEAST_BLOCK + (free // workers - thread) // row), workers


def stream_moments(
    sides: Sequence[Side],
    count: int,
    resources: Resources,
    *,
    parts: int = 1,
    squares: bool = True,
    unit: bool = False,
    held: int = 0,
    solver_matrices: int = SOLVER_MATRICES,
) -> list[Moments]:
    """Sum the moments of one side or two, block by block. Vector i goes to part i mod `parts`.

    Without `squares` only xy is summed. With `unit`, each vector is first scaled to length 1.
    """
    dims = [side.dim for side in sides]
    block, workers = plan(dims, resources, parts, squares, held, solver_matrices)
    totals: dict[int, Moments] = {}

    def measure(chosen: slice) -> tuple[int, Moments]:
        x, *others = blocks = [side.vectors(chosen).astype(np.float64) for side in sides]
        for vectors in blocks if unit else []:
            scale_to_unit(vectors)
        return chosen.start % parts, Moments.of(x, others[0] if others else x[:, :0], squares)

    def accept(result: tuple[int, Moments]) -> None:
        part, moments = result
        advance(moments.count)
        if totals.setdefault(part, moments) is not moments:
            totals[part].absorb(moments)

    items = itertools.chain.from_iterable(
        (slice(first, stop, parts) for first in range(start, min(start + parts, stop)))
        for start, stop in spans(count, block * parts)
    )
    with resources.progress_bar("Measuring", count, "words") as advance, serial_blas():
        map_in_order(measure, items, workers, accept)
    return list(totals.values())
