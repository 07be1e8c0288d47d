"""word2vec's binary format: a `rows dim` line, then each word, a space and its float32 values."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError
from fastsim_store.format.layout import MAX_WORD_BYTES
from fastsim_store.sources.base import Block, Oddity, Request, Source, recoded
from fastsim_store.sources.plausibility import CONTROL, is_garbled, is_numerals, wild
from fastsim_store.sources.sample import read_shape, wrong_count
from fastsim_store.support.display import quoted
from fastsim_store.text.streams import Stream

_REST_OF_WORD = re.compile(rb"(?:[^\x00-\x20\x7f]+ ){1,8}")
_MOST_SPACES = 64

_TYPES = {"<f4": "float32", "<f8": "float64", "<f2": "float16"}


class Records:
    """Reads records in bulk: the words by one regular expression, the vectors by one gather."""

    def __init__(
        self, stream: Stream, dim: int, most: int, kind: str, line_ends: bool, windows: bool
    ) -> None:
        self._stream = stream
        self._dim = dim
        self._most = most
        self._kind = kind
        self._line_ends = line_ends
        self._windows = windows
        self._width = width = np.dtype(kind).itemsize * dim
        # The second branch swallows an unfinished record, and gives an empty match.
        self._pattern = re.compile(rb"([^ ]*+ ).{%d}|.+" % width, re.DOTALL)
        self._usual = most * (width + 8)
        self._longest = max(self._usual, width + MAX_WORD_BYTES + 2)
        self._buffer = np.empty(self._longest + _MOST_SPACES, np.uint8)
        self._held = self._done = 0

    def rest(self) -> bytes:
        return self._buffer[: self._held].tobytes()

    def read(self, most: int) -> tuple[list[bytes], NDArray[Any]]:
        heads = self._heads(self._usual) or self._heads(self._longest)
        if not heads:
            if self._held >= self._longest:
                raise InputError(
                    f"{self._stream.name}, row {self._done}: a word is longer than the limit of "
                    f"{MAX_WORD_BYTES:,} bytes"
                )
            return [], np.empty((0, self._dim), np.float32)
        del heads[min(most, self._most) :]
        ends, vectors = self._gather(heads)
        odd = np.asarray(wild(vectors[:, :8]).any(axis=1))
        data = self._buffer[: self._held]
        # An empty word, or values that start with a space, may be a word that ends in spaces.
        for row in np.flatnonzero(data[ends - self._width] == ord(" ")).tolist():
            start = int(ends[row]) - self._width
            doubtful = (odd[row] and self._dim > 1) or not heads[row].strip()
            if doubtful and (spaces := self._spaces(start)):
                heads[row:] = [heads[row] + b" " * spaces]
                ends, vectors = self._gather(heads)
                odd = np.append(odd[:row], False)
                break
        # The C tool ends each vector with a line feed; gensim does not.
        words = [head[:-1].lstrip(b"\n") for head in heads]
        if self._windows or not all(map(bytes.strip, words)):
            words = list(map(self._word, heads, itertools.count(self._done)))
        for row in np.flatnonzero(odd).tolist():
            self._check_for_space(
                words[row], row, self._buffer[ends[row] - self._width : self._held].data
            )
        if self._windows:
            self._check_line_ends(heads, vectors)
        used = int(ends[-1])
        self._held -= used
        self._buffer[: self._held] = self._buffer[used : used + self._held]
        self._done += len(words)
        return words, vectors

    def _gather(self, heads: list[bytes]) -> tuple[NDArray[np.int64], NDArray[Any]]:
        width = self._width
        data = self._buffer[: self._held]
        ends = np.cumsum(np.fromiter(map(len, heads), np.int64, len(heads)) + width)
        windows = np.ndarray(len(data) - width + 1, f"V{width}", data.data, strides=(1,))
        return ends, windows[ends - width].view(self._kind).reshape(-1, self._dim)

    def _word(self, head: bytes, row: int) -> bytes:
        ending = b"\r\n" if self._windows and head.startswith(b"\r\n") else b"\n"
        word = (
            head[:-1].removeprefix(ending)
            if (self._line_ends and row) or head.strip()
            else head[:-1]
        )
        return word.lstrip(b"\n") if word.strip() else word

    def _spaces(self, start: int) -> int:
        """How many of the spaces at `start` belong to the word, for its values to be plausible."""
        end = start + self._width + _MOST_SPACES
        self._held += self._stream.fill(self._buffer[self._held : end])
        data = self._buffer[start : min(end, self._held)].tobytes()
        for count in range(len(data) - len(data.lstrip(b" ")), 0, -1):
            if len(values := data[count : count + self._width]) == self._width:
                sizes = np.abs(np.frombuffer(values, self._kind))
                if ((sizes == 0) | ((sizes > 1e-7) & (sizes < 1e4))).all():
                    return count
        return 0

    def _check_line_ends(self, heads: list[bytes], vectors: NDArray[Any]) -> None:
        """Refuse a file that was copied as text, which puts a carriage return in values too."""
        for row, (head, values) in enumerate(zip(heads, vectors, strict=True), self._done):
            astray = self._line_ends and row and not head.startswith((b"\r\n", b"\n"))
            if astray or (b"\r\n" in values.tobytes() and wild(values).any()):
                raise InputError(
                    f"{self._stream.name}, row {row}: the bytes are out of step. The file was "
                    "written or copied as text, which changed its line feeds. Get a binary copy"
                )

    def _heads(self, size: int) -> list[bytes]:
        self._held += self._stream.fill(self._buffer[self._held : size])
        heads: list[bytes] = self._pattern.findall(self._buffer[: self._held].data)
        return heads if not heads or heads[-1] else heads[:-1]

    def _check_for_space(self, word: bytes, row: int, data: memoryview) -> None:
        """Refuse a word with a space, which gensim writes as it is: the rest would be misread."""
        if not (match := _REST_OF_WORD.match(data[:256])):
            return
        rest = b""
        for part in match[0].split():
            rest += b" " + part
            values = data[len(rest) : len(rest) + self._width]
            textual = "\ufffd" not in rest.decode(errors="replace")
            # The vector's last bytes would have become the start of the next word.
            displaced = bytes(data[self._width :][: len(rest)])
            fits = len(displaced) == len(rest) and b" " not in displaced
            if textual and fits and not wild(np.frombuffer(values, self._kind)).any():
                raise InputError(
                    f"{self._stream.name}, row {self._done + row}: the word {quoted(word + rest)} "
                    "has a space, which word2vec's binary format cannot hold. Save the table as "
                    "text, or pass the KeyedVectors to fastsim.convert"
                )


def read_binary(stream: Stream, request: Request) -> Source:
    windows = stream.head(2**7).partition(b"\n")[0].endswith(b"\r")
    rows, dim, _ = read_shape(stream, request)
    kind, ending = _layout(stream, rows, dim)
    if kind != "<f4":
        request.notes.append(f"the values are {_TYPES[kind]}, not float32")
    if not request.limit:  # the start of a download is enough for a limit
        size = rows * dim * np.dtype(kind).itemsize
        stream.require(size, f"the {rows:,} rows that its header declares")
    most = request.block_rows(dim, np.dtype(kind).itemsize)
    records = Records(stream, dim, most, kind, bool(ending), windows or ending == b"\r\n")
    return Source(_blocks(stream, request, records, rows), "word2vec-binary", stream.name, rows)


def _layout(stream: Stream, rows: int, dim: int) -> tuple[str, bytes]:
    """The type of value that keeps the first records in step, and what follows each."""
    data = stream.head(asked := 2**15 + 32 * dim)
    if is_numerals(data.partition(b" ")[2][: min(8 * dim + 32, 2**12)]):
        raise InputError(
            f'{stream.name} holds its numbers as text, not binary. Pass format="word2vec-text" '
            "(--format)"
        )
    readings = {}
    for kind in _TYPES:
        pattern = rb"([^ ]*+) (.{%d})|(.+)" % (np.dtype(kind).itemsize * dim)
        found = re.findall(pattern, data.rstrip(b"\r\n") if len(data) < asked else data, re.DOTALL)
        heads = [head for head, values, _ in found if values][1:]
        words = [head.lstrip(b"\r\n") for head in heads]
        fits = len(data) == asked or (len(found) == rows and not found[-1][2])
        values = np.frombuffer(b"".join(record[1] for record in found), kind)
        readings[kind] = words, _ending(heads, data)
        clean = kind == "<f4" or not (any(map(CONTROL.search, words)) or wild(values).any())
        if fits and clean and not is_garbled(words):
            return kind, readings[kind][1]
    words, ending = readings["<f4"]
    if len(words) > 1 and is_garbled(words):
        raise InputError(
            f"{stream.name} is out of step from its second word on, which reads "
            f"{quoted(words[0])}. Its vectors are not the {dim:,} float32 values that its header "
            "declares, or it was damaged by being copied as text"
        )
    return "<f4", ending


def _ending(heads: list[bytes], data: bytes) -> bytes:
    for ending in (b"\r\n", b"\n"):
        if 2 * sum(head.startswith(ending) for head in heads) + data.endswith(ending) > len(heads):
            return ending
    return b""


def _blocks(stream: Stream, request: Request, records: Records, rows: int) -> Iterator[Block]:
    done = 0
    wanted = request.wanted(rows)
    odd = Oddity("words with control characters or line ends, a sign of bytes out of step")
    while done < wanted:
        words, vectors = records.read(wanted - done)
        if not words:
            raise wrong_count(stream.name, rows, f"{done:,}: it is truncated")
        if CONTROL.search(b"".join(words)):
            # Real vocabularies have some, but not beside values of absurd size.
            rows_before = np.roll(doubtful := wild(vectors).any(axis=1), 1)
            near = itertools.compress(words, doubtful | rows_before)
            ended = (word for word in words if re.match(rb"\s*[\r\n]\S", word))
            odd.add(list(dict.fromkeys(filter(CONTROL.search, itertools.chain(ended, near)))))
        yield recoded(words, request.encoding, stream.name), vectors
        done += len(words)
    odd.report(request.notes)
    if wanted == rows:
        found = rows + sum(iter(lambda: len(records.read(rows + 1)[0]), 0))
        if found > rows:
            raise wrong_count(stream.name, rows, found)
        if records.rest().strip():
            raise InputError(
                f"{stream.name} has stray bytes after the {rows:,} rows that its header declares"
            )
