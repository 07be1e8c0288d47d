"""A report in each of its formats."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from fastsim.evaluation.comparison.scores import item_table
from fastsim.evaluation.report import contents
from fastsim.evaluation.report.answer import answer
from fastsim.evaluation.report.formats.latex import latex, summary_table
from fastsim.evaluation.report.formats.plain import captioned_markdown, markdown, terminal_text
from fastsim.evaluation.report.grid import Summary, grids, summary
from fastsim.evaluation.report.methods import bibtex, paragraph
from fastsim.evaluation.report.plots import FIGURES
from fastsim.evaluation.report.results import Results
from fastsim.evaluation.report.section import Section
from fastsim.figures import IMAGE_FORMATS, Plot, image
from fastsim.tables import csv_table
from fastsim_store import __version__
from fastsim_store.errors import FileError, InputError
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.write.atomic import atomic_targets

Target = tuple[PathLike, str | None]  # a file, and the part of the report that it is to hold

TABLE_FORMATS = ("csv", "json")
SUMMARY_FORMATS = ("tex", "md", "csv")
FORMATS = ("html", "md", "tex", *TABLE_FORMATS, *IMAGE_FORMATS, "bib")
_MOST_TESTS_SHOWN = 12
_WHERE_TESTS_ARE = "For the figures, use --details, fastsim compare, or Report.comparisons."
_PIECE = 5000  # rows
_TITLE = "Evaluation of word embeddings"


def terminal(report: Results, details: bool, problems: bool = True) -> str:
    # One store's table of scores is as short as any answer.
    opening = [answer(report)] * (len(report.stores) > 1)
    return terminal_text(opening + _plain_sections(report, details) + _problems(report) * problems)


def terminal_verdicts(report: Results) -> str:
    """Show the findings on a terminal, without the scores that the table of differences repeats."""
    sections = contents.sections(report, details=False)
    return f"{terminal_text(sections)}\n\n{contents.lead(report)}"


def page(report: Results, whole: bool) -> str:
    from fastsim.evaluation.report.formats.page import html

    return html(
        whole_page=whole,
        title=_TITLE,
        lead=contents.lead(report),
        problems=report.problems,
        opening=contents.opening(report, details=whole),
        grids=grids(report.scores),
        legend=contents.legend(report, bold=True),
        notes=contents.notes(report),
        sections=contents.sections(report, details=whole),
    )


def table_text(report: Results, name: str, format: str) -> str:
    names = ["scores", "comparisons", "metric_comparisons", "items", "words", "stores"]
    names += ["ridge"] * (report.ridge is not None)
    if name not in names:
        raise InputError(f"the report has no table {name!r}; part can be {', '.join(names)}")
    frame = item_table(report.outcomes) if name == "items" else getattr(report, name)
    # In pieces: as Python objects, a large study's items take ten times the space of their text.
    pieces = (frame.iloc[start : start + _PIECE] for start in range(0, len(frame), _PIECE))
    if format == "json":
        lines = (json.dumps(record) for piece in pieces for record in _records(piece))
        return "[" + ",\n ".join(lines) + "]"
    header = csv_table(list(frame), [])
    texts = (csv_table(list(frame), piece.itertuples(index=False, name=None)) for piece in pieces)
    return header + "".join(text.removeprefix(header) for text in texts)


def json_text(report: Results) -> str:
    def described(section: Section) -> dict[str, Any]:
        tables = {caption: _records(frame) for caption, frame in section.tables.items()}
        return {"title": section.title, "text": section.text, "tables": tables}

    whole = {
        "fastsim": __version__,
        "protocol": dataclasses.asdict(report.protocol),
        "split": report.split,
        "problems": report.problems,
        "answer": described(answer(report)),
        "notes": contents.notes(report),
        "stores": _records(report.stores),
        "scores": _records(report.scores),
        "comparisons": _records(report.comparisons),
        "metric_comparisons": _records(report.metric_comparisons),
        "methods": paragraph(report),
        "ridge": None if report.ridge is None else _records(report.ridge),
        "words": _records(report.words),
        "data": _records(contents.credits(report)),
        "sections": list(map(described, contents.findings(report))),
    }
    return json.dumps(whole, indent=1)


def format_of(path: PathLike, formats: tuple[str, ...] = FORMATS) -> str:
    """Tell the format that a target's suffix names. A command asks this before its long work."""
    target = as_path(path, "path")
    format = target.suffix.lower().removeprefix(".")
    if format not in formats:
        raise InputError(
            f"cannot save {target}: the file's name must end in .{', .'.join(formats)}"
        )
    return format


