"""No entry of the cache can run as another signature, and none that is damaged runs at all."""

import gc
import sys

import numba
import pytest
from numba.core.registry import cpu_target

from fastsim.kernels import cache, jit
from fastsim.kernels.jit import bare_kernel


def doubled(x):
    return x + x


@pytest.fixture
def entries(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    # Two first runs, neither of which has seen the other's work.
    first, second = bare_kernel(doubled), bare_kernel(doubled)
    assert (first(2), second(0.25)) == (4, 0.5)
    return sorted(tmp_path.rglob("*.nbc"))


def hits_of_a_later_run():
    kernel = bare_kernel(doubled)
    assert (kernel(2), kernel(0.25)) == (4, 0.5)
    return sum(kernel.stats.cache_hits.values())


def test_first_runs_share_no_file(entries):
    assert len(entries) == len(list(entries[0].parent.iterdir())) == 2
    assert hits_of_a_later_run() == 2


def test_another_signatures_code_is_a_miss(entries):
    first, second = (entry.read_bytes() for entry in entries)
    entries[0].write_bytes(second)
    entries[1].write_bytes(first)
    assert hits_of_a_later_run() == 0


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:999], lambda data: data[:999] + b"?" + data[1000:]],
)
def test_a_damaged_entry_is_a_miss_and_is_mended(entries, damage):
    entries[0].write_bytes(damage(entries[0].read_bytes()))
    assert [hits_of_a_later_run(), hits_of_a_later_run()] == [1, 2]


def test_a_folder_that_has_become_read_only_still_serves(entries, monkeypatch):
    monkeypatch.setattr(cache, "_is_writable", lambda folder: False)
    assert hits_of_a_later_run() == 2


def test_code_for_debugging_serves_no_ordinary_run(entries, monkeypatch):
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    assert hits_of_a_later_run() == 0


def test_a_terminal_is_told_once_and_only_of_compiling(entries, monkeypatch, capsys):
    def said(terminal):
        jit._announce.cache_clear()
        monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
        hits_of_a_later_run()
        for entry in entries:
            entry.unlink()
        return capsys.readouterr().err.count("compiling")

    assert [said(True), said(True), said(False)] == [0, 1, 0]


def test_the_programs_own_numba_is_as_it_was(entries):
    assert gc.isenabled()
    assert "load_additional_registries" not in vars(cpu_target.target_context)
