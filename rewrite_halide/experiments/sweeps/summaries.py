"""The tables that sum up an experiment. A column is there only if some trial has something to put in it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import geometric_mean, median, median_low
from typing import Any

from .trials import Row

Variants = Mapping[str, Sequence[Row]]  # the rows of each, with the inputs in the same order
Table = list[dict[str, Any]]

_CHANGES = ("identical", "within noise", "faster", "slower")


def summary_of(variants: Variants) -> Table:
    """A row for each variant. Costs are summed over the inputs that every variant finished, so they compare."""
    is_common = [all(row["status"] == "ok" for row in rows) for rows in zip(*variants.values(), strict=True)]
    present = {name for rows in variants.values() for row in rows for name in (*row, row["status"])}
    summary = []
    for name, rows in variants.items():
        done = [row for row in rows if row["status"] == "ok"]
        common = [row for row, counts in zip(rows, is_common, strict=True) if counts]
        line: dict[str, Any] = {"variant": name, "trials": len(rows)}
        if "is_at_goal" in present:
            line["solved"] = sum(row.get("is_at_goal", False) for row in done)
        line["failed"] = len(rows) - len(done)
        if "unsound" in present:
            line["unsound"] = sum(row["status"] == "unsound" for row in rows)
        if "expected" in present:
            line["as_expected"] = sum(row.get("as_expected", False) for row in rows)
        for cost in (cost for cost in ("input_cost", "tree_cost", "dag_cost") if cost in present):
            line[cost] = sum(row.get(cost) or 0 for row in common)
        if "nodes" in present:
            sizes = [row["nodes"] for row in done if "nodes" in row]
            line["median_nodes"] = median_low(sizes) if sizes else None
        if "seconds" in present:
            times = [row["seconds"] for row in done if "seconds" in row]
            line["median_ms"] = round(median(times) * 1000) if times else None
        if "extractor_seconds" in present:
            line["extractor_ms"] = round(sum(row.get("extractor_seconds", 0) for row in done) * 1000)
        if "kernel" in present:
            line |= _of_kernels([row for row in done if "kernel" in row])
        if "stop" in present or any(row["status"] != "ok" for each in variants.values() for row in each):
            stops = Counter(row.get("stop", "ok") if row["status"] == "ok" else row["status"] for row in rows)
            line["stops"] = ", ".join(f"{count} {stop}" for stop, count in stops.most_common())
        summary.append(line)
    return summary


def _of_kernels(timed: Sequence[Row]) -> dict[str, Any]:
    """Geometric means over the pipelines that the variant finished. Identical code counts as exactly as fast."""
    changes = Counter(row.get("change") for row in timed)
    figures = {
        "compile_seconds": [row["compile_seconds"] for row in timed],
        "kernel_ms": [row["kernel_seconds"] * 1000 for row in timed],
        "ratio": [1 if row["change"] == "identical" else row["ratio"] for row in timed if "ratio" in row],
    }
    means = {name: round(geometric_mean(values), 4) if values else None for name, values in figures.items()}
    return means | {change.replace(" ", "_"): changes[change] for change in _CHANGES}


def kernel_table(variants: Variants, is_timed: Sequence[bool]) -> Table:
    """A column for each timed pipeline: the first variant's time, the noise, and then each other's time over that."""
    places = [place for place, counts in enumerate(is_timed) if counts]
    if not places:
        return []
    first, *others = variants
    columns = list(zip(pipeline_names([variants[first][place] for place in places]), places, strict=True))

    def noise(place: int) -> str:
        found = [rows[place]["noise"] for rows in variants.values() if "noise" in rows[place]]
        return f"{max(found):.0%}" if found else ""

    return [
        {"variant": first, **{name: _time(variants[first][place]) for name, place in columns}},
        {"variant": "(noise)", **{name: noise(place) for name, place in columns}},
        *({"variant": each, **{name: _ratio(variants[each][place]) for name, place in columns}} for each in others),
    ]


def pipeline_names(rows: Sequence[Row]) -> list[str]:
    """One pipeline may be listed twice, with other sizes or another schedule."""
    counts = Counter(["variant", *(row["input"] for row in rows)])
    return [f"{row['input']} #{n}" if counts[row["input"]] > 1 else row["input"] for n, row in enumerate(rows, 1)]


def _time(row: Row) -> str:
    return f"{row['kernel_seconds'] * 1000:,.3f} ms" if row["status"] == "ok" else row["status"]


def _ratio(row: Row) -> str:
    if "change" not in row:
        return _time(row)
    ratio = f"{row['ratio']:.2f}"
    return {"identical": "=", "within noise": f"~{ratio}"}.get(row["change"], f"{ratio} {row['change']}")
