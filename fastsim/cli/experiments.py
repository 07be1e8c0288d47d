"""Commands for experiments: scoring rows or people, choosing stimuli, and testing a matrix."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import click

import fastsim
from fastsim.cli import options
from fastsim.cli.options import open_all, opening_options, opens
from fastsim.cli.output import print_table
from fastsim.cli.words import lookup_option, lookup_options

_reading = options.combined(
    click.option("--sheet", metavar="NAME", help="Which sheet, if a workbook has several tables."),
    options.encoding,
    options.missing,
)
_seed = click.option("--seed", default=0, show_default=True, help="For the random choices.")


def _print_frame(frame: Any, style: str | None) -> None:
    from fastsim.experiments.saving import records

    rows = records(frame)
    print_table(list(next(rows)), rows, style)


def _print_methods(wanted: bool, paragraph: str, style: str | None) -> None:
    if wanted:  # apart from output that a program reads
        click.echo(f"\n{paragraph}", err=style is not None)


@click.command("score")
@click.argument("stores", nargs=-1, required=True, metavar="STORE...")
@click.argument("table")
@click.option("--columns", metavar="CUE,RESPONSE", help="The two columns that hold the words.")
@click.option("-o", "--output", metavar="FILE", help="Write .csv, .tsv or .xlsx. [default: print]")
@click.option("--rank", is_flag=True, help="Add the response's place among the cue's neighbours.")
@click.option("--density", is_flag=True, help="Add each word's mean score with its K nearest.")
@click.option("-k", default=20, show_default=True, help="Neighbours for --density.")
@options.metric
@options.among
@lookup_option("flexible")
@_reading
@options.overwrite
@options.output
@options.resources
@options.methods
@options.model_options
@opening_options
def score_command(
    stores: Sequence[str],
    table: str,
    density: bool,
    k: int,
    style: str | None,
    spelling: tuple[str, ...],
    verify: bool,
    methods: bool,
    **keywords: Any,
) -> None:
    """Add to each row of TABLE the similarity of two words.

    TABLE is a CSV, TSV or Excel file, and is never changed. Several stores give a column each,
    named after the file, or as in NAME=PATH. A STORE may be a sentence model.

    Example: fastsim score glove.h5 in.xlsx --columns cue,response -o out.xlsx
    """
    from fastsim.evaluation.request import by_name
    from fastsim.words.tally import shown_share, shown_statuses, shown_unknown

    names, paths = zip(*map(_named, stores), strict=True)
    opened = by_name(zip(names, open_all(list(paths), spelling, verify, keywords), strict=True))
    scored = fastsim.score(opened, table, density=density and k, **keywords)
    if keywords["output"] is None:
        _print_frame(scored, style)
    else:
        click.echo(f"Wrote {len(scored):,} rows to {keywords['output']}")
    for name, tally in scored.attrs["coverage"].items():
        whose = f" of {name}" if len(stores) > 1 else ""
        share = shown_share(tally["scored"], tally["rows"])
        said = f"Tally{whose}: {tally}\n"
        said += f"Coverage{whose}: {tally['scored']:,} of {tally['rows']:,} rows ({share})"
        if words := shown_statuses(tally):
            said += f". Words: {words}"
        if unknown := shown_unknown(tally):
            said += f"\nCommonest unknown: {unknown}"
        click.echo(said, err=style is not None)
    _print_methods(methods, scored.attrs["methods"], style)


@click.command("measure")
@click.argument("store")
@click.argument("table")
@click.argument("measure")
@click.option("--by", metavar="NAME,...", help="The columns that tell participants apart.")
@click.option("--columns", metavar="NAME,...", help="The columns of answers; * is any text.")
@click.option("--order", metavar="NAME", help="A column of numbers that orders the answers.")
@click.option("-o", "--output", metavar="FILE", help="Write .csv, .tsv or .xlsx. [default: print]")
@click.option("--count", default=7, show_default=True, help="For dat: the words to score.")
@click.option("--valid", metavar="FILE", help="For dat: the word list. [default: its authors']")
@click.option("--any-word", is_flag=True, help="For dat: count any word of the store.")
@click.option("--data-dir", metavar="DIR", help="The folder of the public data sets.")
@lookup_option("flexible")
@_reading
@options.overwrite
@options.output
@options.resources
@options.methods
@options.model_options
@opens("store")
def measure_command(
    store: "fastsim.Store",
    valid: str | None,
    any_word: bool,
    style: str | None,
    methods: bool,
    **keywords: Any,
) -> None:
    """Score each participant's answers in TABLE.

    MEASURE is dat (the Divergent Association Task), forward_flow, switches (with cluster sizes, in
    verbal fluency) or dsi (divergent semantic integration, on static vectors). TABLE has a row for
    each answer, or a column for each. STORE may be a sentence model.

    Example: fastsim measure glove.h5 answers.csv dat --by id --columns "word*" -o scores.csv
    """
    from fastsim.words.tally import shown_unknown

    if any_word and valid:
        raise click.UsageError("Give --valid or --any-word, not both.")
    if keywords["by"] == "":
        keywords["by"] = []
    result = fastsim.measure(store, valid=False if any_word else valid, **keywords)
    if keywords["output"] is None:
        _print_frame(result, style)
    else:
        click.echo(f"Wrote {len(result):,} rows to {keywords['output']}")
    unit = "words" if keywords["measure"].casefold() == "dsi" else "answers"
    said = f"Tally of the {unit}: {result.attrs['tally']}"
    if unknown := shown_unknown(result.attrs["tally"]):
        said += f"\nCommonest unknown: {unknown}"
    click.echo(said, err=style is not None)
    _print_methods(methods, result.attrs["methods"], style)


def _named(store: str) -> tuple[str, str]:
    from fastsim_store.names import label

    name, equals, path = store.partition("=")
    return (name, path) if equals and not os.path.exists(store) else (label(store), store)


def _settings(form: str, size: int) -> Callable[..., dict[str, Any]]:
    """Make the reader of an option that is repeated as NAME=NUMBER or NAME=NUMBER,NUMBER."""

    def read(context: click.Context, option: click.Parameter, given: list[str]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for text in given:
            name, _, rest = text.rpartition("=")
            try:
                values = tuple(map(float, re.split("[,:]", rest)))
            except ValueError:
                values = ()
            if not name or len(values) != size or name in found:
                raise click.BadParameter(f"give {form}, once for each name, not {text!r}")
            found[name] = values if size > 1 else values[0]
        return found

    return read


@click.command("stimuli")
@click.argument("store")
@click.argument("targets", nargs=-1, metavar="TARGET...")
@click.option("--from", "source", metavar="FILE", help="Read more targets from FILE, one a line.")
@click.option(
    "--band",
    "bands",
    metavar="NAME=LOW,HIGH",
    multiple=True,
    required=True,
    callback=_settings("NAME=LOW,HIGH", 2),
    help="A condition, and its similarities to the target; repeatable.",
)
@click.option(
    "--lexicon",
    metavar="FILE|N",
    help="A table with a column of words, or the store's first N rows. [default: the whole store]",
)
@click.option(
    "--match",
    metavar="COLUMN=MOST",
    multiple=True,
    callback=_settings("COLUMN=MOST", 1),
    help="The greatest difference in `length` or a column among one target's words; repeatable.",
)
@click.option("-o", "--output", metavar="FILE", help="Write .csv, .tsv or .xlsx. [default: print]")
@_seed
@click.option("--exclude", multiple=True, metavar="WORD", help="Never choose WORD; repeatable.")
@click.option(
    "--exclude-from", metavar="FILE", callback=options.word_file, help="Never choose FILE's words."
)
@click.option("--counterbalance", is_flag=True, help="Deal the items into lists by a Latin square.")
@click.option("--allow-targets", is_flag=True, help="Let one target be a word of another.")
@click.option("--allow-variants", is_flag=True, help="Allow a target's own cases and inflections.")
@options.metric
@lookup_option("flexible")
@_reading
@options.overwrite
@options.output
@options.resources
@options.temp_dir
@options.methods
@opens("store")
def stimuli_command(
    store: "fastsim.Store",
    targets: Sequence[str],
    source: str | None,
    lexicon: str | None,
    output: str | None,
    overwrite: bool,
    style: str | None,
    exclude_from: list[str] | None,
    methods: bool,
    **keywords: Any,
) -> None:
    """Pick matched words for each TARGET and condition.

    Example: fastsim stimuli glove.h5 doctor river --band related=0.45,1 --band
    unrelated=-0.1,0.15 --lexicon 20000 --match length=0
    """
    from fastsim.experiments.saving import table_target, write_frames
    from fastsim.experiments.stimuli import sheets_of

    targets = [*targets, *(options.read_words(source) if source else [])]
    if not targets:
        raise click.UsageError("Give some targets, or a file of them with --from.")
    keywords["exclude"] = [*keywords["exclude"], *(exclude_from or [])]
    words = int(lexicon) if lexicon and lexicon.isdecimal() else lexicon
    with ExitStack() as stack:
        target = output and stack.enter_context(table_target(output, overwrite, source, lexicon))
        found = fastsim.stimuli(store, targets, lexicon=words, **keywords)
        if target:
            write_frames(*target, sheets_of(found))
    if output:
        click.echo(f"Wrote {len(found.items):,} items to {output}")
    else:
        _print_frame(found.items, style)
    click.echo(f"\n{found!r}", err=style is not None)
    _print_methods(methods, found.methods(), style)


@click.command("mantel")
@click.argument("store")
@click.argument("judgements")
@click.option("--distances", is_flag=True, help="The judgements are distances.")
@click.option("--other", metavar="STORE", help="Test whether this store fits differently.")
@click.option("--control", metavar="FILE", help="A matrix, table or store to hold constant.")
@click.option("--groups", metavar="FILE", help="A table of words and their categories.")
@click.option("--words", metavar="FILE", callback=options.word_file, help="Use only these words.")
@click.option("--permutations", default=10_000, show_default=True, help="Orders of the words.")
@click.option(
    "--alternative",
    type=click.Choice(["greater", "less", "two-sided"]),
    default="greater",
    show_default=True,
    help="What p tests for; greater is agreement.",
)
@click.option("--plot", metavar="FILE", help="Draw both matrices, as .pdf, .svg or .png.")
@_seed
@options.metric
@lookup_options("flexible", "skip")
@click.option("--columns", metavar="WORD1,WORD2,VALUE", help="Those of a long table.")
@_reading
@options.overwrite
@options.output
@options.resources
@options.methods
@options.model_options
@opens("store", "other", tables=("judgements", "control"))
def mantel_command(
    store: "fastsim.Store",
    plot: str | None,
    overwrite: bool,
    style: str | None,
    methods: bool,
    **keywords: Any,
) -> None:
    """Test a matrix of judgements against the vectors.

    JUDGEMENTS is a labelled square matrix, a table of two words and a value, or, with --words,
    another store. A sentence model may stand for any store.

    Example: fastsim mantel glove.h5 animals.csv --plot animals.pdf
    """
    from fastsim.figures import figure_format
    from fastsim_store.store import note_stores
    from fastsim_store.write.atomic import check_targets

    if plot:
        figure_format(plot)
        note_stores(store, keywords["other"])
        check_targets([plot], overwrite, *map(keywords.get, ["judgements", "control", "groups"]))
    result = fastsim.mantel(store, **keywords)
    if plot:
        result.plot(plot, overwrite=overwrite)
    if style is None:
        click.echo(repr(result))
        return _print_methods(methods, result.methods(), style)
    figures = {"words": len(result.model), **vars(result)}
    names = ["statistic", "p", "permutations", "words", "pairs", "coverage"]
    names += ["other_statistic", "other_p", "difference", "p_difference"] * (
        keywords["other"] is not None
    )
    if result.groups is not None:
        figures["groups"] = result.groups.nunique()
        names.append("groups")
    print_table(names, [[figures[name] for name in names]], style)
    click.echo(f"Tally of the words: {result.tally}", err=True)
    _print_methods(methods, result.methods(), style)
