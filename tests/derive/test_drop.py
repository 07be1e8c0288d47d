"""A store without some of its rows."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastsim
from tests.search.test_pairs import awkward

pytestmark = pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")
VECTORS, KEYS = awkward(120, 0)


@pytest.fixture(scope="module")
def store(make_store):
    return make_store(VECTORS, KEYS)


def test_the_rest_are_kept_in_order_and_have_no_close_pair(store, tmp_path):
    found = fastsim.duplicates(store, 0.9)
    mask = np.isin(np.arange(120), found["row"])
    for rows in (found, found["row"], found["row"].tolist()[::-1] * 2, mask):
        made = fastsim.drop(store, tmp_path / "out.h5", rows, overwrite=True)
        assert made.words[:] == np.array(KEYS)[~mask].tolist()
        assert_array_equal(made.vectors, VECTORS[~mask])
    assert made.report.steps[-1] == f"dropped {len(found)} of 120 rows"
    assert fastsim.pairs(made, 0.9).empty
    same = fastsim.drop(made, tmp_path / "same.h5", fastsim.duplicates(made, 0.9))
    assert same.raw.identity == made.raw.identity


def test_whole_blocks_may_go(make_store, tmp_path):
    store = make_store(np.arange(6000 * 300).reshape(6000, -1))
    made = fastsim.drop(store, tmp_path / "out.h5", range(5999), memory="12MB")
    assert_array_equal(made.vectors, store.vectors[-1:])


def test_what_is_refused(store, make_store, tmp_path):
    found = fastsim.duplicates(store, 0.9)
    for rows, message in [
        (fastsim.duplicates(make_store(VECTORS), 0.9), "gives row .* the key 'w"),
        (found.drop(columns="row"), "column named row"),
        (found["key"], "row numbers"),
        ([120], "row 120"),
        ([-1], "row -1"),
        ([True], "mask of 1"),
        (np.arange(120) % 2, "True and False"),
        (range(120), "nothing would be left"),
    ]:
        with pytest.raises(fastsim.InputError, match=message):
            fastsim.drop(store, tmp_path / "out.h5", rows)
    assert not list(tmp_path.iterdir())
