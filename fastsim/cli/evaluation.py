"""The commands that evaluate stores on tasks, with their options."""

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click

from fastsim.cli import options
from fastsim.cli.options import open_all, opening_options, opens
from fastsim.cli.output import print_table
from fastsim_store.errors import FastsimError, InputError, OfflineError
from fastsim_store.support.display import printable

if TYPE_CHECKING:
    from fastsim.evaluation.report.report import Report
    from fastsim.evaluation.report.saving import Target

_INCOMPLETE = 1  # the exit status when only some of the work could be done


def _names(context: click.Context, option: click.Parameter, values: Sequence[str]) -> list[str]:
    """Gather the values of a repeated option, each of which may be a list with commas."""
    lists = ([v] if os.path.exists(_named(v)[1]) else v.split(",") for v in values)
    return [name.strip() for names in lists for name in names if name.strip()]


def _several(*names: str, metavar: str = "NAME", help: str) -> Any:
    return click.option(*names, multiple=True, callback=_names, metavar=metavar, help=help)


def _one_of(*names: str, values: str, help: str, **more: Any) -> Any:
    return click.option(*names, type=click.Choice(values.split()), help=help, **more)


data_dir_option = click.option(
    "--data-dir",
    metavar="DIR",
    help="Folder of the data sets. [default: FASTSIM_DATA, or the cache]",
)
protocol_options = options.combined(
    _one_of(
        "--protocol",
        values="default gensim glove",
        default="default",
        help="How words are matched.",
    ),
    click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="SETTING=VALUE",
        help="Override the protocol, as in vocabulary=50000.",
    ),
)
_task_options = options.combined(
    _several("--tasks", "-t", help="Suites, data sets or your files. [default: standard]"),
    _several("--metric", help="cosine, correlation, dot, euclidean. [default: the suite's]"),
    _several("--rule", help="Analogy rules: 3cosadd, 3cosmul, euclidean, pairdirection."),
    protocol_options,
    _one_of("--split", values="all dev test", default="all", help="Which items to score."),
    click.option(
        "--corpus-size",
        "sizes",
        multiple=True,
        metavar="NAME=TOKENS",
        help="A store's training tokens, as in glove=840B.",
    ),
    click.option(
        "--ridge/--no-ridge",
        default=None,
        help="R² between stores. [default: in the pereira suite]",
    ),
    data_dir_option,
)
_result_options = options.combined(
    click.option(
        "--report",
        "-o",
        "reports",
        multiple=True,
        metavar="FILE",
        help="Save as .html, .md, .tex, .json, .csv, .pdf, .svg, .png or .bib.",
    ),
    click.option(
        "--table",
        "summaries",
        multiple=True,
        metavar="FILE",
        help="Save one table for a paper, as .tex, .md or .csv.",
    ),
    click.option("--methods", is_flag=True, help="Also print a methods paragraph and BibTeX."),
    click.option("--items", metavar="FILE", help="Save each item's result, as .csv or .json."),
    click.option("--words", metavar="FILE", help="Save the dropped and substituted words."),
    click.option("--figures", metavar="DIR", help="Save every figure in this folder."),
    _one_of("--figure-format", values="pdf svg png", default="pdf", help="For --figures."),
    options.overwrite,
    click.option("--details", is_flag=True, help="Also print sections, tests, words and sources."),
    options.output,
)
_own_file_options = options.combined(
    _one_of("--kind", values="pairs choices analogies", help="What your files hold."),
    _several("--columns", help="Their columns to use, by name or number from 1."),
    _one_of("--measures", values="similarity relatedness mixed", help="What your ratings measure."),
    click.option("--sheet", metavar="NAME", help="The sheet of your workbooks."),
    options.encoding,
    options.missing,
    click.option(
        "--distances/--similarities",
        default=None,
        help="What your ratings are. [default: as their column is named]",
    ),
)
_safeguard_options = options.combined(
    click.option("--draws", type=int, default=2000, show_default=True, help="Resampling draws."),
    click.option("--seed", type=int, default=0, show_default=True, help="Seed of the draws."),
    _one_of("--select", "by", values="average wins", help="Choose a store on the dev items."),
    click.option("--baseline", metavar="NAME", help="The store that wins are counted against."),
    _several("--held-out", metavar="TASK", help="Choose on the other tasks, and report on these."),
    click.option("--mix", is_flag=True, help="Choose once, across all that the tasks measure."),
    click.option("--diagnostics", "everything", is_flag=True, help="Add every diagnostic."),
    _several(
        "--diagnostic",
        help="Add some: frequency, hubs, senses, analogies, qvec, probe, downstream, luce, metric.",
    ),
    click.option(
        "--senses",
        multiple=True,
        metavar="[NAME=]PATTERN",
        help="How keys name senses, as in 'word#2'.",
    ),
    click.option("--frequencies", metavar="FILE|rows", help="Word counts, or the stores' order."),
    click.option("--texts", metavar="FILE", help="Labelled texts for the probe. [default: TREC]"),
    click.option("--downstream", metavar="FILE", help="Each store's scores on your own task."),
)
study_options = options.combined(
    _task_options,
    _result_options,
    _own_file_options,
    _safeguard_options,
    opening_options,
    options.model_options,
    options.resources,
)


