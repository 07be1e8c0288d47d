"""What `evaluate` returns."""

import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from fastsim.evaluation.comparison import across
from fastsim.evaluation.comparison.scores import item_table
from fastsim.evaluation.comparison.selection import select
from fastsim.evaluation.report import methods, saving
from fastsim.evaluation.report.grid import summary
from fastsim.evaluation.report.results import Results, Selection
from fastsim.evaluation.request import names_of
from fastsim_store.errors import InputError
from fastsim_store.support.arguments import checked


class Report(Results):
    """What `evaluate` returns: scores, tests, and what they rest on. Print it, or `save` it.

    Attributes
    ----------
    scores : pandas.DataFrame
        A row for each store, task or part, metric and rule.
    comparisons : pandas.DataFrame
        A test between every two stores on each task and main part.
    metric_comparisons : pandas.DataFrame
        The same between every two metrics or rules of each store.
    words : pandas.DataFrame
        The words that were unknown, or found in another form.
    stores : pandas.DataFrame
        What was scored.
    protocol : Protocol
        How it was scored.
    ridge : pandas.DataFrame or None
        The R² between stores, if asked for.
    problems : list of str
        What could not be read or scored.

    Examples
    --------
    >>> report = fastsim.evaluate("minilm.h5", "mc30")
    >>> report.scores["used"].tolist(), report.problems
    ([29], [])
    """

    @checked
    def items(self, task: str | None = None) -> pd.DataFrame:
        """List what each store did on each item.

        Parameters
        ----------
        task : str, optional
            By default, all tasks.

        Returns
        -------
        pandas.DataFrame
            Whether each item was `used`, and its `value`: a nearness, 1 or 0, an overlap or a rank.

        Examples
        --------
        >>> report = fastsim.evaluate("minilm.h5", "mc30")
        >>> report.items()[["word1", "word2", "value"]].head(1).round(2)
          word1       word2  value
        0   car  automobile   0.59
        """
        chosen = [outcome for outcome in self.outcomes if task in (None, outcome.task.name)]
        if not chosen:
            names = dict.fromkeys(outcome.task.name for outcome in self.outcomes)
            raise InputError(f"the report has no task {task!r}; it has {', '.join(names)}")
        return item_table(chosen)

    @checked
    def task_correlations(self, metric: str | None = None) -> pd.DataFrame:
        """Correlate the stores' scores on every two tasks, by Pearson's r. It needs three stores.

        Parameters
        ----------
        metric : str, optional
            By default the report's first.

        Returns
        -------
        pandas.DataFrame
            Tasks down and across.

        Examples
        --------
        >>> table = fastsim.open("minilm.h5")
        >>> words = [word for word in fastsim.datasets.load("rg65").words() if word in table]
        >>> cut = lambda n: fastsim.convert(table[words][:, :n], f"d{n}.h5", words=words)
        >>> report = fastsim.evaluate(map(cut, [2, 16, 384]), ["mc30", "rg65"], draws=0)
        >>> report.task_correlations().shape
        (2, 2)
        """
        return across.task_correlations(self._matrix(metric))

    @checked
    def property_correlations(self, metric: str | None = None) -> pd.DataFrame:
        """Correlate each task's scores with log corpus size and dimensions, by Pearson's r.

        Parameters
        ----------
        metric : str, optional
            By default the report's first.

        Returns
        -------
        pandas.DataFrame
            The two properties down, and tasks across. It needs three stores.

        Examples
        --------
        >>> table = fastsim.open("minilm.h5")
        >>> words = [word for word in fastsim.datasets.load("rg65").words() if word in table]
        >>> cut = lambda n: fastsim.convert(table[words][:, :n], f"d{n}.h5", words=words)
        >>> report = fastsim.evaluate(map(cut, [2, 16, 384]), ["mc30", "rg65"], draws=0)
        >>> bool(report.property_correlations().loc["dimensions", "rg65"] > 0)
        True
        """
        return across.property_correlations(self._matrix(metric), self.stores)

    @checked
    def select(
        self,
        by: str = "average",
        *,
        baseline: str | None = None,
        held_out: Iterable[str] | None = None,
        mix: bool = False,
    ) -> Selection:
        """Choose a store on dev items or tasks, and report it on the rest.

        Parameters
        ----------
        by : {"average", "wins"}
            The best mean score, or the most wins over `baseline`.
        baseline : str, optional
            By default the first store.
        held_out : iterable of str, optional
            Choose on the other tasks, and report on these.
        mix : bool, default False
            Choose once, rather than for each thing that the tasks measure.

        Returns
        -------
        Selection
            The stores `chosen`, the `standings` that decided, and the `table` of scores on the
            items that had no say. It also becomes a section of this report.

        Examples
        --------
        >>> table = fastsim.open("minilm.h5")
        >>> words = [word for word in fastsim.datasets.load("rg65").words() if word in table]
        >>> cut = lambda n: fastsim.convert(table[words][:, :n], f"d{n}.h5", words=words)
        >>> report = fastsim.evaluate(map(cut, [2, 16, 384]), ["mc30", "rg65"], draws=0)
        >>> report.select().chosen
        {'similarity': 'd384'}
        """
        held_out = names_of(held_out, "held_out")
        if self.split != "all" and not held_out:
            raise InputError(f"choosing on dev items needs split='all', not {self.split!r}")
        found = select(self.outcomes, by, baseline=baseline, held_out=held_out, mix=mix)
        self.selection = Selection(*found)
        return self.selection

    def table(self) -> pd.DataFrame:
        """Make one table for a paper: stores by tasks. `save(path, "table")` writes it.

        Returns
        -------
        pandas.DataFrame
            Text: each shared score, its 95% interval, and after ">" the letters of the stores that
            it beats by a real difference.

        Examples
        --------
        >>> report = fastsim.evaluate("minilm.h5", "mc30")
        >>> report.table()
            store                  mc30
        0  minilm  0.818 [0.551, 0.933]
        1   items                    29
        """
        return summary(self).frame()

    def methods(self) -> str:
        """Describe what was done, for a paper's methods section.

        Returns
        -------
        str
            A paragraph on the versions, protocol, coverage, tests and correction. After a blank
            line comes BibTeX for the data sets and methods, which `save` writes to a .bib file.

        Examples
        --------
        >>> report = fastsim.evaluate("minilm.h5", "mc30")
        >>> "@article{miller1991" in report.methods()
        True
        """
        return f"{methods.paragraph(self)}\n\n{methods.bibtex(self)}\n"

    @checked
    def text(self, details: bool = False) -> str:
        """Lay the report out for a terminal.

        Parameters
        ----------
        details : bool, default False
            Whether to add sections, tests, words and sources.

        Returns
        -------
        str
            What printing the report shows.

        Examples
        --------
        >>> report = fastsim.evaluate("minilm.h5", "mc30")
        >>> report.text().splitlines()[0]
        'Scores by cosine'
        """
        return saving.terminal(self, details)

    @checked
    def save(
        self, path: str | os.PathLike[str], part: str | None = None, *, overwrite: bool = False
    ) -> Path:
        """Write the report in the format that the suffix names.

        Parameters
        ----------
        path : path
            A .html, .md, .tex or .json file holds the whole report, .csv one table, .pdf, .svg
            or .png one figure, and .bib the references.
        part : str, optional
            Which table or figure, such as "items" or "differences"; by default the scores.
            "table" is the one for a paper, as .tex, .md or .csv.
        overwrite : bool
            Replace the file if it exists. An input of the study is never replaced.

        Returns
        -------
        pathlib.Path
            The file.

        Examples
        --------
        >>> report = fastsim.evaluate("minilm.h5", "mc30")
        >>> report.save("items.csv", "items").name
        'items.csv'
        """
        return saving.save(self, [(path, part)], overwrite)[0]

    @checked
    def save_figures(
        self, folder: str | os.PathLike[str], format: str = "pdf", *, overwrite: bool = False
    ) -> list[Path]:
        """Write every figure to a file of its own.

        Parameters
        ----------
        folder : path
            It is made if need be.
        format : {"pdf", "svg", "png"}
            Of every file.
        overwrite : bool
            Replace figures that exist. An input of the study is never replaced.

        Returns
        -------
        list of pathlib.Path
            The files.

        Examples
        --------
        >>> report = fastsim.evaluate("minilm.h5", "mc30")
        >>> [file.name for file in report.save_figures("figures", "svg")]
        ['scores.svg']
        """
        return saving.save(self, saving.figure_targets(self, folder, format), overwrite)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return saving.page(self, whole=False)

    def _matrix(self, metric: str | None) -> pd.DataFrame:
        return across.scores_by_task(self.scores, metric or self.scores["metric"].iloc[0])
