"""An argument is used as it was meant, or refused: each kind, through each call that takes it."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fastsim
from fastsim import experiments, safeguards
from fastsim.datasets import Task
from tests.memory import MIB, peak_memory

pytestmark = pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")

SIZE = 24
WORDS = [f"w{row}" for row in range(SIZE)]
IDS = np.random.default_rng(0).permutation(SIZE).tolist()
MASK = np.arange(SIZE) % 3 > 0
VECTORS = np.random.default_rng(1).normal(size=(2, SIZE, 4)).astype(np.float32)
_names = itertools.count()


@pytest.fixture(scope="module")
def a(make_store):
    return make_store(VECTORS[0])


@pytest.fixture(scope="module")
def b(make_store):
    return make_store(VECTORS[1])


@pytest.fixture(scope="module")
def by_id(make_store):
    return [make_store(vectors, IDS) for vectors in VECTORS]


def new(store):
    return store.path.with_name(f"made{next(_names)}.h5")


def sheet(store):
    return pd.DataFrame({"cue": [store.words[1]], "response": [store.words[2]]})


SELECTING = {
    "neighbours": lambda a, b, x: fastsim.neighbours(a, a.words[1], SIZE, among=x).rows,
    "source_among": lambda a, b, x: (
        fastsim.neighbours(a, a.words[1], source=b, correction="csls", source_among=x).scores
    ),
    "within": lambda a, b, x: fastsim.within(a, a.words[1], -1, among=x)["row"],
    "rank": lambda a, b, x: fastsim.rank(a, a.words[1:3], among=x),
    "analogy": lambda a, b, x: fastsim.analogy(a, a.words[:3], SIZE, among=x).rows,
    "knn_graph": lambda a, b, x: fastsim.knn_graph(a, new(a), 3, among=x).rows[:],
    "hubness": lambda a, b, x: fastsim.hubness(a, 3, among=x).skewness,
    "frequency_law": lambda a, b, x: fastsim.frequency_law(a, 3, among=x).exponent,
    "rank_overlap": lambda a, b, x: fastsim.rank_overlap(a, b, k=5, among=x),
    "rank_correlation": lambda a, b, x: fastsim.rank_correlation(a, b, a.words[1], among=x),
    "drift": lambda a, b, x: fastsim.drift(a, b, among=x),
    "align": lambda a, b, x: fastsim.align(a, b, new(a), words=x).vectors[:],
    "transform": lambda a, b, x: fastsim.transform(a, new(a), centre=True, among=x).vectors[:],
    "density": lambda a, b, x: experiments.density(a, a.words[1], 5, among=x),
    "score": lambda a, b, x: fastsim.score(a, sheet(a), density=5, among=x)["cue_density"],
}

LISTING = {
    "neighbours": lambda a, b, x: fastsim.neighbours(a, x),
    "within": lambda a, b, x: fastsim.within(a, x, 0),
    "exclude": lambda a, b, x: fastsim.neighbours(a, a.words[9], exclude=x),
    "pairwise": lambda a, b, x: fastsim.pairwise(a, x),
    "others": lambda a, b, x: fastsim.pairwise(a, "w1", x),
    "match": lambda a, b, x: fastsim.match(a, x),
    "embed": lambda a, b, x: fastsim.embed(a, x),
    "cka": lambda a, b, x: fastsim.cka(a, b, x),
    "rsa": lambda a, b, x: fastsim.rsa(a, b, x),
    "rank_overlap": lambda a, b, x: fastsim.rank_overlap(a, b, x),
    "rank_correlation": lambda a, b, x: fastsim.rank_correlation(a, b, x),
    "drift": lambda a, b, x: fastsim.drift(a, b, x),
    "mantel": lambda a, b, x: fastsim.mantel(a, b, words=x),
    "stimuli": lambda a, b, x: fastsim.stimuli(a, x, {"any": (-1, 1)}),
    "density": lambda a, b, x: experiments.density(a, x),
    "forward_flow": lambda a, b, x: experiments.forward_flow(a, x),
    "fluency_switches": lambda a, b, x: experiments.fluency_switches(a, x),
    "divergent_association": lambda a, b, x: experiments.divergent_association(a, x, valid=False),
}

PAIRING = {
    "similarity": lambda a, x: fastsim.similarity(a, x),
    "rank": lambda a, x: fastsim.rank(a, x),
    "align": lambda a, x: fastsim.align(a, a, new(a), x).vectors[:],
    "translation": lambda a, x: fastsim.evaluate_translation(a, a, x, k=SIZE).items["rank"],
}


def each(table):
    return pytest.mark.parametrize("call", table.values(), ids=table)


def refuses(call, *arguments, saying=None):
    with pytest.raises(fastsim.FastsimError, match=saying):
        call(*arguments)


@each(SELECTING)
def test_a_mask_in_any_form_selects_its_rows(a, b, make_store, call):
    chosen = list(itertools.compress(WORDS, MASK))
    expected = call(a, b, chosen)
    subset = make_store(VECTORS[1][MASK], chosen)
    for mask in [
        MASK.astype(np.uint8),
        MASK.astype(int).tolist(),
        pd.Series(MASK.astype(int)),
        pd.Series(MASK, WORDS, object)[::-1],
        pd.Series(MASK.astype(np.int16), WORDS)[::-1],
        dict(zip(WORDS, MASK, strict=True)),
        set(np.flatnonzero(MASK)),
        subset,
        fastsim.KeyedVectors(subset),
    ]:
        assert_array_equal(call(a, b, mask), expected)


@each(SELECTING)
def test_an_unclear_selection_is_refused(a, b, call):
    for among, saying in [
        ({"w1": ["w2", "w3"]}, "mapping"),
        (MASK.astype(int)[1:], "mask of 23"),
        (MASK * 2, "mask or rows"),
        (pd.Series(MASK)[::-1], "index"),
        (pd.DataFrame({"w1": WORDS, "w2": WORDS}), "one column"),
        (a.vectors, "one column"),
        (MASK.astype(float), "must be words"),
    ]:
        refuses(call, a, b, among, saying=saying)


@each(SELECTING)
def test_integers_are_refused_where_they_could_be_ids(by_id, call):
    ids = list(itertools.compress(IDS, MASK))
    for among in [ids, np.array(ids), range(SIZE)]:
        refuses(call, *by_id, among, saying=r"map\(str, ids\), or rows as a mask")
    refuses(call, *by_id, pd.Series(MASK), saying="index")
    expected = call(*by_id, np.isin(np.arange(SIZE), np.flatnonzero(MASK)))
    assert_array_equal(call(*by_id, map(str, ids)), expected)
    assert_array_equal(call(*by_id, pd.Series(MASK, IDS).rename(str)), expected)


@each(LISTING)
def test_what_is_no_list_of_words_is_refused(a, b, by_id, call):
    table = pd.DataFrame(np.array(WORDS).reshape(-1, 6), columns=WORDS[:6])
    for words in [dict(zip(WORDS[:6], WORDS[6:], strict=False)), table, MASK]:
        refuses(call, a, b, words)
    refuses(call, *by_id, IDS[:4], saying="as text")


@pytest.mark.parametrize("name", ["pairwise", "others", "density", "stimuli"])
def test_another_stores_vectors_are_never_passed_over(a, b, name):
    for other in (b, fastsim.KeyedVectors(b)):
        refuses(LISTING[name], a, b, other, saying="vectors would not be used")


@pytest.mark.parametrize(
    "name", ["mantel", "forward_flow", "fluency_switches", "divergent_association"]
)
def test_a_set_is_refused_where_order_matters(a, b, name):
    refuses(LISTING[name], a, b, set(WORDS), saying="a set has none")


def test_stores_and_columns_need_an_order(a, b):
    refuses(fastsim.join, {a, b}, new(a), saying="in order")
    refuses(fastsim.score, a, sheet(a), {"cue", "response"}, saying="a list of the names")


@each(PAIRING)
def test_pairs_in_any_form(a, tmp_path, call):
    pairs = [("w1", "w2"), ("w3", "w4")]
    (path := tmp_path / "pairs.csv").write_text("word1,word2\nw1,w2\nw3,w4\n")
    expected = call(a, pairs)
    for given in [dict(pairs), {"w1": ["w2"], "w3": {"w4"}}, pd.Series(pairs), pd.DataFrame(pairs)]:
        assert_array_equal(call(a, given), expected)
    assert_array_equal(call(a, path), expected)
    for given in [{"w1", "w2"}, [{"w1", "w2"}], [{"w1": "w3", "w2": "w4"}], a, a.vectors]:
        refuses(call, a, given, saying="pairs of words")


def test_a_series_by_word_is_a_dictionary_but_not_one_pair(a):
    series = pd.Series({"w1": "w2", "w3": "w4"})
    for name in ("similarity", "rank"):
        refuses(PAIRING[name], a, series, saying="to_dict")
    for name in ("align", "translation"):
        assert_array_equal(PAIRING[name](a, series), PAIRING[name](a, series.to_dict()))
    refuses(fastsim.analogy, a, {"w1": "w2", "w3": "w4", "w5": "w6"}, saying="triples")


def test_a_store_as_queries_gives_its_vectors(a, b, make_store):
    for options in [
        {},
        {"correction": "csls"},
        {"exclude": {"w1": "w2"}, "exclude_variants": True},
    ]:
        expected = fastsim.neighbours(a, WORDS, source=b, **options).to_frame()
        for queries in (b, fastsim.KeyedVectors(b)):
            assert fastsim.neighbours(a, queries, **options).to_frame().equals(expected)
    plain = fastsim.within(a, VECTORS[1], 0.5)
    found = fastsim.within(a, b, 0.5)
    assert found["query"].tolist() == [WORDS[place] for place in plain["query"]]
    for same in (found, fastsim.within(a, fastsim.KeyedVectors(b).vectors, 0.5)):
        assert same[["row", "score"]].equals(plain[["row", "score"]])
    assert fastsim.neighbours(a.path, a).words == fastsim.neighbours(a, WORDS).words
    refuses(fastsim.within, a, make_store(np.eye(3)), 0, saying="3 dimensions")
    refuses(lambda: fastsim.neighbours(a, b, source=a), saying="only one")


def test_stored_queries_stream(make_store):
    path = make_store(np.random.default_rng(0).standard_normal((24_000, 300), np.float32)).path
    setup = f"""
        s = fastsim.open({str(path)!r})
        fastsim.neighbours(s, s.vectors[:2000], 1, among=100, memory="16MiB")
        model = fastsim.KeyedVectors(s)
    """
    code = """
        for queries in (s.vectors, model.vectors, s):
            fastsim.neighbours(s, queries, 1, among=100, memory="16MiB")
    """
    assert peak_memory(code, setup).added < 16 * MIB


def test_exclusions_that_would_miss_their_query_are_refused(a):
    for queries, exclude in [
        ("w1", {"W1": ["w2"]}),
        (["w1", "w2"], {"w1": "w3", "W2": "w4"}),
        ("w1", {0: "w2"}),
        (a["w1"], {"w1": "w2"}),
        ("w1", {"w2": True}),
        ("w1", pd.Series({"w1": "w2"})),
    ]:
        with pytest.raises(fastsim.FastsimError, match="exclude"):
            fastsim.neighbours(a, queries, exclude=exclude)
    first, second = fastsim.neighbours(a, "w1", 2).words[0]
    assert fastsim.neighbours(a, "w1", 1, exclude={"w1": first, "w2": second}).words == [[second]]


KEYED = {
    "getitem": lambda model, x: model[x],
    "distances": lambda model, x: model.distances("w1", x),
    "most_similar_to_given": lambda model, x: model.most_similar_to_given("w1", x),
    "vectors_for_all": lambda model, x: model.vectors_for_all(x),
    "get_mean_vector": lambda model, x: model.get_mean_vector(x),
    "most_similar": lambda model, x: model.most_similar(x),
    "most_similar_cosmul": lambda model, x: model.most_similar_cosmul("w1", x),
    "n_similarity": lambda model, x: model.n_similarity(x, ["w1"]),
    "doesnt_match": lambda model, x: model.doesnt_match(x),
}


@each(KEYED)
def test_keyed_vectors_take_no_mask_or_table_for_keys(a, call):
    model = fastsim.KeyedVectors(a)
    table = pd.DataFrame({"w1": WORDS, "w2": WORDS})
    for keys in [MASK, MASK.tolist(), MASK.astype(int), pd.Series({"w7": 3, "w8": 2}), table]:
        refuses(call, model, keys)


def test_keyed_vectors_drop_no_weights(a, b):
    model = fastsim.KeyedVectors(a)
    for name in ("get_mean_vector", "most_similar", "most_similar_cosmul", "n_similarity"):
        for terms in ({"w2": 1, "w3": -1}, b):
            refuses(KEYED[name], model, terms, saying="would be ignored")
    weights = pd.Series({"w2": 1, "w3": 4})
    for wrong in (weights[::-1], {2: 1, 3: 4}):
        refuses(model.get_mean_vector, ["w2", "w3"], wrong, saying="order of the keys")
    expected = model.get_mean_vector(["w2", "w3"], [1, 4])
    assert_array_equal(model.get_mean_vector(weights.index, weights), expected)


def test_a_store_takes_no_table_for_words(a):
    refuses(a.__getitem__, pd.DataFrame({"w1": WORDS}), saying="not DataFrame")


def test_a_tasks_mask_must_follow_its_items():
    items = pd.DataFrame({"word1": WORDS, "word2": WORDS[::-1], "rating": IDS})
    task = Task("t", "pairs", "ratings", items)
    assert task.subset(items["rating"] > 20).items["rating"].min() == 21
    refuses(task.subset, items["rating"].sort_values() > 20, saying="reindex")


def test_a_vocabulary_out_of_row_order_is_refused(tmp_path):
    for words in [{"b": 1, "a": 0}, {0: "a", 1: "b"}]:
        with pytest.raises(fastsim.FastsimError, match="row order"):
            fastsim.convert(np.eye(2), tmp_path / "s.h5", words=words)
    assert list(fastsim.convert(np.eye(2), tmp_path / "s.h5", words={"b": 0, "a": 1})) == ["b", "a"]


@pytest.mark.parametrize(
    "arrange",
    [
        sorted,
        lambda words: sorted(words, key=str.casefold, reverse=True),
        lambda words: ["zero", "<unk>", *sorted(words, key=str.casefold)[2:]],
        lambda words: sorted(f"w{row}" for row in range(len(words))),
    ],
)
def test_sorted_rows_are_no_order_of_frequency(make_store, arrange):
    random = np.random.default_rng(0)
    words = list(map("".join, random.choice(list("abcdefGHIJ"), (300, 8))))
    vectors = random.normal(size=(300, 4))
    store = make_store(vectors, arrange(words))
    refuses(fastsim.frequency_law, store, 5, saying="alphabetical")
    refuses(safeguards.frequency_effect, store, "rows", saying="alphabetical")
    expected = fastsim.frequency_law(make_store(vectors, words[:150] + sorted(words[150:])), 5)
    assert fastsim.frequency_law(store, 5, frequencies=store.words).exponent == expected.exponent


def test_a_predicted_word_need_not_be_utf8(make_store):
    odd = "caf\udce9"
    vectors = [[1, 0, 0], [1, 1, 0], [0, 0, 1], [0, 1, 1], [-1, -1, -1]]
    store = make_store(np.array(vectors), ["cow", "milk", "van", odd, "far"])
    items = pd.DataFrame({"a": ["cow"], "a_star": "milk", "b": "van", "answers": [["far"]]})
    items["section"] = "food"
    report = fastsim.evaluate({"a": store, "b": store}, Task("t", "analogies", "analogy", items))
    assert report.items("t")["predicted"].tolist() == [odd, odd]
    assert str(report) and report._repr_html_()
    assert len(safeguards.analogy_controls(store, report.outcomes[0].task))
    source = make_store(np.array([[0, 1, 1], [0, 0, 1]]), ["tea", odd])
    found = fastsim.evaluate_translation(source, store, {"tea": odd, odd: "van"})
    assert found.items[["word", "predicted"]].to_numpy().tolist() == [["tea", odd], [odd, "van"]]
