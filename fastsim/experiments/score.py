"""Scoring a sheet of cues and responses."""

import itertools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastsim.datasets.table import TableSource
from fastsim.engine.metrics import check_metric
from fastsim.engine.rowset import Rows
from fastsim.evaluation.request import Stores, named_stores
from fastsim.experiments import methods
from fastsim.experiments.neighbourhood import densities, ranks
from fastsim.experiments.saving import table_target, write_extended
from fastsim.experiments.sheet import collector_paused, column_names, read_sheet
from fastsim.kernels.exact import Doubles
from fastsim.models import is_model
from fastsim.search.inputs import Among, candidate_rows
from fastsim.search.similarity import resolved_scores
from fastsim.words.encode import using_for
from fastsim.words.lookup import LookupLike
from fastsim.words.resolved import Resolved
from fastsim.words.resolver import resolve
from fastsim.words.tally import tally_of
from fastsim.words.unknown import hint, shown_keys
from fastsim_store.errors import InputError, warn_caller
from fastsim_store.support.arguments import checked
from fastsim_store.support.paths import PathLike
from fastsim_store.support.resources import (
    Memory,
    Resources,
    planned_for_each,
    planned_with,
    positive_int,
)
from fastsim_store.text.missing import Codes, Missing


class _Wanted(NamedTuple):
    metric: str
    rank: bool
    density: int | None
    among: Among


