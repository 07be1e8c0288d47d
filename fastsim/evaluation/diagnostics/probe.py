"""A downstream task: classifying texts by the average of their word vectors."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fastsim.datasets import DataDir, Task
from fastsim.datasets.public import trec
from fastsim.datasets.table import TableSource, named_column, table_of
from fastsim.engine.threads import serial_blas
from fastsim.evaluation.comparison.significance import comparisons
from fastsim.evaluation.diagnostics.options import (
    Context,
    Finding,
    TooFewError,
)
from fastsim.evaluation.protocol import Protocol, rows_of, rows_only
from fastsim.evaluation.tasks.outcome import ACCURACY, Outcome
from fastsim.stats import accuracy_interval
from fastsim.stats.base import Values
from fastsim.words.sentences import sentence_words
from fastsim_store.errors import InputError, MissingExtraError, import_extra
from fastsim_store.store import Store, StoreLike, using
from fastsim_store.support.arguments import checked

_FOLDS = 5
_PENALTY = 0.1  # scikit-learn's C, on standardised features
_TEXT_NAMES = ["text", "sentence", "question", "document", "review", "tweet", "utterance"]
_LABEL_NAMES = ["label", "class", "category", "sentiment", "topic", "intent"]


@dataclass(frozen=True, eq=False)
class Probe:
    """The `accuracy` with its 95% limits, the `majority` label's share, the share of tokens known
    (`coverage`), and the tested texts with their `predictions`."""

    accuracy: float
    low: float
    high: float
    majority: float
    coverage: float
    predictions: pd.DataFrame = field(repr=False)


@checked
def probe(
    store: StoreLike,
    texts: TableSource | None = None,
    *,
    protocol: str | Protocol = "default",
    data_dir: DataDir = None,
    encoding: str | None = None,
) -> Probe:
    """Classify texts by logistic regression on their mean word vector. Needs scikit-learn.

    Parameters
    ----------
    store : Store or path
        The vectors.
    texts : path or DataFrame, optional
        The columns `text` and `label`; by default TREC's questions. A column `split` says
        "train" or "test". Without it, five seeded folds test every text once.
    protocol : str or Protocol, default "default"
        How words are looked up.
    data_dir : path, optional
        The folder of the public data sets.
    encoding : str, optional
        Of that file.

    Returns
    -------
    Probe
        The `accuracy` from `low` to `high`, the `majority` label's share, the `coverage` of
        tokens, and the `predictions`.

    Examples
    --------
    >>> import pandas as pd
    >>> words = "red green blue yellow purple two three four five six".split()
    >>> texts = pd.DataFrame({"text": words, "label": ["colour"] * 5 + ["number"] * 5})
    >>> fastsim.safeguards.probe("minilm.h5", texts).accuracy
    1.0
    """
    _sklearn("linear_model")
    with using(store) as opened:
        return _probe(opened, read_texts(texts, data_dir, encoding), rows_only(protocol))


def read_texts(source: TableSource | None, data_dir: DataDir, encoding: str | None) -> pd.DataFrame:
    """Read labelled texts.

    The columns are `text`, `label`, and the `fold` in which the text is tested, or -1 if it only
    trains.
    """
    if source is None:
        texts = trec(data_dir)[["text", "label", "split"]]
        origin = "TREC"
    else:
        table = table_of(source, "texts", [*_TEXT_NAMES, *_LABEL_NAMES, "split"], encoding)
        columns = {
            "text": named_column(table, _TEXT_NAMES),
            "label": named_column(table, _LABEL_NAMES),
        }
        texts = pd.DataFrame({name: table.texts(column) for name, column in columns.items()})
        origin = table.origin
        if (column := table.find("split")) is not None:
            texts["split"] = [cell.lower() for cell in table.texts(column)]
            if len(odd := np.flatnonzero(~texts["split"].isin(["train", "test"]))):
                where = table.where(odd[0])
                cell = table.cells(column)[odd[0]]
                raise InputError(f"{where}: split is train or test, not {cell!r}")
        for _, spellings in texts["label"].groupby(texts["label"].map(str.casefold)):
            if len(forms := spellings.drop_duplicates()) > 1:
                where = table.where(forms.index[1])
                one, other = forms.iloc[:2]
                raise InputError(f"{where}: the label {other!r} is also written {one!r}; use one")
    texts = texts.assign(fold=_folds(texts))[["text", "label", "fold"]]
    folds = set(texts["fold"]) - {-1}
    if not folds or any(texts["label"][texts["fold"] != fold].nunique() < 2 for fold in folds):
        raise InputError(f"{origin} needs texts to test on, and two labels among those to train on")
    return texts


def diagnose(context: Context) -> Finding:
    options = context.options
    try:
        _sklearn("linear_model")
    except MissingExtraError as error:
        # It is a failure only if the probe was singled out, rather than one of all the sections.
        if options.texts is not None or not options.everything:
            raise
        return context.found({}, instead=str(error))
    texts = read_texts(options.texts, context.data_dir, options.encoding)
    name = "trec" if options.texts is None else "texts"
    if not isinstance(options.texts, pd.DataFrame | None):
        name = Path(options.texts).stem
    found = context.each_store(_probe, texts)
    context.downstream[f"{name} probe"] = {store: p.accuracy for store, p in found.items()}
    tested = texts[texts["fold"] >= 0]
    how = "held out" if len(tested) < len(texts) else "tested by cross-validation"
    figures = ["accuracy", "low", "high", "majority", "coverage"]
    rows = [{"store": s} | {key: getattr(p, key) for key in figures} for s, p in found.items()]
    task = Task(name, "texts", "downstream", tested)
    outcomes = [
        Outcome(store, task, "", "", ACCURACY, p.predictions["right"].to_numpy(float), 0.0)
        for store, p in found.items()
    ]
    facts: Any = {"name": name, "tested": len(tested), "how": how}
    compared = comparisons(outcomes, draws=0)
    return context.found({"Accuracy": pd.DataFrame(rows)}, comparisons=compared, **facts)


def _sklearn(module: str) -> Any:
    return import_extra(f"sklearn.{module}", "probe", "The linear probe")


def _folds(texts: pd.DataFrame) -> Any:
    if "split" in texts:
        return np.where(texts["split"] == "test", 0, -1)
    # Each label is dealt evenly, and copies of a text stay together so that none tests itself.
    distinct = texts.drop_duplicates("text").sample(frac=1, random_state=0)
    dealt = distinct.sort_values("label", kind="stable")["text"]
    return texts["text"].map({text: place % _FOLDS for place, text in enumerate(dealt)})


def _averages(store: Store, texts: pd.Series, protocol: Protocol) -> tuple[Values, Any, float]:
    """Each text's mean vector (zero if no token is known), its known tokens, and their share."""
    tokens = list(map(sentence_words, texts))
    rows = rows_of(store, [token for some in tokens for token in some], protocol)
    means = np.zeros((len(texts), store.dim))
    known = np.zeros(len(texts), np.int64)
    for text, some in enumerate(np.split(rows, np.cumsum(list(map(len, tokens)))[:-1])):
        if len(some := some[some >= 0]):
            means[text] = store.raw.vectors.take(some).mean(0, np.float64)
            known[text] = len(some)
    return means, known, float(known.sum() / len(rows))


def _probe(store: Store, texts: pd.DataFrame, protocol: Protocol) -> Probe:
    features, known, coverage = _averages(store, texts["text"], protocol)
    if not coverage:
        raise TooFewError("the store knows no word of the texts")
    labels = texts["label"].to_numpy(object)
    folds = texts["fold"].to_numpy()
    predicted = labels.copy()
    for fold in np.unique(folds[folds >= 0]):
        model = _sklearn("pipeline").make_pipeline(
            _sklearn("preprocessing").StandardScaler(),
            _sklearn("linear_model").LogisticRegression(C=_PENALTY, max_iter=2000),
        )
        with serial_blas():  # so that the result does not depend on the number of cores
            model.fit(features[folds != fold], labels[folds != fold])
        predicted[folds == fold] = model.predict(features[folds == fold])
    tested = texts.assign(known_tokens=known, predicted=predicted, right=predicted == labels)
    tested = tested[folds >= 0].drop(columns="fold")
    accuracy = float(tested["right"].mean())
    majority = float(tested["label"].value_counts(normalize=True).max())
    return Probe(accuracy, *accuracy_interval(accuracy, len(tested)), majority, coverage, tested)
