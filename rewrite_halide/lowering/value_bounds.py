"""Bounds on the values of Funcs that serve as coordinates.

A tail may read a Func where it was never computed. So that such a value is safe as a coordinate, and so that bounds
inference needs to know nothing of values, each such read is clamped to the range that its definition gives.
"""

from __future__ import annotations

from dataclasses import replace

from ..ir import build
from ..ir.definitions import Function, Pipeline
from ..ir.nodes import Call, CallKind, Expr, Node
from ..ir.traversal import transform, with_children
from .accesses import accesses_of, callees, calls_in, map_function
from .bounds import Bounds
from .float_intervals import settled
from .intervals import Interval, whole

_Values = dict[tuple[str, int], Interval]


def clamp_coordinate_values(pipeline: Pipeline) -> Pipeline:
    values = _value_bounds(pipeline)
    if not values:
        return pipeline

    def clamp_reads(coordinate: Expr) -> Expr:
        return transform(coordinate, lambda node: _clamped(node, values) if isinstance(node, Call) else node)

    def in_calls(node: Node) -> Node:
        return with_children(node, list(map(clamp_reads, node.args))) if isinstance(node, Call) else node

    functions = []
    for function in pipeline.functions:
        stages = tuple(replace(stage, args=tuple(map(clamp_reads, stage.args))) for stage in function.stages)
        functions.append(map_function(replace(function, stages=stages), lambda e: transform(e, in_calls)))
    return replace(pipeline, functions=tuple(functions))


def _read_in_coordinates(function: Function) -> set[str]:
    accesses = [access for stage in function.stages for access in accesses_of(function.name, stage)]
    calls = calls_in(arg for access in accesses for arg in access.args)
    return {call.name for call in calls if call.kind is CallKind.FUNC}


def _value_bounds(pipeline: Pipeline) -> _Values:
    wanted = set().union(*map(_read_in_coordinates, pipeline.functions))
    for function in reversed(pipeline.functions):
        if function.name in wanted:
            wanted.update(callees(function))
    values: _Values = {}
    for function in pipeline.functions:
        if function.name in wanted and not function.stages[1:]:
            bounds = Bounds({build.variable(var): (None, None) for var in function.vars}, values=values)
            for index, value in enumerate(function.stages[0].values):
                values[function.name, index] = bounds.of(value)
    return values


def _clamped(call: Call, values: _Values) -> Expr:
    interval, anything = values.get((call.name, call.value_index)), whole(call.type)
    if interval is None or call.type.is_bool:
        return call
    low, high = settled(interval)
    value: Expr = call
    # With the value on the right, a NaN stays one.
    if high and high is not anything.max:
        value = build.minimum(build.cast(call.type, high), value)
    if low and low is not anything.min:
        value = build.maximum(build.cast(call.type, low), value)
    return value
