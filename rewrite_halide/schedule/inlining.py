"""Inlining: Funcs with no storage become part of their callers' definitions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import product
from math import prod
from typing import cast

from ..engine.direct import constant, plus
from ..ir import build, limits
from ..ir.definitions import Definition, Function, Pipeline
from ..ir.nodes import TRUE, Call, CallKind, Expr, Node, Variable
from ..ir.schedule import Loop, StageSchedule
from ..ir.traversal import children, fold, inline_lets, transform, walk, with_children
from .accesses import expressions_of, map_function, needed_by, pure_dimensions
from .inlining_size import check_inlined_size, require_inlined_size

# A reduction with no storage of its own is written out as one expression, up to these sizes.
MAX_WINDOW_POINTS = 32
MAX_WINDOW_NODES = 4000


def inline_functions(pipeline: Pipeline) -> Pipeline:
    """Keep the Funcs that the outputs need and that have a compute level or must run as loops."""
    hosts = {level.func for f in pipeline.functions if (level := f.schedule.compute_at)}
    inliner = _Inliner()
    kept = []
    for function in pipeline.functions:
        function = map_function(function, inline_lets)
        if (
            function.schedule.compute_at
            or (function.stages[1:] and function.name in hosts)
            or not inliner.add(function)
        ):
            kept.append(function)
    if inliner.may_explode(kept):
        check_inlined_size(kept, inliner.functions)
    kept = [map_function(function, inliner.expand) for function in kept]
    if traced := tuple(dict.fromkeys(name for f in pipeline.functions for name in f.schedule.tracing.images)):
        # Any Func may now read the images that an inlined one did.
        kept = [
            replace(f, schedule=replace(f.schedule, tracing=replace(f.schedule.tracing, images=traced))) for f in kept
        ]
    return replace(pipeline, functions=needed_by(pipeline.outputs, kept))


class _Inliner:
    def __init__(self) -> None:
        self.functions: dict[str, Function] = {}
        self._sizes: dict[str, int] = {}  # at least the number of nodes, once inlined
        self._bodies: dict[Node, Expr] = {}
        self._expanded: dict[Node, Node] = {}

    def add(self, function: Function) -> bool:
        """Inline the Func from now on, if it can be."""
        if function.stages[1:]:
            if not self._is_small_window(function):
                return False
            function = _as_one_expression(function)
        self.functions[function.name] = function
        self._sizes[function.name] = self._size(function.stages[0].values)
        return True

    def may_explode(self, kept: Iterable[Function]) -> bool:
        return any(self._size(expressions_of(stage)) > limits.MAX_NODES for each in kept for stage in each.stages)

    def expand(self, expr: Expr) -> Expr:
        done = self._expanded
        for node in walk(expr, below=lambda node: () if node in done else self._below(node)):
            if node not in done:
                parts = [done[part] for part in self._below(node)]
                done[node] = parts[0] if node in self._bodies else with_children(node, parts)
        return cast(Expr, done[expr])

    def _below(self, node: Node) -> Iterable[Node]:
        if not (isinstance(node, Call) and node.kind is CallKind.FUNC and node.name in self.functions):
            return children(node)
        if node not in self._bodies:
            require_inlined_size(len(self._expanded) + len(self._bodies), node.name)
            function = self.functions[node.name]
            args = dict(zip(function.vars, node.args, strict=True))
            self._bodies[node] = _at(function.stages[0].values[node.value_index], args)
        return (self._bodies[node],)

    def _size(self, exprs: Iterable[Expr]) -> int:
        return sum(self._sizes.get(node.name, 1) if isinstance(node, Call) else 1 for node in walk(*exprs))

    def _is_small_window(self, function: Function) -> bool:
        points = nodes = 0
        for update in function.stages[1:]:
            extents = [constant(plus(variable.extent, 0)) for variable in update.domain]
            is_pointwise = len(pure_dimensions(function, update)) == len(function.vars)
            # Under a predicate, the loads of the points left out would become unconditional.
            if None in extents or not is_pointwise or update.predicate is not TRUE:
                return False
            count = prod(max(extent or 0, 0) for extent in extents)
            points, nodes = points + count, nodes + count * self._size(update.values)
        schedule = function.schedule
        is_plain = not (
            schedule.trace_stores or schedule.tracing.loads or schedule.tracing.realizations or schedule.bounds
        )
        is_plain &= not any(stage.schedule.specializations or stage.schedule.failure for stage in function.stages)
        return is_plain and not function.effects and points <= MAX_WINDOW_POINTS and nodes <= MAX_WINDOW_NODES


def _at(expr: Expr, args: Mapping[str, Expr]) -> Expr:
    """Calls that reach one point by different offsets become one node, or a chain of stencils would explode."""

    def moved(node: Node, parts: list[Node]) -> Node:
        if isinstance(node, Call) and node.kind is not CallKind.INTRINSIC:
            parts = [plus(cast(Expr, part), 0) for part in parts]
        return args.get(node.name, node) if isinstance(node, Variable) else with_children(node, parts)

    return cast(Expr, fold(expr, moved))


def _as_one_expression(function: Function) -> Function:
    """A pure Func that does the updates' steps in their order."""
    values = function.stages[0].values

    def step(value: Expr, point: Mapping[str, Expr], before: tuple[Expr, ...]) -> Expr:
        return transform(
            _at(value, point),
            lambda node: before[node.value_index] if isinstance(node, Call) and node.name == function.name else node,
        )

    for update in function.stages[1:]:
        axes = [
            [(variable.name, plus(variable.min, index)) for index in range(constant(plus(variable.extent, 0)) or 0)]
            for variable in reversed(update.domain)
        ]
        for point in product(*axes):
            values = tuple([step(value, dict(point), values) for value in update.values])
    schedule = StageSchedule(tuple(map(Loop, function.vars)))
    return replace(function, stages=(Definition(tuple(map(build.variable, function.vars)), values, schedule),))
