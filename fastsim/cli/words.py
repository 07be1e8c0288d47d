"""The command that matches texts to a store, and the look-up options that others share."""

from collections.abc import Callable, Sequence
from typing import Any

import click

import fastsim
from fastsim.cli import options
from fastsim.cli.options import opens
from fastsim.cli.output import print_table


def _lookup(context: click.Context, option: click.Parameter, value: str) -> "str | fastsim.Lookup":
    from fastsim.words.lookup import Lookup

    if value in ("exact", "flexible"):
        return value
    try:
        return Lookup([step.strip() for step in value.split(",") if step.strip()])
    except fastsim.FastsimError as error:
        raise click.BadParameter(f"give exact, flexible, or steps with commas: {error}") from error


def lookup_option(default: str = "exact") -> Callable[[Any], Any]:
    return click.option(
        "--lookup",
        metavar="exact|flexible|STEPS",
        default=default,
        show_default=True,
        callback=_lookup,
        help="Take each text as a key, or also respell it and compose phrases. Flexible is the "
        "steps exact,respelt,subwords,composed,encoded.",
    )


def lookup_options(lookup: str = "exact", unknown: str = "error") -> Callable[[Any], Any]:
    return options.combined(
        lookup_option(lookup),
        click.option(
            "--unknown",
            type=click.Choice(["error", "skip"]),
            default=unknown,
            show_default=True,
            help="Stop at a text that has no vector, or warn and go on.",
        ),
    )


@click.command("match")
@click.argument("store")
@click.argument("texts", nargs=-1, metavar="TEXT...")
@click.option("--from", "source", metavar="FILE", help="Read more from FILE: one text a line.")
@lookup_option("flexible")
@click.option(
    "--suggest",
    default=100,
    show_default=True,
    metavar="N",
    help="Suggest keys for the first N unknown texts.",
)
@options.output
@click.option("--memory", metavar="SIZE", help="Memory budget, such as 64MB.")
@opens("store")
def match_command(
    store: "fastsim.Store",
    texts: Sequence[str],
    source: str | None,
    suggest: int,
    style: str | None,
    **keywords: Any,
) -> None:
    """Show how each TEXT is found, and the coverage.

    Example: fastsim match glove.h5 King "polar bear" elephnat
    """
    from fastsim.words.match import match_columns
    from fastsim.words.resolver import resolve
    from fastsim.words.tally import shown_share, shown_statuses, tally_of
    from fastsim.words.unknown import shown_keys
    from fastsim_store.text.word_lists import read_words

    texts = [*texts, *(read_words(source, as_typed=True) if source else [])]
    if not texts:
        raise click.UsageError("Give some texts, or a file of them with --from.")
    found = resolve(store, texts, name="texts", **keywords)
    columns = match_columns(found, suggest)
    if style != "json":
        columns["keys"] = map(shown_keys, columns["keys"])
        columns["suggestions"] = (", ".join(some or ()) for some in columns["suggestions"])
    print_table(list(columns), zip(*columns.values(), strict=True), style)

    tally = tally_of(found)
    asked = tally["rows"] - tally["empty"]
    share = f"{tally['scored']:,} of {asked:,} ({shown_share(tally['scored'], asked)})"
    click.echo(f"Coverage: {share}: {shown_statuses(tally)}", err=style is not None)
