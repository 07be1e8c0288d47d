"""Each version of the codes lies in the file as docs/store-format.md says, and is searched."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastsim
from fastsim_store.format import codes
from tests import oracle
from tests.tables import table

DATA = Path(__file__).parent.parent / "data"


@pytest.mark.parametrize(
    ("dim", "cuts"), [(1, ()), (18, ()), (301, ()), (150, (64, 128)), (301, (64,))], ids=str
)
@pytest.mark.parametrize("kind", ["normal", "one-hot", "zeros"])
def test_the_planes_decode_to_within_their_residuals(make_store, kind, dim, cuts):
    vectors = table(kind, 600, dim).astype(float)
    with h5py.File(make_store(vectors, cuts=cuts).path) as file:
        screen = {name: values[:] for name, values in file["screen"].items()}
        assert json.loads(file.attrs["levels"])["cuts"] == list(cuts)
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    true = vectors / np.where(norms > 0, norms, 1) - screen["centre"]
    mirrors = screen.get("mirrors", np.empty((0, dim)))
    axes = screen.get("axes", np.empty((0, 0)))
    assert (len(mirrors), len(axes)) == {0: (0, 0), 1: (64, 64), 2: (0, dim)}[len(cuts)]
    true -= true @ mirrors.T @ mirrors
    true[:, : len(axes)] = true[:, : len(axes)] @ axes.T
    codes.mix(true[:, len(axes) :])

    largest, coarse, length = screen["quantisation"].T
    squares = np.zeros((2, 600))
    for start, stop in zip((0, *cuts), (*cuts, dim + -dim % 4), strict=True):
        ending = f"_{start}" if start else ""
        scale = screen[f"scales{ending}"].astype(int) if cuts else 255
        planes = (
            screen[f"high{ending}"],
            screen["low"][:, start // 2 : stop // 2],
        )
        high, low = (np.hstack([p % 16, p // 16])[:, : dim - start] for p in planes)
        step = largest * (scale % 256 + 1) / 256
        for total, rest in zip(squares, (3.5, low), strict=True):
            total += np.square((8.0 * high + rest - 64) * step[:, None] - true[:, start:stop]).sum(
                1
            )
        spare = scale // 256 * length / 248 - np.linalg.norm(true[:, stop:], axis=1)
        assert (spare > -1e-5).all() and (spare <= 1.1 * length / 248).all()
    for errors, residuals in zip(np.sqrt(squares), (coarse, screen["residuals"]), strict=True):
        assert (errors <= residuals).all()
        assert (residuals <= 1.001 * errors + (2e-3 if cuts else 1e-4)).all()
    np.testing.assert_allclose(length, np.linalg.norm(true, axis=1), atol=1e-6)


@pytest.mark.parametrize(
    "levels",
    [
        "",
        "[]",
        '{"cuts": [64], "turned": 64}',
        *(
            json.dumps({"cuts": [64], "turned": 64, "defect": 0} | wrong)
            for wrong in [
                *({"cuts": cuts} for cuts in ([0], [60], [64, 64], [-64], [192], [1e999], 64)),
                *({"turned": turned} for turned in (-1, 161, None)),
                *({"defect": defect} for defect in (-1, 0.5, float("nan"))),
            ]
        ),
    ],
)
def test_levels_that_a_kernel_could_not_trust_are_refused(tmp_path, levels):
    path = shutil.copy(DATA / "codes-3.h5", tmp_path)
    with h5py.File(path, "r+") as file:
        file.attrs["levels"] = np.bytes_(levels)
    with pytest.raises(fastsim.FastsimError, match="codes-3.h5 is damaged: its levels"):
        fastsim.open(path)


@pytest.mark.parametrize(
    ("name", "version"), [("format-1.h5", 1), ("codes-2.h5", 2), ("codes-3.h5", 3)]
)
@pytest.mark.parametrize("count", [1, 5])
def test_released_codes_are_searched(name, version, count):
    with fastsim.open(DATA / name) as store:
        assert store.raw.screen.codec.version == version and fastsim.verify(store)
        vectors = store.raw.vectors.read(0, len(store))
        queries = table("normal", count, store.dim)
        found = fastsim.neighbours(store, queries, 2, metric="dot")
        firsts = [store.index(word) for word in store]
    rows, scores = oracle.top([oracle.scores(vectors, q, "dot") for q in queries], 2, "dot", firsts)
    assert_array_equal(found.rows, rows)
    assert_array_equal(found.scores, scores)


@pytest.mark.parametrize("offset", [0, 0.5, 0.6, 30, 1e6])
def test_the_length_about_a_rows_mean_keeps_its_digits(offset):
    vectors = table("normal", 50, 301) + np.float32(offset)
    vectors[0] = offset
    wide = vectors.astype(float)
    expected = np.linalg.norm(wide - wide.mean(axis=1, keepdims=True), axis=1)
    np.testing.assert_allclose(codes.measure_norms(vectors)[:, 1], expected, rtol=1e-13)


@pytest.mark.parametrize("scale", [1e-44, 1e-39, 1, 3e38])
def test_rows_of_any_length_become_unit_rows(scale):
    signs = np.sign(table("normal", 5, 256))
    vectors = (signs * scale).astype(np.float32)
    units = codes.unit_rows(vectors, codes.measure_norms(vectors))
    np.testing.assert_allclose(units, signs / 16, rtol=2**-23)
