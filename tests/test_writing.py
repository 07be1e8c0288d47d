"""Every public call and command that writes a file keeps the same promises.

A new one needs a row in CALLS or COMMANDS: the last tests fail until it has one.
"""

import ast
import errno
import inspect
import itertools
import os
import re
import shutil
import stat
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from unittest.mock import Mock

import click
import numpy as np
import pytest
from click.testing import CliRunner

import fastsim
from fastsim import KeyedVectors
from fastsim.cli.main import main
from tests import interface
from tests.tiny_model import write_model

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links, modes or flock")

ROOT = Path(__file__).parent.parent
WORDS = [f"w{row}" for row in range(12)]
VECTORS = np.random.default_rng(0).standard_normal((12, 4))
OLD = b"the old result"
PLOTTED = dict.fromkeys(["map", "tree", "matrix"], "words.txt") | {"scatter": "rated.csv"}


class Writer(NamedTuple):
    outputs: str
    inputs: str
    call: Callable[[bool], object]  # takes `overwrite`
    asks: bool = True  # before it replaces a file


def study():
    return fastsim.evaluate("a.h5", [Path("rated.csv")], draws=0)


def name_of(line):
    return re.match(r"(plot )?\S+", line)[0]


def command(line):
    def call(overwrite):
        done = CliRunner().invoke(main, line.split() + ["--overwrite"] * overwrite)
        if done.exit_code == 2:
            raise fastsim.FastsimError(done.stderr)
        if "Aborted!" in done.stderr:
            raise KeyboardInterrupt
        assert done.exit_code == 0, done.exception

    return call


