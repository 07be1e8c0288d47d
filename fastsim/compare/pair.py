"""Two stores, open for one comparison, and the words on which they are compared."""

import functools
import itertools
import numbers
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from fastsim.compare import join
from fastsim.compare.join import Workspace
from fastsim.compare.moments import Side
from fastsim.compare.vocabulary import (
    ROWS_AT_ONCE,
    by_word,
    has_score,
    row_blocks,
    warn_unscored,
    without_repeats,
)
from fastsim.engine import rowset
from fastsim.engine.metrics import NORM_COLUMNS, check_metric
from fastsim.engine.queries import left_out_matrix
from fastsim.engine.rowset import Rows, RowSet
from fastsim.kernels.exact import Doubles
from fastsim.search.inputs import Among, rows_or_words
from fastsim.words.lookup import Lookup, LookupLike, as_lookup, single_keys
from fastsim.words.resolved import Resolved, no_score
from fastsim.words.resolver import resolve, text_list
from fastsim.words.unknown import accept, check_unknown
from fastsim_store.errors import InputError
from fastsim_store.store import StoreLike, using
from fastsim_store.support.display import quoted
from fastsim_store.support.resources import Resources, positive_int
from fastsim_store.support.threads import spans

if TYPE_CHECKING:
    import pandas as pd

_ROWS_AT_ONCE = 2**14

_PAIR_BYTES = 64  # of a pair of rows that `Shared.of` puts in order


@dataclass(frozen=True)
class Shared:
    """The words that two stores share. A word's position follows the rows of the first store."""

    in_a: RowSet
    in_b: RowSet
    # For rows of the first store, in any shape. -1 gives -1; so may a row that is not in `in_a`.
    partners_of: Callable[[Rows], Rows]
    unscored: int = 0  # words left out, as one store has no score for them

    @classmethod
    def of(cls, a_rows: Rows, b_rows: Rows, unscored: int = 0) -> Self:
        """Pair these rows of the two stores. Neither may name a row twice."""
        order = np.argsort(a_rows)
        a_rows = a_rows[order]
        partners = np.append(b_rows[order], -1)

        def partners_of(rows: Rows) -> Rows:
            found: Rows = partners[_places(a_rows, rows)]
            return found

        return cls(RowSet.of(a_rows), RowSet.of(b_rows), partners_of, unscored)

    def __len__(self) -> int:
        return len(self.in_a)

    def read(self, start: int, stop: int) -> tuple[Rows, Rows]:
        """The rows in each store of the words at these positions."""
        rows = self.in_a.read(start, stop)
        return rows, self.partners_of(rows)

    def locate(self, side: int, rows: Rows) -> tuple[Rows, Rows]:
        """The positions, and rows in the first store, of rows of store 0 or 1; else -1."""
        wanted, back = np.unique(rows, return_inverse=True)
        found = np.full((2, len(wanted) + 1), -1, np.int64)
        for start, block in self._blocks():
            places = _places(wanted, self.partners_of(block) if side else block)
            hits = np.flatnonzero(places >= 0)
            found[:, places[hits]] = start + hits, block[hits]
        return found[0, back], found[1, back]

    def _blocks(self) -> Iterator[tuple[int, Rows]]:
        return ((span[0], self.in_a.read(*span)) for span in spans(len(self), _ROWS_AT_ONCE))


def _places(ascending: Rows, rows: Rows) -> Rows:
    """Each row's place among ascending rows, or -1 if it is not there."""
    if not len(ascending):
        return np.full(rows.shape, -1, np.int64)
    places = np.minimum(ascending.searchsorted(rows), len(ascending) - 1)
    return np.where(ascending[places] == rows, places, -1)


