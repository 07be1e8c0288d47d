"""What every reader is given and returns, and the checks that they share."""

import numbers
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError, InputTypeError
from fastsim_store.format.layout import BFLOAT16, MAX_DIM, MAX_ROWS, MAX_WORD_BYTES
from fastsim_store.format.rows import widened
from fastsim_store.format.traits import Traits
from fastsim_store.support.arguments import check_encoding
from fastsim_store.support.display import printable, quoted
from fastsim_store.support.resources import Resources, positive_int
from fastsim_store.support.threads import spans
from fastsim_store.text.streams import Stream

Block = tuple[list[bytes], NDArray[Any]]
Words = Iterable[str] | Iterable[bytes] | str | os.PathLike[str] | Stream | None

# Larger blocks only fall out of the processor's cache.
_BLOCK_BYTES = 2**22
# A short word as a Python object, with its place in a list.
WORD_OVERHEAD = 96
_LISTED = 20
SKIP_ADVICE = 'To leave such rows out, pass invalid="skip" (--invalid skip)'


@dataclass
class Source:
    """A table being read. Words are UTF-8, and arrays are never reused.

    Readers give values of any type. `open_source` makes them finite, C-contiguous float32,
    unless the request is for `narrow` ones as they are. So the blocks' dtype is all that says what
    a store will hold.
    """

    blocks: Iterator[Block]
    format: str
    origin: str
    rows: int | None = None
    notes: list[str] = field(default_factory=list)  # may grow until the last block is read
    traits: Traits = field(default_factory=Traits)
    names: Sequence[str] = ()  # of the dimensions, or of the one column or array that holds them
    keyed_by_row: bool = False  # whether it is a store whose keys are its row numbers
    starts: list[tuple[int, str]] = field(default_factory=list)  # each shard's first row and name

    def where(self, row: int) -> str:
        """Name a row that has been read, by its shard if there are several."""
        earlier = (shard for shard in reversed(self.starts) if shard[0] <= row)
        start, origin = next(earlier, (0, self.origin))
        return f"{origin}, row {row - start}"


class ColumnChoice(NamedTuple):
    """The columns that were chosen in a table, which its other shards must have too."""

    origin: str
    names: list[str | None]
    word: int | None
    values: list[int]
    listed: bool  # whether the values are one column of lists

    @property
    def value_names(self) -> list[str]:
        return [name for place in self.values if (name := self.names[place])]


