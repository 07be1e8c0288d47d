"""Numbers such as -0.074866, which make up most vectors files, parsed by whole-array arithmetic.

That takes half the time of a parser that makes a Python object of each, and frees the GIL. With
one digit before the point and at most eight after it, a number is an integer divided by 10^8. Both
are exact in float64, so the quotient is rounded correctly, as `float` rounds it.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

Parser = Callable[[Sequence[bytes], int], NDArray[np.float32] | None]

_USUAL = re.compile(rb"-?\d\.\d{1,8}")
_SAMPLE = 16  # numbers
_ZEROS = int.from_bytes(b"00000000", "little")
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(1, 9)], np.uint64)


def parse_decimals(
    rows: Sequence[bytes], dim: int, gap: bytes, parse_others: Parser
) -> NDArray[np.float32] | None:
    """Parse rows of `dim` numbers with one `gap` between, or give None.

    Numbers of any other form go to `parse_others`, and so does everything if they are many.
    """
    sample = rows[0][: 16 * _SAMPLE].split(gap)[:_SAMPLE] if rows else [b""]
    if 8 * sum(not _USUAL.fullmatch(field) for field in sample) > len(sample):
        return parse_others(rows, dim)
    text = gap.join([b"", *rows, bytes(16)])
    gaps = _places_of(gap, text)
    row_ends = np.cumsum([len(row) + 1 for row in rows])
    if len(gaps) != len(rows) * dim + 1 or (gaps[dim::dim] != row_ends).any():
        return parse_others(rows, dim)
    values, unusual = _usual_values(text, gaps)
    if len(places := np.flatnonzero(unusual)):
        if 4 * len(places) > len(values):
            return parse_others(rows, dim)
        spans = zip(gaps[places].tolist(), gaps[places + 1].tolist(), strict=True)
        fields = [text[before + 1 : after] for before, after in spans]
        if (others := parse_others([gap.join(fields)], len(fields))) is None:
            return None
        values[places] = others[0]
    return values.reshape(-1, dim)


def _places_of(gap: bytes, text: bytes) -> NDArray[np.intp]:
    """Find every gap in text that ends in padding, four bytes at a time if none has two."""
    marks = np.frombuffer(text, np.uint8, len(text) & -4) == ord(gap)
    fours = marks.view("<u4")
    places = np.flatnonzero(fours != 0)
    if len(places) != np.count_nonzero(marks):
        return np.flatnonzero(marks)
    within = fours.take(places)
    within *= 0x00010203  # which carries the marked byte's number to the top
    within >>= 24
    places <<= 2
    places += within
    return places


def _usual_values(
    text: bytes, gaps: NDArray[np.intp]
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Give the value between each two gaps, and mark those of another form."""
    characters = np.frombuffer(text, np.uint8)
    negative = characters[1:].take(gaps[:-1]) == ord("-")
    before_digit = gaps[:-1] + negative
    digit = characters[1:].take(before_digit)
    digit -= ord("0")
    eights: NDArray[np.uint64] = np.ndarray(len(text) - 10, "<u8", text, 3, (1,))
    fraction = eights[before_digit]
    last_place = gaps[1:] - before_digit
    last_place -= 4
    fraction ^= _ZEROS
    fraction &= _FIRST_BYTES.take(last_place, mode="clip")
    unusual = last_place.view(np.uintp) > 7
    unusual |= digit > 9
    unusual |= characters[2:].take(before_digit) != ord(".")
    unusual |= (fraction.view(np.uint8) > 9).view(np.uint64) != 0
    # Join the digits in twos, fours and eights. The earlier part is the lower one.
    for size in (1, 2, 4):
        parts = fraction.view(f"<u{2 * size}")
        parts *= (10**size << 8 * size) + 1
        parts >>= 8 * size
    whole = digit.astype(np.uint32)
    whole *= 10**8
    whole += fraction.astype(np.uint32)
    values = (whole.view(np.int32) / 1e8).astype(np.float32)
    bits = values.view(np.uint32)
    bits |= negative.astype(np.uint32) << 31
    return values, unusual
