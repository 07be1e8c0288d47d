"""The one compilation policy, with a cache that is safe for any number of first runs at once.

Numba numbers its files and lists them in an index, so two processes can give one number to two
signatures. Here each entry is one file that is named after its key and carries its own checksum.
"""

import contextlib
import hashlib
import os
import pickle
import secrets
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

# Numba watches only a kernel's own file, and would keep stale copies of its callees.
_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))
_SUM_BYTES = 32

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: it would change the bits of sums. Division by zero gives inf or NaN, as in NumPy.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


class Entries:
    """One kernel's, in place of Numba's IndexDataCacheFile."""

    def __init__(self, folder: str, name: str) -> None:
        self._folder = Path(folder)
        self._name = name

    def load(self, key: Any) -> Any:
        data = self._path(key).read_bytes()
        if hashlib.sha256(data[_SUM_BYTES:]).digest() != data[:_SUM_BYTES]:
            return None
        stored_key, entry = pickle.loads(data[_SUM_BYTES:])
        return entry if stored_key == key else None

    def save(self, key: Any, entry: Any) -> None:
        data = dumps((key, entry))
        path = self._path(key)
        temporary = path.with_suffix(f".{secrets.token_hex(4)}")
        try:
            temporary.write_bytes(hashlib.sha256(data).digest() + data)
            os.replace(temporary, path)
        finally:
            temporary.unlink(missing_ok=True)
        for other in self._folder.glob(f"{self._name}.*.nbc"):
            if f".{_SOURCES:08x}-" not in other.name:
                other.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        digest = hashlib.sha256(repr((key, numba.__version__)).encode()).hexdigest()[:16]
        return self._folder / f"{self._name}.{_SOURCES:08x}-{digest}.nbc"


class KernelCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Any) -> None:
        """Raises RuntimeError if no folder is writable."""
        super().__init__(function)
        self._cache_file = Entries(self.cache_path, self._impl.filename_base)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first load its whole compiler and scipy.linalg, which doubles the start-up.
        # Code that allocates nothing needs neither.
        with contextlib.suppress(Exception):  # whatever is wrong with an entry, it is a miss
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk only costs the next process some time
            super().save_overload(sig, data)


def bare_kernel(function: Function) -> Function:
    """Compile on first use, without the GIL, and cache on disk where a folder is writable.

    The kernel may allocate nothing, and so need not count references to its arrays.
    """
    compiled = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no writable folder: compile in every process
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A piece of a bare kernel, which Python never calls."""
    options = {**_OPTIONS, "no_cpython_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(**options)(function))


def variable(constant: int) -> int:
    """Numba compiles a function anew for each plain constant that it is given, but not for this."""
    return cast(int, np.intp(constant))
