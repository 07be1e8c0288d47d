import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastsim
from fastsim import Lookup
from tests.tables import table

CASES = [
    ("cat", "exact", ("cat",)),
    (" Cat ", "respelt", ("cat",)),
    ("\ufeffcat\xa0", "respelt", ("cat",)),
    ("sea lion", "respelt", ("sea_lion",)),
    ("Sea  Lion", "respelt", ("sea_lion",)),
    ("cafe\u0301", "respelt", ("café",)),
    ("BEAR", "respelt", ("bear",)),
    ("Bear ", "respelt", ("Bear",)),
    ("New York", "respelt", ("New_York",)),
    ("new_york", "respelt", ("new york",)),
    ("Polar bear ", "composed", ("polar", "bear")),
    ("polar sea_lion", "composed", ("polar", "sea_lion")),
    ("polar_bear", "composed", ("polar", "bear")),
    *((gap, "empty", ()) for gap in ["", " \t", "\u200b", None, np.nan, pd.NA]),
    *((text, "unknown", ()) for text in ["zzyzx", "polar zzyzx", "polar_zzyzx", "\ud800", "poalr"]),
]


def found(store, texts, **options):
    frame = fastsim.match(store, texts, **options)
    return list(zip(frame["status"], frame["keys"], strict=True))


@pytest.mark.parametrize("times", [1, 30])
def test_each_status(store, times):
    texts = [case[0] for case in CASES] * times
    frame = fastsim.match(store, texts, memory="20kB" if times > 1 else None)
    assert all(shown is text for shown, text in zip(frame["text"], texts, strict=True))
    assert list(zip(frame["status"], frame["keys"], strict=True)) == [c[1:] for c in CASES] * times
    assert frame["suggestions"].iloc[-1] == ("polar",) and frame["suggestions"][0] == ()


def test_a_series_keeps_its_index_and_suggestions_have_a_limit(store):
    texts = pd.Series(["poalr", None, "beer", "poalr"], list("abcd"), dtype="string")
    frame = fastsim.match(store, texts, suggest=1)
    assert frame["suggestions"].to_dict() == {"a": ("polar",), "b": (), "c": None, "d": ("polar",)}
    assert fastsim.match(store, []).shape == (0, 4)


def test_steps_and_their_order(make_store):
    store = make_store(table("normal", 4, 3), ["hot", "dog", "hot_dog", "hot-rod"])
    assert found(store, "hot dog") == [("respelt", ("hot_dog",))]
    composed_first = Lookup(["exact", "composed", "respelt"])
    assert found(store, "Hot dog", lookup=composed_first) == [("composed", ("hot", "dog"))]
    assert found(store, "Hot dog", lookup=Lookup(["exact", "composed"])) == [("unknown", ())]
    assert found(store, "hot rod", lookup=Lookup(joiners="-")) == [("respelt", ("hot-rod",))]
    assert found(store, "hot rod", lookup=Lookup(known_only=True)) == [("composed", ("hot",))]
    assert found(store, ["Hot", None], lookup="exact") == [("unknown", ()), ("empty", ())]


def test_a_words_ending_never_stands_for_the_word(make_store):
    # In bytes, é is Ã© and É is Ãī. ã© differs from Ã© only in case, but is no letter.
    keys = ["cat", "Ġking", "king", "ĠKing", "Ġã©", "ĠÃīcole", "ĠÃ©", "Ġpolar", "Ġbear"]
    store = make_store(table("normal", len(keys), 3), keys)
    assert found(store, ["king", "KING", "cat", "école", "É", "Ġbear", "polar bear"]) == [
        ("exact", ("Ġking",)),
        ("respelt", ("Ġking",)),
        ("unknown", ()),
        ("respelt", ("ĠÃīcole",)),
        ("respelt", ("ĠÃ©",)),
        ("exact", ("Ġbear",)),
        ("composed", ("Ġpolar", "Ġbear")),
    ]
    assert found(store, "king", lookup="exact") == [("exact", ("king",))]


def test_low_coverage_names_the_spelling_to_try(make_store):
    words = ["cat", "dog", "sea_lion", "bear"]
    store = make_store(table("normal", 4, 3), [f"/c/en/{word}" for word in words])
    with pytest.warns(fastsim.FastsimWarning, match='0 of 4 .*spelling="/c/en/{}"'):
        fastsim.match(store, words)
    with fastsim.open(store.path, spelling="/c/en/{}") as spelt:
        assert found(spelt, "Sea lion") == [("respelt", ("/c/en/sea_lion",))]
        with pytest.raises(fastsim.UnknownWordError, match="only flexible look-up"):
            fastsim.neighbours(spelt, "cat")


@settings(max_examples=40)
@given(st.lists(st.text("catCT _é\u0301", max_size=7) | st.sampled_from(["cat dog", "DOG"])))
@pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")
def test_a_key_differs_from_its_text_only_as_the_status_says(store, texts):
    def letters(text):
        return unicodedata.normalize("NFC", text).casefold().replace("_", " ").split()

    for text, (status, keys) in zip(texts, found(store, texts, suggest=0), strict=True):
        assert (status == "exact") == (text in store) == (keys == (text,))
        assert (status == "empty") == (not text.strip())
        assert status == "unknown" or letters(" ".join(keys)) == letters(text)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: fastsim.match(s, ["cat", 7]), "texts must be words"),
        (lambda s: fastsim.match(s, pd.DataFrame({"cat": ["dog"]})), "one column"),
        (lambda s: fastsim.match(s, "cat", lookup="fuzzy"), "lookup must be"),
        (lambda s: fastsim.match(s, "cat", suggest=-1), "suggest must be"),
        (lambda s: Lookup(["exact", "exact"]), "each once"),
        (lambda s: Lookup("composed"), "needs more"),
        (lambda s: Lookup(weights=3), "weights must be"),
        (lambda s: fastsim.match(s, "cat dog", lookup=Lookup(weights={"dog": -1})), "'dog' has -1"),
    ],
)
def test_bad_input(store, call, message):
    with pytest.raises(fastsim.FastsimError, match=message):
        call(store)
