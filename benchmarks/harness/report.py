"""The tables of a group of programs."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence

from ..agreement import TOLERANCE
from ..tables import print_markdown
from .contenders import AUTOSCHEDULERS, OURS, REFERENCE
from .figures import Results, least, speeds, why_not

Column = list[str]


def print_columns(columns: Mapping[str, Column]) -> None:
    filled = {title: cells for title, cells in columns.items() if any(cells)}
    print_markdown(list(filled), list(zip(*filled.values(), strict=True)))


def time_column(results: Results, contender: str) -> Column:
    return [
        f"{seconds * 1e3:.2f}" if (seconds := least(row, [contender])) else why_not(row, [contender])
        for row in results.values()
    ]


def _errors(results: Results, contender: str) -> Column:
    errors = (row[contender].error if contender in row else None for row in results.values())
    return ["" if error is None else f"{error:.1e}" if error else "none" for error in errors]


def ratio_column(results: Results, subject: str, rivals: Sequence[str], time: str) -> Column:
    """A run is shown as a speed, and a first call as a multiple. The column ends with the mean and the worst."""
    found = speeds(results, [subject], rivals, time)

    def text(speed: float) -> str:
        return f"{speed:.2f}" if time == "run" else f"{1 / speed:.2f}x"

    def gap(name: str) -> str:
        theirs = why_not(results[name], rivals)
        return why_not(results[name], [subject]) or (theirs and f"Halide: {theirs}")

    if not any(subject in row and least(row, rivals, time) for row in results.values()):
        return []
    cells = [text(found[name]) if name in found else gap(name) for name in results]
    if not found:
        return [*cells, "", ""]
    covers = f" ({len(found)} of {len(results)})" if len(found) < len(results) else ""
    return [*cells, *(text(summary(found.values())) + covers for summary in (statistics.geometric_mean, min))]


def print_report(title: str, results: Results) -> None:
    print(f"## {title}\n")
    contenders = dict.fromkeys(name for row in results.values() for name in row)
    print_columns(
        {"Run time, ms": list(results)}
        | {name: time_column(results, name) for name in contenders}
        | {f"Difference, {name}": _errors(results, name) for name in OURS}
    )
    print(f"A difference is from Halide's result, as a share of its largest value. Floats may have {TOLERANCE:g}.\n")
    first_calls = [least(row, [REFERENCE], "first_call") for row in results.values()]
    print_columns(
        {
            "Program": [*results, "Geometric mean", "Worst"],
            "Halide by hand, ms": [*time_column(results, REFERENCE), "", ""],
            "Our speed, same schedule": ratio_column(results, "hand", [REFERENCE], "run"),
            "No schedule": ratio_column(results, "auto", [REFERENCE], "run"),
            "No schedule, against Halide's best autoscheduler": ratio_column(results, "auto", AUTOSCHEDULERS, "run"),
            "Halide's first call, s": [*(f"{seconds:.1f}" if seconds else "" for seconds in first_calls), "", ""],
            "Our cold first call, same schedule": ratio_column(results, "hand", [REFERENCE], "first_call"),
            "Our cold first call, no schedule": ratio_column(results, "auto", [REFERENCE], "first_call"),
        }
    )
    print_failures(results)


def print_failures(results: Results) -> None:
    failures = [
        f"- {program}, {contender}: {figures.failure}: {figures.reason}"
        for program, row in results.items()
        for contender, figures in row.items()
        if figures.failure
    ]
    if failures:
        print(*failures, "", sep="\n")
