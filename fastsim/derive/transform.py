"""Post-processing: truncation, centring, projections, whitening and unit length."""

import numbers
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastsim.compare.moments import SOLVER_MATRICES, Moments, Side, plan, stream_moments
from fastsim.derive.writing import RowMap, derive, stand_in
from fastsim.engine.rowset import RowSet
from fastsim.engine.threads import serial_blas
from fastsim.kernels.exact import Doubles, Floats
from fastsim.search.inputs import Among, candidate_rows
from fastsim_store.errors import InputError, InputTypeError, StoreError
from fastsim_store.sources.base import Request, Source, check_shape
from fastsim_store.store import Store, StoreLike, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.inputs import note_inputs
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.support.resources import Memory, Resources, positive_int
from fastsim_store.support.scratch import TempDir
from fastsim_store.text.streams import reading

# Variances below these shares are rounding: the solver's, and that of float32 values.
_OF_LARGEST = 1e-12
_OF_MEAN_SQUARE = 1e-14
# Directions that are this near to the others' span add nothing to it but rounding.
_DEPENDENT = 1e-6


def _numbers_in(given: Any, name: str) -> Doubles:
    """Check that an array, or the one in a .npy file, is finite and not empty, and give it."""
    if isinstance(given, str | os.PathLike):
        given = _read_npy(given, name)
    try:
        values = np.asarray(given)
    except StoreError:  # a store's vectors, which are damaged
        raise
    except ValueError as error:
        raise InputError(f"the rows of {name} differ in length") from error
    if values.dtype.kind not in "fiub" or not values.size:
        raise InputTypeError(f"{name} must be an array of numbers, not {given!r:.60}")
    if not np.isfinite(values).all():
        raise InputError(f"{name} holds NaN or infinity")
    return np.asarray(values, np.float64)


def _read_npy(path: str | os.PathLike[str], name: str) -> Any:
    note_inputs(path)
    with reading(f"{path}, given as {name},"):
        try:
            # Mapped, so that a false shape in the header allocates nothing.
            return np.lib.format.open_memmap(as_path(path, name), "r")
        except (ValueError, EOFError) as error:
            raise InputError(f"{name} must be an array or a .npy file. {path}: {error}") from error


@dataclass(frozen=True)
class Components:
    """The principal components along which the vectors really vary, largest first."""

    axes: Doubles  # orthonormal rows
    variances: Doubles

    @classmethod
    def of(cls, sums: Moments, without: Doubles | None) -> "Components":
        """Find the components once the directions `without` have been projected out."""
        covariance = sums.xx / max(1, sums.count - 1)
        least = _OF_LARGEST * covariance.diagonal().max()
        least += _OF_MEAN_SQUARE * np.square(sums.x_mean).mean()
        if without is not None:
            covariance -= covariance @ without.T @ without
            covariance -= without.T @ (without @ covariance)
        variances, columns = np.linalg.eigh(covariance)
        real = np.flatnonzero(variances > least)[::-1]
        axes = np.ascontiguousarray(columns.T[real])
        # An axis has no sign of its own. scikit-learn's choice keeps results repeatable.
        axes *= np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1))
        return cls(axes, variances[real])

    def __len__(self) -> int:
        return len(self.variances)

    def reduction(self, skip: int, dim: int | None, whiten: bool) -> Doubles:
        """Make the map onto `dim` components after the first `skip`.

        Without `dim`, it maps the rest back to the old axes.
        """
        kept = slice(skip, None if dim is None else skip + dim)
        matrix = self.axes[kept].T / (np.sqrt(self.variances[kept]) if whiten else 1)
        return np.asarray(matrix @ self.axes[kept] if dim is None else matrix)


def _orthonormal(directions: Doubles) -> Doubles:
    """Find orthonormal rows that span the same space as `directions`."""
    largest = np.abs(directions).max(axis=1, keepdims=True)
    if not largest.all():
        raise InputError(f"direction {largest.argmin()} of remove is zero, so it points nowhere")
    _, sizes, basis = np.linalg.svd(directions / largest, full_matrices=False)
    return np.asarray(basis[sizes > _DEPENDENT * sizes[0]])


