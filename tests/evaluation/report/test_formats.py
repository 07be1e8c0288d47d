"""Every format holds the results, and shows users' words as text."""

import base64
import csv
import json
import re
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import fastsim

SCRIPT, FORMULA, PERCENT = "<script>alert(1)</script>", "=1+1", "50%_x"
HOSTILE = [SCRIPT, FORMULA, PERCENT, "a|b", r"\input{x}", "$\\frac$", "[x](y)", "\x1b[31m", "&lt;"]


@pytest.fixture(scope="module")
def report(make_store):
    """Hostile words as the names of stores, tasks and sections, and as unknown words."""
    random = np.random.default_rng(0)
    names = [SCRIPT, FORMULA, "$\\frac$"]
    stores = {name: make_store(random.normal(size=(40, 4))) for name in names}
    pairs = [(f"w{row}", f"w{row + 1}", random.random()) for row in range(39)]
    pairs += [(word, "w0", 1) for word in HOSTILE]
    questions = [("a|b", f"w{row}", f"w{row + 1}", f"w{row + 2}", "w0") for row in range(1, 9)]
    tasks = {
        PERCENT: pd.DataFrame(pairs),
        "x/y": pd.DataFrame(questions, columns=["section", "a", "b", "c", "d"]),
    }
    return fastsim.evaluate(stores, tasks, ridge=[f"w{row}" for row in range(40)], draws=100)


@pytest.fixture
def saved(report, tmp_path):
    return lambda name, part=None: report.save(tmp_path / name, part, overwrite=True).read_text(
        "utf-8"
    )


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_page_is_self_contained_and_inert(report, saved):
    page = Page(saved("r.html"))
    assert not page.tags & {"script", "link", "iframe"}
    for text in [*HOSTILE[:-2], r"\x1b[31m", "&lt;", "Chance", "Protocol default", "39/48"]:
        assert text in page.text
    assert f"{report.scores['score'][0]:.3f}" in page.text
    assert len(page.addresses) == 3
    for address in page.addresses:
        kind, _, data = address.partition(",")
        assert kind == "data:image/svg+xml;base64"
        drawing = ElementTree.fromstring(base64.b64decode(data))
        assert SCRIPT in "".join(drawing.itertext()) and "$\\frac$" in "".join(drawing.itertext())


def test_notebook_and_terminal(report):
    fragment = Page(report._repr_html_())
    assert not fragment.tags & {"script", "html"} and SCRIPT in fragment.text
    assert "\x1b" not in report.text(details=True) and r"\x1b[31m" in report.text(details=True)
    assert "Tests in detail" not in str(report)


def test_csv_runs_no_formula(report, saved):
    scores = list(csv.DictReader(saved("r.csv").splitlines()))
    assert [float(row["score"]) for row in scores] == list(report.scores["score"])
    for part in ("scores", "comparisons", "items", "words", "ridge"):
        cells = {cell for row in csv.reader(saved("r.csv", part).splitlines()) for cell in row}
        assert "'=1+1" in cells and not any(cell.startswith("=") for cell in cells)


def test_json_is_strict_and_exact(report, saved):
    whole = json.loads(saved("r.json"), parse_constant=pytest.fail)
    assert [row["score"] for row in whole["scores"]] == list(report.scores["score"])
    assert {row["word"] for row in whole["words"]} == set(HOSTILE)
    assert whole["protocol"]["lookup"] == "casefold" and len(whole["comparisons"]) == 6
    items = json.loads(saved("r.json", "items"), parse_constant=pytest.fail)
    assert len(items) == 3 * (48 + 8) and items[47]["value"] is None


def test_markdown_keeps_its_tables(saved):
    text = saved("r.md")
    assert r"\<script\>" in text and r"50%\_x" in text and r"\[x\](y)" in text
    assert "<script" not in text.replace(r"\<", "")
    for table in re.findall(r"(?m)(?:^\|.*\n)+", text):
        assert len({len(re.findall(r"(?<!\\)\|", line)) for line in table.splitlines()}) == 1
    assert r"| a\|b " in text


@pytest.mark.parametrize("part", [None, "table"])
def test_latex_escapes(saved, part):
    text = saved("r.tex", part)
    assert r"50\%\_x" in text and r"\textless{}script" in text and r"\input" not in text
    assert not re.search(r"(?<!\\)[%_#]", text.partition("\n")[2])


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(saved, tmp_path):
    saved("r.tex"), saved("t.tex", "table")
    source = r"\documentclass{article}\usepackage{booktabs,longtable}"
    (tmp_path / "paper.tex").write_text(
        source + r"\begin{document}\input{r}\input{t}\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout[-1000:]
    assert not re.findall(rb"Overfull \\hbox \(\d\d.*", done.stdout)  # by 10 points or more


def test_figures(report, tmp_path):
    files = report.save_figures(tmp_path / "figures")
    assert sorted(file.name for file in files) == ["differences.pdf", "ridge.pdf", "scores.pdf"]
    assert all(file.read_bytes().startswith(b"%PDF") for file in files)
    assert ElementTree.parse(report.save(tmp_path / "r.svg", "ridge")).getroot().tag.endswith("svg")


@pytest.mark.parametrize(
    ("name", "part", "message"),
    [
        ("r.h5", None, "must end in .html"),
        ("none/r.csv", None, "no folder"),
        ("r.csv", "cats", "comparisons"),
        ("r.pdf", "cats", "differences"),
    ],
)
def test_bad_targets(report, tmp_path, name, part, message):
    with pytest.raises(fastsim.FastsimError, match=message):
        report.save(tmp_path / name, part)
    assert not list(tmp_path.iterdir())
