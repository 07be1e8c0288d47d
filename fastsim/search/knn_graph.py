"""Every word's neighbours, streamed to a file that an interrupted run can take up again."""

import hashlib
import itertools
import os
import pickle
import shutil
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from fastsim.engine.metrics import check_metric
from fastsim.engine.queries import QuerySource
from fastsim.engine.reductions import Found
from fastsim.engine.rowset import Candidates, Rows, RowSet
from fastsim.engine.searcher import Searcher
from fastsim.search import graph_file
from fastsim.search.graph_file import Graph, GraphFile, Settings
from fastsim.search.inputs import Among, candidate_rows, check_dimensions
from fastsim.search.vector_files import as_store
from fastsim.words.texts import store_in
from fastsim_store.errors import FileError, InputError, InputTypeError, StoreError
from fastsim_store.format.hdf5_input import open_file
from fastsim_store.format.rows import OpenFile
from fastsim_store.store import Store, StoreLike, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.support.resources import Memory, Resources, positive_int
from fastsim_store.support.scratch import TempDir
from fastsim_store.support.threads import slices
from fastsim_store.write.atomic import atomic_target, check_targets

_LARGEST_TASK = 2048
_MOST_TASKS_OUT = 1024
_QUERIES_AT_ONCE = 4096  # which an interruption may lose


