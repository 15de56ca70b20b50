"""One chart of speeds against hand-scheduled Halide, from the suites' --json files."""

from __future__ import annotations

import argparse
import statistics
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .harness import AUTOSCHEDULERS, REFERENCE, Groups, Results, load, speeds, why_not

MEAN = "geometric mean"
# The label, the contenders whose best is shown, and how. The colours differ for colour-blind readers too.
SERIES = (
    ("rewrite-halide, same schedule", ["hand"], {"marker": "s", "color": "#0072B2"}),
    ("rewrite-halide, no schedule", ["auto"], {"marker": "o", "color": "#D55E00"}),
    ("Halide's best autoscheduler", AUTOSCHEDULERS, {"marker": "D", "color": "#555555", "fillstyle": "none"}),
)
ROW_INCHES = 0.26


def _draw_group(axes: Axes, title: str, results: Results) -> None:
    rows = [*results, MEAN]
    for number, (label, contenders, style) in enumerate(SERIES):
        shift = (number - 1) * 0.2  # so that equal speeds do not hide each other
        if found := speeds(results, contenders, [REFERENCE]):
            found[MEAN] = statistics.geometric_mean(found.values())
            places = [rows.index(name) + shift for name in found]
            axes.plot(list(found.values()), places, linestyle="none", markersize=5.5, label=label, **style)
        for place, row in enumerate(results.values()):
            if failure := why_not(row, contenders):
                at = (0.01 + 0.4 * (len(SERIES) - 1 - number), place)
                axes.annotate(failure, at, xycoords=("axes fraction", "data"), va="center", color=style["color"])
    for place in range(len(rows) - 1, -1, -2):
        axes.axhspan(place - 0.5, place + 0.5, color="#E2E2E2" if rows[place] == MEAN else "#F4F4F4", zorder=0)
    axes.axvline(1, color="black", linewidth=0.9, zorder=1.6)
    axes.grid(axis="x", color="#CCCCCC", linewidth=0.5)
    axes.set_title(title, loc="left", fontweight="bold", fontsize="medium")
    axes.set_yticks(range(len(rows)), rows)
    axes.get_yticklabels()[-1].set_fontweight("bold")
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.xaxis.set_minor_formatter("")
    axes.tick_params(which="both", length=0, labelbottom=True)
    axes.spines[:].set_visible(False)


def chart(groups: Groups) -> Figure:
    """A panel for each group of programs, on one scale."""
    heights = [len(results) + 1 for results in groups.values()]
    figure = Figure(figsize=(8.5, 0.7 + 0.55 * len(groups) + ROW_INCHES * sum(heights)), layout="constrained")
    panels = figure.subplots(len(groups), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, (title, results) in zip(panels, groups.items(), strict=True):
        _draw_group(axes, title, results)
    panels[-1].set_xlabel("speed against Halide with a hand schedule (right is faster)")
    lines = {line.get_label(): line for axes in panels for line in axes.get_legend_handles_labels()[0]}
    figure.legend(handles=list(lines.values()), loc="outside upper center", ncols=len(SERIES), frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.chart", description=__doc__)
    parser.add_argument("figures", nargs="+", type=Path, metavar="JSON", help="in the order of the panels")
    parser.add_argument("--output", type=Path, default=Path("docs/suites.png"), metavar="PICTURE")
    options = parser.parse_args()
    groups: dict[str, Results] = {}
    for path in options.figures:
        for title, results in load(path).items():
            groups[title] = {**groups.get(title, {}), **results}
    chart(groups).savefig(options.output, dpi=110)


if __name__ == "__main__":
    main()
