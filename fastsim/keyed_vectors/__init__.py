"""A read-only stand-in for gensim's KeyedVectors. Each module adds one group of its members."""

from typing import Any

from fastsim.keyed_vectors.evaluating import Evaluating
from fastsim.keyed_vectors.files import Files
from fastsim.keyed_vectors.refusals import ADD, ATTRIBUTES, UNIT, read_only, refusing
from fastsim.keyed_vectors.searching import Searching

__all__ = ["KeyedVectors"]


class KeyedVectors(Searching, Files, Evaluating):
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

    add_vector = refusing("add_vector", ADD)
    add_vectors = refusing("add_vectors", ADD)
    resize_vectors = refusing("resize_vectors", ADD)
    unit_normalize_all = refusing("unit_normalize_all", UNIT)
    set_vecattr = refusing("set_vecattr", ATTRIBUTES)
    allocate_vecattrs = refusing("allocate_vecattrs", ATTRIBUTES)
    add_lifecycle_event = refusing(
        "add_lifecycle_event", "A store's source and steps are in model.store.report"
    )
    sort_by_descending_frequency = refusing(
        "sort_by_descending_frequency", "Use model.vectors_for_all(keys), with the keys in order"
    )
    intersect_word2vec_format = refusing(
        "intersect_word2vec_format",
        "Take the file's vectors for these keys with fastsim.convert(file, path, keep=keys)",
    )
    wmdistance = refusing(
        "wmdistance",
        "Give the documents' words and model[words] to a small gensim KeyedVectors, and call its "
        "wmdistance; or use n_similarity",
        changes=False,
    )
    similarity_unseen_docs = refusing(
        "similarity_unseen_docs", "Call it on gensim's Doc2Vec model", changes=False
    )

    def __setitem__(self, keys: Any, vectors: Any) -> None:
        raise read_only("model[key] = vector", ADD)
