"""Text as lines of UTF-8 bytes, none longer than the limit."""

import codecs
import io
import itertools
import json
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from fastsim_store.errors import InputError
from fastsim_store.format.layout import MAX_LINE_BYTES
from fastsim_store.support.display import quoted
from fastsim_store.text.lookalikes import refuse_lookalike
from fastsim_store.text.streams import Stream, open_path, unwrapped

CUT_SHORT = "the last line has no line ending, so its last number may have been cut short"
# Task files, sheets and word lists are read whole.
MAX_TABLE_BYTES = 2**27
MAX_CELLS = 10_000_000
_PIECE = 2**16
_MARKED = ("utf-8-sig", "utf-16", "utf-32")


def check_encoding(encoding: str) -> None:
    try:
        b"\0\0\0\0".decode(encoding)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{encoding!r} is not a text encoding") from error


def text_stream(stream: Stream, files: ExitStack, encoding: str | None) -> Stream:
    """The text in UTF-8, uncompressed and with no byte-order mark. Stray bytes are kept.

    A mark names the encoding, whatever `encoding` says. Without one, nothing is guessed.
    """
    stream = unwrapped(stream, files)
    if encoding is not None:
        check_encoding(encoding)
    if (marked := json.detect_encoding(stream.head(4))) in _MARKED:
        encoding = marked
    if encoding not in (None, "utf-8-sig"):
        decoded = io.BufferedReader(_Decoded(stream, str(encoding)))
        stream = Stream(decoded, stream.name, path=stream.path)
    if stream.head(3) == codecs.BOM_UTF8:
        stream.read(3)
    if b"\n" not in (head := stream.head(_PIECE)) and b"\r" in head[:-1]:
        return Stream(_OldMacLines(stream), stream.name, path=stream.path)
    return stream


class _OldMacLines:
    """Excel for Mac can end lines with a carriage return alone."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def read(self, count: int) -> bytes:
        return self._stream.read(count).replace(b"\r", b"\n")


class _Decoded(io.RawIOBase):
    def __init__(self, stream: Stream, encoding: str) -> None:
        self._name = stream.name
        self._encoding = encoding
        self._text = io.TextIOWrapper(stream, encoding, newline="")

    def readable(self) -> bool:
        return True

    def readinto(self, out: memoryview) -> int:  # type: ignore[override]
        try:
            data = self._text.read(max(1, min(len(out) // 4, _PIECE))).encode()
        except UnicodeError as error:
            raise InputError(f"{self._name} is not valid {self._encoding}: {error}") from error
        out[: len(data)] = data
        return len(data)


def _long_line(name: str, number: int) -> InputError:
    return InputError(f"{name}, line {number}: longer than the limit of {MAX_LINE_BYTES:,} bytes")


def decoded(data: bytes, name: str, number: int, errors: str = "strict") -> str:
    """Lines that start with line `number`."""
    try:
        if (fault := data.find(b"\0")) < 0:  # valid, but a sign of UTF-16
            return data.decode(errors=errors)
    except UnicodeDecodeError as error:
        fault = error.start
    number += data.count(b"\n", 0, fault)
    raise InputError(
        f"{name}, line {number}: not UTF-8 text. Save it as UTF-8, or name its encoding with "
        "encoding= (--encoding), such as cp1252 or utf-16-le"
    )


def skipped(number: int, line: bytes | str) -> str:
    return f"line {number} is not a row, and was skipped: {quoted(line.strip())}"


def line_batches(stream: Stream, size: int, number: int = 1) -> Iterator[list[bytes]]:
    """Whole lines with their endings, about `size` bytes at a time. The first is line `number`."""
    rest = b""
    while piece := stream.read(max(size, len(rest), 1)):
        lines = io.BytesIO(piece).readlines()
        lines[0] = rest + lines[0]
        if len(lines[0]) > MAX_LINE_BYTES:
            raise _long_line(stream.name, number)
        rest = b"" if lines[-1].endswith(b"\n") else lines.pop()
        if lines:
            yield lines
        number += len(lines)
    if rest:
        yield [rest]


def numbered_lines(stream: Stream) -> Iterator[tuple[int, bytes]]:
    """Each line without its ending, numbered from 1."""
    lines = itertools.chain.from_iterable(line_batches(stream, _PIECE))
    return enumerate((line.removesuffix(b"\n").removesuffix(b"\r") for line in lines), 1)


def first_lines(stream: Stream) -> list[bytes]:
    """Up to 100 whole lines from the start that are not blank, left unread."""
    size = 2**16
    while True:
        head = stream.head(size)
        *lines, rest = head.split(b"\n")
        if len(rest) > MAX_LINE_BYTES:
            raise _long_line(stream.name, len(lines) + 1)
        lines = [line for line in lines + [rest] * (len(head) < size) if line.strip()]
        if len(head) < size or len(lines) >= 8 or size > MAX_LINE_BYTES:
            return [line.removesuffix(b"\r") for line in lines[:100]]
        size *= 4


def read_whole(stream: Stream) -> bytes:
    """All of a task file, sheet or word list."""
    data = b"" if (stream.size or 0) > MAX_TABLE_BYTES else stream.read(MAX_TABLE_BYTES + 1)
    if max(len(data), stream.size or 0) > MAX_TABLE_BYTES:
        raise too_large(stream.name, f"{MAX_TABLE_BYTES >> 20} MiB of text")
    if data.count(b"\n") > MAX_CELLS:
        raise too_large(stream.name, f"{MAX_CELLS:,} lines")
    return data


def too_large(name: str, limit: str) -> InputError:
    return InputError(f"{name} is past the limit of {limit} for a task, sheet or word list")


def whole_lines(stream: Stream, files: ExitStack, encoding: str | None) -> list[str]:
    """All the lines, without their endings."""
    refuse_lookalike(stream := unwrapped(stream, files))
    data = read_whole(text_stream(stream, files, encoding)).removesuffix(b"\x1a")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return decoded(data.removesuffix(b"\n"), stream.name, 1).split("\n")


def read_lines(path: Path, encoding: str | None) -> list[str]:
    with ExitStack() as files:
        return whole_lines(open_path(path, files), files, encoding)
