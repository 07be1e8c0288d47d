"""The command's entry point, and the one place where errors become messages."""

import importlib
import io
import sys
import warnings
from typing import Any

import click

from fastsim_store import __version__
from fastsim_store.errors import FastsimError
from fastsim_store.support.display import printable

# As --help lists them: each job's commands, with the module that defines `<command>_command`.
_GROUPS = {
    "Take a tour": {
        "demo": "demo",
    },
    "Make a store": {
        "get": "get",
        "convert": "convert",
        "encode": "encode",
        "lsa": "convert",
        "transform": "convert",
        "align": "convert",
        "join": "convert",
        "drop": "jobs",
    },
    "Inspect or export a store": {
        "info": "stores",
        "match": "words",
        "verify": "stores",
        "renew": "stores",
        "export": "stores",
    },
    "Search a store": {
        "neighbours": "search",
        "analogy": "search",
        "similarity": "search",
        "rank": "search",
        "within": "search",
        "graph": "search",
    },
    "Find close pairs, and check an approximate index": {
        "pairs": "jobs",
        "duplicates": "jobs",
        "export-graph": "jobs",
        "recall": "jobs",
    },
    "Design and score an experiment": {
        "stimuli": "experiments",
        "score": "experiments",
        "measure": "experiments",
        "mantel": "experiments",
        "plot": "plot",
    },
    "Test stores against people's judgements": {
        "evaluate": "evaluation",
        "compare": "evaluation",
        "evaluate-translation": "evaluation",
        "datasets": "evaluation",
    },
    "Compare two spaces": {
        "overlap": "measures",
        "drift": "measures",
        "rank-correlation": "measures",
        "rsa": "measures",
        "spaces": "measures",
        "spearman": "measures",
    },
    "Measure hubs and frequency effects": {
        "hubness": "measures",
        "frequency-law": "measures",
    },
    "Look after the installation": {
        "cache": "upkeep",
        "compile": "upkeep",
    },
}
_COMMANDS = {name: module for group in _GROUPS.values() for name, module in group.items()}
_ALIASES = {"neighbors": "neighbours"}
_BAD_INPUT = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = _ALIASES.get(cmd_name, cmd_name)
        return _load(name) if name in _COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))  # so that all groups share one column
        for job, names in _GROUPS.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), _summary(name)) for name in names])

    def invoke(self, ctx: click.Context) -> Any:
        from fastsim_store.support.inputs import one_call  # which --help does without

        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                # A pipe or file would get Windows' code page, which lacks most letters.
                encoding = None if stream.isatty() else "utf-8"
                stream.reconfigure(encoding=encoding, errors="backslashreplace")
        # Options read files too, which the command must not replace.
        with warnings.catch_warnings(), one_call():
            warnings.showwarning = lambda message, *where, **more: _say("warning", message)
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise  # click ends quietly on it
            except (FastsimError, OSError) as error:
                _say("error", error)
                ctx.exit(_BAD_INPUT)


def _load(name: str) -> click.Command:
    module = importlib.import_module(f"fastsim.cli.{_COMMANDS[name]}")
    command: click.Command = getattr(module, f"{name.replace('-', '_')}_command")
    return command


def _summary(name: str) -> str:
    """Give the first sentence of a command's help, uncut."""
    return _load(name).get_short_help_str(limit=sys.maxsize)


def _say(kind: str, message: object) -> None:
    lines = map(printable, str(message).split("\n"))
    click.echo(f"fastsim: {kind}: " + "\n".join(lines), err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="fastsim")
def main() -> None:
    """Exact search and evaluation of word embeddings, from disk, in fixed memory.

    \b
    Convert once:  fastsim convert glove.840B.300d.zip glove.h5
    Then ask:      fastsim neighbours glove.h5 king paris
    """
