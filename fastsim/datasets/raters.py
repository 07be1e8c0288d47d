"""Ratings by participant, in a long or a wide table, and their mean for each pair."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fastsim.datasets.kinds import RATING_NAMES, says_distance, says_rating
from fastsim.datasets.table import UserTable
from fastsim.datasets.task import COLUMNS
from fastsim_store.errors import InputError, warn_caller
from fastsim_store.text.cells import Row, warn_left_out
from fastsim_store.text.headers import header_key, is_summary

_PERSON = (
    "participant|subject|subj|sub|rater|annotator|judge|worker|respondent|coder|user|ppt|pp|vp"
)
_RATER = re.compile(f"({_PERSON})(id|nr|no|num|number|code|name)?|pid|prolific(p?id)|responseid")
_ONE_RATER = re.compile(rf"({_PERSON}|rating|score|[psra])?\d+|(rater|annotator|judge|coder)[a-z]")
_JOINERS = [" - ", " – ", " / ", "–", "/", "|", ",", ":", "-", "_", ".", " "]
_FEWEST_PAIRS = 3  # as the names of columns
_SAME_SCALE = 3  # times the usual column's largest value


def rater_column(table: UserTable) -> int | None:
    """Find the column of a long table that says who gave each rating."""
    named = [c for c, name in enumerate(table.header or []) if _is_rater(name)]
    numeric = set(table.numeric_columns() if named else ())
    if not numeric - set(named[:1]):
        return None
    # Beside fewer than two other columns of words, "subject" is one of the pair.
    lacking = table.width - len(numeric | {named[0]}) < 2
    return None if lacking and header_key((table.header or [])[named[0]]) == "subject" else named[0]


def rater_columns(table: UserTable) -> list[int]:
    """Find the columns of a wide table that each hold one rater's ratings."""
    stems: dict[str, list[int]] = {}
    keys = list(map(header_key, table.header or []))
    for column in table.numeric_columns() if any(map(_ONE_RATER.fullmatch, keys)) else []:
        if _ONE_RATER.fullmatch(keys[column]):
            stems.setdefault(keys[column].rstrip("0123456789")[:5], []).append(column)
    most = max(stems.values(), key=len, default=[])
    return most if len(most) > 1 else []


def without(table: UserTable, columns: Sequence[int], rating: bool = False) -> UserTable:
    """Blank some columns of a table. With `rating`, the first looks like plain ratings."""
    header = list(table.header or [])
    blanks = dict.fromkeys(columns, "")
    for column in columns:
        header[column] = ""
    if rating:
        header[columns[0]] = "rating"
        blanks[columns[0]] = "0.5"
    rows = [
        Row(row.line, list(map(blanks.get, range(len(header)), row.cells))) for row in table.rows
    ]
    return dataclasses.replace(table, header=header, rows=rows)


def has_mean(table: UserTable, raters: Sequence[int]) -> bool:
    others = [c for c in table.numeric_columns() if c not in raters]
    names = [(table.header or [])[column] for column in others]
    return any(
        header_key(name) in RATING_NAMES or says_rating(name) or says_distance(name)
        for name in names
    )


def pair_columns(table: UserTable) -> dict[int, list[str]]:
    """Find the columns named as in "cup-mug", in a table with a row for each participant."""
    header = table.header or []
    if sum(any(joiner in name for joiner in _JOINERS) for name in header) < _FEWEST_PAIRS:
        return {}
    numeric = table.numeric_columns()
    others = [name for c, name in enumerate(header) if c not in numeric and not _is_rater(name)]
    if len(others) > 1:  # those could be the pair
        return {}
    names = {column: header[column] for column in numeric if not _is_rater(header[column])}
    for joiner in _JOINERS:
        split = {column: list(map(str.strip, name.split(joiner))) for column, name in names.items()}
        pairs = {
            c: two
            for c, two in split.items()
            if len(two) == 2 and all(w[:1].isalpha() for w in two)
        }
        if len(pairs) >= max(_FEWEST_PAIRS, len(names) / 2):
            if others := [table.label(column) for column in names if column not in pairs]:
                warn_caller(f"{table.origin}: left out {', '.join(others)}, which name no pair")
            return pairs
    return {}


