import os

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.stats

import fastsim
from fastsim.compare.spearman import _dot
from tests.memory import peak_memory

SIZE = 30_000  # several runs under the budget of SPILLING
SPILLING = {"memory": "1MB"}


def expected(x, y):
    return pytest.approx(scipy.stats.spearmanr(x, y).statistic, abs=1e-13)


@pytest.fixture
def table(tmp_path):
    random = np.random.default_rng(2)
    values = (random.normal(size=(SIZE, 3)) + random.normal(size=(SIZE, 1))).astype(np.float32)
    np.save(tmp_path / "table.npy", values)
    return tmp_path / "table.npy", values


def test_known_cases():
    assert fastsim.spearman((1, 2, 2, 4), (1, 2, 3, 4)) == pytest.approx(0.948683, abs=5e-7)
    ranks = np.arange(1_700_000)
    assert fastsim.spearman(ranks, ranks[::-1]) == -1
    assert fastsim.spearman(ranks, ranks[::-1], memory="16MB") == -1


@pytest.mark.parametrize("kind", ["f2", "f4", ">f8", "i1", "u8", "?"])
@pytest.mark.parametrize("levels", [2, 100, 30_000])
def test_ties_and_types_give_the_same_bits_under_any_budget(kind, levels):
    random = np.random.default_rng(levels)
    x = random.integers(0, levels, SIZE)
    y = np.maximum(0, x + random.normal(size=SIZE) * levels)
    x = (x % 2 if kind == "?" else x).astype(kind)
    found = fastsim.spearman(x, y)
    assert found == expected(x.astype(float), y)
    assert found == fastsim.spearman(x, y, **SPILLING) == fastsim.spearman(y, x, **SPILLING)


def test_threads_do_not_change_the_bits():
    x, y = np.random.default_rng(0).integers(0, 50_000, (2, 400_000))
    assert fastsim.spearman(x, y, memory="16MB", threads=2) == fastsim.spearman(x, y)


def test_signed_zeros_tie_and_large_integers_do_not():
    assert fastsim.spearman([-np.inf, -0.0, 0.0, np.inf], [1, 2, 2, 3]) == 1
    assert fastsim.spearman(2**62 + np.arange(5), range(5)) == 1


def test_sums_of_ranks_cannot_overflow():
    a, b = np.random.default_rng(0).integers(-(2**46), 2**46, (2, 20_000))
    assert _dot(a, b) == sum(p * q for p, q in zip(a.tolist(), b.tolist(), strict=True))
    assert _dot(*[np.full(20_000, -(2**47))] * 2) == 20_000 * 2**94


def test_a_list_that_starts_with_integers_keeps_its_later_fractions():
    x = list(range(20_000)) + list(np.random.default_rng(0).random(5000))
    assert fastsim.spearman(x, pd.Series(range(len(x))), **SPILLING) == expected(x, range(len(x)))


VIEWS = {
    "columns": lambda t: (t[:, 0], t[:, 2]),
    "offset": lambda t: (t.ravel()[7:40_007], t.ravel()[8:40_008]),
    "backwards": lambda t: (t[::-2, 1], t[::-2, 0]),
    "plain": lambda t: (np.asarray(t)[5:, 0], t.view(np.int32)[5:, 1]),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_views_of_a_map(table, view):
    path, values = table
    found = fastsim.spearman(*view(np.load(path, mmap_mode="r")), **SPILLING)
    assert found == expected(*view(values))


@pytest.mark.parametrize("mode", ["c", "r+"])
def test_unsaved_edits_of_a_map_count_and_survive(table, mode):
    path, values = table
    mapped = np.load(path, mmap_mode=mode)
    mapped[:9000, 0] = values[:9000, 0] = 5
    assert fastsim.spearman(mapped[:, 0], mapped[:, 1], **SPILLING) == expected(*values.T[:2])
    assert np.array_equal(mapped, values)


def test_a_map_far_into_its_file_and_a_copy_of_a_map(table):
    path, values = table
    start = 20_001
    offset = np.load(path, mmap_mode="r").offset + 12 * start
    mapped = np.memmap(path, np.float32, "r", offset, (SIZE - start, 3))
    copy = mapped[:, 1].copy()
    copy *= -1
    assert fastsim.spearman(mapped[:, 0], copy) == expected(values[start:, 0], -values[start:, 1])


@pytest.mark.skipif(not os.path.exists("/proc/self/maps"), reason="needs the list of mappings")
@pytest.mark.skipif(os.name == "nt", reason="Windows cannot replace a file that is mapped")
def test_a_map_whose_file_was_replaced_or_removed(table):
    path, values = table
    mapped = np.load(path, mmap_mode="r")
    np.save(other := path.with_stem("other"), np.sort(values, axis=0))
    for change in lambda: other.replace(path), path.unlink:
        change()
        assert fastsim.spearman(mapped[:, 0], mapped[:, 1]) == expected(*values.T[:2])


def test_h5py_datasets(table, tmp_path):
    x, y, _ = table[1].T
    with h5py.File(tmp_path / "both.h5", "w") as file:
        file["x"], packed = x, file.create_dataset("y", data=y, compression="gzip")
        assert fastsim.spearman(file["x"], packed, **SPILLING) == expected(x, y)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([1, 2], "x has 2 values but y has 3"),
        ([4, 4, 4], "x is constant"),
        ([1, np.nan, 3], "NaN at position 1"),
        (["a", "b", "c"], "real numbers"),
        ([1, None, 3], "real numbers"),
        ([1j, 2, 3], "real numbers"),
        ([1, [2, 3], 4], "flat sequence"),
        (np.eye(3), "one dimension"),
        (np.ma.masked_equal([1, 2, 3], 2), "masked"),
        (iter([1, 2, 3]), "must be a sequence"),
        ("abc", "must be a sequence"),
    ],
)
def test_bad_input(x, message):
    with pytest.raises(fastsim.FastsimError, match=message):
        fastsim.spearman(x, [1, 2, 3])


def test_too_little_input_or_memory():
    for values in [], [1]:
        with pytest.raises(ValueError, match="at least 2 pairs"):
            fastsim.spearman(values, values)
    with pytest.raises(ValueError, match="y is constant"):
        fastsim.spearman(np.arange(SIZE), np.ones(SIZE), **SPILLING)
    with pytest.raises(ValueError, match="needs at least 1MB"):
        fastsim.spearman([1, 2], [1, 2], memory="10KB")


def test_only_what_does_not_fit_spills_and_where_it_is_told(scratch_files, tmp_path):
    values = np.arange(SIZE)
    fastsim.spearman(values, values)
    assert not scratch_files
    fastsim.spearman(values, values, temp_dir=tmp_path, **SPILLING)
    assert scratch_files.folders == {str(tmp_path)}
    assert all(file.closed for file in scratch_files) and not os.listdir(tmp_path)


@pytest.mark.parametrize("full", [0, 2, 4])
def test_a_full_disk_at_each_stage(scratch_files, full):
    scratch_files.full, values = full, np.arange(100_000)
    with pytest.raises(fastsim.FastsimError, match="No space left.*temp_dir"):
        fastsim.spearman(values, values, **SPILLING)
    assert all(file.closed for file in scratch_files)


def test_maps_larger_than_the_budget_do_not_become_resident(tmp_path):
    np.save(path := tmp_path / "long.npy", np.random.default_rng(0).random((2, 2_500_000)))
    setup = f"import numpy; x, y = numpy.load({str(path)!r}, 'r'); fastsim.spearman([1, 2], [1, 2])"
    assert peak_memory("fastsim.spearman(x, y, memory='16MB')", setup).added < 16e6
