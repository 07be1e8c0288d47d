"""Which kind of task a user's table holds, and which of its columns is which."""

import re
import string
from collections.abc import Sequence

from fastsim.datasets.table import UserTable
from fastsim_store.errors import InputError, warn_caller
from fastsim_store.text.headers import ASIDE_NAMES, PAIR_NAMES, header_key

RATING_NAMES = [
    *("rating", "score", "similarity", "relatedness", "sim", "mean", "humanmean", "meanrating"),
    *("meanscore", "average", "averagescore", "avgscore", "avg", "gold", "human", "simlex999"),
    "value",
]
_SAYS_RATING = re.compile(
    r"\b(rating|rated|judge?ment|simlex|sim\b|cosine|strength|synonym|associat|label\b|gold\b)"
    r"|simil|related|ähnlich|aehnlich|bewertung|gelijkenis|semelhan|semejan|podob|benzer"
    r"|сходств|близост|оценк|相似|相关|類似|评分|유사"
)
_SAYS_DISTANCE = re.compile(
    r"\bdist\b|distan[cz]|distância|dissim|disimil|\bunrelated|un(ä|ae)hnlich|abstand|afstand"
    r"|odległ|расстоян|距离|距離|非類似|거리"
)
_SAYS_SIMILARITY = re.compile(r"(?<!dis )\b(sim\b|simil)")  # as in dist_sim: distributional
_SEMANTIC = re.compile(r"(?i)^sem(?=[\W_]*dist)")  # elsewhere, sem is a standard error
# These say so only by themselves: "mean score" does, "mean valence" does not.
_GENERAL = {
    *("score", "scores", "mean", "median", "average", "avg", "value", "human", "humans", "gold"),
    *("final", "overall", "z", "norm", "normalised", "normalized", "scaled", "raw", "rel"),
    *("is", "same", "match", "mittelwert", "wert", "moyenne", "note", "media", "punteggio"),
}
_SAYS_OTHERWISE = {
    *("rt", "rts", "time", "latency", "ms", "sd", "std", "stdev", "se", "sem", "var", "variance"),
    *("n", "count", "num", "number", "freq", "frequency", "id", "rank"),
}
# What R, pandas and people call a column that has no name.
_NO_NAME = re.compile(r"[a-z]?|(v|x|col|column|unnamed)?\W*\d+", re.IGNORECASE)
_ADVICE = "name the two words' columns and the rating's (--columns)"

_ANALOGY_NAMES = [
    ("a", "astar", "b", "bstar"),
    ("a", "astar", "b", "answer"),
    ("a", "astar", "b", "answers"),
    ("word1", "word2", "word3", "word4"),
    ("word1", "word2", "word3", "target"),
    ("w1", "w2", "w3", "w4"),
    ("worda", "wordb", "wordc", "wordd"),
    ("a", "b", "c", "d"),
    ("a", "b", "c", "answer"),
    ("a", "b", "c", "expected"),
]
_PROBE_NAMES = ["probe", "question", "stem", "prompt", "word", "target", "cue"]
_ANSWER_NAMES = ["answer", "correct", "correctanswer", "key", "solution"]
_CHOICE_NAME = re.compile(r"(choice|option|candidate|alternative|distractor|c)(\d+|[a-h])|[a-h]")
SECTION_NAMES = ["section", "category", "relation", "type"]
# Parts of speech, as WordNet, the Penn Treebank and Universal Dependencies tag them.
_TAG = re.compile(
    r"[nvajrs]|noun|verb|adj(ective)?|adv(erb)?|propn|nnp?s?|vb[dgnpz]?|jj[rs]?|rb[rs]?", re.I
)
_BATS = re.compile(r"[IDEL]\d\d \[[^/]+\]\.txt$")  # "I01 [noun - plural_reg].txt"
NAMES = {
    *(name for names in PAIR_NAMES + _ANALOGY_NAMES for name in names),
    *RATING_NAMES,
    *_PROBE_NAMES,
    *_ANSWER_NAMES,
    *SECTION_NAMES,
    *ASIDE_NAMES["note"],
    *("choice", "option", "candidate", "alternative", "distractor"),
}
_ORDER = (
    "two words and a rating; or a, a*, b and the answer; or a probe, its choices and the answer"
)


