"""Each kernel compiles to its instruction, and gives exact sums wherever this machine has it."""

import os
import platform
import subprocess
import sys

import llvmlite.binding
import pytest

from fastsim.engine import machine
from fastsim.kernels import instructions, row_products, tiles

BASE = "+64bit,+sse2,+avx,+avx2,+fma"
WIDE = f"{BASE},+avx512f,+avx512bw,+avx512vl"
KERNELS = {
    "avx2": (BASE, "vpmaddubsw", "ymm"),
    "avx-vnni": (f"{BASE},+avxvnni", "vpdpbusd", "ymm"),
    "avx512": (WIDE, "vpmaddubsw", "zmm"),
    "avx512-vnni": (f"{WIDE},+avx512vnni", "vpdpbusd", "zmm"),
    "arm-dot": ("+neon,+dotprod", "sdot", ""),
}
SCRIPT = """
import sys, numba, numpy as np
from fastsim.engine import machine
from fastsim.kernels import instructions, tiles
packed = tiles.Packed(*tiles.empty_panels(16, [(0, 4, 4)]), np.empty((1, 1), "f4"))
given = np.empty((1, 4), "u1"), packed.steps[0], np.empty(1, "i4"), packed, 0, 0, packed.steps[0], 0
tiles.multiply_level.compile(tuple(map(numba.typeof, given)))
print(*tiles.multiply_level.inspect_asm().values())
print(machine.kernel_name() if sys.argv[1] == "run" else instructions.CHOSEN.name)
"""


@pytest.mark.parametrize("name", KERNELS)
def test_kernel(name, tmp_path):
    features, instruction, register = KERNELS[name]
    if (name == "arm-dot") != (platform.machine().lower() in ("arm64", "aarch64")):
        pytest.skip("Numba compiles only for this machine's family of processors")
    present = llvmlite.binding.get_host_cpu_features()
    can_run = all(present.get(feature[1:]) for feature in features.split(","))
    target = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features, "FASTSIM_KERNEL": ""}
    lines = subprocess.check_output(
        [sys.executable, "-c", SCRIPT, "run" if can_run else "compile"],
        env=os.environ | target | {"NUMBA_CACHE_DIR": str(tmp_path)},
        text=True,
    ).splitlines()
    assert lines[-1] == name
    assert sum(instruction in line and register in line for line in lines) >= 12


GRAVITON = "+aes,+crc,+fp-armv8,+lse,+neon,+sha2,-sha3,-sm4,-sve,-sve2"


@pytest.mark.parametrize(
    ("triple", "processor", "features", "name"),
    [
        ("aarch64-unknown-linux-gnu", "neoverse-n1", GRAVITON, "arm-dot"),
        ("aarch64-unknown-linux-gnu", "neoverse-v1", "+crc,+fp-armv8,+lse,+neon,+sve", "arm-dot"),
        ("aarch64-unknown-linux-gnu", "cortex-a76", "+crc,+fp-armv8,+lse,+neon", "arm-dot"),
        ("aarch64-unknown-linux-gnu", "apple-m1", "+crc,+fp-armv8,+lse,+neon", "arm-dot"),
        ("arm64-apple-darwin24.3.0", "apple-m1", "", "arm-dot"),
        ("arm64-apple-darwin24.3.0", "apple-m2", "", "arm-dot"),
        ("aarch64-unknown-linux-gnu", "cortex-a72", "+crc,+fp-armv8,+neon", "portable"),
        ("aarch64-unknown-linux-gnu", "generic", "+fp-armv8,+neon", "portable"),
        ("x86_64-unknown-linux-gnu", "sandybridge", "+avx,-avx2", "portable"),
    ],
)
def test_the_choice_on_what_llvm_reports(triple, processor, features, name):
    llvmlite.binding.initialize_all_targets()
    llvmlite.binding.initialize_all_asmprinters()
    try:
        llvmlite.binding.Target.from_triple(triple)
    except RuntimeError:
        pytest.skip("this llvmlite cannot compile for that family of processors")
    assert instructions._choose(triple, processor, features).name == name


@pytest.mark.parametrize("panels", [True, False])
def test_a_kernel_that_fails_its_first_use_check_is_not_used(monkeypatch, panels):
    kernel = (tiles, "multiply_level") if panels else (row_products, "multiply_rows")
    monkeypatch.setattr(*kernel, lambda *arguments: None)
    monkeypatch.setattr(machine, "_passes", machine._passes.__wrapped__)
    with pytest.warns(UserWarning, match="wrong sums"):
        assert not machine.has_integer_kernel(panels=panels)
