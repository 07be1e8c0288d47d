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


def import_commit(commit, folder):
    """Raises CalledProcessError if git lacks it. `folder` keeps it, with its compiled kernels."""
    if not (folder / "done").exists():
        with _archive(commit) as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                path = folder / f"released_{member.name.removeprefix('store/')}"
                path.parent.mkdir(parents=True, exist_ok=True)
                source = archive.extractfile(member).read()
                path.write_bytes(re.sub(rb"(?m)^( *from )(?=fastsim)", rb"\1released_", source))
        (folder / "done").touch()
    sys.path.append(str(folder))
    return importlib.import_module("released_fastsim")
