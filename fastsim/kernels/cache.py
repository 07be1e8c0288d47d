"""Compiled kernels on disk: safe for any number of first runs at once, and readable if read-only.

Numba numbers its files and lists them in an index, so two processes can give one number to two
signatures. Here each entry is one file that is named after its key and carries its own checksum.
"""

import contextlib
import functools
import hashlib
import inspect
import os
import pickle
import secrets
import sys
import tempfile
import zlib
from pathlib import Path
from typing import Any

import numba
from numba.core import config
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import AppDirs

KERNELS = Path(__file__).parent
# Numba watches only a kernel's own file, and would keep stale copies of its callees.
_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(KERNELS.glob("*.py")))))
_SUM_BYTES = 32
# Code that was compiled for debugging must not serve a later, ordinary run.
_SETTINGS = ["OPT", "BOUNDSCHECK", "DEBUGINFO_DEFAULT", "LOOP_VECTORIZE", "SLP_VECTORIZE"]

failures: list[OSError] = []  # to save an entry


@functools.cache
def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def folders(source: Path = KERNELS) -> list[Path]:
    """Where to look for the kernels of a folder of source. Only the last can be written, if any."""
    name = f"fastsim-{hashlib.sha256(os.fsencode(source)).hexdigest()[:16]}"
    places = [Path(config.CACHE_DIR, name)] * bool(config.CACHE_DIR)
    places += [source / "__pycache__", Path(AppDirs("numba", False).user_cache_dir, name)]
    for count, place in enumerate(places, 1):
        if _is_writable(place):
            return places[:count]
    return places


def writable_folder(source: Path = KERNELS) -> Path | None:
    return last if _is_writable(last := folders(source)[-1]) else None


class KernelCache(NullCache):  # type: ignore[misc]
    """One kernel's entries, one for each signature and processor."""

    def __init__(self, function: Any) -> None:
        self._function = function
        self._file = Path(inspect.getfile(function))
        self._name = f"{self._file.stem}.{function.__name__}.{sys.implementation.cache_tag}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first load its whole compiler, which doubles the start-up. Code that
        # allocates nothing does not need it.
        key = self._key(sig, target_context.codegen())
        for folder in folders(self._file.parent):
            with contextlib.suppress(Exception):  # whatever is wrong with an entry, it is a miss
                data = (folder / self._file_name(key)).read_bytes()
                if hashlib.sha256(data[_SUM_BYTES:]).digest() == data[:_SUM_BYTES]:
                    stored_key, entry = pickle.loads(data[_SUM_BYTES:])
                    if stored_key == key:
                        return CompileResult._rebuild(target_context, *entry)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        folder = writable_folder(self._file.parent)
        if folder is None or data.library.has_dynamic_globals:
            return
        key = self._key(sig, data.codegen)
        entry = dumps((key, data._reduce()))
        path = folder / self._file_name(key)
        temporary = path.with_suffix(f".{secrets.token_hex(4)}")
        try:
            temporary.write_bytes(hashlib.sha256(entry).digest() + entry)
            os.replace(temporary, path)
        except OSError as error:  # a full disk only costs the next process some time
            failures.append(error)
        with contextlib.suppress(OSError):
            temporary.unlink(missing_ok=True)
            for other in folder.glob(f"{self._name}.*.nbc"):
                if f".{_SOURCES:08x}-" not in other.name:
                    other.unlink(missing_ok=True)

    def _key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        closure = [cell.cell_contents for cell in self._function.__closure__ or ()]
        code = self._function.__code__
        settings = [repr(getattr(config, name)) for name in _SETTINGS]
        made_of = (code.co_firstlineno, code.co_code, dumps(closure) if closure else b"")
        return sig, codegen.magic_tuple(), numba.__version__, settings, made_of

    def _file_name(self, key: Any) -> str:
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        return f"{self._name}.{_SOURCES:08x}-{digest}.nbc"
