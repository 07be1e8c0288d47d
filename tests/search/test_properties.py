"""Every search equals the oracle, bit for bit, whatever the data, budget, threads and screen."""

import os
from unittest import mock

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fastsim
from tests import oracle
from tests.tables import KINDS, table, words

EXAMPLES = int(os.environ.get("FASTSIM_EXAMPLES", 60))
RULES = ["3cosadd", "3cosmul", "euclidean", "pairdirection", "only-b", "ignore-a", "add-opposite"]


@st.composite
def cases(draw, most_rows=2500):
    """Drawn from one seed, since Hypothesis would favour the smallest choice of each."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))

    def one_of(*options):
        return options[random.integers(len(options))]

    dim = one_of(1, 2, 7, 16, 50, 301, 1025)
    rows = min(one_of(2, 5, 47, 97, 193, 700, 2500), most_rows, 300_000 // dim)
    among = one_of(None, None, np.flatnonzero(random.random(rows) < 0.6), np.arange(rows // 2 + 1))
    assume(among is None or len(among))
    return {
        "table": table(one_of(*KINDS), rows, dim, random.integers(2**32)),
        "metric": one_of(*oracle.METRICS),
        "k": one_of(1, 3, 10, 100, 10**6),
        "queries": one_of(1, 2, 3, 4, 17, 60),
        "among": among,
        "kernel": one_of("", "", "blas-float32"),
        "resources": {"memory": one_of("16MB", "1GB"), "threads": one_of(1, 2, 5)},
        "random": random,
    }


def call(function, case, *arguments, **keywords):
    among = None if case["among"] is None else words(case["among"])
    with mock.patch.dict(os.environ, FASTSIM_KERNEL=case["kernel"]):
        return function(*arguments, among=among, **case["resources"], **keywords)


def scorable_rows(case, metric, size):
    vectors = case["table"].astype(float)
    usable = {"cosine": vectors.any(axis=1), "correlation": np.ptp(vectors, axis=1) > 0}
    rows = np.flatnonzero(usable.get(metric, np.ones(len(vectors))))
    assume(len(rows))
    return case["random"].choice(rows, size)


@settings(max_examples=2 * EXAMPLES)
@given(case=cases())
def test_neighbours(make_store, case):
    vectors, metric, k = case["table"], case["metric"], case["k"]
    queries = scorable_rows(case, metric, case["queries"])
    with make_store(vectors) as store:
        found = call(fastsim.neighbours, case, store, words(queries), k, metric=metric)
    rows, scores = oracle.neighbours(vectors, queries, k, metric, case["among"])
    assert_array_equal(found.rows, rows)
    assert_array_equal(found.scores, scores)
    assert found.words == [words(line[line >= 0]) for line in rows]


@settings(max_examples=EXAMPLES)
@given(case=cases(700), rule=st.sampled_from(RULES), distinct=st.sampled_from([4, 9, 100]))
def test_analogy(make_store, case, rule, distinct):
    vectors, metric = case["table"], "euclidean" if rule == "euclidean" else "cosine"
    pool = scorable_rows(case, metric, distinct)
    questions = case["random"].choice(pool, (case["queries"], 3))
    if metric == "cosine" and rule != "3cosmul":
        units = (
            vectors[questions] / np.linalg.norm(vectors[questions].astype(float), axis=2)[..., None]
        )
        signs = {"pairdirection": (-1, 1, 0), "ignore-a": (0, 1, 1), "add-opposite": (1, -1, 1)}
        targets = np.einsum("w,qwd->qd", signs.get(rule, (-1, 1, 1)), units)
        questions = questions[np.linalg.norm(targets, axis=1) > 1e-9]
        assume(len(questions))
    with make_store(vectors) as store:
        found = call(
            fastsim.analogy, case, store, list(map(words, questions)), case["k"], rule=rule
        )
    lines = [oracle.analogy_scores(vectors, question, rule) for question in questions]
    rows, scores = oracle.top(lines, case["k"], metric, case["among"], questions)
    assert_array_equal(found.rows, rows)
    assert_array_equal(found.scores, scores)


@settings(max_examples=EXAMPLES)
@given(case=cases())
def test_rank(make_store, case):
    vectors, metric = case["table"], case["metric"]
    pairs, expected = [], []
    for query in scorable_rows(case, metric, case["queries"]):
        line = oracle.scores(vectors, vectors[query], metric)
        if len(ranking := oracle.ranking(line, metric, case["among"], [query])):
            place = int(len(ranking) * case["random"].random() ** 3)
            pairs.append(words([query, ranking[place]]))
            expected.append(place + 1)
    with make_store(vectors) as store:
        assert call(fastsim.rank, case, store, pairs, metric=metric).tolist() == expected


@settings(max_examples=EXAMPLES)
@given(case=cases(), banded=st.booleans())
def test_within(make_store, case, banded):
    vectors, metric = case["table"], case["metric"]
    queries = scorable_rows(case, metric, case["queries"])
    lines = [oracle.scores(vectors, vectors[query], metric) for query in queries]
    # Ends that are scores themselves test that both are inclusive.
    threshold, upper = np.sort(case["random"].choice(lines[0][~np.isnan(lines[0])], 2))
    low, high = threshold, upper if banded else np.inf
    if metric == "euclidean" and not banded:
        low, high = -np.inf, threshold
    expected = [
        (f"w{query}", f"w{row}", row, line[row])
        for query, line in zip(queries, lines, strict=True)
        for row in oracle.ranking(line, metric, case["among"], [query])
        if low <= line[row] <= high
    ]
    options = {"metric": metric, "upper": upper if banded else None}
    with make_store(vectors) as store:
        found = call(fastsim.within, case, store, words(queries), threshold, **options)
    assert list(found.itertuples(index=False)) == expected


@settings(max_examples=EXAMPLES)
@given(case=cases(300))
def test_graph(make_store, tmp_path_factory, case):
    vectors, metric, k = case["table"][:, :301], case["metric"], case["k"]
    target = tmp_path_factory.mktemp("graph") / "graph.h5"
    with make_store(vectors) as store:
        graph = call(fastsim.knn_graph, case, store, target, k, metric=metric)
    rows, scores = oracle.neighbours(vectors, range(len(vectors)), k, metric, case["among"])
    width = rows.shape[1]
    assert_array_equal(graph.rows[:, :width], rows)
    assert_array_equal(graph.scores[:, :width], scores)
    assert (graph.rows[:, width:] == -1).all()


def test_the_oracle_agrees_with_scipy():
    from scipy.spatial.distance import cdist

    vectors = table("normal", 20, 37).astype(float)
    for metric in ["cosine", "correlation", "euclidean"]:
        distances = cdist(vectors[:1], vectors, metric)[0]
        expected = distances if metric == "euclidean" else 1 - distances
        assert np.allclose(oracle.scores(vectors, vectors[0], metric), expected, atol=1e-14)
