"""A test between every two stores, and between every two metrics of each store.

The tests that papers cite are given as second opinions. They take the items to be independent, so
none decides a verdict.
"""

import dataclasses
import itertools
import math
from collections.abc import Iterable

import numpy as np
import pandas as pd

from fastsim import stats
from fastsim.datasets.task import Mask
from fastsim.evaluation.comparison.scores import KINDS, Record, clusters, gold, units
from fastsim.evaluation.tasks.outcome import (
    ACCURACY,
    MEDIAN_RANK,
    SPEARMAN,
    Outcome,
    by_key,
    parts,
    shared_items,
)
from fastsim.stats import clustered
from fastsim.stats.base import count
from fastsim.stats.correlations import FEWEST_ITEMS
from fastsim.stats.means import sign_test
from fastsim.stats.resampling import rank_correlation
from fastsim_store.errors import InputError

_DRAWS = 2000
LEVEL = 0.05
_COLUMNS = {
    **dict.fromkeys(["task", "metric", "rule", "measures", "statistic", "a", "b"], object),
    "used": int,
    **dict.fromkeys(["score_a", "score_b", "difference", "low", "high"], float),
    **{"test": object, "p": float, "p_adjusted": float, "significant": bool, "borderline": bool},
    **dict.fromkeys(["better", "verdict"], object),
    **dict.fromkeys(["p_steiger", "p_permutation", "p_bootstrap"], float),
    **dict.fromkeys(["bootstrap_low", "bootstrap_high", "mrds"], float),
    **{"note": object, "p_williams": float, "p_mcnemar": float, "hinges_on": object},
    "p_relations": float,
}
_RESAMPLED = ["p_permutation", "p_bootstrap", "bootstrap_low", "bootstrap_high"]

# Two outcomes, the items to compare them on, and the labels of their row.
_Contest = tuple[Outcome, Outcome, Mask, Record]


def _classical(a: Outcome, b: Outcome, mask: Mask) -> Record:
    x = a.values[mask]
    y = b.values[mask]
    n = int(mask.sum())
    if a.statistic == SPEARMAN:
        figures = a.score(mask), b.score(mask), (between := rank_correlation(x, y)), n
        try:
            tests = {
                "p_williams": stats.williams(*figures).p,
                "p_steiger": stats.steiger(*figures).p,
            }
        except InputError as error:
            return {"note": str(error)}
        return tests | {"mrds": stats.mrds(n, between)}
    # Tied choices earn a share of a point, which McNemar's test cannot count.
    if a.statistic != ACCURACY or not np.isin(x - y, (-1, 0, 1)).all():
        return {}
    guide = (
        math.inf
        if _is_weighted(a, mask)
        else stats.mrds_accuracy(n, baseline=min(x.mean(), y.mean()))
    )
    return {"p_mcnemar": sign_test(x, y).p, "mrds": guide if math.isfinite(guide) else math.nan}


def _over_relations(a: Outcome, b: Outcome, mask: Mask) -> Record:
    """Test the relations' differences in accuracy, for a claim about other relations."""
    if a.task.kind != "analogies":
        return {}
    relations = pd.factorize(a.task.items["section"][mask], use_na_sentinel=False)[0]
    x, y = (np.bincount(relations, one.values[mask]) / np.bincount(relations) for one in (a, b))
    try:
        return {"p_relations": stats.paired_t(x, y).p}
    except InputError:  # there is one relation, or all differ by one amount
        return {}


def _resampled(a: Outcome, b: Outcome, mask: Mask, draws: int, seed: int) -> Record:
    x = a.values[mask]
    y = b.values[mask]
    options: Record = {"draws": draws, "seed": seed}
    if a.statistic == SPEARMAN:
        options["gold"] = a.ratings[mask]
    elif a.statistic == MEDIAN_RANK:
        options["statistic"] = "median"
    elif _is_weighted(a, mask):
        x, y = (values * a.weights(mask) * len(x) for values in (x, y))
    record: Record = {"p_permutation": stats.paired_permutation(x, y, **options).p}
    try:
        drawn = stats.paired_bootstrap(x, y, **options)
    except InputError as error:
        return record | {"note": str(error)}
    if drawn.discarded:
        record["note"] = f"{drawn.discarded:,} bootstrap draws were constant and were discarded"
    return record | {
        "p_bootstrap": drawn.p,
        "bootstrap_low": drawn.low,
        "bootstrap_high": drawn.high,
    }


def _is_weighted(outcome: Outcome, mask: Mask) -> bool:
    return bool(np.ptp(outcome.weights(mask)) > 1e-12)


def comparisons(outcomes: Iterable[Outcome], *, draws: int = _DRAWS, seed: int = 0) -> pd.DataFrame:
    """Test every two stores on each task and main part, and correct across all the tests."""
    contests = _contests(
        [outcome.on_equal_terms() for outcome in group] for group in by_key(outcomes).values()
    )
    return pd.DataFrame(
        _judged(contests, count(draws, "draws"), count(seed, "seed")), columns=list(_COLUMNS)
    ).astype(_COLUMNS)


