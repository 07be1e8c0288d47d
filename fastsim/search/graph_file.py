"""The graph's file, finished or in progress. docs/store-format.md gives the format."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from xxhash import xxh3_128

from fastsim.search import graph_export
from fastsim_store.errors import InputError, StoreError
from fastsim_store.format.checksums import checksums_of
from fastsim_store.format.hdf5_input import catalogue, is_hdf5, open_file
from fastsim_store.format.layout import Layout, row_checks_layout
from fastsim_store.format.reader import cache_bytes
from fastsim_store.format.rows import OpenFile, RowArray, Rows, row_checks_of
from fastsim_store.store import Store, StoreLike, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.inputs import note_inputs
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.support.resources import Memory, Resources, ambient_budget
from fastsim_store.support.scratch import ScratchArray, TempDir
from fastsim_store.support.threads import slices, spans
from fastsim_store.write.atomic import atomic_target
from fastsim_store.write.hdf5_output import new_hdf5

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_FORMAT = "fastsim graph"
# A graph of other queries has a version of its own, or an older release would take its lines for
# the store's rows.
_VERSIONS = _OF_OWN_ROWS, _OF_QUERIES = 1, 2
Settings = dict[str, Any]  # store, words, k, metric and among; with queries, also queries and lines
Scores = NDArray[np.float64]

_PAIRS_AT_ONCE = 2**13
_VALUES_AT_ONCE = 2**16


def _version_of(settings: Settings) -> int:
    return _OF_QUERIES if "queries" in settings else _OF_OWN_ROWS


def _layouts(settings: Settings) -> dict[str, Layout]:
    shape = int(settings["lines" if "queries" in settings else "words"]), int(settings["k"])
    return {
        "rows": Layout(np.dtype("<i8"), *shape),
        "scores": Layout(np.dtype("<f8"), *shape),
        "checks": row_checks_layout(shape[0]),
        "done": Layout(np.dtype("<i8"), 1),
    }


def _line_checks(rows: Rows, scores: Scores) -> NDArray[np.uint32]:
    return row_checks_of(np.hstack([rows, scores.view(np.int64)]))


def _write_lines(arrays: dict[str, RowArray], first: int, rows: Rows, scores: Scores) -> None:
    arrays["rows"].write(first, rows)
    arrays["scores"].write(first, scores)
    for part in slices(len(rows), 1 + _PAIRS_AT_ONCE // rows.shape[1]):
        arrays["checks"].write(first + part.start, _line_checks(rows[part], scores[part]))


def relative_paths(graph: Path, **sources: object) -> dict[str, str]:
    """Give the way from a graph's folder to each source that is a file or folder."""
    found = {}
    for name, source in sources.items():
        if isinstance(source, str | os.PathLike):
            with suppress(ValueError):  # on another drive
                way = os.path.relpath(Path(source).expanduser().resolve(), graph.resolve().parent)
                found[name] = Path(way).as_posix()
    return found


def _relative_only(paths: object) -> dict[str, str]:
    """Keep what `relative_paths` could have given. Any other path might lead to another host."""
    given = paths.items() if isinstance(paths, dict) else ()
    ways = {name: way for name, way in given if isinstance(way, str) and "\0" not in way}
    return {name: way for name, way in ways.items() if not PureWindowsPath(way).anchor}


def create(
    path: Path, settings: Settings, paths: dict[str, str], earlier: "GraphFile | None" = None
) -> None:
    """Create an empty graph file, laid out whole so that HDF5's own records never change.

    It starts with the finished lines of an `earlier` file, if one is given.
    """
    with atomic_target(path, overwrite=True) as temporary, new_hdf5(temporary) as output:
        for name, layout in _layouts(settings).items():
            output.reserve(name, layout, matrix=name in ("rows", "scores"))
        for lines in earlier.lines() if earlier else []:
            _write_lines(output.arrays, *lines)
        output.arrays["done"].write(0, np.array([earlier.done if earlier else 0]))
        output.label("format", _FORMAT)
        output.label("format_version", _version_of(settings))
        output.label("settings", json.dumps(settings))
        output.label("paths", json.dumps(paths))


