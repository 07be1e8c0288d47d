"""Every writer of CSV spells a cell in the same way."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

import fastsim
from fastsim.tables import csv_fields, csv_table

SPELT = {
    "dog\rcup": r"dog\rcup",
    "dog\ncup": r"dog\ncup",
    "a\tb": r"a\tb",
    "\t=1+1": r"'\t=1+1",
    " @cup": "' @cup",
    "=1+1": "'=1+1",
    "\x1b[2Jcup": r"\x1b[2Jcup",
    'a,"b"': 'a,"b"',
    "-1.5e3": "-1.5e3",
    "-": "-",
}
DELIMITERS = {".csv": ",", ".tsv": "\t"}


def cells(text, delimiter=","):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))


def column(path, name):
    header, *rows = cells(path.read_bytes().decode(), DELIMITERS[path.suffix])
    return [row[header.index(name)] for row in rows]


@pytest.fixture
def store(tmp_path):
    with fastsim.convert(np.eye(11) + 1, tmp_path / "s.h5", words=["cat", *SPELT]) as store:
        yield store


def test_printed_tables_and_added_columns():
    assert cells(csv_table(list(SPELT), [list(SPELT)])) == [list(SPELT.values())] * 2
    assert cells(",".join(csv_fields(list(SPELT), ","))) == [list(SPELT.values())]


@pytest.mark.parametrize("suffix", DELIMITERS)
def test_a_scored_frame(store, tmp_path, suffix):
    frame = pd.DataFrame({"cue": "cat", "response": list(SPELT)})
    fastsim.score(store, frame, output=(path := tmp_path / f"scored{suffix}"))
    assert column(path, "response") == list(SPELT.values())


@pytest.mark.parametrize("word", SPELT)
def test_stimuli(store, tmp_path, word):
    chosen = fastsim.stimuli(store, "cat", {"near": (0, 1)}, lexicon=[word], lookup="exact")
    chosen.save(path := tmp_path / "items.csv")
    assert column(path, "word") == [SPELT[word]]
