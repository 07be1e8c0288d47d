"""A store as users see it: its vectors and words, read as they are asked for, and its check."""

import operator
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastsim_store.errors import InputError, InputTypeError, RowError, StoreError
from fastsim_store.format.checksums import chunk_count, read_chunk
from fastsim_store.format.damage import check_store
from fastsim_store.format.reader import StoreFile
from fastsim_store.format.report import ConversionReport
from fastsim_store.format.rows import Rows
from fastsim_store.format.spelling import Spelling
from fastsim_store.support.arguments import checked
from fastsim_store.support.display import printable
from fastsim_store.support.inputs import collecting, note_inputs
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.support.resources import Memory, Resources, memory_bytes, positive_int
from fastsim_store.support.threads import by_bytes, slices

_PIECE_BYTES = 2**20

_WORDS_SHOWN = 5

_BLOCK_BYTES = 2**22


class VectorTable:
    """A read-only array of rows x dimensions. Indexing reads those rows; np.asarray reads all."""

    dtype = np.dtype(np.float32)
    ndim = 2

    def __init__(self, raw: StoreFile) -> None:
        self._raw = raw
        self.shape = (raw.rows, raw.dim)
        self.size = raw.rows * raw.dim
        self.nbytes = self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return self._raw.rows

    def __getitem__(self, key: Any) -> Any:
        rows, *columns = key if isinstance(key, tuple) and key else (key,)
        if rows is Ellipsis:
            rows = slice(None)
        try:
            return self._read(rows, tuple(columns))
        except IndexError as error:
            raise RowError(f"cannot index vectors of shape {self.shape} so: {error}") from None

    def __setitem__(self, key: object, value: object) -> None:
        raise InputTypeError(
            "a store's vectors are read-only. Copy them with np.array(store.vectors), "
            "or make a changed store with fastsim.transform"
        )

    def __iter__(self) -> Iterator[NDArray[np.float32]]:
        for number in range(chunk_count(self._raw.vectors)):
            self._raw.check_unchanged()
            yield from read_chunk(self._raw.vectors, number)[1]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise InputError("a store's vectors are on disk, so an array of them is always a copy")
        return np.asarray(self[:], dtype)

    def __repr__(self) -> str:
        return f"<vectors of a store: {len(self):,} x {self.shape[1]:,} float32, on disk>"

    def _read(self, rows: Any, columns: tuple[Any, ...]) -> Any:
        if not columns or (len(columns) == 1 and columns[0] is Ellipsis):
            return self._whole_rows(rows)
        if not isinstance(rows, slice):
            numbers = self._numbers(rows)
            places = np.arange(numbers.size).reshape(numbers.shape)
            return self._whole_rows(numbers.reshape(-1))[places, *columns]
        # A few columns of every row must not need room for the whole table.
        wanted = self._span(rows)
        step = max(1, _PIECE_BYTES // self._raw.vectors.row_bytes)
        out = np.empty((len(wanted), *self._whole_rows(slice(0))[:, *columns].shape[1:]), "f4")
        for part in slices(len(wanted), step):
            out[part] = self._rows_in(wanted[part])[:, *columns]
        return out

    def _whole_rows(self, rows: Any) -> NDArray[np.float32]:
        if isinstance(rows, slice):
            return self._rows_in(self._span(rows))
        numbers = self._numbers(rows)
        self._raw.check_unchanged()
        return self._raw.vectors.take(numbers.reshape(-1)).reshape(*numbers.shape, self.shape[1])

    def _rows_in(self, span: range) -> NDArray[np.float32]:
        self._raw.check_unchanged()
        if span.step == 1 and span:
            return self._raw.vectors.read(span.start, span.stop)
        return self._raw.vectors.take(np.arange(span.start, span.stop, span.step))

    def _span(self, rows: slice) -> range:
        return _checked_span(rows, len(self))

    def _numbers(self, rows: Any) -> Rows:
        try:
            given = np.asarray(rows)
        except ValueError:  # a ragged list
            given = np.asarray(None)
        if given.dtype == bool and given.ndim:
            if given.shape != (len(self),):
                raise IndexError(f"a mask needs {len(self):,} values, not {given.shape}")
            return np.flatnonzero(given)
        if given.size and given.dtype.kind not in "iu":
            raise InputTypeError(
                f"store.vectors takes rows: a number, a slice, an array of numbers or a mask, "
                f"not {rows!r:.60}. For words, use store[words]"
            )
        if (outside := given[(given < -len(self)) | (given >= len(self))]).size:
            raise IndexError(f"there is no row {outside[0]}")
        return np.asarray(given.astype(np.int64) % len(self))


def blocks(
    raw: StoreFile, memory: int, each: int, most_rows: int | None = None, as_stored: bool = False
) -> Iterator[tuple[list[str], NDArray[Any]]]:
    """Yield all words and vectors, in blocks that fit `memory` at `each` bytes besides the word."""
    _note_input(raw)
    array = raw.stored_vectors if as_stored else raw.vectors
    start = 0
    for words in by_bytes(raw.iter_words(), memory, each, most_rows):
        vectors = array.read(start, start := start + len(words))
        raw.check_unchanged()
        yield words, vectors


def _checked_span(rows: slice, size: int) -> range:
    try:
        return range(size)[rows]
    except (TypeError, ValueError) as error:
        raise InputTypeError(f"{rows} is no slice of rows: {error}") from None


class WordList(Sequence[str]):
    """A store's words in row order. A slice is a list."""

    def __init__(self, raw: StoreFile) -> None:
        self._raw = raw

    def __len__(self) -> int:
        return self._raw.rows

    @overload
    def __getitem__(self, rows: int) -> str: ...
    @overload
    def __getitem__(self, rows: slice) -> list[str]: ...
    def __getitem__(self, rows: int | slice) -> str | list[str]:
        if isinstance(rows, slice):
            span = _checked_span(rows, len(self))
            if span.step == 1:
                return list(self._raw.iter_words(span.start, span.stop))
            return self._raw.words_at(np.arange(span.start, span.stop, span.step))
        try:
            row = operator.index(rows)
        except TypeError:
            raise InputTypeError(f"store.words takes a row or a slice, not {rows!r:.60}") from None
        if not -len(self) <= row < len(self):
            raise RowError(f"there is no row {row} among {len(self):,}")
        self._raw.check_unchanged()
        return self._raw.words.word(row % len(self))

    def __iter__(self) -> Iterator[str]:
        return self._raw.iter_words()

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and self._raw.row_of(word) >= 0

    def index(self, word: Any, start: int = 0, stop: int | None = None) -> int:
        allowed = _checked_span(slice(start, stop), len(self))
        for row in self._rows_with(word):
            if row in allowed:
                return row
        raise InputError(f"{word!r} is not among those words")

    def count(self, word: Any) -> int:
        return len(self._rows_with(word))

    def __repr__(self) -> str:
        more = f", ... {len(self):,} in all" if len(self) > _WORDS_SHOWN else ""
        return f"[{', '.join(map(repr, self[:_WORDS_SHOWN]))}{more}]"

    def _rows_with(self, word: object) -> list[int]:
        rows = self._raw.variants([word])[0] if isinstance(word, str) else []
        spellings = self._raw.words_at(rows)
        return [row for row, spelling in zip(rows, spellings, strict=True) if spelling == word]


class Store:
    """An open store. `store["king"]` is a vector, and `store[["king", "queen"]]` a table.

    It reads from its file, and remembers only some single words that were asked for. Threads may
    share it, and it pickles as its path.

    Parameters
    ----------
    path : str or path
        A file that `convert` wrote, or the name of vectors that `load` has got.
    spelling : str, optional
        The pattern that turns a word into its key, such as "/c/en/{}" or "{}_NOUN", in place of
        the store's own. Evaluation and flexible look-up go by it; `store[key]` does not.
    verify : bool
        Check every checksum first, which reads the whole file. Use it after a copy or a download.

    Examples
    --------
    >>> store = fastsim.Store("minilm.h5")
    >>> len(store), store.dim, "king" in store, store.index("king")
    (30522, 384, True, 2332)
    >>> store[["king", "queen"]].shape
    (2, 384)
    >>> store.close()
    """

    @checked
    def __init__(
        self, path: PathLike, *, spelling: str | None = None, verify: bool = False
    ) -> None:
        self.path = as_path(path, "a store's path")
        named = None if os.path.isfile(self.path) else _got(path)
        self.path = named or self.path
        self.raw = StoreFile(self.path, None if spelling is None else Spelling.of(spelling))
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            if named:
                from fastsim_store.cache import held

                held(self)
            if verify:
                check_store(self.raw, Resources.of())
            on_failure.pop_all()

    @property
    def dim(self) -> int:
        """The number of dimensions."""
        return self.raw.dim

    @property
    def words(self) -> WordList:
        """Every row's word, read on demand."""
        return WordList(self.raw)

    @property
    def vectors(self) -> VectorTable:
        """Every row's vector, as a read-only array that is read on demand."""
        return VectorTable(self.raw)

    @property
    def spelling(self) -> str:
        """The pattern that turns a word into its key: "{}" if each word is its own."""
        return self.raw.spelling.pattern

    @property
    def report(self) -> ConversionReport:
        """Where the vectors came from, and what the conversion found."""
        return self.raw.report

    def index(self, word: str) -> int:
        """Find a word's row.

        Parameters
        ----------
        word : str
            The word exactly as it is stored. An unknown one raises UnknownWordError.

        Returns
        -------
        int
            Its row; its first, if it is repeated.
        """
        if isinstance(word, str) and (row := self.raw.row_of(word)) >= 0:
            return row
        return int(self.raw.rows_of([word])[0])

    def blocks(
        self, rows: int | None = None, *, memory: Memory = None
    ) -> Iterator[tuple[list[str], NDArray[np.float32]]]:
        """Go through every row in order, repeated words included, a block at a time.

        Parameters
        ----------
        rows : int, optional
            The most rows in a block. By default a block is 4 MiB at most.
        memory : int or str, optional
            The budget, such as "64MB". Blocks are cut so that a few of them fit.

        Yields
        ------
        (list of str, numpy.ndarray)
            Some words, and their float32 vectors. `convert` takes such pairs as a source.

        Examples
        --------
        >>> words, vectors = next(fastsim.open("minilm.h5").blocks(1000))
        >>> len(words), vectors.shape
        (1000, (1000, 384))
        """
        most = None if rows is None else positive_int(rows, "rows")
        room = memory_bytes(memory) // 4
        self.raw.check_unchanged()
        return blocks(self.raw, room if most else min(room, _BLOCK_BYTES), 4 * self.dim, most)

    def close(self) -> None:
        """Release the file now, rather than when the store is no longer referred to."""
        self.raw.close()

    def __len__(self) -> int:
        return self.raw.rows

    def __iter__(self) -> Iterator[str]:
        return self.raw.iter_words()

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and self.raw.row_of(word) >= 0

    def __getitem__(self, words: str | Iterable[str]) -> NDArray[np.float32]:
        raw = self.raw
        if isinstance(words, str):
            if (vector := raw.vector_of(words)) is None:
                raise raw.unknown([words])
            return vector
        if isinstance(words, bytes) or not np.iterable(words) or hasattr(words, "columns"):
            as_key = ', and for an integer key, store["7"]' * self.report.integer_keys
            raise InputTypeError(
                f"a store takes a word or a list of words, not {type(words).__name__}. "
                f"For a row's vector, use store.vectors[row]{as_key}"
            )
        vectors = raw.vectors.take(raw.rows_of(list(words)))
        raw.check_unchanged()
        return vectors

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        given = [self.raw.given_spelling.pattern] if self.raw.given_spelling else []
        return _reopen, (self.raw.absolute_path, self.raw.identity, *given)

    def __repr__(self) -> str:
        return f"<Store {printable(str(self.path))}: {len(self):,} words x {self.dim:,} dimensions>"


def _got(name: PathLike) -> Path | None:
    from fastsim_store.names import got  # which opening a file does without

    return got(name)


StoreLike = Store | str | os.PathLike[str]


def open_store(path: PathLike, *, spelling: str | None = None, verify: bool = False) -> Store:
    """Open a store. No words or vectors are read until they are needed.

    Parameters
    ----------
    path : str or path
        A file that `convert` wrote, or the name of vectors that `load` has got.
    spelling : str, optional
        The pattern that turns a word into its key, such as "/c/en/{}" or "{}_NOUN", in place of
        the store's own. Evaluation and flexible look-up go by it; `store[key]` does not.
    verify : bool
        Check every checksum first, which reads the whole file. Use it after a copy or a download.

    Returns
    -------
    Store
        Vectors by word. It is a context manager.

    Examples
    --------
    >>> with fastsim.open("minilm.h5") as store:
    ...     store["king"].shape
    (384,)
    """
    return Store(path, spelling=spelling, verify=verify)


@contextmanager
def using(store: StoreLike) -> Iterator[Store]:
    """Yield the store itself, or open the one at a path and close it afterwards."""
    if isinstance(store, Store):
        with _unchanged(store):
            yield store
    elif isinstance(store, str | os.PathLike):
        with Store(store) as opened, _unchanged(opened):
            yield opened
    else:
        raise InputTypeError(
            f"expected a store or its path, not {type(store).__name__}. "
            "fastsim.convert makes a store from vectors"
        )


@contextmanager
def _unchanged(store: Store) -> Iterator[None]:
    store.raw.check_unchanged()
    _note_input(store.raw)
    yield
    store.raw.check_unchanged()


def note_stores(*sources: object) -> None:
    """Note the stores among these as inputs of the call, and those whose words or vectors are."""
    for source in sources:
        if isinstance(source, Store):
            _note_input(source.raw)
        elif isinstance(source, VectorTable | WordList):
            _note_input(source._raw)


def _note_input(raw: StoreFile) -> None:
    if collecting():  # a search writes nothing
        note_inputs(raw.absolute_path, raw.file, role="the store itself")


def _reopen(path: Path, identity: str, spelling: str | None = None) -> Store:
    store = Store(path, spelling=spelling)
    if store.raw.identity != identity:
        store.close()
        raise StoreError(f"{path} has been replaced by other vectors since it was opened")
    return store


def verify(
    store: StoreLike,
    *,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> int:
    """Check every checksum of a store.

    Parameters
    ----------
    store : Store or path
        Damage to it raises a FastsimError that names the arrays and rows affected.
    memory, threads, progress : optional
        The budget, such as "64MB"; how many threads to use; whether to show a progress bar.

    Returns
    -------
    int
        How many checksums there are. Each covers up to 1 MiB.

    Examples
    --------
    >>> fastsim.verify("minilm.h5") > 50
    True
    """
    resources = Resources.of(memory, threads, progress)
    with using(store) as opened:
        return check_store(opened.raw, resources)
