"""A list, a pattern or a folder of shards is one table."""

import os

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import fastsim
from fastsim import FastsimError
from fastsim.cli.main import main
from tests.store.sources.reading import assert_holds, read, sample

pytestmark = pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")

WORDS, VECTORS = sample(33, 4)
NAMES = [word.decode() for word in WORDS]
NUMBERS = [b"%d" % row for row in range(33)]
FRAME = pd.DataFrame({"word": NAMES, "embedding": VECTORS.tolist()})
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "json": lambda frame, path: frame.to_json(
        path, orient="records", lines=True, double_precision=15
    ),
    "parquet": lambda frame, path: pytest.importorskip("pyarrow") and frame.to_parquet(path),
    "npy": lambda frame, path: np.save(path, np.array(frame["embedding"].tolist())),
}


def shards(folder, kind="csv", frame=FRAME):
    folder.mkdir(exist_ok=True)
    paths = [folder / f"part-{number}.{kind}" for number in range(11)]
    for number, path in enumerate(paths):
        WRITERS[kind](frame.iloc[3 * number : 3 * number + 3], path)
    return paths


@pytest.mark.parametrize("kind", WRITERS)
def test_every_way_to_name_them_gives_the_natural_order(tmp_path, file, kind):
    paths = shards(tmp_path, kind)
    for name in ("_SUCCESS", ".part-0.crc", "README.md", "_temporary/part-0.csv"):
        file("a 1 2\n", name)
    pattern = tmp_path / "part-*"
    for source in (
        tmp_path,
        pattern,
        str(pattern),
        sorted(paths),
        tmp_path.glob("part*"),
        {*paths},
    ):
        assert_holds(read(source), NUMBERS if kind == "npy" else WORDS, VECTORS)


def test_eleven_parts_of_one_row(tmp_path, file):
    for number in range(11):
        file(f"word,x,y\nw{number},{number},0.5\n", f"parts/part-{number}.csv")
    store = fastsim.convert(tmp_path / "parts", tmp_path / "t.h5")
    assert list(store.words) == [f"w{number}" for number in range(11)]
    assert store["w10"].tolist() == [10, 0.5] and not store.report.notes


@pytest.mark.parametrize("kind", ["parquet", "json", "npy"])
def test_row_numbers_run_on_and_words_span_the_shards(tmp_path, file, kind):
    paths = shards(folder := tmp_path / "parts", kind, FRAME[["embedding"]].reset_index(drop=True))
    table = read(folder)
    assert_holds(table, NUMBERS, VECTORS)
    assert table.notes.count("row numbers") == 1
    assert_holds(read(folder, words=file("\n".join(NAMES))), WORDS, VECTORS)
    assert_holds(read(paths, words=NAMES, limit=7), WORDS[:7], VECTORS[:7])
    for words, message in [(NAMES[1:], "run out at row 2 of .*part-10"), ([*NAMES, "x"], "1 more")]:
        with pytest.raises(FastsimError, match=message):
            read(folder, words=words)
    with pytest.raises(FastsimError, match="natural order"):
        read(sorted(paths), words=NAMES)


def test_a_saved_index_runs_on_too(tmp_path):
    for number, part in enumerate(np.split(VECTORS, 3)):
        pd.DataFrame(part).to_csv(tmp_path / f"{number}.csv")
    assert_holds(read(tmp_path), NUMBERS, VECTORS)


def test_each_array_has_its_own_vocabulary(tmp_path):
    for number, path in enumerate(shards(tmp_path, "npy")):
        path.with_suffix(".vocab").write_bytes(b"\n".join(WORDS[3 * number : 3 * number + 3]))
    assert_holds(read(tmp_path), WORDS, VECTORS)


