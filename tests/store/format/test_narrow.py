"""Stores of float16, bfloat16, int8 and uint8, against float32 stores of the same values."""

import io
import json
import shutil
import struct
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import fastsim
from fastsim.cli.main import main
from fastsim.engine.gather import gather, gather_ascending
from fastsim.engine.machine import FLOAT_PATH
from fastsim_store.format.hdf5_input import bfloat16_type
from fastsim_store.format.layout import BFLOAT16
from tests.budget import calls
from tests.store.format.test_flips import plain
from tests.tables import words

pytestmark = pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")

DATA = Path(__file__).parents[1] / "data"
TYPES = {"float16": np.dtype("f2"), "bfloat16": BFLOAT16, "int8": "i1", "uint8": "u1"}
NUMPY_TYPES = ["float16", "int8", "uint8"]


def wide(values):
    """The same values as float32. bfloat16 is the two high bytes of one."""
    if values.dtype != BFLOAT16:
        return values.astype("f4")
    halves = np.zeros((*values.shape, 2), "<u2")
    halves[..., 1] = values["bfloat16"]
    return halves.view("<f4")[..., 0]


def every_value(name):
    """Each finite value of a type, so also its subnormals, both zeros and its extremes."""
    size = np.dtype(TYPES[name]).itemsize
    values = np.arange(256**size).astype(f"u{size}").view(TYPES[name])
    with np.errstate(invalid="ignore"):
        return values[np.isfinite(wide(values))]


def table(name, rows, dim, extremes=True):
    """Ordinary rows, and among them some of mostly zeros, of tiny values and of huge ones."""
    random = np.random.default_rng(dim)
    values = every_value(name)
    values = values[np.abs(wide(values)).argsort(kind="stable")]
    sizes = np.abs(wide(values))
    usual = values[(sizes > 0.1) & (sizes < 2)] if "float" in name else values
    made = random.choice(usual, (rows, dim))
    made[:, 1] = random.choice(values[:8], rows)
    made[2::40] = random.choice(values[:60], made[2::40].shape)
    made[-1, 1:] = random.choice(values[sizes == 0], dim - 1)
    if extremes:
        made[3::40] = random.choice(values[-4:], made[3::40].shape)
    return made


def held(store):
    with h5py.File(store.path) as file:
        name = file.attrs.get("values", b"float32").decode()
        assert file.attrs["format_version"] == (1 if name == "float32" else 2)
        assert file["vectors"].id.get_type().get_size() == np.dtype(TYPES.get(name, "f4")).itemsize
    return name


