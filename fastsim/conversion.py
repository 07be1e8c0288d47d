"""The public names for making and checking stores. Opening one need not load all the formats."""

from fastsim_store.convert import convert
from fastsim_store.export import export
from fastsim_store.lsa import lsa
from fastsim_store.renew import renew
from fastsim_store.store import verify

__all__ = ["convert", "export", "lsa", "renew", "verify"]
