"""Bounds on the values of Funcs that serve as coordinates.

A tail may read a Func where it was never computed. So that such a value is safe as a coordinate, and so that bounds
inference needs to know nothing of values, each such read is clamped to the range that its definition gives.
"""

from __future__ import annotations

from dataclasses import replace

from ...engine.direct import Bounds, Interval, whole
from ...ir import build
from ...ir.definitions import Pipeline
from ...ir.nodes import Call, Expr, Node
from ...ir.schedule import ROOT
from ...ir.traversal import free_variables, transform, walk, with_children
from ...schedule.accesses import expressions_of, map_function
from ...schedule.fixed_loads import read_in_coordinates

_Values = dict[tuple[str, int], Interval]
_LONGEST_TABLE = 4096


def clamp_coordinate_values(pipeline: Pipeline) -> Pipeline:
    values = _value_bounds(pipeline)
    if not values:
        return pipeline

    def clamp_reads(coordinate: Expr) -> Expr:
        return transform(coordinate, lambda node: _clamped(node, values) if isinstance(node, Call) else node)

    tables = _tables(pipeline)

    def in_calls(node: Node) -> Node:
        if not isinstance(node, Call):
            return node
        args = list(map(clamp_reads, node.args))
        return with_children(node, list(map(_place_in_table, node.args, args)) if node.name in tables else args)

    functions = []
    for function in pipeline.functions:
        stages = tuple(replace(stage, args=tuple(map(clamp_reads, stage.args))) for stage in function.stages)
        functions.append(map_function(replace(function, stages=stages), lambda e: transform(e, in_calls)))
    return replace(pipeline, functions=tuple(functions))


def _tables(pipeline: Pipeline) -> set[str]:
    """The Funcs that are computed once, and may as well be over a wider range: they read no image and do nothing."""
    tables: set[str] = set()
    for function in pipeline.functions:
        schedule, nodes = function.schedule, walk(*(e for stage in function.stages for e in expressions_of(stage)))
        called = {node.name for node in nodes if isinstance(node, Call)} - {function.name}
        if called <= tables and schedule.compute_at == ROOT and not (schedule.bounds or schedule.is_traced):
            tables.add(function.name)
    return tables


def _place_in_table(written: Expr, clamped: Expr) -> Expr:
    """As written, if that stays in a short, constant range whatever it reads, and the clamps give no shorter one."""
    if written is clamped:
        return written
    bounds = Bounds(dict.fromkeys(free_variables(clamped), (None, None)))
    ends = bounds.of(written).constants
    is_enough = ends is not None and ends[1] - ends[0] < _LONGEST_TABLE and bounds.of(clamped).constants in (ends, None)
    return written if is_enough else clamped


def _value_bounds(pipeline: Pipeline) -> _Values:
    wanted = read_in_coordinates(pipeline)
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
    low, high = interval.min, interval.max
    value: Expr = call
    # With the value on the right, a NaN stays one.
    if high and high is not anything.max:
        value = build.minimum(build.cast(call.type, high), value)
    if low and low is not anything.min:
        value = build.maximum(build.cast(call.type, low), value)
    return value
