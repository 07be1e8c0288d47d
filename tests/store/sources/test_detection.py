import gzip
import io
import pickle
import struct
import zipfile

import numpy as np
import pytest

from fastsim import FastsimError
from tests.memory import MIB, peak_memory
from tests.store.sources.reading import as_binary, as_text, assert_holds, floats, read, sample


def zipped(name):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(name, "x")
    return data.getvalue()


def npy_header(shape):
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(data := io.BytesIO(), header)
    return data.getvalue()


REFUSED = [
    (b"<!DOCTYPE html>\n", "a web page"),
    (b'\n<html lang="en"><body>1 2', "a web page"),
    (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d\nsize 12345\n", "Git LFS"),
    (b"\x80\x02cgensim.models.word2vec\n", "pickle.*KeyedVectors"),
    *((pickle.dumps({"a": [1.0]}, protocol), "pickle") for protocol in (0, 2, 3, 4, 5)),
    (np.random.default_rng(0).standard_normal(4000).tobytes(), "GloVe's trainer"),
    (b"\x89HDF\r\n\x1a\n" + bytes(99), "HDF5"),
    (b"\x28\xb5\x2f\xfd" + bytes(9), "Zstandard"),
    (zipped("xl/workbook.xml"), "Excel workbook"),
    (zipped("archive/data.pkl"), "PyTorch checkpoint"),
    (b"Call me Ishmael.\nSome years ago\n", "not a table of vectors"),
    (b"1000000000000 300\na " + floats(1, 0), "1,000,000,000,000 rows; the limit"),
    (b"1000000000000 2\na 1 0\n", "1,000,000,000,000 rows; the limit"),
    (b"2000000000 300\na " + floats(1, 0), "truncated"),
    (b"1 1000000000\na 1 0\n", "1,000,000,000 dimensions"),
    (b"a" + b" 1" * 70_000 + b"\n", "70,000 dimensions"),
    (b"a" * 70_000 + b" 1 0\n", "line 1: the word .* longer than the limit"),
    (npy_header((10**12, 300)), "1,000,000,000,000 rows; the limit"),
    (npy_header((10**9, 300)), "truncated"),
    (struct.pack("<Q", 2**32) + b"{}", "header of 4,294,967,296 bytes"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[text for _, text in REFUSED])
def test_a_refusal_says_what_the_file_is(file, content, message):
    with pytest.raises(FastsimError, match=message):
        read(file(content, "vectors.bin"))


@pytest.mark.parametrize("name", ["old_keyedvectors_320.dat", "fasttext_old_sep"])
def test_gensims_own_files_are_named_as_pickles(gensim_data, name):
    with pytest.raises(FastsimError, match="pickle"):
        read(gensim_data / name)


def test_the_name_does_not_matter(file):
    words, vectors = sample()
    assert_holds(read(file(as_text(words, vectors, header=True), "a.bin")), words, vectors)
    assert_holds(read(file(as_binary(words, vectors), "a.txt.gz")), words, vectors)


@pytest.mark.parametrize("word", [b"<html>", b"PAR1", b"BZh9", b"version"])
def test_a_first_word_that_looks_like_a_signature(file, word):
    assert read(file(word + b" 1 0\n")).words == [word]


@pytest.mark.parametrize(
    ("source", "message"),
    [("no/such.txt", "does not exist"), ("https://example.org/a.txt", "Download"), (7, "int")],
)
def test_what_is_no_source(source, message):
    with pytest.raises(FastsimError, match=message):
        read(source)


def test_a_2_gb_line_in_a_small_gzip_file_is_refused_in_little_memory(file):
    line = gzip.compress(b"1" * 2**21) * 2**10
    starts = [b"", b"a 1 0\n" * 20_000, b"a,1,0\n" * 20_000, b"2 2\na " + floats(1, 0)]
    paths = [str(file(gzip.compress(start) + line, f"{n}.gz")) for n, start in enumerate(starts)]
    code = f"""
        for path in {paths}:
            try:
                read(path)
            except fastsim.FastsimError as error:
                assert "longer than the limit" in str(error), error
            else:
                raise AssertionError(path)
    """
    assert peak_memory(code, "from tests.store.sources.reading import read").added < 40 * MIB
