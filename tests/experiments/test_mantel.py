import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastsim
from fastsim.experiments.permuting import Pairs, RankCorrelation, permutation_test
from fastsim_store.support.resources import Resources

WORDS = ["cup", "mug", "tea", "pot", "café"]
UPPER = np.triu_indices(5, 1)


def symmetric(seed, words=WORDS):
    values = np.random.default_rng(seed).integers(1, 6, (len(words),) * 2)
    return pd.DataFrame((values + values.T) / 4, words, words)


def long_form(matrix):
    pairs = itertools.combinations(matrix.index, 2)
    return pd.DataFrame([(a, b, matrix.at[a, b]) for a, b in pairs], columns=["a", "b", "rating"])


@pytest.fixture(scope="module")
def model(cosine):
    return np.array([[cosine(a, b) for a in WORDS] for b in WORDS])


@pytest.mark.parametrize("pairs", [10, 8])
def test_against_every_permutation(store, model, pairs):
    given, some = symmetric(0), (UPPER[0][:pairs], UPPER[1][:pairs])
    models = (model[np.ix_(order, order)][some] for order in itertools.permutations(range(5)))
    rhos = np.array([stats.spearmanr(each, given.to_numpy()[some]).statistic for each in models])
    result = fastsim.mantel(store, long_form(given)[:pairs])
    assert result.statistic == pytest.approx(rhos[0]) and result.exact and result.pairs == pairs
    assert result.p == np.mean(rhos >= rhos[0] - 1e-9)
    both = fastsim.mantel(store, long_form(given)[:pairs], alternative="two-sided")
    assert both.p == np.mean(abs(rhos) >= abs(rhos[0]) - 1e-9)


def test_true_nulls_are_rejected_at_the_stated_rate():
    random, pairs, rejected = np.random.default_rng(0), np.triu_indices(10, 1), 0
    for seed in range(600):
        a, b = (points @ points.T for points in random.normal(1, 1, (2, 10, 3)))
        rho = RankCorrelation(a, Pairs(10, *pairs, np.zeros(10, int)), b[pairs])
        rejected += permutation_test(rho, 99, "greater", seed, Resources(2**20, 1, False)).p <= 0.05
    assert 0.03 <= rejected / 600 <= 0.07


