""".npy, .npz, Parquet, and tables that are already Python objects."""

import gzip

import numpy as np
import pandas as pd
import pytest
from gensim.models import KeyedVectors
from scipy import sparse

from fastsim import FastsimError
from tests.store.sources.reading import assert_holds, read, sample

WORDS, VECTORS = sample(40, 3)
NAMES = [word.decode() for word in WORDS]
FRAMES = {
    "index": pd.DataFrame(VECTORS, NAMES).rename(columns=str),
    "column": pd.DataFrame(VECTORS).rename(columns=str).assign(text=NAMES),
    "lists": pd.DataFrame({"id": range(40), "token": NAMES, "vector": list(VECTORS)}),
    "categories": pd.DataFrame({"word": pd.Categorical(NAMES), "vector": VECTORS.tolist()}),
}


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f2", ">f4", "<f8", "<i2"])
def test_npy(tmp_path, file, order, dtype):
    values = np.array(VECTORS * 9, dtype, order=order)
    np.save(tmp_path / "t.npy", values)
    file(b"\r\n".join(WORDS) + b"\r\n", "t.vocab")
    packed = file(gzip.compress((tmp_path / "t.npy").read_bytes()), "t.npy.gz")
    for path in (tmp_path / "t.npy", packed):
        assert_holds(read(path, memory=2**13), WORDS, values)


@pytest.mark.parametrize(
    ("values", "words", "message"),
    [
        (VECTORS, NAMES[1:], "40 rows, but its vocabulary has 39"),
        (VECTORS, iter([*NAMES, "x"]), "40 rows, but its vocabulary has 41"),
        (VECTORS.astype(object), NAMES, "pickled"),
        (VECTORS.astype(complex), NAMES, "not real numbers"),
        (VECTORS[0], NAMES, r"shape \(3,\)"),
        (VECTORS.astype(float) * 1e60, NAMES, "row 0: .*float32"),
    ],
)
def test_npy_faults(tmp_path, values, words, message):
    np.save(tmp_path / "t.npy", values)
    with pytest.raises(FastsimError, match=message):
        read(tmp_path / "t.npy", words=words)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("words", [NAMES, WORDS])
def test_npz(tmp_path, save, words):
    save(tmp_path / "t.npz", counts=np.arange(40), w=words, v=np.asfortranarray(VECTORS))
    assert_holds(read(tmp_path / "t.npz", memory=2**13), WORDS, VECTORS)


def test_npz_with_two_tables_and_pickled_words(tmp_path):
    np.savez(path := tmp_path / "t.npz", a=-VECTORS, b=VECTORS, words=np.array(NAMES, object))
    with pytest.raises(FastsimError, match="--member.*a, b"):
        read(path)
    with pytest.raises(FastsimError, match="pickled"):
        read(path, member="b")
    assert_holds(read(path, member="b", words=NAMES), WORDS, VECTORS)


@pytest.mark.parametrize("shape", FRAMES)
def test_data_frames(shape):
    assert_holds(read(FRAMES[shape], memory=2**13), WORDS, VECTORS)


@pytest.mark.parametrize("shape", FRAMES)
def test_parquet(tmp_path, shape):
    pytest.importorskip("pyarrow")
    FRAMES[shape].to_parquet(tmp_path / "t", row_group_size=17)
    assert_holds(read(tmp_path / "t", memory=2**13), WORDS, VECTORS)
    assert_holds(read(tmp_path / "t", limit=20), WORDS[:20], VECTORS[:20])


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"word": ["a", "b"], "v": [[1.0, 2.0], [1.0]]}, "row 1: expected .*2 values"),
        ({"word": ["a", "b"], "v": [[1.0, 2.0], None]}, "row 1: expected .*2 values"),
        ({"word": ["a", "b"], "x": [1.0, None]}, "row 1: value 1 of 'b' is nan"),
        ({"word": ["a", None], "x": [1.0, 2.0]}, "word of row 1"),
        ({"word": ["a"], "u": [[1.0]], "v": [[2.0]]}, "--member.*u, v"),
        ({"x": [1.0], "y": [2.0]}, "no column of words"),
    ],
)
def test_faults_in_columns(tmp_path, saved, columns, message):
    source = pd.DataFrame(columns)
    if saved:
        pytest.importorskip("pyarrow")
        source.to_parquet(source := tmp_path / "t")
    with pytest.raises(FastsimError, match=message):
        read(source)


def test_keyed_vectors():
    keyed = KeyedVectors(3)
    keyed.add_vectors([*NAMES[:-1], 7], VECTORS)
    assert_holds(read(keyed), [*WORDS[:-1], b"7"], VECTORS)


def test_keyed_vectors_with_the_gap_that_a_repeat_leaves(file):
    table = read(KeyedVectors.load_word2vec_format(file("3 2\na 1 0\na 0 1\nb 1 1\n")))
    assert table.rows == [(b"a", [1, 0]), (b"b", [1, 1])]
    assert table.notes == "rows without a key, dropped: 1"


def test_other_objects():
    assert_holds(read(sparse.coo_matrix(VECTORS), words=NAMES), WORDS, VECTORS)
    assert_holds(read(VECTORS.tolist(), words=NAMES), WORDS, VECTORS)
    assert_holds(read(dict(zip(NAMES, VECTORS, strict=True))), WORDS, VECTORS)


def test_blocks_may_reuse_their_buffer():
    def blocks():
        buffer = np.empty((10, 3), np.float32)
        for start in range(0, 40, 10):
            buffer[:] = VECTORS[start : start + 10]
            yield NAMES[start : start + 10], buffer

    assert_holds(read(blocks()), WORDS, VECTORS)
    assert_holds(read(blocks(), limit=15), WORDS[:15], VECTORS[:15])


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ([(["a"], [[1, 2]]), (["b"], [[1]])], "block 2 has 1 dimensions"),
        ([(["a", "b"], [[1, 2]])], "1 rows but 2 words"),
        ([["a", 1.0, 2.0]], "not a pair of words and vectors"),
        ([], "holds no vectors"),
    ],
)
def test_faults_in_blocks(blocks, message):
    with pytest.raises(FastsimError, match=message):
        read(blocks)


def test_a_masked_value_is_missing():
    values = np.ma.masked_equal([[1, 2], [3, -99]], -99)
    with pytest.raises(FastsimError, match="row 1: value 2"):
        read(values)
    assert read(values, invalid="skip").vectors.tolist() == [[1, 2]]
