"""Every way of saving a file, through every reader of users' tables and lists.

A new way is an entry in `WAYS`, and a new reader one in `READERS`. Each reader must give what it
gives for the plain file, unless `REFUSED` names the error, or `NOT_FOR` says why the way is none
for it.
"""

import codecs
import gzip
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import openpyxl
import pytest

import fastsim
from fastsim.compare.count_file import read_count_file
from fastsim.datasets import read_task
from fastsim.experiments.judgements import read_judgements
from fastsim.experiments.lexicon import read_lexicon
from fastsim.experiments.sheet import read_sheet
from fastsim_store.text.missing import Codes
from fastsim_store.text.word_lists import read_groups, read_words
from tests.store.sources.reading import read

WORDS = ["cat", "café", "null", "sky"]
OTHERS = ["dog", "tea", "void", "cloud"]
VALUES = [7.5, 6.25, 1.5, 3.75]
PAIRS = list(zip(WORDS, OTHERS, strict=True))
RATED = list(zip(WORDS, OTHERS, VALUES, strict=True))
MEASURED = list(zip(WORDS, VALUES, strict=True))
MATRIX = [
    (word, *(float(row + column) for column in range(len(WORDS)))) for row, word in enumerate(WORDS)
]


@dataclass
class Reader:
    """A table, and what `read(path, store, **options)` must make of it."""

    header: list[str]  # "{word}", "{first}" and "{second}" take each of the usual names
    rows: list[tuple]
    read: Callable
    expected: object


def word_list(path, store, **options):
    return read_words(path, **options)


def vocabulary(path, store, **options):
    return [word.decode() for word in read(np.eye(len(WORDS)), words=path, **options).words]


def pair_list(path, store, **options):
    return read_groups(path, 2, **options)


def dictionary(path, store, **options):
    items = fastsim.evaluate_translation(store, store, path, k=1, **options).items
    return list(zip(items["word"], items["translations"], strict=True))


def task(path, store, **options):
    return list(read_task(path, **options).items.itertuples(index=False, name=None))


def sheet(path, store, encoding=None):
    given = read_sheet(path, None, encoding, None)
    texts, sides, *_ = given.answers(Codes())
    pairs = np.array(texts)[sides].T.tolist()
    return [(cue.strip(), response.strip()) for cue, response in pairs if cue or response]


def lexicon(path, store, **options):
    found = read_lexicon(store, path, ["valence"], 1, "exact", 2**24, **options)
    return list(zip(found.words(np.arange(len(found.ids))), found.measures["valence"], strict=True))


def judgements(path, store, **options):
    labels, first, second, values, *_ = read_judgements(path, "judgements", None, None, **options)
    return {
        (labels[a], labels[b], value) for a, b, value in zip(first, second, values, strict=True)
    }


def counts(path, store, encoding=None):
    return list(read_count_file(str(path), encoding).items())


def vectors(path, store, **options):
    return [(word.decode(), *values) for word, values in read(path, **options).rows]


READERS = {
    "word list": Reader(["{word}", "freq"], MEASURED, word_list, WORDS),
    "vocabulary": Reader(["{word}", "freq"], MEASURED, vocabulary, WORDS),
    "pair list": Reader(["{first}", "{second}"], PAIRS, pair_list, PAIRS),
    "dictionary": Reader(["{first}", "{second}"], PAIRS, dictionary, PAIRS),
    "task": Reader(["{first}", "{second}", "rating"], RATED, task, RATED),
    "sheet": Reader(["{first}", "{second}", "rt"], RATED, sheet, PAIRS),
    "lexicon of norms": Reader(["{word}", "valence"], MEASURED, lexicon, MEASURED),
    "judgements": Reader(["{first}", "{second}", "rating"], RATED, judgements, set(RATED)),
    "matrix": Reader(
        ["", *WORDS],
        MATRIX,
        judgements,
        {(WORDS[a], WORDS[b], a + b) for b in range(len(WORDS)) for a in range(b)},
    ),
    "counts": Reader(["{word}", "count"], MEASURED, counts, MEASURED),
    "vectors": Reader(["{word}", "V1", "V2", "V3", "V4"], MATRIX, vectors, MATRIX),
}


