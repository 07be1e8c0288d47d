"""Finding arrays in an HDF5 file that may be damaged or foreign."""

import math
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from h5py import h5a, h5d, h5g, h5l, h5o, h5t

from fastsim_store.errors import FastsimError, FileError, MissingFileError, StoreError
from fastsim_store.format.layout import BFLOAT16, Layout
from fastsim_store.format.rows import OpenFile, RowArray
from fastsim_store.support.positional import Cursor, bytes_at

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_LONGEST_ATTRIBUTE = 2**24
# h5py turns the library's errors into any of these.
LIBRARY_ERRORS = (OSError, KeyError, ValueError, RuntimeError, TypeError, OverflowError)


def bfloat16_type() -> Any:
    """Describe bfloat16 to HDF5, so that any reader of the file gets the right numbers."""
    kind = h5t.IEEE_F32LE.copy()
    kind.set_fields(15, 7, 8, 0, 7)
    kind.set_precision(16)
    kind.set_size(2)
    return kind


def dtype_of(dataset: Any) -> np.dtype[Any]:
    """Give the type in which values lie in a file. h5py's own is the one that it converts to."""
    kind = dataset.get_type()
    return BFLOAT16 if kind.get_size() == 2 and kind == bfloat16_type() else dataset.dtype


def open_file(path: Path) -> OpenFile:
    try:
        if not stat.S_ISREG(path.stat().st_mode):  # opening a pipe would wait for ever
            raise StoreError(f"{path} is not a store: it is not a regular file")
        return OpenFile(path)
    except FastsimError:
        raise
    except FileNotFoundError as error:
        raise MissingFileError(f"{path} does not exist") from error
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error


def is_hdf5(file: OpenFile) -> bool:
    return bytes_at(file.fileno(), len(_SIGNATURE), 0) == _SIGNATURE


@contextmanager
def catalogue(file: OpenFile) -> Iterator["Catalogue"]:
    """Open the file's list of contents.

    HDF5 reads through our descriptor, so it takes no lock and sees the same file as we do.
    """
    try:
        with h5py.File(Cursor(file.fileno()), "r") as root:
            yield Catalogue(file, root)
    except FastsimError:
        raise
    except LIBRARY_ERRORS as error:
        cut = "truncated file" in str(error)
        raise file.damaged("it is truncated" if cut else f"HDF5 reports: {error}") from error


class Catalogue:
    """Finds attributes and arrays: only those that lie in this very file, in the form expected."""

    def __init__(self, file: OpenFile, root: h5py.File) -> None:
        self._file = file
        self._size = os.fstat(file.fileno()).st_size
        self._objects: dict[str, Any] = {"": h5g.open(root.id, b"/")}

    def attribute(self, name: str) -> str | int | None:
        """A single whole number or fixed-length string of the root, else None.

        Strings of variable length live in a heap that HDF5 can hang on when it is damaged.
        """
        root = self._objects[""]
        if not h5a.exists(root, name.encode()):
            return None
        found = h5a.open(root, name.encode())
        kind = found.dtype.kind
        size = found.dtype.itemsize
        if found.shape != () or kind not in "iuS" or size > _LONGEST_ATTRIBUTE:
            return None
        value = h5py.Group(root).attrs[name]
        return bytes(value).decode() if kind == "S" else int(value)

    def has(self, name: str) -> bool:
        """Whether the root has an array or a group of this name."""
        return bool(self._objects[""].links.exists(name.encode()))

    def array(self, name: str, layout: Layout) -> RowArray:
        dataset = self._object(name)
        if not isinstance(dataset, h5d.DatasetID):
            raise self._file.damaged(f"/{name} is not an array")
        settings = dataset.get_create_plist()
        shape = dataset.shape or (0,)
        storage = settings.get_layout()
        if storage == h5d.VIRTUAL or settings.get_external_count():
            raise self._refusal(f"/{name} takes its values from other files")
        if settings.get_nfilters() or storage == h5d.COMPACT:
            raise self._refusal(f"/{name} has been compressed or repacked")
        rows = shape[0] if layout.rows is None else layout.rows
        fits = len(shape) <= 2 and (shape[0], math.prod(shape[1:])) == (rows, layout.width)
        if not fits or dtype_of(dataset) != layout.dtype:
            raise self._file.damaged(
                f"/{name} holds {' x '.join(map(str, shape))} of {dtype_of(dataset)}, "
                f"not {rows} x {layout.width} of {layout.dtype}"
            )
        row_bytes = layout.width * layout.dtype.itemsize
        if rows * row_bytes > self._size:
            raise self._file.damaged(f"/{name} declares {rows:,} rows, more than the file holds")
        if storage == h5d.CHUNKED:
            run_rows, *chunk_width = settings.get_chunk()
            if tuple(chunk_width) != shape[1:]:
                raise self._refusal(f"the chunks of /{name} do not hold whole rows")
            offsets = _chunk_offsets(dataset, run_rows, -(-rows // run_rows))
        else:
            run_rows = rows
            offsets = [dataset.get_offset()]
        last = self._size - run_rows * row_bytes
        if not offsets or None in offsets or not 0 <= min(offsets) <= max(offsets) <= last:
            raise self._file.damaged(f"part of /{name} is missing")
        return RowArray(self._file, (rows, layout.width), layout.dtype, offsets, run_rows)

    def _object(self, name: str) -> Any:
        if name not in self._objects:
            folder, _, last = name.rpartition("/")
            group = self._object(folder)
            if not isinstance(group, h5g.GroupID) or not group.links.exists(last.encode()):
                raise self._file.damaged(f"it has no /{name}")
            if group.links.get_info(last.encode()).type != h5l.TYPE_HARD:
                raise self._refusal(f"/{name} is a link, which may lead to another file")
            self._objects[name] = h5o.open(group, last.encode())
        return self._objects[name]

    def _refusal(self, reason: str) -> StoreError:
        return StoreError(
            f"{self._file.path} is not as fastsim wrote it: {reason}. Make it again from its source"
        )


def _chunk_offsets(dataset: Any, chunk_rows: int, count: int) -> list[int]:
    """Where each chunk lies, or nothing unless exactly those chunks are there."""
    offsets: list[int] = []

    def visit(chunk: Any) -> bool | None:
        first_row, *columns = chunk.chunk_offset
        if len(offsets) == count or first_row != len(offsets) * chunk_rows or any(columns):
            offsets.clear()
            return True  # ends the walk
        offsets.append(chunk.byte_offset)
        return None

    dataset.chunk_iter(visit)
    return offsets if len(offsets) == count else []
