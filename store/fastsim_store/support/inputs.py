"""The files that a call reads, which none of its results may replace.

Whatever opens a user's file notes it here, so a file that nobody named, such as the vocabulary
beside an array, is as safe as an argument. Outside `one_call`, noting costs nothing.
"""

import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from fastsim_store.errors import InputError

Stamp = tuple[int, int, int, int]


class Input(NamedTuple):
    """A file that was read: where it was, and a stamp that follows it if it is renamed."""

    path: str | None  # None for an open file without a name
    stamp: Stamp
    role: str  # how a message speaks of it

    def is_at(self, path: Path) -> bool:
        """Tell whether `path` leads to this file, or to the one that has taken its place."""
        try:
            status = path.stat()
            if _stamp(status) == self.stamp:
                return True
            return self.path is not None and os.path.samestat(status, os.stat(self.path))
        except OSError:
            return False


Inputs = frozenset[Input]


@dataclass
class _Call:
    inputs: set[Input] = field(default_factory=set)
    targets: list[Mapping[Path, Path]] = field(default_factory=list)


_CALL: ContextVar[_Call | None] = ContextVar("fastsim's call", default=None)
collecting = _CALL.get  # true within `one_call`


@contextmanager
def one_call() -> Iterator[None]:
    """Collect the inputs of a block or function. A call within a call shares the outer one's."""
    token = _CALL.set(_CALL.get() or _Call())
    try:
        yield
    finally:
        _CALL.reset(token)


def inputs_so_far() -> Inputs:
    """Give this call's inputs, for a result that can be saved later."""
    return frozenset(call.inputs if (call := _CALL.get()) else ())


def note_inputs(*sources: Any, role: str = "the input") -> None:
    """Note paths, open or mapped files, and earlier Inputs. Anything else is passed over.

    One that the call is already writing is refused.
    """
    if (call := _CALL.get()) is None:
        return
    for source in sources:
        found = source if isinstance(source, Input) else _as_input(source, role)
        if found and found not in call.inputs:
            for targets in call.targets:
                _refuse(found, targets)
            call.inputs.add(found)


@contextmanager
def apart_from_inputs(targets: Mapping[Path, Path]) -> Iterator[None]:
    """Refuse targets that the call has read, or reads within the block.

    `targets` maps each real path to the path as it was given.
    """
    with one_call():
        call = _CALL.get()
        assert call is not None
        for found in call.inputs:
            _refuse(found, targets)
        call.targets.append(targets)
        try:
            yield
        finally:
            call.targets.remove(targets)


def _refuse(found: Input, targets: Mapping[Path, Path]) -> None:
    for path, shown in targets.items():
        if found.is_at(path):
            raise InputError(
                f"{shown} is {found.role}, so it cannot also be the target. "
                "No result replaces one of the inputs: name another file"
            )


def _as_input(source: Any, role: str) -> Input | None:
    if isinstance(name := getattr(source, "filename", None), str | os.PathLike):
        source = name  # of a NumPy memmap or an HDF5 file
    with suppress(OSError, ValueError):  # whoever reads it says what is wrong
        if isinstance(source, str | os.PathLike):
            path = os.path.realpath(os.path.expanduser(source))
            status = os.stat(path)
        elif callable(getattr(type(source), "fileno", None)):
            path = None
            status = os.fstat(source.fileno())
        else:
            return None
        if stat.S_ISREG(status.st_mode):
            return Input(path, _stamp(status), role)
    return None


def _stamp(status: os.stat_result) -> Stamp:
    """Tell a file from others. Its number alone would not, as a deleted file's is used again."""
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
