import numpy as np
import pytest
import scipy.linalg
import scipy.spatial

import fastsim
from fastsim.compare.linear import ridge_r2, sorted_by_word
from fastsim.compare.pair import Pair
from fastsim.engine.rowset import RowSet
from fastsim_store.support.resources import Resources
from tests import tables
from tests.compare import naive

MEASURES = [fastsim.predictability, fastsim.cka, fastsim.procrustes]


def test_reference_values(fixture_f):
    assert fastsim.cka(*fixture_f) == pytest.approx(0.55761, abs=5e-6)  # Kornblith et al.
    assert fastsim.procrustes(*fixture_f) == pytest.approx(30.357895, abs=2e-6)
    assert fastsim.predictability(*fixture_f) == pytest.approx(0.378347, abs=1e-6)


@pytest.mark.parametrize("first", [None, 200])
@pytest.mark.parametrize("memory", [None, "5.3MB"])
def test_against_whole_tables(pair, first, memory):
    words = sorted(naive.shared(*pair, first))
    (x, y), arguments = (table.of(words) for table in pair), [pair[0].store, pair[1].store, first]
    for ridge in 0, 1, 300:
        found = fastsim.predictability(*arguments, ridge=ridge, memory=memory)
        assert found == pytest.approx(naive.ridge_r2(x, y, ridge))
    assert fastsim.cka(*arguments, memory=memory) == pytest.approx(naive.cka(x, y))
    y = np.pad(y, [(0, 0), (0, 5)])
    residual = np.linalg.norm(x @ scipy.linalg.orthogonal_procrustes(x, y)[0] - y)
    assert fastsim.procrustes(*arguments, memory=memory) == pytest.approx(residual)
    distance = fastsim.procrustes(*arguments, standardise=True, memory=memory)
    assert 1 - (1 - distance**2 / 2) ** 2 == pytest.approx(scipy.spatial.procrustes(x, y)[2])


def test_listed_words_are_sorted_and_unknown_ones_skipped(pair):
    a, b = pair
    words = naive.shared(a, b)[:171]
    with pytest.warns(fastsim.FastsimWarning, match="skipped 1 of 173"):
        found = fastsim.predictability(b.store, a.store, [*words[::-1], "w0", words[0]])
    assert found == pytest.approx(naive.ridge_r2(b.of(sorted(words)), a.of(sorted(words))))
    found = ridge_r2(b.store, a.store, np.array([b.rows(words), a.rows(words)]), Resources.of())
    assert found == pytest.approx(naive.ridge_r2(b.of(words), a.of(words)))


@pytest.mark.parametrize("ridge", [0, 1])
def test_large_means_with_constant_and_repeated_columns(make_table, ridge):
    x, noise = np.random.default_rng(3).normal(size=(2, 9001, 5))
    y = x + noise
    x[:, 0], x[:, 1], y[:, 4] = 0.3, x[:, 2], 0.1
    a, b = make_table(x + 1e6), make_table(y - 1e6)
    order = np.argsort(a.words)
    x, y = (table.vectors[order].astype(float) for table in (a, b))
    found = fastsim.predictability(a.store, b.store, ridge=ridge, memory="8MB")
    assert found == pytest.approx(naive.ridge_r2(x, y, ridge), abs=1e-9)


def test_a_rotation_changes_nothing(make_store):
    x = tables.table("normal", 500, 8)
    a, b = make_store(x), make_store(x @ np.linalg.qr(tables.table("normal", 8, 8, 1))[0])
    assert [measure(a, b) for measure in MEASURES] == pytest.approx([1, 1, 0], abs=1e-4)


@pytest.mark.parametrize("memory", [2000, 20_000, 10**7])
def test_words_sort_through_several_merges(make_store, memory):
    codes = np.random.default_rng(0).permutation(400)
    words = [chr(65 + 211 * (code % 150)) + "x" * (code // 150) for code in codes]
    store = make_store(np.ones((400, 1)), words)
    with Pair(store, store, Resources.of()) as both:
        rows = sorted_by_word(both, RowSet.of(range(1, 400)), memory)
        assert [words[row] for row in rows.read(0, len(rows))] == sorted(words[1:])


def test_bad_input(make_store):
    varied, constant = make_store(np.eye(6)), make_store(np.full((6, 2), 0.1))
    for measure, options in zip(MEASURES, [{}, {}, {"standardise": True}], strict=True):
        with pytest.raises(ValueError, match=f"{constant.path.name} is constant"):
            measure(varied, constant, **options)
        with pytest.raises(ValueError, match="needs at least 6MB"):
            measure(varied, varied, memory="1MB")
    with pytest.raises(ValueError, match="at least 4 words"):
        fastsim.predictability(varied, varied, 3)
    with pytest.raises(ValueError, match="ridge must be"):
        fastsim.predictability(varied, varied, ridge=-1)
