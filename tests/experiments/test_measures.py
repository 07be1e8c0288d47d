import itertools

import numpy as np
import pytest
from scipy import stats

import fastsim
from fastsim import experiments


@pytest.fixture(scope="module")
def words(vectors):
    return list(vectors)[11:]


def test_divergent_association(store, words, cosine):
    expected = 100 * np.mean([1 - cosine(*pair) for pair in itertools.combinations(words[:7], 2)])
    answers = [words[0].upper(), "zzz", words[0], None, "tea pot", *words[1:9]]
    with pytest.warns(fastsim.FastsimWarning, match="passed over 'zzz', 'w10x', 'tea pot'"):
        found = experiments.divergent_association(store, answers, valid=False)
    assert found == pytest.approx(expected)
    with pytest.warns(fastsim.FastsimWarning, match="only 6 words are valid"):
        assert np.isnan(experiments.divergent_association(store, words[:9], valid=words[3:]))


def test_forward_flow(store, words, cosine):
    steps = [np.mean([1 - cosine(words[n], word) for word in words[:n]]) for n in range(1, 6)]
    assert experiments.forward_flow(store, words[:6]) == pytest.approx(np.mean(steps))
    assert np.isnan(experiments.forward_flow(store, "cup"))


def test_fluency_switches(store, words, cosine):
    steps = [cosine(*pair) for pair in itertools.pairwise(words[:12])]
    with pytest.warns(fastsim.FastsimWarning, match="'zzz'"):
        found = experiments.fluency_switches(store, [*words[:12], "zzz", "cup"])
    drops = [a > b < c for a, b, c in zip(steps, steps[1:], steps[2:], strict=False)]
    assert list(found["switch"][2:11]) == drops and found["switch"].isna().sum() == 5
    assert list(found["similarity"][1:12]) == pytest.approx(steps)


def test_weat(store, words, cosine):
    x, y, a, b = words[:4], words[4:9], words[9:12], words[12:14]
    s = [np.mean([cosine(w, v) for v in a]) - np.mean([cosine(w, v) for v in b]) for w in x + y]
    exact = stats.permutation_test(
        (s[:4], s[4:]), lambda p, q: np.mean(p) - np.mean(q), alternative="greater"
    )
    found = experiments.weat(store, x, y, a, b)
    assert found[:3] == pytest.approx((exact.statistic / np.std(s, ddof=1), exact.pvalue, True))
    sampled = experiments.weat(store, x, y, a, b, permutations=120)
    assert not sampled.exact and sampled.p == pytest.approx(found.p, abs=0.12)


@pytest.mark.parametrize("start", [0, 20, 40])
def test_weat_over_the_attributes(store, words, cosine, start):
    x, y, a, b = (words[start + i : start + j] for i, j in [(0, 3), (3, 5), (5, 9), (9, 14)])
    s = [np.mean([cosine(w, v) for v in x]) - np.mean([cosine(w, v) for v in y]) for w in a + b]
    exact = stats.permutation_test(
        (s[:4], s[4:]), lambda p, q: np.mean(p) - np.mean(q), alternative="greater"
    )
    with pytest.warns(fastsim.FastsimWarning):
        found = experiments.weat(
            store, [*x, "zzz"], [y[0].upper(), y[1]], [*a, None, "zzz"], b, unknown="skip"
        )
    assert found.p_attributes == pytest.approx(exact.pvalue)
    assert found.p_both == max(found.p, found.p_attributes)
    assert str(found.tally) == "14 of 17 rows scored (1 respelt or composed); 1 missing, 2 unknown"
    assert found.tally["commonest_unknown"] == {"zzz": 2}


def test_projection(store, vectors):
    low, high = vectors["cup"], (vectors["tea"] + vectors["pot"]) / 2
    with pytest.warns(fastsim.FastsimWarning, match="tea . pot"):
        found = experiments.project(store, ["cup", "tea pot", "mug"], "cup", ["tea", "pot"])
    middle = np.linalg.lstsq((high - low)[:, None], vectors["mug"] - low)[0][0]
    assert list(found) == pytest.approx([0, 1, middle], abs=1e-6)


def test_density(store, words, cosine):
    nearest = sorted(cosine("mug", word) for word in words)[-5:]
    with pytest.warns(fastsim.FastsimWarning, match="'zzz'"):
        found = experiments.density(store, ["mug", "zzz", "mug"], 5, among=words)
    np.testing.assert_allclose(found, [np.mean(nearest), np.nan, np.mean(nearest)])


def test_extending_norms(store, words, vectors):
    def ridge(x, y, new):
        centred = x - x.mean(axis=0)
        weights = np.linalg.solve(centred.T @ centred + 2 * np.eye(8), centred.T @ y)
        return (new - x.mean(axis=0)) @ weights + y.mean()

    units = np.array([vectors[word] / np.linalg.norm(vectors[word]) for word in words])
    x, y = units[:20], 3 + units[:20, 0] + np.random.default_rng(0).normal(0, 0.1, 20)
    norms = experiments.extend_norms(store, dict(zip(words, y, strict=False)), penalty=2, folds=20)
    held_out = [ridge(np.delete(x, n, 0), np.delete(y, n), x[n]) for n in range(20)]
    np.testing.assert_allclose(norms.predicted[words], ridge(x, y, units))
    np.testing.assert_allclose(norms.held_out, held_out)
    gains = [held_out[n] - np.delete(y, n).mean() for n in range(20)]
    assert norms.r == pytest.approx(np.corrcoef(y, gains)[0, 1])
    assert np.isnan(norms.predicted["zero"])


def test_extended_norms_say_what_became_of_their_input(store, words):
    ratings = dict(zip(words, range(6), strict=False)) | {"MUG": 2, "tea": None, "zzz": 1}
    with pytest.warns(fastsim.FastsimWarning):
        norms = experiments.extend_norms(store, ratings, ["cup", "zzz"], folds=2)
    assert "7 of 9 rows scored (1 respelt or composed); 1 missing, 1 unknown" in repr(norms)
    assert str(norms.predicted.attrs["tally"]) == "1 of 2 rows scored; 1 unknown"
