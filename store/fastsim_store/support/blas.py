"""Limiting the threads of BLAS for a while, from any number of threads at once."""

import functools
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@functools.cache
def _libraries(scipy_is_loaded: bool) -> dict[str, Any]:
    """Find the BLAS libraries, by path. That is slow, so only SciPy's loading repeats it."""
    from threadpoolctl import ThreadpoolController

    found = ThreadpoolController().select(user_api="blas").lib_controllers
    return {library.filepath: library for library in found}


def _set_threads(library: Any, count: int) -> None:
    if library.get_num_threads() == count:
        return
    # From 3.8, threadpoolctl obeys only the thread that last set OpenBLAS's limit, until told.
    disown = getattr(library, "clear_controlling_thread", lambda force: None)
    disown(force=True)
    library.set_num_threads(count)
    disown(force=True)


class _Limits:
    """Limits BLAS's threads for callers that may overlap.

    Most libraries have one limit for the process, which the last caller to leave restores.
    Some have one for each thread. That shows when a caller does not find the others' limit set.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._counts = list[int]()
        self._original: dict[str, tuple[Any, int]] = {}
        self._by_thread = set[str]()

    @contextmanager
    def __call__(self, count: int) -> Iterator[None]:
        libraries = _libraries("scipy.linalg" in sys.modules)
        with self.lock:
            found = {path: library.get_num_threads() or 1 for path, library in libraries.items()}
            for path, library in libraries.items():
                if path in self._original and found[path] > min(self._counts):
                    self._by_thread.add(path)
                self._original.setdefault(path, (library, found[path]))
                _set_threads(library, min(found[path], count))
            self._counts.append(count)
        try:
            yield
        finally:
            with self.lock:
                self._counts.remove(count)
                for path in self._by_thread & found.keys():
                    _set_threads(libraries[path], found[path])
                self._restore_shared()

    def _restore_shared(self) -> None:
        for path, (library, original) in self._original.items():
            if path not in self._by_thread:
                _set_threads(library, min([original, *self._counts]))
        if not self._counts:
            self._original.clear()

    def forget_other_threads(self) -> None:
        """Drop the other threads' limits in a forked child, where they will never leave."""
        self._counts.clear()
        self._restore_shared()
        self.lock.release()


limited_blas = _Limits()
serial_blas = functools.partial(limited_blas, 1)

if hasattr(os, "register_at_fork"):
    # OpenBLAS stops its threads for a fork, and must not be told to start any meanwhile.
    os.register_at_fork(
        before=limited_blas.lock.acquire,
        after_in_parent=limited_blas.lock.release,
        after_in_child=limited_blas.forget_other_threads,
    )
