"""Searches beside FAISS, NumPy and gensim. Each case checks that the answers agree."""

import functools
import json
import operator
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.test.utils import datapath
from numpy.testing import assert_allclose

import fastsim
from benchmarks import limits, peers
from tests.memory import MIB, peak_memory
from tests.tables import table as generated

# GloVe 840B's 342,912 lower-case words, computed without fastsim.
GLOVE_NEIGHBOURS = {
    "king": "kings .787661 prince .733774 queen .725261 throne .672600 kingdom .660405",
    "paris": "france .791633 hilton .725746 montreal .641668 lyon .635808 prague .632720",
    "cup": "cups .853869 bowl .674747 tablespoons .635977 teaspoon .630942 tablespoon .628703",
    "bank": "banks .824123 banking .776922 financial .669158 credit .668342 lender .649578",
}


@functools.lru_cache(1)
def in_ram(store, metric="cosine"):
    table = peers.prepared(store.raw.vectors.read(0, len(store)), metric)
    return table, peers.flat_index(table, metric)


@functools.lru_cache(1)
def panorama(store):
    return peers.panorama_search(in_ram(store)[0])


def sample(store, count):
    """Rows that can be queries, and their words."""
    usable = (store.raw.norms.read(0, len(store))[:, 1] > 0) & (
        store.raw.repeats.read(0, len(store))[:, 0] == 0
    )
    rows = np.random.default_rng(0).choice(np.flatnonzero(usable), count, count > usable.sum())
    return rows, store.raw.words_at(rows)


def repeated(function, times):
    return lambda: [function() for _ in range(times)][-1]


