"""How well each intrinsic task predicts downstream scores, across stores."""

import itertools
import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import numpy as np
import pandas as pd

from fastsim.datasets.table import TableSource, refuse_repeats, table_of
from fastsim.evaluation.comparison.across import FEWEST_STORES, FEWEST_TO_SHOW, TOO_FEW_TO_SHOW
from fastsim.evaluation.comparison.scores import Record
from fastsim.evaluation.diagnostics.options import (
    Context,
    DownstreamScores,
    Finding,
)
from fastsim.evaluation.tasks.outcome import MEDIAN_RANK, Outcome, by_key, shared_items, task_label
from fastsim.stats import holm
from fastsim.stats.base import Values
from fastsim.stats.resampling import average_ranks, rank_correlation
from fastsim_store.errors import InputError, InputTypeError
from fastsim_store.support.arguments import checked, described
from fastsim_store.text.headers import header_key

Scores = dict[str, dict[str, float]]  # by downstream task, then by store

_EXACT_STORES = 8
_DRAWS = 10_000
_STORE_NAMES = ["store", "model", "embedding", "embeddings", "vectors", "name"]
_FIGURES = ["spearman", "pearson", "agreement", "p", "p_adjusted"]
_COLUMNS = ["downstream", "task", "metric", "stores", *_FIGURES, "note"]


class _Report(Protocol):
    outcomes: list[Outcome]


@checked
def downstream_correlations(
    report: _Report, downstream: DownstreamScores, *, encoding: str | None = None
) -> pd.DataFrame:
    """Correlate each task's scores with downstream scores, across a report's stores.

    Parameters
    ----------
    report : Report
        Of three or more stores.
    downstream : mapping, path or DataFrame
        Scores by store, or such mappings by downstream task, or a table with a column of store
        names and one of scores for each task. Higher must be better.
    encoding : str, optional
        Of that file.

    Returns
    -------
    pandas.DataFrame
        For each two tasks, `spearman`, `pearson`, the share of pairs of stores that both order
        alike (`agreement`), and a permutation `p`.

    Examples
    --------
    >>> table = fastsim.open("minilm.h5")
    >>> words = [word for word in fastsim.datasets.load("mc30").words() if word in table]
    >>> cuts = [fastsim.convert(table[words][:, :n], f"d{n}.h5", words=words) for n in (2, 16, 384)]
    >>> report = fastsim.evaluate(cuts, "mc30", draws=0)
    >>> scores = {"d2": 0.4, "d16": 0.6, "d384": 0.9}
    >>> fastsim.safeguards.downstream_correlations(report, scores)["agreement"].tolist()
    [1.0]
    """
    if not hasattr(report, "outcomes"):
        raise InputTypeError(f"report must be what evaluate returns, not {described(report)}")
    stores = list(dict.fromkeys(outcome.store for outcome in report.outcomes))
    if len(stores) < FEWEST_STORES:
        raise InputError(f"a correlation across stores needs at least {FEWEST_STORES} stores")
    return _correlations(report.outcomes, read_scores(downstream, stores, encoding), FEWEST_STORES)


def read_scores(source: DownstreamScores, stores: list[str], encoding: str | None) -> Scores:
    scores: dict[Any, Any]
    if isinstance(source, Mapping | pd.Series):
        nested = all(isinstance(value, Mapping | pd.Series) for _, value in source.items())
        scores = dict(source) if nested else {"downstream": source}
    else:
        scores = _table(source, encoding)
    for name, score in (entry for by_store in scores.values() for entry in by_store.items()):
        if name not in stores:
            raise InputError(
                f"{name!r} has a downstream score but is none of the stores: {', '.join(stores)}"
            )
        if not isinstance(score, numbers.Real) or math.isinf(score):
            raise InputError(f"the downstream score of {name} must be a number, not {score!r}")
    if not any(map(len, scores.values())):
        raise InputError("there are no downstream scores")
    return {str(task): dict(by_store) for task, by_store in scores.items()}


