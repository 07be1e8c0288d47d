"""Decimal numbers: as people type them, with a point or a comma, and by the row.

A row's values are rounded to float64 and then to float32, as NumPy does.
"""

import functools
import itertools
import math
import re
import string
import struct
import unicodedata
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError
from fastsim_store.support.display import quoted
from fastsim_store.support.threads import slices
from fastsim_store.text.decimals import parse_decimals

NUMBER = re.compile(rb"[+-]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d++)?|nan|inf|infinity)", re.I)
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "\u2013", "\u2014", ".", "?"}
_MISSING |= {"<na>", "\\n", "n.a.", "k.a.", *(f".{letter}" for letter in string.ascii_lowercase)}
# A spreadsheet's error in any language: #DIV/0!, #NV, #¡VALOR!, #Н/Д, or LibreOffice's Err:502.
ERROR_CELL = re.compile(r"#[¡¿]?[^\W\d_a-z][^\sa-z!?#]+[!?]?|(?:Err|Fehler) ?:\d{3}")
_GROUP_SPACE = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")

_FLOAT32_END = 2.0**128 - 2.0**103  # the least value that rounds to infinity
_MINUS_ZERO = re.compile(rb"-(?<![eE]-)0(?![.\deE])")
_SPACE_TO_COMMA = np.uint8(ord(",") - ord(" "))
_AT_ONCE = 2**12  # numbers, which as Python objects then stay in the processor's cache


def _numeral(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|\d+)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?")


_POINT = _numeral(".", ",")
_COMMA = _numeral(",", ".")


def is_missing(cell: str) -> bool:
    cell = cell.strip()
    return cell.lower() in _MISSING or bool(ERROR_CELL.fullmatch(cell))


def is_number(cell: str) -> bool:
    return bool(_readings(cell))


def is_value(field: str | bytes) -> bool:
    """Tell loosely whether a field is a value, so that a misspelt one is not taken for a word."""
    data = field.encode(errors="replace") if isinstance(field, str) else field
    data = data.strip(b" \t\"'")
    return bool(NUMBER.fullmatch(data)) or is_number(data.decode(errors="replace"))


def parse_column(
    cells: list[str], where: Callable[[int], str], comma_likely: bool, beside: Iterable[str] = ()
) -> list[float]:
    """The cells' values, NaN where missing.

    The clear cells decide what 1,234 means or, if there are none, those `beside` this column.
    """
    readings = [_readings(cell) for cell in cells]
    marks = _clear_marks(readings)
    if not marks and any(len(set(reading.values())) > 1 for reading in readings):
        marks = _clear_marks(map(_readings, beside))
        marks = marks if len(marks) == 1 else set()
    values = []
    for place, (cell, reading) in enumerate(zip(cells, readings, strict=True)):
        if not reading and not is_missing(cell):
            raise InputError(f"{where(place)}: {cell!r} is not a number")
        if len(set(reading.values())) < 2:
            values.append(next(iter(reading.values()), math.nan))
        elif len(marks) == 1:
            values.append(reading[next(iter(marks))])
        elif not marks and ("." in cell or comma_likely):
            values.append(reading["." if "." in cell else ","])
        else:
            raise InputError(
                f"{where(place)}: {cell!r} could be {reading['.']:g} or {reading[',']:g}. "
                "Save the numbers with a decimal point and no thousands separator"
            )
    return values


def _clear_marks(readings: Iterable[dict[str, float]]) -> set[str]:
    return {mark for reading in readings if len(reading) == 1 for mark in reading}


