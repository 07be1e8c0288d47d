"""The one way to write a user's file: whole or not at all, and never over what must be kept."""

import errno
import glob
import hashlib
import os
import secrets
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from fastsim_store.errors import (
    FastsimError,
    FileError,
    InputError,
    MissingFileError,
    TargetExistsError,
)
from fastsim_store.support.inputs import apart_from_inputs, note_inputs, one_call
from fastsim_store.support.paths import PathLike, as_path, is_same_file
from fastsim_store.support.positional import BINARY

_WRITE_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO}
_NO_LOCKS = {errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP}
_ANY_WRITE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


@contextmanager
def atomic_target(target: PathLike, overwrite: bool, *inputs: object) -> Iterator[Path]:
    """Yield a temporary path, and then put the file written there in place of `target`.

    Enter it before the work, so that a refusal comes early. `inputs` are files to keep safe besides
    those that the call opens. A second writer is refused, and a failure to write is a FileError.
    """
    with atomic_targets([target], overwrite, *inputs) as (temporary,):
        yield temporary


@contextmanager
def atomic_targets(
    targets: Iterable[PathLike], overwrite: bool, *inputs: object
) -> Iterator[list[Path]]:
    """Write a result of several files as `atomic_target` writes one: all are replaced, or none.

    Old and new files never lie together, and the first target is there only if all are.
    """
    places = _places(targets)
    with one_call(), _write_errors(places), ExitStack() as stack:
        note_inputs(*inputs)
        stack.enter_context(apart_from_inputs(places))
        for path, shown in places.items():
            _check_target(shown, path, overwrite)
        new = {path: stack.enter_context(_claimed(shown, path)) for path, shown in places.items()}
        yield list(new.values())
        for path, temporary in new.items():
            _sync(temporary, os.O_RDWR)
            _check_target(places[path], path, overwrite)
            _copy_permissions(path, temporary)
        _put_in_place(new)


def check_targets(targets: Iterable[PathLike], overwrite: bool, *inputs: object) -> None:
    """Refuse now what `atomic_targets` would refuse, for a long job that writes at its end."""
    with suppress(_OnlyCheckingError), atomic_targets(targets, overwrite, *inputs):
        raise _OnlyCheckingError


class _OnlyCheckingError(Exception):
    """Leaves `atomic_targets` with nothing written."""


def _places(targets: Iterable[PathLike]) -> dict[Path, Path]:
    """Map each target's real path to the path as it was given."""
    places: dict[Path, Path] = {}
    for target in targets:
        shown = as_path(target, "the target")
        path = Path(os.path.realpath(shown))
        for other in places:
            if other == path or is_same_file(other, path):
                raise _named_twice(shown)
        places[path] = shown
    return places


def _named_twice(path: Path) -> InputError:
    return InputError(f"two outputs are the same file, {path}: give each a name of its own")


def _check_target(shown: Path, path: Path, overwrite: bool) -> None:
    if not path.parent.is_dir():
        raise MissingFileError(f"cannot write {shown}: there is no folder {path.parent}")
    if not path.exists():
        return
    if not path.is_file():
        raise FileError(f"cannot write {shown}: it is a folder or a device, not a file")
    if not overwrite:
        raise TargetExistsError(f"{shown} exists. To replace it, give overwrite=True (--overwrite)")
    # A rename asks only the folder's leave, and the system lets root write anything.
    if not (path.stat().st_mode & _ANY_WRITE and os.access(path, os.W_OK)):
        raise FileError(f"cannot write {shown}: it is read-only. Make it writable, or name another")


@contextmanager
def _write_errors(places: dict[Path, Path]) -> Iterator[None]:
    """Turn a failure to write into a FileError that names the target."""
    try:
        yield
    except FastsimError:
        raise
    except OSError as error:
        about = str(error.filename)
        named = [
            shown for path, shown in places.items() if _stem(path) in about or about == str(path)
        ]
        if not named and error.errno not in _WRITE_FAULTS:
            raise  # the caller's own, from reading perhaps
        shown = " and ".join(map(str, named or places.values()))
        raise FileError(f"cannot write {shown}: {error.strerror}") from error


