"""Errors that bad input can cause. Each is also the built-in that a caller would expect."""

import importlib
import inspect
import itertools
import traceback
import warnings
from types import ModuleType


class FastsimError(Exception):
    """The base of every error that bad input can cause."""


class InputError(FastsimError, ValueError):
    """An argument, or the content of a file, cannot be used."""


class InputTypeError(InputError, TypeError):
    """An argument is of the wrong kind."""


class BudgetError(InputError):
    """The memory budget cannot work."""


class StoreError(InputError, OSError):
    """A file is not a store or graph that this release can read, or is damaged."""


class UnknownWordError(FastsimError, KeyError):
    """A word is not in the store."""

    def __str__(self) -> str:
        # KeyError would print the message's repr.
        return Exception.__str__(self)


class FileError(FastsimError, OSError):
    """A file could not be read, written or downloaded."""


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
    """At the caller's line, however many of our own frames and contextlib's lie between."""
    modules = (
        frame.f_globals.get("__name__", "")
        for frame, _ in traceback.walk_stack(inspect.currentframe())
    )
    ours = itertools.takewhile(
        lambda name: name.split(".")[0] in ("fastsim", "fastsim_store", "contextlib"), modules
    )
    warnings.warn(message, FastsimWarning, stacklevel=1 + len(list(ours)))
