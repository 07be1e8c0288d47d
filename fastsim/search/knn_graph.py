"""Every word's neighbours, streamed to a file that an interrupted run can take up again."""

import hashlib
import itertools
import os
import pickle
import shutil
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fastsim.engine.metrics import check_metric
from fastsim.engine.reductions import Found
from fastsim.engine.rowset import Rows, RowSet
from fastsim.engine.searcher import Searcher
from fastsim.search import graph_file
from fastsim.search.graph_file import Graph, GraphFile, Settings
from fastsim.search.inputs import Among, candidate_rows
from fastsim_store.errors import FileError, InputError, InputTypeError, StoreError
from fastsim_store.format.hdf5_input import open_file
from fastsim_store.format.rows import OpenFile
from fastsim_store.store import Store, StoreLike, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.support.resources import Memory, Resources, positive_int
from fastsim_store.support.threads import slices
from fastsim_store.write.atomic import atomic_target

_LARGEST_TASK = 2048
_MOST_TASKS_OUT = 1024


@checked
def knn_graph(
    store: StoreLike,
    target: PathLike,
    k: int = 10,
    *,
    metric: str = "cosine",
    among: Among = None,
    executor: Executor | None = None,
    overwrite: bool = False,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Graph:
    """Write the exact `k` nearest neighbours of every row to a file.

    Work in progress is kept in `target` + ".partial", and the same call resumes it.

    Parameters
    ----------
    store : Store or path
        The vectors.
    target : path
        The HDF5 file to write.
    k : int
        Neighbours for each row.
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

    Returns
    -------
    Graph
        The file, open.

    Examples
    --------
    >>> graph = fastsim.knn_graph("minilm.h5", "graph.h5", k=2, among=50)
    >>> graph.rows.shape
    (30522, 2)
    """
    k = positive_int(k, "k")
    metric = check_metric(metric)
    target = as_path(target, "the target")
    if executor is not None and not hasattr(executor, "submit"):
        raise InputTypeError(f"executor must be a concurrent.futures.Executor, not {executor!r}")
    threads = 1 if threads is None and executor is not None else threads
    resources = Resources.of(memory, threads, progress)
    with using(store) as opened:
        candidates = candidate_rows(opened, among)
        count = len(opened)
        if not len(candidates):
            raise InputError(f"among holds no word of {opened.path}")
        job = _Job(
            pickle.dumps(opened),
            max(1, min(k, len(candidates) - (len(candidates) == count))),
            metric,
            _portable(candidates),
            resources,
        )
        with _work_in_progress(target, opened, job.settings(opened), overwrite) as writer:
            left = range(writer.done, count)
            if executor is None:
                pieces = job.pieces(Searcher(opened, resources), left)
            else:
                pieces = _farmed_out(job, left, executor)
            with closing(pieces):  # type: ignore[type-var]
                for piece in pieces:
                    writer.append(*piece)
    return Graph(target)


def _portable(candidates: RowSet) -> int | Rows:
    count = len(candidates)
    leading = candidates.read(count - 1, count)[0] == count - 1
    return count if leading else candidates.read(0, count)


@dataclass(frozen=True)
class _Job:
    """All that a worker in another process needs."""

    store: bytes  # pickled, so that only the workers open it and check that it is the same
    k: int
    metric: str
    among: int | Rows
    resources: Resources

    def settings(self, store: Store) -> Settings:
        among: object = self.among
        if isinstance(among, np.ndarray):
            among = hashlib.sha256(among.astype("<i8").data).hexdigest()
        asked = {"k": self.k, "metric": self.metric, "among": among}
        return {"store": store.raw.identity, "words": len(store), **asked}

    def pieces(self, searcher: Searcher, span: range) -> Iterator[Found]:
        queries = candidates = RowSet.first(len(searcher.store))
        if not isinstance(self.among, int):
            candidates = RowSet.of(self.among)
        elif self.among < len(queries):
            candidates = RowSet.first(self.among)
        for found in searcher.neighbour_lists(queries, self.k, self.metric, candidates, span):
            yield found[1:]


def _run_task(job: _Job, span: range) -> list[Found]:
    with pickle.loads(job.store) as store:
        return list(job.pieces(Searcher(store, job.resources._replace(progress=False)), span))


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
    target: Path, store: Store, settings: Settings, overwrite: bool
) -> Iterator[GraphFile]:
    """Yield the partial file, which becomes `target` once it is whole, and goes only after that."""
    if not target.resolve().name:
        raise FileError(f"cannot write {target}: it is a folder, not a file")
    partial = target.resolve().with_name(f"{target.resolve().name}.partial")
    whole = False
    try:
        with atomic_target(target, overwrite) as finished:
            if not _can_resume(partial, settings, overwrite):
                graph_file.create(partial, settings)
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
            graph_file.create(partial, found.settings, found)
    file = GraphFile(OpenFile(partial, os.O_RDWR))
    file.done = found.done
    return file


def _can_resume(partial: Path, settings: Settings, overwrite: bool) -> bool:
    if not partial.exists():
        return False
    try:
        with closing(GraphFile(open_file(partial))) as file:
            differing = [name for name in settings if file.settings.get(name) != settings[name]]
    except StoreError as error:
        fault = str(error)
    else:
        if not differing:
            return True
        fault = f"{partial} was begun with another {differing[0]}: repeat that call to resume it"
    if not overwrite:
        raise InputError(f"{fault}. To start again, give overwrite=True (--overwrite)")
    return False
