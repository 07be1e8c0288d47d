import numpy as np
import pandas as pd
import pytest

from fastsim import FastsimError
from tests.store.sources.reading import assert_holds, read, sample

AB = [(b"a", [1.5, -2]), (b"b", [0.25, 3])]
WORDS = ["the", ",", '"', "null", "nan", "NA", "new york", " pad ", "two\nlines", "#", "1", "é;"]


@pytest.mark.parametrize(
    "content",
    [
        '"","V1","V2"\n"a",1.5,-2\n"b",0.25,3\n',  # write.csv
        '"";"V1";"V2"\n"a";1,5;-2\n"b";0,25;3\n',  # write.csv2
        '"V1" "V2"\n"a" 1.5 -2\n"b" 0.25 3\n',  # write.table
        '"a" 1.5 -2\n"b" 0.25 3\n',
        "V1 V2\na 1.5 -2\nb 0.25 3\n",
        "V1\tV2\na\t1.5\t-2\nb\t0.25\t3\n",
        '"","word","V1","V2"\n"1","a",1.5,-2\n"2","b",0.25,3\n',
        "a,1.5,-2\nb,0.25,3\n",
        "a, 1.5, -2\nb, 0.25, 3\n",
        "\ufeffword,x,y,,\r\na,1.5,-2,,\r\n,,,,\r\nb,0.25,3,,\r\n,,,,\r\n",
        "word,x,y\ra,1.5,-2\rb,0.25,3\r",
        "sep=;\nword;x;y\na;1,5;-2\nb;2,5E-01;3\n",
        'word,x,y\na,"1,5",-2\nb,"0,25",3\n',
        "a\t1,5\t-2\nb\t0,25\t3\n",
        "My vectors,,\n\nword,x,y\na,1.5,\u22122\nb,0.25,3\n",
        "x,y,word\n1.5,-2,a\n0.25,3,b\n",
        "word,count,x,y,remarks\na,9,1.5,-2,\nb,8,0.25,3,check\n",
        ",0.0,1.0\na,1.5,-2\nb,0.25,3\n",
        "word,0,1\na,1.5,-2\nb,0.25,3\n",
        'text,embedding\na,"[1.5, -2.0]"\nb,"[0.25, 3.0]"\n',
        "text\tembedding\na\t[ 1.5 -2. ]\nb\t[0.25 3.  ]\n",
    ],
)
def test_ways_to_write_one_table(file, content):
    assert read(file(content)).rows == AB


@pytest.mark.parametrize("shape", ["index", "named", "column", "both"])
@pytest.mark.parametrize(
    "options", [{}, {"sep": "\t"}, {"sep": ";", "decimal": ","}, {"quoting": 1}], ids=str
)
def test_what_pandas_writes(tmp_path, shape, options):
    vectors = sample(len(WORDS), 5)[1]
    frame = pd.DataFrame(vectors, pd.Index(WORDS, name=None if shape == "index" else "word"))
    frame = frame.reset_index() if shape in ("column", "both") else frame
    frame.to_csv(tmp_path / "t", index=shape != "column", **options)
    assert_holds(read(tmp_path / "t"), map(str.encode, WORDS), vectors)


def test_arrays_that_pandas_printed_over_several_lines(tmp_path):
    vectors = np.random.default_rng(0).integers(-99, 99, (3, 900)) / 8
    pd.DataFrame({"text": list("abc"), "embedding": list(vectors)}).to_csv(tmp_path / "t")
    assert_holds(read(tmp_path / "t"), [b"a", b"b", b"c"], vectors)


def test_many_rows_in_small_blocks_and_a_limit(tmp_path):
    words, vectors = sample(700)
    pd.DataFrame(vectors, [word.decode() for word in words]).to_csv(tmp_path / "t")
    table = read(tmp_path / "t", memory=2**16)
    assert_holds(table, words, vectors)
    assert table.notes == ""
    assert_holds(read(tmp_path / "t", limit=150), words[:150], vectors[:150])


def test_a_table_without_words(tmp_path):
    words, vectors = sample(5, 3)
    pd.DataFrame(vectors).to_csv(tmp_path / "t", index=False)
    assert_holds(read(tmp_path / "t", words=words), words, vectors)
    assert_holds(read(tmp_path / "t"), [b"0", b"1", b"2", b"3", b"4"], vectors)
    pd.DataFrame(vectors, columns=["cat", "dog", "eel"]).to_csv(tmp_path / "t", index=False)
    with pytest.raises(FastsimError, match="no column of words"):
        read(tmp_path / "t")


def test_context_words_may_name_the_columns(file):
    table = read(file(",dog,word,count,cat\na,1,2,3,4\n"))
    assert np.array_equal(table.vectors, [[1, 2, 3, 4]])


def test_a_first_row_of_small_whole_numbers_is_a_row(file):
    assert read(file("a,0,1\nb,0.5,1\n")).words == [b"a", b"b"]


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("word,x\n1-Mar,1\n#NAME?,2\n", "errors: 2, the first being '1-Mar'"),
        ("word,x\na,1\nb,2\nTotal,3\n", "'Total', is the sum of the others"),
        ("word,x\na,1\n,2\n", "word is empty: 1"),
        ("id,word,x\n1,a,1\n", "columns left out: 'id'"),
        ("Title\nword,x,y\na,1,2\n", "line 1 is not a row"),
        ("token,0,1,2\na,1,2,3\n", "line 1 was read as the header"),
    ],
)
def test_oddities_are_reported(file, content, note):
    assert note in read(file(content)).notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("word,x,y\na,1,NA\nb,1,2\n", "line 2: value 2 of 'a' is 'NA'"),
        ("a,NA,NA\nb,1,2\nc,1,2\n", "line 1: value 1 of 'a' is 'NA'"),
        ("word,x,y\na,,1 2\nb,1,2\nc,1,2\n", "line 2: value 1 of 'a' is missing"),
        ("word,x,y\na,1,2\nb,1\n", "line 3: expected 3 cells, but found 2"),
        ("word,x,y\na,1,2\nb,1,2\nc,1,2,3\n", "line 4: expected 3 cells, but found 4"),
        ('word,x,y\na,1,2\n"b,1,2\nc,1,2\n', "line 3: .*double quote"),
        ('word,x,y\na,"1,234",2\n', "'1,234'.*thousands"),
        ("word;x;y\na;1,5;2.5\n", "decimal point"),
        ("word,x,y,z\na,1,b,2\n", "column 'y' does not hold numbers"),
        ("name,pos,x\na,noun,1\n", "several columns .*'name', 'pos'"),
        ("word,v\na,[1. 2. ... 3.]\n", "abbreviated"),
        (b"word,x\ncaf\xe9,1\n", "line 2: not UTF-8.*--encoding"),
    ],
)
def test_faults(file, content, message):
    with pytest.raises(FastsimError, match=message):
        read(file(content))


def test_excels_unicode_text(file):
    path = file("word\tx\r\ncafé\t1\r\n".encode("utf-16"))
    assert read(path, encoding="utf-16").rows == [("café".encode(), [1])]


def test_a_named_format_applies_quoting_to_a_file_with_no_header(file):
    path = file('a\t1\n""""\t2\n')
    assert read(path).words == [b"a", b'""""']
    assert read(path, format="tsv").words == [b"a", b'"']
