import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import fastsim
from fastsim.cli.main import main
from fastsim.engine.machine import kernel_name
from fastsim_store.support.machine import usable_cores

TABLE = "3 2\na 3 4\nb 0 0\na 0 1\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("v.txt").write_text(TABLE)


def run(line, status=0, **options):
    result = CliRunner().invoke(main, line, catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result


def test_convert_prints_the_report_that_info_repeats():
    converted = run("convert v.txt s.h5 --memory 16MB --threads 1")
    assert converted.stderr == "" and "repeats            1 ('a')" in converted.stdout
    info = run("info s.h5").stdout.splitlines()
    assert info[1:-3] == converted.stdout.splitlines()[1:]
    machine = ["budget", "256", "MiB", "threads", str(usable_cores()), "kernel", kernel_name()]
    assert " ".join(info[-3:]).split() == run("info").stdout.split() == machine
    facts = json.loads(run("info s.h5 --json").stdout)
    assert (facts["rows"], facts["zero_vectors"], facts["kernel"]) == (3, 1, kernel_name())


def test_export_and_verify():
    run("convert v.txt s.h5")
    run("export s.h5 out.txt")
    assert Path("out.txt").read_text() == TABLE
    assert "intact" in run("verify s.h5").stdout
    data, row = Path("s.h5").read_bytes(), np.float32([3, 4]).tobytes()
    Path("s.h5").write_bytes(data.replace(row, bytes(8)))
    assert "/vectors, rows 0 to 2" in run("verify s.h5", status=2).stderr


def test_verify_on_opening():
    run("convert v.txt s.h5")
    run("info s.h5 --verify")
    data, row = Path("s.h5").read_bytes(), np.float32([3, 4]).tobytes()
    Path("s.h5").write_bytes(data.replace(row, bytes(8)))
    run("info s.h5")
    assert "/vectors, rows 0 to 2" in run("info s.h5 --verify", status=2).stderr


def test_info_shows_the_spelling_in_utf8_whatever_the_pipe():
    fastsim.convert(np.eye(2), "s.h5", words=["Ġa", "Ġb"])
    piped = CliRunner(charset="cp1252").invoke(main, "info s.h5").stdout_bytes
    assert "Ġ{} (byte-level BPE)".encode() in piped
    assert json.loads(run("info s.h5 --json --spelling x{}").stdout)["spelling"] == "x{}"
    assert "once for each" in run("info s.h5 --spelling {} --spelling {}", status=2).stderr


def test_words_cannot_steer_the_terminal():
    Path("v.txt").write_text("\x1b]0;x\x07 0 0\nb 1 0\n")
    printed = run("convert v.txt s.h5", color=True).stdout + run("info s.h5", color=True).stdout
    assert "\x1b" not in printed and printed.count("\\x1b]0;x\\x07") == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("convert absent.txt s.h5", "absent.txt"),
        ("convert v.txt taken.h5", "--overwrite"),
        ("convert v.txt s.h5 --memory 1MB", "at least 12MB"),
        ("convert v.txt s.h5 --format word", "word2vec-text"),
        ("convert v.txt s.h5 --keep absent.txt", "absent.txt"),
        ("info v.txt", "not a store"),
        ("verify absent.h5", "does not exist"),
        ("export v.txt out.txt", "not a store"),
    ],
)
def test_bad_input_gets_one_line(line, message):
    Path("taken.h5").touch()
    result = run(line, status=2)
    assert result.stdout == "" and message in result.stderr and result.stderr.count("\n") == 1
    assert sorted(path.name for path in Path().iterdir()) == ["taken.h5", "v.txt"]
