"""Every call keeps to `memory=`, and the least budget that a refusal names is one that works.

tracemalloc sees what Python, NumPy and the kernels allocate. The tests that use `peak_memory` also
see BLAS, HDF5 and threads' stacks, for the calls in which those count.
"""

import inspect
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import fastsim
from fastsim.evaluation.diagnostics.analogy_controls import _three_cos_avg
from fastsim_store.errors import BudgetError
from fastsim_store.support.resources import Resources
from tests import interface
from tests.budget.calls import CALLS, Inputs, call, function_of
from tests.tables import table

pytestmark = pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")

ANY_WORKS = 8_000_000  # what is tried on a call that refuses no budget


@pytest.fixture(scope="module")
def inputs(make_store, tmp_path_factory):
    def make(rows, *dims):
        stores = [make_store(table("normal", rows, dim, dim)) for dim in dims]
        return Inputs(*stores, tmp_path_factory.mktemp("budget"))

    # The long table is larger than most of the least budgets. The wide one changes which step of
    # a call needs most.
    return {"long": make(5000, 512, 8), "wide": make(210, 700, 8)}


@pytest.fixture(scope="module")
def broad(make_store):
    """A few long vectors, which are quick to trace and soon outgrow a budget."""
    return make_store(table("normal", 1000, 2048))


def least_named(job, memory):
    """The bytes that a refusal of `memory` names, or None if there is no refusal."""
    try:
        job(memory)
    except BudgetError as error:
        told, least = re.search(r"of (\S+)MB .* at least (\d+)MB", str(error)).groups()
        assert float(told) == memory / 1e6, "the message speaks of a share of the budget"
        return int(least) * 10**6
    return None


def peak_of(job, memory):
    tracemalloc.start()
    try:
        job(memory)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_the_table_has_every_call_that_takes_memory():
    public = dict(interface.exported())
    for name, thing in list(public.items()):
        if inspect.isclass(thing):
            public |= {f"{name}.{member}": f for member, f in interface.members(thing).items()}
    listed = {interface.function_of(function_of(name)) for name in CALLS}
    listed.add(interface.function_of(fastsim.load))  # which needs test_loading.py's server
    listed.add(interface.function_of(fastsim.renew))  # which is `convert`, for an older store
    ours = {name: f for name, f in public.items() if callable(f) and interface.is_ours(f)}
    missing = [
        name
        for name, function in ours.items()
        if not (inspect.isclass(function) and issubclass(function, Exception))
        and "memory" in inspect.signature(function).parameters
        and function not in listed
    ]
    assert not missing, "add these to tests/budget/calls.py"


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("shape", ["wide", "long"])
def test_the_least_that_is_named_works_and_is_kept_to(inputs, shape, name):
    def job(memory):
        return call(name, inputs[shape], memory)

    least = least_named(job, 1)
    if least and least > 10**6:
        assert least_named(job, least - 10**6) in (least, None)
    if shape == "wide":
        job(least or ANY_WORKS)  # which also loads what the call imports
    else:
        assert peak_of(job, least or ANY_WORKS) < (least or ANY_WORKS)


@pytest.mark.parametrize(
    "use",
    [
        "doesnt_match(words)",
        "rank_by_centrality(words, use_norm=False)",
        "most_similar(words)",
        "most_similar_cosmul(words[:100], words[100:200], restrict_vocab=300)",
        "n_similarity(words, words)",
        "get_mean_vector(words)",
        "distances('w0', words)",
    ],
)
def test_many_keys_at_once(broad, use):
    names = {"model": fastsim.KeyedVectors(broad, memory="16MB"), "words": broad.words[:]}
    assert peak_of(lambda _: eval(f"model.{use}", names), None) < 16e6


def test_wide_vectors_are_charged_only_for_what_is_done(make_store, broad, tmp_path):
    vectors = table("normal", 20, 4096)
    wide = make_store(vectors)
    centred = fastsim.transform(wide, tmp_path / "c.h5", centre=True, memory="20MB")
    np.testing.assert_allclose(centred["w0"], vectors[0] - vectors.mean(axis=0), atol=1e-5)
    # The three sums, and those of a block.
    assert least_named(lambda memory: fastsim.cka(wide, wide, memory=memory), 1) < 6.2 * 8 * 4096**2
    assert (
        peak_of(lambda memory: fastsim.cka(broad, broad, 250, memory=memory), 210 * 10**6) < 210e6
    )


def test_a_section_of_many_analogies(broad):
    rows = np.arange(1000).reshape(-1, 4)
    items = pd.DataFrame({"section": "one", "answers": [(f"w{row}",) for row in rows[:, 3]]})

    def job(memory):
        return _three_cos_avg(broad, items, rows, fastsim.Protocol(), Resources.of(memory))

    assert peak_of(job, 12e6) < 12e6


def test_a_long_text(inputs):
    store = inputs["long"].b
    text = " ".join(store.words[:] * 2)

    def job(memory):
        return fastsim.embed(store, ["w1", text], memory=memory)

    assert peak_of(job, least := least_named(job, 1)) < least
    with pytest.raises(BudgetError, match=r"a text of [\d,]+ characters: .* at least 5\dMB"):
        fastsim.embed(store, " ".join([text] * 20), memory="16MiB")


@pytest.mark.parametrize("search", [fastsim.neighbours, fastsim.within])
def test_the_least_for_a_file_of_queries_covers_the_search(make_store, tmp_path, search):
    store = make_store(table("normal", 40, 4096))
    np.save(path := tmp_path / "queries.npy", store.vectors[:])

    def job(memory):
        return search(store, path, 1, memory=memory)

    assert least_named(job, least_named(job, 1)) is None


def test_the_least_for_a_study_covers_its_diagnostics(make_store):
    store = make_store(table("normal", 300, 50))
    task = pd.DataFrame({"word1": "w0", "word2": ["w1", "w2", "w3"], "rating": [1, 2, 3]})

    def job(memory):
        return fastsim.evaluate(store, task, diagnostics="hubs", draws=0, memory=memory)

    assert job(least_named(job, 1)).problems == []
