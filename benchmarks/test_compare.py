"""Comparing at full size: speed beside SciPy, memory, and figures computed without fastsim."""

import functools
import itertools
import time
from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

import fastsim
from benchmarks import peers
from fastsim.compare.linear import ridge_r2
from fastsim.datasets import concrete_words
from fastsim.evaluation.protocol import rows_of
from fastsim_store.support.resources import Resources
from tests.memory import MIB, peak_memory

VALUES = 50_000_000
RSA_WORDS = 5000


@pytest.fixture
def glove(store):
    if (store.path.stem, len(store)) != ("glove", 342_912):
        pytest.skip("the reference figures are for the GloVe table")
    return store


@pytest.fixture(scope="session")
def other(source, pytestconfig, converted):
    """The second table, for the first to be compared with."""
    sources = pytestconfig.getoption("vectors")
    if len(sources) < 2 or source != sources[0]:
        pytest.skip("runs once, on the first two tables")
    with converted(fastsim, Path(sources[1]).stem, lambda: sources[1]) as opened:
        yield opened


@pytest.fixture(scope="session")
def aligned(other, store):
    """The shared words, and each store's unit vectors for them in one order, as peers get them."""
    words = list(dict.fromkeys(store.words))
    words = list(itertools.compress(words, other.raw.find(words) >= 0))
    tables = store[words], other[words]
    scored = tables[0].any(axis=1) & tables[1].any(axis=1)
    tables = [peers.prepared(table[scored], "cosine") for table in tables]
    return list(itertools.compress(words, scored)), tables


@pytest.fixture
def versus(other, store, race, baseline, baseline_store):
    """Race `call(fastsim, a, b)` with a peer, and with the same call at an earlier commit."""

    def run(case, call, name, peer, target, tolerance):
        ours = functools.partial(call, fastsim, store, other)
        before = functools.partial(call, baseline, baseline_store(store), baseline_store(other))
        ours()  # compiles the kernels, and joins the words
        answers, _ = race(case, ours, {name: peer}, target, before=before)
        assert np.abs(answers["fastsim"] - answers[name]).mean() < tolerance
        assert np.array_equal(answers["fastsim"], answers["baseline"])

    return run


def sample(aligned, count):
    places = np.random.default_rng(0).choice(len(aligned[0]), count, replace=False)
    return places, [aligned[0][place] for place in places]


@pytest.mark.parametrize(
    ("count", "target"), [pytest.param(2000, 3, marks=pytest.mark.headline), (1, 1)]
)
def test_rank_overlap_of_some_words(aligned, versus, count, target):
    places, words = sample(aligned, count)
    searches = [peers.faiss_search(peers.flat_index(t), t[places], 51) for t in aligned[1]]

    def peer():
        lists = zip(places.tolist(), *(search()[1].tolist() for search in searches), strict=True)
        return np.array([len({*first} & {*second} - {own}) / 50 for own, first, second in lists])

    def call(library, a, b):
        return library.rank_overlap(a, b, words).to_numpy()

    versus(f"rank overlap of {count:,}, again", call, "faiss", peer, target, 0.005)


def test_rank_correlation(aligned, versus):
    places, words = sample(aligned, 100)

    def peer():
        lines = zip(places, *(table[places] @ table.T for table in aligned[1]), strict=True)
        return np.array([spearmanr(np.delete(x, at), np.delete(y, at))[0] for at, x, y in lines])

    def call(library, a, b):
        return library.rank_correlation(a, b, words).to_numpy()

    versus("rank correlation, 100 words", call, "scipy", peer, 4, 1e-6)


def test_rsa(aligned, versus):
    places, words = sample(aligned, 2000)

    def peer():
        lower, chosen = np.tri(len(places), k=-1, dtype=bool), (t[places] for t in aligned[1])
        return spearmanr(*((vectors @ vectors.T)[lower] for vectors in chosen))[0]

    def call(library, a, b):
        return library.rsa(a, b, words)

    versus("rsa, 2,000 words", call, "scipy", peer, 3, 1e-6)


