"""One thread's buffers, and the blocks of a store that it reads into them."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim.engine.gather import gather_ascending
from fastsim.engine.plan import Plan
from fastsim.engine.rowset import Candidates, Rows
from fastsim.kernels.bounds import Singles, VectorStats, centre_rows
from fastsim.kernels.exact import COSINE, Doubles, Floats
from fastsim.kernels.few_queries import Piece
from fastsim.kernels.planes import Planes, join_planes
from fastsim.kernels.reads import CAN_READ, handle_of
from fastsim.kernels.screen import STRIP, FusedRead
from fastsim.kernels.tiles import OVERREAD
from fastsim_store.format import codes
from fastsim_store.format.codes import code_width
from fastsim_store.format.reader import StoreFile

_NO_PLANES = Planes(*(np.empty((0, 0), kind) for kind in ("u1", "u1", "f4")))

FEW = 3  # queries that are quicker one by one than in a panel
_PIECE_BYTES = 2**18
_MOST_FUSED_ROWS = 8 * STRIP  # so that FEW hits for each fit the room that a screen is sure of
NO_CODES = np.empty((0, 0), np.uint8)
NO_PANELS = np.empty((0, 0), np.int16)
NO_PRODUCTS = np.empty((0, 0), np.float32)
NO_PENALTIES = np.empty(0)


def can_fuse(raw: StoreFile, candidates: Candidates) -> bool:
    """Whether compiled code can read these candidates' codes by itself."""
    if not CAN_READ or raw.screen is None or candidates.rows.extent is None:
        return False
    arrays = raw.norms, raw.repeats, *raw.screen.arrays.values()
    plain = candidates.penalties is None and candidates.surplus is None
    return plain and all(array.start is not None for array in arrays)


def _bytes(rows: int, width: int) -> NDArray[np.uint8]:
    room = np.empty(rows * width + 2 * OVERREAD, np.uint8)
    return room[-room.ctypes.data % 64 :][: rows * width].reshape(rows, width)


