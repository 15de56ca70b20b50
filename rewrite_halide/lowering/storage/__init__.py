"""Buffers: their sizes, the checks on them, and the addresses in them."""

from .allocation import Footprints, allocate
from .checks import add_checks
from .confinement import Confinement
from .flatten import flatten_storage, with_known_shapes
from .statements import tree_to_statement

__all__ = [
    "Confinement",
    "Footprints",
    "add_checks",
    "allocate",
    "flatten_storage",
    "tree_to_statement",
    "with_known_shapes",
]
