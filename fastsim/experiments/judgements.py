"""Judgements of pairs of words: read from a matrix or a long table, and brought into line."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastsim.datasets.own import read_task
from fastsim.datasets.table import warn_left_out
from fastsim.datasets.task import Task
from fastsim.engine.rowset import Rows
from fastsim.kernels.exact import Doubles
from fastsim.words.texts import distinct_texts
from fastsim_store.errors import InputError, InputTypeError, warn_caller
from fastsim_store.support.display import quoted
from fastsim_store.support.inputs import note_inputs
from fastsim_store.text.cells import Row
from fastsim_store.text.headers import HEADER_WITHIN, Role, find_header
from fastsim_store.text.numbers import is_missing, is_number, parse_column
from fastsim_store.text.sheets import Cells, cell_text, read_cells, trimmed

_SAMPLE_ROWS = 30
_SAMPLE_CELLS = 20


class Judgements(NamedTuple):
    """Each pair once, as places among the labels, the lower first."""

    labels: list[str]
    first: Rows
    second: Rows
    values: Doubles
    zero_diagonal: bool = False


def _label_places(wanted: Sequence[str], labels: Sequence[str]) -> Rows:
    """Find each one's place among the labels, or -1. Case may differ if that leaves no doubt."""
    exact = {label: place for place, label in enumerate(labels)}
    unclaimed = exact.keys() - set(wanted)
    forms = Counter(label.casefold() for label in [*unclaimed, *(set(wanted) - exact.keys())])
    folded = {label.casefold(): exact[label] for label in unclaimed if forms[label.casefold()] == 2}
    places = [exact.get(label, folded.get(label.casefold(), -1)) for label in wanted]
    return np.array(places, np.int64)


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
    return Judgements(labels, *pairs, given.zero_diagonal), places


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


def _places_of(wanted: list[str], given: Judgements, fault: str) -> Rows:
    places = _label_places(wanted, given.labels)
    if lacking := [quoted(wanted[place]) for place in np.flatnonzero(places < 0)[:6]]:
        raise InputError(
            f"{fault}, which lack {', '.join(lacking[:5])}{', ...' * (len(lacking) > 5)}"
        )
    return places


def read_judgements(
    source: Any, name: str, words: list[str] | None, columns: Sequence[str] | None, **reading: Any
) -> Judgements:
    """Read a matrix or a long table. `words` label a matrix that has no labels of its own."""
    if isinstance(source, np.ndarray):
        if source.ndim != 2 or source.dtype.kind not in "fiub":
            raise InputTypeError(f"{name} must be a matrix of numbers, not of shape {source.shape}")
        return _of_matrix(source.astype(float), None, None, words, name)
    if isinstance(source, pd.DataFrame):
        if columns is None and (read := _frame_matrix(source, name)):
            return _of_matrix(*read, words, name)
    elif isinstance(source, str | os.PathLike):
        cells = read_cells(source, padded=True, **reading)
        rows = [Row(line, list(map(trimmed, row))) for line, row in cells.rows]
        rows = [Row(row.line, row.cells[: row.width]) for row in rows if row.width]
        if columns is None and not _is_long([row.cells for row in rows]):
            return _of_matrix(*_cells_matrix(cells._replace(rows=rows)), words, cells.origin)
    elif not isinstance(source, Task):
        raise InputTypeError(
            f"{name} must be a path, a DataFrame, an array or a store, not {type(source).__name__}"
        )
    if not isinstance(source, Task):
        source = read_task(source, kind="pairs", columns=columns, **reading)
    note_inputs(*source._inputs)
    if source.kind != "pairs":
        raise InputError(f"{name} must rate pairs of words, but {source.name} holds {source.kind}")
    labels, places = distinct_texts(source.items[["word1", "word2"]].to_numpy().ravel())
    return _averaged(labels, places[::2], places[1::2], source.items["rating"].to_numpy(float))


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


def _is_long(rows: list[list[str]]) -> bool:
    """Tell whether most rows have two words before their last number, where a matrix has one."""
    counts = []
    for cells in rows[-_SAMPLE_ROWS:]:
        if any(map(is_number, cells := cells[:_SAMPLE_CELLS])):
            words = [cell for cell in cells if not is_number(cell) and not is_missing(cell)]
            counts.append(sum(word.casefold() != "x" for word in words))  # x marks a diagonal
    return 2 * sum(count >= 2 for count in counts) > len(counts)


Matrix = tuple[Doubles, list[str] | None, list[str] | None]  # with its rows' and columns' labels


def _frame_matrix(frame: pd.DataFrame, name: str) -> Matrix | None:
    """Read a DataFrame as a matrix, or return None if it is a long table."""
    if frame.index.nlevels > 1:
        return None
    numeric = [pd.api.types.is_numeric_dtype(kind) for kind in frame.dtypes]
    if (
        numeric[1:]
        and all(numeric[1:])
        and not numeric[0]
        and isinstance(frame.index, pd.RangeIndex)
    ):
        frame = frame.iloc[:, 1:].set_axis(frame.iloc[:, 0])
        numeric = numeric[1:]
    down, across = (
        None if isinstance(axis, pd.RangeIndex) else [trimmed(cell_text(label)) for label in axis]
        for axis in (frame.index, frame.columns)
    )
    if all(numeric):
        return frame.to_numpy(float, na_value=np.nan), down, across
    texts = frame.astype(object).where(frame.notna(), None).map(cell_text).to_numpy().tolist()
    if down and not pd.api.types.is_integer_dtype(frame.index):
        texts = [[label, *cells] for label, cells in zip(down, texts, strict=True)]
    if _is_long(texts):
        return None
    rows = [Row(line, cells) for line, cells in enumerate([across or [], *texts], -1)]
    return _cells_matrix(Cells(name, "row", "", rows))


