import io
import itertools
import threading
from unittest import mock

import numpy as np
import pytest

import fastsim
from fastsim_store.text import decimals, numbers
from tests.store.sources.reading import assert_holds, read


@pytest.mark.parametrize("tidy", [True, False])
def test_numbers_round_as_numpy_rounds_them(tidy):
    rng = np.random.default_rng(0)
    low = rng.standard_normal(500).astype(np.float32) * 10.0 ** rng.integers(-30, 30, 500)
    low = low.astype(np.float32)
    halfway = (low.astype(float) + np.nextafter(low, np.float32(np.inf)).astype(float)) / 2
    # Just past halfway, where rounding once and rounding through float64 differ.
    texts = [f"{value:.40e}".replace("e", "1e") for value in halfway]
    texts += ["-0", "-0", "-0", "-0.0", "1e-50", "1e-45", "3.4028235e38", str(2**62 + 2**38 + 1)]
    table = read(io.BytesIO(("a " + (" " if tidy else "  ").join(texts) + "\n").encode()))
    assert_holds(table, [b"a"], np.array([[np.float32(text) for text in texts]]))


def usual_rows(rng, rows, dim):
    """Each length of fraction, both signs of zero, and a few numbers of other forms."""
    others = ["12.5", "-3", "-0", "1e-05", "-7.25E+2", "0.123456789", "-0.000000001", "9" * 30]
    table = [
        [f"{rng.choice(['', '-'])}{rng.random() * 9:.{rng.integers(1, 9)}f}" for _ in range(dim)]
        for _ in range(rows)
    ]
    for place, text in enumerate([*others, "0.0", "-0.0", "9.99999999", "-0.00000001"]):
        table[1 + place][place % dim] = text
    return table


@pytest.mark.parametrize("dim", [1, 2, 50])
@pytest.mark.parametrize("gap", [" ", "\t", ","])
def test_usual_decimals_have_the_bits_that_float_gives(dim, gap):
    table = usual_rows(np.random.default_rng(dim), 100, dim)
    parse = numbers.parse_listed if gap == "," else numbers.parse_spaced
    with mock.patch.object(decimals, "_usual_values", wraps=decimals._usual_values) as quick:
        found = parse([gap.join(row).encode() for row in table], dim)
    expected = np.array([list(map(float, row)) for row in table]).astype(np.float32)
    assert quick.called and found.tobytes() == expected.tobytes()


def test_no_changed_byte_passes_for_another_number():
    rows = [b"0.5 -1.25 3.12345678"] * 4
    for place, byte in itertools.product(range(len(rows[0])), range(256)):
        changed = rows[0][:place] + bytes([byte]) + rows[0][place + 1 :]
        if (found := numbers.parse_spaced([*rows, changed], 3)) is not None:
            assert found[-1].tolist() == [np.float32(float(field)) for field in changed.split()]


def test_a_short_row_beside_a_long_one_is_refused():
    assert numbers.parse_spaced([b"0.5 0.5", b"0.5", b"0.5 0.5 0.5"], 2) is None


def test_threads_keep_the_rows_and_the_faults_in_order(tmp_path):
    table = usual_rows(np.random.default_rng(0), 4000, 4)
    lines = [" ".join([f"w{row}", *values]) for row, values in enumerate(table)]
    (tmp_path / "good").write_text("\n".join(lines) + "\n")
    store = fastsim.convert(tmp_path / "good", tmp_path / "s.h5", threads=4)
    assert list(store.words) == [f"w{row}" for row in range(4000)]
    assert store.vectors[:].tobytes() == np.array(table, float).astype(np.float32).tobytes()
    lines[3000] += "x"
    lines[3300] += "y"
    (tmp_path / "bad").write_text("\n".join(lines) + "\n")
    before = threading.active_count()
    with pytest.raises(fastsim.FastsimError, match="line 3001: value 4") as caught:
        fastsim.convert(tmp_path / "bad", tmp_path / "t.h5", threads=4)
    assert caught.value and threading.active_count() <= before
