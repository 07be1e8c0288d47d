"""Free association: overlap with the association space, and the rank of the first associate.

The space is that of Steyvers, Shiffrin and Nelson (2004), rebuilt from the norms.
"""

import dataclasses
import hashlib
import math
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastsim.datasets.task import Mask, Task
from fastsim.engine.rowset import Rows
from fastsim.engine.threads import serial_blas
from fastsim.evaluation.protocol import Protocol
from fastsim.evaluation.tasks.outcome import MEDIAN_RANK, OVERLAP, Outcome
from fastsim.evaluation.tasks.words import usable_rows
from fastsim.search.neighbours import neighbours
from fastsim.search.rank import rank
from fastsim.stats.base import Values
from fastsim_store.cache import open_cached
from fastsim_store.convert import convert
from fastsim_store.errors import FastsimWarning
from fastsim_store.store import Store
from fastsim_store.support.paths import cache_folder
from fastsim_store.support.resources import Resources

_TOP = 50

_DIMENSIONS = 400
_RECIPE = b"U*sigma of S + S@S, diagonals kept, 400"
_BUILD_MEMORY = "32MB"


class Association:
    """Scores stores on the norms. Every ranking is among the cues that the store knows."""

    def __init__(self, task: Task, space: Store, protocol: Protocol, resources: Resources) -> None:
        self._space = space
        self._protocol = protocol
        self._resources = resources
        norms = task.items
        self._cues = pd.Index(norms["cue"].unique())
        strongest = norms[norms["strength"] == norms.groupby("cue")["strength"].transform("max")]
        self._links = np.column_stack(
            [self._cues.get_indexer(strongest[column]) for column in ("cue", "response")]
        )
        firsts = strongest.groupby("cue", sort=False)["response"].agg(" / ".join)
        items = pd.DataFrame({"cue": self._cues, "response": firsts[self._cues].to_numpy()})
        self._task = dataclasses.replace(task, items=items)
        self._rank_task = dataclasses.replace(self._task, name=f"{task.name}/first-associate")
        self._gold: dict[bytes, Any] = {}

    def rows(self, store: Store, metric: str) -> Rows:
        return usable_rows(store, self._cues.tolist(), self._protocol, metric)

    def score(self, name: str, store: Store, metric: str, common: Mask) -> list[Outcome]:
        """Score a store's overlap and first associates. `common` marks the cues that all know."""
        rows = self.rows(store, metric)
        own = self._measure(store, rows, metric)
        same = np.array_equal(rows >= 0, common)
        shared = own if same else self._measure(store, np.where(common, rows, -1), metric)
        others = int((rows >= 0).sum()) - 1
        if self._protocol.unknown == "wrong" and others > 0:
            for overlaps, ranks in (own, shared):
                overlaps[np.isnan(overlaps)] = 0
                ranks[np.isnan(ranks)] = len(rows)
        chances = (min(1, _TOP / others), (others + 1) / 2) if others > 0 else (math.nan, math.nan)
        kinds = zip((self._task, self._rank_task), (OVERLAP, MEDIAN_RANK), strict=True)
        return [
            Outcome(name, task, metric, "", statistic, own[n], chances[n], {}, shared[n])
            for n, (task, statistic) in enumerate(kinds)
        ]

    def _measure(self, store: Store, rows: Rows, metric: str) -> tuple[Values, Values]:
        overlaps, ranks = np.full((2, len(rows)), np.nan)
        known = rows >= 0
        if known.sum() < 2:
            return overlaps, ranks
        words = store.raw.words_at(rows[known])
        options = {"metric": metric, "among": words, **self._resources.keywords()}

        found = neighbours(store, words, _TOP, **options).rows
        gold = rows[self._gold_neighbours(known)]
        both = np.sort(np.hstack([found, gold]), axis=1)
        overlaps[known] = (both[:, 1:] == both[:, :-1]).sum(axis=1) / gold.shape[1]

        cues, responses = self._links.T
        usable = (responses >= 0) & (cues != responses) & known[cues] & known[responses]
        if usable.any():
            spelled = (store.raw.words_at(rows[side[usable]]) for side in (cues, responses))
            places = rank(store, list(zip(*spelled, strict=True)), **options)
            np.fmin.at(ranks, cues[usable], places)  # tied responses count by the best of them
        return overlaps, ranks

    def _gold_neighbours(self, known: Mask) -> Any:
        if (key := known.tobytes()) not in self._gold:
            cues = self._cues[known].tolist()
            found = neighbours(self._space, cues, _TOP, among=cues, **self._resources.keywords())
            self._gold[key] = found.rows.astype(np.int32)
        return self._gold[key]


@contextmanager
def association_space(norms: pd.DataFrame) -> Iterator[Store]:
    """Open a store of the cues' vectors, built on first use and then kept in the cache."""
    digest = hashlib.sha256(_RECIPE)
    digest.update(pd.util.hash_pandas_object(norms, index=False).to_numpy().tobytes())
    path = cache_folder() / f"association-{digest.hexdigest()[:16]}.h5"
    if (cached := open_cached(path, Resources.of(progress=False))) is not None:
        with cached:
            yield cached
        return
    cues, vectors = _build_space(norms)
    with tempfile.TemporaryDirectory() as spare:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            built = convert(vectors, path, words=cues, overwrite=True, memory=_BUILD_MEMORY)
        except OSError as error:
            message = f"cannot cache the association space; set FASTSIM_CACHE ({error})"
            warnings.warn(message, FastsimWarning, stacklevel=2)
            built = convert(vectors, Path(spare, path.name), words=cues, memory=_BUILD_MEMORY)
        del vectors
        with built:
            yield built


def _build_space(
    norms: pd.DataFrame, dimensions: int = _DIMENSIONS
) -> tuple[list[str], NDArray[np.float32]]:
    """The cues, and UΣ of the matrix of one- and two-step links between them."""
    from scipy import sparse
    from scipy.sparse.linalg import LinearOperator, eigsh

    cues = pd.Index(norms["cue"].unique())
    sources = cues.get_indexer(norms["cue"])
    targets = cues.get_indexer(norms["response"])
    normed = targets >= 0
    shape = (len(cues), len(cues))
    strengths = norms["strength"].to_numpy()[normed]
    forward = sparse.csr_array((strengths, (sources[normed], targets[normed])), shape=shape)
    links = forward + forward.T
    # The matrix is symmetric, so its singular vectors are eigenvectors. Applying it as two sparse
    # products takes a thirtieth of the entries that forming it would.
    paths = LinearOperator(shape, lambda v: links @ (v + links @ v), dtype=np.float64)
    start = np.random.default_rng(0).standard_normal(len(cues))
    with serial_blas():
        values, vectors = eigsh(paths, min(dimensions, len(cues) - 1), v0=start, tol=1e-8)
    order = np.argsort(-np.abs(values))
    vectors *= np.abs(values)
    return list(cues), vectors.astype(np.float32)[:, order]
