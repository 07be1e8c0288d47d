"""Tables to measure on, and the race that times fastsim beside its peers."""

import functools
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

import pytest
import threadpoolctl

import fastsim
from benchmarks.released import import_commit
from fastsim.tables import text_table
from fastsim_store.format.codecs import NEWEST
from fastsim_store.support.resources import usable_cores

_results = []


def pytest_addoption(parser):
    parser.addoption("--vectors", action="append", default=[], help="a vectors file; repeatable")
    parser.addoption("--rounds", type=int, default=3, help="alternating runs of each case")
    parser.addoption("--baseline", default="610c9c4", help="the commit to compare with")
    parser.addoption("--stores", type=Path, help="a folder that keeps the stores for the next run")


def pytest_configure(config):
    config.addinivalue_line("markers", "headline: the main figures for searches, in ten minutes")


def pytest_generate_tests(metafunc):
    if "source" in metafunc.fixturenames:
        sources = metafunc.config.getoption("vectors")
        names = [Path(source).stem for source in sources]
        metafunc.parametrize("source", sources, ids=names, scope="session")


def cache_afresh(path):
    """Read a kept store in anew. Over time a system may have broken up its cached pages."""
    with path.open("rb", buffering=0) as file:
        if hasattr(os, "posix_fadvise"):
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        while file.read(2**22):
            pass


@pytest.fixture(scope="session")
def converted(pytestconfig, tmp_path_factory):
    """Gives the store called `name` that a library makes of `table()`. --stores keeps it."""
    kept = pytestconfig.getoption("stores")
    root = kept or tmp_path_factory.mktemp("stores")

    def convert(library, name, table):
        maker = f"codes-{NEWEST}" if library is fastsim else pytestconfig.getoption("baseline")
        path = root / maker / f"{name}.h5"
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            return library.convert(table(), path)
        cache_afresh(path)
        return library.open(path)

    yield convert
    if not kept:
        shutil.rmtree(root, ignore_errors=True)


@pytest.fixture(scope="session")
def store(source, converted):
    """The table under test, named after its source file."""
    with converted(fastsim, Path(source).stem, lambda: source) as opened:
        yield opened


@pytest.fixture(scope="session")
def baseline(pytestconfig):
    """The `fastsim` of an earlier commit."""
    commit = pytestconfig.getoption("baseline")
    try:
        return import_commit(commit, pytestconfig.cache.mkdir(f"fastsim-{commit}"))
    except (OSError, subprocess.CalledProcessError):
        pytest.skip(f"git cannot give commit {commit}")


@pytest.fixture(scope="session")
def baseline_store(baseline, converted):
    """Gives a store's table as that commit writes and opens it."""
    return functools.cache(lambda store: converted(baseline, store.path.stem, store.blocks))


@pytest.fixture
def record(request):
    """Add a line to the closing table."""

    def add(case, figure, target="", detail=""):
        parameters = getattr(getattr(request.node, "callspec", None), "params", {})
        _results.append((Path(parameters.get("source", "")).stem, case, figure, target, detail))

    return add


@pytest.fixture
def race(benchmark, record, request):
    """Time `ours` and each peer in turn, and record the ratio to the fastest peer.

    A peer is a function, or (function, factor) if it does only 1/factor of the work.
    `before` is the same call at the baseline commit, whose ratio is recorded too.
    Returns each one's last answer and median seconds, by name; ours is "fastsim".
    """

    def run(case, ours, peers, target=None, rounds=None, note=None, before=None, pause=0.2):
        rivals = peers | ({"baseline": before} if before else {})
        entrants = {name: p if isinstance(p, tuple) else (p, 1) for name, p in rivals.items()}
        answers, times = {}, {name: [] for name in ["fastsim", *entrants]}

        def clock(name, function, factor=1):
            start = time.perf_counter()
            answers[name] = function()
            times[name].append((time.perf_counter() - start) * factor)

        def run_peers():
            for name, (function, factor) in entrants.items():
                clock(name, function, factor)
                # BLAS and OpenMP threads spin for a while after a call, and would slow the next.
                time.sleep(pause)

        rounds = rounds or request.config.getoption("rounds")
        benchmark.pedantic(lambda: clock("fastsim", ours), setup=run_peers, rounds=rounds)
        seconds = {name: statistics.median(runs) for name, runs in times.items()}
        best = min(peers, key=seconds.get)
        detail = ", ".join(f"{name} {value:.3g} s" for name, value in seconds.items())
        detail += f"; {note(seconds['fastsim'])}" if note else ""
        ratio = seconds[best] / seconds["fastsim"]
        gain = f", {seconds['baseline'] / seconds['fastsim']:.2f}x baseline" if before else ""
        record(case, f"{ratio:.2f}x {best}{gain}", f"{target}x" if target else "", detail)
        return answers, seconds

    return run


def pytest_terminal_summary(terminalreporter):
    if _results:
        from fastsim.engine.machine import kernel_name

        terminalreporter.section("fastsim beside its peers")
        terminalreporter.line(f"fastsim: {kernel_name()} on {usable_cores()} cores")
        # A BLAS that does not know the processor falls back to slow code, which flatters us.
        for pool in threadpoolctl.ThreadpoolController().select(user_api="blas").info():
            terminalreporter.line(
                f"{Path(pool['filepath']).parent.name}: {pool.get('architecture')}"
            )
        terminalreporter.line(
            text_table(["table", "case", "measured", "target", "detail"], _results)
        )
