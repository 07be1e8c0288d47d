"""QVEC, the probe, and intrinsic scores as predictors of downstream ones."""

import sys

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from pytest import approx

import fastsim
from fastsim import safeguards, stats
from fastsim.evaluation.diagnostics.downstream import read_scores
from fastsim.evaluation.diagnostics.probe import read_texts


@pytest.fixture(scope="module")
def texts(truth):
    rows = np.random.default_rng(0).integers(0, 200, (240, 3))
    labels = np.where(truth[rows, 0].mean(axis=1) > 0, "high", "low")
    return pd.DataFrame({"text": [f"W{a}, w{b} (w{c})" for a, b, c in rows], "label": labels})


def test_qvec_uses_the_words_that_the_store_knows(make_store, truth):
    features = pd.DataFrame(np.abs(truth[::-1, :3]), [f"w{row}" for row in range(199, -1, -1)])
    found = safeguards.qvec(make_store(truth[:150]), features)
    arrays = truth[:150], np.abs(truth[:150, :3])
    assert found == approx((stats.qvec(*arrays), *stats.qvec_cca(*arrays), 150, 200))
    with pytest.raises(fastsim.FastsimError, match="12 dimensions would fit so few perfectly"):
        safeguards.qvec(make_store(truth[:10]), features)


def test_the_probe_finds_a_linear_signal_and_no_other(make_store, truth, texts):
    found = safeguards.probe(make_store(truth), texts)
    assert found.accuracy > 0.9 and found.coverage == 1 and len(found.predictions) == 240
    # With more dimensions than texts, any leak from test to training would show.
    noise = make_store(np.random.default_rng(0).normal(size=(200, 300)))
    shuffled = texts.assign(label=np.random.default_rng(1).permutation(texts["label"]))
    assert safeguards.probe(noise, pd.concat([shuffled[:100]] * 2)).accuracy < 0.65


def test_a_split_column_is_obeyed(make_store, truth, texts):
    flipped = texts[200:].assign(label=texts["label"].map({"high": "low", "low": "high"}))
    both = pd.concat([texts[:200].assign(split="Train"), flipped.assign(split="test")])
    found = safeguards.probe(make_store(truth), both)
    assert len(found.predictions) == 40 and found.accuracy < 0.15


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("one two,a\nthree,b\n", "needs a header with a column named text"),
        ("text,label\none, two,a\nthree,b\n", "line 2 has more cells"),
        ("text,label\none,Pos\ntwo,neg\nthree,pos\n", "line 4: the label 'pos' is also"),
        ("text,label,split\none,a,train\ntwo,b,dev\n", "line 3: split is train or test"),
        ("text,label\none,a\ntwo,a\n", "two labels"),
    ],
)
def test_bad_texts(tmp_path, text, message):
    (tmp_path / "texts.csv").write_text(text)
    with pytest.raises(fastsim.FastsimError, match=message):
        read_texts(tmp_path / "texts.csv", None, None)


def test_a_missing_scikit_learn_is_named(copies, texts, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.linear_model", None)
    with pytest.raises(ImportError, match=r"\[probe\]"):
        safeguards.probe(copies["good"], texts)


def test_intrinsic_scores_against_downstream_ones(copies, rated, make_store, truth):
    report = fastsim.evaluate(copies | {"best": make_store(truth)}, rated(), draws=0)
    given = {"tagging": {"good": 9, "fair": 7, "poor": 1, "best": 8}, "few": {"good": 1, "fair": 2}}
    tagging, few = safeguards.downstream_correlations(report, given).to_dict("records")
    pearson = scipy.stats.pearsonr(report.scores["score"], [9, 7, 1, 8])[0]
    figures = [tagging[key] for key in ("spearman", "pearson", "agreement", "p")]
    assert figures == approx([0.8, pearson, 5 / 6, 8 / 24])
    assert few["note"] == "fewer than 3 stores have both scores"


def test_downstream_scores_from_a_file(tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text("Results\nModel;NER;remark\n300;0,81;big\n50;0,7;\n")
    assert read_scores(path, ["300", "50"], None) == {"NER": {"300": 0.81, "50": 0.7}}
    with pytest.raises(fastsim.FastsimError, match="'50' has .* none of the stores: 300"):
        read_scores(path, ["300"], None)
    path.write_text("store,f1\na,1\na,2\n")
    with pytest.raises(fastsim.FastsimError, match="line 3: the store 'a' is listed a second"):
        read_scores(path, ["a"], None)
