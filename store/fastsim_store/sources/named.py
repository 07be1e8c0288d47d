"""Files that hold one array for each key, under the key's name."""

import itertools
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError
from fastsim_store.format.layout import MAX_DIM
from fastsim_store.sources.base import Block, Request, Source, check_shape, joined
from fastsim_store.sources.vocabulary import word_bytes
from fastsim_store.support.display import quoted
from fastsim_store.text.arrays import Header
from fastsim_store.text.cells import usual

_SAMPLE = 9  # arrays


def is_one_vector(shape: tuple[int, ...]) -> bool:
    return 0 < len(shape) <= 2 and shape[:-1] in ((), (1,)) and shape[-1] in range(1, MAX_DIM + 1)


def vector_names(arrays: Mapping[str, Header], request: Request) -> dict[str, str]:
    """Map each array's path to its key, if each is one vector. `member` may name their group."""
    group = f"{request.member.strip('/')}/" if request.member else ""
    paths = [path for path in arrays if path.startswith(group)]
    vectors = all(is_one_vector(arrays[p].shape) and arrays[p].dtype.kind in "fiub" for p in paths)
    sparse = {"data", "indices", "indptr"} <= {path.rpartition("/")[2] for path in paths}
    # Whole numbers called id, beside fractions, are one column of a table.
    kinds = {path.lower(): arrays[path].dtype.kind for path in paths}
    columns = "f" in kinds.values() and any(kinds.get(name) in ("i", "u") for name in ("id", "ids"))
    if len(paths) < 2 or not vectors or sparse or columns:
        return {}
    return dict(zip(paths, keys_in(paths), strict=True))


def keys_in(paths: list[str]) -> list[str]:
    """Leave out the names that all paths share, as in vectors/cat or cat/embedding."""
    start = os.path.commonprefix(paths).rfind("/") + 1
    end = os.path.commonprefix([path[start:][::-1] for path in paths]).rfind("/") + 1
    return [path[start : len(path) - end] for path in paths]


def read_each(
    keys: Mapping[str, str],
    load: Callable[[str], NDArray[Any]],
    format: str,
    origin: str,
    request: Request,
) -> Source:
    """Read a row for each of `keys`, which maps what `load` takes to the key."""
    request.refuse_words(origin)
    request.refuse_columns(origin)
    dim = usual(load(path).size for path in itertools.islice(keys, _SAMPLE))
    check_shape((len(keys), dim), origin)
    request.notes.append("each array was read as one row, with its name as the key")

    def rows() -> Iterator[Block]:
        for row, (path, key) in enumerate(itertools.islice(keys.items(), request.limit)):
            values = load(path)
            if values.shape not in ((dim,), (1, dim)):
                found = f"{quoted(path)} has shape {values.shape}"
                request.fault(row, InputError(f"{origin}: expected {dim:,} values, but {found}"))
                values = np.zeros(dim, values.dtype)
            yield [word_bytes(key, row)], values.reshape(1, dim)

    return Source(joined(rows(), request), format, origin, len(keys))
