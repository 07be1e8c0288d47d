"""`evaluate`: from stores and tasks to a report, with its diagnostics each run on their own."""

import contextlib
import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fastsim.compare.hubness import hubness
from fastsim.datasets import DataDir, concrete_words
from fastsim.datasets.registry import SUITES
from fastsim.datasets.task import MEASURES
from fastsim.evaluation import request
from fastsim.evaluation.comparison.across import ridge_map
from fastsim.evaluation.comparison.scores import score_problems, score_table
from fastsim.evaluation.comparison.significance import comparisons, metric_comparisons
from fastsim.evaluation.diagnostics.analogy_controls import diagnose as analogies
from fastsim.evaluation.diagnostics.downstream import diagnose as downstream
from fastsim.evaluation.diagnostics.features import diagnose as qvec
from fastsim.evaluation.diagnostics.frequency import diagnose as frequency
from fastsim.evaluation.diagnostics.hubs import LAW_NEIGHBOURS
from fastsim.evaluation.diagnostics.hubs import diagnose as hubs
from fastsim.evaluation.diagnostics.learned_metric import diagnose as metric
from fastsim.evaluation.diagnostics.luce import diagnose as luce
from fastsim.evaluation.diagnostics.options import (
    SECTIONS,
    Context,
    Diagnostics,
    Finding,
    public_data,
)
from fastsim.evaluation.diagnostics.probe import diagnose as probe
from fastsim.evaluation.diagnostics.senses import diagnose as senses
from fastsim.evaluation.protocol import Protocol, get_protocol, rows_only
from fastsim.evaluation.report.diagnostics import diagnostic_section
from fastsim.evaluation.report.methods import hint_notes, method_notes
from fastsim.evaluation.report.report import Report
from fastsim.evaluation.tasks.scoring import SEARCHING, Scoring
from fastsim.models import is_model
from fastsim.search.inputs import word_list
from fastsim.words.encode import using_for
from fastsim_store.errors import BudgetError, FastsimError, InputError, MissingFileError, StoreError
from fastsim_store.format.report import described
from fastsim_store.store import Store
from fastsim_store.support.arguments import checked, flag
from fastsim_store.support.inputs import inputs_so_far, one_call
from fastsim_store.support.resources import Memory, Resources, planned_for_each
from fastsim_store.text.missing import Missing

_DIAGNOSTICS_IN_ORDER = (frequency, hubs, senses, analogies, qvec, probe, downstream, luce, metric)

_SPLITS = ("all", "dev", "test")
_ENCODE = "Give it one with fastsim.encode, and evaluate that store"


def _diagnose(study: Context) -> dict[str, Finding]:
    findings = {}
    for name in study.options.sections or ():
        context = dataclasses.replace(study, remarks=[], problems=[])
        try:
            findings[name] = _DIAGNOSTICS_IN_ORDER[SECTIONS.index(name)](context)
        except StoreError:
            raise
        except FastsimError as error:
            context.problems.append(f"the {name} diagnostic failed: {error}")
            findings[name] = context.found({}, instead=f"This could not be computed: {error}")
    return findings


def _plan_diagnostics(store: Store, resources: Resources) -> None:
    """Ask for the memory of the diagnostics' largest search: every word's list of neighbours."""
    hubness(store, LAW_NEIGHBOURS, **resources.keywords())


