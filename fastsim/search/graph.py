"""Every word's neighbours, streamed to a file that an interrupted run can take up again."""

import hashlib
import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from fastsim_store.errors import (
    FastsimError,
    FileError,
    InputError,
    InputTypeError,
    StoreError,
    TargetExistsError,
)
from fastsim_store.progress import Advance, progress_bar
from fastsim_store.resources import Memory, memory_bytes, positive_int, thread_count
from fastsim_store.store import Store, StoreLike, using

from fastsim.engine.metrics import check_metric
from fastsim.engine.plan import spans
from fastsim.engine.rowset import Rows, RowSet
from fastsim.search import graph_file
from fastsim.search.all_pairs import neighbour_batches
from fastsim.search.best import Found
from fastsim.search.graph_file import Graph, GraphWriter, Layout
from fastsim.search.inputs import Among, candidate_rows

_LARGEST_TASK = 2048
_MOST_TASKS_OUT = 1024


def knn_graph(
    store: StoreLike,
    target: str | os.PathLike[str],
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
    """Write the exact `k` nearest neighbours of every row to the HDF5 file `target`.

    Work in progress is kept in `target` + ".partial", and the same call resumes it. With an
    `executor` (any concurrent.futures.Executor whose workers can read the store), each task
    gets `memory` and `threads` (by default one) for itself.
    """
    k, metric, target = positive_int(k, "k"), check_metric(metric), Path(target)
    if executor is not None and not hasattr(executor, "submit"):
        raise InputTypeError(f"executor must be a concurrent.futures.Executor, not {executor!r}")
    threads = thread_count(1 if threads is None and executor is not None else threads)
    with using(store) as opened:
        candidates, count = candidate_rows(opened, among), len(opened)
        if not len(candidates):
            raise InputError(f"among holds no word of {opened.path}")
        if target.exists() and target.samefile(opened.path):
            raise InputError(f"{target} is the store itself: choose another name for the graph")
        job = _Job(
            os.path.abspath(opened.path),
            opened.raw.identity,
            max(1, min(k, len(candidates) - (len(candidates) == count))),
            metric,
            _portable(candidates),
            memory_bytes(memory),
            threads,
        )
        with (
            _partial_file(target, job.settings(), (count, job.k), overwrite) as writer,
            progress_bar(progress, "Linking", count - writer.done, "words") as advance,
        ):
            left = range(writer.done, count)
            if executor is None:
                pieces = job.pieces(opened, left, advance)
            else:
                pieces = _farmed_out(job, left, executor, advance)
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

    path: str
    identity: str
    k: int
    metric: str
    among: int | Rows
    memory: int
    threads: int

    def settings(self) -> dict[str, Any]:
        among: object = self.among
        if isinstance(among, np.ndarray):
            among = hashlib.sha256(among.astype("<i8").data).hexdigest()
        return {"store": self.identity, "k": self.k, "metric": self.metric, "among": among}

    def pieces(self, store: Store, span: range, advance: Advance) -> Iterator[Found]:
        queries = candidates = RowSet.first(len(store))
        if not isinstance(self.among, int):
            candidates = RowSet.of(self.among)
        elif self.among < len(store):
            candidates = RowSet.first(self.among)
        for _, rows, scores in neighbour_batches(
            store,
            queries,
            candidates,
            self.k,
            metric=self.metric,
            memory=self.memory,
            threads=self.threads,
            advance=advance,
            span=span,
            answer_repeats=True,
        ):
            yield rows, scores


def _run_task(job: _Job, span: range) -> list[Found]:
    with using(job.path) as store:
        if store.raw.identity != job.identity:
            raise StoreError(f"a worker found another store at {job.path} than the caller's")
        return list(job.pieces(store, span, lambda queries: None))


def _farmed_out(job: _Job, span: range, executor: Executor, advance: Advance) -> Iterator[Found]:
    """Results are taken in order, so only as many tasks are out as the budget can hold."""
    lines_held = max(1, job.memory // 2 // (16 * job.k))
    size = max(1, min(_LARGEST_TASK, len(span) // 16, lines_held // 16))
    tasks, waiting = spans(len(span), size), deque[Future[list[Found]]]()
    try:
        while True:
            while len(waiting) < min(_MOST_TASKS_OUT, lines_held // size):
                if (part := next(tasks, None)) is None:
                    break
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
def _partial_file(
    target: Path, settings: dict[str, Any], shape: tuple[int, int], overwrite: bool
) -> Iterator[GraphWriter]:
    """Yield the writer of the work in progress, which becomes `target` once it is whole."""
    from filelock import FileLock, Timeout

    partial = target.with_name(f"{target.name}.partial")
    lock = target.with_name(f"{target.name}.lock")
    if target.is_dir() or not target.parent.is_dir():
        raise FileError(f"cannot write {target}: it must be a file in a folder that exists")
    if target.exists() and not overwrite:
        raise TargetExistsError(f"{target} exists; pass overwrite=True (--overwrite) to replace it")
    try:
        with FileLock(lock, timeout=0):
            try:
                writer = GraphWriter(partial, _resumed(partial, settings, shape, overwrite))
                try:
                    yield writer
                finally:
                    writer.close()
                    if not writer.done:
                        partial.unlink()
                partial.replace(target)
            finally:
                if os.name != "nt":  # where filelock removes it
                    lock.unlink(missing_ok=True)
    except Timeout as error:
        raise FileError(f"another process is writing {target}") from error
    except FastsimError:
        raise
    except OSError as error:
        raise FileError(f"cannot finish {target}: {error}") from error


def _resumed(
    partial: Path, settings: dict[str, Any], shape: tuple[int, int], overwrite: bool
) -> Layout:
    if partial.exists():
        try:
            layout = graph_file.read_layout(partial)
            differing = [name for name in settings if layout.settings.get(name) != settings[name]]
            if not differing and layout.shape == shape:
                return layout
            raise InputError(
                f"{partial} was begun with another {' and '.join(differing) or 'shape'}: repeat "
                "that call to resume it, or pass overwrite=True (--overwrite) to start again"
            )
        except InputError:
            if not overwrite:
                raise
    # Under another name first, so that a partial file is never half laid out.
    fresh = partial.with_suffix(".new")
    try:
        graph_file.create(fresh, settings, shape)
        fresh.replace(partial)
    except RuntimeError as error:  # how h5py reports a write that failed on closing
        raise OSError(error.__context__ or error) from error
    finally:
        fresh.unlink(missing_ok=True)
    return graph_file.read_layout(partial)
