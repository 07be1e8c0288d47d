"""Mantel's test of a matrix of judgements against a store.

It sets the rank correlation of two sets of pairs against permutations of the words.
"""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, TypeAlias

import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastsim.datasets.matrices import Judgements
from fastsim.datasets.table import TableSource
from fastsim.datasets.task import Task
from fastsim.engine.metrics import check_metric, metric_number, turned
from fastsim.engine.rowset import Rows
from fastsim.experiments import methods
from fastsim.experiments.agreement import Mantel
from fastsim.experiments.groups import (
    Groups,
    design_groups,
    difference_over_groups,
    named_groups,
    pools,
)
from fastsim.experiments.judgements import (
    aligned,
    among,
    are_distances,
    only,
    read_judgements,
    square,
)
from fastsim.experiments.nearness import TILE_BYTES, cross_scores
from fastsim.experiments.permuting import (
    Pairs,
    PartialCorrelation,
    RankCorrelation,
    permutation_test,
)
from fastsim.kernels.exact import Doubles
from fastsim.models import Encodes, is_model
from fastsim.stats.base import count, number
from fastsim.stats.clustered import Clusters, difference
from fastsim.words.encode import StoreOrModel, using_for
from fastsim.words.lookup import LookupLike
from fastsim.words.resolved import Resolved
from fastsim.words.resolver import resolve
from fastsim.words.tally import Tally, tally_of
from fastsim.words.texts import Texts, text_list, without_gaps
from fastsim.words.unknown import accept
from fastsim_store.errors import InputError, warn_caller
from fastsim_store.names import is_published
from fastsim_store.store import Store
from fastsim_store.support.arguments import checked
from fastsim_store.support.display import quoted
from fastsim_store.support.inputs import inputs_so_far, one_call
from fastsim_store.support.paths import as_path
from fastsim_store.support.resources import Memory, Resources, require_memory
from fastsim_store.text.missing import Codes, Missing

ALTERNATIVES = ("greater", "less", "two-sided")

Pairwise: TypeAlias = TableSource | Task | Store | Encodes | NDArray[Any]

_FEWEST_WORDS = 4
_CELL_BYTES = 24
_PAIR_BYTES = 160
_EXTRA_BYTES = 64  # for each pair: a control and its polynomials, or the test between two stores


