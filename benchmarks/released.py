"""An earlier commit of fastsim under another name, so that one process can run both."""

import importlib
import io
import re
import subprocess
import sys
import tarfile
from pathlib import Path

CHECKOUT = Path(__file__).parent.parent


def _archive(commit):
    command = ["git", "archive", commit, "fastsim", "store/fastsim_store"]
    data = subprocess.check_output(command, cwd=CHECKOUT, stderr=subprocess.DEVNULL)
    return tarfile.open(fileobj=io.BytesIO(data))


def extract_commit(commit, folder):
    """Lay the commit out under its own names, for a process of its own."""
    if not (folder / "done").exists():
        with _archive(commit) as archive:
            archive.extractall(folder, filter="data")
        (folder / "done").touch()
    return folder


def _renamed(source):
    """Give a file's imports and named tuples names that the checkout does not use.

    Numba tells named tuples apart by name and fields. Of two alike, the later would be typed in
    Python at every call of a kernel, which adds half to the time of a single query.
    """
    for name in re.findall(rb"(?m)^class (\w+)\(NamedTuple\)", source):
        source += b"%b.__name__ = 'Released%b'\n" % (name, name)
    return re.sub(rb"(?m)^( *from )(?=fastsim)", rb"\1released_", source)


def import_commit(commit, folder):
    """Raises CalledProcessError if git lacks it. `folder` keeps it, with its compiled kernels."""
    if not (folder / "renamed").exists():
        with _archive(commit) as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                path = folder / f"released_{member.name.removeprefix('store/')}"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(_renamed(archive.extractfile(member).read()))
        (folder / "renamed").touch()
    sys.path.append(str(folder))
    return importlib.import_module("released_fastsim")
