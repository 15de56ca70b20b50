"""Which code a run gets. An automatic schedule is made for the sizes and Params at hand, a few times at most."""

from .choice import Variants
from .facts import Facts, Survey
from .layouts import LEAST_PIXELS, KnownShapes, declared_shapes, known_shapes
from .variant import Variant

__all__ = ["LEAST_PIXELS", "Facts", "KnownShapes", "Survey", "Variant", "Variants", "declared_shapes", "known_shapes"]