CALLS = {
    "convert": Writer(
        "out.h5",
        "v.npy v.vocab words.txt",
        lambda o: fastsim.convert("v.npy", "out.h5", keep=Path("words.txt"), overwrite=o),
    ),
    "lsa": Writer(
        "out.h5", "corpus.txt", lambda o: fastsim.lsa("corpus.txt", "out.h5", 2, overwrite=o)
    ),
    "encode": Writer(
        "out.h5",
        "words.txt tokenizer.json model.onnx",
        lambda o: fastsim.encode(".", "words.txt", "out.h5", overwrite=o),
    ),
    "transform": Writer(
        "out.h5",
        "a.h5 turn.npy",
        lambda o: fastsim.transform("a.h5", "out.h5", matrix="turn.npy", overwrite=o),
    ),
    "align": Writer(
        "out.h5",
        "a.h5 b.h5 pairs.txt",
        lambda o: fastsim.align("a.h5", "b.h5", "out.h5", Path("pairs.txt"), overwrite=o),
    ),
    "join": Writer(
        "out.h5", "a.h5 b.h5", lambda o: fastsim.join(["a.h5", "b.h5"], "out.h5", overwrite=o)
    ),
    "export": Writer(
        "out.npy out.vocab", "a.h5", lambda o: fastsim.export("a.h5", "out.npy", overwrite=o)
    ),
    "knn_graph": Writer(
        "out.h5", "a.h5", lambda o: fastsim.knn_graph("a.h5", "out.h5", 2, overwrite=o)
    ),
    "Graph.export": Writer(
        "out.hdf5",
        "truth.h5 a.h5 v.npy v.vocab",
        lambda o: fastsim.open_graph("truth.h5").export("out.hdf5", overwrite=o),
    ),
    "pairs": Writer(
        "out.parquet",
        "a.h5 b.h5",
        lambda o: fastsim.pairs("a.h5", 0.5, "b.h5", "out.parquet", overwrite=o),
    ),
    "duplicates": Writer(
        "out.csv", "a.h5", lambda o: fastsim.duplicates("a.h5", 0.5, output="out.csv", overwrite=o)
    ),
    "drop": Writer("out.h5", "a.h5", lambda o: fastsim.drop("a.h5", "out.h5", [1], overwrite=o)),
    "score": Writer(
        "out.csv",
        "a.h5 rated.csv",
        lambda o: fastsim.score("a.h5", "rated.csv", output="out.csv", overwrite=o),
    ),
    "measure": Writer(
        "out.csv",
        "a.h5 rated.csv",
        lambda o: fastsim.measure(
            "a.h5", "rated.csv", "dsi", columns="word*", output="out.csv", overwrite=o
        ),
    ),
    "Report.save": Writer(
        "out.csv", "a.h5 rated.csv", lambda o: study().save("out.csv", overwrite=o)
    ),
    "Report.save_figures": Writer(
        "scores.svg", "a.h5 rated.csv", lambda o: study().save_figures(".", "svg", overwrite=o)
    ),
    "experiments.Stimuli.save": Writer(
        "out.xlsx",
        "a.h5 words.txt",
        lambda o: fastsim.stimuli("a.h5", "w0", {"any": (-1, 1)}, lexicon="words.txt").save(
            "out.xlsx", overwrite=o
        ),
    ),
    "experiments.Mantel.plot": Writer(
        "out.svg",
        "a.h5 rated.csv",
        lambda o: fastsim.mantel("a.h5", "rated.csv", permutations=9).plot("out.svg", overwrite=o),
    ),
    **{
        f"plot.{kind}": Writer(
            "out.svg",
            f"a.h5 {given}",
            lambda o, kind=kind, given=given: getattr(fastsim.plot, kind)(
                "a.h5", Path(given), output="out.svg", overwrite=o
            ),
        )
        for kind, given in PLOTTED.items()
    },
    "KeyedVectors.save": Writer(
        "out.h5", "a.h5", lambda o: KeyedVectors("a.h5").save("out.h5"), asks=False
    ),
    "KeyedVectors.save_word2vec_format": Writer(
        "out.txt out.vocab",
        "a.h5",
        lambda o: (
            KeyedVectors("a.h5").vectors_for_all(WORDS).save_word2vec_format("out.txt", "out.vocab")
        ),
        asks=False,
    ),
}
# Each line, with its outputs and those of its inputs that it does not name.
COMMANDS = [
    ("convert v.npy out.h5 --keep words.txt", "out.h5", "v.vocab"),
    ("get glove-twitter-25 -o out.h5", "out.h5", ""),
    ("encode model.onnx words.txt out.h5", "out.h5", "tokenizer.json"),
    ("lsa corpus.txt out.h5 --dim 2", "out.h5", ""),
    ("transform a.h5 out.h5 --centre --among words.txt --matrix turn.npy", "out.h5", ""),
    ("align a.h5 b.h5 out.h5 --words words.txt", "out.h5", ""),
    ("join a.h5 b.h5 out.h5", "out.h5", ""),
    ("export a.h5 out.txt", "out.txt", ""),
    ("graph a.h5 out.h5 -k 2 --among words.txt", "out.h5", ""),
    ("graph a.h5 out.hdf5 --queries b.h5", "out.hdf5", ""),
    ("export-graph truth.h5 out.ivecs", "out.ivecs", "a.h5 v.npy"),
    ("pairs a.h5 -t 0 --other b.h5 -o out.csv", "out.csv", ""),
    ("duplicates a.h5 -t 0 -o out.tsv", "out.tsv", ""),
    ("drop a.h5 out.h5 rows.csv", "out.h5", ""),
    ("score a.h5 rated.csv --rank --among words.txt -o out.tsv", "out.tsv", ""),
    ("measure a.h5 rated.csv dat --columns word* --valid words.txt -o out.csv", "out.csv", ""),
    ("stimuli a.h5 w0 --exclude-from words.txt --band any=-1,1 -o out.tsv", "out.tsv", ""),
    ("stimuli a.h5 --from words.txt --band any=-1,1 -o out.csv", "out.csv", ""),
    ("mantel a.h5 rated.csv --words words.txt --permutations 9 --plot out.svg", "out.svg", ""),
    (
        "evaluate a.h5 -t rated.csv --draws 0 -o out.md --table out.tex --items out.json "
        "--words out.csv",
        "out.md out.tex out.json out.csv",
        "",
    ),
    ("evaluate a.h5 -t rated.csv --draws 0 --figures . --figure-format svg", "scores.svg", ""),
    ("plot map a.h5 --from words.txt --groups groups.csv -o out.svg", "out.svg", ""),
    ("plot tree a.h5 --groups groups.csv -o out.pdf", "out.pdf", ""),
    ("plot matrix a.h5 --from words.txt -o out.png", "out.png", ""),
    ("plot scatter a.h5 rated.csv -o out.svg", "out.svg", ""),
    ("compare a.h5 b.h5 -t rated.csv --draws 0 --report out.csv", "out.csv", ""),
]
WRITERS = CALLS | {
    f"fastsim {name_of(line)} to {outputs.split()[0]}": Writer(
        outputs,
        " ".join([*re.findall(r"(?<= )(?!out\.)\w+\.\w+", line), unnamed]),
        command(line),
    )
    for line, outputs, unnamed in COMMANDS
}
every_writer = pytest.mark.parametrize("writer", WRITERS.values(), ids=WRITERS)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    fastsim.convert(VECTORS, folder / "a.h5", words=WORDS).close()
    fastsim.convert(VECTORS[::-1] ** 3, folder / "b.h5", words=WORDS[::-1]).close()
    fastsim.export(folder / "a.h5", folder / "v.npy")
    fastsim.knn_graph(folder / "a.h5", folder / "truth.h5", 2, queries=folder / "v.npy")
    (folder / "rows.csv").write_text("row\n1\n")
    np.save(folder / "turn.npy", np.eye(4))
    pairs = list(itertools.combinations(WORDS[:6], 2))
    rated = "".join(f"{a},{b},{number % 7}\n" for number, (a, b) in enumerate(pairs))
    (folder / "rated.csv").write_text("word1,word2,score\n" + rated)
    (folder / "pairs.txt").write_text("".join(f"{word} {word}\n" for word in WORDS))
    (folder / "words.txt").write_text("\n".join(WORDS[:6]))
    (folder / "groups.csv").write_text("".join(f"{w},{'xy'[len(w) % 2]}\n" for w in WORDS))
    (folder / "corpus.txt").write_text("a b c\nb c d\na d e\n")
    (write_model(folder) / "onnx" / "model.onnx").rename(folder / "model.onnx")
    return folder