def metric_comparisons(outcomes: Iterable[Outcome]) -> pd.DataFrame:
    """Test every two metrics or rules of each store, as a family of tests of its own."""
    groups: dict[tuple[str, str], list[Outcome]] = {}
    for outcome in outcomes:
        named = dataclasses.replace(
            outcome, store=outcome.rule or outcome.metric, common_values=None
        )
        groups.setdefault((outcome.store, outcome.task.name), []).append(named)
    contests = [
        (a, b, mask, labels | {"store": store})
        for (store, _), group in groups.items()
        for a, b, mask, labels in _contests([group])
    ]
    columns = {"store": object} | {
        name: kind for name, kind in _COLUMNS.items() if name not in ["metric", "rule", *_RESAMPLED]
    }
    return pd.DataFrame(_judged(contests, 0, 0), columns=list(columns)).astype(columns)


def change(before: Outcome, after: Outcome) -> Record:
    """Test the change between two ways of scoring one store, and give both scores by name."""
    found = _compare(after, before, shared_items([before, after]))
    keys = {"used": "used", before.store: "score_b", after.store: "score_a", "change": "difference"}
    keys |= {name: name for name in ("low", "high", "p", "note")}
    return {name: found.get(key, math.nan) for name, key in keys.items()}


def _contests(groups: Iterable[list[Outcome]]) -> list[_Contest]:
    return [
        (a, b, mask & shared_items([a, b]), {"task": name, "a": a.store, "b": b.store})
        for group in groups
        for name, _, mask in parts(group[0].task)
        for a, b in itertools.combinations(group, 2)
    ]


def _judged(contests: list[_Contest], draws: int, seed: int) -> list[Record]:
    records = [labels | _compare(a, b, mask) for a, b, mask, labels in contests]
    adjusted = iter(stats.holm([record["p"] for record in records if "p" in record]))
    for (a, b, mask, _), record in zip(contests, records, strict=True):
        if "test" in record:
            others = _classical(a, b, mask) | (_resampled(a, b, mask, draws, seed) if draws else {})
            record |= _over_relations(a, b, mask)
            record |= others | {"note": record["note"] or others.get("note", "")}
        if "p" in record:
            record["p_adjusted"] = next(adjusted)
        real = record.get("p_adjusted", 1) < LEVEL
        hinge = _hinge(a, b, mask, record) if real else ""
        better = record["a" if record["lead"] > 0 else "b"] if real else ""
        record |= {"significant": real, "better": better, "borderline": bool(hinge)}
        record |= {"hinges_on": hinge, "test": record.get("test", ""), "verdict": _verdict(record)}
    return records


def _compare(a: Outcome, b: Outcome, mask: Mask) -> Record:
    """Compare two outcomes on the masked items.

    The record has a `test` if the items could bear one, and a `p` if they could bear ours.
    """
    record: Record = {"metric": a.metric, "rule": a.rule, "measures": a.task.measures}
    record |= {"statistic": a.statistic, "used": (used := int(mask.sum())), "note": ""}
    if not used:
        return record | {"note": "the stores share no items"}
    record.update(score_a=a.score(mask), score_b=b.score(mask))
    record["difference"] = record["score_a"] - record["score_b"]
    for outcome in (a, b):
        if flaw := outcome.flaw(mask):
            return record | {"note": f"{outcome.store}: {flaw}"}
    if used < FEWEST_ITEMS:
        return record | {"note": f"a test needs {FEWEST_ITEMS} shared items, and there are {used}"}
    x = a.values[mask]
    y = b.values[mask]
    same = np.array_equal(x, y) or (a.statistic == SPEARMAN and rank_correlation(x, y) == 1)
    record |= {"test": "cluster-robust t", "identical": same}
    try:
        found = clustered.difference(KINDS[a.statistic], x, y, gold(a, mask), clusters(a, mask))
    except InputError as error:
        if not same:
            return record | {"test": "", "note": str(error)}
        found = clustered.Difference(0, 0, 0, 0, 1)
    if math.isnan(found.low):
        record["note"] = "there are too few items for an interval"
    lead = -found.statistic if a.statistic == MEDIAN_RANK else found.statistic
    return record | {"low": found.low, "high": found.high, "lead": lead, "p": found.p}


def _hinge(a: Outcome, b: Outcome, mask: Mask, record: Record) -> str:
    """The word that helps the winner most, if the verdict would not stand without its items."""
    figures = a.values[mask], b.values[mask], gold(a, mask), clusters(a, mask)
    codes, names = units(a.task)
    helps = clustered.helpfulness(KINDS[a.statistic], *figures) * np.sign(record["lead"])
    helps *= -1 if a.statistic == MEDIAN_RANK else 1
    present = np.unique(codes[mask])
    unit = present[helps[present].argmax()]
    rest = _compare(a, b, mask & (codes != unit).all(axis=1))
    stands = rest.get("p", 1) * (record["p_adjusted"] / record["p"]) < LEVEL
    return "" if stands else str(names[unit])


def _verdict(record: Record) -> str:
    if "p" not in record:
        return "not tested"
    if record["better"]:
        often = record["statistic"] == MEDIAN_RANK
        claim = f"{record['better']} is {'more often ' if often else ''}better"
        return f"{claim} (borderline)" if record["borderline"] else claim
    if record["identical"]:
        return "identical"
    if record["p"] < LEVEL:
        return "unclear after correction"
    room = allowance(record["low"], record["high"], record["statistic"])
    return f"no clear difference (up to {room})" if room else "no clear difference"


def allowance(low: float, high: float, statistic: str) -> str:
    """The largest difference, either way, that an interval still allows."""
    if math.isnan(largest := max(abs(low), abs(high))):
        return ""
    return f"{largest:,.1f} ranks" if statistic == MEDIAN_RANK else f"{largest:.3f}"
