"""What the hardware allows: the bare integer tile, and reading the codes from the page cache."""

import functools
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from fastsim.kernels import tiles
from fastsim.kernels.quick_test import STRIP
from fastsim_store.format import codes
from fastsim_store.support.resources import usable_cores


def _least_seconds(job):
    """With `job(thread)` running on every core at once."""
    times = []
    with ThreadPoolExecutor(usable_cores()) as pool:
        for _ in range(9):
            start = time.perf_counter()
            list(pool.map(job, range(usable_cores())))
            times.append(time.perf_counter() - start)
    return min(times)


@functools.cache
def tile_seconds_per_pair(dim):
    """At full width, in one level."""
    queries, repeats, levels = 512, 150, codes.Levels(dim)
    shape = queries + STRIP, codes.code_width(dim)
    stored = np.random.default_rng(0).integers(54, 75, shape, np.uint8)
    steps = np.ones((1, len(stored)), np.float32)
    packed = tiles.Packed(*tiles.empty_panels(queries, levels.segments), steps)
    tiles.pack_panels(stored, queries, packed.levels, packed.panels)
    order = np.arange(STRIP, dtype=np.int32)

    def job(thread):
        out = tiles.aligned((STRIP, queries), np.float32)
        for _ in range(repeats):
            tiles.multiply_whole(stored[:STRIP], steps, order, packed, 0, out)

    return _least_seconds(job) / (usable_cores() * repeats * queries * STRIP)


@functools.cache
def read_seconds(store):
    """For as many bytes as the high plane has. Both planes take twice as long."""
    array, step = store.raw.screen.arrays["low"], 2**19 // store.dim
    buffers = np.ones((usable_cores(), step, array.shape[1]), np.uint8)

    def job(thread):
        for start in range(thread * step, len(store), usable_cores() * step):
            array.read(start, min(start + step, len(store)), buffers[thread])

    return _least_seconds(job)


def share_of_limit(store, queries, repeats=1):
    """A note for `race`: a scan's speed beside the limit for one that used all of every row.

    Levels can take it past 100%.
    """
    limits = {
        "tile": tile_seconds_per_pair(store.dim) * queries * len(store),
        "read": read_seconds(store) * (1 if queries == 1 else 2),
    }
    name = max(limits, key=limits.get)
    return lambda seconds: f"{limits[name] * repeats / seconds:.0%} of the {name} limit"
