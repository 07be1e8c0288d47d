"""A store without some of its rows."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any

import numpy as np

from fastsim.derive.writing import computed_blocks, derive, derived_source, require_blocks
from fastsim.engine.gather import gather
from fastsim.engine.rowset import Rows, RowSet, distinct
from fastsim.table_files import read_columns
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
_ROW = re.compile(r"\s*(\d{1,18})(?:\.0)?\s*")  # as pandas may write it, too


@checked
def drop(
    store: StoreLike,
    target: PathLike,
    rows: Iterable[Any] | PathLike,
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
    rows : DataFrame, path, or array of int or bool
        A table with a column `row`, or its sheet or Parquet file; some row numbers; or a mask that
        is true for the rows to drop. A table's column `key`, if any, must agree with the store.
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
        dropped = distinct(_rows_named(rows, opened, resources))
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
                opened, rows_in, lambda at: gather(stored, at), row_bytes, 0, request
            )
            step = f"dropped {len(dropped):,} of {len(opened):,} rows"
            return derived_source(
                opened, blocks, [step], same_rows=not len(dropped), same_vectors=True
            )

        plans = [lambda: require_blocks(resources.memory, row_bytes, 0)]
        return derive([opened], target, overwrite, resources, build, plans)


def _rows_named(rows: Any, store: Store, resources: Resources) -> Rows:
    if isinstance(rows, str | os.PathLike):
        return _rows_in_file(rows, store, resources)
    if not hasattr(rows, "columns"):
        return _numbers(rows, store)
    if "row" not in rows.columns:
        raise InputError("rows is a table, so it needs a column named row, as `duplicates` gives")
    numbers = _numbers(rows["row"], store)
    if "key" in rows.columns:
        _check_keys(rows["key"], numbers, store, resources)
    return numbers


def _rows_in_file(path: PathLike, store: Store, resources: Resources) -> Rows:
    found = [np.empty(0, np.int64)]
    with closing(read_columns(path, ["row", "key"])) as pieces:
        for piece in pieces:
            found.append(_numbers([_row_number(str(cell), path) for cell in piece["row"]], store))
            if "key" in piece:
                _check_keys(piece["key"], found[-1], store, resources)
    return np.concatenate(found)


def _row_number(cell: str, path: PathLike) -> int:
    if not (number := _ROW.fullmatch(cell)):
        raise InputError(f"{path} has {quoted(cell)} in its column row, which is no row number")
    return int(number[1])


def _numbers(rows: Any, store: Store) -> Rows:
    try:
        values = np.asarray(rows if hasattr(rows, "shape") else list(rows))
    except (TypeError, ValueError):
        values = np.asarray(None)
    misread = isinstance(rows, bytes | Mapping)  # as its bytes' values, or its keys
    if misread or values.ndim != 1 or (values.size and values.dtype.kind not in "biu"):
        raise InputTypeError(
            f"rows must be row numbers, a mask or the table of `duplicates`, not {described(rows)}"
        )
    if values.dtype.kind == "b":
        if len(values) != len(store):
            raise InputError(
                f"rows is a mask of {len(values):,} values, but {store.path} has {len(store):,}"
            )
        if hasattr(rows, "iloc") and not np.array_equal(rows.index, np.arange(len(store))):
            raise InputError(
                "rows is a Series whose index may not follow the store's rows. Put it in the "
                "store's order, and give its to_numpy()"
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


def _check_keys(column: Any, rows: Rows, store: Store, resources: Resources) -> None:
    """Refuse a table that was made from another store, whose rows would be the wrong ones."""
    keys = np.asarray(column, object)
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
