"""Writing a store: one pass over the source, then one over what was written."""

import functools
import itertools
import math
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

from fastsim_store import __version__
from fastsim_store.format import checksums, codes, layout
from fastsim_store.format.checksums import checksum, chunk_count
from fastsim_store.format.codecs import FRAME, NEWEST, Codec
from fastsim_store.format.codes import Frame
from fastsim_store.format.layout import FLOAT32, NARROW, Layout
from fastsim_store.format.report import ConversionReport, Oddity
from fastsim_store.format.rows import RowArray, as_float32, row_checks_of, widened
from fastsim_store.format.subwords import SubwordData, subword_layouts
from fastsim_store.format.words import WordTable
from fastsim_store.sources.base import Source
from fastsim_store.support.blas import serial_blas
from fastsim_store.support.resources import Resources, require_memory
from fastsim_store.support.threads import map_in_order, shared_out, slices, spans
from fastsim_store.write.fitting import fit_frame
from fastsim_store.write.hdf5_output import Output, new_hdf5
from fastsim_store.write.word_writer import WordWriter

# Half a chunk. Smaller pieces hold the GIL for longer, and larger ones outgrow the least budget.
# BLAS rounds a row by its place in a piece, so a size that followed the budget would change codes.
_PIECE_VALUES = 2**17 + 2**13
_RESULT_BYTES = 2**19
# What each thread holds: a chunk, its results, and a piece being encoded.
THREAD_BYTES = 2**20 + _RESULT_BYTES + _PIECE_VALUES * codes.WORKING_BYTES_PER_VALUE
# Linux caches a file in pages as large as the writes were, and reads large ones twice as fast.
_WRITTEN_AT_ONCE = 2**22

_LEAST_MEMORY = 12_000_000
# Sorting gains nothing from more.
_MOST_FOR_INDEX = 2**26
_BLOCKS_IN_FLIGHT = 2
_EXAMPLE_LENGTH = 60
# From 64 KiB on, HDF5 keeps an attribute where its own checksums do not reach.
_LONGEST_GUARDED_ATTRIBUTE = 60_000


