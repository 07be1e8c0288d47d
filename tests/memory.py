"""Peak resident memory of a piece of code, measured in a process of its own."""

import json
import subprocess
import sys
import textwrap
from typing import NamedTuple

import pytest

MIB = 2**20

_SCRIPT = """
import json, pathlib
def status(name):
    lines = pathlib.Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(name))
import fastsim
{setup}
earlier, before = status("VmHWM"), status("VmRSS")
pathlib.Path("/proc/self/clear_refs").write_text("5")
{code}
print(json.dumps([max(earlier, status("VmHWM")), status("VmHWM") - before]))
"""


class Peak(NamedTuple):
    whole: int  # bytes, the whole process
    added: int  # bytes, what `code` added to what `setup` left


def peak_memory(code, setup=""):
    """Run `setup` (to load libraries), then `code`. Both may use the name `fastsim`."""
    if sys.platform != "linux":
        pytest.skip("peak memory is read from /proc")
    script = _SCRIPT.format(setup=textwrap.dedent(setup), code=textwrap.dedent(code))
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return Peak(*json.loads(done.stdout.splitlines()[-1]))