@dataclass(frozen=True)
class Request:
    """The caller's options. Readers hand what they open to `files`, which closes it."""

    resources: Resources  # the reader's share
    words: Words = None
    member: str | None = None
    format: str | None = None
    encoding: str | None = None
    limit: int | None = None
    subwords: bool = False
    key: str | int | None = None
    columns: Sequence[str] | None = None
    invalid: str = "error"
    keep: Collection[bytes] | None = None
    narrow: bool = False  # whether the types of `layout.NARROW` are wanted as they came
    faults: dict[int, str] = field(default_factory=dict)  # by row, until that row is screened
    key_types: set[type] = field(default_factory=set)  # of the keys that read as integers
    files: ExitStack = field(default_factory=ExitStack)
    traits: Traits = field(default_factory=Traits)
    notes: list[str] = field(default_factory=list)
    first_number: int = 0  # the key of a first row that has none, which runs on across shards
    choices: list[ColumnChoice] = field(default_factory=list)  # the first shard's, once it is known

    def __post_init__(self) -> None:
        if self.limit is not None:
            positive_int(self.limit, "limit")
        if self.encoding is not None:
            check_encoding(self.encoding)
        for name, value in {"member": self.member, "format": self.format}.items():
            if not isinstance(value, str | None):
                raise InputTypeError(f"{name} must be a name, not {value!r:.80}")
        if not isinstance(self.key, str | numbers.Integral | None):
            raise InputTypeError(f"key must be a column's name or number, not {self.key!r:.80}")
        if self.key is not None and self.words is not None:
            raise InputError("give either key= (--key) or words= (--words), not both")
        if not isinstance(self.invalid, str) or self.invalid not in ("error", "skip"):
            raise InputError(f'invalid must be "error" or "skip", not {self.invalid!r:.80}')

    @property
    def block_bytes(self) -> int:
        return min(self.resources.memory // 8, _BLOCK_BYTES)

    def block_rows(self, dim: int, itemsize: int = 4) -> int:
        return max(1, self.block_bytes // (dim * max(itemsize, 4) + WORD_OVERHEAD))

    def wanted(self, rows: int) -> int:
        """How many of a table's rows are to be read: a fault past the limit does not matter."""
        return rows if self.limit is None else min(rows, self.limit)

    def fault(self, row: int, error: InputError) -> None:
        """Report that the source's row cannot be read. The reader then yields any stand-in."""
        if self.invalid == "error" and self.keep is None:
            raise type(error)(f"{error}. {SKIP_ADVICE}") from None
        self.faults[row] = str(error)

    @property
    def chooses_columns(self) -> bool:
        return self.key is not None or self.columns is not None

    def refuse_columns(self, origin: str) -> None:
        if self.chooses_columns:
            raise InputError(
                f"{origin} has no columns to choose from, so key= (--key) and columns= (--columns) "
                "do not apply"
            )

    def refuse_member(self, origin: str) -> None:
        if self.member is not None:
            raise InputError(f"{origin} is one table, so member= (--member) does not apply")

    def refuse_words(self, origin: str) -> None:
        if self.words is not None:
            raise InputError(
                f"{origin} has words of its own, so words= (--words) does not apply. "
                "To convert only some words, use keep= (--keep)"
            )

    def spans(self, rows: int, dim: int, itemsize: int = 4) -> Iterable[tuple[int, int]]:
        return spans(self.wanted(rows), self.block_rows(dim, itemsize))

    def on_disk(self, stream: Stream) -> tuple[BinaryIO, int]:
        return stream.on_disk(self.files, self.resources.temp_dir)


@dataclass
class Oddity:
    """Counts the words that are odd in one way, for one note at the end."""

    what: str
    count: int = 0
    first: bytes = b""

    def add(self, words: Sequence[bytes]) -> None:
        if words and not self.count:
            self.first = words[0]
        self.count += len(words)

    def report(self, notes: list[str]) -> None:
        if self.count:
            notes.append(f"{self.what}: {self.count:,}, the first being {quoted(self.first)}")


def listing(names: Iterable[str]) -> str:
    """The choices that a message offers."""
    shown = [printable(name) for name in names]
    more = f" and {len(shown) - _LISTED:,} more" if len(shown) > _LISTED else ""
    return ", ".join(shown[:_LISTED]) + more


def check_shape(shape: Sequence[int], origin: str) -> tuple[int, int]:
    """Refuse a declared shape before anything is allocated for it."""
    if len(shape) != 2:
        raise InputError(f"{origin} has shape {tuple(shape)}, but a table is words x dimensions")
    rows, dim = shape
    if not 0 <= rows <= MAX_ROWS:
        raise InputError(f"{origin} declares {rows:,} rows; the limit is {MAX_ROWS:,}")
    if not 1 <= dim <= MAX_DIM:
        raise InputError(f"{origin} has {dim:,} dimensions; there must be 1 to {MAX_DIM:,}")
    return rows, dim


def check_dtype(dtype: np.dtype[Any], origin: str) -> None:
    if dtype.kind not in "fiub" and dtype != BFLOAT16:
        raise InputTypeError(f"{origin} holds {dtype} values, not real numbers")


def long_word(where: str, word: bytes) -> InputError:
    return InputError(
        f"{where}: the word {quoted(word)} is longer than the limit of {MAX_WORD_BYTES:,} bytes"
    )


def stackable(arrays: Sequence[Any]) -> Sequence[Any]:
    """Widen bfloat16 if it is among other types, since NumPy cannot join it with any."""
    marked = [isinstance(each, np.ndarray) and each.dtype == BFLOAT16 for each in arrays]
    if all(marked) or not any(marked):
        return arrays
    return [widened(each) if mark else each for each, mark in zip(arrays, marked, strict=True)]


def joined(blocks: Iterable[Block], request: Request) -> Iterator[Block]:
    """Put small blocks together, since the writer pays for each one."""
    words: list[bytes] = []
    tables: list[NDArray[Any]] = []
    size = 0
    for some, vectors in blocks:
        words += some
        tables.append(vectors)
        size += vectors.nbytes + sum(map(len, some)) + WORD_OVERHEAD * len(some)
        if 2 * size >= request.block_bytes:
            yield words, np.concatenate(stackable(tables))
            words = []
            tables = []
            size = 0
    if words:
        yield words, np.concatenate(stackable(tables))


def recoded(words: list[bytes], encoding: str | None, origin: str) -> list[bytes]:
    """The words of a binary format in UTF-8. With no encoding named, their bytes are kept."""
    if encoding is None:
        return words
    try:
        return [word.decode(encoding).encode() for word in words]
    except UnicodeError as error:
        raise InputError(f"{origin}: a word is not valid {encoding}: {error}") from error
