"""The errors for gensim's members that cannot work on a store, with what to do instead."""

from collections.abc import Callable
from typing import Any

from fastsim_store.errors import FastsimError

REWRITE = "Write a new store with fastsim.transform, or with fastsim.convert(array, path, words=)"
UNIT = "Use get_normed_vectors(), or write a new store with fastsim.transform(..., unit=True)"
ADD = (
    "Write a new store with "
    "fastsim.convert(itertools.chain(model.store.blocks(), [(keys, vectors)]), path)"
)
ATTRIBUTES = "Keep such values in a dict or an array of your own, by key or by get_index(key)"


class UnsupportedError(FastsimError, NotImplementedError, TypeError):
    """Something that gensim does, and that a read-only store cannot."""


def read_only(what: str, instead: str) -> UnsupportedError:
    return UnsupportedError(f"{what} would change the table, and a store is read-only. {instead}")


def refusing(name: str, instead: str, changes: bool = True) -> Callable[..., None]:
    """Make a method that only raises an error, which says what to do instead."""

    def refuse(self: object, *args: Any, **kwargs: Any) -> None:
        if changes:
            raise read_only(name, instead)
        raise UnsupportedError(f"fastsim has no {name}. {instead}")

    refuse.__name__ = refuse.__qualname__ = name
    refuse.__doc__ = f"""Always an error. {instead}.

        Parameters
        ----------
        *args, **kwargs
            As in gensim.

        Examples
        --------
        >>> fastsim.KeyedVectors("minilm.h5").{name}()
        Traceback (most recent call last):
        fastsim.keyed_vectors.refusals.UnsupportedError: ...
        """
    return refuse
