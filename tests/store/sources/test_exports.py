"""Records as databases and scripts export them: which field is the key, and which the vector."""

import io
import json
import struct

import h5py
import numpy as np
import pandas as pd
import pytest

import fastsim
from fastsim import FastsimError
from tests.store.sources.reading import as_safetensors, read

PETS = [(b"cat", [0.5, -1.25]), (b"dog", [2.5, 0.75])]
VECTORS = np.array([vector for _, vector in PETS], np.float32)


def lines(*records):
    return io.BytesIO("".join(json.dumps(record) + "\n" for record in records).encode())


RECORDS = {
    "metadata": lambda w, v: {"id": w, "values": v, "metadata": {"lang": "en", "year": 2020}},
    "sparse part": lambda w, v: {"id": w, "values": v, "sparse_values": {"values": [0.1]}},
    "hit": lambda w, v: {"_id": w, "_source": {"embedding": v}},
    "sorted hit": lambda w, v: {"_index": "i", "_id": w, "sort": [1], "_source": {"vector": v}},
    "nested word": lambda w, v: {"_id": w * 2, "_score": 1.0, "_source": {"word": w, "v": v}},
    "named vector": lambda w, v: {"id": w, "payload": {"word": "x"}, "vector": {"text": v}},
    "key in metadata": lambda w, v: {"values": v, "metadata": {"word": w}},
    "batch reply": lambda w, v: {
        "id": f"request_{w}",
        "custom_id": w,
        "response": {"status_code": 200, "body": {"data": [{"index": 0, "embedding": v}]}},
        "error": None,
    },
    "MongoDB": lambda w, v: {"_id": {"$oid": w}, "v": [{"$numberDouble": str(x)} for x in v]},
    "DynamoDB": lambda w, v: {"Item": {"id": {"S": w}, "v": {"L": [{"N": str(x)} for x in v]}}},
    "pgvector": lambda w, v: {"id": w, "year": 2020, "embedding": str(v)},
    "batch of one": lambda w, v: {"text": w, "embedding": [v]},
    "token ids": lambda w, v: {"docId": w, "input_ids": [1, 2, 3], "embedding": v},
    "tokens": lambda w, v: {"id": w, "tokens": ["a", "b"], "v": v},
    "flags": lambda w, v: {"text": w, "seen": True, "tags": ["a"], "extra": None, "v": v},
}


@pytest.mark.parametrize("record", RECORDS.values(), ids=RECORDS)
def test_records(record):
    records = [record(word.decode(), vector) for word, vector in PETS]
    assert read(lines(*records)).rows == PETS
    assert read(lines(records[0])).rows == PETS[:1]


def test_a_nested_field_is_named_with_dots():
    records = [{"id": n, "v": v, "meta": {"title": w.decode()}} for n, (w, v) in enumerate(PETS)]
    assert read(lines(*records), key="meta.title").rows == PETS


def test_a_bulk_file_has_each_id_on_the_line_before():
    pairs = [({"index": {"_id": w.decode()}}, {"text": "a", "embedding": v}) for w, v in PETS]
    assert read(lines(*pairs[0], *pairs[1])).rows == PETS


def parquet(frame):
    pytest.importorskip("pyarrow")
    return io.BytesIO(frame.to_parquet())


FORMS = {
    "DataFrame": lambda frame: frame,
    "csv": lambda frame: io.BytesIO(frame.to_csv(index=False).encode()),
    "jsonl": lambda frame: lines(*frame.to_dict("records")),
    "parquet": parquet,
}
forms = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
IDS = [11, 12, 13]
TEXTS = ["a b", "c d", "e f"]
SOURCES = ["a.pdf", "a.pdf", "b.pdf"]
THREE = [[0.5, 1.5], [2.5, 3.5], [4.5, 5.5]]


