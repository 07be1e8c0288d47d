"""A row for each participant, with a measure of their answers and what became of those."""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import pandas as pd

from fastsim.datasets.download import DataDir
from fastsim.datasets.table import TableSource
from fastsim.experiments import methods
from fastsim.experiments.answers import Layout, read_participants
from fastsim.experiments.divergence import (
    OTHER_LISTS,
    Dictionary,
    Valid,
    divergent_associations,
)
from fastsim.experiments.saving import table_target, write_frames
from fastsim.experiments.sequences import (
    Measured,
    fluency_steps,
    forward_flows,
    ratios,
    semantic_integrations,
    switches_in,
    words_in,
)
from fastsim.experiments.sheet import collector_paused
from fastsim.stats.base import count as whole_number
from fastsim.words.encode import StoreOrModel, using_for
from fastsim.words.lookup import LookupLike, as_lookup
from fastsim.words.resolved import EMPTY
from fastsim.words.tally import Mask, left_out_by
from fastsim.words.unknown import hint
from fastsim_store.errors import InputError, warn_caller
from fastsim_store.support.arguments import checked
from fastsim_store.support.display import quoted
from fastsim_store.support.paths import PathLike
from fastsim_store.support.resources import Memory, Resources
from fastsim_store.text.missing import Codes, Missing

_OF_LISTS = {"forward_flow": forward_flows, "switches": fluency_steps, "dsi": semantic_integrations}
MEASURES = ("dat", *_OF_LISTS)
_DAT_WORDS = 7
# The column for each reason in a tally that is no name as it stands.
_COLUMNS = {
    "not needed": "not_needed",
    "valid but too few": "too_few",
    "not in the word list": "unlisted",
    "with no step": "no_step",
    "with a flat vector": "flat",
}
_NO_FAULT = {"missing", "not needed", "valid but too few", "with no step"}


