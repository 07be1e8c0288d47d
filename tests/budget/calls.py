"""Every public call that takes `memory`, with something to call it on.

To add one, add a line to `CALLS`: its name below `fastsim`, and the text of its arguments, which
may use any attribute of `Inputs`. After a colon, the name may say which of its ways is meant. A
class is followed by a use of it, after "|".
"""

import functools
import itertools

import numpy as np
import pandas as pd

import fastsim
from tests.tiny_model import Hashing, write_model

CALLS = {
    "neighbours": "a, words",
    "neighbours: long lists": "a, words[:5], k=rows",
    "neighbours: csls": "a, words, correction='csls', among=some",
    "neighbours: csls from a source": "a, words, correction='csls', among=some, source=a",
    "neighbours: dinu": "a, words[:2], correction='dinu', among=some",
    "neighbours: a file": "a, word2vec, k=1, among=some",
    "within": "a, words, 0.9",
    "similarity": "a, pairs",
    "pairwise": "a, words",
    "rank": "a, pairs",
    "analogy": "a, trios",
    "knn_graph": "a, new('.h5'), among=some",
    "knn_graph: queries": "a, new('.h5'), queries=a, among=some",
    "knn_graph: a file of queries": "a, new('.h5'), queries=word2vec, among=some",
    "Graph.export": "truth, new('.hdf5'), store=a, queries=a",
    "recall": "truth, answers, store=a, queries=a",
    "pairs": "a, 0.9",
    "pairs: to a file": "a, 0.12, few, new('.csv')",
    "duplicates": "a, 0.17",
    "drop": "a, new('.h5'), [1, 2]",
    "KNeighborsTransformer": "n_neighbors=2 | it.fit(a[words]).kneighbors()",
    "embed": "a, phrases",
    "match": "a, phrases",
    "convert": "a, new('.h5')",
    "export": "a, new('.bin')",
    "verify": "a",
    "Store.blocks": "a | sum(1 for _ in it)",
    "lsa": "[' '.join(words[i::7]) for i in range(7)], new('.h5'), dim=2",
    "encode": "hashing, a.words[:2000], new('.h5')",
    "encode: new texts": "model, words, new('.h5') | fastsim.embed(it, phrases, memory=memory)",
    "Model.encode": "model, phrases",
    "score: a model": "model, trials",
    "transform: unit": "a, new('.h5'), unit=True",
    "transform: centre": "a, new('.h5'), centre=True",
    "transform: whiten": "a, new('.h5'), whiten=True, among=some",
    "transform: matrix": "b, new('.h5'), matrix=widening",
    "align": "b, a, new('.h5'), words=some",
    "join": "[a, b], new('.h5')",
    "cka": "a, b",
    "procrustes": "a, b, some",
    "predictability": "b, a, some",
    "drift": "b, a, words, among=some",
    "drift: neighbours": "b, a, words, method='neighbours'",
    "rank_overlap": "b, a, words",
    "rank_overlap: all": "a, b, some, among=some",
    "rank_correlation": "a, b, words[:2]",
    "rsa": "a, b, words",
    "spearman": "np.arange(rows), np.arange(rows) % 97",
    "hubness": "a, among=some",
    "frequency_law": "a, 10, among=some",
    "evaluate": "[b, a], [ratings, analogies], ridge=words, draws=20",
    "evaluate: no ridge": "[b, a], [ratings, analogies], draws=20",
    "evaluate_translation": "a, a, pairs",
    "safeguards.analogy_controls": "a, analogies",
    "safeguards.csls_pairs": "a, ratings",
    "score": "a, trials",
    "score: everything": "[b, a], trials, rank=True, density=True",
    "measure": "a, trials, 'dat', columns=list(trials)[:2], count=2, valid=False",
    "mantel": "b, a, words=words, permutations=9",
    "plot.map": "a, words[:6]",
    "plot.tree": "a, words[:6]",
    "plot.matrix": "a, words[:6]",
    "plot.scatter": "a, ratings",
    "stimuli": "a, words[:3], {'any': (-1, 1)}, lexicon=some",
    "experiments.density": "a, words",
    "experiments.divergent_association": "a, words, valid=False",
    "experiments.extend_norms": "a, dict(zip(words, itertools.count())), words, folds=2",
    "experiments.fluency_switches": "a, words",
    "experiments.forward_flow": "a, words",
    "experiments.project": "a, words, words[:3], words[3:6]",
    "experiments.weat": "a, words[:4], words[4:8], words[8:12], words[12:]",
    "KeyedVectors": "a | it.most_similar(words)",
    "KeyedVectors: cosmul": "a | it.most_similar_cosmul(words)",
    "KeyedVectors: odd one out": "a | it.doesnt_match(words)",
    "KeyedVectors.load_word2vec_format": "word2vec, binary=True | it.most_similar(words[:2])",
}


class Inputs:
    """Two stores with the words w0, w1, ..., of which `a` is the wider, and things to ask."""

    def __init__(self, a, b, folder, asked=40):
        self.a = a
        self.b = b
        self.rows = len(a)
        self.some = 200
        self.words = words = a.words[:asked]
        self.pairs = list(itertools.pairwise(words))
        self.trios = [(*pair, last) for pair, last in zip(self.pairs, words[2:], strict=False)]
        self.phrases = [" ".join(pair) for pair in self.pairs]
        self.trials = pd.DataFrame(self.pairs, columns=["cue", "response"])
        self.widening = np.ones((b.dim, 2 * a.dim))
        rated = pd.DataFrame(self.pairs, columns=["word1", "word2"]).assign(rating=range(asked - 1))
        self.ratings = fastsim.datasets.read_task(rated, name="ratings")
        questions = pd.DataFrame(self.trios[1:], columns=["a", "a_star", "b"]).assign(b_star="w0")
        self.analogies = fastsim.datasets.read_task(questions, name="trios", kind="analogies")
        numbers = itertools.count()
        self.new = lambda suffix: folder / f"{next(numbers)}{suffix}"
        self.hashing = Hashing(a.dim)
        self.model = fastsim.Model(write_model(self.new("")))
        self.word2vec = self.new(".bin")
        fastsim.export(a, self.word2vec)
        self.few = fastsim.convert(a, self.new(".h5"), limit=self.some)
        self.truth = fastsim.knn_graph(a, self.new(".h5"), 3, queries=a, among=self.some)
        self.answers = self.truth.rows[::-1]


def function_of(name):
    return functools.reduce(getattr, name.partition(":")[0].split("."), fastsim)


def call(name, inputs, memory, arguments=None):
    arguments, _, use = (arguments or CALLS[name]).partition(" | ")
    names = globals() | vars(inputs) | {"function": function_of(name), "memory": memory}
    made = eval(f"function({arguments}, memory=memory)", names)
    return eval(use, names | {"it": made}) if use else made
