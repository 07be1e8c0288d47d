"""Making an HDF5 file whose arrays threads can fill, and that fails cleanly on a full disk."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from h5py import h5d, h5p, h5s
from numpy.typing import NDArray

from fastsim_store.format.hdf5_input import bfloat16_type, dtype_of
from fastsim_store.format.layout import BFLOAT16, Layout, chunk_rows
from fastsim_store.format.rows import OpenFile, RowArray
from fastsim_store.support.positional import Cursor, write_at
from fastsim_store.support.threads import shared_out

_SYNC_SECONDS = 0.05


class _Shield(Cursor):
    """The file as HDF5 sees it. After a failed write HDF5 can crash, so it never learns of one."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            write_at(self._descriptor, memoryview(data), self._place)
        except OSError as error:
            self.failure = self.failure or error.with_traceback(None)
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        size = self._place if size is None else size
        try:
            os.ftruncate(self._descriptor, size)
        except OSError as error:
            self.failure = self.failure or error
        return size


@contextmanager
def new_hdf5(path: Path) -> Iterator["Output"]:
    file = OpenFile(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC)
    shield = _Shield(file.fileno())
    try:
        # Release 1.8's format is the oldest that puts checksums on HDF5's own records.
        with h5py.File(
            shield,
            "w",
            libver=("v108", "v108"),
            rdcc_nbytes=0,
            alignment_threshold=2**12,
            alignment_interval=64,
        ) as root:
            output = Output(file, root, shield)
            yield output
        output.check()
    finally:
        file.close()


class Output:
    def __init__(self, file: OpenFile, root: h5py.File, shield: _Shield) -> None:
        self.file = file
        self._root = root
        self._shield = shield
        self.arrays: dict[str, RowArray] = {}

    def reserve(self, name: str, layout: Layout, *, matrix: bool = False) -> RowArray:
        """Set aside one stretch of the file, for `RowArray.write` to fill.

        One column makes a one-dimensional array, unless it must be a `matrix`.
        """
        assert layout.rows is not None
        settings = h5p.create(h5p.DATASET_CREATE)
        settings.set_alloc_time(h5d.ALLOC_TIME_EARLY)
        shape = (layout.rows, layout.width) if matrix or layout.width > 1 else (layout.rows,)
        dataset = self._root.create_dataset(
            name, shape, layout.dtype, dcpl=settings, fill_time="never"
        )
        array = RowArray(
            self.file,
            (layout.rows, layout.width),
            layout.dtype,
            [dataset.id.get_offset()],
            layout.rows,
        )
        self.arrays[name] = array
        return array

    def growing(self, name: str, first: NDArray[Any]) -> h5py.Dataset:
        """Start an array in chunks of whole rows, for `append`.

        `first` fills a chunk, or is all. Narrow values get as many rows in a chunk as float32 does,
        since the unused end of the last one would weigh more in their file.
        """
        width = first.shape[1]
        chunks = min(len(first), chunk_rows(4 * width)), width
        kind = h5py.Datatype(bfloat16_type()) if first.dtype == BFLOAT16 else first.dtype
        dataset = self._root.create_dataset(
            name, (0, width), kind, maxshape=(None, width), chunks=chunks, fill_time="never"
        )
        self.append(dataset, first)
        return dataset

    def append(self, dataset: h5py.Dataset, block: NDArray[Any]) -> None:
        start = len(dataset)
        dataset.resize(start + len(block), axis=0)
        if block.dtype == BFLOAT16:  # h5py knows it only as a type to convert to and from
            place = dataset.id.get_space()
            place.select_hyperslab((start, 0), block.shape)
            dataset.id.write(h5s.create_simple(block.shape), place, block, bfloat16_type())
        else:
            dataset[start:] = block
        self.check()

    def finish(self, dataset: h5py.Dataset) -> RowArray:
        offsets: list[int] = []
        dataset.id.chunk_iter(lambda chunk: offsets.append(chunk.byte_offset))
        array = RowArray(self.file, dataset.shape, dtype_of(dataset.id), offsets, dataset.chunks[0])
        self.arrays[dataset.name.lstrip("/")] = array
        return array

    def rename(self, name: str, new: str) -> None:
        self._root.move(name, new)
        self.arrays[new] = self.arrays.pop(name)

    def discard(self, name: str) -> None:
        """Remove an array. Later ones may take its room."""
        del self._root[name], self.arrays[name]

    def label(self, name: str, value: str | int, *, variable: bool = False) -> None:
        """Set an attribute. Text of `variable` length is for others: h5py reads it as a str."""
        if isinstance(value, str) and not variable:
            self._root.attrs[name] = np.bytes_(value.encode())
        else:
            self._root.attrs[name] = value

    @contextmanager
    def syncing(self) -> Iterator[None]:
        """Keep the disk writing, so that the final sync has little left to wait for."""
        finished = threading.Event()

        def sync(_: int) -> None:
            while not finished.wait(_SYNC_SECONDS):
                os.fsync(self.file.fileno())

        with shared_out(1, sync, helpers=1):
            try:
                yield
            finally:
                finished.set()

    def check(self) -> None:
        if self._shield.failure:
            raise self._shield.failure