def test_a_store_among_them_is_copied_in(tmp_path):
    old = fastsim.convert(FRAME[:30], tmp_path / "z.h5", spelling="/c/en/{}")
    new = shards(tmp_path / "parts")[-1]
    for source, options in [
        ([old, new], {}),
        ([old.path, new], {"key": "word"}),
        ([old, FRAME[30:]], {}),
        ([old, VECTORS[30:]], {"words": NAMES[30:]}),
    ]:
        with fastsim.convert(source, tmp_path / "all.h5", overwrite=True, **options) as store:
            assert list(store.words) == NAMES and np.array_equal(store[NAMES], VECTORS)
            assert store.report.spelling == "/c/en/{}"


def test_row_numbers_run_on_from_a_store(tmp_path):
    old = fastsim.convert(VECTORS[:30], tmp_path / "a.h5")
    new = fastsim.convert(VECTORS[30:], tmp_path / "b.h5")
    assert_holds(read([old, VECTORS[30:]]), NUMBERS, VECTORS)
    assert_holds(read(tmp_path), NUMBERS, VECTORS)
    fewer = fastsim.convert(old, tmp_path / "c.h5", keep=["0", "29"])
    assert read([fewer, new]).words == [b"0", *NUMBERS[29:]]


@pytest.mark.parametrize("kind", ["csv", "json", "parquet"])
@pytest.mark.parametrize(
    ("odd", "message"),
    [
        (
            FRAME[:3].assign(embedding=[[1.5, 2.5]] * 3),
            "part-7.* has 2 dimensions, .*part-0.* has 4",
        ),
        (FRAME[:3].rename(columns={"word": "id"}), "part-7.*part-0.*lacks 'word' and adds 'id'"),
        (FRAME[:3].assign(lang="en"), "part-7.*adds 'lang'"),
        (
            FRAME[:3].assign(embedding=[[0.5] * 4, [0.5] * 4, [0.5, 1e99, 1, 1]]),
            r"part-7.*(row 2|line 4)",
        ),
    ],
)
def test_a_shard_that_differs_is_named(tmp_path, kind, odd, message):
    WRITERS[kind](odd, shards(tmp_path / "parts", kind)[7])
    with pytest.raises(FastsimError, match=message):
        fastsim.convert(tmp_path / "parts", tmp_path / "t.h5")
    assert os.listdir(tmp_path) == ["parts"]


def test_later_shards_follow_the_first_ones_choice(file):
    first = file("id,text,x,y\n1,a,0.5,1.5\n2,b,2.5,3.5\n", "0.csv")
    turned = file("y,x,text,id\n5.5,4.5,c,3\n7.5,6.5,d,3\n", "1.csv")
    headless = file("4,e,8.5,9.5\n", "2.csv")
    table = read([first, turned, headless])
    assert table.words == [b"1", b"2", b"3", b"3", b"4"]
    assert table.vectors.ravel().tolist() == [value + 0.5 for value in range(10)]
    more = file("id,lang,x,y\n9,en,1,2\n", "3.csv")
    assert read([first, more], key="id", columns=["x", "y"]).rows[-1] == (b"9", [1, 2])


def test_limit_keep_and_skip_apply_to_the_whole(tmp_path):
    paths = shards(tmp_path)
    paths[5].write_text('word,embedding\na,"[1.5, 2, 3, 4]"\nb,"[1.5, 2, 3]"\nc,"[1.5, 2, 3, 4]"\n')
    assert read(tmp_path, limit=16).words == [*WORDS[:15], b"a"]
    assert read(tmp_path, keep={WORDS[1], WORDS[32]}).words == [WORDS[1], WORDS[32]]
    table = read(tmp_path, invalid="skip")
    assert table.words == [*WORDS[:15], b"a", b"c", *WORDS[18:]]
    assert "part-5.csv, line 3" in table.notes


