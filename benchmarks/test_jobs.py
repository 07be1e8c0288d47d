"""Close pairs beside FAISS, duplicates beside pairs, and the memory of both on many copies."""

import numpy as np
import pytest

import fastsim
from benchmarks import peers
from tests.memory import MIB, peak_memory

THRESHOLD = 0.9
SLICE = 4096  # FAISS's queries: one of its blocks, each of which takes as long as any other


def test_pairs(race, store):
    table = peers.prepared(store.vectors[:], "cosine")
    index = peers.flat_index(table)
    rows = np.unique(np.linspace(0, len(table) - 1, SLICE).astype(int))
    fastsim.pairs(store, THRESHOLD)
    answers, _ = race(
        f"pairs at cosine {THRESHOLD}; FAISS timed on {len(rows):,} rows",
        lambda: fastsim.pairs(store, THRESHOLD),
        {"FAISS": (lambda: index.range_search(table[rows], THRESHOLD), len(table) / len(rows))},
        target=15,
    )
    ends, scores, partners = answers["FAISS"]
    firsts = np.repeat(rows, np.diff(ends).astype(int))
    theirs = {(a, b): s for a, b, s in zip(firsts, partners, scores, strict=True) if a < b}
    found = answers["fastsim"]
    found = found[found["row_a"].isin(rows)]
    ours = found.set_index(["row_a", "row_b"])["score"].to_dict()
    # Its float32 scores may fall on the other side of the threshold.
    differing = [(theirs | ours)[pair] for pair in theirs.keys() ^ ours.keys()]
    assert np.allclose(differing, THRESHOLD, rtol=0, atol=1e-5)


def test_duplicates(race, store):
    fastsim.duplicates(store, THRESHOLD)
    answers, _ = race(
        f"duplicates at cosine {THRESHOLD}",
        lambda: fastsim.duplicates(store, THRESHOLD),
        {"pairs": lambda: fastsim.pairs(store, THRESHOLD)},
        target=0.67,
    )
    dropped = set()
    for a, b in answers["pairs"][["row_a", "row_b"]].itertuples(index=False):
        if a not in dropped:
            dropped.add(b)
    assert answers["fastsim"]["row"].tolist() == sorted(dropped)


def test_ground_truth_and_recall(race, store, tmp_path):
    table = peers.prepared(store.vectors[:], "cosine")
    queries = table[np.random.default_rng(0).choice(len(table), (2, 2000))].sum(axis=0)
    answers, _ = race(
        "knn_graph of 2,000 other queries, k=100",
        lambda: fastsim.knn_graph(store, tmp_path / "g.h5", 100, queries=queries, overwrite=True),
        {"FAISS": peers.faiss_search(peers.flat_index(table), queries, 100)},
    )
    assert fastsim.recall(answers["fastsim"], answers["FAISS"][1]) > 0.999


def test_transformer(race, store):
    from sklearn.neighbors import KNeighborsTransformer

    samples = store.vectors[:20_000]
    answers, _ = race(
        f"KNeighborsTransformer of {len(samples):,} rows",
        lambda: fastsim.KNeighborsTransformer(n_neighbors=15).fit_transform(samples),
        {"scikit-learn": lambda: KNeighborsTransformer(n_neighbors=15).fit_transform(samples)},
    )
    assert np.allclose(answers["fastsim"].data, answers["scikit-learn"].data, atol=1e-3)


def with_copies(folder, copies, others):
    """A store in which one row's copies lie among other rows."""
    random = np.random.default_rng(0)
    vectors = random.standard_normal((copies + others, 384), np.float32)
    vectors[random.choice(len(vectors), copies, replace=False)] = vectors[0].copy()
    words = [f"doc{row}" for row in range(len(vectors))]
    with fastsim.convert(vectors, folder / "copies.h5", words=words) as made:
        fastsim.duplicates(made, THRESHOLD)  # so that no kernel is compiled while measuring
        return str(made.path)


def check_peak(record, case, code):
    peak = peak_memory(code).whole
    record(f"{case}, 32MB: whole process", f"{peak / MIB:.0f} MiB", "256 MiB")
    assert peak < 256 * MIB


def test_memory_of_duplicates(record, tmp_path):
    path = with_copies(tmp_path, 30_000, 10_000)
    code = f"assert len(fastsim.duplicates({path!r}, {THRESHOLD}, memory='32MB')) >= 29_999"
    check_peak(record, "duplicates with 30,000 copies of one row", code)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_memory_of_50_million_pairs(record, tmp_path, suffix):
    path, output = with_copies(tmp_path, 10_001, 0), tmp_path / f"pairs.{suffix}"
    code = f"""
        count = fastsim.pairs({path!r}, {THRESHOLD}, output={str(output)!r}, memory="32MB")
        assert count == 50_005_000
    """
    try:
        check_peak(record, f"pairs writing 50 million to .{suffix}", code)
    finally:
        output.unlink(missing_ok=True)