class GraphFile:
    """A graph's arrays. Lines are added in order, and count as done once they are on disk."""

    def __init__(self, file: OpenFile) -> None:
        self.file = file
        try:
            self._read_catalogue()
        except BaseException:
            file.close()
            raise

    def _read_catalogue(self) -> None:
        file = self.file
        foreign = StoreError(f"{file.path} is not a fastsim graph. Make one with `fastsim graph`")
        if not is_hdf5(file):
            raise foreign
        with catalogue(file) as contents:
            if contents.attribute("format") != _FORMAT:
                raise foreign
            version = contents.attribute("format_version")
            newer = StoreError(f"{file.path} has graph format {version}: upgrade fastsim")
            if version not in _VERSIONS:
                raise newer
            self.settings: Settings = json.loads(str(contents.attribute("settings")))
            if version != _version_of(self.settings):
                raise newer
            self.paths = _relative_only(json.loads(str(contents.attribute("paths") or "{}")))
            self.metric = str(self.settings["metric"])
            layouts = _layouts(self.settings)
            self.has_checks = contents.has("checks") or version == _OF_QUERIES
            if not self.has_checks:
                del layouts["checks"]
            self.arrays = {name: contents.array(name, layout) for name, layout in layouts.items()}
        self.done = int(self.arrays["done"].read(0, 1).item())
        if not 0 <= self.done <= len(self.arrays["rows"]):
            raise file.damaged(f"it claims {self.done:,} finished lines")

    def append(self, rows: Rows, scores: Scores) -> None:
        _write_lines(self.arrays, self.done, rows, scores)
        os.fsync(self.file.fileno())
        self.done += len(rows)
        self.arrays["done"].write(0, np.array([self.done]))

    def lines(self) -> Iterator[tuple[int, Rows, Scores]]:
        """Read the finished lines a block at a time: the first's number, rows and scores."""
        rows = self.arrays["rows"]
        for start, stop in spans(self.done, 1 + _PAIRS_AT_ONCE // rows.shape[1]):
            yield start, rows.read(start, stop), self.arrays["scores"].read(start, stop)

    def sound_lines(self, store: Store | None = None) -> int:
        """Count the finished lines before the first damaged one.

        Lines without checks must have the form of a result, and the scores that `store` gives.
        """
        for first, rows, scores in self.lines():
            if self.has_checks:
                stored = self.arrays["checks"].read(first, first + len(rows))[:, 0]
                sound = _line_checks(rows, scores) == stored
            else:
                own = np.arange(first, first + len(rows))
                sound = self._well_formed(own, rows, scores)
                if store is not None:
                    sound[sound] = self._as_scored(store, own[sound], rows[sound], scores[sound])
            if not sound.all():
                return first + int(sound.argmin())
        return self.done

    def digest(self) -> str:
        """Make a digest that tells this graph from any other."""
        digest = xxh3_128(json.dumps(self.settings).encode())
        for name in ["checks"] if self.has_checks else ["rows", "scores"]:
            digest.update(checksums_of(self.arrays[name], threads=1).data)
        return digest.hexdigest()

    def close(self) -> None:
        self.file.close()

    def _well_formed(self, own: Rows, rows: Rows, scores: Scores) -> NDArray[np.bool_]:
        """Whether each line names other rows once each, best first, with any gaps at its end."""
        gaps = rows == -1
        keys = -scores if self.metric == "euclidean" else scores
        known = (rows >= 0) & (rows < len(self.arrays["rows"])) & (rows != own[:, None])
        possible = np.isfinite(scores) if self.metric == "dot" else (keys <= 0) & (keys > -np.inf)
        if self.metric in ("cosine", "correlation"):
            possible = np.abs(scores) <= 1
        tied = (keys[:, :-1] == keys[:, 1:]) & (rows[:, :-1] < rows[:, 1:])
        in_order = gaps[:, 1:] | (keys[:, :-1] > keys[:, 1:]) | tied
        ordered = np.sort(rows, axis=1)
        once = (ordered[:, :-1] != ordered[:, 1:]) | (ordered[:, 1:] == -1)
        entries = np.where(gaps, np.isnan(scores), known & possible)
        return np.asarray(entries.all(axis=1) & (in_order & once).all(axis=1))

    def _as_scored(self, store: Store, own: Rows, rows: Rows, scores: Scores) -> NDArray[np.bool_]:
        """Whether each line's scores are, to the bit, those of its rows in the store."""
        from fastsim.engine.gather import gather
        from fastsim.engine.metrics import score_pairs

        right = np.ones(len(own), bool)
        lines, places = np.nonzero(rows >= 0)
        for part in slices(len(lines), 1 + _VALUES_AT_ONCE // store.dim):
            pairs = lines[part], places[part]
            sides = (gather(store.raw.vectors, side) for side in (rows[pairs], own[lines[part]]))
            found = score_pairs(next(sides), next(sides), self.metric)
            right[lines[part][found != scores[pairs]]] = False
        return right


def _private_copy(array: RowArray, temp_dir: TempDir) -> NDArray[Any]:
    """Copy an array out of its file. A mapping would change with it, or crash if it shrank."""
    if len(array) * array.row_bytes <= cache_bytes(ambient_budget()):
        values = array.read(0, len(array))
        values.flags.writeable = False
        return values
    with ScratchArray(array.dtype, temp_dir) as copy:
        for start, stop in spans(len(array), array.chunk_rows):
            copy.append(array.read(start, stop))
        return copy.mapped().reshape(array.shape)


class Graph:
    """Every word's neighbours, best first: line i belongs to row i of the store, or to query i.

    Parameters
    ----------
    path : str or path
        A file that `knn_graph` wrote.
    store, temp_dir : optional
        As for `open_graph`.

    Attributes
    ----------
    rows, scores : ndarray of int64, ndarray of float64
        Read-only. They are read and checked when first used. A line with too few neighbours ends
        in row -1 and NaN.
    k : int
        The length of a line.
    metric : str
        What the scores are.

    Examples
    --------
    >>> graph = fastsim.knn_graph("minilm.h5", "graph.h5", k=2, among=50)
    >>> graph.scores.shape, graph.to_sparse().shape
    ((30522, 2), (30522, 30522))
    >>> graph.export("graph.ivecs").name
    'graph.ivecs'
    """

    @checked
    def __init__(
        self, path: PathLike, *, store: StoreLike | None = None, temp_dir: PathLike | None = None
    ) -> None:
        self.path = as_path(path, "a graph")
        self._absolute_path = self.path.absolute()
        self._temp_dir = Resources.of(temp_dir=temp_dir).temp_dir
        self._file = file = GraphFile(open_file(self.path))
        self.metric: str = file.metric
        self.k: int = file.arrays["rows"].shape[1]
        if file.done < len(file.arrays["rows"]):
            raise StoreError(f"{path} is unfinished: run knn_graph again to complete it")
        self._digest = file.digest()
        folder = self.path.resolve().parent
        self._sources: dict[str, Any] = {name: folder / way for name, way in file.paths.items()}
        if store is not None:
            with using(store) as opened:
                self._check_source("store", opened)
                self._check(opened)
                self._sources["store"] = opened.raw.absolute_path

    @property
    def rows(self) -> Rows:
        """Each word's neighbours, as rows of the store."""
        return self._copies[0]

    @property
    def scores(self) -> Scores:
        """Each word's scores with its neighbours."""
        return self._copies[1]

    @cached_property
    def _copies(self) -> list[NDArray[Any]]:
        arrays = self._file.arrays
        copies = [_private_copy(arrays[name], self._temp_dir) for name in ("rows", "scores")]
        self._check()
        return copies

    def _check(self, store: Store | None = None) -> None:
        sound = self._file.sound_lines(store)
        if self._file.digest() != self._digest:
            raise StoreError(
                f"{self.path} has been overwritten or damaged since it was opened. Open it again"
            )
        if sound < len(self):
            raise self._file.file.damaged(f"line {sound:,} fails its check")

    def _check_source(self, name: str, source: Store) -> None:
        if source.raw.identity != self._file.settings.get(name):
            raise InputError(
                f"{self.path} was not made from {source.path}, but other vectors. Give those as "
                f"{name}= (--{name})"
            )

    @property
    def has_queries(self) -> bool:
        """Whether its lines belong to other queries, and not to the store's own rows."""
        return "queries" in self._file.settings

    @property
    def store_rows(self) -> int:
        """How many rows the store has."""
        return int(self._file.settings["words"])

    def checked_lines(self) -> Iterator[tuple[int, Rows, Scores]]:
        """Internal: read the lines a block at a time. Any damage is an error before the end."""
        self._check()
        yield from self._file.lines()
        self._check()

    def remember(self, **sources: object) -> None:
        """Internal: say where the store or the queries are, as the file can name only files."""
        self._sources |= sources

    @contextmanager
    def made_from(
        self, store: Any, queries: Any, resources: Resources
    ) -> Iterator[tuple[Store, Store]]:
        """Internal: open the store and the queries, as given or else where they were."""
        from fastsim.search.vector_files import as_store

        if queries is not None and not self.has_queries:
            raise InputError(f"queries does not apply: {self.path} is of its store's own rows")
        given = {"store": store, "queries": queries} if self.has_queries else {"store": store}
        opened = []
        with ExitStack() as stack:
            for name, source in given.items():
                if source is None:
                    source = self._sources.get(name)
                    if source is None or (isinstance(source, Path) and not _is_there(source)):
                        raise InputError(
                            f"this needs the {name} that {self.path} was made from: give {name}= "
                            f"(--{name})"
                        )
                opening = using(source) if name == "store" else as_store(source, name, resources)
                opened.append(stack.enter_context(opening))
                self._check_source(name, opened[-1])
            yield opened[0], opened[-1]

    @checked
    def export(
        self,
        target: PathLike,
        *,
        format: str | None = None,
        store: StoreLike | None = None,
        queries: StoreLike | ArrayLike | None = None,
        overwrite: bool = False,
        memory: Memory = None,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Path:
        """Write the neighbours as the ground truth for a benchmark of approximate search.

        Parameters
        ----------
        target : str or path
            The file to write. It appears only once it is complete.
        format : str, optional
            "ivecs" (by default for .ivecs) or "ibin" (.ibin), which hold the rows alone; or
            "ann-benchmarks" (.hdf5 or .h5), which holds the vectors, queries and distances too.
        store, queries : optional
            For "ann-benchmarks": those that the graph was made from, if they have moved.
        overwrite : bool
            Replace the target if it exists.
        memory, threads, progress : optional
            The budget, such as "64MB"; how many threads to use; whether to show a progress bar.

        Returns
        -------
        pathlib.Path
            The target.
        """
        path = as_path(target, "the target")
        format = graph_export.chosen_format(path, format)
        resources = Resources.of(memory, threads, progress, self._temp_dir)
        among = self._file.settings["among"]
        with_vectors = format == "ann-benchmarks"
        if with_vectors and not (self.has_queries and isinstance(among, int)):
            raise InputError(
                "ann-benchmarks compares each query with every row, so its graph must be made with "
                "queries= (--queries), and among= may only be a number of leading rows"
            )
        note_inputs(self._absolute_path, self._file.file, *self._sources.values())
        with atomic_target(path, overwrite) as temporary, ExitStack() as stack:
            if with_vectors or store is not None or queries is not None:
                train, test = stack.enter_context(self.made_from(store, queries, resources))
            if with_vectors:
                tables = {"train": (train, among), "test": (test, len(test))}
                truth = self.k, self.metric, self.checked_lines()
                graph_export.write_ann_benchmarks(temporary, tables, *truth, resources)
            else:
                shape = len(self), self.k
                graph_export.write_rows(temporary, format, shape, self.checked_lines(), resources)
        return path

    def __len__(self) -> int:
        return self._file.done

    def __repr__(self) -> str:
        lines = f"{len(self):,} {'queries' if self.has_queries else 'words'}"
        return f"<Graph {str(self.path)!r}: {lines}, k={self.k}, {self.metric}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self._absolute_path, self._digest)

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
            Words x words, or queries x words. A cosine or correlation becomes 1 - score.
        """
        from scipy.sparse import csr_matrix

        if self.metric == "dot":
            raise InputError("a dot product is no distance: build the graph with another metric")
        if include_self and self.has_queries:
            raise InputError("include_self does not apply: these queries are no rows of the store")
        rows = self.rows
        count = len(self)
        distances = self.scores if self.metric == "euclidean" else 1 - self.scores
        if include_self:
            rows = np.column_stack([np.arange(count), rows])
            distances = np.column_stack([np.zeros(count), distances])
        found = rows >= 0
        starts = np.append(0, np.cumsum(found.sum(axis=1)))
        return csr_matrix((distances[found], rows[found], starts), shape=(count, self.store_rows))


def _is_there(path: Path) -> bool:
    """Whether a path that a graph names can be read. Reading a pipe or a device may never end."""
    return path.is_file() or path.is_dir()


def _reopen(path: Path, digest: str) -> Graph:
    graph = Graph(path)
    if graph._digest != digest:
        raise StoreError(f"{path} has been replaced or damaged since it was opened. Open it again")
    return graph


@checked
def open_graph(
    path: PathLike, *, store: StoreLike | None = None, temp_dir: PathLike | None = None
) -> Graph:
    """Open a graph that `knn_graph` wrote.

    Parameters
    ----------
    path : str or path
        Its file.
    store : Store or path, optional
        Refuse the graph unless it was made from these vectors. A graph from before version 0.2
        has no checksums, and its scores are then worked out again and compared.
    temp_dir : path, optional
        Where to keep the copy of a graph that is too large to hold in memory.

    Returns
    -------
    Graph
        Its `rows` and `scores` are read and checked when first used.

    Examples
    --------
    >>> graph = fastsim.knn_graph("minilm.h5", "graph.h5", k=2, among=50)
    >>> fastsim.open_graph("graph.h5")
    <Graph 'graph.h5': 30,522 words, k=2, cosine>
    """
    return Graph(path, store=store, temp_dir=temp_dir)
