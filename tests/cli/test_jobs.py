"""The commands for pairs, duplicates and ground truth, and --queries in the searches."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import fastsim
from fastsim.cli.main import main

VECTORS = np.random.default_rng(0).normal(size=(40, 3)).astype("f4")
KEYS = ["=1+1", "a, b", "two\nlines", " NA", "", "007", "é"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fastsim.convert(VECTORS[:30], "s.h5", words=[f"w{row}" for row in range(30)])
    fastsim.convert(VECTORS[30:], "q.h5", words=list("abcdefghij"))
    np.save("q.npy", VECTORS[30:])


def run(line, code=0):
    done = CliRunner().invoke(main, line.split())
    assert done.exit_code == code, done.output or done.exception
    return done.stderr if code else done.stdout


def printed(line):
    return pd.DataFrame(json.loads(run(f"{line} --json"))).to_dict("list")


def test_pairs_and_duplicates():
    for line, frame in {
        "pairs s.h5 -t 0.9": fastsim.pairs("s.h5", 0.9),
        "pairs s.h5 -t 1 --other q.h5 --metric dot": fastsim.pairs("s.h5", 1, "q.h5", metric="dot"),
        "duplicates s.h5 -t 0.9": fastsim.duplicates("s.h5", 0.9),
    }.items():
        assert printed(line) == frame.to_dict("list")
        assert f"Wrote {len(frame)} " in run(f"{line} -o out.csv --overwrite")
        assert Path("out.csv").read_text() == run(f"{line} --csv")
    assert run("pairs s.h5 -t 2").split() == ["row_a", "row_b", "key_a", "key_b", "score"]


@pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")
@pytest.mark.parametrize("name", ["d.csv", "d.tsv", "d.parquet"])
def test_drop_reads_what_duplicates_wrote(name):
    fastsim.convert([[1, 0]] * 8 + [[0, 1]], "odd.h5", words=["first", *KEYS, "last"])
    run(f"duplicates odd.h5 -t 0.9 -o {name}")
    assert "2 of 9 rows" in run(f"drop odd.h5 out.h5 {name}")
    assert fastsim.open("out.h5").words[:] == ["first", "last"]
    assert "the key" in run(f"drop s.h5 wrong.h5 {name}", 2)
    run(f"duplicates odd.h5 -t 2 -o {name} --overwrite")
    assert "9 of 9 rows" in run(f"drop odd.h5 all.h5 {name}")


def test_a_table_of_rows_as_a_spreadsheet_saves_it():
    Path("rows.csv").write_bytes(b"\xef\xbb\xbfTo drop;\r\nRow;note\r\n1.0;x\r\n\r\n2;y\r\n")
    assert "28 of 30" in run("drop s.h5 out.h5 rows.csv")
    for text, message in [("row\n1\nx\n", "'x' in its column row"), ("1\n2\n", "no column named")]:
        Path("rows.csv").write_text(text)
        assert message in run("drop s.h5 new.h5 rows.csv", 2)


def test_ground_truth():
    assert "each of 10 queries" in run("graph s.h5 g.h5 --queries q.npy -k 3")
    run("export-graph g.h5 t.ivecs")
    run("export-graph g.h5 t.hdf5 --store s.h5")
    assert run("recall g.h5 t.ivecs") == "1.0\n"
    np.save("half.npy", fastsim.open_graph("g.h5").rows[:, [0, 2, 1]])
    assert run("recall g.h5 half.npy -k 2") == "0.5\n"


@pytest.mark.parametrize("name", ["q.h5", "q.npy"])
def test_queries_stream_in_batches(name, monkeypatch):
    monkeypatch.setattr("fastsim.cli.search._QUERIES_AT_ONCE", 3)
    monkeypatch.setattr("fastsim.cli.output._LINES_AT_ONCE", 4)
    for line, frame in {
        "neighbours s.h5 -k 2": fastsim.neighbours("s.h5", Path(name), 2).to_frame(),
        "within s.h5 -t 0.97": fastsim.within("s.h5", Path(name), 0.97),
    }.items():
        line += f" --queries {name}"
        assert printed(line) == frame.to_dict("list")
        assert len(pd.read_csv(io.StringIO(run(f"{line} --csv")))) == len(frame)
        assert len(run(line).splitlines()) == 1 + len(frame)
    assert run(f"within s.h5 -t 2 --queries {name} --json") == "[]\n"
    assert "takes the place of words" in run(f"neighbours s.h5 w1 --queries {name}", 2)


@pytest.mark.parametrize("options", ["", "--lookup flexible", "--unknown skip"])
def test_a_file_in_place_of_a_word_is_refused(options):
    fastsim.convert(VECTORS[:3], "parts.h5", words=["q", "npy", "w1"])
    for line in ("neighbours parts.h5 q.npy", "within parts.h5 w1 q.npy -t 0"):
        assert "(--queries)" in run(f"{line} {options}", 2)


def test_a_source():
    nearest = printed("within s.h5 a -t -1 --source q.h5")["word"]
    assert nearest == fastsim.neighbours("s.h5", VECTORS[30], 30).words[0]
    assert printed(f"rank s.h5 a {nearest[4]} --source q.h5")["rank"] == [5]
