"""An e-graph of terms with reductions: it applies the laws, and extracts the term that takes the least work."""

from .coordinates import Linear, linear, tidied, with_binders_named, written
from .extraction import Choice, Extractor, Funcs, Paid, Prices
from .graph import Graph
from .saturation import Rewritten, Saturation
from .scope import Scope
from .shapes import Use, use_of
from .wrapping import is_coordinate, is_ring

__all__ = [
    "Choice",
    "Extractor",
    "Funcs",
    "Graph",
    "Linear",
    "Paid",
    "Prices",
    "Rewritten",
    "Saturation",
    "Scope",
    "Use",
    "is_coordinate",
    "is_ring",
    "linear",
    "tidied",
    "use_of",
    "with_binders_named",
    "written",
]
