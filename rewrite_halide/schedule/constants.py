"""A pipeline for the runs in which some of its arguments have given values."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import cast

from ..engine.direct.constants import computed
from ..ir.definitions import Function, Pipeline
from ..ir.nodes import Call, CallKind, Const, Expr, Node, Op
from ..ir.schedule import Bound
from ..ir.traversal import children, fold, inline_lets, with_children
from .accesses import map_function
from .fixed_loads import map_sizes

# A device may round these otherwise than the interpreter, and a value must not change with the variant that runs.
_INEXACT = frozenset(
    ["exp", "log", "pow", "sin", "cos", "tan", "asin", "acos", "atan", "atan2"]
    + [f"{name}h" for name in ("sin", "cos", "tan", "asin", "acos", "atan")]
)
_MARKERS = ("likely", "likely_if_innermost", "strict_float")


def with_constants(pipeline: Pipeline, values: Mapping[Expr, int | float]) -> Pipeline:
    """`values` has Params, parts of the buffers' shapes, and loads at fixed places. The arguments stay as they are."""
    if not values:
        return pipeline
    constants = {term: Const(term.type, value) for term, value in values.items()}
    in_definitions, in_sizes = _substitution(constants, _INEXACT), _substitution(constants, frozenset())
    functions = tuple(map_sizes(map_function(f, in_definitions), in_sizes) for f in pipeline.functions)
    return replace(pipeline, functions=functions).map_outputs(lambda output: _bounded(output, constants))


def _substitution(constants: Mapping[Expr, Const], spared: frozenset[str]) -> Callable[[Expr], Expr]:
    """Below a `spared` operator, only coordinates change."""
    # For each node: what it becomes, and what it becomes below such an operator.
    memo: dict[Node, tuple[Node, Node]] = {term: (constant, term) for term, constant in constants.items()}

    def combine(node: Node, below: list[tuple[Node, Node]]) -> tuple[Node, Node]:
        changed, kept = [pair[0] for pair in below], [pair[1] for pair in below]
        if isinstance(node, Call) and node.kind is not CallKind.INTRINSIC:
            kept = changed
        elif isinstance(node, Op) and node.op in spared:
            changed = kept
        return _folded(node, changed), with_children(node, kept)

    return lambda expr: cast(Expr, fold(inline_lets(expr), combine, memo)[0])


def _folded(node: Node, new: list[Node]) -> Node:
    """An operator that overflows stays, for the host to refuse."""
    if isinstance(node, Op) and node.op not in _MARKERS and tuple(new) != children(node):
        operands = [part for part in new if isinstance(part, Const)]
        if len(operands) == len(new) and (value := computed(node.op, node.type, operands)) is not None:
            return value
    return with_children(node, new)


def _bounded(output: Function, constants: Mapping[Expr, Const]) -> Function:
    buffer, bounds = output.buffers[0], list(output.schedule.bounds)
    for dimension, var in enumerate(output.vars):
        extent = constants.get(buffer.extent(dimension))
        if extent is not None and all(bound.var != var for bound in bounds):
            bounds.append(Bound(var, constants.get(buffer.min(dimension)), extent))
    return replace(output, schedule=replace(output.schedule, bounds=tuple(bounds)))