@pytest.mark.parametrize("kind", ["csv", "json", "parquet"])
def test_empty_shards_are_passed_over(tmp_path, kind):
    paths = shards(tmp_path, kind)
    for path in (paths[0], paths[10]):
        WRITERS[kind](FRAME[:0], path)
    assert_holds(read(tmp_path), WORDS[3:30], VECTORS[3:30])


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["train-0.txt", "test-0.txt"], "several splits"),
        (["a.txt", "a.vec"], "both a.txt, a.vec"),
        (["a-00000-of-00003.txt", "a-00002-of-00003.txt"], "only 2 of the 3 shards"),
        (["README.md"], "holds no files of vectors"),
    ],
)
def test_a_folder_that_is_not_one_whole_table(tmp_path, file, names, message):
    for name in names:
        file("a 0.5 1.5\n", name)
    with pytest.raises(FastsimError, match=message):
        read(tmp_path)
    with pytest.raises(FastsimError, match="matches no file"):
        read(tmp_path / "*.csv")


def test_other_files_are_left_out_but_a_damaged_shard_is_not(tmp_path, file):
    paths = shards(tmp_path)
    file("Made with our model.\nAsk before sharing.\n", "notes.txt")
    assert "no tables, left out: notes.txt" in read(tmp_path).notes
    for content in ("<!doctype html>\n<p>Sorry</p>", "Access denied"):
        paths[4].write_text(content)
        with pytest.raises(FastsimError, match="part-4"):
            read(tmp_path)


def test_no_shard_can_be_the_target(tmp_path):
    paths = shards(tmp_path)
    before = paths[10].read_bytes()
    for source in (tmp_path, paths, tmp_path / "*.csv", [tmp_path / "*.csv"], [FRAME, tmp_path]):
        with pytest.raises(FastsimError, match="cannot also be the target"):
            fastsim.convert(source, paths[10], overwrite=True, limit=1)
    assert paths[10].read_bytes() == before
    store = fastsim.convert(FRAME, tmp_path / "t.h5")
    with pytest.raises(FastsimError, match="cannot also be the target"):
        fastsim.convert([paths[0], store], store.path, overwrite=True, limit=1)


def test_the_command(tmp_path):
    names = sorted(map(str, shards(tmp_path)))
    forgotten = CliRunner().invoke(main, ["convert", *names, "--overwrite"])
    assert forgotten.exit_code and "may be the last shard" in forgotten.output
    done = CliRunner().invoke(main, ["convert", *names, str(tmp_path / "t.h5")])
    assert "part-10.csv (11 shards)" in done.output
    assert list(fastsim.open(tmp_path / "t.h5").words) == NAMES


@pytest.mark.parametrize("word", ["embedded", "vector", "count"])
def test_a_shard_of_one_row_is_not_taken_for_a_header(file, word):
    paths = [
        file("cat 0.5 1.5\ndog 2.5 3.5\n", "part-0.txt"),
        file(f"{word} 4.5 5\n", "part-1.txt"),
    ]
    assert read(paths).words == [b"cat", b"dog", word.encode()]


@pytest.mark.parametrize("kind", ["npy", "parquet"])
def test_a_binary_shard_of_no_bytes_is_refused(tmp_path, kind):
    shards(tmp_path, kind)[5].write_bytes(b"")
    with pytest.raises(FastsimError, match=f"part-5.{kind}"):
        read(tmp_path)


def test_row_numbers_run_on_from_the_highest_key(tmp_path):
    store = fastsim.convert(VECTORS[:3], tmp_path / "ids.h5", words=[5, 3, 0])
    assert read([store, VECTORS[:2]]).words == [b"5", b"3", b"0", b"6", b"7"]


@pytest.mark.parametrize("columns", ["a:d", "2:5"])
def test_a_range_of_columns_keeps_the_order_of_the_first_shard(columns):
    frame = pd.DataFrame(VECTORS, columns=list("abcd")).assign(word=NAMES)
    parts = [frame[:9][["word", *"abcd"]], frame[9:][["word", *"acbd"]]]
    assert_holds(read(parts, key="word", columns=[columns]), WORDS, VECTORS)
