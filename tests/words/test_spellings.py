"""Letter case, Unicode's forms and punctuation neither hide a word nor change it."""

import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest

import fastsim
from fastsim.words import spellings
from fastsim.words.sentences import sentence_words
from tests.tables import table

pytestmark = pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")
DESK = "\u092e\u0947\u091c\u093c"
DESK_KEY = "\u092e\u0947\u095b"
KIR = "k\u0131r"
LIGHT = "\u0131ş\u0131k"


def nfd(text):
    return unicodedata.normalize("NFD", text)


@pytest.fixture
def store_of(make_store):
    return lambda keys: make_store(table("normal", len(keys), 6), keys)


def scored(store, responses, cues="cat"):
    return fastsim.score(store, pd.DataFrame({"cue": cues, "response": responses}))


# The store's keys, commonest first, and the keys that each response is scored as.
KINDS = {
    "sharp s": (
        ["busse", "BUSSE", "buße", "weiß", "masse", "fuß"],
        {"Buße": "buße", "Busse": "busse", "WEISS": "weiß", "Maße": "", "Fuss": "", "FUẞ": "fuß"},
    ),
    "Turkish": (
        ["işik", LIGHT, "kir", KIR, "İzmir", "ince", "Irmak"],
        {"Iş\u0131k": LIGHT, "IŞIK": LIGHT, "KIR": KIR, "KİR": "kir", "izmir": "İzmir"}
        | {"İnce": "ince", "\u0131rmak": "Irmak", "Iş\u0131k kir.": f"{LIGHT} + kir"},
    ),
    "Unicode": (
        [DESK_KEY, nfd("chó"), "m\u01a1\u0301i", "\u03bb\u1f79γος", "\uf900", "\u0628\u0651\u064e"],
        {DESK: DESK_KEY, "Chó": nfd("chó"), "MỚI": "m\u01a1\u0301i", "λόγος": "\u03bb\u1f79γος"}
        | {"\u8c48": "\uf900", "\u0628\u064e\u0651": "\u0628\u0651\u064e", f"{DESK}।": DESK_KEY},
    ),
    "punctuation": (
        ["dog", "sea_lion"],
        dict.fromkeys(
            ["dog.", "Dog!", "“dog”", "'dog'", "(dog),", "¿dog?", "dog…", "« dog »"], "dog"
        )
        | dict.fromkeys(["*dog*", "_dog_", "- dog", "dog。", "'dog", "dog?!"], "dog")
        | {"Sea lion.": "sea_lion", "?": "", "? !": ""},
    ),
    "symbols": (
        ["c", "c++", "u.s", "u.s.", "99", "5", "null", "3", "14", "n", "a", "dog", "noun"],
        {"c++": "c++", "u.s.": "u.s.", "U.S.": "u.s.", "(u.s.)": "u.s.", "C++.": "c++"}
        | dict.fromkeys(["c#", "-5", ".5", "5%", "$5", "3.14", "3-5", "dog_NOUN"], ""),
    ),
    "apostrophes": (
        ["don't", "l\u2019eau", "dog", "'s"],
        {"don\u2019t": "don't", "Don\u00b4t!": "don't", "l'eau": "l\u2019eau"}
        | {"dog\u2019s": "dog + 's"},
    ),
    "joints": (
        ["polar", "bear", "Polar", "x", "ray", "x-ray"],
        dict.fromkeys(["polar_bear", "polar bear", "Polar_bear", "polar-bear"], "polar + bear")
        | dict.fromkeys(["polar,bear", "POLAR_BEAR", "polar/bear"], "polar + bear")
        | {"bear x-ray": "bear + x-ray", "polar_bear x": "polar + bear + x"},
    ),
    "as typed": (
        ["us", "US", "none", "null", "new", "york", "New", "York", "army", "true", "TRUE", "True"],
        {"US": "US", "us": "us", "none": "none", "null": "null", "New York": "New + York"}
        | {"US army": "US + army", "TRUE": "true", "True": "true"},
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_response_is_scored_as_its_word(store_of, kind):
    keys, expected = KINDS[kind]
    store = store_of(["cat", *keys])
    found = scored(store, list(expected))
    assert dict(zip(expected, found["response_keys"], strict=True)) == expected
    for key, value in zip(expected.values(), found["similarity"], strict=True):
        if key in store:
            assert value == fastsim.similarity(store, ("cat", key))[0]
        assert np.isnan(value) == (not key)


def test_a_sentence_has_one_score_and_one_list_of_words(store_of):
    keys = ["cat", "The", "the", "dog", "sat", "sat.", "dog,", ".", "it", "It", "can't", "Mr."]
    store = store_of([*keys, "brown", "Brown"])
    forms = ["the dog sat it can't", "The dog sat. It can\u2019t.", "“The dog, sat”—it can't!"]
    forms += ["THE DOG SAT. IT CAN'T", "the dog sat...it can't", "(The dog) sat ; it 'can't'"]
    found = scored(store, forms)
    assert set(found["response_keys"]) == {"the + dog + sat + it + can't"}
    assert found["similarity"].nunique() == 1
    assert all(sentence_words(form) == forms[0].split() for form in forms)
    assert fastsim.match(store, "Mr. Brown sat.")["keys"][0] == ("Mr.", "Brown", "sat")


def test_a_column_in_capitals_is_read_in_lower_case(store_of):
    store = store_of(["cat", "Sky", "dog", "car", "sky", "us", "DOG", "CAR", "US", "NATO", "weiß"])
    primes = ["DOG", "CAR", "SKY", "US", "WEISS", "NATO", "Sky"]
    keys = ["dog", "car", "sky", "us", "weiß", "NATO", "Sky"]
    found = scored(store, ["cat", "dog", "car", "US", "cat", "cat", "cat"], primes)
    assert list(found["cue_keys"]) == keys and found["response_keys"][3] == "US"
    assert list(found["cue_status"]) == ["respelt"] * 5 + ["exact"] * 2
    assert list(fastsim.match(store, primes)["keys"]) == [(key,) for key in keys]
    pairs = found[["cue", "response"]]
    assert np.array_equal(fastsim.similarity(store, pairs, lookup="flexible"), found["similarity"])
    assert list(fastsim.match(store, primes[:3], lookup="exact")["status"])[:2] == ["exact"] * 2
    for few in (["US", "CAR"], ["US"] * 5 + ["dog", "cat"]):
        assert fastsim.match(store, few)["keys"][0] == ("US",)


def test_a_stop_or_a_lone_word_in_capitals_gets_no_rare_key(store_of):
    typed = ["UNESCO", "US", "Jan.", "u.s.", "e.", ".net", "c++", "only."]
    plain = ["unesco", "us", "Jan", "u.s", "e", "net", "c"]
    keys = ["cat", "dog.", "dog", "dog,", "doctor", "Paris", "UNESCO", *plain, *typed[1:]]
    store = store_of([*keys, "DOCTOR", "DOCTOR.", "Paris."])
    respelt = {"dog.": "dog", " dog, ": "dog", "DOCTOR": "doctor", "DOCTOR.": "doctor"}
    respelt["Paris."] = "Paris"
    found = scored(store, [*respelt, *typed])
    assert list(found["response_keys"]) == [*respelt.values(), *typed]
    assert list(found["response_status"]) == ["respelt"] * 5 + ["exact"] * 8
    assert fastsim.match(store, "dog.", lookup="exact")["keys"][0] == ("dog.",)


def test_a_column_of_acronyms_keeps_its_capitals(store_of):
    acronyms = ["FBI", "NATO", "USA", "BBC"]
    lower = list(map(str.lower, acronyms))
    keys = ["the", "USA", "cat", "NATO", "FBI", "BBC", *reversed(lower)]
    assert list(scored(store_of(keys), acronyms)["response_keys"]) == acronyms
    keys += [letter * 2 for letter in "acdeghijklm"]
    for order in (None, str.casefold):
        assert list(scored(store_of(sorted(keys, key=order)), acronyms)["response_keys"]) == lower


def test_a_boolean_cell_is_its_word(store_of, tmp_path):
    book = openpyxl.Workbook()
    for row in [("cue", "response"), ("cat", True), ("cat", False), ("cat", "cat")]:
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    store = store_of(["cat", "true", "false", "TRUE", "True", "FALSE", "False"])
    found = fastsim.score(store, tmp_path / "in.xlsx")
    assert list(found["response_keys"]) == ["true", "false", "cat"]


@pytest.mark.parametrize("lookup", ["casefold", "upper", "lower", "exact", "flexible"])
def test_evaluation_finds_a_word_in_any_form(store_of, tmp_path, lookup):
    keys = ["cat", nfd("chó"), DESK_KEY, "car"]
    lines = [f"cat,{word},{rating}\n" for rating, word in enumerate(keys[1:])]
    (tmp_path / "pairs.csv").write_text("word1,word2,rating\n" + "".join(lines), "utf-8")
    protocol = fastsim.Protocol(lookup=lookup)
    report = fastsim.evaluate(store_of(keys), tmp_path / "pairs.csv", protocol=protocol)
    assert list(report.scores["used"]) == [3]


def test_evaluation_reads_a_column_in_capitals_in_lower_case(store_of):
    words = ["dog", "car", "sky", "cat"]
    store = store_of([*words, *map(str.upper, words)])
    pairs = pd.DataFrame({"word1": words[:3] * 2, "word2": ["cat"] * 3 + words[1:3] + words[:1]})
    pairs["rating"] = fastsim.similarity(store, pairs)
    capitals = pairs.assign(word1=pairs["word1"].str.upper())
    report = fastsim.evaluate(store, capitals, draws=0)
    assert report.scores["score"][0] == pytest.approx(1) and "lower case: word1" in report.notes[0]
    exact = fastsim.Protocol(lookup="exact")
    assert fastsim.evaluate(store, capitals, protocol=exact, draws=0).scores["score"][0] < 0.99
    choices = pd.DataFrame({"probe": words, "choice1": words, "choice2": words[::-1]})
    choices = choices.assign(answer=words).map(str.upper)
    choices["probe"] = words
    assert fastsim.evaluate(store, choices, draws=0).scores["score"][0] == 1


def test_the_default_protocol_prefers_the_same_word(store_of):
    store = store_of(["busse", "buße", LIGHT, "masse"])
    keys = fastsim.match(store, ["Buße", "Iş\u0131k", "Maße"], lookup="casefold")["keys"]
    assert list(keys) == [("buße",), (LIGHT,), ("masse",)]


def test_too_many_unusual_keys_to_keep_are_scanned_for(store_of, monkeypatch):
    monkeypatch.setattr(spellings, "_MOST_KEPT", 2)
    store = store_of([f"{DESK_KEY}{number}" for number in range(9)])
    for number in (0, 8):
        assert fastsim.match(store, f"{DESK}{number}")["keys"][0] == (f"{DESK_KEY}{number}",)
    assert store.raw not in spellings._unusual
