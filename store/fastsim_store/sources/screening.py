"""What every reader's blocks pass through: rounding, bad rows, `keep`, and plausibility."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError
from fastsim_store.format.layout import MAX_ROWS, MAX_WORD_BYTES
from fastsim_store.sources.base import SKIP_ADVICE, Block, Request, Source, Tally, long_word
from fastsim_store.sources.plausibility import Sample
from fastsim_store.support.display import quoted


def screened(table: Source, request: Request) -> Iterator[Block]:
    """The rows to store, as finite, C-contiguous float32."""
    screen, stored = _Screen(table, request), 0
    for block in table.blocks:
        words, vectors = screen.passed(*block)
        if words:
            stored += len(words)
            yield words, vectors
    screen.finish(stored)


class _Screen:
    def __init__(self, table: Source, request: Request) -> None:
        self._origin, self._request = table.origin, request
        self._sample = Sample(table, request)
        self._skipped, self._first_fault = Tally("invalid rows, left out"), ""
        self._unseen = dict.fromkeys(request.keep or ())
        self._done = 0

    def passed(self, words: list[bytes], values: NDArray[Any]) -> Block:
        with np.errstate(over="ignore", invalid="ignore"):
            vectors = np.require(values, np.float32, ["C", "A", "E"])
        start, self._done = self._done, self._done + len(words)
        if self._done > MAX_ROWS:
            raise InputError(f"{self._origin} has more rows than the limit of {MAX_ROWS:,}")
        faults, keep = self._request.faults, self._request.keep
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
            where = f"{self._origin}, row {start + row}"
            self._first_fault = known.get(row) or _fault(where, words[row], values[row])
            if self._request.invalid == "error":
                raise InputError(f"{self._first_fault}. {SKIP_ADVICE}")
        self._skipped.add([words[row] for row in bad])
        if (chosen := wanted & good).all():
            return words, vectors
        return list(itertools.compress(words, chosen)), vectors[chosen]

    def finish(self, stored: int) -> None:
        request, origin = self._request, self._origin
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
        missing = Tally("words to keep, not found")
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
