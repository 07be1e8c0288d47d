"""The methods paragraphs of `score`, `measure`, `stimuli` and `mantel`.

Each sentence is built from what the call did, and none from what it might have done.
"""

import math
import numbers
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from fastsim.evaluation.report.grid import listed
from fastsim.evaluation.report.provenance import software, store_facts, store_notes
from fastsim.models import is_model
from fastsim.words.lookup import Lookup
from fastsim.words.resolved import COMPOSED, STATUSES, Resolved
from fastsim.words.tally import Tally
from fastsim_store.support.display import printable
from fastsim_store.text.missing import Codes

if TYPE_CHECKING:
    from fastsim.experiments.agreement import Mantel
    from fastsim.experiments.divergence import Dictionary
    from fastsim.experiments.sequences import Measured

_METRICS = {
    "cosine": "cosine",
    "correlation": "Pearson correlation",
    "dot": "dot product",
    "euclidean": "Euclidean distance",
}
_REASONS = {"unknown": "not found", "repeated": "given before"}
_MEASURES = {
    "forward_flow": "Forward flow (Gray et al., 2019) was the mean, from a chain's second word on, "
    "of each word's mean cosine distance to all earlier words.",
    "switches": "A word was a switch if its cosine with the word before it was lower than the "
    "cosines of both adjacent pairs (Hills et al., 2012). The switch rate was over the words for "
    "which that could be told, and the mean cluster size was the words used, over the switches "
    "plus one.",
    "dsi": "Each text was split into words at spaces and punctuation, and capitals that only "
    "began a sentence, or filled the text, were put in lower case. Divergent semantic integration "
    "(after Johnson et al., 2022) was the mean cosine distance over all pairs of a participant's "
    "words, repeats included. Each word had one vector whatever its context, so the norms for the "
    "authors' contextual measure do not apply.",
}
_ALTERNATIVES = {
    "greater": "one-sided, for agreement",
    "less": "one-sided, for disagreement",
    "two-sided": "two-sided",
}


class Vectors(NamedTuple):
    """A store or model, in words. Make it while the store is open."""

    name: str
    phrase: str
    notes: list[str]
    lookup: Lookup | None
    is_model: bool

    @classmethod
    def of(cls, given: object, found: Resolved, name: str = "", typed: bool = True) -> "Vectors":
        store = found.store
        # A model's store is a temporary one of the call's texts, whose checksum would mislead.
        own = store.path.name if is_model(given) else store.path.stem
        name = name or own
        phrase = f"those of {name}" if is_model(given) else f"{name} ({store_facts(store)})"
        spelt = found.lookup is not None
        notes = store_notes(name, store, spelt, typed)
        if found.encoded and (losses := "; ".join(found.encoded.notes)):
            notes.append(f"Among the texts that were new to {name} were {losses}.")
        return cls(name, phrase, notes, found.lookup, is_model(given))


def of_score(
    stores: Sequence[tuple[Vectors, Tally, int]],
    labels: Sequence[str],
    codes: Codes,
    metric: str,
    rank: bool,
    density: int | None,
) -> str:
    """Each store comes with its tally, and with how many of its words could be neighbours."""
    texts = _opening(
        f"We scored each row by the {_METRICS[metric]} between the vectors of its {labels[0]} and "
        f"its {labels[1]}",
        [vectors for vectors, *_ in stores],
    )
    if rank:
        texts.append(f"The rank was the {labels[1]}'s place among the {labels[0]}'s neighbours.")
    if density:
        texts.append(f"Density was a word's mean {_METRICS[metric]} with its {density:,} nearest.")
    texts += _codes(codes)
    for vectors, tally, searched in stores:
        where = f" in {vectors.name}" * (len(stores) > 1)
        texts += [
            *_looked_up(vectors, tally, "texts looked up", where),
            _used(tally, "rows", where),
        ]
        if searched:
            texts.append(f"Neighbours were found by exact search among {searched:,} words{where}.")
    return _paragraph(texts)