def _without_summaries(table: UserTable, columns: Sequence[int]) -> UserTable:
    """Leave out the rows whose rater, in one of these columns, is "Mean", "Total" or the like."""
    lines = {row.line for row in table.rows if any(is_summary(row.cells[c]) for c in columns)}
    if len(lines) == len(table):
        return table
    warn_left_out(table.origin, table.unit, sorted(lines), "as a summary of the raters")
    return dataclasses.replace(table, rows=[row for row in table.rows if row.line not in lines])


def from_pair_columns(table: UserTable, pairs: Mapping[int, list[str]]) -> dict[str, Any]:
    table = _without_summaries(table, [c for c in range(table.width) if c not in pairs])
    ratings = table.ratings(list(pairs))
    largest = np.nan_to_num(np.abs(ratings)).max(axis=1)
    if largest.max() > _SAME_SCALE * np.median(largest) + 10:
        odd = table.label(list(pairs)[largest.argmax()])
        raise InputError(f"{table.origin}: {odd} is named like a pair, but is on another scale")
    rated = ~np.isnan(ratings).all(axis=1)
    warn_left_out(
        table.origin, "column", [c + 1 for c in np.array([*pairs])[~rated]], "with no rating"
    )
    return from_matrix(np.array([*pairs.values()], object)[rated], ratings[rated])


def from_matrix(words: Any, ratings: Any, means: Any = None) -> dict[str, Any]:
    """Make a task's fields from pairs by raters. A table's own `means` are kept."""
    items, raters = np.nonzero(~np.isnan(ratings))
    given = pd.DataFrame({"item": items, "rater": raters, "rating": ratings[items, raters]})
    fields = _averaged(words, given)
    if means is not None:
        fields = {"items": pd.DataFrame(words, columns=COLUMNS["pairs"][:2]).assign(rating=means)}
    return fields | {"by_rater": given}


def from_rows(rows: pd.DataFrame, raters: list[str] | None) -> dict[str, Any]:
    """Make a task's fields from a row for each rating. A few repeats in a list of means stay."""
    if raters is None:
        items, pairs = pd.MultiIndex.from_frame(rows[["word1", "word2"]]).factorize()
        if len(rows) < 2 * len(pairs):
            return {"items": rows}
        means = _averaged(pairs.tolist(), rows.assign(item=items))["items"]
        note = f"{len(rows):,} rows that name no rater were averaged into {len(pairs):,} pairs"
        return {"items": means, "note": note}
    rows = rows.assign(rater=pd.factorize(np.array(raters, object))[0])
    items, pairs = pd.factorize(pd.Series(_one_order(rows)))
    given = rows.assign(item=items).groupby(["item", "rater"], as_index=False)["rating"].mean()
    return _averaged(pairs.tolist(), given) | {"by_rater": given}


def _is_rater(name: str) -> bool:
    return bool(_RATER.fullmatch(header_key(name)))


def _one_order(rows: pd.DataFrame) -> list[tuple[str, str]]:
    """Make one item of a pair's two orders, unless some rater gave a rating for each."""
    pairs = list(zip(rows["word1"], rows["word2"], strict=True))
    given = set(zip(pairs, rows["rater"], strict=True))
    apart = {pair for pair, rater in given if (pair[::-1], rater) in given}
    first: dict[frozenset[str], tuple[str, str]] = {}
    return [pair if pair in apart else first.setdefault(frozenset(pair), pair) for pair in pairs]


def _averaged(words: Any, given: pd.DataFrame) -> dict[str, Any]:
    items = pd.DataFrame(list(map(tuple, words)), columns=COLUMNS["pairs"][:2])
    # Rounded, so that equal means tie whatever the order of their sums.
    means = given.groupby("item")["rating"].mean().map(lambda mean: float(f"{mean:.13g}"))
    count = given["rater"].nunique() if "rater" in given else 0
    note = f"the ratings of {count:,} raters were averaged for each of {len(items):,} pairs"
    return {"items": items.assign(rating=means), "note": note * (len(given) > len(items))}
