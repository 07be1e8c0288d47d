"""Format 1 is for ever. Never remake a file in ../data. format-1.h5 holds the table below."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import xxhash

import fastsim

FIXTURE = Path(__file__).parents[1] / "data" / "format-1.h5"
WORDS = ["a", "A", "Straße", "cut\udcd1", "two\nlines", "a", "", *(f"w{n}" for n in range(33))]
VECTORS = (np.arange(40 * 7).reshape(40, 7) ** 2 % 101 - 50).astype(np.float32) / 8
VECTORS[6] = 0


@pytest.mark.filterwarnings("ignore:the codes")
def test_a_store_from_the_first_release_opens_whole():
    store = fastsim.open(FIXTURE)
    assert fastsim.verify(store) and list(store) == WORDS
    assert np.array_equal(store[WORDS * 2], VECTORS[[WORDS.index(word) for word in WORDS * 2]])
    assert store.raw.variants(["a", "STRASSE"]) == [[0, 1, 5], [2]]
    report = store.report
    assert (report.repeats, report.zero_vectors, report.undecodable_words) == (1, 1, 1)
    candidates = [row for row in range(40) if row not in (2, 5)]
    expected = sorted(candidates, key=lambda row: -VECTORS[row] @ VECTORS[2])[:10]
    assert fastsim.neighbours(store, "Straße", metric="dot").rows.tolist() == [expected]


@pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")
@pytest.mark.parametrize(
    ("name", "word", "vector"),
    [
        # What gensim gave for the fastText model that it was converted from.
        (
            "ngrams.h5",
            "unseen",
            [0.0261139, 0.0353831, 0.0020611, -0.0177932, -0.002327, 0.0387316],
        ),
        ("tokenizer.h5", "cats", [1.5, 1]),  # the mean of cat and ##s
    ],
)
def test_released_stores_with_subwords_open_whole(name, word, vector):
    store = fastsim.open(FIXTURE.with_name(name))
    assert store.raw.screen.codec.version == 2 and fastsim.verify(store)
    assert np.allclose(fastsim.embed(store, [word]), [vector], rtol=0, atol=1e-7)


@pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")
@pytest.mark.parametrize("age", ["old", "new"])
def test_the_file_is_as_documented(make_store, age):
    with h5py.File(FIXTURE if age == "old" else make_store(VECTORS, WORDS).path) as file:
        assert (file.attrs["format"], file.attrs["format_version"]) == (b"fastsim store", 1)
        assert np.array_equal(file["vectors"], VECTORS)
        words = [word.encode(errors="surrogateescape") for word in WORDS]
        assert file["words/text"][:].tobytes() == b"".join(word + b"\n" for word in words)
        assert np.diff(file["words/offsets"]).tolist() == [len(word) + 1 for word in words]
        assert np.flatnonzero(file["repeats"]).tolist() == [5]
        folded = [word.casefold().encode(errors="surrogateescape") for word in WORDS]
        for name, spellings, left_out in [("exact", words, 5), ("folded", folded, None)]:
            hashes = enumerate(map(xxhash.xxh3_64_intdigest, spellings))
            keys = sorted(h >> 31 << 31 | row for row, h in hashes if row != left_out)
            assert file[f"index/{name}/keys"][:].tolist() == keys
            starts = [sum(key >> 62 < bucket for key in keys) for bucket in range(5)]
            assert file[f"index/{name}/buckets"][:].tolist() == starts
        if age == "new":
            checks = [xxhash.xxh3_64_intdigest(row.tobytes()) % 2**32 | 1 for row in VECTORS]
            assert file["row_checks/vectors"][:].tolist() == checks
        for name in ["vectors", "words/text", "screen/codes" if age == "old" else "screen/high"]:
            assert file[f"checksums/{name}"][0] == xxhash.xxh3_64_intdigest(file[name][:].tobytes())
