"""Analogies: a is to a* as b is to which word?"""

import math
import numbers

import numpy as np

from fastsim.engine.analogy_batch import Rule
from fastsim.engine.metrics import METRICS
from fastsim.engine.queries import LeaveOut
from fastsim.engine.rowset import Candidates, Rows
from fastsim.engine.searcher import Searcher
from fastsim.kernels.analogies import ADD, DIRECTION, MULTIPLY
from fastsim.kernels.exact import COSINE, EUCLIDEAN
from fastsim.search.inputs import Among, ask_groups, candidate_rows, variant_lists
from fastsim.search.results import Neighbours, Questions, spread
from fastsim.words.lookup import LookupLike
from fastsim.words.resolved import Resolved
from fastsim.words.texts import Groups
from fastsim_store.errors import InputError
from fastsim_store.store import StoreLike, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.resources import Memory, Resources, positive_int

RULES = {
    "3cosadd": Rule(ADD, COSINE, (-1, 1, 1)),
    "3cosmul": Rule(MULTIPLY, COSINE, (-1, 1, 1)),
    "euclidean": Rule(ADD, EUCLIDEAN, (-1, 1, 1)),
    "pairdirection": Rule(DIRECTION, COSINE, (-1, 1, 0)),
    # Linzen's baselines
    "only-b": Rule(ADD, COSINE, (0, 0, 1)),
    "ignore-a": Rule(ADD, COSINE, (0, 1, 1)),
    "add-opposite": Rule(ADD, COSINE, (1, -1, 1)),
}


@checked
def analogy(
    store: StoreLike,
    questions: Groups,
    k: int = 1,
    *,
    rule: str = "3cosadd",
    among: Among = None,
    exclude_variants: bool = False,
    exclude_inputs: bool = True,
    epsilon: float = 0.001,
    lookup: LookupLike = "exact",
    unknown: str = "error",
    memory: Memory = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Neighbours:
    """Find the exact `k` best answers to each question: a is to a* as b is to which word?

    Parameters
    ----------
    store : Store or path
        The vectors.
    questions : list of (str, str, str)
        Each is (a, a*, b). Or one question, or a table of three columns.
    k : int
        Answers to each question.
    rule : str
        "3cosadd", "3cosmul", "euclidean", "pairdirection", or one of Linzen's baselines "only-b",
        "ignore-a" and "add-opposite".
    among : int, list of str, or array of int or bool, optional
        The candidates: the first N rows, these words, these rows, or the rows where a mask is true.
        Unknown words are skipped with a warning.
    exclude_variants : bool
        Leave out all upper- and lower-case forms of a question's three words.
    exclude_inputs : bool
        Leave out those words themselves.
    epsilon : float
        What "3cosmul" adds to its divisor. gensim uses 1e-6.
    lookup : {"exact", "flexible"} or Lookup
        Take each text as a key, or also respell it and compose phrases, as `match` shows.
    unknown : {"error", "skip"}
        "skip" warns once, and leaves a question unanswered if a text has no vector or no score.
    memory : int or str, optional
        The memory budget, in bytes or as text such as "64MB".
    threads : int, optional
        By default, all the cores that the process may use.
    progress : bool, optional
        By default, a bar appears for long work on a terminal or in a notebook.

    Returns
    -------
    Neighbours
        The answers' `words`, `rows` and `scores`, best first.

    Examples
    --------
    >>> fastsim.analogy("minilm.h5", [("man", "king", "woman"), ("boy", "girl", "brother")]).words
    [['queen'], ['sister']]
    """
    k = positive_int(k, "k")
    chosen = rule_named(rule, epsilon)
    metric = METRICS[chosen.metric]
    resources = Resources.of(memory, threads, progress)
    with using(store) as opened:
        found, members, usable = ask_groups(
            opened, questions, 3, metric, lookup, unknown, resources.memory, announce=False
        )
        labels = Questions(found.texts, members)
        places = None if usable.all() else np.flatnonzero(usable)
        words, trios = _distinct_words(found, members if places is None else members[places])
        leave_out: LeaveOut = None
        if exclude_variants or exclude_inputs:
            own = variant_lists(words) if exclude_variants else words.own_rows()
            if isinstance(own, list):
                leave_out = [own[a] + own[star] + own[b] for a, star, b in trios.tolist()]
            else:
                leave_out = words.ids[trios]

        def refuse(question: int) -> None:
            label = labels.one(question if places is None else int(places[question]))
            raise InputError(f"{label!r:.200} has no answer under {rule}: its vectors cancel out")

        candidates = Candidates(candidate_rows(opened, among, lookup))
        source = words.source(metric)
        searcher = Searcher(opened, resources)
        answers = searcher.analogies(source, trios, k, chosen, candidates, leave_out, refuse)
        return Neighbours(opened, labels, *spread(answers, places, len(members)), found.stand_ins())


def _distinct_words(found: Resolved, members: Rows) -> tuple[Resolved, Rows]:
    """Keep one text for each vector in use, in row order, and give the questions' places."""
    used = np.zeros(len(found), bool)
    used[members] = True
    ids, firsts = np.unique(found.ids[used], return_index=True)
    return found.at(np.flatnonzero(used)[firsts]), np.searchsorted(ids, found.ids)[members]


def rule_named(rule: str, epsilon: float) -> Rule:
    if not isinstance(rule, str) or rule not in RULES:
        raise InputError(f"unknown rule {rule!r}: choose from {', '.join(RULES)}")
    if not isinstance(epsilon, numbers.Real) or not 0 < epsilon < math.inf:
        raise InputError(f"epsilon must be a positive number, not {epsilon!r}")
    return RULES[rule]._replace(epsilon=float(epsilon))
