"""Coordinates in which a variable occurs twice are simplified first.

An interval takes each occurrence by itself, so `2*x - x` or `x/2*2 + x%2` would seem to reach further than `x`.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

from ...ir import traversal
from ...ir.definitions import Pipeline
from ...ir.nodes import Const, Expr, Node, Op, Variable
from ...ir.operators import TAGS
from ...schedule.accesses import calls_in, expressions_of, map_function

if TYPE_CHECKING:
    from ...engine import Engine

_MAX_NODES = 30


def simplify_coordinates(pipeline: Pipeline, engine: Engine) -> Pipeline:
    params = frozenset(pipeline.params).union(*(each.shape for each in (*pipeline.images, *pipeline.output.buffers)))
    stages = (stage for function in pipeline.functions for stage in function.stages)
    calls = calls_in(expr for stage in stages for expr in expressions_of(stage))
    coordinates = dict.fromkeys(arg for call in calls for arg in call.args)
    repeating = [arg for arg in coordinates if _is_plain(arg) and _repeats(arg, params)]
    if not repeating:
        return pipeline
    # A cheaper term that still repeats a variable may well have a wider interval.
    pairs = zip(repeating, engine.simplify_all(repeating), strict=True)
    simple = {old: new for old, new in pairs if not _repeats(new, params)}
    functions = (map_function(f, lambda expr: traversal.replace(expr, simple)) for f in pipeline.functions)
    return replace(pipeline, functions=tuple(functions))


def _is_plain(coordinate: Expr) -> bool:
    """One with tags is a boundary condition's, which clamps it anyway."""
    nodes = list(traversal.walk(coordinate, below=lambda node: node.args if isinstance(node, Op) else ()))
    return len(nodes) <= _MAX_NODES and all(
        isinstance(node, Const | Variable) or (isinstance(node, Op) and node.op not in TAGS) for node in nodes
    )


def _repeats(coordinate: Expr, params: frozenset[Variable]) -> bool:
    def occurrences(node: Node, below: list[Counter[Node]]) -> Counter[Node]:
        varies = isinstance(node, Variable) and node not in params
        return Counter([node]) if varies else sum(below, Counter())

    return max(traversal.fold(coordinate, occurrences).values(), default=0) > 1
