"""Searches beside threads, forks, Ctrl-C and Numba's cache."""

import _thread
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import threadpoolctl
from numpy.testing import assert_array_equal

import fastsim
from fastsim.engine import blocks
from tests.tables import table, words

QUERIES = words(range(200))


@pytest.fixture(scope="module")
def store(make_store):
    return make_store(table("normal", 20_000, 32))


def test_two_threads_at_once(store, path):
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda k: fastsim.neighbours(store, QUERIES, k), [3, 10, 10, 40]))
    for result in found:
        assert_array_equal(result.rows, found[-1].rows[:, : result.rows.shape[1]])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_a_forked_child_searches_too(store, path):
    expected = fastsim.neighbours(store, QUERIES).words
    child = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(7 * (fastsim.neighbours(store, QUERIES).words == expected))
    )
    child.start()
    child.join(60)
    assert child.exitcode == 7


@pytest.fixture
def interruptible():
    """A shell starts its background jobs with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_stops_the_scan_and_leaves_nothing(store, path, monkeypatch, tmp_path):
    read, gather = [], blocks.gather_ascending

    def interrupting(array, rows, out):
        if array is store.raw.norms or array is store.raw.vectors:
            read.append(len(rows))
            if len(read) == 3:
                _thread.interrupt_main()
        return gather(array, rows, out)

    monkeypatch.setattr(blocks, "gather_ascending", interrupting)
    before = threading.enumerate()
    with pytest.raises(KeyboardInterrupt):
        fastsim.knn_graph(store, tmp_path / "graph.h5", among=19_000, threads=2)
    assert sum(read) < len(store) / 2
    assert set(threading.enumerate()) <= set(before) and not os.listdir(tmp_path)


def test_one_thread_means_one_for_blas_too(store, monkeypatch):
    import numpy as np

    def blas_threads():
        pools = threadpoolctl.ThreadpoolController().select(user_api="blas").info()
        return [pool["num_threads"] for pool in pools if "numpy" in pool["filepath"]]

    seen, matmul, before = set(), np.matmul, blas_threads()

    def watched(*arguments, **keywords):
        seen.add((threading.get_ident(), max(blas_threads(), default=1)))
        return matmul(*arguments, **keywords)

    monkeypatch.setenv("FASTSIM_KERNEL", "blas-float32")
    monkeypatch.setattr(np, "matmul", watched)
    fastsim.neighbours(store, QUERIES, threads=1, among=3000)
    assert seen == {(threading.get_ident(), 1)} and blas_threads() == before


def test_first_runs_at_once_and_without_a_cache(store, tmp_path):
    """A file where each cache folder would go keeps even the superuser from writing there."""
    shutil.copytree(
        Path(fastsim.__file__).parent, tmp_path / "fastsim", ignore=lambda *_: ["__pycache__"]
    )
    for blocked in ["fastsim/kernels/__pycache__", "home"]:
        (tmp_path / blocked).touch()
    homeless = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    shared = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    code = f"import fastsim; print(fastsim.similarity({str(store.path)!r}, ('w1', 'w2'))[0])"

    def run(environment):
        command, environment = [sys.executable, "-c", code], os.environ | environment
        return float(subprocess.check_output(command, cwd=tmp_path, env=environment))

    expected = fastsim.similarity(store, ("w1", "w2"))[0]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, [homeless, shared, shared])) == [expected] * 3