@checked
@one_call()
def evaluate(
    stores: request.Stores,
    tasks: request.Tasks = "standard",
    *,
    metric: request.Names = None,
    rule: request.Names = None,
    protocol: str | Protocol = "default",
    missing: Missing = None,
    data_dir: DataDir = None,
    split: str = "all",
    corpus_sizes: Mapping[str, float | str] | None = None,
    ridge: bool | Iterable[str] | None = None,
    diagnostics: bool | str | Iterable[str] | Diagnostics | None = False,
    draws: int = 2000,
    seed: int = 0,
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Report:
    """Score stores on human judgements, and test which of their differences are real.

    Parameters
    ----------
    stores : Store, path, Model, list or dict
        One store, a list (named by file stem), or a dict by name. A sentence model may stand for a
        store in tasks of pairs and choices.
    tasks : str, path, DataFrame, Task, list or dict, default "standard"
        Suites, public data sets and their parts, and your own tables. A dict names them.
    metric, rule : str or list of str, optional
        How pairs are scored, and how analogies are. By default the suite's own, else cosine and
        3CosAdd.
    protocol : str or Protocol, default "default"
        How words are looked up.
    missing : list of str or float, optional
        The codes for a missing answer in your own tables, in place of the usual ones such as NA
        and -99. An empty list says that there are none.
    data_dir : path, optional
        The folder of the public data sets.
    split : {"all", "dev", "test"}
        Which items to score.
    corpus_sizes : mapping, optional
        Each store's training tokens, such as 6e9 or "6B".
    ridge : bool or iterable of str, optional
        Whether to find the R² between stores, on Brysbaert's words or on those given. By
        default only in the pereira suite.
    diagnostics : bool, str, iterable of str or Diagnostics, default False
        True for all, or their names.
    draws : int, default 2000
        For the bootstrap and permutation tests, which decide no verdict. 0 skips them.
    seed : int, default 0
        Of those draws.
    memory : int or str, optional
        The budget for each scan, such as "64MB".
    threads : int, optional
        By default, all usable cores.
    progress : bool, optional
        Whether to show a progress bar. By default, only on a terminal.

    Returns
    -------
    Report
        The scores and tests. A task that cannot be read or scored is named in its `problems`,
        and the rest go on.

    Examples
    --------
    >>> report = fastsim.evaluate("minilm.h5", ["mc30", "rg65"])
    >>> report.scores[["task", "score", "used", "total"]].round(2)
       task  score  used  total
    0  mc30   0.82    29     30
    1  rg65   0.72    59     65
    """
    resources = Resources.of(memory, threads, progress)
    named = request.named_stores(stores)
    protocol = get_protocol(protocol)
    sizes = request.token_counts({} if corpus_sizes is None else corpus_sizes, named)
    asked = _diagnostics(diagnostics)
    ridge = _ridge_choice(ridge)
    if split not in _SPLITS:
        raise InputError(f"split must be one of {', '.join(_SPLITS)}, not {split!r}")
    models = [name for name, store in named.items() if is_model(store)]
    if models and asked:
        raise InputError(f"diagnostics study a vocabulary, and {models[0]} has none. {_ENCODE}")

    with contextlib.ExitStack() as stack:

        def open_one(name: str, texts: Iterable[str] = ()) -> Store:
            return stack.enter_context(using_for(named[name], texts, resources))

        try:
            stored = {name: open_one(name) for name in named if name not in models}
        except MissingFileError as error:
            raise MissingFileError(f"the store {error}") from error
        loaded = request.load_tasks(tasks, data_dir, missing)
        if protocol.lookup in ("casefold", "flexible"):  # which would find keys in capitals
            loaded.lower_capitals()
        metrics, rules = request.settings(metric, rule, loaded.suites)
        if not rules:
            loaded.skip_analogies(metrics)
        texts = _texts_for(models, loaded, bool(stored))
        opened = {name: open_one(name, texts) if name in models else stored[name] for name in named}
        diagnosed = stored.values() if asked else ()
        scoring = Scoring(opened, protocol, metrics, rules, resources, stack, models)
        with (
            planned_for_each(lambda store: _plan_diagnostics(store, resources), diagnosed),
            planned_for_each(scoring.add, loaded.tasks),
        ):
            # First, so that its large buffers do not come on top of what compiling leaves.
            r2 = _ridge(stored, ridge, loaded, protocol, data_dir, resources)
            with resources.progress_bar("evaluating", len(loaded.tasks), "tasks") as advance:
                for task in loaded.tasks:
                    scoring.add(task)
                    advance(1)
        outcomes = sorted(scoring.outcomes, key=lambda o: MEASURES.index(o.task.measures))
        if not outcomes:
            raise InputError("\n".join(loaded.problems + scoring.problems))
        if split != "all":
            outcomes = [o.subset(o.task.dev == (split == "dev")) for o in outcomes]

        scores = score_table(outcomes)
        senses = asked.senses if asked else None
        by_sense = list(opened if isinstance(senses, str) else senses or ())
        problems = [
            *loaded.problems,
            *scoring.problems,
            *score_problems(scores, by_sense, scoring.hints),
        ]
        report = Report(
            scores=scores,
            comparisons=comparisons(outcomes, draws=draws, seed=seed),
            words=pd.DataFrame(scoring.words, columns=["store", "task", "word", "status", "as"]),
            stores=_store_table(opened, sizes),
            protocol=protocol,
            split=split,
            suites=loaded.suites,
            notes=loaded.notes + hint_notes(scoring.hints, problems),
            problems=problems,
            outcomes=outcomes,
            ridge=r2,
            metric_comparisons=metric_comparisons(outcomes),
            method_notes=method_notes(scoring, loaded.tasks, scores),
        )
        if r2 is not None and isinstance(ridge, bool | None):
            report.other_data.append("concreteness")
        if asked:
            report.other_data += public_data(asked)
            findings = _diagnose(
                Context(opened, outcomes, rows_only(protocol), asked, data_dir, resources)
            )
            report.diagnostics = list(map(diagnostic_section, findings, findings.values()))
            report.problems += [text for part in report.diagnostics for text in part.problems]
    report._inputs = inputs_so_far()
    return report


def _texts_for(models: list[str], loaded: request.Loaded, has_stores: bool) -> list[str]:
    """List what the models must encode, and note the tasks that they cannot do."""
    if not models:
        return []
    tasks = [task for task in loaded.tasks if task.kind not in SEARCHING]
    if skipped := ", ".join(task.name for task in loaded.tasks if task.kind in SEARCHING):
        why = f"a model has no vocabulary to choose answers from. {_ENCODE}"
        if not tasks and not has_stores:
            raise InputError(f"cannot score {skipped}: {why}")
        loaded.notes += [f"{name} is not scored on {skipped}: {why}." for name in models]
    return [text for task in tasks for text in task.words()]


def _diagnostics(asked: Any) -> Diagnostics | None:
    if isinstance(asked, Diagnostics | None):
        return asked
    if isinstance(asked, int | np.bool_) and asked in (0, 1):
        return Diagnostics() if asked else None
    names = request.names_of(asked or None if isinstance(asked, str) else asked, "diagnostics")
    return Diagnostics(names) if names else None


def _ridge_choice(ridge: Any) -> bool | list[str] | None:
    """Read `ridge` as a flag or as words. One word makes no map, so bare text is a wrong flag."""
    if ridge is None:
        return None
    if isinstance(ridge, str | bytes) or not np.iterable(ridge):
        return flag(ridge, "ridge, if it is no list of words,")
    return word_list(ridge, "ridge")


def _store_table(stores: Mapping[str, Store], sizes: Mapping[str, float]) -> pd.DataFrame:
    records = [
        (name, s.path.name, len(s), s.dim, sizes.get(name, math.nan), s.raw.identity)
        for name, s in stores.items()
    ]
    columns = ["store", "file", "words", "dimensions", "corpus_size", "digest"]
    spellings = [str(store.raw.spelling) for store in stores.values()]
    table = pd.DataFrame(records, columns=columns).assign(spelling=spellings)
    models = [store.report.model and described(store.report.model) for store in stores.values()]
    return table.assign(model=[model or "" for model in models]) if any(models) else table


def _ridge(
    stores: Mapping[str, Store],
    words: bool | Iterable[str] | None,
    loaded: request.Loaded,
    protocol: Protocol,
    data_dir: DataDir,
    resources: Resources,
) -> pd.DataFrame | None:
    if words is False or (words is None and not any(SUITES[name].ridge for name in loaded.suites)):
        return None
    if len(stores) < 2:
        loaded.notes.append("There is no ridge map: it needs at least two stores.")
        return None
    try:
        listed = concrete_words(data_dir) if isinstance(words, bool | None) else words
        table, gaps = ridge_map(stores, sorted(set(listed)), protocol, resources)
    except (BudgetError, StoreError):
        raise
    except FastsimError as error:
        loaded.problems.append(f"There is no ridge map: {error}")
        return None
    loaded.problems += gaps
    return table
