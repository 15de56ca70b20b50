"""The plots of an experiment, as SVG."""

from __future__ import annotations

import io
import math
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from statistics import geometric_mean
from typing import Any, NamedTuple

from ...workers import Worker
from .summaries import Variants, pipeline_names

PLOTS = ("solved", "growth", "rules", "kernels", "costs")
_COLOURS = {"slower": "#b91c1c", "faster": "#15803d", "within noise": "#475569", "identical": "#cbd5e1"}
_MOST_RULES, _MOST_LINES, _MOST_LETTERS = 12, 20, 48
_MOST_VARIANTS, _MOST_PIPELINES = 60, 8
_MARKERS, _DASHES = "osD^vP", ("-", "--", "-.", ":")
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "",
    "text.parse_math": False,
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.3,
    "axes.axisbelow": True,
}


class Plot(NamedTuple):
    name: str
    title: str
    caption: str
    svg: str


def plots_of(variants: Variants) -> list[Plot]:
    """They are drawn in a child, since matplotlib sets a variable and complains where it can't write its cache."""
    worker = Worker()
    try:
        return worker.call(_drawn, variants)
    finally:
        worker.finish()  # so that matplotlib removes a temporary cache


def _drawn(variants: Variants) -> list[Plot]:
    solving = "Conditions decided within each time. If none was, runs that saturated."
    growing = "The geometric mean over inputs. A run that has stopped keeps its last size."
    costing = "Over all trials: the dearest rules, and below them the analyses."
    timing = "Each time over the first variant's, with its 95% interval. The band is noise. Pale: the same code."
    extracting = "For each variant, its DAG costs above the least that any variant found, in rising order."
    grown = {name: [r for r in rows if r["status"] == "ok" and "stop" in r] for name, rows in variants.items()}
    rows, plots = [row for each in variants.values() for row in each], []
    if any(grown.values()):
        plots.append(Plot("solved", "Solved against time", solving, _svg(_solved, grown)))
        plots.append(Plot("growth", "Growth per iteration", growing, _svg(_growth, grown)))
        plots.append(Plot("rules", "Cost per rule", costing, _svg(_rules, grown, height=7)))
    if len(variants) > 1 and any("ratio" in row for row in rows):
        height = 1.2 + 0.22 * min(len(variants), _MOST_VARIANTS)
        plots.append(Plot("kernels", "Kernel time, with intervals", timing, _svg(_kernels, variants, height)))
    if any("dag_cost" in row and "stop" not in row for row in rows):
        plots.append(Plot("costs", "Cost above the best", extracting, _svg(_costs, variants)))
    return plots


def _svg(draw: Callable[[Any, Variants], None], variants: Variants, height: float = 4) -> str:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text
        figure, text = Figure(figsize=(10, height), layout="constrained"), io.StringIO()
        draw(figure, variants)
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return text.getvalue()


def _solved(figure: Any, variants: Variants) -> None:
    has_goals = any(row["is_at_goal"] for rows in variants.values() for row in rows)
    longest = max((row["seconds"] * 1000 for rows in variants.values() for row in rows), default=1)
    curves = {}
    for name, rows in variants.items():
        times = sorted(
            r["seconds"] * 1000 for r in rows if (r["is_at_goal"] if has_goals else r["stop"] == "saturated")
        )
        # Each line runs on to the end of the slowest trial, so that the final counts compare.
        curves[name] = [*times, longest], [*range(1, len(times) + 1), len(times)]
    axes = _lines(figure, curves, "milliseconds", "solved" if has_goals else "saturated", "steps-post")
    axes.set_ylim(bottom=0)
    _logarithmic(axes, axes.xaxis)
    axes.yaxis.get_major_locator().set_params(integer=True)


def _growth(figure: Any, variants: Variants) -> None:
    curves = {}
    for name, rows in variants.items():
        sizes = [{each["number"]: each["nodes"] for each in row["iterations"]} for row in rows]
        numbers = range(max(map(len, sizes), default=0))
        curves[name] = numbers, [geometric_mean(size[min(n, len(size) - 1)] for size in sizes) for n in numbers]
    axes = _lines(figure, curves, "iteration", "e-nodes", "default")
    _logarithmic(axes, axes.yaxis)
    axes.xaxis.get_major_locator().set_params(integer=True)