@forms
@pytest.mark.parametrize(
    ("columns", "keys"),
    [
        ({"id": IDS, "source": SOURCES}, IDS),
        ({"text": TEXTS, "ID": IDS}, IDS),
        ({"id": IDS, "word": SOURCES}, SOURCES),
        ({"title": TEXTS, "text": TEXTS, "_id": list("xyz")}, "xyz"),
        ({"doc_id": [1, 1, 2], "chunk_id": IDS, "text": TEXTS}, IDS),
        ({"id": [1, 1, 2], "text": TEXTS}, TEXTS),
        ({"source": SOURCES, "text": TEXTS}, TEXTS),
        ({"index": [0, 1, 2], "text": TEXTS}, TEXTS),
        ({"text": SOURCES}, SOURCES),
        ({"source": SOURCES}, range(3)),
        ({"label": [1, 0, 1]}, range(3)),
        ({"tokens": [5, 6, 7], "text": TEXTS}, TEXTS),
        ({"year": [2001, 2002, 2003], "pmid": IDS}, IDS),
    ],
)
def test_the_choice_of_key(form, columns, keys):
    table = read(form(pd.DataFrame(columns | {"embedding": THREE})))
    assert table.rows == [(str(key).encode(), row) for key, row in zip(keys, THREE, strict=True)]


@forms
def test_the_choice_is_told_and_can_be_changed(form):
    frame = pd.DataFrame({"id": IDS, "text": TEXTS, "V1": [0.5] * 3, "V2": [1.5] * 3})
    assert "the keys are from 'id'. To choose another column, use key=" in read(form(frame)).notes
    assert read(form(frame), key="text").rows == [(text.encode(), [0.5, 1.5]) for text in TEXTS]


def test_a_frames_index():
    frame = pd.DataFrame({"id": IDS, "text": TEXTS, "embedding": THREE})
    assert read(frame.set_index("id")).words == [b"11", b"12", b"13"]
    assert read(frame.iloc[[2, 0, 1]].drop(columns="text")).words == [b"13", b"11", b"12"]
    assert read(frame[["embedding"]].iloc[1:]).words == [b"1", b"2"]


@forms
@pytest.mark.parametrize("beside", [{}, {"score": [0.5, 0.7]}])
def test_base64_is_named(form, beside):
    frame = pd.DataFrame({"word": ["cat", "dog"], **beside, "embedding": ["AAAAPwAAoL8="] * 2})
    with pytest.raises(FastsimError, match="base64"):
        read(form(frame))


def test_no_stray_number_stands_in_for_lists_of_text():
    with pytest.raises(FastsimError, match="'embedding' do not hold numbers"):
        read(lines({"word": "cat", "year": 2020, "embedding": ["0.5", "1.5"]}))


def test_base64_in_one_record():
    with pytest.raises(FastsimError, match="base64"):
        read(lines({"word": "cat", "embedding": "AAAAPwAAoL8="}))


@forms
@pytest.mark.parametrize(
    "printed",
    [
        "tensor([{: .4f}, {: .4f}])",
        "tensor([[{}, {}]], device='cuda:0',\n       grad_fn=<DivBackward0>)",
        "array([{}, {}], dtype=float32)",
        "[np.float32({}), np.float32({})]",
        "tf.Tensor([{} {}], shape=(2,), dtype=float32)",
        "c({}, {})",
        "{{{},{}}}",
    ],
)
def test_vectors_as_they_print(form, printed):
    cells = [printed.format(*vector) for _, vector in PETS]
    assert read(form(pd.DataFrame({"word": ["cat", "dog"], "embedding": cells}))).rows == PETS


def test_a_long_tensor_is_broken_over_lines_or_abbreviated(file):
    rows = ",\n        ".join(["0.5000, -1.2500,  2.0000,  0.2500,  1.0000,  3.0000"] * 64)
    table = read(file(f'word,embedding\ncat,"tensor([{rows}])"\ndog,"tensor([{rows}])"\n'))
    assert table.vectors.tolist() == [[0.5, -1.25, 2, 0.25, 1, 3] * 64] * 2
    with pytest.raises(FastsimError, match="abbreviated"):
        read(file('word,embedding\ncat,"tensor([0.5, 1.5,  ..., 2.5])"\n'))


BYTES = [[127, 128], [255, 0], [128, 127]]
SIGNS = [[2 * int(bit) - 1 for byte in row for bit in f"{byte:08b}"] for row in BYTES]


@forms
@pytest.mark.parametrize(("name", "offset"), [("ubinary", 0), ("emb_binary", 128), ("bits", 0)])
def test_packed_bits_are_unpacked(form, name, offset):
    frame = pd.DataFrame({"word": list("abc"), name: (np.array(BYTES) - offset).tolist()})
    table = read(form(frame))
    assert table.vectors.tolist() == SIGNS and "packed bits" in table.notes
    assert read(form(pd.DataFrame({"word": ["a"], name: [[255 - offset] * 2]}))).vectors.min() == 1


