"""The measures of participants' lists: the authors' rule, compounds, gaps, and many at once."""

import dataclasses
import hashlib
import itertools

import numpy as np
import pandas as pd
import pytest

import fastsim
from fastsim import experiments
from fastsim.datasets import DATASETS
from fastsim.experiments import divergence, sequences
from tests.tables import table

pytestmark = pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")
LISTED = ["cat", "dog", "cul-de-sac", "tophat", "icecream", "ice-cream", "email", "fort", "paris"]
KEYS = [*LISTED[:-1], "Paris", "xyzzy", "a", "forêt", "Bär", "polar", "bear", "sea_lion", "x-ray"]


@pytest.fixture(scope="module")
def animals(make_store):
    return make_store(table("normal", len(KEYS), 8), KEYS)


@pytest.fixture
def authors(tmp_path, monkeypatch):
    """A small list that stands in for the published one."""
    path = tmp_path / "dat" / "words.txt"
    path.parent.mkdir()
    path.write_text("\n".join([*LISTED, "a", "forêt"]), "utf-8")
    files = {"words.txt": hashlib.sha256(path.read_bytes()).hexdigest()}
    monkeypatch.setitem(DATASETS, "dat", dataclasses.replace(DATASETS["dat"], files=files))
    monkeypatch.setenv("FASTSIM_DATA", str(tmp_path))
    return path


def distance(store, a, b):
    return 1 - fastsim.similarity(store, (a, b))[0]


def spread(store, words):
    return 100 * np.mean([distance(store, *pair) for pair in itertools.combinations(words, 2)])


def test_the_authors_rule_is_the_default(animals, authors):
    answers = ["1. CAT!", "xyzzy", "cul de  sac", "cat", "top hat", None, "a", "Paris", "zzz"]
    answers += ["ice cream", "e-mail", "dog"]
    expected = spread(animals, ["cat", "cul-de-sac", "tophat", "ice-cream", "email"])
    for valid in (None, authors, str(authors)):
        with pytest.warns(fastsim.FastsimWarning) as caught:
            found = experiments.divergent_association(animals, answers, count=5, valid=valid)
        assert found == pytest.approx(expected)
        assert "'top hat' as 'tophat'" in str(caught[-1].message)
    assert str(found.tally) == (
        "5 of 12 rows scored (5 respelt or composed); 1 missing, 3 unknown, 1 not needed, "
        "1 repeated, 1 not in the word list"
    )


def test_another_language_needs_its_own_list_or_none(animals, authors, tmp_path):
    answers = ["Forêt.", "BÄR", "sea lion"]
    with pytest.warns(fastsim.FastsimWarning, match="is English.*valid=False"):
        assert np.isnan(experiments.divergent_association(animals, answers, count=3))
    own = tmp_path / "own.txt"
    own.write_text("forêt\nfort\nBär\nsea lion\n", "utf-8")
    expected = pytest.approx(spread(animals, ["forêt", "Bär", "sea_lion"]))
    for valid in (False, own, ["forêt", "fort", "Bär", "sea lion"]):
        assert experiments.divergent_association(animals, answers, count=3, valid=valid) == expected
    own.write_text("forêt\nBär\n", "utf-8")
    assert np.isnan(experiments.divergent_association(animals, answers, count=3, valid=own))


def test_a_list_that_is_not_there_is_an_error(animals, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"fastsim datasets dat --fetch.*valid=False"):
        experiments.divergent_association(animals, LISTED, data_dir=tmp_path)
    with pytest.raises(FileNotFoundError, match=r"nouns\.txt does not exist"):
        experiments.divergent_association(animals, LISTED, valid=str(tmp_path / "nouns.txt"))