def _rules(figure: Any, variants: Variants) -> None:
    for line, is_analysis in zip(figure.subplots(2, 2), (False, True), strict=True):
        for axes, key, scale, unit in zip(
            line, ("seconds", "matches"), (1000, 1), ("milliseconds", "matches"), strict=True
        ):
            totals: Any = Counter()
            for row in (row for rows in variants.values() for row in rows):
                totals.update({name: effort[key] * scale for name, effort in row["rules"].items()})
            top = [each for each in (+totals).most_common() if each[0].startswith("(") == is_analysis]
            top = top[:_MOST_RULES][::-1]
            bars = axes.barh(
                range(len(top)), [total for _, total in top], color="#94a3b8" if is_analysis else "#c2410c"
            )
            axes.bar_label(
                bars, fmt=lambda total: f"{total:,.0f}" if total >= 10 else f"{total:.2g}", padding=3, fontsize=8
            )
            axes.set_yticks(range(len(top)), [_label(name) for name, _ in top])
            axes.set(xlabel=unit, xmargin=0.15, ymargin=0.01)
            axes.grid(visible=False, axis="y")


def _kernels(figure: Any, variants: Variants) -> None:
    from matplotlib.ticker import MaxNLocator, NullLocator

    names = list(variants)[1:_MOST_VARIANTS]
    columns = zip(*(variants[name] for name in names), strict=True)
    timed = [rows for rows in columns if any("ratio" in row for row in rows)][:_MOST_PIPELINES]
    panels = figure.subplots(1, len(timed), sharey=True, squeeze=False)[0] if timed else []
    for axes, rows, title in zip(panels, timed, pipeline_names([rows[0] for rows in timed]), strict=True):
        noise = 1 + max(row.get("noise", 0) for row in rows)
        axes.axvspan(1 / noise, noise, color="#f1f5f9")
        axes.axvline(1, color="#94a3b8", lw=0.8)
        for place, row in ((place, row) for place, row in enumerate(rows) if "ratio" in row):
            colour = _COLOURS[row["change"]]
            axes.plot([row["ratio_low"], row["ratio_high"]], [place, place], color=colour, lw=1.2)
            axes.plot(row["ratio"], place, "o", color=colour, ms=4)
        low, high = axes.get_xlim()
        if high > 3 * max(low, 0.5):
            axes.set_xscale("log", base=2)
            base = 2 ** math.ceil(math.log2(high / max(low, 0.1)) / 4)
            axes.set_xticks([tick for n in range(-4, 5) if axes.get_xlim()[0] <= (tick := base**n) <= high])
            axes.xaxis.set_minor_locator(NullLocator())
        else:
            axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_title(_label(title), fontsize=9.5)
        axes.set_yticks(range(len(names)), list(map(_label, names)))
        axes.set_ylim(len(names) - 0.5, -0.5)


def _costs(figure: Any, variants: Variants) -> None:
    excess: dict[str, list[float]] = {name: [] for name in variants}
    for rows in zip(*variants.values(), strict=True):
        costs = {r["variant"]: r["dag_cost"] for r in rows if r.get("dag_cost") is not None and "stop" not in r}
        for name, cost in costs.items():
            excess[name].append(100 * (cost - min(costs.values())) / (abs(min(costs.values())) or 1))
    curves = {name: (range(1, len(some) + 1), sorted(some)) for name, some in excess.items()}
    _lines(figure, curves, "graphs", "% above the best", "default").xaxis.get_major_locator().set_params(integer=True)


def _lines(figure: Any, curves: Mapping[str, tuple[Any, Any]], across: str, up: str, style: str) -> Any:
    axes, shown = figure.subplots(), list(curves)[:_MOST_LINES]
    lines = [
        axes.plot(*curves[name], ls=_DASHES[n % 4], marker=_MARKERS[n % 6], ms=3.5, drawstyle=style, markevery=0.05)[0]
        for n, name in enumerate(shown)
    ]
    axes.set(xlabel=across, ylabel=up)
    title = f"the first {len(shown)} of {len(curves)}" if len(curves) > len(shown) else None
    figure.legend(lines, map(_label, shown), loc="outside right upper", frameon=False, title=title)
    return axes


def _logarithmic(axes: Any, axis: Any) -> None:
    from matplotlib.ticker import LogLocator, NullFormatter

    if any(len(line.get_xdata()) for line in axes.lines):
        axes.set(**{f"{axis.axis_name}scale": "log"})
        axis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
        axis.set_major_formatter("{x:,g}")
        axis.set_minor_formatter(NullFormatter())


def _label(name: str) -> str:
    text = "".join(char if char.isprintable() else "?" for char in name)
    return text if len(text) <= _MOST_LETTERS else f"{text[: _MOST_LETTERS // 2]}\u2026{text[-_MOST_LETTERS // 2 :]}"
