"""What becomes of each of some texts in a store."""

import itertools
import numbers
from typing import TYPE_CHECKING, Any

import numpy as np

from fastsim.words.lookup import LookupLike
from fastsim.words.resolved import UNKNOWN, Keys, Resolved
from fastsim.words.resolver import Texts, resolve
from fastsim.words.texts import text_list
from fastsim.words.unknown import hint
from fastsim_store.errors import InputError, warn_caller
from fastsim_store.format.suggestions import suggestions_for
from fastsim_store.store import StoreLike, using
from fastsim_store.support.arguments import checked
from fastsim_store.support.resources import Memory, memory_bytes

if TYPE_CHECKING:
    import pandas as pd

_SUGGEST = 100


@checked
def match(
    store: StoreLike,
    texts: Texts,
    *,
    lookup: LookupLike = "flexible",
    suggest: int = _SUGGEST,
    memory: Memory = None,
) -> "pd.DataFrame":
    """Show how each text is found in a store, and what might be meant by those that are not.

    Parameters
    ----------
    store : Store or path
        The vectors.
    texts : str or list of str
        Words or phrases. None and NaN count as empty.
    lookup : {"flexible", "exact"} or Lookup
        "exact" takes each text as a key.
    suggest : int
        Suggest keys for this many distinct unknown texts, as each costs hundreds of look-ups.
    memory : int or str, optional
        The memory budget, in bytes or as text such as "64MB".

    Returns
    -------
    DataFrame
        A line for each text, in order, under the index of `texts` if it is a Series. `status` is
        "exact", "respelt", "subwords", "composed", "encoded", "empty" or "unknown". `keys` and
        `suggestions` hold tuples of keys. Suggestions are never applied, and are None past the
        first `suggest`.

    Examples
    --------
    >>> fastsim.match("minilm.h5", ["king", " Paris", "polar bear", None, "elephnat"])
             text    status           keys  suggestions
    0        king     exact        (king,)           ()
    1       Paris   respelt       (paris,)           ()
    2  polar bear  composed  (polar, bear)           ()
    3        None     empty             ()           ()
    4    elephnat   unknown             ()  (elephant,)
    """
    import pandas as pd

    with using(store) as opened:
        found = resolve(
            opened, text_list(texts, "texts"), lookup, name="texts", memory=memory_bytes(memory)
        )
        columns = match_columns(found, suggest)
    # Python objects: pandas' own string type refuses words with undecodable bytes.
    frame = pd.DataFrame(
        {name: pd.Series(values, dtype=object, copy=False) for name, values in columns.items()},
        copy=False,
    )
    if isinstance(texts, pd.Series):
        frame.index = texts.index
    return frame


def match_columns(found: Resolved, suggest: int) -> dict[str, Any]:
    if isinstance(suggest, bool) or not isinstance(suggest, numbers.Integral) or suggest < 0:
        raise InputError(f"suggest must be a whole number of at least 0, not {suggest!r:.60}")
    if advice := hint(found):
        warn_caller(f"{found.known.sum():,} of {len(found):,} texts were found. {advice}")
    texts = np.fromiter(found.texts, object, len(found))
    keys = found.each_keys()
    unknown = found.status == UNKNOWN
    firsts = list(itertools.islice(dict.fromkeys(texts[unknown]), min(suggest, len(found))))
    guesses: dict[str, Keys] = dict(
        zip(firsts, map(tuple, suggestions_for(found.store.raw, firsts)), strict=True)
    )
    suggestions = np.fromiter(itertools.repeat((), len(found)), object)
    suggestions[unknown] = np.fromiter(map(guesses.get, texts[unknown]), object)
    return {"text": texts, "status": found.statuses(), "keys": keys, "suggestions": suggestions}
