"""Exact search and evaluation of word embeddings, from disk, in fixed memory."""

import lazy_loader

from fastsim_store import __version__ as __version__

# The public names are listed in __init__.pyi; each loads its libraries on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
