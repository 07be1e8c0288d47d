import numpy as np
import pytest
from sklearn.decomposition import PCA

import fastsim
from tests import tables

TABLE = tables.table("normal", 3000, 12) * np.linspace(3, 0.5, 12, dtype=np.float32) + 2
X = TABLE.astype(float)
DIRECTIONS, MATRIX = tables.table("normal", 2, 12, 1), tables.table("normal", 12, 5, 2)


@pytest.fixture(scope="module")
def store(make_store):
    return make_store(TABLE)


@pytest.fixture
def transformed(store, tmp_path):
    def run(source=store, **steps):
        return fastsim.transform(source, tmp_path / "t.h5", memory="14MB", **steps)

    return run


def unit(x):
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def without(x, directions):
    return x - x @ np.linalg.pinv(directions.astype(float)) @ directions


def top(x, count):
    return np.linalg.svd(x - x.mean(axis=0), full_matrices=False)[2][:count]


def centred(x):
    return x - x.mean(axis=0)


def whitened(x):
    left, _, right = np.linalg.svd(centred(x), full_matrices=False)
    return left @ right * np.sqrt(len(x) - 1)


def everything(x):
    x = centred(without(unit(x), DIRECTIONS))
    return unit(PCA(5, whiten=True).fit_transform(without(x, top(x, 2))) @ MATRIX[:5])


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ({"centre": True}, centred),
        ({"unit": True}, unit),
        ({"truncate": 5}, lambda x: x[:, :5]),
        ({"truncate": 5, "unit": True}, lambda x: unit(x[:, :5])),
        ({"truncate": 5, "unit_first": True, "centre": True}, lambda x: centred(unit(x[:, :5]))),
        ({"truncate": 7, "centre": True, "whiten": True}, lambda x: whitened(x[:, :7])),
        (
            {"truncate": 7, "remove": DIRECTIONS[:, :7], "matrix": MATRIX[:7]},
            lambda x: without(x[:, :7], DIRECTIONS[:, :7]) @ MATRIX[:7],
        ),
        ({"centre": True, "remove_top": 3}, lambda x: without(centred(x), top(x, 3))),
        ({"remove_top": 1}, lambda x: without(x, top(x, 1))),
        ({"centre": True, "dim": 4}, PCA(4).fit_transform),
        ({"centre": True, "whiten": True}, whitened),
        ({"remove": DIRECTIONS[0]}, lambda x: without(x, DIRECTIONS[:1])),
        ({"remove": [*DIRECTIONS, DIRECTIONS.sum(axis=0)]}, lambda x: without(x, DIRECTIONS)),
        ({"matrix": MATRIX}, lambda x: x @ MATRIX),
        ({"centre": True, "among": 100}, lambda x: x - x[:100].mean(axis=0)),
        (
            dict.fromkeys(["unit_first", "centre", "whiten", "unit"], True)
            | {"remove": DIRECTIONS, "remove_top": 2, "dim": 5, "matrix": MATRIX[:5]},
            everything,
        ),
    ],
)
def test_steps_equal_numpy_and_scikit_learn(store, transformed, steps, expected):
    made = transformed(**steps)
    np.testing.assert_allclose(made.vectors, expected(X), rtol=0, atol=1e-5)
    assert list(made.words) == list(store.words)


def test_a_large_mean_costs_no_accuracy(make_store, transformed):
    table = (TABLE + 10_000).astype(float)
    made = transformed(make_store(table), centre=True, remove_top=3)
    np.testing.assert_allclose(made.vectors, without(centred(table), top(table, 3)), atol=1e-5)


def test_whitening_does_not_blow_up_what_was_removed(transformed, tmp_path):
    made = fastsim.transform(transformed(remove_top=2), tmp_path / "w.h5", whiten=True)
    variances = np.linalg.eigvalsh(np.cov(np.asarray(made.vectors).T))
    np.testing.assert_allclose(variances, [0, 0] + [1] * 10, atol=1e-5)
    assert made.report.steps[1:] == ["removed the top 2 principal components", "whitened"]


def test_a_removed_word_is_zero_and_not_noise(transformed):
    made = transformed(remove=TABLE[5], unit=True)
    assert not made["w5"].any() and made.report.zero_vectors == 1


def test_odd_rows_and_the_spelling_are_kept(make_store, transformed):
    words = ["/c/a", "/c/\udcff", "/c/a", "/c/line\nfeed"]
    with pytest.warns(fastsim.FastsimWarning):
        path = make_store([[1, 0], [0, 0], [3, 4], [0, 4]], words).path
    with pytest.warns(fastsim.FastsimWarning, match="zero vectors, which centring"):
        made = transformed(fastsim.open(path, spelling="/c/{}"), centre=True)
    assert (list(made.words), made.spelling, made["/c/a"].tolist()) == (words, "/c/{}", [0, -2])
    assert str(path) in made.report.source


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ({}, "needs a step"),
        ({"centre": ["yes"]}, "centre must be True or False"),
        ({"remove_top": -1}, "remove_top"),
        ({"remove_top": 12}, "12 dimensions, too few for remove_top=12"),
        ({"remove_top": 3, "dim": 10}, "too few for remove_top=3 and dim=10"),
        ({"dim": 5, "among": 4}, "4 fitted rows .* only 3 dimensions"),
        ({"unit": True, "among": 4}, "none of these steps is fitted"),
        ({"remove": np.zeros(12)}, "is zero"),
        ({"remove": np.eye(12)}, "nothing would be left"),
        ({"remove": np.ones(3)}, r"shape is \(3,\)"),
        ({"matrix": MATRIX.T}, r"shape is \(5, 12\)"),
        ({"matrix": MATRIX * np.nan}, "NaN"),
        ({"matrix": MATRIX.astype(float) * 1e40}, "fit in float32"),
        ({"matrix": "missing.npy"}, "missing.npy"),
    ],
)
def test_refusals_leave_nothing(transformed, tmp_path, steps, message):
    with pytest.raises(fastsim.FastsimError, match=message):
        transformed(**steps)
    assert not list(tmp_path.iterdir())


def test_the_source_is_neither_replaced_nor_trusted(store, transformed, tmp_path):
    with pytest.raises(fastsim.FastsimError, match="cannot also be the target"):
        fastsim.transform(store, store.path, unit=True, overwrite=True)
    data = bytearray(store.path.read_bytes())
    data[store.raw.vectors.offsets([7])[0]] ^= 1
    (tmp_path / "damaged.h5").write_bytes(data)
    with pytest.raises(fastsim.FastsimError, match="damaged.h5 is damaged"):
        transformed(tmp_path / "damaged.h5", unit=True)


def test_truncating_keeps_the_bits_and_cannot_widen(transformed):
    for steps, message in [
        ({"truncate": 13}, "truncate=13 is more than the 12 dimensions"),
        ({"truncate": 0}, "truncate"),
        ({"truncate": 3, "dim": 4}, "once truncated can vary in only 3"),
        ({"truncate": 3, "remove": DIRECTIONS}, "of 3 dimensions"),
    ]:
        with pytest.raises(fastsim.FastsimError, match=message):
            transformed(**steps)
    short = transformed(truncate=3)
    assert np.asarray(short.vectors).tobytes() == TABLE[:, :3].tobytes()
    assert short.report.steps[-1] == "kept the first 3 dimensions"
