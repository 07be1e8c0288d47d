"""The comparisons restated slowly, on whole tables in memory. Imports nothing from the library."""

from typing import Any, NamedTuple

import numpy as np

from tests import oracle


class Table(NamedTuple):
    store: Any
    words: list
    vectors: np.ndarray

    def rows(self, words):
        return [self.words.index(word) for word in words]

    def of(self, words):
        return self.vectors[self.rows(words)].astype(float)

    def scores(self, word, others, metric):
        return oracle.scores(self.of(others), self.of([word])[0], metric)

    def lists(self, words, k, metric, among):
        found = oracle.neighbours(self.vectors, self.rows(words), k, metric, self.rows(among))[0]
        return [[self.words[row] for row in rows if row >= 0] for rows in found]


def shared(a, b, first=None):
    return [word for word in dict.fromkeys(a.words[:first]) if word in b.words[:first]]


def agreement(first, second, measure, p=0.9):
    k = len(first)
    common = [len(set(first[:depth]) & set(second[:depth])) for depth in range(1, k + 1)]
    if measure == "rbo":
        terms = (count * p**depth / depth for depth, count in enumerate(common, 1))
        return p**k * common[-1] / k + (1 - p) / p * sum(terms)
    return common[-1] / (k if measure == "overlap" else len({*first, *second}))


def overlaps(a, b, words, k, among, measure="overlap", metric="cosine", p=0.9):
    lists = zip(a.lists(words, k, metric, among), b.lists(words, k, metric, among), strict=True)
    return [agreement(first, second, measure, p) for first, second in lists]


def ridge_r2(x, y, ridge=1.0):
    predicted, even = np.empty_like(y), np.arange(len(x)) % 2 == 0
    for train in even, ~even:
        x_mean, y_mean = x[train].mean(axis=0), y[train].mean(axis=0)
        design = np.vstack([x[train] - x_mean, np.sqrt(ridge) * np.eye(x.shape[1])])
        goal = np.vstack([y[train] - y_mean, np.zeros((x.shape[1], y.shape[1]))])
        predicted[~train] = (x[~train] - x_mean) @ np.linalg.lstsq(design, goal)[0] + y_mean
    varying = y.std(axis=0) > 0
    return np.median(1 - ((y - predicted) ** 2).mean(axis=0)[varying] / y.var(axis=0)[varying])


def cka(x, y):
    first, second = (v @ v.T for v in (x - x.mean(axis=0), y - y.mean(axis=0)))
    return (first * second).sum() / np.linalg.norm(first) / np.linalg.norm(second)
