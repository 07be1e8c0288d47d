"""Choosing matched words for each target and condition, and saying how well they balance."""

import itertools
import math
import numbers
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtr

from fastsim.engine.metrics import check_metric
from fastsim.experiments import methods
from fastsim.experiments.assignment import Assignment, Matcher, assign
from fastsim.experiments.balancing import balanced, latin_square
from fastsim.experiments.lexicon import (
    Bands,
    Lexicon,
    LexiconSource,
    Pools,
    check_bands,
    read_lexicon,
)
from fastsim.experiments.saving import table_target, write_frames
from fastsim.kernels.exact import Doubles
from fastsim.search.similarity import resolved_scores
from fastsim.stats.base import count, number
from fastsim.tables import text_table
from fastsim.words.lookup import LookupLike
from fastsim.words.resolved import Resolved
from fastsim.words.resolver import resolve
from fastsim.words.tally import Tally, tally_of
from fastsim.words.texts import Texts, text_list, without_gaps
from fastsim.words.unknown import accept
from fastsim_store.errors import InputError, InputTypeError, MissingFileError, warn_caller
from fastsim_store.store import StoreLike, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.display import quoted
from fastsim_store.support.inputs import Inputs, inputs_so_far, one_call
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.support.resources import Memory, Resources
from fastsim_store.support.scratch import ScratchArray, TempDir
from fastsim_store.text.missing import Missing
from fastsim_store.text.word_lists import read_words

_OWN_COLUMNS = ("target", "condition", "word", "similarity", "distance")


