"""Errors that bad input can cause. Each is also the built-in that a caller would expect."""

import importlib
import inspect
import itertools
import traceback
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

_ARGS = vars(BaseException)["args"]


class FastsimError(Exception):
    """The base of every error that bad input can cause."""


class InputError(FastsimError, ValueError):
    """An argument, or the content of a file, cannot be used."""


class InputTypeError(InputError, TypeError):
    """An argument is of the wrong kind."""


class RowError(FastsimError, IndexError):
    """A row or column is outside the table."""


class BudgetError(InputError):
    """The memory budget cannot work."""

    least = 0  # the bytes that would, if it is too small


class StoreError(InputError, OSError):
    """A file is not a store or graph that this release can read, or is damaged."""


class UnknownWordError(FastsimError, KeyError):
    """A word is not in the store. The message suggests spellings that are."""

    _explain: Callable[[], str] | None = None

    @property
    def args(self) -> tuple[Any, ...]:
        """The message, which is worked out when it is first wanted."""
        if explain := self._explain:
            self.args = (explain(),)
        return _ARGS.__get__(self)  # type: ignore[no-any-return]

    @args.setter
    def args(self, values: tuple[Any, ...]) -> None:
        _ARGS.__set__(self, values)
        vars(self).pop("_explain", None)

    def __str__(self) -> str:
        return str(Exception(*self.args))  # KeyError would print the message's repr

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.args))})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args, vars(self)


def explained_later(explain: Callable[[], str]) -> UnknownWordError:
    error = UnknownWordError()
    error._explain = explain
    return error


class FileError(FastsimError, OSError):
    """A file could not be read, written or downloaded."""


class OfflineError(FileError):
    """A file is not here, and its server cannot be reached."""


class MissingFileError(FileError, FileNotFoundError):
    """A file does not exist."""


class TargetExistsError(FileError, FileExistsError):
    """The target exists and overwriting was not asked for."""


class MissingExtraError(FastsimError, ImportError):
    """A feature needs a library that is not installed."""


class FastsimWarning(UserWarning):
    """Something was skipped or looks wrong, but the call went on."""


def import_extra(module: str, extra: str, feature: str) -> ModuleType:
    """Import an optional library, or say what to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{feature} needs {module.partition('.')[0]}, which is not installed. "
            f'In a checkout of fastsim, run: pip install ".[{extra}]"'
        ) from error


def warn_caller(message: str) -> None:
    """Warn at the caller's line, however many of our own frames and contextlib's lie between."""
    modules = (
        frame.f_globals.get("__name__", "")
        for frame, _ in traceback.walk_stack(inspect.currentframe())
    )
    ours = itertools.takewhile(
        lambda name: name.split(".")[0] in ("fastsim", "fastsim_store", "contextlib"), modules
    )
    warnings.warn(message, FastsimWarning, stacklevel=1 + len(list(ours)))
