"""What a study found, in the few lines that open its report."""

from collections import defaultdict

import pandas as pd

from fastsim.evaluation.report.grid import SPARSE, figure_text, interval_text, listed
from fastsim.evaluation.report.results import Results
from fastsim.evaluation.report.section import Section
from fastsim.evaluation.tasks.outcome import MEDIAN_RANK, WHOLE, task_label

_TITLE = "In short"
_THIN = "Under half of the items count on"
_CLEARLY = (
    "Scores are on the items that all the stores know. “Clearly” means p below 0.05, after Holm's "
    "correction."
)


def answer(report: Results) -> Section:
    """Sum up the whole tasks, under the first metric."""
    metric = report.scores["metric"].iloc[0]
    scores = report.scores[(report.scores["level"] == WHOLE) & (report.scores["metric"] == metric)]
    scores = scores.assign(label=list(map(task_label, scores["task"], scores["rule"])))
    by = f"By {metric}: " * (report.scores["metric"].nunique() > 1)
    if len(report.stores) < 2:
        return Section(_TITLE, by + _against_chance(scores))
    tests = report.comparisons[report.comparisons["metric"] == metric]
    word = "the best" if len(report.stores) > 2 else "better"
    winners = defaultdict(list)
    undecided: list[str] = []
    untested: list[str] = []
    records = []
    for (task, rule), rows in scores.groupby(["task", "rule"], sort=False):
        of_task = tests[(tests["task"] == task) & (tests["rule"] == rule)]
        real = of_task[of_task["significant"]]
        wins = real["better"].value_counts()
        scored = rows.dropna(subset="score_shared")
        label = rows["label"].iloc[0]
        if len(wins) and wins.iloc[0] == rows["score"].count() - 1:
            winners[wins.index[0]].append(label)
        else:
            (undecided if of_task["p"].count() else untested).append(label)
        records += [_leader(scored, real)] if len(scored) else []
    claims = [f"{store} is clearly {word} on {listed(won)}." for store, won in winners.items()]
    claims += [f"On {listed(undecided)}, no store is clearly {word}."] * bool(undecided)
    claims += [f"The stores could not be compared on {listed(untested)}."] * bool(untested)
    shared = scores.groupby("label", sort=False)[["used_shared", "total"]].max()
    thin = shared.index[shared["used_shared"].between(1, SPARSE * shared["total"] - 0.5)]
    claims += [f"{_THIN} {listed(list(thin))}."] * bool(len(thin))
    text = by + " ".join(claims)
    if not records:
        return Section(_TITLE, text)
    columns = ["task", "top store", "score", "95% interval", "items", "clearly beats"]
    table = pd.DataFrame(records, columns=columns)
    return Section(_TITLE, text, {"": table}, footnote=_CLEARLY, leads_with_table=True)


def _leader(rows: pd.DataFrame, real: pd.DataFrame) -> list[str]:
    """Describe the store that comes first on a task, or those that tie."""
    statistic = rows["statistic"].iloc[0]
    merits = rows["score_shared"] * (-1 if statistic == MEDIAN_RANK else 1)
    leaders = rows[merits == merits.max()]
    names = list(leaders["store"])
    won = real[real["better"].isin(names)]
    losers = won["a"].where(won["better"] == won["b"], won["b"])
    beaten = [
        name for name, count in losers.value_counts(sort=False).items() if count == len(names)
    ]
    first = leaders.iloc[0]
    return [
        first["label"],
        " = ".join(names),
        figure_text(first["score_shared"], statistic),
        interval_text(first["low_shared"], first["high_shared"], statistic) * (len(names) == 1),
        f"{first['used_shared']:,}/{first['total']:,}",
        ", ".join(beaten) or "none",
    ]


def _against_chance(scores: pd.DataFrame) -> str:
    """Say where one store's interval lies on the good side of chance."""
    ranks = scores["statistic"] == MEDIAN_RANK
    above = (scores["high"] < scores["chance"]).where(ranks, scores["low"] > scores["chance"])
    scored = scores["score"].notna()
    store = scores["store"].iloc[0]
    claims = {
        f"{store} is clearly better than chance on": above,
        f"{store} is not clearly better than chance on": scored & ~above,
        f"{store} has no score on": ~scored,
        _THIN: scored & (scores["used"] < SPARSE * scores["total"]),
    }
    return " ".join(
        f"{claim} {listed(list(scores['label'][held]))}."
        for claim, held in claims.items()
        if held.any()
    )
