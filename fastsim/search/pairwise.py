"""The scores of all pairs from two lists of words."""

from typing import TYPE_CHECKING

import numpy as np

from fastsim.engine.metrics import check_metric, score_matrix
from fastsim.search.results import text_column
from fastsim.search.similarity import in_blocks
from fastsim.words.lookup import LookupLike
from fastsim.words.resolver import Texts, resolve
from fastsim.words.unknown import accept
from fastsim_store.store import StoreLike, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.resources import Memory, Resources
from fastsim_store.support.threads import slices

if TYPE_CHECKING:
    import pandas as pd


@checked
def pairwise(
    store: StoreLike,
    words: Texts,
    others: Texts | None = None,
    *,
    metric: str = "cosine",
    lookup: LookupLike = "exact",
    unknown: str = "error",
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> "pd.DataFrame":
    """Score each of some words with each of some others.

    Parameters
    ----------
    store : Store or path
        The vectors.
    words : str or list of str
        The lines of the table.
    others : str or list of str, optional
        Its columns. By default, `words` again.
    metric : {"cosine", "correlation", "dot", "euclidean"}
        How nearness is measured. A Euclidean score is a distance, so lower is nearer.
    lookup : {"exact", "flexible"} or Lookup
        Take each text as a key, or also respell it and compose phrases, as `match` shows.
    unknown : {"error", "skip"}
        "skip" warns once, and gives NaN to a text that has no vector or no score.
    memory : int or str, optional
        The memory budget, in bytes or as text such as "64MB".
    threads : int, optional
        By default, all the cores that the process may use.
    progress : bool, optional
        By default, a bar appears for long work on a terminal or in a notebook.

    Returns
    -------
    DataFrame
        The scores, labelled with the texts. Any keys that stood in are named in a warning, and
        in `attrs["stand_ins"]`.

    Examples
    --------
    >>> fastsim.pairwise("minilm.h5", ["king", "queen"]).round(3)
            king  queen
    king   1.000  0.627
    queen  0.627  1.000
    """
    import pandas as pd

    check_metric(metric)
    resources = Resources.of(memory, threads, progress)
    with using(store) as opened:
        sides = [resolve(opened, words, lookup, memory=resources.memory)]
        if others is not None:
            sides.append(resolve(opened, others, lookup, name="others", memory=resources.memory))
        places = list(map(np.flatnonzero, accept(sides, unknown, metric)))
        down = sides[0]
        across = sides[-1]
        lines = places[0]
        columns = places[-1]
        whole = len(lines) == len(down) and len(columns) == len(across)
        shape = len(down), len(across)
        scores = np.empty(shape) if whole else np.full(shape, np.nan)

        def score(part: slice, size: int) -> None:
            vectors = down.vectors(lines[part], metric)
            for some in slices(len(columns), size):
                tile = (part, some) if whole else np.ix_(lines[part], columns[some])
                scores[tile] = score_matrix(vectors, across.vectors(columns[some], metric), metric)

        in_blocks(score, len(lines), opened.dim, resources)
        frame = pd.DataFrame(scores, text_column(down.texts), text_column(across.texts), copy=False)
        if stand_ins := {text: keys for side in sides for text, keys in side.stand_ins().items()}:
            frame.attrs["stand_ins"] = stand_ins
    return frame
