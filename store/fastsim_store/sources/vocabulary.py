"""The words that label a table which has none of its own."""

import itertools
import math
import numbers
import os
import re
from collections.abc import Iterator, Mapping, Sequence, Set, Sized
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError, InputTypeError
from fastsim_store.format.layout import MAX_WORD_BYTES
from fastsim_store.sources.base import Block, Request
from fastsim_store.support.arguments import described
from fastsim_store.support.display import quoted
from fastsim_store.support.paths import as_path
from fastsim_store.text.numbers import is_value
from fastsim_store.text.streams import Stream, open_path
from fastsim_store.text.word_lists import ListReader

_INTEGER = re.compile(rb"0|-?[1-9]\d*")
_WHOLE = re.compile(r"\s*[-+]?\d{1,40}\s*")
NUMBERED = "it holds no words, so the keys are row numbers. words= (--words) gives others"


class RunningKeys(itertools.chain[bytes]):
    """Keys that may go on past the end of a table: row numbers, or the words of several shards."""


def row_numbers(first: int) -> RunningKeys:
    return RunningKeys(b"%d" % row for row in itertools.count(first))


def word_bytes(word: object, row: int) -> bytes:
    """Encode a caller's word in UTF-8. Whole numbers, as gensim and pandas have, are spelt."""
    if isinstance(word, bytes):
        return bytes(word)
    if isinstance(word, numbers.Integral) and not isinstance(word, bool):
        return b"%d" % int(word)
    if not isinstance(word, str):
        if isinstance(word, UUID):
            return str(word).encode()
        if hasattr(word, "as_py"):  # an item of an Arrow array
            return word_bytes(word.as_py(), row)
        hint = ""
        if isinstance(word, float) and math.isnan(word):
            hint = ". pandas reads the words 'null' and 'nan' so unless keep_default_na=False"
        raise InputTypeError(f"the word of row {row} is {described(word)}, not text{hint}")
    try:
        return word.encode(errors="surrogateescape")
    except UnicodeError as error:
        raise InputError(f"the word of row {row}, {quoted(word)}, is not valid Unicode") from error


def listed_words(words: object, request: Request, first_row: int = 0) -> Iterator[bytes]:
    if isinstance(words, str | bytes | Set) or not np.iterable(words):
        raise InputTypeError(f"words must be a list in row order, not {type(words).__name__}")

    if hasattr(words, "detach"):  # a tensor of ids
        words = (each.tolist() for each in words)

    def encoded(word: object, row: int) -> bytes:
        try:
            data = word_bytes(word, row)
        except InputError as error:
            request.fault(row, error)
            return b""
        if data[-1:].isdigit() and _INTEGER.fullmatch(data):
            request.key_types.add(str if isinstance(word, str | bytes) else int)
        return data

    return map(encoded, words, itertools.count(first_row))


def given_words(
    request: Request, rows: int | None, origin: str, beside: Path | None
) -> Iterator[bytes]:
    """The words from `words=`, or else from NAME.vocab beside the table, or else row numbers."""
    words = request.words
    if words is None and beside is not None:
        words = sibling_vocabulary(beside)
    if words is None:
        request.notes.append(NUMBERED + ", as does NAME.vocab beside it" * bool(beside))
        return row_numbers(request.first_number)
    if isinstance(words, RunningKeys):
        return words
    if isinstance(words, str | os.PathLike):
        if not os.fspath(words):
            raise InputError("words must be a list or a file's name, not empty text")
        words = open_path(as_path(words, "words"), request.files)
    if isinstance(words, Stream):
        reader = ListReader(request.files, request.notes.append, request.encoding, exact=True)
        return reader.vocabulary(words, rows)
    if isinstance(words, Mapping) and not all(
        isinstance(value, int | np.integer) and value == row
        for row, value in enumerate(words.values())
    ):
        raise InputTypeError(
            "words must be a list in row order. For a mapping from each word to its row, give "
            "sorted(words, key=words.get)"
        )
    if rows is not None and isinstance(words, Sized) and np.iterable(words) and len(words) != rows:
        raise _mismatch(origin, rows, len(words))
    return listed_words(words, request)


def sibling_vocabulary(table: Path) -> Path | None:
    """Find NAME.vocab beside NAME.npy or NAME.npy.gz."""
    candidates = (table.with_suffix(".vocab"), table.with_suffix("").with_suffix(".vocab"))
    packed = table.suffix in (".gz", ".bz2", ".xz")
    return next((p for p in candidates[: 1 + packed] if p != table and p.is_file()), None)


def starts_with_values(rows: Sequence[Sequence[str]], stream: Stream) -> bool:
    """Tell whether the whole numbers that start lines of bare numbers are values, and not keys.

    Keys count up, or differ from one another and from the values. In doubt, only a vocabulary
    beside the file can tell, and without one it is refused.
    """
    firsts = [row[0].strip() for row in rows if row]
    cells = [cell for row in rows for cell in row[1:] if cell.strip()]
    if len(firsts) < 2 or not all(map(_WHOLE.fullmatch, firsts)) or not all(map(is_value, cells)):
        return False
    counts = all(int(second) - int(first) == 1 for first, second in itertools.pairwise(firsts))
    if counts or (2 * len(set(firsts)) > len(firsts) and not all(map(_WHOLE.fullmatch, cells))):
        return False
    if stream.path and sibling_vocabulary(stream.path):
        return True
    raise InputError(
        f"the lines of {stream.name} start with whole numbers, which may be keys or values. For "
        "keys, pass key=1 (--key 1). For values, give the words with words= (--words), or pass "
        'columns="1:" (--columns 1:) to number the rows'
    )


def labelled(
    tables: Iterator[NDArray[Any]],
    words: Iterator[bytes],
    origin: str,
    request: Request,
    rows: int | None = None,
) -> Iterator[Block]:
    """Pair runs of rows with their words, and insist on as many of one as of the other."""
    done = 0
    for table in tables:
        start = 0
        while start < len(table):
            if not (some := _some(words, len(table) - start, request.block_bytes)):
                if isinstance(words, RunningKeys):
                    raise InputError(f"the words run out at row {done + start} of {origin}")
                total = rows or done + len(table) + sum(map(len, tables))
                raise _mismatch(origin, total, done + start)
            yield some, table[start : (start := start + len(some))]
        done += len(table)
    if isinstance(words, RunningKeys) or (rows is None and done == request.limit):
        return
    count = done + sum(1 for _ in words)
    if count != (rows or done):
        raise _mismatch(origin, rows or done, count)


def _some(words: Iterator[bytes], most: int, room: int) -> list[bytes]:
    """Take up to `most` words, or as many as fill `room` bytes."""
    some: list[bytes] = []
    step = max(8, room // MAX_WORD_BYTES)
    while room > 0 and (more := list(itertools.islice(words, min(step, most - len(some))))):
        some += more
        room -= sum(map(len, more))
    return some


def _mismatch(origin: str, rows: int, words: int) -> InputError:
    hint = ". If the vocabulary starts with a header, remove it" * (words == rows + 1)
    return InputError(f"{origin} has {rows:,} rows, but its vocabulary has {words:,} words{hint}")


def numbered(
    tables: Iterator[NDArray[Any]], stream: Stream, request: Request, rows: int | None
) -> Iterator[Block]:
    """Label a table in a format that never has words, so that row numbers need no remark."""
    words: Iterator[bytes] = row_numbers(request.first_number)
    if request.words is not None or (stream.path and sibling_vocabulary(stream.path)):
        words = given_words(request, rows, stream.name, stream.path)
    return labelled(tables, words, stream.name, request, rows)
