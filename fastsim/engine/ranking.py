"""Ranking scores that fit in memory."""

import numpy as np

from fastsim.kernels.exact import Doubles, Integers
from fastsim.kernels.ranks import Int32s, fill_entries, fill_ranks, rank_sums
from fastsim_store.support.threads import slices

MOST_SCORES = 2**24  # a longer sort would keep Ctrl-C waiting
_SUMMED_AT_ONCE = 2**14  # so that no sum overflows


def rank_scores(scores: Doubles, entries: Integers, ranks: Int32s, left_out: Integers) -> None:
    """Fill `ranks` as `sorting.centred_ranks` would. `entries` is work space of the same length.

    The distinct places `left_out` are not ranked, and get the middle rank, 0.
    """
    bits = len(scores).bit_length()
    fill_entries(scores, bits, entries)
    entries[left_out] = np.iinfo(np.int64).max
    entries.sort()
    fill_ranks(entries[: len(scores) - len(left_out)], scores, bits, ranks)
    ranks[left_out] = 0


def sums_of_ranks(x: Int32s, y: Int32s) -> list[int]:
    """x·x, y·y and x·y, exactly."""
    parts = [rank_sums(x[part], y[part]) for part in slices(len(x), _SUMMED_AT_ONCE)]
    return [sum(column) for column in zip(*parts, strict=True)]