@checked
@collector_paused()
def score(
    store: Stores,
    table: TableSource,
    columns: Sequence[Hashable] | None = None,
    *,
    output: PathLike | None = None,
    rank: bool = False,
    density: bool | int = False,
    metric: str = "cosine",
    among: Among = None,
    lookup: LookupLike = "flexible",
    missing: Missing = None,
    sheet: str | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Add to a table the similarity of the two words in each row, and how each was found.

    Parameters
    ----------
    store : Store, path or Model, or a list or dict of them
        With several, each added column's name ends in its store's: the key, or the file's stem.
    table : path or DataFrame
        A CSV, TSV, XLSX or XLSM file with a header. It is never changed.
    columns : two names, optional
        The cue's and the response's. By default `cue` and `response`, `word1` and `word2`, `prime`
        and `target`, or another usual pair of names, such as `w1` and `w2`.
    output : path, optional
        Also write the result, as .csv, .tsv or .xlsx, or as .xlsm if `table` is one.
    rank : bool
        Add the response's place, from 1, among the cue's neighbours.
    density : bool or int
        Add each word's mean score with this many nearest words. True means 20.
    metric : {"cosine", "correlation", "dot", "euclidean"}
        Under "euclidean" the score is called `distance`.
    among : int or list of str, optional
        The neighbours that `rank` and `density` count: the first N rows, or these words.
    lookup : {"flexible", "exact"} or Lookup
        Also respell texts and compose phrases, as `match` shows, or take each as a key.
    missing : list of str or float, optional
        The codes for a missing answer, in place of the usual ones such as NA and -99. An empty
        list says that there are none.
    sheet, encoding : str, optional
        Which sheet of a workbook; the encoding of text that is not UTF-8.
    overwrite : bool
        Replace `output` if it exists.
    memory, threads, progress
        As for `neighbours`. The table itself is the result, and so lies outside the budget.

    Returns
    -------
    DataFrame
        Every row and column of `table`, where a text file's cells stay text. Then `similarity`,
        which is NaN for an empty or unknown word; any `rank`; and for each of the two columns
        `_status`, `_keys` and any `_density`. `attrs["coverage"]` gives each store's `Tally`: how
        many rows were scored, respelt, missing or unknown. Further rows of a header are kept, but
        neither scored nor counted. `attrs["methods"]` is a paragraph for a paper.

    Examples
    --------
    >>> import pandas as pd
    >>> trials = pd.DataFrame({"cue": ["cup", "cup", "cup"], "response": ["Mug", "tea pot", ""]})
    >>> scored = fastsim.score("minilm.h5", trials, columns=["cue", "response"])
    >>> scored[["response", "similarity", "response_status", "response_keys"]].round(2)
      response  similarity response_status response_keys
    0      Mug        0.32         respelt           mug
    1  tea pot        0.23        composed     tea + pot
    2                  NaN           empty
    """
    resources = Resources.of(memory, threads, progress)
    stores = named_stores(store)
    k = None if density is False else 20 if density is True else positive_int(density, "density")
    wanted = _Wanted(check_metric(metric), rank, k, among)
    if (rank or k) and any(map(is_model, stores.values())):
        raise InputError(
            "rank and density count neighbours in a vocabulary, and a model has none. Make a store "
            "of the candidates with fastsim.encode, and score with that"
        )
    columns = _two_names(columns)
    codes = Codes.of(missing)
    with ExitStack() as stack:
        if output is not None:
            target = stack.enter_context(table_target(output, overwrite, table, copied=table))
        given = read_sheet(table, columns, encoding, sheet)
        labels = [str(given.frame.columns[place]).strip() for place in given.chosen]
        texts, sides, caseless, is_data = given.answers(codes)
        opened = {
            name: stack.enter_context(using_for(one, texts, resources))
            for name, one in stores.items()
        }
        coverage = {}
        used = {}
        added: dict[str, pd.Series] = {}

        def add(name: str) -> None:
            found = resolve(
                opened[name],
                texts,
                lookup,
                name="table",
                caseless=caseless,
                memory=resources.memory,
                threads=resources.threads,
            )
            new, searched = _new_columns(found, sides, labels, wanted, resources)
            if advice := hint(found):
                warn_caller(f"many words are not in {found.store.path}. {advice}")
            scores = next(iter(new.values()))
            data = slice(None) if is_data.all() else is_data
            coverage[name] = tally_of(found, scores.notna().to_numpy()[data], sides=sides[:, data])
            vectors = methods.Vectors.of(stores[name], found, name)
            used[name] = vectors, coverage[name], searched
            added.update({f"{key}_{name}" if len(stores) > 1 else key: new[key] for key in new})

        with planned_for_each(add, opened):
            for name in opened:
                add(name)
        extra = pd.DataFrame(_renamed(added, given.frame.columns), copy=False)
        if output is not None:
            write_extended(*target, given, extra)
    scored = pd.concat([given.frame.reset_index(drop=True), extra], axis=1)
    scored.index = given.frame.index
    paragraph = methods.of_score(list(used.values()), labels, codes, wanted.metric, rank, k)
    scored.attrs = {**given.frame.attrs, "coverage": coverage, "methods": paragraph}
    return scored


def _two_names(columns: Any) -> Sequence[Hashable] | None:
    names = column_names(columns, "columns")
    if names is not None and len(names) != 2:
        raise InputError(f"columns must name two columns, cue and response, not {columns!r:.80}")
    return names


def _new_columns(
    found: Resolved, sides: Rows, labels: list[str], wanted: _Wanted, resources: Resources
) -> tuple[dict[str, pd.Series], int]:
    """Make the columns, and count the words among which any neighbours were sought."""
    store = found.store
    metric = wanted.metric
    count = len(found)
    pairs, spread = np.unique(sides[0] * count + sides[1], return_inverse=True)
    cues, responses = np.divmod(pairs, max(count, 1))
    known = found.known[cues] & found.known[responses]
    if wanted.rank or wanted.density:
        among = candidate_rows(store, wanted.among, found.lookup or "exact")

    def ranks_of(pairs: NDArray[np.bool_]) -> Doubles:
        return ranks(found, cues[pairs], responses[pairs], metric, among, resources)

    def measure_densities() -> Doubles:
        scorable = np.flatnonzero(found.scorable(metric))
        return densities(found, scorable, wanted.density or 0, metric, among, resources)

    searches = [lambda: ranks_of(known)] * bool(wanted.rank) + [measure_densities] * bool(
        wanted.density
    )
    with planned_with(*searches):
        scores = resolved_scores(found, cues, found, responses, metric, resources)
        new = {"distance" if metric == "euclidean" else "similarity": pd.Series(scores[spread])}
        if wanted.rank:
            places = np.full(len(pairs), np.nan)
            places[~np.isnan(scores)] = ranks_of(~np.isnan(scores))
            new["rank"] = pd.Series(places[spread]).astype("Int64")
    if flat := np.count_nonzero((known & np.isnan(scores))[spread]):
        warn_caller(f"{flat:,} rows have no {metric}: a word's vector in {store.path} is flat")
    facts = {
        "status": found.statuses(),
        "keys": np.array([*map(shown_keys, found.each_keys())], object),
    }
    if wanted.density:
        facts["density"] = measure_densities()
    for label, side in zip(labels, sides, strict=True):
        for fact, values in facts.items():
            new[f"{label}_{fact}"] = pd.Series(values[side], dtype=values.dtype)
    return new, among.size if wanted.rank or wanted.density else 0


def _renamed(added: Mapping[str, pd.Series], taken: Iterable[Hashable]) -> dict[str, pd.Series]:
    """Give the added columns names that the table does not have.

    The user's own `similarity`, which may hold ratings, is never replaced.
    """
    used = {str(name).strip().casefold() for name in taken}
    renamed = {}
    for name in added:
        options = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
        renamed[name] = next(option for option in options if option.casefold() not in used)
        used.add(renamed[name].casefold())
    if changed := [f"{old} is {new}" for old, new in renamed.items() if old != new]:
        warn_caller(f"the table has such columns already, so the new {', '.join(changed)}")
    return {renamed[name]: values for name, values in added.items()}
