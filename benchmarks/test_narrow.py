"""Stores of narrow values: their size, and their speed beside the same values in float32."""

import functools
import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastsim


def converted(store, target, cast):
    return fastsim.convert(((words, cast(block)) for words, block in store.blocks()), target)


def as_int8(block):
    largest = np.abs(block).max(axis=1, keepdims=True)
    return np.rint(127 * block / np.where(largest > 0, largest, 1)).astype(np.int8)


@pytest.fixture(scope="session")
def twins(store, tmp_path_factory):
    """The table rounded to float16, stored as that and as float32."""
    folder = tmp_path_factory.mktemp("narrow")
    with (
        converted(store, folder / "float16.h5", lambda block: block.astype("f2")) as narrow,
        converted(narrow, folder / "float32.h5", lambda block: block) as wide,
    ):
        yield narrow, wide
    for each in (narrow, wide):
        each.path.unlink()


def test_size(record, store, twins, tmp_path):
    with converted(store, tmp_path / "int8.h5", as_int8) as of_bytes:
        for name, made, most in [("float16", twins[0], 1.75), ("int8", of_bytes, 2.5)]:
            values = len(made) * made.dim * np.dtype(name).itemsize
            ratio = made.path.stat().st_size / values
            record(f"size in {name}", f"{ratio:.2f}x its values", f"{most}x at most")
    of_bytes.path.unlink()


@pytest.mark.parametrize(("count", "k", "times"), [(1, 10, 100), (2000, 10, 1), (2000, 100, 1)])
def test_search(race, twins, count, k, times):
    """Each round asks for other words, so that it rescores rows that no check has met."""
    words = twins[0].raw.words_at(np.random.default_rng(0).permutation(len(twins[0]))[:40_000])

    def call(opened, places):
        asked = [words[start : start + count] for start in itertools.islice(places, times)]
        return [fastsim.neighbours(opened, some, k).scores for some in asked]

    starts = range(0, max(1, len(words) - count), count)
    narrow, wide = (functools.partial(call, each, itertools.cycle(starts)) for each in twins)
    assert_array_equal(narrow(), wide())
    race(f"float16, {count:,} queries, k={k}", narrow, {"float32": wide}, target=1)