@pytest.fixture(autouse=True)
def folder(originals, tmp_path, monkeypatch):
    """Work in a folder of inputs. Drawing is slow, and is tested elsewhere."""
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "work"))
    monkeypatch.setenv("FASTSIM_CACHE", str(tmp_path / "cache"))
    (tmp_path / "cache/vectors").mkdir(parents=True)
    shutil.copy("a.h5", tmp_path / "cache/vectors/glove-twitter-25.h5")
    monkeypatch.setattr("fastsim.evaluation.report.saving.image", lambda *plot: b"a figure")
    monkeypatch.setattr("fastsim.experiments.agreement.figure_bytes", lambda *_: b"a figure")
    monkeypatch.setattr("fastsim.experiments.agreement.drawn", lambda plot: None)
    monkeypatch.setattr("fastsim.plot.canvas.figure_bytes", lambda *_: b"a figure")
    monkeypatch.setattr("fastsim.plot.canvas._painted", lambda *_: Mock(get_title=str))
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    with warnings.catch_warnings(action="ignore", category=fastsim.FastsimWarning):
        yield tmp_path / "work"


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def old_result(writer):
    outputs = list(map(Path, writer.outputs.split()))
    for output in outputs:
        output.write_bytes(OLD)
    return outputs


def assert_refused(call, message):
    before = files()
    with pytest.raises(fastsim.FastsimError, match=message):
        call()
    assert files() == before


@every_writer
def test_a_file_is_replaced_only_on_request(writer):
    outputs = list(map(Path, writer.outputs.split()))
    for output in outputs if writer.asks else ():
        output.write_bytes(OLD)
        assert_refused(lambda: writer.call(False), f"{output} exists.*--overwrite")
        output.unlink()
    expected = {*files(), *writer.outputs.split()}
    writer.call(False)
    assert set(files()) == expected


@posix_only
@every_writer
def test_the_mode_is_kept_and_a_read_only_file_refused(writer):
    outputs = old_result(writer)
    for output in outputs:
        output.chmod(0o444)
        assert_refused(lambda: writer.call(True), f"{output}: it is read-only")
        output.chmod(0o640)
    writer.call(True)
    assert OLD not in files().values()
    assert {stat.S_IMODE(output.stat().st_mode) for output in outputs} == {0o640}


