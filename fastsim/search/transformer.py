"""A stand-in for scikit-learn's KNeighborsTransformer."""

import weakref
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fastsim.engine.metrics import NORM_COLUMNS
from fastsim.engine.queries import QuerySource
from fastsim.engine.reductions import Found
from fastsim.engine.rowset import Candidates, RowSet
from fastsim.engine.searcher import Searcher
from fastsim.kernels.bounds import Singles
from fastsim.search.vector_files import as_store
from fastsim_store.errors import InputError, import_extra
from fastsim_store.store import Store
from fastsim_store.support.machine import usable_cores
from fastsim_store.support.resources import Memory, Resources, positive_int
from fastsim_store.support.threads import spans

_METRICS = {
    **dict.fromkeys(["euclidean", "minkowski", "l2"], "euclidean"),
    "cosine": "cosine",
    "correlation": "correlation",
}
_VALIDATION = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}


class _WithoutScikitLearn:
    """Lets the name be listed and imported, as `from fastsim import *` does, but not used."""

    def __new__(cls, *given: object, **named: object) -> Self:
        import_extra("sklearn.neighbors", "sklearn", "fastsim.KNeighborsTransformer")
        raise InputError("fastsim.KNeighborsTransformer needs scikit-learn 1.6 or later")


if TYPE_CHECKING:
    from sklearn.neighbors import KNeighborsTransformer as _Base
    from sklearn.utils.validation import check_is_fitted, validate_data
else:
    try:
        from sklearn.neighbors import KNeighborsTransformer as _Base
        from sklearn.utils.validation import check_is_fitted, validate_data
    except ImportError:
        _Base = _WithoutScikitLearn


