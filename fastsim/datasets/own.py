"""Users' own ratings, choices and analogies: which column is which, and what each row says."""

import os
import re
import string
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fastsim.datasets.table import (
    Table,
    TableSource,
    header_key,
    read_table,
    warn_skipped,
)
from fastsim.datasets.task import COLUMNS, Task, parts_by
from fastsim.datasets.toefl import read_toefl
from fastsim_store.errors import FastsimWarning, InputError

_PAIR_NAMES = [
    *[(f"{stem}1", f"{stem}2") for stem in ("word", "w", "term", "item", "concept", "wort", "mot")],
    ("worda", "wordb"),
    ("firstword", "secondword"),
    ("first", "second"),
    ("left", "right"),
    ("cue", "target"),
    ("prime", "target"),
]
_RATING_NAMES = [
    *("rating", "score", "similarity", "relatedness", "sim", "mean", "humanmean", "meanrating"),
    *("meanscore", "average", "averagescore", "avg", "gold", "human", "simlex999", "value"),
]
_ANALOGY_NAMES = [
    ("a", "astar", "b", "bstar"),
    ("a", "astar", "b", "answer"),
    ("a", "astar", "b", "answers"),
    ("word1", "word2", "word3", "word4"),
    ("word1", "word2", "word3", "target"),
    ("w1", "w2", "w3", "w4"),
    ("a", "b", "c", "d"),
    ("a", "b", "c", "answer"),
    ("a", "b", "c", "expected"),
]
_PROBE_NAMES = ["probe", "question", "stem", "prompt", "word", "target", "cue"]
_ANSWER_NAMES = ["answer", "correct", "correctanswer", "key", "solution"]
_CHOICE_NAME = re.compile(r"(choice|option|candidate|alternative|distractor|c)(\d+|[a-h])|[a-h]")
_SECTION_NAMES = ["section", "category", "relation", "type"]
_ASIDE_NAMES = {"id", "no", "nr", "index", "row", "pos", "note", "notes", "comment", "comments"}
_NAMES = {
    *(name for names in _PAIR_NAMES + _ANALOGY_NAMES for name in names),
    *_RATING_NAMES,
    *_PROBE_NAMES,
    *_ANSWER_NAMES,
    *_SECTION_NAMES,
    *_ASIDE_NAMES,
    *("choice", "option", "candidate", "alternative", "distractor"),
}
_KINDS = {"pairs": "ratings", "choices": "synonyms", "analogies": "analogy"}
_ORDER = (
    "two words and a rating; or a, a*, b and the answer; or a probe, its choices and the answer"
)


