"""Which code a run gets. An automatic schedule is made for the sizes and Params at hand, a few times at most."""

from .choice import Variants
from .deciders import Deciders
from .facts import Facts, Survey, element_at, spelled
from .layouts import LEAST_PIXELS, KnownShapes, declared_shapes, known_shapes
from .variant import Number, Variant
from .winners import winners_of

__all__ = [
    "LEAST_PIXELS",
    "Deciders",
    "Facts",
    "KnownShapes",
    "Number",
    "Survey",
    "Variant",
    "Variants",
    "declared_shapes",
    "element_at",
    "known_shapes",
    "spelled",
    "winners_of",
]
