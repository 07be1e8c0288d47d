"""The public data sets, against their published sizes and some of their rows."""

import csv
import re

import pytest

from fastsim import FastsimError, datasets
from fastsim.datasets import DATASETS, load
from fastsim.datasets.registry import SUITES, datasets_of

TASKS = [name for name, data in DATASETS.items() if data.measures]


def test_every_file_is_pinned_and_credited():
    for data in DATASETS.values():
        assert data.citation and data.licence
        for file, digest in data.files.items():
            assert re.fullmatch(r"[0-9a-f]{64}", digest)
            assert re.fullmatch(r"https://[^ ]+/[0-9a-f]{40}/[^ ]+", data.url(file))


def test_the_registry_agrees_with_the_folders_own_list(data_dir):
    if not (data_dir / "SOURCES.tsv").exists():
        pytest.skip("the data folder has no list of its sources")
    with open(data_dir / "SOURCES.tsv", encoding="utf-8", newline="") as file:
        listed = {row["path"]: row for row in csv.DictReader(file, delimiter="\t", quoting=3)}
    # The folder may hold more than fastsim downloads.
    listed = {path: row for path, row in listed.items() if row["name"] in DATASETS}
    assert {row["name"] for row in listed.values()} == set(DATASETS)
    for data in DATASETS.values():
        for file, digest in data.files.items():
            row = listed[f"{data.name}/{file}"]
            assert (digest, data.url(file)) == (row["sha256"], row["url"])


@pytest.mark.parametrize("name", TASKS)
def test_published_size(name, data_dir):
    items = load(name).items
    assert (items["cue"].nunique() if name == "usf" else len(items)) == DATASETS[name].items
    assert all(word and word == word.strip() for word in load(name).words())


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("simlex999", {"adjectives": 111, "nouns": 666, "verbs": 222}),
        ("google-analogy", {"semantic": 8869, "syntactic": 10675, "family": 506}),
        ("msr-analogy", {"adjectives": 3000, "nouns": 2000, "verbs": 3000}),
        ("bats", {"inflectional": 24500, "E01 [country - capital]": 2450}),
    ],
)
def test_parts(name, sizes, data_dir):
    parts = load(name).parts
    assert {part: parts[part].sum() for part in sizes} == sizes


def test_published_dev_splits(data_dir):
    assert (load("men").dev.sum(), load("simverb3500").dev.sum()) == (2000, 500)


def test_a_pair_falls_on_one_side_in_every_set(data_dir):
    whole, half = load("ws353"), load("ws353-sim")
    side = dict(zip(map(frozenset, whole.items.to_numpy()[:, :2]), whole.dev, strict=True))
    assert [side[frozenset(pair)] for pair in half.items.to_numpy()[:, :2]] == list(half.dev)
    assert 0.4 < whole.dev.mean() < 0.6


def test_auxiliary_data(data_dir):
    words = datasets.concrete_words()
    assert len(words) == 37058 and "null" in words and words == sorted(words)
    assert datasets.supersenses().shape == (4199, 41)
    questions = datasets.trec()
    assert questions["split"].value_counts().to_dict() == {"train": 5452, "test": 500}
    assert (questions["label"].nunique(), questions["fine_label"].nunique()) == (6, 50)
    contexts = datasets.scws_contexts()
    assert contexts[["word1", "word2", "rating"]].equals(load("scws").items)
    assert contexts["left1"][0].endswith(", in") and contexts["right1"][0].startswith("the phil")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("simlex", "Did you mean simlex999"),
        ("trec", "is no task"),
        ("simlex999/adverbs", "adjectives, nouns, verbs"),
        ("toefl", "on request"),
    ],
)
def test_what_cannot_be_loaded_is_explained(name, message, data_dir):
    with pytest.raises(FastsimError, match=message):
        load(name)


def test_a_suite_needs_its_tasks_and_the_ridge_words():
    needed = [data.name for data in datasets_of(["pereira", "men"])]
    assert needed == ["usf", "men", "ws353", "simlex999", "google-analogy", "concreteness"]
    assert len(SUITES["faruqui"].tasks) == 11
