"""Judgements of pairs that are laid out as a matrix, or as one triangle of it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastsim.datasets.kinds import says_distance
from fastsim_store.errors import InputError, warn_caller
from fastsim_store.support.display import quoted
from fastsim_store.text.cells import Row, warn_left_out
from fastsim_store.text.headers import HEADER_WITHIN, Role, find_header
from fastsim_store.text.missing import Codes
from fastsim_store.text.numbers import is_missing, is_number, parse_column
from fastsim_store.text.sheets import Cells, cell_text, trimmed

Rows = NDArray[np.int64]
Doubles = NDArray[np.float64]

_SAMPLE_ROWS = 30
_SAMPLE_CELLS = 20


class Judgements(NamedTuple):
    """Each pair once, as places among the labels, the lower first."""

    labels: list[str]
    first: Rows
    second: Rows
    values: Doubles
    zero_diagonal: bool = False
    distances: bool = False  # the table says that they are
    missing: int = 0  # ratings that were not given


def label_places(wanted: Sequence[str], labels: Sequence[str]) -> Rows:
    """Find each one's place among the labels, or -1. Case may differ if that leaves no doubt."""
    exact = {label: place for place, label in enumerate(labels)}
    unclaimed = exact.keys() - set(wanted)
    forms = Counter(label.casefold() for label in [*unclaimed, *(set(wanted) - exact.keys())])
    folded = {label.casefold(): exact[label] for label in unclaimed if forms[label.casefold()] == 2}
    places = [exact.get(label, folded.get(label.casefold(), -1)) for label in wanted]
    return np.array(places, np.int64)


def is_long(rows: list[list[str]]) -> bool:
    """Tell whether most rows have two words before their last number, where a matrix has one."""
    counts = []
    for cells in rows[-_SAMPLE_ROWS:]:
        if any(map(is_number, cells := cells[:_SAMPLE_CELLS])):
            words = [cell for cell in cells if not is_number(cell) and not is_missing(cell)]
            counts.append(sum(word.casefold() != "x" for word in words))  # x marks a diagonal
    return 2 * sum(count >= 2 for count in counts) > len(counts)


class Matrix(NamedTuple):
    values: Doubles
    down: list[str] | None = None  # the rows' labels
    across: list[str] | None = None
    distances: bool = False  # its corner or its title says so


def matrix_cells(header: list[str] | None, cells: Cells) -> Cells:
    """Put a DataFrame's header above its rows, and drop the empty cells that end each."""
    rows = [Row(-1, header or []), *cells.rows]
    return cells._replace(rows=[Row(r.line, r.cells[: r.width]) for r in rows if r.width])


def is_matrix(cells: Cells) -> bool:
    """Tell whether a table that might be any kind of task is a matrix with words for labels."""
    rows = [row.cells for row in cells.rows]
    if is_long(rows) or not any(is_number(cell) for row in rows[-3:] for cell in row):
        return False
    starts = {row[0].casefold() for row in rows if not _all_values(row[:1])}
    for place, row in enumerate(rows[:HEADER_WITHIN], 1):
        if 2 * len(starts.intersection(map(str.casefold, row[1:]))) >= max(3, len(row)):
            return True
        if len(row) == len(rows) - place > 2 and all(map(str.isalpha, row)):
            return all(map(_all_values, rows[place:]))  # labels along the top only
    return _labelled_down(cells.rows) and max(map(len, rows)) >= len(rows) - 1 > 1


def rated_pairs(cells: Cells, codes: Codes, distances: bool | None) -> dict[str, Any]:
    """Make a task's fields from a matrix."""
    found = of_matrix(cells_matrix(cells), None, cells.origin, codes)
    if not len(found.values):
        raise InputError(f"{cells.origin} has no ratings")
    if found.zero_diagonal and distances is None and not found.distances:
        raise InputError(
            f"{cells.origin} has zeros on its diagonal, as distances do. Read it with "
            "distances=True (--distances), or distances=False (--similarities)"
        )
    labels = np.array(found.labels, object)
    items = {"word1": labels[found.first], "word2": labels[found.second], "rating": found.values}
    said = {"distances": found.distances, "missing_ratings": found.missing}
    return {"items": pd.DataFrame(items), **said}


def frame_matrix(frame: pd.DataFrame, name: str, codes: Codes) -> Matrix | None:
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
        said = says_distance(str(frame.index.name))
        return Matrix(frame.to_numpy(float, na_value=np.nan), down, across, said)
    given = frame.notna() & ~frame.isin(list(codes.texts))
    texts = frame.astype(object).where(given, None).map(cell_text).to_numpy().tolist()
    if down and not pd.api.types.is_integer_dtype(frame.index):
        texts = [[label, *cells] for label, cells in zip(down, texts, strict=True)]
    if is_long(texts):
        return None
    rows = [Row(line, cells) for line, cells in enumerate([across or [], *texts], -1)]
    return cells_matrix(Cells(name, "row", "", rows))


def _all_values(texts: Sequence[str]) -> bool:
    return all(is_number(text) or is_missing(text) for text in texts)


