"""Words and their indexes, against dictionaries."""

import sys
from collections import defaultdict

import numpy as np
import pytest
import xxhash
from hypothesis import given, settings
from hypothesis import strategies as st

import fastsim
from fastsim_store.format import index
from fastsim_store.support.scratch import ScratchArray
from fastsim_store.write.word_writer import sorted_keys

pytestmark = pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")

AWKWARD = st.text([*"aAsSß\nİıΣς \0", "\udcff", "😀"], max_size=3)


def check_against_dictionaries(store, words, others):
    first, variants = {}, defaultdict(list)
    for row, word in enumerate(words):
        first.setdefault(word, row)
        variants[word.casefold()].append(row)
    raw, asked = store.raw, words + others
    assert list(store.words) == words
    for queries in (asked[-10:], (asked * 60)[: max(60, len(asked))]):  # one by one; as a batch
        expected = [variants[word.casefold()] for word in queries]
        assert raw.find(queries).tolist() == [first.get(word, -1) for word in queries]
        assert raw.find(queries, folded=True).tolist() == [(rows or [-1])[0] for rows in expected]
        assert raw.variants(queries) == expected
        rows = np.random.default_rng(0).integers(len(words), size=len(queries))
        assert raw.words_at(rows) == [words[row] for row in rows]
        rows = rows[:10_000]
        others_rows = np.where(
            np.arange(len(rows)) % 2, rows[::-1], [first[words[r]] for r in rows]
        )
        same = [words[a] == words[b] for a, b in zip(rows, others_rows, strict=True)]
        assert raw.words.same(rows, raw.words, others_rows).tolist() == same
        for part, batch in raw.word_batches(rows[:500], 5000):
            assert batch == [words[row] for row in rows[part]]
            assert len(batch) == 1 or sum(map(sys.getsizeof, batch)) <= 5000
        assert part.stop == len(rows[:500])
    repeats = [first[word] != row for row, word in enumerate(words)]
    assert raw.repeats.read(0, len(words))[:, 0].tolist() == repeats
    assert raw.repeat_count == sum(repeats)


@settings(max_examples=25)
@given(st.lists(AWKWARD, min_size=1, max_size=80), st.lists(AWKWARD, max_size=5))
def test_awkward_words(make_store, words, others):
    check_against_dictionaries(make_store(np.ones((len(words), 1)), words), words, others)


def test_more_words_than_the_sort_holds(tmp_path):
    numbers = np.random.default_rng(0).integers(400_000, size=70_000)
    words = [f"{'wW'[number % 2]}{number // 2}" for number in numbers]
    vectors = np.ones((len(words), 1))
    store = fastsim.convert(vectors, tmp_path / "s.h5", words=words, memory="12MB")
    check_against_dictionaries(store, words, [f"x{number}" for number in range(100)])
    scattered = list(range(0, len(words), 2999)) * 3
    assert store.raw.words_at(scattered) == [words[row] for row in scattered]
    assert list(store.raw.iter_words(16_000, 40_000)) == words[16_000:40_000]


def test_words_whose_hashes_collide(make_store, monkeypatch):
    monkeypatch.setattr(index, "xxh3_64_intdigest", lambda w: xxhash.xxh3_64_intdigest(w) % 4 << 62)
    words = [f"{'wW'[row % 2]}{row % 45}" for row in range(200)]
    check_against_dictionaries(make_store(np.ones((200, 1)), words), words, ["w99", "x"])


def test_the_longest_words(make_store):
    words = [letter * 2**16 for letter in "abcAbcdefg"] + ["short"]
    check_against_dictionaries(make_store(np.ones((11, 1)), words), words, ["a" * 2**17])


@pytest.mark.parametrize("room", [64, 1000, 4999, 5000])
@pytest.mark.parametrize("order", ["shuffled", "ascending", "descending"])
def test_sorting_on_disk(room, order):
    expected = np.unique(np.random.default_rng(0).integers(2**64, size=5000, dtype=np.uint64))
    shuffled = np.random.default_rng(1).permutation(expected)
    with ScratchArray(np.uint64) as keys:
        keys.append({"shuffled": shuffled, "ascending": expected}.get(order, expected[::-1]))
        assert np.array_equal(np.concatenate(list(sorted_keys(keys, room))), expected)