class ComparedTexts:
    """Texts that were looked up in both stores.

    Its items are the usable texts, once for each pair of vectors, in the order of the rows.
    """

    def __init__(self, found: list[Resolved], usable: NDArray[np.bool_], metric: str) -> None:
        self._all = found
        self._usable = np.flatnonzero(usable)
        self._metric = metric
        a_ids, b_ids = (one.ids[self._usable] for one in found)
        pairs = a_ids * (b_ids.max(initial=0) + 1) + b_ids
        _, firsts, self._items = np.unique(pairs, return_index=True, return_inverse=True)
        self.found = [one.at(self._usable[firsts]) for one in found]
        self.texts = self.found[0].texts

    def __len__(self) -> int:
        return len(self.texts)

    def sides(self, order: Rows | None = None) -> list[Side]:
        def side(found: Resolved) -> Side:
            found = found if order is None else found.at(order)
            return Side(found.store.dim, lambda part: found.vectors(part, self._metric))

        return list(map(side, self.found))

    def own_rows(self, candidates: Shared) -> Rows:
        """List the first store's rows whose words went into either of each item's vectors.

        Both stores leave all of these out, so that they rank the same words.
        """
        in_a, in_b = (left_out_matrix(one.own_rows(), slice(0, len(self))) for one in self.found)
        if np.array_equal(candidates.partners_of(in_a), in_b):
            return in_a
        return np.hstack([in_a, candidates.locate(1, in_b)[1]])

    def series(self, values: Doubles, name: str) -> "pd.Series":
        """Spread the items' values over the texts as given, with NaN for those skipped."""
        texts = self._all[0].texts
        placed = np.full(len(texts), np.nan)
        placed[self._usable] = values[self._items]
        series = by_word(texts, placed, name)
        in_a, in_b = (one.stand_ins() for one in self._all)
        if in_a or in_b:
            used = dict.fromkeys(texts[place] for place in self._usable.tolist())
            series.attrs["stand_ins"] = {
                text: (in_a.get(text, (text,)), in_b.get(text, (text,)))
                for text in used
                if text in in_a or text in in_b
            }
        return series


