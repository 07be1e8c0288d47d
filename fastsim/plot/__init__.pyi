from .ratings import scatter as scatter
from .words import map as map
from .words import matrix as matrix
from .words import tree as tree
