"""The one compilation policy."""

import contextlib
import pickle
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: it would change the bits of sums. Division by zero gives inf or NaN, as in NumPy.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


class _Cache(FunctionCache):  # type: ignore[misc]
    def _index_key(self, sig: Any, codegen: Any) -> Any:
        # Numba watches only a kernel's own file, and would keep stale copies of its callees.
        return super()._index_key(sig, codegen), _SOURCES

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # Numba would first load its whole compiler and scipy.linalg, which doubles the
            # start-up. Code that allocates nothing needs neither.
            with self._guard_against_spurious_io_errors():
                return self._load_overload(sig, target_context)
        except (EOFError, pickle.UnpicklingError):
            self.flush()  # left half-written by a crash
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk only costs the next process some time
            super().save_overload(sig, data)


def bare_kernel(function: Function) -> Function:
    """Compile on first use, without the GIL, and cache on disk where a folder is writable.

    The kernel may allocate nothing, and so need not count references to its arrays.
    """
    compiled = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no writable folder: compile in every process
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A piece of a bare kernel, which Python never calls."""
    options = {**_OPTIONS, "no_cpython_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(**options)(function))
