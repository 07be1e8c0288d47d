"""What is declared agrees with what is known to install and work."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


def allowed(name, version, system="linux", machine="x86_64"):
    platform = {"sys_platform": system, "platform_machine": machine}
    return all(
        version in wanted.specifier
        for wanted in map(Requirement, PROJECT["dependencies"])
        if wanted.name == name and (not wanted.marker or wanted.marker.evaluate(platform))
    )


def test_an_intel_mac_gets_the_last_numba_with_wheels_for_it():
    assert allowed("numba", "0.62.1", "darwin") and not allowed("numba", "0.63", "darwin")
    assert allowed("numba", "0.68", "darwin", "arm64") and allowed("numba", "0.68")


@pytest.mark.parametrize(("name", "version"), [("numba", "0.69"), ("huggingface_hub", "1.17")])
def test_releases_that_are_untried_or_known_to_fail(name, version):
    assert not allowed(name, version)


def test_the_pythons_that_are_named_are_those_whose_wheels_are_checked():
    prefix = "Programming Language :: Python :: "
    versions = [each.removeprefix(prefix) for each in PROJECT["classifiers"] if prefix in each]
    assert f"for version in {' '.join(versions)};" in (ROOT / "Makefile").read_text("utf-8")
    assert f"Python {versions[0]} to {versions[-1]}" in (ROOT / "README.md").read_text("utf-8")


def test_the_manual_names_the_blas_that_cannot_be_limited():
    assert "VECLIB_MAXIMUM_THREADS" in (ROOT / "docs/reference.md").read_text("utf-8")