@contextmanager
def _claimed(shown: Path, path: Path) -> Iterator[Path]:
    """Become the only writer of `path`, and yield a temporary path that goes afterwards."""
    temporary = _temporary_name(path)
    with _sole_writer(shown, path.with_name(f"{_stem(path)}.lock")) as certain:
        if certain:
            _remove(path.parent.glob(f"{_stem(path)}-*.tmp"))
        try:
            if path.exists():
                temporary.touch(0o600)  # what replaces a private file is never public meanwhile
            yield temporary
        finally:
            temporary.unlink(missing_ok=True)


def _copy_permissions(old: Path, new: Path) -> None:
    with suppress(FileNotFoundError):
        status = old.stat()
        if sys.platform != "win32":
            for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
                with suppress(OSError):  # only as far as this user may
                    os.chown(new, owner, group)
        with suppress(OSError):  # a drive without modes
            new.chmod(stat.S_IMODE(status.st_mode))


def _put_in_place(new: dict[Path, Path]) -> None:
    if len(new) == 1:
        ((path, temporary),) = new.items()
        replace_file(temporary, path)
    else:
        _replace_together(new)
    _sync_folders(new)
    for path in new:
        _remove(path.parent.glob(f"{glob.escape(_aside_stem(path))}-*.old"))


def _replace_together(new: dict[Path, Path]) -> None:
    """Move all old files aside, and only then the new ones in. A failure moves them back.

    No system renames two files at once. A kill between two renames leaves the first target missing,
    and the old files under names that stay until the result is next written.
    """
    mark = secrets.token_hex(4)
    aside = {path: path.with_name(f"{_aside_stem(path)}-{mark}.old") for path in new}
    try:
        for path in filter(Path.exists, new):
            path.replace(aside[path])
        _sync_folders(new)
        for path, temporary in reversed(new.items()):
            if path.exists():  # two names that differ in case, on a drive that ignores it
                raise _named_twice(path)
            temporary.replace(path)
    except BaseException:
        for path, temporary in new.items():
            if not temporary.exists():
                path.unlink(missing_ok=True)
        for path, old in reversed(aside.items()):
            if old.exists():
                old.replace(path)
        raise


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
    """Name a target's working files by a digest, since its own name may leave no room."""
    return f".fastsim-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}"


def _temporary_name(path: Path) -> Path:
    return path.with_name(f"{_stem(path)}-{secrets.token_hex(4)}.tmp")


def _aside_stem(path: Path) -> str:
    """Start the name of an old file that has stepped aside, so that its owner can find it."""
    return path.name[:50] + _stem(path)


def _remove(leftovers: Iterable[Path]) -> None:
    for leftover in leftovers:
        with suppress(FileNotFoundError, PermissionError):
            leftover.unlink()


@contextmanager
def _sole_writer(target: Path, lock_file: Path) -> Iterator[bool]:
    """Lock a target. A killed process loses its lock, so the next holder may clear up after it.

    Yields False on a drive without locks. Each writer still has a temporary file of its own.
    """
    import filelock  # slow to import, and readers never need it

    # A soft lock is a mere file, which would outlive a killed writer and refuse all others.
    lock = filelock.FileLock(lock_file, blocking=False, fallback_to_soft=False)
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


def _sync_folders(paths: Iterable[Path]) -> None:
    for folder in {path.parent for path in paths}:
        with suppress(OSError):  # Windows and some network drives cannot sync a folder
            _sync(folder, os.O_RDONLY)


def _sync(path: Path, flags: int) -> None:
    # Opened as text, a file on Windows loses a last byte that happens to be Ctrl-Z.
    descriptor = os.open(path, flags | BINARY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
