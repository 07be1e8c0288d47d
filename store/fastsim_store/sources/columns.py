"""Which columns of a file or a frame hold the keys, and which the values."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple
from uuid import UUID

from fastsim_store.errors import InputError, InputTypeError
from fastsim_store.sources.base import ColumnChoice, Request, listing
from fastsim_store.sources.sample import BASE64_ADVICE, is_base64, is_vector
from fastsim_store.support.display import quoted
from fastsim_store.text.headers import WORD_NAMES, header_key, is_statistic

# Row numbers, as R and pandas name them.
INDEX_NAMES = {"", "index", "row", "unnamed: 0", "__index_level_0__", "level_0", "...1"}
KEY_NAMES = {"id", *INDEX_NAMES}
# As `header_key` spells them; the earlier wins. Beside a caller's own id, a service may give one.
_ID_NAMES = ("customid", "id", "ids", "uuid", "guid", "uid", "pk")
# The id of this row or of something that it belongs to: doc_id, chunkId.
_SOME_ID = re.compile(r"(?i:.*[\W_]|doc|pm|[pq]|row|item|chunk)(?i:(uu)?ids?)|.*[a-z](Id|ID)s?")
# What was embedded. Where it repeats, so does the row.
_CONTENT = re.compile(r"text|sentence|content|document|passage|phrase|string|name|item|stimul|word")
_VECTOR_NAME = re.compile(r"(?i:embed|vector|(?<![a-z])(emb|vec)s?(?![a-z]))")
_NUMBERED = re.compile(r"(\D*)(\d+)(?:\.0+)?(\D*)")
_RANGE = re.compile(r"\.\.\.?|[:\-\u2026]")
FEW = 10  # columns of numbers, which beside a run or a vector are more likely ids and scores
SAMPLE_ROWS = 100


class Column(NamedTuple):
    name: str | None
    holds: str  # "text", "number" or "vector". Text is whatever is neither of the others
    cells: Sequence[Any] = ()  # the first few, except of vectors
    depth: int = 0  # how many names of enclosing fields its own starts with, parted by dots

    @property
    def own_name(self) -> str:
        return (self.name or "").split(".", self.depth)[-1].strip()

    @property
    def label(self) -> str | None:
        return None if self.name is None else self.own_name.lower()

    @property
    def is_aside(self) -> bool:
        """Whether its name says that it is no dimension."""
        label = self.label or "?"
        named = label in WORD_NAMES or label in KEY_NAMES or label == "_id"
        return named or is_statistic(label) or bool(_SOME_ID.fullmatch(self.own_name))

    @property
    def is_id(self) -> bool:
        return header_key(self.own_name) in _ID_NAMES or bool(_SOME_ID.fullmatch(self.own_name))

    @property
    def names_vectors(self) -> bool:
        return bool(_VECTOR_NAME.search(self.name or "")) and "sparse" not in str(self.name).lower()

    @property
    def describes_a_text(self) -> bool:
        """Whether it counts or lists the words of a passage, as one called tokens may."""
        return str(self.label).endswith("s") and not (self.holds == "text" and self.could_be_keys)

    @property
    def could_be_keys(self) -> bool:
        """Whether it holds text or whole numbers, and no flags, dates or nested fields."""
        keys = (c for c in self.cells if isinstance(c, str | bytes | Integral | UUID))
        return not self.cells or any(not isinstance(key, bool) for key in keys)

    def differs(self, share: float = 0.9) -> bool:
        """Tell whether it tells that share of the first rows apart."""
        return len(set(map(str, self.cells))) >= share * len(self.cells)


def choose_columns(
    columns: Sequence[Column], origin: str, request: Request, need_words: bool
) -> ColumnChoice:
    """Find the places of the keys and the values. Later shards follow the first one's choice."""
    if request.choices and (request.key is None or request.columns is None):
        return _as_in(request.choices[0], columns, origin)
    word = None if request.key is None else _place(columns, str(request.key), origin)
    if request.columns is not None:
        values = [place for name in request.columns for place in _places(columns, name, origin)]
        if word in values or not values or len(set(values)) < len(values):
            raise InputError(
                "columns= (--columns) must name each column of values once, and no key"
            )
        if request.choices:
            values = _in_order_of(request.choices[0], columns, values)
    else:
        free = [Column(c.name, "text") if p == word else c for p, c in enumerate(columns)]
        values = _value_columns(free, word, origin, request)
    listed = len(values) == 1 and _holds_vectors(columns[values[0]], origin)
    others = sorted(set(range(len(columns))) - set(values))
    keys = ""
    if word is None and need_words:
        word = _key_column(columns, others, origin)
        if word is None and values and not listed and request.columns is None:
            _require_plain_array(columns, values, origin)
        passed_over = [columns[p] for p in others if p != word and columns[p].holds == "text"]
        if passed_over and (word is None or columns[word].label not in ("", None, *WORD_NAMES)):
            chosen = "row numbers" if word is None else f"from {_name(columns, word)}"
            keys = f"the keys are {chosen}. To choose another column, use key= (--key)"
    unused = [_name(columns, place) for place in others if place != word]
    if unused and request.columns is None:
        advice = ". To choose others, use columns= (--columns)"
        numeric = any(columns[place].holds != "text" for place in others if place != word)
        request.notes.append(f"columns left out: {listing(unused)}{advice * numeric}")
    request.notes.extend([keys] * bool(keys))
    choice = ColumnChoice(origin, [column.name for column in columns], word, values, listed)
    request.choices.append(choice)
    return choice


