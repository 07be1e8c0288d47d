"""Choosing a table's delimiter, and splitting its lines into cells by the rules of CSV."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from fastsim_store.errors import InputError, warn_caller
from fastsim_store.format.layout import MAX_LINE_BYTES
from fastsim_store.text.numbers import is_number

# In order of preference: a comma may also be a decimal mark, and a space part of a phrase.
DELIMITERS = "\t;,|: "
STATED_DELIMITER = re.compile(r'"?sep=(.)"?\s*')  # Excel's first line
SAMPLE_LINES = 200


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def width(self) -> int:
        """Count the cells, without the empty ones that a spreadsheet adds on the right."""
        width = len(self.cells)
        while width and not self.cells[width - 1].strip():
            width -= 1
        return width


def warn_left_out(origin: str, unit: str, lines: Sequence[int], why: str) -> None:
    if lines:
        listed = ", ".join(map(str, lines[:10]))
        more = f" and {len(lines) - 10} more" if len(lines) > 10 else ""
        plural = "s" if len(lines) > 1 else ""
        warn_caller(f"{origin}: left out {unit}{plural} {listed}{more}, {why}")


def without_fences(lines: list[str]) -> list[str]:
    """Empty the lines of Markdown's fences around a pasted file, so the rest keep their numbers."""
    first = next((at for at, line in enumerate(lines) if line.strip()), 0)
    last = next((at for at in reversed(range(len(lines))) if lines[at].strip()), 0)
    if first < last and re.fullmatch(r"\s*```\w* *", lines[first]) and lines[last].strip() == "```":
        return [*lines[:first], "", *lines[first + 1 : last], "", *lines[last + 1 :]]
    return lines


def choose_delimiter(
    lines: Sequence[str], least: int, suits: Callable[[str], bool] = bool
) -> str | None:
    """Choose the delimiter of a table of words that has about `least` columns or more.

    It is the one that a first line such as "sep=;" states, or else the first that splits enough of
    the lines and `suits` the caller. None means that each line is one cell.
    """
    if lines and (stated := STATED_DELIMITER.fullmatch(lines[0])):
        return stated[1]
    content = (line.strip(" ") for line in lines if line.strip() and line[:2] not in ("# ", ": "))
    sample = list(itertools.islice(content, SAMPLE_LINES))
    if least == 1:  # a lone column may hold phrases
        likely = [mark for mark in "\t;,|" if _is_throughout(mark, sample)]
        likely += " " * _is_spaced_table(sample)
    else:
        fits = {mark: sum(line.count(mark) >= least - 1 for line in sample) for mark in DELIMITERS}
        best = max(fits.values())
        likely = [mark for mark in DELIMITERS if 2 * fits[mark] > best]
        if least > 2 and 2 * best <= len(sample):  # the table may have only two columns
            narrow = [mark for mark in "\t;," if mark not in likely]
            likely[:0] = [mark for mark in narrow if all(mark in line for line in sample)]
    return next(filter(suits, likely), None)


def _is_throughout(mark: str, lines: Sequence[str]) -> bool:
    """Tell whether nearly every line below any titles has the mark."""
    body = list(itertools.dropwhile(lambda line: mark not in line, lines))
    return 2 * len(body) > len(lines) and 10 * sum(mark in line for line in body) >= 9 * len(body)


def _is_spaced_table(lines: Sequence[str]) -> bool:
    """Tell whether lines are names above words and numbers, where they might be phrases."""
    first, *body = [line.split() for line in lines] or [[]]
    numbered = sum(len(cells) >= len(first) and any(map(is_number, cells)) for cells in body)
    return len(first) > 1 and not any(map(is_number, first)) and 4 * numbered > 3 * len(body)


def _swallows_rows(cells: list[str], delimiter: str, above: list[str], spaced: bool) -> bool:
    """Tell whether the lines of one row each have a whole row's cells, like the row `above`."""
    lines = [line for line in delimiter.join(cells).split("\n") if line.strip()]
    counts = [line.count(delimiter) for line in lines]
    if not spaced:  # a comma in prose has a space after it
        counts = [n - line.count(f"{delimiter} ") for n, line in zip(counts, lines, strict=True)]
    whole = counts.count(len(above) - 1)
    return whole > 1 and 2 * whole > len(lines)


def split_rows(
    lines: Iterable[str],
    delimiter: str,
    name: str,
    *,
    quoted: bool = True,
    padded: bool = False,
    blanks: bool = False,
    wary: bool = False,
) -> Iterator[Row]:
    """Yield the rows that hold anything or, with `blanks`, all of them.

    Lines keep their endings, since a quoted cell may span them. `padded` drops the spaces that
    follow a delimiter. `wary` refuses a quoted cell that seems to hold whole rows.
    """
    above: list[str] = []
    start = 1
    size = 0
    spaced = False

    def limited() -> Iterator[str]:
        nonlocal size, spaced
        for number, line in enumerate(lines, 1):
            if start == 1:
                spaced = f"{delimiter} " in line
            if (size := size + len(line)) > MAX_LINE_BYTES:
                raise InputError(
                    f"{name}, line {number}: a row is longer than the limit of "
                    f"{MAX_LINE_BYTES:,} bytes"
                )
            yield "" if number == 1 and STATED_DELIMITER.fullmatch(line) else line

    # Strict, or a stray quote would swallow the lines after it.
    reader = csv.reader(
        limited(),
        delimiter=delimiter,
        strict=True,
        skipinitialspace=padded or delimiter == " ",
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    try:
        for cells in reader:
            if reader.line_num == start:
                above = cells or above
            elif wary and _swallows_rows(cells, delimiter, above or cells, spaced):
                raise InputError(
                    f"{name}, line {start}: a double quote opens a cell that runs to line "
                    f"{reader.line_num}, over what look like rows. Remove the stray quote or, if "
                    "it is one cell, its line breaks"
                )
            if blanks or any(map(str.strip, cells)):
                yield Row(start, cells)
            start = reader.line_num + 1
            size = 0
    except csv.Error as error:
        raise InputError(
            f"{name}, line {start}: cannot be split into cells ({error}). A cell that starts with "
            "a double quote must end with one, and have those inside it doubled"
        ) from error


def usual(counts: Iterable[int]) -> int:
    """Return the commonest count. A tie goes to the larger, which makes the shorter rows errors."""
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count), default=0)
