"""Vectors that have a name: where each is published, and where its store lies once it has been got.

Nothing here downloads. An address on the hub counts as a name.
"""

import difflib
import functools
import hashlib
import os
import re
import shlex
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from fastsim_store.errors import InputError, MissingFileError
from fastsim_store.sources.hub import is_hub_address
from fastsim_store.support.display import printable, quoted
from fastsim_store.support.paths import PathLike, cache_folder

_SUGGESTIONS = 4
_ALIKE = 0.6
_SURELY_MEANT = 0.85  # for what may just as well be the name of a file


class Published(NamedTuple):
    """A table as its makers publish it. What they do not state is None or empty."""

    name: str
    address: str
    dim: int
    licence: str
    about: str
    words: int | None = None
    bytes: int | None = None  # of the download
    md5: str = ""
    member: str | None = None  # if its archive holds other tables too


@functools.cache
def published() -> dict[str, Published]:
    makers = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {each.name: each for each in _tables(**makers)}


def _tables(gensim: Any, glove: Any, fasttext: Any) -> Iterator[Published]:
    for name, words, dim, size, md5, licence, about in gensim["tables"]:
        address = f"{gensim['home']}/{name}/{name}.gz"
        yield Published(name, address, dim, licence, about, words, size, md5)
    for archive, dims, words, size, about in glove["archives"]:
        address = f"{glove['home']}/{archive}.zip"
        for dim in dims:
            name = f"{archive}.{dim}d" if len(dims) > 1 else archive
            member = f"{name}.txt" if len(dims) > 1 else None
            yield Published(name, address, dim, glove["licence"], about, words, size, member=member)
    for code, language in fasttext["languages"].items():
        name = f"cc.{code}.300"
        address = f"{fasttext['home']}/{name}.vec.gz"
        yield Published(name, address, 300, fasttext["licence"], language)


def store_path(name: str) -> Path:
    """Give the place of a name's store in the cache, whether or not it is there yet."""
    if is_hub_address(name):
        address = name.rstrip("/")
        digest = hashlib.sha256(os.fsencode(address)).hexdigest()[:12]
        # Tables and figures call a store by its file's name.
        last = re.sub(r"[^A-Za-z0-9-]+", "_", address.rpartition("/")[2])[:40]
        return cache_folder() / "vectors" / f"{last}-{digest}.h5"
    if name not in published():
        raise _unknown(name)
    return cache_folder() / "vectors" / f"{name}.h5"


def got(given: PathLike) -> Path | None:
    """Find the store of a name that was given in place of a file. None if it is no name.

    One that has not been got, or that is misspelt, is an error that says what to do.
    """
    name = re.sub(r"^hf:[/\\]+", "hf://", os.fsdecode(given))  # a Path keeps only one slash
    if name not in published() and not is_hub_address(name):
        if not os.path.lexists(name) and (alike := _alike(name, _SURELY_MEANT)):
            raise MissingFileError(
                f"{printable(name)} does not exist. If you mean the published vectors {alike[0]}, "
                f"give that name, after: fastsim get {alike[0]}"
            )
        return None
    if (path := store_path(name)).is_file():
        return path
    raise MissingFileError(
        f"{printable(name)} names vectors that have not been downloaded. Get them once with: "
        f"fastsim get {printable(shlex.quote(name))} (in Python, fastsim.load)"
    )


def is_published(given: object) -> bool:
    """Tell whether a path is really one of the names, there being no such file."""
    if not isinstance(given, str | os.PathLike) or os.path.isfile(given):
        return False
    return os.fsdecode(given) in published()


def label(store: PathLike) -> str:
    """Give what tables and figures call a store: its file's name less the ending, or its name."""
    return Path(store).name if is_published(store) or is_hub_address(store) else Path(store).stem


def matching(text: str) -> list[Published]:
    """List the tables whose name or description holds some text."""
    text = text.casefold()
    return [one for one in published().values() if text in f"{one.name} {one.about}".casefold()]


def _alike(name: str, likeness: float) -> list[str]:
    names = {known.casefold(): known for known in published()}
    found = difflib.get_close_matches(name.casefold(), names, _SUGGESTIONS, likeness)
    return [names[each] for each in found]


def _unknown(name: str) -> InputError:
    wrong = f"there are no vectors called {quoted(name)}"
    if os.path.isfile(os.path.expanduser(name)):
        return InputError(f"{wrong}. For a file, use fastsim convert, or fastsim.open on a store")
    if re.fullmatch(r"[\w.-]+/[\w.-]+", name):
        return InputError(f"{wrong}. For a model on the hub, give hf://{printable(name)}")
    terms = set(re.findall(r"[^\W_]+", name.casefold())) - {"fasttext", "crawl", "cc", "300"}
    spoken = [
        one.name
        for one in published().values()
        if one.name.startswith("cc.") and terms & {one.name.split(".")[1], one.about.casefold()}
    ]
    holding = [one.name for one in matching(name)]
    guesses = [*_alike(name, _SURELY_MEANT), *spoken, *holding, *_alike(name, _ALIKE)]
    guess = ", ".join(list(dict.fromkeys(guesses))[:_SUGGESTIONS])
    return InputError(f"{wrong}.{f' Did you mean {guess}?' * bool(guess)} See: fastsim get --list")
