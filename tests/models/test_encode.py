import json
import shutil
import warnings

import h5py
import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import fastsim
from fastsim import FastsimWarning, InputError, Lookup, Model
from fastsim.cli.main import main
from tests.tiny_model import TABLE, Hashing, expected, write_model

pytestmark = pytest.mark.filterwarnings("error")

TEXTS = ["the", "cat", "sat", "the cat", "a dog ran."]
# Each would be respelt or composed in a store of words.
NEW = ["The cat", "cat.", "a dog ran", "the cat sat", "cat the"]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FASTSIM_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def folder(tmp_path):
    return write_model(tmp_path / "tiny")


@pytest.fixture
def path(folder, tmp_path):
    fastsim.encode(folder, TEXTS, "texts.h5").close()
    return tmp_path / "texts.h5"


def statuses(store, texts=NEW, **keywords):
    return set(fastsim.match(store, texts, **keywords)["status"])


def assert_cannot_encode(store, why):
    with pytest.warns(FastsimWarning, match=why):
        assert statuses(store) == {"unknown"}


def test_a_reopened_store_encodes_what_it_does_not_hold(path):
    with fastsim.open(path) as store:
        assert list(store) == TEXTS and "mean pooling" in str(store.report)
        assert_allclose(fastsim.embed(store, TEXTS + NEW), expected(TEXTS + NEW), atol=1e-5)
        table = fastsim.match(store, ["cat", None, *NEW])
        assert list(table["status"]) == ["exact", "empty"] + ["encoded"] * len(NEW)
        found = fastsim.neighbours(store, NEW, 5, metric="euclidean", lookup="flexible")
        distances = np.linalg.norm(expected(NEW)[:, None] - expected(TEXTS), axis=2)
        assert_allclose(found.scores, np.sort(distances), atol=1e-5)
        assert not found.stand_ins
        with pytest.raises(KeyError):
            fastsim.neighbours(store, NEW)


@pytest.mark.parametrize("lookup", ["exact", "casefold", "upper", Lookup(["respelt", "composed"])])
def test_no_look_up_respells_or_composes(path, lookup):
    assert statuses(path, lookup=lookup) == {"unknown"}
    assert statuses(path, TEXTS, lookup=lookup) == {"exact"}