@posix_only
@every_writer
def test_an_input_is_never_replaced(writer):
    for name, output in itertools.product(writer.inputs.split(), writer.outputs.split()):
        os.link(name, "hard")
        os.symlink("hard", output)
        assert_refused(lambda: writer.call(True), f"{output} is the (input|store)")
        os.unlink(output)
        os.unlink("hard")


@every_writer
def test_a_full_disk_leaves_the_old_result(writer, monkeypatch):
    last = old_result(writer)[-1]

    def sync(descriptor):
        if next(synced) >= len(writer.outputs.split()) - 1:
            raise OSError(errno.ENOSPC, "No space left on device")

    synced = itertools.count()
    monkeypatch.setattr(os, "fsync", sync)
    assert_refused(lambda: writer.call(True), "cannot write .*: No space left")
    assert last.read_bytes() == OLD


@every_writer
def test_ctrl_c_or_a_kill_at_any_rename_never_mixes_old_and_new(writer, monkeypatch):
    names = writer.outputs.split()
    rename = os.replace

    def ages():
        return [{OLD: "old", None: None}.get(files().get(name), "new") for name in names]

    def step():
        left_by_a_kill = ages()
        assert not {"old", "new"} <= set(left_by_a_kill)
        assert all(left_by_a_kill) or (len(names) > 1 and not left_by_a_kill[0])
        if next(steps) == fatal:
            raise KeyboardInterrupt

    def watched(source, target):
        rename(source, target)
        step()

    monkeypatch.setattr(os, "replace", watched)
    for fatal in itertools.count():  # noqa: B007
        steps = itertools.count()
        old_result(writer)
        try:
            writer.call(True)
            break
        except KeyboardInterrupt:
            assert set(ages()) in ({"old"}, {"new"})
        finally:
            assert not [name for name in files() if ".fastsim" in name]
    assert fatal >= len(names) and set(ages()) == {"new"}


def test_what_a_kill_set_aside_stays_until_the_next_write_succeeds(folder, monkeypatch):
    def copy_as_if_killed(source, target):
        rename(source, target)
        if str(target).endswith("v.vocab"):
            shutil.copytree(folder, folder.with_name("killed"))

    old = files()["v.npy"]
    rename = os.replace
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", copy_as_if_killed)
        fastsim.export("b.h5", "v.npy", overwrite=True)
    monkeypatch.chdir(folder.with_name("killed"))
    (aside,) = Path().glob("v.npy.fastsim-*.old")
    with pytest.raises(fastsim.FastsimError, match="v.npy does not exist"):
        fastsim.convert("v.npy", "mixed.h5")
    assert aside.read_bytes() == old
    fastsim.export("b.h5", "v.npy", overwrite=True)
    assert set(os.listdir()) == set(os.listdir(folder))


@pytest.mark.parametrize(
    "write",
    [
        lambda store, path: fastsim.export(store, path, format="word2vec-text", overwrite=True),
        lambda store, path: fastsim.convert(store, path, overwrite=True),
        lambda store, path: fastsim.convert(store.blocks(), path, overwrite=True),
        lambda store, path: fastsim.convert(store.vectors, path, words=WORDS, overwrite=True),
        lambda store, path: fastsim.convert(KeyedVectors(store), path, overwrite=True),
        lambda store, path: fastsim.transform(store, path, unit=True, overwrite=True),
        lambda store, path: fastsim.knn_graph(store, path, overwrite=True),
        lambda store, path: KeyedVectors(store).save_word2vec_format(path),
        lambda store, path: KeyedVectors(store).save(path),
    ],
)
def test_an_open_store_is_known_after_a_chdir_or_a_rename(write, folder, monkeypatch):
    with fastsim.open("a.h5") as store:
        before = (folder / "a.h5").read_bytes()
        monkeypatch.chdir(folder.parent)
        for path in (folder / "a.h5", folder / "moved.h5"):
            (folder / "a.h5").rename(path)
            with pytest.raises(fastsim.FastsimError, match="the store itself"):
                write(store, path)
            assert path.read_bytes() == before
        Path("a.h5").write_bytes(OLD)  # another file, of the name that the store was opened by
        write(store, "a.h5")


