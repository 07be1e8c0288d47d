"""The comparisons between stores in plain words."""

import math

import pandas as pd

from fastsim.evaluation.comparison.significance import LEVEL, allowance
from fastsim.evaluation.report.grid import figure_text, interval_text, listed
from fastsim.evaluation.report.section import Section, tidy
from fastsim.evaluation.tasks.outcome import task_label

_LEAST_SHOWN_P = 1e-4
_RELATIONS = (
    " A verdict on analogies is about other word pairs of the same relations. For a claim about "
    "other relations, go by the relations' p: Student's t of their differences, uncorrected."
)


def verdicts(comparisons: pd.DataFrame) -> Section:
    """Say which differences are real, in a paragraph and a table for every two stores."""
    pairs = _by_pair(comparisons)
    paragraphs = [_summary(a, b, rows) for (a, b), rows in pairs]
    gaps = [_not_compared(rows) for _, rows in pairs]
    if len(set(gaps)) == 1 and gaps[0]:
        paragraphs.append(f"The stores were not compared on {gaps[0]}.")
    else:
        paragraphs += [
            f"{a} and {b} were not compared on {gap}."
            for ((a, b), _), gap in zip(pairs, gaps, strict=True)
            if gap
        ]
    tests = int(comparisons["p"].notna().sum())
    method = (
        f"A difference counts as real if p is below {LEVEL} on the items that both stores know"
        + (f", after Holm's correction for these {tests:,} tests." if tests > 1 else ".")
        + " The test allows for items that share words. No clear difference does not mean equal: "
        "the interval shows what is still possible."
    )
    if comparisons["metric"].nunique() > 1:
        method += " A verdict that names no metric holds under all."
    method += _RELATIONS * bool(comparisons["p_relations"].count())
    tables = {f"{a} − {b}": _verdict_table(rows) for (a, b), rows in pairs}
    return Section("Which differences are real", "\n\n".join(paragraphs), tables, footnote=method)


def metric_verdicts(comparisons: pd.DataFrame, details: bool) -> Section:
    """Say which of each store's metrics and rules really differ."""
    records = []
    by_task = pd.concat(rows for _, rows in comparisons.groupby("task", sort=False))
    for (store, task), rows in by_task.groupby(["store", "task"], sort=False):
        real = rows[rows["significant"]]
        rest = rows[~rows["significant"] & rows["p"].notna()]
        losers = real["a"].where(real["better"] == real["b"], real["b"])
        wins = [
            f"{better} > {', '.join(worse)}"
            for better, worse in losers.groupby(real["better"], sort=False)
        ]
        found = "; ".join(wins) or ("none" if len(rest) else "not tested")
        records.append((task, store, found, _room(rest) if len(rest) else ""))
    columns = ["task", "store", "real differences", "others up to"]
    summary = pd.DataFrame(records, columns=columns)
    tables = {"Real differences between metrics": summary.loc[:, (summary != "").any()]}
    for (a, b), rows in comparisons.groupby(["a", "b"], sort=False) if details else []:
        tables[f"{a} − {b}"] = table = _verdict_table(rows.assign(label=rows["task"]))
        table.insert(0, "store", rows["store"])
    text = (
        "Each store's metrics and rules are tested against each other as stores are, with Holm's "
        f"correction for these {comparisons['p'].count():,} tests alone. Where they do not clearly "
        "differ, the table gives the largest difference that the intervals still allow."
    )
    text += _RELATIONS * bool(details and comparisons["p_relations"].count())
    return Section("Which metrics and rules differ", text, tables, leads_with_table=True)


def test_details(comparisons: pd.DataFrame) -> Section:
    """The other tests of each difference, and the minimum required difference."""
    title = "Tests in detail"
    text = (
        "These p-values are two-sided and uncorrected. The verdicts rest on the first. The others "
        "take the items to be independent, and so are too small where items share words. MRDS is "
        "Rastogi et al.'s minimum required difference for this many items, one-sided at 0.05, "
        "where one exists. It is a guide: a smaller difference can be real, and it never overrules "
        "a test."
    )
    tables = {}
    for (a, b), rows in _by_pair(comparisons):
        tables[f"{a} − {b}"] = _classical(rows)
        if rows["p_permutation"].count():
            tables[f"{a} − {b}, by resampling"] = _resampled(rows)
    return Section(title, text, tables)