def test_compounds_are_read_as_if_typed_apart(animals):
    found = experiments.fluency_switches(animals, ["cat", "polarbear", "Sealion", "dog", "catzzz"])
    assert list(found["keys"]) == ["cat", "polar + bear", "sea_lion", "dog", ""]
    assert list(found["status"]) == ["exact", "composed", "respelt", "exact", "unknown"]
    apart = ["cat", "polar bear", "sea lion", "dog", "catzzz"]
    assert found["similarity"].equals(experiments.fluency_switches(animals, apart)["similarity"])
    assert str(found.attrs["tally"]) == "4 of 5 rows scored (2 respelt or composed); 1 unknown"
    assert experiments.forward_flow(animals, found["word"]) == experiments.forward_flow(
        animals, apart
    )
    assert list(experiments.fluency_switches(animals, ["culdesac"])["keys"]) == ["cul-de-sac"]
    plain = experiments.fluency_switches(animals, ["cat", "polarbear"], lookup="exact")
    assert list(plain["status"]) == ["exact", "unknown"]


def test_a_typo_is_not_taken_for_a_compound(make_store):
    beasts = ["cat", "dog", "lemur", "whale", "shark", "fox"]
    others = ["lee", "mur", "whales", "hark", "red", "redbox", "orang", "atang"]
    vectors = table("normal", 10_000, 16)
    vectors[: len(beasts), 0] += 20
    vectors[len(beasts) : len(beasts) + len(others)] *= 0.1
    vectors[len(beasts) : len(beasts) + len(others), 1] += 1
    keys = beasts + others
    large = make_store(vectors, keys + [f"w{row}" for row in range(len(keys), len(vectors))])
    small = make_store(vectors[: len(keys)], keys)
    words = ["cat", "dog", "leemur", "whaleshark", "redfox", "orangatang"]
    read = ["cat", "dog", "", "whale + shark", "red + fox"]
    assert list(experiments.fluency_switches(large, words)["keys"]) == [*read, ""]
    assert list(experiments.fluency_switches(small, words)["keys"])[:5] == read


@pytest.mark.parametrize("gap", ["zzz", None])
def test_no_step_is_measured_across_a_dropped_word(animals, gap):
    words = ["cat", "dog", gap, "bear", "fort"]
    found = experiments.fluency_switches(animals, words)
    assert list(found["similarity"].notna()) == [False, True, False, False, True]
    last = np.mean([distance(animals, "fort", word) for word in ["cat", "dog", "bear"]])
    flow = experiments.forward_flow(animals, words)
    assert flow == pytest.approx((distance(animals, "cat", "dog") + last) / 2)
    assert flow.tally["scored"] == 4
    assert np.isnan(experiments.forward_flow(animals, ["cat", gap, "dog"]))


def test_a_code_for_a_missing_answer_is_no_word(make_store):
    store = make_store(table("normal", 5, 8), ["cat", "dog", "na", "-99", "skip"])
    words = ["cat", "dog", "NA", "-99", "skip"]
    found = experiments.fluency_switches(store, words)
    assert list(found["word"]) == words and found.attrs["tally"]["left_out"]["missing"] == 2
    assert experiments.forward_flow(store, words[:4]) == experiments.forward_flow(store, words[:2])
    assert experiments.forward_flow(store, words, missing=[]).tally["scored"] == 5
    named = {"valid": False, "missing": words[2:]}
    assert np.isnan(experiments.divergent_association(store, words, count=3, **named))


def test_many_lists_give_what_each_gives_alone(animals):
    random = np.random.default_rng(0)
    pool = np.array([*KEYS, "polarbear", "zzz", None, "CAT", "Dog."], object)
    lists = [[], *(list(random.choice(pool, size)) for size in random.integers(0, 8, 25)), []]
    flows = sequences.forward_flows(animals, lists, "flexible", 2**24)
    steps = sequences.fluency_table(sequences.fluency_steps(animals, lists, "flexible", 2**24))
    any_word = divergence.Dictionary.of(False)
    spreads = divergence.divergent_associations(animals, lists, 3, any_word, "flexible", 2**24)
    for place, words in enumerate(lists):
        for many, one in [
            (flows, experiments.forward_flow(animals, words)),
            (spreads, experiments.divergent_association(animals, words, count=3, valid=False)),
        ]:
            np.testing.assert_equal(many.values[place], float(one))
            assert many.tally(place) == one.tally and one.tally["rows"] == len(words)
    alone = [experiments.fluency_switches(animals, words) for words in lists if words]
    assert steps.equals(pd.concat(alone, ignore_index=True))
