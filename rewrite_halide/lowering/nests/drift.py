"""Floats in coordinates, which a device may round otherwise than the host did when it checked the bounds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import cast

from ...engine.direct import Box
from ...ir import build
from ...ir.definitions import Definition, Function
from ...ir.nodes import Call, Expr, Node, Op, Stmt
from ...ir.traversal import children, fold, transform, walk, with_children
from ...schedule.accesses import calls_in, map_definition
from .host import Host

# These round alike everywhere, unless fast math is on.
_REPRODUCIBLE = frozenset(
    ["add", "sub", "mul", "min", "max", "select", "abs", "cast", "floor", "ceil", "trunc", "round", "likely"]
)


def compared_integers(condition: Expr) -> list[Expr]:
    """The terms that a condition can bound."""
    parts = walk(condition, below=lambda node: children(node) if _is_logic(node) else ())
    return [part for part in parts if isinstance(part, Expr) and part.type.is_integer]


def _is_logic(node: Node) -> bool:
    return isinstance(node, Op) and node.type.is_bool


class Drift:
    def __init__(self, fast_math: bool) -> None:
        self._fast_math = fast_math
        self._found: dict[Node, bool] = {}

    def affects(self, term: Expr) -> bool:
        return fold(term, self._combine, self._found)

    def _combine(self, node: Node, below: list[bool]) -> bool:
        if not isinstance(node, Op):
            return False
        return any(below) or (node.type.is_float and (self._fast_math or node.op not in _REPRODUCIBLE))

    def clamped_reads(self, function: Function, regions: Mapping[str, Box]) -> Function:
        """For the Funcs in `regions`, whose tiles a kernel works out: no tile may reach past what was checked."""

        def in_stage(stage: Definition) -> Definition:
            has_loose_domain = any(map(self.affects, compared_integers(stage.predicate)))

            def clamp(node: Node) -> Node:
                if not (isinstance(node, Call) and node.name in regions and node.name != function.name):
                    return node
                args = (
                    build.clamp(arg, *span) if has_loose_domain or self.affects(arg) else arg
                    for arg, span in zip(node.args, regions[node.name], strict=True)
                )
                return replace(node, args=tuple(args))

            return map_definition(stage, lambda expr: transform(expr, clamp))

        return replace(function, stages=tuple(map(in_stage, function.stages))) if regions else function

    def left_to_host(self, body: Stmt, host: Host) -> Stmt:
        """What no loop changes, such as a radius that comes from a Param, keeps the value that was checked."""

        def name(node: Node, new: list[Node]) -> Node:
            is_rounding = isinstance(node, Op) and node.type.is_integer and node.args[-1].type.is_float
            if is_rounding and self.affects(term := cast(Expr, node)) and host.knows(term) and not calls_in([term]):
                return host.named(term, "rounded")
            return with_children(node, new)

        return cast(Stmt, fold(body, name))
