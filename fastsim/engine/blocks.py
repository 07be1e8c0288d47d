"""One thread's buffers, the blocks of a store that it reads into them, and the rows left out."""

import itertools
from collections import Counter
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim.engine.gather import gather, gather_ascending
from fastsim.engine.plan import Plan
from fastsim.engine.rowset import Candidates, Rows, RowSet, mark_rows
from fastsim.kernels.bounds import Singles, VectorStats, centre_rows
from fastsim.kernels.exact import COSINE, Doubles, Floats
from fastsim.kernels.few_screen import Piece
from fastsim.kernels.planes import Planes
from fastsim.kernels.quick_test import STRIP
from fastsim.kernels.reads import CAN_READ, FusedRead, handle_of
from fastsim.kernels.row_products import BUNCH
from fastsim.kernels.tiles import OVERREAD
from fastsim_store.format import codes
from fastsim_store.format.codecs import REFINING
from fastsim_store.format.codes import GRAIN, WHOLE_SCALE, code_width
from fastsim_store.format.reader import StoreFile
from fastsim_store.support.threads import slices, spans

_NO_PLANES = Planes(
    np.empty((0, 2), np.int64), np.empty(0, "u1"), 0, np.empty((0, 0), "u1"), np.empty((0, 0), "f4")
)

FEW = 3  # queries that are quicker one by one than in a panel
_PIECE_BYTES = 2**18
_MOST_STRIPS = 20
_FEW_ROWS = 8 * STRIP  # FEW hits for each fit the room that a screen is sure of
NO_CODES = np.empty((0, 0), np.uint8)
NO_PRODUCTS = np.empty((0, 0), np.float32)
NO_PENALTIES = np.empty(0)
_NO_ROWS = np.empty(0, np.int64)
ALREADY_READ = FusedRead(
    0,
    _NO_ROWS.reshape(0, 3),
    _NO_PLANES,
    _NO_ROWS,
    _NO_ROWS,
    np.empty(0, np.uint8),
    _NO_ROWS,
    False,
)

_SAMPLE_RUNS = 8
_SAMPLE_RUN = 256
_COMMON = 4  # copies in the sample
_MOST_COMMON = 16
_VALUES_AT_ONCE = 2**17


def can_fuse(raw: StoreFile, candidates: Candidates) -> bool:
    """Whether compiled code can read these candidates' codes by itself."""
    if not CAN_READ or raw.screen is None or candidates.rows.extent is None:
        return False
    plain = candidates.penalties is None and candidates.surplus is None
    plain &= not (candidates.repeats and raw.repeat_count)  # which a fused read leaves out
    return plain and raw.scans_in_one_stretch


def _bytes(rows: int, width: int) -> NDArray[np.uint8]:
    room = np.empty(rows * width + 2 * OVERREAD, np.uint8)
    return room[-room.ctypes.data % 64 :][: rows * width].reshape(rows, width)


