import itertools

import numpy as np
import pytest
from scipy.stats import spearmanr

import fastsim
from fastsim.compare import rank_correlation
from fastsim_store.support.scratch import ScratchArray
from tests import oracle, tables
from tests.compare import naive


@pytest.mark.parametrize("metric", oracle.METRICS)
@pytest.mark.parametrize("among", [None, 120])
def test_rank_correlation(pair, metric, among):
    words, shared = ["w299", "w33", "w20", "w33", "w72"], naive.shared(*pair, among)
    stores = pair[0].store, pair[1].store
    found = fastsim.rank_correlation(*stores, words, metric=metric, among=among, memory="6MB")
    assert list(found.index) == words
    for word, value in found.items():
        others = [other for other in shared if other != word]
        expected = spearmanr(*(table.scores(word, others, metric) for table in pair)).statistic
        assert value == pytest.approx(expected, abs=1e-13)


def test_the_same_bits_in_one_pass_in_several_and_on_disk(pair, monkeypatch):
    stores, words = [table.store for table in pair], naive.shared(*pair)[:40]
    found = fastsim.rank_correlation(*stores, words)
    for name, value in ("_WORD_BYTES", 10**5), ("MOST_SCORES", 0):
        monkeypatch.setattr(rank_correlation, name, value)
        assert found.equals(fastsim.rank_correlation(*stores, words, memory="256MB"))


def test_a_series_on_disk_skips_its_gaps():
    values, gaps = np.arange(12.0), np.array([0, 3, 4, 9])
    with ScratchArray(float) as scores:
        scores.write(0, values)
        series, kept = (
            rank_correlation._without(scores, 2, 10, gaps, ""),
            np.delete(values[2:], gaps),
        )
        for start, stop in itertools.combinations(range(series.size + 1), 2):
            assert np.array_equal(series.read(start, stop), kept[start:stop])


def test_rank_correlation_that_spills(make_store):
    x = tables.table("normal", 90_000, 3)
    y = x + tables.table("ties", len(x), 3)
    found = fastsim.rank_correlation(make_store(x), make_store(y), "w70000", memory="6MB")
    scores = (np.delete(oracle.scores(table, table[70_000]), 70_000) for table in (x, y))
    assert found["w70000"] == pytest.approx(spearmanr(*scores).statistic, abs=1e-13)


@pytest.mark.parametrize("measure", [fastsim.rsa, fastsim.rank_correlation])
def test_bad_input(pair, make_store, measure):
    a, b = (table.store for table in pair)
    with pytest.raises(fastsim.UnknownWordError, match="w3'"):
        measure(a, b, ["w30", "w31", "w32", "w3"])
    with pytest.raises(ValueError, match="needs at least 6MB"):
        measure(a, b, ["w30", "w31", "w32"], memory="1MB")
    with pytest.raises(ValueError, match="is constant"):
        measure(a, make_store(np.eye(4)), ["w0", "w1", "w2"])


def test_too_few_words(pair):
    a, b = (table.store for table in pair)
    with pytest.raises(ValueError, match="at least 3 different words, not 2"):
        fastsim.rsa(a, b, ["w30", "w31", "w30"])
    with pytest.raises(ValueError, match="at least 2 pairs"):
        fastsim.rank_correlation(a, b, "w30", among=["w30", "w31"])
