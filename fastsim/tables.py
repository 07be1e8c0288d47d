"""Records as terminal text, CSV, JSON or HTML, with users' words kept as text in each."""

import csv
import html
import io
import itertools
import json
import math
import re
from collections.abc import Iterable, Sequence
from typing import TextIO

from fastsim_store.support.display import printable

Records = Iterable[Sequence[object]]

# A spreadsheet may pass over white space before a formula. A sign by itself is only text.
_FORMULA = re.compile(r"\s*[=+@-].", re.DOTALL)
_NUMBER = re.compile(r" *[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def text_table(columns: Sequence[str], records: Records) -> str:
    from wcwidth import wcswidth  # 2 MiB, which a search that prints nothing does without

    records = list(records)
    lines = [[_shown(value) for value in record] for record in [columns, *records]]
    for place in range(len(columns)):
        width = max(wcswidth(line[place]) for line in lines)
        textual = any(isinstance(record[place], str) for record in records)
        for line in lines:
            gap = " " * (width - wcswidth(line[place]))
            line[place] = line[place] + gap if textual else gap + line[place]
    return "\n".join("  ".join(line).rstrip(" ") for line in lines)


def csv_table(columns: Sequence[str], records: Records) -> str:
    text = io.StringIO()
    lines = ([csv_cell(_plain(value)) for value in record] for record in [columns, *records])
    write_csv(text, lines)
    return text.getvalue().removesuffix("\n")


def csv_cell(value: object) -> object:
    """Make a value safe as a cell of CSV or TSV. Every writer of either goes by this rule.

    Control characters are spelt out, and text that a spreadsheet would run gets its mark for text.
    """
    if value is None or isinstance(value, int | float):
        return value
    text = str(value)
    runs = _FORMULA.match(text) and not _NUMBER.fullmatch(text)
    return ("'" if runs else "") + printable(text)


def write_csv(file: TextIO, lines: Iterable[Iterable[object]], delimiter: str = ",") -> None:
    """Write lines of cells that come from `csv_cell`, quoting those that need it."""
    csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows(lines)


def csv_fields(texts: list[str], delimiter: str) -> list[str]:
    """Spell a column of texts as `csv_cell` and `write_csv` would, but each distinct text once."""

    def field(text: str) -> str:
        cell = str(csv_cell(text))
        return '"' + cell.replace('"', '""') + '"' if delimiter in cell or '"' in cell else cell

    changed = {text: field(text) for text in itertools.filterfalse(str.isalnum, set(texts))}
    return list(map(changed.get, texts, texts)) if changed else texts


def json_table(columns: Sequence[str], records: Records) -> str:
    objects = [dict(zip(columns, map(_plain, record), strict=True)) for record in records]
    return json.dumps(objects, indent=1)


def html_table(columns: Sequence[str], records: Records) -> str:
    def line(tag: str, record: Sequence[object]) -> str:
        cells = "".join(f"<{tag}>{html.escape(_shown(value))}</{tag}>" for value in record)
        return f"<tr>{cells}</tr>"

    body = "".join(line("td", record) for record in records)
    # The classes keep a notebook from typesetting words between dollar signs.
    opening = '<table class="tex2jax_ignore mathjax_ignore">'
    return f"{opening}<thead>{line('th', columns)}</thead><tbody>{body}</tbody></table>"


def _plain(value: object) -> object:
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _shown(value: object) -> str:
    value = _plain(value)
    if isinstance(value, float):
        return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e9 else f"{value:.3e}"
    return "" if value is None else printable(str(value))
