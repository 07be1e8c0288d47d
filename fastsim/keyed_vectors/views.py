"""A store's words and rows, in the shapes that gensim's attributes have.

A store holds all keys as text, and records whether some were ints.
"""

import itertools
import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from fastsim.keyed_vectors.refusals import REWRITE, read_only
from fastsim_store.errors import InputError, UnknownWordError
from fastsim_store.format.reader import StoreFile
from fastsim_store.store import Store, VectorTable, WordList
from fastsim_store.support.threads import spans

Key = str | int | np.integer[Any]
INTEGER = (int, np.integer)

_NUMERAL = re.compile(r"0|-?[1-9][0-9]{0,99}")


def typed(raw: StoreFile, words: list[str]) -> list[Any]:
    """Turn words of the store back into the keys that they were."""
    return list(map(_integer_or_text, words)) if raw.report.integer_keys else words


def row_of_key(raw: StoreFile, key: object) -> int:
    """A key's row, or -1 if it is no key, as a mere row number is not."""
    if isinstance(key, str):
        return raw.row_of(key)
    return raw.row_of(str(int(key))) if raw.report.integer_keys and isinstance(key, INTEGER) else -1


def _integer_or_text(word: str) -> int | str:
    return int(word) if _NUMERAL.fullmatch(word) else word


class KeysByRow(Sequence[Any]):
    """Each row's key, for `index_to_key`. It compares and adds as the list that gensim has."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._raw = store.raw
        self._words = store.words

    def __reduce__(self) -> tuple[Any, ...]:
        return KeysByRow, (self._store,)

    def __len__(self) -> int:
        return self._raw.rows

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, slice):
            return typed(self._raw, self._words[rows])
        return typed(self._raw, [self._words[rows]])[0]

    def __iter__(self) -> Iterator[Any]:
        words = self._raw.iter_words()
        return map(_integer_or_text, words) if self._raw.report.integer_keys else words

    def __contains__(self, key: object) -> bool:
        return row_of_key(self._raw, key) >= 0

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, list | KeysByRow | WordList):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other))

    def __add__(self, other: list[Any]) -> list[Any]:
        return [*self, *other]

    def __radd__(self, other: list[Any]) -> list[Any]:
        return [*other, *self]

    def __repr__(self) -> str:
        shown = [*map(repr, self[:5]), *[f"... {len(self):,} in all"] * (len(self) > 5)]
        return f"[{', '.join(shown)}]"

    def index(self, word: Any, start: int = 0, stop: int | None = None) -> int:
        if word not in self:
            raise InputError(f"{word!r:.60} is not among those words")
        return self._words.index(str(word), start, stop)

    def count(self, word: Any) -> int:
        return self._words.count(str(word)) if word in self else 0

    def copy(self) -> list[Any]:
        return list(self)


class RowsByKey(Mapping[Any, int]):
    """Each key's row, for `key_to_index`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._raw = store.raw

    def __reduce__(self) -> tuple[Any, ...]:
        return RowsByKey, (self._store,)

    def __getitem__(self, key: Key) -> int:
        if (row := row_of_key(self._raw, key)) < 0:
            raise UnknownWordError(f"{key!r:.200} is not in {self._raw.path}")
        return row

    def __contains__(self, key: object) -> bool:
        return row_of_key(self._raw, key) >= 0

    def __len__(self) -> int:
        return self._raw.rows - self._raw.repeat_count

    def __iter__(self) -> Iterator[Any]:
        repeats = (self._raw.repeats.read(*span)[:, 0] for span in spans(self._raw.rows, 2**14))
        firsts = itertools.chain.from_iterable((some == 0).tolist() for some in repeats)
        return itertools.compress(KeysByRow(self._store), firsts)

    def copy(self) -> dict[Any, int]:
        return dict(self)


class Matrix(NDArrayOperatorsMixin, VectorTable):
    """A model's `vectors`, on disk.

    Indexing reads only its rows. Arithmetic and an array's methods read the whole table.
    """

    def __init__(self, store: Store) -> None:
        super().__init__(store.raw)
        self._store = store
        self.itemsize = self.dtype.itemsize

    def __reduce__(self) -> tuple[Any, ...]:
        return Matrix, (self._store,)

    def __setitem__(self, rows: Any, values: Any) -> None:
        raise read_only("Assigning to model.vectors", REWRITE)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        written = inputs[:1] if method == "at" else options.get("out", ())
        if any(isinstance(each, Matrix) for each in written):
            raise read_only("Arithmetic in place on model.vectors", REWRITE)
        arrays = (np.asarray(each) if isinstance(each, Matrix) else each for each in inputs)
        return getattr(ufunc, method)(*arrays, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"model.vectors has no attribute {name!r}")
        table = np.asarray(self)
        table.flags.writeable = False  # or `fill` and `sort` would seem to have worked
        return getattr(table, name)
