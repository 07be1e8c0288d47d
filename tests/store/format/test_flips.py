"""After any flipped bit, a call gives the undamaged answer or an error that names the file."""

import contextlib
import os
import pickle
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import fastsim
from fastsim_store.format.traits import Traits
from tests.budget import calls
from tests.tables import table, words

pytestmark = pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")

DATA = Path(__file__).parents[1] / "data"
RELEASED = ["format-1.h5", "codes-2.h5", "codes-3.h5", "ngrams.h5", "tokenizer.h5"]
RELEASED += ["format-2.h5"]

READS = {
    "words": lambda s, w: (list(s), s.words[1], s.words[::2]),
    "one vector": lambda s, w: [s[word] for word in w if word in s],
    "vectors": lambda s, w: s[w],
    "many words": lambda s, w: s.raw.find(w * 60),
    "variants": lambda s, w: [s.words.count(word) for word in w],
    "table": lambda s, w: (s.vectors[:], s.vectors[[2, 0]]),
    "blocks": lambda s, w: list(s.blocks()),
    "report": lambda s, w: (s.report, s.spelling, s.raw.identity),
    "one query": lambda s, w: fastsim.neighbours(s, w[1], 3, metric="dot"),
    "a batch": lambda s, w: fastsim.neighbours(s, w * 2, 3, metric="euclidean"),
    "some rows": lambda s, w: fastsim.neighbours(s, w * 2, 3, metric="dot", among=w[::2]),
    "similarity": lambda s, w: fastsim.similarity(s, [w[:2], w[1:3]]),
    "subwords": lambda s, w: s.raw.subwords and fastsim.embed(s, ["cats"]),
    "an array": lambda s, w: fastsim.KeyedVectors.cosine_similarities(np.ones(s.dim), s.vectors),
    "gensim's": lambda s, w: fastsim.KeyedVectors(s).get_vector(w[1], norm=True),
}


def plain(result):
    """A result in a form that == compares."""
    if isinstance(result, fastsim.Store):
        return result.raw.identity
    if isinstance(result, fastsim.Graph | fastsim.Neighbours):
        return plain([result.rows, result.scores, getattr(result, "words", None)])
    if isinstance(result, fastsim.Report):
        return plain([result.scores, len(result.problems)])
    if isinstance(result, pd.DataFrame | pd.Series):
        return result.to_csv()
    if isinstance(result, list | tuple):
        return list(map(plain, result))
    return repr(result.tolist() if isinstance(result, np.ndarray) else result)


@contextlib.contextmanager
def flipped(path, offset, bit):
    with open(path, "r+b", buffering=0) as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 1 << bit]))
        yield
        file.seek(offset)
        file.write(bytes([byte]))


def place_in(array, random):
    row = random.integers(len(array))
    return int(array.offsets([row])[0] + random.integers(array.row_bytes))


def refuses(call, path, expected):
    """Whether the call is refused, with the file's name and advice. If not, it must be right."""
    try:
        found = call()
    except fastsim.FastsimError as error:
        assert str(path) in str(error) and not isinstance(error, KeyError)
        assert "again" in str(error) or "one with `fastsim" in str(error)
        return True
    assert plain(found) == expected
    return False


@pytest.mark.parametrize("name", ["new", *RELEASED])
def test_flips_all_over_the_file(make_store, tmp_path, name):
    source = DATA / name
    if name == "new":
        source = make_store(table("normal", 300, 20), [*words(range(299)), "w0"]).path
    path = shutil.copy(source, tmp_path / "flipped.h5")
    random = np.random.default_rng(0)
    with fastsim.open(path) as store:
        asked = store.words[:4]
        expected = {kind: plain(read(store, asked)) for kind, read in READS.items()}
        arrays = list(store.raw.arrays.values())
        places = [place_in(array, random) for array in arrays + [a.sums for a in arrays[::3]]]
    places += random.integers(path.stat().st_size, size=20).tolist()
    refused = 0
    for place in places:
        with flipped(path, place, random.integers(8)):
            if refuses(lambda: len(fastsim.open(path)), path, repr(len(store))):
                refused += 1
                continue
            with fastsim.open(path) as store:
                refused += any(
                    [
                        refuses(lambda: read(store, asked), path, expected[kind])  # noqa: B023
                        for kind, read in READS.items()
                    ]
                )
    assert refused > len(arrays)


@pytest.fixture(scope="module", params=["float32", "float16"])
def chunked(make_store, request):
    """Several chunks of vectors, so that a few rows are checked singly."""
    return make_store(table("normal", 2000, 300).astype(request.param))


