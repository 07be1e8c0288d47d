"""The text of word2vec, fastText and GloVe: a word and its values on each line, never quoted."""

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from fastsim_store.errors import InputError
from fastsim_store.format.layout import MAX_WORD_BYTES
from fastsim_store.sources.base import (
    SKIP_ADVICE,
    Block,
    Oddity,
    Request,
    Source,
    check_shape,
    joined,
    long_word,
)
from fastsim_store.sources.delimited import read_delimited
from fastsim_store.sources.dialects import Bare, Dialect, Separated, Spaced, Tidy, find_separators
from fastsim_store.sources.sample import (
    METADATA,
    counted,
    is_title,
    most_values,
    read_shape,
    values_at_end,
)
from fastsim_store.sources.vocabulary import (
    given_words,
    labelled,
    sibling_vocabulary,
    starts_with_values,
)
from fastsim_store.support.threads import in_order
from fastsim_store.text.cells import usual
from fastsim_store.text.lines import CUT_SHORT, first_lines, line_batches, skipped
from fastsim_store.text.numbers import NUMBER, parse_fields
from fastsim_store.text.streams import Stream

_BLANK = re.compile(rb"[ \t]")
_MOST_THREADS = 4  # more would only wait for the GIL
_WORKING_SIZES = 64  # the memory for each thread, in batches of text
_ROOMY = 2**26  # bytes, which two threads need for the larger batches


def read_with_header(stream: Stream, request: Request) -> Source:
    # A header over too few rows is best reported with both counts, so sizes are not checked here.
    rows, dim, line = read_shape(stream, request)
    name = stream.name
    lines = first_lines(stream)

    def chosen(limit: int | None) -> Iterator[Block]:
        return read_delimited(stream, replace(request, limit=limit), plain_from=line).blocks

    if request.chooses_columns:
        return Source(counted(chosen, rows, request, name), "word2vec-text", name, rows)
    counts = list(map(values_at_end, lines))
    separated = (
        None if usual(counts) == dim and _ends_cleanly(lines) else find_separators(lines, dim)
    )
    counts = [separated.dim] * len(counts) if separated else counts
    if len(counts) > 1 and (min(counts) > dim or 0 < min(counts) <= max(counts) < dim):
        swapped = ", so its two numbers seem to be swapped" * (usual(counts) == rows)
        advice = ". Choose the values with columns= (--columns)" * (not swapped and counts[0] > dim)
        raise InputError(
            f"the header of {name} declares {dim:,} dimensions, "
            f"but its rows have {usual(counts):,} values{swapped}{advice}"
        )
    dialect = separated._replace(dim=dim) if separated else Spaced(dim, request.invalid == "skip")
    blocks = counted(_Rows(stream, request, dialect, line).blocks, rows, request, name)
    return Source(joined(blocks, request), "word2vec-text", name, rows)


def _ends_cleanly(lines: list[bytes]) -> bool:
    return not all(line.split()[0].endswith((b",", b";", b":", b"|", b"=")) for line in lines)


def read_headerless(stream: Stream, request: Request) -> Source:
    if request.chooses_columns:
        return replace(read_delimited(stream, request, plain_from=1), format="glove")
    lines = first_lines(stream)
    data = list(itertools.dropwhile(METADATA.match, lines))
    if not data:
        raise InputError(f"{stream.name} holds no vectors")
    starts = [line.split()[0] for line in data if not line.startswith(b"# ")] or [b""]
    numeric = all(map(NUMBER.fullmatch, starts))
    wordless = numeric and request.format is None and any(b"." in start for start in starts)
    if numeric and not wordless and request.words is None and request.format is None:
        fields = [line.decode("latin-1").split() for line in data]
        wordless = starts_with_values(fields, stream)
    if wordless or (numeric and request.words is not None):
        return _read_wordless(stream, request, usual(len(line.split()) for line in data))
    request.refuse_words(stream.name)
    dim = usual(filter(None, map(values_at_end, data))) or len(data[0].split()) - 1
    dialect: Dialect = Spaced(dim, request.invalid == "skip")
    separated = find_separators(data)
    if separated and (request.format is None or not any(map(values_at_end, data[-3:]))):
        dialect = separated
        if not any(b"." in line for line in data):
            request.notes.append(
                "the number at the end of each word was read as its first value. If it is part of "
                'the word, pass format="csv" or "glove" (--format)'
            )
    check_shape((0, dialect.dim), stream.name)
    blocks = _Rows(stream, request, dialect, first_line=1).blocks(request.limit)
    return Source(joined(blocks, request), "glove", stream.name)


