import bz2
import gzip
import io
import lzma
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pytest

import fastsim
from fastsim import FastsimError
from tests.store.sources.reading import as_binary, as_text, assert_holds, read, sample

WORDS, VECTORS = sample(200)
TEXT = as_text(WORDS, VECTORS)
LAYOUTS = {"glove": TEXT, "binary": as_binary(WORDS, VECTORS), "csv": TEXT.replace(b" ", b",")}
EXTRAS = {"README": b"Vectors, version 2\nSee the paper.\nEnjoy!\n", "__MACOSX/._t": TEXT}


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def tarred(members):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return gzip.compress(data.getvalue(), mtime=0)


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zip": lambda data: zipped({**EXTRAS, "folder/t": data}),
    "tar.gz": lambda data: tarred({**EXTRAS, "folder/t": data, "LICENSE": b"Free\n"}),
    "gz in zip": lambda data: zipped({"t.gz": gzip.compress(data)}),
}


@pytest.mark.parametrize("packer", PACKERS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_in_each_wrapping_from_a_file_and_a_stream(file, layout, packer):
    data = PACKERS[packer](LAYOUTS[layout])
    assert_holds(read(file(data)), WORDS, VECTORS)
    assert_holds(read(io.BytesIO(data), limit=9), WORDS[:9], VECTORS[:9])


@pytest.mark.parametrize("packer", PACKERS)
@pytest.mark.parametrize("kept", [0.5, 0.999])
def test_a_download_cut_short(file, packer, kept):
    data = PACKERS[packer](TEXT)
    with pytest.raises(FastsimError, match="truncated"):
        read(file(data[: int(len(data) * kept)]))


def test_a_gzip_file_of_two_members(file):
    data = gzip.compress(TEXT[:1000]) + gzip.compress(TEXT[1000:])
    assert_holds(read(file(data)), WORDS, VECTORS)
    with pytest.raises(FastsimError, match="truncated"):
        read(file(data[:-100]))


def test_the_checksum_at_the_end_is_tested(file):
    data = bytearray(gzip.compress(as_binary(*sample(9000)), 1))
    data[-6] ^= 1
    with pytest.raises(FastsimError, match="damaged.*CRC"):
        read(file(data))


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_several_tables_are_listed_and_one_is_chosen(file, pack):
    path = file(pack({"d/50d.txt": b"a 1 0\n", **EXTRAS, "d/300d.txt": TEXT}))
    with pytest.raises(FastsimError, match=r"--member\): d/50d.txt, d/300d.txt$"):
        read(path)
    for member in ("d/300d.txt", "300d.txt"):
        assert_holds(read(path, member=member), WORDS, VECTORS)
    with pytest.raises(FastsimError, match="no table '100d.txt'.*d/50d.txt"):
        read(path, member="100d.txt")


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_an_archive_without_a_table(file, pack):
    with pytest.raises(FastsimError, match="no table of vectors, only a, b"):
        read(file(pack({"a": b"Hello\n", "b": b""})))
    with pytest.raises(FastsimError, match="model.kv is a Python pickle"):
        read(file(pack({"model.kv": b"\x80\x02cgensim.models\n"})))


def test_npy_finds_its_vocabulary_in_a_zip(file):
    np.save(array := io.BytesIO(), VECTORS)
    path = file(zipped({"t.npy": array.getvalue(), "t.vocab": b"\n".join(WORDS)}))
    assert_holds(read(path), WORDS, VECTORS)


def test_standard_input(tmp_path):
    code = "import fastsim, sys; fastsim.convert('-', sys.argv[1])"
    command = [sys.executable, "-c", code, tmp_path / "out.h5"]
    subprocess.run(command, input=gzip.compress(TEXT), check=True)
    with fastsim.open(tmp_path / "out.h5") as store:
        assert np.array_equal(store[[word.decode() for word in WORDS]], VECTORS)