def _as_in(first: ColumnChoice, columns: Sequence[Column], origin: str) -> ColumnChoice:
    """Find the columns that were chosen in the first shard, or refuse a shard that differs."""
    names = [column.name for column in columns]
    headless = len(names) == len(first.names) and all(n in (None, "row") for n in names)
    if names == first.names or headless:  # as when a file with a header is cut into parts
        return first._replace(origin=origin)
    chosen = {first.names[place] for place in (first.word, *first.values) if place is not None}
    # pandas saves an index only for the shards in which it is no plain range.
    spare = INDEX_NAMES - chosen
    lacks = [name for name in first.names if name not in spare and name not in names]
    adds = [name for name in names if name not in spare and name not in first.names]
    if lacks or adds or len(set(names)) < len(names):
        found = [
            f"{verb} {listing(quoted(name) if name else 'an unnamed one' for name in some)}"
            for verb, some in (("lacks", lacks), ("adds", adds))
            if some
        ]
        raise InputError(
            f"the columns of {origin} differ from those of {first.origin}: it "
            f"{' and '.join(found) or 'has others'}. If both have the keys and the values, "
            "name those with key= and columns= (--key, --columns)"
        )
    places = {name: place for place, name in enumerate(names)}
    word = None if first.word is None else places[first.names[first.word]]
    values = [places[first.names[place]] for place in first.values]
    return ColumnChoice(origin, names, word, values, first.listed)


def _in_order_of(first: ColumnChoice, columns: Sequence[Column], values: list[int]) -> list[int]:
    """Order a later shard's dimensions as the first one's: a range follows each file's order."""
    places = {columns[place].name: place for place in values}
    names = first.value_names
    same = len(places) == len(values) == len(names) and places.keys() == set(names)
    return [places[name] for name in names] if same else values


def _find(columns: Sequence[Column], name: str) -> int | None:
    """Find a column by name or, failing that, by number from 1."""
    for found in ([c.name == name for c in columns], [c.label == name.lower() for c in columns]):
        if any(found):
            return found.index(True)
    return int(name) - 1 if name.isdecimal() and 0 < int(name) <= len(columns) else None


def _place(columns: Sequence[Column], name: str, origin: str) -> int:
    if (place := _find(columns, name)) is None:
        known = listing(_name(columns, place) for place in range(len(columns)))
        raise InputError(f"{origin} has no column {quoted(name)}; it has {known}")
    return place


def _places(columns: Sequence[Column], name: str, origin: str) -> Sequence[int]:
    """Find one column, or a range such as V1:V300, whose end may be left open."""
    for mark in _RANGE.finditer(name) if _find(columns, name) is None else ():
        first = name[: mark.start()]
        last = name[mark.end() :]
        start = _find(columns, first)
        stop = _find(columns, last) if last else len(columns) - 1
        # With columns called 0 to 299, "3:302" is a range of numbers at both ends.
        if start is not None and stop is not None and last and first.isdecimal():
            named = [columns[start].name == first, columns[stop].name == last]
            start, stop = (start, stop) if all(named) or not any(named) else (int(first) - 1, stop)
        if start is not None and stop is not None and 0 <= start <= stop:
            return range(start, stop + 1)
    return [_place(columns, name, origin)]