@checked
def knn_graph(
    store: StoreLike,
    target: PathLike,
    k: int = 10,
    *,
    queries: StoreLike | ArrayLike | None = None,
    metric: str = "cosine",
    among: Among = None,
    executor: Executor | None = None,
    overwrite: bool = False,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> Graph:
    """Write the exact `k` nearest neighbours of every row, or of other queries, to a file.

    Work in progress is kept in `target` + ".partial", and the same call resumes it.

    Parameters
    ----------
    store : Store or path
        The vectors.
    target : path
        The HDF5 file to write.
    k : int
        Neighbours for each row.
    queries : Store, path or array, optional
        Give a line to each row of this store, file of vectors or matrix instead. Nothing is left
        out of a line, and a row whose key repeats an earlier key is a candidate too.
    metric : {"cosine", "correlation", "dot", "euclidean"}
        How nearness is measured. A Euclidean score is a distance, so lower is nearer.
    among : int, list of str, or array of int or bool, optional
        The candidates: the first N rows, these words, these rows, or the rows where a mask is true.
        Unknown words are skipped with a warning.
    executor : concurrent.futures.Executor, optional
        Its workers must be able to read the store. Each task gets `memory` and `threads` (by
        default one) for itself.
    overwrite : bool
        Replace `target`, and any unfinished graph that was begun with other arguments.
    memory : int or str, optional
        The memory budget, in bytes or as text such as "64MB".
    threads : int, optional
        By default, all the cores that the process may use.
    progress : bool, optional
        By default, a bar appears for long work on a terminal or in a notebook.
    temp_dir : path, optional
        Where queries that are no store are kept as one meanwhile. Default: the target's folder.

    Returns
    -------
    Graph
        The file, open.

    Examples
    --------
    >>> graph = fastsim.knn_graph("minilm.h5", "graph.h5", k=2, among=50)
    >>> graph.rows.shape
    (30522, 2)
    >>> king = fastsim.open("minilm.h5")[["king"]]
    >>> fastsim.knn_graph("minilm.h5", "truth.h5", k=3, queries=king).rows
    array([[2332, 5465, 3035]])
    """
    k = positive_int(k, "k")
    metric = check_metric(metric)
    target = as_path(target, "the target")
    if executor is not None and not hasattr(executor, "submit"):
        raise InputTypeError(f"executor must be a concurrent.futures.Executor, not {executor!r}")
    threads = 1 if threads is None and executor is not None else threads
    resources = Resources.of(memory, threads, progress, temp_dir)
    with using(store) as opened, ExitStack() as stack:
        candidates = candidate_rows(opened, among)
        if not len(candidates):
            raise InputError(f"among holds no word of {opened.path}")
        asking = None
        sources: dict[str, object] = {"store": opened.raw.absolute_path}
        if queries is not None:
            check_targets([target], overwrite, queries)
            # Beside the target, where an executor's workers are likely to reach it.
            beside = resources._replace(temp_dir=resources.temp_dir or target.parent)
            opening = as_store(queries, "queries", beside, shared=executor is not None)
            asking = stack.enter_context(opening)
            check_dimensions(asking, opened, "queries")
            sources["queries"] = _lasting(queries)
        own_row = asking is None and len(candidates) == len(opened)
        job = _Job(
            pickle.dumps((opened, asking)),
            max(1, min(k, len(candidates) - own_row)),
            metric,
            _portable(candidates),
            resources,
        )
        described = job.settings(opened, asking), graph_file.relative_paths(target, **sources)
        with _work_in_progress(target, opened, *described, overwrite) as writer:
            left = range(writer.done, len(asking or opened))
            if executor is None:
                pieces = job.pieces(opened, asking, left, resources)
            else:
                pieces = _farmed_out(job, left, executor)
            with closing(pieces):  # type: ignore[type-var]
                for piece in pieces:
                    writer.append(*piece)
    graph = Graph(target, temp_dir=temp_dir)
    graph.remember(**sources)
    return graph


def _lasting(queries: object) -> object:
    """Give what finds these queries again, after their store is closed or the folder is changed."""
    if (store := store_in(queries, "queries")) is not None:
        return store.raw.absolute_path
    is_path = isinstance(queries, str | os.PathLike)
    return as_path(queries, "queries").absolute() if is_path else queries


def _portable(candidates: RowSet) -> int | Rows:
    count = len(candidates)
    leading = candidates.read(count - 1, count)[0] == count - 1
    return count if leading else candidates.read(0, count)


@dataclass(frozen=True)
class _Job:
    """All that a worker in another process needs."""

    # The store, and any queries: pickled, so that only the workers open and check them.
    stores: bytes
    k: int
    metric: str
    among: int | Rows
    resources: Resources

    def settings(self, store: Store, queries: Store | None) -> Settings:
        among: object = self.among
        if isinstance(among, np.ndarray):
            among = hashlib.sha256(among.astype("<i8").data).hexdigest()
        asked = {"k": self.k, "metric": self.metric, "among": among}
        if queries is not None:
            asked |= {"queries": queries.raw.identity, "lines": len(queries)}
        return {"store": store.raw.identity, "words": len(store), **asked}

    def pieces(
        self, store: Store, queries: Store | None, span: range, resources: Resources
    ) -> Iterator[Found]:
        own = candidates = RowSet.first(len(store))
        if not isinstance(self.among, int):
            candidates = RowSet.of(self.among)
        elif self.among < len(own):
            candidates = RowSet.first(self.among)
        if queries is None:
            searcher = Searcher(store, resources)
            for found in searcher.neighbour_lists(own, self.k, self.metric, candidates, span):
                yield found[1:]
            return
        every_row = Candidates(candidates, repeats=True)
        # The lines being found, and those that the caller still holds.
        size = max(1, min(_QUERIES_AT_ONCE, resources.memory // 8 // (32 * self.k)))
        with resources.progress_bar("Linking", len(span), "queries") as advance:
            searcher = Searcher(store, resources.share(7 / 8), advance)
            for part in slices(len(span), size):
                some = QuerySource.of_rows(queries, np.array(span[part]))
                lines = searcher.top_k(some, self.k, self.metric, every_row)
                queries.raw.check_unchanged()
                yield lines


def _run_task(job: _Job, span: range) -> list[Found]:
    store, queries = pickle.loads(job.stores)
    with store, queries or store:
        return list(job.pieces(store, queries, span, job.resources._replace(progress=False)))


def _farmed_out(job: _Job, span: range, executor: Executor) -> Iterator[Found]:
    """Yield the lines that an executor finds, in order, with only as many tasks out as fit."""
    lines_held = max(1, job.resources.memory // 2 // (16 * job.k))
    size = max(1, min(_LARGEST_TASK, len(span) // 16, lines_held // 16))
    tasks = slices(len(span), size)
    waiting = deque[Future[list[Found]]]()
    try:
        with job.resources.progress_bar("Linking", len(span), "queries") as advance:
            while True:
                room = min(_MOST_TASKS_OUT, lines_held // size) - len(waiting)
                for part in itertools.islice(tasks, room):
                    waiting.append(executor.submit(_run_task, job, span[part]))
                if not waiting:
                    return
                for rows, scores in waiting.popleft().result():
                    yield rows, scores
                    advance(len(rows))
    finally:
        for future in waiting:
            future.cancel()


@contextmanager
def _work_in_progress(
    target: Path, store: Store, settings: Settings, paths: dict[str, str], overwrite: bool
) -> Iterator[GraphFile]:
    """Yield the partial file, which becomes `target` once it is whole, and goes only after that."""
    if not target.resolve().name:
        raise FileError(f"cannot write {target}: it is a folder, not a file")
    partial = target.resolve().with_name(f"{target.resolve().name}.partial")
    whole = False
    try:
        with atomic_target(target, overwrite) as finished:
            if not _can_resume(partial, settings, overwrite):
                graph_file.create(partial, settings, paths)
                if finished.exists():  # a private graph's successor is private too
                    shutil.copymode(finished, partial)
            file = _resumed(partial, store)
            try:
                yield file
            finally:
                file.close()
                if not file.done:
                    partial.unlink()
            whole = True
            finished.unlink(missing_ok=True)
            try:
                os.link(partial, finished)
            except OSError:  # a drive without hard links
                shutil.copyfile(partial, finished)
    except FileError as error:
        if not whole:
            raise
        raise type(error)(f"{error}. The finished graph is kept as {partial}") from error
    partial.unlink(missing_ok=True)


def _resumed(partial: Path, store: Store) -> GraphFile:
    """Open the partial file to go on from its last sound line, giving it checks if it has none."""
    with closing(GraphFile(open_file(partial))) as found:
        found.done = found.sound_lines(store)
        if not found.has_checks:
            graph_file.create(partial, found.settings, found.paths, found)
    file = GraphFile(OpenFile(partial, os.O_RDWR))
    file.done = found.done
    return file


def _can_resume(partial: Path, settings: Settings, overwrite: bool) -> bool:
    if not partial.exists():
        return False
    try:
        with closing(GraphFile(open_file(partial))) as file:
            theirs = file.settings
            names = ["queries", *settings]
            differing = [name for name in names if theirs.get(name) != settings.get(name)]
    except StoreError as error:
        fault = str(error)
    else:
        if not differing:
            return True
        other = "other queries" if differing[0] == "queries" else f"another {differing[0]}"
        fault = f"{partial} was begun with {other}: repeat that call to resume it"
    if not overwrite:
        raise InputError(f"{fault}. To start again, give overwrite=True (--overwrite)")
    return False
