"""`fastsim --help` lists every command once, under the job that it does."""

import importlib
import pkgutil
import re

import click
from click.testing import CliRunner

from fastsim import cli
from fastsim.cli.main import main


def groups():
    text = CliRunner().invoke(main, ["--help"]).output
    sections = re.findall(r"^(\S.*):\n((?:  .*\n)+)", text, re.MULTILINE)
    return {job: lines for job, lines in sections if job != "Options"}


def names(lines):
    return re.findall(r"^  (\S+)", lines, re.MULTILINE)


def test_every_command_that_is_defined_is_listed_once():
    defined = {
        thing.name
        for module in pkgutil.iter_modules(cli.__path__, "fastsim.cli.")
        for name, thing in vars(importlib.import_module(module.name)).items()
        if isinstance(thing, click.Command) and name.endswith("_command")
    }
    defined -= set(main.get_command(None, "plot").commands)  # which its own help lists
    listed = names("".join(groups().values()))
    assert listed == main.list_commands(None)
    assert sorted(listed) == sorted(defined)


def test_commands_stand_under_their_jobs():
    job_of = {name: job for job, lines in groups().items() for name in names(lines)}
    assert job_of["convert"] == job_of["transform"] == "Make a store"
    assert job_of["neighbours"] == job_of["analogy"] == "Search a store"
    assert job_of["score"] == job_of["stimuli"] == "Design and score an experiment"


def test_summaries_are_whole_and_share_a_column():
    lines = "".join(groups().values())
    assert "..." not in lines
    assert len(set(map(len, re.findall(r"^  \S* +", lines, re.MULTILINE)))) == 1
