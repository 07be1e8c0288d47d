"""Writing a derived store: checked inputs, rows mapped on threads, and an atomic write."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsim.compare.moments import scale_to_unit
from fastsim.engine.rowset import Rows
from fastsim.engine.threads import serial_blas
from fastsim.kernels.exact import Doubles, Floats
from fastsim_store.convert import reader_share
from fastsim_store.errors import warn_caller
from fastsim_store.format.damage import check_store
from fastsim_store.format.layout import NARROW
from fastsim_store.format.rows import widened
from fastsim_store.format.traits import Traits
from fastsim_store.format.words import encoded
from fastsim_store.sources.base import WORD_OVERHEAD, Block, Request, Source
from fastsim_store.sources.opening import open_source
from fastsim_store.store import Store
from fastsim_store.support.display import printable
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.support.resources import Resources, planned_with, require_memory
from fastsim_store.support.threads import in_order, spans
from fastsim_store.write.atomic import atomic_target
from fastsim_store.write.writer import write_store

_BLAS_BYTES = 2**21  # a thread's packing buffers
_LEAST_ROWS = 32
_LARGEST_BLOCK = 2**23
_BLOCKS_WITH_WRITER = 2

# Of a vector's squared length. Less than this, after a projection, is float32's rounding.
_ROUNDING = 1e-14


def derive(
    inputs: Sequence[Store],
    target: PathLike,
    overwrite: bool,
    resources: Resources,
    build: Callable[[Request], Source],
    plans: Iterable[Callable[[], object]] = (),
) -> Store:
    """Write the table that `build` makes from some stores, and open it.

    `build` runs once the target is claimed, so that no long fit is wasted on a taken name. `plans`
    are the checks of the budget that it will make, as `planned_with` takes them.
    """
    path = as_path(target, "the target")
    with planned_with(*plans):
        request = Request(reader_share(resources, path), narrow=True)
    with atomic_target(path, overwrite) as temporary, request.files, planned_with(*plans):
        table = build(request)
        for store in inputs:  # or fresh checksums would hide the damage
            check_store(store.raw, request.resources)
        with serial_blas(), open_source(table, request) as checked:
            write_store(temporary, checked, {}, resources)
        for store in inputs:
            store.raw.check_unchanged()
    if table.notes:
        warn_caller(f"{table.origin}: {'; '.join(table.notes)}")
    return Store(path)


def derived_source(
    store: Store,
    blocks: Iterator[Block],
    steps: list[str],
    same_rows: bool,
    same_vectors: bool = False,
) -> Source:
    """Make a table with the keys, spelling and history of `store`, and other rows or vectors."""
    subwords = store.raw.subwords
    # A tokenizer only names rows, but n-grams are vectors of the old space.
    fits = same_rows and subwords is not None and subwords.kind == "tokenizer"
    traits = Traits.inherited(store.raw, fits, same_vectors)
    traits.steps += steps
    table = Source(blocks, "store", name_of(store), len(store) if same_rows else None, [], traits)
    if subwords is not None and not fits:
        table.notes.append(f"its subwords ({subwords.kind}) do not fit the new vectors: left out")
    return table


def name_of(store: Store) -> str:
    return printable(str(store.path))


def require_blocks(budget: int, row_bytes: int, held: int) -> int:
    """Check the half of a budget that `computed_blocks` gets, and give a thread's least bytes."""
    least = _BLAS_BYTES + 2 * _LEAST_ROWS * (row_bytes + 2 * WORD_OVERHEAD)
    require_memory(budget, 2 * (held + least), "vectors of these dimensions")
    return least


