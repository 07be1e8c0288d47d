import numpy as np
import pytest
from gensim.models import KeyedVectors

from fastsim import FastsimError
from tests.store.sources.reading import as_binary, assert_holds, floats, read, sample


@pytest.mark.parametrize("end", [b"", b"\n"])
def test_with_and_without_line_feeds(file, end):
    table = read(file(b"2 2\nab " + floats(1, 0) + end + b"cd " + floats(0, 1) + end))
    assert table.rows == [(b"ab", [1, 0]), (b"cd", [0, 1])]
    assert table.format == "word2vec-binary"


@pytest.mark.parametrize("values", [b"\n\n\n?    ", b" 1\n?\n 2?", b"333?333?"])
def test_values_whose_bytes_look_like_text(file, values):
    vectors = np.frombuffer(values * 2, "<f4").reshape(2, 2)
    assert_holds(read(file(as_binary([b"a", b"b"], vectors))), [b"a", b"b"], vectors)


@pytest.mark.parametrize("memory", [2**10, 2**14, 2**24])
def test_any_block_size_and_a_long_word(file, memory):
    words, vectors = sample(300)
    words[100] = b"x" * 60_000
    path = file(as_binary(words, vectors, b"\n"))
    assert_holds(read(path, memory), words, vectors)
    assert_holds(read(path, memory, limit=101), words[:101], vectors[:101])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:-3], "declares 50 rows, but it has 49: it is truncated"),
        (lambda data: data.replace(b"50", b"48", 1), "declares 48 rows, but it has 50"),
        (lambda data: data + b"xyz", "stray bytes"),
        (lambda data: data[:-4] + floats(np.nan), "row 49: value 7 of 'wörd49' is nan"),
        (lambda data: data.replace(b"rd9 ", b"x" * 70_000 + b" "), "longer than the limit"),
    ],
)
def test_faults(file, change, message):
    with pytest.raises(FastsimError, match=message):
        read(file(change(as_binary(*sample()))))


@pytest.mark.parametrize("phrase", ["new york", "in the", "on top", "a b c", "são tomé"])
def test_a_space_that_gensim_wrote_in_a_word_is_not_read_as_numbers(tmp_path, phrase):
    keyed = KeyedVectors(20)
    keyed.add_vectors(["a", phrase, "z"], sample(3, 20)[1])
    keyed.save_word2vec_format(tmp_path / "t.bin", binary=True)
    with pytest.raises(FastsimError, match=f"'{phrase}' has a space"):
        read(tmp_path / "t.bin")


def test_words_in_a_named_encoding(file):
    path = file(b"1 2\ncaf\xe9 " + floats(1, 0))
    assert read(path).words == [b"caf\xe9"]
    assert read(path, encoding="cp1252").words == ["café".encode()]


@pytest.mark.parametrize(
    "name", ["euclidean_vectors.bin", "poincare_vectors.bin", "high_precision.kv.bin"]
)
def test_files_from_other_tools_read_as_in_gensim(gensim_data, name):
    keyed = KeyedVectors.load_word2vec_format(gensim_data / name, binary=True)
    assert_holds(read(gensim_data / name), map(str.encode, keyed.index_to_key), keyed.vectors)