def _words_of(name: str) -> list[str]:
    """Split a column's name into words. There are none if it names a count, a time or a spread."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return [] if _SAYS_OTHERWISE.intersection(words) else words


def says_distance(name: str) -> bool:
    words = " ".join(_words_of(_SEMANTIC.sub("", name)))
    return bool(_SAYS_DISTANCE.search(words)) and not _SAYS_SIMILARITY.search(words)


def says_rating(name: str) -> bool:
    if not (words := _words_of(name)) or says_distance(name):
        return False
    return bool(_SAYS_RATING.search(" ".join(words))) or _GENERAL.issuperset(words)


def _rating_column(table: UserTable, numbers: list[int]) -> int:
    """Find the ratings' column: the one that is named so, or else the only one of numbers."""
    header = table.header or [""] * table.width
    named = sorted({place for name in RATING_NAMES if (place := table.find(name)) is not None})
    measured = [c for c in numbers if any(cell[-1:].isdigit() for cell in table.cells(c))]
    candidates = (
        [column for column in named if column in numbers]
        or named
        or [column for column in numbers if says_rating(header[column])]
        or [column for column in numbers if says_distance(header[column])]
        or measured  # rather than yes-or-no answers beside them
        or numbers
    )
    if not candidates:
        raise InputError(f"{table.origin} has no column of ratings")
    column = candidates[0]
    if len(candidates) > 1:
        doubt = f"{table.origin} has numbers in {', '.join(map(table.label, candidates))}"
        if table.header or table.delimiter == ",":
            raise InputError(f"{doubt}: {_ADVICE}, or every rater's to average them")
        warn_caller(f"{doubt}; the first is taken as the rating. For another, {_ADVICE}")
    elif column not in named and not (says_rating(header[column]) or says_distance(header[column])):
        numbering = column == 0 and len(table) > 1 and table.counts_rows(column)
        if numbering or not _NO_NAME.fullmatch(header[column]):
            warn_caller(
                f"{table.origin}: {table.label(column)} is taken as the rating, though nothing "
                f"says that it is one. To confirm it or choose another, {_ADVICE}"
            )
    return column


def given_columns(
    table: UserTable, kind: str | None, columns: Sequence[str | int]
) -> tuple[str, list[int]]:
    places = []
    for column in columns:
        place = table.find(column) if isinstance(column, str) else None
        if place is None and str(column).isdecimal():
            place = int(column) - 1
        if place is None or not 0 <= place < table.width:
            known = ", ".join(map(table.label, range(table.width)))
            raise InputError(f"{table.origin} has no column {column!r}; it has {known}")
        places.append(place)
    numeric = table.numeric_columns()
    if [place in numeric for place in places] == [False, False] + [True] * max(1, len(places) - 2):
        kind = kind or "pairs"
    kind = kind or {2: "analogies", 3: "pairs", 4: "analogies"}.get(len(places), "choices")
    fits = {"pairs": len(places) >= 3, "analogies": len(places) in (2, 4)}
    if not fits.get(kind, len(places) > 3):
        raise InputError(f"columns must name, in this order: {_ORDER}")
    return kind, places


