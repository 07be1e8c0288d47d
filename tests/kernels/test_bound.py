"""The integer products are exact, and no true score lies outside the screen's bounds."""

import zlib
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastsim.engine.blocks import NO_PENALTIES, centred_stats, coded_stats
from fastsim.engine.vector_batch import empty_few, empty_lanes
from fastsim.kernels import bounds, tiles
from fastsim.kernels.few_queries import encode_few, estimate_row, fill_lanes, head_of
from fastsim.kernels.instructions import CHOSEN
from fastsim.kernels.planes import Planes
from fastsim.kernels.row_products import BUNCH, multiply_rows
from fastsim.kernels.screen import lines_of
from fastsim_store.format import codecs, codes
from fastsim_store.write import fitting
from tests import oracle
from tests.tables import KINDS, steep, table

ROWS = 48
BUNCHES = np.arange(0, ROWS, BUNCH, dtype=np.int32)
DIMS = [1, 7, 256, 301, 1025]
# Dimensions and cuts: one level; all axes; and a few axes that reflections bring to the front.
SHAPES = [*((dim, ()) for dim in [2, *DIMS]), (150, (64, 128)), (601, (64, 128))]
FORMS = ["panels", "lanes", "float", "high", "both planes"]


def rotation(dim):
    matrix = np.eye(dim, dtype=np.float32)
    codes.mix(matrix)
    return matrix


def at_origin(dim, cuts=()):
    return codes.Frame.plain(np.zeros(dim, np.float32))._replace(levels=codes.Levels(dim, cuts))


def frame_for(vectors, cuts=()):
    norms = codes.measure_norms(vectors)[:, :1]
    units = vectors / np.where(norms > 0, norms, 1)
    centre = units.mean(axis=0).astype(np.float32)
    if not cuts:
        return codes.Frame.plain(centre)
    dim = len(centre)
    spanning = np.vstack([units - centre, table("normal", dim, dim)])[: dim if dim < 200 else 128]
    return fitting._frame_of(centre, np.linalg.qr(spanning.T)[0].astype(np.float32), cuts)


@pytest.mark.parametrize("dim", [*DIMS, 16, 17, 47])
def test_the_rotation_is_exactly_orthogonal(dim):
    assert_array_equal(rotation(dim).astype(float) @ rotation(dim).T, np.eye(dim))


def test_the_rotation_is_the_one_that_released_stores_were_coded_with():
    entries = np.rint(16 * rotation(300)).astype("i1")
    assert zlib.crc32(entries.tobytes()) == 1629228557


@pytest.mark.parametrize("place", [0, 150, 299])
def test_an_outlying_coordinate_does_not_coarsen_the_codes(place):
    vectors = table("normal", ROWS, 300)
    vectors[:, place] = 15
    assert encoded(vectors, at_origin(300))[0].quantisation[:, 1].max() < 0.03


def straining(dim):
    """Rows that put all their length where one 16-bit sum has to hold it."""
    places = np.arange(dim)
    lane, early = places // 2 % 2 == 0, places < codes.segment_width(dim)
    patterns = [
        places >= 0,
        lane,
        lane & early,
        ~lane | (dim < 3),
        *(places < n for n in (1, 2, 8)),
    ]
    rows = np.array([*patterns, lane & (places < 16)], np.float32)
    return np.vstack([rows, -rows] * 3) @ rotation(dim).T


def encoded(vectors, frame, fine=False):
    norms = codes.measure_norms(vectors)
    options = (codes.FINE_LIMIT, CHOSEN.narrow) if fine else ()
    rows = codes.encode_rows(vectors, norms, frame, *options)
    return rows._replace(codes=np.ascontiguousarray(rows.codes)), norms


