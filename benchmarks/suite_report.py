"""The suite's tables and its chart."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

from .suite_contenders import AUTOSCHEDULERS, CONTENDERS
from .tables import print_markdown

Seconds = Mapping[str, Mapping[str, float]]  # by pipeline, then by contender

# Each is the speed of a contender against the fastest of some others.
RATIOS = {
    "hand / halide": ("hand", ["halide"]),
    "auto / halide": ("auto", ["halide"]),
    "auto / best autoscheduler": ("auto", AUTOSCHEDULERS),
}
BARS = {
    "rewrite_halide, the same schedule": ["hand"],
    "rewrite_halide, no schedule": ["auto"],
    "Halide's best autoscheduler": AUTOSCHEDULERS,
}
MEAN = "geometric mean"


def _fastest(times: Mapping[str, float], contenders: Sequence[str]) -> float | None:
    return min((times[name] for name in contenders if name in times), default=None)


def _speeds(seconds: Seconds, subjects: Sequence[str], rivals: Sequence[str]) -> dict[str, float]:
    pairs = {name: (_fastest(times, subjects), _fastest(times, rivals)) for name, times in seconds.items()}
    speeds = {name: rival / subject for name, (subject, rival) in pairs.items() if subject and rival}
    return {**speeds, MEAN: statistics.geometric_mean(speeds.values())} if speeds else {}


def _print_table(corner: str, rows: Sequence[str], columns: Mapping[str, Mapping[str, float]]) -> None:
    columns = {title: cells for title, cells in columns.items() if cells}
    lines = [[row, *(f"{cells[row]:.2f}" if row in cells else "" for cells in columns.values())] for row in rows]
    print_markdown([corner, *columns], lines)


def print_times(seconds: Seconds) -> None:
    columns = {
        contender: {name: times[contender] * 1e3 for name, times in seconds.items() if contender in times}
        for contender in CONTENDERS
    }
    _print_table("ms", list(seconds), columns)


def print_ratios(seconds: Seconds) -> None:
    columns = {title: _speeds(seconds, [subject], rivals) for title, (subject, rivals) in RATIOS.items()}
    _print_table("speed", [*seconds, MEAN], columns)


def draw_chart(seconds: Seconds, path: Path) -> None:
    from matplotlib.figure import Figure

    rows = [*seconds, MEAN]
    bars = {label: speeds for label, names in BARS.items() if (speeds := _speeds(seconds, names, ["halide"]))}
    figure = Figure(figsize=(8, 1.2 + 0.45 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for number, (label, speeds) in enumerate(bars.items()):
        places = [rows.index(name) + (number - (len(bars) - 1) / 2) * 0.27 for name in speeds]
        axes.barh(places, [speed - 1 for speed in speeds.values()], 0.25, left=1, label=label)
    floor = {name: speed for name, speed in _speeds(seconds, ["copy"], ["halide"]).items() if speed <= 8}
    floor.pop(MEAN, None)
    axes.plot(list(floor.values()), [rows.index(name) for name in floor], "k|", label="a copy of the output")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("speed against Halide with a hand schedule")
    axes.set_yticks(range(len(rows)), rows)
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)
