"""The integer products are exact, and no true score lies outside the screen's bounds."""

import zlib

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastsim.engine.blocks import NO_PENALTIES, centred_stats, coded_stats
from fastsim.engine.machine import segment_for, takes_fine_codes
from fastsim.kernels import bounds, few_queries, tiles
from fastsim.kernels.few_queries import FewQueries, encode_few
from fastsim_store.format import codecs, codes
from tests import oracle
from tests.tables import KINDS, table

ROWS = 48
DIMS = [1, 7, 256, 301, 1025]
FORMS = ["panels", "float", "high", "both planes"]


def rotation(dim):
    matrix = np.eye(dim, dtype=np.float32)
    codes.rotate(matrix)
    return matrix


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
    assert encoded(vectors, np.zeros(300, np.float32))[0].quantisation[:, 1].max() < 0.03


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


def encoded(vectors, centre, fine=False):
    norms = codes.measure_norms(vectors)
    return codes.encode_rows(vectors, norms, centre, fine), norms


def products(rows, queries, dim):
    segment, out = segment_for(dim), np.empty((ROWS, ROWS), np.float32)
    panels = tiles.empty_panels(ROWS, rows.shape[1], segment)
    tiles.pack_panels(queries, ROWS, segment, panels)
    tiles.multiply_panels(rows, segment, panels, out)
    return out


