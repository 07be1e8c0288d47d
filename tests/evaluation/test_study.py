"""`evaluate` on small stores, against NumPy and SciPy."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial import distance

import fastsim
from fastsim.datasets import Task, read_task

ROWS = 80


@pytest.fixture(scope="module")
def truth():
    return np.random.default_rng(0).normal(size=(ROWS, 8))


@pytest.fixture(scope="module")
def stores(make_store, truth):
    """Copies of the truth with more and more noise. The last two lack some words."""
    random = np.random.default_rng(1)
    shapes = {"good": (0.1, ROWS, 8), "fair": (0.8, ROWS, 7), "poor": (2, 70, 6), "bad": (5, 60, 6)}
    return {
        name: make_store((truth + noise * random.normal(size=truth.shape))[:rows, :dim])
        for name, (noise, rows, dim) in shapes.items()
    }


def ratings(truth, seed=0, count=200):
    random = np.random.default_rng(seed)
    pairs = {tuple(sorted(random.choice(ROWS, 2, replace=False))) for _ in range(count)}
    rows = [(f"w{i}", f"w{j}", -distance.cosine(truth[i], truth[j])) for i, j in sorted(pairs)]
    return pd.DataFrame(rows, columns=["word1", "word2", "rating"])


def rho(store, pairs, metric="cosine"):
    between = getattr(distance, metric)
    near = [-between(*np.float64(store[[a, b]])) for a, b, _ in pairs.to_numpy()]
    return stats.spearmanr(near, pairs["rating"]).statistic


def known(store, pairs):
    return pairs[[a in store and b in store for a, b, _ in pairs.to_numpy()]]


def test_own_and_shared_scores(stores, truth):
    pairs = ratings(truth)
    report = fastsim.evaluate(stores, pairs, metric=["cosine", "correlation", "euclidean"], draws=0)
    shared = known(stores["bad"], pairs)
    assert len(report.scores) == 12
    for row in report.scores.itertuples():
        own = known(stores[row.store], pairs)
        assert (row.used, row.total, row.used_shared) == (len(own), len(pairs), len(shared))
        assert row.score == pytest.approx(rho(stores[row.store], own, row.metric))
        assert row.score_shared == pytest.approx(rho(stores[row.store], shared, row.metric))
        assert row.low < row.score < row.high
    test = report.comparisons.query("a == 'good' and b == 'poor' and metric == 'cosine'").iloc[0]
    both = known(stores["poor"], pairs)
    assert test["difference"] == pytest.approx(
        rho(stores["good"], both) - rho(stores["poor"], both)
    )
    assert 0 < test["p"] <= test["p_adjusted"] < 0.001
    assert "good is better than poor" in str(report)


def test_dropped_and_substituted_words_are_listed(make_store):
    store = make_store([[1, 0], [1, 1], [-1, 2.0], [0, 0]], ["cat", "Dog", "sky", "zero"])
    pairs = [("cat", "dog", 3), ("cat", "sky", 1), ("emu", "cat", 2), ("zero", "cat", 2)]
    report = fastsim.evaluate({"s": store}, {"mine": pd.DataFrame(pairs)})
    assert report.words[["word", "status", "as"]].to_numpy().tolist() == [
        ["dog", "substituted", "Dog"],
        ["emu", "unknown", ""],
        ["zero", "no direction", "zero"],
    ]
    items = report.items("mine")
    assert list(items["used"]) == [True, True, False, False]
    assert list(items["value"][:2]) == pytest.approx([0.5**0.5, -(0.2**0.5)])


def test_a_tie_favours_no_choice(make_store):
    store = make_store([[1, 0], [1, 1], [1, 1], [0, 1.0]], "pxyz")
    for choices in ("xyz", "yxz", "zyx"):
        table = pd.DataFrame([["p", *choices, "x"]], columns=["probe", "a", "b", "c", "answer"])
        scores = fastsim.evaluate(store, table).scores
        assert (scores["score"].item(), scores["chance"].item()) == (0.5, 1 / 3)


@pytest.mark.parametrize("rule", ["3cosadd", "euclidean"])
def test_analogies_by_section_with_several_answers(stores, rule):
    vectors = np.float64(stores["good"][[f"w{row}" for row in range(ROWS)]])
    if rule == "3cosadd":
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    random, rows, right = np.random.default_rng(2), [], {"big": [], "small": []}
    for section in ["big"] * 40 + ["small"] * 10:
        a, a_star, b = inputs = random.choice(ROWS, 3, replace=False)
        gaps = np.linalg.norm(vectors - (vectors[a_star] - vectors[a] + vectors[b]), axis=1)
        gaps[inputs] = np.inf
        answers = random.choice(ROWS, 30)
        right[section].append(gaps.argmin() in answers)
        rows.append([section, *(f"w{row}" for row in inputs), [f"w{row}" for row in answers]])
    task = read_task(pd.DataFrame(rows, columns=["section", "a", "a*", "b", "answers"]))
    means = [np.mean(values) for values in right.values()]
    scores = fastsim.evaluate(stores["good"], task, rule=rule).scores["score"]
    assert list(scores) == pytest.approx([np.mean(right["big"] + right["small"]), *means])
    as_bats = dataclasses.replace(task, averages_sections=True)
    scores = fastsim.evaluate(stores["good"], as_bats, rule=rule).scores["score"]
    assert scores[0] == pytest.approx(np.mean(means))


def test_association_on_own_and_shared_cues(stores, monkeypatch, tmp_path):
    monkeypatch.setenv("FASTSIM_CACHE", str(tmp_path))
    random, links = np.random.default_rng(3), np.zeros((ROWS, ROWS))
    for cue in range(ROWS):
        links[cue, (cue + random.choice(range(1, ROWS), 8, replace=False)) % ROWS] = random.random(
            8
        )
    norms = [(f"w{i}", f"w{j}", links[i, j]) for i, j in np.argwhere(links)]
    norms = pd.DataFrame(norms, columns=["cue", "response", "strength"])
    u, sigma, _ = np.linalg.svd((both := links + links.T) + both @ both)

    def order(vectors):
        return distance.cdist(vectors, vectors, "cosine").argsort(axis=1)[:, 1:]

    def expected(count):
        found = order(stores["good"][[f"w{row}" for row in range(count)]])
        gold = order((u * sigma)[:count, :-1])
        overlaps = [len({*x[:50]} & {*y[:50]}) / 50 for x, y in zip(found, gold, strict=True)]
        ranks = np.argwhere(found == links.argmax(axis=1)[:count, None])[:, 1] + 1
        return pytest.approx([np.mean(overlaps), np.median(ranks)])

    two = {name: stores[name] for name in ("good", "poor")}
    task, built = Task("norms", "association", "association", norms), []
    for _ in range(2):
        scores = fastsim.evaluate(two, task, draws=0).scores.query("store == 'good'")
        assert list(scores["score"]) == expected(ROWS)
        assert list(scores["score_shared"]) == expected(70)
        built += [path.stat().st_mtime_ns for path in tmp_path.glob("association-*.h5")]
    assert len(built) == 2 and built[0] == built[1]


def test_dev_and_test_items_make_up_the_whole(stores, truth):
    pairs = ratings(truth)
    dev, store = read_task(pairs).dev, stores["fair"]
    for split, chosen in [("dev", pairs[dev]), ("test", pairs[~dev])]:
        report = fastsim.evaluate(store, pairs, split=split)
        assert report.scores["score"].item() == pytest.approx(rho(store, chosen))
        assert f"Only the {split} items" in " ".join(str(report).split())


def test_correlations_across_stores(stores, truth):
    tasks = {"x": ratings(truth, 1), "y": ratings(truth, 2)}
    sizes = {"good": "840B", "fair": 6e9, "poor": "100M", "bad": 10**6}
    report = fastsim.evaluate(stores, tasks, corpus_sizes=sizes, draws=0)
    x, y = ([rho(s, known(s, pairs)) for s in stores.values()] for pairs in tasks.values())
    assert report.task_correlations().loc["x", "y"] == pytest.approx(stats.pearsonr(x, y)[0])
    expected = [stats.pearsonr(x, v)[0] for v in (np.log10([840e9, 6e9, 1e8, 1e6]), [8, 7, 6, 6])]
    assert list(report.property_correlations()["x"]) == pytest.approx(expected)
    assert "needs at least 5 stores" in str(report) and "Pearson" not in str(report)
    five = fastsim.evaluate(stores | {"twin": stores["good"]}, tasks, corpus_sizes=sizes, draws=0)
    assert "±0.878" in str(five) and f"{five.task_correlations().loc['x', 'y']:.3f}" in str(five)
    assert "log10 corpus size" not in str(five)  # which only four of them have

    two = {name: stores[name] for name in ("good", "bad")}
    report = fastsim.evaluate(two, tasks, corpus_sizes={"good": 1, "bad": 2}, draws=0)
    assert "needs at least 5 stores" in " ".join(str(report).split())
    with pytest.raises(fastsim.FastsimError, match="at least 3 stores"):
        report.task_correlations()


def test_ridge_map(stores, truth):
    words = [f"w{row}" for row in range(ROWS)]
    ridge = fastsim.evaluate(stores, ratings(truth), ridge=words, draws=0).ridge
    row = ridge.set_index(["source", "target"]).loc[("poor", "good")]
    direct = fastsim.predictability(stores["poor"], stores["good"], sorted(words[:70]))
    assert (len(ridge), row["used"], row["r2"]) == (12, 70, pytest.approx(direct))


def test_failures_lose_nothing_else(stores, truth, make_store, tmp_path):
    (tmp_path / "broken.csv").write_text("x,y,1\nx,z,oops\ny,z,2\n")
    three = {"good": stores["good"], "fair": stores["fair"], "other": make_store(np.eye(3), "xyz")}
    report = fastsim.evaluate(
        three, [tmp_path / "broken.csv", ratings(truth), "men"], data_dir=tmp_path
    )
    broken, absent, empty = report.problems
    assert "line 2" in broken and "men was not scored" in absent and "other has no score" in empty
    scores = report.scores.set_index("store")
    assert scores.loc["other", "used"] == 0 and np.isnan(scores.loc["other", "score"])
    assert scores.loc["good", "score_shared"] == scores.loc["good", "score"] > 0.9
    assert list(report.comparisons["p"].notna()) == [True, False, False]
    assert "other has no score" in str(report)
    assert "other has no score" in report.save(tmp_path / "r.html").read_text("utf-8")


def test_rows_are_grouped_by_what_they_measure(minilm, data_dir):
    tasks = ["rd300", "men", "ws353", "simlex999", "ws353-rel", "simlex999/verbs"]
    scores = fastsim.evaluate(minilm, tasks).scores.query("level < 2")
    assert list(zip(scores["measures"], scores["task"], strict=True)) == [
        *[("similarity", "simlex999"), ("similarity", "simlex999/verbs")],
        *[("relatedness", "men"), ("relatedness", "ws353-rel")],
        *[("mixed", "ws353"), ("synonyms", "rd300")],
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "manhattan"}, "manhattan"),
        ({"rule": "4cosadd"}, "3cosadd"),
        ({"protocol": "strict"}, "gensim"),
        ({"split": "train"}, "dev"),
        ({"corpus_sizes": {"nobody": 1}}, "nobody"),
        ({"corpus_sizes": {"good": "big"}}, "6B"),
        ({"memory": "lots"}, "64MB"),
        ({"diagnostics": "luck"}, "luce"),
        ({"tasks": []}, "no tasks"),
        (
            {"tasks": pd.DataFrame([list("pqrs")]), "metric": "dot"},
            "no analogy rule",
        ),
    ],
)
def test_bad_requests(stores, truth, options, message):
    with pytest.raises(fastsim.FastsimError, match=message):
        fastsim.evaluate(stores, **({"tasks": ratings(truth)} | options))


def test_stores_are_named_by_stem(stores, truth):
    store = stores["good"]
    report = fastsim.evaluate(str(store.path), ratings(truth))
    assert report.scores["store"].item() == store.path.stem
    with pytest.raises(fastsim.FastsimError, match="two stores are named"):
        fastsim.evaluate([store, store.path], ratings(truth))


def test_many_stores_get_a_table_of_the_unbeaten(stores, truth, tmp_path):
    report = fastsim.evaluate(stores | {"twin": stores["good"]}, ratings(truth), draws=0)
    assert "pairs cosine good, twin" in " ".join(str(report).split())
    tables = report.save(tmp_path / "r.tex").read_text("utf-8")
    assert r"Chance & good & fair & poor \\" in tables and r"Chance & bad & twin \\" in tables
