"""The scores laid out as a paper would: a table for each metric, and one that sums them up."""

import itertools
import math
import string
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd

from fastsim.evaluation.report.results import Results
from fastsim.evaluation.tasks.outcome import MEDIAN_RANK, SECTION, SPEARMAN, WHOLE, task_label
from fastsim_store.support.display import printable

_MISSING = "-"

SPARSE = 0.5  # a score that rests on less than this share of the items is pointed out
_MOST_ACROSS = 4
_STATISTICS = {SPEARMAN: "Spearman", "overlap": "top-50 overlap"}

_MARKS = (
    ", on the items and candidates that all the stores know. The letters after a score name the "
    "stores that it beats by a real difference (p below 0.05 after Holm's correction)."
)


def shown(value: Any) -> str:
    value = value.item() if hasattr(value, "item") else value
    if value is None or value is pd.NA or (isinstance(value, float) and math.isnan(value)):
        return _MISSING
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        if value and abs(value) < 0.0005:
            return f"{value:.1e}"
        return f"{value:,.1f}" if abs(value) >= 1000 else f"{value:.3f}"
    return printable(str(value))


def shown_rows(frame: pd.DataFrame) -> tuple[list[str], list[list[str]], list[bool]]:
    """The header, the rows, and which columns are numbers, to be set to the right."""
    rows = [[shown(value) for value in row] for row in frame.itertuples(index=False, name=None)]
    numeric = [
        all(cell.lstrip("-+[<")[:1].isdigit() or cell in ("", _MISSING) for cell in column)
        for column in zip(*rows, strict=True)
    ]
    header = [printable(str(name)) for name in frame.columns]
    return header, rows, numeric or [False] * len(header)


def paragraphs(text: str) -> list[str]:
    return [printable(part.replace("\n", " ")) for part in text.split("\n\n") if part.strip()]


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


@dataclass(frozen=True)
class Cell:
    score: str
    interval: str
    coverage: str
    shared: str
    differs: bool  # whether the shared score says more than the score
    best: bool
    sparse: bool


@dataclass(frozen=True)
class GridRow:
    label: str
    is_part: bool
    statistic: str
    chance: str
    ceiling: str  # with the number of raters
    cells: list[Cell]


@dataclass(frozen=True)
class Grid:
    metric: str
    stores: list[str]
    groups: dict[str, list[GridRow]]  # by what the tasks measure

    def bands(self) -> Iterator["Grid"]:
        """The table cut into as many stores at a time as fit a page."""
        width = math.ceil(len(self.stores) / math.ceil(len(self.stores) / _MOST_ACROSS))
        for start in range(0, len(self.stores), width):
            some = slice(start, start + width)
            groups = {
                name: [replace(row, cells=row.cells[some]) for row in rows]
                for name, rows in self.groups.items()
            }
            yield Grid(self.metric, self.stores[some], groups)


def grids(scores: pd.DataFrame) -> list[Grid]:
    stores = list(scores["store"].unique())
    result = []
    for metric, of_metric in scores[scores["level"] < SECTION].groupby("metric", sort=False):
        groups: dict[str, list[GridRow]] = {}
        for _, rows in of_metric.groupby(["task", "rule"], sort=False):
            groups.setdefault(rows["measures"].iloc[0], []).append(_row(rows, stores))
        result.append(Grid(metric, stores, groups))
    return result


def long_table(grid: Grid) -> pd.DataFrame:
    """Lay out a line for each task and store, which fits a terminal however many there are."""
    records = []
    for measures, rows in grid.groups.items():
        for place, row in enumerate(rows):
            label = f"/{row.label}" if row.is_part else row.label
            heads = ["" if place else measures, label, row.statistic, row.chance, row.ceiling]
            for store, cell in zip(grid.stores, row.cells, strict=True):
                records.append(
                    [*heads, store, cell.score, cell.interval, cell.coverage, cell.shared]
                )
                heads = [""] * len(heads)
    columns = ["measures", "task", "statistic", "chance", "ceiling", "store", "score"]
    table = pd.DataFrame(records, columns=[*columns, "95% interval", "used/total", "shared"])
    idle = ["shared"] * (len(grid.stores) < 2) + ["ceiling"] * (not table["ceiling"].any())
    return table.drop(columns=idle)


def figure_text(value: float, statistic: str) -> str:
    if math.isnan(value):
        return _MISSING
    return f"{round(value, 1):,.10g}" if statistic == MEDIAN_RANK else f"{value:.3f}"


def interval_text(low: float, high: float, statistic: str) -> str:
    if math.isnan(low):
        return ""
    return f"[{figure_text(low, statistic)}, {figure_text(high, statistic)}]"


