"""An e-graph of terms with reductions: it applies the laws, and extracts the term that takes the least work."""

from .coordinates import Linear, linear, tidied, written
from .extraction import RUNNING, STORED, Choice, Extractor, Paid, Prices
from .graph import Graph
from .saturation import Rewritten, Saturation
from .scope import Scope
from .shapes import Use, use_of
from .wrapping import is_coordinate, is_ring

__all__ = [
    "RUNNING",
    "STORED",
    "Extractor",
    "Graph",
    "Linear",
    "Prices",
    "Rewritten",
    "Saturation",
    "Scope",
    "Use",
    "is_coordinate",
    "is_ring",
    "use_of",
    "Choice",
    "Paid",
    "linear",
    "tidied",
    "written",
]
