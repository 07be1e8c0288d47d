import shutil
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors

import fastsim
from fastsim_store.format.codecs import NEWEST

VECTORS = np.arange(1, 9, dtype=np.float32).reshape(4, 2)
KEYS = [f"/c/en/{word}" for word in ("cat", "dog", "caf\udce9", "sun")]


@pytest.fixture
def store(tmp_path):
    with pytest.warns(fastsim.FastsimWarning, match="not UTF-8"):
        return fastsim.convert(VECTORS, tmp_path / "a.h5", words=KEYS, spelling="/c/en/{}")


def test_a_subset_keeps_spelling_and_history(store, tmp_path):
    (tmp_path / "keep.csv").write_text(f"word,count\n{KEYS[3]},1\n{KEYS[1]},2\n")
    for number, source in enumerate([store, store.path, fastsim.KeyedVectors(store)]):
        part = fastsim.convert(source, tmp_path / f"{number}.h5", keep=tmp_path / "keep.csv")
        assert (list(part), part.vectors[:].tolist()) == (KEYS[1::2], VECTORS[1::2].tolist())
        assert part.spelling == "/c/en/{}"
        assert "the array" in part.report.steps[0] and "list of 2" in part.report.steps[1]
    assert list(fastsim.convert(store, tmp_path / "b.h5", limit=2)) == KEYS[:2]
    with pytest.raises(fastsim.FastsimError, match="also be the target"):
        fastsim.convert(store, store.path, overwrite=True)


@pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")
def test_an_old_store_is_brought_up_to_date_unless_it_is_damaged(tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "data/format-1.h5", tmp_path)
    with fastsim.open(path) as old:
        new = fastsim.convert(path, tmp_path / "new.h5")
        assert list(new) == list(old) and new.vectors[:].tobytes() == old.vectors[:].tobytes()
        assert new.raw.screen.codec.version == NEWEST
        offset = old.raw.vectors.run_offsets[0]
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(b"\x01")
    with pytest.raises(fastsim.FastsimError, match="checksums fail"):
        fastsim.convert(path, tmp_path / "bad.h5")


def test_integer_keys_are_recorded(tmp_path):
    def converted(keys):
        keyed = KeyedVectors(2)
        keyed.add_vectors(keys, VECTORS)
        return fastsim.convert(keyed, tmp_path / "k.h5", overwrite=True).report

    assert converted([7, 0, "007", np.int64(2)]).integer_keys
    assert not converted(["7", "0", "cat", "2"]).integer_keys
    with pytest.warns(fastsim.FastsimWarning, match="integers and others numerals"):
        assert converted([7, "0", "cat", 2]).integer_keys


def test_the_encoding_applies_to_the_words_to_keep(tmp_path):
    (tmp_path / "v.txt").write_text("bär 1 2\ncar 3 4\nsky 5 6\n", "cp1252")
    (keep := tmp_path / "keep.txt").write_text("bär\ncar\n", "cp1252")
    part = fastsim.convert(tmp_path / "v.txt", tmp_path / "v.h5", keep=keep, encoding="cp1252")
    assert list(part) == ["bär", "car"]
