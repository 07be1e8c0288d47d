"""JSON Lines: an object or a list on each line, with a word and its vector.

Fields are read as columns. Databases and services nest them, and tag their types.
"""

import itertools
import json
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from fastsim_store.errors import InputError
from fastsim_store.format.layout import MAX_LINE_BYTES
from fastsim_store.sources.base import Block, Request, Source, check_shape, joined, listing
from fastsim_store.sources.columns import SAMPLE_ROWS, Column, choose_columns
from fastsim_store.sources.dialects import wrong_width
from fastsim_store.sources.values import listed, usual_width
from fastsim_store.sources.vocabulary import given_words, labelled, listed_words
from fastsim_store.support.display import quoted
from fastsim_store.text.lines import numbered_lines
from fastsim_store.text.lookalikes import NotATableError
from fastsim_store.text.streams import Stream

_OPENING = re.compile(rb'\s*(\[\s*)?(\{\s*"[^"\n]*"\s*:|\[\s*("[^"\n]*"|-?\d[-+\d.eE]*)\s*,)')
_LEAST_SAMPLE = 8  # records

FieldPath = tuple[Any, ...]  # the names that lead to a field

# MongoDB and DynamoDB wrap a value in an object that names its type, and write numbers as text.
_TYPE_TAGS: dict[str, Any] = {
    **dict.fromkeys(("$oid", "$uuid", "S", "L", "M"), lambda value: value),
    **dict.fromkeys(("$numberInt", "$numberLong"), int),
    **dict.fromkeys(("$numberDouble", "$numberDecimal"), float),
    "N": lambda text: int(text) if text.isdecimal() else float(text),
}
_DEEPEST = 6

# A line's number, and its fields by name or place. They are None if it is not JSON.
Record = tuple[int, dict[Any, Any] | None]


def is_json_lines(stream: Stream) -> bool:
    """Tell whether a stream is JSON Lines. Refuse one document, which could only be read whole."""
    if not (opening := _OPENING.match(stream.head(2**12))):
        return False
    first, _, rest = stream.head(MAX_LINE_BYTES).lstrip().partition(b"\n")
    fields = _fields(first)
    if fields and not opening[1] and (rest.strip() or _is_record(fields)):
        return True
    if fields is None and not opening[1] and opening[2].startswith(b"["):
        return False  # such as the word [1,
    raise NotATableError(
        f"{stream.name} is a JSON document, not JSON Lines with a word and its vector on each "
        'line. For a map from words to vectors: fastsim.convert(json.load(open(path)), "out.h5"). '
        "For a list of records, convert pandas.read_json(path)"
    )


def read_json_lines(stream: Stream, request: Request) -> Source:
    name = stream.name
    lines = ((number, line) for number, line in numbered_lines(stream) if line.strip())
    first = _first_lines(lines, request)
    records = _with_actions_joined((n, _fields(line)) for n, line in itertools.chain(first, lines))
    top = list(itertools.islice(records, len(first)))
    records = itertools.chain(top, records)
    sample = [fields for _, fields in top if fields]
    if not sample:
        raise InputError(f"{name} does not have a JSON object or list on each line")
    if request.words is None and not request.chooses_columns and _maps_words(sample):
        records = itertools.chain.from_iterable(map(_as_pairs, records))
        sample = [{"word": w, "vector": v} for fields in sample for w, v in fields.items()]
    paths, columns = _describe_fields(sample, request)
    choice = choose_columns(columns, name, request, request.words is None)
    key = None if choice.word is None else paths[choice.word]
    chosen = [paths[place] for place in choice.values]
    dim = len(chosen)
    if choice.listed:
        dim = usual_width(_field(fields, chosen[0]) for fields in sample)
    if not dim:
        found = listing(".".join(map(str, path)) for path in paths)
        raise InputError(f"the records of {name} hold no numbers, only {found}")
    check_shape((0, dim), name)
    pack = struct.Struct(f"{dim}d").pack

    def rows() -> Iterator[Block]:
        for row, (number, fields) in enumerate(itertools.islice(records, request.limit)):
            where = f"{name}, line {number}"
            given = fields or {}
            vector = [_field(given, path) for path in chosen]
            vector = (listed(vector[0]) or []) if choice.listed else vector
            word = b"" if key is None else _field(given, key)
            words = [b""] if word is None else list(listed_words([word], request, row))
            packed = bytes(8 * dim)
            try:
                if fields is None or word is None:
                    raise InputError(f"{where}: {'no word' if fields else 'not valid JSON'}")
                # A list that is longer than the others has values that would go unread.
                found = len(vector) + (len(given) - len(paths)) * (0 in given and not choice.listed)
                if found != dim:
                    raise wrong_width(where, dim, words[0] or None, found)
                packed = pack(*vector)
            except struct.error:
                fault = f"{where}: a value of {quoted(words[0])} is missing or not a number"
                request.fault(row, InputError(fault))
            except InputError as error:
                request.fault(row, error)
            yield words, np.frombuffer(packed).reshape(1, dim)

    blocks = joined(rows(), request)
    if key is None:
        labels = given_words(request, None, name, None)
        blocks = labelled((vectors for _, vectors in blocks), labels, name, request)
    return Source(blocks, "jsonl", name, names=choice.value_names)


def _first_lines(lines: Iterator[tuple[int, bytes]], request: Request) -> list[tuple[int, bytes]]:
    first = []
    room = request.block_bytes // 2
    for line in lines:
        first.append(line)
        room -= len(line[1])
        if len(first) == SAMPLE_ROWS or (len(first) >= _LEAST_SAMPLE and room < 0):
            break
    return first


def _with_actions_joined(records: Iterator[Record]) -> Iterator[Record]:
    """Join a line such as {"index": {"_id": 7}} to the next, as Elasticsearch's bulk files mean."""
    for number, fields in records:
        action = fields.get("index", fields.get("create")) if fields and len(fields) == 1 else None
        if isinstance(action, dict):
            number, fields = next(records, (number, {}))
            fields = fields and {name: action[name] for name in action if name == "_id"} | fields
        yield number, fields


def _fields(line: bytes) -> dict[Any, Any] | None:
    import orjson

    try:
        try:
            record = orjson.loads(line)
        except ValueError:
            record = json.loads(line)  # which also takes the NaN that Python writes
    except (ValueError, RecursionError):
        return None
    if isinstance(record, list):
        return dict(enumerate(record))
    return record if isinstance(record, dict) else None


def _maps_words(sample: list[dict[Any, Any]]) -> bool:
    """Whether the lines are like {"cat": [0.5, 1.5]}."""
    lists = all(isinstance(value, list) for fields in sample for value in fields.values())
    # A shard may have one record, with no key.
    if len(sample) == 1 and list(sample[0]) in (["embedding"], ["vector"]):
        return False
    return lists and (len(sample) == 1 or sample[0].keys() != sample[1].keys())


def _as_pairs(record: Record) -> list[Record]:
    number, fields = record
    return [(number, {"word": w, "vector": v}) for w, v in fields.items()] if fields else [record]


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


def _field(record: Any, path: FieldPath) -> Any:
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


def _is_record(fields: dict[Any, Any]) -> bool:
    """Tell whether a lone object has numbers, a vector in a nested field, or one named as such."""
    return any(
        _holds(value) == "vector"
        or (len(path) == 1 and (_holds(value) == "number" or path[0] in ("embedding", "vector")))
        for path, value in _leaves(fields)
    )


def _describe_fields(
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
