"""What the checks on reading cost, beside a commit that had none. Each side has its own store."""

import functools
import itertools
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastsim
from benchmarks.released import CHECKOUT, extract_commit
from benchmarks.test_search import sample


@pytest.fixture
def beside(race, store, baseline, baseline_store):
    """Race `call(library, store)`, which may take `most` times as long as it did."""

    def run(name, call, most, ours=store):
        name += "" if ours is store else ", released store"
        mine = functools.partial(call, fastsim, ours)
        theirs = functools.partial(call, baseline, baseline_store(store))
        assert_array_equal(mine(), theirs())
        race(name, mine, {"baseline": theirs}, target=round(1 / most, 2))

    return run


@pytest.fixture(params=["new store", "released store"])
def written(request, store, baseline_store):
    """A store with row checks, or one that has only the checksums of its chunks."""
    return store if request.param == "new store" else fastsim.open(baseline_store(store).path)


@pytest.mark.parametrize(("count", "k", "times"), [(1, 10, 50), (16, 10, 10), (2000, 10, 1)])
def test_scanned_store(beside, store, count, k, times):
    """Each round asks for other words, so that it rescores rows that no check has met."""
    words = sample(store, min(len(store), 40_000))[1]
    starts = {}

    def call(library, opened):
        places = starts.setdefault(library, itertools.cycle(range(0, len(words) - count, count)))
        asked = [words[start : start + count] for start in itertools.islice(places, times)]
        return [library.neighbours(opened, some, k).scores for some in asked]

    beside(f"scanned store, {count:,} queries", call, 1.03)


def test_opening_and_a_first_batch(beside, store, written):
    words = sample(store, 2000)[1]

    def call(library, opened):
        return library.neighbours(opened.path, words).scores

    beside("opening and 2,000 queries", call, 1.1, written)


def test_one_command(beside, store, written, pytestconfig):
    commit = pytestconfig.getoption("baseline")
    released = extract_commit(commit, pytestconfig.cache.mkdir(f"command-{commit}"))
    word = sample(store, 1)[1][0]

    def call(library, opened):
        root = CHECKOUT if library is fastsim else released
        environment = os.environ | {"PYTHONPATH": f"{root}{os.pathsep}{root / 'store'}"}
        script = "from fastsim.cli.main import main; main()"
        command = [sys.executable, "-c", script, "neighbours", opened.path, "--", word]
        return subprocess.check_output(command, env=environment, cwd=root).split()

    beside("one fastsim neighbours command", call, 1.2, written)


@pytest.mark.parametrize("order", ["distinct words", "Zipf's law"])
@pytest.mark.parametrize("kind", ["Store", "KeyedVectors"])
def test_loop_over_words(beside, store, written, kind, order):
    """Each round opens the store anew, and so pays for every check."""
    words = sample(store, 50_000)[1]
    if order == "Zipf's law":
        rows = len(store) ** np.random.default_rng(0).random(200_000)
        words = store.raw.words_at(rows.astype(int) - 1)

    def call(library, opened):
        table = getattr(library, kind)(opened.path)
        for word in words:
            vector = table[word]
        return vector

    beside(f"{kind}[word], {len(words):,} by {order}", call, 1.1, written)


def test_conversion(beside, record, store, tmp_path):
    """From an array, where no parsing hides the cost of writing."""
    vectors = store.vectors[:]
    words = list(store)
    sizes = {}

    def call(library, opened):
        with library.convert(vectors, tmp_path / "target.h5", words=words) as made:
            sizes[library is fastsim] = made.path.stat().st_size
        made.path.unlink()
        return made.raw.identity

    beside("convert an array", call, 1.05)
    record("size of a store", f"{sizes[True] / sizes[False]:.4f} of the baseline's", "1.01 at most")
