"""The usual names of columns, and finding a table's header: under titles, or over several rows."""

import enum
import itertools
import numbers
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from fastsim_store.errors import InputError, InputTypeError
from fastsim_store.text.cells import Row, warn_left_out
from fastsim_store.text.numbers import is_missing, is_number

# The names are spelt as `header_key` gives them. Of two in one header, the earlier here wins.
WORD_NAMES = (
    *("word", "words", "token", "tokens", "term", "terms", "key", "vocab", "vocabulary"),
    *("wort", "mot", "palabra", "parola", "woord", "lemma", "spelling", "query"),
)
# These name the words only if nothing else does, since they may as well number or class them.
VAGUE_WORD_NAMES = (
    "item",
    "items",
    "stimulus",
    "stimuli",
    "cue",
    "concept",
    "text",
    "name",
    "label",
)
# As likely to be a pair of words as the names of one.
COMMON_PAIRS = [("first", "second"), ("left", "right")]
PAIR_NAMES = [
    ("word1", "word2"),
    ("prime", "target"),
    ("cue", "target"),
    *[(f"{stem}1", f"{stem}2") for stem in ("w", "term", "item", "concept", "wort", "mot")],
    ("sentence1", "sentence2"),
    ("text1", "text2"),
    ("worda", "wordb"),
    ("firstword", "secondword"),
    *COMMON_PAIRS,
    ("cue", "response"),
    ("source", "target"),
    ("src", "tgt"),
    ("src", "trg"),
    ("word", "translation"),
    ("word", "target"),
    ("query", "target"),
    ("query", "candidate"),
]
# Columns to pass over, by kind. A reader leaves out the kinds that cannot be what it looks for.
ASIDE_NAMES = {
    "note": {"id", "no", "nr", "index", "row", "pos", "note", "notes", "comment", "comments"},
    "statistic": {"rank", "count", "freq", "frequency", "zipf", "idx", "label", "class", "cluster"},
    "design": {
        *("tag", "category", "type", "condition", "group", "relation", "participant", "subject"),
        *("trial", "list", "rating", "score", "similarity"),
    },
}
# More statistics: "doc_id", "log10freq", "word count".
_STATISTIC = re.compile(
    r"unnamed: 0\.\d+|\w+[_ .]id"
    r"|(\w+[_ .]|log\d*|lg\d*|word)?(count|freq|frequency)(\d|[_ .]\w+|count)?"
)
TOTALS = {"total", "totals", "grandtotal", "sum", "summe", "gesamt", "gesamtergebnis", "totale"}
_SUMMARY = re.compile("(grand)?(total|mean)s?|average|avg|median|stdev")
TRIPLE_NAMES = [("word1", "word2", "word3"), ("w1", "w2", "w3"), ("a", "astar", "b")]
_GROUPS = [names for names in PAIR_NAMES + TRIPLE_NAMES if names not in COMMON_PAIRS]
_USUAL_NAMES = {
    *WORD_NAMES,
    *VAGUE_WORD_NAMES,
    *(name for names in (*_GROUPS, *ASIDE_NAMES.values()) for name in names),
    *("answer", "associate", "probe", "neighbour", "neighbor"),
} - {"a", "b", "cluster"}  # too common as words
HEADER_WITHIN = 30  # rows
_ROWS_BELOW = 100
# Columns that Qualtrics and SurveyMonkey add to every export.
_SURVEY_NAMES = {
    *("responseid", "respondentid", "collectorid", "responseset", "startdate", "enddate"),
    *("recordeddate", "ipaddress", "durationinseconds"),
}
NO_DATA = "taken for labels or notes, and not for data"
_AROUND_NAMES = ' \t"\ufeff'
# country1, word_a, "Wort B": a stem, and which one of its kind the column is.
_NUMBERED = re.compile(r"([^\W\d]{1,30}?)(?:[ _.-]?([0-4])|[ _.-]([a-d]))", re.IGNORECASE)


def header_key(name: str) -> str:
    """Reduce a column's name to a key, so that "Word 1", "word_1" and "WORD1" are one name."""
    return re.sub(r"[\W_]", "", name.replace("*", "star").replace("'", "star").casefold())


def is_statistic(name: str) -> bool:
    """Tell whether a column's name says that it counts, ranks or classes the words."""
    label = name.strip().lower()
    return label in ASIDE_NAMES["statistic"] or bool(_STATISTIC.fullmatch(label))


def is_summary(label: str) -> bool:
    """Tell whether a row's label, such as "Total" or "Mean", says that it sums up the others."""
    return (key := header_key(label)) in TOTALS or bool(_SUMMARY.fullmatch(key))


def _is_among(cell: str, names: Collection[str]) -> bool:
    return (key := header_key(cell)) in names or key.rstrip("0123456789") in names


