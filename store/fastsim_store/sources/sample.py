"""What the first lines of a text table say about its layout."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

from fastsim_store.errors import InputError
from fastsim_store.sources.base import Block, Request, check_shape
from fastsim_store.text.cells import DELIMITERS, STATED_DELIMITER
from fastsim_store.text.lines import skipped
from fastsim_store.text.numbers import NUMBER, is_value
from fastsim_store.text.streams import Stream

_MARKS = [mark.encode() for mark in DELIMITERS if mark != ":"]
# NNSE's files open with these, and numbers follow #singVals as they would a word.
METADATA = re.compile(rb"#(singVals|target|labels)\b")
_BRACKETED = re.compile(r"\s*\[.*\]\s*", re.DOTALL)
_LISTED = re.compile(r"\s*[({]?\s*[-+]?[\d.][-+\d.eE]*[ ,;|]+[-+]?[\d.]")
# A whole vector in brackets. NumPy breaks it over more lines than are sampled.
_VECTOR_CELL = re.compile(
    rb'([\t;,|])(?:"?\[ *-?\d[-+\d.e, ]*+\]"?(?:\1|$)'
    rb'|"?[\w.]+\(\[+ *-?\d|"\[ *-?\d[-+\d.e, ]{30,}+\n +-?\d)',
    re.M,
)
# As libraries print a vector: tensor([0.5, 2.0], device='cuda:0'), array([[0.5, 2.0]]), c(0.5, 2).
_PRINTED = re.compile(
    r"\s*(?:<tf\.Tensor[^\[]*|[\w.]+\()(\[.*\])[^\]]*\)>?\s*|\s*c(\(.*,.*\))\s*", re.S
)
_PRINTED_VALUE = re.compile(r"(?:np\.\w+|Decimal|tensor)\('?([^()']*)'?\)")
_BASE64 = re.compile(r"(?:[A-Za-z\d+/]{4})+(?:[A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?")
BASE64_ADVICE = (
    "seems to be base64, which does not say what type its values have. Decode it first. For "
    'OpenAI\'s float32: numpy.frombuffer(base64.b64decode(text), "<f4")'
)

HEADER = re.compile(rb"[ \t]*(\d{1,30})[ \t]+(\d{1,30})[ \t\r]*(?:\n|\Z)")
_LONGEST_HEADER = 2**16
_MOST_TITLES = 30
_NUMERAL = re.compile(rb"[\d.]+(?:e[+-]?\d+)?", re.IGNORECASE)


def values_at_end(line: bytes) -> int:
    """How many numbers follow the word, in a line of fields with white space between."""
    fields = line.split()[0 if line[:1].isspace() else 1 :]
    return sum(1 for _ in takewhile(_is_field, reversed(fields)))


def _is_field(field: bytes) -> bool:
    return bool(NUMBER.fullmatch(field)) or is_value(field) or field == b"NA"


def is_vector(cell: str) -> bool:
    """Whether one cell holds a list of values, in brackets or not."""
    if _BRACKETED.fullmatch(cell) or _PRINTED.fullmatch(cell):
        return any(map(is_value, listed_values(cell)[:2]))
    return (
        bool(_LISTED.match(cell))
        and not is_value(cell)
        and all(map(is_value, listed_values(cell)[:8]))
    )


def is_base64(cell: str) -> bool:
    unlike_a_name = cell.endswith("=") or (len(cell) >= 16 and not cell.islower())
    return unlike_a_name and bool(_BASE64.fullmatch(cell))


def listed_values(cell: str) -> list[str]:
    """The values in one cell, as Python prints a list, NumPy an array, or a join of them."""
    if "(" in cell:
        printed = _PRINTED.fullmatch(cell)
        cell = _PRINTED_VALUE.sub(r"\1", printed[1] or printed[2] if printed else cell)
    text = cell.strip().lstrip("[({").rstrip("])}").replace(";", " ").replace("|", " ")
    decimal_commas = "." not in text and re.search(r"\d,\d+ +-?\d|\d -?\d+,\d", text)
    return (text if decimal_commas else text.replace(",", " ")).split()


def find_delimiter(lines: Sequence[bytes]) -> bytes | None:
    """Find the delimiter that sets most numbers apart, or None if this is no table of numbers."""
    if lines and (stated := STATED_DELIMITER.fullmatch(lines[0].decode("latin-1"))):
        return stated[1].encode()
    if listed := bracket_delimiter(lines):
        return listed
    rows = [line for line in lines[-20:] if line.strip(b"\t;,| ")]
    numbers = {}
    for mark in _MARKS:
        counts = [_numbers(line, mark) for line in rows]
        # Any prose has some lines that end in a number.
        if sum(map(bool, counts)) * (2 if mark == b" " else 4) >= len(rows) > 0:
            numbers[mark] = sum(counts)
    # In a narrow table, numbers inside words can rival the values. The first line then decides.
    close = [mark for mark in numbers if 2 * numbers[mark] >= max(numbers.values())]
    if b"\t" in close and b" " in close:
        close.remove(b" ")
    in_first = [mark for mark in close if mark != b" " and mark in lines[0]]
    if in_first and not values_at_end(lines[0]):
        close = in_first
    return max(close, key=numbers.__getitem__, default=None)


def bracket_delimiter(lines: Sequence[bytes]) -> bytes | None:
    """Find the delimiter before a vector in brackets. Beside other numbers, [1] is a word."""
    if not (listed := _VECTOR_CELL.search(b"\n".join(lines[:4]))):
        return None
    line = next(line for line in lines if listed[0].partition(b"\n")[0] in line)
    return None if is_value(line.rpartition(listed[1])[2]) else listed[1]


def _numbers(line: bytes, mark: bytes) -> int:
    if mark == b" ":
        return values_at_end(line)
    first, *others = line.split(mark)
    return sum(map(is_value, others)) or (bool(others) and b"." in first and is_value(first))


def most_values(line: bytes) -> int:
    """Count the most numbers that any one delimiter sets apart in a line."""
    return max(_numbers(line, mark) for mark in _MARKS if mark in line or mark == b" ")


def is_title(line: bytes, dim: int) -> bool:
    """Whether a line above the first row is a comment or title. "#" and hashtags are words too."""
    values = values_at_end(line)
    fields = line.split()
    if METADATA.match(line) or (line.startswith(b"#") and values < min(dim, 2)):
        return True
    if fields[0] == b"#":
        return values < len(fields) - 1 and not any(map(is_value, fields[1:2]))
    if len(fields) == 1 and is_value(line) and not line.strip().isdigit():
        return False
    numbers = sum(map(is_value, fields[1:]))
    return dim > 1 and not values and len(fields) != dim + 1 and 2 * numbers < len(fields)


def find_shape(stream: Stream) -> re.Match[bytes] | None:
    """Find the line of two counts: first, or under titles, and over a row of that width."""
    head = stream.head(_LONGEST_HEADER)
    start = 0
    for _ in range(_MOST_TITLES):
        header = HEADER.match(head, start)
        if header and not head[:start].strip():
            return header
        if header:
            dim = int(header[2])
            row, end, _ = head[header.end() :].lstrip().partition(b"\n")
            cut = not end and len(head) == _LONGEST_HEADER
            fits = cut or dim <= len(_NUMERAL.findall(row)) <= dim + 2  # a word may have some
            return header if fits and dim > 1 else None
        line, end, _ = head[start:].partition(b"\n")
        if not end or (most_values(line) > 1 and not line.startswith(b"#")):
            return None
        start += len(line) + 1
    return None


def read_shape(stream: Stream, request: Request) -> tuple[int, int, int]:
    """Read the line of two counts. Give the rows, the dimensions and the next line's number."""
    if not (header := find_shape(stream)):
        raise InputError(f"{stream.name} does not start with a line of rows and dimensions")
    rows, dim = check_shape((int(header[1]), int(header[2])), stream.name)
    titles = stream.read(header.end())[: header.start()].split(b"\n")
    request.notes.extend(skipped(n, title) for n, title in enumerate(titles, 1) if title.strip())
    return rows, dim, len(titles) + 1


def wrong_count(name: str, declared: int, found: int | str) -> InputError:
    found = found if isinstance(found, str) else f"{found:,}"
    return InputError(f"the header of {name} declares {declared:,} rows, but it has {found}")


def counted(
    read: Callable[[int | None], Iterator[Block]], declared: int, request: Request, name: str
) -> Iterator[Block]:
    """The blocks of `read(limit)`. A limit at or past the count leaves it to be checked."""
    found = 0
    last = b""
    for words, vectors in read(request.limit if request.wanted(declared) < declared else None):
        room = max(0, (request.limit or declared + 1) - found)
        found = found + len(words)
        last = words[-1]
        yield words[:room], vectors[:room]
    if (found, last) == (declared + 1, b"<unk>"):
        request.notes.append("the header does not count the final <unk>, as GloVe's does not")
    elif found != request.wanted(declared):
        raise wrong_count(name, declared, found)
