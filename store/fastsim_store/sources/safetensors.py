"""A model's input token table in safetensors: a JSON header, then each tensor's bare values."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from math import prod
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastsim_store.errors import InputError
from fastsim_store.format.layout import BFLOAT16, MAX_JSON_BYTES
from fastsim_store.format.rows import widened
from fastsim_store.sources.base import Block, Request, Source, check_shape, listing
from fastsim_store.sources.named import read_each, vector_names
from fastsim_store.sources.tokenizer import Finder, parse_json, read_json, read_tokens
from fastsim_store.sources.vocabulary import given_words, labelled, sibling_vocabulary
from fastsim_store.support.display import quoted
from fastsim_store.support.positional import read_at
from fastsim_store.text.arrays import Header
from fastsim_store.text.streams import Stream, open_path, reading, truncated

_DTYPES: dict[str, DTypeLike] = {
    **{"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": BFLOAT16},
    **{"I64": "<i8", "I32": "<i4", "I16": "<i2", "I8": "i1"},
    **{"U64": "<u8", "U32": "<u4", "U16": "<u2", "U8": "u1"},
}

_WEIGHTS = "model.safetensors"
_INDEX = "model.safetensors.index.json"
_TOKENIZERS = ("tokenizer.json", "vocab.json", "vocab.txt", "config.json")
_OWN_NAME = re.compile(r"(?!model\b).*\.safetensors$")
PADDING = "padding rows without a token, dropped"
# What the architectures call their token table. "shared" leads, as T5 and BART also keep copies.
_TABLE_NAMES = [
    *("shared", "word_embeddings", "wte", "embed_tokens", "tok_embeddings", "embed_in"),
    *("word_embedding", "token_embedding", "embeddings", "embedding"),
]
_WEIGHT = re.compile(r"\.q?weight(_packed)?$")
# What MLX, GPTQ, AWQ, bitsandbytes and compressed-tensors keep beside a table's codes.
_QUANTISED = r"(\.weight)?[._](scales?|scale_inv|biases|qzeros|zero_point|absmax|SCB|quant_.*)"


@dataclass(frozen=True)
class Tensor:
    file: BinaryIO
    origin: str
    kind: str
    shape: tuple[int, ...]
    offset: int

    def read(self, start: int, stop: int) -> NDArray[Any]:
        values = np.empty((stop - start, *self.shape[1:]), _DTYPES[self.kind])
        with reading(self.origin):
            if not read_at(self.file.fileno(), values, self.offset + start * values.strides[0]):
                raise truncated(self.origin)
        return values


class Tensors:
    def __init__(self, stream: Stream, request: Request) -> None:
        self._name = stream.name
        length = int.from_bytes(stream.exactly(8), "little")
        if length > MAX_JSON_BYTES:
            raise InputError(
                f"{stream.name} declares a header of {length:,} bytes; "
                f"the limit is {MAX_JSON_BYTES:,}"
            )
        stream.require(8 + length, "the tensors' descriptions")
        header = parse_json(stream.exactly(length), f"the header of {stream.name}")
        try:
            self._entries = {name: e for name, e in header.items() if name != "__metadata__"}
            self.shapes = {name: tuple(entry["shape"]) for name, entry in self._entries.items()}
        except (AttributeError, KeyError, TypeError) as error:
            raise InputError(f"{stream.name} has no valid safetensors header") from error
        self._file, self._start = request.on_disk(stream)

    def get(self, name: str) -> Tensor:
        entry = self._entries[name]
        shape = self.shapes[name]
        kind = str(entry.get("dtype"))
        span = entry.get("data_offsets")
        what = f"tensor {quoted(name)} of {self._name}"
        if kind not in _DTYPES:
            raise InputError(f"{what} has type {quoted(kind)}; fastsim reads {', '.join(_DTYPES)}")
        if (
            not isinstance(span, list)
            or len(span) != 2
            or any(type(number) is not int or number < 0 for number in (*shape, *span))
            or span[1] - span[0] != prod(shape) * np.dtype(_DTYPES[kind]).itemsize
        ):
            raise InputError(f"{what} has a shape that does not match its bytes")
        if self._start + span[1] > self._file.seek(0, 2):
            raise truncated(self._name)
        return Tensor(self._file, self._name, kind, shape, self._start + span[0])

    def vector(self, name: str) -> NDArray[Any]:
        tensor = self.get(name)
        return tensor.read(0, tensor.shape[0])


def read_model(find: Finder, origin: str, request: Request) -> Source | None:
    """The table of a model folder, whole or in shards. None if it has no safetensors."""
    # sentence-transformers keeps a static table one level down.
    return _read_weights(find, origin, request) or _read_weights(
        lambda name: find(f"0_StaticEmbedding/{name}"), origin, request
    )


def _read_weights(find: Finder, origin: str, request: Request) -> Source | None:
    if not (path := find(_WEIGHTS)):
        if not (index := find(_INDEX)):
            return None
        shards = read_json(index, request)
        shards = shards.get("weight_map") if isinstance(shards, dict) else None
        if not isinstance(shards, dict):
            raise InputError(f"{_INDEX} of {origin} has no weight_map")
        _refuse_packed(table := _table_name(shards, request, origin), shards, origin)
        shard = str(shards[table])
        if "/" in shard or "\\" in shard or not (path := find(shard)):
            raise InputError(f"{origin} lacks the shard {quoted(shard)}")
    stream = open_path(path, request.files)
    stream.name = origin
    return read_safetensors(stream, request, find)


def read_safetensors(stream: Stream, request: Request, find: Finder | None = None) -> Source:
    tensors = Tensors(stream, request)
    origin = stream.name
    request.refuse_columns(origin)
    tables = [name for name, shape in tensors.shapes.items() if len(shape) == 2]
    headers = {n: Header(shape, False, np.dtype("f4")) for n, shape in tensors.shapes.items()}
    if not find and (keys := vector_names(headers, request)):
        return read_each(keys, tensors.vector, "safetensors", origin, request)
    name = _table_name(tables, request, origin)
    _refuse_packed(name, tensors.shapes, origin)
    table = _TokenTable(tensors, name, request)
    # One tensor under a name of the user's own, with no tokenizer, is a saved array.
    named = stream.path and _OWN_NAME.match(stream.path.name)
    alone = named and not find and len(headers) == 1 and not any(map(stream.sibling, _TOKENIZERS))
    if request.words is not None or alone or (stream.path and sibling_vocabulary(stream.path)):
        words = given_words(request, table.rows, origin, stream.path)
        spans = request.spans(table.rows, table.dim, itemsize=8)
        blocks = labelled((table.read(*span) for span in spans), words, origin, request, table.rows)
        return Source(blocks, "safetensors", origin, table.rows)
    trained, added = read_tokens(find or stream.sibling, request, origin)
    if max(trained, default=0) >= table.rows:
        raise InputError(
            f"{origin} has {table.rows:,} rows, but its tokenizer has {max(trained) + 1:,} tokens"
        )
    if rowless := sum(number >= table.rows for number in added):
        request.notes.append(f"added tokens without a row, dropped: {rowless:,}")
    trained.update((number, token) for number, token in added.items() if number < table.rows)
    if padding := table.rows - len(trained):
        request.notes.append(f"{PADDING}: {padding:,}")
    return Source(_blocks(table, trained, request), "safetensors", origin, len(trained))


def _refuse_packed(table: str, names: Collection[str], origin: str) -> None:
    stem = re.escape(_WEIGHT.sub("", table))
    beside = [name for name in names if name != table and re.fullmatch(stem + _QUANTISED, name)]
    if beside:
        raise InputError(
            f"tensor {quoted(table)} of {origin} is packed or quantised, as {quoted(beside[0])} "
            "beside it shows. Convert the model that it was made from or, for MLX, undo it: "
            "mlx_lm.convert --hf-path MODEL --mlx-path plain --dequantize"
        )


def _table_name(names: Collection[str], request: Request, origin: str) -> str:
    if request.member is not None and request.member in names:
        return request.member
    if request.member is None:
        if len(names) == 1:
            return next(iter(names))
        for known in _TABLE_NAMES:
            found = [n for n in names if _WEIGHT.sub("", n).rpartition(".")[2] == known]
            if len(found) == 1:
                return found[0]
            if found:
                names = found
                break
    if not names:
        raise InputError(f"{origin} holds no tensor of two dimensions")
    raise InputError(
        f"name the token table of {origin} with member= (--member). It has {listing(names)}"
    )


class _TokenTable:
    """A model's vector for each token.

    Token i is row i or, in a compacted model2vec model, row mapping[i] times weights[i].
    """

    def __init__(self, tensors: Tensors, name: str, request: Request) -> None:
        self._table = table = tensors.get(name)
        self.rows, self.dim = check_shape(table.shape, table.origin)
        extras = tensors.shapes if name in ("embeddings", "embedding.weight") else {}
        self._mapping = tensors.get("mapping") if "mapping" in extras else None
        self._weights = tensors.get("weights") if "weights" in extras else None
        if mapping := self._mapping:
            if len(mapping.shape) != 1 or mapping.kind[0] not in "IU":
                raise InputError(f"the mapping of {table.origin} is not a list of rows")
            self.rows = mapping.shape[0]
        if self._weights and self._weights.shape != (self.rows,):
            raise InputError(f"{table.origin} does not have one weight for each token")
        if (
            table.kind in ("U32", "I32")
            and self.rows
            and np.abs(table.read(0, 1), dtype=float).max() > 2**24
        ):
            raise InputError(
                f"tensor {quoted(name)} of {table.origin} holds 32-bit words that seem to be "
                "packed, quantised codes. Convert the model that it was made from"
            )
        if table.kind[0] in "IU":
            request.notes.append("the table holds integers, which are stored without a scale")

    def read(self, start: int, stop: int) -> NDArray[Any]:
        table = self._table
        if self._mapping is None:
            values = table.read(start, stop)
        else:
            rows = self._mapping.read(start, stop).tolist()
            if not 0 <= min(rows) <= max(rows) < table.shape[0]:
                raise InputError(f"the mapping of {table.origin} names rows that it does not have")
            values = np.concatenate([table.read(row, row + 1) for row in rows])
        if self._weights is None:
            return values
        with np.errstate(over="ignore", invalid="ignore"):
            weights = self._weights.read(start, stop)[:, None]
            both = (widened(each) if each.dtype == BFLOAT16 else each for each in (values, weights))
            return np.asarray(np.multiply(*both, dtype=np.float64))


def _blocks(table: _TokenTable, tokens: dict[int, bytes], request: Request) -> Iterator[Block]:
    ids = np.array(sorted(tokens)[: request.limit], np.int64)
    step = request.block_rows(table.dim, itemsize=8)
    for run in np.split(ids, np.flatnonzero(np.diff(ids) > 1) + 1):
        for first in range(0, len(run), step):
            rows = run[first : first + step].tolist()
            yield [tokens[row] for row in rows], table.read(rows[0], rows[-1] + 1)