def test_a_report_knows_its_inputs_wherever_they_go(folder, monkeypatch):
    task = fastsim.datasets.read_task("rated.csv")
    report = fastsim.evaluate("a.h5", task.subset(np.arange(15) > 0), draws=0)
    assert_refused(lambda: report.save("rated.csv"), "is the input")
    Path("rated.csv").rename("moved.csv")
    Path("rated.csv").write_text("as an editor saves it")
    monkeypatch.chdir(folder.parent)
    for name in ("rated.csv", "moved.csv"):
        with pytest.raises(fastsim.FastsimError, match="is the input"):
            report.save(folder / name, overwrite=True)
    assert report.save("rated.csv").read_text().startswith("store,")


def test_a_task_is_an_input_of_mantel():
    result = fastsim.mantel("a.h5", fastsim.datasets.read_task("rated.csv"), permutations=9)
    Path("rated.csv").rename("rated.svg")
    assert_refused(lambda: result.plot("rated.svg", overwrite=True), "is the input")


def test_an_open_or_mapped_file_is_an_input():
    with open("v.npy", "rb") as file:
        for source in (file, np.load("v.npy", mmap_mode="r")):
            with pytest.raises(fastsim.FastsimError, match="is the input"):
                fastsim.convert(source, "v.npy", words=WORDS, overwrite=True)


def test_a_graphs_work_in_progress_does_not_replace_the_store():
    Path("a.h5").rename("g.h5.partial")
    assert_refused(lambda: fastsim.knn_graph("g.h5.partial", "g.h5", overwrite=True), "the store")


def test_keyed_vectors_rewrite_their_source_only_whole():
    fastsim.export("a.h5", "v.txt")
    whole = KeyedVectors.load_word2vec_format("v.txt")
    for part in (KeyedVectors.load_word2vec_format("v.txt", limit=3), whole.vectors_for_all("w1")):
        assert_refused(lambda: part.save_word2vec_format("v.txt"), "is the input")  # noqa: B023
    whole.save_word2vec_format("v.txt", binary=True)
    assert len(KeyedVectors.load_word2vec_format("v.txt", binary=True)) == len(WORDS)


@pytest.mark.parametrize(
    "call",
    [
        lambda: fastsim.export("a.h5", "out.vocab", format="npy", overwrite=True),
        lambda: KeyedVectors("a.h5").vectors_for_all(WORDS).save_word2vec_format("x", "./x"),
        lambda: command("evaluate a.h5 -t rated.csv --items x.csv --words ../work/x.csv")(True),
        lambda: command("evaluate a.h5 -t rated.csv -o scores.pdf --figures .")(True),
    ],
)
def test_two_outputs_may_not_be_one_file(call):
    assert_refused(call, "two outputs are the same file")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate a.h5 -t rated.csv --words mine.csv", "mine.csv exists"),
        ("evaluate a.h5 -t rated.csv --items rated.csv --overwrite", "is the input"),
        ("evaluate a.h5 -t rated.csv -o none/r.html", "no folder"),
        ("evaluate a.h5 -t rated.csv --figures .", "scores.pdf exists"),
        ("evaluate a.h5 -t rated.csv --figures mine.csv/figures", "cannot make the folder"),
        ("mantel a.h5 rated.csv --plot scores.pdf", "scores.pdf exists"),
        ("mantel a.h5 rated.csv --plot none/m.pdf", "no folder"),
        ("mantel a.h5 rated.csv --plot m.jpg", "must end in"),
    ],
)
def test_a_job_that_writes_last_checks_its_outputs_first(line, message, monkeypatch):
    def begin(*arguments, **options):
        raise AssertionError("the work began")

    monkeypatch.setattr("fastsim.evaluation.study.evaluate", begin)
    monkeypatch.setattr(fastsim, "mantel", begin)
    Path("mine.csv").write_bytes(OLD)
    Path("scores.pdf").write_bytes(OLD)
    assert_refused(lambda: command(line)(False), message)


@posix_only
def test_a_private_file_stays_private_while_it_is_replaced():
    def blocks():
        yield WORDS, VECTORS
        modes.extend(stat.S_IMODE(path.stat().st_mode) for path in Path().glob(".fastsim-*.tmp"))

    modes = []
    Path("a.h5").chmod(0o600)
    fastsim.convert(blocks(), "a.h5", overwrite=True)
    assert modes == [0o600]


