import warnings

import pytest

import fastsim
from fastsim.compare.count_file import read_count_file


def test_points_that_may_mark_thousands_get_a_warning(tmp_path):
    path = tmp_path / "counts.csv"
    path.write_text("word;count\ndog;900\ncat;1.200\n")
    with pytest.warns(fastsim.FastsimWarning, match="line 3: '1.200' was read as a decimal"):
        read_count_file(str(path), None)
    path.write_text("word;count\ndog;9000\ncat;1.200\n")
    with warnings.catch_warnings(action="error"):
        assert read_count_file(str(path), None) == {"dog": 9000, "cat": 1.2}
