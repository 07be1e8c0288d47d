"""`evaluate_translation`: how often a word's translation is among its nearest in another store."""

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fastsim.engine.rowset import Rows
from fastsim.evaluation.protocol import Protocol, rows_only, words_at
from fastsim.evaluation.tasks.analogies import answer_rows
from fastsim.evaluation.tasks.words import candidates, find
from fastsim.search.neighbours import neighbours
from fastsim.search.results import text_column
from fastsim.stats import accuracy_interval
from fastsim.stats.base import Values
from fastsim.words.spellings import folded, uppered
from fastsim.words.tally import Tally, tally_of
from fastsim.words.texts import Groups, group_list, is_gap
from fastsim.words.unknown import spelling_hint
from fastsim_store.errors import InputError, InputTypeError, warn_caller
from fastsim_store.store import Store, StoreLike, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.paths import as_path
from fastsim_store.support.resources import Memory, Resources, positive_int
from fastsim_store.text.missing import Codes, Missing
from fastsim_store.text.word_lists import read_dictionary

_WORD_BYTES = 200
_MOST_BYTES = 2**24


@dataclass(frozen=True, eq=False)
class Translation:
    """What `evaluate_translation` returns.

    Attributes
    ----------
    scores : pandas.DataFrame
        For each `k`, the `precision` with its 95% limits, and the words `used` of the `total`.
    coverage : float
        The share of the source words that were scored.
    items : pandas.DataFrame
        Each `word`, its `translations`, whether it was `used`, the nearest word (`predicted`),
        and the `rank` of the first right one, which is NaN beyond the largest `k`.
    tally : Tally
        What became of the source words. A line that lacks a word counts as a missing row.
    """

    scores: pd.DataFrame
    coverage: float
    items: pd.DataFrame = field(repr=False)
    tally: Tally = field(default_factory=Tally)


