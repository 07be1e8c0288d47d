"""Dividing a memory budget between queries and threads, before any of it is used."""

import math
from dataclasses import dataclass

from fastsim.kernels.screen import ROOM_NEEDED
from fastsim.kernels.tiles import ROW_MULTIPLE
from fastsim_store.support.resources import Resources, require_memory

HIT_BYTES = 16
# Any plan has room for this many queries. A caller that asks for no fewer at a time needs the same
# least budget however large its slices grow.
LEAST_BATCH = 4
PAIRS_AT_ONCE = 2**14  # rescored in one call
_MIB = 2**20
_PLANNED_SHARE = 0.8  # the rest is for the allocator's slack
_FIXED = 2 * _MIB  # encoding a few queries, and looking words up
# A stack, BLAS's packing buffers, and the temporaries of rescoring.
_THREAD_FIXED = 3 * _MIB // 2
_LARGEST_BUFFER = 4 * _MIB
_LEAN_BUFFER = 2**15
_MOST_WORDS = 1024  # so that their scores for a strip of rows stay in cache
_LEAST_HITS = ROOM_NEEDED + 6144


@dataclass(frozen=True)
class Plan:
    threads: int
    batch: int  # queries screened together
    window: int  # queries whose results are gathered together; at least a batch
    words: int  # distinct words in a batch of analogy questions
    coded_rows: int  # in a block of codes
    vector_rows: int  # in a block of vectors
    products: int  # in a tile from BLAS
    hits: int  # that a thread can hold
    lean: bool  # whether it is for lean batches, which read no rows but those that they need


def vector_bytes(dim: int) -> int:
    """A query as given, as codes, packed, and centred for the float path; and its stats."""
    return 11 * dim + 400


def lean_bytes(dim: int, levels: int, k: int) -> int:
    """A query as packed codes, with its lines and thresholds. Its heaps lie in the result."""
    return dim + dim // 64 + 14 * levels + 8 * k + 100


def most_threads(memory: int) -> int:
    """No plan within this budget has more."""
    # It is the same for all small budgets, or the least that a refusal names could grow with them.
    return max(16, memory // 2 // _THREAD_FIXED)


def make_plan(
    resources: Resources,
    dim: int,
    queries: int,
    query_bytes: int,
    *,
    word_bytes: int = 0,
    largest_batch: int = 4096,
    waiting_bytes: int = 0,
    waiting_hits: int = 0,
    held: int = 0,
    rotation: int = 0,
    lean_hits: int = 0,
    ample_hits: int = 0,
) -> Plan:
    """Plan a scan, or refuse the budget.

    A query in the batch takes `query_bytes`. One that waits in the window takes `waiting_bytes`
    and room for `waiting_hits`; if these are not given, the window is the batch. Analogy
    questions share their words, each of which takes `word_bytes`. `held` bytes are in use already,
    and the store's `rotation` takes more. A lean batch, whose queries need room for `lean_hits`
    each, gets all that the threads can spare. If `ample_hits` are given, no query gets more.
    """
    budget = resources.memory
    coded_row = (3 if word_bytes else 2) * dim + 240  # analogies also pack a block
    vector_row = 8 * dim + 80
    thread_query_bytes = 170  # its factors or tops, and four rows of a tile from BLAS
    fixed = _FIXED + rotation + 3 * word_bytes
    fewest = max(1, min(LEAST_BATCH, queries))
    least_thread = _THREAD_FIXED + ROW_MULTIPLE * (coded_row + vector_row) + _LEAST_HITS * HIT_BYTES
    least = fixed + 2 * max(
        least_thread, fewest * (query_bytes + waiting_bytes + thread_query_bytes)
    )
    require_memory(budget, math.ceil(least / _PLANNED_SHARE) + 1, "this search")

    planned = max(least, int(budget * _PLANNED_SHARE) - held)
    words = min(_MOST_WORDS, 3 + (planned - least) * 2 // 5 // word_bytes) if word_bytes else 0
    free = planned - _FIXED - rotation - words * word_bytes
    count = max(1, min(resources.threads, free // 2 // least_thread))
    query_bytes += count * (8 if lean_hits else thread_query_bytes) + waiting_bytes
    most = min(largest_batch, free // 2 // query_bytes)
    if lean_hits:
        spare = free - count * (least_thread + 4 * _LEAN_BUFFER)
        most = min(2 * largest_batch, spare // (query_bytes + lean_hits * HIT_BYTES))
    batch = max(fewest, most)
    batch = -(-queries // -(-queries // batch)) if queries else 1  # near-equal batches
    free -= batch * query_bytes + count * least_thread

    buffer = max(0, min(_LARGEST_BUFFER, (free - batch * lean_hits * HIT_BYTES) // count // 8))
    if lean_hits:
        # With no float path, and planes joined a strip at a time, a row needs less.
        buffer = max(buffer, _LEAN_BUFFER)
        coded_row = dim + 80
        vector_row = 2 * dim
    free -= count * 4 * buffer
    window = batch
    if waiting_bytes:
        room = max(0, free) // (waiting_bytes + waiting_hits * HIT_BYTES)
        window = min(max(queries, 1), batch + room)
        free -= (window - batch) * waiting_bytes
    hits = max(0, free) // count // HIT_BYTES

    def rows(row_bytes: int, size: int) -> int:
        return (1 + size // row_bytes // ROW_MULTIPLE) * ROW_MULTIPLE

    return Plan(
        threads=count,
        batch=batch,
        window=window,
        words=words,
        coded_rows=rows(coded_row, 2 * buffer),
        vector_rows=rows(vector_row, buffer),
        products=buffer // 4 + 4 * ((2 * words or batch) + ROW_MULTIPLE),
        hits=_LEAST_HITS + (min(hits, batch * ample_hits) if ample_hits else hits),
        lean=lean_hits > 0,
    )