class CodeBuffers:
    """Room for a block of codes.

    Each buffer has the name that codecs know it by. It keeps no reference to the store. A screen
    that reads the high plane `by_level` has them all in one place, which stays in cache.
    """

    def __init__(self, raw: StoreFile, rows: int, by_level: bool = False) -> None:
        assert raw.screen is not None
        levels = raw.screen.levels
        width = code_width(raw.dim)
        # An odd number of cache lines, so that one level of a strip is spread over all the cache.
        pitch = (-(-width // GRAIN) | 1) * GRAIN if levels.cuts else width
        self.codes = _bytes(
            0 if by_level else min(rows, STRIP) if raw.screen.highs else rows, pitch
        )
        self.quantisation = np.empty((rows, 3), np.float32)
        self.scales = np.full((len(levels.spans), rows), WHOLE_SCALE, np.uint16)
        self.norms = np.ones((rows, 2))
        self.repeats = np.zeros((rows, 1), np.uint8)
        self._buffers: dict[str, NDArray[Any]] = dict(vars(self))
        self._first: list[str] = []  # the arrays that a kernel finds by their places
        self.planes = _NO_PLANES
        if highs := raw.screen.highs:
            high = _bytes(rows, width // 2).reshape(-1)
            refining = _bytes(rows, width // 2), np.empty((rows, 1), np.float32)
            spacing = 0 if by_level else rows
            self.planes = Planes(np.array(levels.spans, np.int64), high, spacing, *refining)
            parts = [high[spacing * a // 2 :][: rows * (b - a) // 2] for a, b in levels.spans]
            parts = [part.reshape(rows, -1) for part in parts]
            scales = raw.screen.scales
            self._first = [*itertools.chain(*zip(highs, scales, strict=False))] or [*highs]
            self._first += REFINING
            self._buffers |= zip([*highs, *REFINING], (*parts, *refining), strict=True)
            self._buffers |= zip(scales, self.scales[:, :, None], strict=False)
        self._arrays = raw.screen.arrays | {"norms": raw.norms}
        self._repeats = raw.repeats if raw.repeat_count else None
        self._zero_vectors = raw.report.zero_vectors

    def gather(self, rows: Rows, gaps: bool = True) -> None:
        """Fill the planes or the codes, and the quantisation, scales and norms."""
        for name, array in self._arrays.items():
            gather_ascending(array, rows, self._buffers[name], gaps)
        if self._first:
            self.quantisation[: len(rows), codes.RESIDUAL] = self.planes.residuals[: len(rows), 0]

    def fused(self, span: Rows, candidates: Candidates, metric: int) -> FusedRead:
        """Describe the reads by which a kernel fills the buffers, and the repeats, by itself."""
        all_score = metric == COSINE and not self._zero_vectors
        arrays = self._addresses[:-1] if all_score else self._addresses
        handle = handle_of(self._arrays["norms"].fileno)
        offered = candidates.rows.members, candidates.excluded
        return FusedRead(
            handle, arrays, self.planes, span, np.zeros(2, np.int64), *offered, all_score
        )

    @cached_property
    def _addresses(self) -> Rows:
        arrays = self._arrays | ({"repeats": self._repeats} if self._repeats else {})
        names = dict.fromkeys([*self._first, *sorted(arrays, key="norms".__eq__)])
        lines = [
            (arrays[n].start, arrays[n].row_bytes, self._buffers[n].ctypes.data) for n in names
        ]
        return np.array(lines, np.int64)


class Loaded(NamedTuple):
    stats: VectorStats
    codes: NDArray[np.uint8] = NO_CODES  # on the integer path; only room, if there are planes
    planes: Planes = _NO_PLANES
    centred: Singles = NO_PRODUCTS  # on the float path, with room for its `products`
    products: Singles = NO_PRODUCTS
    read: FusedRead | None = None  # if given, the stats and the codes are buffers for it to fill
    piece: Piece | None = None  # the same buffers, if the queries are few


def margin(dim: int) -> float:
    """A bound on the relative error of every float64 sum and formula, sixteen times over."""
    return (dim + 64) * 2.0**-48


def stats_room(count: int, levels: int) -> tuple[Singles, NDArray[np.uint16], Doubles]:
    """Make room for some vectors' quantisation, scales and norms."""
    scales = np.full((levels, count), WHOLE_SCALE, np.uint16)
    return np.empty((count, 3), np.float32), scales, np.empty((count, 2))


def coded_stats(
    quantisation: Singles,
    scales: NDArray[np.uint16],
    norms: Doubles,
    penalties: Doubles,
    excluded: NDArray[np.uint8],
    rows: Rows,
    metric: int,
    dim: int,
) -> VectorStats:
    errors = codes.sum_error(dim), margin(dim)
    return VectorStats(quantisation, scales, norms, penalties, excluded, rows, metric, *errors)


def centred_stats(
    vectors: Floats, centre: Doubles, stats: VectorStats, out: Singles, *, blas: bool
) -> VectorStats:
    """Fill `out` and the stats' quantisation and norms for the float path.

    One side of a product, the one marked `blas`, answers for the rounding of BLAS's sums.
    """
    # Rows are centred in float64, so float32 rounds only what is left of them.
    dim = vectors.shape[1]
    error = margin(dim), 2.0**-23 + (codes.sum_error(dim) if blas else 0.0)
    centre_rows(vectors, centre, stats.metric, error, out, stats.quantisation, stats.norms)
    return stats._replace(length_error=2.0**-22)


def piece_rows(raw: StoreFile) -> int:
    """How many rows a fused read for panels takes at a time, so that they stay in cache."""
    assert raw.screen is not None
    # Levels make a piece many small reads, each of which has its cost.
    size = min(4, len(raw.screen.levels.spans)) * _PIECE_BYTES
    return STRIP * max(1, min(size // raw.dim // STRIP, _MOST_STRIPS))


def piece_stats(buffers: CodeBuffers, rows: int, metric: int, dim: int) -> VectorStats:
    """The stats of a piece of so many rows, which a fused read fills."""
    arrays = buffers.quantisation, buffers.scales, buffers.norms, NO_PENALTIES
    return coded_stats(*arrays, buffers.repeats[:, 0], np.empty(rows, np.int64), metric, dim)


def few_piece(stats: VectorStats) -> Piece:
    rows = len(stats.rows)
    products, needs = np.zeros((2, FEW, rows), np.float32)
    bunches = np.empty((FEW, rows // BUNCH), np.int32)
    marks = np.empty(bunches.shape, np.uint16)
    return Piece(stats, products, needs, bunches, marks, np.empty(FEW, np.int64))


class BlockReader:
    """Reads blocks of rows for one thread.

    Each block overwrites the last. A buffer is allocated when first needed.
    """

    def __init__(self, raw: StoreFile, candidates: Candidates, plan: Plan) -> None:
        self._raw = raw
        self._candidates = candidates
        self._plan = plan

    def coded(self, rows: Rows, metric: int) -> Loaded:
        buffers = self._coded
        buffers.gather(rows, not self._plan.lean)
        stats = self._stats(rows, metric, buffers.quantisation, buffers.scales, buffers.norms)
        return Loaded(stats, buffers.codes, buffers.planes)

    def fused(self, positions: range, metric: int, queries: int) -> Loaded:
        buffers = self._coded
        whole = self._candidates.rows.extent
        assert whole is not None
        rows = self._candidates.rows.extent_of(positions)
        for array, chunk in self._raw.unchecked_for_screen(rows):
            array.check_chunk(chunk)
        span = np.array([rows.start, rows.stop, whole.start, whole.stop, 1], np.int64)
        few = queries <= FEW and len(buffers.planes.spans)
        size = min(self._plan.coded_rows, self._piece_rows, _FEW_ROWS if few else self._piece_rows)
        stats = piece_stats(buffers, size, metric, self._raw.dim)
        if few:
            buffers.repeats[:size] = 0  # a screen of panels marks its exclusions there
        read = buffers.fused(span, self._candidates, metric)
        piece = few_piece(stats) if few else None
        return Loaded(stats, buffers.codes, buffers.planes, read=read, piece=piece)

    def centred(self, rows: Rows, metric: int, centre: Doubles) -> Loaded:
        vectors = self.vectors(rows)
        out = self._centred[: len(rows)]
        stats = centred_stats(vectors, centre, self.bare(rows, metric).stats, out, blas=False)
        return Loaded(stats, centred=out, products=self._products)

    def bare(self, rows: Rows, metric: int) -> Loaded:
        """Make a block with only its rows and exclusions filled in."""
        return Loaded(self._stats(rows, metric, *stats_room(len(rows), 1)))

    def vectors(self, rows: Rows) -> Singles:
        """Read some ascending rows' vectors, leaving the current block as it is."""
        return gather_ascending(self._raw.vectors, rows, self._vectors, not self._plan.lean)

    def _stats(
        self,
        rows: Rows,
        metric: int,
        quantisation: Singles,
        scales: NDArray[np.uint16],
        norms: Doubles,
    ) -> VectorStats:
        candidates = self._candidates
        count = len(rows)
        rest = candidates.penalties_of(rows), excluded_rows(self._raw, candidates, rows), rows
        return coded_stats(
            quantisation[:count], scales, norms[:count], *rest, metric, self._raw.dim
        )

    @cached_property
    def _piece_rows(self) -> int:
        return piece_rows(self._raw)

    @cached_property
    def _coded(self) -> CodeBuffers:
        return CodeBuffers(self._raw, self._plan.coded_rows)

    @cached_property
    def _products(self) -> Singles:
        return np.zeros(self._plan.products, np.float32)

    @cached_property
    def _vectors(self) -> Singles:
        return np.empty((self._plan.vector_rows, self._raw.dim), np.float32)

    @cached_property
    def _centred(self) -> Singles:
        return np.empty_like(self._vectors)


def excluded_rows(raw: StoreFile, candidates: Candidates, rows: Rows) -> NDArray[np.uint8]:
    """1 for each of some ascending rows that is not to be offered."""
    excluded = np.zeros((len(rows), 1), np.uint8)
    if raw.repeat_count and not candidates.repeats:
        gather_ascending(raw.repeats, rows, excluded)
    if len(candidates.excluded):
        excluded[:, 0] |= np.isin(rows, candidates.excluded, kind="sort")
    if candidates.surplus is not None:
        excluded[:, 0] |= candidates.surplus[rows >> 3] >> (rows & 7).astype(np.uint8) & 1
    return excluded[:, 0]


def surplus_copies(raw: StoreFile, candidates: Candidates, enough: int) -> NDArray[np.uint8] | None:
    """A bit for each row that equals `enough` earlier candidates, and so loses every tie.

    No bound can part equal rows, so a table that is half zeros would otherwise be half rescored.
    Only the vectors that a sample shows to be common are looked for, as only those cost much.
    """
    total = len(candidates.rows)
    step = max(1, _VALUES_AT_ONCE // raw.dim)
    common = _common_vectors(raw, candidates.rows, step) if total > 2 * enough else []
    if not common:
        return None
    bits = np.zeros(-(-raw.rows // 8), np.uint8)
    seen = [0] * len(common)
    for span in spans(total, 2**14):
        rows = candidates.rows.read(*span)
        rows = rows[excluded_rows(raw, candidates, rows) == 0]
        norms = gather(raw.norms, rows)[:, 0]
        for group, (norm, vector) in enumerate(common):
            alike = rows[norms == norm]
            for part in slices(len(alike), step):
                equal = alike[part]
                if norm:
                    equal = equal[(gather(raw.vectors, equal) == vector).all(axis=1)]
                late = equal[max(0, enough - seen[group]) :]
                seen[group] = seen[group] + len(equal)
                mark_rows(bits, late)
    return bits


def _common_vectors(raw: StoreFile, rows: RowSet, most: int) -> list[tuple[float, Floats]]:
    """Find the vectors that recur in a few runs of rows, each with its norm."""
    starts = range(0, len(rows), max(_SAMPLE_RUN, len(rows) // _SAMPLE_RUNS))
    runs = [rows.read(start, start + _SAMPLE_RUN) for start in starts]
    norms = np.concatenate(
        [gather_ascending(raw.norms, run, np.empty((len(run), 2))) for run in runs]
    )[:, 0]
    ordered = np.sort(norms)
    frequent = ordered[_COMMON:][ordered[_COMMON:] == ordered[:-_COMMON]]
    if not len(frequent):
        return []
    places = np.flatnonzero(np.isin(norms, frequent))
    places = places[:: -(-len(places) // most)]
    vectors = gather(raw.vectors, np.concatenate(runs)[places])
    found = Counter(zip(norms[places].tolist(), map(bytes, vectors + np.float32(0)), strict=True))
    groups = [group for group, count in found.most_common(_MOST_COMMON) if count > 1]
    return [(norm, np.frombuffer(vector, np.float32)) for norm, vector in groups]
