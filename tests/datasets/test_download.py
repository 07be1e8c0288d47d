"""Downloads, from a server of the tests' own on the loopback interface."""

import hashlib
import http.server
import json
import shutil
import ssl
import subprocess
import threading
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from fastsim import FastsimError
from fastsim.cli.main import main
from fastsim.datasets import DATASETS, fetch, load, transfer
from fastsim.datasets.registry import Dataset

CONTENT = b"cat\tdog\t7\ncup\tsky\t1\n"


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        status = self.server.failures.pop(0) if self.server.failures else self.server.status
        if status == "drop":
            return
        self.send_response(200 if status == "cut" else status)
        if status == 429:
            self.send_header("Retry-After", "7")
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(self.server.content[: 5 if status == "cut" else None])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Serves the data set "toy", which for the test is the only one in the registry."""
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.requests, served.status, served.content = [], 200, CONTENT
        served.failures, served.pauses = [], []
        monkeypatch.setattr(transfer, "time", SimpleNamespace(sleep=served.pauses.append))
        address = f"http://127.0.0.1:{served.server_port}/"
        files = {"toy [1].txt": hashlib.sha256(CONTENT).hexdigest()}
        toy = Dataset("toy", "Toy", "pairs", 2, "Doe, 2020", "CC0", address, files, "mixed")
        registry = dict(DATASETS)
        DATASETS.clear()
        DATASETS["toy"] = toy
        monkeypatch.delenv("FASTSIM_DATA", raising=False)
        monkeypatch.setenv("FASTSIM_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=served.serve_forever, args=[0.01]).start()
        yield served
        served.shutdown()
        DATASETS.clear()
        DATASETS.update(registry)


def test_downloads_once_and_again_if_damaged(server, tmp_path):
    assert load("toy").items["rating"].tolist() == [7, 1]
    load("toy")
    assert server.requests == ["/toy%20%5B1%5D.txt"]
    (tmp_path / "cache/datasets/toy/toy [1].txt").write_bytes(b"cat\tdog\t0\n")
    assert len(load("toy").items) == len(server.requests) == 2


@pytest.mark.parametrize(
    ("status", "content", "message"),
    [
        (200, CONTENT.upper(), "SHA-256 differs"),
        (404, CONTENT, "answered 404"),
        (200, CONTENT[:5], "cannot download toy"),
    ],
)
def test_a_bad_download_is_not_kept(server, tmp_path, status, content, message):
    server.status, server.content = status, content
    with pytest.raises(FastsimError, match=message):
        load("toy")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_failure_that_may_pass_is_tried_again_after_a_pause(server, capsys, tmp_path):
    server.failures = ["drop", 503, 429, "cut"]
    file = fetch("toy", progress=True) / "toy [1].txt"
    assert (file.read_bytes(), server.pauses) == (CONTENT, [0.5, 1, 7, 4])
    assert "toy [1].txt" in capsys.readouterr().err
    (tmp_path / "usual").touch()
    assert file.stat().st_mode == (tmp_path / "usual").stat().st_mode


@pytest.mark.parametrize(("status", "tries"), [(500, 5), (404, 1)])
def test_the_tries_end(server, status, tries):
    server.status = status
    with pytest.raises(FastsimError, match=f"answered {status}"):
        fetch("toy")
    assert len(server.requests) == tries


def test_offline_says_what_to_do(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(FastsimError, match="no connection.*FASTSIM_DATA"):
        load("toy")
    assert not server.pauses
    result = CliRunner().invoke(main, ["datasets", "--fetch"])
    assert result.exit_code == 1 and "To work offline" in result.stderr


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_a_bad_certificate_is_named_and_can_be_trusted(server, tmp_path, monkeypatch):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=toy"
    make += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out toy.pem"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "toy.pem", tmp_path / "key.pem")
    accept = server.socket.accept
    server.get_request = lambda: (context.wrap_socket(accept()[0], server_side=True), ("", 0))
    url = Dataset.url
    monkeypatch.setattr(Dataset, "url", lambda *given: url(*given).replace("http:", "https:"))
    with pytest.raises(FastsimError, match="certificate.*self.signed.*REQUESTS_CA_BUNDLE"):
        load("toy")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "absent.pem"))
    with pytest.raises(FastsimError, match="cannot download.*absent.pem"):
        load("toy")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "toy.pem"))
    assert len(load("toy").items) == 2 and not server.pauses


def test_a_proxy_that_refuses_is_named(server, monkeypatch):
    """The server is its own proxy, and one that will open no tunnel."""
    url = Dataset.url
    monkeypatch.setattr(Dataset, "url", lambda *given: url(*given).replace("http:", "https:"))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{server.server_port}")
    with pytest.raises(FastsimError, match="the proxy refused"):
        load("toy")


def test_a_named_folder_is_only_read(server, tmp_path, monkeypatch):
    folder = tmp_path / "data"
    with pytest.raises(FileNotFoundError, match="fastsim datasets toy --fetch"):
        load("toy", folder)
    assert server.requests == []
    file = fetch("toy", folder) / "toy [1].txt"
    monkeypatch.setenv("FASTSIM_DATA", str(folder))
    assert len(load("toy").items) == 2
    file.write_bytes(CONTENT + b"a\tb\t1\n")
    with pytest.raises(FastsimError, match="not the published file"):
        load("toy")
    assert len(server.requests) == 1


def test_the_command_lists_and_fetches(server):
    def listed(*options):
        result = CliRunner().invoke(main, ["datasets", "--json", *options])
        assert result.exit_code == 0
        return [(row["name"], row["here"], row["licence"]) for row in json.loads(result.stdout)]

    assert listed() == [("toy", "no", "CC0")]
    assert server.requests == []
    assert listed("--fetch") == [("toy", "yes", "CC0")]
