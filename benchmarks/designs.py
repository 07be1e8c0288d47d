"""Simulated studies for calibration.py: matrices of judgements, clusters, relations and word lists.

Each function runs one trial, and returns whether each test rejected or each interval covered.
"""

import functools
import itertools
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform
from scipy.special import ndtri
from scipy.stats import rankdata, zscore

import fastsim
from benchmarks.nulls import unit
from fastsim import experiments, stats
from fastsim.datasets import Task
from fastsim.evaluation.comparison.raters import Raters
from fastsim.evaluation.comparison.significance import comparisons
from fastsim.evaluation.tasks.outcome import ACCURACY, Outcome
from fastsim.stats.resampling import rank_correlation

LEVEL = 0.05
PERMUTATIONS = 199  # with which p is at most 0.05 in exactly 5% of true nulls
BATCH = 200  # trials whose words share one generated store
STORES = {}  # the real tables, "store" and "other", which calibration.py opens

NOUNS = [
    "dog cat horse cow pig sheep goat lion tiger wolf fox rabbit deer monkey elephant rat",
    "apple pear plum cherry lemon banana grape peach melon mango carrot onion potato tomato "
    "cabbage bean",
    "car bus truck train boat ship plane bicycle tractor taxi van tram canoe ferry jeep wagon",
    "shirt coat hat dress skirt sock glove scarf boot shoe jacket sweater belt vest gown blouse",
]
MATHS = [
    "math",
    "algebra",
    "geometry",
    "calculus",
    "equations",
    "computation",
    "numbers",
    "addition",
]
ARTS = ["poetry", "art", "dance", "literature", "novel", "symphony", "drama", "sculpture"]

CATEGORY = np.arange(4).repeat(6)
FIRST, SECOND = np.triu_indices(len(CATEGORY), 1)
SAME = 1.0 * (CATEGORY[FIRST] == CATEGORY[SECOND])


def cosines(vectors):
    return 1 - pdist(vectors, "cosine")


@functools.cache
def real_nouns(name):
    words = np.array([line.split() for line in NOUNS])
    vectors = fastsim.embed(STORES[name], words.ravel(), lookup="exact", unknown="error")
    return words.ravel(), unit(np.asarray(vectors, float))


def nouns(random):
    """Six nouns of each category, and their vectors in both real tables."""
    places = random.permuted(np.arange(64).reshape(4, 16), axis=1)[:, :6].ravel()
    words, vectors = real_nouns("store")
    return list(words[places]), vectors[places], real_nouns("other")[1][places]


def after_another_store(random, others):
    control = cosines(others)
    return zscore(control) + 0.5 * random.normal(size=len(control)), control


def after_a_map(random, others):
    """The map is that of the other store's first two principal components."""
    left, lengths, _ = np.linalg.svd(others - others.mean(axis=0), full_matrices=False)
    control = pdist(left[:, :2] * lengths[:2])
    return 0.3 * random.normal(size=len(control)) - zscore(control), control


def own_layout(random, others, unevenness=0.3):
    """Each category has a place and a spread of its own, which the store knows nothing of."""
    spreads = np.exp(unevenness * random.normal(size=(4, 1)))
    points = 2 * random.normal(size=(4, 5))[CATEGORY]
    points += spreads[CATEGORY] * random.normal(size=points.shape)
    return -zscore(pdist(points)), SAME


def within_categories(random, others):
    return np.where(SAME, own_layout(random, others, 0.6)[0], np.nan), None


def classical_p(random, model, judged, control):
    """The usual test: a linear partial correlation of ranks, with the words permuted freely."""
    given = ~np.isnan(judged)
    orders = random.permuted(np.tile(np.arange(len(CATEGORY)), (PERMUTATIONS + 1, 1)), axis=1)
    orders[0].sort()
    moved = squareform(rankdata(model))[orders[:, FIRST[given]], orders[:, SECOND[given]]]
    moved = moved if given.all() else rankdata(moved, axis=1)
    ranks = zscore(np.vstack([rankdata(judged[given]), moved]), axis=1)
    if control is not None:
        held = unit(zscore(rankdata(control[given])))
        ranks -= np.outer(ranks @ held, held)
    rhos = unit(ranks[1:]) @ unit(ranks[0])
    return np.mean(rhos >= rhos[0])


