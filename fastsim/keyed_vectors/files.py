"""gensim's ways to read and write a table, with the words' counts that its files carry."""

import bz2
import codecs
import gzip
import itertools
import lzma
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastsim.keyed_vectors.cache import Word2VecFile, cached_store
from fastsim.keyed_vectors.searching import row_count
from fastsim.keyed_vectors.table import Table, many
from fastsim.keyed_vectors.views import INTEGER, Key, row_of_key
from fastsim_store.errors import (
    InputError,
    InputTypeError,
    StoreError,
    UnknownWordError,
    warn_caller,
)
from fastsim_store.export import word2vec_lines
from fastsim_store.format.words import encoded
from fastsim_store.sources.base import Block, Request, Source
from fastsim_store.store import Store, note_stores, using
from fastsim_store.support.arguments import check_encoding, checked
from fastsim_store.support.display import quoted
from fastsim_store.support.inputs import inputs_so_far, note_inputs, one_call
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.support.positional import bytes_at
from fastsim_store.support.resources import Memory, Resources
from fastsim_store.support.threads import spans
from fastsim_store.text.lines import line_batches, text_stream
from fastsim_store.text.streams import open_path
from fastsim_store.write.atomic import atomic_targets

_BATCH_BYTES = 2**16

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_COPY_BYTES = 2**20


