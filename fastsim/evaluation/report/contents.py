"""What a report says, in the order that it says it, whatever the format."""

import dataclasses
import math

import pandas as pd
from scipy.special import stdtrit

from fastsim.datasets import DATASETS
from fastsim.datasets.registry import SUITES
from fastsim.evaluation.comparison.across import (
    FEWEST_TO_SHOW,
    TOO_FEW_TO_SHOW,
    property_correlations,
    scores_by_task,
    task_correlations,
)
from fastsim.evaluation.comparison.scores import reordered
from fastsim.evaluation.report.answer import answer
from fastsim.evaluation.report.grid import SPARSE, grids, listed, long_table
from fastsim.evaluation.report.methods import paragraph
from fastsim.evaluation.report.plots import (
    difference_plot,
    first_associate_plot,
    ridge_plot,
    score_plot,
)
from fastsim.evaluation.report.results import Results
from fastsim.evaluation.report.section import Section, tidy
from fastsim.evaluation.report.verdicts import metric_verdicts, test_details, verdicts
from fastsim.evaluation.tasks.outcome import MEDIAN_RANK, SECTION, WHOLE, task_label
from fastsim.figures import Plot

_WORDS_SHOWN = 12
_MOST_IN_PROSE = 4  # stores
_ASSOCIATION = (
    "The association space is rebuilt from the USF norms, after Steyvers, Shiffrin & Nelson "
    "(2004), and only approximates the one that Pereira et al. used. For the first associate, a "
    "lower rank is better."
)


def lead(report: Results) -> str:
    protocol = report.protocol.describe()
    split = "" if report.split == "all" else f" Only the {report.split} items are scored."
    return (
        f"Protocol {report.protocol}: {protocol['Vocabulary']}; an item with an unknown word is "
        f"{protocol['An item with an unknown word is']}.{split}"
    )


def legend(report: Results, bold: bool) -> str:
    text = "Beside each score are its 95% interval and the items used out of all."
    if len(report.stores) > 1:
        text += " A shared score is on the items and candidates that all the stores know."
        text += " Bold marks the best on those, whether or not significantly." * bold
    if report.scores["ceiling"].count():
        text += " The ceiling is what a perfect model would score, given how far the raters agree."
    return text


def notes(report: Results) -> list[str]:
    wholes = report.scores[report.scores["level"] == WHOLE]
    shown = report.scores[report.scores["level"] < SECTION]
    scored = shown.dropna(subset="score").drop_duplicates(["store", "task"])
    sparse = scored[scored["used"] < SPARSE * scored["total"]]
    lacking = sparse.groupby("task", sort=False)["store"].agg(list).map(listed)
    texts = [
        f"For {stores}, under half of the items count on {listed(list(tasks.index))}."
        for stores, tasks in lacking.groupby(lacking, sort=False)
    ]
    for note, rows in scored[scored["note"] != ""].groupby("note", sort=False):
        named = ", ".join(f"{row.store} on {row.task}" for row in rows.itertuples())
        texts.append(f"{named}: {note}.")
    if len(report.stores) > 1 and (wholes["used"] == 0).any():
        texts.append("A store that knows none of a task's items does not count towards shared.")
    if (wholes["measures"] == "association").any():
        texts.append(_ASSOCIATION)
    several = wholes["metric"].nunique() > 1
    if changed := [
        task_label(task, rule) + f" (by {metric})" * several
        for task, metric, rule in reordered(report.scores)
    ]:
        texts.append(
            f"On {listed(changed)} the stores' own scores order them differently from the shared "
            "scores. Go by the shared ones, which are on equal terms."
        )
    return texts + report.method_notes + report.notes


def _one_rater(scores: pd.DataFrame) -> list[Section]:
    """Set one rater beside the stores, on the same pairs and against the same means."""
    rated = scores[scores["level"] == WHOLE].dropna(subset=["one_rater", "score_as_rater"])
    names = {"used": "pairs", "score_as_rater": "store's score", "one_rater": "one rater's score"}
    columns = ["task", "store", *["metric"] * (scores["metric"].nunique() > 1), *names]
    text = "The store and one rater are each scored against the mean of the other raters."
    table = rated[columns].rename(columns=names)
    return [Section("Beside one rater", text, {"": table})] if len(table) else []


