"""A damaged or foreign file gives one clear error, and never a crash."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress

import h5py
import numpy as np
import pytest

import fastsim
from fastsim_store.errors import StoreError
from fastsim_store.format.rows import CheckedArray

VECTORS = np.random.default_rng(0).standard_normal((2000, 300), np.float32)  # 873 rows a chunk


@pytest.fixture(scope="module")
def sound(make_store):
    return make_store(VECTORS)


@pytest.fixture
def path(sound, tmp_path):
    return shutil.copy(sound.path, tmp_path / "copy.h5")


def overwrite(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


def flip(path, array, row):
    offset = int(array.offsets([row])[0])
    overwrite(path, offset, bytes([path.read_bytes()[offset] ^ 1]))


def test_verify_names_the_damaged_rows(sound, path):
    assert fastsim.verify(path) == 3 + len(sound.raw.arrays) - 1
    flip(path, sound.raw.vectors, 900)
    with pytest.raises(StoreError, match=r"fail for /vectors, rows 873 to 1,745\."):
        fastsim.verify(path)
    flip(path, sound.raw.vectors, 1999)
    flip(path, sound.raw.arrays["words/text"], 5)
    with pytest.raises(StoreError, match="rows 873 to 1,999; /words/text, rows 0 to 1,999"):
        fastsim.verify(path, threads=1)


def test_verify_notices_a_flipped_bit_in_every_array(sound, path):
    for name, array in sound.raw.arrays.items():
        flip(path, array, len(array) - 1)
        with pytest.raises(StoreError, match=f"fail for /{name}[,.]"):
            fastsim.verify(path)
        flip(path, array, len(array) - 1)


def test_verify_and_export_notice_a_zeroed_chunk(sound, path):
    overwrite(path, sound.raw.vectors.offsets([0])[0], bytes(873 * 1200))
    for check in (fastsim.verify, lambda path: fastsim.export(path, path.with_suffix(".bin"))):
        with pytest.raises(StoreError, match="rows 0 to 872"):
            check(path)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("size", [0, 7, 30, 3000, 2_000_000, -1])
def test_a_truncated_store(path, size):
    os.truncate(path, size % path.stat().st_size)
    with pytest.raises(StoreError, match="not a store" if size in (0, 7) else "damaged"):
        fastsim.open(path)


def test_a_store_truncated_while_open(path):
    store = fastsim.open(path)
    os.truncate(path, 100_000)
    for read in (lambda: store["w1999"], lambda: fastsim.neighbours(store, VECTORS[:20])):
        with pytest.raises(StoreError, match="damaged"):
            read()


FLIP_BITS = """
import collections, json, sys, numpy as np, fastsim
path, words = sys.argv[1], [f"w{row}" for row in range(60)]
vectors = np.arange(120, dtype=np.float32).reshape(60, 2)
fastsim.convert(vectors, path, words=words).close()
sound, outcomes = open(path, "rb").read(), collections.Counter()
rng = np.random.default_rng(0)
for place in rng.choice(np.flatnonzero(np.frombuffer(sound, "u1")), int(sys.argv[2])):
    damaged = bytearray(sound)
    damaged[place] ^= 1 << int(rng.integers(8))
    with open(path, "r+b") as file:
        file.write(damaged)
    try:
        with fastsim.open(path) as store:
            right = list(store) == words and np.array_equal(store[words], vectors)
            store.raw.variants(words), store.raw.words_at(range(60)), "w7" in store
            fastsim.verify(store)
        outcomes["harmless" if right else "unnoticed"] += 1
    except fastsim.FastsimError:
        outcomes["refused"] += 1
