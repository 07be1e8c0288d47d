"""Arrow's types are read, or named."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from fastsim import FastsimError
from tests.store.sources.reading import assert_holds, read

pa = pytest.importorskip("pyarrow")
parquet = pytest.importorskip("pyarrow.parquet")

WORDS = [b"w%d" % row for row in range(40)]
VECTORS = np.random.default_rng(0).standard_normal((40, 4)).round(6)
DECIMALS = [[Decimal(f"{value:.6f}") for value in row] for row in VECTORS]
tensor = pa.FixedShapeTensorArray.from_numpy_ndarray
READ = {
    "tensor": {"v": tensor(VECTORS)},
    "tensor of one row": {"v": tensor(VECTORS.reshape(40, 1, 4))},
    "decimal lists": {"v": pa.array(DECIMALS, pa.list_(pa.decimal128(9, 6)))},
    "decimal columns": {f"d{place}": [row[place] for row in DECIMALS] for place in range(4)},
    "list view": {"v": pa.array(VECTORS.tolist(), pa.list_view(pa.float64()))},
    "large list view": {"v": pa.array(VECTORS.tolist(), pa.large_list_view(pa.float64()))},
}
NAMED = {
    "fixed_shape_tensor": tensor(VECTORS.reshape(40, 2, 2)),
    "list<element: list": VECTORS.reshape(40, 2, 2).tolist(),
    "struct<": [{"type": 1, "values": row} for row in VECTORS.tolist()],
}


def saved(tmp_path, **columns):
    table = pa.table({"word": [word.decode() for word in WORDS], **columns})
    parquet.write_table(table, tmp_path / "t", row_group_size=17)
    return tmp_path / "t"


@pytest.mark.parametrize("kind", READ)
def test_types_that_are_read(tmp_path, kind):
    path = saved(tmp_path, **READ[kind])
    assert_holds(read(path, memory=2**13), WORDS, VECTORS)
    assert_holds(read(path, limit=20), WORDS[:20], VECTORS[:20])


@pytest.mark.parametrize("kind", ["tensor", "decimal lists", "decimal columns"])
@pytest.mark.parametrize("mapper", [None, pd.ArrowDtype])
def test_the_same_in_a_data_frame(tmp_path, kind, mapper):
    frame = parquet.read_table(saved(tmp_path, **READ[kind])).to_pandas(types_mapper=mapper)
    assert_holds(read(frame), WORDS, VECTORS)


@pytest.mark.parametrize("beside", [{}, {"score": VECTORS[:, 0]}])
@pytest.mark.parametrize("kind", NAMED)
def test_other_types_are_named_and_no_stray_number_takes_their_place(tmp_path, kind, beside):
    with pytest.raises(FastsimError, match=f"column 'v' is .*{kind}"):
        read(saved(tmp_path, v=NAMED[kind], **beside))


def test_vectors_saved_as_text_or_bytes_are_named(tmp_path):
    with pytest.raises(FastsimError, match="column 'v' is binary"):
        read(saved(tmp_path, v=[row.tobytes() for row in VECTORS]))