def _read_wordless(stream: Stream, request: Request, dim: int) -> Source:
    if request.words is None and not (stream.path and sibling_vocabulary(stream.path)):
        request.notes.append(
            'its lines start with numbers. If those are the words, pass format="glove" (--format)'
        )
    check_shape((0, dim), stream.name)
    words = given_words(request, None, stream.name, stream.path)
    rows = _Rows(stream, request, Bare(dim), first_line=1)
    tables = (vectors for _, vectors in joined(rows.blocks(request.limit), request))
    return Source(labelled(tables, words, stream.name, request), "glove", stream.name)


class _Rows:
    def __init__(self, stream: Stream, request: Request, dialect: Dialect, first_line: int) -> None:
        self._stream = stream
        self._request = request
        self._dialect = dialect
        self._line = first_line
        self._done = 0
        self._begun = first_line > 1  # titles come only at the top, and above any header

    def blocks(self, limit: int | None) -> Iterator[Block]:
        spaced = Oddity("words with a space or tab (a surplus number would look the same)")
        # Larger batches leave the processor's cache, and smaller ones wait longer for the GIL.
        most = 2**19 if self._request.resources.memory >= _ROOMY else 2**18
        size = min(self._request.block_bytes // 8, most, 2**11 * (self._dialect.dim + 1))
        for lines, tidy in self._parsed_batches(size, whole=limit is None):
            words, vectors = self._accepted(lines, tidy, limit) or self._untidy(lines, limit)
            self._line = self._line + len(lines)
            self._done = self._done + len(words)
            if isinstance(self._dialect, Spaced) and _BLANK.search(b"".join(words)):
                spaced.add([word for word in words if _BLANK.search(word)])
            if words:
                yield words, vectors
            if limit is not None and not (limit := limit - len(words)):
                break
            if lines[-1][-1:].isdigit():
                self._request.notes.append(CUT_SHORT)
        spaced.report(self._request.notes)
        if NUMBER.fullmatch(spaced.first.rpartition(b" ")[2]) and self._request.invalid == "error":
            self._request.notes[-1] += f". It may be a row that is too long. {SKIP_ADVICE}"

    def _parsed_batches(self, size: int, whole: bool) -> Iterator[tuple[list[bytes], Tidy]]:
        """Threads parse ahead, but only if the `whole` text is wanted and its lines are short."""
        resources = self._request.resources
        threads = min(resources.threads, _MOST_THREADS, resources.memory // (_WORKING_SIZES * size))
        ahead = whole and 32 * self._dialect.dim <= size
        batches = in_order(
            lambda lines: (lines, self._dialect.tidy(lines)),
            line_batches(self._stream, size, self._line),
            max(1, threads) if ahead else 1,
        )
        return self._request.files.enter_context(closing(batches))

    def _accepted(self, lines: Sequence[bytes], tidy: Tidy, limit: int | None) -> Block | None:
        if not self._begun and lines[0].startswith(b"#"):
            return None
        words, vectors = tidy
        if vectors is None or max(map(len, words)) > MAX_WORD_BYTES:
            return None
        self._begun = True
        return words[:limit], vectors[:limit]

    def _untidy(self, lines: Sequence[bytes], limit: int | None) -> Block:
        words: list[bytes] = []
        vectors = []
        for number, line in enumerate(lines, self._line):
            if len(words) == limit:
                break
            if line.strip() in (b"", b"\x1a"):
                continue
            if not self._begun and self._is_title(line):
                self._request.notes.append(skipped(number, line))
                continue
            self._begun = True
            where = f"{self._stream.name}, line {number}"
            try:
                word, fields = self._dialect.split(line, where)
                if word and len(word) > MAX_WORD_BYTES:
                    raise long_word(where, word)
                vectors.append(parse_fields(fields, where, word))
            except InputError as error:
                self._request.fault(self._done + len(words), error)
                guesses = self._dialect.words_of(line)
                keep = self._request.keep or ()
                word = next((guess for guess in guesses if guess in keep), guesses[-1])
                vectors.append(np.zeros(self._dialect.dim, np.float32))
            words.append(word or b"")
        return words, np.array(vectors, np.float32).reshape(-1, self._dialect.dim)

    def _is_title(self, line: bytes) -> bool:
        if isinstance(dialect := self._dialect, Separated):
            found = max(len(dialect.widest(line)[1]), most_values(line))
            return found < (2 if line.startswith(b"#") else 1)
        return is_title(line, dialect.dim)