def named_stores(given: Iterable[str]) -> dict[str, Any]:
    from fastsim.evaluation.request import by_name, store_name

    return by_name((name or store_name(path), path) for name, path in map(_named, given))


def _named_protocol(name: str, settings: Sequence[str]) -> Any:
    from fastsim.evaluation.protocol import Protocol

    return Protocol(name, **{key: _setting(v) for key, v in _pairs(settings, "--set").items()})


def _choice_arguments(
    by: str | None, baseline: str | None, held_out: list[str], mix: bool
) -> dict[str, Any]:
    """Gather the arguments of `Report.select`; none if no choice is asked for."""
    if not (by or baseline or held_out or mix):
        return {}
    by = by or ("wins" if baseline else "average")
    return {"by": by, "baseline": baseline, "held_out": held_out or None, "mix": mix}


def _study_arguments(**given: Any) -> dict[str, Any]:
    """Gather the keywords of `evaluate`."""
    from fastsim.evaluation.diagnostics.options import chosen_diagnostics

    reading = {
        name: given.pop(name) or None
        for name in ("kind", "columns", "measures", "sheet", "encoding")
    }
    reading |= {name: given.pop(name) for name in ("missing", "distances")}
    chosen = _named_protocol(given["protocol"], given.pop("settings"))
    sources = {name: given.pop(name) for name in ("frequencies", "texts", "downstream")}
    senses = _senses(given.pop("senses"))
    diagnostics = chosen_diagnostics(
        given.pop("everything"),
        given.pop("diagnostic"),
        senses=senses,
        encoding=reading["encoding"],
        **sources,
    )
    sizes = _pairs(given.pop("sizes"), "--corpus-size")
    return given | {
        "tasks": [_task(task, reading) for task in given["tasks"] or ["standard"]],
        "metric": given["metric"] or None,
        "rule": given["rule"] or None,
        "protocol": chosen,
        "corpus_sizes": sizes,
        "diagnostics": diagnostics,
    }


def _named(text: str) -> tuple[str, str]:
    name, equals, path = text.partition("=")
    return (name, path) if equals and not os.path.exists(text) else ("", text)


def _task(text: str, reading: dict[str, Any]) -> Any:
    from fastsim.datasets.public import is_public
    from fastsim.datasets.registry import SUITES
    from fastsim.evaluation.request import TaskFile

    name, path = _named(text)
    if not name and (
        path in SUITES or path == "toefl" or is_public(path) or not os.path.exists(path)
    ):
        return path
    return TaskFile(path, reading | {"name": name or None})