def test_the_nearest_by_bits(tmp_path):
    records = [{"word": w, "ubinary": v} for w, v in zip(["cat", "dog", "sky"], BYTES, strict=True)]
    with pytest.warns(fastsim.FastsimWarning, match="packed bits"):
        store = fastsim.convert(lines(*records), tmp_path / "bits.h5")
    assert fastsim.neighbours(store, "cat", k=1).rows.tolist() == [[1]]


def test_only_bytes_under_such_a_name_are_bits(tmp_path):
    np.save(tmp_path / "corpus_ubinary.npy", np.array(BYTES, np.uint8))
    assert read(tmp_path / "corpus_ubinary.npy").vectors.tolist() == SIGNS
    np.save(tmp_path / "binary.npy", np.array(BYTES, np.float32))
    assert read(tmp_path / "binary.npy").vectors.tolist() == BYTES
    for name, values in {"uint8": BYTES, "bits": SIGNS, "binary": THREE}.items():
        assert read(pd.DataFrame({name: values})).vectors.tolist() == values
    with pytest.raises(FastsimError, match="packed bits"):
        read(pd.DataFrame({"ubinary": [[7, 300]]}))


@pytest.mark.parametrize("name", ["emb_8bit", "vectors-8-bit", "emb8Bits", "q_4bit"])
def test_a_name_that_gives_the_precision_marks_no_bits(tmp_path, name):
    np.save(path := tmp_path / f"{name}.npy", np.array(BYTES, np.uint8))
    assert read(path).vectors.tolist() == BYTES
    assert read(pd.DataFrame({name: BYTES})).vectors.tolist() == BYTES
    for packed in ("emb_1bit", "hash_128bits"):
        assert read(pd.DataFrame({packed: BYTES})).vectors.tolist() == SIGNS


@pytest.mark.parametrize("pattern", ["{}", "vectors/{}", "{}/embedding"])
@pytest.mark.parametrize("shape", [(2,), (1, 2)])
def test_one_array_for_each_key(tmp_path, file, pattern, shape):
    arrays = {pattern.format(w.decode()): np.reshape(v, shape) for w, v in PETS}
    with h5py.File(tmp_path / "t.h5", "w") as root:
        root.update(arrays)
    np.savez(tmp_path / "t.npz", **arrays)
    for name, values in arrays.items():
        np.save(file(b"", f"folder/{name}.npy"), values)
    for path in ("t.h5", "t.npz", "folder", file(as_safetensors(**arrays))):
        assert read(tmp_path / path).rows == PETS
    assert read([tmp_path / f"folder/{name}.npy" for name in arrays]).rows == PETS


def test_arrays_that_are_not_all_vectors_of_one_width(tmp_path):
    np.savez(path := tmp_path / "t.npz", cat=VECTORS[0], odd=np.ones(3), dog=VECTORS[1])
    with pytest.raises(FastsimError, match=r"expected 2 values, but 'odd' has shape \(3,\)"):
        read(path)
    assert read(path, invalid="skip").rows == PETS
    for others in ({"indices": [0, 1], "indptr": [0, 2]}, {"id": [7, 8]}):
        with h5py.File(path := tmp_path / "t.h5", "w") as root:
            root.update({"data": [1.5, 2], **others})
        with pytest.raises(FastsimError, match="no dense table"):
            read(path)


def test_a_key_that_is_only_a_link_is_reported(tmp_path):
    with h5py.File(tmp_path / "t.h5", "w") as root:
        root.update(cat=VECTORS[0], dog=VECTORS[1], puss=h5py.SoftLink("/cat"))
    assert "not followed: puss" in read(tmp_path / "t.h5").notes


@pytest.mark.parametrize("name", ["ids", "doc_id"])
def test_an_array_of_ids_beside_a_table(tmp_path, name):
    arrays = {"v": VECTORS, name: np.array([7, 9]), "texts": np.array([b"cat", b"dog"])}
    np.savez(tmp_path / "t.npz", **arrays)
    with h5py.File(tmp_path / "t.h5", "w") as root:
        root.update(arrays)
    for path in (tmp_path / "t.npz", tmp_path / "t.h5"):
        assert read(path).words == [b"7", b"9"] and "--key" in read(path).notes
        assert read(path, key="texts").rows == PETS


