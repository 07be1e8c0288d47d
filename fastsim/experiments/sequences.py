"""Measures of the words that participants gave, in order.

Each is a function of many lists, which announces nothing. The public ones call it with one list.
"""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastsim.engine.rowset import Rows
from fastsim.experiments.nearness import TILE_BYTES, block_size, vector_blocks
from fastsim.kernels.exact import Doubles
from fastsim.search.similarity import resolved_scores
from fastsim.stats.base import unit_rows
from fastsim.words.capitals import caseless_in
from fastsim.words.compounds import compound_readings
from fastsim.words.lookup import LookupLike
from fastsim.words.resolved import EXACT, RESPELT, Resolved
from fastsim.words.resolver import resolve
from fastsim.words.sentences import sentence_words
from fastsim.words.tally import Mask, Tallied, Tally, tally_of
from fastsim.words.texts import Texts, distinct_texts, text_list, without_gaps
from fastsim.words.unknown import accept, check_unknown, shown_keys
from fastsim_store.store import Store, StoreLike, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.resources import Memory, Resources, memory_bytes
from fastsim_store.support.threads import slices
from fastsim_store.text.missing import Codes, Missing

_LISTS_AT_ONCE = 64  # whose sums stay in cache


class Measured(NamedTuple):
    """A measure of some lists, whose words lie end to end."""

    values: Doubles  # for each list or, if the measure says so, for each word
    found: Resolved
    starts: Rows  # each list's first place, and then the end
    scored: Mask  # the words that the values rest on
    reasons: dict[str, Mask]  # why others were left out, as `tally_of` takes them

    def tally(self, place: int | None = None) -> Tally:
        """What became of one list's words, or of all."""
        some = np.arange(*(self.starts[[0, -1] if place is None else [place, place + 1]]))
        reasons = {why: marked[some] for why, marked in self.reasons.items()}
        return tally_of(self.found, self.scored[some], sides=some[None], reasons=reasons)


@checked
def forward_flow(
    store: StoreLike,
    words: Texts,
    *,
    lookup: LookupLike = "flexible",
    unknown: str = "skip",
    missing: Missing = None,
    memory: Memory = None,
) -> Tallied:
    """Find how far a chain of associations moves on (Gray et al., 2019).

    It is the mean, from the second word on, of a word's mean cosine distance to all earlier words.

    Parameters
    ----------
    store : Store or path
        The vectors.
    words : list of str
        The chain, with its seed word first.
    missing : list of str, optional
        The codes for a missing answer, as for `fastsim.score`.
    lookup, unknown, memory
        As for `fastsim.neighbours`. No step is measured across a word that is skipped: the next
        word only counts as an earlier one. A compound may be run together, as in "polarbear".

    Returns
    -------
    float
        NaN if no step can be measured. Its `tally` says what became of the words.

    Examples
    --------
    >>> round(fastsim.experiments.forward_flow("minilm.h5", ["candle", "fire", "truck", "road"]), 2)
    0.88
    """
    check_unknown(unknown)
    budget = memory_bytes(memory)
    with using(store) as opened:
        chain = without_codes(text_list(words, ordered=True), missing)
        flows = forward_flows(opened, [chain], lookup, budget)
        _announce(flows.found, unknown)
    return Tallied.of(flows.values[0], flows.tally(0))


def forward_flows(
    store: Store, chains: Sequence[Sequence[Any]], lookup: LookupLike, memory: int
) -> Measured:
    """Find each chain's forward flow."""
    found, starts = read_lists(store, chains, lookup, memory)
    usable = found.scorable("cosine")
    places, owners, earlier = _usable_words(usable, starts)
    totals = earlier_distances(found.at(places), earlier, memory)
    steps = _follows(usable, starts)[places]
    sums = np.bincount(owners[steps], totals[steps] / earlier[steps], len(chains))
    values = ratios(sums, np.bincount(owners[steps], minlength=len(chains)))
    # A word counts if it makes a step, or comes before one.
    lasts = np.full(len(chains), -1)
    np.maximum.at(lasts, owners[steps], places[steps])
    scored = usable & (np.arange(len(found)) <= np.repeat(lasts, np.diff(starts)))
    return Measured(values, found, starts, scored, {"with no step": usable})


