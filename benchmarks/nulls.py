"""Simulated data for calibration.py: two equally good models and a worse one, or stores of them."""

import dataclasses
import itertools
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import fastsim
from fastsim.datasets import Task, read_task
from fastsim.evaluation.tasks.outcome import SPEARMAN, Outcome
from fastsim.stats.resampling import rank_correlation

BATCH = 25


class Sample(NamedTuple):
    statistic: str
    models: Any  # three rows of a value for each item
    gold: Any = None
    units: Any = None
    weights: Any = None

    def scores(self):
        if self.gold is not None:
            return [rank_correlation(self.gold, model) for model in self.models]
        if self.statistic == "median":
            return np.median(self.models, axis=1)
        return np.average(self.models, axis=1, weights=self.weights)

    def options(self):
        return {name: value for name, value in self._asdict().items() if name != "models"}

    def resampling(self):
        return {"gold": self.gold, "statistic": self.statistic.replace("accuracy", "mean")}


def rated_pairs(random, n, rho=0.7, between=0.8, worse=0.8, levels=None, tails=None, words=None):
    """`words` makes half of each model's own error that of its words."""
    gold, common = random.normal(size=(2, n))
    own, units = random.normal(size=(3, n)), None
    if tails:  # some pairs are hard for every model
        own *= np.sqrt((tails - 2) / random.chisquare(tails, n))
    if words:
        vocabulary = max(2, round(n * words))
        units = random.integers(0, vocabulary, (n, 2))
        own = own / np.sqrt(2) + random.normal(size=(3, vocabulary))[:, units].sum(axis=2) / 2
    errors = np.sqrt(between - rho**2) * common + np.sqrt(1 - between) * own
    models = np.array([rho, rho, worse * rho])[:, None] * gold + errors
    if levels:
        gold = np.digitize(gold, np.linspace(-1.5, 1.5, levels - 1))
    return Sample("spearman", models, gold, units)


