"""Two lists for each query from one product: with the candidates' penalties, and without.

A query's twin has the slot that lies a batch's width after its own.
"""

from collections.abc import Iterator

import numpy as np

from fastsim.engine.blocks import NO_PENALTIES, Loaded
from fastsim.engine.reductions import Found, TopK
from fastsim.engine.scan import Scan
from fastsim.engine.vector_batch import VectorBatch
from fastsim.kernels.bounds import Singles
from fastsim.kernels.exact import Doubles, Floats, Integers
from fastsim.kernels.thresholds import Hits, Thresholds
from fastsim_store.format.reader import StoreFile


class _WithTwins(VectorBatch):
    def __init__(self, raw: StoreFile, vectors: Floats, metric: int) -> None:
        super().__init__(raw, vectors, metric)
        self.slots = range(2 * self.width)
        self.answerable = np.tile(self.answerable, 2)

    def sort_keys(self, vectors: Singles, places: Integers, queries: Integers) -> Doubles:
        return super().sort_keys(vectors, places, queries % self.width)


class _TwinsAlone(VectorBatch):
    def __init__(self, raw: StoreFile, vectors: Floats, metric: int) -> None:
        super().__init__(raw, vectors, metric)
        self.penalised = 0

    def screen(
        self, loaded: Loaded, row_slot: int, thresholds: Thresholds, hits: Hits
    ) -> Iterator[None]:
        plain = loaded._replace(stats=loaded.stats._replace(penalties=NO_PENALTIES))
        return super().screen(plain, row_slot, thresholds, hits)


def top_k_of_twins(
    scan: Scan, vectors: Floats, metric: int, leave_out: Integers, k: int
) -> list[Found]:
    """Find each query's best `k` rows with the penalties, and then without.

    The metric must have no shift of its own, which rules out the Euclidean.
    """
    raw = scan.raw
    batch = _WithTwins(scan.raw, vectors, metric)
    best = TopK(k, metric, np.tile(leave_out, (2, 1)), raw)
    best.close(np.flatnonzero(~batch.answerable))
    best.seed(scan, batch)
    scan.run(batch, best)
    own = batch.slots[: batch.width]
    twins = batch.slots[batch.width :]
    del batch  # a second search would make another
    return [
        best.finish(scan, own, lambda some: VectorBatch(raw, vectors[some], metric)),
        best.finish(scan, twins, lambda some: _TwinsAlone(raw, vectors[some], metric)),
    ]