print(json.dumps(outcomes))
"""


def test_flipped_bits_anywhere_are_refused_or_harmless(tmp_path):
    command = [sys.executable, "-c", FLIP_BITS, tmp_path / "s.h5", "250"]
    outcomes = json.loads(subprocess.check_output(command, timeout=120))
    assert "unnoticed" not in outcomes and outcomes["refused"] > 180


@pytest.mark.parametrize("fill", ["random", "ones", "zeros"])
def test_garbage_in_any_array_cannot_steer_a_search_outside_the_table(
    sound, path, fill, monkeypatch
):
    """Even if its checksums agree with it."""
    monkeypatch.setattr(CheckedArray, "passes", lambda *_: True)
    monkeypatch.setattr(CheckedArray, "check_rows", lambda *_: None)
    queries, answered = [f"w{row}" for row in range(60)], 0
    for array in sound.raw.arrays.values():
        size, offset = min(len(array) * array.row_bytes, 2**19), array.offsets([0])[0]
        garbage = {"ones": b"\xff" * size, "zeros": bytes(size)}
        overwrite(path, offset, garbage.get(fill) or np.random.default_rng(0).bytes(size))
        for asked in (queries, queries[:1], VECTORS[:20]):
            with suppress(fastsim.FastsimError), np.errstate(all="ignore"):
                found = fastsim.neighbours(path, asked, exclude_variants=isinstance(asked, list))
                assert ((found.rows >= -1) & (found.rows < 2000)).all()
                answered += 1
        overwrite(path, offset, array.read(0, len(array)).tobytes()[:size])
    assert answered > 10


def test_a_newer_format(path):
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 3
        del file["words"]
    with pytest.raises(StoreError, match="format version 3.*Upgrade fastsim"):
        fastsim.open(path)


def test_unknown_codes_give_the_same_answers(sound, path):
    with h5py.File(path, "r+") as file:
        file.attrs["codes_version"] = 99
        del file["screen"]
    assert fastsim.open(path).raw.screen is None
    found, expected = (fastsim.neighbours(store, VECTORS[:20]) for store in (path, sound))
    assert np.array_equal(found.rows, expected.rows)
    assert np.array_equal(found.scores, expected.scores)
    with pytest.warns(fastsim.FastsimWarning, match="not checked"):
        fastsim.verify(path)


def _virtual(file, other):
    layout = h5py.VirtualLayout(VECTORS.shape, "f4")
    layout[:] = h5py.VirtualSource(other, "vectors", VECTORS.shape)
    file.create_virtual_dataset("vectors", layout)


def _soft_to_external(file, other):
    file["far"] = h5py.ExternalLink(other, "/")
    file["vectors"] = h5py.SoftLink("/far/vectors")


def _external(name):
    return lambda file, other: file.__setitem__(name, h5py.ExternalLink(other, name))


def _dataset(name, **options):
    return lambda file, other: file.create_dataset(name, **options)


def _external_storage(file, other):
    file.create_dataset("vectors", VECTORS.shape, "f4", external=[(other, 0, VECTORS.nbytes)])


def _some_chunks(file, other):
    file.create_dataset("vectors", VECTORS.shape, "f4", chunks=(873, 300))[1000:] = 1


@pytest.mark.parametrize(
    ("name", "put_back", "message"),
    [
        ("vectors", _external("vectors"), "is a link"),
        ("words", _external("words"), "is a link"),
        ("vectors", _soft_to_external, "is a link"),
        ("vectors", _virtual, "from other files"),
        ("vectors", _external_storage, "from other files"),
        ("vectors", _dataset("vectors", data=VECTORS, compression="lzf"), "compressed"),
        ("vectors", _dataset("vectors", data=VECTORS, chunks=(100, 3)), "whole rows"),
        ("vectors", _dataset("vectors", data=VECTORS[:-1]), "1999 x 300 of float32, not 2000"),
        ("vectors", _dataset("vectors", data=VECTORS.astype(">f4")), ">f4"),
        ("vectors", _dataset("vectors", shape=VECTORS.shape, dtype="f4"), "missing"),
        ("vectors", _some_chunks, "missing"),
        ("vectors", lambda file, other: file.create_group("vectors"), "not an array"),
        ("norms", _dataset("norms", data=1.0), "/norms holds"),
        ("repeats", lambda file, other: None, "no /repeats"),
        ("screen/high", _dataset("screen/high", data=np.ones((2000, 8), "u1")), "2000 x 150"),
        ("words/text", _dataset("words/text", shape=10**12, dtype="u1", chunks=(9,)), "declares"),
    ],
)
def test_foreign_content_is_refused(sound, path, name, put_back, message):
    with h5py.File(path, "r+") as file:
        del file[name]
        put_back(file, str(sound.path))
    with pytest.raises(StoreError, match=message):
        fastsim.open(path)


@pytest.mark.parametrize("change", [{"rows": 10**12}, {"dim": 0}, {"rows": "many"}, {"notes": 1}])
def test_a_report_that_makes_no_sense(path, change):
    with h5py.File(path, "r+") as file:
        file.attrs["report"] = np.bytes_(json.dumps(json.loads(file.attrs["report"]) | change))
    with pytest.raises(StoreError, match="damaged"):
        fastsim.open(path)


def test_files_that_are_not_stores(tmp_path):
    (tmp_path / "text").write_text("a 1 0\n")
    with h5py.File(tmp_path / "other", "w") as file:
        file["vectors"] = VECTORS[:2]
    messages = {"text": "fastsim convert", "other": "not a complete", "": "not a regular file"}
    for name, message in messages.items():
        with pytest.raises(StoreError, match=message):
            fastsim.open(tmp_path / name)
    with pytest.raises(FileNotFoundError, match="absent.h5 does not exist"):
        fastsim.open(tmp_path / "absent.h5")
