"""The hub's own client, against a hub of the tests' own on the loopback interface."""

import functools
import hashlib
import http.server
import io
import threading
import time

import huggingface_hub
import numpy as np
import pytest

from fastsim import FastsimError
from tests.store.sources.reading import as_safetensors, read

TABLE = np.array([[1, 2], [3, 4], [5, 6]], np.float32)
ABC = [(b"a", [1, 2]), (b"b", [3, 4]), (b"c", [5, 6])]
MODEL = {
    "model.safetensors": as_safetensors(table=TABLE),
    "vocab.json": b'{"a": 0, "b": 1}',
    "added_tokens.json": b'{"c": 2}',
}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        found = self.server.files.get(self.path.partition("/me/m/resolve/main/")[2], 404)
        content = found if isinstance(found, bytes) else b""
        self.send_response(200 if content else found)
        self.send_header("X-Repo-Commit", "1" * 40)
        self.send_header("ETag", hashlib.sha1(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        if found == 404:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Its `files` give each name's content, or a status."""
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.files = dict(MODEL)
        address = f"http://127.0.0.1:{served.server_port}"
        download = functools.partial(huggingface_hub.hf_hub_download, endpoint=address, token=False)
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
        monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda *_, **__: served.files)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(time, "sleep", lambda seconds: None)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=served.serve_forever, args=[0.01]).start()
        yield served
        served.shutdown()


def go_offline(*cached):
    for name in cached:
        huggingface_hub.hf_hub_download("me/m", name)
    huggingface_hub.constants.HF_HUB_OFFLINE = True


@pytest.mark.parametrize(
    ("name", "status"),
    [("added_tokens.json", status) for status in (403, 429, 503)]
    + [("tokenizer.json", 500), ("model.safetensors", 403)],
)
def test_a_file_that_is_refused_is_not_taken_to_be_absent(hub, name, status):
    hub.files[name] = status
    with pytest.raises(FastsimError, match=f"{name} of hf://me/m: the hub answered {status}"):
        read("hf://me/m")


def test_what_was_converted_once_needs_no_hub(hub):
    del hub.files["added_tokens.json"]
    first = read("hf://me/m")
    hub.files = dict.fromkeys([*MODEL, "tokenizer.json"], 503)
    assert read("hf://me/m").rows == first.rows == ABC[:2]
    go_offline()
    assert read("hf://me/m").rows == first.rows


def test_offline_the_cache_serves_if_every_row_has_a_token(hub):
    go_offline(*MODEL)
    assert read("hf://me/m").rows == ABC


@pytest.mark.parametrize("count", [0, 1, 2])
def test_offline_a_part_of_the_model_is_refused(hub, count):
    go_offline(*list(MODEL)[:count])
    with pytest.raises(FastsimError, match="cache.*offline"):
        read("hf://me/m")


def test_a_static_table_one_folder_down(hub):
    hub.files = {f"0_StaticEmbedding/{name}": content for name, content in MODEL.items()}
    assert read("hf://me/m").rows == ABC


def test_an_array_finds_the_words_beside_it(hub):
    np.save(array := io.BytesIO(), TABLE)
    hub.files = {"v.npy": array.getvalue(), "v.vocab": b"a\nb\nc\n"}
    assert read("hf://me/m/v.npy").rows == ABC


@pytest.fixture
def shards(hub):
    hub.files = {f"data/train-{n}.csv": b"word,x,y\nw%d,%d,0.5\n" % (n, n) for n in range(11)}
    hub.files |= {"README.md": b"# Vectors", ".gitattributes": b"*.csv lfs", "plot.png": b"PNG"}
    return [(b"w%d" % n, [n, 0.5]) for n in range(11)]


@pytest.mark.parametrize("path", ["", "/data", "/data/train-*.csv", "/**/*.csv"])
def test_the_shards_of_a_data_set(shards, path):
    assert read(f"hf://datasets/me/m{path}").rows == shards


def test_only_the_shards_that_are_read_are_fetched(hub, shards):
    hub.files["data/train-2.csv"] = 403
    assert read("hf://datasets/me/m", limit=2).rows == shards[:2]
    with pytest.raises(FastsimError, match="train-2.csv.* 403"):
        read("hf://datasets/me/m")


def test_splits_are_not_mixed_and_a_shard_that_differs_is_named(hub, shards):
    hub.files["data/test-0.csv"] = b"word,x\na,1.5\n"
    with pytest.raises(FastsimError, match="several splits"):
        read("hf://datasets/me/m")
    assert read("hf://datasets/me/m/**/*train*").rows == shards
    with pytest.raises(FastsimError, match="hf://datasets/me/m/data/train-0.csv differ"):
        read("hf://datasets/me/m/data/*")
    with pytest.raises(FastsimError, match="does not have"):
        read("hf://datasets/me/m/*.csv")