def numbers_its_columns(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Tell whether names come in sets, as country1 and country2 do, unlike the rows below."""

    def in_sets(row: Sequence[str]) -> bool:
        found = [match for cell in row if (match := _NUMBERED.fullmatch(cell))]
        stems = [match[1].casefold() for match in found]
        return 2 * len(found) > len(list(filter(None, row))) and len(set(stems)) < len(stems)

    return bool(below) and in_sets(cells) and not any(map(in_sets, below))


def column_list(columns: object) -> list[str]:
    """List the columns that a caller names, in a list or in text with commas between."""
    if isinstance(columns, str):
        return [name.strip() for name in columns.split(",")]
    listed = list(columns) if isinstance(columns, Iterable) else [None]
    if not all(isinstance(column, str | numbers.Integral) for column in listed):
        raise InputTypeError(f"columns must be a list of names or numbers, not {columns!r:.80}")
    return list(map(str, listed))


def is_names(cells: Sequence[str], below: Sequence[Sequence[str]] = ()) -> bool:
    """Tell whether a row of several cells has only usual names, or numbers its names."""
    keys = tuple(header_key(cell) for cell in cells if cell.strip())
    known = len(keys) > 1 and (keys in _GROUPS or all(_is_among(k, _USUAL_NAMES) for k in keys))
    return known or numbers_its_columns(cells, below)


def is_comment(row: Row) -> bool:
    # A word may start with #, but then no space follows, and a word that is # has a rating.
    first = row.cells[0]
    lone = first == "#" and not any(map(is_number, row.cells))
    return first.startswith("# ") or lone or (first.startswith("#") and row.filled == 1)


class Role(enum.Enum):
    """What a row near the top of a table is."""

    TITLE = enum.auto()
    HEADER = enum.auto()
    DATA_OR_TITLE = enum.auto()  # data, unless a header follows
    DATA = enum.auto()


class Parts(NamedTuple):
    """A table's rows. With no header, the titles are the rows before the first row of data."""

    titles: list[Row]
    header: Row | None
    body: list[Row]


def find_header(
    rows: list[Row],
    names: Collection[str] = (),
    *,
    least: int = 2,
    numeric: Sequence[int] = (),
    is_value: Callable[[str], bool] = is_number,
    evidence: Callable[[Row, list[Row]], Role | None] = lambda row, below: None,
) -> Parts:
    """Part a table's rows into titles, header and body. Every reader finds its header here.

    The header is the first row that has the expected `names`, or that the caller's `evidence`
    takes for one, given the rows below it. Failing that, it is the row just above the data, if
    that has text over the numbers.

    A row of which `evidence` says nothing is data if it has `least` cells, is no comment, and has a
    value in one of the `numeric` columns, should there be any.
    """
    start = None
    unnamed = None  # the last row above the data, if it could be a header
    for place, row in enumerate(rows):
        if place >= HEADER_WITHIN and start is not None:
            break
        cells = [row.cells[column] for column in numeric if column < len(row.cells)]
        given = [cell for cell in cells if not is_missing(cell)]
        values = list(map(is_value, given))
        if place < HEADER_WITHIN and _has_names(row, names, values):
            role: Role | None = Role.HEADER
        else:
            role = evidence(row, rows[place + 1 : place + 1 + _ROWS_BELOW])
        if role is Role.HEADER:
            return Parts(rows[:place], row, rows[place + 1 :])
        if role is None:
            full = row.filled >= least and not is_comment(row)
            if full and (any(values) or not numeric):
                role = Role.DATA_OR_TITLE
            elif start is None:
                unnamed = place if full and given else None
        if start is None and role in (Role.DATA, Role.DATA_OR_TITLE):
            start = place
        if role is Role.DATA:
            break
    if start is None:
        return Parts([], None, rows)
    if unnamed is not None and any(row.filled >= rows[unnamed].filled for row in rows[start:]):
        return Parts(rows[:unnamed], rows[unnamed], rows[unnamed + 1 :])
    return Parts(rows[:start], None, rows[start:])


def _has_names(row: Row, names: Collection[str], values: list[bool]) -> bool:
    """Tell whether a row is mostly `names`. `values` says which cells over numbers are values."""
    matches = sum(_is_among(cell, names) for cell in row.cells if cell) if names else 0
    # Words such as "score" are data where numbers stand beside them. Raters may be numbered.
    if values:
        return matches >= 2 and not all(values)
    return matches >= 4 or (matches >= 2 and 2 * matches > row.filled)


def qualtrics_rows(below: Sequence[Sequence[str]]) -> int:
    """Count the next rows up to Qualtrics' row of import ids, if that is one of the first two."""
    for place, cells in enumerate(below[:2]):
        if any(cell.lstrip('"').startswith(('{"ImportId"', "{'ImportId'")) for cell in cells):
            return place + 1
    return 0


def label_rows(header: Sequence[str], below: Sequence[Sequence[str]], sure: bool = True) -> int:
    """Count the rows under a header that only describe its columns, as a survey's export has.

    Unless it is `sure` to be a header, words that the next row shares with it show nothing.
    """
    if count := qualtrics_rows(below):
        return count
    if len(below) < 2 or any(map(is_number, first := below[0])):
        return 0
    names = list(map(header_key, header))
    keys = list(map(header_key, first))
    under = dict(zip(names, keys, strict=False))
    restated = {name for name, key in under.items() if name == key and name[1:]}
    surveyed = restated & _SURVEY_NAMES or len(_SURVEY_NAMES.intersection(keys)) > 1
    if surveyed or "openendedresponse" in keys or under.get("respondentid") == "":
        return 1
    over_numbers = set()
    over_words = set()  # phrases
    for place, label in enumerate(first):
        column = [row[place] for row in below[1:] if row[place:] and not is_missing(row[place])]
        if label in column and not is_missing(label) and keys[place] not in names:
            return 0  # a word of the data, such as a cue that comes again
        if column and not is_missing(label) and all(map(is_number, column)):
            over_numbers.add(label)
        elif " " in label.strip() and 4 * sum(" " in cell.strip() for cell in column) < len(column):
            over_words.add(label)
    if any(label[0].isdigit() for label in over_numbers) or not (sure or over_numbers):
        return 0
    # One sign alone may be a slip in the first row of data.
    reworded = {key for name, key in under.items() if name[2:] and name in key and name != key}
    asked = [label for label in over_words if label.endswith("?") or len(label.split()) > 3]
    wordy = bool(over_words) and all(" " in label.strip() for label in first if label)
    if len(restated) == 1 and not any(" " in label.strip() for label in first):
        restated.clear()  # "cue" is a word too
    signs = len(set(map(header_key, over_numbers)) | restated) + is_names(first)
    signs += bool(over_words and reworded) + (wordy and bool(over_numbers or asked))
    return int(signs > 1)


def name_like(header: Sequence[str], cells: Iterable[str]) -> set[str]:
    """Pick the cells that could start rows of no data. It is quick, so `no_data` need not be."""
    names = {name.strip(_AROUND_NAMES).lower() for name in header} - {""}
    names |= {"end of file", "extrainfo"}
    return {cell for cell in cells if cell.strip(_AROUND_NAMES).lower() in names}


def no_data(
    header: Sequence[str],
    rows_at: Callable[[slice], Sequence[Sequence[str]]],
    suspects: Iterable[int],
    where: Callable[[int], str],
) -> tuple[list[int], list[int]]:
    """Find the rows of a body that repeat its header, and those that a program put beside the data.

    Only the `suspects`, places of rows with a `name_like` cell, may be repeats.
    """
    names = list(map(header_key, header))
    repeats = []
    added = set[int]()
    for place in suspects:
        keys = list(map(header_key, cells := rows_at(slice(place, place + 1))[0]))
        given = list(filter(None, keys))
        known = {key for key in given if key[1:] and key in names}
        pairs = itertools.zip_longest(names, keys, fillvalue="")
        if given and all(name == key for name, key in pairs):
            repeats.append(place)
        elif given == ["endoffile"]:  # Gorilla's
            added.add(place)
        elif given == ["extrainfo"]:  # PsychoPy's: a name and a value in each row that follows
            notes = rows_at(slice(place, place + _ROWS_BELOW))
            short = itertools.takewhile(lambda row: not any(row[2:]), notes)
            added.update(range(place, place + len(list(short))))
        elif len(known) > 1 and 2 * len(known) > len(given) and not any(map(is_number, cells)):
            if all(name == key for name, key in zip(names, keys, strict=False) if key in known):
                repeats += [place] * (place > 0)  # the first row is for `label_rows` to judge
                continue
            if set(given) != set(names) and len({key.rstrip("0123456789") for key in given}) == 1:
                continue  # numbered keys, such as s1 and s7
            raise InputError(
                f"{where(place)} looks like another header, with its columns in another order. "
                "Give all the rows one order or, if it is data, rename the columns"
            )
    for start in [0, *(place + 1 for place in repeats)]:
        below = rows_at(slice(start, start + HEADER_WITHIN))
        below = below[: next((at - start for at in repeats if at >= start), None)]
        added.update(range(start, start + label_rows(header, below)))
    return repeats, sorted(added)


def closing_summaries(rows: Sequence[Sequence[str]], columns: Collection[int]) -> list[int]:
    """Find the last rows that start with a label such as "Total", and have no word in `columns`."""
    places = []
    for place in reversed(range(len(rows))):
        filled = {column: cell for column, cell in enumerate(rows[place]) if cell.strip()}
        if not filled:
            continue
        answers = "".join(filled.get(column, "") for column in columns)
        if not is_summary(filled[min(filled)]) or any(map(str.isalpha, answers)):
            break
        places.append(place)
    return places


def without_no_data(header: Row, body: list[Row], origin: str, unit: str) -> list[Row]:
    """Return a body without the rows that `no_data` finds, and warn of all but plain repeats."""
    like = name_like(header.cells, {cell for row in body for cell in row.cells[:2]})
    repeats, added = no_data(
        header.cells,
        lambda some: [row.cells for row in body[some]],
        [place for place, row in enumerate(body) if like and not like.isdisjoint(row.cells[:2])],
        lambda place: f"{origin}, {unit} {body[place].line}",
    )
    warn_left_out(origin, unit, [body[place].line for place in added], NO_DATA)
    gone = {*repeats, *added}
    return [row for place, row in enumerate(body) if place not in gone] if gone else body
