"""A read-only stand-in for gensim's KeyedVectors. Each module adds one group of its members."""

from fastsim.keyed_vectors.evaluating import Evaluating
from fastsim.keyed_vectors.files import Loading, Saving
from fastsim.keyed_vectors.refusals import Refusals
from fastsim.keyed_vectors.searching import Ranking

__all__ = ["KeyedVectors"]


class KeyedVectors(Ranking, Evaluating, Loading, Saving, Refusals):
    """Answers as gensim's class does, from a store on disk.

    A key is a word. An integer is a key if the table has it as one, and otherwise a row.

    Parameters
    ----------
    path : Store, str or path
        A store, which is then the `store` attribute.
    lookup : "exact", "flexible" or Lookup, optional
        How to find a vector for text that is not a key. A stand-in is named in a warning.
        By default only a fastText model's kept n-grams are used, as in gensim.
    memory : int or str, optional
        The budget of each search, such as "64MB".
    threads : int, optional
        The threads of each search. By default, one for each core.

    Examples
    --------
    >>> model = fastsim.KeyedVectors("minilm.h5")
    >>> model.get_index("king"), model.has_index_for("zzyzx"), model.get_vector("king").shape
    (2332, False, (384,))
    >>> model.get_mean_vector(["tea", "milk"]).shape, model.get_normed_vectors().shape
    ((384,), (30522, 384))
    >>> model.most_similar(["king", "woman"], ["man"], topn=1)
    [('queen', 0.5015...)]
    >>> model.most_similar_cosmul(["king", "woman"], ["man"], topn=1)
    [('queen', ...)]
    >>> model.similar_by_key("king", 1) == model.similar_by_word("king", 1)
    True
    >>> model.similar_by_vector(model["king"], 2)
    [('king', 1.0), ('kings', ...)]
    >>> model.similarity("king", "queen") == model.n_similarity(["king"], ["queen"])
    True
    >>> model.distance("king", "king"), model.distances("king", ["queen", "tea"]).shape
    (0.0, (2,))
    >>> model.rank("king", "queen"), model.closer_than("king", "queen")
    (2, ['kings'])
    >>> model.most_similar_to_given("tea", ["king", "coffee"])
    'coffee'
    >>> model.doesnt_match(["tea", "coffee", "milk", "king"])
    'king'
    """
