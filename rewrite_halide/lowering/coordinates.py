"""Coordinates in which a variable occurs twice are simplified first.

An interval takes each occurrence by itself, so `2*x - x` or `x/2*2 + x%2` would seem to reach further than `x`.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

from ..ir import traversal
from ..ir.definitions import Function, Pipeline
from ..ir.nodes import Const, Expr, Node, Op, Variable
from ..ir.operators import TAGS
from .accesses import calls_in, expressions_of, map_function

if TYPE_CHECKING:
    from ..engine import Engine

_MAX_NODES = 30


def simplify_coordinates(pipeline: Pipeline, engine: Engine) -> Pipeline:
    repeating = list(dict.fromkeys(arg for function in pipeline.functions for arg in _repeating(function)))
    if not repeating:
        return pipeline
    simple = dict(zip(repeating, engine.simplify_all(repeating), strict=True))
    functions = (map_function(f, lambda expr: traversal.replace(expr, simple)) for f in pipeline.functions)
    return replace(pipeline, functions=tuple(functions))


def _repeating(function: Function) -> list[Expr]:
    """Of the coordinates that it reads. Those with tags are a boundary condition's, which clamps them anyway."""
    own = {*function.vars, *(variable.name for stage in function.stages for variable in stage.domain)}

    def is_plain(node: Node) -> bool:
        return isinstance(node, Const | Variable) or (isinstance(node, Op) and node.op not in TAGS)

    def occurrences(node: Node, below: list[Counter[Node]]) -> Counter[Node]:
        return Counter([node]) if isinstance(node, Variable) and node.name in own else sum(below, Counter())

    def repeats(arg: Expr) -> bool:
        nodes = list(traversal.walk(arg))
        is_small = len(nodes) <= _MAX_NODES and all(map(is_plain, nodes))
        return is_small and max(traversal.fold(arg, occurrences).values(), default=0) > 1

    calls = calls_in(expr for stage in function.stages for expr in expressions_of(stage))
    return list(filter(repeats, dict.fromkeys(arg for call in calls for arg in call.args)))
