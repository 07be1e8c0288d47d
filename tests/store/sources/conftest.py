import importlib.util
from pathlib import Path

import pytest


@pytest.fixture
def file(tmp_path):
    def write(content, name="table"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def gensim_data():
    return Path(importlib.util.find_spec("gensim").origin).parent / "test" / "test_data"
