import os
import re
import sys
from pathlib import Path

import pytest

import fastsim
from fastsim_store.support import machine
from fastsim_store.support.resources import memory_bytes


@pytest.mark.parametrize(
    ("memory", "size"),
    [("64MB", 64_000_000), ("1GiB", 2**30), (" 1.5 gb", 1_500_000_000), ("2e7", 2e7), (3e7, 3e7)],
)
def test_sizes(memory, size):
    assert memory_bytes(memory) == size


@pytest.mark.parametrize("memory", ["", "MB", "-1MB", 0, True, float("nan"), float("inf"), [1]])
def test_what_is_no_size(memory):
    with pytest.raises(fastsim.FastsimError, match="memory must be"):
        memory_bytes(memory)


def test_the_default_budget(monkeypatch):
    monkeypatch.delenv("FASTSIM_MEMORY", raising=False)
    monkeypatch.setattr(machine, "group_limits", lambda root: ())
    assert memory_bytes(None) == 256 * 2**20
    monkeypatch.setenv("FASTSIM_MEMORY", "20MB")
    assert memory_bytes(None) == 20_000_000


@pytest.mark.parametrize(
    ("group", "files", "quotas"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, (2,)),
        ("0::/", {"cpu.max": "max 100000"}, ()),
        ("0::/job/step", {"job/cpu.max": "300000 100000", "job/step/cpu.max": "max 100000"}, (3,)),
        (
            "4:cpu,cpuacct:/x",
            {"cpu/cpu.cfs_quota_us": "500", "cpu/cpu.cfs_period_us": "1000"},
            (1,),
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "1000"}, ()),
        (None, {}, ()),
    ],
)
def test_container_quotas(tmp_path, group, files, quotas):
    assert machine.quotas(system(tmp_path, group, files)) == quotas


@pytest.mark.parametrize(
    ("group", "files", "mebibytes"),
    [
        ("0::/", {"memory.max": str(512 * 2**20)}, 160),
        ("0::/", {"memory.max": "max", "memory.high": str(256 * 2**20)}, 32),
        ("0::/job/step", {"job/memory.max": str(320 * 2**20), "job/step/memory.max": "max"}, 64),
        ("7:memory:/docker/x", {"memory/memory.limit_in_bytes": str(100 * 2**20)}, 16),
        ("7:memory:/", {"memory/memory.limit_in_bytes": "9223372036854771712"}, 256),
        (None, {}, 256),
    ],
)
def test_the_default_budget_in_a_container(tmp_path, monkeypatch, group, files, mebibytes):
    limits = machine.group_limits(system(tmp_path, group, files))
    monkeypatch.setattr(machine, "group_limits", lambda root: limits)
    assert machine.default_budget() == mebibytes * 2**20


@pytest.mark.skipif(sys.platform != "linux", reason="address space is read from /proc")
@pytest.mark.parametrize(("name", "used"), [("RLIMIT_AS", "VmSize"), ("RLIMIT_DATA", "VmData")])
def test_the_default_budget_under_ulimit(monkeypatch, name, used):
    import resource

    taken = re.search(rf"{used}:\s*(\d+)", Path("/proc/self/status").read_text())
    limits = {getattr(resource, name): int(taken[1]) * 1024 + 400 * 2**20}
    monkeypatch.setattr(
        resource, "getrlimit", lambda kind: [limits.get(kind, resource.RLIM_INFINITY)]
    )
    assert machine.default_budget() == 64 * 2**20


def system(tmp_path, group, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": group} if group else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    return tmp_path


@pytest.mark.parametrize(("quotas", "usable"), [((), 3), ((2, 8), 2), ((8,), 3)])
def test_cores_are_the_least_of_affinity_and_quotas(monkeypatch, quotas, usable):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: {0, 2, 5}, raising=False)
    monkeypatch.setattr(machine, "quotas", lambda root: quotas)
    assert machine.usable_cores() == usable
