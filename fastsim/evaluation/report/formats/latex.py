"""A report as LaTeX to `\\input`, or to take tables from. It needs booktabs and longtable."""

import math
import re
from collections.abc import Iterable

import pandas as pd

from fastsim.evaluation.report.grid import Entry, Grid, Summary, paragraphs, shown_rows
from fastsim.evaluation.report.section import Section
from fastsim_store.support.display import printable
from fastsim_store.support.threads import slices

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # after \\ they would be its options
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "²": r"\textsuperscript{2}",
        "ρ": r"$\rho$",
        "≤": r"$\le$",
        "≥": r"$\ge$",
        "−": "$-$",
    }
)
_MOST_TASKS = 4
# Widths are in letters of a small font. The line is that of the article class.
_LINE = 76
_SMALLER = 0.91  # the letters of a table that would not fit otherwise
_GAP = 1.4  # between columns
_LONGEST_WORD = 24
_BREAKS = re.compile(r"(?<=[ /_-])")
_PREAMBLE = "% Written by fastsim. Needs \\usepackage{booktabs,longtable}."


def latex(
    opening: Iterable[Section], grids: Iterable[Grid], legend: str, sections: Iterable[Section]
) -> str:
    scores = [_score_table(band, legend) for grid in grids for band in grid.bands()]
    return "\n\n".join([_PREAMBLE, *_blocks(opening), *scores, *_blocks(sections)]) + "\n"


def _blocks(sections: Iterable[Section]) -> list[str]:
    blocks = []
    for section in filter(Section.has_text, sections):
        blocks.append(f"\\subsection*{{{_escaped(section.title)}}}")
        blocks += map(_paragraph, paragraphs(section.text))
        blocks += [_table(caption, frame) for caption, frame in section.tables.items()]
        blocks += map(_paragraph, paragraphs(section.footnote))
    return blocks


def _paragraph(text: str) -> str:
    return f"{{\\sloppy {_escaped(text)}\\par}}"  # names of stores and tasks cannot be hyphenated


def _score_table(grid: Grid, legend: str) -> str:
    width = (_LINE - 32) / len(grid.stores)
    stores = [_cell(store, width, "\\centering") for store in grid.stores]
    lines = [_line(["Task", "Chance", *stores])]
    for group, rows in grid.groups.items():
        span = len(grid.stores) + 2
        lines += ["\\midrule"] * (len(lines) > 1)
        lines += [f"\\multicolumn{{{span}}}{{l}}{{\\emph{{{_escaped(group)}}}}} \\\\"]
        for row in rows:
            scores = [_bold(cell.score, cell.best and not cell.differs) for cell in row.cells]
            label = ("\\quad " if row.is_part else "") + _cell(row.label, 18)
            lines.append(_line([label, _escaped(row.chance), *scores]))
            notes = [
                [cell.interval for cell in row.cells],
                [cell.coverage for cell in row.cells],
                [f"shared {_bold(cell.shared, cell.best)}" * cell.differs for cell in row.cells],
            ]
            aside = f"ceiling {row.ceiling}" * bool(row.ceiling)
            for line in filter(any, notes):
                lines.append(_line(map(_small, [aside, "", *line])))
                aside = ""
    caption = f"Scores by {grid.metric}. {legend}"
    return _longtable("lc" + "c" * len(grid.stores), caption, lines)


