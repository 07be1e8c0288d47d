"""A tiny call of each kind, which between them use every kernel with every type of argument."""

import itertools
import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import fastsim
from fastsim.engine.machine import FLOAT_PATH
from fastsim.engine.metrics import score_matrix, score_pairs
from fastsim_store.support.resources import progress_bar

_ROWS = 3000
_DIM = 256
_BATCHES = (1, 4, 16, 200)  # queries: the screen for each size may be another


def warm_up(progress: bool | None) -> None:
    generator = np.random.default_rng(0)
    table = generator.standard_normal((_ROWS, _DIM), np.float32)
    words = [f"w{row}" for row in range(_ROWS)]
    # Real tables have a few strong directions, and get other codes than random ones do.
    tables = {"random": table, "skewed": table / np.arange(1, _DIM + 1, dtype=np.float32)}
    tables["narrow"] = table.astype(np.float16)
    cases = [("random", ""), ("skewed", ""), ("narrow", ""), ("random", FLOAT_PATH)]
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        progress_bar(progress, "Compiling", None, "calls") as advance,
    ):
        for name, kernel in cases:
            path = Path(folder, f"{name}{kernel}.h5")
            with (
                mock.patch.dict(os.environ, FASTSIM_KERNEL=kernel, FASTSIM_MEMORY="256MB"),
                fastsim.convert(tables[name], path, words=words, progress=False) as store,
            ):
                for call in _calls(store, words):
                    call(progress=False)
                    advance(1)
        for first, second in itertools.product(("f4", "f8"), repeat=2):
            for score in (score_matrix, score_pairs):
                score(table[:2].astype(first), table[:2].astype(second), "cosine")


def _calls(store: "fastsim.Store", words: list[str]) -> Iterator[Callable[..., Any]]:
    for count in _BATCHES:
        some = words[:count]
        pairs = list(zip(some, words[-count:], strict=True))
        yield partial(fastsim.neighbours, store, some)
        yield partial(fastsim.neighbours, store, some, among=words[::3])
        yield partial(fastsim.within, store, some, 0.9)
        yield partial(fastsim.rank, store, pairs)
        yield partial(fastsim.similarity, store, pairs)
    model = fastsim.KeyedVectors(store)
    for count in (10, _ROWS // 2):  # its queries are float64
        yield lambda progress, count=count: model.most_similar(words[:2], topn=count)
    questions = list(itertools.permutations(words[:5], 3))
    for rule in ("3cosadd", "3cosmul"):
        yield partial(fastsim.analogy, store, questions[:1], rule=rule)
        yield partial(fastsim.analogy, store, questions, rule=rule)
    yield partial(fastsim.neighbours, store, words[:4], correction="csls", among=500)
    yield partial(fastsim.rank_correlation, store, store, words[:2])
    yield partial(fastsim.similarity, store, list(itertools.pairwise(words)))
    yield partial(fastsim.knn_graph, store, store.path.with_suffix(".graph"))