def save(report: Results, targets: Sequence[Target], overwrite: bool) -> list[Path]:
    """Write parts of a report as one result: all of its files are replaced, or none."""
    paths = [as_path(path, "path") for path, _ in targets]
    formats = [format_of(path, _formats_for(part)) for path, part in targets]
    drawn = contents.plots(report) if set(formats) & set(IMAGE_FORMATS) else []
    plots = {plot.name: plot for plot in drawn}
    with atomic_targets(paths, overwrite, *report._inputs) as temporaries:
        for temporary, format, (_, part) in zip(temporaries, formats, targets, strict=True):
            if format in IMAGE_FORMATS:
                temporary.write_bytes(image(_plot_named(plots, part or "scores"), format))
            else:
                temporary.write_bytes((_text(report, format, part).rstrip("\n") + "\n").encode())
    return paths


def figure_targets(report: Results | None, folder: PathLike, format: str) -> list[Target]:
    """Make `folder`, and name a file in it for each figure: without a report, each possible one."""
    if format not in IMAGE_FORMATS:
        raise InputError(f"format must be one of {', '.join(IMAGE_FORMATS)}, not {format!r}")
    folder = as_path(folder, "folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"cannot make the folder {folder}: {error.strerror}") from error
    names = FIGURES if report is None else [plot.name for plot in contents.plots(report)]
    return [(folder / f"{name}.{format}", name) for name in names]


def _formats_for(part: str | None) -> tuple[str, ...]:
    if part is None:
        return FORMATS
    return SUMMARY_FORMATS if part == "table" else TABLE_FORMATS + IMAGE_FORMATS


def _plot_named(plots: dict[str, Plot], name: str) -> Plot:
    if name not in plots:
        raise InputError(f"the report has no figure {name!r}; it has {', '.join(plots) or 'none'}")
    return plots[name]


def _text(report: Results, format: str, part: str | None) -> str:
    if part == "table":
        return _summary_text(summary(report), format)
    if format == "bib":
        return bibtex(report)
    if part or format == "csv":
        return table_text(report, part or "scores", format)
    if format == "json":
        return json_text(report)
    if format == "html":
        return page(report, whole=True)
    opening = [*_problems(report), answer(report)]
    if format == "md":
        return markdown(_TITLE, opening + _plain_sections(report, details=True))
    about = Section("Notes", "\n\n".join([contents.lead(report), *contents.notes(report)]))
    sections = [about, *contents.sections(report, details=True)]
    return latex(opening, grids(report.scores), contents.legend(report, bold=True), sections)


def _summary_text(table: Summary, format: str) -> str:
    if format == "tex":
        return summary_table(table)
    if format == "md":
        return captioned_markdown(table.frame(), table.caption)
    return csv_table([*table.heads, *table.tasks], table.frame().to_numpy().tolist())


def _plain_sections(report: Results, details: bool) -> list[Section]:
    """List the sections for plain formats, with the verdicts after the first metric's scores."""
    first, *others = contents.score_sections(report)
    sections = contents.sections(report, details)
    verdicts = int(len(report.comparisons) > 0)
    if len(report.comparisons) > _MOST_TESTS_SHOWN and not details:
        summary = dict(list(sections[0].tables.items())[: sections[0].leads_with_table])
        footnote = f"{sections[0].footnote} {_WHERE_TESTS_ARE}"
        sections[0] = dataclasses.replace(sections[0], tables=summary, footnote=footnote)
    return [first, *sections[:verdicts], *others, *sections[verdicts:]]


def _problems(report: Results) -> list[Section]:
    return [Section("Problems", "\n\n".join(report.problems))] if report.problems else []


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    finite = frame.notna() & ~frame.isin([float("inf"), float("-inf")])
    return list(frame.astype(object).where(finite, None).to_dict("records"))