class Files(Table):
    """The members that load and save a table, and give its counts."""

    @classmethod
    @checked
    def load_word2vec_format(
        cls,
        fname: PathLike,
        fvocab: PathLike | None = None,
        binary: bool = False,
        encoding: str = "utf8",
        unicode_errors: str = "strict",
        limit: int | None = None,
        datatype: DTypeLike = np.float32,
        no_header: bool = False,
        *,
        memory: Memory = None,
        threads: int | None = None,
    ) -> Self:
        """Open a word2vec file. It is converted into the cache folder, and again if it changes.

        Parameters
        ----------
        fname : str or path
            The vectors, which may be compressed.
        fvocab : str or path, optional
            Lines of a word and its count, for `get_vecattr`.
        binary, no_header : bool
            Whether the file is binary; whether it is text with no first line of sizes, as GloVe's.
        encoding, unicode_errors : str
            How to decode the words, as for `bytes.decode`.
        limit : int, optional
            Read only this many first rows.
        datatype : dtype
            A store holds float32, so any other type only gives a warning.
        memory, threads : optional
            The budget and threads of the conversion, and of each search.

        Returns
        -------
        KeyedVectors

        Examples
        --------
        >>> path = fastsim.export(fastsim.convert({"cat": [3, 4]}, "pets.h5"), "pets.bin")
        >>> fastsim.KeyedVectors.load_word2vec_format(path, binary=True)["cat"].tolist()
        [3.0, 4.0]
        """
        if binary and no_header:
            raise InputError("no_header=True is for text: a binary file always has a header")
        _check_reading(encoding, unicode_errors, datatype)
        format = "word2vec-binary" if binary else "glove" if no_header else "word2vec-text"
        limit = None if limit is None else row_count(limit, "limit") or None
        file = Word2VecFile(as_path(fname, "fname"), format, encoding, unicode_errors, limit)
        vocabulary = None if fvocab is None else as_path(fvocab, "fvocab")
        try:
            store = cached_store(file, Resources.of(memory, threads))
        except InputError as error:
            if type(error) is not InputError:
                raise
            given = f"binary={bool(binary)} and no_header={bool(no_header)}"
            raise InputError(f"{error}. The file was read with {given}") from error
        model = cls(store, memory=memory, threads=threads)
        model._counts = (
            _read_counts(vocabulary, store, file) if vocabulary else _falling(len(store))
        )
        with one_call():
            note_inputs(file.path, vocabulary)
            model._sources = inputs_so_far()
        model._part_of = model._sources if limit else frozenset()
        return model

    @classmethod
    def load(cls, fname: PathLike, mmap: str | None = None) -> Self:
        """Open a store, such as `save` writes. gensim's own files are pickles, and are refused.

        Parameters
        ----------
        fname : str or path
            The store.
        mmap : optional
            Has no effect, since a store stays on disk.

        Returns
        -------
        KeyedVectors

        Examples
        --------
        >>> len(fastsim.KeyedVectors.load("minilm.h5"))
        30522
        """
        try:
            return cls(as_path(fname, "fname"))
        except StoreError as error:
            raise StoreError(
                f"{error}. fastsim never unpickles a file, since that can run code. If gensim "
                "saved this one, call fastsim.convert(gensim.utils.SaveLoad.load(file), path) once"
            ) from error

    @checked
    def vectors_for_all(
        self, keys: Iterable[Key], allow_inference: bool = True, copy_vecattrs: bool = False
    ) -> Self:
        """Make a table of only these keys, in a temporary store that lasts as long as it is used.

        Parameters
        ----------
        keys : list of keys
            In the new table's order. Repeats are dropped, and so are unknown words, with a warning.
        allow_inference : bool
            Keep a word that has a vector but no row, as from a fastText model's n-grams.
        copy_vecattrs : bool
            Keep the words' counts.

        Returns
        -------
        KeyedVectors
            To keep it, call its `save`.

        Examples
        --------
        >>> fastsim.KeyedVectors("minilm.h5").vectors_for_all(["tea", "milk", "tea"]).index_to_key
        ['tea', 'milk']
        """
        given = many(keys, "keys")
        if wrong := [key for key in given if not isinstance(key, (str, *INTEGER))]:
            raise InputTypeError(f"keys must be text or integers, but one is {wrong[0]!r:.60}")
        held = {
            key: key in self if allow_inference else row_of_key(self._raw, key) >= 0
            for key in given
        }
        # 7 and "7" would be one word in the store.
        if not (kept := list({str(key): key for key, found in held.items() if found}.values())):
            raise InputError(f"none of the keys, {given!r:.200}, is in {self.store.path}")
        if unknown := [key for key, found in held.items() if not found]:
            warn_caller(f"skipped words that are not in {self.store.path}: {unknown!r:.200}")
        settings: Any = {"lookup": self._lookup, "memory": self._memory, "threads": self._threads}
        model = type(self)(self._temporary_store(kept), **settings)
        model._counts = _falling(len(kept))
        with one_call():
            note_stores(self.store)
            model._part_of = model._sources = inputs_so_far() | self._sources
        if copy_vecattrs and self._counts is not None:
            rows = map(self._row, kept)
            model._counts = np.array([self._counts[row] if row >= 0 else 0 for row in rows])
        return model

    @checked
    def save_word2vec_format(
        self,
        fname: PathLike,
        fvocab: PathLike | None = None,
        binary: bool = False,
        total_vec: int | None = None,
        write_header: bool = True,
        prefix: str = "",
        append: bool = False,
        sort_attr: str = "count",
    ) -> None:
        """Write every row as word2vec does, in the store's order.

        Parameters
        ----------
        fname : str or path
            The file, which is replaced. A name that ends in .gz, .bz2 or .xz is compressed.
        fvocab : str or path, optional
            Also write each word with its count here.
        binary : bool
            The binary format rather than text.
        total_vec : int, optional
            The number of rows for the header, if more are to be appended.
        write_header : bool
            Begin with the numbers of rows and dimensions.
        prefix : str
            Put this before every word.
        append : bool
            Add to the end of the files.
        sort_attr : str
            The attribute for `fvocab`, which can only be "count".

        Examples
        --------
        >>> pets = fastsim.KeyedVectors(fastsim.convert({"cat": [3, 4]}, "pets.h5"))
        >>> pets.save_word2vec_format("pets.txt", prefix="en_")
        >>> import pathlib; pathlib.Path("pets.txt").read_text()
        '1 2\\nen_cat 3 4\\n'
        """
        path = as_path(fname, "fname")
        vocabulary = None if fvocab is None else as_path(fvocab, "fvocab")
        rows = len(self) if total_vec is None else row_count(total_vec, "total_vec")
        if not isinstance(prefix, str) or any(map(str.isspace, prefix)):
            raise InputTypeError(f"prefix must be text without spaces, not {prefix!r:.60}")
        if vocabulary and (self._counts is None or sort_attr != "count"):
            raise InputError(
                f"fvocab needs the attribute {sort_attr!r:.60}, which this table lacks"
            )
        header = [b"%d %d\n" % (rows, self.vector_size)] * bool(write_header)
        with self._writing([path, vocabulary] if vocabulary else [path]) as temporaries:
            lines = word2vec_lines(self._raw, bool(binary), self._resources, encoded(prefix))
            _write(temporaries[0], path, itertools.chain(header, lines), append)
            if vocabulary and self._counts is not None:
                counted = zip(self._raw.iter_words(), self._counts, strict=True)
                lines = (encoded(f"{prefix}{word} {count}\n") for word, count in counted)
                _write(temporaries[1], vocabulary, lines, append)

    def save(self, fname_or_handle: PathLike, *args: Any, **kwargs: Any) -> None:
        """Write a copy of the store, which `load` opens. gensim cannot read it.

        Parameters
        ----------
        fname_or_handle : str or path
            The file, which is replaced.
        *args, **kwargs
            gensim's options for pickling, which have no effect.

        Examples
        --------
        >>> fastsim.KeyedVectors("minilm.h5").vectors_for_all(["tea", "milk"]).save("drinks.h5")
        >>> fastsim.KeyedVectors.load("drinks.h5")
        KeyedVectors<vector_size=384, 2 keys>
        """
        path = as_path(fname_or_handle, "fname_or_handle")
        with self._writing([path]) as (temporary,), temporary.open("wb") as file:
            descriptor = self._raw.file.fileno()  # the store's path may hold another file by now
            pieces = spans(os.fstat(descriptor).st_size, _COPY_BYTES)
            file.writelines(bytes_at(descriptor, stop - start, start) for start, stop in pieces)

    @property
    def expandos(self) -> dict[str, NDArray[np.int64]]:
        """Each attribute's values by row: "count" after `load_word2vec_format`, or else none."""
        return {} if self._counts is None else {"count": np.array(self._counts, np.int64)}

    def get_vecattr(self, key: Key, attr: str) -> int:
        """Give a key's count, as `load_word2vec_format` sets it.

        Parameters
        ----------
        key : str or int
            A key or a row.
        attr : str
            "count". Without a vocabulary file, counts fall by one a row, as in gensim.

        Returns
        -------
        int

        Examples
        --------
        >>> fastsim.KeyedVectors("minilm.h5").vectors_for_all(["a", "b"]).get_vecattr("a", "count")
        2
        """
        row = self.get_index(key)
        if self._counts is None or not isinstance(attr, str) or attr != "count":
            raise UnknownWordError(
                f"{self.store.path} has no attr {attr!r:.60}: a store holds only keys and vectors. "
                'load_word2vec_format reads "count" from a vocabulary file'
            )
        return int(self._counts[row])

    def _temporary_store(self, keys: list[Any]) -> Store:
        from fastsim.derive.writing import derive, derived_source  # loads every reader

        def blocks(request: Request) -> Iterator[Block]:
            for start, stop in request.spans(len(keys), self.vector_size):
                some = keys[start:stop]
                yield [encoded(str(key)) for key in some], self._vectors_of(some)

        def build(request: Request) -> Source:
            table = derived_source(self.store, blocks(request), [f"kept {len(keys):,} keys"], False)
            table.traits.integer_keys = any(isinstance(key, INTEGER) for key in keys)
            table.notes.clear()  # gensim's result has no subwords either
            return table

        folder = tempfile.mkdtemp(prefix="fastsim-")
        try:
            store = derive([], Path(folder, "vectors.h5"), False, self._resources, build)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        weakref.finalize(store.raw, _discard, store.raw.file, folder)
        return store

    @contextmanager
    def _writing(self, paths: list[Path]) -> Iterator[list[Path]]:
        """Replace files unasked, as gensim does, but never the store or what this is part of."""
        with one_call(), using(self.store), atomic_targets(paths, True, *self._part_of) as new:
            yield new