def diagnose(context: Context) -> Finding:
    options = context.options
    scores = dict(context.downstream)
    if options.downstream is not None:
        scores |= read_scores(options.downstream, list(context.stores), options.encoding)
    if not scores:
        text = (
            f"This needs at least {FEWEST_TO_SHOW} stores, with scores from the probe or your own "
            "(--downstream)."
        )
        return context.found({}, instead=text)
    if len(context.stores) < FEWEST_TO_SHOW:
        table = pd.DataFrame(scores).rename_axis("store").reset_index(allow_duplicates=True)
        return context.found({"Downstream scores": table}, instead=TOO_FEW_TO_SHOW)
    table = _correlations(context.outcomes, scores, FEWEST_TO_SHOW)
    table = table.rename(columns={"p_adjusted": "adjusted p"})
    return context.found({"Correlations across stores": table})


def _table(source: TableSource, encoding: str | None) -> Scores:
    table = table_of(source, "downstream", [*_STORE_NAMES, "score", "accuracy"], encoding)
    filled = [column for column in range(table.width) if any(table.cells(column))]
    numeric = table.numeric_columns()
    named = table.find(*_STORE_NAMES)
    names = next((c for c in filled if c not in numeric), None) if named is None else named
    header = table.header or [f"column {column + 1}" for column in range(table.width)]
    # Row numbers and remarks are no scores, but a column with a few mistyped numbers is.
    columns = [
        column
        for column in filled
        if column != names
        and header_key(header[column]) not in ("", "id", "no", "index")
        and (column in numeric or any(cell[:1].isdigit() for cell in table.cells(column)))
    ]
    if names is None or not columns:
        raise InputError(f"{table.origin} needs a column of store names and a column of scores")
    refuse_repeats(table, names, "store")
    if len({header[column] for column in columns}) < len(columns):
        raise InputError(f"{table.origin} has two columns of scores with one name")
    stores = table.texts(names)
    return {
        header[column]: dict(zip(stores, table.numbers(column, blanks=True), strict=True))
        for column in columns
    }


def _correlations(outcomes: Iterable[Outcome], scores: Scores, fewest: int) -> pd.DataFrame:
    records = []
    for name, by_store in scores.items():
        for (task, metric, rule), group in by_key(outcomes).items():
            group = [o for o in group if not math.isnan(by_store.get(o.store, math.nan))]
            group = [outcome for outcome in group if outcome.known.any()]
            shared = shared_items(group)
            x = np.array([outcome.on_equal_terms().score(shared) for outcome in group])
            x *= -1 if group and group[0].statistic == MEDIAN_RANK else 1
            y = np.array([by_store[outcome.store] for outcome in group], float)
            known = ~np.isnan(x)
            labels = {"downstream": name, "task": task_label(task, rule), "metric": metric}
            found = _agreement(x[known], y[known], fewest)
            records.append(labels | {"stores": int(known.sum())} | found)
    table = pd.DataFrame(records, columns=_COLUMNS)
    tested = table["p"].notna()
    table.loc[tested, "p_adjusted"] = holm(table["p"][tested])
    return table


def _agreement(x: Values, y: Values, fewest: int) -> Record:
    if len(x) < fewest:
        return {"note": f"fewer than {fewest} stores have both scores"}
    if not np.ptp(x) or not np.ptp(y):
        return {"note": "the stores' scores are all equal"}
    first, second = np.triu_indices(len(x), 1)
    alike = np.sign(x[first] - x[second]) * np.sign(y[first] - y[second])
    return {
        "spearman": rank_correlation(x, y),
        "pearson": float(np.corrcoef(x, y)[0, 1]),
        "agreement": float(alike.mean() + 1) / 2,
        "p": _permutation_p(*(average_ranks(v) - (len(x) + 1) / 2 for v in (x, y))),
        "note": "",
    }


def _permutation_p(x: Values, y: Values) -> float:
    """Find a two-sided p by permuting `y`. Both are centred ranks, whose products are exact."""
    if len(x) <= _EXACT_STORES:
        orders = np.array(list(itertools.permutations(y)))
    else:
        drawn = np.random.default_rng(0).permuted(np.tile(y, (_DRAWS, 1)), axis=1)
        orders = np.vstack([y, drawn])
    return float((np.abs(orders @ x) >= abs(y @ x)).mean())
