"""The cores and memory that a container, a scheduler or `ulimit` leaves this process.

joblib counts the cores too, but takes half a second to import.
"""

import functools
import math
import mmap
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_ROOT = Path("/")
# Where each version of Linux's control groups keeps a quota and its period.
_QUOTA_FILES = {"": ["cpu.max"], "cpu": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}

MIB = 2**20
_MOST_BY_DEFAULT = 256 * MIB
_LEAST_BY_DEFAULT = 16 * MIB
_LIBRARIES = 192 * MIB  # Python, NumPy, HDF5 and Numba, resident
# Where each version of Linux's control groups keeps a limit.
_LIMIT_FILES = {"": ["memory.max", "memory.high"], "memory": ["memory.limit_in_bytes"]}


def usable_cores() -> int:
    """The cores that affinity and any container quota leave this process."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *quotas(_ROOT)])


@functools.cache
def quotas(root: Path) -> tuple[int, ...]:
    """List the quotas, in whole cores, of this process's control groups and of all above them."""
    found = []
    for controller, names in _QUOTA_FILES.items():
        for folder in _group_folders(root, controller):
            with suppress(OSError, ValueError):  # no such group, or the quota is "max"
                quota, period = map(int, "".join((folder / n).read_text() for n in names).split())
                if quota > 0:
                    found.append(math.ceil(quota / period))
    return tuple(found)


def _group_folders(root: Path, controller: str) -> Iterator[Path]:
    """Yield this process's control group and all above it. Version 2 names no controllers."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                group = PurePosixPath(path.lstrip("/"))
                for each in (group, *group.parents):
                    yield root / "sys/fs/cgroup" / controller / each


def default_budget() -> int:
    """Choose 256 MiB, or a share of what the limits leave. The rest is for results and callers."""
    resident = min([_soft_limit("RLIMIT_RSS"), *group_limits(_ROOT)])
    budget = min((resident - _LIBRARIES) / 2, _MOST_BY_DEFAULT)
    if (left := address_space_left()) < 4 * budget:
        # Address space comes and goes, and a power of two stays put from call to call.
        budget = 2 ** math.floor(math.log2(max(left / 4, 1)))
    return int(max(budget, _LEAST_BY_DEFAULT))


@functools.cache
def group_limits(root: Path) -> tuple[int, ...]:
    """List the memory limits, in bytes, of this process's control groups and of all above them."""
    found = []
    for controller, names in _LIMIT_FILES.items():
        for folder in _group_folders(root, controller):
            for name in names:
                with suppress(OSError, ValueError):  # no such group, or the limit is "max"
                    found.append(int((folder / name).read_text()))
    return tuple(found)


def address_space_left() -> float:
    """What `ulimit -v` and `ulimit -d` still allow. Reserved pages count, used or not."""
    whole = _soft_limit("RLIMIT_AS")
    data = _soft_limit("RLIMIT_DATA")
    if min(whole, data) < math.inf:
        with suppress(OSError):  # only Linux says what is taken
            pages = Path("/proc/self/statm").read_text().split()
            return min(whole - int(pages[0]) * mmap.PAGESIZE, data - int(pages[5]) * mmap.PAGESIZE)
    return min(whole, data)


if sys.platform == "win32":

    def _soft_limit(name: str) -> float:
        return math.inf

else:
    import resource

    def _soft_limit(name: str) -> float:
        limit = resource.getrlimit(getattr(resource, name))[0]
        return math.inf if limit == resource.RLIM_INFINITY else limit
