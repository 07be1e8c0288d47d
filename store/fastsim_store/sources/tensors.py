"""A safetensors file: a JSON header, then each tensor's bare values."""

from dataclasses import dataclass
from math import prod
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError
from fastsim_store.format.layout import MAX_JSON_BYTES
from fastsim_store.sources.base import Request
from fastsim_store.sources.tokenizer import parse_json
from fastsim_store.support.display import quoted
from fastsim_store.support.positional import read_at
from fastsim_store.text.streams import Stream, reading, truncated

_DTYPES = {
    **{"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"},
    **{"I64": "<i8", "I32": "<i4", "I16": "<i2", "I8": "i1"},
    **{"U64": "<u8", "U32": "<u4", "U16": "<u2", "U8": "u1"},
}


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
        if self.kind == "BF16":  # the top half of a float32
            return np.left_shift(values, 16, dtype=np.uint32).view(np.float32)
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
        entry, shape = self._entries[name], self.shapes[name]
        kind, span = str(entry.get("dtype")), entry.get("data_offsets")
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
