"""A paragraph for a paper's methods, with its caveats and BibTeX for what it cites."""

import functools
import re
from collections.abc import Iterable, Mapping
from importlib import resources

import pandas as pd

from fastsim.datasets import DATASETS
from fastsim.datasets.registry import SUITES
from fastsim.datasets.task import Task
from fastsim.evaluation.comparison.significance import LEVEL
from fastsim.evaluation.report.grid import listed
from fastsim.evaluation.report.provenance import software, store_notes
from fastsim.evaluation.report.results import Results
from fastsim.evaluation.tasks.outcome import ACCURACY, MEDIAN_RANK, OVERLAP, SPEARMAN, WHOLE
from fastsim.evaluation.tasks.scoring import Scoring
from fastsim_store.store import Store

_CLUSTERS = "Aronow, Samii & Assenova, 2015"
_HOLM = "Holm, 1979"
_SPACE = "Steyvers, Shiffrin & Nelson, 2004"
_CLASSICAL = {
    "p_williams": "Williams, 1959",
    "p_steiger": "Steiger, 1980",
    "p_mcnemar": "McNemar, 1947",
}
_SCORES = {
    SPEARMAN: "rated pairs by Spearman's correlation",
    ACCURACY: "questions by accuracy",
    OVERLAP: "free association by the overlap of each cue's 50 nearest with those in an "
    f"association space rebuilt from the norms ({_SPACE})",
    MEDIAN_RANK: "first associates by their median rank",
}
_SAME_KEY = {"Mikolov, Yih & Zweig, 2013": "mikolov2013yih"}


def paragraph(report: Results) -> str:
    return " ".join([*_what(report), *_how(report), *_tests(report)])


def bibtex(report: Results) -> str:
    """Write an entry for each work that the methods paragraph cites."""
    text = paragraph(report)
    works = [*(data.citation for data in DATASETS.values()), *(s.citation for s in SUITES.values())]
    works += [_SPACE, _CLUSTERS, _HOLM, *_CLASSICAL.values()]
    keys = {bibtex_key(work) for work in works if work and work in text}
    return "\n\n".join(entries()[key] for key in sorted(keys))


def bibtex_key(citation: str) -> str:
    """Make a citation's key from its first author and its last year."""
    return _SAME_KEY.get(citation, re.split(r"\W", citation)[0].lower() + citation[-4:])


@functools.cache
def entries() -> dict[str, str]:
    text = resources.files(__package__).joinpath("references.bib").read_text("utf-8")
    return {entry[1]: entry[0] for entry in re.finditer(r"(?ms)^@\w+\{(\w+),.*?^\}", text)}


def _what(report: Results) -> list[str]:
    stores = [
        f"{row.store} ({row.words:,} {'encoded texts' if getattr(row, 'model', '') else 'words'}, "
        f"{row.dimensions:,} dimensions)"
        for row in report.stores.itertuples()
    ]
    wholes = report.scores[report.scores["level"] == WHOLE]
    datasets = {outcome.task.name: outcome.task.dataset for outcome in report.outcomes}
    tasks = [_task(name, datasets[name], rows) for name, rows in wholes.groupby("task", sort=False)]
    texts = [
        f"We evaluated {listed(stores)} with {software()}.",
        f"The {'tasks were' if len(tasks) > 1 else 'task was'} {listed(tasks)}.",
    ]
    if followed := [SUITES[suite].citation for suite in report.suites if SUITES[suite].citation]:
        texts.append(f"The choice of tasks follows earlier work ({'; '.join(followed)}).")
    if others := [DATASETS[name] for name in dict.fromkeys(report.other_data)]:
        texts.append(
            f"Further analyses used {listed([f'{d.title} ({d.citation})' for d in others])}."
        )
    return texts + [f"Only the {report.split} items were scored."] * (report.split != "all")


def _task(name: str, dataset: str | None, rows: pd.DataFrame) -> str:
    least = rows["used"].min()
    most = rows["used"].max()
    used = f"{least:,}" if least == most else f"{least:,} to {most:,}"
    facts = f"{used} of {rows['total'].max():,} items scored"
    if len(rows["store"].unique()) > 1 and (shared := rows["used_shared"].max()) != least:
        facts += f", {shared:,} shared"
    if (raters := rows["raters"].max()) > 1:
        facts += f"; the mean of {raters:,.0f} raters"
    if not dataset:
        return f"{name} ({facts})"
    data = DATASETS[dataset]
    title = name.replace(f"{dataset}/", f"{data.title}: ") if "/" in name else data.title
    return f"{title} ({data.citation}; {facts})"