def _pairs(texts: Iterable[str], option: str) -> dict[str, str]:
    if bad := [text for text in texts if "=" not in text]:
        raise InputError(f"{option} takes NAME=VALUE, not {bad[0]!r}")
    return {name: value for name, _, value in (text.rpartition("=") for text in texts)}


def _setting(text: str) -> Any:
    if text.lower() in ("all", "none"):
        return None
    if text.lower() in ("true", "false", "yes", "no"):
        return text.lower() in ("true", "yes")
    try:
        number = float(text)
    except ValueError:
        return text
    return int(number) if number.is_integer() else number


def _senses(texts: Sequence[str]) -> str | dict[str, str] | None:
    if len(texts) == 1 and ("=" not in texts[0] or texts[0].startswith("word=")):
        return texts[0]
    return _pairs(texts, "--senses, when repeated,") or None


@click.command("evaluate")
@click.argument("stores", nargs=-1, required=True)
@study_options
def evaluate_command(stores: Sequence[str], **given: Any) -> None:
    """Score stores on human judgements.

    A store is PATH or NAME=PATH, and may be a sentence model. The exit status is 1 if some task or
    store could not be scored; the others are still reported.

    \b
    fastsim evaluate glove.h5
    fastsim evaluate a.h5 b.h5 c.h5 --tasks pereira --report study.html
    fastsim evaluate glove.h5 --tasks men,rw --tasks my-ratings.xlsx
    """
    _run_study(stores, "scores", given)


@click.command("compare")
@click.argument("first")
@click.argument("others", nargs=-1, required=True)
@study_options
def compare_command(first: str, others: Sequence[str], **given: Any) -> None:
    """Say which differences between stores are real.

    It takes the options of evaluate. A --report that is a picture shows the paired differences,
    and one that is CSV holds the tests.

    \b
    fastsim compare a.h5 b.h5 --tasks faruqui --report differences.pdf
    """
    _run_study([first, *others], "comparisons", given)


@click.command("evaluate-translation")
@click.argument("source")
@click.argument("reference")
@click.argument("dictionary")
@click.option("-k", "k", type=int, multiple=True, default=(1, 5, 10), help="[default: 1, 5 and 10]")
@click.option("--correction", type=click.Choice(["csls"]), help="Discount the hubs.")
@options.encoding
@options.missing
@click.option("--items", is_flag=True, help="Print each word's result instead of the scores.")
@protocol_options
@options.output
@options.resources
@opens("source", "reference")
def evaluate_translation_command(
    protocol: str, settings: Sequence[str], items: bool, style: str | None, **given: Any
) -> None:
    """Score a bilingual dictionary at 1, 5 and 10.

    SOURCE is already in the space of REFERENCE. Each line of DICTIONARY holds a word and one of
    its translations.
    """
    from fastsim.evaluation.translation import evaluate_translation

    found = evaluate_translation(protocol=_named_protocol(protocol, settings), **given)
    table = found.items if items else found.scores.assign(coverage=found.coverage)
    print_table(list(table), list(table.itertuples(index=False, name=None)), style)
    click.echo(f"Tally: {found.tally}", err=True)


@click.command("datasets")
@click.argument("names", nargs=-1)
@click.option("--fetch", is_flag=True, help="Download them now, to work offline later.")
@data_dir_option
@options.output
def datasets_command(
    names: Sequence[str], fetch: bool, data_dir: str | None, style: str | None
) -> None:
    """List the public data sets, or download them.

    NAMES are data sets or the suites standard, pereira and faruqui; without any, all are meant.
    --csv and --json add each one's title, licence and home page.
    """
    from fastsim.datasets import download, registry

    chosen = registry.datasets_of(names)
    problems = []
    for dataset in chosen if fetch else []:
        try:
            download.fetch(dataset.name, data_dir)
        except FastsimError as error:
            problems.append(str(error))
            if isinstance(error, OfflineError):
                break
    more = ["licence"] * bool(style or names) + ["title", "home", "note"] * bool(style)
    records = [
        [data.name, data.measures or data.kind, data.items]
        + ["yes" if download.is_present(data, data_dir) else "no"]
        + [getattr(data, name) for name in ["citation", *more]]
        for data in chosen
    ]
    print_table(["name", "measures", "items", "here", "citation", *more], records, style)
    if not style:
        click.echo(f"\nFolder: {printable(str(download.data_folder(data_dir)))}")
    _report_problems(problems)


