"""A report as LaTeX to `\\input`, or to take tables from. It needs booktabs and longtable."""

import math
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
_LONG_CELL = 28  # characters, beyond which a column wraps
_LINE = 105  # characters, about
_PREAMBLE = "% Written by fastsim. Needs \\usepackage{booktabs,longtable}."


def latex(grids: Iterable[Grid], legend: str, sections: Iterable[Section]) -> str:
    blocks = [_PREAMBLE, *(_score_table(band, legend) for grid in grids for band in grid.bands())]
    for section in filter(Section.has_text, sections):
        blocks.append(f"\\subsection*{{{_escaped(section.title)}}}")
        blocks += map(_escaped, paragraphs(section.text))
        blocks += [_table(caption, frame) for caption, frame in section.tables.items()]
        blocks += map(_escaped, paragraphs(section.footnote))
    return "\n\n".join(blocks) + "\n"


def _score_table(grid: Grid, legend: str) -> str:
    lines = [_line(["Task", "Chance", *map(_escaped, grid.stores)])]
    for group, rows in grid.groups.items():
        span = len(grid.stores) + 2
        lines += ["\\midrule", f"\\multicolumn{{{span}}}{{l}}{{\\emph{{{_escaped(group)}}}}} \\\\"]
        for row in rows:
            scores = [_bold(cell.score, cell.best and not cell.differs) for cell in row.cells]
            label = ("\\quad " if row.is_part else "") + _escaped(row.label)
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
    caption = _escaped(f"Scores by {grid.metric}. {legend}")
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
    header, rows, numeric = shown_rows(frame)
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    wraps = [width > _LONG_CELL for width in widths]
    narrow = min(0.7, sum(width + 2 for width in widths if width <= _LONG_CELL) / _LINE)
    paragraph = f"p{{{min(0.5, (0.95 - narrow) / max(1, sum(wraps))):.2f}\\linewidth}}"
    columns = "".join(
        paragraph if wrap else "r" if right else "l"
        for wrap, right in zip(wraps, numeric, strict=True)
    )
    lines = [_line(map(_escaped, row)) for row in [header, *rows]]
    table = _longtable(columns, _escaped(caption), [lines[0], "\\midrule", *lines[1:]])
    return f"{{\\footnotesize\\setlength{{\\tabcolsep}}{{3pt}}\n{table}}}"


def _longtable(columns: str, caption: str, lines: list[str]) -> str:
    opening = [f"\\begin{{longtable}}{{{columns}}}", f"\\caption{{{caption}}} \\\\", "\\toprule"]
    return "\n".join([*opening, *lines, "\\bottomrule", "\\end{longtable}"])


def _line(cells: Iterable[str]) -> str:
    line = " & ".join(cells) + " \\\\"
    return "{}" + line if line.startswith("(") else line  # a rule would take it for an option


def _escaped(text: str) -> str:
    return printable(text).translate(_ESCAPES).replace("--", "-{}-")