def test_a_store_follows_no_path_of_its_own(path, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("FASTSIM_CACHE", str(tmp_path / "another user's"))
    assert statuses(path, TEXTS) == {"exact"}
    assert_cannot_encode(path, "has not been loaded here")
    Model(shutil.move(folder, tmp_path / "moved"))
    assert statuses(path) == {"encoded"}


@pytest.mark.parametrize(
    "change",
    [
        {"address": "hf://some/model", "digest": "0" * 32},
        {"digest": "*"},
        {"max_tokens": "8"},
        {"pooling": "other"},
    ],
)
def test_a_stranger_s_record_fetches_nothing(path, change, monkeypatch):
    monkeypatch.setattr("fastsim_store.sources.hub.HubAddress.__init__", None)
    with h5py.File(path, "r+") as file:
        report = json.loads(file.attrs["report"])
        report["model"] |= change
        file.attrs["report"] = np.bytes_(json.dumps(report))
    assert_cannot_encode(path, "cannot encode")


def test_a_model_that_has_changed_is_not_used(path, folder):
    write_model(folder, table=TABLE[::-1].copy())
    assert_cannot_encode(path, "moved or changed")
    with pytest.raises(InputError, match="not the model"):
        statuses(path, lookup=Lookup(model=Model(folder)))


def test_the_settings_are_those_of_the_day(folder):
    fastsim.encode(Model(folder, prompt="query: "), TEXTS, "q.h5").close()
    assert_allclose(fastsim.embed("q.h5", "cat the"), expected(["query: cat the"]), atol=1e-5)
    with pytest.raises(InputError, match="not the model"):
        statuses("q.h5", lookup=Lookup(model=Model(folder)))


def test_any_object_serves_and_is_handed_over_after_reopening():
    model = Hashing()
    with fastsim.encode(model, iter(TEXTS), "own.h5") as store:
        assert_array_equal(fastsim.embed(store, NEW * 2), Hashing().encode(NEW * 2))
    assert model.asked == TEXTS + NEW
    assert_cannot_encode("own.h5", r"Lookup\(model=")
    assert statuses("own.h5", lookup=Lookup(model=Hashing())) == {"encoded"}
    with pytest.raises(InputError, match="not the model"):
        statuses("own.h5", lookup=Lookup(model=Hashing(seed=1)))


def test_only_stores_with_the_model_s_own_vectors_go_on_encoding(path, folder):
    more = fastsim.encode(folder, ["mat"], "more.h5")
    other = fastsim.convert({"mat": np.ones(6)}, "other.h5")
    assert statuses(fastsim.convert(path, "some.h5", keep=TEXTS[:3])) == {"encoded"}
    assert statuses(fastsim.convert([path, more], "both.h5")) == {"encoded"}
    assert statuses(fastsim.drop(path, "fewer.h5", [2])) == {"encoded"}
    for changed in [
        fastsim.transform(path, "centred.h5", centre=True),
        fastsim.join([path, path], "joined.h5"),
        fastsim.convert([path, other], "mixed.h5"),
        fastsim.convert([other, path], "mixed too.h5"),
    ]:
        assert_cannot_encode(changed, "no longer")


def test_cut_and_empty_texts_are_reported(folder):
    long = "the cat sat on the mat fast"
    with pytest.warns(FastsimWarning, match="empty texts, left out: 3.*cut .* 8 tokens: 1"):
        store = fastsim.encode(folder, ["cat", None, " ", long, np.nan], "s.h5")
    assert list(store) == ["cat", long] and "cut" in str(store.report)
    with pytest.warns(FastsimWarning, match="cut .* 8 tokens: 1"):
        fastsim.embed(store, f"{long} .")


def test_a_sentence_transformer_s_cuts_are_reported():
    model = Hashing()
    model.max_seq_length = 2
    model.tokenizer = lambda text: {"input_ids": text.split()}
    with pytest.warns(FastsimWarning, match="2 tokens: 1, the first being 'a dog ran.'"):
        fastsim.encode(model, TEXTS, "s.h5")


@pytest.mark.parametrize(
    ("answer", "texts", "message"),
    [
        (lambda texts: np.ones(3), TEXTS, "one vector for each"),
        (lambda texts: np.ones((1, 3)), TEXTS, "one vector for each"),
        (lambda texts: np.ones((len(texts), len(texts))), TEXTS, "one width"),
        (lambda texts: [[1e99]], TEXTS, "'the' is not finite"),
        (None, ["a", "b" * 70_000], "text 2, .* cannot be a key"),
        (None, ["caf\udce9"], "valid Unicode"),
        (None, ["a", 3], "must be words"),
        (None, [None], "no text"),
    ],
)
def test_bad_answers_and_texts_leave_no_store(answer, texts, message, tmp_path):
    model = Hashing()
    model.encode = answer or model.encode
    with pytest.raises(InputError, match=message):
        fastsim.encode(model, texts, "s.h5")
    assert not list(tmp_path.glob("*s.h5*"))


def test_texts_are_read_as_they_are_needed():
    model = Hashing(dim=2000)

    def texts():
        for number in range(600):
            assert number - len(model.asked) < 150
            yield f"text {number}"

    assert len(fastsim.encode(model, texts(), "s.h5", memory="12MB")) == 600


SENTENCES = ["Well, no.", "Yes, it is.", 'He said "go", twice.', "# 1 fan, aged 12", "NA"]


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.txt", "\n".join(SENTENCES), SENTENCES),
        ("a.txt", "\ufeff" + " \r\n".join(SENTENCES) + "\r\n\r\n", SENTENCES),
        ("a.txt", "Well, no.\nYes, it is.\n", SENTENCES[:2]),
        ("a.txt", "Red, green, blue", ["Red, green, blue"]),
        ("a.txt", "I was born in 1990\nShe is 12\n", ["I was born in 1990", "She is 12"]),
        ("a.txt", '"Go," he said.\n"No," she said.\n', ['"Go," he said.', '"No," she said.']),
        ("a.csv", 'id,text\n1,"Well, no."\n2,"Two\nlines"\n', ["Well, no.", "Two\nlines"]),
        ("a.csv", 'text\n"Well, no."\nFine.\n', ["Well, no.", "Fine."]),
        ("a.tsv", "who\ttext\nann\tWell, no.\nbob\tFine.\n", ["Well, no.", "Fine."]),
        ("a.csv", "Survey\n\nwho;sentence\nann;Well, no.\nbob;\n", ["Well, no."]),
        ("a.csv", "Born in 1990\nShe is 12\n", ["Born in 1990", "She is 12"]),
        ("a.tsv", 'id\ttext\n1\t"Say ""go""."\n2\tNo.\n', ['Say "go".', "No."]),
        ("a.tsv", 'id\ttext\n1\t"Go," he said.\n2\tNo.\n', ['"Go," he said.', "No."]),
        ("a.txt", "text\nand more\n", ["text", "and more"]),
    ],
)
def test_files_of_sentences(name, content, texts, tmp_path):
    (tmp_path / name).write_bytes(content.encode())
    with warnings.catch_warnings(action="ignore", category=FastsimWarning):
        assert list(fastsim.encode(Hashing(), name, "s.h5")) == texts


def test_a_column_in_doubt_is_asked_for(tmp_path):
    (tmp_path / "a.csv").write_text('who,answer\nann,"Well, no."\nbob,Fine.\n')
    (tmp_path / "b.csv").write_text("text\nWell,no.\nYes,it is.\n")
    (tmp_path / "c.csv").write_text("```\nid,text\n1,No.\n```\n")
    for name, column, message in [
        ("c.csv", None, "fences"),
        ("a.csv", None, "column="),
        ("a.csv", "reply", "no header"),
        ("b.csv", None, "line 2 has more cells"),
    ]:
        with pytest.raises(InputError, match=message):
            fastsim.encode(Hashing(), name, "s.h5", column=column)
    assert list(fastsim.encode(Hashing(), "a.csv", "s.h5", column="Answer")) == [
        "Well, no.",
        "Fine.",
    ]


def test_the_command(tmp_path):
    write_model(tmp_path / "bare", stated=False)
    (tmp_path / "t.txt").write_text("\n".join(TEXTS))
    line = ["encode", "bare", "t.txt", "s.h5", "--max-tokens", "8"]
    done = CliRunner().invoke(main, line)
    assert done.exit_code == 2 and "--pooling" in done.stderr
    assert CliRunner().invoke(main, [*line, "--pooling", "mean"]).exit_code == 0
    assert_allclose(fastsim.open("s.h5").vectors, expected(TEXTS), atol=1e-5)
    assert "1 encoded" in CliRunner().invoke(main, ["match", "s.h5", "cat the"]).stdout
