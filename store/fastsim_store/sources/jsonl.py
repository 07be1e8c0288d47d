"""JSON Lines: an object or a list on each line, with a word and its vector."""

import itertools
import json
import re
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastsim_store.errors import InputError
from fastsim_store.format.layout import MAX_LINE_BYTES
from fastsim_store.sources.base import Block, Request, Source, check_shape, joined, listing
from fastsim_store.sources.columns import Column, choose_columns
from fastsim_store.sources.dialects import wrong_width
from fastsim_store.sources.vocabulary import given_words, labelled, listed_words
from fastsim_store.support.display import quoted
from fastsim_store.text.cells import usual
from fastsim_store.text.lines import numbered_lines
from fastsim_store.text.lookalikes import NotATableError
from fastsim_store.text.streams import Stream

_OPENING = re.compile(rb'\s*(\[\s*)?(\{\s*"[^"\n]*"\s*:|\[\s*("[^"\n]*"|-?\d[-+\d.eE]*)\s*,)')
_SAMPLE = 8  # records

# A line's number, and its fields by name or place. They are None if it is not JSON.
Record = tuple[int, dict[Any, Any] | None]


def is_json_lines(stream: Stream) -> bool:
    """Tell whether a stream is JSON Lines. Refuse one document, which could only be read whole."""
    if not (opening := _OPENING.match(stream.head(2**12))):
        return False
    first, _, rest = stream.head(MAX_LINE_BYTES).lstrip().partition(b"\n")
    fields = _fields(first)
    if fields and not opening[1] and (rest.strip() or any(map(_holds_numbers, fields.values()))):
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
    records: Iterator[Record] = ((number, _fields(line)) for number, line in lines)
    top = list(itertools.islice(records, _SAMPLE))
    records = itertools.chain(top, records)
    sample = [fields for _, fields in top if fields]
    if not sample:
        raise InputError(f"{name} does not have a JSON object or list on each line")
    if request.words is None and not request.chooses_columns and _maps_words(sample):
        records = itertools.chain.from_iterable(map(_as_pairs, records))
        sample = [{"word": w, "vector": v} for fields in sample for w, v in fields.items()]
    keys = list(dict.fromkeys(key for fields in sample for key in fields))
    columns = [_column(key, [fields.get(key) for fields in sample]) for key in keys]
    word, values, listed, names = choose_columns(columns, name, request, request.words is None)
    chosen = [keys[place] for place in values]
    lists = (fields.get(chosen[0]) for fields in sample if listed)
    dim = usual(len(each) for each in lists if isinstance(each, list)) if listed else len(chosen)
    if not dim:
        raise InputError(f"the records of {name} hold no numbers, only {listing(map(str, keys))}")
    check_shape((0, dim), name)
    pack = struct.Struct(f"{dim}d").pack

    def rows() -> Iterator[Block]:
        for row, (number, fields) in enumerate(itertools.islice(records, request.limit)):
            where = f"{name}, line {number}"
            given = fields or {}
            vector = given.get(chosen[0]) if listed else [given.get(key) for key in chosen]
            words = [b""]
            packed = bytes(8 * dim)
            if word is not None and keys[word] in given:
                words = list(listed_words([given[keys[word]]], request, row))
            try:
                if fields is None or (word is not None and keys[word] not in given):
                    raise InputError(f"{where}: {'no word' if fields else 'not valid JSON'}")
                # A list that is longer than the others has values that would go unread.
                found = dim + len(given) - len(keys) if 0 in given and not listed else dim
                found = found if not listed else len(vector) if isinstance(vector, list) else 0
                if found != dim:
                    raise wrong_width(where, dim, words[0] or None, found)
                packed = pack(*vector or ())
            except struct.error:
                fault = f"{where}: a value of {quoted(words[0])} is missing or not a number"
                request.fault(row, InputError(fault))
            except InputError as error:
                request.fault(row, error)
            yield words, np.frombuffer(packed).reshape(1, dim)

    blocks = joined(rows(), request)
    if word is None:
        labels = given_words(request, None, name, None)
        blocks = labelled((vectors for _, vectors in blocks), labels, name, request)
    return Source(blocks, "jsonl", name, names=names)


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


def _holds_numbers(value: object) -> bool:
    values = value[:8] if isinstance(value, list) else [value]
    return any(type(each) in (int, float) for each in values)


def _maps_words(sample: list[dict[Any, Any]]) -> bool:
    """Whether the lines are like {"cat": [0.5, 1.5]}."""
    lists = all(isinstance(value, list) for fields in sample for value in fields.values())
    return lists and (len(sample) == 1 or sample[0].keys() != sample[1].keys())


def _as_pairs(record: Record) -> list[Record]:
    number, fields = record
    return [(number, {"word": w, "vector": v}) for w, v in fields.items()] if fields else [record]


def _column(key: object, values: list[object]) -> Column:
    name = key if isinstance(key, str) else None
    numeric = list(filter(_holds_numbers, values))
    if 2 * len(numeric) <= len(values) - values.count(None):
        return Column(name, "text")
    return Column(name, "vector" if isinstance(numeric[0], list) else "number")
