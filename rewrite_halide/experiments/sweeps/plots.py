"""The plots of an experiment, as SVG."""

from __future__ import annotations

import io
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from statistics import geometric_mean
from typing import Any, NamedTuple

from ...workers import Worker
from .trials import Row

Variants = Mapping[str, Sequence[Row]]  # the finished trials of each

PLOTS = ("solved", "growth", "rules")
_MOST_RULES, _MOST_LINES, _MOST_LETTERS = 12, 20, 48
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
    parts = [
        ("Solved against time", solving, _svg(_solved, variants)),
        ("Growth per iteration", growing, _svg(_growth, variants)),
        ("Cost per rule", costing, _svg(_rules, variants, height=7)),
    ]
    return [Plot(name, *each) for name, each in zip(PLOTS, parts, strict=True)]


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
