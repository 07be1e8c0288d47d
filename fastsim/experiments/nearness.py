"""Exact scores among texts that have been looked up, a block at a time."""

from collections.abc import Iterator

import numpy as np

from fastsim.engine.metrics import score_matrix
from fastsim.kernels.bounds import Singles
from fastsim.kernels.exact import Doubles
from fastsim.stats.base import unit_rows
from fastsim.words.lookup import LookupLike
from fastsim.words.resolved import Resolved
from fastsim.words.resolver import resolve
from fastsim.words.tally import Tally, tally_of
from fastsim.words.texts import Texts
from fastsim.words.unknown import accept
from fastsim_store.errors import InputError
from fastsim_store.store import Store
from fastsim_store.support.resources import require_memory
from fastsim_store.support.threads import slices

TILE_BYTES = 2**21  # what `score_matrix` holds, with room for reading
_BLOCK = 256


def block_size(dim: int, memory: int) -> int:
    """How many vectors each of two sides may hold."""
    require_memory(memory, TILE_BYTES + 32 * dim, "scoring these words")
    return min(_BLOCK, (memory - TILE_BYTES) // (32 * dim))


def vector_blocks(
    found: Resolved, memory: int, metric: str | None = None
) -> Iterator[tuple[slice, Singles]]:
    """Yield the texts' vectors in blocks. One that has no score under `metric` is an error."""
    for part in slices(len(found), block_size(found.store.dim, memory)):
        yield part, found.vectors(part, metric)


def cross_scores(down: Resolved, across: Resolved, metric: str, memory: int) -> Doubles:
    scores = np.empty((len(down), len(across)))
    for lines, vectors in vector_blocks(down, memory, metric):
        for columns, others in vector_blocks(across, memory, metric):
            scores[lines, columns] = score_matrix(vectors, others, metric)
    return scores


def word_set(
    store: Store, texts: Texts, name: str, lookup: LookupLike, unknown: str, memory: int
) -> tuple[Resolved, Tally]:
    """The texts that have a direction, of which there must be some, and what became of all."""
    found = resolve(store, texts, lookup, name=name, memory=memory)
    if not (usable := accept([found], unknown, "cosine")[0]).any():
        raise InputError(f"{name} has no words with a vector in {store.path}")
    return found.at(np.flatnonzero(usable)), tally_of(found, usable)


def mean_vector(found: Resolved, memory: int, unit: bool) -> Doubles:
    total = np.zeros(found.store.dim)
    for _, vectors in vector_blocks(found, memory, "cosine"):
        for vector in unit_rows(vectors.astype(float)) if unit else vectors:
            total += vector
    return total / len(found)