@posix_only
def test_a_lock_left_by_another_machine_on_a_drive_without_locks(monkeypatch):
    def no_locks(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    def blocks():
        yield WORDS, VECTORS
        locks.extend(Path().glob(".fastsim-*.lock"))

    locks = []
    fastsim.convert(blocks(), "out.h5")
    (lock,) = locks
    lock.write_text("4242\nanother-machine\n")
    monkeypatch.setattr("fcntl.flock", no_locks)
    assert len(fastsim.convert("b.h5", "out.h5", overwrite=True)) == len(WORDS)
    assert not lock.exists()


def test_the_errors_that_the_manual_names_are_exported():
    with pytest.raises(fastsim.BudgetError):
        fastsim.export("a.h5", "out.txt", memory="1kB")
    with pytest.raises(fastsim.InputError):
        fastsim.export("a.h5", "out.jpg")


def public_functions():
    for name, thing in interface.exported():
        if inspect.isclass(thing):
            members = interface.members(thing).items()
            yield from ((f"{name}.{member}", f) for member, f in members if inspect.isfunction(f))
        elif inspect.isfunction(thing):
            yield name, thing


def test_every_call_and_command_that_writes_is_in_the_table():
    calls = {
        name.removeprefix("fastsim.")
        for name, function in public_functions()
        if {"overwrite", "target", "output"} & set(inspect.signature(function).parameters)
        or re.match("save|write|export|dump", function.__name__)
    }
    assert calls - {"predictability"} == set(CALLS)  # whose target is a store to predict

    def leaves(group):
        for name in group.list_commands(None):
            found = group.get_command(None, name)
            yield from leaves(found) if isinstance(found, click.Group) else [(name, found)]

    commands = {
        name
        for name, found in leaves(main)
        if {"overwrite", "target", "output"} & {each.name for each in found.params}
    }
    assert commands == {name_of(line).split()[-1] for line, _, _ in COMMANDS}


# The files of the source that write, and so the only ones that a writer can be left out of.
USE_THE_WRITER = {
    *("plot/canvas.py", "models/model.py"),
    *("loading.py", "cli/get.py"),
    *("convert.py", "lsa.py", "renew.py", "export.py", "derive/writing.py", "search/knn_graph.py"),
    *("search/graph_file.py", "experiments/saving.py", "experiments/agreement.py"),
    *("evaluation/report/saving.py", "keyed_vectors/files.py", "keyed_vectors/cache.py"),
    *("table_files.py", "write/atomic.py"),
}
WRITE_ELSEWHERE = {
    "experiments/workbook.py": "the temporary file of experiments/saving.py",
    "experiments/new_workbook.py": "the same",
    "search/graph_export.py": "the temporary file of search/graph_file.py",
    "text/workbook.py": "memory",
    "cache.py": "fastsim's own cache folder",
    "write/hdf5_output.py": "the temporary file of a store or graph",
    "figures.py": "memory",
    "datasets/transfer.py": "the cache, or the data sets' folder: only the published file",
    "kernels/cache.py": "the cache of compiled code",
}
WRITES = re.compile(
    r"\b(atomic_targets?|write_text|write_bytes|savefig|savez?|savetxt|tofile|copyfile|ParquetWriter"
    r"|write_table|to_(csv|excel|parquet))\(|\b(open|File|ZipFile)\(.*'[wax]b?\+?'|O_CREAT"
)


def test_no_other_part_of_the_source_writes_a_file():
    writing = set()
    for package in (ROOT / "fastsim", ROOT / "store/fastsim_store"):
        for path in package.rglob("*.py"):
            text = path.read_text("utf-8")
            if not WRITES.search(text.replace('"', "'")):
                continue
            calls = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call))
            if any(map(writes, calls)):
                writing.add(path.relative_to(package).as_posix())
    assert writing == USE_THE_WRITER | set(WRITE_ELSEWHERE)


def writes(call):
    """Tell a call that writes from one that only holds such words in a message."""
    code = re.sub(r"""'[^']{4,}'|"[^"]{4,}\"""", "''", ast.unparse(call))
    return WRITES.search(code) and not re.match(r"(report|saving)\.save\(", code)