def _labelled_down(rows: list[Row]) -> bool:
    """Tell whether each row is a word and its values, with no row of labels above."""
    valued = [row.cells for row in rows if row.width > 1]
    return bool(valued) and all(
        cells[0] and not is_number(cells[0]) and _all_values(cells[1:]) for cells in valued
    )


def _is_like(cell: str, labels: list[str], strictly: bool) -> bool:
    """Tell whether a lone cell looks like one more label, and not like a title or a count."""
    titled = cell[0].isupper() and not any(label[0].isupper() for label in labels)
    return not (is_number(cell) or titled or (strictly and " " in cell))


def _under_own_labels(rows: list[Row], origin: str) -> list[Row]:
    """Give rows that are `_labelled_down` their labels as a header too.

    Without a diagonal, a triangle's first or last word stands alone, as a title or a note would.
    """
    valued = [place for place, row in enumerate(rows) if row.width > 1]
    start = valued[0]
    stop = valued[-1] + 1
    values = [row.cells[1 : row.width] for row in rows[start:stop]]
    lower = all(len(some) <= place for place, some in enumerate(values, 1))
    if lower or len(values[-1]) == 1:
        edge = {tuple(some[at:] if lower else some[:1]) for at, some in enumerate(values)}
        diagonal = len(edge) == 1 and len(values) > 2
        beside = rows[:start][-1:] if lower else rows[stop:][:1]
        labels = [row.cells[0] for row in rows[start:stop]]
        if diagonal == any(_is_like(row.cells[0], labels, diagonal) for row in beside):
            raise InputError(
                f"{origin}: cannot tell whether this triangle has its diagonal. Put all its words "
                "in a header"
            )
        start -= lower and not diagonal
        stop += not lower and not diagonal
    elif len(values[0]) > len(values):
        stop += 1
    header = Row(rows[start].line, ["", *(row.cells[0] for row in rows[start:stop])])
    return [*rows[:start], header, *rows[start:]]


def cells_matrix(cells: Cells) -> Matrix:
    """Read a matrix. Its header is the row that has most of the labels that start the rows."""
    rows = [row for row in cells.rows if row.cells and not row.cells[0].startswith("# ")]
    if _labelled_down(rows):
        rows = _under_own_labels(rows, cells.origin)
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

    titles, header, rows = find_header(rows, evidence=evidence)
    across = down = None
    said = [row.cells[0] for row in titles]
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
            if not across[0] or not (full or is_label):
                corner, *across = across
                said.append(corner)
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
    distances = any(map(says_distance, said))
    return Matrix(np.array(values).reshape(len(rows), width), down, across, distances)


def _squared(matrix: Matrix, words: list[str] | None) -> Matrix:
    """Complete a triangle that lacks its diagonal, or whose rows all start in the first column."""
    values, down, across, _ = matrix
    rows, width = values.shape
    given = ~np.isnan(values)
    if rows > 2 and rows + 1 >= width:
        for skipped in (0, 1):
            lengths = width - skipped - np.arange(rows)
            if np.array_equal(given, np.arange(width) < lengths[:, None]):
                shifted = [np.roll(line, row + skipped) for row, line in enumerate(values)]
                values = np.array(shifted)
                given = ~np.isnan(values)
                break
    matrix = matrix._replace(values=values)
    if down and across:
        places = label_places(across, down)
        across = [down[at] if at >= 0 else own for at, own in zip(places, across, strict=True)]
        options = [[*across, down[-1]], across, [down[0], *across], [*down, across[-1]], down]
    else:
        options = [across or down or words or []]
    for labels in options:
        size = len(labels)
        for top, left in [(size - rows, 0), (0, size - width)]:  # a lower and an upper triangle
            if size - rows not in (0, 1) or size - width not in (0, 1) or rows == width == size:
                continue
            if down not in (None, labels[top:][:rows]) or across not in (
                None,
                labels[left:][:width],
            ):
                continue
            whole = np.full((size, size), np.nan)
            whole[top : top + rows, left : left + width] = values
            filled = ~np.isnan(whole)
            if not np.triu(filled).any() or not np.tril(filled).any():
                return matrix._replace(values=whole, down=labels, across=labels)
    return matrix


def of_matrix(
    matrix: Matrix, words: list[str] | None, name: str, codes: Codes, scale: bool = True
) -> Judgements:
    """List a matrix's pairs. `words` label one that has no labels; `scale` is as for `codes`."""
    values, down, across, distances = _squared(matrix, words)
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
    if (places := label_places(labels, across or labels)).min(initial=0) < 0:
        raise InputError(f"the labels of {name} differ{_odd_labels(labels, across or labels)}")
    values = values[:, places]
    first, second = np.triu_indices(size, 1)
    upper, lower = codes.blanked(
        np.array([values[first, second], values[second, first]]), name, scale
    )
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
    pairs = first[given], second[given], means[given]
    return Judgements(labels, *pairs, not values.diagonal().any(), distances, int((~given).sum()))


def _odd_labels(down: list[str], across: list[str]) -> str:
    sides = [("rows", set(down) - set(across)), ("columns", set(across) - set(down))]
    return "".join(
        f". Only the {side} have {', '.join(map(quoted, sorted(odd)[:5]))}"
        + ", ..." * (len(odd) > 5)
        for side, odd in sides
        if odd
    )