def read_task(
    source: TableSource,
    *,
    name: str | None = None,
    kind: str | None = None,
    columns: Sequence[str | int] | None = None,
    measures: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Task:
    """Read ratings, multiple-choice questions or analogies from a file or a DataFrame.

    `kind` ("pairs", "choices" or "analogies") and `columns` (names, or numbers from 1) are needed
    only where the table is ambiguous. `measures` labels ratings as "similarity", "relatedness"
    or "mixed".
    """
    if kind is not None and kind not in _KINDS:
        raise InputError(f"kind must be one of {', '.join(_KINDS)}, not {kind!r}")
    if measures not in (None, "similarity", "relatedness", "mixed"):
        raise InputError(f"measures must be similarity, relatedness or mixed, not {measures!r}")
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    if path and path.suffix.lower() == ".qst":
        kind, items = "choices", read_toefl(path, encoding)
    else:
        names = _NAMES | {column for column in columns or () if isinstance(column, str)}
        table = read_table(source, names=names, least=3, encoding=encoding, sheet=sheet)
        kind, places = _given(table, kind, columns) if columns else _recognised(table, kind)
        items = {"pairs": _pairs, "choices": _choices, "analogies": _analogies}[kind](table, places)
    frame = pd.DataFrame(items, columns=COLUMNS[kind])
    parts = parts_by(frame["section"]) if kind == "analogies" else {}
    label = measures if measures and kind == "pairs" else _KINDS[kind]
    return Task(name or (path.stem if path else kind), kind, label, frame, parts)


def _given(table: Table, kind: str | None, columns: Sequence[str | int]) -> tuple[str, list[int]]:
    places = []
    for column in columns:
        place = table.find(column) if isinstance(column, str) else None
        if place is None and str(column).isdecimal():
            place = int(column) - 1
        if place is None or not 0 <= place < table.width:
            known = ", ".join(map(table.label, range(table.width)))
            raise InputError(f"{table.origin} has no column {column!r}; it has {known}")
        places.append(place)
    kind = kind or {3: "pairs", 4: "analogies"}.get(len(places), "choices")
    if not {"pairs": len(places) == 3, "analogies": len(places) == 4}.get(kind, len(places) > 3):
        raise InputError(f"columns must name, in this order: {_ORDER}")
    return kind, places


def _recognised(table: Table, kind: str | None) -> tuple[str, list[int]]:
    """The kind of table, and its columns in the order of `_ORDER`: by name, or else by content."""
    numeric = table.numeric_columns()
    keys = [header_key(name) for name in table.header or [""] * table.width]
    used = [
        column
        for column in range(table.width)
        if keys[column] not in _ASIDE_NAMES and 2 * table.cells(column).count("") <= len(table)
    ]
    words = [c for c in used if c not in numeric and keys[c] not in _SECTION_NAMES]
    numbers = [column for column in used if column in numeric]
    numbers = [column for column in numbers if not _counts_rows(table, column)] or numbers

    def allowed(candidate: str) -> bool:
        return kind in (None, candidate)

    probe, answer = table.find(*_PROBE_NAMES), table.find(*_ANSWER_NAMES)
    if allowed("choices") and probe is not None and answer is not None:
        others = [column for column in range(table.width) if column not in (probe, answer)]
        choices = [column for column in others if _CHOICE_NAME.fullmatch(keys[column])]
        # An answer's letter or number refers to the columns' names, whatever their order.
        choices.sort(key=lambda column: (len(keys[column]), keys[column]))
        if choices := choices or [column for column in others if column in words]:
            return "choices", [probe, *choices, answer]
    if allowed("analogies") and (places := _named(table, _ANALOGY_NAMES)):
        return "analogies", places
    if allowed("pairs") and (places := _named(table, _PAIR_NAMES)):
        return "pairs", [*places, _rating_column(table, [c for c in numbers if c not in places])]
    if allowed("choices") and len(places := sorted(words + numbers)) > (3 if kind else 4):
        answers = [_answer([row.cells[place] for place in places]) for row in table.rows]
        if kind or (len(numbers) < 2 and 2 * answers.count(None) < len(answers)):
            return "choices", places
    if allowed("analogies") and len(words) == 4 and (kind or not numbers):
        return "analogies", words
    if allowed("pairs") and numbers and len(words) >= 2:
        # A column of few values, such as a part of speech, is not one of the pair.
        varied = [c for c in words if len(set(table.cells(c))) > min(10, len(table) // 2)]
        if len(pair := words if len(words) == 2 else varied) == 2:
            return "pairs", [*pair, _rating_column(table, numbers)]
    raise InputError(
        f"cannot tell which columns of {table.origin} to use. Name them (--columns), in this "
        f"order: {_ORDER}. {table.where(0)} has: {' | '.join(table.rows[0].cells)[:200]}"
    )


def _named(table: Table, spellings: Sequence[tuple[str, ...]]) -> list[int]:
    for names in spellings:
        places = [place for name in names if (place := table.find(name)) is not None]
        if len(places) == len(names):
            return places
    return []


def _counts_rows(table: Table, column: int) -> bool:
    cells = table.cells(column)
    if not cells[0].isdecimal() or int(cells[0]) > 1:
        return False
    return cells == [str(int(cells[0]) + row) for row in range(len(cells))]


def _rating_column(table: Table, numbers: list[int]) -> int:
    named = sorted({place for name in _RATING_NAMES if (place := table.find(name)) is not None})
    candidates = [column for column in named if column in numbers] or named or numbers
    if not candidates:
        raise InputError(f"{table.origin} has no column of ratings")
    if len(candidates) > 1:
        doubt = f"{table.origin} has numbers in {', '.join(map(table.label, candidates))}"
        advice = "name the two words' columns and the rating's (--columns)"
        if table.header or table.delimiter == ",":
            raise InputError(f"{doubt}: {advice}")
        message = f"{doubt}; the first is taken as the rating. For another, {advice}"
        warnings.warn(message, FastsimWarning, stacklevel=4)
    return candidates[0]


def _complete(table: Table, words: list[int], given: Any = True) -> list[int]:
    """The rows that have all their words, and a value where `given` says so."""
    whole = np.array([all(row.cells[column] for column in words) for row in table.rows]) & given
    if not whole.any():
        raise InputError(f"{table.origin} has no complete rows")
    for place in np.flatnonzero(whole).tolist():
        if any("\n" in table.rows[place].cells[column] for column in words):
            raise InputError(f"{table.where(place)}: a word runs over several lines; check quotes")
    lines = [table.rows[place].line for place in np.flatnonzero(~whole)]
    warn_skipped(table.origin, table.unit, lines, "for a missing word or value")
    return list(map(int, np.flatnonzero(whole)))


def _pairs(table: Table, places: list[int]) -> list[Any]:
    first, second = table.cells(places[0]), table.cells(places[1])
    ratings = table.numbers(places[2], blanks=True)
    rows = _complete(table, places[:2], ~np.isnan(ratings))
    return [(first[row], second[row], ratings[row]) for row in rows]


def _analogies(table: Table, places: list[int]) -> list[Any]:
    column = table.find(*_SECTION_NAMES)
    sections = table.sections if column is None else table.cells(column)
    items = []
    for row in _complete(table, places):
        if (
            table.delimiter == " "
            and not table.header
            and any(table.rows[row].cells[places[-1] + 1 :])
        ):
            raise InputError(f"{table.where(row)} has more than four words; put phrases in quotes")
        *question, answer = (table.rows[row].cells[place] for place in places)
        # Keys such as /c/en/cat hold slashes themselves.
        listed = [answer] if any("/" in word for word in question) else answer.split("/")
        answers = tuple(word.strip() for word in listed if word.strip()) or (answer,)
        items.append((sections[row], *question, answers))
    return items


def _choices(table: Table, places: list[int]) -> list[Any]:
    keys = [header_key(table.header[place]) if table.header else "" for place in places[1:-1]]
    distractors = all(key.startswith("distractor") for key in keys)
    items = []
    for row in _complete(table, [places[0], places[1], places[-1]]):
        probe, *choices, answer = (table.rows[row].cells[place] for place in places)
        choices += [answer] if distractors else []
        right = _answer([probe, *choices, answer])
        if right is None:
            raise InputError(
                f"{table.where(row)}: the answer {answer!r} is none of the choices. Give the word, "
                "its letter, or its number counted from 1"
            )
        given = tuple(choice for choice in choices if choice)
        items.append((probe, given, right - choices[:right].count("")))
    return items


def _answer(cells: list[str]) -> int | None:
    """Which choice the last cell names: by its word, its number from 1 or its letter."""
    *choices, answer = cells[1:]
    folded, mark = [choice.casefold() for choice in choices], answer.casefold()
    if answer and mark in folded:
        return choices.index(answer) if answer in choices else folded.index(mark)
    mark = re.sub(r"[.,]0+$", "", mark).strip("().")
    for place, letter in enumerate(string.ascii_lowercase[: len(choices)]):
        if choices[place] and mark in (letter, str(place + 1)):
            return place
    return None
