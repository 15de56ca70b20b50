"""Runs of analyses and rules, within limits."""

from .books import Rulebook, rulebook
from .ledger import Equality, Ledger, Source
from .pool import borrowed
from .program import named_analysis_rules
from .runs import ALL_ANALYSES, CASE_ANALYSES, GOAL_ANALYSES, LawNotes, Limits, Report, Run, Stop, running
from .standalone import standalone_program
from .stepping import Effort, SteppedRun, stepped

__all__ = [
    "ALL_ANALYSES",
    "CASE_ANALYSES",
    "GOAL_ANALYSES",
    "Effort",
    "Equality",
    "LawNotes",
    "Ledger",
    "Limits",
    "Report",
    "Rulebook",
    "Run",
    "Source",
    "SteppedRun",
    "Stop",
    "borrowed",
    "named_analysis_rules",
    "rulebook",
    "running",
    "standalone_program",
    "stepped",
]
