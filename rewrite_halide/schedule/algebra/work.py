"""What a pipeline's definitions come to in a usual run, with each point of each Func computed once."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import prod

from ...ir.nodes import TRUE, Call, Expr
from ..plain import Census, operations_in

_STORE = 2  # operations


def _operations(census: Census, name: str) -> Iterator[tuple[Expr, int, float]]:
    """Each load and operator of a Func, with its weight and the times that it is done. An accumulator is no load."""
    entry = census.entries[name]
    points = [min(each, prod(entry.sizes.values())) for each in entry.points]
    stages = [(stage, n * steps) for stage, n, steps in zip(entry.function.stages, points, entry.steps, strict=True)]
    if recurrence := entry.function.recurrence:
        first = [(stage, times / max(entry.sizes[recurrence.var], 1)) for stage, times in stages]
        stages = [*first, (replace(stages[0][0], values=(recurrence.step,), predicate=TRUE), points[0])]
    for stage, times in stages:
        for node, weight in operations_in(stage):
            if weight and not (type(node) is Call and node.name == name and node.args == stage.args):
                yield node, weight, times


def _work(census: Census, name: str) -> float:
    entry = census.entries[name]
    stores = _STORE * min(entry.points[0], prod(entry.sizes.values())) if entry.function.origin else 0
    return stores + sum(weight * times for _, weight, times in _operations(census, name))


def work(census: Census) -> float:
    return sum(_work(census, name) for name in census.entries)


def shares(census: Census) -> dict[str, float]:
    """Of the work, by Func."""
    parts = {name: _work(census, name) for name in census.entries}
    total = sum(parts.values()) or 1
    return {name: part / total for name, part in parts.items()}


def operations(census: Census) -> float:
    """The loads and operators for each point of the outputs."""
    points = sum(prod(census.entries[name].sizes.values()) for name in census.outputs)
    return sum(times for name in census.entries for _, _, times in _operations(census, name)) / max(points, 1)
