"""Run the benchmarks with each BLAS on its best kernel: python -m benchmarks [pytest's options]."""

import os
import subprocess
import sys

PROBE = """
import numpy, threadpoolctl
print(*(pool.get("architecture") or "" for pool in threadpoolctl.threadpool_info()))
"""


def main():
    settings = {
        k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    }
    # FAISS's OpenBLAS is older than NumPy's, and falls back to slow code on a processor new to it.
    if kernel := subprocess.check_output(
        [sys.executable, "-c", PROBE], env=settings, text=True
    ).strip():
        settings["OPENBLAS_CORETYPE"] = kernel
    command = [sys.executable, "-m", "pytest", os.path.dirname(__file__), "--benchmark-quiet"]
    sys.exit(subprocess.call([*command, *sys.argv[1:]], env=settings))


if __name__ == "__main__":
    main()
