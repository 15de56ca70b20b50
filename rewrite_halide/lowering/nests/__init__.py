"""Loop nests: where each Func is computed, and over which region."""

from .coordinates import simplify_coordinates
from .drift import Drift, compared_integers
from .host import Host
from .outlines import outline
from .placement import LoopTree, place_functions
from .sites import BoundsInside, Production, Site, Stage
from .value_bounds import clamp_coordinate_values

__all__ = [
    "BoundsInside",
    "Drift",
    "Host",
    "LoopTree",
    "Production",
    "Site",
    "Stage",
    "clamp_coordinate_values",
    "compared_integers",
    "outline",
    "place_functions",
    "simplify_coordinates",
]