@pytest.mark.parametrize("dim", DIMS)
@pytest.mark.parametrize("kind", [*KINDS, "straining"])
def test_no_sum_overflows(kind, dim):
    vectors = straining(dim) if kind == "straining" else table(kind, ROWS, dim)
    stored = encoded(vectors, np.zeros(dim, np.float32))[0].codes
    signed = stored.astype(np.int64) - codes.CODE_OFFSET
    assert np.abs(signed).max() <= codes.CODE_LIMIT
    assert_array_equal(products(stored, stored, dim), signed @ signed.T)

    places = np.arange(signed.shape[1])
    sums = places // codes.segment_width(dim) * 2 + places // 2 % 2
    assert max((signed[:, sums == one] ** 2).sum(axis=1).max() for one in set(sums)) < 2**15

    # One query of the largest codes, with each row as it is stored in either version.
    query = np.where(signed[0] < 0, -127, 127)
    halves = np.pad(query.reshape(2, -1), [(0, 0), (0, tiles.OVERREAD)]).astype(np.int8)
    planes, sums = (
        codecs.NEWEST.pack(encoded(vectors, np.zeros(dim, np.float32))[0]),
        np.empty(ROWS, np.int32),
    )
    for rows, form, expected in [
        (stored, few_queries.BYTES, stored),
        (planes["high"], few_queries.HIGH, stored // 8),
        (planes["low"], few_queries.LOW, stored),
    ]:
        few_queries.multiply_rows(padded(rows), ROWS, form, halves, sums)
        assert_array_equal(sums, expected @ query)


@numba.njit
def estimates(given, rows, queries, stats):
    out = np.empty((2, ROWS, ROWS))
    for row in range(ROWS):
        for query in range(ROWS):
            a, b = bounds.terms_at(rows, row), bounds.terms_at(queries, query)
            out[0, row, query], out[1, row, query] = bounds.estimate(given[row, query], a, b, stats)
    return out


def stats_of(quantisation, norms, metric, dim):
    excluded, rows = np.zeros(ROWS, np.uint8), np.arange(ROWS)
    return coded_stats(
        quantisation, norms, NO_PENALTIES, excluded, rows, oracle.METRICS.index(metric), dim
    )


def padded(rows):
    return np.pad(rows, [(0, tiles.OVERREAD), (0, 0)])


def few_estimates(vectors, queries, metric, plane):
    """As the screen for few queries makes them, from the high plane or from both."""
    dim, centre = vectors.shape[1], codes.fit_centre(vectors)
    rows, norms = encoded(vectors, centre)
    stored = codecs.NEWEST.pack(rows)
    stats = stats_of(
        stored["quantisation"] if plane == "high" else rows.quantisation, norms, metric, dim
    )
    signed = np.zeros((ROWS, 2, stored["high"].shape[1] + tiles.OVERREAD), np.int8)
    own = np.empty((ROWS, 2)), signed, np.empty(ROWS), np.empty((6, ROWS))
    few = FewQueries(0, *own, centre, codes.MIXER, np.empty((2, dim)))
    encode_few(queries, stats, few)
    sums, high, low = (
        np.empty((ROWS, ROWS), np.int32),
        *map(padded, [stored["high"], stored["low"]]),
    )
    for query, out in zip(signed, sums, strict=True):
        few_queries.multiply_rows(high, ROWS, few_queries.HIGH, query, out)
        if plane != "high":
            few_queries.multiply_rows(low, ROWS, few_queries.LOW, query, out)
    given = 8 * sums.T - 60.5 * few.totals if plane == "high" else sums.T - 64 * few.totals
    return estimates(np.ascontiguousarray(given), bounds.terms_of(stats), few.terms, stats)


def batch_estimates(vectors, queries, metric, coded):
    dim, centre, asked = vectors.shape[1], codes.fit_centre(vectors), queries
    if metric == "correlation":
        asked = queries - queries.mean(axis=1, keepdims=True, dtype=float)
    sides, forms = [], []
    for some in (vectors, asked):
        arrays, norms = encoded(some, centre, bool(sides) and takes_fine_codes(dim))
        stats, form = stats_of(arrays.quantisation, norms, metric, dim), arrays.codes
        if not coded:
            form = np.empty(some.shape, np.float32)
            stats = centred_stats(some, centre.astype(float), stats, form, blas=bool(sides))
        sides.append(stats)
        forms.append(form)
    given = products(*forms, dim) if coded else forms[0] @ forms[1].T
    return estimates(given, *map(bounds.terms_of, sides), sides[0])


def shares_of_bound(vectors, queries, metric, form):
    """For each pair, the estimate's error over its bound."""
    if form in ("high", "both planes"):
        keys, errors = few_estimates(vectors, queries, metric, form)
    else:
        keys, errors = batch_estimates(vectors, queries, metric, form == "panels")
    true = np.array([oracle.scores(vectors, query, metric) for query in queries]).T
    gaps = np.abs(keys - (-(true**2) if metric == "euclidean" else true))[~np.isnan(true)]
    return np.divide(gaps, errors[~np.isnan(true)], out=np.zeros_like(gaps), where=gaps != 0)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", KINDS)
def test_no_score_lies_outside_its_bound(kind, form):
    for dim in DIMS:
        vectors = table(kind, ROWS, dim)
        queries = np.vstack([vectors[:16], -vectors[16:32], table("normal", 16, dim, seed=1)])
        for metric in oracle.METRICS:
            assert (shares_of_bound(vectors, queries, metric, form) <= 1).all()


@pytest.mark.parametrize("spread", [1e-2, 1e-4, 1e-6, 1e-7, 0])
@pytest.mark.parametrize("form", FORMS)
def test_the_bound_holds_in_one_tight_cluster(spread, form):
    for dim in DIMS:
        vectors = table("normal", 1, dim) + np.float32(spread) * table("normal", ROWS, dim, seed=1)
        for metric in ["cosine", "dot", "euclidean", "correlation"][: 3 + (dim > 1)]:
            assert (shares_of_bound(vectors, vectors[::-1].copy(), metric, form) <= 1).all()


@pytest.mark.parametrize(("form", "least"), [("panels", 0.5), ("both planes", 0.6), ("high", 0.9)])
def test_queries_along_a_rows_rounding_error_come_close_to_the_bound(form, least):
    vectors = table("normal", ROWS // 2, 300)
    vectors = np.vstack([vectors, -vectors])  # their centre is the origin
    arrays, norms = encoded(vectors, codes.fit_centre(vectors))
    kept = arrays.codes // 8 * 8 + 3.5 if form == "high" else arrays.codes.astype(float)
    decoded = (kept - codes.CODE_OFFSET) * arrays.quantisation[:, :1]
    decoded = decoded @ rotation(300).T
    queries = (vectors / norms[:, :1] - decoded).astype(np.float32)
    assert least < shares_of_bound(vectors, queries, "cosine", form).max() <= 1
