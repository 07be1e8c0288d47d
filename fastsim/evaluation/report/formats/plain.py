"""Sections as terminal text and as Markdown."""

import re
import textwrap
from collections.abc import Iterable

import pandas as pd
from wcwidth import wcswidth

from fastsim.evaluation.report.grid import paragraphs, shown_rows
from fastsim.evaluation.report.section import Section
from fastsim_store.support.display import printable

_WIDTH = 100
_FIGURES = r"[-+\d., e]*(\[[-+\d., e]*\])?( > [a-z, ]+)?"
_MARKDOWN_ACTIVE = re.compile(r"[\\`*_\[\]<>|~$&#@]|^[-+=](?=\s|[-=]*$)|:(?=//)|(?<=www)\.")


def terminal_text(sections: Iterable[Section]) -> str:
    blocks = []
    for section in filter(Section.has_text, sections):
        title = printable(section.title)
        blocks.append(f"{title}\n{'=' * wcswidth(title)}")
        blocks += map(_wrapped, paragraphs(section.text))
        for caption, frame in section.tables.items():
            lines = ["  ".join(row).rstrip() for row in _aligned(*shown_rows(frame))]
            blocks.append("\n".join([_wrapped(printable(caption))] * bool(caption) + lines))
        blocks += map(_wrapped, paragraphs(section.footnote))
    return "\n\n".join(blocks)


def markdown(title: str, sections: Iterable[Section]) -> str:
    blocks = [f"# {_escaped(title)}"]
    for section in filter(Section.has_text, sections):
        blocks.append(f"## {_escaped(section.title)}")
        blocks += map(_escaped, paragraphs(section.text))
        for caption, frame in section.tables.items():
            blocks += [f"**{_escaped(caption)}**"] * bool(caption) + [_markdown_table(frame)]
        blocks += map(_escaped, paragraphs(section.footnote))
    return "\n\n".join(blocks) + "\n"


def captioned_markdown(frame: pd.DataFrame, caption: str) -> str:
    return f"{_markdown_table(frame)}\n\n{_escaped(caption)}\n"


def _markdown_table(frame: pd.DataFrame) -> str:
    header, rows, numeric = shown_rows(frame)
    # Without an address or a second pair of brackets after it, an interval is no link.
    escaped = [
        [cell if re.fullmatch(_FIGURES, cell) else _escaped(cell) for cell in row]
        for row in [header, *rows]
    ]
    rule = ["--:" if right else "---" for right in numeric]
    lines = _aligned(escaped[0], [rule, *escaped[1:]], numeric)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _aligned(header: list[str], rows: list[list[str]], numeric: list[bool]) -> list[list[str]]:
    widths = [max(map(wcswidth, column)) for column in zip(header, *rows, strict=True)]

    def padded(cell: str, width: int, right: bool) -> str:
        gap = " " * (width - int(wcswidth(cell)))
        return gap + cell if right else cell + gap

    return [list(map(padded, row, widths, numeric)) for row in [header, *rows]]


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH, break_long_words=False, break_on_hyphens=False)


def _escaped(text: str) -> str:
    return _MARKDOWN_ACTIVE.sub(r"\\\g<0>", printable(text))