def _value_columns(
    columns: Sequence[Column], word: int | None, origin: str, request: Request
) -> list[int]:
    places = [place for place, column in enumerate(columns) if column.holds == "vector"]
    if not places and sum(column.holds == "number" for column in columns) < FEW:
        likely = [p for p, c in enumerate(columns) if c.cells and _may_be_vectors(c)]
        places = [place for place in likely if _holds_vectors(columns[place], origin)]
    if not places:
        request.refuse_member(origin)
        return _number_columns(columns, word, origin)
    chosen = [place for place in places if columns[place].name == request.member]
    if request.member is None:
        # Beside an embedding, other lists are token ids, spans or sparse weights.
        ranks = [(not columns[place].names_vectors, columns[place].depth) for place in places]
        chosen = [place for place, rank in zip(places, ranks, strict=True) if rank == min(ranks)]
    if len(chosen) != 1:
        raise InputError(
            f"name the column of vectors in {origin} with columns= (--columns) or member= "
            f"(--member). It has {listing(str(columns[place].name) for place in places)}"
        )
    return chosen


def _may_be_vectors(column: Column) -> bool:
    """Tell whether a column of text is named as vectors are, or has lists of fractions."""
    if column.holds != "text" or column.label in WORD_NAMES:
        return False
    named = column.names_vectors or column.label == "values"
    return named or bool(re.match(r"[\w.]*[\[({]+\s*-?\d*\.\d*\b.*[ ,]", str(column.cells[0])))


def _holds_vectors(column: Column, origin: str) -> bool:
    """Tell whether each cell is a list, or text that spells one. Encoded bytes are refused."""
    if column.names_vectors and any(isinstance(cell, list) and cell for cell in column.cells[:8]):
        raise InputError(f"{origin}: the lists in {quoted(column.name or '')} do not hold numbers")
    texts = [cell for cell in column.cells[:8] if isinstance(cell, str) and cell]
    if column.holds != "text" or not texts:
        return column.holds == "vector"
    if all(map(is_base64, texts)):
        raise InputError(f"{origin}: column {quoted(column.name or '')} {BASE64_ADVICE}")
    return 2 * sum(map(is_vector, texts)) > len(texts)


def _number_columns(columns: Sequence[Column], word: int | None, origin: str) -> list[int]:
    """Find the values: a numbered run of columns, or else all but the labels at either side."""
    plain = [
        place
        for place, column in enumerate(columns)
        if column.holds == "number" and not column.is_aside and (place or column.label != "")
    ]
    values = _runs(columns, word, len(plain)) or list(
        range(plain[0], plain[-1] + 1) if plain else ()
    )
    stray = [place for place in values if columns[place].holds == "text"]
    if stray and (word in stray or not any(c.holds == "text" for c in columns[: values[0]])):
        # The words part the values from an index or a count on their other side.
        sides = [p for p in plain if p > stray[-1]], [p for p in plain if p < stray[0]]
        if sum(map(len, sides)) == len(plain):
            side = max(sides, key=len)
            return list(range(side[0], side[-1] + 1))
    if stray:
        raise InputTypeError(
            f"{origin}: column {_name(columns, stray[0])} does not hold numbers. Choose the "
            "columns of values with columns= (--columns)"
        )
    return values


def _runs(columns: Sequence[Column], word: int | None, numeric: int) -> list[int]:
    """Find the columns with names such as V1 to V300 or 0 to 299, if those are the dimensions."""
    families: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)
    for place, column in enumerate(columns):
        if place != word and (match := _NUMBERED.fullmatch(column.label or "")):
            family = families[match[1], match[3]]
            # R's read.table calls the words V1.
            if not column.is_aside and (family or column.holds == "number"):
                family[place] = int(match[2])
    runs = [
        run
        for run in families.values()
        if len(run) > 1 and max(run.values()) - min(run.values()) < 2 * len(run)
    ]
    longest = max(map(len, runs), default=0)
    runs = [run for run in runs if len(run) > FEW or 4 * len(run) > longest]
    places = sorted(place for run in runs for place in run)
    # Among the context words of a table of counts, some may be 1, 2 and 3.
    starts = any(min(run.values()) <= 2 for run in runs)
    return places if 2 * len(places) > numeric or (starts and numeric - len(places) <= FEW) else []


