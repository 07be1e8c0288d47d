"""KNeighborsTransformer beside scikit-learn's."""

import gc
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import cluster, manifold, neighbors
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

import fastsim
from tests import oracle
from tests.search.test_pairs import awkward, matrix

RANDOM = np.random.default_rng(0)
X = (RANDOM.normal(size=(90, 6)) + 4 * RANDOM.normal(size=(3, 6)).repeat(30, 0)).astype("f4")
X = X.astype(float)


@pytest.mark.filterwarnings("ignore")
def test_estimator_checks():
    check_estimator(fastsim.KNeighborsTransformer(n_jobs=1))


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("metric", ["minkowski", "cosine", "correlation"])
def test_the_graph_is_scikit_learns(metric, mode):
    settings = {"n_neighbors": 4, "metric": metric, "mode": mode}
    ours = fastsim.KNeighborsTransformer(**settings).fit(X[:70])
    theirs = neighbors.KNeighborsTransformer(**settings).fit(X[:70])
    for use in (lambda t: t.transform(X), lambda t: t.kneighbors_graph(mode=mode)):
        found, expected = use(ours), use(theirs)
        assert type(found) is type(expected) and found.shape == expected.shape
        assert_array_equal(found.indices, expected.indices)
        assert_allclose(found.data, expected.data, atol=1e-6)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation"])
def test_ties_and_rows_without_a_score(metric):
    vectors = awkward(60, 0)[0]
    scores = np.nan_to_num(matrix(vectors, vectors, metric))
    fitted = fastsim.KNeighborsTransformer(metric=metric).fit(sparse.csr_array(vectors))
    for k in (3, 59):
        for given, without in [(vectors, None), (None, np.arange(60)[:, None])]:
            rows, best = oracle.top(scores, k, metric, withouts=without)
            expected = best if metric == "euclidean" else 1 - best, rows
            assert_array_equal(fitted.kneighbors(given, k), expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "last",
    [
        cluster.DBSCAN(3, metric="precomputed"),
        cluster.SpectralClustering(3, affinity="precomputed_nearest_neighbors", random_state=0),
        manifold.TSNE(metric="precomputed", init="random", perplexity=3, max_iter=250, n_jobs=1),
    ],
    ids=lambda last: type(last).__name__,
)
def test_in_a_pipeline(last):
    ours, theirs = (
        make_pipeline(module.KNeighborsTransformer(n_neighbors=12), last)
        for module in (fastsim, neighbors)
    )
    if isinstance(last, manifold.TSNE):
        with threadpool_limits(1):
            assert np.isfinite(ours.fit_transform(X)).all()
    else:
        assert_array_equal(ours.fit_predict(X), theirs.fit_predict(X))


def test_a_pickle_outlives_the_temporary_store(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    fitted = fastsim.KNeighborsTransformer().fit(X)
    expected, saved = fitted.kneighbors(), pickle.dumps(fitted)
    del fitted
    gc.collect()
    assert not list(tmp_path.iterdir())
    assert_array_equal(pickle.loads(saved).kneighbors(), expected)


@pytest.mark.parametrize(
    "wrong",
    [{"metric": "manhattan"}, {"p": 1}, {"n_neighbors": 90}, {"memory": "lots"}, {"n_jobs": 0}],
)
def test_what_it_cannot_do_is_refused(wrong):
    with pytest.raises(fastsim.InputError, match=f"{next(iter(wrong))}|threads"):
        fastsim.KNeighborsTransformer(**wrong).fit_transform(X)


def test_without_scikit_learn():
    code = """
import sys
sys.modules["sklearn"] = None
from fastsim import KNeighborsTransformer
KNeighborsTransformer()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "MissingExtraError" in done.stderr and '".[sklearn]"' in done.stderr
