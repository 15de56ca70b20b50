"""Passes that make statements cheaper, and leave their loops as they are."""

from .expansion import added_definitions, expand_arithmetic
from .hoisting import hoist_constants
from .remainders import settle_remainders
from .selection import select_instructions
from .sharing import share_subexpressions
from .simplification import simplify_statements

__all__ = [
    "added_definitions",
    "expand_arithmetic",
    "hoist_constants",
    "select_instructions",
    "settle_remainders",
    "share_subexpressions",
    "simplify_statements",
]
