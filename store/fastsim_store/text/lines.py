"""Bytes as lines: of text for a file that is read whole, and of UTF-8 for one that is streamed."""

import codecs
import io
import itertools
import json
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from fastsim_store.errors import InputError
from fastsim_store.format.layout import MAX_LINE_BYTES
from fastsim_store.support.arguments import check_encoding
from fastsim_store.support.display import quoted
from fastsim_store.text.lookalikes import NotATableError, refuse_lookalike
from fastsim_store.text.streams import Stream, open_path, unwrapped

CUT_SHORT = "the last line has no line ending, so its last number may have been cut short"
# Task files, sheets and word lists are read whole.
MAX_TABLE_BYTES = 2**27
MAX_CELLS = 10_000_000
_PIECE = 2**16
_MARKED = ("utf-8-sig", "utf-16", "utf-32")
# Not every call that reads text has the option.
_ADVICE = (
    "Save it as UTF-8 or, where the call takes encoding= (--encoding), name its encoding, such as"
)


def _marked_encoding(head: bytes) -> str | None:
    """Return the encoding that a byte-order mark names."""
    found = json.detect_encoding(head[:4])
    return found if found in _MARKED else None


def _encoding_of(head: bytes, name: str, given: str | None, nul_in_words: bool) -> str:
    """Return the byte-order mark's encoding, else the one given, else UTF-8.

    UTF-16 with no mark can be valid UTF-8, so it is refused by its NUL bytes. Where a word may
    hold one, only a first line that is full of them counts.
    """
    if given is not None:
        check_encoding(given)
    encoding = codecs.lookup(_marked_encoding(head) or given or "utf-8").name
    if nul_in_words:
        line = head.partition(b"\n")[0]
        wide = line.count(0) > max(1, len(line) // 3) and bytes(4) not in head
    else:
        wide = b"\0" in head
    if wide and encoding.startswith("utf-8"):
        number = 1 + head.count(b"\n", 0, head.index(0))
        raise NotATableError(
            f"{name}, line {number}: not UTF-8 text, but has NUL bytes as UTF-16 does. "
            f"{_ADVICE} utf-16-le"
        )
    return encoding


def _as_text(file: Stream | io.BytesIO, encoding: str) -> io.TextIOWrapper:
    """Decode a file, with a line feed for any line ending. Stray bytes in UTF-8 are kept."""
    errors = "surrogateescape" if encoding.startswith("utf-8") else "strict"
    return io.TextIOWrapper(file, encoding, errors, newline=None)


def _invalid(name: str, encoding: str, error: UnicodeError) -> InputError:
    return InputError(f"{name} is not valid {encoding}: {error}")


def text_stream(
    stream: Stream, files: ExitStack, encoding: str | None, *, nul_in_words: bool = True
) -> Stream:
    """Return the text as UTF-8 with line feeds, uncompressed and with no byte-order mark.

    What is that already passes as bytes, for speed and since its words may hold any byte.
    """
    stream = unwrapped(stream, files)
    head = stream.head(_PIECE)
    encoding = _encoding_of(head, stream.name, encoding, nul_in_words)
    if not encoding.startswith("utf-8") or (b"\n" not in head and b"\r" in head[:-1]):
        stream = Stream(
            io.BufferedReader(_Recoded(stream, encoding)), stream.name, path=stream.path
        )
    elif head.startswith(codecs.BOM_UTF8):
        stream.read(3)
    return stream


class _Recoded(io.RawIOBase):
    """A stream's text, read as UTF-8."""

    def __init__(self, stream: Stream, encoding: str) -> None:
        self._name = stream.name
        self._text = _as_text(stream, encoding)

    def readable(self) -> bool:
        return True

    def readinto(self, out: memoryview) -> int:  # type: ignore[override]
        try:
            text = self._text.read(max(1, min(len(out) // 4, _PIECE)))
            data = text.encode(errors="surrogateescape")
        except UnicodeError as error:
            raise _invalid(self._name, self._text.encoding, error) from error
        out[: len(data)] = data
        return len(data)


def _long_line(name: str, number: int) -> InputError:
    return InputError(f"{name}, line {number}: longer than the limit of {MAX_LINE_BYTES:,} bytes")


def _not_utf8(name: str, number: int) -> InputError:
    return InputError(f"{name}, line {number}: not UTF-8 text. {_ADVICE} cp1252")


def decoded_line(line: bytes, name: str, number: int) -> str:
    """Decode line `number` of a `text_stream`, and refuse stray bytes."""
    try:
        return line.decode()
    except UnicodeDecodeError:
        raise _not_utf8(name, number) from None


def skipped(number: int, line: bytes | str) -> str:
    return f"line {number} is not a row, and was skipped: {quoted(line.strip())}"


def line_batches(stream: Stream, size: int, number: int = 1) -> Iterator[list[bytes]]:
    """Yield whole lines with their endings, about `size` bytes at a time, from line `number`."""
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
    """Yield each line without its ending, numbered from 1."""
    lines = itertools.chain.from_iterable(line_batches(stream, _PIECE))
    return enumerate((line.removesuffix(b"\n").removesuffix(b"\r") for line in lines), 1)


def first_lines(stream: Stream) -> list[bytes]:
    """Return up to 100 whole lines from the start that are not blank, and leave them unread."""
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
    """Read all the bytes of a task file, sheet or word list, within the limit."""
    data = b"" if (stream.size or 0) > MAX_TABLE_BYTES else stream.read(MAX_TABLE_BYTES + 1)
    if max(len(data), stream.size or 0) > MAX_TABLE_BYTES:
        raise too_large(stream.name, f"{MAX_TABLE_BYTES >> 20} MiB of text")
    return data


def too_large(name: str, limit: str) -> InputError:
    return InputError(f"{name} is past the limit of {limit} for a task, sheet or word list")


class Text(NamedTuple):
    """A whole file's lines, without their endings, and how it was saved."""

    lines: list[str]
    marked: bool  # whether it had a byte-order mark
    ending: str  # "\r\n" if any line ended in a carriage return, or else "\n"


def read_text(stream: Stream, files: ExitStack, encoding: str | None, stray: bool = False) -> Text:
    """Read all of a text file. With `stray`, bytes that are not UTF-8 are kept, not refused."""
    refuse_lookalike(stream := unwrapped(stream, files))
    name = stream.name
    data = read_whole(stream)
    encoding = _encoding_of(data, name, encoding, nul_in_words=False)
    file = _as_text(io.BytesIO(data), encoding)
    try:
        text = file.read()
    except UnicodeError as error:
        raise _invalid(name, encoding, error) from error
    if text.count("\n") > MAX_CELLS:
        raise too_large(name, f"{MAX_CELLS:,} lines")
    if not stray and not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise _not_utf8(name, 1 + text.count("\n", 0, error.start)) from None
    lines = text.removesuffix("\x1a").removesuffix("\n").split("\n")
    ending = "\n" if file.newlines in (None, "\n") else "\r\n"
    return Text(lines, _marked_encoding(data) is not None, ending)


def read_lines(path: Path, encoding: str | None) -> list[str]:
    with ExitStack() as files:
        return read_text(open_path(path, files), files, encoding).lines
