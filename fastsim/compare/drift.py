"""Which words moved most between two stores."""

from typing import TYPE_CHECKING

import numpy as np

from fastsim.compare.moments import plan, rotation, scale_to_unit, stream_moments
from fastsim.compare.pair import Pair, Shared
from fastsim.compare.rank_overlap import agreement, agreement_by_word
from fastsim.compare.vocabulary import Selection, by_word, counts_rows
from fastsim.engine.rowset import Rows
from fastsim.engine.threads import serial_blas
from fastsim.kernels.exact import Doubles
from fastsim.search.inputs import Among
from fastsim.words.lookup import LookupLike
from fastsim_store.errors import InputError, warn_caller
from fastsim_store.store import StoreLike
from fastsim_store.support.arguments import checked
from fastsim_store.support.resources import Memory, Resources, positive_int
from fastsim_store.support.scratch import TempDir
from fastsim_store.support.threads import map_in_order, slices

if TYPE_CHECKING:
    import pandas as pd

_METHODS = ("alignment", "neighbours")


@checked
def drift(
    a: StoreLike,
    b: StoreLike,
    words: Selection = None,
    *,
    method: str = "alignment",
    among: Among = None,
    k: int = 50,
    centre: bool = False,
    unit: bool = False,
    lookup: LookupLike = "exact",
    unknown: str = "error",
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> "pd.Series":
    """Rank the words that two stores share by how far they moved, the furthest first.

    Parameters
    ----------
    a, b : Store or path
        They may differ in words, order and dimensions.
    words : str, list of str or int, optional
        By default all the shared words. N means those in the first N rows of both stores.
    method : {"alignment", "neighbours"}
        The cosine distance, from 0 to 2, between a word's two vectors once `a` is rotated to fit
        `b`; or the share of its `k` nearest neighbours that differ, from 0 to 1.
    among : list of str, int, mask or array of rows, optional
        The shared words that the rotation is fitted on, or that neighbours are taken from: all,
        these, those in the first N rows of both stores, or those in these rows of `a`.
    k : int
        For "neighbours".
    centre, unit : bool
        For "alignment", as in `align`: scale each vector to length 1, and then take off each
        store's mean over `among`.
    lookup : {"exact", "flexible"} or Lookup
        Take each text as a key, or also respell it and compose phrases, as `match` shows.
    unknown : {"error", "skip"}
        "skip" lists one of `words` that a store lacks last, with NaN, and warns once.
    memory, threads, progress, temp_dir : optional
        The memory budget (such as "64MB"), the threads, whether to show a progress bar, and the
        folder for temporary data.

    Returns
    -------
    pandas.Series
        The drift, by word. Equal values keep the order of `words`, or else that of `a`.

    Examples
    --------
    >>> old = fastsim.open("minilm.h5")
    >>> words = old.words[2000:3000]
    >>> vectors = old[words]
    >>> vectors[words.index("king")] = old["banana"]
    >>> new = fastsim.convert(vectors[:, ::-1], "new.h5", words=words)
    >>> fastsim.drift(old, new).index[0]
    'king'
    >>> fastsim.drift(old, new, method="neighbours", k=10).head(1).to_dict()
    {'king': 1.0}
    """
    if method not in _METHODS:
        raise InputError(f"unknown method {method!r}: choose from {', '.join(_METHODS)}")
    k = positive_int(k, "k")
    centre = bool(centre)
    if method == "neighbours" and (centre or unit):
        raise InputError('centre and unit apply only to method="alignment"')
    resources = Resources.of(memory, threads, progress, temp_dir)
    with Pair(a, b, resources, "cosine", lookup, unknown) as pair:
        if method == "alignment":
            moved = _after_alignment(pair, words, among, centre, unit)
        else:
            moved = agreement_by_word(pair, words, among, k, _changed, "drift")
    return moved.sort_values(ascending=False, kind="stable")


def _changed(first: Rows, second: Rows) -> Doubles:
    k = first.shape[1]
    return np.asarray((k - np.rint(k * agreement(first, second, "overlap", 0))) / k)


def _after_alignment(
    pair: Pair, words: Selection, among: Among, centre: bool, unit: bool
) -> "pd.Series":
    dims = [pair.a.dim, pair.b.dim]
    resources = pair.resources
    plan(dims, resources)
    moving = pair.shared(words) if counts_rows(words) else pair.ask(words)
    same = counts_rows(words) and counts_rows(among) and words == among
    anchors = (
        moving
        if same and isinstance(moving, Shared)
        else pair.shared(among, "among", warn=words is not None)
    )
    if len(anchors) - centre < min(dims):
        warn_caller(
            f"the rotation is fitted on only {len(anchors):,} words, too few to fix it in "
            f"{min(dims):,} dimensions: they will seem to move too little, and others too much"
        )
    (sums,) = stream_moments(
        pair.sides(anchors), len(anchors), resources, squares=False, unit=unit, held=pair.held
    )
    turn = rotation(sums, centre)
    sides = pair.sides(moving) if isinstance(moving, Shared) else moving.sides()
    distances = np.empty(len(moving))

    def measure(part: slice) -> int:
        x, y = (side.vectors(part).astype(np.float64) for side in sides)
        for vectors, mean in (x, sums.x_mean), (y, sums.y_mean):
            if unit:
                scale_to_unit(vectors)
            if centre:
                vectors -= mean
        # The length before the map, as if the narrower store were padded with zeros.
        lengths = np.sqrt(np.vecdot(x, x) * np.vecdot(y, y))
        with np.errstate(invalid="ignore"):
            distances[part] = 1 - np.clip(np.vecdot(x @ turn, y) / lengths, -1, 1)
        return len(x)

    block, workers = plan(dims, resources, held=pair.held)
    with resources.progress_bar("Comparing", len(moving), "words") as advance, serial_blas():
        map_in_order(measure, slices(len(moving), block * 3 // 4), workers, advance)
    if isinstance(moving, Shared):
        return by_word(pair.words_of(moving), distances, "drift")
    return moving.series(distances, "drift")
