"""Choosing a table's delimiter, and splitting its lines into cells by the rules of CSV."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from fastsim_store.errors import InputError
from fastsim_store.format.layout import MAX_LINE_BYTES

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


def split_rows(
    lines: Iterable[str],
    delimiter: str,
    name: str,
    *,
    quoted: bool = True,
    padded: bool = False,
    blanks: bool = False,
) -> Iterator[Row]:
    """Yield the rows that hold anything or, with `blanks`, all of them.

    Lines keep their endings, since a quoted cell may span them. `padded` drops the spaces that
    follow a delimiter.
    """
    start = 1
    size = 0

    def limited() -> Iterator[str]:
        nonlocal size
        for number, line in enumerate(lines, 1):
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
