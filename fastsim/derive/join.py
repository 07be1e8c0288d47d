"""One store from the words that several share."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack

import numpy as np

from fastsim.compare.join import SHARE
from fastsim.compare.pair import Pair
from fastsim.derive.writing import (
    RowMap,
    computed_blocks,
    derive,
    derived_source,
    name_of,
    require_blocks,
)
from fastsim.engine.gather import gather
from fastsim.engine.rowset import Rows
from fastsim.kernels.exact import Floats
from fastsim_store.errors import InputError, InputTypeError
from fastsim_store.sources.base import Request, Source, check_shape
from fastsim_store.store import Store, StoreLike, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.paths import PathLike
from fastsim_store.support.resources import Memory, Resources, share_of
from fastsim_store.support.scratch import TempDir
from fastsim_store.support.threads import spans

_VALUE_BYTES = 28
_HOW = {"concatenate": "joined side by side with", "average": "averaged with"}


@checked
def join(
    stores: Iterable[StoreLike],
    target: PathLike,
    *,
    how: str = "concatenate",
    unit: bool = False,
    overwrite: bool = False,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> Store:
    """Write one store from the words that all of several stores hold, and open it.

    Parameters
    ----------
    stores : list of Store or path
        Two or more. The result has the first one's keys, order and spelling.
    target : path
        The store to write. It appears only once it is complete.
    how : {"concatenate", "average"}
        Put a word's vectors side by side, or take their mean.
    unit : bool
        Scale each store's vector to length 1 first, so that the stores weigh the same.
    overwrite : bool
        Replace `target` if it exists.
    memory, threads, progress, temp_dir : optional
        As in `convert`.

    Returns
    -------
    Store

    Examples
    --------
    >>> a = fastsim.convert({"cat": [1, 2], "dog": [3, 4]}, "a.h5")
    >>> b = fastsim.convert({"dog": [5, 6], "eel": [7, 8]}, "b.h5")
    >>> both = fastsim.join([a, b], "both.h5")
    >>> both.words, both["dog"].tolist()
    (['dog'], [3.0, 4.0, 5.0, 6.0])
    """
    unit = bool(unit)
    if not isinstance(how, str) or how not in _HOW:
        raise InputError(f'how must be "concatenate" or "average", not {how!r:.60}')
    if isinstance(stores, str | bytes | os.PathLike | Store) or not isinstance(stores, Iterable):
        raise InputTypeError(f"stores must be a list of stores, not {type(stores).__name__}")
    if isinstance(stores, Mapping | set | frozenset):
        raise InputTypeError(f"stores must be a list, in order, not a {type(stores).__name__}")
    resources = Resources.of(memory, threads, progress, temp_dir)
    with ExitStack() as stack:
        opened = [stack.enter_context(using(store)) for store in stores]
        if len(opened) < 2:
            raise InputError(f"stores must list at least 2 stores to join, not {len(opened)}")
        if how == "average" and len({store.dim for store in opened}) > 1:
            dims = ", ".join(f"{store.path} has {store.dim}" for store in opened)
            raise InputError(
                f"only stores of equal dimensions can be averaged, but {dims}. "
                "fastsim.align puts one in another's space"
            )
        dim = opened[0].dim if how == "average" else sum(store.dim for store in opened)
        # The matches of the stores' words take up to a fixed share of any budget.
        left = share_of(resources.memory, 1 - 1 / SHARE)
        return derive(
            opened,
            target,
            overwrite,
            resources,
            lambda request: _table(opened, how, dim, unit, request),
            [lambda: require_blocks(left, _VALUE_BYTES * dim, 0)],
        )


def _table(stores: list[Store], how: str, dim: int, unit: bool, request: Request) -> Source:
    first, *others = stores
    check_shape((0, dim), "the joined store")
    share = request.resources._replace(memory=request.resources.memory // len(others))
    pairs = [request.files.enter_context(Pair(first, other, share)) for other in others]
    joins = [pair.shared(None) for pair in pairs]
    scale = RowMap(unit=True) if unit else np.asarray

    def rows_in(count: int) -> Iterator[Rows]:
        found = 0
        for span in spans(len(joins[0]), count):
            rows = joins[0].in_a.read(*span)
            for shared in joins[1:]:
                rows = rows[shared.partners_of(rows) >= 0]
            found += len(rows)
            yield rows
        if not found:
            raise InputError(f"{table.origin} have no word in common")
        table.traits.steps.append(
            f"{_HOW[how]} {', '.join(map(name_of, others))}"
            f"{', each at unit length,' * unit} on {found:,} shared words"
        )

    def compute(rows: Rows) -> Floats:
        places = [rows, *(shared.partners_of(rows) for shared in joins)]
        parts = (scale(gather(s.raw.vectors, at)) for s, at in zip(stores, places, strict=True))
        if how == "concatenate":
            return np.hstack(list(parts))
        total = np.zeros((len(rows), dim))
        for part in parts:
            total += part
        return total / len(stores)

    held = sum(pair.held for pair in pairs)
    blocks = computed_blocks(first, rows_in, compute, _VALUE_BYTES * dim, held, request)
    table = derived_source(first, blocks, [], same_rows=False)
    table.origin = ", ".join(map(name_of, stores))
    return table
