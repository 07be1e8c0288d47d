"""After `fastsim compile` nothing is compiled, and compiling is as light as it is meant to be."""

import os
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

import fastsim
from fastsim.cli.main import main
from tests.tables import table

# Any signature that the command has not used becomes an error, whatever the cache holds.
AFTER_COMPILING = """
import sys
import numpy as np
import fastsim
from fastsim.cli.main import main
from fastsim.kernels.jit import _Kernel

main(["compile"], standalone_mode=False)
def refuse(kernel, sig):
    raise AssertionError(f"{kernel.py_func.__name__} was not compiled for {sig}")
_Kernel.compile = refuse

for store in map(fastsim.open, sys.argv[1:]):
    words = [word for word in dict.fromkeys(store.words) if word and store[word].std()]
    pairs = list(zip(words[:70], words[1:]))
    for metric in ("cosine", "correlation", "dot", "euclidean"):
        for count in (1, 3, 7, 40, 300):
            fastsim.neighbours(store, words[:count], metric=metric, memory="16MB")
        fastsim.neighbours(store, np.ones((2, store.dim)).cumsum(1) / 7, 200, metric=metric)
        fastsim.rank(store, pairs, metric=metric)
        fastsim.similarity(store, pairs, metric=metric)
        fastsim.pairwise(store, words[:9], metric=metric)
    fastsim.within(store, words[:50], -1)
    for rule in ("3cosadd", "3cosmul", "euclidean", "pairdirection"):
        fastsim.analogy(store, [(*words[:2], word) for word in words[2:40]] * 3, rule=rule)
    fastsim.hubness(store, k=2)
    fastsim.rank_overlap(store, store, words[:20], k=2)
    fastsim.rsa(store, store, words[:20])
    fastsim.embed(store, words * 20)
    fastsim.neighbours(store, [f"{words[0]} {words[1]}"], lookup="flexible", unknown="skip")
    model = fastsim.KeyedVectors(store)
    model.most_similar(words[:2], words[2:3])
    model.most_similar_cosmul(words[:2], words[2:3])
    model.distances(words[0])
"""

WITHOUT_JIT = """
import sys
import fastsim
print(fastsim.similarity(sys.argv[1], ("w1", "w2"))[0], "scipy.linalg" in sys.modules)
"""

BESIDE_THE_PROGRAMS_OWN = """
import numba, numpy
from fastsim.kernels.ranks import rank_sums
ones = numpy.ones(3, numpy.int32)
print(rank_sums(ones, ones)[0], numba.njit(lambda values: numpy.prod(values))(ones))
"""


def python(code, *arguments, **environment):
    command = [sys.executable, "-W", "ignore", "-c", code, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_nothing_is_compiled_afterwards(make_store):
    released = sorted(Path(__file__).parents[1].glob("store/data/*.h5"))
    assert "compiled," in python(
        AFTER_COMPILING, make_store(table("normal", 5000, 50)).path, *released
    )


def test_with_nowhere_to_keep_them(monkeypatch):
    monkeypatch.setattr("fastsim.kernels.cache._is_writable", lambda folder: False)
    result = CliRunner().invoke(main, ["compile"])
    assert result.exit_code == 2 and "NUMBA_CACHE_DIR" in result.stderr


def test_kernels_are_compiled_even_with_numbas_jit_off_and_without_scipy(make_store, tmp_path):
    store = make_store(table("normal", 9, 5))
    printed = python(WITHOUT_JIT, store.path, NUMBA_DISABLE_JIT="1", NUMBA_CACHE_DIR=str(tmp_path))
    assert printed == [str(fastsim.similarity(store, ("w1", "w2"))[0]), "False"]


def test_the_program_keeps_all_of_numba(tmp_path):
    assert python(BESIDE_THE_PROGRAMS_OWN, NUMBA_CACHE_DIR=str(tmp_path)) == ["3", "1"]
