import numpy as np
import pytest

import fastsim
from fastsim.compare.rank_overlap import MEASURES, agreement
from tests import oracle
from tests.compare import naive


@pytest.mark.parametrize("metric", oracle.METRICS)
def test_the_whole_shared_vocabulary(pair, metric, anywhere):
    a, b = pair
    words = naive.shared(a, b)
    found = fastsim.rank_overlap(a.store, b.store.path, k=7, metric=metric)
    assert list(found.index) == words
    assert found.tolist() == naive.overlaps(a, b, words, 7, words, metric=metric)


@pytest.mark.parametrize("measure", MEASURES)
def test_measures_for_words_in_the_order_given(pair, measure):
    a, b = pair
    words = ["w250", "w33", "w43", "w250", "w65"]
    found = fastsim.rank_overlap(a.store, b.store, words, 20, measure=measure, persistence=0.8)
    assert (list(found.index), found.name) == (words, measure)
    expected = naive.overlaps(a, b, words, 20, naive.shared(a, b), measure, p=0.8)
    assert found.tolist() == pytest.approx(expected, abs=1e-14)
    assert set(fastsim.rank_overlap(b.store, b.store, measure=measure)) == {1.0}


@pytest.mark.parametrize(
    ("other", "value"), [("abcdefg", 1), ("bacdefg", 0.9), ("zcavwxy", 0.288217)]
)
def test_rbo_agrees_with_other_implementations(other, value):
    first, second = (np.array([list(map(ord, letters))]) for letters in ("abcdefg", other))
    assert agreement(first, second, "rbo", 0.9)[0] == pytest.approx(value, abs=5e-7)


def test_among_restricts_candidates_and_not_queries(pair, anywhere):
    a, b = pair
    words, first = naive.shared(a, b), naive.shared(a, b, 150)
    found = fastsim.rank_overlap(a.store, b.store, k=5, among=150)
    assert found.tolist() == naive.overlaps(a, b, words, 5, first)
    assert fastsim.rank_overlap(a.store, b.store, 150, 5, among=150).equals(found[first])


def test_fewer_candidates_than_k(pair):
    a, b = pair
    few, words = ["w90", "w21", "w55", "w200"], ["w21", "w22", "w200"]
    with pytest.warns(fastsim.FastsimWarning, match="skipped 2 of 6") as caught:
        found = fastsim.rank_overlap(
            a.store, b.store, words, measure="rbo", among=[*few, "w0", "?"]
        )
    assert [warning.filename for warning in caught] == [__file__]
    assert found.tolist() == pytest.approx(naive.overlaps(a, b, words, 50, few, "rbo"))
    assert fastsim.rank_overlap(a.store, b.store, "w22", among=few).tolist() == [1]
    assert fastsim.rank_overlap(a.store, b.store, []).empty


def test_many_blocks_under_a_small_budget(make_store):
    random, size = np.random.default_rng(5), 9000
    x = random.normal(size=(size, 6)).astype(np.float32)
    y, order = (x + random.normal(size=x.shape) / 4).astype(np.float32), random.permutation(size)
    a, b = make_store(x), make_store(y[order], [f"w{row}" for row in order])
    found = fastsim.rank_overlap(a, b, k=5, memory="8MB")
    rows = range(0, size, 211)
    lists = zip(*(oracle.neighbours(table, rows, 5)[0] for table in (x, y)), strict=True)
    assert found.iloc[rows].tolist() == [len({*p} & {*q}) / 5 for p, q in lists]
    assert found.equals(fastsim.rank_overlap(a, b, k=5, threads=1))
    assert found.equals(fastsim.rank_overlap(a, b, list(a.words), k=5, memory="8MB"))


def test_a_word_with_a_zero_vector_in_either_store_is_not_shared(make_table):
    x, y = np.random.default_rng(0).normal(size=(2, 30, 3))
    x[4] = y[9] = 0
    a, b = make_table(x), make_table(y)
    with pytest.warns(fastsim.FastsimWarning, match="left out 2 of the words"):
        found = fastsim.rank_overlap(a.store, b.store, k=6)
    words = [word for word in a.words if word not in ("w4", "w9")]
    assert found.to_dict() == dict(zip(words, naive.overlaps(a, b, words, 6, words), strict=True))
    with pytest.raises(ValueError, match="'w9' has no cosine"):
        fastsim.rank_overlap(a.store, b.store, "w9")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"words": "w0"}, "w0"),
        ({"words": [3]}, "must be words"),
        ({"k": 0}, "k must be"),
        ({"measure": "dice"}, "unknown measure"),
        ({"metric": "angle"}, "unknown metric"),
        ({"persistence": 1}, "between 0 and 1"),
        ({"among": ["w0", "w329"]}, "no word in common in `among`"),
        ({"among": ["w50"]}, "no other word"),
        ({"memory": "100KB"}, "at least"),
    ],
)
def test_bad_input(pair, options, message):
    with pytest.raises(fastsim.FastsimError, match=message):
        fastsim.rank_overlap(pair[0].store, pair[1].store, **options)


def test_among_as_a_mask_or_rows_of_the_first_store(pair, anywhere):
    a, b = pair
    mask, words = np.arange(len(a.words)) % 3 == 0, ["w21", "w22", "w200"]
    among = [word for word in a.words[:300:3] if word in b.words]  # row 300 is a repeat
    expected = naive.overlaps(a, b, words, 9, among)
    for form in mask, np.flatnonzero(mask)[::-1], np.flatnonzero(mask).tolist():
        assert fastsim.rank_overlap(a.store, b.store, words, 9, among=form).tolist() == expected
