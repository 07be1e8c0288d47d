"""Checking a store's arrays against their checksums, and naming the rows that fail."""

import bisect
from collections.abc import Iterable

from fastsim_store.errors import StoreError, warn_caller
from fastsim_store.format import checksums
from fastsim_store.format.codecs import FRAME
from fastsim_store.format.reader import StoreFile
from fastsim_store.support.resources import Resources, require_memory

_THREAD_BYTES = 2**21
_SPANS_SHOWN = 8


def check_store(raw: StoreFile, resources: Resources) -> int:
    require_memory(resources.memory, _THREAD_BYTES, "verifying")
    if raw.screen is None:
        warn_caller(f"the codes of {raw.path} are another release's, and were not checked")
    return check_arrays(raw, raw.arrays, resources)


def check_arrays(raw: StoreFile, names: Iterable[str], resources: Resources) -> int:
    threads = min(resources.threads, resources.memory // _THREAD_BYTES)
    arrays = {name: raw.arrays[name] for name in names}
    total = sum(len(array) * array.row_bytes for array in arrays.values())
    with resources.progress_bar("verifying", total, "bytes") as advance:
        faults = checksums.faults(arrays, threads, advance)
    if faults:
        listed = "; ".join(_described(raw, name, chunks) for name, chunks in faults.items())
        raise raw.file.damaged(f"checksums fail for {listed}")
    return sum(map(checksums.chunk_count, arrays.values()))


def _described(raw: StoreFile, name: str, chunks: list[int]) -> str:
    by_row = name.startswith("words/") or len(raw.arrays[name]) == raw.rows
    if not by_row or "index/" in name or "subwords/" in name or name in FRAME.values():
        return f"/{name}"
    size = raw.arrays[name].chunk_rows
    spans: list[list[int]] = []
    for chunk in chunks:
        if spans and spans[-1][1] == chunk * size - 1:
            spans[-1][1] += size
        else:
            spans.append([chunk * size, (chunk + 1) * size - 1])
    shown = [
        f"{_row_at(raw, name, first):,} to {_row_at(raw, name, last):,}"
        for first, last in spans[:_SPANS_SHOWN]
    ]
    more = f" and {len(spans) - len(shown):,} more stretches" if len(spans) > len(shown) else ""
    return f"/{name}, rows {', '.join(shown)}{more}"


def _row_at(raw: StoreFile, name: str, place: int) -> int:
    """The row of the table that a place in one of its arrays belongs to."""
    if name == "words/text":
        offsets = raw.arrays["words/offsets"]
        ends = range(1, raw.rows + 1)
        try:
            place = bisect.bisect(ends, place, key=lambda row: offsets.read(row, row + 1).item())
        except StoreError:  # with the offsets damaged too, it could be any
            place = raw.rows if place else 0
    return min(place, raw.rows - 1)