def _falling(rows: int) -> range:
    """Make up counts that fall by one a row, as gensim does for a table without any."""
    return range(rows, 0, -1)


def _read_counts(path: Path, store: Store, vectors: Word2VecFile) -> NDArray[np.int64]:
    """Read each row's count from lines of a word and a number, encoded as the vectors are."""
    counts = np.full(len(store), -1, np.int64)
    with ExitStack() as files:
        stream = text_stream(open_path(path, files), files, None)
        number = 0
        for lines in line_batches(stream, _BATCH_BYTES):
            words = []
            values = []
            for line in lines:
                number += 1
                if not (cells := line.rsplit(None, 1)):
                    continue
                if len(cells) != 2 or not cells[1].isdigit() or len(cells[1]) > 18:
                    raise InputError(
                        f"{path}, line {number}: {quoted(line.strip())} is not a word and its count"
                    )
                words.append(vectors.decode(cells[0].strip(), path))
                values.append(int(cells[1]))
            rows = store.raw.find(words)
            counts[rows[rows >= 0]] = np.array(values, np.int64)[rows >= 0]
    if len(missing := np.flatnonzero(counts < 0)) > store.report.repeats:
        first = quoted(store.words[int(missing[0])])
        warn_caller(
            f"{path}: words with no count, given 0: {len(missing):,}, the first being {first}"
        )
    return np.maximum(counts, 0)


def _discard(file: Any, folder: str) -> None:
    file.close()  # first, for Windows
    shutil.rmtree(folder, ignore_errors=True)


def _check_reading(encoding: str, errors: str, datatype: Any) -> None:
    check_encoding(encoding)
    try:
        codecs.lookup_error(errors)
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f'unicode_errors must be such as "strict", "replace" or "ignore", not {errors!r:.60}'
        ) from None
    try:
        kind = np.dtype(datatype)
    except (TypeError, ValueError):
        raise InputTypeError(f"datatype must be a NumPy type, not {datatype!r:.60}") from None
    if kind != np.float32:
        warn_caller(f"datatype={kind} is ignored: a store holds float32, on disk")


def _write(temporary: Path, path: Path, pieces: Iterable[bytes], append: bool) -> None:
    """Write what is to replace `path`, compressed as its name says."""
    if append and path.exists():
        shutil.copyfile(path, temporary)
    with _OPENERS.get(path.suffix, open)(temporary, "ab") as file:
        file.writelines(pieces)
