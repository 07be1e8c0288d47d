"""A store without some of its rows."""

import numpy as np
import pandas as pd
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
    for rows in (found, found["row"], found["row"].tolist()[::-1] * 2, mask, pd.Series(mask)):
        made = fastsim.drop(store, tmp_path / "out.h5", rows, overwrite=True)
        assert made.words[:] == np.array(KEYS)[~mask].tolist()
        assert_array_equal(made.vectors, VECTORS[~mask])
    assert made.report.steps[-1] == f"dropped {len(found)} of 120 rows"
    assert fastsim.pairs(made, 0.9).empty
    same = fastsim.drop(made, tmp_path / "same.h5", fastsim.duplicates(made, 0.9))
    assert same.raw.identity == made.raw.identity


@pytest.mark.parametrize("name", ["d.csv", "d.tsv", "d.parquet"])
def test_a_file_of_passages_is_read_in_pieces(make_store, tmp_path, monkeypatch, name):
    monkeypatch.setattr("fastsim.table_files._LINES_READ", 7)
    monkeypatch.setattr("fastsim_store.text.lines.MAX_TABLE_BYTES", 100)
    store = make_store(VECTORS, [f'{row}; a | b, "c"' for row in range(120)])
    assert fastsim.duplicates(store, 0.9, output=tmp_path / name) > 14
    made = fastsim.drop(store, tmp_path / "out.h5", tmp_path / name)
    kept = np.delete(store.words[:], fastsim.duplicates(store, 0.9)["row"])
    assert made.words[:] == kept.tolist()
    with pytest.raises(fastsim.FastsimError, match=name):
        fastsim.drop(store, tmp_path / name, str(tmp_path / name), overwrite=True)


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
        (pd.Series(np.arange(120) < 3)[::-1], "index may not follow"),
        (range(120), "nothing would be left"),
    ]:
        with pytest.raises(fastsim.InputError, match=message):
            fastsim.drop(store, tmp_path / "out.h5", rows)
    assert not list(tmp_path.iterdir())