@checked
def transform(
    store: StoreLike,
    target: PathLike,
    *,
    truncate: int | None = None,
    unit_first: bool = False,
    remove: ArrayLike | PathLike | None = None,
    centre: bool = False,
    remove_top: int = 0,
    dim: int | None = None,
    whiten: bool = False,
    matrix: ArrayLike | PathLike | None = None,
    unit: bool = False,
    among: Among = None,
    overwrite: bool = False,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> Store:
    """Write a store with the same words and post-processed vectors, and open it.

    The steps run in the order of the parameters, in float64. Principal components are those of
    the covariance, with or without `centre`.

    Parameters
    ----------
    store : Store or path
        The vectors to start from.
    target : path
        The store to write. It appears only once it is complete.
    truncate : int, optional
        Keep this many leading dimensions, as Matryoshka models are trained to allow.
    unit_first : bool
        Scale each vector to length 1 before the steps that follow.
    remove : array-like or path, optional
        A direction to project out, a row for each of several, or a .npy file of them.
    centre : bool
        Subtract the mean vector.
    remove_top : int
        Project out this many leading principal components (Mu & Viswanath 2018).
    dim : int, optional
        Keep the coordinates on this many of the next components.
    whiten : bool
        Give every remaining component a variance of 1. Without `dim`, the axes stay as they are.
    matrix : array-like or path, optional
        Replace each vector by `vector @ matrix`. It may be a .npy file.
    unit : bool
        Scale each vector to length 1, last.
    among : int, list of str, mask or rows, optional
        Fit the mean and the components on these rows only, such as the first N. All are written.
    overwrite : bool
        Replace `target` if it exists.
    memory, threads, progress, temp_dir : optional
        As in `convert`.

    Returns
    -------
    Store
        Its `report` lists the steps.

    Examples
    --------
    >>> pets = fastsim.convert([[1, 0], [3, 4]], "pets.h5", words=["cat", "dog"])
    >>> fastsim.transform(pets, "centred.h5", centre=True)["dog"].tolist()
    [1.0, 2.0]
    >>> fastsim.transform(pets, "short.h5", truncate=1)["dog"].tolist()
    [3.0]
    """
    unit_first, centre, whiten, unit = map(bool, (unit_first, centre, whiten, unit))
    resources = Resources.of(memory, threads, progress, temp_dir)
    if isinstance(remove_top, bool) or not isinstance(remove_top, numbers.Integral):
        raise InputError(f"remove_top must be a whole number, not {remove_top!r:.60}")
    top = positive_int(remove_top, "remove_top") if remove_top else 0
    fit = _Fit(centre, top, None if dim is None else positive_int(dim, "dim"), whiten)
    truncate = None if truncate is None else positive_int(truncate, "truncate")
    if not (truncate or unit_first or unit or fit.steps()) and remove is None and matrix is None:
        raise InputError(
            "transform needs a step, such as centre=True. fastsim.convert makes a copy"
        )
    if among is not None and not fit.steps():
        raise InputError("among chooses the rows to fit on, but none of these steps is fitted")
    with using(store) as opened:
        if (width := truncate or opened.dim) > opened.dim:
            has = _counted(opened.dim, "dimension")
            raise InputError(f"truncate={width} is more than the {has} of {opened.path}")
        what = f"{opened.path}{' once truncated' * bool(truncate)}"
        directions = None if remove is None else _directions(remove, width, what)
        last = None if matrix is None else _matrix(matrix, fit.dim or width)
        fit.check(width - (0 if directions is None else len(directions)), what)
        rows = candidate_rows(opened, among)
        where = "" if among is None else f" (fitted on {len(rows):,} rows)"
        steps = [
            *[f"kept the first {_counted(width, 'dimension')}"] * bool(truncate),
            *["scaled to unit length"] * unit_first,
            *([] if directions is None else [f"removed {_counted(len(directions), 'direction')}"]),
            *(step + where for step in fit.steps()),
            *([] if last is None else ["multiplied by a {} x {} matrix".format(*last.shape)]),
            *["scaled to unit length"] * unit,
        ]

        given = RowMap(unit_first, directions, matrix=last, unit=unit, width=truncate)

        def build(request: Request) -> Source:
            return fit.added_to(given, opened, rows, resources).applied_to(opened, steps, request)

        return derive(
            [opened], target, overwrite, resources, build, fit.plans(given, opened, resources)
        )


@dataclass(frozen=True)
class _Fit:
    """The steps that depend on the table."""

    centre: bool
    top: int
    dim: int | None
    whiten: bool

    def steps(self) -> list[str]:
        return [
            *["centred"] * self.centre,
            *[f"removed the top {_counted(self.top, 'principal component')}"] * bool(self.top),
            *[f"reduced to {_counted(self.dim or 0, 'principal component')}"] * bool(self.dim),
            *["whitened"] * self.whiten,
        ]

    def check(self, available: int, what: str) -> None:
        if self.top + (self.dim or 1) > available:
            asked = [f"remove_top={self.top}"] * bool(self.top) + [f"dim={self.dim}"] * bool(
                self.dim
            )
            fault = f"too few for {' and '.join(asked)}" if asked else "so nothing would be left"
            raise InputError(f"{what} can vary in only {_counted(available, 'dimension')}, {fault}")

    @property
    def spread(self) -> bool:
        """Whether the principal components are needed, or only the mean."""
        return bool(self.top or self.dim or self.whiten)

    @property
    def _sums(self) -> dict[str, Any]:
        return {"squares": self.spread, "solver_matrices": SOLVER_MATRICES * self.spread}

    def plans(
        self, given: RowMap, store: Store, resources: Resources
    ) -> list[Callable[[], object]]:
        """List the checks of the budget for fitting, and for applying what is fitted."""
        dim = given.width or store.dim
        if self.centre:
            given = replace(given, mean=stand_in(dim))
        if self.dim or self.whiten:
            width = self.dim or dim if given.matrix is None else given.matrix.shape[1]
            given = replace(given, matrix=stand_in(dim, width))
        elif self.top:
            given = replace(given, components=stand_in(self.top, dim))
        fitting = [lambda: plan([dim], resources, **self._sums)] if self.steps() else []
        return [*fitting, lambda: given.require(store, resources)]

    def added_to(self, given: RowMap, store: Store, rows: RowSet, resources: Resources) -> RowMap:
        if not self.steps():
            return given
        if not len(rows):
            raise InputError(f"among names no row of {store.path}, so there is nothing to fit on")
        side = Side.of(store, rows.read)
        if given.width:
            side = _truncated(side, given.width)
        (sums,) = stream_moments([side], len(rows), resources, unit=given.unit_first, **self._sums)
        with serial_blas():
            if self.centre:
                given = replace(given, mean=RowMap(directions=given.directions)(sums.x_mean[None]))
            if not self.spread:
                return given
            components = Components.of(sums, given.directions)
            self.check(len(components), f"the {_counted(len(rows), 'fitted row')} of {store.path}")
            if self.dim is None and not self.whiten:
                return replace(given, components=components.axes[: self.top].copy())
            matrix = components.reduction(self.top, self.dim, self.whiten)
            return replace(given, matrix=matrix if given.matrix is None else matrix @ given.matrix)


def _truncated(side: Side, width: int) -> Side:
    """Cut a side's vectors short. Few are read at a time, as the plan counts only `width`."""

    def vectors(part: slice) -> Floats:
        step = max(1, (part.stop - part.start) * width // side.dim)
        pieces = (slice(at, min(at + step, part.stop)) for at in range(part.start, part.stop, step))
        return np.concatenate([side.vectors(piece)[:, :width].copy() for piece in pieces])

    return Side(width, vectors)


def _directions(remove: Any, dim: int, what: str) -> Doubles:
    values = _numbers_in(remove, "remove")
    if values.ndim not in (1, 2) or values.shape[-1] != dim:
        raise InputError(
            f"remove must be one vector or a row for each, of {dim} dimensions as in "
            f"{what}, but its shape is {values.shape}"
        )
    with serial_blas():
        return _orthonormal(values.reshape(-1, dim))


def _matrix(matrix: Any, dim: int) -> Doubles:
    values = _numbers_in(matrix, "matrix")
    if values.ndim != 2 or len(values) != dim:
        raise InputError(
            f"matrix must have a row for each of the {dim} dimensions that it maps, "
            f"but its shape is {values.shape}"
        )
    check_shape(values.shape, "matrix")
    return values


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
