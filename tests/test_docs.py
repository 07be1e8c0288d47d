"""The manual's examples run as printed, and its links lead somewhere."""

import doctest
import os
import re
import shutil
from pathlib import Path

import pytest

import fastsim
from fastsim.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TEXTS = {page: page.read_text(encoding="utf-8") for page in PAGES}
EXAMPLES = {page: re.findall(r"```pycon\n(.*?)```", TEXTS[page], re.DOTALL) for page in PAGES}


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLES[page]], ids=lambda p: p.name)
def test_examples(page, minilm, tmp_path, monkeypatch):
    text = "\n".join(EXAMPLES[page])
    if re.search(r"evaluate\(|datasets\.|safeguards\.", text) and not os.environ.get(
        "FASTSIM_DATA"
    ):
        pytest.skip("needs the public data sets: set FASTSIM_DATA to a folder that holds them")
    monkeypatch.chdir(tmp_path)
    if page.name != "README.md":
        shutil.copy(minilm.path, "minilm.h5")
    examples = doctest.DocTestParser().get_doctest(text, {"fastsim": fastsim}, page.name, None, 0)
    result = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(examples)
    assert result.attempted and not result.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", TEXTS[page]):
        target = (page.parent / name).resolve() if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_the_reference_lists_every_public_name_and_command():
    reference = TEXTS[ROOT / "docs" / "reference.md"]
    for name in [*fastsim.__all__, *(f"fastsim {name}" for name in main.list_commands(None))]:
        assert re.search(f"`{name}[`(]", reference), name
