"""Regions as numbers, for arguments of a usual size. They guide choices; no result depends on them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from math import prod

from ..interpreter import evaluate_each
from ..ir import build
from ..ir.definitions import Definition, Function
from ..ir.nodes import Const, Expr, Variable
from ..ir.traversal import free_variables
from .accesses import accesses_of, pure_dimensions
from .bounds import Bounds
from .ends import constant, span_of

Estimate = tuple[range, ...]

SIDE = 1024
_PARAM = 8
_CHANNELS = 3
_UNBOUNDED = range(-(1 << 30), 1 << 30)


def usual_output(dimensions: int) -> Estimate:
    sides = [SIDE * SIDE] if dimensions == 1 else [SIDE, SIDE, *[_CHANNELS] * dimensions]
    return tuple(map(range, sides[:dimensions]))


def volume(box: Iterable[range]) -> int:
    return prod(map(len, box))


def around(boxes: Iterable[Estimate]) -> Estimate:
    axes = zip(*boxes, strict=True)
    return tuple(range(min(part.start for part in axis), max(part.stop for part in axis)) for axis in axes)


def domain_size(stage: Definition) -> int:
    return max(volume(_range(*span_of(variable.min, variable.extent)) for variable in stage.domain), 1)


def reads(function: Function, box: Estimate) -> Iterator[tuple[str, Estimate]]:
    """What computing a Func over a box reads of others."""
    for stage in function.stages:
        spans = {variable.name: span_of(variable.min, variable.extent) for variable in stage.domain}
        for dimension in pure_dimensions(function, stage):
            spans[function.vars[dimension]] = build.i32(box[dimension].start), build.i32(box[dimension].stop - 1)
        bounds = Bounds({build.variable(var): span for var, span in spans.items()})
        for access in accesses_of(function.name, stage):
            if access.target != function.name:
                yield access.target, tuple(_range(each.min, each.max) for each in map(bounds.of, access.args))


def _range(low: Expr | None, high: Expr | None) -> range:
    start, last = _value(low), _value(high)
    return _UNBOUNDED if start is None or last is None else range(start, max(start, last) + 1)


def _value(end: Expr | None) -> int | None:
    if end is None or isinstance(end, Const):
        return constant(end)
    value, overflowed = evaluate_each(end, {variable.name: _usual(variable) for variable in free_variables(end)})
    return None if overflowed else int(value)


def _usual(argument: Variable) -> int:
    _, *field = argument.name.split(".")
    return _PARAM if not field else 0 if "min" in field else SIDE