def _p_text(p: float) -> str:
    if math.isnan(p):
        return "-"
    return f"<{_LEAST_SHOWN_P:.4f}" if p < _LEAST_SHOWN_P else f"{p:.4f}"


def _by_pair(comparisons: pd.DataFrame) -> list[tuple[tuple[str, str], pd.DataFrame]]:
    names = labels = list(map(task_label, comparisons["task"], comparisons["rule"]))
    if comparisons["metric"].nunique() > 1:
        labels = list(map("{} by {}".format, labels, comparisons["metric"]))
    return list(comparisons.assign(name=names, label=labels).groupby(["a", "b"], sort=False))


def _summary(a: str, b: str, rows: pd.DataFrame) -> str:
    untested = rows["p"].isna()
    same = rows["verdict"] == "identical"
    claims = {
        f"{a} is better than {b} on": rows["better"] == a,
        f"{b} is better than {a} on": rows["better"] == b,
        f"{a} and {b} give identical results on": same,
    }
    sentences = [
        f"{claim} {_tasks(rows[held], rows)}." for claim, held in claims.items() if held.any()
    ]
    if len(unclear := rows[~(rows["significant"] | untested | same)]):
        both = "They" if sentences else f"{a} and {b}"
        sentences.append(f"{both} do not clearly differ on {_tasks(unclear, rows)}.")
        # Those of several tasks stand in the table.
        if unclear["name"].nunique() == 1 and (room := _room(unclear)):
            sentences.append(f"The difference could still be as large as {room}.")
    sentences += [
        f"On {_tasks(some, rows)} the verdict is borderline: it would not stand without the items "
        f"of “{word}”."
        for word, some in rows[rows["borderline"]].groupby("hinges_on", sort=False)
    ]
    return " ".join(sentences)


def _not_compared(rows: pd.DataFrame) -> str:
    reasons = rows[rows["p"].isna()].groupby("note", sort=False)
    return listed([f"{_tasks(some, rows)} ({note})" for note, some in reasons])


def _tasks(rows: pd.DataFrame, tried: pd.DataFrame) -> str:
    """Name each task once, with its metrics unless the claim holds under all that were tried."""
    names = [
        name if len(some) == (tried["name"] == name).sum() else f"{name} (by {', '.join(some)})"
        for name, some in rows.groupby("name", sort=False)["metric"]
    ]
    return listed(names)


def _room(rows: pd.DataFrame) -> str:
    return allowance(rows["low"].min(), rows["high"].max(), rows["statistic"].iloc[0])


def _verdict_table(rows: pd.DataFrame) -> pd.DataFrame:
    relations = rows["p_relations"]
    return pd.DataFrame(
        {
            "task": rows["label"],
            "items": rows["used"],
            "difference": list(map(figure_text, rows["difference"], rows["statistic"])),
            "95% interval": list(map(interval_text, rows["low"], rows["high"], rows["statistic"])),
            "adjusted p": rows["p_adjusted"].map(_p_text),
            **({"relations' p": relations.map(_p_text)} if relations.count() else {}),
            "verdict": rows["verdict"],
        }
    )


def _classical(rows: pd.DataFrame) -> pd.DataFrame:
    others = {name: rows[f"p_{name.lower()}"] for name in ("Williams", "Steiger", "McNemar")}
    shown = {name: column.map(_p_text) for name, column in others.items() if column.count()}
    table = {"task": rows["label"], "p": rows["p"].map(_p_text), **shown, "MRDS": rows["mrds"]}
    return tidy(pd.DataFrame(table).assign(note=rows["note"]))


def _resampled(rows: pd.DataFrame) -> pd.DataFrame:
    limits = rows["bootstrap_low"], rows["bootstrap_high"], rows["statistic"]
    tests = {name: rows[f"p_{name}"].map(_p_text) for name in ("permutation", "bootstrap")}
    intervals = {"bootstrap interval": list(map(interval_text, *limits))}
    return pd.DataFrame({"task": rows["label"], **tests, **intervals})
