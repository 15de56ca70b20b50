"""Rule files read without an e-graph, for work that has no choice in it."""

from .bounds import Bounds
from .constants import value_of
from .ends import (
    Box,
    Span,
    applied,
    at_most,
    base_and_offset,
    constant,
    extent_of,
    greatest,
    hull,
    least,
    minus,
    moved_to,
    plus,
    quotient,
    span_of,
    times,
)
from .intervals import Interval, whole
from .limits import Limit, limits_of
from .matching import MIRRORED, Binding, Matcher, interleaving, matcher
from .rewriting import Rewriter, current_rewriter, rewriting_with, uniform
from .tables import Tables, key_of

__all__ = [
    "MIRRORED",
    "Binding",
    "Bounds",
    "Box",
    "Interval",
    "Limit",
    "Matcher",
    "Rewriter",
    "Span",
    "Tables",
    "applied",
    "at_most",
    "base_and_offset",
    "constant",
    "current_rewriter",
    "extent_of",
    "greatest",
    "hull",
    "interleaving",
    "key_of",
    "least",
    "limits_of",
    "matcher",
    "minus",
    "moved_to",
    "plus",
    "quotient",
    "rewriting_with",
    "span_of",
    "times",
    "uniform",
    "value_of",
    "whole",
]
