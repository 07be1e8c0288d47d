"""Sparse text: on each line a word, then `index:value` for each value that is not zero."""

import itertools
import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from fastsim_store.errors import InputError
from fastsim_store.format.layout import MAX_DIM
from fastsim_store.sources.base import Block, Request, Source, check_shape, joined
from fastsim_store.sources.sample import counted
from fastsim_store.sources.vocabulary import given_words, labelled
from fastsim_store.support.display import quoted
from fastsim_store.text.lines import CUT_SHORT, numbered_lines, skipped
from fastsim_store.text.numbers import NUMBER, parse_fields
from fastsim_store.text.streams import Stream

_PAIR = re.compile(rb"(\d{1,18}):([^:]+)")
_COMMA = re.compile(rb"(?:(?<=\d),\s*|(?<=\S),)(?=\d+:)")
_LAST_PAIR = re.compile(rb"[\s,]\d+:[-+\d.eE]+\s*$")
_HEADER = re.compile(rb"\s*(\d{1,18})\s+(\d{1,18})(\s+\d+)?\s*")  # the third counts the pairs
_BROKEN = re.compile(rb"\s(\d+:\S*|-?\d*\.\d+)(\s|$)")


def is_sparse(head: bytes) -> bool:
    lines = [line for line in head.split(b"\n") if line.strip() and not line.startswith(b"# ")]
    lines = [line for line in lines if not _HEADER.fullmatch(line)]
    if len(head) >= 2**12 and lines:  # the last is cut
        lines[-1] = lines[-1].rpartition(b" ")[0]
    rows = [line for line in lines if len(line.split()) > 1 or _COMMA.search(line)]
    return 2 * sum(bool(_LAST_PAIR.search(row)) for row in rows) > len(rows)


def read_sparse(stream: Stream, request: Request) -> Source:
    """Read sparse text in two passes, since only the whole file gives its width and first index."""
    name = stream.name
    file, offset = request.on_disk(stream)
    lines = _Lines(file, offset, name, request)
    least = MAX_DIM
    most = -1
    for _, line in lines.rows():
        if indices := [int(pair[1]) for pair in lines.split(line)[1]]:
            least = min(least, *indices)
            most = max(most, *indices)
    first = int(least > 0 and (lines.header is None or most >= lines.header[1]))
    _, dim = check_shape(lines.header or (0, most + 1 - first), name)
    if first and lines.header is None:
        request.notes.append("no index is 0, so the first dimension is taken to be index 1")
    request.notes.extend(lines.notes)

    def rows(limit: int | None) -> Iterator[Block]:
        for row, (number, line) in enumerate(itertools.islice(lines.rows(), limit)):
            word, pairs = lines.split(line)
            where = f"{name}, line {number}"
            vector = np.zeros((1, dim), np.float32)
            places = [int(p[1]) - first for p in pairs]
            try:
                if broken := _BROKEN.search(word):
                    word = word[: broken.start()]
                    raise InputError(f"{where}: {quoted(line[len(word) :])} is not all index:value")
                if len(set(places)) < len(places) or max(places, default=0) >= dim:
                    raise InputError(f"{where}: an index is repeated, or past the {dim:,} declared")
                vector[0, places] = parse_fields([pair[2] for pair in pairs], where, word)
            except InputError as error:
                request.fault(row, error)
            yield [word], vector

    if lines.header is None:
        blocks = joined(rows(request.limit), request)
    else:
        blocks = joined(counted(rows, lines.header[0], request, name), request)
    if request.words is not None:
        words = given_words(request, None, name, None)
        blocks = labelled((vectors for _, vectors in blocks), words, name, request)
    return Source(blocks, "sparse", name, lines.header and lines.header[0])


class _Lines:
    def __init__(self, file: BinaryIO, offset: int, name: str, request: Request) -> None:
        self._file = file
        self._offset = offset
        self._name = name
        self._worded = request.words is None
        self.header: tuple[int, int] | None = None
        self.notes: list[str] = []

    def rows(self) -> Iterator[tuple[int, bytes]]:
        end = self._file.seek(0, 2)
        self._file.seek(max(self._offset, end - 1))
        self.notes = [CUT_SHORT] * self._file.read(1).isdigit()
        begun = False
        self._file.seek(self._offset)
        for number, line in numbered_lines(Stream(self._file, self._name)):
            if not begun and (header := _HEADER.fullmatch(line)):
                self.header = (int(header[1]), int(header[2]))
                begun = True
            elif not begun and line.startswith(b"#") and not _LAST_PAIR.search(line):
                self.notes.append(skipped(number, line))
            elif line.strip():
                begun = True
                yield number, line

    def split(self, line: bytes) -> tuple[bytes, list[re.Match[bytes]]]:
        """Split a line into its word and its index:value pairs.

        The first field is the word, even 12:30, unless the words are given apart.
        """
        line = _COMMA.sub(b" ", line)
        fields = line.split()
        lone = _PAIR.fullmatch(fields[0])
        if self._worded and lone and b"." in lone[2] and NUMBER.fullmatch(lone[2]):
            raise InputError(f"{self._name} holds no words. Give them with words= (--words)")
        found = map(_PAIR.fullmatch, reversed(fields[self._worded :]))
        pairs = [pair for pair in itertools.takewhile(bool, found) if pair]
        return line.rsplit(None, len(pairs))[0] if len(pairs) < len(fields) else b"", pairs[::-1]
