"""Running one job on several threads, and keeping BLAS from starting more."""

import functools
import os
import queue
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from fastsim_store.support.blas import serial_blas as serial_blas
from fastsim_store.support.threads import start_threads

Item = TypeVar("Item")

_IDLE_SECONDS = 0.5
_everyone = weakref.WeakSet["Threads"]()


class _Task:
    def __init__(self, job: Callable[[], None], stop: threading.Event) -> None:
        self._job = job
        self._stop = stop
        self._taken = threading.Lock()
        self._done = threading.Lock()
        self._done.acquire()
        self.error: BaseException | None = None

    def run(self) -> None:
        """Run the job, unless another thread has begun it."""
        if self._taken.acquire(blocking=False):
            try:
                if not self._stop.is_set():
                    self._job()
            except BaseException as error:
                self.error = error
                self._stop.set()
            finally:
                del self._job
                self._done.release()

    def wait(self) -> None:
        while not self._done.acquire(timeout=_IDLE_SECONDS):  # Windows hears Ctrl-C only between
            pass


class Threads:
    """Threads that wait a moment for more work before they end, as starting one is slow."""

    def __init__(self) -> None:
        self._tasks = queue.SimpleQueue[_Task | None]()
        self._running = list[threading.Thread]()
        self._busy = threading.Lock()
        _everyone.add(self)

    def run(
        self, job: Callable[[Item], None], items: Sequence[Item], stop: threading.Event | None
    ) -> None:
        """Run `job` on each item at once. The first is the caller's, where Ctrl-C arrives.

        The caller also runs whatever no thread could be started for. `stop` is set on any error,
        after which the threads must be closed. One item needs no `stop`.
        """
        if len(items) == 1:
            return job(items[0])
        assert stop is not None
        tasks = [_Task(functools.partial(job, item), stop) for item in items[1:]]
        with self._busy:
            try:
                self._running = [thread for thread in self._running if thread.is_alive()]
                if (missing := len(tasks) - len(self._running)) > 0:
                    serve = functools.partial(_serve, self._tasks)
                    self._running += start_threads(serve, missing, daemon=True)
                for task in tasks[: len(self._running)]:
                    self._tasks.put(task)
                job(items[0])
                for task in tasks:
                    task.run()
                for task in tasks:
                    task.wait()
                    if task.error:
                        raise task.error
            except BaseException:
                stop.set()
                raise

    def close(self) -> None:
        running = self._running
        self._running = []
        for _ in running:
            self._tasks.put(None)
        for thread in running:
            thread.join()
        self._tasks = queue.SimpleQueue()

    def close_if_idle(self) -> None:
        if self._busy.acquire(blocking=False):
            self.close()
            self._busy.release()


def _serve(tasks: "queue.SimpleQueue[_Task | None]") -> None:
    with suppress(queue.Empty):
        while task := tasks.get(timeout=_IDLE_SECONDS):
            task.run()


def _before_fork() -> None:
    """End the idle threads, as Python warns of forking while other threads exist."""
    for threads in list(_everyone):
        threads.close_if_idle()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork)


def multiply(a: NDArray[np.float32], b: NDArray[np.float32], out: NDArray[np.float32]) -> None:
    """A matrix product on the calling thread alone."""
    with serial_blas():
        np.matmul(a, b, out=out)