@checked
def evaluate_translation(
    source: StoreLike,
    reference: StoreLike,
    dictionary: Groups,
    *,
    k: int | Iterable[int] = (1, 5, 10),
    correction: str | None = None,
    protocol: str | Protocol = "default",
    missing: Missing = None,
    encoding: str | None = None,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Translation:
    """Score a bilingual dictionary: precision at `k`, with coverage.

    Each source word counts once, and is right if any of its translations is among its `k` nearest
    by cosine. It is scored if the source knows it and the reference knows a translation.

    Parameters
    ----------
    source : Store or path
        The source language's vectors, already in the reference's space, as `align` gives them.
    reference : Store or path
        The target language's.
    dictionary : path, DataFrame, list of pairs, or mapping
        A word and one translation in each line, or a mapping to one translation or several. A file
        may be headed by its two languages.
    k : int or iterable of int, default (1, 5, 10)
        How many of the nearest words count.
    correction : {"csls"}, optional
        Discount the hubs, as Conneau et al. (2018) do.
    protocol : str or Protocol, default "default"
        Its `vocabulary`, `lookup`, `match` and `unknown` apply, to both stores.
    missing : list of str or float, optional
        The codes for a missing word, in place of the usual ones such as NA and -99. An empty
        list says that there are none.
    encoding : str, optional
        Of a file that is not UTF-8.
    memory : int or str, optional
        The budget for each scan, such as "64MB".
    threads : int, optional
        By default, all usable cores.
    progress : bool, optional
        Whether to show a progress bar. By default, only on a terminal.

    Returns
    -------
    Translation
        The `scores`, the `coverage`, and each word's result in `items`.

    Examples
    --------
    >>> pairs = [("king", "queen"), ("paris", "paris"), ("zzyzx", "cat")]
    >>> found = fastsim.evaluate_translation("minilm.h5", "minilm.h5", pairs)
    >>> found.scores[["k", "precision", "used", "total"]]
        k  precision  used  total
    0   1        0.5     2      3
    1   5        1.0     2      3
    2  10        1.0     2      3
    """
    depths = sorted({positive_int(n, "k") for n in (k if isinstance(k, Iterable) else [k])})
    if not depths:
        raise InputError("k needs at least one number")
    entries, gaps = _translations(dictionary, encoding, Codes.of(missing))
    protocol = rows_only(protocol)
    resources = Resources.of(memory, threads, progress)
    words = [*entries]
    answers = [*entries.values()]
    with ExitStack() as files:
        stores = origin, target = [files.enter_context(using(s)) for s in (source, reference)]
        asked = find(origin, words, protocol, "cosine")
        rows = asked.rows
        row_of = answer_rows(target, answers, protocol)
        used = (rows >= 0) & np.array([any(row_of[word] >= 0 for word in a) for a in answers])
        if not used.any():
            raise _nothing_known(*((origin, words) if rows.max() < 0 else (target, [*row_of])))
        own, among = (files.enter_context(candidates(s, protocol, resources)) for s in stores)
        options: Any = {"among": among, "correction": correction, **resources.keywords()}
        options |= {"source": origin, "source_among": own if correction else None}
        found = np.full((len(words), min(depths[-1], len(among))), -1)
        nearest = neighbours(
            target, origin.raw.words_at(rows[used]), found.shape[1], **options
        ).rows
        found[used] = nearest
        predicted = words_at(target, found[:, 0])
        ranks = _ranks(
            target, found, answers, row_of, protocol, min(resources.memory // 8, _MOST_BYTES)
        )
    count = len(words) if protocol.unknown == "wrong" else int(used.sum())
    shares = {depth: int((ranks <= depth).sum()) / count for depth in depths}
    scores = [(n, p, *accuracy_interval(p, count), count, len(words)) for n, p in shares.items()]
    tally = tally_of(asked, used, reasons={"unknown": ~used})
    tally["rows"] += gaps
    tally["left_out"]["missing"] += gaps
    items = {"word": text_column(words), "translations": text_column([*map("/".join, answers)])}
    return Translation(
        pd.DataFrame(scores, columns=["k", "precision", "low", "high", "used", "total"]),
        float(used.mean()),
        pd.DataFrame(items | {"used": used, "predicted": text_column(predicted), "rank": ranks}),
        tally,
    )


def _ranks(
    store: Store,
    found: Rows,
    answers: list[list[str]],
    row_of: dict[str, int],
    protocol: Protocol,
    memory: int,
) -> Values:
    """The place of each list's first right row, or NaN."""
    rows_of: dict[str, list[int]] = {word: [row] for word, row in row_of.items()}
    key: Any = {"casefold": folded, "upper": uppered, "row": str}[protocol.match]
    if protocol.match != "row":
        rows = np.unique(found[found >= 0])
        rows_of = {key(word): [] for word in row_of}
        for part, keys in store.raw.word_batches(rows, memory, _WORD_BYTES):
            for row, word in zip(rows[part].tolist(), store.raw.spelling.words(keys), strict=True):
                rows_of.get(key(word), []).append(row)
    if protocol.lookup == "flexible":  # the key that a translation was found as is right too
        for word, row in row_of.items():
            rows_of[key(word)].append(row)
    ranks = np.full(len(found), np.nan)
    for item, (nearest, words) in enumerate(zip(found.tolist(), answers, strict=True)):
        right = {row for word in words for row in rows_of[key(word)]} - {-1}
        ranks[item] = next((place for place, row in enumerate(nearest, 1) if row in right), np.nan)
    return ranks


def _translations(
    dictionary: Groups, encoding: str | None, codes: Codes
) -> tuple[dict[str, list[str]], int]:
    """Return each source word's translations, and the count of pairs that lack a word."""
    pairs: Sequence[Sequence[Any]]
    if isinstance(dictionary, str | os.PathLike) and not os.path.isdir(dictionary):
        pairs = read_dictionary(as_path(dictionary, "dictionary"), encoding)
    else:
        pairs = group_list(dictionary, 2, "dictionary", dictionary=True)
    for pair in pairs:
        if not all(isinstance(word, str) or is_gap(word) for word in pair):
            raise InputTypeError(f"dictionary must hold pairs of words, not {pair!r:.60}")
    texts = [["" if is_gap(word) else str(word) for word in pair] for pair in pairs]
    # A dictionary of numbers may list 99, and one of English lists "nan".
    gaps = codes.among_words(set().union(*texts), "dictionary", answers=False) | {""}
    whole = [pair for pair in texts if gaps.isdisjoint(pair)]
    if not whole:
        raise InputError("dictionary holds no pairs")
    if lacking := len(texts) - len(whole):
        warn_caller(f"dictionary: left out {lacking:,} of {len(texts):,} pairs, for a missing word")
    entries: dict[str, list[str]] = {}
    for word, translation in whole:
        entries.setdefault(word, []).append(translation)
    return entries, lacking


def _nothing_known(store: Store, words: list[str]) -> InputError:
    hint = spelling_hint(store.raw, words) or "The source's words come first in each pair"
    return InputError(
        f"no entry of the dictionary can be scored: {store.path} lacks its words. {hint}"
    )