class _Samples:
    """The fitted samples, in a temporary store. A pickle holds the samples themselves."""

    def __init__(self, values: Any, resources: Resources) -> None:
        self._resources = resources
        files = ExitStack()
        weakref.finalize(self, files.close)
        blocks = (
            (list(map(str, range(*span))), _dense(values, slice(*span)))
            for span in spans(values.shape[0], max(1, 2**17 // (values.shape[1] + 32)))
        )
        self.store: Store = files.enter_context(as_store(blocks, "X", resources))

    def __reduce__(self) -> tuple[Any, ...]:
        return _Samples, (self.store.vectors[:], self._resources)

    def without_scores(self, metric: str, most: int) -> list[int]:
        """List the first rows that have no score under the metric."""
        found: list[int] = []
        for start, stop in spans(len(self.store), 2**15) if metric in NORM_COLUMNS else ():
            norms = self.store.raw.norms.read(start, stop)[:, NORM_COLUMNS[metric]]
            found += (start + np.flatnonzero(norms == 0)[: most - len(found)]).tolist()
        return found


def _dense(values: Any, some: Any) -> Singles:
    part = values[some]
    with np.errstate(over="ignore"):
        vectors = np.array(part.toarray() if hasattr(part, "toarray") else part, "f4", order="C")
    if not np.isfinite(vectors).all():
        raise InputError("X holds a value too large for float32")
    return vectors


class KNeighborsTransformer(_Base):  # type: ignore[misc]
    """Turn samples into the sparse graph of their exact nearest neighbours, as scikit-learn's does.

    It needs scikit-learn, whose class it extends. Values are rounded to float32, distances are
    then exact, and ties go to the lower row. `fit` copies the samples to a temporary store.

    Parameters
    ----------
    mode : {"distance", "connectivity"}
        Whether the graph holds distances or ones.
    n_neighbors : int
        Neighbours for each sample. A fitted sample is its own first, so "distance" gives one more.
    metric : {"minkowski", "euclidean", "l2", "cosine", "correlation"}
        The first three are the same. The last two give 1 - score, and 1 where there is no score.
    p, metric_params : optional
        Only 2 and None.
    algorithm, leaf_size : optional
        Not used.
    n_jobs : int, optional
        Threads, counted back from all cores if it is negative. By default, all.
    memory : int or str, optional
        The memory budget, in bytes or as text such as "64MB".
    progress : bool, optional
        By default, a bar appears for long work on a terminal or in a notebook.

    Examples
    --------
    >>> transformer = fastsim.KNeighborsTransformer(n_neighbors=1).fit([[0, 0], [3, 4], [3, 5]])
    >>> transformer.transform([[3, 4]]).toarray()
    array([[0., 0., 1.]])
    >>> transformer.kneighbors()[1].ravel()
    array([1, 2, 1])
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        n_jobs: int | None = None,
        memory: Memory = None,
        progress: bool | None = None,
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs
        self.memory = memory
        self.progress = progress

    def fit(self, X: Any, y: object = None) -> Self:
        """Take the samples among which neighbours will be found.

        Parameters
        ----------
        X : array-like or sparse matrix
            Samples x features.
        y : optional
            Not used.

        Returns
        -------
        KNeighborsTransformer
            Itself.
        """
        self._validate_params()
        if not isinstance(self.metric, str) or self.metric not in _METRICS:
            raise InputError(f"metric must be one of {', '.join(_METRICS)}, not {self.metric!r}")
        if self.metric_params or (self.metric == "minkowski" and self.p != 2):
            raise InputError("p must be 2 and metric_params None: no other distance is searched")
        self._samples = _Samples(validate_data(self, X, **_VALIDATION), self._resources())
        self.effective_metric_ = _METRICS[self.metric]
        self.effective_metric_params_: dict[str, Any] = {}
        self.n_samples_fit_ = self._n_features_out = len(self._samples.store)
        return self

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find each sample's nearest fitted samples.

        Parameters
        ----------
        X : array-like or sparse matrix, optional
            By default the fitted samples, each of which is then not its own neighbour.
        n_neighbors : int, optional
            By default, the transformer's.
        return_distance : bool
            Whether to give the distances too.

        Returns
        -------
        (ndarray, ndarray) or ndarray
            The distances and the rows, or the rows alone: a line for each sample, nearest first.
        """
        check_is_fitted(self)
        k = positive_int(self.n_neighbors if n_neighbors is None else n_neighbors, "n_neighbors")
        store = self._samples.store
        if k + (X is None) > len(store):
            raise InputError(
                f"n_neighbors asks for {k}, which is too many for n_samples_fit = {len(store)}"
            )
        if X is None:
            rows, distances = self._nearest(QuerySource.of_store(store), k + 1)
            own = rows == np.arange(len(rows))[:, None]
            own[:, -1] |= ~own.any(axis=1)  # it lost a tie with its own copies
            rows = rows[~own].reshape(-1, k)
            distances = distances[~own].reshape(-1, k)
        else:
            values = validate_data(self, X, reset=False, **_VALIDATION)
            queries = QuerySource(range(values.shape[0]), lambda some: _dense(values, some))
            rows, distances = self._nearest(queries, k)
        return (distances, rows) if return_distance else rows

    def _resources(self) -> Resources:
        jobs = self.n_jobs
        threads = max(1, usable_cores() + 1 + jobs) if jobs is not None and jobs < 0 else jobs
        return Resources.of(self.memory, threads, self.progress)

    def _nearest(self, queries: QuerySource, k: int) -> Found:
        store = self._samples.store
        metric = self.effective_metric_
        everything = Candidates(RowSet.first(len(store)))
        rows, scores = Searcher(store, self._resources()).top_k(queries, k, metric, everything)
        if metric == "euclidean":
            return rows, scores
        # scikit-learn takes a zero vector's cosine with anything to be 0.
        unanswered = rows[:, 0] < 0
        if blanks := self._samples.without_scores(metric, k):
            rows = np.hstack([rows, np.broadcast_to(blanks, (len(rows), len(blanks)))])
            scores = np.pad(scores, [(0, 0), (0, len(blanks))])
            order = np.lexsort((rows, -scores))[:, :k]
            rows = np.take_along_axis(rows, order, 1)
            scores = np.take_along_axis(scores, order, 1)
        rows[unanswered] = np.arange(k)
        scores[unanswered] = 0
        return rows, 1 - scores
