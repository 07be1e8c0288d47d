"""Rotating one store's space onto another's."""

from typing import Any

import numpy as np

from fastsim.compare.moments import Side, plan, rotation, stream_moments
from fastsim.compare.pair import Pair
from fastsim.derive.writing import RowMap, derive, name_of, stand_in
from fastsim.search.inputs import Among
from fastsim.words.lookup import LookupLike, as_lookup
from fastsim.words.resolver import resolve
from fastsim.words.texts import Groups, group_list
from fastsim.words.unknown import accept, check_unknown
from fastsim_store.errors import InputError
from fastsim_store.sources.base import Request, Source
from fastsim_store.store import Store, StoreLike, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.paths import PathLike
from fastsim_store.support.resources import Memory, Resources
from fastsim_store.support.scratch import TempDir


@checked
def align(
    source: StoreLike,
    reference: StoreLike,
    target: PathLike,
    pairs: Groups | None = None,
    *,
    words: Among = None,
    centre: bool = False,
    unit: bool = False,
    lookup: LookupLike = "exact",
    unknown: str = "skip",
    overwrite: bool = False,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
    temp_dir: TempDir = None,
) -> Store:
    """Write all of `source`, rotated into the space of `reference`, and open it.

    The rotation is the orthogonal matrix that brings paired vectors closest (Procrustes).

    Parameters
    ----------
    source, reference : Store or path
        The store to rotate, and the one whose space is kept.
    target : path
        The store to write. It has the words of `source` and the dimensions of `reference`.
    pairs : list of (str, str), dict, DataFrame or path, optional
        Words of `source` with their counterparts in `reference`. Default: the shared words.
    words : int or list of str, optional
        In place of `pairs`: fit on these shared words, or on those in the first N rows of both.
    centre : bool
        Also move the paired vectors' mean onto their counterparts' mean.
    unit : bool
        Scale every vector to length 1 first, so that each pair weighs the same.
    lookup : {"exact", "flexible"} or Lookup
        Take each text of `pairs` as a key, or also respell it and compose phrases.
    unknown : {"skip", "error"}
        "skip" leaves out the pairs with an unknown word, and warns once.
    overwrite : bool
        Replace `target` if it exists.
    memory, threads, progress, temp_dir : optional
        As in `convert`.

    Returns
    -------
    Store
        Search `reference` from it with `neighbours(reference, words, source=aligned)`.

    Examples
    --------
    >>> french = fastsim.convert({"chat": [0, 1], "chien": [-2, 0], "loup": [-3, 1]}, "fr.h5")
    >>> english = fastsim.convert({"cat": [1, 0], "dog": [0, 2]}, "en.h5")
    >>> aligned = fastsim.align(french, english, "fr-en.h5", {"chat": "cat", "chien": "dog"})
    >>> aligned["loup"].tolist()
    [1.0, 3.0]
    """
    centre = bool(centre)
    unit = bool(unit)
    as_lookup(lookup)
    check_unknown(unknown)
    if pairs is not None and words is not None:
        raise InputError("give pairs or words, not both")
    resources = Resources.of(memory, threads, progress, temp_dir)
    columns = None if pairs is None else _columns(pairs)
    with using(source) as moved, using(reference) as fixed:

        def plan_fit() -> None:
            plan([moved.dim, fixed.dim], resources, squares=False)

        def plan_writing() -> None:
            means = stand_in(centre * (moved.dim + fixed.dim))
            RowMap(mean=means, matrix=stand_in(moved.dim, fixed.dim)).require(moved, resources)

        def build(request: Request) -> Source:
            plan_fit()
            scratch = resources._replace(temp_dir=request.resources.temp_dir)
            with Pair(moved, fixed, scratch) as pair:
                if columns is None:
                    shared = pair.shared(words)
                    sides = pair.sides(shared)
                    count = len(shared)
                    what = "shared words"
                    distinct = count
                else:
                    sides, count, distinct = _paired(pair, columns, lookup, unknown)
                    what = "word pairs"
                (sums,) = stream_moments(
                    sides, count, resources, squares=False, unit=unit, held=pair.held
                )
            mean, offset = (sums.x_mean, sums.y_mean) if centre else (None, None)
            turn = RowMap(unit, mean=mean, matrix=rotation(sums, centre), offset=offset)
            how = f"{'shifted and ' * centre}rotated onto {name_of(fixed)}"
            steps = [*["scaled to unit length"] * unit, f"{how}, by {count:,} {what}"]
            table = turn.applied_to(moved, steps, request)
            if distinct - centre < (dim := min(moved.dim, fixed.dim)):
                table.notes.append(
                    f"{distinct:,} distinct words cannot fix a rotation of {dim} dimensions, "
                    "so part of it is arbitrary"
                )
            return table

        return derive([moved, fixed], target, overwrite, resources, build, [plan_fit, plan_writing])


def _columns(pairs: Groups) -> tuple[list[Any], list[Any]]:
    advice = ". For words that both stores have, use words="
    if not (listed := group_list(pairs, 2, "pairs", dictionary=True, advice=advice)):
        raise InputError("pairs is empty. Leave it out to align on the shared words")
    return [first for first, _ in listed], [second for _, second in listed]


def _paired(
    pair: Pair, columns: tuple[list[Any], list[Any]], lookup: LookupLike, unknown: str
) -> tuple[list[Side], int, int]:
    """Each side's vectors, the number of pairs, and the fewest distinct words on a side."""
    found = [
        resolve(store, _as_text(store, texts), lookup, name="pairs", memory=pair.resources.memory)
        for store, texts in zip((pair.a, pair.b), columns, strict=True)
    ]
    places = np.flatnonzero(np.logical_and(*accept(found, unknown)))
    if not len(places):
        raise InputError(
            f"none of the pairs has its first word in {pair.a.path} and its second in {pair.b.path}"
        )
    distinct = min(len(np.unique(one.ids[places])) for one in found)
    return [Side(one.store.dim, one.at(places).vectors) for one in found], len(places), distinct


def _as_text(store: Store, keys: list[Any]) -> list[Any]:
    if not store.report.integer_keys:
        return keys
    return [str(key) if isinstance(key, int | np.integer) else key for key in keys]