def summary_table(summary: Summary) -> str:
    """Set the summary as a float, with as many tasks side by side as fit a page."""
    bands = math.ceil(len(summary.tasks) / _MOST_TASKS)
    width = math.ceil(len(summary.tasks) / bands)
    tabulars = []
    for some in slices(len(summary.tasks), width):
        lines = [_line(map(_escaped, summary.heads + summary.tasks[some])), "\\midrule"]
        for place, (labels, entries) in enumerate(summary.rows):
            if place and len(labels) > 1:  # a metric is named once, under a rule of its own
                same = labels[0] == summary.rows[place - 1][0][0]
                lines += [] if same else ["\\midrule"]
                labels = ["" if same else labels[0], labels[1]]
            lines.append(_line([*map(_escaped, labels), *map(_marked, entries[some])]))
            if any(intervals := [entry.interval for entry in entries[some]]):
                lines.append(_line(map(_small, [""] * len(labels) + intervals)))
        columns = "l" * len(summary.heads) + "c" * len(summary.tasks[some])
        opening = f"\\begin{{tabular}}{{{columns}}}\n\\toprule"
        tabulars.append("\n".join([opening, *lines, "\\bottomrule\n\\end{tabular}"]))
    return (
        "% Written by fastsim. Needs \\usepackage{booktabs}.\n"
        "\\begin{table}\n\\centering\\small\\setlength{\\tabcolsep}{4pt}\n"
        f"\\caption{{{_escaped(summary.caption)}}}\n\\smallskip\n"
        + "\n\n\\medskip\n".join(tabulars)
        + "\n\\end{table}\n"
    )


def _marked(entry: Entry) -> str:
    letters = entry.beats.replace(" ", "")
    return entry.score + f"\\rlap{{\\textsuperscript{{{letters}}}}}" * bool(letters)


def _small(text: str) -> str:
    return f"{{\\scriptsize {text}}}" if text else ""


def _bold(text: str, bold: bool) -> str:
    return f"\\textbf{{{text}}}" if bold else text


def _table(caption: str, frame: pd.DataFrame) -> str:
    """Set a table within the line: wrap its widest columns, and if that fails, cut it in two."""
    header, rows, numeric = shown_rows(frame)
    cells = list(zip(header, *rows, strict=True))
    most = [max(map(len, column)) for column in cells]
    words = [(word.strip() for cell in column for word in _BREAKS.split(cell)) for column in cells]
    least = [min(_LONGEST_WORD, max(map(len, some))) for some in words]
    scale = 1.0 if sum(most) + _GAP * len(most) <= _LINE else _SMALLER
    for cap in range(_LINE, -1, -1):
        widths = [max(low, min(high, cap)) for low, high in zip(least, most, strict=True)]
        if scale * sum(widths) + _GAP * len(widths) <= _LINE:
            break
    else:
        if (keys := 1 if numeric[1:2] != [False] else 2) + 1 < len(header):
            half = (len(header) + keys) // 2
            parts = range(half), [*range(keys), *range(half, len(header))]
            return "\n\n".join(_table(caption, frame.iloc[:, list(some)]) for some in parts)
    sides = ["\\raggedleft" if right else "\\raggedright" for right in numeric]
    lines = [_line(map(_cell, row, widths, sides, [scale] * len(row))) for row in [header, *rows]]
    columns = "".join("r" if right else "l" for right in numeric)
    return _longtable(columns, caption, lines, "footnotesize" if scale == 1 else "scriptsize")


def _cell(text: str, width: float, side: str = "\\raggedright", scale: float = 1) -> str:
    if len(text) <= width:
        return _escaped(text)
    breakable = re.sub(r"(/|\\_)", r"\1\\allowbreak{}", _escaped(text))
    return f"\\parbox[t]{{{scale * width / _LINE:.3f}\\linewidth}}{{{side} {breakable}\\strut}}"


def _longtable(columns: str, caption: str, lines: list[str], size: str = "footnotesize") -> str:
    """Set a table whose first line heads each of its pages."""
    head = ["\\toprule", lines[0], "\\midrule"]
    parts = [f"{{\\{size}\\setlength{{\\tabcolsep}}{{3pt}}", f"\\begin{{longtable}}{{{columns}}}"]
    parts += [f"\\caption{{{_escaped(caption)}}} \\\\"] * bool(caption)
    parts += [*head, "\\endfirsthead", *head, "\\endhead", *lines[1:]]
    return "\n".join([*parts, "\\bottomrule", "\\end{longtable}}"])


def _line(cells: Iterable[str]) -> str:
    line = " & ".join(cells) + " \\\\"
    return "{}" + line if line.startswith("(") else line  # a rule would take it for an option


def _escaped(text: str) -> str:
    return printable(text).translate(_ESCAPES).replace("--", "-{}-")
