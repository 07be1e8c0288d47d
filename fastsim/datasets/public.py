"""Readers of the public data: the tasks, and what serves the ridge map and the diagnostics.

Their bytes are pinned, so nothing is guessed.
"""

import csv
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fastsim.datasets.download import DataDir, data_folder, locate
from fastsim.datasets.own import read_task
from fastsim.datasets.registry import DATASETS, Dataset, hint
from fastsim.datasets.task import COLUMNS, Task, paired_examples, parts_by
from fastsim_store.errors import InputError, MissingFileError
from fastsim_store.support.arguments import checked
from fastsim_store.support.inputs import note_inputs

_WITH_HEADER = ("ws353", "ws353-de", "ws353-ru", "simlex999-de", "simlex999-it", "simlex999-ru")
_SIMLEX_PARTS = {"A": "adjectives", "N": "nouns", "V": "verbs"}


@checked
def load(source: "str | os.PathLike[str] | pd.DataFrame | Task", data_dir: DataDir = None) -> Task:
    """Load a public task, downloading it if need be, or the user's own.

    Parameters
    ----------
    source : str, path, DataFrame or Task
        A key of `DATASETS`, a part such as "simlex999/verbs", or what `read_task` takes.
    data_dir : path, optional
        A folder that holds the data sets. Default: FASTSIM_DATA, or else the download cache.

    Returns
    -------
    Task

    Examples
    --------
    >>> len(fastsim.datasets.load("simlex999/verbs").items)
    222
    """
    if isinstance(source, Task):
        note_inputs(*source._inputs)
        return source
    if not isinstance(source, str):
        return read_task(source)
    if source == "toefl":
        return _toefl(data_dir)
    if not is_public(source):
        if not os.path.exists(source):
            advice = hint(source, list(DATASETS))
            raise MissingFileError(f"{source!r} is neither a task nor a file. {advice}")
        return read_task(source)
    name, _, part = source.partition("/")
    dataset = DATASETS[name]
    if dataset.kind not in COLUMNS:
        raise InputError(f"{name} is no task: it serves a diagnostic, a measure or the ridge map")
    items, more = _READERS.get(name, _plain_pairs)(dataset, data_dir)
    frame = pd.DataFrame(items, columns=COLUMNS[dataset.kind])
    task = Task(name, dataset.kind, dataset.measures, frame, dataset=name, **more)
    if part and part not in task.parts:
        raise InputError(f"{name} has no part {part!r}; it has {', '.join(task.parts) or 'none'}")
    return task.part(part) if part else task


def is_public(name: str) -> bool:
    return name in DATASETS or (name.partition("/")[0] in DATASETS and not os.path.isfile(name))


def toefl_file(data_dir: DataDir = None) -> Path | None:
    """Find the user's own copy of the TOEFL questions, if the data folder holds one."""
    folder = data_folder(data_dir) / "toefl"
    files = (folder / f"toefl.{suffix}" for suffix in ("qst", "csv", "tsv", "txt", "xlsx"))
    return next((file for file in files if file.is_file()), None)


def _toefl(data_dir: DataDir) -> Task:
    if (file := toefl_file(data_dir)) is None:
        raise MissingFileError(
            "TOEFL cannot be downloaded: its authors give it on request. Put toefl.qst and "
            f"toefl.ans in {data_folder(data_dir) / 'toefl'}, or give the path of your copy"
        )
    return read_task(file, kind="choices")


def _pinned_rows(
    dataset: Dataset, data_dir: DataDir, file: str = "", delimiter: str | None = "\t"
) -> list[list[str]]:
    path = locate(f"{dataset.name}/{file or next(iter(dataset.files))}", data_dir)
    with path.open(encoding="utf-8") as lines:
        return [[cell.strip() for cell in line.split(delimiter)] for line in lines if line.strip()]


# Each reader returns the items, and the task's other fields.
_Read = tuple[list[Any], dict[str, Any]]


def _pairs(rows: list[list[str]], first: int = 0, second: int = 1, rating: int = 2) -> list[Any]:
    return [(row[first], row[second], float(row[rating])) for row in rows]


def _plain_pairs(dataset: Dataset, data_dir: DataDir) -> _Read:
    return _pairs(_pinned_rows(dataset, data_dir)[dataset.name in _WITH_HEADER :]), {}


