import re

import pytest
from gensim.models import KeyedVectors

import fastsim
from tests.store.sources.reading import as_text, assert_holds, read, sample

AB = [(b"a", [1, 0]), (b"b", [0, 1])]


@pytest.mark.parametrize(
    "content",
    [
        b"a 1 0\nb 0 1\n",
        b"a 1 0 \nb 0 1 \n",
        b"2 2\na 1.000000 0.000000 \nb 0.000000 1.000000 \n",
        b"\xef\xbb\xbf2 2\r\na 1 0\r\nb 0 1\r\n",
        b"a 1 0\rb 0 1\r",
        b"a\t1\t0\nb\t0\t1\n",
        b"a\t1 0\nb\t0 1\n",
        b"a   1  0\n\nb \t 0 \t 1\n\n",
        b"a +1. 00\nb .0 10E-1\n",
        b"a 1 0\nb 0 1\n\x1a",
        "a\t1\t0\r\nb\t0\t1\r\n".encode("utf-16"),
        "2 2\na 1 0\nb 0 1\n".encode("utf-32"),
    ],
)
def test_ways_to_write_one_table(file, content):
    table = read(file(content))
    assert (table.rows, table.notes) == (AB, "")


@pytest.mark.parametrize(
    ("content", "rows", "note"),
    [
        (b"the 1 0\nof 0 1\n", [(b"the", [1, 0]), (b"of", [0, 1])], ""),
        (b"a 1 0 \n", AB[:1], ""),
        (b"1 2\nnew york 1 0\n", [(b"new york", [1, 0])], "space or tab.*1, .*'new york'"),
        (b"a 1 0\n.\xc2\xa0. 0 1\n", [AB[0], (b".\xc2\xa0.", [0, 1])], ""),
        (b"a 1 0\n. . . 0 1\n", [AB[0], (b". . .", [0, 1])], "space or tab"),
        (b"a 1 0\n\xc2\x85 0 1\n", [AB[0], (b"\xc2\x85", [0, 1])], ""),
        (b"a 1 0\n  0 1\n", [AB[0], (b" ", [0, 1])], "space or tab"),
        (b"a 1 0\n\x0c 0 +1\n", [AB[0], (b"\x0c", [0, 1])], ""),
        (b"null 1\nnan 2\n", [(b"null", [1]), (b"nan", [2])], ""),
        (b'# 1 0\n" 0 1\n', [(b"#", [1, 0]), (b'"', [0, 1])], ""),
        (b'"\t1\t0\n,\t0\t1\n', [(b'"', [1, 0]), (b",", [0, 1])], ""),
        (b"1,000 1 0\n2,5 0 1\n", [(b"1,000", [1, 0]), (b"2,5", [0, 1])], ""),
        (b"7 1 0\n8 0 1\n", [(b"7", [1, 0]), (b"8", [0, 1])], ""),
        (b"word 0 1\nb 1 0\n", [(b"word", [0, 1]), (b"b", [1, 0])], ""),
        (b"1 2\na 1 0\n<unk> 0 1\n", [AB[0], (b"<unk>", [0, 1])], "<unk>"),
        (b"a 1 0\nb 0 1", AB, "cut short"),
        (b"# made in 2024\na 1 0\nb 0 1\n", AB, "line 1 .* skipped"),
        (b"#singVals\t1\t1\n#target\td1\td2\na\t1\t0\nb\t0\t1\n", AB, "#singVals.*\n.*#target"),
        (b"#labels d1 d2\na 1 0\nb 0 1\n", AB, "#labels"),
    ],
)
def test_words_are_kept_and_oddities_reported(file, content, rows, note):
    table = read(file(content))
    assert table.rows == rows
    assert re.search(note or r"\A\Z", table.notes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"2 2\na 1 0\nb 7", "line 3: expected 2 values after 'b', but found 1"),
        (b"3 2\na 1 0\n", "declares 3 rows, but it has 1"),
        (b"1 2\na 1 0\nb 0 1\n", "declares 1 rows, but it has 2"),
        (b"2 2\na 1 0 5\nb 0 1 5\n", "2 dimensions, but its rows have 3"),
        (b"a 7\nb 1 0\n", "line 1: expected 2"),
        (b"a 1 0\nb 1\nc 1 0 1\nd 1 1\n", "line 2: expected 2"),
        (b"a 1 0\nb nan 1\n", "line 2: value 1 of 'b' is 'nan'"),
        (b"a 1 0\nb 1 4e38\n", "line 2: value 2 of 'b' .* fit in float32"),
        (b"a 1 0\nb 1 1e300\n", "fit in float32"),
        (b"a 1 0\nb 1 1_0\nc 1 1\n", "'1_0', not a number"),
        (b"a 1 0\nb 1 true\nc 1 1\n", "'true', not a number"),
        (b"a 1 0\nb [1 0]\nc 1 1\n", "line 2"),
        (b"a 1 0\nb 1,0\nc 1 1\n", "line 2: expected 2"),
        (b"2 2\na 1,5 0,5\nb 0,5 1,5\n", "line 2: .*decimal point"),
        (b"3 0 1\n0 2 5\n1 1 0\n", "keys or values.*--key.*--words"),
        (b"0 300\n", "holds no vectors"),
        (b"\n\n", "holds no vectors"),
        ("a 1 0\n".encode("utf-16-le"), "UTF-16.*--encoding"),
    ],
)
def test_faults_are_named_and_leave_no_store(file, tmp_path, content, message):
    source = file(content)
    with pytest.raises(fastsim.FastsimError, match=message):
        fastsim.convert(source, tmp_path / "out.h5")
    assert list(tmp_path.iterdir()) == [source]


