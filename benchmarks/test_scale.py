"""A generated table the size of GoogleNews, searched with a 32 MB budget."""

import itertools
import os
import time
from functools import partial

import numpy as np
import pytest

import fastsim
from tests.memory import MIB, peak_memory

QUERIES = 2000


def blocks(rows):
    random = np.random.default_rng(0)
    for start in range(0, rows, 5000):
        words = [f"word{row}" for row in range(start, start + 5000)]
        yield words, random.standard_normal((5000, 300), np.float32)


@pytest.fixture(scope="module")
def stores(converted):
    made = [converted(fastsim, f"random-{n}", partial(blocks, n)) for n in (300_000, 3_000_000)]
    yield made
    for store in made:
        store.close()


def search(store, count=QUERIES):
    return fastsim.neighbours(store, store.words[:count], memory="32MB")


def test_time_per_row(race, stores):
    small, large = stores
    answers, _ = race(
        "3,000,000 rows, 2,000 queries, 32MB",
        lambda: search(large),
        {"10 x 300,000 rows": (lambda: search(small), 10)},
        target=0.83,
    )
    # The small table is the start of the large one.
    assert (answers["fastsim"].scores >= answers["10 x 300,000 rows"].scores).all()


@pytest.mark.headline
@pytest.mark.parametrize("count", [1, QUERIES])
def test_peak_memory(record, stores, count):
    search(stores[0], count)
    setup = f"store = fastsim.open({str(stores[1].path)!r})"
    code = f"fastsim.neighbours(store, store.words[:{count}], memory='32MB')"
    peak = peak_memory(code, setup).whole
    record(
        f"3,000,000 rows, 32MB, {count:,} at once: whole process",
        f"{peak / MIB:.0f} MiB",
        "150 MiB",
    )
    assert peak < 150 * MIB


@pytest.mark.skipif(not hasattr(os, "posix_fadvise"), reason="cannot drop a file's pages here")
@pytest.mark.parametrize("count", [1, QUERIES])
def test_cold_cache(record, stores, count):
    store = stores[1]
    planes = [store.raw.screen.arrays[name] for name in ("high", "low")[: min(count, 2)]]
    buffer = np.empty((10_000, store.dim // 2), np.uint8)

    def timed(job, cold):
        if cold:
            os.posix_fadvise(planes[0].fileno, 0, 0, os.POSIX_FADV_DONTNEED)
        start = time.perf_counter()
        return job(), time.perf_counter() - start

    def read_codes():
        for plane, start in itertools.product(planes, range(0, len(store), len(buffer))):
            plane.read(start, start + len(buffer), buffer)

    times = []
    for _ in range(3):
        reading = timed(read_codes, cold=True)[1]
        first, cold = timed(lambda: search(store, count), cold=True)
        second, warm = timed(lambda: search(store, count), cold=False)
        assert np.array_equal(first.rows, second.rows)
        times.append((cold, warm, reading))
    cold, warm, reading = np.median(times, axis=0)
    detail = f"warm {warm:.3g} s; only reading the codes, cold, {reading:.3g} s"
    record(f"3,000,000 rows, cold cache, {count:,} at once", f"{cold:.3g} s", "", detail)