def test_drift(aligned, store, other, race):
    x, y = store[aligned[0]].astype(float), other[aligned[0]].astype(float)
    if x.shape != y.shape:
        pytest.skip("SciPy aligns only tables of one width")

    def peer():
        turned = x @ orthogonal_procrustes(x, y)[0]
        return 1 - np.vecdot(turned, y) / np.sqrt(np.vecdot(turned, turned) * np.vecdot(y, y))

    answers, _ = race(
        "drift, all shared words", lambda: fastsim.drift(store, other), {"scipy": peer}
    )
    assert answers["fastsim"][aligned[0]].to_numpy() == pytest.approx(answers["scipy"], abs=1e-9)


def test_spearman_of_two_maps(race, record, tmp_path):
    random, paths = np.random.default_rng(0), [str(tmp_path / f"{name}.npy") for name in "xy"]
    x = random.standard_normal(VALUES, np.float32)
    y = x + random.standard_normal(VALUES, np.float32)
    for path, values in zip(paths, (x, y), strict=True):
        np.save(path, values)
    maps, case = [np.load(path, "r") for path in paths], "spearman, 50 million values, 64MB"
    answers, _ = race(
        case,
        lambda: fastsim.spearman(*maps, memory="64MB"),
        {"scipy": lambda: spearmanr(x, y).statistic},
        target=1,
    )
    assert answers["fastsim"] == pytest.approx(answers["scipy"], abs=1e-12)
    setup = f"import numpy; maps = [numpy.load(path, 'r') for path in {paths}]"
    peak = peak_memory("fastsim.spearman(*maps, memory='64MB')", setup).whole / MIB
    record(case, f"{peak:.0f} MiB", "320 MiB")
    assert peak < 320
    for path in tmp_path.iterdir():
        path.unlink()


def test_rank_overlap_of_the_whole_shared_vocabulary(store, other, record):
    fastsim.rank_overlap(store, other, 2000, among=2000)  # compiles the kernels
    start, paths = time.perf_counter(), [str(store.path), str(other.path)]
    peak = peak_memory(f"fastsim.rank_overlap(*{paths}, memory='32MB')").whole / MIB
    case, seconds = "rank overlap, all shared words, k=50, 32MB", time.perf_counter() - start
    record(case, f"{peak:.0f} MiB", "256 MiB", f"{seconds:.0f} s")
    assert peak < 256


def test_rsa_that_spills(store, other, race):
    words = [word for word in dict.fromkeys(store.words[: 4 * RSA_WORDS]) if word in other]
    words = [word for word in words if store[word].any() and other[word].any()][:RSA_WORDS]
    tables = store[words], other[words]
    answers, _ = race(
        f"rsa, {len(words):,} words, 64MB",
        lambda: fastsim.rsa(store, other, words, memory="64MB"),
        {"scipy": lambda: spearmanr(*(pdist(table, "cosine") for table in tables)).statistic},
    )
    assert answers["fastsim"] == pytest.approx(answers["scipy"], abs=1e-8)


def brysbaert_rows(store):
    """The figures look words up as an evaluation does: exactly, or else in any case."""
    return rows_of(store, concrete_words(), fastsim.Protocol())


def test_reference_hubness(glove):
    rows = brysbaert_rows(glove)
    found = fastsim.hubness(glove, among=glove.raw.words_at(rows[rows >= 0]))
    figures = found.skewness, found.robin_hood, found.antihubs, found.hub_occurrence
    assert (found.size, found.hubs["count"][0]) == (33_483, 150)
    assert figures == pytest.approx((2.019840, 0.299898, 0.027029, 0.303019), abs=1e-6)


def test_reference_ridge(glove, tmp_path):
    minilm = fastsim.convert("hf://sentence-transformers/all-MiniLM-L6-v2", tmp_path / "minilm.h5")
    rows = np.array([brysbaert_rows(glove), brysbaert_rows(minilm)])
    rows = rows[:, (rows >= 0).all(axis=0)]
    assert rows.shape[1] == 11_415
    assert ridge_r2(glove, minilm, rows, Resources.of()) == pytest.approx(0.307518, abs=1e-6)
    assert ridge_r2(minilm, glove, rows[::-1], Resources.of()) == pytest.approx(0.381637, abs=1e-6)