def _run_study(stores: Sequence[str], table: str, given: dict[str, Any]) -> None:
    from fastsim.evaluation.report import saving
    from fastsim.evaluation.study import evaluate
    from fastsim_store.store import note_stores
    from fastsim_store.write.atomic import check_targets

    def taken(*names: str) -> dict[str, Any]:
        return {name: given.pop(name) for name in names}

    targets = _targets(table, **taken("reports", "summaries", "items", "words"))
    figures = given.pop("figures")
    figure_format = given.pop("figure_format")
    overwrite = given.pop("overwrite")
    style = given.pop("style")
    details = given.pop("details")
    methods = given.pop("methods")
    choice = _choice_arguments(**taken("by", "baseline", "held_out", "mix"))
    opening = given.pop("spelling"), given.pop("verify"), given
    named = named_stores(stores)
    arguments = _study_arguments(**given)
    inputs = [task for task in arguments["tasks"] if isinstance(task, os.PathLike)]
    inputs += [given[name] for name in ("frequencies", "texts", "downstream") if given[name]]
    opened = open_all(list(named.values()), *opening)
    note_stores(*opened)
    check_targets([path for path, _ in targets], overwrite, *inputs)
    if figures:
        possible = targets + saving.figure_targets(None, figures, figure_format)
        check_targets([path for path, _ in possible], overwrite)
    report = evaluate(dict(zip(named, opened, strict=True)), **arguments)
    if choice:
        _select_store(report, choice)
    if style == "json":
        click.echo(saving.json_text(report))
    elif style == "csv":
        click.echo(saving.table_text(report, table, "csv"))
    elif table == "comparisons" and not details:
        click.echo(saving.terminal_verdicts(report))
    else:
        click.echo(saving.terminal(report, details, problems=False))  # they go to standard error
    if methods:  # apart from output that a program reads
        click.echo("\n".join(["", *map(printable, report.methods().splitlines())]), err=bool(style))
    if figures:
        targets += saving.figure_targets(report, figures, figure_format)
    saving.save(report, targets, overwrite)
    _report_problems(report.problems)


def _targets(
    table: str, reports: Sequence[str], summaries: Sequence[str], **tables: str | None
) -> "list[Target]":
    """List each file to write with the part that it holds, and check their suffixes."""
    from fastsim.evaluation.report.saving import SUMMARY_FORMATS, TABLE_FORMATS, format_of
    from fastsim.figures import IMAGE_FORMATS

    parts = {"csv": table} | dict.fromkeys(
        IMAGE_FORMATS, table.replace("comparisons", "differences")
    )
    targets: list[Target] = [(path, parts.get(format_of(path))) for path in reports]
    targets += [(path, "table") for path in summaries if format_of(path, SUMMARY_FORMATS)]
    return targets + [(p, name) for name, p in tables.items() if p and format_of(p, TABLE_FORMATS)]


def _select_store(report: "Report", choice: dict[str, Any]) -> None:
    try:
        report.select(**choice)
    except FastsimError as error:
        report.problems.append(f"No store was chosen: {error}")


def _report_problems(problems: Sequence[str]) -> None:
    for problem in problems:
        click.echo(f"fastsim: problem: {printable(problem)}", err=True)
    if problems:
        click.get_current_context().exit(_INCOMPLETE)
