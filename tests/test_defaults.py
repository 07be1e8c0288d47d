"""The manual's table of defaults agrees with the signatures."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import fastsim

PAGE = (Path(__file__).parent.parent / "docs" / "defaults.md").read_text(encoding="utf-8")
ROWS = [line.split("|")[1:4] for line in PAGE.splitlines() if line.startswith("| `")]


def in_code(cell):
    return re.findall(r"`([^`]+)`", cell)


def in_signatures(argument):
    found = {}
    for name in set(fastsim.__all__) - {"neighbors"}:
        if inspect.isfunction(function := getattr(fastsim, name)):
            parameter = inspect.signature(function).parameters.get(argument)
            if parameter and parameter.default is not parameter.empty:
                found[name] = repr(parameter.default)
    return found


@pytest.mark.parametrize("argument", sorted({in_code(row[0])[0] for row in ROWS}))
def test_every_function_with_the_argument_has_the_default_shown(argument):
    actual = in_signatures(argument)
    shown = {}
    for name, default, functions in ROWS:
        if in_code(name) == [argument]:
            named = in_code(functions) or actual.keys() - shown.keys()
            assert named, "no function is left for this row"
            shown |= dict.fromkeys(named, repr(ast.literal_eval(in_code(default)[0])))
    assert shown == actual
