import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastsim
from fastsim.words.unknown import spelling_hint
from fastsim_store.format.spelling import Spelling
from fastsim_store.format.suggestions import suggestions_for

WORDS = ["cat", "dog", "café", "walk", "house"]


@pytest.fixture(scope="module")
def with_keys(make_store):
    return lambda keys: make_store(np.ones((len(keys), 1)), keys)


@settings(max_examples=50)
@given(st.text([*map(chr, range(330)), "日", "😀"], min_size=1))
def test_bytes_are_mapped_as_gpt2_maps_them(word):
    visible = [byte for byte in range(256) if chr(byte).isprintable() and byte != 32]
    hidden = [byte for byte in range(256) if byte not in visible]
    key = "".join(chr(b if b in visible else 256 + hidden.index(b)) for b in f" {word}".encode())
    assert Spelling.of("Ġ{}").keys([word]) == [key]
    assert Spelling.of("Ġ{}").words([key]) == [word]


@pytest.mark.parametrize(
    ("pattern", "key", "word"),
    [
        ("Ġ{}", "cat", None),
        ("Ġ{}", "Ġ", None),
        ("Ġ{}", "ĠÃ", None),  # half a letter
        ("Ġ{}", "Ġa b", None),  # no byte is written as a space
        ("▁{}", "▁sea▁lion", "sea lion"),
        ("/c/en/{}", "/c/fr/chat", None),
        ("{}_NOUN", "{x}_NOUN", "{x}"),
        ("{}", "", ""),
    ],
)
def test_from_key_to_word(pattern, key, word):
    assert Spelling.of(pattern).words([key]) == [word]
    assert word is None or Spelling.of(pattern).keys([word]) == [key]


@pytest.mark.parametrize(
    ("keys", "shown"),
    [
        (["Ġcat", "Ġdog", "ing", "s"], "Ġ{} (byte-level BPE)"),
        (["▁cat", "▁кот", "ing"], "▁{} (SentencePiece)"),
        (["cat</w>", "cafÃ©</w>", "wal"], "{}</w> (byte-level BPE)"),
        (["cat</w>", "café</w>", "wal"], "{}</w>"),
        (["cat", "##ing", "##s"], "{} (WordPiece)"),
        (["Ġesù", "Ġenna", *(f"kelma{n}" for n in range(40))], "{}"),  # Maltese
        (["/c/en/cat", "/c/en/dog"], "{}"),  # only hinted at
    ],
)
def test_tokens_are_recognised_where_nothing_was_recorded(with_keys, keys, shown):
    store = with_keys(keys)
    assert (str(store.raw.spelling), store.report.spelling) == (shown, "")


def test_recorded_overridden_and_pickled(tmp_path):
    keys = ["Ġcat", "Ġdog", "/c/en/cat"]
    store = fastsim.convert(np.eye(3), tmp_path / "s.h5", words=keys, spelling="/c/en/{}")
    assert fastsim.open(store.path).spelling == "/c/en/{}" and "/c/en/{}" in str(store.report)
    for pattern in ["{}", "Ġ{}"]:
        again = pickle.loads(pickle.dumps(fastsim.open(store.path, spelling=pattern)))
        assert again.spelling == pattern and "cat" not in again


@pytest.mark.parametrize("pattern", ["", "/c/en/", "{}{}", 3])
def test_what_is_no_pattern(with_keys, pattern):
    with pytest.raises(fastsim.FastsimError, match="spelling must"):
        fastsim.open(with_keys(WORDS).path, spelling=pattern)


@pytest.mark.parametrize(
    ("keys", "words", "hint"),
    [
        ("/c/en/{}", "{}", 'spelling="/c/en/{}"'),
        ("{}_NOUN", "{}", "--spelling '{}_NOUN'"),
        ("{}", "{}-n", "as in 'cat-n': give them without, as 'cat'"),
        ("{}_NOUN", "{}-n", "as 'cat'. The store spells 'cat' as 'cat_NOUN'"),
        ("/c/en/{}", "x{}", ""),
    ],
)
def test_hints(with_keys, keys, words, hint):
    store = with_keys([*map(keys.format, WORDS), "/c/fr/chat", "run_VERB"])
    found = spelling_hint(store.raw, map(words.format, WORDS))
    assert hint in found if hint else not found


def test_suggestions_for_many_words_follow_the_spelling(with_keys):
    raw = with_keys(Spelling.of("Ġ{}").keys(WORDS)).raw
    asked = {"huose": ["Ġhouse"], "café": ["ĠcafÃ©"], "zzzzzz": [], "ĠCAT": ["Ġcat"], "": []}
    assert suggestions_for(raw, [*asked] * 20) == [*asked.values()] * 20