def _row(rows: pd.DataFrame, stores: list[str]) -> GridRow:
    first = next(rows.itertuples())
    sign = -1 if first.statistic == MEDIAN_RANK else 1
    merits = sign * rows["score_shared"]
    contested = merits.nunique() > 1
    cells = {
        row.store: _cell(row, contested and sign * row.score_shared == merits.max())
        for row in rows.itertuples()
    }
    absent = Cell(_MISSING, "", "", "", False, False, False)
    return GridRow(
        first.task.rpartition("/")[2] if first.level else task_label(first.task, first.rule),
        first.level > 0,
        _STATISTICS.get(first.statistic, first.statistic),
        _chance(rows["chance"], first.statistic),
        _ceiling(rows),
        [cells.get(store, absent) for store in stores],
    )


def _chance(chances: pd.Series, statistic: str) -> str:
    """Show the chance level: the hardest to beat, where it depends on the store's vocabulary."""
    if statistic == MEDIAN_RANK:
        return figure_text(chances.min(), statistic)
    highest = chances.max()
    return "0" if highest == 0 else "<0.001" if highest < 0.001 else shown(highest)


def _ceiling(rows: pd.DataFrame) -> str:
    """Show the raters' agreement on the items of the store that knows most."""
    widest = rows.loc[rows["used"].idxmax()]
    raters = float(widest["raters"])
    return f"{shown(widest['ceiling'])} ({raters:,.0f} raters)" if raters > 1 else ""


def _cell(row: Any, best: bool) -> Cell:
    return Cell(
        figure_text(row.score, row.statistic),
        interval_text(row.low, row.high, row.statistic),
        f"{row.used:,}/{row.total:,}",
        figure_text(row.score_shared, row.statistic),
        row.used_shared != row.used or (row.used > 0 and row.score_shared != row.score),
        best,
        row.used < SPARSE * row.total,
    )


class Entry(NamedTuple):
    score: str
    interval: str = ""
    beats: str = ""  # the letters of the stores that are really worse

    def __str__(self) -> str:
        return " ".join(filter(None, [self.score, self.interval, self.beats and f"> {self.beats}"]))


class Summary(NamedTuple):
    heads: list[str]  # of the columns that label a row
    tasks: list[str]
    rows: list[tuple[list[str], list[Entry]]]  # each metric's stores, and then its item counts
    caption: str

    def frame(self) -> pd.DataFrame:
        records = [[*labels, *map(str, entries)] for labels, entries in self.rows]
        return pd.DataFrame(records, columns=[*self.heads, *self.tasks])


def summary(report: Results) -> Summary:
    scores = report.scores[report.scores["level"] == WHOLE]
    scores = scores.assign(label=list(map(task_label, scores["task"], scores["rule"])))
    stores, tasks, metrics = (list(scores[key].unique()) for key in ("store", "label", "metric"))
    names = (
        "".join(n) for k in (1, 2, 3) for n in itertools.product(string.ascii_lowercase, repeat=k)
    )
    letters = dict(zip(stores, names, strict=False))
    several = len(stores) > 1
    beaten: dict[tuple[str, ...], list[str]] = {}
    for test in report.comparisons[report.comparisons["significant"]].itertuples():
        loser = letters[test.b if test.better == test.a else test.a]
        beaten.setdefault((test.task, test.metric, test.rule, test.better), []).append(loser)

    def entry(row: Any) -> Entry:
        return Entry(
            figure_text(row.score_shared, row.statistic),
            interval_text(row.low_shared, row.high_shared, row.statistic),
            ", ".join(beaten.get((row.task, row.metric, row.rule, row.store), [])),
        )

    rows = []
    for metric, some in scores.groupby("metric", sort=False):
        found = {(row.store, row.label): entry(row) for row in some.itertuples()}
        counts = some.groupby("label")["used_shared"].max().map("{:,}".format)
        lead = [metric] * (len(metrics) > 1)
        for store in stores:
            label = f"{letters[store]}: {store}" if several else store
            rows.append(([*lead, label], [found.get((store, task), Entry("")) for task in tasks]))
        rows.append(([*lead, "items"], [Entry(counts.get(task, "")) for task in tasks]))
    caption = f"Scores{f' by {metrics[0]}' * (len(metrics) == 1)}, with 95% intervals"
    caption += _MARKS if several else "."
    caption += " A lower median rank is better." * bool((scores["statistic"] == MEDIAN_RANK).any())
    return Summary(["metric"] * (len(metrics) > 1) + ["store"], tasks, rows, caption)