def rejections(random, store, words, model, judged, control):
    options = {"words": words, "permutations": PERMUTATIONS, "seed": int(random.integers(2**31))}
    options["control"] = None if control is None else squareform(control)
    ours = fastsim.mantel(store, squareform(judged) + np.eye(len(words)), **options).p
    return ours <= LEVEL, classical_p(random, model, judged, control) <= LEVEL


def mantel_trial(random, design, effect, gaps):
    """For power, `effect` times the store's own standardised cosines is added to the judgements."""
    words, vectors, others = nouns(random)
    model, (judged, control) = cosines(vectors), design(random, others)
    judged[random.random(len(judged)) < gaps] = np.nan
    null, real = (
        rejections(random, STORES["store"], words, model, judged + size * zscore(model), control)
        for size in (0, effect)
    )
    return {"Mantel": null[0], "Classical": null[1], "Power": real[0], "Classical power": real[1]}


def generated(world, trial):
    """Make a row on generated stores: `world` gives their vectors, and what `trial` needs."""
    waiting = []

    def run(random):
        if not waiting:
            tables, rests = zip(*(world(random) for _ in range(BATCH)), strict=True)
            words = [[f"{n}w{row}" for row in range(len(CATEGORY))] for n in range(BATCH)]
            folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            stores = [
                fastsim.convert(table, Path(folder.name, f"{n}.h5"), words=sum(words, []))
                for n, table in enumerate(np.hstack(tables))
            ]
            waiting.extend((folder, stores, *each) for each in zip(words, rests, strict=True))
        folder, stores, words, rest = waiting.pop()
        found = trial(random, stores, words, rest)
        if not waiting:
            for store in stores:
                store.close()
            folder.cleanup()
        return found

    return run


def smooth_fields(random):
    """Vectors and judgements vary smoothly over one plane, independently. It is the control."""
    gaps = pdist(random.random((len(CATEGORY), 2)))
    alike = np.linalg.cholesky(np.exp(-squareform(gaps) / 0.5))
    vectors, judged = alike @ random.normal(size=(2, len(CATEGORY), 5))
    return vectors[None], (cosines(vectors), cosines(judged), gaps)


def smooth_trial(random, stores, words, rest):
    ours, classical = rejections(random, stores[0], words, *rest)
    return {"Mantel, smooth": ours, "Classical": classical}


def erring_stores(random, by_category):
    """Two equally good stores and a worse one, which misplace words and perhaps categories."""
    truth = random.normal(size=(4, 10))[CATEGORY] + random.normal(size=(len(CATEGORY), 10))
    errors = 0.8 * random.normal(size=(3, *truth.shape))
    errors += by_category * random.normal(size=(3, 4, 10))[:, CATEGORY]
    errors[2] *= 1.6
    return truth + errors, cosines(truth) + 0.1 * random.normal(size=len(SAME))


def difference_trial(random, stores, words, judged):
    def rejects(other, groups):
        options = {"words": words, "other": other, "groups": groups, "permutations": 1}
        found = fastsim.mantel(stores[0], squareform(judged) + np.eye(len(words)), **options)
        return found.p_difference < LEVEL

    names = ["With groups", "Without", "Power with groups", "Power without"]
    cases = itertools.product(stores[1:], [CATEGORY, None])
    return {name: rejects(*case) for name, case in zip(names, cases, strict=True)}


def cluster_trial(random, sizes):
    """Half of the variance of the models' difference is that of its cluster."""
    labels = np.arange(len(sizes)).repeat(sizes)
    gaps = random.normal(size=len(sizes))[labels] + random.normal(size=len(labels))
    null, real = (stats.clustered_test(gaps + size, 0 * gaps, units=labels).p for size in (0, 1))
    return {"One label": null < LEVEL, "Power": real < LEVEL}


