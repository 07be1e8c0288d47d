"""Every close pair of rows, and the rows that only repeat earlier ones."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

import numpy as np

from fastsim.engine.close_pairs import Pairs
from fastsim.engine.metrics import check_metric
from fastsim.engine.queries import QuerySource
from fastsim.engine.rowset import Rows
from fastsim.engine.searcher import Searcher
from fastsim.search.inputs import check_dimensions
from fastsim.search.results import text_column
from fastsim.search.vector_files import as_store
from fastsim.search.within import band_of_keys
from fastsim.table_files import Column, Kinds, Write, table_file
from fastsim_store.errors import InputError
from fastsim_store.store import Store, StoreLike, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.paths import PathLike
from fastsim_store.support.resources import Memory, Resources
from fastsim_store.support.scratch import TempDir
from fastsim_store.support.threads import BYTES_PER_CHARACTER, slices, spans_within

if TYPE_CHECKING:
    import pandas as pd

_PAIRS: Kinds = {"row_a": int, "row_b": int, "key_a": str, "key_b": str, "score": float}
_DUPLICATES: Kinds = {"row": int, "key": str, "duplicate_of": int, "score": float}

_FRAME_BYTES = 40  # a pair's five cells
_LINE_BYTES = 600  # a line's cells as Python objects, besides the text of its keys
_LINES_AT_ONCE = 2**13
_SAMPLE = 128
_LEAST_SAMPLED = 64 * _SAMPLE
_STANDARD_ERRORS = 4


@checked
def pairs(
    store: StoreLike,
    threshold: float,
    other: StoreLike | None = None,
    output: PathLike | None = None,
    *,
    metric: str = "cosine",
    overwrite: bool = False,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> "pd.DataFrame | int":
    """List every pair of rows that reaches a threshold, in one store or between two.

    A row whose key repeats an earlier key takes part. One with no score, such as a zero vector
    under cosine, is in no pair.

    Parameters
    ----------
    store : Store or path
        The vectors, whose rows are `row_a`.
    threshold : float
        The least score or, under "euclidean", the greatest distance.
    other : Store or path, optional
        Pair each row with the rows of this store or file of vectors, which are `row_b`. By default
        the store is paired with itself, and each pair comes once, with `row_a < row_b`.
    output : path, optional
        Stream the pairs to this .csv, .tsv or .parquet file. Without it, a table larger than
        `memory` is refused.
    metric : {"cosine", "correlation", "dot", "euclidean"}
        How nearness is measured. A Euclidean score is a distance, so lower is nearer.
    overwrite : bool
        Replace `output` if it exists.
    memory, threads, progress : optional
        The budget, such as "64MB"; how many threads to use; whether to show a progress bar.
    temp_dir : path, optional
        Where a file of vectors is kept as a store meanwhile.

    Returns
    -------
    DataFrame or int
        The columns row_a, row_b, key_a, key_b and score, in the order of row_a and then of row_b.
        With `output`, how many pairs were written.

    Examples
    --------
    >>> notes = fastsim.convert({"a": [3, 4], "b": [4, 3], "c": [-1, 0], "d": [6, 8]}, "notes.h5")
    >>> fastsim.pairs(notes, 0.95)
       row_a  row_b key_a key_b  score
    0      0      1     a     b   0.96
    1      0      3     a     d   1.00
    2      1      3     b     d   0.96
    >>> fastsim.pairs(notes, 0.95, output="pairs.csv")
    3
    """
    low, _ = band_of_keys(threshold, None, check_metric(metric))
    resources = Resources.of(memory, threads, progress, temp_dir)
    with ExitStack() as stack:
        a = b = stack.enter_context(using(store))
        write = _writer(stack, output, overwrite, _PAIRS, resources)
        queries = None
        if other is not None:
            b = stack.enter_context(as_store(other, "other", resources))
            check_dimensions(b, a, "other")
            queries = QuerySource.of_store(a)
        found = stack.enter_context(closing(Searcher(b, resources).pairs(queries, low, metric)))

        def columns(firsts: Rows, seconds: Rows, scores: Rows) -> list[Column]:
            return [firsts, seconds, _keys(a, firsts), _keys(b, seconds), scores]

        if write is None:
            _refuse_if_surely_too_many(a, b, other is None, low, metric, resources)
            return _frame(_PAIRS, columns(*_collected(_fitting(found, resources))))
        return _written(found, (a, b), columns, write, resources)


@checked
def duplicates(
    store: StoreLike,
    threshold: float,
    *,
    output: PathLike | None = None,
    metric: str = "cosine",
    overwrite: bool = False,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> "pd.DataFrame | int":
    """List the rows to drop, so that no two of the rest reach a threshold.

    It goes through the rows in order, and drops one that reaches the threshold with an earlier row
    that was kept. A row whose key repeats an earlier key takes part. One with no score, such as a
    zero vector under cosine, is kept. `drop` then writes the store without these rows.

    Parameters
    ----------
    store : Store or path
        The vectors.
    threshold : float
        The least score or, under "euclidean", the greatest distance.
    output : path, optional
        Stream the table to this .csv, .tsv or .parquet file.
    metric : {"cosine", "correlation", "dot", "euclidean"}
        How nearness is measured. A Euclidean score is a distance, so lower is nearer.
    overwrite : bool
        Replace `output` if it exists.
    memory, threads, progress : optional
        The budget, such as "64MB"; how many threads to use; whether to show a progress bar.

    Returns
    -------
    DataFrame or int
        A line for each dropped row, in order: row, key, duplicate_of and score. `duplicate_of` is
        the nearest of the earlier rows that were kept, with ties to the lower row. With `output`,
        how many lines were written.

    Examples
    --------
    >>> notes = fastsim.convert({"a": [3, 4], "b": [4, 3], "c": [-1, 0], "d": [6, 8]}, "notes.h5")
    >>> fastsim.duplicates(notes, 0.95)
       row key  duplicate_of  score
    0    1   b             0   0.96
    1    3   d             0   1.00
    """
    low, _ = band_of_keys(threshold, None, check_metric(metric))
    resources = Resources.of(memory, threads, progress)
    with ExitStack() as stack:
        opened = stack.enter_context(using(store))
        write = _writer(stack, output, overwrite, _DUPLICATES, resources)
        found = stack.enter_context(closing(Searcher(opened, resources).duplicates(low, metric)))

        def columns(rows: Rows, kept: Rows, scores: Rows) -> list[Column]:
            return [rows, _keys(opened, rows), kept, scores]

        if write is None:
            return _frame(_DUPLICATES, columns(*_collected(found)))
        return _written(found, (opened,), columns, write, resources)


def _writer(
    stack: ExitStack, output: PathLike | None, overwrite: bool, kinds: Kinds, resources: Resources
) -> Write | None:
    if output is None:
        return None
    return stack.enter_context(table_file(output, overwrite, kinds, resources.memory // 10))


def _keys(store: Store, rows: Rows) -> Column:
    distinct, places = np.unique(rows, return_inverse=True)
    return store.raw.words_at(distinct), places


def _written(
    found: Iterable[Pairs],
    stores: tuple[Store, ...],
    columns: Callable[..., list[Column]],
    write: Write,
    resources: Resources,
) -> int:
    """Write the pairs, whose leading rows have keys in `stores`, and count them."""
    count = 0
    for piece in found:
        for part in slices(len(piece[0]), _LINES_AT_ONCE):
            lines: list[Any] = [column[part] for column in piece]
            # Keys may be whole passages, and each is copied a few times on its way.
            sizes = sum(s.raw.words.sizes(rows) for s, rows in zip(stores, lines, strict=False))
            costs = _LINE_BYTES + 3 * BYTES_PER_CHARACTER * np.asarray(sizes)
            for start, stop in spans_within(costs, resources.memory // 10):
                write(columns(*(column[start:stop] for column in lines)))
        count += len(piece[0])
    for store in stores:  # before the file is put in place
        store.raw.check_unchanged()
    return count


def _collected(found: Iterable[Pairs]) -> Iterator[Rows]:
    nothing = np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0)
    return map(np.concatenate, zip(nothing, *found, strict=True))


def _frame(kinds: Kinds, columns: list[Column]) -> "pd.DataFrame":
    import pandas as pd

    values = (text_column(*each) if isinstance(each, tuple) else each for each in columns)
    return pd.DataFrame(dict(zip(kinds, values, strict=True)), copy=False)


def _fitting(found: Iterable[Pairs], resources: Resources) -> Iterator[Pairs]:
    count = 0
    for piece in found:
        count += len(piece[0])
        _check_count(count, "at least", resources)
        yield piece


def _refuse_if_surely_too_many(
    a: Store, b: Store, own: bool, low: float, metric: str, resources: Resources
) -> None:
    """Count the pairs of a sample of rows, so that a long scan does not end in a refusal."""
    if len(a) < _LEAST_SAMPLED or len(a) * len(b) * _FRAME_BYTES <= resources.memory:
        return
    rows = np.sort(np.random.default_rng(0).choice(len(a), _SAMPLE, replace=False))
    counts = np.zeros(_SAMPLE)
    searcher = Searcher(b, resources._replace(progress=False))
    with closing(searcher.pairs(QuerySource.of_rows(a, rows), low, metric)) as found:
        for places, partners, _ in found:
            counts += np.bincount(places[partners > rows[places]] if own else places, None, _SAMPLE)
            # The rows still to be counted could only raise this.
            least = counts.mean() - _STANDARD_ERRORS * counts.std() / math.sqrt(_SAMPLE)
            _check_count(int(least * len(a)), "going by a sample, at least", resources)


def _check_count(count: int, how: str, resources: Resources) -> None:
    if count * _FRAME_BYTES > resources.memory:
        raise InputError(
            f"the pairs are too many for a memory budget of {resources.memory / 1e6:g}MB: {how} "
            f"{count:,}, at {_FRAME_BYTES} bytes each. Stream them to a .csv or .parquet file with "
            "output= (--output), or give a stricter threshold or more memory"
        )
