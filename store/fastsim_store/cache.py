"""What is kept in the cache folder: where it came from, whether it is sound, and removing it.

To keep a new kind of thing, put each file or folder in a folder named for the kind, and call
`record_origin`. Nothing else is listed or removed, as the folder may also hold the user's files.
"""

import json
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from fastsim_store.errors import FileError
from fastsim_store.format.damage import check_store
from fastsim_store.format.rows import OpenFile
from fastsim_store.store import Store
from fastsim_store.support.paths import cache_folder
from fastsim_store.support.positional import BINARY
from fastsim_store.support.resources import Resources

_ORIGIN = ".origin"
# What is known by its name alone, and its kind.
_NAMED = {
    re.compile(r"stores/\w*-[0-9a-f]{16}-[0-9a-f]{16}\.h5"): "stores",
    re.compile(r"association-[0-9a-f]{16}\.h5"): "association",
    re.compile(r"(.*/)?\.fastsim-[0-9a-f]{16}-.*\.tmp"): "unfinished",
}
_COARSEST_TICK = 2.0  # seconds for which a file's times may stand still
_ABANDONED_SECONDS = 3600


class Entry(NamedTuple):
    kind: str
    name: str
    paths: list[Path]
    source: str = ""
    orphaned: str = ""  # why nothing will ask for it again, if so

    @property
    def bytes(self) -> int:
        files = [*self.paths, *(inner for path in self.paths for inner in path.rglob("*"))]
        return sum(file.lstat().st_size for file in files if file.is_file())


def record_origin(path: Path, source: Path | str) -> None:
    """Note the file that a cached thing was made from, or its name or address."""
    stamp = _stamp(source) if isinstance(source, Path) else None
    _update(path, source=str(source), stamp=stamp)


def made_once(
    path: Path,
    source: Path | str,
    resources: Resources,
    make: Callable[[], Store],
    turn: Path | None = None,
) -> Store:
    """Open a cached store, or have `make` write and open it while other jobs wait their turn.

    `turn` names the lock, if several paths share one.
    """
    if (store := open_cached(path, resources)) is None:
        with turn_at(turn or path):
            if (store := open_cached(path, resources)) is None:
                store = make()
    record_origin(path, source)  # every time, or a store whose note was lost could not be listed
    return store


def open_cached(path: Path, resources: Resources) -> Store | None:
    """Open a cached store, which then cannot be removed, or give None if it must be remade.

    Every checksum is checked, unless the file has not been written to since they last were.
    """
    with suppress(OSError), ExitStack() as on_failure:  # absent, damaged or of another format
        store = on_failure.enter_context(open_held(path))
        stamp = _stamp(path)
        if _facts(path).get("checked") != stamp:
            settled = time.time() - path.stat().st_ctime > _COARSEST_TICK
            check_store(store.raw, resources)
            _update(path, checked=stamp if settled else None)
        on_failure.pop_all()
        return store
    return None


def open_held(path: Path) -> Store:
    """Open a store, and keep `remove` from it: a worker that is sent it opens it by its path."""
    return held(Store(path))


def held(store: Store) -> Store:
    path = store.path
    store.raw.file.on_damage = lambda: _update(path, checked=None)
    if sys.platform == "win32":
        store.raw.kept["held"] = hold(path)
    else:
        _share(store.raw.file)
    return store


def hold(path: Path) -> OpenFile:
    """Keep `remove` from a file, until the result is closed."""
    file = OpenFile(path, os.O_RDONLY | BINARY)  # Windows does not remove one opened so
    _share(file)
    return file


def _share(file: OpenFile) -> None:
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):  # a drive without locks
            fcntl.flock(file, fcntl.LOCK_SH)


@contextmanager
def turn_at(path: Path) -> Iterator[None]:
    """Wait until no other job is making this cached thing, so that it is made only once."""
    import filelock  # slow to import

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(path.with_name(f"{path.name}.lock")).acquire()
    except OSError as error:
        raise FileError(
            f"cannot write in the cache folder {path.parent}: {error.strerror}. Set FASTSIM_CACHE "
            "to another, or convert the file with fastsim.convert and open the store"
        ) from error
    with lock:
        yield


def require_disk(folder: Path, size: int, purpose: str) -> None:
    """Refuse work that would fill a folder's drive. One that cannot say is taken to have room."""
    try:
        free = shutil.disk_usage(folder).free
    except OSError:
        return
    if free < size:
        advice = "`fastsim cache` shows what could be removed"
        if folder.is_relative_to(cache_folder()):
            advice += ", and FASTSIM_CACHE moves the cache to another drive"
        raise FileError(
            f"there is not enough disk space in {folder} for {purpose}: about {size / 1e6:,.1f} MB "
            f"are needed, and {free / 1e6:,.1f} MB are free. {advice}"
        )


def remove(path: Path, *, if_unsure: bool) -> bool:
    """Remove a cached thing, or return False if it is in use.

    `if_unsure` says whether to remove it where a drive cannot tell.
    """
    try:
        with ExitStack() as locks:
            if sys.platform != "win32" and path.is_file():
                import fcntl

                # Network drives give this lock only to a writer.
                flags = os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY
                file = locks.enter_context(closing(OpenFile(path, flags)))
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except OSError as error:
                    if isinstance(error, BlockingIOError) or not if_unsure:
                        return False
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)
        _origin_file(path).unlink(missing_ok=True)
    except OSError as error:
        if sys.platform == "win32" and isinstance(error, PermissionError):
            return False
        raise FileError(f"cannot remove {path}: {error.strerror}") from error
    return True


def entries() -> Iterator[Entry]:
    root = cache_folder()
    for path in sorted([*root.glob("*"), *root.glob("*/*")]):
        place = path.relative_to(root).as_posix()
        kind = next((kind for form, kind in _NAMED.items() if form.fullmatch(place)), None)
        facts = _facts(path)
        if kind == "unfinished":
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    yield Entry(kind, path.name, [path], orphaned="abandoned")
        elif kind == "stores" and "source" not in facts:
            yield _unrecorded(path)
        elif kind or "source" in facts:
            source = str(facts.get("source", ""))
            orphaned = _orphaned(Path(source), facts["stamp"]) if facts.get("stamp") else ""
            yield Entry(kind or path.parent.name, path.name, [path], source, orphaned)


def _unrecorded(path: Path) -> Entry:
    """Describe a store that has no note, by the source that its own report names."""
    try:
        with Store(path) as store:
            source = store.report.source
    except OSError:
        return Entry("stores", path.name, [path], orphaned="unreadable")
    gone = os.path.isabs(source) and not os.path.exists(source)
    return Entry("stores", path.name, [path], source, "source gone" * gone)


def _orphaned(source: Path, stamp: object) -> str:
    try:
        return "" if _stamp(source) == stamp else "source changed"
    except (FileNotFoundError, NotADirectoryError):
        return "source gone"
    except OSError:  # it may be there, for another user
        return ""


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _origin_file(path: Path) -> Path:
    return path.with_name(path.name + _ORIGIN)


def _facts(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(_origin_file(path).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _update(path: Path, **facts: object) -> None:
    """Add facts to a note. One that is lost, torn or unwritable only costs another check."""
    if (known := _facts(path)) != known | facts:
        with suppress(OSError):
            _origin_file(path).write_text(json.dumps(known | facts))
