import os
import tempfile

import numpy as np
import pytest

from fastsim.compare import join
from tests.compare.naive import Table


@pytest.fixture(scope="session")
def make_table(make_store):
    def make(vectors, words=None):
        store = make_store(vectors, words)
        return Table(store, list(store.words), np.asarray(vectors, np.float32))

    return make


@pytest.fixture(scope="session")
def pair(make_table):
    """Two related tables that differ in words, order and dimensions, with ties and a repeat."""
    random = np.random.default_rng(4)
    common = random.normal(size=(330, 12))
    common[40:50] = common[30:40]
    rows = random.permutation(np.arange(20, 330))
    other = common @ random.normal(size=(12, 7)) + random.normal(size=(330, 7)).round()
    other[60:70] = other[70:80]
    words = [f"w{row}" for row in range(330)]
    with pytest.warns(UserWarning, match="repeat"):
        a = make_table(np.vstack([common[:300], common[25] * 1.01]), [*words[:300], "w33"])
    return a, make_table(other[rows], [words[row] for row in rows])


@pytest.fixture(scope="session")
def fixture_f(make_store):
    """The example of Kornblith et al.'s notebook, with words whose sorted order is that of rows."""
    random = np.random.RandomState(1337)
    x = random.randn(100, 10)
    words = [f"w{row:03}" for row in range(100)]
    return make_store(x, words), make_store(random.randn(100, 10) + x, words)


@pytest.fixture
def scratch_files(monkeypatch):
    """The temporary files opened, and their folders. Those from number `full` on have no room."""

    class Files(list):
        full, folders = float("inf"), set()

    files, real = Files(), tempfile.TemporaryFile

    def opened(**options):
        files.folders.add(options["dir"])
        if len(files) < files.full:
            files.append(real(**options))
        elif os.path.exists("/dev/full"):
            files.append(open("/dev/full", "r+b", buffering=0))  # noqa: SIM115
        else:
            pytest.skip("a full disk is played by /dev/full")
        return files[-1]

    monkeypatch.setattr(tempfile, "TemporaryFile", opened)
    return files


@pytest.fixture
def on_disk(monkeypatch, pair):
    """Treat every store as too large for tables in memory."""
    monkeypatch.setattr(join, "SHARE", 2**60)
    for table in pair:
        monkeypatch.setattr(table.store.raw, "kept", {})


@pytest.fixture(params=["in memory", "on disk"])
def anywhere(request):
    if request.param == "on disk":
        request.getfixturevalue("on_disk")
