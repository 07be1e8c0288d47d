"""Latent semantic analysis: word vectors from the documents that words occur in."""

import array
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsim_store.convert import reader_share
from fastsim_store.errors import InputError, InputTypeError
from fastsim_store.sources.base import Request, check_shape
from fastsim_store.sources.opening import open_source
from fastsim_store.store import Store
from fastsim_store.support.arguments import checked
from fastsim_store.support.blas import limited_blas
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.support.resources import Memory, Resources, positive_int
from fastsim_store.support.scratch import TempDir
from fastsim_store.text.lines import decoded_line, numbered_lines, text_stream
from fastsim_store.text.streams import open_input
from fastsim_store.write.atomic import atomic_target
from fastsim_store.write.writer import write_store


@checked
def lsa(
    corpus: PathLike | Iterable[str],
    target: PathLike,
    dim: int = 300,
    *,
    min_count: int = 1,
    encoding: str | None = None,
    overwrite: bool = False,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> Store:
    """Build vectors by latent semantic analysis, write them to a store, and open it.

    Words are lower-cased runs of letters and digits. Their counts get log-entropy weights, and a
    word's vector is its row of U·Σ in the truncated SVD.

    Parameters
    ----------
    corpus : path or iterable of str
        The documents, or a text file with one a line. It may be compressed; "-" is standard input.
    target : path
        The store to write. It appears only once it is complete.
    dim : int
        The dimensions to keep: no more than there are words or documents.
    min_count : int
        Leave out words seen fewer times.
    encoding : str, optional
        That of a file which is not UTF-8.
    overwrite : bool
        Replace `target` if it exists.
    memory : int or str, optional
        It bounds only the writing: the counts and the SVD are held in RAM.
    threads : int, optional
        Default: all usable cores.
    progress : bool, optional
        Show a progress bar. Default: for long work on a terminal.
    temp_dir : path, optional
        The folder for temporary data. Default: the target's.

    Returns
    -------
    Store
        The most frequent word comes first.

    Examples
    --------
    >>> documents = ["Tea and cake.", "Coffee and cake.", "Dogs chase cats.", "Cats chase mice."]
    >>> space = fastsim.lsa(documents, "lsa.h5", dim=2)
    >>> space.words[:2], space.dim
    (['and', 'cake'], 2)
    """
    path = as_path(target, "the target")
    resources = Resources.of(memory, threads, progress, temp_dir)
    dim = positive_int(dim, "dim")
    min_count = positive_int(min_count, "min_count")
    check_shape((0, dim), "the result")
    request = Request(reader_share(resources, path), encoding=encoding)
    with atomic_target(path, overwrite, corpus) as temporary, request.files:
        name, documents = _documents(corpus, request)
        with resources.progress_bar("counting", None, "documents") as advance:
            words, counts = _count(documents, min_count, advance)
        if counts.shape[1] and not words:
            raise InputError(f"no word of {name} is seen min_count={min_count:,} times")
        if dim > min(counts.shape):
            raise InputError(
                f"{name} has {counts.shape[1]:,} documents (one a line) and {len(words):,} words, "
                f"and dim cannot be more than either, but it is {dim:,}"
            )
        vectors = _project(_weigh(counts), dim, resources.threads)
        options = {"documents": str(counts.shape[1]), "min_count": str(min_count)}
        with open_source(vectors, replace(request, words=words)) as table:
            write_store(temporary, replace(table, format="lsa", origin=name), options, resources)
    return Store(path)


def _documents(corpus: object, request: Request) -> tuple[str, Iterable[object]]:
    if isinstance(corpus, str | os.PathLike):
        stream = open_input(corpus, request.files)
        stream = text_stream(stream, request.files, request.encoding, nul_in_words=False)
        lines = numbered_lines(stream)
        return stream.name, (decoded_line(line, stream.name, number) for number, line in lines)
    if not isinstance(corpus, Iterable):
        raise InputTypeError(f"corpus must be a path or documents, not {type(corpus).__name__}")
    return "the corpus", corpus


class _WordCharacters(dict[int, int | None]):
    """A str.translate table that keeps words' characters, with the marks that regexes split at."""

    def __missing__(self, code: int) -> int | None:
        category = unicodedata.category(chr(code))
        joins = category == "Cf" and code != 0x200B  # soft hyphens and joiners, but not a space
        self[code] = code if category[0] in "LMN" else None if joins else ord(" ")
        return self[code]


def _count(
    documents: Iterable[object], min_count: int, advance: Callable[[int], object]
) -> tuple[list[str], Any]:
    """List the words by falling frequency, with their counts as sparse words x documents."""
    from scipy import sparse

    characters = _WordCharacters()
    numbers: dict[str, int] = {}
    rows = array.array("i")
    counts = array.array("i")
    ends = array.array("q", [0])
    for document in documents:
        if not isinstance(document, str):
            raise InputTypeError(f"a document must be text, not {type(document).__name__}")
        text = unicodedata.normalize("NFC", document.lower().translate(characters))
        if tally := Counter(text.split()):
            rows.extend(numbers.setdefault(word, len(numbers)) for word in tally)
            counts.extend(tally.values())
            ends.append(len(rows))
        advance(1)
    parts = (np.array(counts, np.float64), np.asarray(rows), np.asarray(ends))
    matrix = sparse.csc_matrix(parts, shape=(len(numbers), len(ends) - 1)).tocsr()
    totals = np.asarray(matrix.sum(axis=1)).ravel()
    order = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals >= min_count)]
    words = list(numbers)
    return [words[row] for row in order], matrix[order]


def _weigh(matrix: Any) -> Any:
    """Weight the counts in place, by log-entropy.

    That is log(1 + count) times 1 - (the word's entropy over documents) / log(documents).
    """
    starts = matrix.indptr[:-1]
    spread = np.diff(matrix.indptr)
    totals = np.add.reduceat(matrix.data, starts)
    entropy = np.log(totals) - np.add.reduceat(matrix.data * np.log(matrix.data), starts) / totals
    weights = 1 - entropy / np.log(max(matrix.shape[1], 2))
    weights[weights < 1e-12] = 0  # an evenly spread word, but for rounding
    np.log1p(matrix.data, out=matrix.data)
    matrix.data *= np.repeat(weights, spread)
    return matrix


def _project(matrix: Any, dim: int, threads: int) -> NDArray[np.float64]:
    """Compute U·Σ as A·V, so that words with equal counts get equal vectors."""
    from scipy.sparse.linalg import svds

    if not matrix.data.any():
        raise InputError("every word is spread evenly over the documents, so all weights are zero")
    with limited_blas(threads):
        if 2 * dim >= min(matrix.shape):  # ARPACK cannot find every singular vector
            _, values, right = np.linalg.svd(matrix.toarray(), full_matrices=False)
        else:
            start = np.random.default_rng(0).standard_normal(min(matrix.shape))
            _, values, right = svds(matrix, dim, v0=start, return_singular_vectors="vh")
    right = right[np.argsort(-values, kind="stable")[:dim]]
    # A singular vector's sign is arbitrary: make its largest entry positive.
    right *= np.sign(right[np.arange(dim), np.abs(right).argmax(axis=1)])[:, None]
    return np.asarray(matrix @ right.T)
