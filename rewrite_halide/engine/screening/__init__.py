"""Finds the parts of a statement in which the e-graph may have a choice. It only skips work, and rewrites nothing."""

from .left_sides import may_apply
from .outlines import narrowed, outline_of, with_respellings
from .pieces import Piece
from .samples import Samples
from .sampling import FEW_POINTS, MANY_POINTS, may_be_constant, possible_truths
from .shells import Shell, Shells
from .statements import Screened

__all__ = [
    "FEW_POINTS",
    "MANY_POINTS",
    "Piece",
    "Samples",
    "Screened",
    "Shell",
    "Shells",
    "may_apply",
    "may_be_constant",
    "narrowed",
    "outline_of",
    "possible_truths",
    "with_respellings",
]
