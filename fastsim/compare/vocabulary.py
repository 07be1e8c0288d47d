"""The words of one store that a measure can run over."""

import numbers
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastsim.engine.metrics import NORM_COLUMNS
from fastsim.engine.rowset import Rows, RowSet
from fastsim.search.results import text_column
from fastsim.words.resolver import Texts
from fastsim_store.errors import InputError, warn_caller
from fastsim_store.store import Store
from fastsim_store.support.scratch import ScratchArray, TempDir
from fastsim_store.support.threads import spans

if TYPE_CHECKING:
    import pandas as pd

# Some words, those in the first N rows, or all.
Selection = int | Texts | None

ROWS_AT_ONCE = 2**12


def counts_rows(words: object) -> bool:
    """Whether a selection means all the rows or the first N."""
    return words is None or isinstance(words, numbers.Number | int)


def row_blocks(rows: RowSet, step: int = ROWS_AT_ONCE) -> Iterator[Rows]:
    return (rows.read(*span) for span in spans(len(rows), step))


@contextmanager
def scorable_rows(store: Store, rows: RowSet, metric: str, temp_dir: TempDir) -> Iterator[RowSet]:
    """Yield the rows less repeats of a word, and less the words with no score under the metric."""
    with ScratchArray(np.int64, temp_dir) as kept:
        unscored = 0
        for block in row_blocks(rows):
            block = without_repeats(store, block)
            scored = has_score(store, block, metric)
            kept.append(block[scored])
            unscored += int((~scored).sum())
        warn_unscored(unscored, metric)
        if len(kept) < 2:
            raise InputError(f"neighbours need at least 2 words of {store.path}, not {len(kept)}")
        yield RowSet.on_disk(kept)


def by_word(words: Any, values: NDArray[Any], name: str) -> "pd.Series":
    import pandas as pd

    return pd.Series(values, text_column(words).rename("word"), name=name, copy=False)


def without_repeats(store: Store, rows: Rows) -> Rows:
    return rows[store.raw.repeats.take(rows)[:, 0] == 0] if store.raw.repeat_count else rows


def has_score(store: Store, rows: Rows, metric: str) -> NDArray[np.bool_]:
    if metric not in NORM_COLUMNS:
        return np.ones(len(rows), bool)
    return store.raw.norms.take(rows)[:, NORM_COLUMNS[metric]] > 0


def warn_unscored(count: int, metric: str) -> None:
    if count:
        kind = "zero" if metric == "cosine" else "constant"
        warn_caller(f"left out {count:,} of the words: a {kind} vector has no {metric}")
