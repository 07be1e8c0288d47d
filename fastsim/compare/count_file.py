"""A user's table of words and their counts."""

import math
import re

from fastsim.datasets.table import UserTable, read_table
from fastsim_store.errors import InputError, warn_caller
from fastsim_store.text.cells import warn_left_out
from fastsim_store.text.headers import TOTALS, WORD_NAMES, header_key
from fastsim_store.text.numbers import is_number

WORD_COLUMNS = [*WORD_NAMES, "type"]  # as in "types and tokens"
COUNT_COLUMNS = ["count", "frequency", "freq", "counts", "freqcount", "n", "occurrences"]
_GROUPED = re.compile(r"[1-9]\d{0,2}(\.\d{3})*|0")


def read_count_file(path: str, encoding: str | None) -> dict[str, float]:
    table = read_table(path, names=WORD_COLUMNS + COUNT_COLUMNS, encoding=encoding)
    found: dict[str, float] = {}
    for row, (word, count) in enumerate(counts_in(table)):
        if word in found:
            raise InputError(f"{table.where(row)}: {word!r} is listed a second time")
        found[word] = count
    return found


def counts_in(table: UserTable) -> list[tuple[str, float]]:
    """Return each row's word and count, without a closing total."""
    words = _word_column(table)
    counts = table.find(*COUNT_COLUMNS)
    numeric = [column for column in table.numeric_columns() if column != words]
    # Some words are numbers, but not all of them. A mistyped count is named further on.
    numeric = [c for c in numeric if all(map(is_number, table.cells(c)))] or numeric
    others = [c for c in range(table.width) if c not in (*numeric, counts) and any(table.cells(c))]
    if counts is None and len(numeric) == 1 and numeric[0] != table.find("rank"):
        counts = numeric[0]
    if words is None and len(others) == 1:
        words = others[0]
    if words is None or counts is None:
        raise InputError(
            f"{table.origin}: name the two columns to use 'word' and 'count', in a header"
        )
    _warn_if_grouped(table, counts)
    listed = table.texts(words)
    values = table.numbers(counts)
    closing = len(listed) > 1 and header_key(listed[-1]) in TOTALS
    if closing and math.isclose(values[-1], values[:-1].sum(), rel_tol=1e-5):
        warn_left_out(table.origin, table.unit, [table.rows[-1].line], "the total of the others")
        listed.pop()
    return list(zip(listed, values.tolist(), strict=False))


def _word_column(table: UserTable) -> int | None:
    """Find the words by name. `tokens` may be the counts, and one `lemma` has several types."""
    keys = [header_key(name) for name in table.header or ()]
    numeric = {keys[column] for column in table.numeric_columns()} if keys else set()
    names = [name for name in WORD_COLUMNS if name not in numeric or name == "word"]
    if "type" in keys:
        names = [name for name in names if name not in ("lemma", "spelling")]
    return table.find(*names)


def _warn_if_grouped(table: UserTable, column: int) -> None:
    """Warn that among whole numbers below 1,000, a count of 1.200 is probably 1,200."""
    cells = table.cells(column)
    points = [cell.count(".") for cell in cells]
    if set(points) == {0, 1} and all(map(_GROUPED.fullmatch, cells)):
        row = points.index(1)
        warn_caller(
            f"{table.where(row)}: {cells[row]!r} was read as a decimal. If its point marks "
            "thousands, save the counts without it"
        )
