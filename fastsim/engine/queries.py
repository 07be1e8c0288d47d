"""Where a search's queries come from. Every search takes any source."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastsim.engine.gather import gather
from fastsim.engine.plan import LEAST_BATCH as LEAST_BATCH  # for those who cut queries into slices
from fastsim.engine.rowset import Rows
from fastsim.kernels.exact import Floats
from fastsim_store.store import Store

# For each query, the rows that it must not be given: lists, or a matrix padded with -1.
LeaveOut = Sequence[Sequence[int]] | Rows | None

_LEAST_GROUP = 64
_MOST_GROUPS = 16
_SAMPLED = 8  # one query in so many
_GOLDEN = (5**0.5 - 1) / 2
_ALIKE = 0.999  # cosine


@dataclass(frozen=True)
class QuerySource:
    """A search's queries, read a batch at a time. One that has no score finds nothing."""

    labels: Sequence[Any]  # one for each query
    # Those at a slice or an array of places: finite, float32 or float64, and contiguous.
    vectors: Callable[[Any], Floats]
    leave_out: LeaveOut = None
    built: bool = False  # whether it makes some vectors anew each time, and so is read only once

    @classmethod
    def of_rows(cls, store: Store, rows: Rows, leave_out: LeaveOut = None) -> Self:
        """Take as queries some rows of any store, not only of the one that is searched."""
        return cls(range(len(rows)), lambda some: gather(store.raw.vectors, rows[some]), leave_out)

    @classmethod
    def of_store(cls, store: Store) -> Self:
        """Take as queries all the rows of any store."""
        return cls(range(len(store)), store.vectors.__getitem__)

    @classmethod
    def of_vectors(cls, vectors: Floats, leave_out: LeaveOut = None) -> Self:
        return cls(range(len(vectors)), lambda some: np.array(vectors[some], order="C"), leave_out)

    def __len__(self) -> int:
        return len(self.labels)

    def at(self, places: Rows) -> "QuerySource":
        """These queries' vectors alone, in this order."""
        return QuerySource(range(len(places)), lambda some: self.vectors(places[some]))


def left_out_matrix(leave_out: LeaveOut, part: slice) -> Rows:
    if leave_out is None:
        return np.empty((part.stop - part.start, 0), np.int64)
    lists = leave_out[part]
    if isinstance(lists, np.ndarray):
        return np.array(lists, np.int64, order="C")
    lengths = np.fromiter(map(len, lists), np.int64, len(lists))
    matrix = np.full((len(lists), lengths.max(initial=0)), -1, np.int64)
    matrix[np.arange(matrix.shape[1]) < lengths[:, None]] = list(itertools.chain(*lists))
    return matrix


def left_out_bytes(leave_out: LeaveOut) -> int:
    """The most that one query's share of `left_out_matrix` takes."""
    if isinstance(leave_out, np.ndarray):
        return 8 * int(leave_out.shape[1])
    return 24 * max(map(len, leave_out or []), default=0)


def tight_groups(vectors: Floats) -> list[Rows]:
    """Split a batch of queries into its large, tight clusters and the rest.

    The float path centres on its queries' mean, and its error shrinks with their spread. A cluster
    that is searched alone therefore gets a bound fine enough to order its own members.
    """
    rest = np.ones(len(vectors), bool)
    groups = []
    least = max(_LEAST_GROUP, len(vectors) // _MOST_GROUPS)
    if len(vectors) >= 2 * least:
        with np.errstate(all="ignore"):  # extreme lengths give NaN, which joins no group
            norms = np.sqrt(np.vecdot(vectors, vectors))
            # Most batches have no cluster, which a sample shows. No period lines up with it.
            picked = np.flatnonzero(np.arange(len(vectors)) * _GOLDEN % 1 < 1 / _SAMPLED)
            sample = vectors[picked]
            sample_norms = norms[picked]
            for leader in range(0, len(vectors), -(-len(vectors) // (2 * _MOST_GROUPS)) | 1):
                some = np.vecdot(sample, vectors[leader]) / (sample_norms * norms[leader])
                if rest[leader] and 2 * _SAMPLED * (some > _ALIKE).sum() >= least:
                    cosines = np.vecdot(vectors, vectors[leader]) / (norms * norms[leader])
                    if (alike := rest & (cosines > _ALIKE)).sum() >= least:
                        groups.append(np.flatnonzero(alike))
                        rest &= ~alike
    return [*groups, np.flatnonzero(rest)] if rest.any() else groups