def of_measure(
    vectors: Vectors,
    measured: "Measured",
    tally: Tally,
    values: pd.Series,
    by: Sequence[Any],
    columns: Sequence[str],
    codes: Codes,
    dat: str,
) -> str:
    """`dat` is from `dat_rule`, or empty for another measure."""
    name = str(values.name)
    unit = "words" if name == "dsi" else "answers"
    found = measured.found
    source = listed(list(columns)) if len(columns) < 4 else f"{columns[0]} to {columns[-1]}"
    sets = f"{len(values):,} set{'s' * (len(values) > 1)} of answers ({source})"
    texts = _opening(f"We scored {sets}, one for each {listed(list(map(str, by)))}", [vectors])
    texts += [dat or _MEASURES[name], *_codes(codes)]
    if dat:  # where it does not matter how the answers after the last needed were found
        counts = np.bincount(found.status[measured.scored], minlength=len(STATUSES)).tolist()
        scored = Tally(dict(zip(STATUSES, counts, strict=True)))
        texts += [_used(tally, unit), *_looked_up(vectors, scored, "answers used", cleaned=True)]
    else:
        texts += [*_looked_up(vectors, tally, f"{unit} looked up"), _used(tally, unit)]
    composed = np.flatnonzero(found.status == COMPOSED).tolist()
    if joined := sum(found.texts[place].strip().isalpha() for place in composed):
        texts.append(f"Compounds that were run together were split into words ({joined:,}).")
    if name in ("forward_flow", "switches") and tally["scored"] < tally["rows"]:
        texts.append("No step was measured across an answer that was missing or had no vector.")
    if lacking := values.isna().sum():
        texts.append(f"{lacking:,} of the sets had too few usable {unit}, and got no score.")
    return _paragraph(texts)


def dat_rule(count: int, dictionary: "Dictionary", vectors: Vectors) -> str:
    cleaned = "by the authors' rule" if dictionary.authors else "and put in lower case"
    tests = ["in the authors' word list"] * dictionary.authors
    if not dictionary.authors and dictionary.hashes is not None:
        tests.append(f"in a list of {len(np.unique(dictionary.hashes)):,} words")
    tests += ["in the vocabulary"] * (not vectors.is_model)
    valid = f" A valid word was one {listed(tests)}." * bool(tests)
    return (
        "The score on the Divergent Association Task (Olson et al., 2021) was 100 times the mean "
        f"cosine distance among the first {count} valid, distinct words. Answers were cleaned "
        f"{cleaned}.{valid}" + " The authors' word list was not used." * (not dictionary.authors)
    )


def of_stimuli(
    vectors: Vectors,
    tally: Tally,
    chosen: Tally | None,
    lexicon: str,
    bands: Mapping[str, tuple[float, float]],
    tolerances: Mapping[str, float],
    gaps: Mapping[str, float],
    *,
    metric: str,
    seed: int,
    allow_targets: bool,
    allow_variants: bool,
    exchanged: int,
    counterbalance: bool,
) -> str:
    """`chosen` is the tally of the words, unless they are the store's own."""
    texts = _opening("We chose a word for each target and condition", [vectors])
    conditions = [f"{name} ({low:g} to {high:g})" for name, (low, high) in bands.items()]
    rules = ["no word was used twice"]
    rules += ["no target served as a word"] * (not allow_targets)
    rules += ["no word was a case variant or regular English inflection of its target"] * (
        not allow_variants
    )
    texts += [
        f"The conditions, by the {_METRICS[metric]} with the target, were {listed(conditions)}.",
        lexicon,
        f"Words were drawn at random (seed {seed}), such that {listed(rules)}.",
    ]
    matched = {name: most for name, most in tolerances.items() if most < math.inf}
    if matched and len(bands) > 1:
        how = [
            f"{name} ({f'within {most:g}' if most else 'exactly'})"
            for name, most in matched.items()
        ]
        texts.append(f"Each target's words were matched on {listed(how)}.")
    if exchanged:
        texts.append(f"We then exchanged {exchanged:,} of the words, to bring the means together.")
    if gaps:
        test = ", and each condition was compared with the first by a paired t test"
        test *= tally["scored"] > 1
        texts.append(f"The conditions' means differed by at most {shown_gaps(gaps)}{test}.")
    texts += [*_looked_up(vectors, tally, "targets looked up"), _used(tally, "targets")]
    texts += _looked_up(vectors, chosen, "chosen words") if chosen else []
    if counterbalance and tally["scored"] and len(bands) > 1:
        texts.append(
            f"The items were dealt into {len(bands)} lists by a Latin square, so that each list "
            "had every target once."
        )
    return _paragraph(texts)


def of_lexicon(source: object, size: int, left_out: Mapping[str, int], excluded: int) -> str:
    if source is None or isinstance(source, numbers.Number):
        rows = "vocabulary" if source is None else "vocabulary's first rows"
        text = f"The candidates were the {size:,} words in the {rows}"
    else:
        name = f" ({Path(source).name})" if isinstance(source, str | os.PathLike) else ""
        text = f"The candidates were {size:,} words of a lexicon{name}"
    if lacking := [f"{count:,} that lacked {what}" for what, count in left_out.items() if count]:
        text += f", after leaving out {listed(lacking)}"
    return (
        text + f"; {excluded:,} of them were on a list of words to exclude" * bool(excluded) + "."
    )


def shown_gaps(gaps: Mapping[str, float]) -> str:
    # Rounded up, since each is said to be a bound.
    return listed([f"{math.ceil(round(g * 1e4, 6)) / 1e4:g} in {name}" for name, g in gaps.items()])


