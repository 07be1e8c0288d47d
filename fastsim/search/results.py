"""What a search for the best k returns."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastsim.engine.reductions import Found, nothing_found
from fastsim.engine.rowset import Rows, distinct
from fastsim.kernels.exact import Doubles
from fastsim.tables import html_table, text_table
from fastsim.words.resolved import Keys
from fastsim.words.unknown import shown_keys
from fastsim_store.store import Store

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("query", "rank", "word", "row", "score")
_LINES_SHOWN = 60
_FEW = 64  # rows that Python sorts quicker than NumPy starts
_ROWS_AT_ONCE = 2**17


class Spellings:
    """The words of some rows, read at once so that a result outlives its store."""

    def __init__(self, store: Store, rows: Rows) -> None:
        if rows.size <= _FEW:
            few = sorted({*rows.ravel().tolist()} - {-1})
            self._rows = np.array(few, np.int64)
            self._words = np.array(store.raw.words_at(few), object)
            return
        flat = rows.reshape(-1)
        found = np.empty(0, np.int64)
        start = 0
        while start < len(flat):
            stop = start + max(_ROWS_AT_ONCE, len(found))
            found = distinct(np.concatenate([found, flat[start:stop]]))
            start = stop
        self._rows = found[found >= 0]
        self._words = np.fromiter(store.raw.words_at(self._rows), object, len(self._rows))

    def __call__(self, rows: Rows) -> list[str]:
        return list(self._words[np.searchsorted(self._rows, rows)])


class Questions:
    """The texts of some analogies, which become labels only if those are read."""

    def __init__(self, texts: Sequence[Any], members: Rows) -> None:
        self.texts = texts
        self.members = members

    def one(self, question: int) -> str:
        return "{} : {} :: {}".format(*map(self.texts.__getitem__, self.members[question]))

    def labels(self, names: Sequence[Any]) -> list[str]:
        return [f"{names[a]} : {names[star]} :: {names[b]}" for a, star, b in self.members.tolist()]


class Neighbours:
    """The best rows for each query, best first. It prints as a table.

    Attributes
    ----------
    rows, scores : ndarray of int64, ndarray of float64
        A line for each query. One with fewer candidates than the others ends in row -1 and NaN.
    stand_ins : dict
        The keys that stood in for each text that is not itself a key.

    Examples
    --------
    >>> found = fastsim.neighbours("minilm.h5", "paris", k=2)
    >>> found.rows
    array([[24262,  2605]])
    >>> found.to_frame().round(3)
       query  rank      word    row  score
    0  paris     1  parisian  24262  0.569
    1  paris     2    france   2605  0.509
    """

    _questions: Questions | None = None

    def __init__(
        self,
        store: Store,
        queries: Sequence[str] | Sequence[int] | Questions,
        rows: Rows,
        scores: Doubles,
        stand_ins: Mapping[str, Keys] | None = None,
    ) -> None:
        width = rows.shape[1]
        while width and len(rows) and rows[0, width - 1] < 0 and rows[:, width - 1].max() < 0:
            width -= 1
        self.rows = rows[:, :width]
        self.scores = scores[:, :width]
        self.stand_ins = stand_ins or {}
        self._spell = Spellings(store, rows)
        if isinstance(queries, Questions):
            self._questions = queries
        else:
            self.queries = queries

    @cached_property
    def queries(self) -> Sequence[str] | Sequence[int]:
        """What each line answers.

        Returns
        -------
        sequence
            Each text or question, or each vector's position.

        Examples
        --------
        >>> fastsim.analogy("minilm.h5", ("man", "king", "woman")).queries
        ['man : king :: woman']
        """
        return self._questions.labels(self._questions.texts) if self._questions else []

    @cached_property
    def words(self) -> list[list[str]]:
        """The words of `rows`.

        Returns
        -------
        list of list of str
            A list for each query, without the padding.

        Examples
        --------
        >>> fastsim.neighbours("minilm.h5", "paris", k=2).words
        [['parisian', 'france']]
        """
        return [self._spell(rows[rows >= 0]) for rows in self.rows]

    def __len__(self) -> int:
        return len(self.rows)

    def to_frame(self) -> "pd.DataFrame":
        """Give a line for each neighbour.

        Returns
        -------
        DataFrame
            The columns query, rank (from 1), word, row and score; and keys, if any stood in.
        """
        import pandas as pd

        queries, places = found = np.nonzero(self.rows >= 0)
        rows = self.rows[found]
        labels = text_column(self.queries, queries)
        words = text_column(self._spell(rows))
        columns = labels, places + 1, words, rows, self.scores[found]
        frame = pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))
        if self.stand_ins:
            frame["keys"] = self._keys()[queries]
        return frame

    def __repr__(self) -> str:
        return text_table(columns_of(self), self._first_records()) + self._rest("\n{}")

    def _repr_html_(self) -> str:
        return html_table(columns_of(self), self._first_records()) + self._rest("<p>{}</p>")

    def _keys(self) -> NDArray[np.object_]:
        if self._questions is None:
            return keys_column(self.queries, self.stand_ins)
        each = keys_column(self._questions.texts, self.stand_ins)[self._questions.members]
        return np.fromiter((a + star + b for a, star, b in each), object, len(each))

    def _first_records(self) -> Iterator[tuple[object, ...]]:
        return itertools.islice(records(self), _LINES_SHOWN)

    def _rest(self, template: str) -> str:
        more = int((self.rows >= 0).sum()) - _LINES_SHOWN
        return template.format(f"... and {more:,} more; to_frame() has all") if more > 0 else ""


def columns_of(found: Neighbours) -> tuple[str, ...]:
    return (*COLUMNS, "keys") if found.stand_ins else COLUMNS


def records(found: Neighbours) -> Iterator[tuple[object, ...]]:
    """The lines of `to_frame` for printing, without pandas."""
    ends: list[tuple[str, ...]] = [()] * len(found)
    if found.stand_ins and (questions := found._questions):
        names = list(map(shown_keys, keys_column(questions.texts, found.stand_ins)))
        ends = list(zip(questions.labels(names)))
    elif found.stand_ins:
        ends = list(zip(map(shown_keys, found._keys())))
    for query, rows, scores, end in zip(found.queries, found.rows, found.scores, ends, strict=True):
        for place, word in enumerate(found._spell(rows[rows >= 0])):
            yield query, place + 1, word, int(rows[place]), float(scores[place]), *end


def spread(found: Found, places: Rows | None, count: int) -> Found:
    """Results for all the queries, with an empty line for each that was skipped."""
    if places is None:
        return found
    rows, scores = nothing_found(count, found[0].shape[1])
    rows[places], scores[places] = found
    return rows, scores


def keys_column(texts: Sequence[Any], stand_ins: Mapping[str, Keys]) -> NDArray[np.object_]:
    """List each text's keys. One that was skipped has no line in which to show them."""
    return np.fromiter((stand_ins.get(text) or (str(text),) for text in texts), object, len(texts))


def text_column(labels: Sequence[str] | Sequence[int], places: Rows | None = None) -> "pd.Index":
    """Make a column of words as objects: pandas' string type refuses undecodable bytes."""
    import pandas as pd

    column = pd.Index(labels, dtype=np.int64 if isinstance(labels, range) else object)
    return column if places is None else column[places]
