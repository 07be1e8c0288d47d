"""The graph's file, finished or in progress. docs/graph.md gives the format."""

import json
import os
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError, StoreError
from fastsim_store.format.hdf5_input import catalogue, is_hdf5, open_file
from fastsim_store.format.layout import Layout
from fastsim_store.format.rows import OpenFile, RowArray
from fastsim_store.support.arguments import checked
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.write.atomic import atomic_target
from fastsim_store.write.hdf5_output import new_hdf5

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

FORMAT = "fastsim graph"
VERSION = 1
Settings = dict[str, Any]  # store, words, k, metric and among


def _layouts(settings: Settings) -> dict[str, Layout]:
    shape = int(settings["words"]), int(settings["k"])
    return {
        "rows": Layout(np.dtype("<i8"), *shape),
        "scores": Layout(np.dtype("<f8"), *shape),
        "done": Layout(np.dtype("<i8"), 1),
    }


def create(path: Path, settings: Settings) -> None:
    """Lay the whole file out at once, so that HDF5's own records never change afterwards."""
    with atomic_target(path, overwrite=True) as temporary, new_hdf5(temporary) as output:
        for name, layout in _layouts(settings).items():
            output.reserve(name, layout, matrix=name != "done")
        output.arrays["done"].write(0, np.zeros(1))
        output.label("format", FORMAT)
        output.label("format_version", VERSION)
        output.label("settings", json.dumps(settings))


class GraphFile:
    """Lines are added in order, and count as done only once they are safely on disk."""

    def __init__(self, file: OpenFile) -> None:
        self.file = file
        try:
            self._read_catalogue()
        except BaseException:
            file.close()
            raise

    def _read_catalogue(self) -> None:
        file = self.file
        if not is_hdf5(file):
            raise StoreError(f"{file.path} is not a fastsim graph")
        with catalogue(file) as contents:
            if contents.attribute("format") != FORMAT:
                raise StoreError(f"{file.path} is not a fastsim graph")
            if (version := contents.attribute("format_version")) != VERSION:
                raise StoreError(f"{file.path} has graph format {version}: upgrade fastsim")
            self.settings: Settings = json.loads(str(contents.attribute("settings")))
            self.metric = str(self.settings["metric"])
            layouts = _layouts(self.settings).items()
            self.arrays = {name: contents.array(name, layout) for name, layout in layouts}
        self.done = int(self.arrays["done"].read(0, 1).item())
        if not 0 <= self.done <= len(self.arrays["rows"]):
            raise file.damaged(f"it claims {self.done:,} finished lines")

    def append(self, rows: NDArray[np.int64], scores: NDArray[np.float64]) -> None:
        self.arrays["rows"].write(self.done, rows)
        self.arrays["scores"].write(self.done, scores)
        os.fsync(self.file.fileno())
        self.done += len(rows)
        self.arrays["done"].write(0, np.array([self.done]))

    def close(self) -> None:
        self.file.close()


def _mapped(array: RowArray) -> NDArray[Any]:
    first, last = array.offsets([0, len(array) - 1]).tolist()
    if last - first != (len(array) - 1) * array.row_bytes:
        raise StoreError(f"{array.file.path} is not as fastsim wrote it: it has been repacked")
    with open(array.fileno, "rb", closefd=False) as file:
        return np.asarray(np.memmap(file, array.dtype, "r", first, array.shape))


class Graph:
    """Every word's neighbours, best first: line i belongs to row i of the store.

    Parameters
    ----------
    path : str or path
        A file that `knn_graph` wrote.

    Attributes
    ----------
    rows, scores : ndarray of int64, ndarray of float64
        Read-only, and read from the file as they are used. A line with too few neighbours ends in
        row -1 and NaN.
    k : int
        The length of a line.
    metric : str
        What the scores are.

    Examples
    --------
    >>> graph = fastsim.knn_graph("minilm.h5", "graph.h5", k=2, among=50)
    >>> graph.scores.shape, graph.to_sparse().shape
    ((30522, 2), (30522, 30522))
    """

    def __init__(self, path: PathLike) -> None:
        self.path = as_path(path, "a graph")
        with closing(GraphFile(open_file(self.path))) as file:
            if file.done < len(file.arrays["rows"]):
                raise StoreError(f"{path} is unfinished: run knn_graph again to complete it")
            self.rows: NDArray[np.int64] = _mapped(file.arrays["rows"])
            self.scores: NDArray[np.float64] = _mapped(file.arrays["scores"])
        self.metric: str = file.metric
        self.k: int = self.rows.shape[1]

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Graph {str(self.path)!r}: {len(self):,} words, k={self.k}, {self.metric}>"

    def __reduce__(self) -> tuple[type[Self], tuple[Path]]:
        return type(self), (self.path.absolute(),)

    @checked
    def to_sparse(self, *, include_self: bool = False) -> "csr_matrix":
        """Give the distances as scikit-learn accepts them for metric="precomputed".

        Parameters
        ----------
        include_self : bool
            Start each line with the word itself at distance 0, as KNeighborsTransformer does.

        Returns
        -------
        scipy.sparse.csr_matrix
            Words x words. A cosine or correlation becomes 1 - score.
        """
        from scipy.sparse import csr_matrix

        if self.metric == "dot":
            raise InputError("a dot product is no distance: build the graph with another metric")
        rows = self.rows
        count = len(self)
        if rows.max() >= count:
            raise StoreError(f"{self.path} is damaged: it names rows that the store does not have")
        distances = self.scores if self.metric == "euclidean" else 1 - self.scores
        if include_self:
            rows = np.column_stack([np.arange(count), rows])
            distances = np.column_stack([np.zeros(count), distances])
        found = rows >= 0
        starts = np.append(0, np.cumsum(found.sum(axis=1)))
        return csr_matrix((distances[found], rows[found], starts), shape=(count, count))


def open_graph(path: PathLike) -> Graph:
    """Open a graph that `knn_graph` wrote.

    Parameters
    ----------
    path : str or path
        Its file.

    Returns
    -------
    Graph
        Its `rows` and `scores` are read as they are used.

    Examples
    --------
    >>> graph = fastsim.knn_graph("minilm.h5", "graph.h5", k=2, among=50)
    >>> fastsim.open_graph("graph.h5")
    <Graph 'graph.h5': 30,522 words, k=2, cosine>
    """
    return Graph(path)
