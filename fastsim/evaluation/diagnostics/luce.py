"""Free association as a choice among responses, by Luce's rule."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fastsim.datasets import DataDir, Task
from fastsim.engine.rowset import Rows
from fastsim.evaluation.comparison.scores import Record
from fastsim.evaluation.diagnostics.options import (
    Context,
    Finding,
    TooFewError,
    by_store,
    task_of,
)
from fastsim.evaluation.protocol import Protocol, rows_only
from fastsim.evaluation.tasks.words import usable_rows
from fastsim.stats import luce_choice
from fastsim.stats.base import Values, unit_rows
from fastsim.stats.resampling import rank_correlation
from fastsim_store.store import StoreLike, using
from fastsim_store.support.arguments import checked

_FEWEST_LINKS = 10
_FITTING_CUES = 400  # plenty for one parameter
_CUES_AT_ONCE = 128
_BIAS_FLOOR = 0.1  # keeps a response that no dev cue draws possible
_TEMPERATURES = (0.005, 5.0)


@dataclass(frozen=True, eq=False)
class Choices:
    """The `scores` of each rule, and the test cues' `links` with each rule's probability."""

    scores: pd.DataFrame
    links: pd.DataFrame = field(repr=False)


@checked
def luce_association(
    store: StoreLike,
    norms: str | Task = "usf",
    *,
    protocol: str | Protocol = "default",
    data_dir: DataDir = None,
) -> Choices:
    """Turn cosines into response probabilities, and compare them with people's on the test cues.

    The rules weigh a response by max(cos, 0) ("clipped"), by exp(cos / T) ("exponential"), or by
    that times how often the dev cues draw it ("biased"). T is fitted on dev cues. The candidates
    are the cues that the store knows.

    Parameters
    ----------
    store : Store or path
        The vectors.
    norms : str or Task, default "usf"
        Free association norms.
    protocol : str or Protocol, default "default"
        How words are looked up.
    data_dir : path, optional
        The folder of the public data sets.

    Returns
    -------
    Choices
        Each rule's `scores`, and the test cues' `links` with each rule's probability.

    Examples
    --------
    >>> first = fastsim.Protocol(vocabulary=2500)
    >>> fastsim.safeguards.luce_association("minilm.h5", protocol=first).scores["rule"].tolist()
    ['clipped', 'exponential', 'biased']
    """
    task = task_of(norms, "association", data_dir)
    cues = pd.Index(task.items["cue"].unique())
    with using(store) as opened:
        rows = usable_rows(opened, cues.tolist(), rows_only(protocol), "cosine")
        vectors = unit_rows(opened.raw.vectors.take(rows[rows >= 0]).astype(np.float64))
    known = cues[rows >= 0]
    items = task.items
    links = items.assign(i=known.get_indexer(items["cue"]), j=known.get_indexer(items["response"]))
    usable = (links["i"] >= 0) & (links["j"] >= 0) & (links["i"] != links["j"])
    usable &= links["strength"] > 0
    dev = links[usable & task.dev]
    test = links[usable & ~task.dev].reset_index(drop=True)
    if min(len(dev), len(test)) < _FEWEST_LINKS:
        raise TooFewError(f"the store knows only {usable.sum()} links between cues of {task.name}")

    bias: Any = np.bincount(dev["j"], dev["strength"], len(known)) + _BIAS_FLOOR
    rules: dict[str, Record] = {
        "clipped": {},
        "exponential": {"temperature": _temperature(vectors, dev, None)},
        "biased": {"temperature": _temperature(vectors, dev, bias), "bias": bias},
    }
    test = test.assign(**_probabilities(vectors, test["i"].to_numpy(), test["j"].to_numpy(), rules))
    scores = [
        {"rule": rule, "temperature": options.get("temperature", np.nan)} | _fit(test, rule)
        for rule, options in rules.items()
    ]
    return Choices(pd.DataFrame(scores), test.drop(columns=["i", "j"]))


def diagnose(context: Context) -> Finding:
    found = context.each_store(luce_association, task_of("usf", "association", context.data_dir))
    table = by_store({name: choices.scores for name, choices in found.items()})
    return context.found({"Choice probabilities against people's": table})


def _cosines(vectors: Values, cues: Rows) -> Values:
    cosines = vectors[cues] @ vectors.T
    cosines[np.arange(len(cues)), cues] = -np.inf
    return cosines


def _temperature(vectors: Values, dev: pd.DataFrame, bias: Values | None) -> float:
    """Fit the temperature that makes people's responses to evenly spaced dev cues most likely."""
    from scipy.optimize import minimize_scalar

    cues = np.unique(dev["i"])
    cues = cues[:: -(-len(cues) // _FITTING_CUES)]
    links = dev[dev["i"].isin(cues)]
    place = cues.searchsorted(links["i"])
    j = links["j"]
    strength = links["strength"].to_numpy()
    cosines = _cosines(vectors, cues)
    pull = np.zeros(1)
    if bias is not None:
        # A cue's own responses must not vouch for themselves.
        pull = np.tile(bias, (len(cues), 1))
        np.subtract.at(pull, (place, j), strength)
        np.log(pull, out=pull)

    def surprise(log_temperature: float) -> float:
        logits = cosines / np.exp(log_temperature) + pull
        given = logits[place, j]
        # The lowest temperature keeps the exponentials far from overflow.
        totals = np.log(np.exp(logits, out=logits).sum(axis=1))
        return float(strength @ (totals[place] - given))

    best = minimize_scalar(surprise, bounds=np.log(_TEMPERATURES), options={"xatol": 1e-3})
    return float(np.exp(best.x))


def _probabilities(
    vectors: Values, i: Rows, j: Rows, rules: dict[str, Record]
) -> dict[str, Values]:
    found = {rule: np.zeros(len(i)) for rule in rules}
    cues = np.unique(i)
    for start in range(0, len(cues), _CUES_AT_ONCE):
        some = cues[start : start + _CUES_AT_ONCE]
        cosines = _cosines(vectors, some)
        for rule, options in rules.items():
            # Under the clipped rule, a cue with no positive cosine draws no response.
            able = cosines.max(axis=1) > (-np.inf if options else 0)
            if (asked := np.isin(i, some[able])).any():
                chances = luce_choice(cosines[able], **options)
                found[rule][asked] = chances[some[able].searchsorted(i[asked]), j[asked]]
    return found


def _fit(links: pd.DataFrame, rule: str) -> Record:
    shares = links["strength"] / links.groupby("i")["strength"].transform("sum")
    both = links.merge(links, left_on=["i", "j"], right_on=["j", "i"], suffixes=("", "_back"))
    both = both[(both["i"] < both["j"]) & (both[rule] > 0) & (both[f"{rule}_back"] > 0)]
    # Each pair counts in both directions, or the result would depend on which word came first.
    ratios: list[Any] = [np.log(both[c] / both[f"{c}_back"]).round(12) for c in ("strength", rule)]
    record = {
        "overlap": float(np.minimum(shares, links[rule]).groupby(links["i"]).sum().mean()),
        "spearman": rank_correlation(links["strength"].to_numpy(), links[rule].to_numpy()),
        "links": len(links),
        "asymmetry": rank_correlation(*(np.concatenate([r, -r]) for r in ratios)),
        "pairs": len(both),
    }
    if len(both) < 2:
        record["asymmetry"] = np.nan
    undefined = np.isnan([record["spearman"], record["asymmetry"]]).any()
    return record | {"note": "too few values differ for a correlation" if undefined else ""}
