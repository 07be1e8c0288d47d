"""What an open store remembers, and how it notices that its file has changed."""

import os
import pickle
import shutil
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastsim
from fastsim_store.format import reader
from fastsim_store.format.reader import Watch
from fastsim_store.format.rows import RowArray

WORDS = [f"word{row}" for row in range(2000)]
VECTORS = np.random.default_rng(0).standard_normal((2000, 8), np.float32)
CALLS = {
    "in": lambda store: "word1" in store,
    "one word": lambda store: store["word1"].tolist(),
    "words": lambda store: store[["word1"]].tolist(),
    "index": lambda store: store.index("word1"),
    "word list": lambda store: (store.words[1], store.words[:2], list(store)),
    "vectors": lambda store: store.vectors[1].tolist(),
    "blocks": lambda store: next(store.blocks())[0],
    "search": lambda store: fastsim.neighbours(store, "word1").rows.tolist(),
}


@pytest.fixture(scope="module")
def originals(make_store):
    return make_store(VECTORS, WORDS).path, make_store(VECTORS[::-1], WORDS).path


@pytest.fixture
def store(originals, tmp_path):
    path = shutil.copy(originals[0], tmp_path / "s.h5")
    os.utime(path, (1e9, 1e9))
    with fastsim.open(path) as opened:
        yield opened


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_every_call_notices_a_copy_over_the_file(store, originals, call):
    call(store)
    shutil.copy(originals[1], store.path)
    for _ in range(2):
        with pytest.raises(fastsim.FastsimError, match="overwritten.*Open it again"):
            call(store)
    store.close()
    with pytest.raises(fastsim.FastsimError, match="closed"):
        call(store)


def test_a_copy_is_noticed_while_the_files_clock_stands_still(originals, tmp_path, monkeypatch):
    now = time.time_ns()
    monkeypatch.setattr(Watch, "_stamp_now", lambda self: (0, now, now))
    store = fastsim.open(shutil.copy(originals[0], tmp_path / "s.h5"))
    assert np.array_equal(store["word1"], VECTORS[1])
    shutil.copy(originals[1], store.path)
    with pytest.raises(fastsim.FastsimError, match="overwritten"):
        store["word1"]


def test_an_edit_in_place_is_noticed(store):
    with store.path.open("r+b") as file:
        file.seek(int(store.raw.vectors.offsets([7])[0]))
        file.write(bytes(8))
    with pytest.raises(fastsim.FastsimError, match="damaged"):
        store["word1"]


def test_a_file_that_holds_the_same_is_still_read(store, originals):
    changes = [
        lambda: os.utime(store.path),
        lambda: shutil.copy(originals[0], store.path),
        lambda: store.path.rename(store.path.with_name("moved.h5")),
    ]
    for change in changes:
        change()
        assert np.array_equal(store[WORDS], VECTORS)


def test_a_word_is_read_once_and_its_vector_is_the_callers_own(store, monkeypatch):
    store["word1"][:] = 0
    assert "nothing" not in store and store.raw.words_at([7]) == ["word7"]
    for name in ("read", "read_bytes", "row"):
        monkeypatch.delattr(RowArray, name)
    assert np.array_equal(store["word1"], VECTORS[1]) and "nothing" not in store
    assert store.raw.words_at([7, 7]) == ["word7"] * 2


def test_what_is_remembered_stays_within_its_share(store):
    store.raw.fit_cache(8 * 40_000)
    tracemalloc.start()
    try:
        for row in range(2000):
            assert store[f"word{row}"][0] == VECTORS[row, 0] and "x" * 10 * row not in store
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert 0 < store.raw.cache_bytes <= 40_000 and held < 50_000


@pytest.mark.filterwarnings("ignore:.*repeated words")
def test_after_many_look_ups_a_small_vocabulary_is_held_whole(make_store, monkeypatch):
    keys = [f"wörd{row % 1500}" for row in range(2000)]
    store = make_store(np.ones((2000, 2), np.float32), keys)
    assert not any(f"x{number}" in store for number in range(400))
    with monkeypatch.context() as patched:
        patched.delattr(RowArray, "read_bytes")
        patched.setattr(Watch, "check", lambda self: None)
        assert list(map(store.index, keys)) == [row % 1500 for row in range(2000)]
        assert "nothing" not in store
    store.raw.fit_cache(8 * 200_000)
    assert all(key in store for key in keys) and store.raw.cache_bytes <= 200_000


def test_threads_share_a_cache_that_keeps_filling(store):
    store.raw.fit_cache(8 * 5000)
    with ThreadPoolExecutor(4) as pool:
        tables = pool.map(lambda _: [store[word] for word in WORDS], range(4))
    assert all(np.array_equal(table, VECTORS) for table in tables)


@pytest.mark.parametrize(
    "read", [str, repr, lambda e: e.args[0], lambda e: str(pickle.loads(pickle.dumps(e)))]
)
@pytest.mark.parametrize("closed", [False, True])
def test_suggestions_wait_until_the_message_is_read(store, monkeypatch, read, closed):
    with monkeypatch.context() as patch, pytest.raises(KeyError) as caught:
        patch.delattr(reader, "did_you_mean")
        store["WORD1"]
    if closed:
        store.close()
    assert "Did you mean 'word1'?" in read(caught.value)


def test_the_message_outlives_the_file(store):
    with pytest.raises(KeyError) as caught:
        store["WORD1"]
    store.close()
    store.path.unlink()
    assert caught.value.args == (f"'WORD1' is not in {store.path}",)
