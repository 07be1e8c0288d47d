"""A hash table of many asked words, which a store's words then pass through in order.

Words are UTF-8, each with a line feed, and word i lies from offsets[i] to offsets[i + 1].
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim.kernels.exact import Integers
from fastsim.kernels.jit import bare_kernel, inlined

Bytes = NDArray[np.uint8]
GROUP = 64
_PLACE = 2**32 - 1


class WordHashes(NamedTuple):
    text: Bytes
    offsets: Integers
    # A power of two, and never half full. 0, or 31 bits of a hash above a word's place + 1.
    slots: Integers
    hashes: Integers  # room for a group's, and one more value


@inlined
def _same(table: WordHashes, word: int, text: Bytes, start: int, stop: int) -> bool:
    begin = table.offsets[word]
    if table.offsets[word + 1] - begin != stop - start:
        return False
    differences = 0
    for at in range(stop - start):
        differences |= table.text[begin + at] ^ text[start + at]
    return differences == 0


@inlined
def _hash_group(table: WordHashes, text: Bytes, offsets: Integers, first: int, count: int) -> None:
    """Hash some words, and touch what they will need, so that their waits for memory overlap."""
    slots = table.slots
    hashes = table.hashes
    touched = 0
    for place in range(count):
        mixed = np.uint64(0)
        for at in range(offsets[first + place], offsets[first + place + 1]):
            mixed = (mixed ^ np.uint64(text[at])) * np.uint64(0x2545F4914F6CDD1D)
        hashes[place] = mixed >> np.uint64(33)
    for place in range(count):
        touched ^= slots[hashes[place] & (len(slots) - 1)]
    for place in range(count):
        after = slots[hashes[place] & (len(slots) - 1)] & _PLACE
        touched ^= table.text[max(0, table.offsets[after] - 1)]
    hashes[GROUP] = touched


@inlined
def _slot(table: WordHashes, hashed: int, text: Bytes, start: int, stop: int) -> int:
    """Where the word is, or else belongs."""
    slots = table.slots
    slot = hashed & (len(slots) - 1)
    while slots[slot] != 0:
        word = (slots[slot] & _PLACE) - 1
        if slots[slot] >> 32 == hashed and _same(table, word, text, start, stop):
            break
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@bare_kernel
def enter_words(table: WordHashes, firsts: Integers) -> None:
    """Put the asked words in the table. `firsts` gets the place where each first comes."""
    text = table.text
    offsets = table.offsets
    for word in range(len(firsts)):
        if word % GROUP == 0:
            _hash_group(table, text, offsets, word, min(GROUP, len(firsts) - word))
        hashed = table.hashes[word % GROUP]
        slot = _slot(table, hashed, text, offsets[word], offsets[word + 1])
        if not table.slots[slot]:
            table.slots[slot] = hashed << 32 | (word + 1)
        firsts[word] = (table.slots[slot] & _PLACE) - 1


@bare_kernel
def note_rows(
    table: WordHashes, text: Bytes, offsets: Integers, first_row: int, rows: Integers
) -> int:
    """Give asked words, at their first places, the rows that they have here. Counts the new."""
    count = len(offsets) - 1
    found = 0
    for place in range(count):
        if place % GROUP == 0:
            _hash_group(table, text, offsets, place, min(GROUP, count - place))
        slot = _slot(table, table.hashes[place % GROUP], text, offsets[place], offsets[place + 1])
        word = (table.slots[slot] & _PLACE) - 1
        if word >= 0 and rows[word] < 0:
            rows[word] = first_row + place
            found = found + 1
    return found
