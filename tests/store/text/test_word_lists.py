import io
import pickle

import numpy as np
import openpyxl
import pytest

from fastsim import FastsimError, FastsimWarning
from fastsim_store.text.word_lists import read_groups, read_words
from tests.store.sources.reading import read

pytestmark = pytest.mark.filterwarnings("error::fastsim.FastsimWarning")

WORDS = ["cat", "ice cream", "café"]
PAIRS = [("cat", "dog"), ("cat", "sky")]


def npy(values):
    np.save(data := io.BytesIO(), values)
    return data.getvalue()


def sheet(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


@pytest.fixture
def file(tmp_path):
    def write(content, name="list.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def vocabulary(path, rows=3):
    table = read(np.eye(rows), words=path)
    return [word.decode() for word in table.words], table.notes


LISTS = {
    "plain": "cat\nice cream\ncafé\n\n",
    "UTF-16": "cat\r\nice cream\r\ncafé\r\n".encode("utf-16"),
    "quoted": '"word"\n"cat"\n"ice cream"\n"café"\n',
    "apostrophes": "'cat'\n'ice cream'\n'café'\n",
    "ids": "cat\t0\nice cream\t1\ncafé\t2\n",
    "ids.tsv": "0\tcat\n1\tice cream\n2\tcafé\n",
    "scores": "cat\t0\nice cream\t-3.5\ncafé\t-4.25\n",
    "counts": "cat,12\nice cream,7\ncafé,3\n",
    "header.csv": "word\ncat\nice cream\ncafé\n",
    "other words": "Begriff;Anzahl\ncat;12\nice cream;7\ncafé;3\n",
    "a gap first": "Begriff;Anzahl\ncat;\nice cream;7\ncafé;3\n",
    "title, other words": "Pilot\nBegriff;Anzahl\ncat;12\nice cream;7\ncafé;3\n",
    "title, pandas": "Pilot\n,Begriff\n0,cat\n1,ice cream\n2,café\n",
    "named": "pos,word\nN,cat\nN,ice cream\nN,café\n",
    "title": "Study 2,\n\nword,freq\ncat,1\nice cream,2\ncafé,3\n",
    "write.csv": '"","x"\n"1","cat"\n"2","ice cream"\n"3","café"\n',
    "write.table": '"x"\n"1" "cat"\n"2" "ice cream"\n"3" "café"\n',
    "pandas": ",0\n0,cat\n1,ice cream\n2,café\n",
    "json": '["cat", "ice cream", "café"]',
    "json map": '{"café": 2, "cat": 0, "ice cream": 1}',
    "npy": npy(WORDS),
    "sheet": sheet(["word", "count"], *([word, 5] for word in WORDS)),
    "narrow sheet": sheet([None, "Word"], *([None, word] for word in WORDS)),
}


@pytest.mark.parametrize("name", LISTS)
def test_ways_to_write_one_list(file, name):
    path = file(LISTS[name], name)
    assert read_words(path) == WORDS
    assert vocabulary(path) == (WORDS, "")


@pytest.mark.parametrize(
    "text", ["cat 123\nice cream 45\ncafé 6\n", "  12 cat\n   7 ice cream\n   3 café\n"]
)
def test_counts_beside_a_space_are_left_out_aloud(file, text):
    with pytest.warns(FastsimWarning, match="number beside each word"):
        assert read_words(file(text)) == WORDS
    words, notes = vocabulary(file(text))
    assert words == WORDS and "number beside each word" in notes


@pytest.mark.parametrize(
    "words",
    [
        ["item 1", "item 2", "item 3"],
        ["cat", "route 66", "apollo 11"],
        ["Paris, France", "Rome, Italy", "Lima, Peru"],
        ["1,000", "2,500", "3,000"],
        ['"', ",", '"'],
        ["cat", "dog", "pig"],
        ["0", "x", "#"],
    ],
)
def test_words_that_look_like_more_are_kept(file, words):
    path = file("\n".join(words))
    assert read_words(path) == words
    assert vocabulary(path) == (words, "")


def test_a_word_may_be_the_delimiter(file):
    assert vocabulary(file('the,9\n,,8\n",7\n')) == (["the", ",", '"'], "")


def test_the_count_of_rows_settles_a_doubtful_header(file):
    path = file("word\ncat\ndog\n")
    assert vocabulary(path, 3) == (["word", "cat", "dog"], "")
    assert vocabulary(path, 2) == (["cat", "dog"], "")
    with pytest.warns(FastsimWarning, match="read as a word and not as a header"):
        assert read_words(path) == ["word", "cat", "dog"]


def test_queries_are_trimmed_unless_wanted_as_typed(file):
    path = file(" cat \n\ndog\n")
    assert read_words(path) == read_words(file("cat, dog,\n", "line")) == ["cat", "dog"]
    assert read_words(path, as_typed=True) == [" cat ", "", "dog"]


@pytest.mark.parametrize(
    "content",
    [
        "cat dog\ncat\tsky\n",
        "cat,dog\ncat,sky\n",
        "cat; dog\n\ncat; sky\n",
        '"cat" "dog"\n"cat" "sky"\n',
        "cat dog 7.5\ncat sky 1\n",
        "Wort 1\tWort 2\ncat\tdog\ncat\tsky\n",
        "id,word2,word1,pos\n1,dog,cat,N\n2,sky,cat,N\n",
        npy(PAIRS),
        npy(np.asfortranarray(PAIRS)),
        sheet(["word1", "word2"], *PAIRS),
    ],
    ids=range(10),
)
def test_ways_to_write_pairs(file, content):
    assert read_groups(file(content), 2) == PAIRS


def test_doubtful_pairs(file):
    with pytest.warns(FastsimWarning, match="cue, response.* header"):
        assert read_groups(file("cue\tresponse\ncat\tdog\n"), 2) == PAIRS[:1]
    assert read_groups(file("new york \tw2\n\nw3  w4\n"), 2) == [("new york", "w2"), ("w3", "w4")]
    assert read_groups(file("1,000 dog\n"), 2) == [("1,000", "dog")]
    for text in (
        "cat dog\nroute 66 road\n",
        "cat,dog\ncat,sky\na,b,c\n",
        "cat dog\ncat\n",
        "a b c\nd e\nf g\n",
    ):
        with pytest.raises(FastsimError, match="is not 2 words"):
            read_groups(file(text), 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps(WORDS), "pickle.*save it as text"),
        (pickle.dumps(WORDS, 2), "pickle"),
        (pickle.dumps(WORDS, 0), "pickle"),
        (npy(np.array(WORDS, object)), "pickled"),
        (npy(np.ones(3)), "not words"),
        ("cat\ndog\n".encode("utf-16-le"), "--encoding"),
    ],
    ids=range(6),
)
def test_what_is_no_list_is_named(file, content, message):
    for reader in (read_words, vocabulary):
        with pytest.raises(FastsimError, match=message):
            reader(file(content))


def test_a_long_vocabulary_keeps_its_blank_lines(file):
    words = [f"w{row}" if row % 100 < 98 else "" for row in range(450)]
    assert vocabulary(file("\n".join(words) + "\n\n"), 450) == (words, "")
