"""The operations that fastsim lowers itself mean what they mean in Python."""

import itertools
import os
import subprocess
import sys

import numpy as np
from numpy.testing import assert_array_equal

from fastsim.kernels.jit import bare_kernel
from fastsim.kernels.llvm import larger, smaller


def indexed(table, place, start, stop, out):
    line = table[1, place]
    parts = line[start:stop], line[start:], line[:stop], table[place, -1, start:]
    for number in range(len(parts)):
        part = parts[number]
        out[number, -1] = len(part)
        for i in range(len(part)):
            out[number, i] = part[i]
    planes = table[start:stop]
    out[4, 0] = planes.shape[0]
    out[4, 1] = planes[-1, place, 2] if len(planes) else -1
    out[4, 2] = table[np.uint8(2)][place][np.int32(-2)]
    for number, value in enumerate(table[0, 1]):
        out[5][number] = value
    for i in range(start, stop):
        for j in range(stop, start, -2):
            out[6, place] += 100 * i + j
    return parts[-1].size + planes.strides[0] * planes.size


def test_indexes_slices_and_ranges():
    compiled = bare_kernel(indexed)
    table = np.arange(60, dtype=np.int16).reshape(3, 4, 5)
    for given in itertools.product((-3, 0, 2), range(-7, 8), range(-7, 8)):
        found, expected = np.zeros((2, 7, 6))
        assert compiled(table, *given, found) == indexed(table, *given, expected)
        assert_array_equal(found, expected)


def test_the_smaller_and_the_larger():
    @bare_kernel
    def extremes(a, b):
        return smaller(a, b), larger(a, b)

    pairs = [(-1, 2), (2, -1.5), (np.nan, 1.0), (1.0, np.nan), (np.uint64(2**63), np.uint64(1))]
    for pair in pairs:
        assert_array_equal(extremes(*pair), (min(pair), max(pair)))


def test_a_kernel_compiles_after_the_programs_own_function(tmp_path):
    code = """
import numba
assert numba.njit(lambda x: x + 1)(1) == 2
from fastsim.kernels.jit import bare_kernel
from fastsim.kernels.llvm import lowest_bit
print(bare_kernel(lambda bits: lowest_bit(bits))(8))
"""
    (script := tmp_path / "own.py").write_text(code)
    empty = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, script], env=empty).strip() == b"3"
