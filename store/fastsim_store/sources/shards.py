"""Several sources read one after another, as one table. Only one is open at a time."""

import itertools
import os
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

from fastsim_store.errors import InputError
from fastsim_store.format.traits import Traits, outdated
from fastsim_store.sources.base import Block, Request, Source
from fastsim_store.sources.columns import INDEX_NAMES, Column
from fastsim_store.sources.delimited import is_header
from fastsim_store.sources.sample import values_at_end
from fastsim_store.sources.vocabulary import RunningKeys, given_words, row_numbers
from fastsim_store.support.paths import PathLike

Reader = Callable[[Request], Source]

# These formats have a header even with no rows, so a blank file is one whose writing failed.
_NEVER_BLANK = (".npy", ".npz", ".parquet", ".arrow", ".safetensors", ".h5", ".hdf5", ".fbin")
_MOST_NOTES = 20
_LONGEST_HEADER = 2**16
_LONGEST_NUMBER = 15  # digits. Longer keys are hashes, which do not count rows


def is_empty(path: PathLike) -> bool:
    """Tell whether a file is blank or only a header, as an empty partition is written."""
    with suppress(OSError, ValueError):  # its reader says what is wrong
        path = os.path.expanduser(path)
        if os.fsdecode(path).endswith(_NEVER_BLANK):
            return False
        if os.path.isfile(path) and os.path.getsize(path) < _LONGEST_HEADER:
            with open(path, encoding="utf-8-sig") as file:
                text = file.read().strip()
            if "\n" in text or re.search(r"[\0\[{(<]", text):
                return False
            cells = re.split(r"[\t;,|]", text.replace('"', ""))
            if len(cells) == 1 and values_at_end(text.encode()):  # one row, as GloVe writes it
                return False
            columns = [Column(cell, "text") for cell in cells]
            usual = any(c.is_aside or c.names_vectors or c.label in ("v1", "0") for c in columns)
            return not text or (usual and is_header(cells, []))
    return False


def read_shards(readers: Iterator[Reader], origin: str, request: Request) -> Source:
    """Join shards. The first that has rows gives the table its format, width and columns."""
    table = Source(iter(()), "", origin)
    blocks = request.files.enter_context(closing(_Shards(table, request).blocks(readers)))
    table.blocks = itertools.chain(list(itertools.islice(blocks, 1)), blocks)
    return table


def _highest_number(keys: list[bytes]) -> int:
    numerals = filter(bytes.isdigit, keys)
    return max((int(key) for key in numerals if len(key) <= _LONGEST_NUMBER), default=-1)


class _Shards:
    def __init__(self, table: Source, request: Request) -> None:
        self._table = table
        self._request = request
        self._rows = 0
        self._number = request.first_number
        self._first: tuple[str, int] | None = None  # the name and width of the first with rows
        self._notes: dict[str, list[str]] = {}  # each with the shards that it is about
        self._count = 0

    def blocks(self, readers: Iterator[Reader]) -> Generator[Block, None, None]:
        request = self._request
        origin = self._table.origin
        words = None
        if request.words is not None:
            words = RunningKeys(given_words(request, None, origin, None))
        for read in readers:
            with ExitStack() as files:
                own = replace(
                    request,
                    words=words,
                    limit=request.limit and request.limit - self._rows,
                    first_number=self._number,
                    faults={},
                    files=files,
                    traits=Traits(),
                    notes=[],
                )
                yield from self._rows_of(read(own), own)
            if self._rows == request.limit:
                break
        else:
            # A list of shards within this one leaves the rest of its words to the shards after it.
            if not isinstance(request.words, RunningKeys) and (left := sum(1 for _ in words or ())):
                raise InputError(f"the vocabulary has {left:,} more words than {origin} needs")
        self._report()

    def _rows_of(self, shard: Source, own: Request) -> Iterator[Block]:
        start = self._rows
        numbers = None
        highest = -1
        self._table.starts.append((start, shard.origin))
        for words, vectors in shard.blocks:
            if not words:
                continue
            if self._rows == start:
                self._admit(shard, vectors.shape[1], own)
                if start and self._restarts(shard, words, own):
                    own.notes.append("its keys number its own rows, so they were made to run on")
                    numbers = row_numbers(self._number)
            if numbers:
                words = list(itertools.islice(numbers, len(words)))
            self._rows += len(words)
            highest = max(highest, _highest_number(words))
            for row in list(own.faults):
                self._request.faults[start + row] = own.faults.pop(row)
            yield words, vectors
        # Keys may run further than the rows, as when some were dropped from a store.
        self._number = max(self._number + self._rows - start, highest + 1)
        self._count += 1
        for note in dict.fromkeys(own.notes):
            self._notes.setdefault(note, []).append(shard.origin)

    def _admit(self, shard: Source, dim: int, own: Request) -> None:
        """Refuse a shard of another width, and take over what it records."""
        traits = self._request.traits
        theirs = shard.traits if shard.traits != Traits() else own.traits
        if self._first is not None and (theirs.model != traits.model or "object" in theirs.model):
            traits.model = outdated(traits.model or theirs.model)
        if self._first is None:
            self._first = shard.origin, dim
            traits.model = theirs.model
            self._table.format = shard.format
            self._table.names = shard.names
            traits.spelling = theirs.spelling
            traits.steps += theirs.steps
        elif dim != self._first[1]:
            raise InputError(
                f"{shard.origin} has {dim:,} dimensions, but {self._first[0]} has "
                f"{self._first[1]:,}. Shards must have the same width"
            )
        elif theirs.spelling and theirs.spelling != traits.spelling and not theirs.model:
            own.notes.append(f"its spelling, {theirs.spelling}, was left out")
        if theirs.subwords:
            own.notes.append("its subwords were left out, as they do not fit other shards")
        traits.integer_keys |= theirs.integer_keys

    def _restarts(self, shard: Source, words: list[bytes], own: Request) -> bool:
        """Tell whether a shard's keys are only its own row numbers: a store's, or a saved index."""
        if shard.format == "store":
            counts = shard.keyed_by_row
        else:
            choice = own.choices[0] if own.choices and own.key is None else None
            key = choice.names[choice.word] if choice and choice.word is not None else None
            counts = key is not None and key.lower() in INDEX_NAMES
        firsts = (0,) if shard.format == "store" else (0, 1)
        runs = (itertools.islice(row_numbers(first), len(words)) for first in firsts)
        return counts and words in map(list, runs)

    def _report(self) -> None:
        notes = self._request.notes
        for note, origins in itertools.islice(self._notes.items(), _MOST_NOTES):
            others = f" and {len(origins) - 1:,} more" * (len(origins) > 1)
            notes.append(note if len(origins) == self._count else f"{origins[0]}{others}: {note}")
        if len(self._notes) > _MOST_NOTES:
            notes.append(f"further notes on the shards: {len(self._notes) - _MOST_NOTES:,}")
