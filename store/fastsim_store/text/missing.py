"""Codes for a missing answer, among words and among numbers: the usual ones, or the caller's."""

import math
import numbers
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError, InputTypeError, warn_caller
from fastsim_store.text.numbers import ERROR_CELL, is_number

Missing = str | int | Iterable[str | float] | None

# As R, pandas and MySQL write a gap. No table of words means them as words.
WRITTEN_GAPS = frozenset({"NA", "N/A", "NaN", "<NA>", "\\N"})
# As people, NumPy, SPSS and Stata do. A lexicon may list these.
_TYPED_GAPS = {"n/a", "N/a", "n.a.", "N.A.", "k.A.", "nan", ".", "-", "--", "\u2013", "\u2014", "?"}
_TYPED_GAPS |= {f".{letter}" for letter in "abcd"}
_SIGNS = frozenset("#-\u22129")
_NEGATIVE = re.compile(r"[-\u2212](\d|9+[5-9]|([5-8])\2+)([.,]0+)?")
_NINES = re.compile(r"99+([.,]0+)?")
# 99, 998, 77, -999 and 99.9. Whether one is a code depends on the numbers beside it.
_SIZES = [int(digit * count) for digit in "678" for count in range(2, 7)]
_SIZES += [10**count - less for count in range(2, 10) for less in range(1, 5)]
_LARGE_CODES = np.outer([1, -1], [*_SIZES, 99.9, 99.99, 999.9, 999.99, 9999.9]).ravel()
_FAR_OUT = 3  # times the largest of the others
_LEAST = 3  # ratings, which show anything of a scale
_SOME = 10  # which show roughly where a scale ends
_MANY = 20  # which show exactly where

_HOW = "Name the codes with missing= (--missing), or give missing=[] (--missing '') for none"


class Codes(NamedTuple):
    """The codes that a caller named or, if `named` is None, the usual ones."""

    named: frozenset[str] | None = None

    @classmethod
    def of(cls, missing: Missing) -> "Codes":
        if missing is None:
            return cls()
        listed: list[Any] = [missing]
        if isinstance(missing, Iterable) and not isinstance(missing, str | bytes | Mapping):
            listed = list(missing)
        wrong = isinstance(missing, float) or bool in map(type, listed)
        if wrong or not all(isinstance(code, str | numbers.Real) for code in listed):
            raise InputTypeError(
                f"missing must be a list of codes, such as ['NA', -99], not {missing!r:.60}"
            )
        return cls(frozenset(str(code).strip() for code in listed) - {""})

    @property
    def texts(self) -> set[str]:
        """The named codes that are no numbers, and so are a gap in any column."""
        return {code for code in self.named or () if math.isnan(_value(code))}

    @property
    def values(self) -> list[float]:
        return [_value(code) for code in (self.named or set()) - self.texts]

    def among_words(self, cells: Collection[str], origin: str, answers: bool = True) -> set[str]:
        """Find the codes among a column's distinct cells. A lexicon's words are no `answers`."""
        if self.named is not None:
            values = self.values
            texts = {code.casefold() for code in self.texts}
            return {
                cell
                for cell in cells
                if cell.strip().casefold() in texts or (values and _value(cell) in values)
            }
        found = _usual_words(set(map(str.strip, cells)), answers)
        _announce(origin, list(map(repr, sorted(found))))
        return {cell for cell in cells if cell.strip() in found} if found else found

    def blanked(
        self, values: NDArray[np.float64], origin: str, scale: bool = True
    ) -> NDArray[np.float64]:
        """Return the values with NaN for each code. Only ratings have a `scale` with fixed ends."""
        codes = self.values
        if self.named is None:
            given = values[np.isfinite(values)]
            codes, doubtful = _large_codes(given)
            small, unsure = _small_codes(given[~np.isin(given, codes + doubtful)])
            codes += small
            if scale and (doubtful := doubtful + unsure):
                rest = given[~np.isin(given, codes + doubtful)]
                raise InputError(
                    f"{origin}: {doubtful[0]:g} may be a code for a missing answer, since the "
                    f"other values run from {rest.min():g} to {rest.max():g}. {_HOW}"
                )
            _announce(origin, [f"{code:.10g}" for code in codes])
        return np.where(np.isin(values, codes), np.nan, values) if codes else values


