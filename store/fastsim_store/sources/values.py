"""Values from Python objects, tensors and cells, as NumPy arrays."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError
from fastsim_store.format.layout import BFLOAT16
from fastsim_store.format.rows import narrowed
from fastsim_store.sources.base import Request, check_dtype, check_shape, stackable
from fastsim_store.sources.sample import listed_values
from fastsim_store.text.cells import usual


def as_array(values: Any, origin: str) -> NDArray[Any]:
    """View or copy real numbers from any array, tensor or nested list."""
    try:
        if isinstance(values, list | tuple) and values and _is_tensor(values[0]):
            values = stackable([_from_tensor(one) if _is_tensor(one) else one for one in values])
        elif _is_tensor(values):
            values = _from_tensor(values)
        elif isinstance(values, np.ndarray) and np.any(getattr(values, "mask", False)):
            values = np.ma.filled(values.astype(np.float64), np.nan)  # what is masked is missing
        elif hasattr(values, "toarray"):
            values = values.toarray()
        elif hasattr(values, "__dlpack__") and not hasattr(values, "__array__"):
            values = np.from_dlpack(values)
        array = np.asarray(values)
        if array.dtype == object and array.size and isinstance(array.flat[0], Decimal):
            array = array.astype(np.float64)
        elif array.dtype.name == "bfloat16":  # JAX's, from ml_dtypes
            array = array.view(BFLOAT16)
        elif array.dtype.name.startswith("float8"):
            array = array.astype(np.float32)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{origin} is not a table of numbers: {error}") from error
    check_dtype(array.dtype, origin)
    return array


def _is_tensor(values: object) -> bool:
    return hasattr(values, "detach") and hasattr(values, "cpu")


def _from_tensor(tensor: Any) -> NDArray[Any]:
    """Take a torch tensor off its device and out of its graph. NumPy lacks some of its types."""
    tensor = tensor.detach().cpu()
    if "bfloat16" in str(tensor.dtype):
        return narrowed(np.asarray(tensor.float().numpy()), BFLOAT16)
    if "float8" in str(tensor.dtype):
        tensor = tensor.float()
    return np.asarray(tensor.numpy())


def is_list(cell: object) -> bool:
    return isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) > 0


def listed(cell: Any) -> Any:
    """Give the values in a cell: a list, text that spells one, or a batch of one. Else None."""
    if isinstance(cell, str):
        try:
            return None if "_" in "".join(fields := listed_values(cell)) else [*map(float, fields)]
        except ValueError:
            return None
    if not is_list(cell):
        return None
    return cell[0] if len(cell) == 1 and is_list(cell[0]) else cell


def usual_width(cells: Iterable[Any]) -> int:
    return usual(len(values) for values in map(listed, cells) if values is not None)


def stacked(
    cells: Iterable[Any], dim: int, first_row: int, origin: str, request: Request
) -> NDArray[Any]:
    """Stack rows that each come as a list. One of another length is a fault."""
    rows = list(map(listed, cells))
    for place, values in enumerate(rows):
        if values is None or len(values) != dim:
            where = f"{origin}, row {first_row + place}"
            request.fault(first_row + place, InputError(f"{where}: expected {dim:,} values"))
            rows[place] = np.zeros(dim, bool)  # which leaves the other rows their type
        elif _is_tensor(values):
            rows[place] = as_array(values, origin)
        elif isinstance(values, list) and None in values:
            rows[place] = [np.nan if value is None else value for value in values]
    table = as_array(stackable(rows), origin)
    check_shape(table.shape, origin)
    return table
