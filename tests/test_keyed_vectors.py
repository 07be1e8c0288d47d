"""Each method beside real gensim."""

import gensim.models
import numpy as np
import pytest

import fastsim
from tests import tables

pytestmark = pytest.mark.filterwarnings("ignore:Call to deprecated")  # gensim warns of itself

VECTORS = tables.table("normal", 5000, 20) * np.linspace(0.5, 4, 5000, dtype=np.float32)[:, None]
VECTORS[[11, 13]] = VECTORS[12]
VECTOR = VECTORS[7] / 9 + VECTORS[4000] / 50


@pytest.fixture(scope="module")
def both(make_store):
    store, theirs = make_store(VECTORS), gensim.models.KeyedVectors(20)
    theirs.add_vectors(list(store.words), VECTORS)
    return fastsim.KeyedVectors(store.path, memory="16MB"), theirs


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(ours, np.ndarray):
        assert ours.dtype == theirs.dtype
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-6)
    else:
        assert [word for word, _ in ours] == [word for word, _ in theirs]
        assert dict(ours) == pytest.approx(dict(theirs), rel=1e-5)


def test_words_and_vectors(both):
    ours, theirs = both
    assert (len(ours), ours.vector_size, repr(ours)) == (len(theirs), 20, str(theirs))
    assert list(ours.index_to_key) == theirs.index_to_key
    assert ours.index_to_key[5:9] == theirs.index_to_key[5:9]
    assert list(ours.key_to_index) == list(theirs.key_to_index)
    for key in "w9", "nope", 9, np.int64(9), 5000, -1, None:
        assert (key in ours) == (key in theirs)
        assert ours.key_to_index.get(key) == theirs.key_to_index.get(key)
        assert ours.get_index(key, -5) == theirs.get_index(key, -5)
    for keys in "w9", 9, ["w9", 3, "w9"]:
        assert np.array_equal(ours[keys], theirs[keys])
    for norm in False, True:
        assert_same(ours.get_vector("w9", norm=norm), theirs.get_vector("w9", norm=norm))


@pytest.mark.parametrize("method", ["most_similar", "most_similar_cosmul"])
@pytest.mark.parametrize(
    "options",
    [
        {"positive": "w1"},
        {"positive": ["w1", "w2"], "negative": ["w3"], "topn": 25},
        {"positive": ["w1", "w2", "w4999"], "negative": "w3"},
        {"positive": VECTOR},
        {"positive": [VECTOR, "w2"], "negative": ["w3"]},
        {"positive": ["w1", "w2"], "negative": ["w3"], "topn": None},
        {"positive": "w1", "topn": 0},
    ],
)
def test_similar_words(both, method, options):
    assert_same(*(getattr(model, method)(**options) for model in both))


@pytest.mark.parametrize(
    "options",
    [
        {"positive": [("w1", 2.5), ("w2", -1), (VECTOR, 0.3)], "negative": [("w3", 0.5), 8]},
        {"negative": "w1"},
        {"positive": VECTORS[20:22] * [[1], [3]]},
        {"positive": ["w1", "w900"], "restrict_vocab": 10, "topn": 50},
        {"positive": "w1", "restrict_vocab": 50, "topn": None},
    ],
)
def test_weights_and_restrictions(both, options):
    assert_same(*(model.most_similar(**options) for model in both))


@pytest.mark.parametrize("positive", [["w1", "w2"], ["w1"]])
def test_cosmul_obeys_the_restriction_that_gensim_ignores(both, positive):
    ours, theirs = both
    everything = theirs.most_similar_cosmul(positive, ["w3"], 5000, restrict_vocab=10)
    expected = [found for found in everything if theirs.get_index(found[0]) < 10]
    assert len(everything) > 10
    assert_same(ours.most_similar_cosmul(positive, ["w3"], restrict_vocab=10), expected)


def test_by_word_and_by_vector(both):
    assert_same(*(model.similar_by_word("w5", 3, 1000) for model in both))
    assert_same(*(model.similar_by_vector(VECTOR, 3, 1000) for model in both))


def test_similarities_and_the_odd_word_out(both):
    ours, theirs = both
    assert ours.similarity("w1", 4000) == pytest.approx(theirs.similarity("w1", 4000), abs=1e-6)
    with pytest.warns(fastsim.FastsimWarning, match="nope"):
        lists = ["w1", "w4000", "nope"], ["w3", VECTOR]
        assert ours.n_similarity(*lists) == pytest.approx(theirs.n_similarity(*lists), abs=1e-6)
        for start in range(20):
            words = [*tables.words(range(start, 5000, 1111)), "nope"]
            assert ours.doesnt_match(words) == theirs.doesnt_match(words)


@pytest.mark.parametrize("other", ["w1", "w2", 4999, "w11", "w12", "w13"])
def test_rank_with_ties(both, other):
    assert both[0].rank("w1", other) == both[1].rank("w1", other)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda model: model["nope"], KeyError),
        (lambda model: model[5000], KeyError),
        (lambda model: model.key_to_index["nope"], KeyError),
        (lambda model: model.most_similar("nope"), KeyError),
        (lambda model: model.similarity("w1", "nope"), KeyError),
        (lambda model: model.most_similar(), ValueError),
        (lambda model: model.most_similar_cosmul(negative="w1"), ValueError),
        (lambda model: model.similar_by_vector(np.ones(3)), ValueError),
        (lambda model: model.doesnt_match(["nope"]), ValueError),
    ],
)
def test_errors_are_of_the_same_kind(both, call, error):
    for model in both[::-1]:
        with pytest.raises(error) as caught:
            call(model)
    assert isinstance(caught.value, fastsim.FastsimError)


def test_zero_vectors_and_repeats_are_never_answers(make_store):
    with pytest.warns(fastsim.FastsimWarning):
        model = fastsim.KeyedVectors(make_store([[1, 0], [0, 0], [1, 1], [1, 0]], "azbb"))
    assert dict(model.key_to_index) == {"a": 0, "z": 1, "b": 2} and len(model.key_to_index) == 3
    for method in model.most_similar, model.most_similar_cosmul:
        assert [word for word, _ in method("a")] == ["b"]
        with pytest.raises(ValueError, match="'z' has no cosine"):
            method("z")
    with pytest.raises(ValueError, match="cancel out"):
        model.most_similar("a", "a")
