"""The scores of given pairs of words, with no search."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from fastsim.engine.gather import gather
from fastsim.engine.metrics import check_metric, metric_number, moments_of, turned
from fastsim.engine.rowset import Rows
from fastsim.kernels.bounds import Singles
from fastsim.kernels.exact import Doubles, fill_sort_keys
from fastsim.kernels.thresholds import SLOT_BITS, SLOT_MASK, split_pairs
from fastsim.models import is_model
from fastsim.search.inputs import ask_groups
from fastsim.words.encode import StoreOrModel, using_for
from fastsim.words.lookup import LookupLike, as_lookup
from fastsim.words.resolved import Resolved
from fastsim.words.texts import Groups, group_list
from fastsim_store.format.rows import RowArray
from fastsim_store.support.arguments import checked
from fastsim_store.support.resources import Memory, Resources, require_memory
from fastsim_store.support.threads import map_in_order, slices

_LEAST_PAIRS = 2**10
_FEW_PAIRS = 2**6  # which are read sooner than their repeats are found
_CHECKS_PER_PAIR = 2**9  # that are read in a run in the time of its own two
_AT_ONCE = 2**13
# Beside the vectors.
_STORED_PAIR_BYTES = 120
_ROW_BYTES = 24
_THREAD_BYTES = 2**20

_BLOCK = 256
_THREAD_FIXED = 2**21  # a tile of scores with its places, and a stack

_PAIR_BYTES = 160  # its texts, rows and score, and what looking them up has left on the heap


def resolved_scores(
    first: Resolved,
    first_places: Rows,
    second: Resolved,
    second_places: Rows,
    metric: str,
    given: Resources,
) -> Doubles:
    """Score pairs of texts, given by their places in two look-ups in one store.

    A pair with an unknown text, or with no score under the metric, gets NaN.
    """
    store = first.store
    require_memory(given.memory, _THREAD_FIXED + 16 * store.dim, "scoring these words")
    spare = max(given.memory - _PAIR_BYTES * len(first_places), given.memory // 4)
    scores = np.full(len(first_places), np.nan)
    waiting = np.minimum(first.ids[first_places], second.ids[second_places]) >= 0
    if len(waiting) >= _LEAST_PAIRS:
        ids = np.stack([first.ids[first_places], second.ids[second_places]], axis=1)
        stored = waiting & (ids[:, 0] < len(store)) & (ids[:, 1] < len(store))
        rows = ids if stored.all() else ids[stored]
        left = given._replace(memory=spare)
        scores[stored] = _stored_scores(store.raw.vectors, rows, metric, left)
        waiting &= ~stored
    # The rest are few, or have a text whose vector must be built.
    places = np.flatnonzero(waiting)
    if len(places) * _CHECKS_PER_PAIR >= len(store):
        store.raw.expect_scattered_reads(given.memory)
    number = metric_number(metric)
    room = min(spare, given.memory - _THREAD_FIXED) - store.raw.stored_vectors.held_bytes
    size = max(1, room // (16 * store.dim + 2 * _PAIR_BYTES))
    with given.progress_bar("Scoring", len(places), "pairs") as advance:
        for part in slices(len(places), size):
            some = places[part]
            a, in_a = _distinct_vectors(first, first_places[some])
            b, in_b = _distinct_vectors(second, second_places[some])
            keys = np.empty(len(some))
            fill_sort_keys(a, in_a, b, moments_of(b, number), in_b, number, keys)
            scores[some] = turned(keys, number)
            advance(len(some))
            del a, b
    return scores


def _distinct_vectors(found: Resolved, places: Rows) -> tuple[Singles, Rows]:
    """The vectors at some places, and each place's line. Sheets repeat their words."""
    if len(places) < _FEW_PAIRS:
        return found.vectors(places).copy(), np.arange(len(places))
    _, firsts, lines = np.unique(found.ids[places], return_index=True, return_inverse=True)
    return np.require(found.vectors(places[firsts]), None, ["C", "W"]), lines


