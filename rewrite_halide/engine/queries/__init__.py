"""The questions that the compiler puts to the e-graph."""

from .engine import Engine
from .layers import FOR_REWRITING, Layers
from .lets import expose_lets
from .offsets import Place, find_places
from .order import Orders, Plane, find_orders
from .points import MAX_POINTS, Access, never_meet
from .tags import Preferences, discover
from .vectors import rewrite_vectors

__all__ = [
    "FOR_REWRITING",
    "MAX_POINTS",
    "Access",
    "Engine",
    "Layers",
    "Orders",
    "Place",
    "Plane",
    "Preferences",
    "discover",
    "expose_lets",
    "find_orders",
    "find_places",
    "never_meet",
    "rewrite_vectors",
]
