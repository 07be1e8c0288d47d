"""The frequency law: frequent words have frequent neighbours."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import compress, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from fastsim.compare.vocabulary import ROWS_AT_ONCE, scorable_rows
from fastsim.engine import rowset
from fastsim.engine.metrics import check_metric
from fastsim.engine.rowset import Rows, RowSet
from fastsim.engine.searcher import Searcher
from fastsim.engine.sorting import centred_ranks
from fastsim.kernels.exact import Doubles
from fastsim.search.inputs import Among, candidate_rows, word_list
from fastsim.words.lookup import LookupLike, as_lookup, single_keys
from fastsim.words.resolver import resolve
from fastsim.words.unknown import accept
from fastsim_store.errors import InputError, InputTypeError
from fastsim_store.store import Store, StoreLike, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.resources import Memory, Resources, positive_int
from fastsim_store.support.scratch import ScratchArray, TempDir
from fastsim_store.support.threads import slices, spans

if TYPE_CHECKING:
    import pandas as pd

Frequencies = Mapping[str, float] | Iterable[str]

_ENTRIES_AT_ONCE = 2**15
_WORDS_SAMPLED = 200
_FEWEST_SORTED = 6  # fewer are too often in order by chance
_SORTED_SHARE = 0.9  # of neighbours in the sample: marks such as <unk> and locales upset some


@dataclass(frozen=True, eq=False)
class FrequencyLaw:
    """The fit of ln(mean rank of a word's neighbours) = intercept + exponent · ln(its rank)."""

    size: int  # the words ranked
    k: int
    exponent: float
    intercept: float
    # Each word's rank, mean_neighbour_rank and row, in the order of the rows.
    points: "pd.DataFrame" = field(repr=False)


@checked
def frequency_law(
    store: StoreLike,
    k: int = 1000,
    *,
    frequencies: Frequencies | None = None,
    metric: str = "cosine",
    among: Among = None,
    lookup: LookupLike = "exact",
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> FrequencyLaw:
    """Fit the mean frequency rank of each word's `k` neighbours as a power of its own rank.

    Parameters
    ----------
    store : Store or path
    k : int
        The neighbours of each word.
    frequencies : mapping or list of str, optional
        Words' counts, or words with the most frequent first; only those words are searched.
        Leave it out only for a store whose rows are in order of frequency. A store whose words
        are plainly sorted is then refused.
    metric : {"cosine", "correlation", "dot", "euclidean"}
    among : list of str, int, mask or array of rows, optional
        Search only these words or rows, or the first N rows, and only for each other.
    lookup : {"exact", "flexible"} or Lookup
        Take each listed word as a key, or also respell it. Unknown ones are skipped with a warning.
    memory, threads, progress, temp_dir : optional
        The memory budget (such as "64MB"), the threads, whether to show a progress bar, and the
        folder for temporary data.

    Returns
    -------
    FrequencyLaw
        With `size`, `k`, `exponent`, `intercept` and the table `points`.

    Examples
    --------
    >>> words = fastsim.open("minilm.h5").words[2000:3000]  # the most frequent come first
    >>> round(fastsim.frequency_law("minilm.h5", 10, frequencies=words).exponent, 2)
    0.4
    """
    k = positive_int(k, "k")
    metric = check_metric(metric)
    as_lookup(lookup)  # refuses a wrong one, even where there are no words to look up
    resources = Resources.of(memory, threads, progress, temp_dir)
    with using(store) as opened, ScratchArray(float, temp_dir) as ranks:
        chosen = candidate_rows(opened, among, lookup)
        counted = None
        if frequencies is not None:
            counted = _counts(opened, frequencies, lookup)
            chosen = RowSet.of(counted[0][chosen.contains(counted[0])])
        else:
            check_row_order(opened)
        with scorable_rows(opened, chosen, metric, temp_dir) as rows:
            _fill_ranks(ranks, rows, counted)
            k = min(k, len(rows) - 1)
            done = 0
            own = np.empty(len(rows))
            means = np.empty(len(rows))
            searched = rows.read(0, len(rows))
            searcher = Searcher(opened, resources)
            for asked, found, _ in searcher.neighbour_lists(rows, k, metric, rows):
                for start, stop in spans(len(asked), 1 + _ENTRIES_AT_ONCE // k):
                    part = slice(done + start, done + stop)
                    own[part] = rowset.take_at(ranks, asked[start:stop])
                    means[part] = rowset.take_at(ranks, found[start:stop]).mean(axis=1)
                done += len(asked)
    import pandas as pd

    points = pd.DataFrame({"rank": own, "mean_neighbour_rank": means, "row": searched}, copy=False)
    return FrequencyLaw(len(own), k, *_fit_logs(own, means), points)


def check_row_order(store: Store) -> None:
    """Refuse to take the rows for an order of frequency if their words are plainly sorted."""
    count = min(len(store), _WORDS_SAMPLED)
    keys = store.raw.words_at(np.arange(count) * (len(store) - 1) // max(1, count - 1))
    # Keys that only count, as w001 and w002 do, are sorted whatever order they number.
    if count < _FEWEST_SORTED or len({re.sub(r"\d", "0", key) for key in keys}) == 1:
        return
    plain = [key for key in keys if not re.search(r"\d", key)]
    if _sorted_share(keys) == 1 or (
        len(plain) >= max(_FEWEST_SORTED, count // 2) and _sorted_share(plain) >= _SORTED_SHARE
    ):
        raise InputError(
            f"the words of {store.path} are in alphabetical order, so its rows say nothing of "
            "their frequency. Give counts as frequencies (--frequencies)"
        )


def _sorted_share(words: list[str]) -> float:
    """The share of adjacent words that are in order, in the case and direction that fit best."""
    rising = [
        np.mean([first < second for first, second in pairwise(forms)])
        for forms in (words, map(str.casefold, words))
    ]
    return float(max(*rising, 1 - min(rising)))


def _counts(store: Store, frequencies: Any, lookup: LookupLike) -> tuple[Rows, Doubles]:
    """The rows of the words that the store holds, ascending, and their counts.

    Words that stand for one key add their counts up or, in a list, take the first one's place.
    """
    if isinstance(frequencies, str | set | frozenset) or hasattr(frequencies, "columns"):
        raise InputTypeError(
            "frequencies must map words to counts (a dict or a Series), or list words with the "
            f"most frequent first, not be a {type(frequencies).__name__}"
        )
    if counted := hasattr(frequencies, "items"):
        words = word_list(frequencies.keys(), "the keys of frequencies")
        counts = np.array([count for _, count in frequencies.items()])
        if counts.dtype.kind not in "iuf" or counts.ndim != 1:
            raise InputTypeError("the values of frequencies must be numbers")
        if np.isnan(counts).any():
            raise InputError(f"the frequency of {words[np.isnan(counts).argmax()]!r} is NaN")
    else:
        words = word_list(frequencies, "frequencies")
        counts = -np.arange(len(words))
    found = resolve(store, words, single_keys(lookup), name="frequencies")
    if (count := np.count_nonzero(found.known)) < 2:
        raise InputError(f"frequencies must name at least 2 words of {store.path}, not {count}")
    (known,) = accept([found], "skip")
    if twice := [word for word, times in Counter(compress(words, known)).items() if times > 1]:
        raise InputError(f"frequencies lists {twice[0]!r:.80} more than once")
    rows, firsts, places = np.unique(found.rows[known], return_index=True, return_inverse=True)
    counts = counts[known]
    return rows, np.asarray(np.bincount(places, counts) if counted else counts[firsts], float)


def _fill_ranks(ranks: ScratchArray, rows: RowSet, counted: tuple[Rows, Doubles] | None) -> None:
    """Write each row's frequency rank, from 1. Equal counts share their average rank."""
    if counted is not None:
        listed = rows.read(0, len(rows))
        rarity = -counted[1][np.searchsorted(counted[0], listed)]
        if rarity.min() == rarity.max():
            raise InputError("frequencies is constant over these words, so it gives them no order")
        order = np.argsort(rarity)
        by_position = np.empty(len(rows))
        by_position[order] = (centred_ranks(rarity[order], 0, len(rows)) + len(rows) + 1) / 2
    for start, stop in spans(len(rows), ROWS_AT_ONCE):
        values = np.arange(start, stop) + 1 if counted is None else by_position[start:stop]
        rowset.add_at(ranks, rows.read(start, stop), values)


def _fit_logs(x: Doubles, y: Doubles) -> tuple[float, float]:
    """The least-squares slope and intercept, with no temporary as long as the words."""
    parts = list(slices(len(x), _ENTRIES_AT_ONCE))
    x_mean, y_mean = (sum(np.log(v[part]).sum() for part in parts) / len(v) for v in (x, y))
    xx = xy = 0.0
    for part in parts:
        gaps = np.log(x[part]) - x_mean
        xx = xx + (gaps * gaps).sum()
        xy = xy + (gaps * (np.log(y[part]) - y_mean)).sum()
    return float(xy / xx), float(y_mean - xy / xx * x_mean)
