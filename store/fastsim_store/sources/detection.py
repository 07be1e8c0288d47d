"""Reading a stream in its format, told by content: .bin, .txt and .vec each stand for several."""

import re
from collections.abc import Callable

from fastsim_store.sources import fasttext
from fastsim_store.sources.arrow import PARQUET_MAGIC, STREAM_MAGIC, read_arrow_stream, read_parquet
from fastsim_store.sources.base import Request, Source
from fastsim_store.sources.delimited import is_header, read_delimited
from fastsim_store.sources.dialects import has_two_separators, list_delimiter
from fastsim_store.sources.fasttext import read_fasttext
from fastsim_store.sources.flat import flat_format, read_fbin, read_fvecs
from fastsim_store.sources.hdf5 import read_hdf5
from fastsim_store.sources.jsonl import is_json_lines, read_json_lines
from fastsim_store.sources.npy import read_npy
from fastsim_store.sources.plain import read_headerless, read_with_header
from fastsim_store.sources.safetensors import read_safetensors
from fastsim_store.sources.sample import (
    BASE64_ADVICE,
    HEADER,
    METADATA,
    bracket_delimiter,
    find_delimiter,
    find_shape,
    is_base64,
    is_vector,
    most_values,
    values_at_end,
)
from fastsim_store.sources.sparse import is_sparse, read_sparse
from fastsim_store.sources.word2vec import read_binary
from fastsim_store.text import arrays
from fastsim_store.text.cells import STATED_DELIMITER, usual
from fastsim_store.text.lines import first_lines, text_stream
from fastsim_store.text.lookalikes import NotATableError, refuse_lookalike
from fastsim_store.text.numbers import is_value
from fastsim_store.text.streams import Stream, unwrapped

_HEAD = 2**12
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_NUMERALS = re.compile(rb"[\t ,;:|][-+\d.eE,;:| \t\[({]{6,}+[\])}]?\s*$")

_Reader = Callable[[Stream, Request], Source]
_TEXT: dict[str, _Reader] = {
    "word2vec-text": read_with_header,
    "glove": read_headerless,
    "csv": read_delimited,
    "tsv": read_delimited,
    "jsonl": read_json_lines,
    "sparse": read_sparse,
}
_BINARY: dict[str, _Reader] = {
    "word2vec-binary": read_binary,
    "fasttext": read_fasttext,
    "npy": read_npy,
    "safetensors": read_safetensors,
    "parquet": read_parquet,
    "arrow": read_arrow_stream,
    "hdf5": read_hdf5,
    "fvecs": read_fvecs,
    "fbin": read_fbin,
}
FORMATS = (*_TEXT, *_BINARY)
ARCHIVES = ("zip", "tar")
_WITH_COLUMNS = ("csv", "tsv", "jsonl", "parquet", "arrow")


def _binary_format(stream: Stream) -> str | None:
    """Name a binary format, or return None for text. What is known to be no table is refused."""
    head = stream.head(_HEAD)
    if head.startswith(arrays.MAGIC):
        return "npy"
    if head.startswith(PARQUET_MAGIC) and _CONTROL.search(head):
        return "parquet"
    if head.startswith(STREAM_MAGIC) and head[7:12] == b"\0\x10\0\0\0":
        return "arrow"
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "zip"
    if head[257:265] in (b"ustar\x0000", b"ustar  \0"):
        return "tar"
    signed = head[4:10] == b'\0\0\0\0{"' or head.startswith(fasttext.MAGIC)
    if not signed and (flat := flat_format(stream)):
        return flat
    if head[5:9] == b"\0\0\0{":
        return "safetensors"
    if head.startswith(fasttext.MAGIC) or fasttext.lacks_only_magic(head):
        return "fasttext"
    if head.startswith(b"\x89HDF\r\n"):
        return "hdf5"
    refuse_lookalike(stream, vectors=True)
    if (header := HEADER.match(head)) and _is_binary_word2vec(stream, header):
        return "word2vec-binary"
    return None


def _is_binary_word2vec(stream: Stream, header: re.Match[bytes]) -> bool:
    """Tell binary rows from text. Damaged text must not pass, since any bytes would load."""
    body = stream.head(2**17)[header.end() :]
    if len(body) > 2**9 and b"\n" in body and not _CONTROL.search(body) and len(set(body)) > 12:
        return False
    lines = [line[:_HEAD] for line in body.split(b"\n", 8)[:8] if line.strip()]
    textual = 2 * sum(map(_is_text_row, lines))
    if textual > len(lines):
        return False
    size = min(4 * int(header[2]), _HEAD)
    values = body.partition(b" ")[2][:size]
    return bool(_CONTROL.search(values)) or (textual < len(lines) and len(values) == size)