def _all_values(texts: Sequence[str]) -> bool:
    return all(is_number(text) or is_missing(text) for text in texts)


def _cells_matrix(cells: Cells) -> Matrix:
    """Read a matrix. Its header is the row that has most of the labels that start the rows."""
    rows = [row for row in cells.rows if row.cells and not row.cells[0].startswith("# ")]
    starts = {row.cells[0].casefold() for row in rows} - {""}
    tops = [row for row in rows[:HEADER_WITHIN] if row.filled > 1]
    if not tops:
        raise InputError(f"{cells.origin} holds neither a matrix nor a table of pairs")
    labelled = not all(_all_values(row.cells) for row in tops)
    best = max(tops, key=lambda row: sum(cell.casefold() in starts for cell in row.cells[1:]))
    if best.cells[0] and _all_values(best.cells[1:]):
        best = tops[0]

    def evidence(row: Row, below: list[Row]) -> Role:
        if not labelled:
            return Role.DATA
        return Role.HEADER if row is best else Role.TITLE

    _, header, rows = find_header(rows, evidence=evidence)
    across = down = None
    if header:
        across = header.cells
        named = {cell.casefold() for cell in across}
        rows = [row for row in rows if row.cells != across]
        notes = [row for row in rows if row.width == 1 and row.cells[0].casefold() not in named]
        if not _all_values([row.cells[0] for row in rows if row not in notes]) or not across[0]:
            warn_left_out(cells.origin, cells.unit, [row.line for row in notes], "taken for a note")
            rows = [row for row in rows if row not in notes]
            down = [r.cells[0] for r in rows]
            rows = [Row(r.line, r.cells[1:]) for r in rows]
            full = max((row.width for row in rows), default=0) == len(across)
            # R gives the column of labels no cell in the header.
            is_label = across[0].casefold() in map(str.casefold, down) and len(across) == len(down)
            across = across if across[0] and (full or is_label) else across[1:]
    width = max([len(across or ()), *(row.width for row in rows)])
    if across and width > len(across):
        line = next(row.line for row in rows if row.width == width)
        raise InputError(
            f"{cells.origin}, {cells.unit} {line} has more values than there are labels"
        )
    texts = [cell for row in rows for cell in [*row.cells, *[""] * width][:width]]
    texts = ["" if text in ("x", "X") else text for text in texts]

    def where(place: int) -> str:
        return f"{cells.origin}, {cells.unit} {rows[place // width].line}"

    values = parse_column(texts, where, cells.delimiter == ";")
    return np.array(values).reshape(len(rows), width), down, across


def _of_matrix(
    values: Doubles, down: list[str] | None, across: list[str] | None, words: Any, name: str
) -> Judgements:
    size, width = values.shape
    if size != width:
        odd = _odd_labels(down, across) if down and across else ""
        raise InputError(f"{name} is not square: it has {size} rows and {width} columns{odd}")
    labels = down or across or words
    if labels is None or len(labels) != size:
        raise InputError(
            f"{name} has no labels: give its {size} words in order, as words= (--words)"
        )
    for some in (labels, across or labels):
        if len(set(some)) < size or "" in some:
            twice = next(label for label in some if not label or some.count(label) > 1)
            raise InputError(
                f"{name} has {f'the label {quoted(twice)} twice' if twice else 'an empty label'}"
            )
    if (places := _label_places(labels, across or labels)).min(initial=0) < 0:
        raise InputError(f"the labels of {name} differ{_odd_labels(labels, across or labels)}")
    values = values[:, places]
    first, second = np.triu_indices(size, 1)
    upper = values[first, second]
    lower = values[second, first]
    if np.isinf(upper).any() or np.isinf(lower).any():
        raise InputError(f"{name} holds infinity: leave that pair empty")
    for empty, other in [(upper, lower), (lower, upper)]:
        if (empty == 0).all() and np.nan_to_num(other).any():
            warn_caller(f"{name}: one triangle is all zeros, and is taken to be empty")
            empty[:] = np.nan
    if unequal := np.count_nonzero(abs(upper - lower) > 1e-6 * (abs(upper) + abs(lower))):
        warn_caller(f"{name} is not symmetric: {unequal:,} pairs get the mean of their two values")
    means = np.where(np.isnan(upper), lower, np.where(np.isnan(lower), upper, (upper + lower) / 2))
    given = ~np.isnan(means)
    return Judgements(
        labels, first[given], second[given], means[given], not values.diagonal().any()
    )


def _odd_labels(down: list[str], across: list[str]) -> str:
    sides = [("rows", set(down) - set(across)), ("columns", set(across) - set(down))]
    return "".join(
        f". Only the {side} have {', '.join(map(quoted, sorted(odd)[:5]))}"
        + ", ..." * (len(odd) > 5)
        for side, odd in sides
        if odd
    )