def assert_same_bits(found, expected):
    assert found.dtype == np.float32 and found.shape == expected.shape
    assert found.tobytes() == expected.tobytes()


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("dim", [1, 19, 64])
def test_every_value_by_every_way_of_reading(make_store, name, dim):
    given = np.resize(every_value(name), (max(200, 65_536 // dim + 1), dim))
    expected = wide(given)
    store = make_store(given)
    assert held(store) == name
    rows = np.random.default_rng(0).permutation(len(given))
    for found in (
        store.vectors[:],
        np.array(list(store.vectors)),
        np.concatenate([block for _, block in store.blocks(999)]),
        gather_ascending(store.raw.vectors, np.arange(len(given)), np.empty_like(expected)),
    ):
        assert_same_bits(found, expected)
    for some in (rows, rows[:1], rows[:5], rows[:0]):
        assert_same_bits(store.vectors[some], expected[some])
        assert_same_bits(gather(store.raw.vectors, some), expected[some])
    assert_same_bits(store["w7"], expected[7])
    assert_same_bits(store[["w9", "w7"]], expected[[9, 7]])
    with h5py.File(store.path) as file:
        assert np.array_equal(file["vectors"][:], expected)


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("metric", ["cosine", "correlation", "dot", "euclidean"])
def test_searches_keep_their_bits(make_store, monkeypatch, name, metric):
    given = table(name, 700, 37)
    given[-1, 0] = given[-1, 1]  # a zero vector
    stores = make_store(given), make_store(wide(given))
    assert stores[0].raw.identity == stores[1].raw.identity
    for count, k in [(1, 5), (3, 200), (40, 5), (4, 700)]:
        queries = wide(given[:count])
        found, expected = (fastsim.neighbours(s, queries, k, metric=metric) for s in stores)
        assert found.scores.tobytes() == expected.scores.tobytes()
        assert np.array_equal(found.rows, expected.rows)
    monkeypatch.setenv("FASTSIM_KERNEL", FLOAT_PATH)
    found = fastsim.neighbours(stores[0].path, queries, k, metric=metric)
    assert found.scores.tobytes() == expected.scores.tobytes()


@pytest.fixture(scope="module")
def twins(make_store, tmp_path_factory):
    """Inputs in narrow stores, and the same in float32 stores. The files have the same names."""
    tables = table("float16", 220, 20), table("int8", 220, 8)
    both = []
    for kind in (np.asarray, wide):
        folder = tmp_path_factory.mktemp("twins")
        paths = [
            shutil.copy(make_store(kind(t)).path, folder / f"d{t.shape[1]}.h5") for t in tables
        ]
        both.append(calls.Inputs(*map(fastsim.open, paths), folder, asked=20))
    return both


@pytest.mark.parametrize("name", calls.CALLS)
def test_every_public_call_gives_what_float32_does(twins, name):
    def outcome(inputs):
        result = calls.call(name, inputs, None)
        result = plain(result.read_bytes() if isinstance(result, Path) else result)
        return str(result).replace(str(inputs.a.path.parent), "")

    assert outcome(twins[0]) == outcome(twins[1])


def test_the_same_bytes_of_another_type_are_other_vectors(make_store):
    given = table("int8", 5, 4)
    assert make_store(given).raw.identity != make_store(given.view("u1")).raw.identity


class Tensor:
    """As much of torch's as a conversion uses."""

    def __init__(self, values):
        self.values = values
        self.shape = values.shape
        self.ndim = values.ndim
        self.dtype = f"torch.{'bfloat16' if values.dtype == BFLOAT16 else values.dtype}"

    def __len__(self):
        return len(self.values)

    def __getitem__(self, rows):
        return Tensor(self.values[rows])

    def detach(self):
        return self

    cpu = detach

    def float(self):
        return Tensor(wide(self.values))

    def numpy(self):
        assert self.values.dtype != BFLOAT16
        return self.values


def written(path, data):
    path.write_bytes(data)
    return path


def as_npy(values, folder, name="v.npy"):
    np.save(folder / name, values)
    return folder / name


def as_npz(values, folder):
    np.savez_compressed(file := io.BytesIO(), values)
    return written(folder / "v.npz", file.getvalue())


def as_hdf5(values, folder):
    with h5py.File(folder / "v.hdf5", "w") as file:
        if values.dtype == BFLOAT16:
            file.create_dataset("v", values.shape, h5py.Datatype(bfloat16_type()))[:] = wide(values)
        else:
            file["v"] = values
    return folder / "v.hdf5"


def as_arrow(values, folder):
    return pa.table({"vector": pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])})


def as_parquet(values, folder):
    pq.write_table(as_arrow(values, folder), folder / "v.parquet")
    return folder / "v.parquet"


def as_safetensors(values, folder):
    kind = {"f": "F16", "V": "BF16", "i": "I8", "u": "U8"}[values.dtype.kind]
    entry = {"dtype": kind, "shape": values.shape, "data_offsets": [0, values.nbytes]}
    header = json.dumps({"v": entry}).encode()
    data = struct.pack("<Q", len(header)) + header + values.tobytes()
    return written(folder / "v.safetensors", data)


def as_bin(values, folder):
    suffix = {"f": "f16bin", "i": "i8bin", "u": "u8bin"}[values.dtype.kind]
    return written(folder / f"v.{suffix}", struct.pack("<II", *values.shape) + values.tobytes())


def as_bvecs(values, folder):
    rows = (struct.pack("<I", len(row)) + row.tobytes() for row in values)
    return written(folder / "v.bvecs", b"".join(rows))


def as_shards(values, folder):
    return [as_npy(part, folder, f"{n}.npy") for n, part in enumerate(np.array_split(values, 3))]


def as_store(values, folder):
    return fastsim.convert(values, folder / "first.h5").path


SOURCES = {
    "by column": (lambda v, _: np.asfortranarray(v), TYPES),
    "big-endian": (lambda v, folder: as_npy(v.astype(">f2"), folder), ["float16"]),
    "tensor": (lambda v, _: Tensor(v), TYPES),
    "tensors": (lambda v, _: list(map(Tensor, v)), TYPES),
    "mapping": (lambda v, _: dict(zip(words(range(len(v))), map(Tensor, v), strict=True)), TYPES),
    "blocks": (lambda v, _: [(words(range(len(v))), v)], TYPES),
    "frame": (lambda v, _: pd.DataFrame(v, words(range(len(v)))), NUMPY_TYPES),
    "frame of lists": (lambda v, _: pd.DataFrame({"vector": list(v)}), NUMPY_TYPES),
    "bvecs": (as_bvecs, ["uint8"]),
    **{f.__name__: (f, TYPES) for f in (as_hdf5, as_safetensors, as_store)},
    **{f.__name__: (f, NUMPY_TYPES) for f in (as_npy, as_npz, as_arrow, as_parquet)},
    **{f.__name__: (f, NUMPY_TYPES) for f in (as_bin, as_shards)},
}


@pytest.mark.parametrize(
    ("source", "name"), [(source, name) for source in SOURCES for name in SOURCES[source][1]]
)
def test_every_source_keeps_its_type(tmp_path, source, name):
    given = table(name, 12, 9)
    store = fastsim.convert(SOURCES[source][0](given, tmp_path), tmp_path / "out.h5")
    assert held(store) == name
    assert_same_bits(store.vectors[:], wide(given))


@pytest.mark.parametrize("rows", [3, 3000])
@pytest.mark.parametrize(
    "names",
    [
        ("float16", "float32"),
        ("float32", "int8"),
        ("int8", "uint8", "int8"),
        ("bfloat16", "float16"),
    ],
)
def test_several_types_make_a_float32_store(tmp_path, names, rows):
    floats = np.random.default_rng(0).standard_normal((rows, 200), "f4")
    parts = [table(name, rows, 200) if name in TYPES else floats for name in names]
    store = fastsim.convert(parts, tmp_path / "out.h5")
    assert held(store) == "float32" and fastsim.verify(store)
    assert_same_bits(store.vectors[:], np.concatenate(list(map(wide, parts))))
    with h5py.File(store.path) as file:
        assert "replaced" not in file


@pytest.mark.parametrize(("name", "bits"), [("float16", 0x7C00), ("bfloat16", 0x7FC0)])
def test_values_that_are_not_finite(tmp_path, name, bits):
    given = table(name, 6, 4)
    given.view("u2")[4, 2] = bits
    with pytest.raises(fastsim.InputError, match="row 4: value 3 of .* is (inf|nan)"):
        fastsim.convert(given, tmp_path / "out.h5")
    store = fastsim.convert(given, tmp_path / "out.h5", invalid="skip")
    assert held(store) == name
    assert_same_bits(store.vectors[:], wide(np.delete(given, 4, 0)))


@pytest.mark.parametrize("name", TYPES)
def test_a_store_of_some_rows_or_dimensions_keeps_the_type(make_store, tmp_path, name):
    given = table(name, 9, 6, extremes=False)
    store = make_store(given)
    for made, expected in [
        (fastsim.convert(store, tmp_path / "a.h5", keep=["w1", "w4"]), given[[1, 4]]),
        (fastsim.drop(store, tmp_path / "b.h5", [0]), given[1:]),
        (fastsim.transform(store, tmp_path / "c.h5", truncate=4), given[:, :4]),
    ]:
        assert held(made) == name
        assert_same_bits(made.vectors[:], wide(expected))
    assert held(fastsim.transform(store, tmp_path / "d.h5", truncate=4, unit=True)) == "float32"
    assert held(fastsim.convert(store.blocks(), tmp_path / "e.h5")) == "float32"


@pytest.mark.parametrize(("name", "most"), [("float16", 1.75), ("int8", 2.5)])
def test_the_size_of_the_file(make_store, name, most):
    given = table(name, 2600, 300)
    assert make_store(given).path.stat().st_size <= most * given.nbytes


def test_a_released_store_of_format_2(tmp_path):
    expected = (np.arange(60).reshape(12, 5) % 17 - 8).astype("f4") / 8
    store = fastsim.open(DATA / "format-2.h5", verify=True)
    assert_same_bits(store.vectors[:], expected)
    assert store.words[:] == words(range(12))
    found = fastsim.neighbours(store, expected[3], 12, metric="dot")
    assert found.scores[0].tolist() == sorted(expected @ expected[3], reverse=True)
    described = json.loads(CliRunner().invoke(main, ["info", str(store.path), "--json"]).stdout)
    assert (described["format_version"], described["values"]) == (2, "float16")


@pytest.mark.parametrize("named", [None, "int8", "bfloat16", "float8"])
def test_a_type_that_is_not_the_one_named(tmp_path, named):
    path = shutil.copy(DATA / "format-2.h5", tmp_path)
    with h5py.File(path, "r+") as file:
        del file.attrs["values"]
        if named:
            file.attrs["values"] = np.bytes_(named)
    with pytest.raises(fastsim.FastsimError, match="format-2.h5 (is damaged|.*no type of values)"):
        fastsim.open(path)