def _stored_scores(vectors: RowArray, pairs: Rows, metric: str, given: Resources) -> Doubles:
    """Score pairs of rows, reading the vectors in file order. A pair with no score gets NaN."""
    number = metric_number(metric)
    scores = np.full(len(pairs), np.nan)
    threads = max(1, min(given.threads, given.memory // 16 // _THREAD_BYTES))
    most_rows = given.memory * 3 // 4 // (vectors.row_bytes + _ROW_BYTES)
    with given.progress_bar("Scoring", len(pairs), "pairs") as advance:
        for part in slices(len(pairs), max(1, given.memory // 8 // _STORED_PAIR_BYTES)):
            # Pairs that share their first word are then scored together.
            order = part.start + (_sorted(pairs[part, 0]) & SLOT_MASK)
            for places, rows, lines in _fitting(pairs, order, max(2, most_rows)):
                scores[places] = turned(_sort_keys(vectors, rows, lines, number, threads), number)
                advance(len(places))
    return scores


def _sorted(rows: Rows) -> Rows:
    """Sort rows, each packed with its place as a hit is.

    NumPy sorts several times as fast as it argsorts.
    """
    packed: Rows = rows << SLOT_BITS | np.arange(len(rows))
    packed.sort()
    return packed


def _fitting(pairs: Rows, places: Rows, most_rows: int) -> Iterator[tuple[Rows, Rows, Rows]]:
    """Yield batches of pairs, each with its distinct rows, and both sides' places among those."""
    packed = _sorted(pairs.take(places, axis=0).T.ravel())
    rows, among_rows, lines = (np.empty_like(packed) for _ in range(3))
    rows = rows[: split_pairs(packed, rows, among_rows)[1]].copy()
    lines[packed & SLOT_MASK] = among_rows
    del packed, among_rows
    if len(rows) <= most_rows:
        yield places, rows, lines.reshape(2, -1)
        return
    size = max(most_rows // 2, len(places) * most_rows // len(rows) // 2)
    del rows, lines
    for part in slices(len(places), size):
        yield from _fitting(pairs, places[part], most_rows)


def _sort_keys(vectors: RowArray, rows: Rows, lines: Rows, metric: int, threads: int) -> Doubles:
    held = np.empty((len(rows), vectors.shape[1]), np.float32)
    moments = np.empty((len(rows), 2))
    keys = np.empty(lines.shape[1])

    def read(part: slice) -> None:
        # A little at a time, so that the vectors are still in cache when they are measured.
        for some in slices(part.stop - part.start, _AT_ONCE // 8):
            at = slice(part.start + some.start, part.start + some.stop)
            moments[at] = moments_of(gather(vectors, rows[at], held[at]), metric)

    def score(part: slice) -> None:
        fill_sort_keys(held, lines[0, part], held, moments, lines[1, part], metric, keys[part])

    for job, count in [(read, len(rows)), (score, len(keys))]:
        map_in_order(job, slices(count, _AT_ONCE), min(threads, 1 + count // _AT_ONCE))
    return keys


def in_blocks(job: Callable[[slice, int], None], count: int, dim: int, given: Resources) -> None:
    """Run `job` on slices of `count` items, on threads, within the budget.

    `job` is also told how many vectors it may hold for each side.
    """
    require_memory(given.memory, _THREAD_FIXED + 16 * dim, "scoring these words")
    size = min(_BLOCK, (given.memory - _THREAD_FIXED) // (16 * dim))
    most = min(given.memory // (_THREAD_FIXED + size * 16 * dim), 1 + count // size)

    def work(part: slice) -> int:
        job(part, size)
        return int(part.stop - part.start)

    with given.progress_bar("Scoring", count, "words") as advance:
        map_in_order(work, slices(count, size), min(given.threads, most), advance)


@checked
def similarity(
    store: StoreOrModel,
    pairs: Groups,
    *,
    metric: str = "cosine",
    lookup: LookupLike = "exact",
    unknown: str = "error",
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Doubles:
    """Score each pair of words.

    Parameters
    ----------
    store : Store, path or Model
        The vectors, or a sentence model that encodes each text.
    pairs : list of (str, str)
        Or one pair, a table of two columns, a dict from a word to its partners, or a file.
    metric : {"cosine", "correlation", "dot", "euclidean"}
        How nearness is measured. A Euclidean score is a distance, so lower is nearer.
    lookup : {"exact", "flexible"} or Lookup
        Take each text as a key, or also respell it and compose phrases, as `match` shows.
    unknown : {"error", "skip"}
        "skip" warns once, and gives NaN to a pair with a text that has no vector or no score.
    memory : int or str, optional
        The memory budget, in bytes or as text such as "64MB".
    threads : int, optional
        By default, all the cores that the process may use.
    progress : bool, optional
        By default, a bar appears for long work on a terminal or in a notebook.

    Returns
    -------
    ndarray of float64
        A score for each pair. Any keys that stood in are named in a warning.

    Examples
    --------
    >>> fastsim.similarity("minilm.h5", [("king", "queen"), ("paris", "france")]).round(3)
    array([0.627, 0.509])
    """
    metric = check_metric(metric)
    resources = Resources.of(memory, threads, progress)
    listed = []
    if is_model(store):
        pairs = listed = group_list(pairs, 2, "pairs")
        lookup = "flexible" if as_lookup(lookup) is None else lookup  # a text may be too long a key
    with using_for(store, itertools.chain.from_iterable(listed), resources) as opened:
        found, members, usable = ask_groups(
            opened, pairs, 2, metric, lookup, unknown, resources.memory
        )
        scores = resolved_scores(found, members[:, 0], found, members[:, 1], metric, resources)
        if (unscored := usable & np.isnan(scores)).any():
            found.vectors(members[unscored.argmax()], metric)  # raises, naming the flat vector
    return scores
