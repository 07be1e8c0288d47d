"""Arrow's tables and streams, and stand-ins for the libraries that are too large to install."""

import tracemalloc
import uuid

import numpy as np
import pytest

from fastsim import FastsimError
from fastsim_store.sources.base import Request
from fastsim_store.sources.opening import open_source
from fastsim_store.support.resources import Resources
from tests.store.sources.reading import assert_holds, read, sample

pa = pytest.importorskip("pyarrow")

WORDS, VECTORS = sample(300, 4)
NAMES = [word.decode() for word in WORDS]
NUMBERS = [b"%d" % row for row in range(300)]
LISTS = pa.FixedSizeListArray.from_arrays(VECTORS.ravel(), 4)
TABLE = pa.table({"text": ["x"] * 300, "id": NAMES, "embedding": LISTS})


class Exporter:
    """Has only the protocol, as a DuckDB relation does."""

    def __init__(self, table):
        self._table = table

    def __arrow_c_stream__(self, requested_schema=None):
        return self._table.__arrow_c_stream__(requested_schema)


class Frame(Exporter):
    """As polars': it has a shape, and its text is exported as views."""

    shape = TABLE.shape

    def iter_slices(self, n_rows):
        table = self._table.set_column(1, "id", self._table["id"].cast(pa.string_view()))
        return (Exporter(table.slice(at, n_rows)) for at in range(0, len(table), n_rows))


class Dataset:
    """As Hugging Face's: `data` holds every row, whichever were selected."""

    def __init__(self, rows, format=None):
        self.data = TABLE
        self.shape = (len(rows), 3)
        self._rows = rows
        self._format = format

    def __len__(self):
        return len(self._rows)

    def with_format(self, type):
        return Dataset(self._rows, type)

    def iter(self, batch_size):
        for at in range(0, len(self), batch_size):
            part = self.data.take(self._rows[at : at + batch_size])
            yield part if self._format == "arrow" else part.to_pydict()


class DatasetDict(dict):
    def with_format(self, type):
        raise NotImplementedError


class Tensor:
    """As torch's: NumPy gets neither bfloat16 nor a tensor that requires grad."""

    def __init__(self, values, dtype="torch.float32", requires_grad=False):
        self._values = values
        self.dtype = dtype
        self.requires_grad = requires_grad
        self.shape = values.shape
        self.ndim = values.ndim

    def __len__(self):
        return len(self._values)

    def __getitem__(self, rows):
        return Tensor(self._values[rows], self.dtype, self.requires_grad)

    def detach(self):
        return Tensor(self._values, self.dtype)

    def cpu(self):
        return self

    def float(self):
        return Tensor(self._values.astype(np.float32), requires_grad=self.requires_grad)

    def numpy(self):
        if self.requires_grad:
            raise RuntimeError("the tensor requires grad")
        if self.dtype == "torch.bfloat16":
            raise TypeError("NumPy has no such type")
        return self._values

    def __array__(self, dtype=None, copy=None):
        return self.numpy()


SOURCES = {
    "table": lambda: pa.concat_tables([TABLE[:0], TABLE[:7], TABLE[7:]]),
    "batch": lambda: TABLE.to_batches()[0],
    "batches": lambda: TABLE.to_batches(70),
    "iterator of batches": lambda: iter(TABLE.to_batches(70)),
    "reader": lambda: TABLE.to_reader(70),
    "structs": lambda: TABLE.to_struct_array(),
    "protocol": lambda: Exporter(TABLE),
    "polars": lambda: Frame(TABLE),
    "Hugging Face": lambda: Dataset(np.arange(300)),
    "one split": lambda: DatasetDict(train=Dataset(np.arange(300))),
}


@pytest.mark.parametrize("make", SOURCES.values(), ids=SOURCES)
def test_tables(make):
    assert_holds(read(make(), memory=2**15), WORDS, VECTORS)
    assert_holds(read(make(), limit=75), WORDS[:75], VECTORS[:75])
    assert read(make(), key="text").words == [b"x"] * 300


