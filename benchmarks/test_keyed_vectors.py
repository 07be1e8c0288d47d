"""Loops as gensim scripts have them, on a table's first 100,000 words."""

import gensim.models
import numpy as np
import pytest

import fastsim

ROWS = 100_000


@pytest.fixture(scope="module")
def models(store, baseline, baseline_store, tmp_path_factory):
    """Ours, gensim's and the baseline's."""
    words, vectors = store.words[:ROWS], store.vectors[:ROWS]
    small = fastsim.convert(vectors, tmp_path_factory.mktemp("keyed") / "small.h5", words=words)
    theirs = gensim.models.KeyedVectors(store.dim)
    theirs.add_vectors(words, vectors)
    theirs.fill_norms()
    return fastsim.KeyedVectors(small), theirs, baseline.KeyedVectors(baseline_store(small))


@pytest.fixture(scope="module")
def tokens():
    return fastsim.datasets.locate("scws/ratings.txt").read_text(encoding="utf-8").split()


@pytest.fixture
def loop_race(race, models):
    def run(case, loop, items, target, cold=True):
        ours, theirs, before = models
        for model in ours, before:
            loop(model, items[:1])  # loads any kernel
            if not cold:
                loop(model, items)

        def timed(model):
            # A cold round opens the store anew, and so gains nothing from the last one's cache.
            return lambda: loop(type(model)(model.store.path) if cold else model, items)

        answers, _ = race(
            case,
            timed(ours),
            {"gensim": lambda: loop(theirs, items)},
            target=target,
            before=timed(before),
        )
        return answers["fastsim"], answers["gensim"]

    return run


@pytest.mark.parametrize("cold", [True, False])
def test_running_text(loop_race, tokens, cold):
    def loop(model, words):
        return [model[word] for word in words if word in model]

    case = f"kv[w] if w in kv, {len(tokens):,} tokens, {'newly opened' if cold else 'again'}"
    ours, theirs = loop_race(case, loop, tokens, 0.33, cold)
    assert np.array_equal(ours, theirs)


def test_caught_key_errors(loop_race, models, tokens):
    def loop(model, words):
        caught = 0
        for word in words:
            try:
                model[word]
            except KeyError:
                caught += 1
        return caught

    unknown = [word for word in tokens if word not in models[1]]
    ours, theirs = loop_race(f"KeyError caught, {len(unknown):,} tokens", loop, unknown, 0.1)
    assert ours == theirs == len(unknown)


def test_most_similar_in_a_loop(loop_race, models, tokens):
    def loop(model, words):
        return [model.most_similar(word, restrict_vocab=1000) for word in words]

    known = [word for word in tokens if word in models[1]][:3000]
    answers = loop_race("most_similar(w, restrict_vocab=1000), 3,000 tokens", loop, known, 0.25)
    ours, theirs = ([[score for _, score in found] for found in each] for each in answers)
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