@functools.cache
def questions(pairs):
    return np.array(list(itertools.permutations(range(pairs), 2)))


def accuracy_trial(random, accuracy, labels):
    """All ordered pairs of 40 word pairs, of which one or both decide how hard a question is."""
    units, shares = questions(40)[:, -labels:], np.array([0.4, 0.7][-labels:])
    own = np.sqrt(1 - shares @ shares) * random.normal(size=len(units))
    right = random.normal(size=40)[units] @ shares + own < ndtri(accuracy)
    low, high = stats.clustered_interval(right, statistic="accuracy", units=units)
    return {"Interval of an accuracy": low <= accuracy <= high, "Width": high - low}


@functools.cache
def relation_task(relations, pairs):
    asked = np.vstack([questions(pairs) + pairs * relation for relation in range(relations)])
    rows = [(f"r{a // pairs}", f"a{a}", f"b{a}", f"a{b}", (f"b{b}",)) for a, b in asked]
    items = pd.DataFrame(rows, columns=["section", "a", "a_star", "b", "answers"])
    return Task("relations", "analogies", "analogy", items), asked


def relation_trial(random, spread, relations=14, pairs=12):
    """Two stores are equally good over all relations, but each has its own luck with each."""
    task, asked = relation_task(relations, pairs)
    skill = random.normal(size=(2, relations * pairs))[:, asked] @ [0.4, 0.7]
    skill += 0.6 * random.normal(size=skill.shape)
    skill += spread * random.normal(size=(2, relations))[:, asked[:, 0] // pairs]
    outcomes = [
        Outcome(name, task, "cosine", "3cosadd", ACCURACY, 1.0 * (each > -0.3), 0)
        for name, each in zip("ab", skill, strict=True)
    ]
    found = comparisons(outcomes, draws=0).iloc[0]
    return {"Over relations": found["p_relations"] < LEVEL, "Over word pairs": found["p"] < LEVEL}


@functools.cache
def common_words():
    words = itertools.islice(STORES["store"], 20_000)
    return np.array([word for word in words if word.isalpha() and word.islower()])


def weat_trial(random):
    a, b = random.choice(common_words(), (2, 8), replace=False)
    options = {"permutations": PERMUTATIONS, "seed": int(random.integers(2**31))}
    found = experiments.weat(STORES["store"], MATHS, ARTS, a, b, **options)
    tests = {"Both": found.p_both, "Targets": found.p, "Attributes": found.p_attributes}
    return {name: p <= LEVEL for name, p in tests.items()}


@functools.cache
def concreteness():
    rated = fastsim.datasets.concreteness().set_index("word")["concreteness"]
    return rated[[word in STORES["store"] for word in rated.index]]


def norms_trial(random, n, shuffled=False):
    """These figures are correlations, not rates."""
    rated = concreteness().sample(n + 300, random_state=random)
    if shuffled:
        rated[:] = random.permutation(rated)
    given, others = rated[:n], rated[n:]
    norms = experiments.extend_norms(STORES["store"], given, others.index, lookup="exact")
    pooled = norms.held_out.corr(given)
    return {"r": norms.r, "Of held_out": pooled, "On other words": norms.predicted.corr(others)}


def ceiling_trial(random, raters):
    """Each rater's noise equals the signal. These figures are correlations too."""
    truth = random.normal(size=300)
    given = truth[:, None] + random.normal(size=(300, raters))
    table = pd.DataFrame(given).stack().rename_axis(["item", "rater"]).reset_index(name="rating")
    found = Raters(table).beside(truth)
    perfect = rank_correlation(truth, given.mean(axis=1))
    return {
        "Ceiling": found["ceiling"],
        "A perfect model": perfect,
        "One rater": found["one_rater"],
    }
