"""Users' own ratings, choices and analogies, as tasks."""

import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fastsim.datasets import raters
from fastsim.datasets.kinds import (
    NAMES,
    SECTION_NAMES,
    answer_place,
    given_columns,
    recognised_columns,
    says_distance,
)
from fastsim.datasets.matrices import is_matrix, matrix_cells, rated_pairs
from fastsim.datasets.table import TableSource, UserTable, complete_rows, source_cells, table_from
from fastsim.datasets.task import COLUMNS, Task, paired_examples, parts_by
from fastsim_store.errors import InputError, warn_caller
from fastsim_store.support.arguments import checked
from fastsim_store.support.inputs import inputs_so_far, one_call
from fastsim_store.text.cells import warn_left_out
from fastsim_store.text.headers import column_list, header_key
from fastsim_store.text.lines import read_lines, too_large
from fastsim_store.text.missing import Codes, Missing

_ROLE = re.compile(
    "singular|plural|country|capital|city|state|currency|present|past|base|comparative|"
    "superlative|source|target|masculine|feminine|infinitive|participle|hyponym|hypernym",
    re.IGNORECASE,
)
_MAX_QUESTIONS = 1_000_000  # made from a relation's examples, whose number they square

_TOEFL_ENTRY = re.compile(r"(\d+|[a-z])(?:[.)]\s*|\s+)(\S.*)", re.IGNORECASE)
_TOEFL_KEY = re.compile(r"(\d+)\b.*\b([a-z])[.)]?", re.IGNORECASE)

_KINDS = {"pairs": "ratings", "choices": "synonyms", "analogies": "analogy"}


def _check_analogy_lines(table: UserTable, places: list[int]) -> None:
    """Check that the lines of a table with no header are questions, by their own words."""
    if table.header:
        return
    for place, row in enumerate(table.rows):
        if table.delimiter == " " and any(row.cells[places[-1] + 1 :]):
            count = "two" if len(places) == 2 else "four"
            raise InputError(
                f"{table.where(place)} has more than {count} words; put phrases in quotes"
            )
    first, *others = ([row.cells[place] for place in places] for row in table.rows[:200])
    marks = (_ROLE.search, re.compile("[A-Z]").search, re.compile(r"[\d_ (]").search)
    for has_mark in marks if others else ():
        marked = sum(bool(has_mark(cell)) for cell in first)
        if marked >= max(2, len(first) - 1) and not any(map(has_mark, itertools.chain(*others))):
            warn_caller(
                f"{table.where(0)} is read as words, but looks like a header. If it is one, "
                f"give its names as the columns (--columns {','.join(first)})"
            )
            return


def _analogy_items(table: UserTable, places: list[int]) -> list[Any]:
    column = table.find(*SECTION_NAMES)
    sections = table.sections if column is None else table.cells(column)
    items: list[Any] = []
    for row in complete_rows(table, places):
        *question, answer = (table.rows[row].cells[place] for place in places)
        # Keys such as /c/en/cat hold slashes themselves.
        listed = [answer] if any("/" in word for word in question) else answer.split("/")
        answers = tuple(word.strip() for word in listed if word.strip()) or (answer,)
        items.append((sections[row], *question, answers))
    if len(places) == 4:
        return items
    relations: dict[str, list[Any]] = {}
    for section, *example in items:
        relations.setdefault(section, []).append(example)
    count = sum(len(examples) * (len(examples) - 1) for examples in relations.values())
    if count > _MAX_QUESTIONS:
        raise too_large(table.origin, f"{_MAX_QUESTIONS:,} questions made from pairs of lines")
    if not count:
        raise InputError(f"{table.origin} needs two examples of a relation to make a question")
    return [item for relation in relations.items() for item in paired_examples(*relation)]


def _read_toefl(path: Path, encoding: str | None) -> list[Any]:
    questions: dict[int, tuple[str, dict[str, str]]] = {}
    choices: dict[str, str] | None = None
    for where, label, word in _toefl_entries(
        path, encoding, _TOEFL_ENTRY, '"1. probe" or "a. choice"'
    ):
        if label.isdecimal() and int(label) not in questions:
            choices = {}
            questions[int(label)] = (word, choices)
        elif choices is None or label.isdecimal() or label.lower() in choices:
            raise InputError(f"{where}: {label!r} is repeated or out of place")
        else:
            choices[label.lower()] = word
    if not questions:
        raise InputError(f"{path} has no questions")
    key_path = path.with_suffix(".ANS" if path.suffix.isupper() else ".ans")
    entries = _toefl_entries(
        key_path, encoding, _TOEFL_KEY, "a question's number and then a letter"
    )
    key = {int(number): letter.lower() for _, number, letter in entries}
    items = []
    for number, (probe, choices) in questions.items():
        if key.get(number) not in choices or len(choices) < 2:
            raise InputError(f"{key_path} names none of the choices of question {number} ({probe})")
        items.append((probe, tuple(choices.values()), list(choices).index(key[number])))
    return items


