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

# In the order of --help: each command, and the module that defines `<command>_command`.
_COMMANDS = {
    **dict.fromkeys(["convert", "lsa"], "convert"),
    **dict.fromkeys(["info", "verify", "export"], "stores"),
    **dict.fromkeys(["transform", "align", "join"], "convert"),
    "match": "words",
    **dict.fromkeys(["neighbours", "analogy", "similarity", "rank", "within", "graph"], "search"),
    **dict.fromkeys(["overlap", "drift", "hubness", "frequency-law"], "measures"),
    **dict.fromkeys(["spearman", "rank-correlation", "rsa", "spaces"], "measures"),
    **dict.fromkeys(["evaluate", "compare", "evaluate-translation", "datasets"], "evaluation"),
    **dict.fromkeys(["score", "stimuli", "mantel"], "experiments"),
    "demo": "demo",
}
_ALIASES = {"neighbors": "neighbours"}
_BAD_INPUT = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = _ALIASES.get(cmd_name, cmd_name)
        if name not in _COMMANDS:
            return None
        module = importlib.import_module(f"fastsim.cli.{_COMMANDS[name]}")
        command: click.Command = getattr(module, f"{name.replace('-', '_')}_command")
        return command

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                # A pipe or file would get Windows' code page, which lacks most letters.
                encoding = None if stream.isatty() else "utf-8"
                stream.reconfigure(encoding=encoding, errors="backslashreplace")
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *where, **more: _say("warning", message)
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise  # click ends quietly on it
            except (FastsimError, OSError) as error:
                _say("error", error)
                ctx.exit(_BAD_INPUT)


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
