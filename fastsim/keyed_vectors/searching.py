"""gensim's questions about nearness: `most_similar` and its kin, cosines and ranks."""

import itertools
import math
import numbers
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastsim.engine.metrics import score_matrix, score_pairs
from fastsim.engine.queries import QuerySource
from fastsim.engine.reductions import Found
from fastsim.engine.rowset import Candidates, RowSet
from fastsim.kernels.bounds import Singles
from fastsim.kernels.exact import Doubles, Floats
from fastsim.keyed_vectors.table import (
    Table,
    as_vector,
    at_unit_length,
    checked_weights,
    is_vector,
    lengths,
    listed,
    many,
    summed,
)
from fastsim.keyed_vectors.views import INTEGER, Key, typed
from fastsim.search.analogy import rule_named
from fastsim_store.errors import InputError, InputTypeError, StoreError
from fastsim_store.support.arguments import checked
from fastsim_store.support.resources import planned_with, positive_int, require_memory
from fastsim_store.support.threads import slices

Similar = Any  # a list of keys with their scores or, with topn=None, an array

_GENSIM_EPSILON = 1e-6

_VALUES_AT_ONCE = 2**17
_SCORES_AT_ONCE = 2**15  # on each thread


class Searching(Table):
    """The members that score, search and rank."""

    def most_similar(
        self,
        positive: Any = None,
        negative: Any = None,
        topn: int | None = 10,
        clip_start: int = 0,
        clip_end: int | None = None,
        restrict_vocab: int | None = None,
        indexer: Any = None,
    ) -> Similar:
        """Find the words nearest by cosine to the `positive` keys less the `negative` ones.

        Parameters
        ----------
        positive, negative : key, vector or list
            A list holds keys, vectors or (key, weight) pairs. The keys are never answers.
        topn : int or None
            How many words to give.
        clip_start, clip_end : int, optional
            Search only this span of rows.
        restrict_vocab : int, optional
            Search only this many first rows, in place of that span.
        indexer : optional
            One of gensim's approximate indexes, which then answers in place of the store.

        Returns
        -------
        list of (key, float)
            Keys and scores, best first. With `topn=None`, an array of every searched row's score.
        """
        target, inputs = self._target(positive, negative)
        span = self._span(clip_start, clip_end, restrict_vocab)
        if topn is None:
            return self._cosines(target, span.stop)[span.start :]
        if (k := _whole_number(topn, "topn")) < 1:
            return []
        if indexer is not None:
            if not hasattr(indexer, "most_similar"):
                raise InputTypeError(f"indexer must be one of gensim's, not {indexer!r:.60}")
            return indexer.most_similar(at_unit_length(target).astype(np.float32), k)
        queries = QuerySource.of_vectors(target[None], np.array([inputs], np.int64))
        among = Candidates(RowSet.span(span.start, span.start + len(span)))
        return self._named(self._searcher().top_k(queries, k, "cosine", among))

    def most_similar_cosmul(
        self,
        positive: Any = None,
        negative: Any = None,
        topn: int | None = 10,
        restrict_vocab: int | None = None,
    ) -> Similar:
        """Find the nearest words by Levy and Goldberg's multiplicative rule.

        Parameters
        ----------
        positive, negative : key, vector or list
            A list holds keys or vectors, without weights.
        topn : int or None
            How many words to give.
        restrict_vocab : int, optional
            Search only this many first rows.

        Returns
        -------
        list of (key, float)
            Keys and scores, best first. With `topn=None`, an array of every searched row's score.
        """
        positive = listed(positive, "positive")
        negative = listed(negative, "negative")
        if not positive:
            raise InputError("most_similar_cosmul needs at least one positive key")
        given = negative + positive
        searcher = self._searcher()
        if (size := 4 * self.vector_size * len(given)) > _VALUES_AT_ONCE:
            # They are held beside a search, in the room that its plan leaves.
            with planned_with(lambda: self._cosines(np.ones(self.vector_size), 1)):
                require_memory(searcher.resources.memory, 8 * size, f"{len(given):,} keys")
        inputs: list[int] = []
        vectors = _noting_rows(map(self._directed, given), inputs)
        terms = np.fromiter(vectors, (np.float32, self.vector_size), len(given))
        # As in gensim, a given vector is not scaled to unit length.
        scales = np.where(list(map(is_vector, given)), lengths(terms), 1)
        span = self._span(0, None, restrict_vocab)

        def score(candidates: Singles) -> Doubles:
            scores = np.empty(len(candidates))
            for part in slices(len(candidates), max(1, _SCORES_AT_ONCE // len(terms))):
                shifted = (1 + score_matrix(candidates[part], terms, "cosine") * scales) / 2
                below = shifted[:, : len(negative)].prod(axis=1) + _GENSIM_EPSILON
                scores[part] = shifted[:, len(negative) :].prod(axis=1) / below
            return scores

        if topn is None:
            return searcher.all_scores(score, span.stop)
        if (k := _whole_number(topn, "topn")) < 1:
            return []
        among = Candidates(RowSet.first(span.stop))
        if (len(negative), len(positive)) != (1, 2) or (scales != 1).any():
            return self._named(searcher.top_k_by(score, k, among, inputs))
        words = QuerySource.of_vectors(terms)
        rule = rule_named("3cosmul", _GENSIM_EPSILON)
        return self._named(searcher.analogies(words, np.arange(3)[None], k, rule, among, [inputs]))

    def similar_by_key(
        self, key: Key, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Similar:
        """Find the words nearest to one key, as `most_similar` does.

        Parameters
        ----------
        key : str or int
            The key whose neighbours are wanted.
        topn, restrict_vocab : int or None
            As in `most_similar`.

        Returns
        -------
        list of (key, float)
        """
        return self.most_similar([key], topn=topn, restrict_vocab=restrict_vocab)

    def similar_by_word(
        self, word: Key, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Similar:
        """Find the words nearest to one word, as `most_similar` does.

        Parameters
        ----------
        word : str or int
            The key whose neighbours are wanted.
        topn, restrict_vocab : int or None
            As in `most_similar`.

        Returns
        -------
        list of (key, float)
        """
        return self.similar_by_key(word, topn, restrict_vocab)

    def similar_by_vector(
        self, vector: ArrayLike, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Similar:
        """Find the words nearest to one vector, as `most_similar` does.

        Parameters
        ----------
        vector : array-like
            One value for each dimension.
        topn, restrict_vocab : int or None
            As in `most_similar`.

        Returns
        -------
        list of (key, float)
        """
        term = vector if isinstance(vector, (str, *INTEGER)) else as_vector(vector, "vector")
        return self.most_similar([term], topn=topn, restrict_vocab=restrict_vocab)

    def similarity(self, w1: Key, w2: Key) -> float:
        """Score two words.

        Parameters
        ----------
        w1, w2 : str or int
            Two keys.

        Returns
        -------
        float
            Their cosine.
        """
        return _cosine(self._directed(w1)[0], self._directed(w2)[0])

    def distance(self, w1: Key, w2: Key) -> float:
        """Measure how far apart two words are.

        Parameters
        ----------
        w1, w2 : str or int
            Two keys.

        Returns
        -------
        float
            One less their cosine.
        """
        return 1 - self.similarity(w1, w2)

    def distances(self, word_or_vector: Any, other_words: Iterable[Key] = ()) -> Singles:
        """Measure how far other words are from one.

        Parameters
        ----------
        word_or_vector : key or array-like
            Where to measure from.
        other_words : list of keys
            By default, every row.

        Returns
        -------
        ndarray
            One less each cosine, in float32. It is NaN for a zero vector.
        """
        if not isinstance(word_or_vector, (str, *INTEGER)):
            word_or_vector = as_vector(word_or_vector, "word_or_vector")
        origin = self._directed(word_or_vector)[0]
        if others := [] if other_words is None else many(other_words, "other_words"):
            return (1 - self._cosines_with(origin, others)).astype(np.float32)
        return self._searcher().all_scores(
            lambda vectors: 1 - score_matrix(vectors, origin[None], "cosine")[:, 0], len(self)
        )

    def n_similarity(self, ws1: Iterable[Any], ws2: Iterable[Any]) -> float:
        """Score two lists of words.

        Parameters
        ----------
        ws1, ws2 : list
            Keys or vectors. Unknown words are skipped, with a warning.

        Returns
        -------
        float
            The cosine of the lists' mean vectors.
        """
        first, second = (
            summed((self._term(t)[0] for t in terms), itertools.repeat(1), self.vector_size)
            for terms in (self._known(ws1, "ws1"), self._known(ws2, "ws2"))
        )
        if not (first.any() and second.any()):
            raise InputError("a list's mean vector is zero, so it has no cosine")
        return _cosine(first, second)

    def most_similar_to_given(self, key1: Key, keys_list: Iterable[Key]) -> Any:
        """Choose the nearest of some words.

        Parameters
        ----------
        key1 : str or int
            The word to measure from.
        keys_list : list of keys
            The choices.

        Returns
        -------
        key
            The one with the highest cosine; the first, if several have it.
        """
        choices = many(keys_list, "keys_list")
        scores = self._cosines_with(self._directed(key1)[0], choices)
        if np.isnan(scores).all():
            raise InputError("keys_list holds no key that has a cosine")
        return choices[np.nanargmax(scores)]

    @staticmethod
    def cosine_similarities(vector_1: ArrayLike, vectors_all: ArrayLike) -> Floats:
        """Score one vector against many.

        Parameters
        ----------
        vector_1 : array-like
            One vector.
        vectors_all : array-like
            A row for each of the others.

        Returns
        -------
        ndarray
            Each one's cosine: in float32 if both arguments are, and NaN for a zero vector.

        Examples
        --------
        >>> fastsim.KeyedVectors.cosine_similarities([1, 0], [[3, 4], [0, 2]]).tolist()
        [0.6, 0.0]
        """
        one = as_vector(vector_1, "vector_1")
        wrong = InputTypeError(f"vectors_all must be a table of numbers with {len(one)} columns")
        try:
            table = np.asarray(vectors_all)
        except StoreError:  # a store's vectors, which are damaged
            raise
        except ValueError:
            raise wrong from None
        if table.dtype.kind not in "fiu" or table.shape[1:] != one.shape:
            raise wrong
        scores = score_matrix(table, one[None], "cosine")[:, 0]
        return scores.astype(np.result_type(one, table, np.float32))

    def closer_than(self, key1: Key, key2: Key) -> list[Any]:
        """List the words that are closer to one word than another is.

        `words_closer_than` is an older name.

        Parameters
        ----------
        key1, key2 : str or int
            The word to search from, and the word to beat.

        Returns
        -------
        list of keys
            In row order, without `key1`.
        """
        least = math.nextafter(self.similarity(key1, key2), math.inf)
        everything = Candidates(RowSet.first(len(self)))
        found = self._searcher().in_radius(self._query(key1), least, math.inf, "cosine", everything)
        return typed(self._raw, self._raw.words_at(np.sort(found[1])))

    words_closer_than = closer_than

    def rank(self, key1: Key, key2: Key) -> int:
        """Find one word's place among another's neighbours.

        Parameters
        ----------
        key1, key2 : str or int
            The word to search from, and the word to place.

        Returns
        -------
        int
            One more than the number of other words that are closer to `key1` than `key2` is.
        """
        query = self._query(key1)
        target = self._query(key2)
        # No tie comes before row 0.
        ties = np.zeros(1, np.int64)
        everything = RowSet.first(len(self))
        return int(self._searcher().ranks(query, target, ties, "cosine", everything)[0])

    def relative_cosine_similarity(self, wa: Key, wb: Key, topn: int = 10) -> float:
        """Score two words against the first one's nearest neighbours.

        Parameters
        ----------
        wa, wb : str or int
            Two keys.
        topn : int
            How many neighbours of `wa` to take.

        Returns
        -------
        float
            Their cosine, over the sum of those neighbours' cosines.

        Examples
        --------
        >>> fastsim.KeyedVectors("minilm.h5").relative_cosine_similarity("king", "kings", 1)
        1.0
        """
        nearest = self.similar_by_key(wa, positive_int(topn, "topn"))
        if not (total := math.fsum(score for _, score in nearest)):
            raise InputError(f"{wa!r} has no neighbours with a cosine to divide by")
        return self.similarity(wa, wb) / total

    @checked
    def rank_by_centrality(
        self, words: Iterable[Key], use_norm: bool = True
    ) -> list[tuple[float, Any]]:
        """Order words by how near they are to their mean.

        Parameters
        ----------
        words : list of keys
            Unknown words are skipped, with a warning.
        use_norm : bool
            Scale each vector to unit length first.

        Returns
        -------
        list of (float, key)
            Each vector's product with the mean's direction, highest first.

        Examples
        --------
        >>> fastsim.KeyedVectors("minilm.h5").rank_by_centrality(["tea", "coffee", "king"])[-1]
        (0..., 'king')
        """
        keys = self._known(words, "words")
        read = self._scaled if use_norm else self._term
        step = max(1, _VALUES_AT_ONCE // self.vector_size)
        # Any beyond the first block are read twice, so as not to be held.
        vectors = np.array([read(key)[0] for key in keys[:step]], np.float64)
        every = itertools.chain(vectors, (read(key)[0] for key in keys[step:]))
        total = summed(every, itertools.repeat(1), self.vector_size)
        direction = at_unit_length(total) if total.any() else total
        scores: list[float] = []
        for start in range(0, len(keys), step):
            if start:
                vectors = np.array([read(key)[0] for key in keys[start : start + step]], np.float64)
            scores += score_pairs(
                vectors, np.broadcast_to(direction, vectors.shape), "dot"
            ).tolist()
        scored = zip(scores, keys, strict=True)
        # Ties go by key, as in gensim, and integer keys cannot be compared with words.
        return sorted(scored, key=lambda pair: (pair[0], str(pair[1])), reverse=True)

    def doesnt_match(self, words: Iterable[Key]) -> Any:
        """Find the odd word out.

        Parameters
        ----------
        words : list of keys
            Unknown words are skipped, with a warning.

        Returns
        -------
        key
            The word farthest from the mean of all.
        """
        return self.rank_by_centrality(words)[-1][1]

    def _target(self, positive: Any, negative: Any) -> tuple[Floats, list[int]]:
        """Work out the direction to search in, and the rows that went into it."""
        if type(positive) is str and negative is None:
            return self._directed(positive)
        weighted = [
            item if isinstance(item, tuple | list) and len(item) == 2 else (item, sign)
            for items, name, sign in ((positive, "positive", 1), (negative, "negative", -1))
            for item in listed(items, name)
        ]
        if not weighted:
            raise InputError("most_similar needs at least one positive or negative key")
        terms, weights = zip(*weighted, strict=True)
        if checked_weights(weights) == [1]:
            return self._directed(terms[0])  # unscaled, so that scores equal `similarity`'s
        inputs: list[int] = []
        vectors = _noting_rows(map(self._scaled, terms), inputs)
        if not (target := summed(vectors, weights, self.vector_size)).any():
            raise InputError("the positive and negative keys cancel out, and leave no direction")
        return target, inputs

    def _span(self, start: Any, end: Any, restrict_vocab: Any) -> range:
        rows = self._raw.rows
        if restrict_vocab is not None and (limit := row_count(restrict_vocab, "restrict_vocab")):
            return range(min(limit, rows))
        stop = 0 if end is None else row_count(end, "clip_end")
        return range(rows)[row_count(start, "clip_start") : stop or rows]

    def _cosines(self, target: Floats, size: int) -> Singles:
        return self._searcher().all_scores(
            lambda vectors: score_matrix(vectors, target[None], "cosine")[:, 0], size
        )

    def _named(self, found: Found) -> list[tuple[Any, float]]:
        rows = [row for row in found[0][0].tolist() if row >= 0]  # padding comes last
        keys = typed(self._raw, self._raw.words_at(rows))
        return list(zip(keys, found[1][0].tolist(), strict=False))

    def _cosines_with(self, vector: Floats, keys: list[Any]) -> Doubles:
        scores = np.empty(len(keys))
        for part in slices(len(keys), max(1, _VALUES_AT_ONCE // self.vector_size)):
            scores[part] = score_matrix(self._vectors_of(keys[part]), vector[None], "cosine")[:, 0]
        return scores

    def _query(self, key: Key) -> QuerySource:
        vector, rows = self._directed(key)
        return QuerySource.of_vectors(vector[None], [rows])


def _noting_rows(terms: Iterable[tuple[Floats, list[int]]], rows: list[int]) -> Iterator[Floats]:
    """Yield each term's vector, and add its rows to `rows`."""
    for vector, own in terms:
        rows += own
        yield vector


def _whole_number(value: Any, name: str) -> int:
    if type(value) is not int and (type(value) is bool or not isinstance(value, numbers.Integral)):
        raise InputTypeError(f"{name} must be a whole number, not {value!r:.60}")
    return int(value)


def row_count(value: Any, name: str) -> int:
    if (count := _whole_number(value, name)) < 0:
        raise InputError(f"{name} cannot be negative, but it is {count}")
    return count


def _cosine(first: Floats, second: Floats) -> float:
    return float(score_pairs(first[None], second[None], "cosine")[0])
