"""Which files of a folder, a pattern or a list are shards, and their order."""

import glob
import itertools
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from fastsim_store.errors import InputError, MissingFileError
from fastsim_store.sources.base import Request, listing
from fastsim_store.support.display import printable
from fastsim_store.support.paths import PathLike
from fastsim_store.text.streams import reading

# What tools leave beside the shards that they write.
_COMPANION = re.compile(
    r"\..*|_(success|(common_)?metadata|(started|committed)_\d+)"
    r"|(readme|licen[cs]e|notice|(md5|sha\d+)sums?)(\.(txt|rst))?"
    r"|(config|state|manifest|metadata|dataset_\w+)\.json"
    r"|.*\.(vocab|md|ya?ml|toml|py|ipynb|sh|log|crc|md5|sha\d+)",
    re.IGNORECASE,
)
_SPLIT = re.compile(
    r"(?<![a-z])(train|test|val(?:id(?:ation)?)?|dev|corpus|query|queries)(?![a-z])"
)
_COUNTED = re.compile(r"(.*?)\d+-of-(\d+)")
_TRIED = 8  # files of one kind


def natural(path: PathLike) -> list[tuple[str, int, str]]:
    """Give a key that sorts part-10 after part-9."""
    parts = re.findall(r"(\D*)(\d*)", os.fsdecode(path))
    return [(text, int(digits or -1), digits) for text, digits in parts]


def in_natural_order(shards: Sequence[object], request: Request) -> list[object]:
    """Sort each run of names that differ only in their numbers, as a shell leaves them unsorted."""

    def family(shard: object) -> str | None:
        if not isinstance(shard, str | os.PathLike):
            return None
        return re.sub(r"\d+", "0", os.fsdecode(shard))

    ordered: list[object] = []
    for name, group in itertools.groupby(shards, family):
        run: list[Any] = list(group)
        ordered += run if name is None else sorted(run, key=natural)
    moved = [new for old, new in zip(shards, ordered, strict=True) if old is not new]
    if moved and request.words is not None:
        raise InputError(
            f"shards are read in natural order, which moves {printable(str(moved[0]))}, so words= "
            "(--words) may not fit them. List both in that order, or give a pattern in quotes"
        )
    return ordered


def is_pattern(source: PathLike) -> bool:
    path = os.path.expanduser(os.fsdecode(source))
    return any(mark in path for mark in "*?[") and "\0" not in path and not os.path.lexists(path)


def matching_files(pattern: PathLike) -> list[Path]:
    text = os.fsdecode(pattern)
    found = filter(os.path.isfile, glob.glob(os.path.expanduser(text), recursive=True))
    if not (names := without_companions(Path(name).as_posix() for name in found)):
        raise MissingFileError(f"{printable(text)} does not exist, and matches no file of vectors")
    return list(map(Path, names))


def files_in(folder: Path) -> list[str]:
    """List the files in and under a folder, apart from hidden folders and unfinished output."""

    def fail(error: OSError) -> None:
        raise error

    names = []
    with reading(printable(str(folder))):
        for root, folders, files in os.walk(folder, onerror=fail, followlinks=True):
            folders[:] = [name for name in folders if not name.startswith((".", "_"))]
            names += [Path(root, name).relative_to(folder).as_posix() for name in files]
    return without_companions(names)


def files_of(source: object) -> Sequence[object]:
    """List the files that a folder or pattern stands for. Any other source stands for itself."""
    if not isinstance(source, str | os.PathLike) or re.match(r"\w+://", os.fsdecode(source)):
        return [source]
    if os.path.isdir(folder := Path(os.path.expanduser(source))):
        return [folder / name for name in files_in(folder)]
    return matching_files(source) if is_pattern(source) else [source]


def without_companions(names: Iterable[str]) -> list[str]:
    shards = (name for name in names if not _COMPANION.fullmatch(posixpath.basename(name)))
    return sorted(shards, key=natural)


def _stem_and_kind(name: str) -> tuple[str, str]:
    return posixpath.splitext(re.sub(r"\.(gz|bz2|xz)$", "", name))


def one_table(
    names: list[str], origin: str, holds_table: Callable[[str], bool], request: Request
) -> list[str]:
    """Choose a folder's shards. Refuse one that seems to hold more than one table."""
    kinds: dict[str, list[str]] = {}
    for name in names:
        kinds.setdefault(_stem_and_kind(name)[1], []).append(name)
    # A file that is no table, among tables of its kind, is a damaged shard, and an error later.
    tables = {k for k in kinds if len(kinds) == 1 or any(map(holds_table, kinds[k][:_TRIED]))}
    if others := [name for kind in kinds if kind not in tables for name in kinds[kind]]:
        request.notes.append(f"files that are no tables, left out: {listing(others)}")
    names = [name for name in names if _stem_and_kind(name)[1] in tables]
    advice = "Choose the shards with a pattern in quotes, such as"
    stems: dict[str, str] = {}
    for name in names:
        stem, _ = _stem_and_kind(name)
        if stems.setdefault(stem, name) != name:
            raise InputError(
                f"{origin} holds both {listing([stems[stem], name])}. {advice} "
                f"'{origin}/**/*{printable(name.removeprefix(stem))}'"
            )
    marks = [_SPLIT.findall(name.lower()) for name in names]
    splits = {found[-1] for found in marks if found}
    if len(splits) > 1 and 2 * sum(map(bool, marks)) > len(marks):  # else they are words
        raise InputError(
            f"{origin} holds several splits ({listing(sorted(splits))}). {advice} "
            f"'{origin}/**/*{min(splits)}*'"
        )
    counted = [match.groups() for name in names if (match := _COUNTED.match(name))]
    for (start, total), run in itertools.groupby(counted):
        if (found := len(list(run))) < int(total):
            raise InputError(
                f"{origin} has only {found:,} of the {int(total):,} shards named "
                f"{printable(start)}*. To convert those, give a pattern in quotes"
            )
    return names
