"""What a store holds, and the sizes past which a source is refused. See docs/store-format.md."""

from typing import Any, NamedTuple

import numpy as np

FORMAT_NAME = "fastsim store"
FORMAT_VERSION = 1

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


def bucket_bits(rows: int) -> int:
    """An index has 2**bits buckets, which gives each 8 to 16 words."""
    return max(1, rows.bit_length() - 4)


def core_layouts(rows: int, dim: int) -> dict[str, Layout]:
    buckets = Layout(np.dtype("<i8"), 2 ** bucket_bits(rows) + 1)
    return {
        "vectors": Layout(np.dtype("<f4"), rows, dim),
        "norms": Layout(np.dtype("<f8"), rows, 2),
        "repeats": Layout(np.dtype("u1"), rows),
        "words/text": Layout(np.dtype("u1"), None),
        "words/offsets": Layout(np.dtype("<i8"), rows + 1),
        "index/exact/keys": Layout(np.dtype("<u8"), None),
        "index/exact/buckets": buckets,
        "index/folded/keys": Layout(np.dtype("<u8"), rows),
        "index/folded/buckets": buckets,
    }
