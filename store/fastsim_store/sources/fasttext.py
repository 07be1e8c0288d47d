"""fastText's .bin: a dictionary, then a row for each word and for each bucket of n-grams."""

import io
import itertools
import re
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError
from fastsim_store.format.layout import MAX_DIM, MAX_NGRAM, MAX_WORD_BYTES
from fastsim_store.format.subwords import NGRAMS, NgramTable, SubwordData
from fastsim_store.sources.base import Block, Request, Source, check_shape, recoded
from fastsim_store.support.positional import read_at
from fastsim_store.support.threads import spans
from fastsim_store.text.streams import Stream, reading, truncated

MAGIC = struct.pack("<i", 793712314)
_SETTINGS = struct.Struct("<12id3iq")
_ENTRY = re.compile(rb"([^\0]*+)\0.{9}", re.DOTALL)  # a word, its count and its type
_SUPERVISED = 3


class _Settings(NamedTuple):
    dim: int
    window: int
    epochs: int
    min_count: int
    negatives: int
    word_ngrams: int
    loss: int
    model: int
    buckets: int
    minn: int
    maxn: int
    update_rate: int
    sampling: float
    entries: int
    words: int
    labels: int
    tokens: int

    @property
    def consistent(self) -> bool:
        counts = (self.buckets, self.minn, self.maxn, self.words, self.labels)
        return min(counts) >= 0 and self.entries == self.words + self.labels


def lacks_only_magic(head: bytes) -> bool:
    """Recognise the oldest models, which start with their settings and have no magic number."""
    if len(head) < _SETTINGS.size:
        return False
    settings = _Settings(*_SETTINGS.unpack_from(head))
    known = 1 <= settings.loss <= 4 and 1 <= settings.model <= _SUPERVISED
    return known and 1 <= settings.dim <= MAX_DIM and settings.consistent


def read_fasttext(stream: Stream, request: Request) -> Source:
    name = stream.name
    version = None
    if stream.head(4) == MAGIC:
        (version,) = struct.unpack("<4xi", stream.exactly(8))
        if version not in (11, 12):
            raise InputError(f"{name} is a fastText model of version {version}, not 11 or 12")
    settings = _Settings(*_SETTINGS.unpack(stream.exactly(_SETTINGS.size)))
    if not settings.consistent:
        raise InputError(f"{name} does not have the settings of a fastText model")
    if not settings.buckets or (version == 11 and settings.model == _SUPERVISED):
        settings = settings._replace(maxn=0)
    if settings.maxn > MAX_NGRAM:
        raise InputError(
            f"{name} has n-grams of {settings.maxn:,} letters; the limit is {MAX_NGRAM}"
        )
    check_shape((settings.words, settings.dim), name)
    stream.require(10 * settings.entries, f"{settings.entries:,} words")
    pruned = struct.unpack("<q", stream.exactly(8))[0] if version else -1
    buffered, start = request.on_disk(stream)
    # Rows are read at random, and a buffer would read far more than each one.
    file = request.files.enter_context(io.FileIO(buffered.fileno(), closefd=False))
    with reading(name):
        end = start + sum(len(word) + 10 for word in _entries(file, start, settings.entries, name))
        file.seek(end)
        rest = Stream(file, name)
        if version and (pruned >= 0 or rest.exactly(1) != b"\0"):
            raise InputError(
                f"{name} is a quantised fastText model (.ftz), which holds codes, not vectors. "
                "Convert the .bin or .vec that it was made from"
            )
        rows, dim = struct.unpack("<qq", rest.exactly(16))
        if (rows, dim) != (settings.words + settings.buckets, settings.dim):
            raise InputError(f"{name} is damaged: its matrix does not match its settings")
        matrix = _Matrix(file, file.tell(), dim, name)
        if file.seek(0, 2) < matrix.offset + 4 * rows * dim:
            raise truncated(name)
    if settings.labels:
        request.notes.append(f"labels, which are not words, left out: {settings.labels:,}")
    if request.subwords and settings.maxn >= max(settings.minn, 1):
        kept = {"kind": NGRAMS} | {n: getattr(settings, n) for n in ("buckets", "minn", "maxn")}
        kept |= {"encoding": request.encoding} if request.encoding else {}
        request.traits.subwords = SubwordData(
            kept, settings.buckets, _ngram_rows(matrix, settings, request)
        )
    words = _entries(file, start, request.wanted(settings.words), name)
    blocks = _blocks(words, matrix, settings, b"</s>" if version else None, request)
    return Source(blocks, "fasttext", name, settings.words)


def _entries(file: BinaryIO, offset: int, count: int, name: str) -> Iterator[bytes]:
    while count:
        with reading(name):
            file.seek(offset)
            data = file.read(MAX_WORD_BYTES + 10)
            place = 0
        while count and (entry := _ENTRY.match(data, place)):
            yield entry[1]
            place = entry.end()
            count = count - 1
        if not place and len(data) > MAX_WORD_BYTES:
            raise InputError(f"{name} has a word longer than the limit of {MAX_WORD_BYTES:,} bytes")
        if not place:
            raise truncated(name)
        offset += place


class _Matrix(NamedTuple):
    file: BinaryIO
    offset: int
    dim: int
    name: str

    def take(self, rows: NDArray[np.int64]) -> NDArray[np.float32]:
        size = 4 * self.dim
        seek = self.file.seek
        read = self.file.read
        pieces = []
        with reading(self.name):
            for offset in (self.offset + size * rows).tolist():
                seek(offset)
                pieces.append(read(size))
        if len(data := b"".join(pieces)) < size * len(rows):
            raise truncated(self.name)
        return np.frombuffer(data, "<f4").reshape(-1, self.dim)


def _blocks(
    entries: Iterator[bytes],
    matrix: _Matrix,
    settings: _Settings,
    unsplit: bytes | None,
    request: Request,
) -> Iterator[Block]:
    """Yield words with their vectors: the mean of a word's own row and its n-grams' rows."""
    done = 0
    step = request.block_rows(settings.dim + 128, itemsize=8)
    ngrams = NgramTable(
        settings.minn,
        settings.maxn,
        settings.buckets,
        lambda rows: matrix.take(settings.words + rows),
    )
    while words := _some(entries, step, request.block_bytes // 64):
        with np.errstate(invalid="ignore"):
            sums = matrix.take(np.arange(done, done + len(words))).astype(np.float64)
            counts = 1 + ngrams.add_to(sums, words, unsplit)
        sums /= counts[:, None]
        yield recoded(words, request.encoding, matrix.name), sums
        done += len(words)


def _ngram_rows(
    matrix: _Matrix, settings: _Settings, request: Request
) -> Iterator[NDArray[np.float32]]:
    for start, stop in spans(settings.buckets, request.block_rows(matrix.dim)):
        block = np.empty((stop - start, matrix.dim), "<f4")
        offset = matrix.offset + 4 * matrix.dim * (settings.words + start)
        with reading(matrix.name):
            if not read_at(matrix.file.fileno(), block, offset):
                raise truncated(matrix.name)
        if not np.isfinite(block).all():
            row = start + int(np.isfinite(block).all(axis=1).argmin())
            raise InputError(f"{matrix.name}: n-gram row {row:,} has a value that is not finite")
        yield block


def _some(entries: Iterator[bytes], most: int, most_bytes: int) -> list[bytes]:
    words = []
    for word in itertools.islice(entries, most):
        words.append(word)
        if (most_bytes := most_bytes - len(word) - 2) <= 0:
            break
    return words