@checked
@one_call()
def mantel(
    store: StoreOrModel,
    judgements: Pairwise,
    *,
    distances: bool = False,
    other: StoreOrModel | None = None,
    control: Pairwise | None = None,
    groups: Groups | None = None,
    words: Texts | None = None,
    permutations: int = 10_000,
    alternative: str = "greater",
    seed: int = 0,
    metric: str = "cosine",
    lookup: LookupLike = "flexible",
    unknown: str = "skip",
    columns: Sequence[str] | None = None,
    missing: Missing = None,
    sheet: str | None = None,
    encoding: str | None = None,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Mantel:
    """Test whether a store orders pairs of words as people do, by Mantel's permutation test.

    Parameters
    ----------
    store : Store, path or Model
        The vectors. A sentence model may stand for any store here.
    judgements : path, DataFrame, Task, array or store
        A square matrix with labels, in any order, of which one triangle is enough. Or a long table
        of two words and a value, where a pair's values are averaged. Pairs may be missing.
    distances : bool
        The judgements are distances, as they are anyway if their column is named so. A
        positive statistic always means agreement.
    other : Store or path, optional
        A second store. Both are scored on the words that both know, and the difference is tested.
    control : as `judgements`, optional
        Values to hold constant, in a partial correlation. It must cover the judged pairs.
    groups : dict, Series, path, DataFrame or list, optional
        Each word's category. Words are then permuted within their groups, and two stores are
        compared over the groups. A table has a column of words and one of groups; a list is in the
        order of `words`. By default, the groups are those of a control that only says same or
        different, or those within which all the judged pairs lie.
    words : list of str, optional
        Use only these. They also label an array, and are needed if `judgements` is a store.
    permutations : int
        Random orders of the words. If there are no more orders than this, all are tried.
    alternative : {"greater", "less", "two-sided"}
        "greater" tests for agreement.
    seed : int
        The same seed gives the same `p`.
    metric, lookup, unknown, memory, progress
        As for `neighbours`, but for the defaults.
    threads : int, optional
        Taken as everywhere, though one is used.
    columns : list of str, optional
        Those of a long table of judgements: the two words and the value.
    missing : list of str or float, optional
        The codes for a missing answer, in place of the usual ones such as NA and -99. An empty
        list says that there are none.
    sheet, encoding : str, optional
        Which sheet of the judgements' workbook; the files' encoding, if it is not UTF-8.

    Returns
    -------
    Mantel
        The `statistic`, `p`, `coverage` and `tally`, and both matrices, which it can `plot`.

    Examples
    --------
    >>> import pandas as pd
    >>> words = ["cat", "dog", "horse", "apple", "pear", "plum"]
    >>> same_kind = [[int(row // 3 == column // 3) for column in range(6)] for row in range(6)]
    >>> result = fastsim.mantel("minilm.h5", pd.DataFrame(same_kind, words, words))
    >>> round(result.statistic, 2), round(result.p, 2), result.coverage
    (0.72, 0.1, 1.0)
    """
    resources = Resources.of(memory, threads, progress)
    seed = count(seed, "seed")
    number(count(permutations, "permutations", 1), "permutations", 1, 1e9)
    if alternative not in ALTERNATIVES:
        raise InputError(f"alternative is one of {', '.join(ALTERNATIVES)}, not {alternative!r}")
    listed = None
    if words is not None:
        # They may label the lines of a matrix, and decide what a seed permutes.
        listed = without_gaps(text_list(words, ordered=True), "words")[0]
    sources: dict[str, Any] = {
        "store": store,
        "other": other,
        "judgements": judgements,
        "control": control,
    }
    reading: dict[str, Any] = {"encoding": encoding, "missing": Codes.of(missing).named}
    with ExitStack() as stack:
        vectors = {
            name: source
            for name, source in sources.items()
            if name == "store" or (source is not None and (name == "other" or _is_store(source)))
        }

        def opened(name: str, texts: Sequence[str] = ()) -> Store:
            return stack.enter_context(using_for(vectors[name], texts, resources))

        stores = {name: opened(name) for name in vectors if not is_model(vectors[name])}
        if "judgements" in vectors:
            dim = max((one.dim for one in stores.values()), default=1)
            given = _all_pairs(listed, dim, resources.memory)
        else:
            given = read_judgements(
                judgements, "judgements", listed, columns, sheet=sheet, **reading
            )
            given = given if listed is None else only(given, listed)
        stores = {name: stores.get(name) or opened(name, given.labels) for name in vectors}
        dim = max(one.dim for one in stores.values())
        found = [resolve(one, given.labels, lookup, memory=memory) for one in stores.values()]
        usable = np.logical_and.reduce(accept(found, unknown, check_metric(metric)))
        used, places = among(given, usable)
        extra = control is not None or other is not None
        _check_size(len(used.labels), len(used.values), dim, resources.memory, extra)
        models = {
            name: _similarities(one.at(places), metric, resources.memory)
            for name, one in zip(stores, found, strict=True)
        }
        named = dict(zip(stores, found, strict=True))
        described = {name: methods.Vectors.of(vectors[name], named[name]) for name in named}
    pairs = used.first, used.second
    values = models.pop("judgements")[pairs] if "judgements" in models else used.values
    held = models.pop("control")[pairs] if "control" in models else None
    if control is not None and held is None:
        read = read_judgements(control, "control", listed or given.labels, None, **reading)
        held = aligned(read, used)
    distances = distances or given.distances
    for name, each in [
        ("judgements", values),
        ("control", held),
        *((n, m[pairs]) for n, m in models.items()),
    ]:
        if each is not None and each.min() == each.max():
            raise InputError(f"{name} gives every pair the same value, so there is no correlation")
    if used.zero_diagonal and not distances and alternative != "less":
        is_file = isinstance(judgements, str | os.PathLike)
        distances = are_distances(used, models["store"][pairs], is_file)
    agreeing = -values if distances else values
    groupings = design_groups(used, held)
    if groups is not None:
        order = listed or (given.labels if _has_rows(judgements, given.labels) else None)
        groupings.insert(0, named_groups(groups, used.labels, order, encoding))
    design = Pairs(len(used.labels), *pairs, pools(groupings, len(used.labels)))
    outcomes = [
        permutation_test(
            RankCorrelation(model, design, agreeing)
            if held is None and not groupings
            else PartialCorrelation(model, design, agreeing, held),
            permutations,
            alternative,
            seed,
            resources,
        )
        for model in models.values()
    ]
    compared: dict[str, Any] = {}
    if other is not None:
        ours, theirs = outcomes
        scores = [model[pairs] for model in models.values()]
        compared = {
            "other_statistic": theirs.statistic,
            "other_p": theirs.p,
            "difference": ours.statistic - theirs.statistic,
            "p_difference": _p_difference(scores, agreeing, held, used, groupings),
        }
    index = pd.Index(used.labels, dtype=object)
    result = Mantel(
        **outcomes[0]._asdict(),
        coverage=len(used.labels) / len(given.labels),
        pairs=len(values),
        missing=[label for label, known in zip(given.labels, usable, strict=True) if not known],
        judgements=pd.DataFrame(square(used._replace(values=values)), index, index, copy=False),
        model=pd.DataFrame(
            turned(models["store"], metric_number(metric)), index, index, copy=False
        ),
        distances=bool(distances),
        metric=metric,
        groups=pd.Series(groupings[0], index, name="group") if groupings else None,
        not_given=given.missing,
        tally=_tally(found, usable, places),
        _inputs=inputs_so_far(),
        **compared,
    )
    paragraph = methods.of_mantel(
        described,
        {name: tally_of(one) for name, one in named.items()},
        result,
        Codes.of(reading["missing"]),
        controlled=held is not None,
        alternative=alternative,
        seed=seed,
    )
    return replace(result, _methods=paragraph)


def _is_store(source: object) -> bool:
    if isinstance(source, str | os.PathLike):
        path = as_path(source, "judgements or control")
        return bool(h5py.is_hdf5(path)) or is_published(path)
    return isinstance(source, Store) or is_model(source)


def _has_rows(judgements: object, labels: list[str]) -> bool:
    return isinstance(judgements, pd.DataFrame) and list(judgements.index) == labels


def _tally(found: list[Resolved], usable: NDArray[np.bool_], places: Rows) -> Tally:
    """Count what became of the words, in the store that was first given."""
    reasons = {
        "unknown": ~np.logical_and.reduce([one.known for one in found]),
        "in no usable pair": usable,
    }
    return tally_of(found[0], np.isin(np.arange(len(usable)), places), reasons=reasons)


def _check_size(words: int, pairs: int, dim: int, memory: int, extra: bool = False) -> None:
    if words < _FEWEST_WORDS or pairs < _FEWEST_WORDS:
        raise InputError(
            f"the test needs at least {_FEWEST_WORDS} words and pairs, but the judgements have "
            f"{pairs} pairs of {words} words with vectors"
        )
    held = _CELL_BYTES * words**2 + (_PAIR_BYTES + _EXTRA_BYTES * extra) * pairs
    # Half of it must hold a vector of each side, for the model's scores.
    least = 2 * TILE_BYTES + max(64 * dim, held)
    require_memory(memory, least, f"permuting {words:,} words")


def _all_pairs(words: list[str] | None, dim: int, memory: int) -> Judgements:
    if words is None:
        raise InputError("to test one store against another, give the words= (--words) to use")
    labels = list(dict.fromkeys(words))
    _check_size(len(labels), count := len(labels) * (len(labels) - 1) // 2, dim, memory)
    return Judgements(labels, *np.triu_indices(len(labels), 1), np.zeros(count))


def _similarities(found: Resolved, metric: str, memory: int) -> Doubles:
    """The score of each two of the words, turned so that higher is nearer."""
    if len(set(ids := found.ids.tolist())) < len(ids):
        twice = next(id_ for id_ in ids if ids.count(id_) > 1)
        twins = " and ".join(map(quoted, found.at(np.flatnonzero(found.ids == twice)).texts))
        warn_caller(f"{twins} are counted as different words, but have one vector")
    return turned(cross_scores(found, found, metric, memory // 2), metric_number(metric))


def _p_difference(
    scores: list[Doubles],
    values: Doubles,
    control: Doubles | None,
    used: Judgements,
    groupings: list[Rows],
) -> float | None:
    """Test whether two stores fit the judgements equally well.

    Permuting would test that neither store fits, not that both fit equally.
    """
    try:
        if groupings:
            return difference_over_groups(scores, values, control, used, groupings[0])
        if control is None:
            clusters = Clusters(np.column_stack([used.first, used.second]))
            return difference("spearman", scores[0], scores[1], values, clusters).p
    except InputError as error:
        warn_caller(f"the difference between the stores cannot be tested: {error}")
    return None