@dataclass(frozen=True, eq=False, repr=False)
class Stimuli:
    """Matched words for each target, from `fastsim.stimuli`.

    Attributes
    ----------
    items : DataFrame
        A row for each condition of each complete target: `target`, `condition`, `word`,
        `similarity`, the matched columns and, if they were counterbalanced, the item's `list`.
    balance : DataFrame
        A row for each `variable` and `condition`: `mean`, `sd`, `min` and `max`, the mean
        `difference` from the first condition, and `p` from a paired t test of that.
    unmatched : DataFrame
        Each other `target`, the `constraint` that stopped it, and the `reason` in words. The
        constraint is "unknown", "band NAME", "match COLUMN" or "no word twice".
    tally : Tally
        What became of the targets. Those with a complete set count as scored.

    Examples
    --------
    >>> found = fastsim.stimuli("minilm.h5", ["king", "zzyzx"], {"near": (0.6, 1)})
    >>> found.unmatched[["target", "constraint"]]
      target constraint
    1  zzyzx    unknown
    >>> found.save("stimuli.xlsx")
    >>> "We used 1 of 2 targets (left out: 1 not found)." in found.methods()
    True
    """

    items: pd.DataFrame
    balance: pd.DataFrame
    unmatched: pd.DataFrame
    tally: Tally = field(default_factory=Tally)
    _gaps: Mapping[str, float] = field(default_factory=dict)
    _methods: str = ""
    _inputs: Inputs = frozenset()

    def methods(self) -> str:
        """Describe how the words were chosen, for a paper's methods section.

        Returns
        -------
        str
            A paragraph, with the vectors' checksum, every constraint, and the balance.
        """
        return self._methods

    @checked
    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the items as .csv or .tsv, or all three tables as the sheets of an .xlsx file.

        Parameters
        ----------
        path : path
            Its ending gives the format.
        overwrite : bool
            Replace the file if it exists.
        """
        with table_target(path, overwrite, *self._inputs) as target:
            write_frames(*target, sheets_of(self))

    def __repr__(self) -> str:
        complete = self.items["target"].nunique()
        stopped = self.unmatched["constraint"]
        lines = [f"{complete:,} of {complete + len(stopped):,} targets have a complete set"]
        lines[0] += f"\nTargets: {self.tally}"
        if complete:
            lines.append(text_table(list(self.balance), self.balance.itertuples(index=False)))
        if self._gaps:
            lines.append(
                f"The conditions' means differ by at most {methods.shown_gaps(self._gaps)}"
            )
        if len(stopped):
            lines.append(text_table(["stopped by", "targets"], stopped.value_counts().items()))
        return "\n\n".join(lines)


def sheets_of(found: Stimuli) -> dict[str, pd.DataFrame]:
    return {"items": found.items, "balance": found.balance, "unmatched": found.unmatched}


def balance_of(items: pd.DataFrame, conditions: list[str]) -> pd.DataFrame:
    records = []
    for variable in items.columns[3:] if len(items) else ():
        lines = items[variable].to_numpy(float).reshape(-1, len(conditions)).T
        for place, (condition, line) in enumerate(zip(conditions, lines, strict=True)):
            spread = line.std(ddof=1) if len(line) > 1 else np.nan
            gaps = line - lines[0]
            against_first = (gaps.mean(), _paired_p(gaps)) if place else (np.nan, np.nan)
            summary = line.mean(), spread, line.min(), line.max()
            records.append((variable, condition, *summary, *against_first))
    names = ["variable", "condition", "mean", "sd", "min", "max", "difference", "p"]
    return pd.DataFrame(records, columns=names)


def _gaps(balance: pd.DataFrame, tolerances: Mapping[str, float]) -> dict[str, float]:
    """For each matched measure, how far the highest mean of a condition lies above the lowest."""
    means = {name: balance["mean"][balance["variable"] == name] for name in tolerances}
    return {name: each.max() - each.min() for name, each in means.items() if len(each) > 1}


def _paired_p(gaps: Doubles) -> float:
    if len(gaps) < 2 or not gaps.any():
        return np.nan if len(gaps) < 2 else 1.0
    with np.errstate(divide="ignore"):
        statistic = gaps.mean() / gaps.std(ddof=1) * np.sqrt(len(gaps))
    return float(2 * stdtr(len(gaps) - 1, -abs(statistic)))


def unmatched_of(
    asked: Resolved,
    usable: NDArray[np.bool_],
    outcome: Assignment,
    pools: Pools,
    matcher: Matcher,
    bands: Bands,
    columns: list[str],
) -> pd.DataFrame:
    """Tabulate why each target got no set, indexed by its place among those asked for."""
    matcher = matcher.with_rounding()
    random = np.random.default_rng(0)

    def why(target: int) -> tuple[str, str]:
        candidates = pools(target)
        for words, (name, (low, high)) in zip(candidates, bands.items(), strict=True):
            if not len(words):
                return f"band {name}", f"no word that is allowed lies between {low:g} and {high:g}"
        if target in outcome.impossible:
            for size in range(len(columns) + 1):
                for some in itertools.combinations(range(len(columns)), size):
                    if not matcher.on(some).find(candidates, random):
                        if not some:
                            return "no word twice", "the bands share too few words"
                        names = " and ".join(columns[place] for place in some)
                        return (
                            f"match {names}",
                            f"no words in the bands are close enough in {names}",
                        )
        return "no word twice", "each of its sets needs a word that another target has"

    lacking = "unknown", f"it has no vector, or a flat one, in {asked.store.path.name}"
    reasons = dict.fromkeys(np.flatnonzero(~usable).tolist(), lacking)
    for target, place in enumerate(np.flatnonzero(usable).tolist()):
        if target not in outcome.sets:
            reasons[place] = why(target)
    places = sorted(reasons)
    records = [(asked.texts[place], *reasons[place]) for place in places]
    unmatched = pd.DataFrame(records, places, ["target", "constraint", "reason"], dtype=object)
    if not outcome.sets:
        constraint, reason = unmatched[["constraint", "reason"]].value_counts().index[0]
        warn_caller(f"no target has a complete set. Most were stopped by {constraint}: {reason}")
    return unmatched


@checked
@one_call()
def stimuli(
    store: StoreLike,
    targets: Texts,
    bands: Mapping[str, tuple[float, float]],
    *,
    lexicon: LexiconSource = None,
    match: Mapping[str, float] | None = None,
    exclude: Texts | PathLike | None = None,
    counterbalance: bool = False,
    seed: int = 0,
    allow_targets: bool = False,
    allow_variants: bool = False,
    metric: str = "cosine",
    lookup: LookupLike = "flexible",
    missing: Missing = None,
    sheet: str | None = None,
    encoding: str | None = None,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> Stimuli:
    """Pick, for each target, one word for each condition, matched on length or other measures.

    No word is used twice, in any letter case, and as many targets as possible are completed. Words
    are then exchanged, within every constraint, until the conditions' means agree.

    Parameters
    ----------
    store : Store or path
        The vectors.
    targets : list of str
        Words or phrases, none of them twice.
    bands : dict
        For each condition, the lowest and highest similarity to the target, both included.
    lexicon : path, DataFrame, list of str or int, optional
        A table with a column of words and any of numbers or categories, a list of words, or the
        store's first N rows. By default, the whole store.
    match : dict, optional
        For `length` or a column of the lexicon, the greatest difference allowed among one target's
        words. With `math.inf` a column is only reported. Categories are matched with 0.
    exclude : list of str or path, optional
        Words that are never chosen, in any letter case, or a file of them.
    counterbalance : bool
        Deal the items into as many lists as there are conditions, by a Latin square. Each list has
        every target once, and each condition equally often.
    seed : int
        The same seed and input give the same set.
    allow_targets : bool
        Let one target be a word of another.
    allow_variants : bool
        Let a target have its own case variants and plain English inflections.
    metric : {"cosine", "correlation", "dot", "euclidean"}
        Under "euclidean" the bands are distances, and the score is called `distance`.
    lookup : {"flexible", "exact"} or Lookup
        For the targets and the lexicon. A warning names any keys that stood in for chosen words.
    missing : list of str or float, optional
        The codes for a missing value, in place of the usual ones such as NA and -99. An empty
        list says that there are none.
    sheet, encoding : str, optional
        Which sheet of the lexicon's workbook; the files' encoding, if it is not UTF-8.
    memory, threads, progress, temp_dir
        As for `neighbours`.

    Returns
    -------
    Stimuli
        The `items`, their `balance`, and the `unmatched` targets.

    Examples
    --------
    >>> bands = {"related": (0.45, 1), "unrelated": (-0.1, 0.15)}
    >>> words = ["physician", "furniture", "cloud", "queen", "prince"]
    >>> targets, alike = ["doctor", "king"], {"length": 0}
    >>> found = fastsim.stimuli("minilm.h5", targets, bands, lexicon=words, match=alike)
    >>> found.items.round(2)
       target  condition       word  similarity  length
    0  doctor    related  physician        0.62       9
    1  doctor  unrelated  furniture        0.06       9
    2    king    related      queen        0.63       5
    3    king  unrelated      cloud        0.07       5
    """
    resources = Resources.of(memory, threads, progress, temp_dir)
    limits = check_bands(bands, check_metric(metric))
    tolerances = _check_match(match)
    if counterbalance and "list" in tolerances:
        raise InputError("cannot match on 'list', a column of the result: rename it")
    excluded = _excluded(exclude, encoding)
    random = np.random.default_rng(count(seed, "seed"))
    with using(store) as opened, ScratchArray(np.uint8, temp_dir) as bits:
        asked = resolve(opened, targets, lookup, name="targets", memory=resources.memory)
        usable = asked.scorable(metric)
        known = _distinct_targets(asked.at(np.flatnonzero(usable)), len(asked))
        reading: dict[str, Any] = {"missing": missing, "sheet": sheet, "encoding": encoding}
        words = read_lexicon(
            opened, lexicon, list(tolerances), len(limits), lookup, resources.memory, **reading
        )
        for name, labels in words.categories.items():
            if 0 < tolerances[name] < math.inf:
                raise InputError(
                    f"the lexicon's {name!r} holds categories, such as {quoted(max(labels))}, "
                    "which is not a number. Match on it with 0, for the same category"
                )
        pools = Pools(bits, known, words, limits, allow_targets, allow_variants, excluded)
        pools.fill(metric, resources)
        features = np.array([words.measures[name] for name in tolerances]).reshape(
            -1, len(words.ids)
        )
        matcher = Matcher(features, np.array(list(tolerances.values())), pools.identities)
        outcome = assign(len(known), pools, matcher, random)
        drawn = outcome.sets
        outcome = outcome._replace(sets=balanced(drawn, pools, matcher, random))

        items = _items(known, words, outcome, limits, metric, resources)
        picked = resolve(opened, items["word"], lookup, name="the chosen words")
        own_words = lexicon is None or isinstance(lexicon, numbers.Number)
        accept([known] if own_words else [known, picked], "skip")
        vectors = methods.Vectors.of(store, asked)
        unmatched = unmatched_of(asked, usable, outcome, pools, matcher, limits, list(tolerances))
    balance = balance_of(items.drop(columns=list(words.categories)), list(limits))
    if counterbalance:
        # Without a matched measure, lists are alike in their similarities.
        alike = next((n for n in tolerances if n not in words.categories), items.columns[3])
        levels = items[alike].to_numpy(float).reshape(-1, len(limits)).mean(axis=1)
        items["list"] = latin_square(levels, len(limits), random).reshape(-1)
    if "length" not in tolerances:
        del items["length"]
    if not outcome.optimal:
        warn_caller(
            "so many targets compete for the same words that the search was cut short. Every "
            "constraint holds, but another seed may complete a few more targets"
        )
    complete = ~np.isin(np.arange(len(asked)), unmatched.index)
    tally = tally_of(asked, complete, reasons={"with no complete set": usable})
    gaps = _gaps(balance, tolerances)
    paragraph = methods.of_stimuli(
        vectors,
        tally,
        None if own_words else tally_of(picked),
        methods.of_lexicon(lexicon, len(words.ids), words.left_out, pools.excluded),
        limits,
        tolerances,
        gaps,
        metric=metric,
        seed=seed,
        allow_targets=allow_targets,
        allow_variants=allow_variants,
        exchanged=sum(len(set(drawn[target]) - set(outcome.sets[target])) for target in drawn),
        counterbalance=counterbalance,
    )
    return Stimuli(items, balance, unmatched, tally, gaps, paragraph, inputs_so_far())


def _check_match(match: Any) -> dict[str, float]:
    if not isinstance(match, Mapping | None) or not all(
        isinstance(key, str) for key in match or ()
    ):
        raise InputTypeError(f"match must be like {{'length': 0, 'zipf': 0.2}}, not {match!r:.60}")
    for name in match or ():
        if name in _OWN_COLUMNS:
            raise InputError(f"cannot match on {name!r}, a column of the result: rename it")
    given = (match or {}).items()
    return {name: number(value, f"match[{name!r}]", 0, math.inf) for name, value in given}


def _excluded(exclude: Texts | PathLike | None, encoding: str | None) -> list[str]:
    if not isinstance(exclude, str | os.PathLike):
        return without_gaps(text_list([] if exclude is None else exclude, "exclude"), "exclude")[0]
    if not (path := as_path(exclude, "exclude")).exists():
        raise MissingFileError(f"{path} does not exist. Give exclude= a file, or a list of words")
    return read_words(path, encoding=encoding)


def _distinct_targets(targets: Resolved, given: int) -> Resolved:
    if not given:
        raise InputError("targets is empty")
    firsts: dict[int, int] = {}
    for place, id_ in enumerate(targets.ids.tolist()):
        if (first := firsts.setdefault(id_, place)) != place:
            twins = " and ".join(quoted(targets.texts[at]) for at in (first, place))
            raise InputError(f"targets holds one word twice: {twins}")
    return targets


def _items(
    targets: Resolved,
    lexicon: Lexicon,
    outcome: Assignment,
    bands: Bands,
    metric: str,
    resources: Resources,
) -> pd.DataFrame:
    complete = sorted(outcome.sets)
    places = np.repeat(np.array(complete, np.int64), len(bands))
    words = np.array([outcome.sets[target] for target in complete], np.int64).reshape(-1)
    # The lexicon holds half of the budget.
    half = resources._replace(memory=resources.memory // 2, progress=False)
    scores = resolved_scores(targets, places, lexicon.found, words, metric, half)
    texts = {
        "target": targets.at(places).texts,
        "condition": list(bands) * len(complete),
        "word": lexicon.words(words),
    }
    items = pd.DataFrame({name: pd.Series(values, dtype=object) for name, values in texts.items()})
    items["distance" if metric == "euclidean" else "similarity"] = scores
    for name, values in lexicon.measures.items():
        if name in lexicon.categories:
            labels = np.array(lexicon.categories[name], object)
            items[name] = pd.Series(labels[values[words].astype(int)], dtype=object)
            continue
        whole = (values == values.round()).all() and np.abs(values).max() < 2**53
        items[name] = values[words].astype(np.int64 if whole else float)
    return items