def answers(random, n, asked=None, gap=0.2):
    """Right and wrong answers. With `asked`, each word pair is asked that often."""
    skill, units = 0.7 * random.normal(size=n) + 0.7 * random.normal(size=(3, n)), None
    if asked:
        units = np.arange(n) // asked
        skill = 0.7 * skill + 0.7 * random.normal(size=(3, n // asked))[:, units]
    return Sample("accuracy", 1.0 * (skill > np.array([0, 0, gap])[:, None] - 0.6), units=units)


def relations(random, n=1456):
    """As BATS is scored: all ordered pairs within each relation, and the mean of the relations."""
    sizes = [*range(6, 21, 2)] * round(n / 1456)
    starts = np.cumsum([0, *sizes])
    spans = map(range, starts, starts[1:])
    units = np.array([pair for span in spans for pair in itertools.permutations(span, 2)])
    luck = random.normal(size=(3, starts[-1]))[:, units] @ [0.4, 0.7]
    skill = luck + 0.6 * random.normal(size=luck.shape)
    counts = np.multiply(sizes, np.subtract(sizes, 1))
    right = 1.0 * (skill > np.array([-0.3, -0.3, 0])[:, None])
    return Sample("accuracy", right, units=units, weights=(1 / counts).repeat(counts))


def overlaps(random, n, worse=0.9):
    ease = random.beta(2, 8, n)
    return Sample("mean", random.binomial(50, [ease, ease, worse * ease]) / 50)


def ranks(random, n, responses=None):
    """`responses` makes half of each model's own error that of the cue's response."""
    common, own, units = 1.5 * random.normal(size=n), random.normal(size=(3, n)), None
    if responses:
        units = random.integers(0, round(n * responses), n)
        own = (own + random.normal(size=(3, round(n * responses)))[:, units]) / np.sqrt(2)
    logs = common + own + np.array([2, 2, 2.4])[:, None]
    return Sample("median", np.ceil(np.exp(logs)), units=units)


def equal_stores(random, n=353, tasks=5, stores=3):
    outcomes = []
    for number in range(tasks):
        gold = random.normal(size=n)
        task = Task(f"task {number}", "pairs", "ratings", pd.DataFrame({"rating": gold}))
        for store, values in enumerate(gold + random.normal(size=(stores, n))):
            outcomes.append(Outcome(f"store {store}", task, "cosine", "", SPEARMAN, values, 0))
    return outcomes


class Study:
    """Gives `evaluate` three generated stores and a task, and returns its scores and tests.

    To spare the writing of files, each set of stores holds the words of `BATCH` trials.
    """

    def __init__(self, draw, population):
        self.draw = draw  # (random) -> each trial's vectors and task
        self.population = population  # (random, items) -> the stores' true scores, by NumPy alone
        self.waiting = []

    def __call__(self, random):
        self.waiting = self.waiting or self.evaluated(random)
        return self.waiting.pop()

    def evaluated(self, random):
        tables, tasks = zip(*self.draw(random), strict=True)
        words = [f"{n}w{row}" for n, table in enumerate(tables) for row in range(table.shape[1])]
        named = {str(n): with_prefix(task, str(n)) for n, task in enumerate(tasks)}
        with tempfile.TemporaryDirectory() as folder, ExitStack() as files:
            stores = [
                files.enter_context(fastsim.convert(t, Path(folder, name), words=words, threads=1))
                for name, t in zip(["a.h5", "b.h5", "worse.h5"], np.hstack(tables), strict=True)
            ]
            report = fastsim.evaluate(stores, named, draws=0, threads=1, progress=False)
        scores, tests = report.scores.groupby("task"), report.comparisons.groupby("task")
        return [(scores.get_group(name), tests.get_group(name)) for name in named]


def with_prefix(task, prefix):
    items = task.items.copy()
    for column in {"word1", "word2", "a", "a_star", "b"} & set(items):
        items[column] = prefix + items[column]
    if "answers" in items:
        items["answers"] = [(prefix + word,) for (word,) in items["answers"]]
    return dataclasses.replace(task, items=items)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def noisy_copies(random, truth, noise, unevenness):
    """Each store misplaces each word by an amount of its own."""
    amounts = noise * np.exp(unevenness * random.normal(size=(3, len(truth), 1)))
    amounts[2] *= 1.25
    return truth + amounts * random.normal(size=(3, *truth.shape))


def cosines(vectors, pairs):
    return np.prod(unit(vectors)[..., pairs, :], axis=-2).sum(axis=-1)


def pair_study(words, unevenness, participants):
    def world(random, words, pairs):
        truth = random.normal(size=(words, 10))
        ratings = cosines(truth, pairs) + 0.1 * random.normal(size=len(pairs))
        return truth, ratings + 0.15 * random.normal(size=(participants, len(pairs)))

    def draw(random):
        every = np.array(np.triu_indices(words, 1)).T
        for trial in range(BATCH):
            # A participants' table takes longer to read than to score, so it serves five trials.
            if participants == 1 or trial % 5 == 0:
                pairs = every[random.choice(len(every), 300, replace=False)]
                truth, given = world(random, words, pairs)
                task = rated_task(pairs, given)
            yield noisy_copies(random, truth, 0.6, unevenness), task

    def population(random, n):
        pairs = np.arange(n // 2 * 2).reshape(-1, 2)
        truth, given = world(random, n, pairs)
        models = cosines(noisy_copies(random, truth, 0.6, unevenness), pairs)
        return [rank_correlation(given.mean(axis=0), model) for model in models]

    return Study(draw, population)


def rated_task(pairs, given):
    rows = [
        (f"p{who}", f"w{a}", f"w{b}", rating)
        for who, ratings in enumerate(given.tolist())
        for (a, b), rating in zip(pairs.tolist(), ratings, strict=True)
    ]
    table = pd.DataFrame(rows, columns=["participant", "word1", "word2", "rating"])
    return read_task(table) if len(given) > 1 else Task("", "pairs", "ratings", table.iloc[:, 1:])


QUESTIONS = np.array([(a, a + 1, b, b + 1) for a, b in itertools.permutations(range(0, 48, 2), 2)])


def analogy_stores(random):
    """24 word pairs with one offset."""
    truth = random.normal(size=(48, 24))
    truth[1::2] = truth[::2] + 3 * unit(random.normal(size=24))
    return noisy_copies(random, truth, 0.5, 0.5)


def analogy_trials(random):
    task = read_task(pd.DataFrame(QUESTIONS, columns=["a", "a*", "b", "b*"]).map("w{}".format))
    return [(analogy_stores(random), task) for _ in range(BATCH)]


def analogy_accuracies(random, n):
    """Each round asks a few questions of every trial in a batch."""
    found = []
    for _ in range(n // 1000):
        vectors = unit(np.hstack([analogy_stores(random) for _ in range(BATCH)]))
        asked = QUESTIONS[random.integers(0, len(QUESTIONS), 10 * BATCH)]
        asked += 48 * np.arange(BATCH).repeat(10)[:, None]
        a, a_star, b, answer = asked.T
        scores = (vectors[:, a_star] - vectors[:, a] + vectors[:, b]) @ vectors.mT
        scores[:, np.arange(len(a))[:, None], asked[:, :3]] = -np.inf
        found.append((scores.argmax(axis=2) == answer).mean(axis=1))
    return np.mean(found, axis=0)


analogy_study = Study(analogy_trials, analogy_accuracies)
participant_study = pair_study(words=600, unevenness=0, participants=10)
uneven_study = pair_study(words=80, unevenness=0.8, participants=1)
