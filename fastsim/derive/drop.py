"""A store without some of its rows."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from fastsim.derive.writing import computed_blocks, derive, derived_source, require_blocks
from fastsim.engine.gather import gather
from fastsim.engine.rowset import Rows, RowSet, distinct
from fastsim.tables import csv_cell
from fastsim_store.errors import InputError, InputTypeError
from fastsim_store.sources.base import Request, Source
from fastsim_store.store import Store, StoreLike, using
from fastsim_store.support.arguments import checked, described
from fastsim_store.support.display import printable, quoted
from fastsim_store.support.paths import PathLike
from fastsim_store.support.resources import Memory, Resources
from fastsim_store.support.scratch import TempDir
from fastsim_store.support.threads import spans

_VALUE_BYTES = 12


@checked
def drop(
    store: StoreLike,
    target: PathLike,
    rows: Iterable[Any],
    *,
    overwrite: bool = False,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> Store:
    """Write a store without some rows, such as those that `duplicates` lists, and open it.

    Parameters
    ----------
    store : Store or path
        The vectors to start from.
    target : path
        The store to write. It appears only once it is complete.
    rows : DataFrame, or array of int or bool
        A table with a column `row`, some row numbers, or a mask that is true for the rows to drop.
        If a table has a column `key` too, its keys must be those of its rows.
    overwrite : bool
        Replace `target` if it exists.
    memory, threads, progress, temp_dir : optional
        As in `convert`.

    Returns
    -------
    Store
        The other rows, in their order.

    Examples
    --------
    >>> notes = fastsim.convert({"a": [3, 4], "b": [4, 3], "c": [-1, 0], "d": [6, 8]}, "notes.h5")
    >>> fastsim.drop(notes, "distinct.h5", fastsim.duplicates(notes, 0.95)).words
    ['a', 'c']
    """
    resources = Resources.of(memory, threads, progress, temp_dir)
    with using(store) as opened:
        is_table = hasattr(rows, "columns")
        numbers = _numbers(_row_column(rows) if is_table else rows, opened)
        if is_table:
            _check_keys(rows, numbers, opened, resources)
        dropped = distinct(numbers)
        if len(dropped) == len(opened):
            raise InputError(f"rows names every row of {opened.path}, so nothing would be left")
        row_bytes = _VALUE_BYTES * opened.dim
        stored = opened.raw.stored_vectors

        def rows_in(count: int) -> Iterator[Rows]:
            for start, stop in spans(len(opened), count):
                among = dropped[slice(*dropped.searchsorted([start, stop]))]
                yield np.delete(np.arange(start, stop), among - start)

        def build(request: Request) -> Source:
            blocks = computed_blocks(
                opened,
                rows_in,
                lambda at: gather(stored, at),
                row_bytes,
                0,
                request,
            )
            step = f"dropped {len(dropped):,} of {len(opened):,} rows"
            return derived_source(
                opened, blocks, [step], same_rows=not len(dropped), same_vectors=True
            )

        plans = [lambda: require_blocks(resources.memory, row_bytes, 0)]
        return derive([opened], target, overwrite, resources, build, plans)


def _row_column(table: Any) -> Any:
    if "row" not in table.columns:
        raise InputError("rows is a table, so it needs a column named row, as `duplicates` gives")
    return table["row"]


def _numbers(rows: Any, store: Store) -> Rows:
    try:
        values = np.asarray(rows if hasattr(rows, "shape") else list(rows))
    except (TypeError, ValueError):
        values = np.asarray(None)
    text = isinstance(rows, str | bytes | dict)
    if text or values.ndim != 1 or (values.size and values.dtype.kind not in "biu"):
        raise InputTypeError(
            f"rows must be row numbers, a mask or the table of `duplicates`, not {described(rows)}"
        )
    if values.dtype.kind == "b":
        if len(values) != len(store):
            raise InputError(
                f"rows is a mask of {len(values):,} values, but {store.path} has {len(store):,}"
            )
        return np.flatnonzero(values)
    if len(values) == len(store) > 2 and np.isin(values, (0, 1)).all():
        raise InputError("rows has 0 or 1 for each row. Give a mask as True and False")
    values = values.astype(np.int64)
    if len(outside := values[~RowSet.first(len(store)).contains(values)]):
        raise InputError(
            f"rows holds row {outside[0]}, but those of {store.path} are 0 to {len(store) - 1:,}"
        )
    return values


def _check_keys(table: Any, rows: Rows, store: Store, resources: Resources) -> None:
    """Refuse a table that was made from another store, whose rows would be the wrong ones."""
    if "key" not in table.columns:
        return
    keys = np.asarray(table["key"], object)
    for part, words in store.raw.word_batches(rows, resources.memory // 8):
        for row, word, key in zip(rows[part], words, keys[part], strict=True):
            # A table that has been through a file has its keys as that spells them.
            if isinstance(key, str) and key != word and not _spells(key, word):
                raise InputError(
                    f"rows gives row {row:,} the key {quoted(key)}, but in {store.path} it has "
                    f"{quoted(word)}. If the table is that store's, give its column row alone"
                )


def _spells(key: str, word: str) -> bool:
    return printable(key) in (printable(word), csv_cell(word))