def _how(report: Results) -> list[str]:
    scores = report.scores
    settings = report.protocol.describe()
    metrics = list(scores.loc[scores["rule"] == "", "metric"].unique())
    rules = [rule for rule in scores["rule"].unique() if rule]
    texts = [f"We scored {listed([_SCORES[name] for name in scores['statistic'].unique()])}."]
    texts += [f"Nearness was measured by {listed(metrics)}."] if metrics else []
    texts.append(
        f"The protocol was {report.protocol}: the vocabulary was {settings['Vocabulary']}, a word "
        f"was looked up as {settings['Look-up']}, and an item with an unknown word was "
        f"{settings['An item with an unknown word is']}."
    )
    if rules:
        epsilon = f" (epsilon {settings['Epsilon of 3CosMul']})" * ("3cosmul" in rules)
        texts.append(
            f"Analogies were solved by {listed(rules)}{epsilon} in an exact search that left out "
            f"{settings['An analogy leaves out']}."
        )
    return texts + report.method_notes


def _tests(report: Results) -> list[str]:
    texts = [
        "Intervals are at 95%, and allow for ranks and for items that share a word (for "
        f"analogies, a word pair) through a dyadic cluster-robust variance ({_CLUSTERS})."
    ]
    families = {
        "stores, on the items that both know,": report.comparisons,
        "each store's metrics and rules": report.metric_comparisons,
    }
    for between, table in families.items():
        if tests := table["p"].count():
            correction = f", corrected for {tests:,} tests ({_HOLM})" * bool(tests > 1)
            texts.append(
                f"Differences between {between} were tested by two-sided t tests with that "
                f"variance, at {LEVEL}{correction}."
            )
    if any(table["p_relations"].count() for table in families.values()):
        texts.append(
            "Those tests take the relations of the analogies as fixed. Whether a difference "
            "extends to other relations was tested by Student's t over the relations, uncorrected."
        )
    cited = [work for p, work in _CLASSICAL.items() if any(t[p].count() for t in families.values())]
    if cited:
        texts.append(
            f"The classical tests ({'; '.join(cited)}) take items to be independent, and decided "
            "no verdict."
        )
    return texts


def method_notes(scoring: Scoring, tasks: Iterable[Task], scores: pd.DataFrame) -> list[str]:
    notes = [f"In {task.name}, {task.note}." for task in tasks if task.note]
    notes += [note for name, store in scoring.stores.items() for note in store_notes(name, store)]
    for sets in scoring.shared.values():
        counts = sorted({len(rows) for rows in sets.values()})
        sizes = f"{counts[0]:,}" + f" to {counts[-1]:,}" * (len(counts) > 1)
        notes.append(
            "Shared analogy scores and tests choose among the words that all the stores know: "
            f"counting case variants, {sizes} in each."
        )
    return notes + (_subwords(scoring.stores, scores) if scoring.protocol.subwords else [])


def hint_notes(hints: Mapping[tuple[str, str], str], problems: list[str]) -> list[str]:
    """Each store's first hint, unless a problem gives it."""
    firsts = {store: (task, hint) for (store, task), hint in reversed(list(hints.items()))}
    return [
        f"{store} lacks many words of {task}. {hint}."
        for store, (task, hint) in reversed(firsts.items())
        if not any(hint in problem for problem in problems)
    ]


def _subwords(stores: Mapping[str, Store], scores: pd.DataFrame) -> list[str]:
    built = scores[(scores["level"] == WHOLE) & (scores["used_subwords"] > 0)]
    counts = [
        f"{row.used_subwords:,} of the {row.used:,} that {row.store} used on {row.task}"
        for row in built.drop_duplicates(["store", "task"]).itertuples()
    ]
    lacking = [name for name, store in stores.items() if store.raw.subwords is None]
    notes = [f"Items with a word built from subwords: {listed(counts) or 'none'}."]
    return notes + [f"No subwords were kept with {listed(lacking)}."] * bool(lacking)
