"""A table gets levels where they pay, whatever its order, and at little cost in size."""

import numpy as np
import pytest

import fastsim
from tests.tables import steep, table

ROWS, DIM = 12_000, 128


def tail_after_first_level(store):
    scales = store.raw.screen.arrays["scales"].read(0, len(store))
    return (scales[:, 0] >> 8).mean() / 248


@pytest.fixture(scope="module")
def levelled(make_store):
    return make_store(steep(ROWS, DIM))


@pytest.mark.parametrize(
    "vectors",
    [table("normal", ROWS, DIM), np.ones((ROWS, DIM)), steep(1000, DIM), steep(ROWS, 64)],
    ids=["random", "all alike", "few rows", "few dimensions"],
)
def test_one_level_where_more_do_not_pay(make_store, vectors):
    screen = make_store(vectors).raw.screen
    assert screen.levels == (vectors.shape[1], (), 0, 0) and "scales" not in screen.arrays


def test_levels_add_little_to_the_file(make_store, levelled):
    assert levelled.raw.screen.levels.cuts == (64,) and tail_after_first_level(levelled) < 0.36
    plain = make_store(steep(ROWS, DIM), cuts=())
    assert levelled.path.stat().st_size < 1.02 * plain.path.stat().st_size


@pytest.mark.parametrize("unlike", [slice(1200), slice(None, None, 10)], ids=["first", "periodic"])
def test_the_order_of_the_rows_does_not_mislead(make_store, unlike):
    vectors = steep(ROWS, DIM)
    vectors[unlike] = vectors[unlike, ::-1]
    shuffled = np.random.default_rng(0).permutation(vectors)
    tails = [tail_after_first_level(make_store(each)) for each in (vectors, shuffled)]
    assert tails[0] == pytest.approx(tails[1], abs=0.005)


def test_blocks_that_come_once_get_the_same_codes_on_any_budget(levelled, tmp_path):
    vectors, words = levelled.vectors[:], list(levelled)
    blocks = ((words[row : row + 700], vectors[row : row + 700]) for row in range(0, ROWS, 700))
    streamed = fastsim.convert(blocks, tmp_path / "streamed.h5", memory="12MB", threads=1)
    for name, array in levelled.raw.arrays.items():
        assert np.array_equal(
            array.read(0, len(array)), streamed.raw.arrays[name].read(0, len(array))
        )


def test_a_wide_table_keeps_only_the_axes_that_it_has_room_for(make_store):
    store = make_store(steep(6000, 400))
    assert store.raw.screen.levels.mirrors == 64 and tail_after_first_level(store) < 0.46
