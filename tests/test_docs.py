"""The manual's examples run as printed, and its links and commands lead somewhere."""

import doctest
import itertools
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import fastsim
from fastsim.cli.main import main

ROOT = Path(__file__).parent.parent
MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]
TEXTS = {page: page.read_text(encoding="utf-8") for page in PAGES}
EXAMPLES = {page: re.findall(r"```pycon\n(.*?)```", TEXTS[page], re.DOTALL) for page in PAGES}
NEEDS_DATA = re.compile(r"evaluate\(|datasets\.|safeguards\.|divergent_association\(store, words\)")


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLES[page]], ids=lambda p: p.name)
def test_examples(page, minilm, tmp_path, monkeypatch):
    blocks = EXAMPLES[page]
    if not os.environ.get("FASTSIM_DATA"):
        blocks = list(itertools.takewhile(lambda block: not NEEDS_DATA.search(block), blocks))
    monkeypatch.chdir(tmp_path)
    os.link(minilm.path, "minilm.h5")
    parser, names = doctest.DocTestParser(), {"fastsim": fastsim}
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    result = runner.run(parser.get_doctest("\n".join(blocks), names, page.name, None, 0))
    assert not result.failed and result.attempted >= len(blocks)
    if blocks != EXAMPLES[page]:
        pytest.skip("the rest needs the public data sets: set FASTSIM_DATA to their folder")


def test_the_first_study_runs_as_printed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    tutorial = TEXTS[ROOT / "docs" / "tutorial.md"]
    steps = re.findall(r"```console\n\$ (.*?)\n(.*?)```", tutorial, re.DOTALL)
    install, *first_screen = re.search(r"```sh\n(.*?)\n```", TEXTS[PAGES[0]], re.S)[1].splitlines()
    assert install == "pip install ." and len(first_screen) < 5
    assert first_screen == [command for command, _ in steps[: len(first_screen)]]
    for command, shown in steps:
        if "evaluate" in command and not os.environ.get("FASTSIM_DATA"):
            continue
        result = CliRunner().invoke(main, shlex.split(command)[1:])
        assert result.exit_code == 0, result.output
        flags = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
        assert doctest.OutputChecker().check_output(shown, result.output, flags), result.output
    assert Path("map.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", TEXTS[page]):
        target = (page.parent / name).resolve() if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_the_commands_shown_have_the_options_shown():
    text = "\n".join(TEXTS.values()).replace("\\\n", " ")
    blocks = "\n".join(re.findall(r"```(?:sh|console)\n(.*?)```", text, re.DOTALL))
    lines = re.findall(r"^(?:\$ )?fastsim ([a-z-]+)([^#|\n]*)", blocks, re.MULTILINE)
    assert len(lines) > 30
    for name, rest in lines:
        command = main.get_command(None, name)
        if hasattr(command, "commands"):
            command = command.commands[rest.split()[0]]
        known = {flag for each in command.params for flag in each.opts + each.secondary_opts}
        assert set(re.findall(r" (--?[a-z][\w-]*)", rest)) <= known | {"--help"}, name + rest


def test_the_reference_lists_every_public_name_and_command():
    reference = TEXTS[ROOT / "docs" / "reference.md"]
    for name in [*fastsim.__all__, *(f"fastsim {name}" for name in main.list_commands(None))]:
        assert re.search(f"`{name}[`(]", reference), name


def test_every_page_is_in_both_tables_of_contents():
    readme, index = TEXTS[ROOT / "README.md"], TEXTS[ROOT / "docs" / "index.md"].splitlines()
    for page in MANUAL:
        assert page.stem not in ("search", "genindex"), "Sphinx writes its own page over this one"
        link = "(CHANGELOG.md)" if page.stem == "changelog" else f"(docs/{page.name})"
        assert page.stem == "index" or (link in readme and page.stem in index)


def test_the_changelog_and_the_citation_name_this_version():
    assert re.search(r"^## (.*)", TEXTS[ROOT / "CHANGELOG.md"], re.M)[1] == fastsim.__version__
    assert f"\nversion: {fastsim.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")


def test_the_source_files_named_exist():
    folders = ("fastsim", "store", "tests", "benchmarks")
    files = [path.as_posix() for folder in folders for path in (ROOT / folder).rglob("*.py")]
    for name in re.findall(r"`([\w/]+\.py)`", "\n".join(TEXTS.values())):
        assert any(file.endswith(f"/{name}") for file in files), name
