"""Every section, through `evaluate` and the command."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import fastsim
from fastsim.cli.main import main
from fastsim.datasets import load
from fastsim.datasets.public import supersenses
from fastsim.evaluation.diagnostics.options import SECTIONS

COUNTS = {f"w{row}": 1000 - row for row in range(200)}


@pytest.fixture(scope="module")
def english(minilm, make_store, data_dir):
    """Three narrow slices of a real table."""
    words = load("ws353").words() + load("google-analogy").words()[:100]
    words += [*supersenses().index[::10], "what", "who", "where", "how"]
    words = [word for word in dict.fromkeys(map(str.lower, words)) if word in minilm]
    return {f"d{dim}": make_store(minilm[words][:, :dim], words) for dim in (4, 12, 32)}


def test_every_section_has_figures(english, tmp_path):
    texts = pd.DataFrame({"text": [f"{w} {n}" for w in ("who", "how") for n in range(10)]})
    texts["label"] = texts["text"].str[:3]
    options = fastsim.Diagnostics(texts=texts, downstream={"d4": 1, "d12": 2, "d32": 3})
    tasks = ["ws353", "google-analogy/capital-common-countries"]
    report = fastsim.evaluate(english, tasks, diagnostics=options, draws=0)
    assert report.problems == [] and len(report.diagnostics) == len(SECTIONS)
    page = report.save(tmp_path / "report.html").read_text("utf-8")
    for section in report.diagnostics:
        assert section.tables and section.title in page and section.title in report.text()
    sections = dict(zip(SECTIONS, report.diagnostics, strict=True))
    assert "the frequency law (right)" in page and "The learned weights" in page
    (listed,) = sections["downstream"].tables.values()  # three stores give no correlation
    assert set(listed) == {"store", "texts probe", "downstream"}
    assert list(listed["downstream"]) == [1, 2, 3]


def test_five_stores_are_correlated_with_downstream_scores(copies, rated):
    stores = copies | {"twin": copies["good"], "other twin": copies["poor"]}
    scores = {"all": dict(zip(stores, [3, 2, 1, 3, 1], strict=True))}
    scores["some"] = {"good": 3, "fair": 2, "poor": 1}
    options = fastsim.Diagnostics("downstream", downstream=scores)
    (section,) = fastsim.evaluate(stores, rated(), diagnostics=options, draws=0).diagnostics
    found = section.tables["Correlations across stores"].set_index("downstream")["spearman"]
    assert found["all"] == pytest.approx(1) and np.isnan(found["some"])


def test_a_store_too_small_for_a_method_is_no_failure(make_store, data_dir):
    pairs = pd.DataFrame({"word1": "w0", "word2": ["w1", "w2", "w3"], "rating": [1, 2, 3]})
    store = make_store(np.random.default_rng(0).normal(size=(4, 3)))
    report = fastsim.evaluate({"tiny": store}, pairs, diagnostics=True)
    assert report.problems == []
    assert report.text().count("tiny is left out") >= 6


def test_a_failed_section_leaves_the_others(copies, rated, tmp_path):
    options = fastsim.Diagnostics(["frequency", "probe"], frequencies=COUNTS, texts=tmp_path / "no")
    report = fastsim.evaluate(copies, rated(), diagnostics=options, draws=0)
    assert len(report.problems) == 1 and "does not exist" in report.problems[0]
    assert len(report.diagnostics[0].tables["Scores by frequency band"]) == 9


def test_the_hub_section_reports_what_the_functions_do(copies, rated):
    store, options = copies["good"], fastsim.Diagnostics("hubs", frequencies=COUNTS)
    (section,) = fastsim.evaluate(store, rated(), diagnostics=options).diagnostics
    row = section.tables["Hubness"].iloc[0]
    assert row["skewness"] == fastsim.hubness(store).skewness
    assert row["exponent"] == fastsim.frequency_law(store, 20).exponent


def test_a_store_of_senses_beside_a_plain_one(english, make_store):
    plain = english["d32"]
    keys = [f"{word}#{sense}" for word in plain.words for sense in (1, 2)]
    paths = [
        f"plain={plain.path}",
        f"split={make_store(plain[list(plain.words)].repeat(2, 0), keys).path}",
    ]
    result = CliRunner().invoke(main, ["evaluate", *paths, "-t", "ws353", "--senses", "word#2"])
    lines = [line.split() for line in result.stdout.splitlines()]
    rows = [line for line in lines if line[:1] == ["scws"]]
    assert [row[2] for row in rows] == ["context-free"] * 2 + [
        "AvgSim",
        "MaxSim",
        "AvgSimC",
        "MaxSimC",
    ]
    # Two copies of one vector are one sense, so every measure is the plain cosine.
    assert len({row[-3] for row in rows}) == 1


def test_unknown_sections_are_refused():
    with pytest.raises(fastsim.FastsimError, match="no diagnostic 'hub'"):
        fastsim.Diagnostics("hub")
