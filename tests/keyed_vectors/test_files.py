import gc
import os
import pickle

import gensim.models
import numpy as np
import pytest

import fastsim

load = fastsim.KeyedVectors.load_word2vec_format
TEXT = "3 2\ncat 1 0\ncafé 0.5 2\ndog 3 4\n"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "v.txt").write_text(TEXT, encoding="utf-8")
    return tmp_path / "v.txt"


def test_a_file_is_converted_once_and_again_when_it_changes(path, cache):
    with load(path).store as first:
        written = first.path.stat()
    with load(path).store as second:
        assert second.path.stat().st_mtime_ns == written.st_mtime_ns
    assert load(path, limit=2).index_to_key == ["cat", "café"]
    times = path.stat()
    path.write_text(TEXT.replace("3 4", "4 3"), encoding="utf-8")
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    with load(path).store as third:
        assert third["dog"].tolist() == [4, 3]
    assert not first.path.exists() and len(list(cache.glob("*.h5"))) == 2
    third.path.write_bytes(b"damaged")
    assert load(path)["dog"].tolist() == [4, 3]


def test_encodings(path):
    path.write_text(TEXT, encoding="cp1252")
    with pytest.raises(UnicodeDecodeError, match="v.txt.*encoding=") as caught:
        load(path)
    assert isinstance(caught.value, fastsim.FastsimError)
    assert load(path, encoding="cp1252").index_to_key[1] == "café"
    assert load(path, unicode_errors="ignore").index_to_key[1] == "caf"


@pytest.mark.parametrize(("name", "binary"), [("o.txt", False), ("o.bin.gz", True)])
def test_gensim_reads_what_is_saved(path, tmp_path, name, binary):
    (tmp_path / "counts").write_text("dog 2\ncat 70\ncafé 9\n", encoding="utf-8")
    model = load(path, tmp_path / "counts")
    out = {"fname": str(tmp_path / name), "fvocab": str(tmp_path / "o.vocab"), "binary": binary}
    model.save_word2vec_format(**out, total_vec=6)
    model.save_word2vec_format(**out, write_header=False, prefix="x_", append=True)
    theirs = gensim.models.KeyedVectors.load_word2vec_format(**out)
    assert theirs.index_to_key == model.index_to_key + ["x_cat", "x_café", "x_dog"]
    assert np.array_equal(theirs.vectors, np.vstack([model.vectors] * 2))
    assert theirs.expandos["count"].tolist() == [70, 9, 2] * 2


def test_a_table_of_some_keys_lasts_as_long_as_it_is_used(path, tmp_path):
    with pytest.warns(fastsim.FastsimWarning, match="eel"):
        some = load(path).vectors_for_all(["dog", "eel", "cat", "dog"])
    some.save(tmp_path / "kept")
    folder = some.store.path.parent
    del some
    gc.collect()
    kept = fastsim.KeyedVectors.load(tmp_path / "kept")
    assert not folder.exists() and kept.vectors.tolist() == [[3, 4], [1, 0]]


def test_pickles(path):
    model = load(path, memory="16MB")
    again = pickle.loads(pickle.dumps(model))
    assert again.get_vecattr("cat", "count") == 3
    views = pickle.loads(pickle.dumps([model.index_to_key, model.key_to_index, model.vectors]))
    assert (views[0][2], views[1]["dog"], views[2][2].tolist()) == ("dog", 2, [3, 4])
    assert again.most_similar("cat") == model.most_similar("cat")


@pytest.mark.parametrize(
    "change",
    [
        "model['cat'] = [1, 1]",
        "model.vectors[0] = 1",
        "model.vectors = model.vectors * 2",
        "table = model.vectors; table /= 2",
        "model.init_sims(replace=True)",
        "model.add_vector('eel', [1, 1])",
        "model.wmdistance(['cat'], ['dog'])",
        "type(model)(300)",
    ],
)
def test_refusals_say_what_to_do(make_store, change):
    with pytest.raises(fastsim.FastsimError, match=r"fastsim\.(convert|transform)|n_similarity"):
        exec(change, {"model": fastsim.KeyedVectors(make_store([[1, 0]], ["cat"]))})
