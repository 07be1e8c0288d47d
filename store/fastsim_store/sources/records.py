"""The fields of JSON records, as columns. Databases and services nest them, and tag their types."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from fastsim_store.sources.base import Request
from fastsim_store.sources.columns import Column

FieldPath = tuple[Any, ...]  # the names that lead to a field

# MongoDB and DynamoDB wrap a value in an object that names its type, and write numbers as text.
_TYPE_TAGS: dict[str, Any] = {
    **dict.fromkeys(("$oid", "$uuid", "S", "L", "M"), lambda value: value),
    **dict.fromkeys(("$numberInt", "$numberLong"), int),
    **dict.fromkeys(("$numberDouble", "$numberDecimal"), float),
    "N": lambda text: int(text) if text.isdecimal() else float(text),
}
_DEEPEST = 6


def _plain(value: Any) -> Any:
    """Take off a tag that names a value's type, or a list around one object."""
    if type(value) is dict and len(value) == 1:
        ((tag, inner),) = value.items()
        with suppress(KeyError, ValueError, TypeError, AttributeError):
            value = _TYPE_TAGS[tag](inner)
    if type(value) is list and value and type(value[0]) is dict:
        value = [_plain(each) if type(each) is dict else each for each in value]
        return value[0] if len(value) == 1 and type(value[0]) is dict else value
    return value


def field(record: Any, path: FieldPath) -> Any:
    """Give the value at a path, or None."""
    for name in path:
        record = _plain(record.get(name)) if type(record) is dict else None
    return record


def _leaves(record: dict[Any, Any], above: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    for name, value in record.items():
        if type(value := _plain(value)) is dict and len(above) < _DEEPEST:
            yield from _leaves(value, (*above, name))
        else:
            yield (*above, name), value


def _holds(value: object) -> str:
    if not isinstance(value, list):
        return "number" if type(value) in (int, float) else "text"
    values = value[0] if len(value) == 1 and isinstance(value[0], list) else value
    return "vector" if any(type(each) in (int, float) for each in values[:8]) else "text"


def is_record(fields: dict[Any, Any]) -> bool:
    """Tell whether a lone object has numbers, a vector in a nested field, or one named as such."""
    return any(
        _holds(value) == "vector"
        or (len(path) == 1 and (_holds(value) == "number" or path[0] in ("embedding", "vector")))
        for path, value in _leaves(fields)
    )


def describe_fields(
    sample: list[dict[Any, Any]], request: Request
) -> tuple[list[FieldPath], list[Column]]:
    """List the records' fields. One that holds others is opened if the vector or key is in it."""
    leaves = [dict(_leaves(record)) for record in sample]
    paths = list(dict.fromkeys(path for found in leaves for path in found))
    columns = {path: _column(path, [found.get(path) for found in leaves]) for path in paths}
    asked = {str(name) for name in (request.key, request.member, *(request.columns or ()))}
    vectors = [path for path in paths if columns[path].holds == "vector"]
    shallowest = min(map(len, vectors), default=_DEEPEST + 1)
    keyed = any(
        len(p) <= shallowest and p not in vectors and columns[p].could_be_keys for p in paths
    )
    opened = {
        path[0]
        for path, column in columns.items()
        if not (keyed and vectors)
        or column.name in asked
        or (column.holds == "vector" and (len(path) == shallowest or column.names_vectors))
    }
    shown = dict.fromkeys(path if path[0] in opened else path[:1] for path in paths)
    return list(shown), [columns.get(path) or _column(path, [{}]) for path in shown]


def _column(path: FieldPath, values: list[object]) -> Column:
    name = ".".join(map(str, path)) if path[1:] or isinstance(path[0], str) else None
    kinds = [kind for kind in map(_holds, values) if kind != "text"]
    holds = kinds[0] if 2 * len(kinds) > len(values) - values.count(None) else "text"
    return Column(name, holds, () if holds == "vector" else values, len(path) - 1)
