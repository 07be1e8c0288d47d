"""Vectors by name, from a server of the tests' own on the loopback interface."""

import gzip
import hashlib
import http.server
import io
import json
import pickle
import re
import shutil
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
from click.testing import CliRunner
from huggingface_hub import constants

import fastsim
from fastsim import FastsimError
from fastsim.cli.main import main
from fastsim.datasets import transfer
from fastsim_store import names
from tests.store.sources.reading import as_safetensors

TABLE = np.random.default_rng(0).integers(-99, 99, (40, 6)) / 8
WORDS = [f"w{row}" for row in range(40)]
LINES = "".join(f"{w} {' '.join(map(str, row))}\n" for w, row in zip(WORDS, TABLE, strict=True))
PACKED = gzip.compress(f"40 6\n{LINES}".encode())
GENSIM = "glove-twitter-25"
CRAWL = "cc.de.300"
GLOVE = "glove.6B.50d"
MODEL = "hf://me/m"


def zipped(**members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(f"glove.6B.{name[1:]}d.txt", text)
    return file.getvalue()


FILES = {
    f"{GENSIM}.gz": PACKED,
    f"{CRAWL}.vec.gz": PACKED,
    "glove.6B.zip": zipped(d50=LINES, d100="a 1 2\nb 3 4\n"),
    "model.safetensors": as_safetensors(table=TABLE.astype("f4")),
    "vocab.json": json.dumps({word: row for row, word in enumerate(WORDS)}).encode(),
}


class Handler(http.server.BaseHTTPRequestHandler):
    """Answers as the hub does, which also serves for a plain file."""

    def do_HEAD(self, start=0):
        name = self.path.rpartition("/")[2]
        whole = self.server.files.get(name, b"")
        beyond = whole and start >= len(whole)
        self.send_response(404 if not whole else 416 if beyond else 206 if start else 200)
        if start:
            span = "*" if beyond else f"{start}-{len(whole) - 1}"
            self.send_header("Content-Range", f"bytes {span}/{len(whole)}")
        if not whole:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("X-Repo-Commit", "1" * 40)
        self.send_header("ETag", hashlib.sha256(FILES.get(name, b"")).hexdigest())
        self.send_header("Content-Length", str(len(whole[start:])))
        self.end_headers()
        return whole[start:]

    def do_GET(self):
        start = int(re.sub(r"\D", "", self.headers.get("Range", "0")))
        self.server.starts.append(start)
        content = self.do_HEAD(start * self.server.resumes)
        self.wfile.write(content[: self.server.cuts.pop(0) if self.server.cuts else None])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Stands for every host. `cuts` are how many bytes its next answers break off after."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        vars(served).update(files=dict(FILES), starts=[], cuts=[], resumes=True)
        home = f"http://127.0.0.1:{served.server_port}"
        for name, table in names.published().items():
            address = re.sub("^https://[^/]*", home, table.address)
            digest = table.md5 and hashlib.md5(PACKED).hexdigest()
            small = {"words": table.words and 40, "bytes": table.bytes and len(PACKED)}
            monkeypatch.setitem(
                names.published(), name, table._replace(address=address, md5=digest, **small)
            )
        template = home + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", home)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda *_, **__: served.files)
        monkeypatch.setattr(transfer, "time", SimpleNamespace(sleep=lambda seconds: None))
        monkeypatch.setenv("FASTSIM_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("GENSIM_DATA_DIR", str(tmp_path / "gensim"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        threading.Thread(target=served.serve_forever, args=[0.01]).start()
        yield served
        served.shutdown()


def command(*arguments):
    return CliRunner().invoke(main, arguments)


def in_cache():
    return [(row["kind"], row["name"]) for row in json.loads(command("cache", "--json").stdout)]


def is_the_table(store):
    return store.words[:] == WORDS and np.array_equal(store.vectors[:], TABLE)


def interrupt(server, name, after=100):
    server.cuts = [after] + [0] * 9
    with pytest.raises(FastsimError, match="kept dropping"):
        fastsim.load(name)
    server.starts.clear()
    server.cuts.clear()


@pytest.mark.parametrize("name", [GENSIM, CRAWL, GLOVE, MODEL])
def test_it_is_got_once_and_then_serves_offline_as_a_store(server, name):
    for attempt in (fastsim.open, lambda name: fastsim.neighbours(Path(name), "w1")):
        with pytest.raises(FileNotFoundError, match=f"fastsim get {name} "):
            attempt(name)
    assert not server.starts
    assert is_the_table(store := fastsim.load(name))
    assert "cache" not in store.report.source
    server.files.clear()
    server.starts.clear()
    shutil.rmtree("hub", ignore_errors=True)
    for again in (fastsim.load(name), fastsim.open(name), pickle.loads(pickle.dumps(store))):
        assert is_the_table(again)
    assert command("similarity", name, "w1", "w2").exit_code == 0
    assert not server.starts


def test_a_file_of_that_name_comes_first(server):
    fastsim.load(GENSIM)
    assert len(fastsim.convert(GENSIM, "part.h5", limit=3)) == 3
    shutil.copy("part.h5", GENSIM)
    assert len(fastsim.open(GENSIM)) == 3


def test_names_with_dots_stay_whole_in_results(server):
    both = [CRAWL, GLOVE]
    for name in both:
        fastsim.load(name)
    pairs = [f"w{a},w{b},{(a * b) % 7}" for a in range(6) for b in range(a)]
    Path("rated.csv").write_text("\n".join(["word1,word2,score", *pairs]))
    header = command("score", *both, "rated.csv").stdout.splitlines()[0]
    scores = fastsim.evaluate(both, [Path("rated.csv")], draws=0).scores
    assert all(name in header for name in both) and set(scores["store"]) == set(both)
    assert fastsim.mantel(*both, words=WORDS[:6], permutations=9).statistic == pytest.approx(1)


def stores_first(group, path=()):
    for name in group.list_commands(None):
        found = group.get_command(None, name)
        if hasattr(found, "list_commands"):
            yield from stores_first(found, (*path, name))
        elif any(each.name == "verify" for each in found.params) or name in ("convert", "export"):
            yield " ".join((*path, name))


@pytest.mark.parametrize("name", sorted({*stores_first(main), "verify", "evaluate"}))
def test_every_command_says_how_to_get_a_name(server, name):
    leaf = main
    for part in name.split():
        leaf = leaf.get_command(None, part)
    given = []
    for each in leaf.params:
        flag = each.opts[:1] * (each.param_type_name == "option")
        value = {"integer": "1", "float": "1"}.get(each.type.name, GENSIM)
        value = getattr(each.type, "choices", [value])[0]
        if each.name in ("target", "output"):
            value = "out.txt" if name == "export" else "out.h5"
        if "--band" in flag:
            value = "any=0,1"
        if each.required or not flag:
            given += [*flag, *[value] * max(each.nargs, 1)]
    given += [CRAWL] * (name == "join")
    if name == "compare":
        given = [GENSIM, CRAWL]
    result = command(*name.split(), *given)
    assert f"fastsim get {GENSIM}" in result.stderr and result.exit_code == 2
    assert not server.starts


@pytest.mark.parametrize("name", [GENSIM, CRAWL, GLOVE])
def test_a_download_goes_on_where_it_stopped(server, name):
    interrupt(server, name)
    assert [kind for kind, _ in in_cache()] == ["downloads"]
    server.cuts = [30] * 7  # more breaks than there are tries, but each gains something
    assert is_the_table(fastsim.load(name))
    assert server.starts == list(range(100, 311, 30))


def test_a_server_that_cannot_resume(server):
    interrupt(server, CRAWL)
    server.resumes = False
    assert is_the_table(fastsim.load(CRAWL))


@pytest.mark.parametrize(
    ("kept", "starts"), [(PACKED, []), (PACKED + b"more", [0]), (b"wrong" * 9, [0])], ids=range(3)
)
def test_what_an_earlier_try_left(server, kept, starts):
    interrupt(server, GENSIM)
    Path(f"cache/downloads/{GENSIM}.gz.part").write_bytes(kept)
    assert is_the_table(fastsim.load(GENSIM))
    assert server.starts == [len(kept), *starts]
    assert in_cache() == [("vectors", f"{GENSIM}.h5")]


@pytest.mark.parametrize(
    ("name", "message"),
    [(GENSIM, "MD5 differs"), (GLOVE, "SHA-256 differs"), (CRAWL, "was removed.*(damaged|CRC)")],
)
def test_a_bad_download_is_not_kept(server, name, message):
    server.files = {file: data[:-6] + b"\xff" + data[-5:] for file, data in FILES.items()}
    with pytest.raises(FastsimError, match=message):
        fastsim.load(name)
    assert not in_cache()
    server.files = FILES
    assert is_the_table(fastsim.load(name))


@pytest.mark.parametrize("name", [GENSIM, CRAWL, GLOVE, MODEL])
def test_too_little_disk_is_refused_before_anything_is_written(server, monkeypatch, name):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=900))
    with pytest.raises(FastsimError, match="(?i)not enough (free )?disk space"):
        fastsim.load(name)
    assert server.starts == [0] * (name == CRAWL)  # whose size only its server knows
    assert not in_cache()