def _ws353(dataset: Dataset, data_dir: DataDir) -> _Read:
    # It lists the first set of pairs and then the second, which had other raters.
    sets = [_pinned_rows(dataset, data_dir, f"set{n}.tab")[1:] for n in (1, 2)]
    given = [
        (item, 100 * (item >= len(sets[0])) + rater, float(cell))
        for item, row in enumerate(sets[0] + sets[1])
        for rater, cell in enumerate(filter(None, row[3:]))
    ]
    by_rater = pd.DataFrame(given, columns=["item", "rater", "rating"])
    return _plain_pairs(dataset, data_dir)[0], {"by_rater": by_rater}


def _published_dev(rows: list[list[str]], dev_rows: list[list[str]]) -> dict[str, Any]:
    dev = {tuple(row[:2]) for row in dev_rows}
    return {"published_dev": np.array([tuple(row[:2]) in dev for row in rows])}


def _men(dataset: Dataset, data_dir: DataDir) -> _Read:
    # The split is published for the lemmas, which are listed in the order of the plain words.
    natural, lemmas, dev = (
        _pinned_rows(dataset, data_dir, f"MEN_dataset_{form}", None)
        for form in ("natural_form_full", "lemma_form_full", "lemma_form.dev")
    )
    return _pairs(natural), _published_dev(lemmas, dev)


def _simverb(dataset: Dataset, data_dir: DataDir) -> _Read:
    rows = _pinned_rows(dataset, data_dir, "SimVerb-3500.txt")
    dev = _pinned_rows(dataset, data_dir, "SimVerb-500-dev.txt")
    return _pairs(rows, rating=3), _published_dev(rows, dev)


def _simlex(dataset: Dataset, data_dir: DataDir) -> _Read:
    rows = _pinned_rows(dataset, data_dir)[1:]
    return _pairs(rows, rating=3), {"parts": parts_by([_SIMLEX_PARTS[row[2]] for row in rows])}


def _scws(dataset: Dataset, data_dir: DataDir) -> _Read:
    return _pairs(_pinned_rows(dataset, data_dir), 1, 3, 7), {}


def _rd300(dataset: Dataset, data_dir: DataDir) -> _Read:
    rows = _pinned_rows(dataset, data_dir, delimiter=":")
    return [(row[0], tuple(row[1:-1]), int(row[-1]) - 1) for row in rows], {}


def _usf(dataset: Dataset, data_dir: DataDir) -> _Read:
    items = []
    for file in dataset.files:
        # Only the mark for a missing value is outside ASCII, and only in columns not used here.
        with locate(f"usf/{file}", data_dir).open(encoding="latin-1") as lines:
            rows = [line.split(",", 6) for line in lines if not line.startswith(("<", "CUE, TARG"))]
        items += [
            (row[0].strip().lower(), row[1].strip().lower(), float(row[5]))
            for row in rows
            if len(row) > 5
        ]
    return items, {}


def _sectioned(items: list[Any], group_of: Callable[[str], str]) -> dict[str, Any]:
    sections = parts_by([item[0] for item in items])
    groups: dict[str, Any] = {}
    for section, mask in sections.items():
        groups[group_of(section)] = groups.get(group_of(section), False) | mask
    return {"parts": groups | sections, "main_parts": tuple(groups)}


def _google(dataset: Dataset, data_dir: DataDir) -> _Read:
    items = []
    section = ""
    for row in _pinned_rows(dataset, data_dir, delimiter=None):
        if row[0] == ":":
            section = row[1]
        else:
            items.append((section, *row[:3], (row[3],)))
    return items, _sectioned(items, lambda s: "syntactic" if s.startswith("gram") else "semantic")


def _msr(dataset: Dataset, data_dir: DataDir) -> _Read:
    with locate("msr-analogy/msr.csv", data_dir).open(encoding="utf-8", newline="") as file:
        items = [(*row[1:5], (row[5],)) for row in list(csv.reader(file))[1:]]
    groups = {"J": "adjectives", "N": "nouns", "V": "verbs"}
    return items, _sectioned(items, lambda section: groups[section[0]])


def _bats(dataset: Dataset, data_dir: DataDir) -> _Read:
    items = []
    for file in dataset.files:
        section = Path(file).stem
        entries = [
            (word, tuple(answer for answer in answers.split("/") if answer))
            for word, answers in _pinned_rows(dataset, data_dir, file)
        ]
        items += paired_examples(section, entries)
    groups = {"I": "inflectional", "D": "derivational", "E": "encyclopedic", "L": "lexicographic"}
    return items, _sectioned(items, lambda s: groups[s[0]]) | {"averages_sections": True}


