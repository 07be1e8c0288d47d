"""What every reader's blocks pass through: rounding, bad rows, `keep`, and signs of a misreading.

A reader that has several readings to choose from uses the same tests. What is still doubtful
afterwards is named in the report, with the option that settles it.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError
from fastsim_store.format.layout import BFLOAT16, MAX_ROWS, MAX_WORD_BYTES, NARROW
from fastsim_store.format.rows import widened
from fastsim_store.sources.base import SKIP_ADVICE, Block, Oddity, Request, Source, long_word
from fastsim_store.support.display import quoted

CONTROL = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")
_SAMPLE_ROWS = 200
_SAMPLE_VALUES = 2**16
_WORD_ENDS = 60
_ENDS_IN_NUMBER = re.compile(
    rb"(.*\S)\s*[\t ,;|][\[({]?[+-]?\d*(\.\d+)?(e[+-]?\d+)?(?<=\d)", re.S | re.I
)
_ENDS_IN_SEPARATOR = re.compile(rb"[^\t,;:|=][\t,;:|=]$")
_STARTS_WITH_NUMBER = re.compile(rb"(\d+)[\t ,;|]+\D")
_DECIMAL = re.compile(rb"[+-]?\d*[.,]\d{2,}(e[+-]?\d+)?|-\d*[.,]\d+", re.IGNORECASE)
_NUMBERED = re.compile(rb"(\D*)(\d+)")
_NUMERALS = re.compile(rb"[-+\d.eE,;:|\s]")
_TEXT = ("glove", "word2vec-text", "csv", "tsv", "sparse")
_WITH_COLUMNS = ("glove", "word2vec-text", "csv", "tsv", "jsonl", "parquet", "DataFrame", "Arrow")
# The caller made these tables, or fastsim did, so no reading was chosen.
_GIVEN = ("array", "KeyedVectors", "mapping", "blocks", "store", "model")


def wild(values: NDArray[np.floating]) -> NDArray[np.bool_]:
    """Mark magnitudes that no embedding has, but text or shifted bytes read as numbers do."""
    sizes = np.abs(values)
    with np.errstate(invalid="ignore", over="ignore"):
        return np.asarray((sizes != 0) & ~((sizes > np.float32(1e-15)) & (sizes < np.float32(1e8))))


def is_garbled(words: Sequence[bytes]) -> bool:
    """Whether most keys hold control characters or line ends."""
    return 2 * sum(bool(CONTROL.search(word)) for word in words) > len(words)


def is_numerals(data: bytes) -> bool:
    """Whether the bytes of supposed binary values are decimal numbers in text."""
    return (
        len(data) >= 32
        and not CONTROL.search(data.translate(None, b"\r\n"))
        and (10 * len(_NUMERALS.findall(data)) > 8 * len(data))
    )


class Sample:
    """The first sound rows of a source."""

    def __init__(self, table: Source, request: Request) -> None:
        self._format = table.format
        self._names = table.names
        self._request = request
        self._words: list[bytes] = []
        self._rows: list[NDArray[np.float32]] = []

    def add(
        self, words: list[bytes], vectors: NDArray[np.float32], good: NDArray[np.bool_]
    ) -> None:
        room = min(_SAMPLE_ROWS, max(4, _SAMPLE_VALUES // max(vectors.shape[1], 1))) - len(
            self._words
        )
        for row in np.flatnonzero(good)[:room] if room and self._format not in _GIVEN else ():
            word = words[row]
            ends = _WORD_ENDS
            self._words.append(word if len(word) <= 2 * ends else word[:ends] + word[-ends:])
            self._rows.append(vectors[row].copy())

    def doubts(self) -> list[str]:
        if not self._words:
            return []
        request = self._request
        vectors = np.array(self._rows)
        found = [_absurd_values(vectors)]
        if request.key is None and request.words is None:
            found.append(_transposed(self._words, self._names))
            guessed = self._format in _TEXT and request.format is None
            found.append(_garbled_keys(self._words, guessed, bool(self._names)))
            if self._format in _TEXT and not self._names:
                found.append(_header_as_row(self._words[0], vectors))
        if request.columns is None and self._format in _WITH_COLUMNS:
            found.append(_counting_column(vectors))
        return list(filter(None, found))


def _absurd_values(vectors: NDArray[np.float32]) -> str:
    odd = wild(vectors)
    given = np.count_nonzero(vectors)
    if 4 * odd.sum() <= given:
        return ""
    return (
        f"many values are of absurd size, such as {vectors[odd][0]:.3g}, as when bytes are packed, "
        "out of order or no floats at all. Check the source's type, or name its format= (--format)"
    )


def _garbled_keys(words: list[bytes], split_by_guess: bool, has_header: bool) -> str:
    def most(found: Sequence[object]) -> bool:
        return 5 * len(found) >= 4 * len(words)

    shown = f"such as {quoted(words[-1])}"
    if len(words) > 1 and is_garbled(words):
        return f"most words, {shown}, hold control characters. Check format= and encoding="
    advice = "Choose the words' column with key= (--key), or confirm the format= (--format)"
    if most([word for word in words if _DECIMAL.fullmatch(word)]):
        return f"most words, {shown}, are decimal numbers. {advice}"
    if not split_by_guess:
        return ""
    ends = [end for end in map(_ENDS_IN_NUMBER.fullmatch, words) if end and not end[1].isdigit()]
    # "item 1" and "item 2" need their numbers.
    needless = (
        not has_header and len(words) > 1 and 10 * len({end[1] for end in ends}) > 9 * len(ends)
    )
    if most(ends) and (needless or most([end for end in ends if end[2]])):
        return f"most words, {shown}, end in a number, which may be a value or a count. {advice}"
    if most([word for word in words if _ENDS_IN_SEPARATOR.search(word)]):
        return f"most words, {shown}, end in a separator. {advice}"
    starts = [start[1] for start in map(_STARTS_WITH_NUMBER.match, words) if start]
    if most(starts) and _is_run(starts):
        return f"most words, {shown}, start with their row's number. {advice}"
    return ""


def _is_run(keys: Sequence[bytes]) -> bool:
    """Tell whether the keys count, as 0, 1, 2... or V1, V2, V3... do."""
    parts = [(match[1], int(match[2])) for match in map(_NUMBERED.fullmatch, keys) if match]
    runs = (list(zip(itertools.repeat(parts[0][0]), range(n, n + len(keys)))) for n in (0, 1))
    return len(parts) > 1 and parts in runs


def _transposed(words: list[bytes], names: Sequence[str]) -> str:
    worded = [name for name in names if len(name) > 1 and not re.search(r"\d", name)]
    if not _is_run(words) or len(worded) < 2 or 2 * len(worded) <= len(names):
        return ""
    return (
        f"the words only number the rows, while the header has words such as {quoted(worded[0])}: "
        "the table seems to be transposed. Transpose it, so that each word has a row, or confirm "
        "the column of words with key= (--key)"
    )


def _header_as_row(word: bytes, vectors: NDArray[np.float32]) -> str:
    """Voice a doubt if the first row is pandas' header, 0, 1, 2...

    In a toy table, the other rows count on as well.
    """
    counting = (np.diff(vectors.astype(np.float64)) == 1).all(axis=1)
    if len(vectors) < 3 or vectors.shape[1] < 2 or vectors[0, 0] not in (0, 1) or not counting[0]:
        return ""
    if counting[1] or (vectors.shape[1] < 8 and (vectors[1:] % 1 == 0).mean() > 0.5):
        return ""
    return (
        f"the first row, {quoted(word)}, only numbers the columns. If it is a header, name that "
        "column of words with key= (--key)"
    )


def _counting_column(vectors: NDArray[np.float32]) -> str:
    """Voice a doubt if an edge of a table of fractions is whole: an index, a count or a class."""
    whole = (vectors == np.round(vectors)) & (vectors >= 0)
    columns = whole.all(axis=0)
    rows, dim = vectors.shape
    if rows < 2 or columns.sum() > min(3, dim - 2) or whole[:, ~columns].mean() > 0.3:
        return ""
    for place in (0, dim - 1):
        values = vectors[:, place]
        towers = values.max() / 4 > np.abs(vectors[:, ~columns]).max()
        if columns[place] and np.ptp(values) and (rows >= 6 or towers):
            return (
                f"the {'last' if place else 'first'} dimension holds only whole numbers, unlike "
                "the rest. If it is an index, a count or a class, choose the others with columns= "
                "(--columns)"
            )
    return ""


def screened(table: Source, request: Request) -> Iterator[Block]:
    """The rows to store: finite, C-contiguous, and float32 unless they are to stay narrow."""
    screen = _Screen(table, request)
    stored = 0
    for block in table.blocks:
        words, vectors = screen.passed(*block)
        if words:
            stored += len(words)
            yield words, vectors
    screen.finish(stored)


class _Screen:
    def __init__(self, table: Source, request: Request) -> None:
        self._origin = table.origin
        self._where = table.where
        self._request = request
        self._sample = Sample(table, request)
        self._skipped = Oddity("invalid rows, left out")
        self._first_fault = ""
        self._unseen = dict.fromkeys(request.keep or ())
        self._done = 0

    def passed(self, words: list[bytes], values: NDArray[Any]) -> Block:
        given = values
        values = widened(values) if values.dtype == BFLOAT16 else values
        with np.errstate(over="ignore", invalid="ignore"):
            vectors = np.require(values, np.float32, ["C", "A", "E"])
        start = self._done
        self._done = self._done + len(words)
        if self._done > MAX_ROWS:
            raise InputError(f"{self._origin} has more rows than the limit of {MAX_ROWS:,}")
        faults = self._request.faults
        keep = self._request.keep
        known = {row - start: faults.pop(row) for row in list(faults) if row < self._done}
        good = np.isfinite(vectors).all(axis=1)
        good[list(known)] = False
        if max(map(len, words), default=0) > MAX_WORD_BYTES:
            good &= [len(word) <= MAX_WORD_BYTES for word in words]
        self._sample.add(words, vectors, good)
        wanted = np.ones(len(words), bool)
        if keep is not None:
            wanted[:] = list(map(keep.__contains__, words))
            for word in itertools.compress(words, wanted):
                self._unseen.pop(word, None)
        if len(bad := np.flatnonzero(wanted & ~good)) and not self._first_fault:
            row = int(bad[0])
            where = self._where(start + row)
            self._first_fault = known.get(row) or _fault(where, words[row], values[row])
            if self._request.invalid == "error":
                raise InputError(f"{self._first_fault}. {SKIP_ADVICE}")
        self._skipped.add([words[row] for row in bad])
        if self._request.narrow and (kind := given.dtype.newbyteorder("<")) in NARROW:
            vectors = np.require(given, kind, ["C", "A", "E"])
        if (chosen := wanted & good).all():
            return words, vectors
        return list(itertools.compress(words, chosen)), vectors[chosen]

    def finish(self, stored: int) -> None:
        request = self._request
        origin = self._origin
        doubts = self._sample.doubts()
        if not stored and self._first_fault:
            raise InputError(f"{origin} has no valid rows. {self._first_fault}")
        if not stored and self._done and self._unseen:
            first = quoted(next(iter(self._unseen)))
            causes = "".join(f"; {note}" for note in request.notes + doubts)
            raise InputError(f"{origin} has none of the words to keep, such as {first}{causes}")
        if not stored:
            raise InputError(f"{origin} holds no vectors")
        request.notes.extend(doubts)
        if self._first_fault:
            self._skipped.report(request.notes)
            request.notes[-1] += f" ({self._first_fault.removeprefix(f'{origin}, ')})"
        missing = Oddity("words to keep, not found")
        missing.add(list(self._unseen))
        missing.report(request.notes)
        if request.key_types == {int, str}:
            request.notes.append(
                "some keys are integers and others numerals; KeyedVectors takes all as integers"
            )
        request.traits.integer_keys |= int in request.key_types


def _fault(where: str, word: bytes, values: NDArray[Any]) -> str:
    if len(word) > MAX_WORD_BYTES:
        return str(long_word(where, word))
    with np.errstate(over="ignore", invalid="ignore"):
        column = int(np.isfinite(values.astype(np.float32)).argmin())
    return (
        f"{where}: value {column + 1} of {quoted(word)} is {values[column]}, but values must be "
        "finite and fit in float32"
    )
