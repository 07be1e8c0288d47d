"""The searches that levels speed up, each beside the baseline commit in many alternating rounds.

Each has its own store, and both must give the same bits.
"""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastsim
from benchmarks.test_search import sample

pytestmark = pytest.mark.headline

QUERIES = 2000


def found(result):
    return result.rows, result.scores


@pytest.fixture
def gain(race, store, baseline, baseline_store, pytestconfig):
    """Race `call(library, store)`. A table with no target of its own must merely lose nothing."""

    def run(case, call, rounds, warm=None, **targets):
        entrants = (fastsim, store), (baseline, baseline_store(store))
        for entrant in entrants:
            (warm or call)(*entrant)
        ours, theirs = (lambda entrant=entrant: call(*entrant) for entrant in entrants)
        rounds = max(1, rounds * pytestconfig.getoption("rounds") // 3)
        target = targets.get(store.path.stem, 1)
        answers, _ = race(case, ours, {"baseline": theirs}, target, rounds, pause=0)
        assert_array_equal(answers["fastsim"], answers["baseline"])

    return run


@pytest.mark.parametrize(("k", "target"), [(10, 1.35), (100, 1)])
def test_batch(gain, store, k, target):
    words = sample(store, QUERIES)[1]

    def call(library, opened):
        return found(library.neighbours(opened, words, k))

    gain(
        f"{QUERIES:,} queries, k={k}", call, 15 if k == 10 else 7, explosion=target, glosses=target
    )


def test_within(gain, store):
    words = sample(store, QUERIES)[1]

    def call(library, opened):
        return library.within(opened, words, 0.9)[["row", "score"]].to_numpy()

    gain(f"within 0.9, {QUERIES:,} queries", call, 15, explosion=2.5, glosses=2.5)


def test_one_query(gain, store):
    words = sample(store, 30)[1]

    def call(library, opened):
        return [found(library.neighbours(opened, word)) for word in words]

    gain("one query (30 words in turn)", call, 31, explosion=1.15)


def test_graph(gain, store, tmp_path):
    if len(store) > 200_000:
        pytest.skip("a whole graph of this table takes minutes")

    def call(library, opened, **options):
        target = tmp_path / f"{library.__name__}.h5"
        return found(library.knn_graph(opened, target, overwrite=True, **options))

    gain("graph, k=10", call, 5, lambda *entrant: call(*entrant, among=64), glosses=1.4)


@pytest.mark.skipif(sys.platform != "linux", reason="bytes read are counted in /proc")
@pytest.mark.parametrize("memory", ["16MB", "32MB"])
def test_passes_on_a_small_budget(record, store, memory):
    def read_so_far():
        return int(re.search(r"rchar: (\d+)", Path("/proc/self/io").read_text())[1])

    if len(store) > 200_000:
        pytest.skip("a smaller table shows as much")
    words = sample(store, 10_000)[1]
    expected = fastsim.neighbours(store, words)
    fastsim.neighbours(store, words[:100])  # loads the kernels that a lean batch uses
    before = read_so_far()
    lean = fastsim.neighbours(store.path, words, memory=memory)
    passes = (read_so_far() - before) / store.path.stat().st_size
    record(f"10,000 queries, {memory}", f"reads the file {passes:.2f} times", "2")
    assert np.array_equal(found(lean), found(expected))
