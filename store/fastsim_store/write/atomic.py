"""Files that appear whole or not at all."""

import errno
import hashlib
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fastsim_store.errors import FastsimError, FileError, TargetExistsError
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.support.positional import BINARY

_WRITE_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO}
_NO_LOCKS = {errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP}


@contextmanager
def atomic_target(target: PathLike, overwrite: bool) -> Iterator[Path]:
    """Yield a temporary path, and then sync the file written there and rename it to `target`.

    A second writer of the same target is refused. A failure to write is a FileError.
    """
    shown = as_path(target, "the target")
    path = Path(os.path.realpath(shown))
    stem = _stem(path)
    temporary = _temporary_name(path) if path.name else path
    try:
        _check_target(shown, path, overwrite)
        with _sole_writer(shown, path.with_name(f"{stem}.lock")) as certain:
            for dead in path.parent.glob(f"{stem}-*.tmp") if certain else ():
                with suppress(FileNotFoundError, PermissionError):
                    dead.unlink()
            try:
                yield temporary
                _sync(temporary, os.O_RDWR)
                _check_target(shown, path, overwrite)
                replace_file(temporary, path)
            finally:
                temporary.unlink(missing_ok=True)
        with suppress(OSError):  # Windows and some network drives cannot sync a folder
            _sync(path.parent, os.O_RDONLY)
    except FastsimError:
        raise
    except OSError as error:
        about = str(error.filename)
        if error.errno not in _WRITE_FAULTS and stem not in about and about != str(path):
            raise  # the caller's own, from reading perhaps
        raise FileError(f"cannot write {shown}: {error.strerror}") from error


def replace_file(new: Path, path: Path) -> None:
    """Rename `new` to `path`, while any reader keeps the old file."""
    try:
        new.replace(path)
    except PermissionError:
        if sys.platform != "win32" or not path.is_file():
            raise
        # Windows will not replace an open file, but lets one that we opened step aside.
        aside = path.replace(_temporary_name(path))
        try:
            new.replace(path)
        except BaseException:
            aside.replace(path)
            raise
        with suppress(OSError):  # a mapped file stays, for the next writer to clear up
            aside.unlink()


def _stem(path: Path) -> str:
    """A digest, as the target's own name may be as long as a name can be."""
    return f".fastsim-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}"


def _temporary_name(path: Path) -> Path:
    return path.with_name(f"{_stem(path)}-{secrets.token_hex(4)}.tmp")


def _check_target(shown: Path, path: Path, overwrite: bool) -> None:
    if not path.parent.is_dir():
        raise FileError(f"cannot write {shown}: there is no folder {path.parent}")
    if path.exists() and not path.is_file():
        raise FileError(f"cannot write {shown}: it is a folder or a device, not a file")
    if path.exists() and not overwrite:
        raise TargetExistsError(f"{shown} exists. To replace it, give overwrite=True (--overwrite)")


@contextmanager
def _sole_writer(target: Path, lock_file: Path) -> Iterator[bool]:
    """The system drops the lock of a killed process, so the next holder may clear up after it.

    Yields False on a drive without locks. Each writer still has a temporary file of its own.
    """
    import filelock  # slow to import, and readers never need it

    lock = filelock.FileLock(lock_file, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise FileError(f"cannot write {target}: another call is writing it now") from None
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
    try:
        yield lock.is_locked
    finally:
        with suppress(OSError):  # on Windows it cannot go while held, and the release removes it
            lock_file.unlink()
        lock.release()


def _sync(path: Path, flags: int) -> None:
    # Opened as text, a file on Windows loses a last byte that happens to be Ctrl-Z.
    descriptor = os.open(path, flags | BINARY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