def _readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that can explain it."""
    cell = unicodedata.normalize("NFKC", cell)
    scale = 100 if cell.endswith("%") else 1
    cell = _GROUP_SPACE.sub("", cell.removesuffix("%").strip().lstrip("'").replace("\u2212", "-"))
    readings = {}
    if _POINT.fullmatch(cell):
        readings["."] = float(cell.replace(",", "")) / scale
    if _COMMA.fullmatch(cell):
        readings[","] = float(cell.replace(".", "").replace(",", ".")) / scale
    return {mark: value for mark, value in readings.items() if math.isfinite(value)}


def parse_spaced(rows: Sequence[bytes], dim: int) -> NDArray[np.float32] | None:
    """Parse rows of `dim` numbers that fit float32, one space or tab apart. Else give None."""
    by_json = functools.partial(_parse, as_json=_spaced_json)
    gap = b"\t" if rows and b"\t" in rows[0] else b" "
    return parse_decimals(rows, dim, gap, by_json)


def parse_listed(rows: Sequence[bytes], dim: int) -> NDArray[np.float32] | None:
    """Parse rows as `parse_spaced` does, but with commas between their numbers."""
    return parse_decimals(rows, dim, b",", functools.partial(_parse, as_json=_listed_json))


def _listed_json(rows: Sequence[bytes]) -> bytes:
    return b"[[%b]]" % b"],[".join(rows)


def _spaced_json(rows: Sequence[bytes]) -> bytes:
    text = b"[[%b]]" % b"] [".join(rows).replace(b"\t", b" ")
    if b"," in text:
        return b""
    codes = np.frombuffer(text, np.uint8)
    commas: NDArray[np.uint8] = codes + (codes == ord(" ")).view(np.uint8) * _SPACE_TO_COMMA
    return commas.tobytes()


def _parse(
    rows: Sequence[bytes], dim: int, as_json: Callable[[Sequence[bytes]], bytes]
) -> NDArray[np.float32] | None:
    """Parse rows by orjson, which is strict, rounds correctly, and outruns NumPy and pandas."""
    import orjson

    pack = struct.Struct(f"{dim}d").pack
    packed = list[bytes]()
    for some in slices(len(rows), max(1, _AT_ONCE // dim)):
        text = as_json(rows[some])
        if b"u" in text or b"l" in text:  # true and false would pass for numbers
            return None
        try:
            packed += itertools.starmap(pack, orjson.loads(text))
        except (ValueError, TypeError, struct.error):
            return None
    with np.errstate(over="ignore"):
        vectors = np.frombuffer(b"".join(packed)).astype(np.float32).reshape(-1, dim)
    if len(vectors) != len(rows) or not np.isfinite(vectors).all():
        return None
    # JSON's -0 is an integer, with no sign.
    for row in np.flatnonzero((vectors == 0).any(axis=1)).tolist():
        if _MINUS_ZERO.search(rows[row]):
            exact = orjson.loads(as_json([_MINUS_ZERO.sub(b"-0.0", rows[row])]))[0]
            vectors[row] = np.frombuffer(pack(*exact))
    return vectors


def parse_fields(fields: Sequence[bytes], where: str, word: bytes | None) -> NDArray[np.float32]:
    """Parse one row in any spelling, or raise an error that names the value at fault."""
    if not b"".join(fields).isascii():  # a typographic minus, or no-break spaces as padding
        fields = [f.replace("\u2212".encode(), b"-").replace(b"\xc2\xa0", b" ") for f in fields]
    try:
        values = np.array(list(map(float, fields)))
        if (np.abs(values) < _FLOAT32_END).all() and b"_" not in b"".join(fields):
            return values.astype(np.float32)
    except ValueError:
        pass
    place, field = next(
        (place, field)
        for place, field in enumerate(map(bytes.strip, fields), 1)
        if not NUMBER.fullmatch(field) or not abs(float(field)) < _FLOAT32_END
    )
    if NUMBER.fullmatch(field):
        fault = f"{quoted(field)}, but values must be finite and fit in float32"
    elif NUMBER.fullmatch(field.translate(None, b",. ")):
        fault = f"{quoted(field)}. Save numbers with a decimal point and no thousands separator"
    else:
        fault = f"{quoted(field)}, not a number" if field else "missing"
    owner = "" if word is None else f" of {quoted(word)}"
    raise InputError(f"{where}: value {place}{owner} is {fault}")