@checked
@collector_paused()
def measure(
    store: StoreOrModel,
    table: TableSource,
    measure: str,
    *,
    by: Hashable | Sequence[Hashable] | None = None,
    columns: str | Sequence[Hashable] | None = None,
    order: Hashable | Sequence[Hashable] | None = None,
    output: PathLike | None = None,
    count: int = _DAT_WORDS,
    valid: Valid = None,
    lookup: LookupLike = "flexible",
    missing: Missing = None,
    sheet: str | None = None,
    encoding: str | None = None,
    data_dir: DataDir = None,
    overwrite: bool = False,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Score each participant's answers, from a sheet in long or wide form.

    Parameters
    ----------
    store : Store, path or Model
        The vectors. A sentence model encodes each answer, or for "dsi" each word, on its own.
    table : path or DataFrame
        A CSV, TSV or Excel file with a header. It is never changed.
    measure : {"dat", "forward_flow", "switches", "dsi"}
        The Divergent Association Task; forward flow; switches and cluster sizes in a fluency list;
        or the divergent semantic integration of a text. That last is on one vector for each word,
        so its authors' norms, which are for BERT's vectors in context, do not apply.
    by : name or list of names, optional
        The columns that tell participants, or their lists, apart. By default one with a usual name
        such as `participant` or `id`. If there is none, or with [], each row is a participant.
    columns : name or list of names, optional
        One column with an answer in each row, or several with a list in each row. A * stands for
        any text, as in "word*". By default `response`, `answer`, `word`, `item`, `text` or `story`,
        or such a name with numbers.
    order : name or list of names, optional
        A column of numbers that orders each participant's rows. By default they are in order.
    output : path, optional
        Also write the result, as .csv, .tsv or .xlsx.
    count, valid, data_dir
        For "dat", as for `experiments.divergent_association`.
    lookup, missing, sheet, encoding, overwrite, memory, threads, progress
        As for `score`.

    Returns
    -------
    DataFrame
        A row for each participant, in the order of the sheet: the `by` columns, and the measure
        under its own name, which is NaN if too few answers serve. "switches" adds `switch_rate`
        and `cluster_size`. Then come the number of `answers` (`words`, for "dsi"), those `used`,
        a count for each reason why the others were not, and the faulty ones, in `passed_over`.
        `attrs["tally"]` counts all the answers, and `attrs["methods"]` is a paragraph for a paper.

    Examples
    --------
    >>> import pandas as pd
    >>> words = ["cat", "dog", "cat", "horse", "violin", "zzyzx", "tomato", "whale"]
    >>> sheet = pd.DataFrame({"id": [1, 1, 1, 1, 2, 2, 2, 2], "word": words})
    >>> scores = fastsim.measure("minilm.h5", sheet, "dat", by="id", columns=["word"], count=3)
    >>> scores[["id", "dat", "used", "passed_over"]].round(1)
       id   dat  used      passed_over
    0   1  64.4     3   cat (repeated)
    1   2  85.4     3  zzyzx (unknown)
    """
    resources = Resources.of(memory, threads, progress)
    name = measure.casefold().replace("-", "_") if isinstance(measure, str) else None
    if name is None or name not in MEASURES:
        raise InputError(f"measure is one of {', '.join(MEASURES)}, not {measure!r:.60}")
    count = whole_number(count, "count", 2)
    if name != "dat" and (count != _DAT_WORDS or valid is not None):
        raise InputError(f'count and valid are for "dat", and mean nothing to "{name}"')
    as_lookup(lookup)
    codes = Codes.of(missing)
    layout = Layout.of(by, columns, order)
    with ExitStack() as stack:
        if output is not None:
            target = stack.enter_context(table_target(output, overwrite, table))
        people, lists, read = read_participants(table, layout, codes, encoding, sheet)
        if name != "dsi" and max(map(len, lists)) < 2:
            raise InputError(
                "each participant has only one answer. Name the column of participants with by= "
                "(--by), or all the columns of answers with columns= (--columns). A list within "
                "one cell must first be split into columns"
            )
        dictionary = Dictionary.of(valid, data_dir) if name == "dat" else None
        opened = stack.enter_context(using_for(store, _texts(lists, name, dictionary), resources))
        if dictionary:
            measured = divergent_associations(
                opened, lists, count, dictionary, lookup, resources.memory
            )
        else:
            measured = _OF_LISTS[name](opened, lists, lookup, resources.memory)
        values = _fluency(measured) if name == "switches" else {name: measured.values}
        added = {**values, **_accounts(measured, "words" if name == "dsi" else "answers")}
        if taken := [column for column in people if column in added]:
            raise InputError(f"cannot go by {quoted(taken[0])}, a column of the result: rename it")
        result = people.assign(**added)
        _warn(measured, result[name], dictionary)
        vectors = methods.Vectors.of(store, measured.found, typed=name not in ("dat", "dsi"))
        if output is not None:
            write_frames(*target, {name: result})
    tally = measured.tally()
    rule = methods.dat_rule(count, dictionary, vectors) if dictionary else ""
    paragraph = methods.of_measure(
        vectors, measured, tally, result[name], list(people), read, codes, rule
    )
    result.attrs = {"tally": tally, "methods": paragraph}
    return result


def _texts(lists: list[list[str]], name: str, dictionary: Dictionary | None) -> Iterator[str]:
    """Yield what a measure will look up, for a model to encode."""
    for answer in dict.fromkeys(itertools.chain.from_iterable(lists)):
        if dictionary:
            yield from dictionary.spellings(answer)
        else:
            yield from words_in(answer) if name == "dsi" else [answer]


def _counts(measured: Measured, marked: Mask) -> Any:
    """Count each list's marked words."""
    return np.diff(np.append(0, marked.cumsum())[measured.starts])


def _fluency(steps: Measured) -> dict[str, Any]:
    marked, untold = switches_in(steps)
    judged = _counts(steps, ~untold)
    switches = np.where(judged > 0, _counts(steps, marked & ~untold), np.nan)
    return {
        "switches": pd.array(switches, "Int64"),
        "switch_rate": ratios(switches, judged),
        "cluster_size": _counts(steps, steps.scored) / (switches + 1),
    }


def _accounts(measured: Measured, unit: str) -> dict[str, Any]:
    """The columns that say what became of each list's words."""
    found = measured.found
    left_out = left_out_by(found.status[None], measured.scored, measured.reasons)
    columns = {unit: np.diff(measured.starts), "used": _counts(measured, measured.scored)}
    faults = np.full(len(found), "", object)
    for why, marked in left_out.items():
        column = _COLUMNS.get(why, why)
        if column != "flat" or marked.any():
            columns[column] = _counts(measured, marked)
        if why not in _NO_FAULT:
            faults[marked] = column
    passed = np.full(len(measured.starts) - 1, "", object)
    places = np.flatnonzero(faults)
    owners = measured.starts.searchsorted(places, "right") - 1
    for place, owner in zip(places.tolist(), owners.tolist(), strict=True):
        passed[owner] += (
            f"{'; ' * bool(passed[owner])}{found.texts[place].strip()} ({faults[place]})"
        )
    return {**columns, "passed_over": pd.Series(passed, dtype=object)}


def _warn(measured: Measured, values: pd.Series, dictionary: Dictionary | None) -> None:
    found = measured.found
    notes = []
    if lacking := values.isna().sum():
        notes.append(
            f"{lacking:,} of {len(values):,} participants have too few usable answers for a score"
        )
    if advice := hint(found):
        notes.append(f"many words are not in {found.store.path}. {advice}")
    elif dictionary and dictionary.authors:
        listed = np.count_nonzero(measured.reasons["repeated"])  # which marks all that are usable
        if 2 * listed < np.count_nonzero(found.status != EMPTY):
            notes.append(f"the authors' word list is English: for another language, {OTHER_LISTS}")
    if notes:
        warn_caller("; ".join(notes))