@checked
def fluency_switches(
    store: StoreLike,
    words: Texts,
    *,
    lookup: LookupLike = "flexible",
    unknown: str = "skip",
    missing: Missing = None,
    memory: Memory = None,
) -> pd.DataFrame:
    """Mark the switches in a fluency list, by drops in similarity (Hills et al., 2012).

    In A, B, C, D, the word C is a switch if S(A, B) > S(B, C) < S(C, D).

    Parameters
    ----------
    store : Store or path
        The vectors.
    words : list of str
        One participant's list, in order.
    missing : list of str, optional
        The codes for a missing answer, as for `fastsim.score`.
    lookup, unknown, memory
        As for `fastsim.neighbours`. A word that is skipped keeps its place, and nothing is
        measured across it. A compound may be run together, as in "polarbear".

    Returns
    -------
    DataFrame
        Each `word`, its `similarity` to the one before, and whether it is a `switch`. That is NA
        where one of the three cosines is lacking, as for the first two words and the last.
        `status` and `keys` say how each word was read, and `attrs["tally"]` counts them.

    Examples
    --------
    >>> animals = ["cat", "dog", "whale", "dolphin", "shark"]
    >>> fastsim.experiments.fluency_switches("minilm.h5", animals).round(2)
          word  similarity  switch status     keys
    0      cat         NaN    <NA>  exact      cat
    1      dog        0.42    <NA>  exact      dog
    2    whale        0.19    True  exact    whale
    3  dolphin        0.46   False  exact  dolphin
    4    shark        0.34    <NA>  exact    shark
    """
    check_unknown(unknown)
    budget = memory_bytes(memory)
    with using(store) as opened:
        typed = text_list(words, ordered=True)
        steps = fluency_steps(opened, [without_codes(typed, missing)], lookup, budget)
        _announce(steps.found, unknown)
        table = fluency_table(steps._replace(found=replace(steps.found, texts=typed)))
    if isinstance(words, pd.Series):
        table.index = words.index
    return table


def fluency_steps(
    store: Store, lists: Sequence[Sequence[Any]], lookup: LookupLike, memory: int
) -> Measured:
    """Find each word's cosine with the one before it in its list, or NaN."""
    found, starts = read_lists(store, lists, lookup, memory)
    usable = found.scorable("cosine")
    later = np.flatnonzero(_follows(usable, starts))
    values = np.full(len(found), np.nan)
    resources = Resources(memory, 1, progress=False)
    values[later] = resolved_scores(found, later - 1, found, later, "cosine", resources)
    scored = np.zeros(len(found), bool)
    scored[later] = True
    scored[later - 1] = True
    return Measured(values, found, starts, scored, {"with no step": usable})


def switches_in(steps: Measured) -> tuple[Mask, Mask]:
    """Mark the switches, and the words for which that cannot be told.

    A list's first word has no cosine, so no switch spans two lists.
    """
    padded = np.pad(steps.values, 1, constant_values=np.nan)
    before = padded[:-2]
    own = steps.values
    after = padded[2:]
    return (before > own) & (own < after), np.isnan(before + own + after)


def fluency_table(steps: Measured) -> pd.DataFrame:
    """A row for each word."""
    found = steps.found
    columns = {
        "word": np.array(found.texts, object),
        "similarity": steps.values,
        "switch": pd.arrays.BooleanArray(*switches_in(steps)),
        "status": found.statuses(),
        "keys": np.array(list(map(shown_keys, found.keys())), object),
    }
    table = pd.DataFrame(
        {name: pd.Series(each, dtype=each.dtype) for name, each in columns.items()}
    )
    table.attrs["tally"] = steps.tally()
    return table


def semantic_integrations(
    store: Store, lists: Sequence[Sequence[str]], lookup: LookupLike, memory: int
) -> Measured:
    """Find the mean cosine distance over all pairs of the words in each list of texts."""
    texts, firsts = end_to_end(lists)
    words, starts = end_to_end(list(map(functools.cache(words_in), texts)))
    starts = starts[firsts]
    found = _resolve_once(store, words, lookup, np.zeros(len(words), bool), memory)
    usable = found.scorable("cosine")
    places, owners, earlier = _usable_words(usable, starts)
    totals = earlier_distances(found.at(places), earlier, memory)
    pairs = np.bincount(owners, earlier, len(lists))
    values = ratios(np.bincount(owners, totals, len(lists)), pairs)
    scored = usable & np.repeat(pairs > 0, np.diff(starts))
    return Measured(values, found, starts, scored, {"valid but too few": usable})


def words_in(text: str) -> list[str]:
    """The words of a text. If it has none, it counts as one that is missing."""
    return sentence_words(text) or [""]


def ratios(sums: NDArray[Any], counts: NDArray[Any]) -> Doubles:
    """Divide, with NaN where nothing was counted."""
    return np.asarray(np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0))