class CodeBuffers:
    """Room for a block of codes.

    Each buffer has the name that codecs know it by. It keeps no reference to the store.
    """

    def __init__(self, raw: StoreFile, rows: int) -> None:
        assert raw.screen is not None
        self.codes = _bytes(rows, code_width(raw.dim))
        self.quantisation = np.empty((rows, 3), np.float32)
        self.norms = np.ones((rows, 2))
        self.repeats = np.zeros((rows, 1), np.uint8)
        self.planes = _NO_PLANES
        self._refining = raw.screen.codec.refining
        if self._refining:
            high, low = (_bytes(rows, code_width(raw.dim) // 2) for _ in range(2))
            self.planes = Planes(high, low, np.empty((rows, 1), np.float32))
        self._arrays = raw.screen.arrays | {"norms": raw.norms}
        self._repeats = raw.repeats if raw.repeat_count else None
        self._zero_vectors = raw.report.zero_vectors

    def gather(self, rows: Rows) -> None:
        """Fill the codes, quantisation and norms."""
        for name, array in self._arrays.items():
            gather_ascending(array, rows, self._named(name))
        if self._refining:
            join_planes(self.planes, len(rows), self.codes, self.quantisation)

    def fused(self, span: Rows, candidates: Candidates, metric: int) -> FusedRead:
        """Describe the reads by which a kernel fills the buffers, and the repeats, by itself."""
        arrays = self._addresses
        if metric == COSINE and not self._zero_vectors:
            arrays = arrays[:-1]  # the norms would only say that no row is zero
        handle = handle_of(self._arrays["norms"].fileno)
        members = candidates.rows.members
        refining = len(self._refining)
        return FusedRead(handle, arrays, refining, self.planes, span, members, candidates.excluded)

    @cached_property
    def _addresses(self) -> Rows:
        arrays = self._arrays | ({"repeats": self._repeats} if self._repeats else {})
        names = sorted(arrays, key=lambda name: (name not in self._refining, name == "norms"))
        lines = [(arrays[n].start, arrays[n].row_bytes, self._named(n).ctypes.data) for n in names]
        return np.array(lines, np.int64)

    def _named(self, name: str) -> NDArray[Any]:
        buffer: NDArray[Any] = getattr(self.planes if name in Planes._fields else self, name)
        return buffer


class Loaded(NamedTuple):
    stats: VectorStats
    codes: NDArray[np.uint8] = NO_CODES  # padded to whole tiles, on the integer path
    centred: Singles = NO_PRODUCTS  # on the float path, with room for its `products`
    products: Singles = NO_PRODUCTS
    read: FusedRead | None = None  # if given, the stats and the codes are buffers for it to fill
    piece: Piece | None = None  # the same buffers, if the queries are few


def margin(dim: int) -> float:
    """A bound on the relative error of every float64 sum and formula, sixteen times over."""
    return (dim + 64) * 2.0**-48


def coded_stats(
    quantisation: Singles,
    norms: Doubles,
    penalties: Doubles,
    excluded: NDArray[np.uint8],
    rows: Rows,
    metric: int,
    dim: int,
) -> VectorStats:
    return VectorStats(
        quantisation, norms, penalties, excluded, rows, metric, codes.sum_error(dim), margin(dim)
    )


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


def few_piece(buffers: CodeBuffers, rows: int, metric: int, dim: int) -> Piece:
    arrays = buffers.quantisation, buffers.norms, NO_PENALTIES, buffers.repeats[:, 0]
    stats = coded_stats(*arrays, np.empty(0, np.int64), metric, dim)
    return Piece(stats, buffers.codes, *(np.empty((FEW, rows), kind) for kind in ("i4", "u1")))


class BlockReader:
    """Reads blocks of rows for one thread.

    Each block overwrites the last. A buffer is allocated when first needed.
    """

    def __init__(self, raw: StoreFile, candidates: Candidates, plan: Plan) -> None:
        self._raw = raw
        self._candidates = candidates
        self._plan = plan

    def coded(self, rows: Rows, metric: int) -> Loaded:
        self._coded.gather(rows)
        stats = self._stats(rows, metric, self._coded.quantisation, self._coded.norms)
        return Loaded(stats, self._coded.codes)

    def fused(self, positions: range, metric: int, queries: int) -> Loaded:
        buffers = self._coded
        dim = self._raw.dim
        whole = self._candidates.rows.extent
        assert whole is not None
        rows = self._candidates.rows.extent_of(positions)
        for array, chunk in self._raw.unchecked_for_screen(rows):
            array.check_chunk(chunk)
        span = np.array([rows.start, rows.stop, whole.start, whole.stop], np.int64)
        size = min(
            self._plan.coded_rows, _MOST_FUSED_ROWS, max(1, _PIECE_BYTES // dim // STRIP) * STRIP
        )
        buffers.repeats[:size] = 0  # an earlier screen marked its exclusions there
        piece = few_piece(buffers, size, metric, dim)
        stats = piece.stats._replace(rows=np.empty(size, np.int64))
        read = buffers.fused(span, self._candidates, metric)
        return Loaded(stats, buffers.codes, read=read, piece=piece if queries <= FEW else None)

    def centred(self, rows: Rows, metric: int, centre: Doubles) -> Loaded:
        vectors = self.vectors(rows)
        out = self._centred[: len(rows)]
        stats = centred_stats(vectors, centre, self.bare(rows, metric).stats, out, blas=False)
        return Loaded(stats, NO_CODES, out, self._products)

    def bare(self, rows: Rows, metric: int) -> Loaded:
        """Make a block with only its rows and exclusions filled in."""
        room = np.empty((len(rows), 3), np.float32), np.empty((len(rows), 2))
        return Loaded(self._stats(rows, metric, *room))

    def vectors(self, rows: Rows) -> Singles:
        """Read some ascending rows' vectors, leaving the current block as it is."""
        return gather_ascending(self._raw.vectors, rows, self._vectors)

    def _stats(self, rows: Rows, metric: int, quantisation: Singles, norms: Doubles) -> VectorStats:
        candidates = self._candidates
        count = len(rows)
        rest = candidates.penalties_of(rows), excluded_rows(self._raw, candidates, rows), rows
        return coded_stats(quantisation[:count], norms[:count], *rest, metric, self._raw.dim)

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
