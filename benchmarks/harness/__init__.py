"""What the suites share: their contenders, their options, their figures and the tables of those."""

from .contenders import AUTOSCHEDULERS, CONTENDERS, CORES, OURS, REFERENCE, Failure, Run, ready
from .figures import DIFFERS, Figures, Groups, Results, Row, load, speeds, why_not
from .processes import Child, Limits, started
from .report import print_columns, print_failures, ratio_column, time_column
from .running import run_suite, suite_parser

__all__ = [
    "AUTOSCHEDULERS",
    "CONTENDERS",
    "CORES",
    "DIFFERS",
    "OURS",
    "REFERENCE",
    "Child",
    "Failure",
    "Figures",
    "Groups",
    "Limits",
    "Results",
    "Row",
    "Run",
    "load",
    "print_columns",
    "print_failures",
    "ratio_column",
    "ready",
    "run_suite",
    "speeds",
    "started",
    "suite_parser",
    "time_column",
    "why_not",
]
