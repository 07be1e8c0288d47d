"""The public names for reading a store, which live in fastsim_store."""

from fastsim_store.errors import FastsimError, FastsimWarning, UnknownWordError
from fastsim_store.store import Store
from fastsim_store.store import open_store as open

__all__ = ["FastsimError", "FastsimWarning", "Store", "UnknownWordError", "open"]