def without_codes(answers: list[Any], missing: Missing) -> list[str]:
    """One participant's answers, with "" for each gap and each code for a missing answer."""
    words = without_gaps(answers, "words")[0]
    codes = Codes.of(missing).among_words(set(words), "words")
    return ["" if word in codes else word for word in words]


def end_to_end(lists: Sequence[Sequence[Any]]) -> tuple[list[Any], Rows]:
    """The lists' words in one list, and where each list starts, and the last ends."""
    return list(itertools.chain.from_iterable(lists)), np.cumsum([0, *map(len, lists)])


def read_lists(
    store: Store, lists: Sequence[Sequence[Any]], lookup: LookupLike, memory: int
) -> tuple[Resolved, Rows]:
    """Look up lists of responses, each as it would be alone, with their run-together compounds."""
    texts, starts = end_to_end(lists)
    words = without_gaps(texts, "words")[0]
    caseless = np.zeros(len(words), bool)
    capitals = np.flatnonzero(np.fromiter(map(str.isupper, words), bool, len(words)))
    for owner in np.unique(starts.searchsorted(capitals, "right") - 1).tolist():
        some = slice(*starts[owner : owner + 2])
        caseless[some] = caseless_in(words[some])
    found = replace(_resolve_once(store, words, lookup, caseless, memory), texts=texts)
    if not (readings := compound_readings(found, starts)):
        return found, starts
    spelt_out = list(map(readings.get, itertools.count(), words))
    found = _resolve_once(store, spelt_out, lookup, caseless, memory)
    found.status[[place for place in readings if found.status[place] == EXACT]] = RESPELT
    return replace(found, texts=texts), starts


def _resolve_once(
    store: Store, words: list[str], lookup: LookupLike, caseless: Mask, memory: int
) -> Resolved:
    """Look up each distinct word once, or twice if its capitals only sometimes mean nothing."""
    distinct, places = distinct_texts(words)
    spread, kinds = pd.factorize(2 * places + caseless)
    asked = list(map(distinct.__getitem__, (kinds // 2).tolist()))
    found = resolve(store, asked, lookup, caseless=kinds % 2 == 1, memory=memory)
    return replace(found, texts=words, ids=found.ids[spread], status=found.status[spread])


def earlier_distances(found: Resolved, earlier: Rows, memory: int) -> Doubles:
    """Sum each word's cosine distances to the `earlier` ones of its list, which is 0 at a start."""
    dim = found.store.dim
    totals = np.empty(len(found))
    carried = np.zeros(dim)  # the sum so far of a list that runs on into the next part
    room = max(1, block_size(dim, memory) // 2, (memory - TILE_BYTES) // (64 * dim))  # in vectors
    all_fit = len(pd.unique(found.ids)) <= 2 * room - _LISTS_AT_ONCE
    for part in slices(len(found), max(room, len(found) * all_fit)):
        _, firsts, words = np.unique(found.ids[part], return_index=True, return_inverse=True)
        units = np.empty((len(firsts), dim))
        for some, vectors in vector_blocks(found.at(part.start + firsts), memory, "cosine"):
            units[some] = unit_rows(vectors.astype(float))
        heads = np.union1d(0, np.flatnonzero(earlier[part] == 0))
        lengths = np.diff(heads, append=len(words))
        for lists in slices(len(heads), _LISTS_AT_ONCE):
            # All take a step at once. With the longest first, those that go on are a prefix.
            order = np.argsort(-lengths[lists])
            starts = heads[lists][order]
            running = np.zeros((len(order), dim))
            running[earlier[part][starts] > 0] = carried
            for step in range(lengths[lists].max()):
                places = starts[: np.count_nonzero(lengths[lists] > step)] + step
                unit = units[words[places]]
                totals[part][places] = (unit * running[: len(places)]).sum(axis=1)
                running[: len(places)] += unit
        carried = running[order.argmax()]
    return earlier - totals


def _usable_words(usable: Mask, starts: Rows) -> tuple[Rows, Rows, Rows]:
    """Each usable word's place, its list, and how many such words come before it there."""
    places = np.flatnonzero(usable)
    owners = starts.searchsorted(places, "right") - 1
    return places, owners, np.arange(len(places)) - owners.searchsorted(owners)


def _follows(usable: Mask, starts: Rows) -> Mask:
    """Mark each usable word that comes straight after another of its list."""
    follows = usable & np.roll(usable, 1)
    follows[starts[starts < len(usable)]] = False
    return follows


def _announce(found: Resolved, unknown: str) -> None:
    (kept,) = accept([found], unknown, "cosine")
    for place in np.flatnonzero(kept & ~found.scorable("cosine"))[:1]:
        found.vectors([place], "cosine")  # raises, naming the flat vector
