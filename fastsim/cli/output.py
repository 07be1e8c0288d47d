"""Printing a command's result."""

import itertools
from collections.abc import Iterable, Sequence

import click

from fastsim.tables import Records, csv_table, json_table, text_table

_STYLES = {None: text_table, "csv": csv_table, "json": json_table}
_LINES_AT_ONCE = 2**11


def print_table(columns: Sequence[str], records: Records, style: str | None) -> None:
    click.echo(_STYLES[style](columns, records))


def print_pieces(pieces: Iterable[tuple[Sequence[str], Records]], style: str | None) -> None:
    """Print tables that have the same columns as one, holding a piece at a time."""
    begun = False
    columns: Sequence[str] = ()
    for columns, records in pieces:
        lines = iter(records)
        # A table for the terminal is aligned as a whole.
        while some := list(itertools.islice(lines, _LINES_AT_ONCE if style else None)):
            text = _STYLES[style](columns, some)
            if style == "json":
                click.echo((",\n" if begun else "[\n") + text[2:-2], nl=False)
            else:
                click.echo(text.partition("\n")[2] if begun else text)
            begun = True
    if not begun:
        print_table(columns, [], style)
    elif style == "json":
        click.echo("\n]")
