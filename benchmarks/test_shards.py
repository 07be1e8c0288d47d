"""A million rows from a hundred shards, in a small budget."""

import shutil
import time

import numpy as np
import pytest

import fastsim
from tests.memory import MIB, peak_memory

SHARDS = 100
ROWS = 10_000  # in each
DIM = 384


def write_npy(path, vectors, first):
    np.save(path, vectors)


def write_parquet(path, vectors, first):
    """Writes one row group, with an id and a passage beside each vector."""
    pa = pytest.importorskip("pyarrow")
    parquet = pytest.importorskip("pyarrow.parquet")
    ids = np.arange(first, first + ROWS)
    lists = pa.ListArray.from_arrays(np.arange(0, vectors.size + 1, DIM, np.int32), vectors.ravel())
    texts = [f"passage {row} " * 20 for row in ids.tolist()]
    table = pa.table({"id": ids, "text": texts, "embedding": lists})
    parquet.write_table(table, path, use_dictionary=False)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "parts").mkdir()
    yield tmp_path / "parts"
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize(("kind", "write"), [("npy", write_npy), ("parquet", write_parquet)])
def test_a_million_rows_from_a_hundred_shards(folder, record, kind, write):
    block = np.random.default_rng(0).standard_normal((ROWS, DIM), dtype=np.float32)
    for number in range(SHARDS):
        write(folder / f"part-{number}.{kind}", block + number, number * ROWS)
    target = folder.with_name("target.h5")
    start = time.perf_counter()
    peak = peak_memory(f"fastsim.convert({str(folder)!r}, {str(target)!r}, memory='32MB')")
    detail = f"the whole process, {time.perf_counter() - start:.0f} s"
    case = f"convert 1,000,000 x {DIM} from 100 {kind} shards, memory=32MB"
    record(case, f"{peak.whole / MIB:.0f} MiB", "256 MiB", detail)
    with fastsim.open(target) as store:
        assert store.index("999999") == len(store) - 1 == SHARDS * ROWS - 1
        assert np.array_equal(store["100001"], block[1] + 10)
    assert peak.whole < 256 * MIB
