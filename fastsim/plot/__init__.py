"""Pictures of words and of ratings. Each function returns matplotlib's axes."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