@pytest.mark.parametrize("row_checks", [True, False])
@pytest.mark.parametrize(
    "read",
    [
        lambda s, w, near: s[near],
        lambda s, w, near: s[[w, near]],
        lambda s, w, near: s[[near, *words(range(30))]],
        lambda s, w, near: s.vectors[1500:][s.index(near) - 1500],
        lambda s, w, near: s.vectors[s.index(near) :][:2],
        lambda s, w, near: fastsim.neighbours(s, w),
        lambda s, w, near: fastsim.neighbours(s, [w, *words(range(20))]),
        lambda s, w, near: fastsim.neighbours(s, [w, *words(range(600))]),
        lambda s, w, near: fastsim.neighbours(s, [w] * 4, memory="8MB"),
        lambda s, w, near: fastsim.similarity(s, [(near, other) for other in words(range(99))]),
        lambda s, w, near: fastsim.KeyedVectors(s).most_similar(w),
    ],
)
def test_the_last_bit_of_a_vector_that_is_read(chunked, tmp_path, row_checks, read):
    path = shutil.copy(chunked.path, tmp_path / "flipped.h5")
    if not row_checks:
        with h5py.File(path, "r+") as file:
            del file["row_checks"]
    row = max(fastsim.neighbours(chunked, "w7").rows[0])
    assert row > 1500
    with flipped(path, int(chunked.raw.vectors.offsets([row])[0]), 0):
        store = fastsim.open(path)
        if row_checks or row >= chunked.raw.stored_vectors.chunk_rows:
            assert np.array_equal(store["w0"], chunked["w0"])
        for _ in range(2):  # a row that failed is not taken to have passed
            with pytest.raises(fastsim.FastsimError, match="flipped.h5 is damaged.*/vectors"):
                read(store, "w7", f"w{row}")


@pytest.mark.parametrize("queries", [1, 16, 600])
def test_the_last_byte_of_every_array_that_a_screen_reads(make_store, tmp_path, queries):
    """Threads share out the chunks of arrays that have several."""
    sound = make_store(table("normal", 9000, 256))
    path = shutil.copy(sound.path, tmp_path / "flipped.h5")
    for array in [sound.raw.norms, *sound.raw.screen.arrays.values()]:
        refusal = pytest.raises(fastsim.FastsimError, match=f"fail for /{array.name}")
        with flipped(path, int(array.offsets([len(array) - 1])[0]), 0), refusal:
            fastsim.neighbours(path, words(range(queries)), metric="dot", threads=2)


def test_a_flip_after_a_check_is_noticed_even_with_the_time_put_back(chunked, tmp_path):
    path = shutil.copy(chunked.path, tmp_path / "flipped.h5")
    os.utime(path, ns=(10**18, 10**18))
    store = fastsim.open(path, verify=True)
    with flipped(path, int(chunked.raw.vectors.offsets([5])[0]), 0):
        os.utime(path, ns=(10**18, 10**18))
        if os.name == "posix":  # where a file has a time of change that cannot be set
            with pytest.raises(fastsim.FastsimError, match="damaged"):
                store[["w5"]]
        with pytest.raises(fastsim.FastsimError, match="damaged"):
            pickle.loads(pickle.dumps(store))["w5"]


def test_a_report_too_long_for_the_checksums_of_hdf5(tmp_path, monkeypatch):
    recorded = Traits().recorded() | {"steps": ["a step " * 10_000]}
    monkeypatch.setattr(Traits, "recorded", lambda self: recorded)
    path = fastsim.convert({"a": [1.0], "b": [2.0]}, tmp_path / "long.h5").path
    assert fastsim.open(path).report.steps == recorded["steps"]
    refusal = pytest.raises(fastsim.FastsimError, match="checksum of its conversion report")
    with flipped(path, path.read_bytes().index(b'"repeats": 0') + 11, 0), refusal:
        fastsim.open(path)


@pytest.mark.parametrize("diagnostics", [False, True])
def test_damage_stops_an_evaluation(inputs, tmp_path, diagnostics):
    path = shutil.copy(inputs.a.path, tmp_path / "flipped.h5")
    with flipped(path, inputs.a.raw.screen.arrays["quantisation"].start, 0):
        tasks = [inputs.ratings, *[inputs.analogies] * (not diagnostics)]
        options = {"diagnostics": fastsim.Diagnostics(["hubs"])} if diagnostics else {}
        with pytest.raises(fastsim.FastsimError, match="flipped.h5 is damaged"):
            fastsim.evaluate([inputs.b, path], tasks, draws=20, **options)


@pytest.fixture(scope="module")
def inputs(make_store, tmp_path_factory):
    stores = (make_store(table("normal", 220, dim)) for dim in (12, 8))
    return calls.Inputs(*stores, tmp_path_factory.mktemp("calls"), asked=20)


@pytest.mark.parametrize("name", calls.CALLS)
def test_every_public_call(inputs, tmp_path, monkeypatch, name):
    """Nothing on the way out may swallow the refusal, or put another in its place."""
    path = shutil.copy(inputs.a.path, tmp_path / "flipped.h5")
    random = np.random.default_rng(list(name.encode()))
    arrays = inputs.a.raw.arrays
    others = [each for each in arrays if each not in ("vectors", "screen/centre")]

    def call():
        monkeypatch.setattr(inputs, "a", fastsim.open(path))
        result = calls.call(name, inputs, None)
        return Path(result).read_bytes() if isinstance(result, Path) else result

    expected = plain(call())
    for array in ["vectors", random.choice(others)]:
        with flipped(path, place_in(arrays[array], random), random.integers(8)):
            refuses(call, path, expected)
