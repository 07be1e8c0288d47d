"""A model in place of a store."""

import io
import itertools
import tempfile

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy.spatial.distance import cosine
from scipy.stats import spearmanr

import fastsim
from fastsim import FastsimWarning, InputError, Model
from fastsim.cli.main import main
from fastsim_store.names import store_path
from tests.tiny_model import Hashing, expected, write_model

TEXTS = ["the cat", "The cat", "a dog ran.", "cat the", "the cat sat", "mat"]
PAIRS = list(itertools.combinations(TEXTS, 2))
SCORES = [1 - cosine(*expected(pair)) for pair in PAIRS]
RATED = pd.DataFrame(PAIRS, columns=["word1", "word2"]).assign(score=np.arange(15) * 7 % 15)
RHO = spearmanr(SCORES, RATED["score"]).statistic


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(scope="module")
def model(folder):
    return Model(folder)


def test_similarity_leaves_nothing_behind(model, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert_allclose(fastsim.similarity(model, iter(PAIRS)), SCORES, atol=1e-6)
    assert not list(tmp_path.iterdir())
    with pytest.warns(FastsimWarning, match="empty"):
        assert np.isnan(fastsim.similarity(model, [("", None)], unknown="skip")).all()


def test_a_text_too_long_for_a_key_is_cut_and_reported(model):
    with pytest.warns(FastsimWarning, match="cut"):
        found = fastsim.similarity(model, ("cat " * 20_000, "cat " * 6))
    assert_allclose(found, 1)


def test_score_beside_a_store_and_an_object(model, make_store):
    table = pd.DataFrame([*PAIRS, ("mat", None)], columns=["cue", "response"])
    own = Hashing()
    scored = fastsim.score([model, own, make_store(expected(TEXTS), TEXTS)], table)
    for column in [scored["similarity_tiny"], scored.filter(like="similarity").iloc[:, 2]]:
        assert_allclose(column, [*SCORES, np.nan], atol=1e-6)
    assert sorted(own.asked) == sorted(TEXTS)
    assert scored["similarity_Hashing"][0] == pytest.approx(1 - cosine(*own.encode(TEXTS[:2])))
    with pytest.raises(InputError, match="vocabulary"):
        fastsim.score(model, table, rank=True)


def test_a_model_that_is_iterable_is_one_model():
    layered = type("Layered", (Hashing,), {"__iter__": lambda self: iter([1, 2])})()
    assert fastsim.score(layered, RATED)["similarity"].notna().all()


def test_mantel(model):
    assert fastsim.mantel(model, RATED, permutations=9).statistic == pytest.approx(RHO)
    compared = fastsim.mantel(Hashing(), RATED, other=model, permutations=9)
    assert compared.other_statistic == pytest.approx(RHO)
    assert fastsim.mantel(model, model, words=TEXTS, permutations=9).statistic == pytest.approx(1)


@pytest.mark.parametrize("protocol", ["default", "gensim", "glove"])
def test_evaluate_takes_each_text_as_typed(model, protocol):
    report = fastsim.evaluate(model, {"own": RATED}, protocol=protocol, draws=0)
    assert report.scores["score"][0] == pytest.approx(RHO)
    assert "6 encoded texts" in report.methods() and "mean pooling" in report.methods()


def test_evaluate_scores_no_model_on_what_needs_a_vocabulary(model, make_store):
    words = make_store(np.random.default_rng(0).normal(size=(9, 4)))
    rows = pd.DataFrame([["w1", "w2", "w3", "w4"], ["w2", "w3", "w4", "w5"]])
    trios = fastsim.datasets.read_task(rows, name="trios", kind="analogies")
    report = fastsim.evaluate({"m": model, "s": words}, {"own": RATED, "trios": trios}, draws=0)
    assert set(report.scores.query("task == 'trios'")["store"]) == {"s"}
    assert "m is not scored on trios" in str(report)
    for keywords in [{"tasks": trios}, {"tasks": RATED, "diagnostics": "hubs"}]:
        with pytest.raises(InputError, match="vocabulary"):
            fastsim.evaluate(model, **keywords)


def test_an_encoded_store_is_evaluated_on_new_texts_under_flexible_look_up(model, tmp_path):
    store = fastsim.encode(model, TEXTS[:2], tmp_path / "s.h5")
    report = fastsim.evaluate(store, RATED, protocol=fastsim.Protocol(lookup="flexible"), draws=0)
    assert report.scores["score"][0] == pytest.approx(RHO)
    assert list(report.words["status"]) == ["encoded"] * 4


def printed(*line):
    done = CliRunner().invoke(main, [*map(str, line), "--csv"])
    assert done.exit_code == 0, done.stderr
    return pd.read_csv(io.StringIO(done.stdout))


def test_the_commands(folder, tmp_path):
    RATED.to_csv(sheet := tmp_path / "rated.csv", index=False)
    assert_allclose(printed("similarity", folder, *PAIRS[0])["score"], SCORES[0], atol=1e-5)
    assert_allclose(printed("score", folder, sheet)["similarity"], SCORES, atol=1e-5)
    assert_allclose(printed("mantel", folder, sheet, "--pooling", "mean")["statistic"], RHO, 1e-4)
    assert_allclose(printed("evaluate", f"m={folder}", "-t", sheet)["score"], RHO, 1e-4)


def test_an_address_is_a_model_unless_its_table_has_been_got(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("FASTSIM_CACHE", str(tmp_path))
    monkeypatch.setattr("fastsim_store.sources.hub.HubAddress.snapshot", lambda *given: folder)
    line = "similarity", "hf://some/tiny", *PAIRS[0]
    assert_allclose(printed(*line)["score"], SCORES[0], atol=1e-5)
    (path := store_path(line[1])).parent.mkdir()
    fastsim.convert(np.eye(2), path, words=PAIRS[0]).close()
    assert printed(*line)["score"][0] == 0
    assert "--pooling" in CliRunner().invoke(main, line).stderr
    assert_allclose(printed(*line, "--pooling", "auto")["score"], SCORES[0], atol=1e-5)
    done = CliRunner().invoke(main, ["similarity", str(path), *PAIRS[0], "--pooling", "cls"])
    assert done.exit_code == 2 and "only stores" in done.stderr


def test_the_command_takes_a_model_as_judgements_or_control(folder, model, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(len(TEXTS), 4))
    fastsim.convert(vectors, store := tmp_path / "s.h5", words=TEXTS).close()
    RATED.to_csv(sheet := tmp_path / "rated.csv", index=False)
    (words := tmp_path / "words.txt").write_text("\n".join(TEXTS))
    rho = spearmanr(SCORES, [1 - cosine(*two) for two in itertools.combinations(vectors, 2)])[0]
    found = printed("mantel", store, folder, "--words", words, "--plot", tmp_path / "m.svg")
    assert_allclose(found["statistic"], rho, atol=1e-4)
    found = printed("mantel", store, sheet, "--control", folder, "--pooling", "mean")
    partial = fastsim.mantel(store, RATED, control=model).statistic
    assert_allclose(found["statistic"], partial, atol=1e-4)


@pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")
def test_the_methods_count_new_texts_that_were_cut(folder, tmp_path):
    store = fastsim.encode(Model(folder, max_tokens=6), ["the cat", "mat"], tmp_path / "s.h5")
    sheet = pd.DataFrame({"cue": "mat", "response": ["a dog", "the cat sat " * 5]})
    assert "cut to" not in fastsim.score(store, sheet[:1]).attrs["methods"]
    said = "new to s were texts cut to the model's 6 tokens: 1"
    assert said in fastsim.score(store, sheet).attrs["methods"]


@pytest.mark.parametrize("names", [["sentence1", "sentence2"], ["Text 1", "Text 2"]])
def test_columns_of_sentences_need_no_naming(model, names):
    sheet = pd.DataFrame(PAIRS, columns=names)
    assert_allclose(fastsim.score(model, sheet)["similarity"], SCORES, atol=1e-6)


def test_evaluate_says_how_a_store_can_score_sentences(model, tmp_path):
    words = ["the", "cat", "a", "dog", "ran", "sat", "mat"]
    stores = {
        "mean of its words": fastsim.convert(np.tri(7), tmp_path / "w.h5", words=words),
        "To encode": fastsim.encode(model, ["mat"], tmp_path / "t.h5"),
    }
    for advice, store in stores.items():
        (problem,) = fastsim.evaluate(store, RATED, draws=0).problems
        assert advice in problem and "--set lookup=flexible" in problem