class ScreenWriter:
    """Derives the norms, codes and checksums from the vectors that were written.

    Threads may call `encode_part` at once. Each has `memory` bytes, at least THREAD_BYTES.
    `checksums` are of the vectors as float32, however they are stored.
    """

    def __init__(
        self, output: Output, layouts: dict[str, Layout], frame: Frame, memory: int
    ) -> None:
        self._stored = output.arrays["vectors"]
        vectors = as_float32(self._stored)
        dim = vectors.shape[1]
        pieces = math.ceil(vectors.chunk_rows * (dim + 8) / _PIECE_VALUES)
        self._piece_rows = math.ceil(vectors.chunk_rows / pieces)
        self._frame = frame
        self._codec = Codec(NEWEST, frame.levels)
        layouts = layouts | self._codec.layouts(len(vectors))
        for name, path in FRAME.items():
            if path in layouts:
                output.reserve(path, layouts[path]).write(0, getattr(frame, name))
        paths = {"norms": "norms", "checks": "row_checks/vectors", **self._codec.paths}
        layouts = layouts | {paths["checks"]: layout.row_checks_layout(len(vectors))}
        self._arrays = {use: output.reserve(at, layouts[at]) for use, at in paths.items()}
        self.checksums = np.zeros(chunk_count(vectors), "<u8")
        self._chunk_rows = vectors.chunk_rows
        row_bytes = sum(array.row_bytes for array in self._arrays.values())
        results = self._chunk_rows * row_bytes
        spare = max(0, memory - THREAD_BYTES)
        # Each level's array gets only a share of a part. So parts grow, while enough are left.
        most = min(_WRITTEN_AT_ONCE * len(frame.levels.spans), results * len(self.checksums) // 8)
        chunks = 1 + min(max(most, _WRITTEN_AT_ONCE), spare) // results
        self.parts = list(spans(len(self.checksums), chunks))
        # Rows of a few dimensions give more bytes than they take, so a part is written in several.
        fitting = max(self._piece_rows, (_RESULT_BYTES + spare) // row_bytes)
        self._held_rows = min(chunks * self._chunk_rows, fitting)

    def encode_part(self, part: int) -> int:
        """Encode and write one part, and return how many rows it has."""
        chunks = range(*self.parts[part])
        first = written = chunks.start * self._chunk_rows
        held = 0
        room = self._held_rows
        coded = {use: np.empty((room, a.shape[1]), a.dtype) for use, a in self._arrays.items()}
        for count, piece in self._pieces(chunks):
            if held + count > room:
                self._write(coded, written, held)
                written += held
                held = 0
            for use, values in piece.items():
                coded[use][held : held + count] = values
            held += count
        self._write(coded, written, held)
        return written + held - first

    def _pieces(self, chunks: range) -> Iterator[tuple[int, dict[str, NDArray[Any]]]]:
        """Encode some chunks. Each piece gives its rows' number, and their part of each array."""
        for number in chunks:
            start = number * self._chunk_rows
            stored = self._stored.read(start, min(start + self._chunk_rows, len(self._stored)))
            chunk = widened(stored)
            self.checksums[number] = checksum(chunk)
            for some in slices(len(chunk), self._piece_rows):
                norms = codes.measure_norms(chunk[some])
                packed = self._codec.pack(codes.encode_rows(chunk[some], norms, self._frame))
                checks = row_checks_of(stored[some])[:, None]
                yield len(norms), packed | {"norms": norms, "checks": checks}

    def _write(self, coded: dict[str, NDArray[Any]], start: int, count: int) -> None:
        for use, values in coded.items():
            self._arrays[use].write(start, values[:count])


def source_memory(resources: Resources) -> int:
    """The reader's share of the budget.

    What the first pass frees may stay resident, so the passes share.
    """
    require_memory(resources.memory, _LEAST_MEMORY, "a conversion")
    return resources.memory // 2


def write_store(path: Path, source: Source, options: dict[str, str], resources: Resources) -> None:
    threads = max(1, min(resources.threads, resources.memory // 3 // THREAD_BYTES))
    with new_hdf5(path) as output, output.syncing(), ExitStack() as scratch:
        # The system's temporary folder may be held in memory.
        words = WordWriter(scratch, resources.temp_dir or path.parent)
        stored = _write_vectors(output, source, words, resources._replace(threads=threads))
        rows, dim = stored.shape
        layouts = layout.core_layouts(rows, dim)
        frame = fit_frame(as_float32(stored), resources.memory // 2)
        screen = ScreenWriter(output, layouts, frame, resources.memory // 3 // threads)
        with (
            resources.progress_bar("encoding", rows) as advance,
            serial_blas(),  # once, not for each piece
            shared_out(
                len(screen.parts),
                lambda part: advance(screen.encode_part(part)),
                helpers=threads - 1,
            ),
        ):
            table = words.write(output, layouts, min(resources.memory // 6, _MOST_FOR_INDEX))
        if source.traits.subwords:
            _write_subwords(output, source.traits.subwords, dim, resources)
        identity = _write_checksums(output, screen.checksums, threads)
        report = _report(source, options, output, words, table).to_json()
        output.label("report", report)
        if len(report) > _LONGEST_GUARDED_ATTRIBUTE:
            output.label("report_checksum", xxh3_64_hexdigest(report.encode()))
        output.label("identity", identity)
        output.label("levels", frame.levels.to_json())
        output.label("codes_version", NEWEST)
        if stored.dtype in NARROW:
            output.label("values", NARROW[stored.dtype])
        output.label("format_version", layout.format_version(stored.dtype))
        output.label("format", layout.FORMAT_NAME)  # last: it marks the file as complete


def _write_vectors(
    output: Output, source: Source, words: WordWriter, resources: Resources
) -> RowArray:
    with resources.progress_bar("reading", source.rows) as advance:

        def vectors() -> Iterator[NDArray[Any]]:
            for some_words, block in source.blocks:
                words.add(some_words)
                advance(len(block))
                yield block

        runs = itertools.groupby(vectors(), lambda block: block.dtype)
        dtype, blocks = next(runs)
        if dtype == FLOAT32:
            later = (widened(block) for _, run in runs for block in run)
            return _write_rows(output, itertools.chain(blocks, later), resources)
        stored = _write_rows(output, blocks, resources)
        if (other := next(runs, None)) is None:
            return stored
        # Only float32 holds values of several types, so what was written is written again.
        output.rename("vectors", "replaced")
        earlier = as_float32(stored)
        blocks = itertools.chain(
            (checksums.read_chunk(earlier, number)[1] for number in range(chunk_count(earlier))),
            (widened(block) for _, run in itertools.chain([other], runs) for block in run),
        )
        stored = _write_rows(output, blocks, resources)
        output.discard("replaced")
        return stored


def _write_rows(output: Output, blocks: Iterator[NDArray[Any]], resources: Resources) -> RowArray:
    blocks = _with_a_whole_first_chunk(blocks)
    dataset = output.growing("vectors", next(blocks))
    in_flight = _BLOCKS_IN_FLIGHT if resources.threads > 1 else 1
    map_in_order(functools.partial(output.append, dataset), blocks, in_flight, one_by_one=True)
    return output.finish(dataset)


def _with_a_whole_first_chunk(blocks: Iterator[NDArray[Any]]) -> Iterator[NDArray[Any]]:
    """Join the first blocks, to learn whether the table is smaller than a chunk."""
    first = next(blocks)
    size = layout.chunk_rows(first[0].nbytes)
    start = bytearray()
    for block in itertools.chain([first], blocks):
        start += block.data
        if len(start) >= size * first[0].nbytes:
            break
    return itertools.chain([np.frombuffer(start, first.dtype).reshape(-1, first.shape[1])], blocks)


def _write_subwords(output: Output, data: SubwordData, dim: int, resources: Resources) -> None:
    ((name, shape),) = subword_layouts(data.settings, dim).items()
    array = output.reserve(name, shape._replace(rows=data.rows))
    checks = None
    if name in layout.SCATTERED:
        checks = output.reserve(f"row_checks/{name}", layout.row_checks_layout(data.rows))
    done = 0
    with resources.progress_bar("subwords", data.rows) as advance:
        for block in data.blocks:
            array.write(done, block)
            if checks:
                checks.write(done, row_checks_of(np.ascontiguousarray(block, array.dtype)))
            done += len(block)
            advance(len(block))


def _write_checksums(output: Output, of_float32: checksums.Checksums, threads: int) -> str:
    """Write every array's checksums, and give the identity, in which the type has no part."""
    known = {"vectors": of_float32} if output.arrays["vectors"].dtype == FLOAT32 else {}
    found = {
        name: known[name] if name in known else checksums.checksums_of(array, threads)
        for name, array in output.arrays.items()
    }
    for name, sums in found.items():
        shape = checksums.checksum_layout(output.arrays[name])
        output.reserve(f"checksums/{name}", shape).write(0, sums)
    return checksums.identity(found | {"vectors": of_float32})


def _report(
    source: Source, options: dict[str, str], output: Output, words: WordWriter, table: WordTable
) -> ConversionReport:
    (rows, dim) = output.arrays["vectors"].shape
    norms = output.arrays["norms"]
    zeros = Oddity()
    least = math.inf
    most = 0.0
    total = 0.0
    numbers = range(checksums.chunk_count(norms))
    read = functools.partial(checksums.read_chunk, norms)
    for start, chunk in map(read, numbers):
        lengths = chunk[:, 0]
        zeros.add(start + np.flatnonzero(lengths == 0))
        least = min(least, lengths.min())
        most = max(most, lengths.max())
        total += lengths.sum()
    mean = total / rows
    squares = sum(np.square(chunk[:, 0] - mean).sum() for _, chunk in map(read, numbers))
    odd = {"repeats": words.repeats, "zero_vectors": zeros, "undecodable_words": words.undecodable}
    return ConversionReport(
        source=source.origin,
        format=source.format,
        created=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        created_by=f"fastsim {__version__}",
        options=options,
        rows=rows,
        dim=dim,
        repeats=words.repeats.count,
        zero_vectors=zeros.count,
        undecodable_words=words.undecodable.count,
        examples={
            name: [word[:_EXAMPLE_LENGTH] for word in table.take(oddity.first_rows)]
            for name, oddity in odd.items()
        },
        norm_min=float(least),
        norm_mean=float(mean),
        norm_sd=math.sqrt(squares / rows),
        norm_max=float(most),
        notes=list(source.notes),
        **source.traits.recorded(),
    )
