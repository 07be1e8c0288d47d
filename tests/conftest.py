import importlib.util
import itertools
import os
import sys
from pathlib import Path

import hypothesis
import numpy as np
import pytest

import fastsim
from tests.tables import cut_at

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


class SkipGensim:
    """gensim cannot be installed on every Python, so whatever imports it there is skipped."""

    @staticmethod
    def find_spec(name, *where):
        if name == "gensim":
            pytest.skip("needs gensim", allow_module_level=True)


if not importlib.util.find_spec("gensim"):
    sys.meta_path.append(SkipGensim)


@pytest.fixture(scope="session", autouse=True)
def scratch_cache(tmp_path_factory):
    """So that no test writes to the user's own."""
    os.environ["FASTSIM_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def make_store(tmp_path_factory):
    """Convert an array. Its words are w0, w1, ... unless given. `cuts` force levels on it."""
    folder, numbers = tmp_path_factory.mktemp("stores"), itertools.count()

    def make(vectors, words=None, cuts=None):
        words = [f"w{row}" for row in range(len(vectors))] if words is None else list(words)
        target = folder / f"s{next(numbers)}.h5"
        with cut_at(cuts):
            return fastsim.convert(np.asarray(vectors), target, words=words)

    return make


@pytest.fixture(scope="session")
def minilm(tmp_path_factory):
    """A real table: MiniLM's 30,522 input tokens."""
    target = tmp_path_factory.mktemp("real") / "minilm.h5"
    return fastsim.convert("hf://sentence-transformers/all-MiniLM-L6-v2", target)


@pytest.fixture(scope="session")
def data_dir():
    if not os.environ.get("FASTSIM_DATA"):
        pytest.skip("needs the public data sets: set FASTSIM_DATA to a folder that holds them")
    return Path(os.environ["FASTSIM_DATA"])
