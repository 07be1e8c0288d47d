"""The first search after installing: a whole process with nothing compiled."""

import os
import subprocess
import sys
import tempfile

import pytest

from benchmarks.released import CHECKOUT, extract_commit

SEARCH = """
import pathlib, sys, fastsim
found = fastsim.neighbours(sys.argv[1], sys.stdin.buffer.read().decode().split("\\n"))
peak = pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
print(int(peak) / 1024, found.rows.sum())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")
@pytest.mark.parametrize("count", [1, 2000])
def test_first_search(store, baseline_store, race, record, pytestconfig, count):
    commit = pytestconfig.getoption("baseline")
    earlier = extract_commit(commit, pytestconfig.cache.mkdir(f"tree-{commit}"))
    words = "\n".join(store.words[1 :: len(store) // count][:count]).encode()

    def first_search(tree, path):
        def run():
            with tempfile.TemporaryDirectory() as empty:
                paths = {"PYTHONPATH": f"{tree}:{tree}/store", "NUMBA_CACHE_DIR": empty}
                command = [sys.executable, "-c", SEARCH, path]
                out = subprocess.check_output(
                    command, input=words, cwd=tree, env=os.environ | paths
                )
            return [float(number) for number in out.split()]

        return run

    case = f"first search, {count:,} queries"
    peers = {"baseline": first_search(earlier, baseline_store(store).path)}
    answers, _ = race(case, first_search(CHECKOUT, store.path), peers, target=1.5)
    (peak, rows), (earlier_peak, earlier_rows) = answers["fastsim"], answers["baseline"]
    record(f"{case}, peak", f"{peak:.0f} MiB", "200 MiB", f"baseline {earlier_peak:.0f} MiB")
    assert rows == earlier_rows
