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
from fastsim_store.sources import values
from fastsim_store.sources.base import Block, Request, Source, check_shape, joined, listing
from fastsim_store.sources.columns import SAMPLE_ROWS, choose_columns
from fastsim_store.sources.dialects import wrong_width
from fastsim_store.sources.records import describe_fields, field, is_record
from fastsim_store.sources.vocabulary import given_words, labelled, listed_words
from fastsim_store.support.display import quoted
from fastsim_store.text.lines import numbered_lines
from fastsim_store.text.lookalikes import NotATableError
from fastsim_store.text.streams import Stream

_OPENING = re.compile(rb'\s*(\[\s*)?(\{\s*"[^"\n]*"\s*:|\[\s*("[^"\n]*"|-?\d[-+\d.eE]*)\s*,)')
_LEAST_SAMPLE = 8  # records

# A line's number, and its fields by name or place. They are None if it is not JSON.
Record = tuple[int, dict[Any, Any] | None]


def is_json_lines(stream: Stream) -> bool:
    """Tell whether a stream is JSON Lines. Refuse one document, which could only be read whole."""
    if not (opening := _OPENING.match(stream.head(2**12))):
        return False
    first, _, rest = stream.head(MAX_LINE_BYTES).lstrip().partition(b"\n")
    fields = _fields(first)
    if fields and not opening[1] and (rest.strip() or is_record(fields)):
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
    paths, columns = describe_fields(sample, request)
    choice = choose_columns(columns, name, request, request.words is None)
    listed = choice.listed
    key = None if choice.word is None else paths[choice.word]
    chosen = [paths[place] for place in choice.values]
    dim = (
        values.usual_width(field(fields, chosen[0]) for fields in sample) if listed else len(chosen)
    )
    if not dim:
        found = listing(".".join(map(str, path)) for path in paths)
        raise InputError(f"the records of {name} hold no numbers, only {found}")
    check_shape((0, dim), name)
    pack = struct.Struct(f"{dim}d").pack

    def rows() -> Iterator[Block]:
        for row, (number, fields) in enumerate(itertools.islice(records, request.limit)):
            where = f"{name}, line {number}"
            given = fields or {}
            vector = [field(given, path) for path in chosen]
            vector = (values.listed(vector[0]) or []) if listed else vector
            word = b"" if key is None else field(given, key)
            words = [b""] if word is None else list(listed_words([word], request, row))
            packed = bytes(8 * dim)
            try:
                if fields is None or word is None:
                    raise InputError(f"{where}: {'no word' if fields else 'not valid JSON'}")
                # A list that is longer than the others has values that would go unread.
                found = len(vector) + (len(given) - len(paths)) * (0 in given and not listed)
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
