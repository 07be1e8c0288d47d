"""The interface that the user docs show, as facts about each name.

At a release, and only then, record it with: python -m tests.interface tests/data/interface.json
"""

import dataclasses
import dis
import inspect
import json
import re
import sys
from pathlib import Path

import click

import fastsim
from fastsim.cli.main import main
from fastsim_store import errors

ROOT = Path(__file__).parent.parent
REQUIRES = "requires "
_FOR_CONTRIBUTORS = {"architecture", "contributing", "exactness"}
# Ways in which an object is used without naming a member.
_PROTOCOLS = {
    *("__call__", "__contains__", "__enter__", "__getitem__", "__iter__", "__len__"),
    *("__array__", "__float__", "_repr_html_"),
}
# Members that are there, but whose own members the manual does not promise.
_OPAQUE = {"raw", "outcomes", "frequencies", "section", "plots"}


def is_ours(thing):
    return str(getattr(thing, "__module__", "")).startswith("fastsim")


def exported(module=fastsim):
    """Each exported name in full, with what it names."""
    for name in module.__all__:
        thing = getattr(module, name)
        if inspect.ismodule(thing):
            yield from exported(thing)
        else:
            yield f"{module.__name__}.{name}", thing


def members(cls):
    """Public methods and properties by name, and attributes with the text of their annotations."""
    found = {}
    for base in filter(is_ours, reversed(cls.__mro__)):
        found |= dict.fromkeys(_assigned(base), "")
        found |= {name: inspect.getattr_static(base, name) for name in vars(base)}
        found |= {name: str(kind) for name, kind in inspect.get_annotations(base).items()}
    public = (name for name in found if not name.startswith("_") or name in _PROTOCOLS)
    return {name: function_of(found[name]) for name in public}


def function_of(member):
    """The function behind a property, class method or cached property, else the member itself."""
    for name in ("fget", "__func__", "func"):
        member = getattr(member, name, member)
    return member


def describe():
    facts = {}
    for name, thing in exported():
        _describe(name, thing, facts, ())
    for name, kind in vars(errors).items():
        if inspect.isclass(kind) and issubclass(kind, Exception):
            facts[f"fastsim_store.errors.{name}"] = _bases(kind)
    facts["fastsim.datasets.DATASETS"] = sorted(fastsim.datasets.DATASETS)
    for name in [*main.list_commands(None), "neighbors"]:
        _describe_command(f"fastsim {name}", main.get_command(None, name), facts)
    return facts


def documented(facts):
    """Keep the commands, and the names whose every part the user docs show."""
    words = _words_shown()
    on_site = {name for name, _ in exported()}
    internal = set()
    for name, thing in exported():
        for member, value in members(thing).items() if inspect.isclass(thing) else ():
            text = inspect.getdoc(value) if inspect.isfunction(value) else None
            if text:
                (internal if text.startswith("Internal") else on_site).add(f"{name}.{member}")

    def is_shown(name):
        name = name.removesuffix("()")
        owner, _, last = name.rpartition(".")
        if name in on_site or not owner or name == "fastsim_store.errors":
            return True
        return name not in internal and last in words | _PROTOCOLS and is_shown(owner)

    hidden = {f"is {name}" for name in vars(errors) if name not in words}
    return {
        name: [fact for fact in each if fact not in hidden]
        for name, each in facts.items()
        if is_shown(name)
    }


def _words_shown():
    """The names in the code of the manual, and in the docstrings that its site prints."""
    pages = [page for page in ROOT.glob("docs/*.md") if page.stem not in _FOR_CONTRIBUTORS]
    texts = [page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *pages]]
    docstrings = [inspect.getdoc(thing) or "" for _, thing in exported() if is_ours(thing)]
    code = re.findall(r"```.*?```|`[^`]+`", "\n".join(texts + docstrings), re.DOTALL)
    # A docstring's examples, and the entries under its Parameters, Attributes and Returns.
    code += re.findall(r"^>>> .*|^[\w, ]+(?= : |\n    )", "\n".join(docstrings), re.MULTILINE)
    return set(re.findall(r"\w+", " ".join(code)))


