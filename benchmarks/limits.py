"""What the hardware allows: the bare integer tile, and reading the codes from the page cache."""

import functools
import time
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from fastsim.engine.machine import segment_for
from fastsim.kernels import screen as factors
from fastsim.kernels import tiles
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


@numba.njit(nogil=True)
def _multiply(strip, segment, panels, out, repeats):
    for _ in range(repeats):
        for panel in range(0, len(panels), tiles.PANELS_AT_ONCE):
            tiles.multiply_panels(strip, segment, panels[panel : panel + tiles.PANELS_AT_ONCE], out)


@functools.cache
def tile_seconds_per_pair(dim):
    queries, repeats, segment = 960, 200, segment_for(dim)
    stored = np.random.default_rng(0).integers(54, 75, (queries, codes.code_width(dim)), np.uint8)
    panels = tiles.empty_panels(queries, stored.shape[1], segment)
    tiles.pack_panels(stored, queries, segment, panels)

    def job(thread):
        out = factors.working_space().products
        _multiply(stored[: factors.STRIP], segment, panels, out, repeats)

    return _least_seconds(job) / (usable_cores() * repeats * queries * factors.STRIP)


@functools.cache
def read_seconds(store):
    """For the high plane. Both take twice as long."""
    array, step = store.raw.screen.arrays["high"], 2**19 // store.dim
    buffers = np.ones((usable_cores(), step, array.shape[1]), np.uint8)

    def job(thread):
        for start in range(thread * step, len(store), usable_cores() * step):
            array.read(start, min(start + step, len(store)), buffers[thread])

    return _least_seconds(job)


def share_of_limit(store, queries, repeats=1):
    """A note for `race`: how close a scan of so many queries came to its lower limit."""
    limits = {
        "tile": tile_seconds_per_pair(store.dim) * queries * len(store),
        "read": read_seconds(store) * (1 if queries == 1 else 2),
    }
    name = max(limits, key=limits.get)
    return lambda seconds: f"{limits[name] * repeats / seconds:.0%} of the {name} limit"
