"""For users' own test suites: a check of a rule file, and Hypothesis strategies for the IR."""

from __future__ import annotations

import os

from .check import RuleReport, Verdict, check_files
from .check.generator import ALL_OPERATORS, BUFFER_SIZE, EXACT_OPERATORS
from .check.strategies import BUFFERS, expressions, memories, points, scalars, statements, values

__all__ = [
    "ALL_OPERATORS",
    "BUFFERS",
    "BUFFER_SIZE",
    "EXACT_OPERATORS",
    "assert_sound",
    "expressions",
    "memories",
    "points",
    "scalars",
    "statements",
    "values",
]


def assert_sound(
    path: str | os.PathLike[str], *, allow_tested: bool = False, allow_warnings: bool = True, device: str | None = None
) -> list[RuleReport]:
    """Fail, with counterexamples or advice, unless every rule of the file is proved."""
    __tracebackhide__ = True
    accepted = (Verdict.PROVED, Verdict.TESTED) if allow_tested else (Verdict.PROVED,)
    reports = check_files(path, warnings=not allow_warnings, device=device)
    if failures := [str(report) for report in reports if report.verdict not in accepted or report.warnings]:
        raise AssertionError("\n".join(failures))
    return reports