_READERS: dict[str, Callable[[Dataset, DataDir], _Read]] = {
    "ws353": _ws353,
    "men": _men,
    "simverb3500": _simverb,
    "simlex999": _simlex,
    "scws": _scws,
    "rd300": _rd300,
    "usf": _usf,
    "google-analogy": _google,
    "msr-analogy": _msr,
    "bats": _bats,
}


def concreteness(data_dir: DataDir = None) -> pd.DataFrame:
    """Load the single words of Brysbaert et al.'s concreteness norms.

    Parameters
    ----------
    data_dir : path, optional
        A folder that holds the data sets. Default: FASTSIM_DATA, or else the download cache.

    Returns
    -------
    DataFrame
        `word`, sorted, with its `concreteness` rating and its SUBTLEX `frequency`.

    Examples
    --------
    >>> fastsim.datasets.concreteness().shape
    (37058, 3)
    """
    rows = _pinned_rows(DATASETS["concreteness"], data_dir)[1:]
    records = sorted((row[0], float(row[2]), int(row[7])) for row in rows if row[1] == "0")
    return pd.DataFrame(records, columns=["word", "concreteness", "frequency"])


def concrete_words(data_dir: DataDir = None) -> list[str]:
    """Load the vocabulary on which stores are compared: Brysbaert et al.'s single words.

    Parameters
    ----------
    data_dir : path, optional
        A folder that holds the data sets. Default: FASTSIM_DATA, or else the download cache.

    Returns
    -------
    list of str
        Sorted.

    Examples
    --------
    >>> len(fastsim.datasets.concrete_words())
    37058
    """
    return list(concreteness(data_dir)["word"])


def scws_contexts(data_dir: DataDir = None) -> pd.DataFrame:
    """Load the items of `load("scws")`, with the text around each word.

    Parameters
    ----------
    data_dir : path, optional
        A folder that holds the data sets. Default: FASTSIM_DATA, or else the download cache.

    Returns
    -------
    DataFrame
        `rating`, and for each word its `word`, `pos`, and `left` and `right` context, in columns
        that end in 1 or 2. A context is text with spaces between its tokens.

    Examples
    --------
    >>> fastsim.datasets.scws_contexts().shape
    (2003, 9)
    """

    def sides(context: str) -> tuple[str, str]:
        left, _, rest = context.partition("<b>")
        return left.strip(), rest.partition("</b>")[2].strip()

    records = [
        (row[1], row[3], float(row[7]), row[2], row[4], *sides(row[5]), *sides(row[6]))
        for row in _pinned_rows(DATASETS["scws"], data_dir)
    ]
    columns = ["word1", "word2", "rating", "pos1", "pos2", "left1", "right1", "left2", "right2"]
    return pd.DataFrame(records, columns=columns)


def supersenses(data_dir: DataDir = None) -> pd.DataFrame:
    """Load QVEC's matrix of WordNet supersenses.

    Parameters
    ----------
    data_dir : path, optional
        A folder that holds the data sets. Default: FASTSIM_DATA, or else the download cache.

    Returns
    -------
    DataFrame
        Words down, and across the share of their uses in each supersense.

    Examples
    --------
    >>> fastsim.datasets.supersenses().shape
    (4199, 41)
    """
    words, shares = zip(*_pinned_rows(DATASETS["qvec"], data_dir), strict=True)
    frame = pd.DataFrame(map(json.loads, shares), index=pd.Index(words, name="word"))
    return frame.fillna(0.0).sort_index(axis="columns")


def trec(data_dir: DataDir = None) -> pd.DataFrame:
    """Load TREC's questions and their classes.

    Parameters
    ----------
    data_dir : path, optional
        A folder that holds the data sets. Default: FASTSIM_DATA, or else the download cache.

    Returns
    -------
    DataFrame
        `text`, coarse `label`, `fine_label` and `split` ("train" or "test").

    Examples
    --------
    >>> fastsim.datasets.trec()["split"].value_counts().to_dict()
    {'train': 5452, 'test': 500}
    """
    records = []
    for split in ("train", "test"):
        for line in locate(f"trec/TREC.{split}", data_dir).read_text("latin-1").splitlines():
            label, _, text = line.partition(" ")
            records.append((text, label.partition(":")[0], label, split))
    return pd.DataFrame(records, columns=["text", "label", "fine_label", "split"])