def opening(report: Results, details: bool) -> Section:
    """The answer, with the figure of the scores."""
    scored = report.scores.dropna(subset="score")
    charted = details and (scored["statistic"] != MEDIAN_RANK).any()
    return dataclasses.replace(answer(report), plots=[score_plot(scored)] if charted else [])


def score_sections(report: Results) -> list[Section]:
    """The scores for formats that have only plain tables."""
    first, *others = grids(report.scores)
    remarks = "\n\n".join([legend(report, bold=False), *notes(report)])
    tables = {"": long_table(first)}
    return [
        Section(f"Scores by {first.metric}", lead(report), tables, footnote=remarks),
        *(Section(f"Scores by {grid.metric}", tables={"": long_table(grid)}) for grid in others),
    ]


def sections(report: Results, details: bool) -> list[Section]:
    """Put together the sections that stand below the scores."""
    compared = len(report.comparisons) > 0
    parts = [_verdicts(report)] if compared else []
    if len(report.metric_comparisons):
        section = metric_verdicts(report.metric_comparisons, details)
        parts.append(
            dataclasses.replace(section, plots=_drawn(report.metric_comparisons) * details)
        )
    parts += _one_rater(report.scores)
    parts += _first_associates(report) if details else []
    parts += findings(report)
    if compared and (details or report.diagnostics):
        parts.append(test_details(report.comparisons))
    if details:
        parts += [*_sections_of_tasks(report), *_words(report), _method(report)]
    return parts


def findings(report: Results) -> list[Section]:
    chosen = [report.selection.section()] if report.selection else []
    as_in_paper = any(SUITES[suite].ridge for suite in report.suites)
    several = len(report.stores) >= FEWEST_TO_SHOW
    parts = []
    if as_in_paper or several or report.stores["corpus_size"].notna().any():
        parts.append(_correlation_section(report.scores, report.stores))
    if report.ridge is not None:
        parts.append(_ridge_section(report.ridge))
    return chosen + parts + report.diagnostics


def plots(report: Results) -> list[Plot]:
    parts = [opening(report, details=True), *sections(report, details=True)]
    return [plot for section in parts for plot in section.plots]


def credits(report: Results) -> pd.DataFrame:
    names = [outcome.task.dataset for outcome in report.outcomes]
    names += report.other_data
    records = [
        (data.name, data.title, data.citation, data.licence, data.note)
        for data in (DATASETS[name] for name in dict.fromkeys(names) if name)
    ]
    return tidy(pd.DataFrame(records, columns=["name", "data set", "citation", "licence", "note"]))


def _verdicts(report: Results) -> Section:
    drawn = _drawn(report.comparisons)
    section = dataclasses.replace(verdicts(report.comparisons), plots=drawn)
    if len(report.stores) <= _MOST_IN_PROSE:
        return section
    # A paragraph for every two stores would run to pages.
    tables = {"Stores that no other clearly beats": _unbeaten(report.comparisons)} | section.tables
    return dataclasses.replace(section, text="", tables=tables, leads_with_table=True)


def _drawn(comparisons: pd.DataFrame) -> list[Plot]:
    tested = comparisons[comparisons["statistic"] != MEDIAN_RANK].dropna(subset="difference")
    return [difference_plot(tested)] if len(tested) else []


def _unbeaten(comparisons: pd.DataFrame) -> pd.DataFrame:
    records = []
    tested = comparisons.dropna(subset="p")
    for (task, metric, rule), rows in tested.groupby(["task", "metric", "rule"], sort=False):
        real = rows[rows["significant"]]
        beaten = set(real["a"].where(real["better"] == real["b"], real["b"]))
        left = [name for name in dict.fromkeys([*rows["a"], *rows["b"]]) if name not in beaten]
        records.append((task_label(task, rule), metric, ", ".join(left) if beaten else "all"))
    return pd.DataFrame(records, columns=["task", "metric", "stores"])


def _first_associates(report: Results) -> list[Section]:
    ranks = [o for o in report.outcomes if o.statistic == MEDIAN_RANK and o.known.any()]
    first = [o for o in ranks if o.key == ranks[0].key]
    return [Section("The first associate", plots=[first_associate_plot(first)])] if ranks else []