def _is_text_row(line: bytes) -> bool:
    fields = line.split()[1:]
    return not _CONTROL.search(b"".join(fields)) and (
        most_values(line) > 0
        or 2 * sum(map(is_value, fields)) >= len(fields) > 0
        or bool(_NUMERALS.search(line))
    )


def _text_format(stream: Stream, columns_named: bool) -> str:
    """Name the format of text, which is UTF-8 with no byte-order mark."""
    name = stream.name
    head = stream.head(_HEAD)
    if is_json_lines(stream):
        return "jsonl"
    if is_sparse(head):
        return "sparse"
    if find_shape(stream):
        return "word2vec-text"
    binary = len(_CONTROL.findall(head)) > len(head) // 50
    lines = [] if binary and b"\n" not in head else first_lines(stream)
    rows = [line for line in lines if not METADATA.match(line)]
    if not rows and not binary:
        raise NotATableError(f"{name} holds no vectors")
    if not binary and (list_delimiter(rows) or bracket_delimiter(rows)):
        return "csv"
    if not binary and has_two_separators(rows):
        return "glove"
    delimiter = find_delimiter(rows)
    if delimiter is None and binary:
        raise NotATableError(
            f"{name} is binary data in no format that fastsim knows. If it is the .bin of GloVe's "
            "trainer, which is a dump of parameters with no words, convert the .txt beside it"
        )
    if delimiter is None and columns_named:
        return "glove"
    if delimiter is None:
        last = rows[-1].decode(errors="replace").strip()
        if last.startswith('"') and is_vector(last.strip('"')):  # its only column
            return "csv"
        if any(map(is_base64, re.split(r'[\s,;|"]+', last))):
            raise NotATableError(f"{name} has no numbers, but text that {BASE64_ADVICE}")
        raise NotATableError(
            f"{name} is not a table of vectors: its lines are not a word followed by numbers. "
            "For another order, name the columns with key= and columns= (--key, --columns)"
        )
    return "csv" if delimiter not in b" \t" or _has_cells(rows, delimiter) else "glove"


def _has_cells(rows: list[bytes], delimiter: bytes) -> bool:
    """Whether lines split by spaces or tabs came from R, pandas or a spreadsheet.

    Otherwise quotes are part of the words, as in GloVe's and Baroni's files.
    """
    rows = [row for row in rows[:12] if values_at_end(row) or not row.startswith(b"#")] or rows
    fields = (row.split(b"\t") if delimiter == b"\t" else row.split() for row in rows)
    table = [[field.decode(errors="replace") for field in row] for row in fields]
    width = usual(map(len, table))
    if delimiter == b"\t" and 2 * sum(map(_has_labels, table)) > len(table):
        return True
    for place, cells in enumerate(table[:4]):
        if len(cells) > max(1, width - 2) and is_header(cells, table[place + 1 :]):
            return True
        if values_at_end(rows[place]) >= min(2, len(table[-1]) - 1):
            break  # a header never comes after a row
    quoted = all(re.match(rb'".*"\s', row) for row in rows)
    # Decimal commas, or a vector in brackets.
    odd = sum("]" in cells[-1] or any(map(_has_decimal_comma, cells[1:])) for cells in table)
    return (
        quoted
        or bool(STATED_DELIMITER.fullmatch(rows[0].decode("latin-1")))
        or 2 * odd > len(table)
    )


def _has_labels(cells: list[str]) -> bool:
    """Tell whether a row has an index before the word, or a class after the values."""
    values = list(map(is_value, cells := [cell for cell in cells if cell.strip()]))
    indexed = len(cells) > 2 and cells[0].isdecimal() and cells[1].isalpha() and not values[1]
    return indexed or (len(cells) > 2 and values[-2] and cells[-1].isalpha() and not values[-1])


def _has_decimal_comma(cell: str) -> bool:
    return "," in cell and is_value(cell)


def identify(stream: Stream, request: Request) -> tuple[str, Stream]:
    """Return the format, and the stream as its reader wants it."""
    stream = unwrapped(stream, request.files)
    format = _binary_format(stream)
    if format not in ARCHIVES:
        format = request.format or format
    if format in _BINARY or format in ARCHIVES:
        return format, stream
    stream = text_stream(stream, request.files, request.encoding)
    return format or _text_format(stream, request.chooses_columns), stream


def read_format(format: str, stream: Stream, request: Request) -> Source:
    if format.startswith(("word2vec", "fasttext")):
        request.refuse_words(stream.name)
    if format not in (*_WITH_COLUMNS, "safetensors", "hdf5"):
        request.refuse_member(stream.name)
    if format not in (*_WITH_COLUMNS, "glove", "word2vec-text", "hdf5"):
        request.refuse_columns(stream.name)
    return (_TEXT | _BINARY)[format](stream, request)
