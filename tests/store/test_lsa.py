import gzip
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from gensim.test.utils import datapath

from fastsim import FastsimError
from fastsim_store.lsa import lsa

LEE = Path(datapath("lee_background.cor"))
DOCUMENTS = ["The café sells tea.", "The king drinks TEA, tea!", "The dog drinks water"]


@pytest.fixture(scope="module")
def dense():
    """Each word's row of U·Σ, by the textbook formulas and a dense SVD."""
    documents = [
        Counter(re.findall("[a-z0-9]+", line.lower())) for line in LEE.read_text().splitlines()
    ]
    words = sorted(set().union(*documents))
    counts = np.array([[document.get(word, 0) for document in documents] for word in words], float)
    shares = counts / counts.sum(axis=1, keepdims=True)
    entropy = -(shares * np.log(np.where(shares > 0, shares, 1))).sum(axis=1, keepdims=True)
    weighted = np.log(1 + counts) * (1 - entropy / np.log(len(documents)))
    left, values, _ = np.linalg.svd(weighted, full_matrices=False)
    return words, left * values


@pytest.mark.parametrize("dim", [40, 200])
def test_the_lee_corpus_agrees_with_a_dense_svd(tmp_path, dense, dim):
    words, expected = dense[0], dense[1][:, :dim]
    store = lsa(LEE, tmp_path / "lee.h5", dim, threads=1)
    assert (len(store), store.words[0]) == (len(words), "the")
    found = store[words]
    signs = np.sign((found * expected).sum(axis=0))
    np.testing.assert_allclose(found * signs, expected, atol=1e-5)


def test_a_file_as_people_save_it_gives_the_same_store(tmp_path):
    expected = lsa(DOCUMENTS, tmp_path / "list.h5", 3)
    text = "\ufeff" + "\r\n\r\n".join(DOCUMENTS).replace("é", "e\u0301")
    for content, encoding in [
        (gzip.compress(text.encode()), None),
        (text.encode("utf-16-le"), "utf-16-le"),
    ]:
        (tmp_path / "corpus").write_bytes(content)
        with lsa(
            tmp_path / "corpus", tmp_path / "out.h5", 3, encoding=encoding, overwrite=True
        ) as store:
            assert store.raw.identity == expected.raw.identity
    assert list(expected.words)[:4] == ["the", "tea", "drinks", "café"]
    assert not expected["the"].any()  # evenly spread, so of no weight
    assert np.array_equal(expected["dog"], expected["water"])


def test_min_count_and_words_with_combining_marks(tmp_path):
    store = lsa(["हिन्दी भाषा हिन्दी", "tea tea cake"], tmp_path / "out.h5", 1, min_count=2)
    assert list(store.words) == ["हिन्दी", "tea"]


@pytest.mark.parametrize(
    ("content", "dim", "message"),
    [
        (b"a b\nc d\n", 300, "2 documents .* 4 words"),
        (b"", 1, "0 documents"),
        (b"a b\nb a\n", 1, "all weights are zero"),
        (b"tea\ncaf\xe9\n", 1, "line 2: not UTF-8.*--encoding"),
        (b"a b\nc d\n", 0, "dim must be"),
    ],
)
def test_faults_leave_nothing_behind(tmp_path, content, dim, message):
    (corpus := tmp_path / "corpus").write_bytes(content)
    with pytest.raises(FastsimError, match=message):
        lsa(corpus, tmp_path / "out.h5", dim)
    assert list(tmp_path.iterdir()) == [corpus]