def test_the_id_of_what_rows_belong_to_is_not_their_key(tmp_path):
    np.savez(tmp_path / "t.npz", v=VECTORS, doc_id=[7, 7], texts=["cat", "dog"])
    assert read(tmp_path / "t.npz").rows == PETS


def test_each_table_gets_the_ids_of_its_own_group(tmp_path):
    with h5py.File(path := tmp_path / "t.h5", "w") as root:
        root.update({"de/v": VECTORS, "de/ids": [1, 2], "en/v": VECTORS, "en/ids": [7, 9]})
    assert read(path, member="en/v").words == [b"7", b"9"]
    assert read(path, member="en/v", key="de/ids").words == [b"1", b"2"]
    with h5py.File(path, "w") as root:
        root.update({"v": VECTORS, "de/ids": [1, 2], "en/ids": [7, 9]})
    with pytest.raises(FastsimError, match="de/ids, en/ids"):
        read(path)


@pytest.mark.parametrize(
    ("name", "dtype", "declared"),
    [
        ("base.u8bin.crop_nb_2", "u1", 2),
        ("base.1B.i8bin.crop_nb_2", "i1", 10**9),
        ("base.fbin.crop_nb_2", "<f4", 10**9),
        ("base.f16bin", "<f2", 2),
        ("base.hbin", "<f2", 2),
        ("base.fp16.fbin", "<f2", 2),
        ("base.f64bin", "<f8", 2),
    ],
)
def test_the_benchmarks_other_names(file, name, dtype, declared):
    values = np.array([[1, 2, 3], [4, 5, 120]], dtype)
    path = file(struct.pack("<II", declared, 3) + values.tobytes(), name)
    assert read(path).rows == [(b"0", [1, 2, 3]), (b"1", [4, 5, 120])]


@pytest.mark.parametrize(("name", "message"), [("base.bin", r"\.u8bin"), ("a.b1bin", "bits")])
def test_bytes_whose_meaning_is_not_told(file, name, message):
    with pytest.raises(FastsimError, match=message):
        read(file(struct.pack("<II", 2, 3) + bytes(range(1, 7)), name))


@pytest.mark.parametrize("mark", " \t,;")
def test_bare_whole_numbers_may_have_no_keys(file, mark):
    rows = [[3, 0, 1], [0, 2, 5], [1, 1, 0]]
    path = file("".join(mark.join(map(str, row)) + "\n" for row in rows), "t.txt")
    with pytest.raises(FastsimError, match="--key.*--words"):
        read(path)
    assert read(path, key=1).rows == [(b"3", [0, 1]), (b"0", [2, 5]), (b"1", [1, 0])]
    assert read(path, words=list("abc")).vectors.tolist() == rows
    assert read(path, columns=["1:"]).rows == [(b"%d" % n, row) for n, row in enumerate(rows)]
    file("a\nb\nc\n", "t.vocab")
    assert read(path).rows == list(zip([b"a", b"b", b"c"], rows, strict=True))


def test_an_array_with_no_keys_gets_row_numbers_and_says_so(tmp_path, file):
    np.save(tmp_path / "t.npy", VECTORS)
    np.savez(tmp_path / "t.npz", VECTORS)
    np.savetxt(tmp_path / "t.txt", VECTORS)
    np.savetxt(tmp_path / "t.csv", VECTORS, delimiter=",")
    file(as_safetensors(v=VECTORS), "t.safetensors")
    frames = [form(pd.DataFrame({"embedding": VECTORS.tolist()})) for form in FORMS.values()]
    others = [VECTORS, VECTORS.tolist(), list(VECTORS), pd.DataFrame(VECTORS)]
    for source in [*tmp_path.iterdir(), *others, *frames, lines(*VECTORS.tolist())]:
        table = read(source)
        assert table.rows == [(b"0", PETS[0][1]), (b"1", PETS[1][1])], source
        assert "the keys are row numbers" in table.notes
    with pytest.warns(fastsim.FastsimWarning, match="row numbers"):
        assert list(fastsim.convert(VECTORS, tmp_path / "t.h5").words) == ["0", "1"]


def test_a_vocabulary_in_another_encoding(file):
    words = file("bär\nöl\n".encode("cp1252"))
    assert read(VECTORS, words=words, encoding="cp1252").words == ["bär".encode(), "öl".encode()]
