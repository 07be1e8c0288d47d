import pytest


@pytest.fixture(params=["integer", "float"])
def path(request, monkeypatch):
    """Run a test on each of the two screens."""
    if request.param == "float":
        monkeypatch.setenv("FASTSIM_KERNEL", "blas-float32")
