"""What `mantel` returns, and its figure."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fastsim.figures import Plot, cluster_order, drawn, figure_bytes, figure_format, heat_map
from fastsim.words.tally import Tally
from fastsim_store.support.arguments import checked
from fastsim_store.support.display import printable
from fastsim_store.support.inputs import Inputs
from fastsim_store.support.paths import PathLike
from fastsim_store.write.atomic import atomic_target

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_LABELS = 80


@dataclass(frozen=True, eq=False, repr=False)
class Mantel:
    """How well a store agrees with judgements, from `fastsim.mantel`.

    Attributes
    ----------
    statistic : float
        Spearman's rho over the pairs; with a control, the correlation of what it leaves of the
        two sets of ranks.
    p : float
        The share of the orders of the words, the given one included, that do at least as well.
    permutations : int
        The orders tried.
    exact : bool
        Whether those are all that there are.
    coverage : float
        The share of the judged words that were used.
    pairs : int
        The pairs used.
    missing : list of str
        The words with no vector.
    judgements, model : DataFrame
        The two matrices, on the words used. Pairs that were not judged are NaN in the first.
    distances : bool
        Whether the judgements are distances.
    metric : str
        That of `model`.
    other_statistic, other_p, difference, p_difference : float or None
        With a second store: its own test, `statistic` minus its, and the two-sided p of that
        difference. With a control but no groups there is no `p_difference`.
    groups : Series or None
        The number of each word's group, if words were permuted within groups.
    tally : Tally
        What became of the judged words, each of which counts as a row.
    not_given : int
        The rows of a long table, or the pairs of a matrix, that lack a word or a value.

    Examples
    --------
    >>> import pandas as pd
    >>> words = ["one", "two", "three", "four", "five", "six", "seven"]
    >>> gaps = pd.DataFrame([[abs(a - b) for a in range(7)] for b in range(7)], words, words)
    >>> result = fastsim.mantel("minilm.h5", gaps, distances=True)
    >>> result
    Spearman's rho 0.817, p = 0.0004 from all 5,040 permutations
    21 pairs of 7 words; coverage 100%
    >>> figure = result.plot()
    >>> "with all 5,040 permutations of the words" in result.methods()
    True
    """

    statistic: float
    p: float
    permutations: int
    exact: bool
    coverage: float
    pairs: int
    missing: list[str]
    judgements: pd.DataFrame
    model: pd.DataFrame
    distances: bool
    metric: str
    other_statistic: float | None = None
    other_p: float | None = None
    difference: float | None = None
    p_difference: float | None = None
    groups: pd.Series | None = None
    tally: Tally = field(default_factory=Tally)
    not_given: int = 0
    _inputs: Inputs = frozenset()
    _methods: str = ""

    def methods(self) -> str:
        """Describe the test, for a paper's methods section.

        Returns
        -------
        str
            A paragraph, with the vectors' checksum and the words that were left out.
        """
        return self._methods

    @checked
    def plot(self, path: PathLike | None = None, *, overwrite: bool = False) -> "Figure":
        """Draw both matrices, with the words in the order of a clustering of the judgements.

        Parameters
        ----------
        path : path, optional
            Also save the figure, as .pdf, .svg or .png.
        overwrite : bool
            Replace the file if it exists.

        Returns
        -------
        matplotlib.figure.Figure
        """
        width = min(14.0, max(8.0, 0.2 * len(self.model))) if self._labelled else 8.0
        figure = drawn(Plot("mantel", "", self._draw, (width, width / 2 + 1.0)))
        if path is not None:
            kind = figure_format(path)
            with atomic_target(path, overwrite, *self._inputs) as temporary:
                temporary.write_bytes(figure_bytes(figure, kind))
        return figure

    def __repr__(self) -> str:
        orders = f"{'all ' * self.exact}{self.permutations:,} permutations"
        orders += "" if self.groups is None else f" within {self.groups.nunique():,} groups"
        share = int(1000 * self.coverage) / 10  # rounded down, so that 100% means all
        lines = [
            f"Spearman's rho {self.statistic:.3f}, p = {self.p:.2g} from {orders}",
            f"{self.pairs:,} pairs of {len(self.model):,} words; coverage {share:g}%",
        ]
        if self.tally and (self.tally["stood_in"] or self.coverage < 1):
            lines.append(f"Tally of the words: {self.tally}")
        if self.not_given:
            lines.append(f"Pairs that lack a word or a value: {self.not_given:,}")
        if self.missing:
            more = ", ..." * (len(self.missing) > 10)
            lines.append(f"With no vector: {', '.join(map(printable, self.missing[:10]))}{more}")
        if self.other_statistic is not None:
            lines.append(f"The other store: rho {self.other_statistic:.3f}, p = {self.other_p:.2g}")
            test = "not tested" if self.p_difference is None else f"p = {self.p_difference:.2g}"
            lines.append(f"Difference {self.difference:.3f}, {test}")
        return "\n".join(lines)

    @property
    def _labelled(self) -> bool:
        return len(self.model) <= _MOST_LABELS

    def _draw(self, figure: "Figure") -> None:
        order = cluster_order(self.judgements.to_numpy(), self.distances)
        size = len(self.model)
        labels = [printable(label)[:24] for label in self.model.index[order] if self._labelled]
        font_size = 8 if size <= 25 else 6 if size <= 60 else 5
        sides = [
            (
                self.judgements,
                self.distances,
                "Judgements",
                "distance" if self.distances else "similarity",
            ),
            (self.model, self.metric == "euclidean", "Vectors", self.metric),
        ]
        for axes, (frame, far, title, unit) in zip(figure.subplots(1, 2), sides, strict=True):
            cells = heat_map(axes, frame.to_numpy()[np.ix_(order, order)], labels, far, font_size)
            figure.colorbar(cells, ax=axes, location="bottom", shrink=0.6, aspect=30, label=unit)
            axes.set_title(title)
        figure.suptitle(repr(self).partition("\n")[0], fontsize=10)
