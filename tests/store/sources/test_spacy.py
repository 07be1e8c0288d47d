import sys

import numpy as np
import pytest

import fastsim
from tests.store.sources.reading import read

spacy = pytest.importorskip("spacy")


@pytest.fixture
def model(tmp_path):
    vocab = spacy.vocab.Vocab()
    vocab.vectors = spacy.vectors.Vectors(strings=vocab.strings, data=np.eye(4, dtype="f4"))
    # "number" is a reserved symbol, and row 2 has no word.
    for word, row in [("cat", 0), ("\n", 3), ("number", 1), ("Cat", 0)]:
        vocab.vectors.add(vocab.strings.add(word), row=row)
    (tmp_path / "package" / "model").mkdir(parents=True)
    vocab.to_disk(tmp_path / "package" / "model" / "vocab")
    return tmp_path / "package"


@pytest.mark.parametrize("inside", [".", "model", "model/vocab"])
def test_every_key_has_its_vector(model, inside):
    table = read(model / inside, memory=2**10)
    assert table.words == [b"cat", b"Cat", b"number", b"\n"]
    assert np.array_equal(table.vectors, np.eye(4)[[0, 0, 1, 3]])
    assert "rows without a word, dropped: 1" in table.notes
    assert read(model / inside, limit=1).words == [b"cat"]


def test_two_keys_that_share_a_row_can_both_be_looked_up(model, tmp_path):
    with pytest.warns(fastsim.FastsimWarning, match="share"):
        store = fastsim.convert(model, tmp_path / "out.h5")
    assert store["cat"].tolist() == store["Cat"].tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("vectors.cfg", b'{"mode": "floret"}', "floret"),
        ("key2row", b"\x80", "no word vectors"),
        ("key2row", b"\x85\x01", "damaged"),
        ("strings.json", b"[1", "not valid JSON"),
    ],
)
def test_faults(model, name, content, message):
    (model / "model" / "vocab" / name).write_bytes(content)
    with pytest.raises(fastsim.FastsimError, match=message):
        read(model)


def test_without_spacy_the_error_says_what_to_install(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy.strings", None)
    with pytest.raises(ImportError, match=r"\[spacy\]"):
        read(model)
