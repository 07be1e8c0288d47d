"""The searches restated slowly in plain float64 NumPy. Imports nothing from the library."""

import numpy as np

METRICS = ["cosine", "correlation", "dot", "euclidean"]


def total(terms):
    """The documented order: term i joins partial sum i mod 16, and the sums fold in halves."""
    terms = np.asarray(terms, np.float64)
    sums = np.zeros((*terms.shape[:-1], 16))
    for start in range(0, terms.shape[-1], 16):
        part = terms[..., start : start + 16]
        sums[..., : part.shape[-1]] += part
    while (half := sums.shape[-1] // 2) > 0:
        sums = sums[..., :half] + sums[..., half:]
    return sums[..., 0]


def scores(table, query, metric="cosine"):
    """NaN where the metric is undefined."""
    table, query = np.asarray(table, np.float64), np.asarray(query, np.float64)
    if metric == "euclidean":
        return np.sqrt(total((table - query) ** 2))
    if metric == "correlation":
        table, query = (x - total(x)[..., None] / len(query) for x in (table, query))
    products = total(table * query)
    if metric == "dot":
        return products
    with np.errstate(invalid="ignore"):
        return np.clip(products / np.sqrt(total(table * table) * total(query * query)), -1, 1)


def ranking(values, metric="cosine", among=None, without=()):
    """All the candidate rows, best first, with ties to the lower row."""
    rows = np.arange(len(values)) if among is None else np.unique(np.asarray(among, int))
    rows = rows[~np.isin(rows, list(without)) & ~np.isnan(values[rows])]
    return rows[np.argsort(values[rows] if metric == "euclidean" else -values[rows], kind="stable")]


def top(lines, k, metric="cosine", among=None, withouts=None):
    """Rows and scores, padded with -1 and NaN to the longest list."""
    withouts = [()] * len(lines) if withouts is None else withouts
    lists = [ranking(v, metric, among, w)[:k] for v, w in zip(lines, withouts, strict=True)]
    shape = len(lists), max(map(len, lists))
    rows, values = np.full(shape, -1), np.full(shape, np.nan)
    for place, found in enumerate(lists):
        rows[place, : len(found)], values[place, : len(found)] = found, lines[place][found]
    return rows, values


def neighbours(table, queries, k, metric="cosine", among=None, without=()):
    """For queries that are rows of the table."""
    lines = [scores(table, table[row], metric) for row in queries]
    return top(lines, k, metric, among, [[row, *without] for row in queries])


def analogy_scores(table, question, rule, epsilon=0.001):
    table = np.asarray(table, np.float64)
    if rule == "euclidean":
        a, star, b = table[list(question)]
        return scores(table, star - a + b, "euclidean")
    if rule == "3cosmul":
        a, star, b = ((1 + scores(table, table[row])) / 2 for row in question)
        return star * b / (a + epsilon)
    with np.errstate(divide="ignore", invalid="ignore"):
        units = table * (1 / np.sqrt(total(table * table)))[:, None]
    a, star, b = units[list(question)]
    if rule == "pairdirection":
        moved = units - b
        moved[total(moved * moved) <= 1e-24] = 0
        return scores(moved, star - a)
    targets = {
        "3cosadd": star - a + b,
        "only-b": b,
        "ignore-a": star + b,
        "add-opposite": a - star + b,
    }
    return scores(table, targets[rule])


def csls_scores(table, query, metric="cosine", among=None):
    def radius(row):
        found = neighbours(table, [row], 10, metric, among)[1]
        return found.mean() if found.size else 0.0

    radii = np.array([radius(row) for row in range(len(table))])
    return 2 * scores(table, table[query], metric) - radii[query] - radii


def dinu(table, query, k, metric="cosine", among=None):
    """Rows, and the query's place in each one's list."""
    nearest = ranking(scores(table, table[query], metric), metric, among, [query])
    listed = None if among is None else [*among, query]
    lists = [ranking(scores(table, table[row], metric), metric, listed, [row]) for row in nearest]
    places = np.array([1 + np.flatnonzero(found == query)[0] for found in lists])
    order = np.argsort(places, kind="stable")[:k]
    return nearest[order], places[order]
