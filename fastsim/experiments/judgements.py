"""Judgements of pairs of words: read from a matrix or a long table, and brought into line."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastsim.datasets.matrices import (
    Judgements,
    Matrix,
    cells_matrix,
    frame_matrix,
    is_long,
    label_places,
    matrix_cells,
    of_matrix,
)
from fastsim.datasets.own import read_task
from fastsim.datasets.table import source_cells
from fastsim.datasets.task import Task
from fastsim.engine.rowset import Rows
from fastsim.kernels.exact import Doubles
from fastsim.words.texts import distinct_texts
from fastsim_store.errors import InputError, InputTypeError, warn_caller
from fastsim_store.support.display import quoted
from fastsim_store.support.inputs import note_inputs
from fastsim_store.text.missing import Codes, Missing

_SOME_PAIRS = 2**14
_SOME_WORDS = 100


def among(given: Judgements, usable: NDArray[np.bool_]) -> tuple[Judgements, Rows]:
    """Keep the pairs of usable words and the labels in them. Also return those labels' places."""
    kept = usable[given.first] & usable[given.second]
    first = given.first[kept]
    second = given.second[kept]
    paired = np.zeros(len(usable), bool)
    paired[first] = paired[second] = True
    places = np.flatnonzero(paired)
    renumbered = paired.cumsum() - 1
    labels = [given.labels[place] for place in places]
    pairs = renumbered[first], renumbered[second], given.values[kept]
    return Judgements(labels, *pairs, *given[4:]), places


def only(given: Judgements, words: list[str]) -> Judgements:
    usable = np.zeros(len(given.labels), bool)
    usable[_places_of(words, given, "words differ from the labels of the judgements")] = True
    return among(given, usable)[0]


def aligned(control: Judgements, used: Judgements) -> Doubles:
    """Return the control's value for each pair that is used."""
    places = _places_of(used.labels, control, "the judgements' labels differ from those of control")
    first = places[used.first]
    second = places[used.second]
    size = len(control.labels)
    wanted = np.minimum(first, second) * size + np.maximum(first, second)
    held = np.append(control.first * size + control.second, size**2)  # ascending
    found = np.searchsorted(held, wanted)
    if (lacking := held[found] != wanted).any():
        pair = (quoted(used.labels[side[lacking.argmax()]]) for side in (used.first, used.second))
        raise InputError(f"control has no value for the judged pair {' and '.join(pair)}")
    return np.asarray(control.values[found])


def square(given: Judgements) -> Doubles:
    matrix = np.full((len(given.labels),) * 2, np.nan)
    matrix[given.first, given.second] = matrix[given.second, given.first] = given.values
    return matrix


def are_distances(given: Judgements, scores: Doubles, is_file: bool) -> bool:
    """Settle what a matrix with a diagonal of zeros holds, from its form and the store's scores.

    Form alone cannot: programs leave zeros on the diagonal of similarities too, and similarities
    that are much alike are also the distances of some points.
    """
    size = len(given.labels)
    step = 1 + len(scores) // _SOME_PAIRS
    rho = pd.Series(given.values[::step]).corr(pd.Series(scores[::step]), method="spearman")
    if not rho < 0:
        return False
    beyond_chance = rho < -min(0.8, 2 / np.sqrt(size))
    doubt = "the judgements look like distances"
    if beyond_chance and not is_file and _lie_between_points(given):
        warn_caller(f"{doubt}, and were read as such. To say so, give distances=True")
        return True
    doubt += ". If so, give distances=True (--distances)"
    if beyond_chance or is_file:
        raise InputError(f"{doubt}. If not, empty the zeros on their diagonal, or make them NaN")
    warn_caller(doubt)
    return False


def _lie_between_points(given: Judgements) -> bool:
    """Whether classical scaling can place the words, as under Euclidean or cosine distance."""
    matrix = square(among(given, np.arange(len(given.labels)) < _SOME_WORDS)[0])
    np.fill_diagonal(matrix, 0)
    if len(matrix) < 4 or np.isnan(matrix).any():
        return False
    matrix -= matrix.mean(axis=0)
    spreads = np.linalg.eigvalsh(matrix.mean(axis=1, keepdims=True) - matrix)
    return bool(spreads[0] > -0.01 * spreads[-1])


def _places_of(wanted: list[str], given: Judgements, fault: str) -> Rows:
    places = label_places(wanted, given.labels)
    if lacking := [quoted(wanted[place]) for place in np.flatnonzero(places < 0)[:6]]:
        raise InputError(
            f"{fault}, which lack {', '.join(lacking[:5])}{', ...' * (len(lacking) > 5)}"
        )
    return places


def read_judgements(
    source: Any,
    name: str,
    words: list[str] | None,
    columns: Sequence[str] | None,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    missing: Missing = None,
    averaged: bool = True,
) -> Judgements:
    """Read a matrix or a long table. `words` label a matrix that has no labels of its own.

    Unless `averaged`, a long table's pairs stay as `evaluate` scores them.
    """
    codes = Codes.of(missing)
    scale = name != "control"  # which may be any measure
    if isinstance(source, np.ndarray):
        if source.ndim != 2 or source.dtype.kind not in "fiub":
            raise InputTypeError(f"{name} must be a matrix of numbers, not of shape {source.shape}")
        return of_matrix(Matrix(source.astype(float)), words, name, codes, scale)
    if isinstance(source, pd.DataFrame):
        if columns is None and (read := frame_matrix(source, name, codes)):
            return of_matrix(read, words, name, codes, scale)
    elif isinstance(source, str | os.PathLike):
        cells = matrix_cells(*source_cells(source, 2, encoding, sheet, codes))
        if columns is None and not is_long([row.cells for row in cells.rows]):
            return of_matrix(cells_matrix(cells), words, cells.origin, codes, scale)
    elif not isinstance(source, Task):
        raise InputTypeError(
            f"{name} must be a path, a DataFrame, an array or a store, not {type(source).__name__}"
        )
    if not isinstance(source, Task):
        reading: dict[str, Any] = {"encoding": encoding, "sheet": sheet, "missing": codes.named}
        source = read_task(source, kind="pairs", columns=columns, **reading)
    note_inputs(*source._inputs)
    if source.kind != "pairs":
        raise InputError(f"{name} must rate pairs of words, but {source.name} holds {source.kind}")
    labels, places = distinct_texts(source.items[["word1", "word2"]].to_numpy().ravel())
    values = source.items["rating"].to_numpy(float)
    pairs = labels, places[::2], places[1::2], 0 - values if source.distances else values
    found = _averaged(*pairs) if averaged else Judgements(*pairs)
    return found._replace(distances=source.distances, missing=source.missing_rows)


def _averaged(labels: list[str], first: Rows, second: Rows, values: Doubles) -> Judgements:
    """Average each pair over repeats and both orders. A word with itself is never used."""
    used = (first != second) & ~np.isnan(values)
    low = np.minimum(first, second)[used]
    high = np.maximum(first, second)[used]
    pairs, spread, counts = np.unique(
        low * len(labels) + high, return_inverse=True, return_counts=True
    )
    means = np.bincount(spread, values[used], len(pairs)) / counts
    if len(means) and counts.max() > 2:  # so that equal means tie, whatever the order of their sums
        means = np.array([float(f"{mean:.13g}") for mean in means])
    return Judgements(labels, *np.divmod(pairs, len(labels)), means)