GIVEN = symmetric(0)
LOWER = GIVEN.where(np.tri(5, k=-1, dtype=bool))
FORMS = {
    "shuffled": GIVEN.iloc[[2, 0, 1, 4, 3], ::-1].to_csv(),
    "lower": LOWER.to_csv(),
    "upper": LOWER.T.to_csv(na_rep="NA"),
    "semicolons": "Study 1\n\n" + GIVEN.to_csv(sep=";", decimal=",", index_label="cup"),
    "R": GIVEN.to_csv(sep="\t", index_label=False),
    "no row labels": GIVEN.to_csv(index=False),
    "capitals": GIVEN.rename(columns=str.title).to_csv(),
    "long": long_form(GIVEN).to_csv(index=False),
    "raters": pd.concat([long_form(GIVEN + 1), long_form(GIVEN.iloc[::-1] - 1)]).to_csv(
        index=False
    ),
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_forms_of_one_matrix(store, model, text, tmp_path):
    (path := tmp_path / "judged.csv").write_text(text, encoding="utf-8")
    expected = stats.spearmanr(model[UPPER], GIVEN.to_numpy()[UPPER]).statistic
    assert fastsim.mantel(store, path).statistic == pytest.approx(expected)


def test_frames_arrays_distances_and_stores(store, model):
    expected = fastsim.mantel(store, GIVEN).statistic
    for form in (GIVEN.reset_index(), LOWER, GIVEN.astype(str)):
        assert fastsim.mantel(store, form).statistic == pytest.approx(expected)
    assert (
        fastsim.mantel(store, 9 - GIVEN.to_numpy(), words=WORDS, distances=True).statistic
        == expected
    )
    assert fastsim.mantel(store, store.path, words=WORDS).statistic == pytest.approx(1)
    with pytest.warns(fastsim.FastsimWarning, match="look like distances"):
        fastsim.mantel(store, pd.DataFrame((1 - model).round(6), WORDS, WORDS))
    with pytest.warns(fastsim.FastsimWarning, match="all zeros"):
        assert fastsim.mantel(store, (LOWER.fillna(0) + np.eye(5))).statistic == expected
    with pytest.warns(fastsim.FastsimWarning, match="not symmetric"):
        assert fastsim.mantel(store, GIVEN + np.tri(5)).statistic == expected


def test_two_stores_are_compared_on_their_shared_words(store, make_store, vectors):
    words = list(vectors)[20:40]
    other = make_store([vectors[word][:2] for word in words[1:]], words[1:])
    given = fastsim.pairwise(store, words).round(1)
    with pytest.warns(fastsim.FastsimWarning, match="skipped 1 of 20"):
        result = fastsim.mantel(store, given, other=other, permutations=99)
    alone = fastsim.mantel(other, given.iloc[1:, 1:], permutations=99)
    assert (result.coverage, result.missing, result.p) == (0.95, words[:1], 0.01)
    assert (result.other_statistic, result.other_p) == (alone.statistic, alone.p)
    assert result.difference > 0.2 and result.p_difference < 0.01


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"judgements": GIVEN.iloc[:4]}, "not square.*4 rows and 5 columns.*'café'"),
        ({"judgements": GIVEN.rename(columns={"tea": "tee"})}, "labels.*differ.*'tea'.*'tee'"),
        ({"judgements": symmetric(0, [*WORDS, "cup"])}, "'cup' twice"),
        ({"judgements": GIVEN.to_numpy()}, "no labels"),
        ({"judgements": GIVEN * 0 + 1}, "judgements gives every pair the same"),
        ({"judgements": GIVEN.iloc[:3, :3]}, "at least 4 words"),
        ({"control": GIVEN.iloc[1:, 1:]}, "labels differ.*control.*'cup'"),
        ({"control": long_form(symmetric(1))[1:]}, "control has no value.*'cup' and 'mug'"),
        ({"control": 2 * GIVEN}, "control orders the pairs"),
        ({"memory": "1MB"}, "too small for permuting 5 words"),
    ],
)
def test_bad_input_is_named(store, changed, message):
    with pytest.raises(fastsim.FastsimError, match=message):
        fastsim.mantel(store, **{"judgements": GIVEN} | changed)


def test_a_corner_cell_is_not_taken_for_the_missing_column(store, tmp_path):
    GIVEN.iloc[:, :4].to_csv(tmp_path / "judged.csv", index_label="word")
    with pytest.raises(fastsim.FastsimError, match="judged.csv is not square.*rows have 'café'"):
        fastsim.mantel(store, tmp_path / "judged.csv")


def test_the_command_and_its_figure(store, run, tmp_path):
    GIVEN.to_excel("judged.xlsx")
    done, result = (
        run("mantel", store.path, "judged.xlsx", "--plot=m.svg", "--csv"),
        fastsim.mantel(store, GIVEN),
    )
    assert done.stdout.splitlines()[1] == f"{result.statistic},{result.p},120,5,10,1.0"
    assert "café" in (tmp_path / "m.svg").read_text(encoding="utf-8")
    for axes, frame in zip(result.plot().axes, [result.judgements, result.model], strict=False):
        first, second = (label.get_text() for label in axes.get_xticklabels()[:2])
        assert axes.images[0].get_array()[0, 1] == frame.at[first, second]


def test_a_matrix_with_a_diagonal_of_zeros_gets_the_right_sign_or_a_refusal(make_store):
    vectors = np.random.default_rng(0).normal(size=(20, 3))
    store = make_store(vectors)
    cosines = fastsim.pairwise(store, store.words).to_numpy()
    ranks = stats.rankdata(cosines).reshape(20, 20) * (1 - np.eye(20))

    def rho(matrix, **options):
        return fastsim.mantel(store, matrix, words=store.words, permutations=9, **options).statistic

    distances = (1 - cosines) * (1 - np.eye(20))
    assert rho(ranks) == pytest.approx(1)
    with pytest.warns(fastsim.FastsimWarning, match="were read as such"):
        assert rho(distances) == pytest.approx(1)
    assert rho(distances, alternative="less") == pytest.approx(-1)
    with pytest.raises(fastsim.FastsimError, match="distances=True"):
        rho(distances**4)
    assert rho(distances**4 + np.diag([np.nan] * 20)) == pytest.approx(-1)
