"""Text as lines of UTF-8 bytes, none longer than the limit."""

import codecs
import io
from collections.abc import Iterator

from fastsim_store.errors import InputError
from fastsim_store.limits import MAX_LINE_BYTES
from fastsim_store.sources.base import Request
from fastsim_store.sources.streams import Stream

_PIECE = 2**16


def check_encoding(encoding: str) -> None:
    try:
        b"\0\0\0\0".decode(encoding)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{encoding!r} is not a text encoding") from error


def utf8_stream(stream: Stream, request: Request) -> Stream:
    """The text in UTF-8, without a byte-order mark. With no encoding named, bytes are kept."""
    if request.encoding is not None:
        decoded = io.BufferedReader(_Decoded(stream, request.encoding))
        stream = Stream(decoded, stream.name, path=stream.path)
    elif stream.head(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        raise InputError(
            f'{stream.name} is UTF-16 text, not UTF-8. Pass encoding="utf-16" (--encoding utf-16)'
        )
    if stream.head(3) == codecs.BOM_UTF8:
        stream.read(3)
    return stream


class _Decoded(io.RawIOBase):
    def __init__(self, stream: Stream, encoding: str) -> None:
        self._name, self._encoding = stream.name, encoding
        self._text = io.TextIOWrapper(stream, encoding, newline="")  # type: ignore[type-var]

    def readable(self) -> bool:
        return True

    def readinto(self, out: memoryview) -> int:  # type: ignore[override]
        try:
            data = self._text.read(max(1, min(len(out) // 4, _PIECE))).encode()
        except UnicodeError as error:
            raise InputError(f"{self._name} is not valid {self._encoding}: {error}") from error
        out[: len(data)] = data
        return len(data)


def long_line(name: str, number: int) -> InputError:
    return InputError(f"{name}, line {number}: longer than the limit of {MAX_LINE_BYTES:,} bytes")


def numbered_lines(stream: Stream) -> Iterator[tuple[int, bytes]]:
    """Each line without its ending, numbered from 1."""
    number, rest = 0, b""
    while piece := stream.read(_PIECE):
        *lines, rest = (rest + piece).split(b"\n")
        for line in lines:
            number += 1
            yield number, line.removesuffix(b"\r")
        if len(rest) > MAX_LINE_BYTES:
            raise long_line(stream.name, number + 1)
    if rest:
        yield number + 1, rest.removesuffix(b"\r")