def _toefl_entries(
    path: Path, encoding: str | None, pattern: re.Pattern[str], expected: str
) -> list[tuple[str, str, str]]:
    entries = []
    for number, line in enumerate(read_lines(path, encoding), 1):
        if line.strip():
            if not (match := pattern.fullmatch(line.strip())):
                raise InputError(f"{path}, line {number}: expected {expected}, not {line!r}")
            entries.append((f"{path}, line {number}", match[1], match[2]))
    return entries


@checked
@one_call()
def read_task(
    source: TableSource,
    *,
    name: str | None = None,
    kind: str | None = None,
    columns: Sequence[str | int] | None = None,
    measures: str | None = None,
    distances: bool | None = None,
    missing: Missing = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Task:
    """Read ratings, multiple-choice questions or analogies from a file or a DataFrame.

    Parameters
    ----------
    source : path or DataFrame
        Delimited text, an .xlsx workbook, or TOEFL's .qst with its .ans beside it. Ratings may
        also be a labelled matrix, or one triangle of it.
    name : str, optional
        The task's name. Default: the file's stem.
    kind : {"pairs", "choices", "analogies"}, optional
        Needed only where the table is ambiguous.
    columns : list of str or int, optional
        The columns to use, by name or number from 1: two words and a rating (or one for each
        rater); or a, a*, b and the answer (or only a and a*, as in BATS); or a probe, its choices
        and the answer.
    measures : {"similarity", "relatedness", "mixed"}, optional
        What the ratings measure, which groups them with public sets in a report.
    distances : bool, optional
        Whether a higher rating means less alike. By default, only if the column's name says so.
    missing : list of str or float, optional
        The codes for a missing answer, in place of the usual ones such as NA and -99. An empty
        list says that there are none.
    encoding : str, optional
        That of text which is not UTF-8.
    sheet : str, optional
        Which sheet of a workbook, if several hold tables.

    Returns
    -------
    Task

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("pilot.csv").write_text("Word 1;Word 2;Mean\\ncup;mug;8,9\\ncup;tiger;0,4\\n")
    >>> fastsim.datasets.read_task("pilot.csv").items
      word1  word2  rating
    0   cup    mug     8.9
    1   cup  tiger     0.4
    """
    if kind not in (None, *_KINDS):
        raise InputError(f"kind must be one of {', '.join(_KINDS)}, not {kind!r}")
    if measures not in (None, "similarity", "relatedness", "mixed"):
        raise InputError(f"measures must be similarity, relatedness or mixed, not {measures!r}")
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    fields: dict[str, Any]
    if path and path.suffix.lower() == ".qst":
        kind = "choices"
        fields = {"items": _read_toefl(path, encoding)}
    else:
        columns = None if columns is None else column_list(columns)
        names = NAMES | {column for column in columns or () if not column.isdecimal()}
        codes = Codes.of(missing)
        header, cells = source_cells(source, 3, encoding, sheet, codes)
        if (
            kind in (None, "pairs")
            and not columns
            and is_matrix(grid := matrix_cells(header, cells))
        ):
            kind = "pairs"
            fields = rated_pairs(grid, codes, distances)
        else:
            table = table_from(header, cells, names, 3, codes)
            kind, fields = _fields(table, kind, columns)
            fields |= {f"missing_{what}": count for what, count in table.missing.items()}
        if distances and kind != "pairs":
            raise InputError(f"distances is for rated pairs, but {cells.origin} holds {kind}")
        if fields.pop("distances", False) if distances is None else distances:
            fields |= _turned(fields)
        else:
            fields.pop("distances", None)
    frame = pd.DataFrame(fields.pop("items"), columns=COLUMNS[kind])
    parts = parts_by(frame["section"]) if kind == "analogies" else {}
    label = measures if measures and kind == "pairs" else _KINDS[kind]
    fields["_inputs"] = inputs_so_far()
    return Task(name or (path.stem if path else kind), kind, label, frame, parts, **fields)


def _turned(fields: dict[str, Any]) -> dict[str, Any]:
    """Make ratings of distances, so that a positive correlation means agreement."""
    tables = {name: fields[name] for name in ("items", "by_rater") if name in fields}
    notes = [fields.get("note"), "the values are distances, so their sign was turned"]
    turned = {name: table.assign(rating=0 - table["rating"]) for name, table in tables.items()}
    return turned | {"distances": True, "note": ", and ".join(filter(None, notes))}


def _fields(
    table: UserTable, kind: str | None, columns: list[str] | None
) -> tuple[str, dict[str, Any]]:
    """Return the kind of task, its `items`, and whatever else the table says about them."""
    maybe_pairs = kind in (None, "pairs")
    rater = raters.rater_column(table) if maybe_pairs else None
    wide = raters.rater_columns(table) if maybe_pairs and not columns and rater is None else []
    if columns:
        kind, places = given_columns(table, kind, columns)
    elif wide:
        averaged = not raters.has_mean(table, wide)
        kind, places = recognised_columns(raters.without(table, wide, averaged), "pairs")
        return kind, _wide(table, places[:2], wide, None if averaged else places[2])
    elif maybe_pairs and (pairs := raters.pair_columns(table)):
        return "pairs", raters.from_pair_columns(table, pairs)
    else:
        kind, places = recognised_columns(
            table if rater is None else raters.without(table, [rater]), kind
        )
    if kind == "pairs" and len(places) > 3:
        return kind, _wide(table, places[:2], places[2:], None)
    if kind == "pairs":
        return kind, _pairs(table, places, None if rater in places else rater)
    table.blank_codes(places[: -1 if kind == "choices" else None], answers=False)
    if kind == "analogies" and not columns:
        _check_analogy_lines(table, places)
    return kind, {"items": (_choices if kind == "choices" else _analogy_items)(table, places)}


def _pairs(table: UserTable, places: list[int], rater: int | None) -> dict[str, Any]:
    table.blank_codes(places[:2])
    first = table.cells(places[0])
    second = table.cells(places[1])
    ratings = table.ratings(places[2:])[0]
    rows = complete_rows(table, places[:2] + [rater or 0] * (rater is not None), ~np.isnan(ratings))
    items = pd.DataFrame(
        [(first[r], second[r], ratings[r]) for r in rows], columns=COLUMNS["pairs"]
    )
    names = None if rater is None else [table.rows[row].cells[rater] for row in rows]
    return raters.from_rows(items, names) | _direction(table, places[2:])


def _wide(
    table: UserTable, pair: list[int], columns: list[int], mean: int | None
) -> dict[str, Any]:
    table.blank_codes(pair)
    ratings = table.ratings(columns).T
    means = None if mean is None else _own_means(table, mean, columns, ratings)
    rows = complete_rows(
        table, pair, ~np.isnan(ratings).all(axis=1) if means is None else ~np.isnan(means)
    )
    words = np.array([table.cells(column) for column in pair], object).T[rows]
    fields = raters.from_matrix(words, ratings[rows], None if means is None else means[rows])
    return fields | _direction(table, columns if mean is None else [mean])


def _own_means(table: UserTable, mean: int, columns: list[int], ratings: Any) -> Any:
    """Read a table's own means, unless they took in the codes that `ratings` is without."""
    means = table.numbers(mean, blanks=True)
    typed = pd.DataFrame({column: table.numbers(column, blanks=True) for column in columns})
    coded = (typed.notna().to_numpy() & np.isnan(ratings)).any(axis=1)
    if (spoilt := coded & np.isclose(means, typed.mean(axis=1), atol=0.05)).any():
        raise InputError(
            f"{table.where(int(spoilt.argmax()))}: {table.label(mean)} averages a code for a "
            "missing answer. Name the two words' columns and every rater's (--columns)"
        )
    return table.codes.blanked(means, table.origin)


def _direction(table: UserTable, columns: list[int]) -> dict[str, bool]:
    return {"distances": all(table.header and says_distance(table.header[c]) for c in columns)}


def _choices(table: UserTable, places: list[int]) -> list[Any]:
    keys = [header_key(table.header[place]) if table.header else "" for place in places[1:-1]]
    distractors = all(key.startswith("distractor") for key in keys)
    items = []
    for row in complete_rows(table, [places[0], places[1], places[-1]]):
        probe, *choices, answer = (table.rows[row].cells[place] for place in places)
        choices += [answer] if distractors else []
        right = answer_place([probe, *choices, answer])
        if right is None and row == 0 and not table.header and len(table) > 2:
            why = "taken for a header, since its answer is none of its choices"
            warn_left_out(table.origin, table.unit, [table.rows[0].line], why)
            continue
        if right is None:
            raise InputError(
                f"{table.where(row)}: the answer {answer!r} is none of the choices. Give the word, "
                "its letter, or its number counted from 1"
            )
        given = tuple(choice for choice in choices if choice)
        items.append((probe, given, right - choices[:right].count("")))
    return items
