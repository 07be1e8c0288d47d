"""What several commands share: their options, and the opening of the stores that they name.

Each option is named as the keyword that it is passed to.
"""

import functools
import os
from collections.abc import Callable
from typing import Any, TypeVar

import click

import fastsim
from fastsim_store.errors import FileError, InputError, warn_caller

Command = TypeVar("Command", bound=Callable[..., Any])

_MODEL = "fastsim.model"  # where a context keeps the `model_options`, if its command has them


def combined(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def read_words(path: str) -> list[str]:
    """Read a list in the command's --encoding, if it has one."""
    from fastsim_store.text import word_lists  # loads NumPy, which --help does without

    return word_lists.read_words(path, encoding=click.get_current_context().params.get("encoding"))


def word_file(
    context: click.Context, option: click.Parameter, path: str | None
) -> list[str] | None:
    return None if path is None else read_words(path)


def count_or_word_file(
    context: click.Context, option: click.Parameter, value: str | None
) -> int | list[str] | None:
    return int(value) if value and value.isdecimal() else word_file(context, option, value)


def _codes(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> list[str] | None:
    return [code for some in given for code in some.split(",")] if given else None


# Eager, so that it is known when another option reads its word list.
encoding = click.option(
    "--encoding", metavar="NAME", is_eager=True, help="For text that is not UTF-8, such as cp1252."
)
missing = click.option(
    "--missing",
    metavar="CODE,...",
    multiple=True,
    callback=_codes,
    help="The codes for a missing answer, or '' for none. [default: NA, -99 and the like]",
)
resources = combined(
    click.option("--memory", metavar="SIZE", help="Memory budget, such as 64MB. [default: 256MiB]"),
    click.option("--threads", type=int, metavar="N", help="Threads to use. [default: all cores]"),
    click.option(
        "--progress/--no-progress",
        default=None,
        help="Show a progress bar. [default: for long work on a terminal]",
    ),
)
temp_dir = click.option("--temp-dir", metavar="DIR", help="Folder for temporary data.")
methods = click.option("--methods", is_flag=True, help="Also print a paragraph for a paper.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace the target if it exists.")
metric = click.option(
    "--metric",
    type=click.Choice(["cosine", "correlation", "dot", "euclidean"]),
    default="cosine",
    show_default=True,
    help="How nearness is measured.",
)
among = click.option(
    "--among",
    metavar="N|FILE",
    callback=count_or_word_file,
    help="Search only the first N rows, or the words in FILE (one a line).",
)
output = combined(
    click.option("--csv", "style", flag_value="csv", help="Print CSV."),
    click.option("--json", "style", flag_value="json", help="Print JSON."),
)


opening_options = combined(
    click.option(
        "--spelling",
        metavar="PATTERN",
        multiple=True,
        help="How a word becomes its key, such as /c/en/{}. Give one for all stores, or one for "
        "each. [default: the store's own]",
    ),
    click.option("--verify", is_flag=True, help="Check every checksum of a store before using it."),
)


def _for_model(context: click.Context, option: click.Parameter, value: object) -> None:
    settings = context.meta.setdefault(_MODEL, {})
    if value is not None:
        settings[option.name] = None if (option.name, value) == ("pooling", "auto") else value


_model_option = functools.partial(click.option, callback=_for_model, expose_value=False)
# With these, a command takes a sentence model wherever `open_all` or `opens` gives it a store.
model_options = combined(
    _model_option(
        "--pooling",
        type=click.Choice(["auto", "mean", "cls", "max", "last"]),
        help="How a sentence model (a folder or hf:// address) pools its tokens. [default: auto, "
        "as its files say]",
    ),
    _model_option(
        "--normalise/--no-normalise",
        default=None,
        help="Scale its vectors to unit length. [default: as its files say]",
    ),
    _model_option("--prompt", metavar="TEXT", help="Its prompt: a name, or text to put first."),
    _model_option("--max-tokens", type=int, metavar="N", help="Where it cuts a long text."),
)


def open_model(address: str) -> "fastsim.Model":
    """Load a model as `model_options` ask."""
    return fastsim.Model(address, **click.get_current_context().meta[_MODEL])


def _model_at(path: str) -> "fastsim.Model | None":
    """Load the model that a path names, if it names one and the command takes them."""
    settings = click.get_current_context().meta.get(_MODEL)
    if settings is None or (os.path.isfile(path) and not path.endswith(".onnx")):
        return None
    from fastsim.models.model import was_loaded
    from fastsim_store.names import store_path
    from fastsim_store.sources.hub import is_hub_address

    if path.endswith(".onnx") or os.path.isdir(os.path.expanduser(path)):
        return open_model(path)
    # An address also names the table of tokens that `get` makes of it.
    if is_hub_address(path) and (settings or not store_path(path).is_file()):
        try:
            return open_model(path)
        except FileError as error:
            advice = f". For its table of words instead, first run: fastsim get {path}"
            raise type(error)(f"{error}{advice * (not settings)}") from error
    if is_hub_address(path) and was_loaded(path):
        warn_caller(f"{path} is its table of words here. For the model, give --pooling")
    return None


def _opened(path: str, spelling: str | None) -> Any:
    """Open a store or, if the command takes them, a model."""
    context = click.get_current_context()
    return _model_at(path) or context.with_resource(fastsim.open(path, spelling=spelling))


def open_all(
    paths: list[str], spellings: tuple[str, ...], verify: bool, settings: dict[str, Any]
) -> list[Any]:
    """Open stores as `opening_options` ask, until the command ends.

    `settings` has the command's other arguments, and so its budget.
    """
    from fastsim.models import is_model

    if len(spellings) not in (0, 1, len(paths)):
        raise InputError(
            f"--spelling is given {len(spellings)} times. Give it once, or once for each store "
            f"({len(paths)}), with {{}} for a store whose keys are plain words"
        )
    each = spellings if len(spellings) > 1 else (spellings or (None,)) * len(paths)
    opened = list(map(_opened, paths, each))
    stores = [one for one in opened if isinstance(one, fastsim.Store)]
    given = click.get_current_context().meta.get(_MODEL)
    if given and not any(map(is_model, [*opened, *settings.values()])):
        option = "--" + min(given).replace("_", "-")
        raise InputError(f"{option} is for a sentence model, but only stores are given")
    for store in stores if verify else ():
        resources = {name: settings.get(name) for name in ("memory", "threads", "progress")}
        fastsim.verify(store, **resources)
    return opened


def opens(*names: str, tables: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Add --spelling and --verify, and hand the command open stores for these arguments' paths.

    The `tables` are arguments that stay paths, unless they name a model.
    """

    def decorate(command: Any) -> Any:
        @functools.wraps(command)
        def run(*, spelling: tuple[str, ...], verify: bool, **given: Any) -> Any:
            for name in filter(given.get, tables):
                given[name] = _model_at(given[name]) or given[name]
            named = {name: given[name] for name in names if given[name] is not None}
            lists = [paths if isinstance(paths, tuple) else (paths,) for paths in named.values()]
            paths = [path for some in lists for path in some]
            stores = iter(open_all(paths, spelling, verify, given))
            for name, value in named.items():
                several = isinstance(value, tuple)
                given[name] = tuple(next(stores) for _ in value) if several else next(stores)
            return command(**given)

        return opening_options(run)

    return decorate