def _key_column(columns: Sequence[Column], places: list[int], origin: str) -> int | None:
    """Choose the words, else an id, else text, else an index: whichever tells the rows apart."""
    named = [p for name in WORD_NAMES for p in places if columns[p].label == name]
    if worded := [place for place in named if not columns[place].describes_a_text]:
        return worded[0]
    places = [p for p in places if columns[p].holds != "vector" and columns[p].could_be_keys]
    texts = [place for place in places if columns[place].holds == "text"]
    if 0 in texts and columns[0].label == "":  # R's row names, or pandas' index
        return 0
    keys = {place: header_key(columns[place].own_name) for place in places}
    ids = [place for name in _ID_NAMES for place in places if keys[place] == name]
    telling = [place for place in ids if columns[place].differs()]
    if telling := telling or [p for p in places if columns[p].is_id and columns[p].differs(1)]:
        return telling[0]
    index = [p for p in places if (columns[p].label or "") in INDEX_NAMES and columns[p].differs()]
    index = [place for place in index if columns[place].name is not None or place == 0]
    unlabelled = [place for place in texts if columns[place].label not in KEY_NAMES]
    texts = [place for place in unlabelled if not columns[place].is_aside] or unlabelled or texts
    contents = [place for place in texts if not keys[place] or _CONTENT.search(keys[place])]
    choices = texts if contents or any(columns[place].differs() for place in texts) else []
    if len(telling := [p for p in choices if columns[p].differs()]) == 1 and telling[0] in contents:
        return telling[0]
    if len(choices) > 1:
        raise InputError(
            f"{origin} has several columns that do not hold numbers "
            f"({listing(_name(columns, place) for place in choices)}). "
            "Name the one with the words with key= (--key)"
        )
    return next(iter(choices + ids + [p for p in named if p in places] + index), None)


def _require_plain_array(columns: Sequence[Column], values: list[int], origin: str) -> None:
    """Refuse to number the rows if a column of numbers may be the keys, or the header the words."""
    numbered = all(
        c.name is None or _NUMBERED.fullmatch(c.name) for c in (columns[p] for p in values)
    )
    if not numbered or any(
        columns[p].holds == "number" for p in set(range(len(columns))) - {*values}
    ):
        worded = sum(len(c.label or "") > 1 and str(c.label).isalpha() for c in columns)
        raise InputError(
            f"{origin} has no column of words. Name one with key= (--key), give the words with "
            "words= (--words), or name the values with columns= (--columns) to number the rows"
            + ". If its columns are the words, transpose it"
            * (2 * worded > len(columns))
        )


def key_array(
    arrays: Mapping[str, bool],
    first_cells: Callable[[str], Sequence[Any]],
    origin: str,
    request: Request,
) -> str | None:
    """Choose the array of keys beside a table. `arrays` says of each list if it holds text.

    The order is that of columns. But an array may belong to another table, so a tie is refused.
    """
    if request.columns is not None or (request.key is not None and not arrays):
        request.refuse_columns(origin)
    if request.key is not None and request.key not in arrays:
        raise InputError(
            f"{origin} has no array {quoted(str(request.key))}, only {listing(arrays)}"
        )
    if request.key is not None or request.words is not None:
        return None if request.key is None else str(request.key)
    own = {name: header_key(posixpath.basename(name)) for name in arrays}
    texts = [name for name in arrays if arrays[name]]
    best = next((key for key in _ID_NAMES if key in own.values()), None)
    ids = [name for name in arrays if own[name] == best]
    some_ids = [name for name in arrays if _SOME_ID.fullmatch(posixpath.basename(name))]
    found = [name for name in texts if own[name] in WORD_NAMES]
    if not (found or ids) and len(some_ids) == 1:
        ids = [name for name in some_ids if Column(name, "text", first_cells(name)).differs(1)]
    found = found or ids or texts or some_ids
    if len(found) > 1:
        raise InputError(
            f"{origin} has several arrays of text or ids ({listing(found)}). "
            "Name one with key= (--key), or give the words with words= (--words)"
        )
    if ids and found == ids and set(texts) - set(found):
        request.notes.append(
            f"the keys are from {quoted(found[0])}. To choose another array, use key= (--key)"
        )
    return next(iter(found), None)


def _name(columns: Sequence[Column], place: int) -> str:
    name = columns[place].name
    return quoted(name) if name else str(place + 1)