def test_a_saved_data_set(tmp_path, file):
    for number, part in enumerate([TABLE[:100], TABLE[100:]]):
        path = tmp_path / f"data-0000{number}-of-00002.arrow"
        with pa.ipc.new_stream(path, TABLE.schema) as writer:
            writer.write_table(part, 70)
    file('{"_split": "train"}', "state.json")
    assert_holds(read(tmp_path), WORDS, VECTORS)
    path.write_bytes(path.read_bytes()[:-99])
    with pytest.raises(FastsimError, match="cannot read .*data-00001"):
        read(tmp_path)


def test_a_selection_and_a_split():
    splits = DatasetDict(train=Dataset(np.arange(300)), test=Dataset([9, 2]))
    assert_holds(read(splits, member="test"), [WORDS[9], WORDS[2]], VECTORS[[9, 2]])
    with pytest.raises(FastsimError, match="member=.*train, test"):
        read(splits)


def test_one_column_and_its_keys():
    assert_holds(read(LISTS), NUMBERS, VECTORS)
    assert_holds(read(TABLE["embedding"][5:], words=TABLE["id"][5:]), WORDS[5:], VECTORS[5:])
    key = uuid.UUID(int=7)
    table = pa.table({"id": pa.array([key.bytes], pa.uuid()), "v": LISTS[:1]})
    assert read(table).words == [str(key).encode()]


def test_faults_are_named():
    ragged = pa.table({"id": [1, 2, 3], "v": [[1.5, 2], None, [3, 4]]})
    with pytest.raises(FastsimError, match="the Table, row 1: expected 2 values"):
        read(ragged)
    assert read(ragged, invalid="skip").words == [b"1", b"3"]
    with pytest.raises(FastsimError, match="holds no vectors"):
        read(TABLE[:0])


@pytest.mark.parametrize("dtype", ["torch.float32", "torch.bfloat16"])
@pytest.mark.parametrize("requires_grad", [False, True])
def test_tensors(dtype, requires_grad):
    values = (VECTORS.view(np.uint32) & 0xFFFF0000).view(np.float32)
    tensor = Tensor(values, dtype, requires_grad)
    rows = [tensor[row] for row in range(300)]
    for source in (tensor, rows, [tensor[:100], tensor[100:]]):
        assert_holds(read(source), NUMBERS, values)
    for source in (dict(zip(NAMES, rows, strict=True)), [(NAMES, tensor)]):
        assert_holds(read(source), WORDS, values)


def test_rows_that_come_one_by_one():
    def rows():
        buffer = np.empty(4, np.float32)
        for buffer[:] in VECTORS:
            yield buffer

    assert_holds(read(rows(), memory=2**15), NUMBERS, VECTORS)
    assert_holds(read(iter(VECTORS.tolist()), words=NAMES, limit=9), WORDS[:9], VECTORS[:9])
    with pytest.raises(FastsimError, match="row 300: expected 4 values"):
        read(iter([*VECTORS, [1.5]]), memory=2**15)


def test_an_object_with_only_the_array_protocol():
    class Wrapped:
        def __array__(self, dtype=None, copy=None):
            return VECTORS

    assert_holds(read(Wrapped()), NUMBERS, VECTORS)


@pytest.mark.parametrize("kind", ["tensor", "table"])
def test_no_whole_copy_is_made(kind):
    values = np.ones((4000, 512), np.float16)
    table = pa.table({"v": pa.FixedSizeListArray.from_arrays(values.ravel(), 512)})
    source = Tensor(values, "torch.bfloat16") if kind == "tensor" else Exporter(table)
    read(Exporter(table[:1]))  # whatever is imported on first use
    before = pa.total_allocated_bytes()
    tracemalloc.start()
    with open_source(source, Request(Resources(2**20, 1))) as opened:
        held = max(pa.total_allocated_bytes() - before for _ in opened.blocks)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held + peak < values.nbytes / 2