@dataclass
class Way:
    """How a table is saved. `options` go to the reader."""

    name: str = "table.csv"
    delimiter: str = ","
    ending: str = "\n"
    encoding: str = "utf-8"
    mark: bytes = b""
    above: tuple[str, ...] = ()  # lines, or a workbook's lone cells
    header: bool = True
    below: Callable[[list[str]], list[list[str]]] = lambda names: []  # more rows of the header
    parts: int = 1  # files that were joined, each with its header
    word: str = "word"
    pair: tuple[str, str] = ("word1", "word2")
    cell: Callable[[object], str] = str
    edit: Callable[[str], str] = str  # of the whole text
    options: dict = field(default_factory=dict)

    def content(self, reader):
        names = {"word": self.word, "first": self.pair[0], "second": self.pair[1]}
        header = [name.format(**names) for name in reader.header]
        top = [header, *self.below(header)] * self.header
        size = len(reader.rows) // self.parts
        starts = range(0, len(reader.rows), size)
        rows = [row for start in starts for row in top + reader.rows[start : start + size]]
        if self.name.endswith(".xlsx"):
            book = openpyxl.Workbook()
            for row in [*([line] for line in self.above), *rows]:
                book.active.append(row)
            book.save(file := io.BytesIO())
            return file.getvalue()
        lines = [*self.above, *(self.delimiter.join(map(self.cell, row)) for row in rows)]
        text = self.edit("".join(line + self.ending for line in lines))
        data = self.mark + text.encode(self.encoding)
        return gzip.compress(data) if self.name.endswith(".gz") else data


def quoted_text(value):
    return f'"{value}"' if isinstance(value, str) else str(value)


def qualtrics(names):
    return [[f"Your {name}?" for name in names], [f'{{"ImportId":"{name}"}}' for name in names]]


def quoted_if_needed(value):
    return '"{}"'.format(value.replace('"', '""')) if '"' in str(value) else str(value)


def marked_again(text):
    header = text.partition("\n")[0]
    return text.replace(header, "\ufeff" + header)


