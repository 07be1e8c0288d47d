"""Printing a command's result."""

from collections.abc import Sequence

import click

from fastsim.tables import Records, csv_table, json_table, text_table

_STYLES = {None: text_table, "csv": csv_table, "json": json_table}


def print_table(columns: Sequence[str], records: Records, style: str | None) -> None:
    click.echo(_STYLES[style](columns, records))