def test_a_character_cut_in_half_is_kept_and_reported(file, tmp_path):
    word = b"a" * 97 + b"\xd1"
    with pytest.warns(fastsim.FastsimWarning, match="not UTF-8"):
        store = fastsim.convert(file(b"1 2\n" + word + b" 1 0\n"), tmp_path / "out.h5")
    assert store.words[0].encode(errors="surrogateescape") == word


def test_the_first_of_a_repeated_word_wins(file, tmp_path):
    with pytest.warns(fastsim.FastsimWarning, match="repeated"):
        store = fastsim.convert(file(b"3 2\na 1 0\na 0 1\nb 1 1\n"), tmp_path / "out.h5")
    assert store["a"].tolist() == [1, 0]
    assert fastsim.neighbours(store, "b", k=5).rows.tolist() == [[0]]


def test_a_fault_far_down_has_its_line_and_a_limit_stops_before_it(file):
    words, vectors = sample(3000)
    path = file(as_text(words, vectors) + b"\nbad 1\n")
    with pytest.raises(fastsim.FastsimError, match="line 3002:"):
        read(path, memory=2**18)
    assert_holds(read(path, memory=2**18, limit=3000), words, vectors)


def test_a_wide_sparse_table_as_nnse_has_it(file):
    words, vectors = sample(12, 2500)
    vectors[vectors < 2] = vectors[3] = 0
    start = b"#singVals" + b"\t1" * 2500 + b"\n#target" + b"\td" * 2500 + b"\n"
    assert_holds(read(file(start + as_text(words, vectors, gap=b"\t"))), words, vectors)


def test_bare_numbers_take_the_projectors_metadata(file):
    vectors = file("1.0\t0\n0\t1\n", "vectors.tsv")
    assert read(vectors, words=file("word\tcount\na\t9\nb\t8\n", "several.tsv")).rows == AB
    assert read(vectors, words=file("a\nb\n", "one.tsv")).rows == AB
    with pytest.raises(fastsim.FastsimError, match="2 rows, but its vocabulary has 3"):
        read(vectors, words=["a", "b", "c"])


def test_a_named_format_settles_an_ambiguous_file(file):
    assert read(file("5 7\n6 8\n"), format="glove").rows == [(b"5", [7]), (b"6", [8])]
    with pytest.raises(fastsim.FastsimError, match="no format 'xml'.*glove"):
        read(file("a 1\n"), format="xml")


@pytest.mark.parametrize("option", [{"words": ["x"]}, {"member": "x"}])
def test_an_option_that_does_not_apply_is_refused(file, option):
    with pytest.raises(fastsim.FastsimError, match="does not apply"):
        read(file("a 1 0\n"), **option)


@pytest.mark.parametrize(
    "name",
    [
        "test_glove.txt",
        "high_precision.kv.txt",
        "EN.1-10.cbow1_wind5_hs0_neg10_size300_smpl1e-05.txt",
        "crime-and-punishment.vec",
        "pang_lee_polarity_fasttext.vec",
    ],
)
def test_files_from_other_tools_read_as_in_gensim(gensim_data, name):
    path, headerless = gensim_data / name, name == "test_glove.txt"
    keyed = KeyedVectors.load_word2vec_format(path, no_header=headerless, encoding="latin-1")
    assert_holds(read(path), [key.encode("latin-1") for key in keyed.index_to_key], keyed.vectors)


def test_gensims_file_that_declares_three_rows_and_holds_one(gensim_data):
    with pytest.raises(fastsim.FastsimError, match="declares 3 rows, but it has 1"):
        read(gensim_data / "pretrained.vec")