def products(rows, queries, steps, segments):
    """The products of all pairs after each level."""
    packed = tiles.Packed(*tiles.empty_panels(ROWS, segments), steps[1])
    tiles.pack_panels(queries, ROWS, packed.levels, packed.panels)
    out = np.empty((ROWS, ROWS), np.float32)
    listed = np.arange(ROWS, dtype=np.int32)
    for level, of_rows in enumerate(steps[0]):
        for panel in range(0, ROWS // tiles.PANEL, tiles.PANELS_AT_ONCE):
            corner = out[0, panel * tiles.PANEL :]
            tiles.multiply_level(rows, of_rows, listed, packed, level, panel, corner, ROWS)
        yield out


def planes_of(rows, levels):
    codec = codecs.Codec(codecs.NEWEST, levels)
    stored = codec.pack(rows)
    high = np.pad(np.concatenate([stored[name].ravel() for name in codec.highs]), (0, 64))
    low = np.pad(stored["low"], [(0, tiles.OVERREAD), (0, 0)])[:ROWS]
    return Planes(np.array(levels.spans), high, ROWS, low, stored["residuals"].copy()), stored


@pytest.mark.parametrize("dim", DIMS)
@pytest.mark.parametrize("kind", [*KINDS, "straining"])
def test_no_sum_overflows(kind, dim):
    vectors = straining(dim) if kind == "straining" else table(kind, ROWS, dim)
    frame = at_origin(dim)
    rows = encoded(vectors, frame)[0]
    signed = rows.codes.astype(np.int64) - codes.CODE_OFFSET
    assert np.abs(signed).max() <= codes.CODE_LIMIT
    ones = np.ones((2, 1, ROWS), np.float32)
    compiled, lanes = empty_lanes(stand_in(frame), ROWS)
    stats = stats_of(*encoded(vectors, frame), "dot", dim)
    fill_lanes(coded_few(vectors.astype(np.float32), stats, frame), compiled, lanes)
    for queries in rows.codes, encoded(vectors, frame, fine=True)[0].codes, compiled:
        exact = signed @ (queries - np.uint8(codes.CODE_OFFSET)).view(np.int8).T
        assert_array_equal(next(products(rows.codes, queries, ones, frame.levels.segments)), exact)

    places = np.arange(signed.shape[1])
    sums = places // codes.segment_width(dim) * 2 + places // 2 % 2
    assert max((signed[:, sums == one] ** 2).sum(axis=1).max() for one in set(sums)) < 2**15

    # One query of the largest codes, with the high plane and then with both.
    query = np.where(signed[0] < 0, -127, 127)
    halves = np.pad(query.reshape(2, -1), [(0, 0), (0, tiles.OVERREAD)]).astype(np.int8)
    given = halves[None], np.array([[1.0, query.sum(), 0, 0]]), rows.scales
    planes = planes_of(rows, frame.levels)[0]
    sums = np.zeros(ROWS, np.float32)
    for low, expected in (False, signed // 8 * 8 + 3.5), (True, signed):
        multiply_rows(planes, 0, low, BUNCHES, *given, sums)
        assert_array_equal(sums, expected @ query)


@numba.njit
def estimates(given, rows, queries, stats):
    out = np.empty((2, ROWS, ROWS))
    for row in range(ROWS):
        for query in range(ROWS):
            a, b = bounds.terms_at(rows, row), bounds.terms_at(queries, query)
            out[0, row, query], out[1, row, query] = bounds.estimate(given[row, query], a, b, stats)
    return out


@numba.njit
def piece_estimates(stats, sums, few, level):
    out = np.empty((2, ROWS, ROWS))
    for query in range(ROWS):
        asked = head_of(few, query, level)
        for row in range(ROWS):
            found = estimate_row(stats, sums[query], row, asked, stats.metric)
            out[0, row, query], out[1, row, query] = found[0], found[1] + found[2]
    return out


def stats_of(rows, norms, metric, dim):
    excluded, numbers = np.zeros(ROWS, np.uint8), np.arange(ROWS)
    arrays = rows.quantisation.copy(), rows.scales, norms, NO_PENALTIES, excluded, numbers
    return coded_stats(*arrays, oracle.METRICS.index(metric), dim)


def stand_in(frame):
    """All that making room for queries asks of a store."""
    screen = SimpleNamespace(frame=frame, levels=frame.levels)
    return SimpleNamespace(screen=screen, dim=frame.levels.dim)


def coded_few(queries, stats, frame, in_panels=True):
    few = empty_few(stand_in(frame), ROWS, 0, in_panels)
    encode_few(queries, stats, few)
    return few


def lanes_estimates(vectors, queries, metric, frame):
    """As a small search makes them, with its own codes of the queries in panels."""
    rows, norms = encoded(vectors, frame)
    stats = stats_of(rows, norms, metric, vectors.shape[1])
    room, lanes = empty_lanes(stand_in(frame), ROWS)
    fill_lanes(coded_few(queries, stats, frame), room, lanes)
    sides = lines_of(stats, ROWS, lanes.balance), lanes.lines
    steps = [np.ascontiguousarray(side.steps[:, :ROWS]) for side in sides]
    return staged(products(rows.codes, room, steps, frame.levels.segments), sides, stats)


def staged(each, sides, stats, first=0):
    """With the reaches as the error after each level, and then as a pair is finally judged."""
    terms = [np.ascontiguousarray(side.terms[:, :ROWS]) for side in sides]
    for level, given in enumerate(each, first):
        exact = [np.vstack([np.zeros(ROWS), side[1:]]) for side in terms]
        keys, errors = estimates(given, *exact, stats)
        reaches = [(side.reaches[level] * side.terms[3])[:ROWS] for side in sides]
        yield keys, errors + np.outer(*reaches)
    yield estimates(given, *terms, stats)


def few_estimates(vectors, queries, metric, plane, frame):
    """As the screen for few queries makes them: after each high level, or from both planes."""
    (dim, spans) = vectors.shape[1], frame.levels.spans
    rows, norms = encoded(vectors, frame)
    planes, stored = planes_of(rows, frame.levels)
    stats = stats_of(rows, norms, metric, dim)
    if plane == "high":
        stats.quantisation[:] = stored["quantisation"]
    few = coded_few(queries, stats, frame, in_panels=False)
    sums = np.zeros((ROWS, ROWS), np.float32)
    for low in [False] if plane == "high" else [False, True]:
        for level in range(len(spans)):
            for *coded, line in zip(few.signed, few.levels, sums, strict=True):
                multiply_rows(planes, level, low, BUNCHES, *coded, stats.scales, line)
            if plane == "high" or (low and level == len(spans) - 1):
                yield piece_estimates(stats, sums, few, level)


def batch_estimates(vectors, queries, metric, coded, frame):
    dim, asked = vectors.shape[1], queries
    if metric == "correlation":
        asked = queries - queries.mean(axis=1, keepdims=True, dtype=float)
    sides, forms = [], []
    for some in (vectors, asked):
        arrays, norms = encoded(some, frame, bool(sides))
        stats, form = stats_of(arrays, norms, metric, dim), arrays.codes
        if not coded:
            form = np.empty(some.shape, np.float32)
            stats = centred_stats(some, frame.centre.astype(float), stats, form, blas=bool(sides))
        sides.append(lines_of(stats, ROWS, 0.01))
        forms.append(form)
    steps = [side.steps for side in sides]
    each = products(*forms, steps, frame.levels.segments) if coded else [forms[0] @ forms[1].T]
    return staged(each, sides, stats, 0 if coded else -1)


def shares_of_bound(vectors, queries, metric, form, frame):
    """For each stage of the screen, the largest of the estimates' errors over their bounds."""
    if form in ("high", "both planes"):
        stages = few_estimates(vectors, queries, metric, form, frame)
    elif form == "lanes":
        stages = lanes_estimates(vectors, queries, metric, frame)
    else:
        stages = batch_estimates(vectors, queries, metric, form == "panels", frame)
    true = np.array([oracle.scores(vectors, query, metric) for query in queries]).T
    shares = []
    with np.errstate(invalid="ignore"):  # the gain of a row that has no score
        for keys, errors in stages:
            gaps = np.abs(keys - (-(true**2) if metric == "euclidean" else true))[~np.isnan(true)]
            each = np.divide(
                gaps, errors[~np.isnan(true)], out=np.zeros_like(gaps), where=gaps != 0
            )
            shares.append(each.max(initial=0))
    return np.array(shares)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", KINDS)
def test_no_score_lies_outside_its_bound(kind, form):
    for dim, cuts in SHAPES:
        vectors = table(kind, ROWS, dim)
        frame = frame_for(vectors, cuts)
        queries = np.vstack([vectors[:16], -vectors[16:32], table("normal", 16, dim, seed=1)])
        for metric in oracle.METRICS:
            assert (shares_of_bound(vectors, queries, metric, form, frame) <= 1).all()


@pytest.mark.parametrize("spread", [1e-2, 1e-4, 1e-6, 1e-7, 0])
@pytest.mark.parametrize("form", FORMS)
def test_the_bound_holds_in_one_tight_cluster(spread, form):
    for dim, cuts in SHAPES:
        vectors = table("normal", 1, dim) + np.float32(spread) * table("normal", ROWS, dim, seed=1)
        frame = frame_for(vectors, cuts)
        for metric in ["cosine", "dot", "euclidean", "correlation"][: 3 + (dim > 1)]:
            assert (shares_of_bound(vectors, vectors[::-1].copy(), metric, form, frame) <= 1).all()


@pytest.mark.parametrize(("form", "least"), [("panels", 0.5), ("both planes", 0.6), ("high", 0.9)])
def test_queries_along_a_rows_rounding_error_come_close_to_the_bound(form, least):
    vectors = table("normal", ROWS // 2, 300)
    vectors = np.vstack([vectors, -vectors])  # their centre is the origin
    frame = frame_for(vectors)
    arrays, norms = encoded(vectors, frame)
    kept = arrays.codes // 8 * 8 + 3.5 if form == "high" else arrays.codes.astype(float)
    decoded = (kept - codes.CODE_OFFSET) * arrays.quantisation[:, :1]
    decoded = decoded @ rotation(300).T
    queries = (vectors / norms[:, :1] - decoded).astype(np.float32)
    assert least < shares_of_bound(vectors, queries, "cosine", form, frame).max() <= 1


@pytest.mark.parametrize("form", ["panels", "lanes", "high"])
@pytest.mark.parametrize("dim", [150, 601, 4096])
def test_rows_that_lie_all_in_the_tail_come_close_to_the_bound(form, dim):
    frame = frame_for(steep(ROWS, dim), (64, 128))._replace(centre=np.zeros(dim, np.float32))
    vectors = table("normal", ROWS, dim, seed=1)
    rotated = np.empty_like(vectors)
    frame.rotate(vectors.copy(), rotated)
    head = rotated[:, :128] @ frame.axes[:128]
    head = np.pad(head, [(0, 0), (0, dim - head.shape[1])])
    vectors -= head - head @ frame.mirrors.T @ frame.mirrors
    shares = shares_of_bound(vectors, vectors, "cosine", form, frame)
    assert (shares[:2] > 0.9).all() and (shares <= 1).all()


@pytest.mark.parametrize("form", ["panels", "lanes", "high"])
def test_a_rotations_defect_is_in_the_bound(form):
    """With axes so far from true that the defect outweighs the rounding."""
    signs = np.sign(table("normal", ROWS, 128))
    axes = np.eye(128, dtype=np.float32) * np.float32(1.2)
    frame = at_origin(128)._replace(axes=axes)
    for defect, holds in (fitting._defect(axes, 1), True), (0.0, False):
        frame = frame._replace(levels=codes.Levels(128, (64,), 128, defect))
        assert (shares_of_bound(signs, signs, "cosine", form, frame)[-1] <= 1) == holds


@pytest.mark.parametrize("dim", [150, 601, 4096])
def test_a_rotation_keeps_products_to_within_its_drift(dim):
    frame = frame_for(steep(ROWS, dim), (64, 128))
    vectors = np.vstack([steep(ROWS, dim, seed=1), np.ones((1, dim)), np.eye(1, dim)])
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    rotated = np.empty_like(vectors)
    frame.rotate(vectors.copy(), rotated)
    before, after = (each.astype(float) @ each.T for each in (vectors, rotated))
    assert np.abs(after - before).max() < frame.levels.drift < 0.003
