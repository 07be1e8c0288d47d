"""The graph's file, finished or in progress. docs/graph.md gives the format."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import h5py
import numpy as np
from fastsim_store.errors import InputError, MissingFileError, StoreError
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

FORMAT, VERSION = "fastsim-graph", 1
_TYPES = {"rows": np.dtype("<i8"), "scores": np.dtype("<f8"), "done": np.dtype("<i8")}


class Layout(NamedTuple):
    settings: dict[str, Any]  # store, k, metric, among
    shape: tuple[int, int]
    offsets: dict[str, int]  # of each dataset in the file
    done: int  # the leading lines that are complete


def create(path: Path, settings: dict[str, Any], shape: tuple[int, int]) -> None:
    """Lay the whole file out at once, so that HDF5's own records never change afterwards."""
    with h5py.File(path, "w", libver=("earliest", "v108"), locking=False) as file:
        file.attrs.update(format=np.bytes_(FORMAT), format_version=VERSION)
        file.attrs["settings"] = np.bytes_(json.dumps(settings))
        file["done"] = np.zeros(1, _TYPES["done"])
        for name in ("rows", "scores"):
            early = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            early.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            early.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
            kind, space = h5py.h5t.py_create(_TYPES[name]), h5py.h5s.create_simple(shape)
            h5py.h5d.create(file.id, name.encode(), kind, space, dcpl=early)


def read_layout(path: Path) -> Layout:
    if not path.exists():
        raise MissingFileError(f"{path} does not exist")
    try:
        with h5py.File(path, "r", locking=False) as file:
            return _checked_layout(file, path)
    except StoreError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError, AttributeError) as error:
        raise StoreError(f"{path} is not a fastsim graph, or is damaged: {error}") from error


def _checked_layout(file: Any, path: Path) -> Layout:
    if file.attrs.get("format") != FORMAT.encode():
        raise StoreError(f"{path} is not a fastsim graph")
    if (version := int(file.attrs["format_version"])) > VERSION:
        raise StoreError(f"{path} has graph format {version}; upgrade fastsim to read it")
    offsets, shapes = {}, {}
    for name, kind in _TYPES.items():
        if not isinstance(file.get(name, getlink=True), h5py.HardLink):
            raise ValueError(f"/{name} is missing, or links elsewhere")
        data = file[name]
        offsets[name], shapes[name] = data.id.get_offset(), data.shape
        inside = offsets[name] is not None and offsets[name] + data.nbytes <= path.stat().st_size
        if data.dtype != kind or not inside:
            raise ValueError(f"/{name} is not a plain {kind.name} array inside the file")
    settings, (lines, k) = json.loads(file.attrs["settings"]), shapes["rows"]
    if shapes["scores"] != (lines, k) or shapes["done"] != (1,) or not settings["metric"]:
        raise ValueError("its shapes disagree")
    if not 0 <= (done := int(file["done"][0])) <= lines:
        raise ValueError(f"it claims {done} finished lines of {lines}")
    return Layout(settings, (lines, k), offsets, done)


class GraphWriter:
    """Adds lines in order. They count as done only once they are safely on disk."""

    def __init__(self, path: Path, layout: Layout) -> None:
        self._layout, self.done = layout, layout.done
        self._file = open(path, "r+b")  # noqa: SIM115

    def append(self, rows: NDArray[np.int64], scores: NDArray[np.float64]) -> None:
        start = self.done * self._layout.shape[1]
        self._put("rows", start, rows)
        self._put("scores", start, scores)
        os.fsync(self._file.fileno())
        self.done += len(rows)
        self._put("done", 0, np.array([self.done]))

    def close(self) -> None:
        with self._file:
            os.fsync(self._file.fileno())

    def _put(self, name: str, start: int, values: NDArray[Any]) -> None:
        self._file.seek(self._layout.offsets[name] + start * _TYPES[name].itemsize)
        self._file.write(np.ascontiguousarray(values, _TYPES[name]).data)
        self._file.flush()


class Graph:
    """Every word's neighbours, best first: line i belongs to row i of the store.

    `rows` (int64) and `scores` (float64) are read-only arrays, read from the file as they are
    used. A line with too few neighbours ends in row -1 and NaN.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        layout = read_layout(self.path)
        if layout.done < layout.shape[0]:
            raise StoreError(f"{path} is unfinished: run knn_graph again to complete it")
        self.metric: str = layout.settings["metric"]
        self.k = layout.shape[1]
        self.rows: NDArray[np.int64] = self._mapped(layout, "rows")
        self.scores: NDArray[np.float64] = self._mapped(layout, "scores")

    def _mapped(self, layout: Layout, name: str) -> NDArray[Any]:
        mapped = np.memmap(self.path, _TYPES[name], "r", layout.offsets[name], layout.shape)
        return np.asarray(mapped)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Graph {str(self.path)!r}: {len(self):,} words, k={self.k}, {self.metric}>"

    def __reduce__(self) -> tuple[type[Self], tuple[Path]]:
        return type(self), (self.path.absolute(),)

    def to_sparse(self, *, include_self: bool = False) -> "csr_matrix":
        """The distances, as scikit-learn accepts them for metric="precomputed".

        A cosine or correlation becomes 1 - score. `include_self` starts each line with the word
        itself at distance 0, as scikit-learn's KNeighborsTransformer does.
        """
        from scipy.sparse import csr_matrix

        if self.metric == "dot":
            raise InputError("a dot product is no distance: build the graph with another metric")
        rows, count = self.rows, len(self)
        if rows.max() >= count:
            raise StoreError(f"{self.path} is damaged: it names rows that the store does not have")
        distances = self.scores if self.metric == "euclidean" else 1 - self.scores
        if include_self:
            rows = np.column_stack([np.arange(count), rows])
            distances = np.column_stack([np.zeros(count), distances])
        found = rows >= 0
        starts = np.append(0, np.cumsum(found.sum(axis=1)))
        return csr_matrix((distances[found], rows[found], starts), shape=(count, count))


def open_graph(path: str | os.PathLike[str]) -> Graph:
    """Open a graph that `knn_graph` wrote."""
    return Graph(path)