def is_written_gap(cell: str) -> bool:
    """Tell whether a program wrote this for a gap. #NV is an error, but #NYC is a hashtag."""
    if cell.startswith("-99"):
        return bool(_NEGATIVE.fullmatch(cell))
    if not cell.startswith("#"):
        return cell in WRITTEN_GAPS
    plain = cell in ("#NV", "#YOK", "#HI\u00c1NYZIK", "#NEN\u00cd_K_DISPOZICI")
    return plain or (bool(ERROR_CELL.fullmatch(cell)) and not set(cell).isdisjoint("/!?"))


def _value(cell: str) -> float:
    try:
        return float(cell.replace("\u2212", "-").replace(",", "."))
    except ValueError:
        return math.nan


def _announce(origin: str, codes: list[str]) -> None:
    if codes:
        warn_caller(f"{origin}: took {', '.join(codes[:10])} for a missing answer. {_HOW}")


def _usual_words(cells: set[str], answers: bool) -> set[str]:
    signed = [cell for cell in cells if cell[:1] in _SIGNS]
    found = (cells & WRITTEN_GAPS) | set(filter(is_written_gap, signed))
    if not answers:
        return found
    found |= cells & _TYPED_GAPS
    words = cells - found if signed or "NULL" in cells else set()
    if "NULL" in words and 2 * sum(map(str.isupper, words - {"NULL"})) < len(words) - 1:
        found.add("NULL")  # a database's, unless the words are in capitals too
    negative = set(filter(_NEGATIVE.fullmatch, signed))
    nines = set(filter(_NINES.fullmatch, signed))
    if negative or nines:
        # Where other answers are numbers, these may be answers too.
        others = words - negative - nines - {""}
        numeric = [cell for cell in others if cell[-1].isdigit() and is_number(cell)]
        found |= nines if others and not numeric else set()
        found |= negative if 2 * len(numeric) <= len(others) else {c for c in negative if c[2:]}
    return found


def _large_codes(values: NDArray[np.float64]) -> tuple[list[float], list[float]]:
    """Find the values such as 99 and -999 that are surely codes, and those that may be."""
    like = np.isin(values, _LARGE_CODES)
    others = values[~like]
    sure: list[float] = []
    doubtful: list[float] = []
    if not len(others):
        return sure, doubtful
    reach = np.abs(others).max()
    candidates = np.unique(values[like]).tolist()
    # A few ratings on a slider may well be 3, 8, 77, 98 and 99.
    few = len(others) < _SOME
    on_slider = [code for code in candidates if few and 0 < code < 100]
    for code in sorted(candidates, key=abs):
        top = 10 ** int(math.log10(abs(code)))  # 99 is off any scale to 10
        off_scale = reach <= top and not (code in on_slider and len(on_slider) > 2)
        lone_negative = code < 0 <= others.min()
        if off_scale and code in on_slider and (code < 99 or len(others) < _LEAST):
            doubtful.append(code)
        elif off_scale or (lone_negative and (not few or str(code).startswith("-99"))):
            sure.append(code)
        elif abs(code) > _FAR_OUT * reach and not few:
            doubtful.append(code)
        else:
            reach = max(reach, abs(code))
    return sure, doubtful


def _small_codes(values: NDArray[np.float64]) -> tuple[list[float], list[float]]:
    """Do the same for -9, -1 and 9, which lie just off a scale."""
    below = np.unique(values[values < 0]).tolist()
    rest = values[values >= 0]
    steps = np.unique(rest).tolist()
    if len(steps) < 3:
        return [], []
    if below == [-9] and steps[-1] <= 9:
        return below, []
    whole = not (rest % 1).any()
    if below in ([-1], [-2], [-8], [-9], [-9, -8], [-2, -1]) and steps[-1] > 3:
        from_one = whole and steps[0] == 1 and len(rest) >= _SOME / 2
        if from_one or (len(rest) >= _MANY and len(below) == 1):
            return [], below
    lone_nine = whole and not below and steps[-1] == 9 and steps[-2] in (4, 5, 6, 7)
    return [], [9.0] if lone_nine and np.count_nonzero(rest < 9) >= _MANY else []
