"""Install fastsim outside the checkout, with no extras, and use it.

With no argument it installs a freshly built wheel; otherwise whatever pip is given.
"""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent


def main(requirements: list[str], folder: Path) -> None:
    if not requirements:
        subprocess.run([sys.executable, "-m", "build", "-w", "-o", folder, CHECKOUT], check=True)
        requirements = [str(wheel) for wheel in folder.glob("*.whl")]
    venv.create(folder / "env", with_pip=True)
    programs = folder / "env" / ("Scripts" if os.name == "nt" else "bin")
    subprocess.run([programs / "python", "-m", "pip", "install", "-q", *requirements], check=True)

    def expect(text: str, command: str, status: int = 0) -> None:
        arguments = [programs / "fastsim", *command.split()]
        done = subprocess.run(arguments, cwd=folder, capture_output=True, text=True)
        if done.returncode != status or text not in done.stdout + done.stderr:
            sys.exit(f"fastsim {command} did not give {text!r}:\n{done.stdout}{done.stderr}")

    (folder / "tiny.txt").write_text("cat 1 0\nkitten 1 0.1\ndog 1 1\ncar 0 1\n")
    (folder / "ratings.csv").write_text("cat,kitten,9\ncat,dog,6\ncat,car,1\nkitten,car,2\n")
    expect("", "convert tiny.txt tiny.h5")
    expect("kitten", "neighbours tiny.h5 cat -k 1")
    expect("ratings", "evaluate tiny.h5 --tasks ratings.csv --report report.html")
    expect("[dask]", "graph tiny.h5 graph.h5 --scheduler 127.0.0.1:8786", status=2)
    print("The installed package converts, searches and reports.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:], Path(scratch))
