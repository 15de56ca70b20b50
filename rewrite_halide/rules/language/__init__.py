"""The rule language: its model and its loader."""

from .definitions import DIVISIONS, SHIFTS, domain_in_c, flaw_as_definition, needs_definition, within_c
from .loader import load_rules, parse_files, parse_rules, read_files
from .model import (
    ONE_LANE,
    WHOLE,
    Aim,
    Bound,
    BoundsLine,
    Choices,
    Instance,
    Meaning,
    OperatorLine,
    Rule,
    Shape,
    Stage,
    end_of,
    folded,
    is_constant_wildcard,
    is_fold,
    vector_form,
)
from .shapes import count_of
from .unread import Unread

__all__ = [
    "DIVISIONS",
    "ONE_LANE",
    "SHIFTS",
    "WHOLE",
    "Aim",
    "Bound",
    "BoundsLine",
    "Choices",
    "Instance",
    "Meaning",
    "OperatorLine",
    "Rule",
    "Shape",
    "Stage",
    "Unread",
    "count_of",
    "domain_in_c",
    "end_of",
    "flaw_as_definition",
    "folded",
    "is_constant_wildcard",
    "is_fold",
    "load_rules",
    "needs_definition",
    "parse_files",
    "parse_rules",
    "read_files",
    "vector_form",
    "within_c",
]
