"""The large suite's tables."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Mapping
from operator import attrgetter

from ..agreement import TOLERANCE
from ..tables import print_markdown
from .contenders import REFERENCE
from .measuring import Figures

Results = Mapping[str, Mapping[str, Figures]]  # by program, then by contender
Seconds = Callable[[Figures], float | None]
TITLES = {"hand": "same schedule", "auto": "no schedule"}


def _ours(results: Results) -> list[str]:
    return [name for name in TITLES if any(name in row for row in results.values())]


def _column(results: Results, contender: str, cells: Mapping[str, str]) -> list[str]:
    """A program with no cell shows why."""
    return [cells.get(program) or row.get(contender, Figures()).failure or "" for program, row in results.items()]


def _ratios(results: Results, contender: str, seconds: Seconds, as_speed: bool) -> list[str]:
    """A column of ratios to Halide, which ends with their geometric mean and the worst."""
    pairs = {name: (seconds(row.get(contender, Figures())), seconds(row[REFERENCE])) for name, row in results.items()}
    times = {name: ours / theirs for name, (ours, theirs) in pairs.items() if ours and theirs}

    def text(multiple: float) -> str:
        return f"{1 / multiple:#.3g}" if as_speed else f"{multiple:.2f}x"

    column = _column(results, contender, {name: text(multiple) for name, multiple in times.items()})
    if not times:
        return [*column, "", ""]
    covers = f" ({len(times)} of {len(results)})"
    return [*column, text(statistics.geometric_mean(times.values())) + covers, text(max(times.values())) + covers]


def _print_ratios(results: Results, corner: str, seconds: Seconds, as_speed: bool) -> None:
    halide = {name: f"{taken * 1e3:.1f}" for name, row in results.items() if (taken := seconds(row[REFERENCE]))}
    columns = {
        corner: [*results, "Geometric mean", "Worst"],
        "Halide by hand, ms": [*_column(results, REFERENCE, halide), "", ""],
        **{
            f"Our {'speed' if as_speed else 'time'}, {TITLES[name]}": _ratios(results, name, seconds, as_speed)
            for name in _ours(results)
        },
    }
    print_markdown(list(columns), list(zip(*columns.values(), strict=True)))


def _print_agreement(results: Results) -> None:
    columns = {"Difference from Halide": list(results)}
    for contender in _ours(results):
        errors = {name: row[contender].error for name, row in results.items() if contender in row}
        cells = {name: f"{error:.1e}" if error else "none" for name, error in errors.items() if error is not None}
        columns[TITLES[contender].capitalize()] = _column(results, contender, cells)
    print_markdown(list(columns), list(zip(*columns.values(), strict=True)))
    print(f"Each is the largest, as a share of the largest value. Floats may have {TOLERANCE:g}, and integers none.\n")


def print_report(results: Results) -> None:
    _print_agreement(results)
    _print_ratios(results, "Run time", attrgetter("run"), as_speed=True)
    _print_ratios(results, "Cold first call", attrgetter("first_call"), as_speed=False)
    for program, row in results.items():
        for contender, figures in row.items():
            if figures.failure:
                print(f"- {program}, {contender}: {figures.failure}: {figures.reason}")
