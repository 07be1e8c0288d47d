"""Running one job on several threads, and keeping BLAS from starting more."""

import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item")


def run_each(job: Callable[[Item], None], items: Sequence[Item], stop: threading.Event) -> None:
    """Run `job` on a thread per item. The first is the caller's, which is where Ctrl-C arrives.

    `stop` is set on any error, and no thread outlives the call.
    """

    if len(items) == 1:
        return job(items[0])

    def guarded(item: Item) -> None:
        try:
            job(item)
        except BaseException:
            stop.set()
            raise

    with ThreadPoolExecutor(len(items) - 1, "fastsim") as pool:
        try:
            others = [pool.submit(guarded, item) for item in items[1:]]
            job(items[0])
            for other in others:
                other.result()
        except BaseException:
            stop.set()
            raise


@functools.cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """The limit is global, so it is set by the first thread to enter and lifted by the last."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._limit: Any = None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._limit = _blas().limit(limits=1)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.restore_original_limits()


serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=serial_blas.__init__)  # type: ignore[misc]


def multiply(a: NDArray[np.float32], b: NDArray[np.float32], out: NDArray[np.float32]) -> None:
    """A matrix product on the calling thread alone."""
    with serial_blas():
        np.matmul(a, b, out=out)
