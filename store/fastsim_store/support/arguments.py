"""Refusing an argument of the wrong kind by name, before a library stumbles over it."""

import functools
import inspect
import math
import numbers
import os
import types
import typing
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastsim_store.errors import InputError, InputTypeError
from fastsim_store.support.inputs import one_call

Function = TypeVar("Function", bound=Callable[..., Any])

_FLAG = (int, np.bool_, np.integer)
_NUMBER = (int, float, numbers.Real)


def _is_flag(value: object) -> bool:
    return isinstance(value, _FLAG) and value in (0, 1)


def _is_number(value: Any) -> bool:
    return isinstance(value, _NUMBER) and type(value) is not bool and bool(value == value)


def _is_whole(value: Any) -> bool:
    return type(value) is int or (_is_number(value) and abs(value) < math.inf and value % 1 == 0)


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and "\0" not in os.fsdecode(value)


class _Kind(NamedTuple):
    """What an annotation allows, and how a message says so. Ranges are the function's own."""

    allows: Callable[[Any], bool]
    said: str


_KINDS: dict[Any, _Kind] = {
    bool: _Kind(_is_flag, "True or False"),
    int: _Kind(_is_whole, "a whole number"),
    float: _Kind(_is_number, "a number"),
    str: _Kind(lambda value: isinstance(value, str), "text"),
    os.PathLike: _Kind(_is_path, "a path"),
}


def checked(function: Function) -> Function:
    """Check the arguments whose annotations allow only flags, numbers, text, paths or None.

    Any argument that is an array without dimensions becomes its one value. A function that takes
    `overwrite` writes files, so the files that it reads are collected, to be kept safe from it.
    """
    parameters = inspect.signature(function).parameters.values()
    rules = {each.name: _kinds(each.annotation) for each in parameters}
    names = [each.name for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]
    # None would turn off a flag that is on by default, though it reads as "the default".
    never_none = {each.name for each in parameters if each.annotation is bool and each.default}

    def check(name: str, value: Any) -> Any:
        if type(value) is np.ndarray and not value.ndim:
            value = value.item()
        if name == "encoding" and value is not None:
            check_encoding(value)
        if not (kinds := rules.get(name)) or (value is None and name not in never_none):
            return value
        for kind in kinds:
            if kind.allows(value):
                return value
        said = " or ".join(kind.said for kind in kinds)
        raise InputTypeError(f"{name} must be {said}, not {described(value)}")

    @functools.wraps(function)
    def call(*given: Any, **named: Any) -> Any:
        given = (*map(check, names, given), *given[len(names) :])
        return function(*given, **{name: check(name, value) for name, value in named.items()})

    return typing.cast(Function, one_call()(call) if "overwrite" in rules else call)


def check_encoding(encoding: str) -> None:
    try:
        b"\0\0\0\0".decode(encoding)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{encoding!r} is not a text encoding") from error


def flag(value: object, name: str) -> bool:
    """Read True, False, 1 or 0. Anything else is refused, since "no" would count as true."""
    if not _is_flag(value):
        raise InputTypeError(f"{name} must be True or False, not {described(value)}")
    return bool(value)


def described(value: object) -> str:
    """Describe a wrong value for a message."""
    simple = isinstance(value, str | bytes | numbers.Number | None)
    return f"{value!r:.60}" if simple else type(value).__name__


def _kinds(annotation: Any) -> list[_Kind]:
    """List what an annotation allows, or nothing if it allows a kind that is not checked here."""
    is_union = typing.get_origin(annotation) in (types.UnionType, typing.Union)
    options = typing.get_args(annotation) if is_union else (annotation,)
    kinds = [typing.get_origin(kind) or kind for kind in options if kind is not types.NoneType]
    if os.PathLike in kinds:
        kinds = [kind for kind in kinds if kind is not str]
    return [_KINDS[kind] for kind in kinds] if all(kind in _KINDS for kind in kinds) else []
