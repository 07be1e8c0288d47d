"""The cache mends itself, keeps what is in use, and can be shown and cleared."""

import json
import os
import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import fastsim
from fastsim.cli.main import main
from fastsim.datasets import DATASETS
from fastsim.evaluation.tasks.association import association_space

load = fastsim.KeyedVectors.load_word2vec_format


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("FASTSIM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def source(tmp_path):
    def write(name="v.txt"):
        (tmp_path / name).write_text("2 2\ncat 1 0\ndog 3.25 4.75\n")
        return tmp_path / name

    return write


def listed(*arguments):
    result = CliRunner().invoke(main, ["cache", "--json", *arguments])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def states(*arguments):
    return [row["state"] for row in listed(*arguments)]


def flip(path, vector):
    place = path.read_bytes().index(np.float32(vector).tobytes())
    with path.open("r+b") as file:
        file.seek(place)
        file.write(bytes([path.read_bytes()[place] ^ 1]))


def test_a_damaged_store_is_converted_again(source):
    path = source()
    for _ in range(2):
        with load(path).store as store:
            assert store["dog"].tolist() == [3.25, 4.75]
        flip(store.path, [3.25, 4.75])


def test_a_store_is_checked_once_and_again_after_a_read_finds_damage(source, monkeypatch):
    """As when a disk decays: the file's times do not move."""
    from fastsim_store import cache

    monkeypatch.setattr(cache, "_stamp", lambda path: [1])
    monkeypatch.setattr(cache, "_COARSEST_TICK", -1)
    load(path := source()).store.close()
    with load(path).store as checked:
        flip(checked.path, [3.25, 4.75])
    with pytest.raises(fastsim.FastsimError, match="damaged"):
        load(path)["dog"]
    assert load(path)["dog"].tolist() == [3.25, 4.75]


def test_a_damaged_association_space_is_built_again():
    cues = list("abcdef")
    norms = pd.DataFrame({"cue": cues, "response": cues[1:] + cues[:1], "strength": 0.5})
    with association_space(norms) as space:
        vectors = space.vectors[:]
    flip(space.path, vectors)
    with association_space(norms) as again:
        assert fastsim.verify(again)
    assert [row["kind"] for row in listed("--clear")] == ["association"] and not listed()


def test_a_model_outlives_a_change_to_its_file(source):
    model = load(path := source())
    os.utime(path, (0, 0))
    load(path).store.close()
    assert pickle.loads(pickle.dumps(model))["cat"].tolist() == [1, 0]
    assert sorted(states()) == ["kept", "orphan: source changed"]
    assert states("--orphans", "--clear") == ["in use"]
    model.store.close()
    assert (states("--orphans", "--clear"), states()) == (["removed"], ["kept"])


def test_orphans_are_marked_and_cleared(source):
    for name in "abc":
        load(source(name)).store.close()
    source("a").unlink()
    assert states()[:2] == ["orphan: source gone", "kept"]
    assert "orphan" in CliRunner().invoke(main, ["cache"]).stdout
    listed("--orphans", "--clear")
    (first, second) = listed()
    assert first["source"].endswith("b") and first["bytes"] > 1000
    assert (states("--clear", first["name"]), listed()) == (["removed"], [second])
    refused = CliRunner().invoke(main, ["cache", "--clear", "stroes"])
    assert refused.exit_code == 2 and "stroes" in refused.stderr and listed() == [second]


def test_every_kind_is_cleared_and_no_file_of_the_users(source, root):
    from fastsim_store.cache import record_origin

    load(path := source()).store.close()
    next(root.glob("stores/*.origin")).unlink()  # as 0.1 left it
    path.unlink()
    assert states() == ["orphan: source gone"]
    ours = [f"datasets/rg65/{file}" for file in DATASETS["rg65"].files]
    ours += ["models/m/weights", f"stores/.fastsim-{'0' * 16}-12345678.tmp"]
    theirs = ["notes.txt", "stores/mine.h5", "datasets/mine/a.csv", "datasets/rg65/mine.csv"]
    for name in ours + theirs:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("text")
        os.utime(root / name, (0, 0))
    record_origin(root / "models/m", "hf://me/m")
    assert [row["bytes"] for row in listed("models")] == [4]
    kinds = {row["kind"] for row in listed("--clear")}
    assert kinds == {"stores", "datasets", "models", "unfinished"}
    left = [path for path in root.rglob("*") if path.is_file() and path.stat().st_size]
    assert sorted(left) == sorted(root / name for name in theirs)
