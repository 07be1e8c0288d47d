"""What became of a call's input: how many rows were scored, respelt, missing or unknown."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastsim.engine.rowset import Rows
from fastsim.words.resolved import EMPTY, STATUSES, UNKNOWN, Codes, Resolved
from fastsim_store.support.display import quoted

Mask = NDArray[np.bool_]

_COMMONEST = 20
_SHOWN = 10


class Tally(dict[str, Any]):
    """What became of a call's input. It is a dict, and prints as a sentence.

    A row is one item of the input: a word of a list, or a row of a table.

    ====================== =====================================================================
    `rows`, `scored`       How many rows were given, and how many the result rests on
    `stood_in`             Scored rows in which a text was respelt, built or composed
    `left_out`             The other rows, by reason: `missing`, `unknown`, and any others
    `exact` ... `unknown`  The texts of each status that `match` gives, over all rows
    `commonest_unknown`    Up to 20 unknown texts, with their counts
    ====================== =====================================================================

    Parameters
    ----------
    counts : mapping, optional
        Such counts, as they were saved to JSON, say.
    **more
        Further counts, by name.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore"):
    ...     sizes = fastsim.experiments.density("minilm.h5", ["cat", "Dog", None, "zzyzx"])
    >>> print(sizes.attrs["tally"])
    2 of 4 rows scored (1 respelt or composed); 1 missing, 1 unknown
    """

    def __init__(self, counts: Mapping[str, Any] | None = None, /, **more: Any) -> None:
        super().__init__(counts or {}, **more)

    def __str__(self) -> str:
        said = f"{self['scored']:,} of {self['rows']:,} rows scored"
        if self["stood_in"]:
            said += f" ({self['stood_in']:,} respelt or composed)"
        reasons = [f"{count:,} {why}" for why, count in self["left_out"].items() if count]
        return f"{said}; {', '.join(reasons)}" if reasons else said


class Tallied(float):
    """A measure's value: a float that also has the `tally` of its input."""

    tally: Tally

    @classmethod
    def of(cls, value: float, tally: Tally) -> Self:
        tallied = cls(value)
        tallied.tally = tally
        return tallied


def tally_of(
    found: Resolved,
    scored: Mask | None = None,
    *,
    sides: Rows | None = None,
    reasons: Mapping[str, Mask] | None = None,
) -> Tally:
    """Count what became of some rows, of which the `scored` went into a result.

    Each text is a row, unless `sides` gives the places of the rows' texts, with a line for each
    column of words. A row that is not scored counts once: as missing, else under the first of the
    caller's `reasons` that marks it, else as unknown, else as having a flat vector.
    """
    sides = np.arange(len(found))[None] if sides is None else sides
    status = found.status[sides]
    scored = np.asarray(found.known[sides].all(axis=0) if scored is None else scored)
    left_out = {"missing": 0, "unknown": 0}
    for why, marked in left_out_by(status, scored, reasons or {}).items():
        if count := int(np.count_nonzero(marked)):
            left_out[why] = count
    texts = np.bincount(status.reshape(-1), minlength=len(STATUSES)).tolist()
    unknown = Counter(map(found.texts.__getitem__, sides[status == UNKNOWN].tolist()))
    return Tally(
        rows=len(scored),
        scored=int(np.count_nonzero(scored)),
        stood_in=int(np.count_nonzero(scored & found.stood_in[sides].any(axis=0))),
        left_out=left_out,
        **dict(zip(STATUSES, texts, strict=True)),
        commonest_unknown=dict(unknown.most_common(_COMMONEST)),
    )


def left_out_by(status: Codes, scored: Mask, reasons: Mapping[str, Mask]) -> dict[str, Mask]:
    """Mark each row that is not scored under one reason. `status` has a line for each column."""
    marks = [
        ("missing", (status == EMPTY).any(axis=0)),
        *reasons.items(),
        ("unknown", (status == UNKNOWN).any(axis=0)),
        ("with a flat vector", ~scored),
    ]
    left_out: dict[str, Mask] = {}
    waiting = ~scored
    for why, marked in marks:
        left_out[why] = left_out.get(why, False) | (waiting & marked)
        waiting &= ~marked
    return left_out


def total(tallies: Sequence[Tally]) -> Tally:
    """Add up the tallies of several lists."""
    summed = Tally()
    for key, first in tallies[0].items():
        if isinstance(first, dict):
            counts: Counter[str] = Counter()
            for tally in tallies:
                counts.update(tally[key])
            summed[key] = dict(
                counts.items() if key == "left_out" else counts.most_common(_COMMONEST)
            )
        else:
            summed[key] = sum(tally[key] for tally in tallies)
    return summed


def shown_statuses(tally: Tally) -> str:
    return ", ".join(f"{tally[status]:,} {status}" for status in STATUSES if tally[status])


def shown_unknown(tally: Tally) -> str:
    commonest = list(tally["commonest_unknown"].items())[:_SHOWN]
    return ", ".join(f"{quoted(text)} ({uses:,})" for text, uses in commonest)


def shown_share(part: int, whole: int) -> str:
    """A percentage that is rounded down, so that 100% means all."""
    return f"{1000 * part // max(1, whole) / 10:g}%"
