"""Renewing a store's codes changes nothing else, and never loses the store."""

import dataclasses
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from click.testing import CliRunner

import fastsim
from fastsim.cli.main import main
from fastsim_store.format.codecs import NEWEST
from fastsim_store.write import writer
from tests.tables import table

DATA = Path(__file__).parent / "data"


@pytest.fixture
def old(tmp_path):
    return Path(shutil.copy(DATA / "codes-2.h5", tmp_path))


@pytest.mark.parametrize("name", ["format-1.h5", "codes-2.h5", "ngrams.h5", "tokenizer.h5"])
@pytest.mark.filterwarnings("ignore:texts")
def test_only_the_codes_change(tmp_path, name):
    path = shutil.copy(DATA / name, tmp_path)
    with fastsim.open(path) as before:
        assert fastsim.renew(path) and not fastsim.renew(path)
        after = fastsim.open(path, verify=True)
        assert (after.raw.screen.codec.version, after.raw.identity) == (NEWEST, before.raw.identity)
        made = {"created": before.report.created, "created_by": before.report.created_by}
        assert dataclasses.replace(after.report, **made) == before.report
        queries = table("normal", 5, before.dim)
        ours, theirs = (fastsim.neighbours(each, queries, 3) for each in (after, before))
        assert ours.words == theirs.words and np.array_equal(ours.scores, theirs.scores)
        if before.raw.subwords:
            assert np.array_equal(*(fastsim.embed(each, ["cats"]) for each in (after, before)))


def test_the_command_that_info_names(old):
    def run(*arguments):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False).stdout

    assert "fastsim renew" in run("info", old)
    first, second = run("renew", old, old).splitlines()
    assert "renewed" in first and "already" in second and "fastsim renew" not in run("info", old)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file: file["vectors"].write_direct(np.float32([9]), None, (0, 0)), "damaged"),
        (lambda file: file.create_dataset("my labels", data=[1]), "'my labels', which would be"),
        (lambda file: file.attrs.create("mine", 1), "'mine', which would be lost"),
        (lambda file: file.attrs.modify("codes_version", 99), "a later release's"),
    ],
)
def test_a_store_that_would_lose_something_is_left_alone(old, change, message):
    with h5py.File(old, "r+") as file:
        change(file)
    before = old.read_bytes()
    with pytest.raises(fastsim.FastsimError, match=message):
        fastsim.renew(old)
    assert old.read_bytes() == before and list(old.parent.iterdir()) == [old]


def test_an_interrupted_renewal_leaves_the_old_store(old, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(writer, "_write_checksums", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fastsim.renew(old)
    assert old.read_bytes() == (DATA / old.name).read_bytes() and list(old.parent.iterdir()) == [
        old
    ]