def race_neighbours(race, store, case, count, k=10, metric="cosine", target=None, before=None):
    (table, index), (rows, words) = in_ram(store, metric), sample(store, count)
    times = max(1, min(10, 500 // count))
    rivals = {"FAISS": repeated(peers.faiss_search(index, table[rows], k + 1), times)}
    if metric == "cosine" and before:
        # It takes its queries one by one, so a part of a large batch is timed.
        some = table[rows[:200]]
        search = functools.partial(panorama(store), some, k + 1)
        rivals["Panorama"] = search, times * count / len(some)
    if metric == "cosine" and k == 10:
        rivals["NumPy"] = repeated(lambda: peers.numpy_top(table, table[rows], k + 1), times)
    ours = repeated(lambda: fastsim.neighbours(store, words, k, metric=metric), times)
    ours()
    if before:
        library, theirs = before
        (before := repeated(lambda: library.neighbours(theirs, words, k), times))()
    case += f" ({times} calls)" if times > 1 else ""
    note = limits.share_of_limit(store, count, times)
    answers, _ = race(
        case, ours, rivals, target, rounds=5 if times > 1 else None, note=note, before=before
    )

    # The peers include the query itself, and order near ties as float32 rounding falls.
    theirs = answers["FAISS"][0]
    found = fastsim.neighbours(store, store[words], k + 1, metric=metric).scores
    found = found**2 if metric == "euclidean" else found
    scale = np.abs(theirs).max() if metric in ("dot", "euclidean") else 1
    assert store.raw.repeat_count or np.abs(found - theirs).max() < 1e-4 * scale
    if "Panorama" in answers:
        assert_allclose(answers["Panorama"][0], theirs[:200], atol=1e-4)
    if "NumPy" in answers:
        assert_allclose(answers["NumPy"], theirs, atol=1e-4)
        assert_allclose(answers["fastsim"].scores, found[:, 1:], atol=1e-12)


@pytest.mark.parametrize(
    ("count", "k", "target"),
    [
        *(
            pytest.param(*case, marks=pytest.mark.headline)
            for case in [(2000, 10, 3.5), (128, 10, 3), (16, 10, 3)]
        ),
        (2000, 100, 3.3),
        (2000, 1000, 1.5),
    ],
)
def test_cosine(race, store, baseline, baseline_store, count, k, target):
    case, before = f"{count:,} queries, k={k:,}", (baseline, baseline_store(store))
    race_neighbours(race, store, case, count, k, target=target, before=before)


def test_one_query(race, store, baseline, baseline_store):
    """From a word to its neighbours' words, for a different word each time."""
    table, words, names = in_ram(store)[0], sample(store, 30)[1], list(store.words)
    row_of = {word: store.index(word) for word in words}

    def with_numpy(word):
        scores = table @ table[row_of[word]]
        best = np.argpartition(scores, -11)[-11:]
        return [names[row] for row in best[np.argsort(-scores[best])] if row != row_of[word]]

    def each(library, opened):
        library.neighbours(opened, words[0])
        return lambda: [library.neighbours(opened, word).words[0] for word in words]

    answers, _ = race(
        "one query (30 words in turn)",
        each(fastsim, store),
        {"NumPy": lambda: list(map(with_numpy, words))},
        target=3.5 if len(store) > 500_000 else 3,
        rounds=9,
        note=limits.share_of_limit(store, 1, len(words)),
        before=each(baseline, baseline_store(store)),
    )
    assert answers["fastsim"] == answers["baseline"]
    # NumPy orders near ties as float32 rounding falls.
    assert sum(map(operator.eq, answers["fastsim"], answers["NumPy"])) >= 25


def test_small_budget(race, store):
    words = sample(store, 2000)[1]
    answers, _ = race(
        "2,000 queries, 32MB",
        lambda: fastsim.neighbours(store, words, memory="32MB"),
        {"default budget": lambda: fastsim.neighbours(store, words)},
        target=0.77,
        rounds=7,
    )
    assert (answers["fastsim"].scores == answers["default budget"].scores).all()


def google_questions(store):
    lines = Path(datapath("questions-words.txt")).read_text().lower().splitlines()
    asked = [line.split() for line in lines if not line.startswith(":")]
    known = {word for word in set(np.ravel(asked)) if word in store and store[word].any()}
    if not (questions := [words[:3] for words in asked if known.issuperset(words)]):
        pytest.skip("the table knows none of the Google questions")
    return questions


def test_analogies(race, store, baseline, baseline_store):
    questions, (table, index) = google_questions(store), in_ram(store)
    inputs = store.raw.rows_of(np.ravel(questions).tolist()).reshape(-1, 3)
    targets = peers.prepared(
        table[inputs[:, 1]] - table[inputs[:, 0]] + table[inputs[:, 2]], "cosine"
    )
    fastsim.analogy(store, questions[:1000])
    baseline.analogy(baseline_store(store), questions[:1000])
    answers, _ = race(
        f"{len(questions):,} Google analogies",
        lambda: fastsim.analogy(store, questions),
        {"FAISS": peers.faiss_search(index, targets, 4)},
        target=30,
        before=lambda: baseline.analogy(baseline_store(store), questions),
        note=limits.share_of_limit(store, len(np.unique(inputs))),
    )
    scores, rows = answers["FAISS"]
    scores[(rows[:, :, None] == inputs[:, None, :]).any(axis=2)] = -2
    assert_allclose(answers["fastsim"].scores[:, 0], scores.max(axis=1), atol=1e-4)


@pytest.mark.parametrize("rule", ["3cosmul", "euclidean"])
def test_other_analogy_rules(race, store, rule):
    questions = google_questions(store)
    answers, _ = race(
        f"Google analogies, {rule}",
        lambda: fastsim.analogy(store, questions, rule=rule),
        {"3cosadd": lambda: fastsim.analogy(store, questions)},
        target=0.5,
    )
    table = in_ram(store)[0] if rule == "3cosmul" else store.raw.vectors.read(0, len(store))
    for place in range(0, len(questions), len(questions) // 5 + 1):
        a, star, b = inputs = store.raw.rows_of(questions[place])
        if rule == "3cosmul":
            far, near, other = (1 + table[inputs] @ table.T) / 2
            keys = near * other / (far + 0.001)
        else:
            keys = -np.linalg.norm(table - (table[star] - table[a] + table[b]), axis=1)
        keys[inputs] = -np.inf
        assert answers["fastsim"].scores[place, 0] == pytest.approx(abs(keys.max()), 1e-4)


def test_rank(race, store):
    table, (rows, words) = in_ram(store)[0], sample(store, 4000)
    pairs = list(zip(words[:2000], words[2000:], strict=True))
    answers, _ = race(
        "rank of 2,000 pairs",
        lambda: fastsim.rank(store, pairs),
        {"NumPy": lambda: peers.numpy_ranks(table, rows[:2000], rows[2000:])},
        target=1,
    )
    assert np.median(np.abs(answers["fastsim"] - answers["NumPy"])) <= 1 + store.raw.repeat_count


def part_of(store):
    rows = np.unique(sample(store, min(100_000, len(store) // 2))[0])
    return store.raw.vectors.take(rows), store.raw.words_at(rows)


def test_graph(race, store, baseline, tmp_path):
    vectors, words = part_of(store)
    part = fastsim.convert(vectors, tmp_path / "part.h5", words=words)
    theirs = baseline.convert(vectors, tmp_path / "theirs.h5", words=words)
    table = peers.prepared(vectors, "cosine")
    answers, _ = race(
        f"graph of {len(words):,} words, k=10",
        lambda: fastsim.knn_graph(part, tmp_path / "graph.h5", overwrite=True),
        {"FAISS": peers.faiss_search(peers.flat_index(table), table, 11)},
        target=8,
        note=limits.share_of_limit(part, len(words) / 2),
        before=lambda: baseline.knn_graph(theirs, tmp_path / "before.h5", overwrite=True),
    )
    assert np.array_equal(answers["fastsim"].scores, answers["baseline"].scores)
    assert_allclose(answers["fastsim"].scores, answers["FAISS"][0][:, 1:], atol=1e-4)


def test_tied_graph(race, store, baseline, tmp_path):
    vectors, words = (column[:20_000] for column in part_of(store))
    tied = vectors * (np.random.default_rng(0).random((len(words), 1)) < 0.5)

    def graph(library, name, table):
        with warnings.catch_warnings(action="ignore"):
            made = library.convert(table, tmp_path / f"{name}.h5", words=words)
        target = tmp_path / f"{name}-graph.h5"
        return lambda: library.knn_graph(made, target, metric="euclidean", overwrite=True)

    answers, _ = race(
        f"Euclidean graph of {len(words):,} words, half of them zero",
        graph(fastsim, "tied", tied),
        {"no ties": graph(fastsim, "untied", vectors)},
        target=0.33,
        before=graph(baseline, "before", tied),
    )
    assert np.array_equal(answers["fastsim"].rows, answers["baseline"].rows)


@pytest.mark.parametrize("metric", ["dot", "euclidean", "correlation"])
def test_other_metrics(race, store, metric):
    race_neighbours(race, store, f"2,000 queries, {metric}", 2000, metric=metric, target=3)


def test_gpt2(race, tmp_path):
    with fastsim.convert("hf://openai-community/gpt2", tmp_path / "gpt2.h5") as store:
        race_neighbours(race, store, "GPT-2's tokens, 2,000 queries", 2000, target=2.5)


@pytest.mark.parametrize("spread", [1e-2, 1e-3, 1e-5, 1e-7, 0])
def test_data_that_the_screen_cannot_thin_out(race, tmp_path, spread):
    """Three tight clusters, far narrower than the codes can tell apart."""
    centres, noise = generated("normal", 3, 300), generated("normal", 200_000, 300, seed=1)
    vectors = centres[np.random.default_rng(0).integers(0, 3, len(noise))] + spread * noise
    words = [f"w{row}" for row in range(len(vectors))]
    with fastsim.convert(vectors, tmp_path / "tight.h5", words=words) as store:
        race_neighbours(race, store, f"3 clusters of spread {spread:g}", 2000, target=0.8)


def test_whole_command(race, record, store, tmp_path):
    word, binary = "king" if "king" in store else sample(store, 1)[1][0], tmp_path / "table.bin"
    fastsim.export(store, binary)
    script = (
        "import sys; from gensim.models import KeyedVectors as K; "
        "print(K.load_word2vec_format(sys.argv[1], binary=True).most_similar(sys.argv[2])[0][0])"
    )

    def run(*arguments, **environment):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.check_output(command, text=True, env=os.environ | environment)

    ours = functools.partial(run, "-m", "fastsim", "neighbours", store.path, word)
    ours()
    answers, _ = race(
        "the whole command", ours, {"gensim": lambda: run("-c", script, binary, word)}, 4
    )
    assert answers["gensim"].strip() in answers["fastsim"].split()
    start = time.perf_counter()
    ours(NUMBA_CACHE_DIR=str(tmp_path / "empty"))
    record("the first command ever", f"{time.perf_counter() - start:.1f} s", "15 s")


def test_gensim_one_query(race, store):
    word, keyed = sample(store, 1)[1][0], KeyedVectors(store.dim)
    keyed.add_vectors(list(store.words), store.raw.vectors.read(0, len(store)))
    keyed.fill_norms()
    answers, _ = race(
        "1 query, k=10 (10 calls)",
        repeated(lambda: fastsim.neighbours(store, word), 10),
        {"gensim": repeated(lambda: keyed.most_similar(word), 10)},
    )
    assert_allclose(answers["fastsim"].scores[0], [s for _, s in answers["gensim"]], atol=1e-4)


@pytest.mark.parametrize("job", ["neighbours", "analogy"])
def test_peak_memory(record, store, tmp_path, job):
    asked = sample(store, 2000)[1] if job == "neighbours" else google_questions(store)
    getattr(fastsim, job)(store, asked)
    (tmp_path / "asked").write_text(json.dumps(asked))
    setup = f"asked = json.load(open({str(tmp_path / 'asked')!r}))"
    peak = peak_memory(f"fastsim.{job}({str(store.path)!r}, asked, memory='32MB')", setup).whole
    record(f"{job}, 32MB: whole process", f"{peak / MIB:.0f} MiB", "256 MiB")
    assert peak < 256 * MIB


def test_reference_neighbours(store):
    if len(store) != 342_912:
        pytest.skip("not the table that the values are for")
    found = fastsim.neighbours(store, list(GLOVE_NEIGHBOURS), 5)
    expected = [line.split() for line in GLOVE_NEIGHBOURS.values()]
    assert found.words == [line[::2] for line in expected]
    assert_allclose(found.scores, [list(map(float, line[1::2])) for line in expected], atol=1e-6)