def recognised_columns(table: UserTable, kind: str | None) -> tuple[str, list[int]]:
    """Tell the kind of table, and its columns as in `_ORDER`: by name, or else by content."""
    numeric = table.numeric_columns()
    keys = [header_key(name) for name in table.header or [""] * table.width]
    wanted = [column for column in range(table.width) if keys[column] not in ASIDE_NAMES["note"]]
    used = [column for column in wanted if 2 * table.cells(column).count("") <= len(table)]
    words = [c for c in used if c not in numeric and keys[c] not in SECTION_NAMES]
    numbers = [column for column in used if column in numeric]
    numbers = [column for column in numbers if not table.counts_rows(column)] or numbers
    # A column that is mostly blank holds the ratings if it says so, or if no other could.
    sparse = [column for column in wanted if column in numeric and column not in used]
    rated = [c for c in sparse if table.header and says_rating(table.header[c])]
    if len(words) != 4 and all(map(table.counts_rows, numbers)):
        numbers = sparse or numbers
    else:
        numbers = sorted(numbers + rated)

    def allowed(candidate: str) -> bool:
        return kind in (None, candidate)

    probe = table.find(*_PROBE_NAMES)
    answer = table.find(*_ANSWER_NAMES)
    if allowed("choices") and probe is not None and answer is not None:
        others = [column for column in range(table.width) if column not in (probe, answer)]
        choices = [column for column in others if _CHOICE_NAME.fullmatch(keys[column])]
        # An answer's letter or number refers to the columns' names, whatever their order.
        choices.sort(key=lambda column: (len(keys[column]), keys[column]))
        if choices := choices or [column for column in others if column in words]:
            return "choices", [probe, *choices, answer]
    if allowed("analogies") and (places := _named(table, _ANALOGY_NAMES)):
        return "analogies", places
    if (
        allowed("pairs")
        and (numbers or len(words) != 4)
        and (places := _named_pair(table, numeric))
    ):
        return "pairs", [*places, _rating_column(table, [c for c in numbers if c not in places])]
    tags = [c for c in words if all(map(_TAG.fullmatch, filter(None, table.cells(c))))]
    if allowed("choices") and (places := _choice_columns(table, words, numbers, tags, bool(kind))):
        return "choices", places
    if len(words) - len(tags) >= 2 and (numbers or len(words) != 4):
        words = [column for column in words if column not in tags]
    if allowed("analogies") and len(words) == 4 and (kind or not numbers):
        return "analogies", words
    if len(words) == 2 and (kind == "analogies" or (not kind and _BATS.search(table.origin))):
        return "analogies", words
    if allowed("pairs") and numbers and len(words) >= 2:
        # A column of few values, such as a condition, is not one of the pair.
        words = [c for c in words if max(map(len, table.cells(c))) > 1] if words[2:] else words
        varied = [c for c in words if len(set(table.cells(c))) > min(10, len(table) // 2)]
        if len(pair := words if len(words) == 2 else varied) == 2:
            return "pairs", [*pair, _rating_column(table, numbers)]
    if len(words) == 2 and not numbers and not kind:
        raise InputError(
            f"{table.origin} has two columns of words and no ratings. If each line is an example "
            'of one relation, as in BATS, pass kind="analogies" (--kind analogies)'
        )
    raise InputError(
        f"cannot tell which columns of {table.origin} to use. Name them (--columns), in this "
        f"order: {_ORDER}. {table.where(0)} has: {' | '.join(table.rows[0].cells)[:200]}"
    )


def _choice_columns(
    table: UserTable, words: list[int], numbers: list[int], tags: list[int], asked: bool
) -> list[int]:
    """Find a probe, its choices, and a last column that names one of them in most rows."""
    places = sorted(words + numbers)
    if places and places[0] in numbers and (len(table) > 1 or len(places) > 5):
        numbering = table.counts_rows(places[0])
        places = places[numbering:]
        numbers = numbers[numbering:]
    if len(places) <= (3 if asked else 4):
        return []
    name = table.header[places[-1]] if table.header else ""
    rated = says_rating(name) and header_key(name) not in ("label", "gold")
    if not asked and (rated or set(numbers + tags) - {places[-1]}):
        return []
    answers = [answer_place([row.cells[place] for place in places]) for row in table.rows]
    return places if asked or 2 * answers.count(None) < len(answers) else []


def _named(table: UserTable, spellings: Sequence[tuple[str, ...]]) -> list[int]:
    for names in spellings:
        places = [place for name in names if (place := table.find(name)) is not None]
        if len(places) == len(names):
            return places
    return []


def _named_pair(table: UserTable, numeric: list[int]) -> list[int]:
    """Find the two words' columns by name. Beside words, a `response` in numbers is a rating."""
    for first, second in PAIR_NAMES:
        if places := _named(table, [(first, second)]):
            alike = (places[0] in numeric) == (places[1] in numeric)
            if alike or second not in ("response", "target", "candidate") or first == "prime":
                return places
    return []


def answer_place(cells: list[str]) -> int | None:
    """Which choice the last cell names: by its word, its number from 1 or its letter."""
    *choices, answer = cells[1:]
    folded = [choice.casefold() for choice in choices]
    mark = answer.casefold()
    if answer and mark in folded:
        return choices.index(answer) if answer in choices else folded.index(mark)
    mark = re.sub(r"[.,]0+$", "", mark).strip("().")
    for place, letter in enumerate(string.ascii_lowercase[: len(choices)]):
        if choices[place] and mark in (letter, str(place + 1)):
            return place
    return None
