"""Paths as callers give them, and the user's cache folder."""

import os
from pathlib import Path

from fastsim_store.errors import InputError, InputTypeError

PathLike = str | os.PathLike[str]

# How the names of files of vectors usually end.
TABLE_SUFFIXES = (
    *(".safetensors", ".txt", ".vec", ".bin", ".npy", ".npz", ".csv", ".tsv", ".parquet", ".jsonl"),
    *(".gz", ".bz2", ".xz", ".zip", ".h5", ".hdf5", ".fvecs", ".fbin", ".ndjson"),
    *(".bvecs", ".u8bin", ".i8bin", ".f16bin"),
)


def as_path(value: object, name: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise InputTypeError(f"{name} must be a path, not {type(value).__name__}")
    text = os.fsdecode(value)
    if "\0" in text:
        raise InputError(f"{name} must be a path, which cannot hold a NUL as {text!r:.60} does")
    return Path(os.path.expanduser(text))


def is_same_file(first: PathLike, second: PathLike) -> bool:
    try:
        return as_path(first, "a file").samefile(as_path(second, "a file"))
    except (OSError, ValueError):
        return False


def has_digest(path: Path, digest: str) -> bool:
    """Tell whether a file has a published digest, such as "md5:..." or "sha256:..."."""
    import hashlib

    kind, _, expected = digest.partition(":")
    with path.open("rb") as file:
        found = hashlib.file_digest(file, lambda: hashlib.new(kind, usedforsecurity=False))
    return found.hexdigest() == expected


def cache_folder() -> Path:
    """Where downloads, and stores that are made once and used again, are kept."""
    if named := os.environ.get("FASTSIM_CACHE"):
        return Path(named).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("fastsim")