def _sections_of_tasks(report: Results) -> list[Section]:
    tables = {}
    rows = report.scores[report.scores["level"] == SECTION]
    owners = {
        f"{task.name}/{part}": (task.name, part)
        for task in (outcome.task for outcome in report.outcomes)
        for part in task.parts
    }
    rows = rows.assign(whole=[owners[task][0] for task in rows["task"]])
    for (task, metric, rule), of_task in rows.groupby(["whole", "metric", "rule"], sort=False):
        cells = [
            f"{row.score:.3f} ({row.used:,}/{row.total:,})".replace("nan", "-")
            for row in of_task.itertuples()
        ]
        names = [owners[name][1] for name in of_task["task"]]
        table = pd.Series(cells, [names, of_task["store"]]).unstack(sort=False)
        table.insert(0, "section", table.index, allow_duplicates=True)
        tables[f"{task_label(task, rule)} by {metric}"] = table
    return [Section("Scores by section", tables=tables)] if tables else []


def _words(report: Results) -> list[Section]:
    records = []
    for key, rows in report.words.groupby(["store", "task", "status"], sort=False):
        words = [
            f"{word} as {found}" if key[2] in ("substituted", "subwords", "composed") else word
            for word, found in zip(rows["word"], rows["as"], strict=True)
        ]
        more = ", ..." * (len(words) > _WORDS_SHOWN)
        records.append((*key, len(words), ", ".join(words[:_WORDS_SHOWN]) + more))
    table = pd.DataFrame(records, columns=["store", "task", "status", "count", "words"])
    text = (
        "These words were unknown, found only in another case or spelling, built from subwords "
        "or other words, or had a vector with no direction. Report.words, the option --words and "
        "the JSON report list them all."
    )
    return [Section("Dropped and substituted words", text, {"Words": table})] if records else []


def _method(report: Results) -> Section:
    stores = report.stores.assign(
        corpus_size=report.stores["corpus_size"].map("{:,.0f}".format, na_action="ignore"),
        digest=report.stores["digest"].str[:16],
    )
    settings = pd.DataFrame(report.protocol.describe().items(), columns=["setting", "value"])
    tables = {
        "Stores": stores.dropna(axis="columns", how="all"),
        f"Protocol {report.protocol}": settings,
        "Data sets to cite": credits(report),
    }
    return Section(
        "Method and sources", paragraph(report), {k: v for k, v in tables.items() if len(v)}
    )


def _correlation_section(scores: pd.DataFrame, stores: pd.DataFrame) -> Section:
    title = "Across stores"
    metric = scores["metric"].iloc[0]
    matrix = scores_by_task(scores, metric, fewest=0)
    if len(matrix) < FEWEST_TO_SHOW:
        return Section(title, TOO_FEW_TO_SHOW)
    t = stdtrit(len(matrix) - 2, 0.975)
    text = (
        f"Pearson's r over the {len(matrix)} stores' scores by {metric}. With so many, only an r "
        f"beyond ±{t / math.sqrt(t * t + len(matrix) - 2):.3f} is significant at 5%."
    )
    between = task_correlations(matrix, FEWEST_TO_SHOW)
    properties = property_correlations(matrix, stores, FEWEST_TO_SHOW)
    tables = {}
    if len(between) > 1:
        numbers = [f"({place})" for place in range(1, len(between) + 1)]
        labels = [f"{number} {task}" for number, task in zip(numbers, between, strict=True)]
        square = pd.DataFrame(between.to_numpy(), pd.Index(labels, name="task"), numbers)
        tables["Correlation between tasks"] = square.reset_index()
    if stores["corpus_size"].count() < FEWEST_TO_SHOW:
        text += f" Corpus size needs the sizes of at least {FEWEST_TO_SHOW} stores (--corpus-size)."
    if stores["dimensions"].nunique() == 1:
        text += " All the stores have the same dimensions."
    if len(properties := properties.dropna(how="all")):
        tables["Correlation of scores with size"] = properties.T.rename_axis("task").reset_index()
    if any(table.isna().any(axis=None) for table in tables.values()):
        text += " A dash marks scores that are all equal, or too few."
    return Section(title, text, tables)


def _ridge_section(ridge: pd.DataFrame) -> Section:
    names = ridge["source"].unique()
    square = ridge.pivot(index="source", columns="target", values="r2").loc[names, names]
    text = (
        "How well one store's vectors predict another's, on the listed words that both hold: the "
        "median R² over the target's dimensions, of ridge regressions fitted on one half of the "
        "words and tested on the other."
    )
    tables = {"Ridge predictability": ridge.rename(columns={"r2": "R²"})}
    return Section("What the stores share", text, tables, [ridge_plot(square)])
