"""One table, written in many dialects, gives that table or a refusal, and never another."""

import csv
import gzip
import io
import json
import os
import random
import re

import numpy as np
import pytest

from fastsim import FastsimError
from tests.store.sources.reading import as_binary, read

EXAMPLES = 4 * int(os.environ.get("FASTSIM_EXAMPLES", "60"))
WORDS = ["the", "cat", "café", "null", "NA", "1990", ",", '"', "#", "a:b", "it's", "12:30", "word"]
NUMERALS = ["{!r}", "{:.6f}", "{:.8e}"]


def plain(rng, words, rows):
    after = rng.choice([" ", "\t", ",", ";", ": ", "|", ", "])
    between = rng.choice([" ", "\t", ",", ", ", ";"])
    if after.strip() == between.strip() != "":  # that is CSV, in which these need quotes
        between = " "
    wrap = rng.choice(["{}", "{}", "{}", "[{}]"])
    top = rng.choice(["", "", "# A space\n# window 6\n"])
    top += rng.choice(["", f"{len(rows)} {len(rows[0])}\n"])
    lines = (
        word + after + wrap.format(between.join(row)) for word, row in zip(words, rows, strict=True)
    )
    return top + "\n".join(lines) + "\n"


def table(rng, words, rows):
    mark, dim = rng.choice(",;\t"), len(rows[0])
    if mark == ";" and rng.random() < 0.5:
        rows = [[value.replace(".", ",") for value in row] for row in rows]
    stem, first = rng.choice([("V", 1), ("", 0), ("dim_", 0), ("X", 0)])
    columns = [(rng.choice(["word", "", "Begriff"]), words)]
    values = [(f"{stem}{first + n}", [row[n] for row in rows]) for n in range(dim)]
    if rng.random() < 0.2:
        values = [("vector", [" ".join(row) for row in rows])]
    if rng.random() < 0.4:
        columns.append((rng.choice(["count", "log_freq", "aoa"]), [rng.random() for _ in rows]))
    columns += values + [("class", [rng.randrange(3) for _ in rows])] * (rng.random() < 0.3)
    if columns[0][0] and rng.random() < 0.4:
        index = rng.choice(["", "X", "id" if columns[0][0] == "word" else "index"])
        columns.insert(0, (index, range(1, len(rows) + 1)))
    text = io.StringIO(rng.choice(["", "", "My vectors\n"]))
    text.seek(0, 2)
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=mark, quoting=quoting, lineterminator="\n")
    writer.writerows(zip(*([name, *cells] for name, cells in columns), strict=True))
    return text.getvalue()


def json_lines(rng, words, rows):
    shape = rng.choice(
        [
            lambda word, row: {"text": word, "embedding": row},
            lambda word, row: {"id": 7, "vector": row, "word": word, "meta": {"pos": "n"}},
            lambda word, row: {word: row},
            lambda word, row: [word, row],
            lambda word, row: [word, *row],
        ]
    )
    numbers = ([float(value) for value in row] for row in rows)
    return "".join(json.dumps(record) + "\n" for record in map(shape, words, numbers))


def sparse(rng, words, rows):
    first, gap = rng.randrange(2), rng.choice([" ", "\t"])
    pairs = (" ".join(f"{n}:{v}" for n, v in enumerate(row, first) if float(v)) for row in rows)
    top = rng.choice(["", f"{len(rows)} {len(rows[0])}\n"])
    return top + "".join(f"{word}{gap}{row}\n" for word, row in zip(words, pairs, strict=True))


def written(rng, words, vectors):
    write = rng.choice([plain, plain, plain, table, table, table, json_lines, sparse, None])
    if write is None:
        return as_binary(list(map(str.encode, words)), vectors, rng.choice([b"", b"\n"]))
    numeral = rng.choice(NUMERALS)
    text = write(rng, words, [list(map(numeral.format, row)) for row in vectors.tolist()])
    text = text.replace("\n", rng.choice(["\n", "\n", "\r\n"]))
    return text.encode(rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"]))


@pytest.mark.parametrize("part", range(4))
def test_every_dialect_gives_the_same_table(part):
    refused = []
    for seed in range(part, EXAMPLES, 4):
        rng = random.Random(seed)
        words = ["dog", *rng.sample(WORDS, rng.randint(2, 9))]
        vectors = np.random.default_rng(seed).integers(
            -300, 300, (len(words), rng.choice([2, 3, 12]))
        )
        vectors = (np.where(vectors % 9, vectors, 0) / 64).astype(np.float32)
        vectors[0] = np.abs(vectors[0]) + 0.125 * (vectors[0] % 1 == 0)
        data, limit = written(rng, words, vectors), rng.choice([None, None, 1, 2])
        try:
            found = read(io.BytesIO(gzip.compress(data) if seed % 7 == 0 else data), limit=limit)
            notes = read(io.BytesIO(data)).notes
        except FastsimError as error:
            refused.append((seed, data[:200], str(error)))
            continue
        expected = list(zip(map(str.encode, words), vectors.tolist(), strict=True))
        if "only numbers the columns" not in notes:
            assert found.rows == expected[:limit], (seed, data[:300])
    # Some of these files are CSV with a word that should have been quoted.
    assert len(refused) < EXAMPLES // 4 // 20
    assert all(re.search("double quote|expected 2 cells", message) for *_, message in refused), (
        refused
    )
