"""What a store holds, and the sizes past which a source is refused. See docs/store-format.md."""

from typing import Any, NamedTuple

import numpy as np

FORMAT_NAME = "fastsim store"
FLOAT32_FORMAT = 1
NARROW_FORMAT = 2

FLOAT32 = np.dtype("<f4")
# NumPy has no such type. A record keeps its bits from being taken for a whole number.
BFLOAT16 = np.dtype([("bfloat16", "<u2")])
# The types that a store keeps as they came. Each is exact in float32.
NARROW = {
    np.dtype("<f2"): "float16",
    BFLOAT16: "bfloat16",
    np.dtype("i1"): "int8",
    np.dtype("u1"): "uint8",
}

_CHUNK_BYTES = 2**20
# The arrays whose rows are read from all over, and so have a check each.
SCATTERED = ("vectors", "subwords/ngrams")

MAX_DIM = 65_536
MAX_ROWS = 2**31 - 1
MAX_WORD_BYTES = 2**16
# Room for MAX_DIM numbers at float64's full length.
MAX_LINE_BYTES = 2**21
# A description that has to be parsed whole: safetensors' header, a tokenizer, spaCy's strings.
MAX_JSON_BYTES = 2**29
# The longest character n-gram of a fastText model.
MAX_NGRAM = 64


class Layout(NamedTuple):
    dtype: np.dtype[Any]
    rows: int | None  # None where only the file knows
    width: int = 1


def chunk_rows(row_bytes: int) -> int:
    """How many rows share a checksum, and in /vectors a chunk."""
    return max(1, _CHUNK_BYTES // row_bytes)


def row_checks_layout(rows: int) -> Layout:
    return Layout(np.dtype("<u4"), rows)


def format_version(values: np.dtype[Any]) -> int:
    return NARROW_FORMAT if values in NARROW else FLOAT32_FORMAT


def bucket_bits(rows: int) -> int:
    """An index has 2**bits buckets, which gives each 8 to 16 words."""
    return max(1, rows.bit_length() - 4)


def core_layouts(rows: int, dim: int, values: np.dtype[Any] = FLOAT32) -> dict[str, Layout]:
    buckets = Layout(np.dtype("<i8"), 2 ** bucket_bits(rows) + 1)
    return {
        "vectors": Layout(values, rows, dim),
        "norms": Layout(np.dtype("<f8"), rows, 2),
        "repeats": Layout(np.dtype("u1"), rows),
        "words/text": Layout(np.dtype("u1"), None),
        "words/offsets": Layout(np.dtype("<i8"), rows + 1),
        "index/exact/keys": Layout(np.dtype("<u8"), None),
        "index/exact/buckets": buckets,
        "index/folded/keys": Layout(np.dtype("<u8"), rows),
        "index/folded/buckets": buckets,
    }