def computed_blocks(
    store: Store,
    rows_in: Callable[[int], Iterable[Rows]],
    compute: Callable[[Rows], NDArray[Any]],
    row_bytes: int,
    held: int,
    request: Request,
) -> Iterator[Block]:
    """The words of some rows of `store`, with the vectors that `compute` makes for those rows.

    `rows_in(n)` gives the rows, at most n at a time. `compute` needs `row_bytes` for each row, and
    `held` throughout. Narrow values stay narrow.
    """
    memory = request.resources.memory
    least = require_blocks(2 * memory, row_bytes, held)
    row_bytes = row_bytes + 2 * WORD_OVERHEAD
    threads = min(request.resources.threads, (memory - held) // least)
    # A finished block is about a quarter of the size of one in the making.
    size = (memory - held - threads * _BLAS_BYTES) // (threads + _BLOCKS_WITH_WRITER / 2)
    size = min(int(size), max(_LARGEST_BLOCK, _LEAST_ROWS * row_bytes))

    def pieces() -> Iterator[tuple[list[bytes], Rows]]:
        for rows in rows_in(max(1, size // row_bytes)):
            for part, words in store.raw.word_batches(rows, size // 4):
                yield list(map(encoded, words)), rows[part]

    def finish(piece: tuple[list[bytes], Rows]) -> Block:
        with np.errstate(over="ignore", invalid="ignore"):  # the writer names such a row
            vectors = compute(piece[1])
            return piece[0], vectors if vectors.dtype in NARROW else widened(vectors)

    return request.files.enter_context(closing(in_order(finish, pieces(), threads)))


def stand_in(*shape: int) -> Doubles:
    """Make an array that takes no memory, to plan for one that is yet to be fitted."""
    return np.broadcast_to(0.0, shape)


@dataclass(frozen=True)
class RowMap:
    """A map of each vector to a new one. The fields are its steps, in order, all in float64."""

    unit_first: bool = False
    directions: Doubles | None = None  # orthonormal rows, which are projected out
    mean: Doubles | None = None  # is subtracted
    components: Doubles | None = None  # orthonormal rows, which are projected out
    matrix: Doubles | None = None  # multiplies from the right
    offset: Doubles | None = None  # is added
    unit: bool = False
    width: int | None = None  # the leading dimensions, to which a vector is cut before all else

    def __call__(self, vectors: Floats) -> Doubles:
        rows = vectors[:, : self.width].astype(np.float64)
        if self.unit_first:
            scale_to_unit(rows)
        if self.directions is not None:
            squares = np.vecdot(rows, rows)
            rows -= rows @ self.directions.T @ self.directions
            # What lay wholly in those directions must not be left pointing somewhere at random.
            rows[np.vecdot(rows, rows) <= _ROUNDING * squares] = 0
        if self.mean is not None:
            rows -= self.mean
        if self.components is not None:
            rows -= rows @ self.components.T @ self.components
        if self.matrix is not None:
            rows = rows @ self.matrix
        if self.offset is not None:
            rows += self.offset
        if self.unit:
            scale_to_unit(rows)
        return rows

    def _needs(self, store: Store) -> tuple[int, int]:
        """Count the bytes for each row, and those that are held throughout."""
        dim = store.dim if self.matrix is None else self.matrix.shape[1]
        held = sum(each.nbytes for each in vars(self).values() if isinstance(each, np.ndarray))
        return 12 * store.dim + 8 * max(dim, store.dim) + 4 * dim, held

    def require(self, store: Store, resources: Resources) -> None:
        """Refuse a budget that is too small for `applied_to`."""
        require_blocks(resources.memory, *self._needs(store))

    def applied_to(self, store: Store, steps: list[str], request: Request) -> Source:
        def rows_in(count: int) -> Iterator[Rows]:
            return (np.arange(*span) for span in spans(len(store), count))

        steps_taken = {
            name for name, step in vars(self).items() if step is not None and step is not False
        }

        def compute(rows: Rows) -> NDArray[Any]:
            span = int(rows[0]), int(rows[-1]) + 1
            if steps_taken == {"width"}:  # which changes no value, so the type can stay
                return store.raw.stored_vectors.read(*span)[:, : self.width]
            return self(store.raw.vectors.read(*span))

        blocks = computed_blocks(store, rows_in, compute, *self._needs(store), request)
        table = derived_source(store, blocks, steps, same_rows=True)
        if self.mean is not None and store.report.zero_vectors:
            moved = store.report.counted("zero_vectors")
            table.notes.append(f"zero vectors, which centring gives a direction: {moved}")
        return table
