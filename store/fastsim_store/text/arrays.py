"""The header of NumPy's .npy, and arrays of words in that format."""

import math
import tokenize
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastsim_store.errors import FastsimError, InputError
from fastsim_store.format.layout import MAX_WORD_BYTES
from fastsim_store.support.threads import spans
from fastsim_store.text.streams import Stream

MAGIC = b"\x93NUMPY"
_LONGEST_HEADER = 2**16


class Header(NamedTuple):
    shape: tuple[int, ...]
    by_column: bool
    dtype: np.dtype[Any]


def read_header(stream: Stream) -> Header:
    try:
        major, _ = np.lib.format.read_magic(stream)
        if major > 1 and int.from_bytes(stream.head(4), "little") > _LONGEST_HEADER:
            raise ValueError("the header is too long")
        formats = np.lib.format
        read = formats.read_array_header_1_0 if major == 1 else formats.read_array_header_2_0
        with warnings.catch_warnings(action="ignore"):  # about headers that Python 2 wrote
            header = Header(*read(stream))
    except FastsimError:
        raise
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
        raise InputError(f"{stream.name} has no valid .npy header") from error
    return header


def refuse_pickled(stream: Stream, header: Header) -> None:
    if header.dtype.hasobject:
        raise InputError(
            f"{stream.name} holds pickled Python objects, which fastsim never loads, since that "
            "can run code. Save numbers as floats and words with dtype=str"
        )


def array_words(stream: Stream, header: Header, encoding: str | None) -> Iterator[str]:
    """The strings, or whole numbers, in the order of the file."""
    refuse_pickled(stream, header)
    if header.dtype.kind not in "USiu":
        raise InputError(f"{stream.name} holds {header.dtype} values, not words")
    if not 0 < (size := header.dtype.itemsize) <= 4 * MAX_WORD_BYTES:
        raise InputError(
            f"{stream.name} has words longer than the limit of {MAX_WORD_BYTES:,} bytes"
        )
    errors = "strict" if encoding else "surrogateescape"
    for start, stop in spans(math.prod(header.shape), min(2**12, 2**18 // size)):
        try:
            words = stream.array((stop - start,), header.dtype).tolist()
            if header.dtype.kind == "S":
                words = [word.decode(encoding or "utf-8", errors) for word in words]
        except SystemError as error:  # NumPy's answer to a code point past Unicode's last
            raise InputError(f"{stream.name} is damaged: a word is not Unicode") from error
        except UnicodeError as error:
            raise InputError(f"{stream.name}: a word is not valid {encoding}: {error}") from error
        yield from map(str, words)
    stream.drain()
