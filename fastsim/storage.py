"""The public names for reading a store, and the errors, which live in fastsim_store."""

from fastsim_store.errors import (
    BudgetError,
    FastsimError,
    FastsimWarning,
    InputError,
    UnknownWordError,
)
from fastsim_store.store import Store
from fastsim_store.store import open_store as open

__all__ = [
    "BudgetError",
    "FastsimError",
    "FastsimWarning",
    "InputError",
    "Store",
    "UnknownWordError",
    "open",
]
