"""The beam search over placement, tiles and vectors."""

from .beam import Plan, beam_width, search
from .choices import readers_in
from .nests import Nest
from .parts import ROW, Part, Site
from .tilings import GRID_DIMENSIONS

__all__ = ["GRID_DIMENSIONS", "ROW", "Nest", "Part", "Plan", "Site", "beam_width", "readers_in", "search"]
