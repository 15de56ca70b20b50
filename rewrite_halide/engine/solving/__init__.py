"""The values of a loop's counter at which a condition holds."""

from .counter_sets import AFTER_ALL, BEFORE_ALL, EVERYWHERE, NOWHERE, CounterSet, Gap
from .goals import InnerLoop, Question, Solution, solve

__all__ = [
    "AFTER_ALL",
    "BEFORE_ALL",
    "EVERYWHERE",
    "NOWHERE",
    "CounterSet",
    "Gap",
    "InnerLoop",
    "Question",
    "Solution",
    "solve",
]
