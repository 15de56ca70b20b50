"""Coordinates are put in the forms that have the tightest bounds.

An interval takes each occurrence by itself, so `2*x - x` or `x/2*2 + x%2` would seem to reach further than `x`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from ...engine.direct import current_rewriter
from ...ir import build, traversal
from ...ir.definitions import Pipeline
from ...ir.nodes import Call, Const, Expr, Node, Op, Variable
from ...ir.operators import TAGS
from ...ir.types import I32
from ...rules.language import Stage
from ...schedule.accesses import calls_in, expressions_of, map_function

if TYPE_CHECKING:
    from ...engine import Engine

_MAX_NODES = 30
_CHECKED = ("add", "sub", "mul", "min", "max", *TAGS)


def simplify_coordinates(pipeline: Pipeline, engine: Engine) -> Pipeline:
    params = frozenset(pipeline.params).union(*(each.shape for each in (*pipeline.images, *pipeline.output_buffers)))
    pipeline = _with_strides(pipeline, engine)
    repeating = [arg for arg in _coordinates(pipeline) if _is_plain(arg) and _repeats(arg, params)]
    if not repeating:
        return pipeline
    # A cheaper term that still repeats a variable may well have a wider interval.
    pairs = zip(repeating, engine.simplify_all(repeating), strict=True)
    simple = {old: new for old, new in pairs if not _repeats(new, params)}
    functions = (map_function(f, lambda expr: traversal.replace(expr, simple)) for f in pipeline.functions)
    return replace(pipeline, functions=tuple(functions))


def _coordinates(pipeline: Pipeline) -> dict[Expr, None]:
    stages = [stage for function in pipeline.functions for stage in function.stages]
    calls = calls_in(expr for stage in stages for expr in expressions_of(stage))
    return dict.fromkeys(arg for call in calls for arg in call.args)


def _with_strides(pipeline: Pipeline, engine: Engine) -> Pipeline:
    """Applies the lines of the stage `coordinates`, to the arithmetic that the host checks for overflow."""
    rewriter = current_rewriter()
    stage, changed = rewriter.at(Stage.COORDINATES), dict[Node, Node]()

    def parts(node: Node) -> Sequence[Node]:
        return node.args if isinstance(node, Op) and node.op in _CHECKED and node.type == I32 else ()

    for node in traversal.walk(*_coordinates(pipeline), below=parts):
        new = traversal.with_children(node, [changed[part] for part in parts(node)]) if parts(node) else node
        for other, guard in stage.alternatives(new, rewriter) if isinstance(new, Op) and new.type == I32 else ():
            fits = build.and_(build.le(I32.lowest, other), build.le(other, I32.highest))
            if not calls_in([other]) and engine.prove_all([guard], fits)[0]:
                new = other
        changed[node] = new

    def in_calls(node: Node, new: list[Node]) -> Node:
        pairs = zip(traversal.children(node), new, strict=True)
        moved = [
            changed[old] if isinstance(node, Call) and old is part and old in changed else part for old, part in pairs
        ]
        return traversal.with_children(node, moved)

    if all(old is new for old, new in changed.items()):
        return pipeline
    functions = (map_function(f, lambda expr: cast(Expr, traversal.fold(expr, in_calls))) for f in pipeline.functions)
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
