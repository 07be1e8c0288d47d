import gzip
import struct

import numpy as np
import pytest
from gensim.models.fasttext import load_facebook_vectors
from gensim.models.fasttext_inner import compute_ngrams_bytes, ft_hash_bytes
from hypothesis import given
from hypothesis import strategies as st

from fastsim import FastsimError
from fastsim_store.format.subwords import ngram_hashes
from tests.store.sources.reading import read


@pytest.mark.parametrize(
    "name", ["crime-and-punishment", "toy-model", "lee_fasttext", "pang_lee_polarity_fasttext"]
)
def test_composed_vectors_match_those_that_fasttext_printed(gensim_data, name):
    composed, printed = (read(gensim_data / f"{name}.{end}", 2**21) for end in ("bin", "vec"))
    assert (composed.format, composed.words) == ("fasttext", printed.words)
    np.testing.assert_allclose(composed.vectors, printed.vectors, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", ["lee_fasttext_new.bin", "non_ascii_fasttext.bin"])
def test_composed_vectors_match_gensims(gensim_data, name):
    keyed, table = load_facebook_vectors(str(gensim_data / name)), read(gensim_data / name)
    assert table.words == [key.encode() for key in keyed.index_to_key]
    split = np.array(table.words) != b"</s>"  # gensim gives it n-grams, and fastText does not
    np.testing.assert_allclose(table.vectors[split], keyed.vectors[split], atol=1e-6)


@given(st.lists(st.text("aé<€😀", max_size=6), min_size=1), st.integers(1, 4), st.integers(1, 7))
def test_ngrams_hash_as_in_gensim(words, minn, maxn):
    found = [[] for _ in words]
    for owners, hashes in ngram_hashes([word.encode() for word in words], minn, maxn):
        for owner, value in zip(owners, hashes.tolist(), strict=True):
            found[owner].append(value)
    expected = [sorted(map(ft_hash_bytes, compute_ngrams_bytes(w, minn, maxn))) for w in words]
    assert list(map(sorted, found)) == expected


def test_bytes_are_hashed_with_their_sign():
    ((_, hashes),) = ngram_hashes(["é".encode()], 1, 1)
    assert hashes.tolist() == [1023043777]


def test_a_compressed_model_with_a_limit(gensim_data, file):
    path = gensim_data / "toy-model.bin"
    assert read(file(gzip.compress(path.read_bytes())), limit=5).rows == read(path).rows[:5]


def test_a_legacy_encoding(gensim_data):
    assert "který".encode() in read(gensim_data / "cp852_fasttext.bin", encoding="cp852").words


def test_quantised_and_truncated_models_are_refused(gensim_data, file):
    data = (gensim_data / "toy-model.bin").read_bytes()
    flag = data.index(struct.pack("<qq", 22 + struct.unpack_from("<i", data, 40)[0], 5)) - 1
    with pytest.raises(FastsimError, match=r"quantised.*\.ftz"):
        read(file(data[:flag] + b"\1" + data[flag + 1 :]))
    for length in (20, flag - 30, flag + 100):
        with pytest.raises(FastsimError, match="truncated"):
            read(file(data[:length]))