WAYS = {
    "plain": Way(),
    "gzip": Way("table.csv.gz"),
    "UTF-8 with a mark": Way(mark=codecs.BOM_UTF8),
    "UTF-16-LE with a mark": Way(encoding="utf-16-le", mark=codecs.BOM_UTF16_LE),
    "UTF-16-BE with a mark": Way(encoding="utf-16-be", mark=codecs.BOM_UTF16_BE),
    "UTF-32 with a mark": Way(encoding="utf-32"),
    "a mark against the option": Way(mark=codecs.BOM_UTF8, options={"encoding": "cp1252"}),
    "cp1252, named": Way(encoding="cp1252", options={"encoding": "cp1252"}),
    "UTF-16, named": Way(encoding="utf-16-le", options={"encoding": "utf-16-le"}),
    "UTF-16-LE, not named": Way(encoding="utf-16-le"),
    "UTF-16-BE, not named": Way(encoding="utf-16-be"),
    "CRLF": Way(ending="\r\n"),
    "CR": Way(ending="\r"),
    "CR in UTF-16": Way(ending="\r", encoding="utf-16"),
    "no last ending": Way(edit=str.rstrip),
    "blank lines at the end": Way(edit=lambda text: text + "\n\n"),
    "DOS's last byte": Way(edit=lambda text: text + "\x1a"),
    "Excel's Unicode Text": Way("table.txt", "\t", "\r\n", "utf-16"),
    "tabs": Way("table.tsv", "\t"),
    "semicolons": Way(delimiter=";"),
    "decimal commas": Way(delimiter=";", cell=lambda value: str(value).replace(".", ",")),
    "bars": Way("table.txt", "|"),
    "spaces": Way("table.txt", " "),
    "a stated delimiter": Way(delimiter=";", above=("sep=;",)),
    "empty columns": Way(ending=",,\n"),
    "text in quotes": Way(cell=quoted_text),
    "all in quotes": Way(cell='"{}"'.format),
    "quotes and spaces": Way("table.txt", " ", cell=quoted_text),
    "a title": Way(above=("Pilot study",)),
    "a title over tabs": Way("table.tsv", "\t", above=("Pilot study",)),
    "titles and a blank": Way(delimiter=";", above=("Pilot study;;", "Second wave;;", ";;")),
    "a comment": Way(above=("# made by hand",)),
    "no header": Way(header=False),
    "no header, tabs": Way("table.txt", "\t", header=False),
    "capitals": Way(word="WORD", pair=("Word 1", "Word 2")),
    "token, w1": Way(word="token", pair=("w1", "w2")),
    "term, word_a": Way(word="term", pair=("word_a", "word_b")),
    "Wort": Way(word="Wort", pair=("Wort1", "Wort2")),
    "lemma, cue": Way(word="lemma", pair=("cue", "response")),
    "spelling, prime": Way(word="spelling", pair=("prime", "target")),
    "words, source": Way(word="words", pair=("source", "target")),
    "spaces after commas": Way(delimiter=", ", cell=quoted_text),
    "spaces around commas": Way(delimiter=" , ", cell=quoted_text),
    "Qualtrics": Way(below=qualtrics, cell=quoted_if_needed),
    "Qualtrics' workbook": Way("table.xlsx", below=qualtrics),
    "joined": Way(parts=2),
    "joined, with marks": Way(parts=2, cell=quoted_text, edit=marked_again),
    "joined, from Qualtrics": Way(parts=2, below=qualtrics, cell=quoted_if_needed),
    "workbook": Way("table.xlsx"),
    "workbook with a title": Way("table.xlsx", above=("Pilot study",)),
}

# By way and reader. None stands for every reader.
REFUSED = {
    ("UTF-16-LE, not named", None): "UTF-16.*--encoding",
    ("UTF-16-BE, not named", None): "UTF-16.*--encoding",
    ("no header", "sheet"): "name two columns",
    ("no header, tabs", "sheet"): "name two columns",
    ("no header", "lexicon of norms"): "no column 'word'",
    ("no header, tabs", "lexicon of norms"): "no column 'word'",
    ("spaces around commas", "vectors"): "cannot be split",
    ("workbook", "vectors"): "workbook",
    ("workbook with a title", "vectors"): "workbook",
}
NOT_FOR = {
    ("no header", "matrix"): "its labels are its header",
    ("no header, tabs", "matrix"): "its labels are its header",
    **{
        (way, reader): "nobody collects it by a survey, or joins it so"
        for way in WAYS
        for reader in ("vocabulary", "vectors", "matrix")
        if "Qualtrics" in way or ("joined" in way and reader != "matrix")
    },
    ("spaces after commas", "vocabulary"): "its words are never trimmed",
    ("spaces around commas", "vocabulary"): "its words are never trimmed",
}


@pytest.fixture(scope="module")
def store(make_store):
    return make_store(np.random.default_rng(0).standard_normal((8, 4)), WORDS + OTHERS)


@pytest.mark.parametrize(
    ("way", "reader"),
    [(way, reader) for way in WAYS for reader in READERS if (way, reader) not in NOT_FOR],
)
def test_a_saved_file_reads_as_the_plain_one(way, reader, store, tmp_path):
    refusal = REFUSED.get((way, reader)) or REFUSED.get((way, None))
    way = WAYS[way]
    reader = READERS[reader]
    path = tmp_path / way.name
    path.write_bytes(way.content(reader))
    with warnings.catch_warnings(action="ignore", category=fastsim.FastsimWarning):
        if refusal:
            with pytest.raises(fastsim.FastsimError, match=refusal):
                reader.read(path, store, **way.options)
        else:
            assert reader.read(path, store, **way.options) == reader.expected
