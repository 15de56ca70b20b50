"""What the two suites share: their contenders, their options, their figures and the tables of those."""

from .contenders import AUTOSCHEDULERS, CONTENDERS, CORES, OURS, REFERENCE, Failure, Run, ready
from .figures import Figures, Groups, Results, Row, load, speeds, why_not
from .running import run_suite, suite_parser

__all__ = [
    "AUTOSCHEDULERS",
    "CONTENDERS",
    "CORES",
    "OURS",
    "REFERENCE",
    "Failure",
    "Figures",
    "Groups",
    "Results",
    "Row",
    "Run",
    "load",
    "ready",
    "run_suite",
    "speeds",
    "suite_parser",
    "why_not",
]
