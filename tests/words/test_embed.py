import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastsim
from fastsim import Lookup
from fastsim.words.resolved import weighted_sum

quiet = pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")


def test_vectors_in_place_and_one_warning(store, vectors):
    with pytest.warns(fastsim.FastsimWarning) as caught:
        found = fastsim.embed(store, ["cat", None, " Cat", "poalr", "polar bear"])
    assert found.dtype == np.float32 and np.isnan(found[[1, 3]]).all()
    assert_array_equal(found[[0, 2, 4]], [vectors[0], vectors[0], (vectors[2] + vectors[3]) / 2])
    (message,) = (str(warning.message) for warning in caught)
    assert "'poalr'" in message and "1 empty" in message and "as 'polar + bear'" in message
    with pytest.raises(fastsim.UnknownWordError, match="Did you mean 'polar'"):
        fastsim.embed(store, "poalr", unknown="error")


@quiet
def test_a_mean_has_the_bits_of_plain_python_in_any_batch(store, vectors):
    random = np.random.default_rng(0)
    phrases = [random.integers(10, 40, random.integers(2, 9)).tolist() for _ in range(1500)]
    weights = {f"w{row}": 1 / row for row in range(10, 40)}
    texts = [" ".join(f"w{row}" for row in rows) for rows in phrases]
    found = fastsim.embed(store, texts, lookup=Lookup(weights=weights))
    for rows, vector in zip(phrases, found, strict=True):
        value = total = 0.0
        for row in rows:
            value, total = value + float(vectors[row, 5]) * (1 / row), total + 1 / row
        assert vector[5] == np.float32(value / total)


@quiet
def test_ways_to_compose(store, vectors):
    polar, bear = vectors[2:4].astype(float)
    unit = polar / math.hypot(*polar) + bear / math.hypot(*bear)
    for lookup, text, expected in [
        (Lookup(unit=True), "polar bear zero", unit / 3),
        (Lookup(weights={"polar": 3}), "Polar bear", (3 * polar + bear) / 4),
        (Lookup(weights=len), "polar bear", (5 * polar + 4 * bear) / 9),
        (Lookup(weights=lambda word: 0), "polar bear", polar * np.nan),
        (Lookup(known_only=True), "polar zzyzx bear bear", (polar + 2 * bear) / 3),
    ]:
        assert_allclose(fastsim.embed(store, text, lookup=lookup)[0], expected, atol=1e-6)
    assert_allclose(weighted_sum(vectors[2:4], [1, 1], unit=True), unit)
