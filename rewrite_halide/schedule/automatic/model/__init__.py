"""What the cost model knows of a pipeline and of a device, up to the cost of one point of a stage."""

from .accesses import Dense
from .bodies import Body
from .counting import Shape, reductions_are_outside
from .forms import FAR, Form, Point, Range, form_of_variable, hull
from .graph import Graph, Profile, needs_storage
from .machine import WARP, Counted, Machine, Numbers
from .shapes import shapes_of
from .sizes import MOST_CHANNELS, SIDE, volume
from .tallies import MOST_OPERATORS, Inlining, Tally

__all__ = [
    "FAR",
    "MOST_CHANNELS",
    "MOST_OPERATORS",
    "SIDE",
    "WARP",
    "Body",
    "Counted",
    "Dense",
    "Form",
    "Graph",
    "Inlining",
    "Machine",
    "Numbers",
    "Point",
    "Profile",
    "Range",
    "Shape",
    "Tally",
    "form_of_variable",
    "hull",
    "needs_storage",
    "reductions_are_outside",
    "shapes_of",
    "volume",
]
