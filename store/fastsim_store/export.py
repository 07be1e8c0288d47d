"""A store back to the formats that other tools read."""

import codecs
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError, warn_caller
from fastsim_store.format.checksums import CONTENT
from fastsim_store.format.damage import check_arrays
from fastsim_store.format.reader import StoreFile
from fastsim_store.format.words import encoded
from fastsim_store.store import StoreLike, blocks, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.display import quoted
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.support.resources import Memory, Resources, require_memory
from fastsim_store.write.atomic import atomic_targets

_FORMAT_OF_SUFFIX = {
    ".txt": "word2vec-text",
    ".vec": "word2vec-text",
    ".bin": "word2vec-binary",
    ".npy": "npy",
}
# Words that a reader could not tell from the separators around them.
_UNWRITABLE = {
    "word2vec-text": re.compile(r"\A\Z|[ \t\n\0]"),
    "word2vec-binary": re.compile(r"\A\Z|[ \n]"),
    "npy": re.compile(r"\A\Z|\n|\r\Z"),
}
_LEAST_MEMORY = 8_000_000
_PIECE_BYTES = 2**20
_BYTES_PER_VALUE = 64  # as a Python float, and as text
_EXACT_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])


@checked
def export(
    store: StoreLike,
    target: PathLike,
    *,
    format: str | None = None,
    skip_unwritable: bool = False,
    overwrite: bool = False,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Path:
    """Write every word and vector to `target` without loss, after checking their checksums.

    Parameters
    ----------
    store : Store or path
        What to export.
    target : str or path
        The file to write. It appears only once it is complete.
    format : str, optional
        "word2vec-text" (by default for .txt and .vec), "word2vec-binary" (.bin) or "npy" (.npy,
        with the words in NAME.vocab beside it).
    skip_unwritable : bool
        A word that the format cannot hold, such as one with a line break, is an error unless this
        leaves its row out, with a warning.
    overwrite : bool
        Replace the target if it exists.
    memory, threads, progress : optional
        The budget, such as "64MB"; how many threads to use; whether to show a progress bar.

    Returns
    -------
    pathlib.Path
        The target.

    Examples
    --------
    >>> pets = fastsim.convert([(["cat"], [[3, 4]])], "pets.h5")
    >>> print(fastsim.export(pets, "pets.txt").read_text())
    1 2
    cat 3 4
    <BLANKLINE>
    """
    path = as_path(target, "the target")
    resources = Resources.of(memory, threads, progress)
    format = _chosen_format(path, format)
    require_memory(resources.memory, _LEAST_MEMORY, "exporting")
    targets = [path, path.with_suffix(".vocab")] if format == "npy" and path.name else [path]
    with (
        using(store) as opened,
        atomic_targets(targets, overwrite) as temporaries,
        temporaries[0].open("wb") as file,
    ):
        raw = opened.raw
        rows = _checked_rows(raw, format, skip_unwritable, resources)
        pieces = _pieces(raw, format, resources)
        if format == "npy":
            with temporaries[1].open("wb") as vocabulary:
                _write_npy(file, vocabulary, (rows, raw.dim), pieces)
        else:
            file.write(b"%d %d\n" % (rows, raw.dim))
            file.writelines(itertools.starmap(_LINES[format], pieces))
    return path


def word2vec_lines(
    raw: StoreFile, binary: bool, resources: Resources, prefix: bytes = b""
) -> Iterator[bytes]:
    """Check a store, and then give its rows in word2vec's form, without the header."""
    format = "word2vec-binary" if binary else "word2vec-text"
    require_memory(resources.memory, _LEAST_MEMORY, "exporting")
    _checked_rows(raw, format, False, resources)
    pieces = _pieces(raw, format, resources)
    lines = _LINES[format]
    return (lines([prefix + word for word in words], vectors) for words, vectors in pieces)


def _chosen_format(path: Path, format: str | None) -> str:
    choices = ", ".join(_UNWRITABLE)
    if format is None and path.suffix.lower() not in _FORMAT_OF_SUFFIX:
        raise InputError(
            f"cannot tell a format from the target's name {path.name!r}. End it in one of "
            f"{', '.join(_FORMAT_OF_SUFFIX)}, or give format= (--format): {choices}"
        )
    if format not in [None, *_UNWRITABLE]:
        raise InputError(f"cannot export to the format {format!r}. Choose from {choices}")
    return format or _FORMAT_OF_SUFFIX[path.suffix.lower()]


def _checked_rows(raw: StoreFile, format: str, skip: bool, resources: Resources) -> int:
    """Check that the store can be exported, and count the rows that will be written."""
    check_arrays(raw, CONTENT, resources._replace(memory=resources.memory // 2))
    unwritable = filter(_UNWRITABLE[format].search, raw.iter_words())
    if (first := next(unwritable, None)) is None:
        return raw.rows
    count = 1 + sum(1 for _ in unwritable)
    fault = (
        f"words of {raw.path} that {format} cannot hold, as they are empty or contain its "
        f"separators: {count:,}, the first being {quoted(first)}"
    )
    if not skip:
        other = "" if format == "npy" else ", or export to .npy, which allows spaces"
        raise InputError(
            f"{fault}. Leave them out with skip_unwritable=True (--skip-unwritable){other}"
        )
    warn_caller(f"{fault}. They were left out")
    return raw.rows - count


Piece = tuple[list[bytes], NDArray[np.float32]]


def _pieces(raw: StoreFile, format: str, resources: Resources) -> Iterator[Piece]:
    with resources.progress_bar("exporting", raw.rows) as advance:
        for words, vectors in blocks(raw, _PIECE_BYTES, each=_BYTES_PER_VALUE * raw.dim):
            kept = [not _UNWRITABLE[format].search(word) for word in words]
            yield list(map(encoded, itertools.compress(words, kept))), vectors[kept]
            advance(len(words))


def _write_npy(
    file: BinaryIO, vocabulary: BinaryIO, shape: tuple[int, int], pieces: Iterator[Piece]
) -> None:
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    for words, vectors in pieces:
        file.write(vectors.tobytes())
        lines = b"\n".join([*words, b""])
        if lines.startswith(codecs.BOM_UTF8) and not vocabulary.tell():
            vocabulary.write(codecs.BOM_UTF8)  # readers drop one, and the word's own must stay
        vocabulary.write(lines)


def _binary_lines(words: list[bytes], vectors: NDArray[np.float32]) -> bytes:
    rows = zip(words, vectors, strict=True)
    return b"".join(b"%b %b\n" % (word, vector.tobytes()) for word, vector in rows)


def _text_lines(words: list[bytes], vectors: NDArray[np.float32]) -> bytes:
    line = b"%b" + b" %.9g" * vectors.shape[1] + b"\n"
    rows = zip(words, _short_decimals(vectors).tolist(), strict=True)
    return b"".join(line % (word, *values) for word, values in rows)


_LINES = {"word2vec-text": _text_lines, "word2vec-binary": _binary_lines}


def _short_decimals(vectors: NDArray[np.float32]) -> NDArray[np.float64]:
    """Round to the fewest digits that read back the same: 0.418, rather than 0.418000013."""
    exact = vectors.astype(np.float64)
    exponents = np.floor(np.log10(np.abs(exact), where=exact != 0, out=np.zeros_like(exact)))
    short = exact
    for digits in (8, 7, 6):
        scale = _EXACT_POWERS_OF_TEN.take((digits - 1 - exponents).astype(np.intp), mode="clip")
        rounded = np.rint(exact * scale) / scale
        short = np.where(rounded.astype(np.float32) == vectors, rounded, short)
    return short
