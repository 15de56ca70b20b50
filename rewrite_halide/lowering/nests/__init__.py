"""Loop nests: where each Func is computed, and over which region."""

from .coordinates import simplify_coordinates
from .drift import Drift, compared_integers
from .host import Host
from .hulls import merged_hull
from .outlines import outline
from .placement import LoopTree, place_functions
from .regions import rounded_up
from .sites import BoundsInside, Choice, Group, Plan, Production, Site, Stage
from .value_bounds import clamp_coordinate_values

__all__ = [
    "BoundsInside",
    "Choice",
    "Drift",
    "Group",
    "Host",
    "LoopTree",
    "Plan",
    "Production",
    "Site",
    "Stage",
    "clamp_coordinate_values",
    "compared_integers",
    "merged_hull",
    "outline",
    "place_functions",
    "rounded_up",
    "simplify_coordinates",
]