def test_too_small_a_budget_is_refused_first_and_the_least_works(server):
    with pytest.raises(fastsim.BudgetError) as refusal:
        fastsim.load(CRAWL, memory="1MB")
    assert not server.starts
    assert is_the_table(fastsim.load(CRAWL, memory=refusal.value.least))


def test_offline_says_what_to_do(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(FastsimError, match=f"no connection.*fastsim get {CRAWL} -o"):
        fastsim.load(CRAWL)
    assert not in_cache()


def test_the_copy_of_gensim_is_used_if_it_is_sound_and_is_left_alone(server):
    copy = Path("gensim", GENSIM, f"{GENSIM}.gz")
    copy.parent.mkdir(parents=True)
    copy.write_bytes(PACKED)
    with fastsim.load(GENSIM) as store:
        assert is_the_table(store) and not server.starts
    assert command("cache", GENSIM, "--clear").exit_code == 0
    assert not in_cache() and copy.read_bytes() == PACKED
    copy.write_bytes(PACKED[:-9])
    with pytest.warns(fastsim.FastsimWarning, match="not the published file"):
        assert is_the_table(fastsim.load(GENSIM))
    assert server.starts == [0] and copy.read_bytes() == PACKED[:-9]


@pytest.mark.parametrize("by_the_hub", [False, True])
def test_one_archive_serves_all_its_tables(server, by_the_hub):
    if by_the_hub:
        huggingface_hub.hf_hub_download("stanfordnlp/glove", "glove.6B.zip")
    assert is_the_table(fastsim.load(GLOVE))
    assert fastsim.load("glove.6B.100d")["b"].tolist() == [3, 4]
    assert server.starts == [0]
    assert (("downloads", "glove.6B.zip") in in_cache()) != by_the_hub


def test_an_address_that_needs_options_points_to_convert(server):
    with pytest.raises(FastsimError, match="--member.*fastsim convert"):
        fastsim.load("hf://stanfordnlp/glove/glove.6B.zip")


def test_jobs_that_start_together_share_one_download(server):
    with ThreadPoolExecutor(3) as pool:
        assert all(map(is_the_table, pool.map(fastsim.load, [CRAWL] * 3)))
    assert server.starts == [0]


def test_a_store_whose_note_was_lost_is_listed_again(server):
    fastsim.load(GENSIM).close()
    Path(f"{names.store_path(GENSIM)}.origin").unlink()
    fastsim.load(GENSIM).close()
    assert in_cache() == [("vectors", f"{GENSIM}.h5")]


def test_a_damaged_store_is_made_again(server):
    with fastsim.load(CRAWL) as store, store.path.open("r+b") as file:
        file.seek(store.raw.vectors.offsets([3])[0])
        file.write(b"oops")
    with pytest.warns(fastsim.FastsimWarning, match="made again"):
        assert is_the_table(fastsim.load(CRAWL))


def test_the_command_puts_the_store_where_it_is_wanted(server):
    result = command("get", GENSIM, "--progress")
    assert str(names.store_path(GENSIM)) in result.stdout and f"{GENSIM}.gz" in result.stderr
    for _ in range(2):
        assert "fastsim neighbours v.h5" in command("get", GENSIM, "-o", "v.h5").stdout
    assert "--overwrite" in command("get", CRAWL, "-o", "v.h5").stderr
    assert server.starts == [0]
    assert command("get", CRAWL, "-o", "v.h5", "--overwrite").exit_code == 0
    assert GENSIM in fastsim.open(GENSIM).report.source
    with fastsim.open(GENSIM):
        assert "in use" in command("cache", "vectors", "--clear").stdout
    command("cache", "--clear")
    assert not in_cache() and CRAWL in fastsim.open("v.h5", verify=True).report.source


def test_the_list(tmp_path, monkeypatch):
    monkeypatch.setenv("FASTSIM_CACHE", str(tmp_path))
    listed = {row["name"]: row for row in json.loads(command("get", "--list", "--json").stdout)}
    assert len(listed) == 12 + 10 + 158 and all(row["licence"] for row in listed.values())
    assert listed["word2vec-google-news-300"]["download"] == 1_743_563_840
    assert re.search("glove.840B.300d .* 2,030 MB .* PDDL", command("get", "--list").stdout)
    assert re.findall(r"cc\.\w+", command("get", "--list", "Welsh").stdout) == ["cc.cy"]


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("glove-wiki-gigword-300", "Did you mean glove-wiki-gigaword-300"),
        ("glove.840b.300d", "Did you mean glove.840B.300d"),
        ("google-news", "Did you mean word2vec-google-news-300"),
        ("cc.fr.300.vec.gz", "Did you mean cc.fr.300"),
        ("fasttext-de", "Did you mean cc.de.300"),
        ("German", "Did you mean cc.de.300"),
        ("me/model", "hf://me/model"),
        ("../../x", "no vectors called"),
        ("", "no vectors called"),
    ],
)
def test_a_misspelt_name(given, meant):
    with pytest.raises(fastsim.InputError, match=meant):
        fastsim.load(given)


def test_a_misspelt_name_in_place_of_a_store():
    with pytest.raises(FileNotFoundError, match="fastsim get glove-twitter-25$"):
        fastsim.open("glove-twiter-25")
    with pytest.raises(FileNotFoundError, match="glove.h5 does not exist$"):
        fastsim.open("glove.h5")
