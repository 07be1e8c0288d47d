import threading

import numpy as np
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

from fastsim.engine import rowset
from fastsim.engine.sorting import SpillingSort
from fastsim_store.support.scratch import ScratchArray
from fastsim_store.support.threads import map_in_order


def ranks_of(keys, capacity, threads):
    ranks, positions = np.full(len(keys), np.nan), [0]

    def accept(piece):
        position, centred, places = piece
        assert position == positions[-1] and len(places) <= capacity
        positions.append(position + len(places))
        ranks[places] = (centred + len(keys) + 1) / 2

    with SpillingSort(keys.dtype, np.int32, capacity, threads, None) as sort:
        sort.write(0, keys, np.arange(len(keys)))
        sort.rank(lambda *piece: piece, accept, lambda count: None)
    return ranks


@settings(max_examples=40)
@given(
    size=st.integers(1, 300),
    levels=st.sampled_from([1, 2, 7, 10**6]),
    capacity=st.sampled_from([7, 64, 300]),
    threads=st.integers(1, 3),
)
def test_ranks_through_several_merges(size, levels, capacity, threads):
    keys = np.random.default_rng(size).integers(0, levels, size).astype(np.float32)
    assert np.array_equal(ranks_of(keys, capacity, threads), scipy.stats.rankdata(keys))


@pytest.mark.parametrize("levels", [2, 9, 1000, 10**9])
@pytest.mark.parametrize("arrange", [np.asarray, np.sort])
def test_runs_long_enough_to_bisect_on_disk(levels, arrange):
    keys = arrange(np.random.default_rng(0).integers(0, levels, 100_003))
    assert np.array_equal(ranks_of(keys, 20_000, 2), scipy.stats.rankdata(keys))


def test_scattered_additions_and_reads():
    random, expected = np.random.default_rng(1), np.zeros(200_000, np.int32)
    with ScratchArray(np.int32) as table:
        for top in 50, 150_000:
            places, amounts = random.integers(0, top, 3000), random.integers(1, 9, 3000)
            rowset.add_at(table, places, amounts)
            np.add.at(expected, places, amounts)
        places = random.integers(0, len(expected), (500, 100))
        assert np.array_equal(rowset.take_at(table, places), expected[places])
        assert rowset.take_at(table, places[:0]).shape == (0, 100)


def test_an_interrupt_leaves_no_thread_and_starts_no_more_jobs():
    before, started = set(threading.enumerate()), []

    def interrupt(result):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        map_in_order(started.append, range(100), 3, interrupt)
    assert set(threading.enumerate()) <= before and {0} <= set(started) <= {0, 1, 2}
