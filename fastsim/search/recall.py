"""How many of the true neighbours an approximate index found."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastsim.engine.gather import gather
from fastsim.engine.metrics import score_pairs
from fastsim.engine.rowset import Rows
from fastsim.search.graph_file import Graph, Scores
from fastsim_store.errors import InputError, InputTypeError, warn_caller
from fastsim_store.store import Store, StoreLike
from fastsim_store.support.arguments import checked, described
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.support.resources import Memory, Resources, positive_int
from fastsim_store.support.scratch import TempDir
from fastsim_store.support.threads import slices
from fastsim_store.text.streams import reading

_VALUES_AT_ONCE = 2**16


@checked
def recall(
    graph: Graph | PathLike,
    rows: ArrayLike | PathLike,
    k: int | None = None,
    *,
    store: StoreLike | None = None,
    queries: StoreLike | ArrayLike | None = None,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> float:
    """Give the share of a graph's true neighbours that an approximate index found.

    An answer is right if it is among the query's `k` nearest, or has exactly the k-th one's score.

    Parameters
    ----------
    graph : Graph or path
        The truth, from `knn_graph`.
    rows : array of int, or path
        The index's answers, best first: a line of the store's rows for each line of the graph,
        with -1 for no answer. A row counts once in a line. A file is .npy, .ivecs or .ibin.
    k : int, optional
        Compare the first `k` of each line. By default, as many as both have.
    store, queries : optional
        Those that the graph was made from, if they have moved. Their vectors decide the ties.
    memory, threads, progress, temp_dir : optional
        As in `knn_graph`.

    Returns
    -------
    float
        The right answers over the true neighbours, from 0 to 1.

    Examples
    --------
    >>> points = fastsim.convert({"a": [1], "b": [2], "c": [-2], "d": [5]}, "points.h5")
    >>> graph = fastsim.knn_graph(points, "truth.h5", 2, queries=[[0]], metric="euclidean")
    >>> graph.rows.tolist(), fastsim.recall(graph, [[0, 2]]), fastsim.recall(graph, [[0, 3]])
    ([[0, 1]], 1.0, 0.5)
    """
    resources = Resources.of(memory, threads, progress, temp_dir)
    graph = graph if isinstance(graph, Graph) else Graph(as_path(graph, "graph"))
    answers = _answers(rows)
    count, width = answers().shape
    if count != len(graph):
        raise InputError(f"rows has {count:,} lines, but {graph.path} has {len(graph):,}")
    most = min(width, graph.k)
    if (k := most if k is None else positive_int(k, "k")) > most:
        raise InputError(f"k is {k}, but rows has {width} a line and {graph.path} {graph.k}")
    right = true = selves = 0
    with ExitStack() as stack, resources.progress_bar("Checking", count, "queries") as advance:
        stores = cache(lambda: stack.enter_context(graph.made_from(store, queries, resources)))
        if store is not None or queries is not None:
            stores()
        for first, truth, scores in graph.checked_lines():
            lines = np.arange(first, first + len(truth))
            given = _checked(answers()[first : first + len(truth), : k + 1], first, graph)
            if not graph.has_queries:
                given, short = _without_own_rows(given, lines, k)
                selves += short
            right += _count_right(given[:, :k], truth, scores, lines, graph, stores)
            true += int(np.count_nonzero(truth[:, :k] >= 0))
            advance(len(truth))
    if selves:
        warn_caller(
            f"{selves:,} lines of rows hold the query's own row, which is no neighbour in "
            f"{graph.path}. Ask the index for {k + 1} answers, and give k={k}"
        )
    if not true:
        raise InputError(f"{graph.path} has no neighbours to be found")
    return float(right / true)


def _answers(rows: Any) -> Callable[[], NDArray[Any]]:
    """Give a way to the answers. A file is mapped anew each time, so that no pages stay."""
    if isinstance(rows, str | os.PathLike):
        path = as_path(rows, "rows")
        values = _mapped(path)
    else:
        try:
            values = np.asarray(getattr(rows, "rows", rows))
        except ValueError as error:
            raise InputError("the lines of rows differ in length: fill them with -1") from error
    if values.ndim != 2 or values.dtype.kind not in "iu" or not values.size:
        raise InputTypeError(
            f"rows must be whole numbers, a line for each query, not {described(rows)} with "
            f"{values.dtype} values of shape {values.shape}"
        )
    return (lambda: _mapped(path)) if isinstance(rows, str | os.PathLike) else lambda: values


def _mapped(path: Path) -> NDArray[Any]:
    suffix = path.suffix.lower()
    if suffix not in (".npy", ".ivecs", ".ibin"):
        raise InputError(f"rows must be an array, or a .npy, .ivecs or .ibin file, not {path}")
    with reading(f"{path}, given as rows,"):
        try:
            if suffix == ".npy":
                return np.lib.format.open_memmap(path, "r")
            values = np.memmap(path, "<i4", "r")
            if suffix == ".ivecs":
                lines = values.reshape(-1, max(0, int(values[0])) + 1)
                if lines[-1, 0] != values[0]:
                    raise ValueError("its lines differ in length")
                return lines[:, 1:]
            count, width = values[:2].view("<u4").tolist()
            # The distances may follow the rows.
            blocks = 2 if len(values) == 2 + 2 * count * width else 1
            return np.asarray(values[2:].reshape(blocks, count, width)[0])
        except (ValueError, EOFError) as error:
            raise InputError(f"{path} is no whole {suffix} file: {error}") from error


def _checked(given: NDArray[Any], first: int, graph: Graph) -> Rows:
    if given.dtype.kind == "u" and given.itemsize >= 4:  # whose largest value stands for -1
        given = np.where(given == np.iinfo(given.dtype).max, -1, given.astype(np.int64))
    if len(wrong := np.argwhere((given < -1) | (given >= graph.store_rows))):
        line, place = wrong[0]
        raise InputError(
            f"line {first + line:,} of rows holds {given[line, place]}, but the store's rows are 0 "
            f"to {graph.store_rows - 1:,}"
        )
    return np.array(given, np.int64)


def _without_own_rows(given: Rows, lines: Rows, k: int) -> tuple[Rows, int]:
    """Pass over each query's own row, and count the lines which that leaves short of `k`."""
    own = given == lines[:, None]
    moved_up = np.take_along_axis(np.where(own, -1, given), own.argsort(axis=1, kind="stable"), 1)
    return moved_up, int(own.any(axis=1).sum()) * (given.shape[1] == k)


def _count_right(
    given: Rows,
    truth: Rows,
    scores: Scores,
    lines: Rows,
    graph: Graph,
    stores: Callable[[], tuple[Store, Store]],
) -> int:
    last = scores[:, given.shape[1] - 1]
    wanted = (np.arange(graph.k) < given.shape[1]) | (scores == last[:, None])
    # A line's number and a row in one integer, so that all the lines are matched at once.
    starts = np.arange(len(given))[:, None] << 32
    found = np.unique((starts | given)[given >= 0])
    listed = np.isin(found, (starts | truth)[wanted & (truth >= 0)])
    right = np.count_nonzero(listed)
    # Where the tie lasts to the end of the graph's line, it may go on beyond it.
    found = found[~listed & (scores[:, -1] == last)[found >> 32]]
    if len(found):
        store, queries = stores()
        for part in slices(len(found), 1 + _VALUES_AT_ONCE // store.dim):
            places, rows = np.divmod(found[part], 2**32)
            vectors = gather(store.raw.vectors, rows), gather(queries.raw.vectors, lines[places])
            right += np.count_nonzero(score_pairs(*vectors, graph.metric) == last[places])
    return int(right)