def of_mantel(
    stores: Mapping[str, Vectors],
    tallies: Mapping[str, Tally],
    result: "Mantel",
    codes: Codes,
    *,
    controlled: bool,
    alternative: str,
    seed: int,
) -> str:
    """`stores` and their `tallies` are by the name of `mantel`'s argument."""
    metric = _METRICS[result.metric]
    judged = "judged distances" if result.distances else "judged similarities"
    if "judgements" in stores:
        judged = f"the {metric} in {stores['judgements'].name}"
    tested = listed([stores[name].name for name in ("store", "other") if name in stores])
    texts = _opening(
        f"We compared {judged} with the {metric} in {tested}, over {result.pairs:,} pairs of "
        f"{len(result.model):,} words",
        list(stores.values()),
    )
    if controlled:
        held = f"the {metric} in {stores['control'].name}" if "control" in stores else "a control"
        texts.append(
            "The statistic was the partial rank correlation: that of the two sets of ranks, each "
            f"less a polynomial in the ranks of {held}."
        )
    else:
        texts.append("The statistic was Spearman's correlation.")
    if result.distances or result.metric == "euclidean":
        texts.append("Distances were turned in sign, so that a positive value means agreement.")
    orders = f"{result.permutations:,} random permutations"
    orders = f"all {result.permutations:,} permutations" if result.exact else orders
    orders += " of the words"
    orders += "" if result.groups is None else f" within {result.groups.nunique():,} groups"
    settings = _ALTERNATIVES[alternative] + f"; seed {seed}" * (not result.exact)
    texts.append(f"It was tested by Mantel's test, with {orders} ({settings}).")
    if controlled or result.groups is not None:
        texts.append("The permutations were compared by a t that allows for pairs sharing a word.")
    if result.p_difference is not None:
        how = "a dyadic cluster-robust variance (Aronow, Samii & Assenova, 2015)"
        how = how if result.groups is None else "a jackknife variance over the groups"
        texts.append(f"The two stores were compared by a two-sided t test with {how}.")
    texts += _codes(codes)
    for name, vectors in stores.items():
        where = f" in {vectors.name}" * (len(stores) > 1)
        texts += _looked_up(vectors, tallies[name], "words looked up", where)
    texts.append(_used(result.tally, "words"))
    if result.not_given:
        texts.append(f"Pairs that lacked a word or a value were left out ({result.not_given:,}).")
    return _paragraph(texts)


def _opening(what: str, stores: Sequence[Vectors]) -> list[str]:
    phrases = list(dict.fromkeys(vectors.phrase for vectors in stores))
    notes = dict.fromkeys(note for vectors in stores for note in vectors.notes)
    return [f"{what}, with {software()}.", f"The vectors were {listed(phrases)}.", *notes]


def _looked_up(
    vectors: Vectors, tally: Tally, unit: str, where: str = "", cleaned: bool = False
) -> list[str]:
    """Say how the texts were found, naming only the steps that found some."""
    lookup = vectors.lookup or Lookup("exact")
    composed = "weighted mean" if lookup.weights is not None else "mean"
    composed += f" of the {'known ' * lookup.known_only}words' {'unit ' * lookup.unit}vectors"
    changed = "once cleaned" if cleaned else "after a change of case, spacing or punctuation"
    ways = {
        "exact": "found as typed",
        "respelt": f"found {changed}",
        "subwords": "built from subwords",
        "composed": f"taken as the {composed}",
        "encoded": "encoded by the model",
        "unknown": "not found",
    }
    if vectors.is_model:
        ways |= {"exact": ways["encoded"], "respelt": f"encoded {changed}"}
    counts: Counter[str] = Counter()
    for status in filter(tally.get, ways):
        counts[ways[status]] += tally[status]
    if not counts:
        return []
    if len(counts) == 1 and counts.total() > 1:
        return [f"The {counts.total():,} {unit}{where} were {next(iter(counts))}."]
    said = [f"{count:,} {'was' if count == 1 else 'were'} {way}" for way, count in counts.items()]
    return [f"Of the {counts.total():,} {unit}{where}, {listed(said)}."]


def _used(tally: Tally, unit: str, where: str = "") -> str:
    reasons = [
        f"{count:,} {_REASONS.get(why, why)}" for why, count in tally["left_out"].items() if count
    ]
    if not reasons:
        return f"All {tally['rows']:,} {unit} were used{where}."
    used = f"{tally['scored']:,} of {tally['rows']:,} {unit}{where}"
    return f"We used {used} (left out: {', '.join(reasons)})."


def _codes(codes: Codes) -> list[str]:
    named = sorted(codes.named or ())
    return [f"Cells with {' or '.join(named)} counted as missing."] * bool(named)


def _paragraph(sentences: Iterable[str]) -> str:
    return printable(" ".join(sentences))