def broken(released, current):
    """What a program written for `released` can no longer rely on."""
    for name, facts in released.items():
        if name not in current:
            yield f"{name} is gone"
            continue
        # A keyword may also come to be given by its place.
        kept = {*current[name], *(re.sub(r"^\d+: ", "", fact) for fact in current[name])}
        # And a command's argument may come to repeat.
        now = [fact.removesuffix("...") if fact not in facts else fact for fact in current[name]]
        kept |= set(now)
        for fact in facts:
            if fact not in kept and not fact.startswith(REQUIRES):
                yield f"{name} has lost: {fact}"
        for fact in now:
            if fact not in facts and fact.startswith(REQUIRES):
                yield f"{name} now {fact}"


def _describe(name, thing, facts, outer):
    facts.setdefault(name, [])
    if inspect.isclass(thing) and is_ours(thing):
        made_by_users = not outer and not issubclass(thing, Exception)
        facts[name] += _bases(thing) + (_parameters(thing) if made_by_users else [])
        facts[name] += [
            f"field {n}: {field}" for n, field in enumerate(getattr(thing, "_fields", ()))
        ]
        for member, value in members(thing).items():
            path, inside = f"{name}.{member}", (*outer, thing)
            facts.setdefault(path, [])
            if member in _OPAQUE:
                continue
            if inspect.isfunction(value) and inspect.isroutine(getattr(thing, member)):
                _describe(path, value, facts, inside)
            else:
                _describe_result(path, value, thing, facts, inside)
    elif inspect.isfunction(thing):
        if name.rpartition(".")[2] not in _PROTOCOLS:  # whose parameters no caller names
            facts[name] += _parameters(thing)
        _describe_result(f"{name}()", thing, thing, facts, (*outer, thing))


def _describe_result(name, source, home, facts, outer):
    """A class that is not exported is known by the way to it, so it is free to move."""
    text = str(source.__annotations__.get("return")) if inspect.isfunction(source) else str(source)
    public = [thing for _, thing in exported()]
    for path in re.findall(r"[\w.]+", text):
        module, _, last = path.rpartition(".")
        kind = getattr(sys.modules.get(module or home.__module__), last, None)
        if inspect.isclass(kind) and is_ours(kind) and kind not in outer:
            if any(kind is thing for thing in public):
                facts.setdefault(name, []).append(f"is {kind.__name__}")
            else:
                _describe(name, kind, facts, outer)


def _parameters(function):
    facts = []
    listed = inspect.signature(function).parameters.values()
    for place, each in enumerate(each for each in listed if each.name not in ("self", "cls")):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            facts.append(each.kind.description)
            continue
        facts.append(each.name if each.kind == each.KEYWORD_ONLY else f"{place}: {each.name}")
        required = each.default is each.empty
        facts.append(REQUIRES + each.name if required else f"{each.name}={_shown(each.default)}")
    return facts


def _shown(default):
    return type(default).__name__ if dataclasses.is_dataclass(default) else repr(default)


def _bases(cls):
    error = issubclass(cls, Exception)
    kept = (base for base in cls.__mro__[1:-1] if error or base is tuple)
    return [f"is {base.__name__}" for base in kept]


def _assigned(cls):
    """The attributes that a class's own __init__ sets."""
    code = getattr(inspect.unwrap(vars(cls).get("__init__")), "__code__", None)
    steps = dis.get_instructions(code) if code else ()
    return [step.argval for step in steps if step.opname == "STORE_ATTR"]


def _describe_command(name, command, facts):
    facts[name] = []
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for each in command.params:
        flags = [*each.opts, *each.secondary_opts]
        if each in arguments:
            flags = [f"argument {arguments.index(each)}" + "..." * (each.nargs == -1)]
        label = flags[0]
        facts[name] += flags + [REQUIRES + label] * each.required
        facts[name] += [f"{label} takes no value"] * getattr(each, "is_flag", False)
        facts[name] += [f"{label} repeats"] * each.multiple
        facts[name] += [f"{label} may be {choice}" for choice in getattr(each.type, "choices", ())]
        if type(each.default) in (int, float, str):
            facts[name].append(f"{label}={each.default}")
    for inner, each in getattr(command, "commands", {}).items():
        _describe_command(f"{name} {inner}", each, facts)


if __name__ == "__main__":
    shown = sorted(documented(describe()).items())
    lines = (f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in shown)
    Path(sys.argv[1]).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