class Pair(Workspace):
    def __init__(
        self,
        a: StoreLike,
        b: StoreLike,
        resources: Resources,
        metric: str = "dot",
        lookup: LookupLike = "exact",
        unknown: str = "error",
    ) -> None:
        super().__init__(resources)
        self.metric = check_metric(metric)
        self._unknown = check_unknown(unknown)
        self._join: join.Join | None = None
        with ExitStack() as opened:
            self.a, self.b = self.stores = tuple(opened.enter_context(using(s)) for s in (a, b))
            self.spelt_alike = join.spelt_alike(self.a, self.b)
            # The same key would be another word in each store, so a text is spelt for each.
            as_typed: LookupLike = "exact" if self.spelt_alike else Lookup(["exact"])
            self._lookup = as_lookup(lookup) or as_typed
            self.push(opened.pop_all())

    def __str__(self) -> str:
        return f"{self.a.path} and {self.b.path}"

    def ask(self, words: Any, some_needed: bool = False) -> ComparedTexts:
        """Look up, in both stores, texts that are wanted for their vectors."""
        found = self._resolve(words, "words", self._lookup)
        if some_needed and (self._unknown == "skip" or not len(found[0])):
            self._require_any(int((found[0].known & found[1].known).sum()), " in `words`")
        in_a, in_b = accept(found, self._unknown, self.metric)
        for one in found if self._unknown == "error" else []:
            if not (scored := one.scorable(self.metric)).all():
                raise no_score(quoted(one.texts[int(scored.argmin())]), self.metric)
        return ComparedTexts(found, in_a & in_b, self.metric)

    def shared(self, selection: Among, name: str = "words", warn: bool = True) -> Shared:
        """The selected words that both hold and can score. `name` is that of the argument.

        A number means the first rows of both stores; a mask or an array, rows of the first.
        """
        chosen = rows_or_words(self.a, selection, name)
        if isinstance(chosen, RowSet):
            shared = self._of_rows(chosen, selection, name)
        else:
            shared = self._listed(chosen, name)
        where = "" if selection is None else f" in `{name}`"
        self._require_any(len(shared), where + f" that has a {self.metric}" * bool(shared.unscored))
        warn_unscored(shared.unscored * warn, self.metric)
        return shared

    def sides(self, shared: Shared) -> list[Side]:
        return [
            Side.of(self.a, shared.in_a.read),
            Side.of(self.b, lambda start, stop: shared.read(start, stop)[1]),
        ]

    def word_batches(self, a_rows: Rows, memory: int, each: int = 0) -> Iterator[list[Any]]:
        """The first store's keys or, if the stores are spelt differently, their words."""
        for _, keys in self.a.raw.word_batches(a_rows, memory // (2 - self.spelt_alike), each):
            yield keys if self.spelt_alike else self.a.raw.spelling.words(keys)

    def words_at(self, a_rows: Rows) -> list[str]:
        return list(itertools.chain.from_iterable(self.word_batches(a_rows, join.WORD_BYTES)))

    def words_of(self, shared: Shared) -> NDArray[np.object_]:
        words = itertools.chain.from_iterable(map(self.words_at, row_blocks(shared.in_a)))
        return np.fromiter(words, object, len(shared))

    def _resolve(self, words: Any, name: str, lookup: LookupLike) -> list[Resolved]:
        texts = text_list(words, name)
        memory = self.resources.memory
        return [resolve(s, texts, lookup, name=name, memory=memory) for s in self.stores]

    def _require_any(self, count: int, where: str) -> None:
        if not count:
            spellings = " and ".join(str(store.raw.spelling) for store in self.stores)
            raise InputError(
                f"{self} have no word in common{where}. Their spellings were taken to be "
                f"{spellings}; fastsim.open(..., spelling=) (--spelling) names another"
            )

    def _listed(self, words: Any, name: str) -> Shared:
        """The shared words among some texts. Only one that is a single key in each store counts."""
        found = self._resolve(words, name, single_keys(self._lookup))
        both = np.flatnonzero(found[0].known & found[1].known)
        if len(both):
            accept(found, "skip")
        # Two texts may stand for one key. Then the one found as typed counts, or else the first.
        both = both[np.argsort((found[0].status + found[1].status)[both], kind="stable")]
        for one in found:
            both = both[np.sort(np.unique(one.ids[both], return_index=True)[1])]
        return Shared.of(*self._scored(found[0].ids[both], found[1].ids[both]))

    def _of_rows(self, rows: RowSet, selection: Any, name: str) -> Shared:
        counted = isinstance(selection, numbers.Number | int)
        limit = positive_int(selection, name) if counted else len(self.b)
        if not self._join and (earlier := join.kept_join(self.a, self.b)):
            self._join = earlier
            self.take(4 * len(self.a))
        if not self._join and self._quicker_by_word(len(rows)):
            by_word = functools.partial(join.partners_by_word, self.a, self.b)
            return Shared.of(*self._paired(rows.read(0, len(rows)), by_word, limit))
        whole = self._join = self._join or join.new_join(self.a, self.b, self)
        label = NORM_COLUMNS.get(self.metric), len(rows), limit
        if (reusable := counted or selection is None) and (kept := whole.selections.get(label)):
            return kept  # type: ignore[no-any-return]
        files = self.files
        shared = self._marked(rows, whole.partners_of, limit)
        if reusable and self.files == files:
            whole.keep(label, shared)
        return shared

    def _quicker_by_word(self, count: int) -> bool:
        """Whether to look these words up one by one.

        A join of all the words pays unless these are very few, or it would not be kept.
        """
        if count == len(self.a) or not self.has_room(_PAIR_BYTES * count):
            return False
        lasts = 4 * len(self.a) < join.KEPT_BYTES and self.has_room(4 * len(self.a))
        return count <= (ROWS_AT_ONCE if lasts else len(self.a) // 8) and self.take(
            _PAIR_BYTES * count
        )

    def _marked(self, rows: RowSet, partners_of: Callable[[Rows], Rows], limit: int) -> Shared:
        sizes = [len(self.a), min(limit, len(self.b))]
        unscored = 0
        step = min(2**16, max(ROWS_AT_ONCE, self.resources.memory // 2**10))
        with Workspace(self.resources) as passing:
            marks = [passing.table(np.uint8, size) for size in sizes]
            for block in row_blocks(rows, step):
                *found, lost = self._paired(block, partners_of, limit)
                unscored += lost
                for table, some in zip(marks, found, strict=True):
                    rowset.add_at(table, some, 1)
            in_a, in_b = map(self.marked_rows, marks, sizes)
        return Shared(in_a, in_b, partners_of, unscored)

    def _paired(
        self, rows: Rows, partners_of: Callable[[Rows], Rows], limit: int
    ) -> tuple[Rows, Rows, int]:
        partners = partners_of(rows := without_repeats(self.a, rows))
        held = (partners >= 0) & (partners < limit)
        return self._scored(rows[held], partners[held])

    def _scored(self, a_rows: Rows, b_rows: Rows) -> tuple[Rows, Rows, int]:
        scored = has_score(self.a, a_rows, self.metric) & has_score(self.b, b_rows, self.metric)
        return a_rows[scored], b_rows[scored], int(np.count_nonzero(~scored))
