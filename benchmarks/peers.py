"""The libraries that fastsim's searches are timed beside. All hold the table in RAM."""

import functools
import time

import faiss
import numpy as np

_BLOCK = 8192


def prepared(vectors, metric):
    """As a flat index needs them: it knows only dot products and distances."""
    if metric == "correlation":
        vectors = vectors - vectors.mean(axis=1, keepdims=True)
    if metric in ("cosine", "correlation"):
        norms = np.linalg.norm(vectors, axis=1, keepdims=True)
        vectors = vectors / np.where(norms > 0, norms, 1)
    return np.ascontiguousarray(vectors, np.float32)


def flat_index(table, metric="cosine"):
    index = (faiss.IndexFlatL2 if metric == "euclidean" else faiss.IndexFlatIP)(table.shape[1])
    index.add(table)
    return index


def faiss_search(index, queries, k):
    """A search on the quicker side of FAISS's switch to BLAS."""

    def search(threshold, some):
        faiss.cvar.distance_compute_blas_threshold = threshold
        return index.search(some, k)

    def quicker(some):
        trials = range(1 if len(queries) > 128 else 3)
        return min([1, 2**30], key=lambda side: min(_seconds(search, side, some) for _ in trials))

    # BLAS gains with the batch, so if it wins on a few queries it wins on all.
    best = quicker(queries[:128])
    best = best if best == 1 or len(queries) <= 128 else quicker(queries[:2000])
    return functools.partial(search, best, queries)


def panorama_search(table):
    """FAISS's index that prunes by levels, on the table's principal axes. Gives search(queries, k).

    It has the quickest of several numbers of levels.
    """
    sample = table[:: max(1, len(table) // 20_000)]
    axes = np.linalg.eigh(sample.T @ sample)[1][:, ::-1].copy()
    turned = table @ axes

    def build(levels):
        index = faiss.IndexFlatIPPanorama(table.shape[1], levels, 512)
        index.add(turned)
        return index

    some = turned[:: len(turned) // 32 + 1]
    index = min(map(build, [4, 8, 16]), key=lambda index: _seconds(index.search, some, 11))
    return lambda queries, k: index.search(queries @ axes, k)


def _seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def numpy_top(table, queries, k):
    """The k highest products for each query. Only those over the k-th so far are looked at."""
    if len(queries) == 1:
        scores = table @ queries[0]
        best = np.argpartition(scores, -k)[-k:]
        return np.sort(scores[best])[None, ::-1]
    best = np.partition(queries @ table[:_BLOCK].T, -k, axis=1)[:, -k:]
    for start in range(_BLOCK, len(table), _BLOCK):
        scores = queries @ table[start : start + _BLOCK].T
        if len(improved := np.flatnonzero(scores.max(axis=1) > best[:, 0])):
            merged = np.hstack([best[improved], scores[improved]])
            best[improved] = np.partition(merged, -k, axis=1)[:, -k:]
    return np.sort(best, axis=1)[:, ::-1]


def numpy_ranks(table, firsts, seconds):
    queries = table[firsts]
    targets = np.vecdot(queries, table[seconds])[:, None]
    counts = np.zeros(len(firsts), np.int64)
    for start in range(0, len(table), 1024):
        counts += (queries @ table[start : start + 1024].T > targets).sum(axis=1, dtype=np.int32)
    return counts  # a word's own row takes the place of the 1 that ranks start from
