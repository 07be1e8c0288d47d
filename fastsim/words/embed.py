"""A vector for each of some texts."""

import numpy as np

from fastsim.kernels.bounds import Singles
from fastsim.words.lookup import LookupLike
from fastsim.words.resolver import Texts, resolve
from fastsim.words.unknown import accept
from fastsim_store.store import StoreLike, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.resources import Memory, Resources, require_memory
from fastsim_store.support.threads import slices

_VALUES_AT_ONCE = 2**18
_FIXED_BYTES = 2**21  # for composing, and for subwords


@checked
def embed(
    store: StoreLike,
    texts: Texts,
    *,
    lookup: LookupLike = "flexible",
    unknown: str = "skip",
    memory: Memory = None,
    progress: bool | None = None,
) -> Singles:
    """Give the vector of each word or phrase. A phrase is the mean of its words' raw vectors.

    One warning names the texts that were respelt, composed or not found. `match` lists them all.

    Parameters
    ----------
    store : Store or path
        The vectors.
    texts : str or list of str
        Words or phrases. None and NaN count as empty.
    lookup : {"flexible", "exact"} or Lookup
        "exact" takes each text as a key.
    unknown : {"skip", "error"}
        Whether a text that has no vector gets a line of NaN, or is an error.
    memory : int or str, optional
        The memory budget, in bytes or as text such as "64MB". The result is outside it.
    progress : bool, optional
        By default, a bar appears for long work on a terminal or in a notebook.

    Returns
    -------
    ndarray of float32
        Texts x dimensions. It has the same bits on every processor.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore"):
    ...     vectors = fastsim.embed("minilm.h5", ["King", "polar bear", "zzyzx"])
    >>> vectors.shape, vectors[2, :3]
    ((3, 384), array([nan, nan, nan], dtype=float32))
    """
    resources = Resources.of(memory, 1, progress)
    with using(store) as opened:
        found = resolve(opened, texts, lookup, name="texts", memory=resources.memory)
        require_memory(resources.memory, _FIXED_BYTES + 64 * opened.dim, "embedding these texts")
        accept([found], unknown)
        vectors = np.empty((len(found), opened.dim), np.float32)
        values = min(_VALUES_AT_ONCE, (resources.memory - _FIXED_BYTES) // 8)
        with resources.progress_bar("Embedding", len(found), "texts") as advance:
            for part in slices(len(found), max(1, values // opened.dim)):
                vectors[part] = found.vectors(part)
                advance(part.stop - part.start)
    return vectors
